profvet_test(stand_in PROGRAM LABEL toolchain)
