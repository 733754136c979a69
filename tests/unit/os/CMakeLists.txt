profvet_test(THREADS)
