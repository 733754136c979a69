profvet_test(runtime LIBRARIES profvet_instr LABEL toolchain PROGRAM)
add_dependencies(runtime_test profvet_rt)
