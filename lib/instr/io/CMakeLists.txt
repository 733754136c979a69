profvet_library(instr profvet_os)
