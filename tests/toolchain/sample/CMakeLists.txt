profvet_test(LIBRARIES profvet_fuzz_sample)
if(EXISTS ${PROJECT_SOURCE_DIR}/../shared/peer-profiles)
  target_compile_definitions(toolchain_sample_test PRIVATE PROFVET_HAS_PEER_PROFILES)
endif()
