profvet_test(merge_command PROGRAM)
