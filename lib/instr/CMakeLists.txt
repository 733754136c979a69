profvet_library(instr profvet_base)
