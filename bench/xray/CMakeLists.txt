if(TARGET profvet_fdr_core)
  profvet_benchmark(xray profvet_fdr_core profvet_xray)
endif()
