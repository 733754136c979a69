#include "ops/binary_checks.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/names.h"
#include "base/rules.h"
#include "base/saturating.h"
#include "coverage/rules.h"
#include "instr/io/rules.h"
#include "ops/matching.h"
#include "ops/merge_plan.h"
#include "ops/negative_regions.h"
#include "ops/origins.h"
#include "ops/rules.h"

namespace profvet::ops {
namespace {

Finding AboutModule(const ProgramModule& module, const Rule& rule, Severity severity,
                    std::string message) {
  Finding finding(rule, std::move(message));
  finding.severity = severity;
  finding.file = module.file->path;
  return finding;
}

const std::string& SourceOf(const ProgramModule& module, const coverage::MappedFunction& function) {
  return module.map.files[function.files[function.main_view]];
}

// What can be said of a module without a profile.
void CheckModule(const ProgramModule& module, Findings& findings) {
  if (module.functions.empty()) {
    findings.Add(AboutModule(module, kNotCompared, Severity::kNote,
                             "does not tell its functions, so only its build ID is compared"));
  } else if (module.file->linked && module.map.functions.empty() &&
             (module.file->flags() & format::kIrLevel) == 0) {
    findings.Add(AboutModule(module, coverage::kNoCoverageMap,
                             module.stripped ? Severity::kWarning : Severity::kNote,
                             absl::StrCat(module.stripped ? "is stripped and " : "",
                                          "has no coverage mapping, so its regions are not "
                                          "checked for negative counts")));
  }
  std::map<absl::string_view, uint64_t> nameless;
  for (const coverage::MappedFunction& function : module.map.functions) {
    if (function.name.empty() && !function.files.empty()) ++nameless[SourceOf(module, function)];
  }
  for (const auto& [source, count] : nameless) {
    Finding finding =
        AboutModule(module, coverage::kNamelessFunction, Severity::kWarning,
                    absl::StrCat("has no name for ", Plural(count, "mapped function"), " of ",
                                 source, ", so llvm-cov stops with \"function name is empty\""));
    finding.remedy =
        "`profvet cov` reports on this program as it is. For llvm-cov, link it without "
        "--gc-sections, and keep each object's __llvm_prf_names section.";
    findings.Add(std::move(finding));
  }
}

class SumComparer {
 public:
  SumComparer(const Programs& programs, const instr::Profile& sum, bool all_raw, Findings& findings)
      : programs_(programs),
        sum_(sum),
        matching_(Match(programs, sum)),
        may_be_sparse_(matching_.may_be_sparse && !all_raw),
        findings_(findings) {}

  Comparison Run() && {
    result_.unit = "count";
    result_.modules = programs_.Paths();
    AddRecords();
    AddUnrecordedFunctions();
    AddPlaceholders();
    result_.SortDifferences();
    if (may_be_sparse_ && result_.Count(Fit::kNew) > 0) {
      result_.caveat = "if the profile is sparse, a function that never ran passes for a new one";
    }
    ReportChangedFunctions();
    ReportSilentModules();
    return std::move(result_);
  }

 private:
  const ProgramModule& ModuleOf(const ProgramFunction& function) const {
    return programs_.modules[function.module];
  }
  Fit FitOf(const ProgramFunction& function) const {
    return matching_.functions[&function - programs_.functions.data()];
  }

  // The records of one name are neighbours, and its old versions count as one function.
  void AddRecords() {
    std::optional<ComparedFunction> pending;
    for (size_t i = 0; i < sum_.records.size(); ++i) {
      const instr::Record& record = sum_.records[i];
      const std::optional<Fit> fit = matching_.records[i];
      if (!fit) continue;
      recorded_names_.insert(record.name.ref());
      const uint64_t weight = WeightOf(record);
      if (fit == Fit::kMatching) {
        result_.Add({Fit::kMatching, weight});
        if (weight > 0) CheckSharing(record);
      } else if (pending && pending->name == record.name.text()) {
        pending->weight = SaturatingAdd(pending->weight, weight);
      } else {
        if (pending) result_.Add(*std::move(pending));
        pending = {*fit, weight, std::string(record.name.text()), OwnerOf(record)};
      }
    }
    if (pending) result_.Add(*std::move(pending));
  }

  // The module in which the record's function has changed, or else one that has its name.
  std::string OwnerOf(const instr::Record& record) const {
    const auto namesakes = WithName(programs_.functions, record.name.ref());
    if (namesakes.empty()) return "";
    const auto is_changed = [&](const ProgramFunction& it) { return FitOf(it) == Fit::kChanged; };
    return ModuleOf(*std::ranges::max_element(namesakes, {}, is_changed)).file->path;
  }

  // Most functions that modules share are one and the same, from a header or a static library.
  bool AreDifferent(const ProgramFunction& a, const ProgramFunction& b) const {
    if (a.mapped == nullptr || b.mapped == nullptr) return a.name_ref == main_ref_;
    return a.mapped->regions[0].start != b.mapped->regions[0].start ||
           SourceOf(ModuleOf(a), *a.mapped) != SourceOf(ModuleOf(b), *b.mapped);
  }

  void CheckSharing(const instr::Record& record) {
    const ProgramFunction* first = nullptr;
    for (const ProgramFunction& function : WithName(programs_.functions, record.name.ref())) {
      if (function.hash != record.hash) continue;
      if (first == nullptr) first = &function;
      const bool sizes_differ = !first->Takes(function.hash, function.counters);
      if (first->module == function.module || !(sizes_differ || AreDifferent(*first, function))) {
        continue;
      }
      Finding finding = AboutModule(
          ModuleOf(*first), kSharedCounters, sizes_differ ? Severity::kWarning : Severity::kNote,
          absl::StrCat("has the name and hash of another function in ",
                       ModuleOf(function).file->path,
                       sizes_differ ? ", but not its number of counters, so a merge keeps only one"
                                    : ", so each shows the sum of both"));
      return findings_.Add(check::About(record.name.text(), std::move(finding)));
    }
  }

  void AddUnrecordedFunctions() {
    const ProgramFunction* previous = nullptr;
    for (const ProgramFunction& function : programs_.functions) {
      const Fit fit = FitOf(function);
      if (fit != Fit::kNew && fit != Fit::kUnprofiled) continue;
      const ProgramFunction* last = std::exchange(previous, &function);
      if (last != nullptr && last->name_ref == function.name_ref && last->hash == function.hash) {
        continue;
      }
      const ProgramModule& module = ModuleOf(function);
      const bool has_namesake = recorded_names_.contains(function.name_ref);
      const absl::string_view name =
          fit == Fit::kNew || has_namesake ? module.NameOf(function.name_ref) : "";
      result_.Add({fit, 0, std::string(name), fit == Fit::kNew ? module.file->path : ""});
      if (!has_namesake) continue;
      Finding finding = AboutModule(module, coverage::kMismatchedFunction, Severity::kNote,
                                    "has no record, but another program's function has its name");
      finding.cause =
          "The program did not run, or the function never ran and the merge was sparse.";
      finding.remedy = "Run each program that the report is about, and merge without --sparse.";
      findings_.Add(check::About(name, std::move(finding)));
    }
  }

  // These are the ones that llvm-cov warns of. It passes over a placeholder if the module has the
  // function itself, and takes one for a function that never ran if the profile lacks its name.
  void AddPlaceholders() {
    absl::flat_hash_set<uint64_t> left = recorded_names_;
    for (const instr::Record& record : sum_.records) {
      if (record.hash == 0) left.erase(record.name.ref());
    }
    for (const ProgramModule& module : programs_.modules) {
      for (const coverage::MappedFunction& function : module.map.functions) {
        if (function.IsPlaceholder() && !function.name.empty() &&
            WithName(module.functions, function.name_hash).empty() &&
            left.erase(function.name_hash) > 0) {
          result_.Add({Fit::kPlaceholder, 0, std::string(function.name), module.file->path});
        }
      }
    }
  }

  // These are notes because each file that has such a function is an error already.
  void ReportChangedFunctions() {
    for (const ComparedFunction& function : result_.differences) {
      if (function.fit != Fit::kChanged) continue;
      Finding finding(coverage::kMismatchedFunction, "has other code than when it was profiled");
      finding.severity = Severity::kNote;
      finding.file = function.module;
      findings_.Add(check::About(function.name, std::move(finding)));
    }
  }

  void ReportSilentModules() {
    // If none wrote, each input has been reported.
    if (std::ranges::none_of(matching_.modules, &Matching::Module::wrote)) return;
    for (size_t i = 0; i < programs_.modules.size(); ++i) {
      const ProgramModule& module = programs_.modules[i];
      if (matching_.modules[i].wrote || module.functions.empty() || !module.file->linked) continue;
      findings_.Add(
          AboutModule(module, kSilentModule,
                      may_be_sparse_ && !module.named ? Severity::kNote : Severity::kWarning,
                      absl::StrCat("wrote nothing that is among the inputs; it has ",
                                   Plural(module.functions.size(), "function"))));
    }
  }

  const uint64_t main_ref_ = Md5Hash("main");
  const Programs& programs_;
  const instr::Profile& sum_;
  const Matching matching_;
  const bool may_be_sparse_;
  Findings& findings_;
  absl::flat_hash_set<uint64_t> recorded_names_;
  Comparison result_;
};

// Why the correlated profiles in a file cannot be compared. Nothing if they can, or there are none.
std::optional<Finding> ObstacleToComparing(const check::Examination& file,
                                           const Programs& programs) {
  for (const auto& layout : file.layouts) {
    if (!layout->front().IsCorrelated()) continue;
    // The records come from the program, so only the build ID can show that they are the right
    // ones.
    const std::vector<std::string>& ids = layout->table.binary_ids;
    const bool is_foreign = programs.CountForeign(ids) > 0;
    if (!ids.empty() && !is_foreign && !file.retention.records_unknown) continue;
    Finding finding(kNotCompared,
                    absl::StrCat("holds only counters, and ",
                                 ids.empty()  ? "no build ID to tell whose they are"
                                 : is_foreign ? "none of the programs wrote them"
                                              : "their records are missing from the program"));
    finding.severity = Severity::kWarning;
    finding.cause = std::string(instr::kNeedsCorrelation.cause);
    finding.remedy =
        "Merge it with --binary-file or --debug-info, naming the unstripped build that wrote it, "
        "and check the result.";
    return finding;
  }
  return std::nullopt;
}

struct ComparableSum {
  instr::Profile profile;        // What can be proved of the files that can be compared.
  std::vector<size_t> left_out;  // The others.
  double unknown_weight = 0;     // Their counts.
};

Result<ComparableSum> SumForComparing(const salvage::Survey& survey, const Programs& programs,
                                      const correlate::Correlator* correlator, unsigned threads,
                                      Findings& findings) {
  const MergePlan plan =
      PlanMerge({.inputs = survey.inputs(), .policy = {.salvage = true}}, &survey);
  ComparableSum sum;
  std::vector<merge::Input> summands;
  std::set<std::string> other_writers;
  for (size_t i = 0; i < survey.files().size(); ++i) {
    const check::Examination& file = survey.files()[i];
    const std::optional<Finding> obstacle = ObstacleToComparing(file, programs);
    if (!obstacle) {
      summands.push_back(plan.summands[i]);
      continue;
    }
    findings.Add(Status(*obstacle).In(survey.paths()[i]).finding());
    sum.left_out.push_back(i);
    sum.unknown_weight += std::max(file.retention.counts_kept, 1.0);
    for (const auto& layout : file.layouts) {
      other_writers.insert(layout->table.binary_ids.begin(), layout->table.binary_ids.end());
    }
  }
  merge::Options options{.threads = threads};
  if (correlator != nullptr) {
    options.restore = [correlator](Bytes file) { return correlator->Restore(file); };
  }
  merge::Merged merged = merge::Merge(summands, options);
  if (!merged.status.ok() && merged.status.finding().rule == &kOutOfResources) return merged.status;
  sum.profile = std::move(merged.profile);
  // A module whose profile was left out is not silent.
  std::vector<std::string>& writers = sum.profile.binary_ids;
  for (const std::string& id : writers) other_writers.erase(id);
  writers.insert(writers.end(), other_writers.begin(), other_writers.end());
  return sum;
}

}  // namespace

Result<std::optional<Comparison>> CheckAgainstBinaries(const salvage::Survey& survey,
                                                       const salvage::SurveyOptions& options,
                                                       const correlate::Correlator* correlator,
                                                       Findings& findings) {
  std::optional<Comparison> comparison;
  if (survey.modules().empty()) return comparison;
  ASSIGN_OR_RETURN(const Programs programs,
                   Programs::Load(survey, options.binaries, options.threads));
  RETURN_IF_ERROR(CheckOrigins(survey, programs, findings));
  std::vector<const coverage::CoverageMap*> maps;
  for (const ProgramModule& module : programs.modules) {
    CheckModule(module, findings);
    if (!module.map.functions.empty()) maps.push_back(&module.map);
  }

  ASSIGN_OR_RETURN(const ComparableSum comparable,
                   SumForComparing(survey, programs, correlator, options.threads, findings));
  const auto& [sum, left_out, unknown_weight] = comparable;
  CheckRegions(maps, sum, &survey, options.threads, findings, left_out);
  if (sum.records.empty() && sum.binary_ids.empty() && unknown_weight == 0) return comparison;
  const bool all_raw = std::ranges::all_of(survey.files(), &check::Examination::is_raw);
  comparison = SumComparer(programs, sum, all_raw, findings).Run();
  if (unknown_weight > 0) {
    comparison->Add({Fit::kUnknown, static_cast<uint64_t>(std::min(unknown_weight, 0x1p63)),
                     "(correlated counters)"});
    comparison->SortDifferences();
  }
  return comparison;
}

}  // namespace profvet::ops
