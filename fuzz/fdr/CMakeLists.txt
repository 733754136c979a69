if(TARGET profvet_fdr_core)
  profvet_fuzz_library(fdr profvet_fuzz_xray profvet_fdr_core)
endif()
