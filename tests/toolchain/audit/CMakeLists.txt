profvet_test(LIBRARIES profvet_audit)
