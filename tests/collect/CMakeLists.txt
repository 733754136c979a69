profvet_test(collect PROGRAM LIBRARIES profvet_collect)
