// The program's heap. A third of a short merge goes to page faults and TLB misses unless the heap
// is on huge pages, which glibc's malloc allows only through an environment variable.

#ifdef PROFVET_MIMALLOC
#include <mimalloc.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "base/allocation.h"
#include "os/output_file.h"

namespace profvet {
namespace {

void PutHeapOnHugePages() {
  mi_option_enable(mi_option_large_os_pages);
#if MI_MALLOC_VERSION < 300
  // Otherwise each further thread starts on small pages. Release 3 has no such delay.
  mi_option_set(mi_option_eager_commit_delay, 0);
#endif
}

// A constructor would be too late: the C++ library's own allocates first.
[[gnu::used, gnu::section(".preinit_array")]] void (*const kBeforeLibraries)() = PutHeapOnHugePages;

// A command that has put its output in place must not then fail for want of the memory to say so.
// From that moment, what the heap refuses is taken from here, and never given back.
constexpr size_t kLastReserveSize = 4 << 20;
alignas(std::max_align_t) char last_reserve[kLastReserveSize];
std::atomic<size_t> last_reserve_used = 0;

[[gnu::cold]] void* TakeFromLastReserve(size_t size) {
  if (!OutputFile::AnyCommitted() || size >= kLastReserveSize) FailAllocation();
  const size_t padded = (size | (alignof(std::max_align_t) - 1)) + 1;
  const size_t start = last_reserve_used.fetch_add(padded);
  if (start + padded > kLastReserveSize) FailAllocation();
  return last_reserve + start;
}

bool IsInLastReserve(const void* block) {
  return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(last_reserve) <
         kLastReserveSize;
}

}  // namespace
}  // namespace profvet

// mimalloc has one option for both kinds of huge page. It asks for explicit ones first, which an
// administrator has reserved for other programs, and which raise SIGBUS under a cgroup's limit.
// Refused here, it goes on to ask for transparent ones. errno is left alone, or an allocation that
// succeeds would look like a shortage to whoever reads errno next.
extern "C" void* mmap(void* address, size_t size, int protection, int flags, int fd,
                      off_t offset) noexcept {
  if ((flags & MAP_HUGETLB) != 0) return MAP_FAILED;
  void* mapped = mmap64(address, size, protection, flags, fd, offset);
#if MI_MALLOC_VERSION >= 300
  // Release 3 no longer aligns its arenas to huge pages, and therefore does not ask for them.
  constexpr size_t kLeastArena = 32 << 20;
  if (mapped != MAP_FAILED && (flags & MAP_ANONYMOUS) != 0 && size >= kLeastArena) {
    const int error = errno;
    madvise(mapped, size, MADV_HUGEPAGE);
    errno = error;
  }
#endif
  return mapped;
}

// mimalloc is built as C, so its own `new` aborts when memory runs out. malloc is mimalloc's too.
// These stay out of line, or g++ takes them for a `new` that is paired with free.
[[gnu::noinline]] void* operator new(size_t size) {
  void* block = std::malloc(size);
  return block != nullptr ? block : profvet::TakeFromLastReserve(size);
}
[[gnu::noinline]] void operator delete(void* block) noexcept {
  if (!profvet::IsInLastReserve(block)) std::free(block);
}
[[gnu::noinline]] void operator delete(void* block, size_t /*size*/) noexcept {
  if (!profvet::IsInLastReserve(block)) std::free(block);
}
[[gnu::noinline]] void* operator new[](size_t size) { return operator new(size); }
[[gnu::noinline]] void operator delete[](void* block) noexcept { operator delete(block); }
[[gnu::noinline]] void operator delete[](void* block, size_t /*size*/) noexcept {
  operator delete(block);
}
[[gnu::noinline]] void* operator new(size_t size, std::align_val_t alignment) {
  const auto unit = static_cast<size_t>(alignment);
  return profvet::Allocated(std::aligned_alloc(unit, (size + unit - 1) / unit * unit));
}
[[gnu::noinline]] void* operator new[](size_t size, std::align_val_t alignment) {
  return operator new(size, alignment);
}
#endif
