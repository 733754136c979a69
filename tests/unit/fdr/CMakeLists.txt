if(TARGET profvet_fdr)
  profvet_test(THREADS LIBRARIES profvet_fuzz_fdr)
endif()
