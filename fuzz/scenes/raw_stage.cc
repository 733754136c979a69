// The kinds of damage to a raw profile's header and sections.

#include "fuzz/scenes/raw_stage.h"

#include "absl/strings/match.h"
#include "base/names.h"
#include "base/rules.h"
#include "instr/check/raw_names.h"
#include "instr/io/rules.h"

namespace profvet::fuzz {
namespace {

bool Overlap(Extent a, Extent b) {
  return std::max(a.offset, b.offset) < std::min(a.end(), b.end());
}

class SectionStage final : public RawStage {
 public:
  using RawStage::RawStage;

  bool Cut() {
    const uint64_t end = Blocks().back().end();
    const uint64_t from =
        random_.Pick({at_.header.offset + 8, at_.counters.offset, at_.names.offset});
    const uint64_t edge =
        (at_.*random_.Pick(instr::kRawSectionNames).member).end() - random_.Below(2);
    const uint64_t cut = edge < end && random_.OneIn(3) ? edge : random_.Between(from, end - 1);
    // If the file ends with names, one bit of their size may explain the cut just as well.
    const Extent last = at_.vtable_names.size > 0 ? at_.vtable_names : at_.names;
    for (uint64_t bit = 1; bit <= last.size && !HasValues(); bit *= 2) {
      if (last.offset + ((last.size ^ bit) + 7) / 8 * 8 == cut) return false;
    }
    Extent place{cut, 1};
    if (cut < at_.header.end()) place = {cut - (cut - lead_.size()) % 8, 9};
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
    ExpectAt(check::kTornProfile, cut).message =
        absl::StrCat("another profile starts here, inside ", SectionAt(cut), " of the one at byte ",
                     lead_.size());
    CutAt(cut, true);
    return AppendRun();
  }

  bool SecondRun() {
    ExpectAt(check::kAppendedProfile, scene_.file.size());
    return !Has(format::kTemporal) && AppendRun() && (random_.OneIn(2) || AppendRun());
  }

  bool OtherFormat() {
    if (!lead_.empty() || Has(format::kTemporal)) return false;
    const uint32_t version = segment_.version();
    Dialect dialect = program_.dialect;
    if (version >= 8) dialect.version = random_.Between(8, 11);
    if (dialect.version == version) dialect.pointer_size = dialect.pointer_size == 8 ? 4 : 8;
    ExpectAt(instr::kTrailingData, scene_.file.size()).message =
        absl::StrCat("a profile of raw version ", dialect.version, " follows one of version ",
                     version, dialect.version == version ? " for another machine" : "");
    const instr::Record& record = scene_.content.records.emplace_back(OtherModule());
    scene_.file += Program{dialect, {program_.profile.flags, {record}}}.File();
    return true;
  }

  // A profile takes 160 bytes at least, unless it is cut inside its magic number.
  bool Junk() {
    const size_t size = random_.Pick({1, 7, 8, 159, 160});
    std::string junk(size, '\x01');
    if (!random_.OneIn(4)) junk[0] = intact_[0];
    AppendJunk(junk, size >= 160 || (size < 8 && junk[0] == intact_[0]), " of something else");
    if (scene_.counts_unknown) scene_.details = {"what follows the profile cannot be read"};
    return true;
  }

  bool NameLetter() {
    const size_t at = intact_.find(VictimName(), at_.names.offset);
    if (at >= at_.names.end()) return false;
    const Change change = Xor({at, 1}, 1);
    ExpectAt(check::kNameHashMismatch, Field(0, 8).offset).message =
        absl::StrFormat("no name has the hash 0x%016x of record %d", Victim().name.ref(), pick_);
    for (const check::NameChunk& chunk : check::SplitNameChunks(segment_.BytesOf(at_.names))) {
      const Extent place{at_.names.offset + chunk.extent.offset, chunk.extent.size};
      if (chunk.compressed && Overlap(place, {at, 1})) scene_.signs = {{&kMalformed, place}};
    }
    if (scene_.siblings.empty()) scene_.lost = {pick_};
    scene_.names_at_stake = !IsVouchedFor();
    if (!IsVouchedFor()) return true;
    ExpectOdd("a byte of the names", change);
    ExpectRepair();
    return true;
  }

  bool BuildIdBit() {
    if (!IsVouchedFor() || scene_.siblings.size() < 2) return false;
    const Extent byte{at_.binary_ids.offset + 8 + random_.Below(16), 1};
    ExpectOdd("a byte of the build ID", Xor(byte, 1 << random_.Below(8)));
    ExpectRepair();
    return true;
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

  // The block swallows the head of the next, so that only that one fails.
  bool SlackValueBlock() {
    const Extent block = Blocks()[pick_];
    if (block.size == 0 || block.end() == Blocks().back().end()) return false;
    // The next block's first kind, read as a size, is too small.
    Xor({block.offset, 4}, block.size ^ (block.size + 8));
    ExpectAt(kMalformed, block.offset, true).message = absl::StrCat(
        "a value block claims ", block.size + 8, " bytes, but its content takes ", block.size);
    DropValuesFrom(block.offset);
    return true;
  }

  bool HeaderBit() {
    const absl::string_view name =
        random_.Pick({"Magic", "Version", "BinaryIdsSize", "NumData", "PaddingBytesBeforeCounters",
                      "NumCounters", "PaddingBytesAfterCounters", "NumBitmapBytes", "NamesSize",
                      "CountersDelta", "NumVTables"});
    const bool is_size = name != "Version" && name != "CountersDelta";
    // Without its magic number, a later profile is junk after the first.
    if (HeaderField(name).size == 0 || (name == "Magic" && !lead_.empty()) ||
        (name == "CountersDelta" && !segment_.codec().relative())) {
      return false;
    }
    const uint64_t bit = random_.Between(16, is_size ? 63 : 30);
    const Change change = Xor(HeaderField(name), uint64_t{1} << bit);
    if (scene_.siblings.empty()) {
      ExpectAt(check::kFlippedBit, change.byte).message =
          absl::StrCat("bit ", bit % 8, " of this byte, in ", name, ", is flipped");
      scene_.details = {absl::StrCat("one bit of ", name, " put right")};
    } else {
      ExpectOdd(name, change);
      ExpectRepair(IsVouchedFor() ? "layout" : "header");
    }
    return program_.dialect.producer != Producer::kPaged;
  }

  bool OddHeader() {
    const bool flags = random_.OneIn(2);
    const Extent field = HeaderField(flags ? "Version" : "ValueKindLast");
    const uint64_t bit = uint64_t{1} << random_.Between(32, 54);
    const Change change = Xor(field, bit);
    Sign& sign = ExpectAt(kMalformed, field.offset);
    sign.message = flags ? absl::StrFormat("the version has unknown flags %#x", bit)
                         : absl::StrCat("ValueKindLast is ", change.after, ", not ", change.before);
    sign.severity = Severity::kWarning;
    scene_.siblings.clear();
    return sign.own_cause = sign.own_remedy = true;
  }

  // The records show which sibling's header fits, but nothing proves what the build ID was.
  bool MagicAndBuildId() {
    if (!lead_.empty() || !IsVouchedFor()) return false;
    ExpectOdd("Magic", Xor(HeaderField("Magic"), 1 << 20));
    ExpectOdd("a byte of the build ID", Xor({at_.binary_ids.offset + 8, 1}, 0xff));
    ExpectRepair("header");
    scene_.content.binary_ids.clear();
    has_decoys_ = false;
    return true;
  }

  bool ZeroedHeader() {
    if (!lead_.empty() || !segment_.codec().relative()) return false;
    const Extent run = Zero({0, at_.records.offset});
    ExpectAt(check::kZeroedRange, 0).message =
        absl::StrCat(run.size, " bytes are zero, up to byte ", run.size, ", in the header");
    scene_.content.binary_ids.clear();
    has_decoys_ = false;
    if (!scene_.siblings.empty()) {
      ExpectRepair("header");
      return true;
    }
    for (size_t i = 0; i < Count(); ++i) scene_.lost.insert(i);
    scene_.details = {"the header cannot be read"};
    return scene_.counts_unknown = scene_.records_unknown = true;
  }

  // From a record on, perhaps into the counters; or all of the names.
  bool Zeros() {
    const uint64_t start = segment_.RecordOffset(std::max<size_t>(pick_, 1));
    const Extent hit = random_.Pick<Extent>(
        {at_.names,
         {start, std::min<uint64_t>(2 * fields_.stride, at_.records.end() - start)},
         {start, at_.counters.offset + random_.Below(at_.counters.size) - start}});
    if (hit.size < 64 || HasValues() || Has(format::kTemporal)) return false;
    const Extent run = Zero(hit);
    const std::string first = SectionAt(run.offset), last = SectionAt(run.end() - 1);
    ExpectAt(check::kZeroedRange, run.offset).message =
        absl::StrCat(run.size, " bytes are zero, up to byte ", run.end(), ", in ", first,
                     first == last ? "" : " and on into " + last);
    for (size_t i = 0; i < Count(); ++i) {
      const bool nameless = hit.offset == at_.names.offset && scene_.siblings.empty();
      const bool unrecorded = Overlap(hit, {segment_.RecordOffset(i), 1}) && !IsVouchedFor();
      if (nameless || unrecorded || Overlap(run, CountersOf(i))) scene_.lost.insert(i);
    }
    scene_.counts_unknown = Overlap(run, at_.counters);
    scene_.extras_lost = Overlap(run, at_.bitmaps);
    scene_.names_at_stake = hit.offset == at_.names.offset && !IsVouchedFor();
    if (IsVouchedFor()) ExpectRepair();
    if (scene_.counts_unknown) scene_.details.insert("some counters are zeroed");
    if (*scene_.extras_lost) scene_.details.insert("MC/DC bitmaps lost");
    return true;
  }

 private:
  std::string SectionAt(uint64_t offset) const {
    for (const auto& [name, section] : instr::kRawSectionNames) {
      if (Overlap(at_.*section, {offset, 1})) return name;
    }
    return offset < at_.values_offset ? "the padding" : "the value data";
  }

  // Returns the whole run of zeros that this makes.
  Extent Zero(Extent run) {
    std::string& file = scene_.file;
    file.replace(run.offset, run.size, run.size, '\0');
    for (; run.offset > 0 && file[run.offset - 1] == '\0'; ++run.size) --run.offset;
    while (run.end() < file.size() && file[run.end()] == '\0') ++run.size;
    return run;
  }

  void DropValuesFrom(uint64_t offset) {
    const std::vector<Extent> blocks = Blocks();
    size_t dropped = 0;
    for (size_t i = 0; i < Count(); ++i) {
      if (blocks[i].size == 0 || blocks[i].end() <= offset) continue;
      scene_.extras_lost = true;
      ++dropped;
      for (auto& sites : scene_.content.records[i].sites) sites.assign(sites.size(), {});
    }
    if (dropped > 0)
      scene_.details.insert("value data of " + Plural(dropped, "function") + " lost");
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
    if (at_.bitmaps.size > 0 && cut < at_.bitmaps.end()) {
      scene_.extras_lost = true;
      scene_.details.insert("MC/DC bitmaps lost");
    }
    if (scene_.lost.size() == Count()) scene_.extras_lost.reset();
    scene_.records_unknown = cut < at_.header.end();
    scene_.counts_unknown = cut < at_.counters.end();
    scene_.names_at_stake = cut < at_.names.end();
    if (!scene_.counts_unknown) return;
    scene_.counts_lost = readable;
    const uint64_t size = segment_.counter_size(), all = segment_.header().num_counters;
    const uint64_t first =
        at_.counters.offset + (CountersOf(0).offset - at_.counters.offset) % size;
    const uint64_t held = (std::max(cut, first) - first) / size;
    scene_.details.insert(absl::StrCat(all - held, " of ", all, " counters are cut off"));
    if (held == 0)
      scene_.details = {scene_.records_unknown ? "the header cannot be read"
                                               : "the counters are gone"};
  }

  bool AppendRun() {
    program_.RunAgain(random_);
    scene_.file += program_.File(1 << 16);
    std::ranges::copy(program_.profile.records, std::back_inserter(scene_.content.records));
    return true;
  }
};

}  // namespace

std::optional<Scene> DamagedRawFile(Random& random, uint64_t damage) {
  using S = SectionStage;
  static constexpr bool (S::* kAll[])() = {&S::Nothing,
                                           &S::Cut,
                                           &S::Cut,
                                           &S::Cut,
                                           &S::TornWrite,
                                           &S::SecondRun,
                                           &S::Junk,
                                           &S::Junk,
                                           &S::OtherFormat,
                                           &S::MagicAndBuildId,
                                           &S::NameLetter,
                                           &S::BuildIdBit,
                                           &S::ValueBlockSize,
                                           &S::SlackValueBlock,
                                           &S::HeaderBit,
                                           &S::HeaderBit,
                                           &S::OddHeader,
                                           &S::ZeroedHeader,
                                           &S::Zeros,
                                           &S::Zeros};
  return Perform(random, instr::Encoding::kRaw, kAll, damage);
}

}  // namespace profvet::fuzz
