// Recognising a raw profile as one more run of a module that was seen before.
//
// A module's layout is the part of its raw profile that is the same in every run: the section
// sizes, binary IDs, records and names. That is about 80% of a coverage file, and understanding it
// means inflating and hashing each name and checking each pointer. This is done for the first file.
// For the others it is enough to prove that the same bytes are there, which is as fast as reading
// them.

#ifndef PROFVET_INSTR_MERGE_LAYOUT_H_
#define PROFVET_INSTR_MERGE_LAYOUT_H_

#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "instr/io/raw_segment.h"
#include "instr/merge/kernels.h"

namespace profvet::merge {

// Whether this header field is the same in every run of the module that wrote `header`.
bool IsLayoutField(const format::RawHeaderField& field, const format::RawHeader& header);

// A copy of a layout's bytes, as far as the file held them.
class Layout {
 public:
  explicit Layout(const instr::RawSegment& segment);

  // Whether `segment` has this layout. Both must come from complete profiles.
  bool Matches(const instr::RawSegment& segment, const Kernels& kernels) const;

  // Both are equal for segments that match. The first reads only the header and the binary IDs.
  static uint64_t QuickHash(const instr::RawSegment& segment);
  static uint64_t FullHash(const instr::RawSegment& segment);

  // A profile that ends after its records.
  const instr::RawSegment& front() const { return front_; }
  Bytes names() const { return names_; }
  Bytes vtable_names() const { return vtable_names_; }

  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;

 private:
  bool RecordsMatch(const instr::RawSegment& segment, const Kernels& kernels) const;

  const std::string front_bytes_, names_, vtable_names_;
  const instr::RawSegment front_;
  const std::string
      record_mask_;  // Clears the fields that hold addresses, which differ in each run.
};

// Gives the same object for all complete profiles of one module. Thread-safe.
//
// `Entry` derives from Layout and adds what its user has worked out about one. It is made from a
// segment, and forgotten once nobody holds it.
template <typename Entry>
class LayoutCache {
 public:
  std::shared_ptr<Entry> LayoutOf(const instr::RawSegment& segment,
                                  const Kernels& kernels = AvailableKernels().front()) {
    std::shared_ptr<Entry> made;
    // Most modules differ in their sizes or build IDs. The others are told apart by all their
    // bytes.
    for (const auto hash : {&Layout::QuickHash, &Layout::FullHash}) {
      if (!segment.CheckComplete().ok()) break;
      const uint64_t key = hash(segment);
      std::shared_ptr<Entry> known = FindOrAdd(key, nullptr);
      if (known == nullptr) {
        if (made == nullptr) made = std::make_shared<Entry>(segment);
        // Another thread may have got there first.
        known = FindOrAdd(key, made);
      }
      if (known == made || known->Matches(segment, kernels)) return known;
    }
    return made != nullptr ? made : std::make_shared<Entry>(segment);
  }

 private:
  std::shared_ptr<Entry> FindOrAdd(uint64_t key, std::shared_ptr<Entry> made) {
    const std::scoped_lock lock(mutex_);
    std::weak_ptr<Entry>& slot = entries_[key];
    if (std::shared_ptr<Entry> known = slot.lock()) return known;
    slot = made;
    return made;
  }

  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, std::weak_ptr<Entry>> entries_;
};

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_LAYOUT_H_
