profvet_benchmark(runtime ${CMAKE_DL_LIBS})
add_dependencies(runtime_bench profvet_rt)
