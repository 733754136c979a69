if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  profvet_fuzz_library(staged profvet_fuzz_objects profvet_audit)
endif()
