profvet_library(merge profvet_instr)
