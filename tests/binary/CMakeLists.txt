profvet_test(binary LIBRARIES profvet_binary)
