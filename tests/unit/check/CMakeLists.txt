profvet_test(LIBRARIES profvet_check)
