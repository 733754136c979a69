# The recorder exists only for x86-64.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  profvet_test()
  add_dependencies(toolchain_profgen_test record_branches)
endif()
