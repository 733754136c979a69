#include "ops/supplement.h"

#include <md5.h>

#include <algorithm>
#include <map>
#include <sstream>
#include <string_view>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/saturating.h"
#include "instr/io/summary.h"
#include "instr/merge/rules.h"

namespace profvet::ops {
namespace {

// What -funique-internal-linkage-names appends to the static functions of a source file.
std::string UniqueSuffixOf(absl::string_view file) {
  char digest[MD5_DIGEST_STRING_LENGTH];
  MD5Data(reinterpret_cast<const uint8_t*>(file.data()), file.size(), digest);
  absl::uint128 number = 0;
  std::ignore = absl::SimpleHexAtoi(digest, &number);
  return (std::ostringstream() << ".__uniq." << number).str();
}

// A static function's record is called "file.c;name". This gives the symbol under which a sample
// profile has it, or nothing for any other name.
std::string SymbolOfStatic(absl::string_view name, bool unique_suffixes) {
  const std::string lower = absl::AsciiStrToLower(name);
  for (const std::string_view ending : {".cpp;", "cc;", ".c;", ".hpp;", ".h;"}) {
    const size_t at = lower.find(ending);
    if (at == std::string::npos) continue;
    const absl::string_view symbol = name.substr(at + ending.size());
    if (!unique_suffixes) return std::string(symbol.substr(0, symbol.find(".__uniq.")));
    if (symbol.empty() || sample::HasUniqueSuffix(symbol)) return std::string(symbol);
    return absl::StrCat(symbol, UniqueSuffixOf(name.substr(0, at + ending.size() - 1)));
  }
  return "";
}

bool HasUniqueSuffixes(const sample::Profile& samples) {
  return std::ranges::any_of(samples.records, [&](const sample::Record& record) {
    return std::ranges::any_of(record.context, [&](const sample::Frame& frame) {
      const std::string* name = samples.names.Find(frame.function);
      return name != nullptr ? sample::HasUniqueSuffix(*name) : samples.traits.unique_suffixes;
    });
  });
}

// Works out how hot the samples make each function of an instrumentation profile.
class SampledHeat {
 public:
  struct Heat {
    uint64_t entries = 0;
    uint64_t hottest_line = 0;
  };

  SampledHeat(instr::Profile& profile, const sample::Profile& samples)
      : contexts_(samples.traits.contexts) {
    // Samples cannot tell the records of one name apart, so such a name is left out.
    absl::flat_hash_map<uint64_t, size_t> uses;
    for (const instr::Record& record : profile.records) ++uses[record.name.ref()];
    const bool unique_suffixes = HasUniqueSuffixes(samples);
    for (instr::Record& record : profile.records) {
      if (uses[record.name.ref()] > 1) continue;
      by_name_[record.name.ref()] = &record;
      const std::string symbol = SymbolOfStatic(record.name.text(), unique_suffixes);
      if (symbol.empty()) continue;
      const auto [entry, is_new] = statics_.emplace(Md5Hash(symbol), &record);
      if (!is_new) entry->second = nullptr;
    }
    for (const sample::Record& record : samples.records) {
      const sample::Guid function = record.function();
      const bool is_ambiguous = RecordOf(function) == nullptr && statics_.contains(function);
      Add(function, record.samples, is_ambiguous ? &ambiguous[function] : nullptr);
    }
  }

  std::map<instr::Record*, Heat> matched;
  std::map<sample::Guid, Heat> ambiguous;  // The static functions of several files have the name.

 private:
  instr::Record* RecordOf(sample::Guid function) const {
    for (const auto* index : {&by_name_, &statics_}) {
      if (const auto found = index->find(function); found != index->end()) return found->second;
    }
    return nullptr;
  }

  // An inlinee without a record was inlined before it was counted, so it heats its `caller`.
  void Add(sample::Guid function, const sample::Samples& samples, Heat* caller) {
    instr::Record* record = RecordOf(function);
    Heat* heat = record != nullptr ? &matched[record] : caller;
    if (heat != nullptr) {
      if (record != nullptr || statics_.contains(function)) {
        heat->entries = SaturatingAdd(heat->entries, sample::EntryEstimate(samples, contexts_));
      }
      for (const sample::Line& line : samples.lines) {
        heat->hottest_line = std::max(heat->hottest_line, line.count);
      }
    }
    for (const sample::Inlinee& inlinee : samples.inlinees) {
      Add(inlinee.callee, inlinee.samples, heat);
    }
  }

  const bool contexts_;
  absl::flat_hash_map<sample::Guid, instr::Record*> by_name_;
  absl::flat_hash_map<sample::Guid, instr::Record*> statics_;  // Null if there are several.
};

void ScaleRecord(instr::Record& record, uint64_t times, uint64_t over) {
  const auto scaled = [&](uint64_t count) {
    return static_cast<uint64_t>(
        std::min<__uint128_t>(__uint128_t{count} * times / over, instr::kLargestCount));
  };
  for (uint64_t& count : record.counters) count = scaled(count);
  for (uint64_t& count : record.uniform_counters) count = scaled(count);
  for (auto& sites : record.sites) {
    for (instr::ValueSite& site : sites) {
      for (instr::ValueCount& value : site) value.count = scaled(value.count);
    }
  }
}

}  // namespace

void ApplySupplement(const Supplement& supplement, instr::Profile& profile, Findings& findings) {
  constexpr uint64_t kPseudoHot = UINT64_MAX;
  constexpr uint64_t kPseudoWarm = UINT64_MAX - 1;
  constexpr uint64_t kTimesTheThreshold = 3;

  instr::SummaryBuilder builder;
  for (const instr::Record& record : profile.records) builder.Add(record);
  const std::vector<CutoffEntry> cutoffs =
      builder.Finish({sample::kHotCutoff, sample::kColdCutoff}).cutoffs;
  const uint64_t hot_count = cutoffs[0].min_count;
  const uint64_t cold_count =
      supplement.cold_count != 0 ? supplement.cold_count : cutoffs[1].min_count;
  const sample::Summary summary = supplement.samples.summary();
  const auto reaches = [&](const SampledHeat::Heat& heat, uint64_t cutoff) {
    return std::max(heat.entries, heat.hottest_line) >= summary.Threshold(cutoff);
  };

  const SampledHeat sampled(profile, supplement.samples.profile);
  for (const auto& [record, heat] : sampled.matched) {
    std::vector<uint64_t>& counters = record->counters;
    const uint64_t largest = std::ranges::max(counters);
    if (!reaches(heat, sample::kColdCutoff) || largest > cold_count ||
        counters.size() < supplement.fewest_counters) {
      continue;
    }
    const bool hot = reaches(heat, sample::kHotCutoff);
    const float zeros = static_cast<float>(std::ranges::count(counters, 0)) / counters.size();
    const uint64_t goal = SaturatingMultiply(hot ? hot_count : cold_count, kTimesTheThreshold);
    if (largest == 0 || zeros > supplement.most_zeros) {
      counters[0] = hot ? kPseudoHot : kPseudoWarm;
    } else if (goal > largest) {
      ScaleRecord(*record, goal, largest);
    }
  }

  for (const auto& [function, heat] : sampled.ambiguous) {
    if (!reaches(heat, sample::kColdCutoff)) continue;
    Finding finding(merge::kNotSupplemented, "several files have a static function of this name");
    finding.function = supplement.samples.profile.names.Spell(function);
    findings.Add(std::move(finding));
  }
  if (sampled.matched.empty() && sampled.ambiguous.empty()) {
    Finding finding(merge::kNotSupplemented, "no sampled function is in the inputs");
    finding.cause = "The samples are of another program, or there are none.";
    finding.remedy = "Compare the names in `profvet show --sample` and `show --all-functions`.";
    findings.Add(std::move(finding));
  }
}

}  // namespace profvet::ops
