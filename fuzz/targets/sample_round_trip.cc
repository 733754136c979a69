// Property: a sample profile keeps its content in each encoding and in any spelling of the text.
// What is left out is warned of, and writing what was read gives the same bytes.

#include "absl/strings/str_replace.h"
#include "fuzz/harness/target.h"
#include "fuzz/sample/expected_findings.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/check/check.h"
#include "sample/io/fields.h"
#include "sample/io/reader.h"
#include "sample/io/rules.h"

namespace profvet::fuzz::sample_round_trip {
namespace {

void CheckSizeLimit(const sample::Profile& profile, const sample::WriteOptions& options,
                    uint64_t limit) {
  Findings warnings;
  const Result<std::string> file = sample::WriteWithin(limit, profile, options, warnings);
  if (!file.ok()) {
    return RequireRefusal(file.status(),
                          absl::StrCat(limit == 1 ? "1 byte" : "bytes", " [usage] error: Raise"));
  }
  Require(file->size() <= limit, "the output keeps to its size limit");
  const sample::Profile kept = MustReadSamples(*file);
  if (const size_t all = profile.records.size(); kept.records.size() < all) {
    RequireRefusal(warnings.list().at(warnings.list().size() - 1),
                   absl::StrCat("coldest ", all - kept.records.size(), " of ", all,
                                " profiles [sample-not-written] warning: Raise"));
  } else {
    Require(warnings.Count(sample::kNotWritten) == 0, "a limit that is met draws no warning");
  }
  for (const sample::Record& record : profile.records) {
    if (kept.Find(record.context) != nullptr) continue;
    for (const sample::Record& hotter : kept.records) {
      Require(hotter.samples.total >= record.samples.total, "a size limit drops the coldest");
    }
  }
}

// Any options, also those that the profile does not allow.
void CheckWarnings(const sample::Profile& profile, Random& random) {
  using enum sample::Encoding;
  const sample::WriteOptions options{random.Pick({kText, kRawBinary, kExtBinary}), random.OneIn(2),
                                     false, random.OneIn(4), random.OneIn(2)};
  const bool raw = options.encoding == kRawBinary, ext = options.encoding == kExtBinary;
  const sample::Traits& traits = profile.traits;
  Findings warnings;
  const Status status = sample::Write(profile, options, warnings).status();
  if (raw && (traits.contexts || traits.probes))
    return RequireRefusal(status, "pseudo-probes [usage] error: Write --extbinary");
  if (ext && options.split_layout && traits.contexts)
    return RequireRefusal(status, "cannot hold contexts [usage] error: Leave it out");
  RequireOk(status, "any other options are taken");
  const bool hex = options.encoding == kText && options.md5 && traits.contexts;
  const bool keeps_vtables = !raw && (!ext || options.vtables);
  bool vtables = false, metadata = false, inlinee_metadata = false;
  std::set<sample::Guid> nameless;
  for (const sample::Record& record : profile.records) {
    Walk(record.context, record.samples, [&](const sample::Context& path, const auto& it) {
      vtables |= !it.vtables.empty();
      (&it == &record.samples ? metadata : inlinee_metadata) |= it.checksum + it.attributes > 0;
      for (const sample::Frame& frame : path) nameless.insert(frame.function);
      for (const sample::Target& call : it.calls) nameless.insert(call.symbol);
      for (size_t i = 0; keeps_vtables && i < it.vtables.size(); ++i)
        nameless.insert(it.vtables[i].symbol);
    });
  }
  std::erase_if(nameless, [&](sample::Guid it) { return profile.names.Find(it) != nullptr; });
  std::vector<std::string> expected;
  const auto lost = [&](bool is_lost, Bytes what, Bytes remedy = "--extbinary, which") {
    if (is_lost)
      expected.push_back(absl::StrCat(what, " [sample-not-written] warning: Write ", remedy));
  };
  lost(vtables && !keeps_vtables, "vtable counts", "--text, or");
  lost(raw && (metadata || inlinee_metadata), "the attributes");
  lost(ext && traits.contexts && inlinee_metadata, "inside contexts", "--text.");
  lost(!ext && !profile.symbol_list.empty(), "symbol list");
  lost(!ext && traits.flow_sensitive, "discriminators");
  if (hex) {
    expected.emplace_back("text with hex GUIDs");
  } else if (!nameless.empty() && !(ext && options.md5)) {
    expected.push_back(absl::StrCat(ext ? "--use-md5, for " : "wrote GUIDs for ", nameless.size(),
                                    nameless.size() == 1 ? " unknown name" : " unknown names",
                                    " [sample-guids-for-names] ",
                                    ext ? "note: Compilers read it" : "warning: For a compiler"));
  }
  RequireFindings(warnings.list(), expected, "the warnings say what the output lacks");
}

// Text has no quoting. A name is refused just where the reader would not give it back.
void CheckOddName(Random& random) {
  const std::string name =
      random.Pick({"",          "a\nb",      " a",      "\ta",           "[a",
                   "a[",        "#a",        "a#",      "\xef\xbb\xbfz", "\xff\xfez",
                   "\xfe\xffz", "a @ b",     "a @",     "a:1",           "a:-1.2",
                   "a:",        "a:b",       ":1",      "1 a",           "1a",
                   "a 1",       "vtables a", "vtables", "a:1 b",         "a:1b",
                   ":1 b",      "a: b",      "a:b:1 c", "a::1 b",        "a:x1",
                   "1"});
  const std::string form = random.Pick({"$:1:1\n", "[x:1 @ $:1 @ y]:1:1\n", "[x:1 @ $]:1:1\n",
                                        "x:1:1\n 1: 1 y:3 $:2 z:1\n", "x:1:1\n 1: $:1\n"});
  // The name gets into the profile as a GUID, which text can always spell.
  const std::string guid = sample::Names().Spell(sample::GuidOf(name));
  sample::Profile profile = MustReadSamples(absl::StrReplaceAll(form, {{"$", guid}}));
  profile.names.Add(name);
  const std::string text = absl::StrReplaceAll(form, {{"$", name}});
  Findings warnings;
  const Result<sample::ParsedFile> read = sample::Read(text, warnings);
  const Result<std::string> written = sample::Write(profile, {sample::Encoding::kText}, warnings);
  if (read.ok() && read->profile.records == profile.records)
    return RequireSame(RequireOk(written, "a name that reads back is written"), text, "as it is");
  RequireRefusal(written.status(), "would not read back from text [sample-not-written] error");
}

void CheckMarks(sample::Profile profile, const sample::WriteOptions& options, Random random) {
  sample::Traits& traits = profile.traits;
  traits.partial = random.OneIn(2);
  traits.flow_sensitive = random.OneIn(2);
  if (random.OneIn(2)) profile.symbol_list = {"a", "b"};
  CheckWarnings(profile, random);
  CheckOddName(random);
  Findings warnings;
  const std::string file =
      RequireOk(sample::Write(profile, options, warnings), "a marked profile is written");
  const bool marked = random.OneIn(2);
  const sample::Profile read =
      RequireOk(sample::Read(file, warnings, {.discriminators = {marked, 0}}), "and read").profile;
  traits.unique_suffixes = read.traits.unique_suffixes;  // Only a name in use sets it.
  const bool ext = options.encoding == sample::Encoding::kExtBinary;
  Require(!ext || (read.traits == traits && read.symbol_list == profile.symbol_list),
          "extbinary keeps flags and symbols");
  std::vector<sample::Record> expected = WhatSurvives(profile, options);
  EditSamples(expected, [&](sample::Samples& it) {
    const auto mask = [&](auto&... lists) {
      (std::ranges::for_each(lists, [](auto& item) { item.at.discriminator = 0; }), ...);
    };
    if (ext ? traits.flow_sensitive : marked) mask(it.lines, it.calls, it.vtables, it.inlinees);
  });
  RequireSame(SampleFacts(read.records), SampleFacts(PlainSampleMerge({{expected}})),
              "what differs only in dropped bits adds up");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const Random aside(random.U64());
  const SampleShape shape = AnySampleShape(random);
  const sample::WriteOptions options = GenerateWriteOptions(random, {shape.contexts, shape.probes});
  const sample::Profile profile = GenerateSampleProfile(random, shape);
  RequireSame(SampleFacts(MustReadSamples(ScrambledText(profile, random)).records),
              SampleFacts(profile.records), "any spelling of the text has the same content");

  CheckMarks(profile, options, aside);
  Findings warnings;
  const std::string file =
      RequireOk(sample::Write(profile, options, warnings), "a profile can be written");
  const sample::Profile read = MustReadSamples(file);
  RequireSame(SampleFacts(read.records), SampleFacts(WhatSurvives(profile, options)),
              "a profile survives each encoding");
  const bool lost = read.records != profile.records;
  Require(lost == (warnings.Count(sample::kNotWritten) > 0), "just what is lost is warned of");
  bool differs = false;
  sample::Diff(profile, read, [&](const Difference& found) { differs |= !found.function.empty(); });
  Require(differs == lost, "diff sees just what is lost");

  if (lost) return;
  Require(MustWriteSamples(read, options) == file, "writing what was read gives the same bytes");
  Findings findings;
  sample::Checker(findings).Check("output", file);
  Require(findings.Count(Severity::kError) + findings.Count(sample::kStaleSummary) == 0,
          "check passes what was written");
  CheckSizeLimit(profile, options, file.size() - random.Below(file.size()));
}

const Registration kTarget({.name = "sample_round_trip",
                            .covers = "lib/sample/.*/(.*writer|output_order)",
                            .run = Check,
                            .largest_input = 1024});

}  // namespace
}  // namespace profvet::fuzz::sample_round_trip
