profvet_library(reduce profvet_instr)
