#include "ops/binary_checks.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "coverage/evaluate.h"
#include "coverage/mapping.h"
#include "instr/check/cross_checks.h"
#include "instr/check/rules.h"
#include "ops/merge.h"
#include "os/parallel.h"
#include "program/libraries.h"

namespace profvet::ops {
namespace {

using namespace check;

using FunctionKey = std::pair<uint64_t, uint64_t>;  // Name ref and function hash.

class ProgramMatcher {
 public:
  explicit ProgramMatcher(const salvage::Survey& survey) : survey_(survey) {
    for (const program::Module& module : survey.modules()) {
      if (!module.build_id.empty()) ids_.emplace(module.build_id);
      const std::shared_ptr<const check::ExaminedLayout> layout =
          survey.LayoutOf(module, module.version_word);
      all_known_ &= layout != nullptr && !layout->name_refs.empty();
      for (size_t i = 0; layout != nullptr && i < layout->name_refs.size(); ++i) {
        names_.insert(layout->name_refs[i]);
        functions_.emplace(layout->name_refs[i], layout->table.functions[i].hash);
      }
    }
  }

  std::optional<Finding> Check(const check::ExaminedLayout& layout) const {
    const std::vector<std::string>& ids = layout.table.binary_ids;
    // What differs from its own binary has been reported byte by byte.
    if (const auto rival = survey_.donors().RivalOf(layout); rival && rival->same_build) return {};
    if (IsOtherBuild(ids)) return OtherBuild(ids);
    for (size_t i = 0; all_known_ && i < layout.name_refs.size(); ++i) {
      const uint64_t ref = layout.name_refs[i];
      if (functions_.contains(FunctionKey(ref, layout.table.functions[i].hash))) continue;
      return check::About(layout.NameOf(i), Stale(names_.contains(ref)));
    }
    return {};
  }

  // A merged profile may hold other programs too, and may be sparse.
  std::optional<Finding> Check(const instr::Profile& profile) const {
    const std::vector<std::string>& ids = profile.binary_ids;
    if (IsOtherBuild(ids)) return OtherBuild(ids);
    if (!all_known_ || profile.records.empty()) return {};
    absl::flat_hash_set<uint64_t> current;
    for (const instr::Record& record : profile.records) {
      if (functions_.contains(FunctionKey(record.name.ref(), record.hash))) {
        current.insert(record.name.ref());
      }
    }
    for (const instr::Record& record : profile.records) {
      const uint64_t ref = record.name.ref();
      if (names_.contains(ref) && !current.contains(ref) && !HasKnownId(ids)) {
        return check::About(record.name.text(), Stale(true));
      }
    }
    if (!current.empty() || HasKnownId(ids)) return {};
    return Finding(check::kBinaryMismatch, "has no function of " + Programs());
  }

 private:
  bool HasKnownId(const std::vector<std::string>& ids) const {
    return std::ranges::any_of(ids, [&](const std::string& id) { return ids_.contains(id); });
  }

  // A module without a build ID could have written anything.
  bool IsOtherBuild(const std::vector<std::string>& ids) const {
    return !ids.empty() && ids_.size() == survey_.modules().size() && !HasKnownId(ids);
  }

  std::string Programs() const {
    const size_t more = survey_.modules().size() - 1;
    return survey_.modules()[0].path + (more > 0 ? " or " + Plural(more, "other module") : "");
  }

  Finding OtherBuild(const std::vector<std::string>& ids) const {
    const program::Module& first = survey_.modules()[0];
    const size_t more = survey_.modules().size() - 1;
    return {check::kBinaryMismatch,
            absl::StrCat("has ", check::DescribeBuild(ids), ", but ", first.path, " has ",
                         check::DescribeBuild({first.build_id}),
                         more > 0 ? ", and no library or other --binary has it either" : "")};
  }

  Finding Stale(bool name_known) const {
    return {check::kBinaryMismatch,
            (name_known ? "has other code in " : "is not in ") + Programs()};
  }

  const salvage::Survey& survey_;
  std::set<std::string> ids_;
  absl::flat_hash_set<uint64_t> names_;
  absl::flat_hash_set<FunctionKey> functions_;
  bool all_known_ = true;
};

Status CheckOrigins(const salvage::Survey& survey, Findings& findings) {
  const ProgramMatcher matcher(survey);
  absl::flat_hash_map<const check::ExaminedLayout*, std::optional<Finding>> verdicts;
  for (size_t i = 0; i < survey.files().size(); ++i) {
    const auto report = [&](const std::optional<Finding>& finding) {
      if (finding) findings.Add(Status(*finding).In(survey.paths()[i]).finding());
    };
    const check::Examination& file = survey.files()[i];
    for (const auto& layout : file.layouts) {
      const auto [verdict, is_new] = verdicts.try_emplace(layout.get());
      if (is_new) verdict->second = matcher.Check(*layout);
      report(verdict->second);
    }
    if (file.is_raw || file.retention.records_kept == 0) continue;
    RETURN_IF_ERROR(
        survey.Recover(i, [&](const instr::Profile& profile) { report(matcher.Check(profile)); }));
  }
  return {};
}

struct NegativeRegion {
  const coverage::CoverageMap* map;
  const coverage::MappedFunction* function;
  const instr::Record* record;
  size_t index;  // Among the function's counts.
  coverage::RegionCount counted;
  size_t inputs = 0;  // How many make it negative by themselves.
  size_t first_input = SIZE_MAX;
};

std::optional<NegativeRegion> FindNegative(const coverage::CoverageMap& map,
                                           const coverage::MappedFunction& function,
                                           const instr::Record& record) {
  if (record.counters.size() < function.counters_needed || record.IsPseudo()) return {};
  const std::vector<coverage::RegionCount> counts =
      coverage::CountRegions(function, record.counters);
  std::optional<NegativeRegion> found;
  // A gap is white space, so prefer a region that the user can see.
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i].count >= 0) continue;
    const bool code = counts[i].region->kind == coverage::RegionKind::kCode;
    if (!found || code) found = {&map, &function, &record, i, counts[i]};
    if (code) break;
  }
  return found;
}

void FindGuiltyInputs(const salvage::Survey& survey, unsigned threads,
                      std::vector<NegativeRegion>& negatives) {
  absl::flat_hash_map<FunctionKey, NegativeRegion*> by_function;
  for (NegativeRegion& negative : negatives) {
    by_function[{negative.function->name_hash, negative.function->hash}] = &negative;
  }
  std::mutex mutex;
  ParallelFor(survey.files().size(), threads, [&](size_t input, unsigned) {
    // A file that has changed meanwhile can only be missing from the message.
    std::ignore = survey.Recover(input, [&](const instr::Profile& profile) {
      for (const instr::Record& record : profile.records) {
        const auto found = by_function.find(FunctionKey(record.name.ref(), record.hash));
        if (found == by_function.end()) continue;
        NegativeRegion& negative = *found->second;
        if (record.counters.size() < negative.function->counters_needed ||
            coverage::CountRegions(*negative.function, record.counters)[negative.index].count >=
                0) {
          continue;
        }
        const std::scoped_lock lock(mutex);
        ++negative.inputs;
        negative.first_input = std::min(negative.first_input, input);
      }
    });
  });
}

Finding DescribeNegative(const salvage::Survey& survey, const NegativeRegion& negative) {
  const coverage::MappedRegion& region = *negative.counted.region;
  Finding finding(
      check::kNegativeRegion,
      absl::StrCat(
          "the ", negative.counted.what, " at ",
          negative.map->files[negative.function->files[region.view]], ":", region.start.line, ":",
          region.start.column, " has the count ", negative.counted.count, " (counters ",
          coverage::Formula(*negative.function, negative.counted.term), ")",
          survey.files().size() > 1 ? " in the sum of the inputs" : "",
          negative.inputs > 1 ? absl::StrCat(", and is negative in ", negative.inputs, " profiles")
                              : ""));
  if (negative.inputs > 0) finding.file = survey.paths()[negative.first_input];
  return check::About(negative.record->name.text(), std::move(finding));
}

Status CheckRegions(const salvage::Survey& survey, unsigned threads, Findings& findings) {
  std::vector<coverage::CoverageMap> maps;
  RETURN_IF_ERROR(program::ForEachModuleFile(
      survey.modules(), [&](const program::Module&, const program::ObjectFile& file) -> Status {
        ASSIGN_OR_RETURN(coverage::CoverageMap map, coverage::ReadCoverageMap(file));
        if (!map.functions.empty()) maps.push_back(std::move(map));
        return {};
      }));
  if (maps.empty()) return {};
  ASSIGN_OR_RETURN(const instr::Profile sum, SalvagedSum(survey, threads));
  // One-byte counters are not subtracted from each other.
  if ((sum.flags & format::kOneByteCounters) != 0) return {};
  absl::flat_hash_map<FunctionKey, const instr::Record*> unchecked;
  for (const instr::Record& record : sum.records) {
    unchecked[{record.name.ref(), record.hash}] = &record;
  }

  std::vector<NegativeRegion> negatives;
  for (const coverage::CoverageMap& map : maps) {
    for (const coverage::MappedFunction& function : map.functions) {
      const auto record = unchecked.find(FunctionKey(function.name_hash, function.hash));
      if (record == unchecked.end()) continue;
      if (const auto negative = FindNegative(map, function, *record->second)) {
        negatives.push_back(*negative);
        unchecked.erase(record);
      }
    }
  }
  if (!negatives.empty()) FindGuiltyInputs(survey, threads, negatives);
  for (const NegativeRegion& negative : negatives) findings.Add(DescribeNegative(survey, negative));
  return {};
}

}  // namespace

Status CheckAgainstBinaries(const salvage::Survey& survey, unsigned threads, Findings& findings) {
  if (survey.modules().empty()) return {};
  RETURN_IF_ERROR(CheckOrigins(survey, findings));
  return CheckRegions(survey, threads, findings);
}

}  // namespace profvet::ops
