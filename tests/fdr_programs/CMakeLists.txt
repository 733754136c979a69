if(TARGET profvet_fdr)
  profvet_test(fdr_programs PROGRAM LABEL toolchain LIBRARIES profvet_fuzz_xray)
  add_dependencies(fdr_programs_test profvet_fdr)
endif()
