// What lets Debian's Abseil archives, which are compiled for programs, go into libprofvet.so.

#include <cstdio>
#include <stdexcept>

#include "absl/container/flat_hash_set.h"

// One member reaches `stderr` as if it lay in the same file. The linker's --wrap points it here.
// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names.
extern "C" {
[[gnu::visibility("default")]] extern FILE* __real_stderr;
FILE* __wrap_stderr = __real_stderr;
}
// NOLINTEND(bugprone-reserved-identifier)

// Another reads a thread-local variable in a way that no shared library may. It holds the few parts
// of the hash tables that are not in headers. With those defined here, the linker leaves it out.
#if ABSL_LTS_RELEASE_VERSION == 20220623

namespace absl {
ABSL_NAMESPACE_BEGIN
namespace container_internal {

// What a table without storage probes: the end marker, then a group's worth of empty slots.
alignas(16) const ctrl_t kEmptyGroup[16] = {
    ctrl_t::kSentinel, ctrl_t::kEmpty, ctrl_t::kEmpty, ctrl_t::kEmpty,
    ctrl_t::kEmpty,    ctrl_t::kEmpty, ctrl_t::kEmpty, ctrl_t::kEmpty,
    ctrl_t::kEmpty,    ctrl_t::kEmpty, ctrl_t::kEmpty, ctrl_t::kEmpty,
    ctrl_t::kEmpty,    ctrl_t::kEmpty, ctrl_t::kEmpty, ctrl_t::kEmpty};

// Abseil's own shuffles the order of iteration in debug builds.
bool ShouldInsertBackwards(size_t /*hash*/, const ctrl_t* /*ctrl*/) { return false; }

void ConvertDeletedToEmptyAndFullToDeleted(ctrl_t* ctrl, size_t capacity) {
  for (size_t i = 0; i < capacity; ++i) {
    ctrl[i] = IsFull(ctrl[i]) ? ctrl_t::kDeleted : ctrl_t::kEmpty;
  }
  // The first slots are repeated after the end marker, so that a probe can read past it.
  for (size_t i = 0; i < NumClonedBytes(); ++i) ctrl[capacity + 1 + i] = ctrl[i];
}

void HashTableSizeOverflow() { throw std::length_error("a hash table is too large"); }

template FindInfo find_first_non_full(const ctrl_t*, size_t, size_t);

}  // namespace container_internal
ABSL_NAMESPACE_END
}  // namespace absl

#endif
