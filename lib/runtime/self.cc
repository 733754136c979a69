#include "runtime/self.h"

#include <elf.h>
#include <sched.h>
#include <sys/auxv.h>

#include <string_view>

#include "format/sections.h"
#include "runtime/core/notes.h"
#include "runtime/pages.h"

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define PROFVET_LINKER_SYMBOL(name) extern "C" [[gnu::weak, gnu::visibility("hidden")]] char name[]
#define PROFVET_SECTION(name, names)                                                     \
  static_assert(std::string_view(profvet::format::names.common) == "__llvm_prf_" #name); \
  PROFVET_LINKER_SYMBOL(__start___llvm_prf_##name);                                      \
  PROFVET_LINKER_SYMBOL(__stop___llvm_prf_##name)
#define PROFVET_BOUNDS(name) Between(__start___llvm_prf_##name, __stop___llvm_prf_##name)

PROFVET_SECTION(data, kRecordsSection);
PROFVET_SECTION(cnts, kCountersSection);
PROFVET_SECTION(bits, kBitmapsSection);
PROFVET_SECTION(names, kNamesSection);
PROFVET_SECTION(vals, kValueHeadsSection);
PROFVET_SECTION(vnds, kValueNodesSection);
PROFVET_SECTION(vtab, kVtablesSection);
PROFVET_SECTION(vns, kVtableNamesSection);
PROFVET_LINKER_SYMBOL(__ehdr_start);
PROFVET_LINKER_SYMBOL(profvet_counters_mark);
PROFVET_LINKER_SYMBOL(profvet_counters_fence);
PROFVET_LINKER_SYMBOL(profvet_bitmap_mark);
PROFVET_LINKER_SYMBOL(profvet_bitmap_fence);
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

// The stock runtime adds this much to the section, and the section's size is part of a pool's name.
// The first word tells the piece from the compiler's, which are all zeros.
asm(".pushsection __llvm_prf_vnds,\"aw\",%progbits\n"
    ".balign 16\n"
    ".quad 1\n"
    ".zero 1024 * 24 - 8\n"
    ".popsection\n");

namespace profvet::runtime {

constinit ValueStore value_store;

namespace {

constinit Self self;
char binary_ids[256];

// gold gives an undefined weak symbol the module's load address instead of 0.
bool IsDefined(const void* symbol) {
  asm("" : "+r"(symbol));
  return symbol != nullptr && symbol != __ehdr_start;
}

Region Between(char* start, char* stop) {
  // The compiler takes the two for different objects.
  asm("" : "+r"(start), "+r"(stop));
  return {start, stop};
}

// Cuts the padding of pages.cc, which explains `label` and `fence`, off the section. True if its
// pages hold nothing else.
bool TrimToOwnPages(Region& section, const char* label, const char* fence) {
  if (section.empty()) return true;
  if (!IsDefined(label)) return false;
  const uint64_t page = PageSize();
  const uint64_t start = AddressOf(section.data());
  const uint64_t stop = start + section.size();
  if (AddressOf(label) != start) {
    if (section.size() != RoundUp(AddressOf(label) - start, PROFVET_LARGEST_PAGE)) return false;
    section = section.first(AddressOf(label) - start);
    return start % page == 0;
  }
  if (start % page != 0 ||
      AddressOf(fence) - start != RoundUp(section.size(), PROFVET_LARGEST_PAGE)) {
    return false;
  }
  for (const View other : {PROFVET_BOUNDS(data), PROFVET_BOUNDS(cnts), PROFVET_BOUNDS(bits),
                           PROFVET_BOUNDS(vals), PROFVET_BOUNDS(vnds), PROFVET_BOUNDS(vtab)}) {
    const uint64_t place = AddressOf(other.data());
    if (!other.empty() && place >= stop && place < AddressOf(fence)) return false;
  }
  return true;
}

// Returns whether the first note segment has a build ID.
bool FindBuildIds() {
  if (__ehdr_start == nullptr) return false;
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(__ehdr_start);
  const std::span segments(reinterpret_cast<const Elf64_Phdr*>(__ehdr_start + header.e_phoff),
                           header.e_phnum);
  self.is_executable = AddressOf(segments.data()) == getauxval(AT_PHDR);
  uint64_t bias = 0;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD || segment.p_offset != 0) continue;
    bias = AddressOf(__ehdr_start) - segment.p_vaddr;
    break;
  }
  size_t size = 0;
  int seen = 0;
  bool in_first = false;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const View notes(reinterpret_cast<const char*>(bias + segment.p_vaddr), segment.p_memsz);
    size += CopyBuildIds(notes, segment.p_align, Region(binary_ids).subspan(size));
    if (seen++ == 0) in_first = size != 0;
  }
  self.module.binary_ids = View(binary_ids, size);
  self.build_id = View(binary_ids + 8, Load<uint64_t>(binary_ids));
  return in_first;
}

uint64_t Signature(bool id_in_first_segment) {
  const Module& module = self.module;
  uint64_t node_bytes = self.value_nodes.size();
  // The stock piece comes last, and aligns what is before it.
  if (node_bytes != 0 && self.value_nodes[0] == 1) node_bytes = RoundUp(node_bytes, 16);
  // A stock writer skips over the names of a pool file, trusting that they are where it would have
  // put them. Two old releases omit padding that ours has, so their pools get other names.
  const bool unpadded =
      (!format::RawPadsBinaryIds(profvet_raw_version) && id_in_first_segment) ||
      (!format::RawAlwaysPadsCounters(profvet_raw_version) && module.counters.size() % 8 != 0);
  return PoolSignature(module, node_bytes) + (unpadded ? 1 : 0);
}

void Describe() {
  Module& module = self.module;
  module.version = __llvm_profile_raw_version;
  module.fields = format::RecordFieldsOf(profvet_raw_version, 8);
  if ((module.version & format::kDebugInfoCorrelated) == 0) {
    module.records = PROFVET_BOUNDS(data);
    module.names = PROFVET_BOUNDS(names);
  }
  module.counters = PROFVET_BOUNDS(cnts);
  module.bitmap = PROFVET_BOUNDS(bits);
  module.vtables = PROFVET_BOUNDS(vtab);
  module.vtable_names = PROFVET_BOUNDS(vns);
  self.value_nodes = PROFVET_BOUNDS(vnds);
  self.is_relocatable = IsDefined(&__llvm_profile_counter_bias);
  self.bitmap_is_relocatable = IsDefined(&__llvm_profile_bitmap_bias);
  self.has_own_pages =
      TrimToOwnPages(module.counters, profvet_counters_mark, profvet_counters_fence);
  self.has_own_pages &= TrimToOwnPages(module.bitmap, profvet_bitmap_mark, profvet_bitmap_fence);
  self.version_matches = module.raw_version() == profvet_raw_version && RecordsFitVersion(module) &&
                         (module.bitmap.empty() || format::RawHasBitmaps(profvet_raw_version)) &&
                         (module.vtables.empty() || format::RawHasVtables(profvet_raw_version));

  const bool id_in_first_segment = FindBuildIds();
  // LLVM 13 reads IDs without their padding.
  if (!format::RawPadsBinaryIds(profvet_raw_version)) module.binary_ids = {};
  if (self.version_matches) self.signature = Signature(id_in_first_segment);
  if (!self.value_nodes.empty()) value_store.Provide(self.value_nodes.subspan(8));
}

}  // namespace

const Self& ThisModule() {
  // pthread_once would cost a system call in every module of every process.
  static bool claimed = false;
  static bool described = false;
  if (!Acquire(described) && !__atomic_exchange_n(&claimed, true, __ATOMIC_ACQUIRE)) {
    Describe();
    __atomic_store_n(&described, true, __ATOMIC_RELEASE);
  }
  while (!Acquire(described)) sched_yield();
  return self;
}

}  // namespace profvet::runtime
