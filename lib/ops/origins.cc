#include "ops/origins.h"

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "instr/check/cross_checks.h"
#include "instr/check/rules.h"
#include "ops/matching.h"

namespace profvet::ops {
namespace {

using BinaryIds = std::vector<std::string>;

// How a file differs from one module.
struct Drift {
  uint64_t changed = 0;
  uint64_t gone = 0;
  uint64_t added = 0;
  absl::string_view example;  // A function that changed, or else one that is gone.
};

uint64_t Fingerprint(const ProgramFunctions& functions) {
  uint64_t fingerprint = 0;
  for (const ProgramFunction& it : functions) {
    fingerprint = absl::HashOf(fingerprint, it.name_ref, it.hash, it.counters);
  }
  return fingerprint;
}

std::string ContrastBuilds(const BinaryIds& ids, const program::Module& module) {
  const std::string its_own = absl::StrCat(
      module.path, " has ",
      check::DescribeBuild(module.build_id.empty() ? BinaryIds() : BinaryIds{module.build_id}));
  if (ids.size() > 1) return its_own + ", which the file lacks";
  return absl::StrCat("the file has ", check::DescribeBuild(ids), ", but ", its_own);
}

// Nothing if the functions and the build agree.
std::optional<Finding> DescribeDrift(const Drift& drift, const BinaryIds& ids,
                                     const ProgramModule& module) {
  const bool other_build = !ids.empty() && !module.IsAmong(ids);
  const std::string& path = module.file->path;
  Finding finding(check::kBinaryMismatch, "");
  if (drift.changed + drift.gone + drift.added > 0) {
    finding.function = std::string(drift.example);
    finding.message =
        absl::StrCat(drift.changed > 0 ? "has other code in "
                     : drift.gone > 0  ? "is not in "
                                       : "lacks functions of ",
                     path, " (", drift.changed, " changed, ", drift.added, " new",
                     drift.gone > 0 ? absl::StrCat(", ", drift.gone, " gone") : "", ")");
    if (drift.changed + drift.gone == 0 && !other_build) finding.severity = Severity::kWarning;
  } else if (other_build) {
    finding.message = "no function has changed";
    finding.severity = Severity::kNote;
    finding.cause = "The program was linked again, or edited in ways that keep its control flow.";
    finding.remedy = "The counts still fit. If the source was edited, run the program again.";
  } else {
    return std::nullopt;
  }
  if (other_build) absl::StrAppend(&finding.message, "; ", ContrastBuilds(ids, *module.file));
  return finding;
}

class OriginChecker {
 public:
  OriginChecker(const salvage::Survey& survey, const Programs& programs)
      : survey_(survey), programs_(programs) {
    for (const ProgramModule& module : programs.modules) {
      by_fingerprint_[Fingerprint(module.functions)].push_back(&module);
    }
  }

  // A raw profile lists every function of just one module.
  std::optional<Finding> Check(const check::ExaminedLayout& layout) const {
    const BinaryIds& ids = layout.table.binary_ids;
    // What differs from its own binary has been reported byte by byte.
    if (const auto rival = survey_.donors().RivalOf(layout); rival && rival->same_build) return {};
    const ProgramFunctions functions = FunctionsOf(layout);
    const ProgramModule* module = functions.empty() ? nullptr : Nearest(functions, ids);
    if (module == nullptr) return Stranger(ids, !functions.empty());
    if (!programs_.all_known && !IsOfOtherBuilds(ids)) return ChangeInAnObject(functions, layout);
    return DescribeDrift(DriftFrom(*module, functions, layout), ids, *module);
  }

  std::vector<Finding> Check(const instr::Profile& profile) const {
    const BinaryIds& ids = profile.binary_ids;
    const Matching matching = Match(programs_, profile);
    std::vector<Finding> findings;
    if (std::ranges::none_of(matching.modules, &Matching::Module::wrote)) {
      const bool unrelated = std::ranges::count(matching.records, Fit::kMatching) == 0;
      if (const auto finding = Stranger(ids, unrelated)) findings.push_back(*finding);
      return findings;
    }
    const size_t foreign_ids = programs_.CountForeign(ids);
    const auto is_rebuilt = [](const Matching::Module& it) { return it.wrote && !it.same_build; };
    const size_t rebuilt = std::ranges::count_if(matching.modules, is_rebuilt);
    for (size_t i = 0; i < matching.modules.size(); ++i) {
      const Matching::Module& state = matching.modules[i];
      const ProgramModule& module = programs_.modules[i];
      const bool id_differs = foreign_ids > 0 && !module.file->build_id.empty();
      if (!is_rebuilt(state) || (state.changed == 0 && !id_differs)) continue;
      Drift drift{.changed = state.changed, .added = matching.may_be_sparse ? 0 : state.absent};
      // Functions that no module has are this one's only if no other build could have had them.
      for (size_t r = 0; rebuilt == 1 && foreign_ids == 1 && r < matching.records.size(); ++r) {
        if (matching.records[r] != Fit::kGone) continue;
        if (drift.gone++ == 0) drift.example = profile.records[r].name.text();
      }
      if (state.changed > 0) drift.example = state.first_changed->name.text();
      if (const auto finding = DescribeDrift(drift, id_differs ? ids : BinaryIds(), module)) {
        findings.push_back(*finding);
      }
    }
    return findings;
  }

 private:
  // A module without a build ID could have written anything.
  bool IsOfOtherBuilds(const BinaryIds& ids) const {
    return !ids.empty() && std::ranges::none_of(programs_.modules, [&](const ProgramModule& it) {
      return it.file->build_id.empty() || it.IsAmong(ids);
    });
  }

  // For a file that resembles no module. It is `unrelated` if it has functions, but none of theirs.
  std::optional<Finding> Stranger(const BinaryIds& ids, bool unrelated) const {
    const bool other_build = IsOfOtherBuilds(ids);
    unrelated &= programs_.all_known;
    if (!unrelated && !other_build) return std::nullopt;
    return Finding(
        check::kBinaryMismatch,
        absl::StrCat(unrelated ? "has no function of " : "was not written by ",
                     DescribeModules(programs_.Paths(), "or"),
                     other_build ? "; " + ContrastBuilds(ids, *programs_.modules[0].file) : ""));
  }

  // The module with just these functions, or else the one that has most of them. Null if none has
  // any.
  const ProgramModule* Nearest(const ProgramFunctions& functions, const BinaryIds& ids) const {
    if (const auto twins = by_fingerprint_.find(Fingerprint(functions));
        twins != by_fingerprint_.end()) {
      return *std::ranges::max_element(twins->second, {},
                                       [&](const auto* it) { return it->IsAmong(ids); });
    }
    // A name that many modules have says little, and to count it for each would be quadratic.
    constexpr size_t kMostOwners = 8;
    std::map<uint32_t, std::tuple<bool, uint64_t, uint64_t>> votes;
    for (const ProgramFunction& function : functions) {
      const auto owners = WithName(programs_.functions, function.name_ref);
      for (const ProgramFunction& owner : owners.subspan(0, kMostOwners)) {
        auto& [same_build, rare, common] = votes[owner.module];
        (owners.size() <= kMostOwners ? rare : common) += owner.hash == function.hash ? 3 : 2;
      }
    }
    if (votes.empty()) return nullptr;
    for (auto& [module, vote] : votes) std::get<0>(vote) = programs_.modules[module].IsAmong(ids);
    const auto best = std::ranges::max_element(votes, {}, [](const auto& it) { return it.second; });
    return &programs_.modules[best->first];
  }

  // An unlinked object is only a part of a program, so all that it can show is a change.
  std::optional<Finding> ChangeInAnObject(const ProgramFunctions& functions,
                                          const check::ExaminedLayout& layout) const {
    for (const ProgramFunction& function : functions) {
      const auto owners = WithName(programs_.functions, function.name_ref);
      const auto takes = [&](const auto& it) { return it.Takes(function.hash, function.counters); };
      if (owners.empty() || std::ranges::any_of(owners, takes)) continue;
      const program::Module& file = *programs_.modules[owners[0].module].file;
      if (file.linked) continue;
      return check::About(check::NameIn(layout.Names(), function.name_ref),
                          {check::kBinaryMismatch, "has other code in " + file.path});
    }
    return std::nullopt;
  }

  static Drift DriftFrom(const ProgramModule& module, const ProgramFunctions& functions,
                         const check::ExaminedLayout& layout) {
    Drift drift;
    std::optional<uint64_t> example;
    for (const ProgramFunction& function : functions) {
      const auto namesakes = WithName(module.functions, function.name_ref);
      const auto takes = [&](const auto& it) { return it.Takes(function.hash, function.counters); };
      if (std::ranges::any_of(namesakes, takes)) continue;
      if (drift.changed == 0 && (drift.gone == 0 || !namesakes.empty()))
        example = function.name_ref;
      ++(namesakes.empty() ? drift.gone : drift.changed);
    }
    for (const ProgramFunction& function : module.functions) {
      if (WithName(functions, function.name_ref).empty()) ++drift.added;
    }
    if (example) drift.example = check::NameIn(layout.Names(), *example);
    return drift;
  }

  const salvage::Survey& survey_;
  const Programs& programs_;
  absl::flat_hash_map<uint64_t, std::vector<const ProgramModule*>> by_fingerprint_;
};

}  // namespace

Status CheckOrigins(const salvage::Survey& survey, const Programs& programs, Findings& findings) {
  const OriginChecker checker(survey, programs);
  absl::flat_hash_map<const check::ExaminedLayout*, std::optional<Finding>> verdicts;
  for (size_t i = 0; i < survey.files().size(); ++i) {
    const auto report = [&](Finding finding) {
      finding.file = survey.paths()[i];
      findings.Add(std::move(finding));
    };
    const check::Examination& file = survey.files()[i];
    for (const auto& layout : file.layouts) {
      const auto [verdict, is_new] = verdicts.try_emplace(layout.get());
      if (is_new) verdict->second = checker.Check(*layout);
      if (verdict->second) report(*verdict->second);
    }
    if (file.is_raw || file.retention.records_kept == 0) continue;
    RETURN_IF_ERROR(survey.Recover(i, [&](const instr::Profile& profile) {
      for (Finding& finding : checker.Check(profile)) report(std::move(finding));
    }));
  }
  return {};
}

}  // namespace profvet::ops
