// What the kinds of damage to a raw profile share: its siblings, and the places of its parts.

#ifndef PROFVET_FUZZ_SCENES_RAW_STAGE_H_
#define PROFVET_FUZZ_SCENES_RAW_STAGE_H_

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "fuzz/scenes/stage.h"
#include "instr/check/rules.h"
#include "instr/io/raw_segment.h"

namespace profvet::fuzz {

class RawStage : public Stage {
 public:
  RawStage(Random& random, Program program) : Stage(random, std::move(program)) {
    scene_.siblings.resize(random.Pick({0, 0, 0, 1, 2, 3}));
  }

  // Writes the siblings only now, since many a damage turns out not to apply.
  Scene Take() override {
    for (uint32_t address = 0; std::string& sibling : scene_.siblings) {
      other_.RunAgain(random_);
      sibling = other_.File(address += 1 << 12);
    }
    if (scene_.siblings.empty() || pick_ == 0 || !has_decoys_) return Stage::Take();
    // A run with damage of its own has fewer votes than the siblings, and another build more.
    const bool outvoted = IsVouchedFor() && scene_.siblings.size() > 1 && !random_.OneIn(4);
    instr::Record& first = other_.profile.records[0];
    first.hash ^= 1;
    if (!IsVouchedFor()) first.name = instr::Name(absl::StrCat("?", first.name.text().substr(1)));
    if (IsVouchedFor() && !outvoted) other_.profile.binary_ids[0][0] ^= 7;
    other_.RunAgain(random_);
    scene_.decoys.assign(outvoted ? 1 : 4, other_.File());
    return Stage::Take();
  }

 protected:
  struct Change {
    uint64_t byte;  // The first that differs.
    uint64_t before, after;
  };

  std::optional<Extent> PlaceOfCounter(size_t counter) const override {
    return Extent{CountersOf(pick_).offset + 8 * counter, 1};
  }

  // Without the timestamp.
  Extent CountersOf(size_t i) const {
    const uint64_t size = program_.profile.records[i].counters.size() * segment_.counter_size();
    return {segment_.CountersOf(segment_.RecordAt(i))->end() - size, size};
  }

  // For each function. One without value sites has an empty block.
  std::vector<Extent> Blocks() const {
    std::vector<Extent> blocks;
    for (uint64_t at = at_.values_offset; blocks.size() < Count(); at = blocks.back().end()) {
      const bool has_block = segment_.RecordAt(blocks.size()).HasValueBlock();
      blocks.push_back({at, has_block ? Load<uint32_t>(&intact_[at], segment_.order()) : 0});
    }
    return blocks;
  }

  bool HasValues() const { return Blocks().back().end() > at_.values_offset; }
  bool IsVouchedFor() const { return !scene_.siblings.empty() && at_.binary_ids.size > 0; }
  Extent Field(uint32_t offset, uint32_t size) const {
    return {segment_.RecordOffset(pick_) + offset, size};
  }

  Extent HeaderField(absl::string_view name) const {
    uint64_t offset = at_.header.offset;
    for (const format::RawHeaderField& field : format::kRawHeaderFields) {
      if (field.name == name) return {offset, field.IsIn(segment_.version()) ? 8U : 0U};
      if (field.IsIn(segment_.version())) offset += 8;
    }
    return {};
  }

  Change Xor(Extent field, uint64_t bits) {
    Change change{field.end(), 0, 0};
    for (uint64_t i = 0; i < field.size; ++i) {
      const uint64_t at =
          segment_.order() == std::endian::little ? field.offset + i : field.end() - 1 - i;
      change.before |= uint64_t{static_cast<uint8_t>(intact_[at])} << 8 * i;
      scene_.file[at] ^= static_cast<char>(bits >> 8 * i);
      change.after |= uint64_t{static_cast<uint8_t>(scene_.file[at])} << 8 * i;
      if (scene_.file[at] != intact_[at]) change.byte = std::min(change.byte, at);
    }
    return change;
  }

  // The siblings show that `field` is wrong.
  Sign& ExpectOdd(absl::string_view field, Change change, bool of_victim = false) {
    Sign& sign = ExpectAt(check::kOddSibling, change.byte, of_victim);
    sign.message = absl::StrFormat("%s%s is %#x here, but %#x in %s", field,
                                   of_victim ? absl::StrCat(" of record ", pick_) : "",
                                   change.after, change.before, kAllSiblings);
    return sign;
  }
  void ExpectRepair(absl::string_view part = "layout") {
    scene_.details.insert(absl::StrCat(part, " taken from ", kSibling));
  }

  Program other_ = program_;
  bool has_decoys_ = !random_.OneIn(3);
  const std::string intact_ = scene_.file;
  const instr::RawSegment segment_ = *instr::RawSegment::Open(intact_, lead_.size());
  const instr::RawSections& at_ = segment_.sections();
  const format::RawRecordFields& fields_ = segment_.record_fields();
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SCENES_RAW_STAGE_H_
