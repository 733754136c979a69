#define FAIL() __builtin_trap()
#define CHECK(condition) \
  if (!(condition)) FAIL()
