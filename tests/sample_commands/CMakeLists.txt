profvet_test(sample_commands PROGRAM)
