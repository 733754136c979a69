if(TARGET profvet_fdr)
  profvet_test(fdr LABEL threads LIBRARIES profvet_fuzz_fdr)
endif()
