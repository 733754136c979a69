// The kinds of damage to an indexed profile.

#include "base/rules.h"
#include "fuzz/harness/target.h"
#include "fuzz/scenes/stage.h"
#include "instr/check/rules.h"
#include "instr/io/indexed_reader.h"

namespace profvet::fuzz {
namespace {

class IndexedStage final : public Stage {
 public:
  IndexedStage(Random& random, Program program) : Stage(random, std::move(program)) {
    RequireOk(indexed_.ForEachRecord([&](const instr::IndexedRecord& record) {
      for (size_t i = 0; i < Count(); ++i) {
        if (program_.profile.records[i].name.text() == record.name) stored_[i] = record;
      }
    }),
              "a healthy file can be read");
  }

  bool Cut() {
    const uint64_t cut = random_.Between(indexed_.buckets_offset(), Directory() + 15);
    scene_.file.resize(cut);
    Expect(kTruncated, Extent{cut - 8, 9});
    return LoseFrom(cut);
  }

  bool Zeros() {
    const uint64_t start = stored_[pick_].item_offset;
    scene_.file.replace(start, std::string::npos, intact_.size() - start, '\0');
    ExpectAt(check::kZeroedRange, intact_.find_last_not_of('\0', start - 1) + 1);
    return intact_.size() - start >= 512 && LoseFrom(start);
  }

  bool NameLetter() {
    scene_.file[OffsetOf(stored_[pick_].name)] ^= 1;
    ExpectAt(check::kNameHashMismatch, stored_[pick_].item_offset);
    scene_.lost = {pick_};
    scene_.counts_unknown = scene_.records_unknown = !indexed_.summary();
    return true;
  }

  bool BucketBit() {
    const uint64_t slot =
        Directory() + 16 + 8 * random_.Below(Load<uint64_t>(&intact_[Directory()]));
    scene_.file[slot + random_.Below(8)] ^= 1 << random_.Below(8);
    ExpectAt(check::kBadHashTable, slot);
    return true;
  }

  // A counter or a figure of the summary. Nothing tells which of the two is wrong.
  bool AgainstSummary() {
    if (!indexed_.summary()) return false;
    Expect(check::kSummaryMismatch, std::nullopt);
    scene_.counts_unknown = true;
    if (random_.OneIn(2)) {
      const uint64_t words = 6 + 3 * indexed_.summary()->cutoffs.size();
      scene_.file[indexed_.buckets_offset() - 8 * random_.Between(1, words)] ^= 1;
      return true;
    }
    scene_.file[OffsetOf(stored_[pick_].counters)] ^= 1;
    Victim().counters[0] ^= 1;
    return true;
  }

  bool Junk() { return AppendJunk(intact_); }

 private:
  std::optional<Extent> PlaceOfCounter(size_t counter) const override {
    return Extent{OffsetOf(stored_[pick_].counters) + 8 * counter, 1};
  }
  uint64_t OffsetOf(Bytes part) const { return part.data() - intact_.data(); }
  uint64_t Directory() const { return indexed_.header().directory_offset; }

  // The summary tells exactly what is missing.
  bool LoseFrom(uint64_t offset) {
    for (size_t i = 0; i < Count(); ++i) {
      if (stored_[i].extent.end() > offset) scene_.lost.insert(i);
    }
    scene_.counts_unknown = scene_.records_unknown = !indexed_.summary();
    scene_.extras_lost = indexed_.version() >= format::kIndexedBinaryIds;
    return true;
  }

  const std::string intact_ = scene_.file;
  const instr::IndexedFile indexed_ = *instr::IndexedFile::Open(intact_);
  std::vector<instr::IndexedRecord> stored_{Count()};
};

}  // namespace

std::optional<Scene> DamagedIndexedFile(Random& random, uint64_t damage) {
  using I = IndexedStage;
  static constexpr bool (I::* kIndexed[])() = {&I::Nothing,    &I::Cut,       &I::Zeros,
                                               &I::NameLetter, &I::BucketBit, &I::AgainstSummary,
                                               &I::Junk,       &I::StrayCount};
  return Perform(random, instr::Encoding::kIndexed, kIndexed, damage);
}

}  // namespace profvet::fuzz
