#include "include/shared.hxx"

int Other(int x) { return Larger(x, 0) + Hidden(x); }

#ifdef WITH_MAIN
int main(int argc, char**) { return UsedBySecond(argc) + Other(argc) == 0; }
#endif
