// The program's heap. A third of a short merge goes to page faults and TLB misses unless the heap
// is on huge pages, which glibc's malloc allows only through an environment variable.

#ifdef PROFVET_MIMALLOC
#include <mimalloc.h>

namespace profvet {
namespace {

void PutHeapOnHugePages() {
  mi_option_enable(mi_option_large_os_pages);
  // Otherwise each further thread starts on small pages.
  mi_option_set(mi_option_eager_commit_delay, 0);
}

// A constructor would be too late: the C++ library's own allocates first.
[[gnu::used, gnu::section(".preinit_array")]] void (*const kBeforeLibraries)() = PutHeapOnHugePages;

}  // namespace
}  // namespace profvet
#endif
