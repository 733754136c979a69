profvet_test(check_programs LIBRARIES profvet_fuzz_faults LABEL toolchain PROGRAM)
if(EXISTS ${PROJECT_SOURCE_DIR}/../shared/peer-profiles)
  target_compile_definitions(check_programs_test PRIVATE PROFVET_HAS_PEER_PROFILES)
endif()
