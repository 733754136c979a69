// The kinds of damage to an indexed profile.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/rules.h"
#include "fuzz/harness/target.h"
#include "fuzz/scenes/stage.h"
#include "instr/check/rules.h"
#include "instr/io/indexed_reader.h"
#include "instr/io/rules.h"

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
    const uint64_t first = intact_.find_last_not_of('\0', start - 1) + 1;
    const uint64_t end = std::max<uint64_t>(intact_.size(), first + 512);
    scene_.file.resize(start);
    scene_.file.resize(end);
    ExpectAt(check::kZeroedRange, first).message =
        absl::StrCat(end - first, " bytes are zero, up to byte ", end);
    return LoseFrom(start);
  }

  // The other seven bytes still tell the format, but without a header the summary has no place.
  bool MagicByte() {
    scene_.file[random_.Below(8)] ^= 1;
    ExpectAt(kUnknownFormat, 0);
    LoseFrom(intact_.size());
    scene_.counts_unknown = scene_.records_unknown = true;
    return true;
  }

  bool NameLetter() {
    std::string name = VictimName();
    name[0] = scene_.file[OffsetOf(stored_[pick_].name)] ^= 1;
    scene_.signs = {
        {.rule = &check::kNameHashMismatch,
         .place = Extent{stored_[pick_].item_offset, 1},
         .function = name,
         .message = absl::StrFormat("the name has the hash 0x%016x, but 0x%016x is stored",
                                    instr::Name(name).ref(), Victim().name.ref()),
         .own_cause = true,
         .own_remedy = true}};
    scene_.lost = {pick_};
    scene_.counts_unknown = scene_.records_unknown = !indexed_.summary();
    return true;
  }

  bool BucketBit() {
    const uint64_t buckets = WordAt(Directory());
    const uint64_t bucket = random_.Below(buckets), slot = Directory() + 16 + 8 * bucket;
    scene_.file[slot + random_.Below(8)] ^= 1 << random_.Below(8);
    const std::string said = absl::StrCat("bucket ", bucket, " is said to be at byte ",
                                          Load<uint64_t>(&scene_.file[slot]), ", but ");
    if (WordAt(slot) == 0)
      ExpectAt(check::kBadHashTable, slot).message = said + "no name belongs in it";
    for (const instr::Record& record : program_.profile.records) {
      if (record.name.ref() % buckets != bucket) continue;
      Sign& sign = ExpectAt(check::kBadHashTable, slot);
      sign.function = std::string(record.name.text());
      sign.message = absl::StrCat(said, "the name is in the one at byte ", WordAt(slot));
    }
    return true;
  }

  // A counter or a figure of the last summary. Nothing tells which of the two is wrong.
  bool AgainstSummary() {
    if (!indexed_.summary()) return false;
    const auto expect = [&](bool sensitive, uint64_t said, absl::string_view what, uint64_t truth) {
      Expect(check::kSummaryMismatch, std::nullopt).message =
          absl::StrCat(sensitive ? "the context-sensitive" : "the", " summary gives ", said, " as ",
                       what, ", but the records give ", truth);
      scene_.details = {"a counter may have changed, and nothing tells which"};
      return scene_.counts_unknown = true;
    };
    std::vector<std::string> words = {"the number of functions", "the number of counters",
                                      "the largest entry count", "the largest count",
                                      "the largest inner count", "the total count"};
    if (random_.OneIn(3)) {
      const bool sensitive = Victim().IsContextSensitive();
      const uint64_t total = (sensitive ? indexed_.cs_summary() : indexed_.summary())->total;
      scene_.file[OffsetOf(stored_[pick_].counters)] ^= 1;
      const bool rose = (Victim().counters[0] ^= 1) % 2 == 1;
      return expect(sensitive, total, words[5], rose ? total + 1 : total - 1);
    }
    for (size_t i = 0; const CutoffEntry& entry : indexed_.summary()->cutoffs) {
      words.push_back(absl::StrCat("cutoff ", i++));
      words.push_back(absl::StrCat("the least count at cutoff ", entry.cutoff));
      words.push_back(absl::StrCat("the number of counters at cutoff ", entry.cutoff));
    }
    const uint64_t word = random_.Below(random_.Pick<uint64_t>({9, words.size()}));
    const uint64_t at = indexed_.buckets_offset() - 8 * (words.size() - word);
    scene_.file[at] ^= 1;
    return expect(Has(format::kContextSensitive), WordAt(at) ^ 1, words[word], WordAt(at));
  }

  bool Junk() {
    const bool joined = random_.OneIn(2);
    Sign& sign = AppendJunk(joined ? intact_ : intact_.substr(0, 7) + "?", joined,
                            " that no reader looks at");
    return sign.own_cause = sign.own_remedy = true;
  }

 private:
  std::optional<Extent> PlaceOfCounter(size_t counter) const override {
    return Extent{OffsetOf(stored_[pick_].counters) + 8 * counter, 1};
  }
  uint64_t OffsetOf(Bytes part) const { return part.data() - intact_.data(); }
  uint64_t WordAt(uint64_t offset) const { return Load<uint64_t>(&intact_[offset]); }
  uint64_t Directory() const { return indexed_.header().directory_offset; }

  // The summary tells exactly what is missing.
  bool LoseFrom(uint64_t offset) {
    for (size_t i = 0; i < Count(); ++i) {
      if (stored_[i].extent.end() > offset) scene_.lost.insert(i);
    }
    scene_.counts_unknown = scene_.records_unknown = !indexed_.summary();
    scene_.extras_lost = indexed_.version() >= format::kIndexedBinaryIds;
    if (*scene_.extras_lost)
      scene_.details = {"binary IDs, vtable names and traces lost, if there were any"};
    return true;
  }

  const std::string intact_ = scene_.file;
  const instr::IndexedFile indexed_ = *instr::IndexedFile::Open(intact_);
  std::vector<instr::IndexedRecord> stored_{Count()};
};

}  // namespace

std::optional<Scene> DamagedIndexedFile(Random& random, uint64_t damage) {
  using I = IndexedStage;
  static constexpr bool (I::* kIndexed[])() = {
      &I::Nothing,   &I::AgainstSummary, &I::Cut,  &I::Zeros,      &I::NameLetter,
      &I::BucketBit, &I::AgainstSummary, &I::Junk, &I::StrayCount, &I::MagicByte};
  return Perform(random, instr::Encoding::kIndexed, kIndexed, damage);
}

}  // namespace profvet::fuzz
