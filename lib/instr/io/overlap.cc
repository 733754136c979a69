#include "instr/io/overlap.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/names.h"

namespace profvet::instr {
namespace {

// One number for the counters, then one for each kind of value.
constexpr const char* kOverlapKinds[] = {"Edge", "IndirectCall", "MemOP", "VTable"};
using ByKind = std::array<double, std::size(kOverlapKinds)>;

void AddSums(const Record& record, ByKind& sums) {
  for (const uint64_t count : record.counters) sums[0] += static_cast<double>(count);
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    for (const ValueSite& site : record.sites[kind]) {
      for (const ValueCount& value : site) sums[kind + 1] += static_cast<double>(value.count);
    }
  }
}

bool SameShape(const Record& a, const Record& b) {
  return a.counters.size() == b.counters.size() &&
         std::ranges::equal(a.sites, b.sites, {}, std::ranges::size, std::ranges::size);
}

// Of the whole program, or of one function.
struct Comparison {
  struct Group {
    uint64_t entries = 0;
    ByKind share{};
  };

  void Match(size_t kind, uint64_t in_base, uint64_t in_test) {
    if (base[kind] < 1 || test[kind] < 1) return;
    common.share[kind] += std::min(static_cast<double>(in_base) / base[kind],
                                   static_cast<double>(in_test) / test[kind]);
  }

  void MatchSite(size_t kind, ValueSite in_base, ValueSite in_test) {
    // Unknown targets all have the value 0. As in a merge, the largest goes with the largest.
    const auto key = [](const ValueCount& entry) { return std::pair(entry.value, ~entry.count); };
    std::ranges::sort(in_base, {}, key);
    std::ranges::sort(in_test, {}, key);
    auto other = in_base.begin();
    for (const ValueCount& entry : in_test) {
      while (other != in_base.end() && other->value < entry.value) ++other;
      if (other != in_base.end() && other->value == entry.value) {
        Match(kind, other++->count, entry.count);
      }
    }
  }

  void MatchRecords(const Record& in_base, const Record& in_test) {
    for (size_t i = 0; i < in_test.counters.size(); ++i) {
      Match(0, in_base.counters[i], in_test.counters[i]);
    }
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      for (size_t i = 0; i < in_test.sites[kind].size(); ++i) {
        MatchSite(kind + 1, in_base.sites[kind][i], in_test.sites[kind][i]);
      }
    }
  }

  void Charge(Group& group, const ByKind& sums) const {
    ++group.entries;
    for (size_t kind = 0; kind < sums.size(); ++kind) {
      if (test[kind] >= 1) group.share[kind] += sums[kind] / test[kind];
    }
  }

  void Print(const char* entries, std::string& out) const {
    absl::StrAppendFormat(&out, "  # of %s overlap: %d\n", entries, common.entries);
    if (mismatched.entries > 0) {
      absl::StrAppendFormat(&out, "  # of %s mismatch: %d\n", entries, mismatched.entries);
    }
    if (unique.entries > 0) {
      absl::StrAppendFormat(&out, "  # of %s only in test_profile: %d\n", entries, unique.entries);
    }
    for (size_t kind = 0; kind < base.size(); ++kind) {
      if (base[kind] < 1 && test[kind] < 1) continue;
      const char* name = kOverlapKinds[kind];
      absl::StrAppendFormat(&out, "  %s profile overlap: %.3f%%\n", name, common.share[kind] * 100);
      if (mismatched.entries > 0) {
        absl::StrAppendFormat(&out, "  Mismatched count percentage (%s): %.3f%%\n", name,
                              mismatched.share[kind] * 100);
      }
      if (unique.entries > 0) {
        absl::StrAppendFormat(&out, "  Percentage of %s profile only in test_profile: %.3f%%\n",
                              name, unique.share[kind] * 100);
      }
      absl::StrAppendFormat(&out, "  %s profile base count sum: %.0f\n", name, base[kind]);
      absl::StrAppendFormat(&out, "  %s profile test count sum: %.0f\n", name, test[kind]);
    }
  }

  ByKind base{}, test{};  // The totals.
  Group common, mismatched, unique;
};

std::vector<const Record*> RecordsToCompare(const Profile& profile, bool context_sensitive,
                                            ByKind& totals) {
  std::vector<const Record*> records;
  const bool is_ir = (profile.flags & format::kIrLevel) != 0;
  for (const Record& record : profile.records) {
    if (is_ir && record.IsContextSensitive() != context_sensitive) continue;
    records.push_back(&record);
    AddSums(record, totals);
  }
  return records;
}

void PrintFunctionOverlap(const Record& base, const Record& test, std::string& out) {
  Comparison function;
  AddSums(base, function.base);
  AddSums(test, function.test);
  function.MatchRecords(base, test);
  function.common.entries = test.counters.size();
  absl::StrAppend(&out, "Function level:\n  Function: ", Printable(test.name.text()),
                  " (Hash=", test.hash, ")\n");
  function.Print("edge counters", out);
}

}  // namespace

std::string OverlapReport(const Profile& base, const Profile& test, const OverlapOptions& options) {
  Comparison program;
  absl::flat_hash_set<absl::string_view> base_names;
  absl::flat_hash_map<std::pair<absl::string_view, uint64_t>, const Record*> base_records;
  for (const Record* record : RecordsToCompare(base, options.context_sensitive, program.base)) {
    base_names.insert(record->name.text());
    base_records[{record->name.text(), record->hash}] = record;
  }
  const auto test_records = RecordsToCompare(test, options.context_sensitive, program.test);
  const std::string base_path = Printable(options.base_path);
  const std::string test_path = Printable(options.test_path);
  if (program.base[0] < 1 || program.test[0] < 1) {
    return absl::StrCat("Sum of edge counts for profile ",
                        program.base[0] < 1 ? base_path : test_path, " is 0.\n");
  }

  std::string out;
  for (const Record* record : test_records) {
    const absl::string_view name = record->name.text();
    ByKind sums{};
    AddSums(*record, sums);
    const auto found = base_records.find({name, record->hash});
    if (!base_names.contains(name)) {
      program.Charge(program.unique, sums);
    } else if (sums[0] < 1) {
      ++program.common.entries;
    } else if (found == base_records.end() || !SameShape(*found->second, *record)) {
      program.Charge(program.mismatched, sums);
    } else {
      ++program.common.entries;
      program.MatchRecords(*found->second, *record);
      if (std::ranges::max(record->counters) >= options.value_cutoff ||
          (!options.function.empty() && absl::StrContains(name, options.function))) {
        PrintFunctionOverlap(*found->second, *record, out);
      }
    }
  }
  absl::StrAppend(&out, "Profile overlap information for base_profile: ", base_path,
                  " and test_profile: ", test_path, "\nProgram level:\n");
  program.Print("functions", out);
  return out;
}

}  // namespace profvet::instr
