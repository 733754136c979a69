profvet_test(check LIBRARIES profvet_check PROGRAM)
