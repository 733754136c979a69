profvet_test(sample_llvm PROGRAM LABEL toolchain LIBRARIES profvet_fuzz_sample)
if(EXISTS ${PROJECT_SOURCE_DIR}/../shared/peer-profiles)
  target_compile_definitions(sample_llvm_test PRIVATE PROFVET_HAS_PEER_PROFILES)
endif()
