profvet_test(fuzz LABEL toolchain LIBRARIES profvet_fuzz_errata)
