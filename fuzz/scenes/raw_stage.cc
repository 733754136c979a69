// The kinds of damage to a raw profile.

#include <algorithm>

#include "absl/strings/match.h"
#include "base/rules.h"
#include "fuzz/scenes/stage.h"
#include "instr/check/raw_names.h"
#include "instr/check/rules.h"
#include "instr/io/raw_segment.h"

namespace profvet::fuzz {
namespace {

bool Overlap(Extent a, Extent b) {
  return std::max(a.offset, b.offset) < std::min(a.end(), b.end());
}

template <typename Visitor>
void ForEachValueOf(instr::Record& record, Visitor visit) {
  for (auto& sites : record.sites) {
    for (instr::ValueSite& site : sites) std::ranges::for_each(site, visit);
  }
}

class RawStage final : public Stage {
 public:
  RawStage(Random& random, Program program) : Stage(random, std::move(program)) {
    Program other = program_;
    for (uint64_t left = random.Pick({0, 0, 0, 1, 2, 3}); left > 0; --left) {
      other.RunAgain(random);
      scene_.siblings.push_back(other.File(left << 12));
    }
  }

  bool Cut() {
    const uint64_t end = Blocks().back().end();
    const uint64_t from = random_.Pick({uint64_t{8}, at_.counters.offset, at_.names.offset});
    const uint64_t cut = random_.Between(from, end - 1);
    Extent place{cut, 1};
    if (cut < at_.header.size) place = {cut - cut % 8, 9};
    for (const Extent& block : Blocks()) {
      if (cut >= at_.values_offset && Overlap(block, {cut, 1})) place = block;
    }
    Expect(kTruncated, place);
    CutAt(cut, !scene_.siblings.empty());
    return true;
  }

  // A writer is killed, and the next one appends its profile.
  bool TornWrite() {
    if (Has(format::kTemporal)) return false;
    const uint64_t cut = random_.Between(at_.records.end(), at_.names.offset);
    ExpectAt(check::kTornProfile, cut);
    CutAt(cut, true);
    return AppendRun();
  }

  bool SecondRun() {
    ExpectAt(check::kAppendedProfile, scene_.file.size());
    return !Has(format::kTemporal) && AppendRun();
  }

  bool Junk() { return AppendJunk(std::string(random_.Between(160, 200), '\x01')); }

  bool NameHashBit() {
    const uint64_t old = Victim().name.ref();
    const uint64_t bit = uint64_t{1} << random_.Below(64);
    const uint64_t byte = Xor(Field(0, 8), bit);
    ExpectAt(check::kNameHashMismatch, Field(0, 8).offset, true);
    if (Restored(byte)) return true;
    for (instr::Record& record : scene_.content.records) {
      ForEachValueOf(record, [&](auto& entry) { entry.value ^= entry.value == old ? bit : 0; });
    }
    return true;
  }

  bool NameLetter() {
    const size_t at = intact_.find(VictimName(), at_.names.offset);
    if (at >= at_.names.end()) return false;
    scene_.file[at] ^= 1;
    ExpectAt(check::kNameHashMismatch, Field(0, 8).offset);
    for (const check::NameChunk& chunk : check::SplitNameChunks(segment_.BytesOf(at_.names))) {
      const Extent place{at_.names.offset + chunk.extent.offset, chunk.extent.size};
      if (chunk.compressed && Overlap(place, {at, 1})) scene_.signs = {{&kMalformed, place}};
    }
    if (scene_.siblings.empty()) scene_.lost = {pick_};
    if (IsVouchedFor()) ExpectAt(check::kOddSibling, at);
    return true;
  }

  // The file is faultless by itself, so only the vote can tell.
  bool FunctionHashBit() {
    const uint64_t bit = uint64_t{1} << random_.Below(60);
    const uint64_t byte = Xor(Field(8, 8), bit);
    const size_t votes = scene_.siblings.size();
    if (votes < 2 || !IsVouchedFor()) Victim().hash ^= bit;
    if (!IsVouchedFor() && votes < 2) return votes == 0;
    ExpectAt(check::kOddSibling, byte, true);
    if (!IsVouchedFor()) scene_.signs[0].severity = Severity::kWarning;
    scene_.disputed = votes == 1;
    if (scene_.disputed) scene_.lost = {pick_};
    return true;
  }

  bool BuildIdBit() {
    if (!IsVouchedFor() || scene_.siblings.size() < 2) return false;
    const Extent byte{at_.binary_ids.offset + 8 + random_.Below(16), 1};
    ExpectAt(check::kOddSibling, Xor(byte, 1 << random_.Below(8)));
    return true;
  }

  // A pointer or a size that leaves the section, or no counters at all.
  bool WildRecord() {
    // The search for a flipped bit reaches into the first record. The last has no neighbour to show
    // its size, so its other fields may make it pass for one of another release.
    if (Field(0, 8).offset < format::RawHeaderSize(format::kNewestRawVersion) ||
        (pick_ + 1 == Count() && (HasValues() || !Victim().bitmap.empty()))) {
      return false;
    }
    const bool bitmap = !Victim().bitmap.empty() && random_.OneIn(2);
    const Extent size = Field(bitmap ? fields_.num_bitmap_bytes : fields_.num_counters, 4);
    if (!bitmap && random_.OneIn(3)) {
      // In the last record, these zeros could run on into the counters.
      if (pick_ + 1 == Count()) return false;
      ExpectAt(kMalformed, size.offset, true);
      Restored(Xor(size, Victim().counters.size()));
    } else {
      const Extent pointer =
          Field(bitmap ? fields_.bitmap_ptr : fields_.counter_ptr, segment_.pointer_size());
      ExpectAt(instr::kPointerOutOfRange, Field(0, 8).offset, true);
      Restored(Xor(random_.OneIn(2) ? size : pointer, 1 << random_.Between(24, 30)));
    }
    return !Has(format::kTemporal);
  }

  bool SharedCounters() {
    const size_t host = random_.Below(Count());
    if (host == pick_ || CountersOf(host).size < CountersOf(pick_).size) return false;
    const Extent pointer = Field(fields_.counter_ptr, segment_.pointer_size());
    const uint64_t old = segment_.RecordAt(pick_).counter_ptr;
    const uint64_t moved = old + CountersOf(host).offset - CountersOf(pick_).offset;
    Expect(check::kCounterOverlap, pointer, true);
    // Only if the counters follow the order of the records do the neighbours show the intruder.
    bool in_a_row = CountersOf(0).offset == at_.counters.offset;
    for (size_t i = 1; i < Count(); ++i)
      in_a_row &= CountersOf(i).offset > CountersOf(i - 1).offset;
    if (!in_a_row) {
      scene_.signs[0] = {&check::kCounterOverlap, at_.records};
      scene_.only_these = false;
    }
    if (!Restored(Xor(pointer, old ^ moved)) && !in_a_row) return false;
    return !Has(format::kTemporal);
  }

  bool OneCounterFewer() {
    const size_t size = Victim().counters.size();
    if (size < 2 || Victim().counters.back() == 0 || Has(format::kTemporal)) return false;
    ExpectAt(check::kCounterGap, CountersOf(pick_).end() - segment_.counter_size(), true);
    Restored(Xor(Field(fields_.num_counters, 4), size ^ (size - 1)));
    return true;
  }

  bool OneValueSiteMore() {
    const size_t sites = Victim().sites[0].size();
    ExpectAt(check::kValueBlockMismatch, Field(fields_.num_value_sites, 2).offset, true);
    Restored(Xor(Field(fields_.num_value_sites, 2), sites ^ (sites + 1)));
    scene_.lost = {};
    return sites > 0;
  }

  // The block before a bad one goes too, since the damage may have begun there.
  bool ValueBlockSize() {
    const std::vector<Extent> blocks = Blocks();
    if (blocks[pick_].size == 0) return false;
    ExpectAt(kMalformed, blocks[pick_].offset, true);
    Xor({blocks[pick_].offset, 4}, random_.Between(1, 7));
    DropValuesFrom(blocks[pick_].offset - 1);
    return true;
  }

  bool StrayValueCount() {
    size_t values = 0;
    ForEachValueOf(Victim(), [&](auto& entry) { entry.count += ++values == 1 ? 0xdeadbeef : 0; });
    program_.profile = scene_.content;
    scene_.file = program_.File();
    Expect(check::kCounterPoison, std::nullopt, true);
    scene_.lost = {pick_};
    return values > 0;
  }

  bool HeaderBit() {
    const uint64_t field = HeaderField(random_.Pick({"NumData", "NumCounters", "NamesSize"}));
    const uint64_t byte = Xor({field, 8}, uint64_t{1} << random_.Between(16, 63));
    ExpectAt(scene_.siblings.empty() ? check::kFlippedBit : check::kOddSibling, byte);
    return program_.dialect.producer != Producer::kPaged;
  }

  bool OddHeader() {
    const bool flags = random_.OneIn(2);
    const Extent field{HeaderField(flags ? "Version" : "ValueKindLast"), 8};
    Xor(field, uint64_t{1} << random_.Between(32, 47));
    scene_.signs = {{&kMalformed, field, "", Severity::kWarning}};
    scene_.siblings.clear();
    return true;
  }

  // From a record on, perhaps into the counters; or all of the names.
  bool Zeros() {
    const uint64_t start = segment_.RecordOffset(std::max<size_t>(pick_, 1));
    const Extent hit = random_.Pick<Extent>(
        {at_.names,
         {start, std::min<uint64_t>(2 * fields_.stride, at_.records.end() - start)},
         {start, at_.counters.offset + random_.Below(at_.counters.size) - start}});
    if (hit.size < 64 || HasValues() || Has(format::kTemporal)) return false;
    std::string& file = scene_.file;
    file.replace(hit.offset, hit.size, hit.size, '\0');
    Extent run = hit;
    for (; file[run.offset - 1] == '\0'; ++run.size) --run.offset;
    while (run.end() < file.size() && file[run.end()] == '\0') ++run.size;
    ExpectAt(check::kZeroedRange, run.offset);
    for (size_t i = 0; i < Count(); ++i) {
      const bool nameless = hit.offset == at_.names.offset && scene_.siblings.empty();
      const bool unrecorded = Overlap(hit, {segment_.RecordOffset(i), 1}) && !IsVouchedFor();
      if (nameless || unrecorded || Overlap(run, CountersOf(i))) scene_.lost.insert(i);
    }
    scene_.counts_unknown = Overlap(run, at_.counters);
    scene_.extras_lost = Overlap(run, at_.bitmaps);
    return true;
  }

  // An object file of another release has records of another size.
  bool ForeignRecord() {
    const uint32_t stride =
        format::RecordFieldsOf(random_.Pick({8, 10, 11}), segment_.pointer_size()).stride;
    if (stride == fields_.stride || pick_ + 3 > Count() || HasValues()) return false;
    std::string records(segment_.BytesOf(at_.records));
    std::string foreign = records.substr(pick_ * fields_.stride, fields_.stride);
    foreign.resize(stride);
    records.replace(pick_ * fields_.stride, fields_.stride, foreign)
        .resize(at_.records.size, '\x01');
    scene_.file.replace(at_.records.offset, records.size(), records);
    scene_.siblings.clear();
    ExpectAt(check::kMixedReleases, segment_.RecordOffset(pick_), true);
    for (size_t i = pick_; i < Count(); ++i) scene_.lost.insert(i);
    scene_.extras_lost.reset();
    // Pages of padding would pass for zeroed ranges, and only a sound record shows the skew.
    const Producer producer = program_.dialect.producer;
    return !Has(format::kTemporal) && producer != Producer::kPaged &&
           (producer != Producer::kWindows || pick_ > 0);
  }

 private:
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

  uint64_t HeaderField(absl::string_view name) const {
    uint64_t offset = 0;
    for (const format::RawHeaderField& field : format::kRawHeaderFields) {
      if (field.name == name) break;
      if (field.IsIn(segment_.version())) offset += 8;
    }
    return offset;
  }

  // Returns the first byte that changes.
  uint64_t Xor(Extent field, uint64_t bits) {
    for (uint64_t i = 0; i < field.size; ++i, bits >>= 8) {
      const bool little = segment_.order() == std::endian::little;
      scene_.file[little ? field.offset + i : field.end() - 1 - i] ^= static_cast<char>(bits);
    }
    return std::ranges::mismatch(scene_.file, intact_).in1 - scene_.file.begin();
  }

  // Any sibling supplies one wrong field of a record. Without one, the function is lost.
  bool Restored(uint64_t byte) {
    if (scene_.siblings.empty()) scene_.lost = {pick_};
    if (!scene_.siblings.empty()) ExpectAt(check::kOddSibling, byte, true);
    return !scene_.siblings.empty();
  }

  void DropValuesFrom(uint64_t offset) {
    const std::vector<Extent> blocks = Blocks();
    for (size_t i = 0; i < Count(); ++i) {
      if (blocks[i].size == 0 || blocks[i].end() <= offset) continue;
      scene_.extras_lost = true;
      for (auto& sites : scene_.content.records[i].sites) sites.assign(sites.size(), {});
    }
  }

  void CutAt(uint64_t cut, bool names_are_lent) {
    scene_.file.resize(cut);
    const Bytes names = Bytes(scene_.file).substr(std::min(cut, at_.names.offset));
    double readable = 0;
    for (size_t i = 0; i < Count(); ++i) {
      instr::Record& record = scene_.content.records[i];
      if (CountersOf(i).end() > cut || (!names_are_lent && names.empty())) {
        scene_.lost.insert(i);
      } else if (!names_are_lent && cut < at_.names.end() &&
                 !absl::StrContains(names, record.name.text())) {
        scene_.in_danger.insert(i);
      }
      for (size_t j = 0; j < record.counters.size() && scene_.lost.contains(i); ++j) {
        const bool held = CountersOf(i).offset + (j + 1) * segment_.counter_size() <= cut;
        readable += held ? static_cast<double>(record.counters[j]) : 0;
      }
      const Extent bitmap = *segment_.BitmapOf(segment_.RecordAt(i));
      for (size_t j = 0; j < bitmap.size; ++j) record.bitmap[j] *= bitmap.offset + j < cut ? 1 : 0;
      if (cut < at_.uniform_counters.end()) record.uniform_counters.clear();
    }
    DropValuesFrom(cut);
    if (at_.bitmaps.size > 0 && cut < at_.bitmaps.end()) scene_.extras_lost = true;
    if (scene_.lost.size() == Count()) scene_.extras_lost.reset();
    scene_.records_unknown = cut < at_.header.size;
    scene_.counts_unknown = cut < at_.counters.end();
    if (scene_.counts_unknown) scene_.counts_lost = readable;
  }

  bool AppendRun() {
    program_.RunAgain(random_);
    scene_.file += program_.File(1 << 16);
    std::ranges::copy(program_.profile.records, std::back_inserter(scene_.content.records));
    return true;
  }

  const std::string intact_ = scene_.file;
  const instr::RawSegment segment_ = *instr::RawSegment::Open(intact_);
  const instr::RawSections& at_ = segment_.sections();
  const format::RawRecordFields& fields_ = segment_.record_fields();
};

}  // namespace

std::optional<Scene> DamagedRawFile(Random& random, uint64_t damage) {
  using R = RawStage;
  static constexpr bool (R::* kRaw[])() = {&R::Nothing,
                                           &R::Cut,
                                           &R::Cut,
                                           &R::Cut,
                                           &R::TornWrite,
                                           &R::SecondRun,
                                           &R::Junk,
                                           &R::NameHashBit,
                                           &R::NameLetter,
                                           &R::FunctionHashBit,
                                           &R::FunctionHashBit,
                                           &R::BuildIdBit,
                                           &R::WildRecord,
                                           &R::SharedCounters,
                                           &R::OneCounterFewer,
                                           &R::OneValueSiteMore,
                                           &R::ValueBlockSize,
                                           &R::StrayValueCount,
                                           &R::HeaderBit,
                                           &R::OddHeader,
                                           &R::Zeros,
                                           &R::Zeros,
                                           &R::ForeignRecord,
                                           &R::StrayCount,
                                           &R::StrayCount};
  return Perform(random, instr::Encoding::kRaw, kRaw, damage);
}

}  // namespace profvet::fuzz
