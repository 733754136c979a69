// Property: an extbinary file of any release and layout gives the profile that it was made from,
// and `explain` shows its sections. A known fault is refused in its own words, at its own byte.

#include "absl/strings/str_cat.h"
#include "base/compression.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/packed.h"
#include "fuzz/sample/any_file.h"
#include "fuzz/sample/expected_findings.h"
#include "fuzz/sample/generator.h"
#include "ops/sample_profiles.h"
#include "sample/check/byte_map.h"
#include "sample/io/reader.h"

namespace profvet::fuzz::sample_layouts {
namespace {

namespace layout = format::sample;
using absl::StrCat;
using sample::Samples;

enum Fault { kNone, kField, kLeftOver, kFlag, kHeader, kNoFrames, kNoContextTable };

// It shares no code with the writer, and makes what that never does: the layout of LLVM 13, GUIDs
// as numbers, repeated functions, unknown sections, and sections in any order with gaps between.
class Encoder {
 public:
  Encoder(const sample::Profile& profile, Random& random) : profile_(profile), random_(random) {
    random.Shuffle(names_);
    PutSummary();
    PutNames();
    if (!old && !flat_) PutContexts();
    PutFunctions();
    for (size_t key = 0; key < records_.size(); ++key) {
      PutKey(key);
      PutMetadata(records_[key].samples);
    }
    End(layout::kMetadata, Own({traits_.probes, true}));
    if (random.OneIn(3)) sections_.push_back({{9, random.U64() & ~layout::kFlat}, "unknown"});
    if (random.OneIn(8)) sections_.resize(random.Between(64, 65));
    Assemble();
  }

 private:
  const sample::Profile& profile_;
  const sample::Traits& traits_ = profile_.traits;
  const std::vector<sample::Record>& records_ = profile_.records;
  Random& random_;
  const Fault fault_ = random_.OneIn(2) ? kNone : static_cast<Fault>(random_.Below(7));

 public:
  const bool old = random_.OneIn(3) && fault_ != kNoContextTable;
  const bool vtables = !old && random_.OneIn(2);
  const uint64_t version = random_.Pick({103, 103, 103, 104});
  std::vector<sample::Record> written;
  std::string file, map, refusal;  // The last is empty if the file is sound.
  bool has_context_table = false;

 private:
  static uint64_t Own(std::initializer_list<bool> bits) {
    uint64_t flags = 0;
    for (int bit = 32; const bool set : bits) flags |= uint64_t{set} << bit++;
    return flags;
  }

  void Put(std::initializer_list<uint64_t> numbers) {
    for (const uint64_t number : numbers) out_.Uleb(number);
  }

  void Expect(const std::string& message) {
    if (!refusal.empty()) return;
    refusal = message;
    fault_at_ = {sections_.size(), out_.size()};
  }

  void PutBelow(uint64_t value, uint64_t limit, const char* field) {
    if (fault_ != kField || sound_fields_-- != 0) return Put({value});
    Expect(StrCat("the ", field, " is ", limit, ", but must be below ", limit));
    Put({limit});
  }

  void PutLocation(sample::Location at) {
    PutBelow(at.offset, uint64_t{1} << 32, "line offset");
    PutBelow(at.discriminator, uint64_t{1} << 32, "discriminator");
  }

  size_t NameCount() const { return names_.size() + (bracketed_ ? records_.size() : 0); }
  size_t IndexOf(sample::Guid guid) const {
    return std::ranges::find(names_, profile_.names.Spell(guid)) - names_.begin();
  }
  size_t KeyOf(size_t record) const {
    if (!traits_.contexts) return IndexOf(records_[record].function());
    return record + (old ? names_.size() : 0);
  }
  void PutName(sample::Guid guid) { PutBelow(IndexOf(guid), NameCount(), "name index"); }
  void PutKey(size_t record) {
    PutBelow(KeyOf(record), traits_.contexts && !old && !flat_ ? records_.size() : NameCount(),
             "key index");
  }

  void End(uint64_t type, uint64_t flags = 0) {
    const char* name = layout::FindSectionKind(type)->description;
    if (fault_ == kLeftOver && type != layout::kFunctions && type != layout::kMetadata &&
        random_.OneIn(3)) {
      Expect(StrCat("1 byte left over in ", name));
      out_.U8(0);
    }
    if (random_.OneIn(5)) flags |= layout::kCompressed;
    if (fault_ == kFlag && refusal.empty() && random_.OneIn(4)) {
      Expect(StrCat(name, " has the unknown flags 0x4;"));
      fault_at_.second = kWholeSection;
      flags |= 4;
    }
    sections_.push_back({{type, flags}, std::exchange(out_, ByteWriter()).Take()});
  }

  void PutSummary() {
    Put({1, 2, 3, 4, 5, 2, 6, 7, 8, 9, 10, 11});
    // A context in brackets is enough to tell that there are contexts.
    const bool contexts = traits_.contexts && (!old || md5_ || random_.OneIn(2));
    End(layout::kSummary, Own({traits_.partial, contexts, traits_.flow_sensitive, false,
                               traits_.pre_inlined, vtables}));
  }

  void PutNames() {
    if (bracketed_ && md5_)
      Expect("LLVM 13 hashed each context as a whole, so its frames are lost");
    const bool fixed = md5_ && random_.OneIn(2);
    Put({NameCount()});
    for (const std::string& name : names_) {
      const sample::Guid guid = sample::GuidOf(name);
      fixed ? out_.U64(guid) : md5_ ? out_.Uleb(guid) : out_.Append(name + '\0');
    }
    for (size_t i = 0; bracketed_ && i < records_.size(); ++i) {
      out_.Append(StrCat("[", Spell(records_[i].context, profile_.names), "]") + '\0');
    }
    End(layout::kNames, Own({md5_, fixed, traits_.unique_suffixes}));
  }

  void PutContexts() {
    has_context_table = true;
    Put({traits_.contexts ? records_.size() : 0});
    for (size_t i = 0; traits_.contexts && i < records_.size(); ++i) {
      const bool empty = fault_ == kNoFrames && random_.OneIn(2);
      Put({empty ? 0 : records_[i].context.size()});
      if (empty) Expect("a context has no frames");
      for (const sample::Frame& frame : records_[i].context) {
        PutName(frame.function);
        PutLocation(&frame == &records_[i].context.back() ? sample::Location{3, 1} : frame.site);
      }
    }
    End(layout::kContexts);
  }

  void PutFunctions() {
    std::vector<size_t> keys;
    for (size_t key = 0; key < records_.size(); ++key)
      keys.insert(keys.end(), random_.Pick({1, 1, 2}), key);
    random_.Shuffle(keys);
    // The offset table is read first, but can be made only afterwards.
    const size_t table = sections_.size();
    sections_.push_back({{layout::kOffsets}, ""});
    if (flat_ && traits_.contexts) Expect("the profile has contexts but no context table");
    ByteWriter offsets;
    offsets.Uleb(keys.size());
    for (const size_t key : keys) {
      offsets.Uleb(KeyOf(key));
      offsets.Uleb(out_.size());
      Put({records_[key].samples.head});
      PutKey(key);
      PutBody(written.emplace_back(records_[key]).samples);
    }
    if (refusal.empty() && random_.OneIn(2)) sections_[table].second = offsets.Take();
    End(layout::kFunctions, flat_ ? layout::kFlat : 0);
  }

  void PutBody(const Samples& samples) {
    Put({samples.total, samples.lines.size()});
    for (const auto& [at, count] : samples.lines) {
      PutLocation(at);
      Put({count, TargetsAt(samples.calls, at).size()});
      for (const sample::Target& call : TargetsAt(samples.calls, at))
        PutName(call.symbol), Put({call.count});
    }
    Put({samples.inlinees.size()});
    for (const auto& [at, callee, inlined] : samples.inlinees)
      PutLocation(at), PutName(callee), PutBody(inlined);
    if (!vtables) return;
    Put({samples.vtables.size()});
    for (const auto& [at, type, count] : samples.vtables)
      PutLocation(at), Put({1}), PutName(type), Put({count});
  }

  void PutMetadata(const Samples& samples) {
    if (traits_.probes) Put({samples.checksum});
    PutBelow(samples.attributes, uint64_t{1} << 32, "attributes");
    if (old || traits_.contexts) return;
    Put({samples.inlinees.size()});
    for (const auto& [at, callee, inlined] : samples.inlinees)
      PutLocation(at), PutName(callee), PutMetadata(inlined);
  }

  void Assemble() {
    const uint64_t encoding = fault_ == kHeader ? random_.Pick({4, 4, 2, 9}) : 4;
    const uint64_t stated = fault_ == kHeader ? random_.Pick({102, 105}) : version;
    Put({0x5350524f46343200 | encoding, stated});
    out_.U64(sections_.size());
    out_.Zeros(32 * sections_.size());
    map = StrCat("0 ", out_.size(), " the header\n");
    std::vector<size_t> order;
    while (order.size() < sections_.size()) order.push_back(order.size());
    random_.Shuffle(order);
    for (const size_t i : order) {
      auto& [header, content] = sections_[i];
      if (!content.empty() && random_.OneIn(8)) {
        absl::StrAppend(&map, out_.size(), " 3 unread bytes!\n");
        out_.Zeros(3);
      }
      header.offset = out_.size();
      const layout::SectionKind* kind = layout::FindSectionKind(header.type);
      const bool packed = kind != nullptr && (header.flags & layout::kCompressed) != 0;
      const std::string stored = packed ? Deflate(content) : content;
      if (packed) Put({content.size(), stored.size()});
      if (const uint64_t at = fault_at_.second; !refusal.empty() && fault_at_.first == i) {
        refusal = at == kWholeSection ? StrCat("byte ", header.offset, ": ", refusal)
                  : packed ? StrCat("byte ", out_.size(), ": ", refusal, " (byte ", at, " once")
                           : StrCat("byte ", out_.size() + at, ": ", refusal, " [");
      }
      out_.Append(stored);
      header.size = out_.size() - header.offset;
      if (header.size == 0) continue;
      absl::StrAppend(&map, header.offset, " ", header.size, " ",
                      kind != nullptr ? kind->description : "a section of unknown type", "\n");
    }
    file = out_.Take();
    for (size_t i = 0; i < sections_.size(); ++i)
      file.replace(18 + 32 * i, 32, Packed(sections_[i].first));
    if (sections_.size() > 64) refusal = "byte 18: 65 sections; the most is 64";
    if (fault_ == kHeader) refusal = StrCat("byte 9: sample profile version ", stated, " is not");
    if (encoding == 2) refusal = "byte 0: the compact binary encoding";
    if (encoding == 9) refusal = "byte 0: unknown sample profile encoding 9 ";
  }

  static constexpr uint64_t kWholeSection = UINT64_MAX;
  const bool md5_ = random_.OneIn(3);
  const bool bracketed_ = old && traits_.contexts;
  // Only the mark of a split layout tells such a file from one of LLVM 13.
  const bool flat_ = !old && (fault_ == kNoContextTable || (!traits_.contexts && random_.OneIn(2)));
  int64_t sound_fields_ = random_.Below(random_.Pick({10, 100, 400}));
  std::pair<size_t, uint64_t> fault_at_;  // A section, and a byte of its content.
  std::vector<std::string> names_ = NamesInGuidOrder();
  std::vector<std::pair<layout::SectionHeader, std::string>> sections_;
  ByteWriter out_;
};

// A context and the inlinees below it count towards one limit, in text as in extbinary.
void CheckDepth(Random& random) {
  sample::Profile profile{.traits = {.contexts = true}};
  const size_t levels = random.Below(3);
  const size_t depth = sample::kDeepestContext + random.Below(2);
  const sample::Guid function = profile.names.Add("f");
  Samples* inner =
      &profile.records.emplace_back(sample::Record{sample::Context(depth - levels, {function})})
           .samples;
  for (size_t i = 0; i < levels; ++i)
    inner = &inner->inlinees.emplace_back(sample::Inlinee{{}, function}).samples;
  const Status status =
      sample::Parse(MustWriteSamples(profile, GenerateWriteOptions(random, profile.traits)))
          .status();
  if (depth == sample::kDeepestContext) return RequireOk(status, "the deepest context is read");
  RequireRefusal(status, "more than 2048 functions deep");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  Random aside(random.U64());
  if (aside.OneIn(32)) return CheckDepth(aside);
  SampleShape shape = PlainSampleShape(aside);
  shape.most_records = 3;
  sample::Profile profile = GenerateSampleProfile(random, shape);
  sample::Traits& traits = profile.traits;
  for (bool* mark : {&traits.partial, &traits.flow_sensitive, &traits.unique_suffixes})
    *mark = aside.OneIn(2);
  const Encoder made(profile, aside);
  Findings findings;
  const Result<sample::ParsedFile> read = sample::Read(made.file, findings);
  if (!made.refusal.empty()) return RequireRefusal(read.status(), made.refusal);
  RequireOk(read.status(), "a file of any layout is read");
  // Like a profile with contexts, one of LLVM 13 has no metadata for inlinees.
  const std::vector<sample::Record> kept =
      WhatSurvives({{.contexts = made.old}, made.written}, {.vtables = made.vtables});
  RequireSame(SampleFacts(read->profile.records), SampleFacts(PlainSampleMerge({{kept}})),
              "it gives the profile that it was made from");
  Require(read->profile.traits == traits &&
              read->summary() == sample::Summary{1, 2, 3, 4, 5, {{6, 7, 8}, {9, 10, 11}}},
          "it gives its flags and its summary");

  std::string map;
  const auto list = [&](const MapEntry& it) {
    absl::StrAppend(&map, it.extent.offset, " ", it.extent.size, " ", it.field,
                    it.damaged ? "!\n" : "\n");
  };
  sample::MapBytes(made.file, std::nullopt, 0, {}, list, findings);
  RequireSame(map, made.map, "the map has each section and each gap");
  RequireFindings(findings.list(), {}, "a sound file draws no finding");
  const bool inlinee_checksums = std::ranges::any_of(kept, [](const sample::Record& it) {
    return !it.samples.inlinees.empty() && it.samples.inlinees[0].samples.checksum != 0;
  });
  RequireLines(RequireOk(ops::kSampleFamily.readers(MemoryFile(made.file).path()), "it is read"),
               {made.version == 104                           ? "23 and later"
                : made.vtables                                ? "22 and later"
                : made.has_context_table || inlinee_checksums ? "14 and later"
                : traits.contexts                             ? "13 only"
                                                              : "13 and later"},
               "the releases that read a file are known");
  if (aside.OneIn(4)) CheckAnySampleFile(made.file);
}

const Registration kTarget({.name = "sample_layouts",
                            .covers = "lib/sample/.*/(binary_reader|field_cursor|byte_map)",
                            .run = Check,
                            .largest_input = 512});

}  // namespace
}  // namespace profvet::fuzz::sample_layouts
