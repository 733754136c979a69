#include "fuzz/sample/any_file.h"

#include <algorithm>

#include "fuzz/harness/byte_map.h"
#include "fuzz/harness/target.h"
#include "fuzz/sample/plain.h"
#include "sample/check/byte_map.h"
#include "sample/check/check.h"
#include "sample/io/reader.h"
#include "sample/io/rules.h"
#include "sample/io/show.h"

namespace profvet::fuzz {
namespace {

void CheckByteMap(Bytes file, bool readable) {
  Findings damage;
  RequireSoundMap(file.size(), {.in_file_order = true},
                  [&](MapSink sink) { sample::MapBytes(file, std::nullopt, 3, {}, sink, damage); });
  Require(readable || !damage.empty(), "explain reports what cannot be read");
}

void CheckRewriting(const sample::Profile& profile) {
  using sample::Encoding;
  for (const Encoding encoding : {Encoding::kText, Encoding::kExtBinary, Encoding::kRawBinary}) {
    const sample::WriteOptions options{.encoding = encoding, .vtables = true};
    Findings warnings;
    const Result<std::string> file = sample::Write(profile, options, warnings);
    if (!file.ok()) {
      Require(encoding == Encoding::kText ? file.finding().rule == &sample::kNotWritten
                                          : encoding == Encoding::kRawBinary &&
                                                (profile.traits.contexts || profile.traits.probes),
              "only odd names in text, and contexts or probes in raw binary, are refused");
    } else if (!profile.records.empty()) {
      RequireSame(SampleFacts(MustReadSamples(*file).records),
                  SampleFacts(WhatSurvives(profile, options)), "a profile survives each encoding");
    }
  }
}

void CheckPartialLoad(Bytes file, sample::Profile whole, bool offsets_are_right) {
  const sample::Guid wanted = whole.records[whole.records.size() / 2].function();
  Findings warnings;
  const Result<sample::ParsedFile> part = sample::Read(file, warnings, {.only = {wanted}});
  if (!offsets_are_right) return;
  RequireOk(part.status(), "a part of a sound profile can be loaded");
  std::erase_if(whole.records, [&](const sample::Record& record) {
    return std::ranges::count(record.context, wanted, &sample::Frame::function) == 0;
  });
  RequireSame(SampleFacts(part->profile.records), SampleFacts(whole.records),
              "loading one function gives its contexts and those of its callees");
}

}  // namespace

void CheckAnySampleFile(Bytes file) {
  Findings warnings;
  const Result<sample::ParsedFile> parsed = sample::Read(file, warnings);
  Findings findings;
  sample::Checker(findings).Check("input", file);
  CheckByteMap(file, parsed.ok());
  const uint64_t bad_offsets = findings.Count(sample::kBadOffsetTable);
  if (!parsed.ok()) {
    Require(findings.Count(*parsed.finding().rule) > 0, "check reports what cannot be read");
    return;
  }
  Require(findings.Count(Severity::kError) == bad_offsets, "check passes what can be read");
  const sample::Profile& profile = parsed->profile;
  Require(profile.records.empty() || sample::HasMagic(file) || sample::StartsWithHeaderLine(file),
          "a profile is recognised as one");
  for (const std::string& report :
       {sample::ShowFunctions(profile), sample::ShowAsJson(profile),
        sample::ShowSymbolList(profile), sample::ShowSummary(parsed->summary()),
        sample::ShowHotFunctions(profile, parsed->summary(), 2),
        sample::ShowSections(parsed->sections, parsed->size)}) {
    Require(std::ranges::count(report, '\x1b') == 0, "no escape character reaches the terminal");
  }
  CheckRewriting(profile);
  if (!profile.records.empty()) CheckPartialLoad(file, profile, bad_offsets == 0);
}

}  // namespace profvet::fuzz
