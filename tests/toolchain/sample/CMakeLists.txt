profvet_test(LIBRARIES profvet_fuzz_sample)
if(TARGET record_branches)
  add_dependencies(toolchain_sample_test record_branches)
endif()
