#include "fuzz/sample/plain.h"

#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/saturating.h"
#include "fuzz/harness/target.h"
#include "sample/io/reader.h"

namespace profvet::fuzz {
namespace {

using sample::Samples;
using Parts = std::vector<std::pair<const Samples*, uint64_t>>;  // With their weights.

void AddWeighted(uint64_t& sum, uint64_t count, uint64_t weight) {
  sum = SaturatingAdd(sum, SaturatingMultiply(count, weight));
}

uint64_t HeaviestChecksum(const Parts& parts) {
  std::map<uint64_t, uint64_t> totals;
  for (const auto& [part, weight] : parts) AddWeighted(totals[part->checksum], part->total, weight);
  uint64_t heaviest = 0;
  for (const auto& [checksum, total] : totals) {
    if (heaviest == 0 || total > totals[heaviest]) heaviest = checksum;
  }
  return heaviest;
}

Samples PlainSum(const Parts& parts) {
  using Key = std::pair<sample::Location, sample::Guid>;
  Samples sum{.checksum = HeaviestChecksum(parts)};
  std::map<sample::Location, uint64_t> lines;
  std::map<Key, uint64_t> calls;
  std::map<Key, uint64_t> vtables;
  std::map<Key, Parts> inlinees;
  for (const auto& [part, weight] : parts) {
    if (part->checksum != 0 && part->checksum != sum.checksum) continue;
    AddWeighted(sum.total, part->total, weight);
    AddWeighted(sum.head, part->head, weight);
    sum.attributes |= part->attributes;
    for (const auto& [at, count] : part->lines) AddWeighted(lines[at], count, weight);
    for (const auto& [at, to, count] : part->calls) AddWeighted(calls[{at, to}], count, weight);
    for (const auto& [at, of, count] : part->vtables) AddWeighted(vtables[{at, of}], count, weight);
    for (const auto& [at, callee, samples] : part->inlinees) {
      inlinees[{at, callee}].emplace_back(&samples, weight);
    }
  }
  for (const auto& [at, count] : lines) sum.lines.push_back({at, count});
  for (const auto& [key, count] : calls) sum.calls.push_back({key.first, key.second, count});
  for (const auto& [key, count] : vtables) sum.vtables.push_back({key.first, key.second, count});
  for (const auto& [key, of] : inlinees) {
    sum.inlinees.push_back({key.first, key.second, PlainSum(of)});
  }
  return sum;
}

void Strip(Samples& samples, bool vtables, bool metadata, bool inlinee_metadata) {
  if (vtables) samples.vtables.clear();
  if (metadata) samples.checksum = samples.attributes = 0;
  for (sample::Inlinee& inlinee : samples.inlinees) {
    Strip(inlinee.samples, vtables, inlinee_metadata, inlinee_metadata);
  }
}

}  // namespace

std::string SampleFacts(const std::vector<sample::Record>& records) {
  std::string facts;
  const auto add = [&](const sample::Context& path, const Samples& samples) {
    absl::StrAppend(&facts, sample::Spell(path, {}), " total ", samples.total, " head ",
                    samples.head, " checksum ", samples.checksum, " attributes ",
                    samples.attributes, "\n");
    for (const auto& [at, count] : samples.lines) {
      absl::StrAppend(&facts, " ", Spell(at), ": ", count, "\n");
    }
    for (const auto* targets : {&samples.calls, &samples.vtables}) {
      for (const auto& [at, symbol, count] : *targets) {
        absl::StrAppend(&facts, " ", Spell(at), targets == &samples.calls ? " call " : " vtable ",
                        absl::Hex(symbol), ": ", count, "\n");
      }
    }
  };
  for (const sample::Record& record : records) {
    facts += "record ";
    sample::Walk(record.context, record.samples, add);
  }
  return facts;
}

std::vector<sample::Record> PlainSampleMerge(const std::vector<WeightedRecords>& inputs) {
  std::map<sample::Context, Parts> by_context;
  for (const auto& [records, weight] : inputs) {
    for (const auto& [context, samples] : records) {
      by_context[context].emplace_back(&samples, weight);
    }
  }
  std::vector<sample::Record> merged;
  merged.reserve(by_context.size());
  for (const auto& [context, parts] : by_context) merged.push_back({context, PlainSum(parts)});
  return merged;
}

std::vector<sample::Record> WhatSurvives(sample::Profile profile,
                                         const sample::WriteOptions& options) {
  const bool raw = options.encoding == sample::Encoding::kRawBinary;
  const bool ext = options.encoding == sample::Encoding::kExtBinary;
  for (sample::Record& record : profile.records) {
    Strip(record.samples, raw || (ext && !options.vtables), raw,
          raw || (ext && profile.traits.contexts));
  }
  return std::move(profile.records);
}

void RequireLines(absl::string_view text, const std::vector<std::string>& parts,
                  absl::string_view property) {
  const std::vector<absl::string_view> lines = absl::StrSplit(text, '\n', absl::SkipEmpty());
  const auto holds = [](absl::string_view line, const std::string& part) {
    return absl::StrContains(
        absl::StrJoin(absl::StrSplit(line, ' ', absl::SkipEmpty()), " ") + "\n", part);
  };
  if (std::ranges::equal(lines, parts, holds)) return;
  Violated(property, absl::StrCat(text, "\n--- expected\n", absl::StrJoin(parts, "|\n")));
}

void EditSamples(std::vector<sample::Record>& records, absl::FunctionRef<void(Samples&)> edit) {
  std::vector<Samples*> left;
  left.reserve(records.size());
  for (sample::Record& record : records) left.push_back(&record.samples);
  while (!left.empty()) {
    Samples& samples = *left.back();
    left.pop_back();
    edit(samples);
    for (sample::Inlinee& inlinee : samples.inlinees) left.push_back(&inlinee.samples);
  }
}

std::string MustWriteSamples(const sample::Profile& profile, const sample::WriteOptions& options) {
  Findings warnings;
  return RequireOk(sample::Write(profile, options, warnings), "the profile can be written");
}

sample::Profile MustReadSamples(Bytes file) {
  Findings warnings;
  return RequireOk(sample::Read(file, warnings), "what was written can be read").profile;
}

}  // namespace profvet::fuzz
