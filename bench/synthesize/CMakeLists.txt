add_executable(synthesize_raw synthesize_raw.cc)
target_include_directories(synthesize_raw PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(synthesize_raw PRIVATE profvet_instr)
set_target_properties(synthesize_raw PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/bin)
