#include "ops/sample_comparison.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/saturating.h"
#include "ops/rules.h"
#include "program/function_names.h"

namespace profvet::ops {
namespace {

// With _FORTIFY_SOURCE, clang mangles glibc's wrappers even in C, as in the profile runtime. They
// say nothing of the program's language.
bool IsMangled(absl::string_view name) {
  if (absl::StrContains(name, "pass_object_size")) return false;
  if (absl::StrContains(name, "pass_dynamic_object_size")) return false;
  return absl::StartsWith(name, "_Z") || absl::StartsWith(name, "_R");
}

// The name that a static function has without -funique-internal-linkage-names, if it is written in
// C. That flag mangles such a name as well as adding a suffix.
sample::Guid GuidInPlainC(absl::string_view name) {
  name = sample::SpellingsOf(name).back();
  if (absl::ConsumePrefix(&name, "_ZL")) {
    const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    name = name.substr(digits, ParseDecimal(name.substr(0, digits)).value_or(name.size()));
  }
  return sample::GuidOf(name);
}

// A function that is inlined everywhere has no symbol. Debug information names it, but with
// -gline-tables-only alone not by its mangled name. `names` are those of both sources.
Result<bool> ListsInlinedFunctions(const program::ObjectFile& file,
                                   const std::vector<std::string>& names) {
  ASSIGN_OR_RETURN(const absl::Span<const program::Symbol> symbols, file.Symbols());
  const auto mangled_symbols = std::ranges::count_if(
      symbols, [](const program::Symbol& it) { return it.function && IsMangled(it.name); });
  if (mangled_symbols > 0) return std::ranges::count_if(names, IsMangled) > mangled_symbols;
  return std::ssize(names) > std::ranges::count(symbols, true, &program::Symbol::function);
}

}  // namespace

Result<SampleComparer> SampleComparer::Open(const std::vector<std::string>& binaries) {
  SampleComparer comparer;
  for (const std::string& path : binaries) RETURN_IF_ERROR(comparer.AddProgram(path));
  return comparer;
}

Status SampleComparer::AddProgram(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, program::OpenObject(path));
  ASSIGN_OR_RETURN(const std::vector<std::string> functions, program::FunctionNames(*file));
  for (const std::string& symbol : functions) {
    const std::vector<absl::string_view> spellings = sample::SpellingsOf(symbol);
    const bool unique = sample::HasUniqueSuffix(symbol) && spellings.size() > 1;
    const sample::Guid function = sample::GuidOf(spellings[spellings.size() - (unique ? 2 : 1)]);
    for (const absl::string_view text : spellings) {
      const Spelling spelling{function, static_cast<uint32_t>(paths_.size()),
                              unique && !sample::HasUniqueSuffix(text)};
      Spelling& known = spellings_.try_emplace(names_.Add(text), spelling).first->second;
      if (known.drops_unique_suffix && !spelling.drops_unique_suffix) known = spelling;
    }
    if (unique) unique_by_plain_name_.try_emplace(GuidInPlainC(symbol), function);
  }
  paths_.push_back(path);
  if (file->linked() && program::PseudoProbes::ArePresentIn(*file)) {
    ASSIGN_OR_RETURN(probes_.emplace_back(), program::PseudoProbes::Read(*file));
    return {};
  }
  ASSIGN_OR_RETURN(const bool lists_inlined, ListsInlinedFunctions(*file, functions));
  lists_inlined_functions_ &= lists_inlined;
  return {};
}

Fit SampleComparer::FitOf(const sample::Traits& traits, sample::Guid function, uint64_t checksum,
                          bool maybe_inlined) const {
  const auto spelling = spellings_.find(function);
  // The compiler keeps its names' unique suffixes if the profile has any.
  const bool named = spelling != spellings_.end() &&
                     !(spelling->second.drops_unique_suffix && traits.unique_suffixes);
  bool described = false;
  for (const auto& probes : probes_) {
    const program::ProbeDescriptor* descriptor =
        probes->DescriptorOf(named ? spelling->second.function : function);
    if (descriptor == nullptr) continue;
    if (checksum == 0 || descriptor->checksum == checksum) return Fit::kMatching;
    described = true;
  }
  if (described) return Fit::kChanged;
  if (named) return checksum == 0 ? Fit::kMatching : Fit::kUnknown;
  return maybe_inlined && !lists_inlined_functions_ ? Fit::kUnknown : Fit::kGone;
}

// What is inlined into a discarded function goes with it.
void SampleComparer::Weigh(const sample::Profile& profile, sample::Guid function,
                           const sample::Samples& samples, bool maybe_inlined,
                           Verdicts& verdicts) const {
  const Fit fit = FitOf(profile.traits, function, samples.checksum, maybe_inlined);
  uint64_t weight = samples.total;
  for (const sample::Inlinee& inlinee : samples.inlinees) {
    if (IsDiscarded(fit)) break;
    weight -= std::min(weight, inlinee.samples.total);
    Weigh(profile, inlinee.callee, inlinee.samples, true, verdicts);
  }
  const auto [place, is_new] = verdicts.try_emplace({function, fit}, ComparedFunction{fit});
  ComparedFunction& verdict = place->second;
  verdict.weight = SaturatingAdd(verdict.weight, weight);
  if (!is_new || fit == Fit::kMatching) return;
  verdict.name = profile.names.Spell(function);
  const auto spelling = spellings_.find(function);
  if (fit != Fit::kGone && spelling != spellings_.end()) {
    verdict.module = paths_[spelling->second.module];
  }
}

// Nothing for a function that is simply gone.
std::optional<Finding> SampleComparer::Explain(const ComparedFunction& function) const {
  if (function.fit == Fit::kChanged) {
    return Finding(kStaleSamples, "has another control-flow checksum than when it was profiled");
  }
  if (function.fit != Fit::kGone) return std::nullopt;
  auto stem = spellings_.find(sample::GuidOf(sample::SpellingsOf(function.name).back()));
  if (stem == spellings_.end() && sample::HasUniqueSuffix(function.name)) {
    stem = spellings_.find(GuidInPlainC(function.name));
  } else if (stem == spellings_.end()) {
    const auto unique = unique_by_plain_name_.find(sample::GuidOf(function.name));
    if (unique != unique_by_plain_name_.end()) stem = spellings_.find(unique->second);
  }
  if (stem == spellings_.end()) return std::nullopt;
  Finding finding(kStaleSamples, absl::StrCat("is called ", names_.Spell(stem->second.function),
                                              " in ", paths_[stem->second.module]));
  finding.cause =
      "The builds differ in -funique-internal-linkage-names, or in the path of the source file, "
      "which that suffix is a hash of.";
  finding.remedy = "Give both builds that flag or neither, and the same paths to their sources.";
  return finding;
}

void SampleComparer::Add(const std::string& path, const sample::Profile& profile,
                         Findings& findings) {
  Verdicts verdicts;
  for (const sample::Record& record : profile.records) {
    // A context whose callers are gone still serves its last function.
    Weigh(profile, record.function(), record.samples, record.context.size() > 1, verdicts);
  }
  Comparison alone;
  for (const auto& [key, function] : verdicts) {
    alone.Add(function);
    const auto [sum, is_new] = verdicts_.try_emplace(key, function);
    if (!is_new) sum->second.weight = SaturatingAdd(sum->second.weight, function.weight);
  }
  alone.SortDifferences();
  for (const std::string& symbol : profile.symbol_list) {
    for (const absl::string_view spelling : sample::SpellingsOf(symbol)) {
      profiled_symbols_.insert(sample::GuidOf(spelling));
    }
  }
  any_without_probes_ |= !profile.traits.probes;

  const auto report = [&](Finding finding, std::string function) {
    finding.file = path;
    finding.function = std::move(function);
    findings.Add(std::move(finding));
  };
  // If no function fits, the file has been reported as that of another program.
  if (alone.Count(Fit::kGone) < verdicts.size() &&
      alone.PercentOf(alone.discarded_weight) > kUsualStalePercent) {
    report({kStaleSamples,
            absl::StrCat(Percent(alone.PercentOf(alone.discarded_weight)),
                         " of the samples fit no function of ", DescribeModules(paths_, "or"))},
           "");
  }
  for (const ComparedFunction& function : alone.differences) {
    if (auto finding = Explain(function)) report(*std::move(finding), function.name);
  }
  if (const uint64_t unknown = alone.Count(Fit::kUnknown)) {
    report(
        {kNotCompared, absl::StrCat("the programs lack the ",
                                    profile.traits.probes ? "pseudo-probes" : "debug information",
                                    " that would tell of ", Plural(unknown, "function"))},
        "");
  }
}

std::optional<Comparison> SampleComparer::Finish() const {
  if (verdicts_.empty()) return std::nullopt;
  Comparison comparison{.unit = "sample", .modules = paths_};
  absl::flat_hash_set<sample::Guid> sampled;
  for (const auto& [key, function] : verdicts_) {
    comparison.Add(function);
    const auto spelling = spellings_.find(key.first);
    if (function.fit != Fit::kGone && spelling != spellings_.end()) {
      sampled.insert(spelling->second.function);
    }
  }
  for (const auto& [guid, spelling] : spellings_) {
    if (guid != spelling.function || sampled.contains(guid)) continue;
    // Most functions get no sample. Only a symbol list tells which of them were there.
    if (profiled_symbols_.empty() || profiled_symbols_.contains(guid)) {
      comparison.Add({Fit::kUnprofiled});
    } else {
      comparison.Add({Fit::kNew, 0, names_.Spell(guid), paths_[spelling.module]});
    }
  }
  comparison.SortDifferences();
  if (any_without_probes_) {
    comparison.caveat = "without pseudo-probes, a change within a function cannot be seen";
  }
  return comparison;
}

}  // namespace profvet::ops
