profvet_test(THREADS LIBRARIES profvet_ops)
