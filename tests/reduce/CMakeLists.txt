profvet_test(reduce PROGRAM LIBRARIES profvet_reduce)
