profvet_test(LIBRARIES profvet_ops)
