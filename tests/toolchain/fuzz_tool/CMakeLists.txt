profvet_test()
