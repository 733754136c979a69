profvet_test(THREADS LIBRARIES profvet_fuzz_runtime)
target_link_options(unit_runtime_test PRIVATE -Wl,--wrap=mmap,--wrap=munmap,--wrap=readv)
