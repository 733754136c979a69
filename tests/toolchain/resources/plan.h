// What the sweep and fail_nth.c share, through a mapped file.

#ifndef PROFVET_TESTS_TOOLCHAIN_RESOURCES_PLAN_H_
#define PROFVET_TESTS_TOOLCHAIN_RESOURCES_PLAN_H_

enum Resource { kMemory, kThreads, kDescriptors };

struct Plan {
  enum Resource resource;
  long first_to_fail;  // Counted from 1.
  int for_good;        // Whether all later calls fail too.
  long calls;
  long failures;
};

#endif  // PROFVET_TESTS_TOOLCHAIN_RESOURCES_PLAN_H_
