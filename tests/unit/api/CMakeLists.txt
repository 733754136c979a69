profvet_test(THREADS LIBRARIES profvet_api profvet_ops)
