// The kinds of damage to one function of a raw profile.

#include "absl/strings/str_join.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "fuzz/scenes/raw_stage.h"
#include "instr/io/rules.h"

namespace profvet::fuzz {
namespace {

class RecordStage final : public RawStage {
 public:
  using RawStage::RawStage;

  bool NameHashBit() {
    const uint64_t old = Victim().name.ref(), bit = random_.Below(64);
    const Change change = Xor(Field(0, 8), uint64_t{1} << bit);
    ExpectAt(check::kNameHashMismatch, Field(0, 8).offset, true).message = absl::StrFormat(
        "no name has the hash 0x%016x of record %d, which is this function's with bit %d flipped",
        change.after, pick_, bit);
    // With a second wrong field, only a build ID proves the record, and nothing its address.
    const bool twice = random_.OneIn(2);
    if (twice) Xor(Field(8, 8), 1);
    const bool restored = Restored("NameRef", change, twice ? IsVouchedFor() : true);
    if (!restored)
      scene_.details = {"some names are lost: an intact sibling or --binary would supply them"};
    for (instr::Record& record : scene_.content.records) {
      for (instr::ValueSite& site : record.sites[format::kCallTarget]) {
        for (instr::ValueCount& entry : site) {
          if (entry.value == old) entry.value = !restored ? change.after : twice ? 0 : old;
        }
      }
    }
    return true;
  }

  // The file is faultless by itself, so only the vote can tell.
  bool FunctionHashBit() {
    const Change change = Xor(Field(8, 8), uint64_t{1} << random_.Below(60));
    const size_t votes = scene_.siblings.size();
    if (votes > 1 && IsVouchedFor()) return Restored("FuncHash", change);
    Victim().hash = change.after;
    if (!IsVouchedFor() && votes < 2) return votes == 0;
    Sign& sign = ExpectOdd("FuncHash", change, true);
    sign.own_remedy = true;
    sign.own_cause = !IsVouchedFor();
    if (!IsVouchedFor()) sign.severity = Severity::kWarning;
    scene_.disputed = votes == 1;
    if (scene_.disputed) scene_.lost = {pick_};
    return true;
  }

  // A pointer or a size that leaves the section, or no counters at all.
  bool WildRecord() {
    // The search for a flipped bit reaches into the first record. The last has no neighbour to show
    // its size, so its other fields may make it pass for one of another release.
    if (Field(0, 8).offset - lead_.size() < format::RawHeaderSize(format::kNewestRawVersion) ||
        (pick_ + 1 == Count() && (HasValues() || !Victim().bitmap.empty()))) {
      return false;
    }
    const bool bitmap = !Victim().bitmap.empty() && random_.OneIn(2);
    const Extent size = Field(bitmap ? fields_.num_bitmap_bytes : fields_.num_counters, 4);
    if (!bitmap && random_.OneIn(3)) {
      // In the last record, these zeros could run on into the counters.
      if (pick_ + 1 == Count()) return false;
      ExpectAt(kMalformed, size.offset, true);
      Restored("NumCounters", Xor(size, Victim().counters.size()));
    } else {
      const Extent pointer =
          Field(bitmap ? fields_.bitmap_ptr : fields_.counter_ptr, segment_.pointer_size());
      ExpectAt(instr::kPointerOutOfRange, Field(0, 8).offset, true);
      const uint64_t bit = uint64_t{1} << random_.Between(24, 30);
      random_.OneIn(2) ? Restored(bitmap ? "NumBitmapBytes" : "NumCounters", Xor(size, bit))
                       : Restored(bitmap ? "BitmapPtr" : "CounterPtr", Xor(pointer, bit));
    }
    return !Has(format::kTemporal);
  }

  bool SharedCounters() {
    const size_t host = random_.Below(Count());
    if (host == pick_ || CountersOf(host).size < CountersOf(pick_).size) return false;
    const Extent pointer = Field(fields_.counter_ptr, segment_.pointer_size());
    const uint64_t old = segment_.RecordAt(pick_).counter_ptr;
    const uint64_t moved = old + CountersOf(host).offset - CountersOf(pick_).offset;
    ExpectAt(check::kCounterOverlap, pointer.offset, true).message =
        absl::StrCat("record ", pick_, " claims counters of record ", host, ", ",
                     Quoted(Demangle(program_.profile.records[host].name.text())));
    // Only if the counters follow the order of the records do the neighbours show the intruder.
    bool in_a_row = CountersOf(0).offset == at_.counters.offset;
    for (size_t i = 1; i < Count(); ++i)
      in_a_row &= CountersOf(i).offset > CountersOf(i - 1).offset;
    if (!in_a_row) {
      scene_.signs[0] = {&check::kCounterOverlap, at_.records};
      scene_.only_these = false;
    }
    if (!Restored("CounterPtr", Xor(pointer, old ^ moved)) && !in_a_row) return false;
    return !Has(format::kTemporal);
  }

  bool OneCounterFewer() {
    const size_t size = Victim().counters.size();
    if (size < 2 || Victim().counters.back() == 0 || Has(format::kTemporal)) return false;
    ExpectAt(check::kCounterGap, CountersOf(pick_).end() - segment_.counter_size(), true).message =
        absl::StrCat("no record claims 1 counter after those of record ", pick_);
    Restored("NumCounters", Xor(Field(fields_.num_counters, 4), size ^ (size - 1)));
    return true;
  }

  // The record leaves its last counter, which is idle. That may be the linker's doing.
  bool IdleGap() {
    const size_t size = Victim().counters.size();
    if (size < 2 || Has(format::kTemporal) || !Victim().uniform_counters.empty()) return false;
    Victim().counters.back() = 0;
    Rewrite();
    scene_.siblings.clear();
    Xor(Field(fields_.num_counters, 4), size ^ (size - 1));
    Victim().counters.pop_back();
    Sign& sign =
        ExpectAt(check::kCounterGap, CountersOf(pick_).end() - segment_.counter_size(), true);
    sign.message =
        absl::StrCat("no record claims 1 counter after those of record ", pick_, " (all zero)");
    sign.severity = Severity::kWarning;
    return true;
  }

  bool OneValueSiteMore() {
    const uint32_t kind = random_.Below(format::RawValueKinds(segment_.version()));
    const instr::SiteCounts sites = segment_.RecordAt(pick_).num_sites;
    instr::SiteCounts more = sites;
    ++more[kind];
    ExpectAt(check::kValueBlockMismatch, Field(fields_.num_value_sites, 2).offset, true).message =
        absl::StrCat("record ", pick_, " has ", absl::StrJoin(more, "+"),
                     " value sites, but its value data has ", absl::StrJoin(sites, "+"));
    Restored("NumValueSites",
             Xor(Field(fields_.num_value_sites + 2 * kind, 2), sites[kind] ^ more[kind]));
    scene_.lost = {};
    return Blocks()[pick_].size > 0;
  }

  bool StrayValueCount() {
    std::vector<instr::ValueSite>& sites = random_.Pick(Victim().sites);
    const size_t site = random_.Below(sites.size());
    if (sites.empty() || sites[site].empty()) return false;
    random_.Pick(sites[site]).count = 0xdeadbeef;
    Rewrite();
    Expect(check::kCounterPoison, std::nullopt, true).message =
        absl::StrCat("a count of value site ", site,
                     " is suspect: 3735928559 (0xdeadbeef) holds the fill pattern 0xdeadbeef");
    scene_.lost = {pick_};
    scene_.details = {"functions with implausible value counts dropped"};
    return true;
  }

  bool StrayCoverageByte() {
    if (segment_.counter_size() != 1) return false;
    const size_t counter = random_.Below(Victim().counters.size());
    const uint64_t at = CountersOf(pick_).offset + counter, value = random_.Pick({1, 0x7f, 0xfe});
    scene_.file[at] = static_cast<char>(value);
    ExpectAt(check::kCounterUnreachable, at, true).message = absl::StrFormat(
        "counter %d is suspect: %d (%#x) is neither 0 nor 0xff", counter, value, value);
    Victim().counters[counter] = 0;
    scene_.lost = {pick_};
    scene_.details = {"functions with implausible counters dropped"};
    scene_.counts_estimated = 1;
    return pick_ + 1 < Count();  // The last function has a count.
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
    return LoseToOtherRelease(absl::StrCat("takes ", stride, " bytes"));
  }

  // Or it has another kind of pointer. An absolute one lies near the names.
  bool ForeignPointer() {
    if (segment_.pointer_size() != 8 || pick_ + 1 == Count() || HasValues()) return false;
    const bool relative = segment_.codec().relative();
    const auto distance = random_.Pick<uint64_t>({8, (uint64_t{1} << 31) - 1});
    const uint64_t names = random_.Pick<uint64_t>({0x5555'5555'0000, (uint64_t{1} << 31) + 1});
    Xor(HeaderField("NamesDelta"), segment_.header().names_delta ^ names);
    Xor(Field(fields_.counter_ptr, 8),
        segment_.RecordAt(pick_).counter_ptr ^ (relative ? names + distance : -distance));
    return LoseToOtherRelease(relative ? "has an absolute pointer" : "has a relative pointer") &&
           program_.dialect.producer != Producer::kWindows;
  }

 private:
  // Any sibling supplies one wrong field of a record. Without one, the function is lost.
  bool Restored(absl::string_view field, Change change, bool provable = true) {
    if (scene_.siblings.empty() || !provable) {
      scene_.lost = {pick_};
      return false;
    }
    ExpectOdd(field, change, true);
    ExpectRepair();
    return true;
  }

  bool LoseToOtherRelease(absl::string_view trait) {
    scene_.siblings.clear();
    ExpectAt(check::kMixedReleases, segment_.RecordOffset(pick_), true).message =
        absl::StrCat("record ", pick_, " ", trait, ", as in ...");
    for (size_t i = pick_; i < Count(); ++i) scene_.lost.insert(i);
    scene_.extras_lost.reset();
    // Pages of padding would pass for zeroed ranges, and only a sound record shows the skew.
    const Producer producer = program_.dialect.producer;
    return !Has(format::kTemporal) && producer != Producer::kPaged &&
           (producer != Producer::kWindows || pick_ > 0);
  }
};

}  // namespace

std::optional<Scene> DamagedRawRecord(Random& random, uint64_t damage) {
  using R = RecordStage;
  static constexpr bool (R::* kAll[])() = {
      &R::NameHashBit,      &R::NameHashBit,     &R::FunctionHashBit,   &R::FunctionHashBit,
      &R::WildRecord,       &R::SharedCounters,  &R::OneCounterFewer,   &R::IdleGap,
      &R::OneValueSiteMore, &R::StrayValueCount, &R::StrayCoverageByte, &R::ForeignRecord,
      &R::ForeignPointer,   &R::StrayCount};
  return Perform(random, instr::Encoding::kRaw, kAll, damage);
}

}  // namespace profvet::fuzz
