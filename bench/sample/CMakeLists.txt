profvet_benchmark(sample profvet_sample)

# Writes the inputs of bench/sample/race.
add_executable(sample_workload generator/main.cc workload.cc)
target_include_directories(sample_workload PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(sample_workload PRIVATE profvet_sample)
set_target_properties(sample_workload PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/bin)
