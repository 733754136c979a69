if(TARGET profvet_fdr)
  profvet_test(LIBRARIES profvet_fuzz_xray)
  add_dependencies(toolchain_fdr_test profvet_fdr)
endif()
