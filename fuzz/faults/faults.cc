#include "fuzz/faults/faults.h"

#include "instr/check/indexed_examine.h"
#include "instr/io/raw_values.h"

namespace profvet::fuzz {
namespace {

constexpr uint64_t kPage = 4096;

// Picks the bytes of a file that a fault goes into.
using Site = std::function<Extent(Bytes file, Random&)>;
// Does the damage, somewhere in those bytes.
using Harm = std::function<Injury(std::string file, Extent site, Random&)>;

instr::RawSegment SegmentOf(Bytes file) { return *instr::RawSegment::Open(file); }

Site Section(Extent instr::RawSections::* member) {
  return [member](Bytes file, Random&) { return SegmentOf(file).sections().*member; };
}

Extent ValueData(Bytes file, Random&) {
  const uint64_t start = SegmentOf(file).sections().values_offset;
  return {start, file.size() - start};
}

Extent WholeFile(Bytes file, Random&) { return {0, file.size()}; }

Extent SizeInHeader(Bytes, Random& random) {
  // BinaryIdsSize to PaddingBytesAfterCounters, in every version from 7.
  return {8 * random.Between(2, 6), 8};
}

Extent BuildId(Bytes file, Random&) {
  const Extent ids = SegmentOf(file).sections().binary_ids;
  return {ids.offset + 8, Load<uint64_t>(&file[ids.offset])};
}

instr::RawRecord AnyRecord(Bytes file, Random& random) {
  const instr::RawSegment segment = SegmentOf(file);
  return segment.RecordAt(random.Below(segment.header().num_records));
}

Site RecordField(uint32_t offset) {
  return [offset](Bytes file, Random& random) {
    return Extent{SegmentOf(file).RecordOffset(AnyRecord(file, random).index) + offset, 8};
  };
}

Extent NumCountersField(Bytes file, Random& random) {
  return {SegmentOf(file).RecordOffset(AnyRecord(file, random).index) +
              SegmentOf(file).record_fields().num_counters,
          4};
}

Extent AnyCounter(Bytes file, Random& random) {
  const Extent counters = SegmentOf(file).sections().counters;
  return {counters.offset + 8 * random.Below(counters.size / 8), 8};
}

Site CounterBytes(uint64_t first, uint64_t count) {
  return [=](Bytes file, Random& random) {
    return Extent{AnyCounter(file, random).offset + first, count};
  };
}

// A page that holds nothing but counters, and not only zeros.
Extent BusyCounterPage(Bytes file, Random& random) {
  const Extent counters = SegmentOf(file).sections().counters;
  std::vector<uint64_t> pages;
  for (uint64_t at = counters.offset / kPage * kPage + kPage; at + kPage <= counters.end();
       at += kPage) {
    if (check::ZeroRunAt(file, at).end() < at + kPage) pages.push_back(at);
  }
  return {random.Pick(pages), kPage};
}

Extent ValueBlockHead(Bytes file, Random& random) {
  std::vector<uint64_t> blocks;
  for (uint64_t at = ValueData(file, random).offset; at < file.size();
       at += Load<uint32_t>(&file[at])) {
    blocks.push_back(at);
  }
  return {random.Pick(blocks), 8};
}

Site IndexedPart(Bytes instr::IndexedRecord::* member) {
  return [member](Bytes file, Random& random) {
    std::vector<Bytes> parts;
    check::ScanIndexedRecords(
        file, [&](const instr::IndexedRecord& record) { parts.push_back(record.*member); });
    const Bytes part = random.Pick(parts);
    return Extent{static_cast<uint64_t>(part.data() - file.data()), part.size()};
  };
}

Extent IndexedRecords(Bytes file, Random&) {
  const instr::IndexedFile indexed = *instr::IndexedFile::Open(file);
  return {indexed.buckets_offset(), indexed.header().directory_offset - indexed.buckets_offset()};
}

Extent IndexedBuckets(Bytes file, Random&) {
  const instr::IndexedFile indexed = *instr::IndexedFile::Open(file);
  return {indexed.header().directory_offset + 16, indexed.ReadDirectory()->bucket_offsets.size()};
}

uint64_t Within(Extent site, Random& random) { return site.offset + random.Below(site.size); }

Injury Cut(std::string file, Extent site, Random& random) {
  file.resize(std::max<uint64_t>(Within(site, random), 1));
  const Extent end{file.size(), 0};
  return {std::move(file), end};
}

Injury FlipBit(std::string file, Extent site, Random& random) {
  const uint64_t at = Within(site, random);
  file[at] ^= 1 << random.Below(8);
  return {std::move(file), {at, 1}};
}

Injury ZeroPage(std::string file, Extent site, Random& random) {
  // Zeroing a page of zeros would be no fault.
  uint64_t page = 0;
  do {
    page = Within(site, random) / kPage * kPage;
  } while (check::ZeroRunAt(file, page).end() >= std::min(page + kPage, file.size()));
  std::fill_n(&file[page], std::min(kPage, file.size() - page), '\0');
  const Extent zeros = check::ZeroRunAt(file, page);
  return {std::move(file), zeros};
}

Injury RemoveBytes(std::string file, Extent site, Random& random) {
  const uint64_t at = Within(site, random);
  file.erase(at, random.Between(1, 64));
  return {std::move(file), {at, 0}};
}

Injury AppendText(std::string file, Extent site, Random& random) {
  file += random.String(random.Between(1, 200), "abcdefgh \n");
  return {std::move(file), {site.end(), 0}};
}

Injury ShareCounters(std::string file, Extent, Random& random) {
  const instr::RawSegment segment = SegmentOf(file);
  const uint64_t records = segment.header().num_records;
  const instr::RawRecord victim = AnyRecord(file, random);
  const instr::RawRecord other =
      segment.RecordAt((victim.index + random.Between(1, records - 1)) % records);
  const bool relative = segment.codec().relative();
  const Extent pointer{segment.RecordOffset(victim.index) + segment.record_fields().counter_ptr, 8};
  Store(
      &file[pointer.offset],
      other.counter_ptr +
          (relative ? segment.RecordOffset(other.index) - segment.RecordOffset(victim.index) : 0));
  return {std::move(file), pointer};
}

Harm StoreValue(uint64_t (*make)(Random&)) {
  return [make](std::string file, Extent site, Random& random) {
    Store(&file[site.offset], make(random));
    return Injury{std::move(file), site};
  };
}

uint64_t SomePointer(Random& random) {
  return random.Pick<uint64_t>({0x5500'0000'0000, 0x7f00'0000'0000}) +
         16 * random.Below(uint64_t{1} << 36);
}

uint64_t SomeText(Random& random) {
  std::string text = random.String(random.Between(6, 8), "abcdefghijklmnopqrstuvwxyz /");
  text.resize(8);
  return Load<uint64_t>(text.data());
}

uint64_t SomePoison(Random& random) {
  return random.Pick<uint64_t>({0xdeadbeef, 0xbebebebebebebebe, 0xaaaaaaaaaaaaaaaa, UINT64_MAX});
}

Injury KillThenAppend(const Specimens& specimens, Random& random) {
  Injury injury = Cut(specimens.raw, {16, specimens.raw.size() - 16}, random);
  injury.file += specimens.other_run;
  injury.holds_other_run = true;
  return injury;
}

// Two processes append to one file, each a few pages at a time.
Injury Interleave(const Specimens& specimens, Random& random) {
  Injury injury{.holds_other_run = true};
  std::array<Bytes, 2> left = {specimens.raw, specimens.other_run};
  const uint64_t most_pages = specimens.raw.size() / kPage / 2;
  for (size_t turn = 0; !left[0].empty() || !left[1].empty(); ++turn) {
    if (turn == 1) injury.place = {injury.file.size(), 0};
    const Bytes chunk = left[turn % 2].substr(0, kPage * random.Between(1, most_pages));
    injury.file.append(chunk.data(), chunk.size());
    left[turn % 2].remove_prefix(chunk.size());
  }
  return injury;
}

Fault OnRaw(std::string name, const Site& site, const Harm& harm,
            Fault::Kind kind = Fault::kStructural) {
  return {std::move(name), kind, [=](const Specimens& specimens, Random& random) {
            const Extent extent = site(specimens.raw, random);
            return harm(specimens.raw, extent, random);
          }};
}

Fault OnIndexed(const std::string& name, const Site& site, const Harm& harm) {
  return {"Indexed: " + name, Fault::kStructural,
          [=](const Specimens& specimens, Random& random) {
            const Extent extent = site(specimens.indexed, random);
            return harm(specimens.indexed, extent, random);
          },
          true};
}

}  // namespace

const std::vector<Fault>& Faults() {
  using Sections = instr::RawSections;
  static const std::vector<Fault> faults = {
      OnRaw("Cut in the header", Section(&Sections::header), Cut),
      OnRaw("Cut in the build ID", Section(&Sections::binary_ids), Cut),
      OnRaw("Cut in the records", Section(&Sections::records), Cut),
      OnRaw("Cut in the counters", Section(&Sections::counters), Cut),
      OnRaw("Cut in the names", Section(&Sections::names), Cut),
      OnRaw("Cut in the value data", ValueData, Cut),
      OnRaw("Bit flip in a header size", SizeInHeader, FlipBit),
      OnRaw("Bit flip in the build ID", BuildId, FlipBit),
      OnRaw("Bit flip in a name hash", RecordField(0), FlipBit),
      OnRaw("Bit flip in a function hash", RecordField(8), FlipBit),
      OnRaw("Bit flip in a counter pointer", RecordField(16), FlipBit),
      OnRaw("Bit flip in a number of counters", NumCountersField, FlipBit),
      OnRaw("Bit flip in the names", Section(&Sections::names), FlipBit),
      OnRaw("Bit flip in a value block's head", ValueBlockHead, FlipBit),
      OnRaw("Two functions on the same counters", WholeFile, ShareCounters),
      OnRaw("Zeroed first page", Section(&Sections::header), ZeroPage),
      OnRaw("Zeroed page in the records", Section(&Sections::records), ZeroPage),
      OnRaw("Zeroed page in the names", Section(&Sections::names), ZeroPage),
      OnRaw("Zeroed page in the value data", ValueData, ZeroPage),
      OnRaw("Bytes missing from the counters", Section(&Sections::counters), RemoveBytes),
      OnRaw("Text appended", WholeFile, AppendText),
      {"Killed writer, then another", Fault::kStructural, KillThenAppend},
      {"Interleaved writers", Fault::kStructural, Interleave},
      OnIndexed("cut", IndexedRecords, Cut),
      OnIndexed("zeroed page", IndexedRecords, ZeroPage),
      OnIndexed("bit flip in a name", IndexedPart(&instr::IndexedRecord::name), FlipBit),
      OnIndexed("bit flip in the hash table", IndexedBuckets, FlipBit),
      OnIndexed("bit flip in a counter", IndexedPart(&instr::IndexedRecord::counters), FlipBit),
      OnRaw("Pointer stored over a counter", AnyCounter, StoreValue(SomePointer),
            Fault::kStrayStore),
      OnRaw("Text stored over a counter", AnyCounter, StoreValue(SomeText), Fault::kStrayStore),
      OnRaw("Poison stored over a counter", AnyCounter, StoreValue(SomePoison), Fault::kStrayStore),
      OnRaw("Counter bit 40 to 63 flipped", CounterBytes(5, 3), FlipBit, Fault::kStrayStore),
      OnRaw("Counter bit 0 to 39 flipped", CounterBytes(0, 5), FlipBit, Fault::kPlausible),
      OnRaw("Zeroed page of counters only", BusyCounterPage, ZeroPage, Fault::kPlausible),
  };
  return faults;
}

}  // namespace profvet::fuzz
