find_package(benchmark REQUIRED)

# Builds the current folder as the Google Benchmark program bench/bin/<name>_bench, which links the
# other arguments.
function(profvet_benchmark name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_bench ${sources})
  target_include_directories(${name}_bench PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name}_bench PRIVATE benchmark::benchmark_main ${ARGN})
  set_target_properties(${name}_bench PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench/bin)
endfunction()

profvet_add_subdirectories(.)
