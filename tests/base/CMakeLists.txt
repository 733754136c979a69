profvet_test(base)
