// Raw, indexed and text instrumentation profiles.

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/lines.h"
#include "base/rules.h"
#include "debugtools/family.h"
#include "debugtools/terminal.h"
#include "instr/check/binary_checks.h"
#include "instr/check/diff.h"
#include "instr/check/explain.h"
#include "instr/check/rules.h"
#include "instr/check/shares.h"
#include "instr/check/vetted_merge.h"
#include "instr/io/read.h"
#include "instr/io/rules.h"
#include "instr/merge/encode.h"
#include "instr/reduce/instr_profile.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet {
namespace {

// A flag, or a name, a hash and a number of counters.
bool StartsLikeInstrText(Bytes head) {
  Result<LineReader> lines = LineReader::Open(head);
  if (!lines.ok()) return false;
  if (absl::StartsWith(lines->Next().value_or(""), ":")) return true;
  const auto number = [&] {
    return ParseAnyRadix(absl::StripAsciiWhitespace(lines->Next().value_or("")));
  };
  return number().has_value() && number().has_value();
}

Likeness SniffInstr(absl::string_view path, Bytes head) {
  const Result<instr::Encoding> encoding = instr::DetectEncoding(head);
  if (encoding.ok() && *encoding != instr::Encoding::kText) return Likeness::kCertain;
  if (!encoding.ok() && encoding.finding().rule == &kUnsupported) return Likeness::kCertain;
  // What is left of a magic number that is cut or damaged.
  const Bytes start = head.substr(0, 8);
  if (!encoding.ok() && (encoding.finding().rule == &kTruncated ||
                         absl::StrContains(start, "forp") || absl::StrContains(start, "lprof"))) {
    return Likeness::kLikely;
  }
  if (StartsLikeInstrText(head)) return Likeness::kLikely;
  for (const char* suffix : {".profraw", ".profdata", ".proftext"}) {
    if (absl::EndsWithIgnoreCase(path, suffix)) return Likeness::kFaint;
  }
  return Likeness::kNone;
}

Result<check::Survey> SurveyWithProgress(const std::vector<std::string>& paths,
                                         check::SurveyOptions options) {
  Progress progress("checking", paths.size());
  options.on_file = [&progress] { progress.Advance(); };
  return check::Survey::Run(paths, options);
}

Status CheckInstr(const CheckRequest& request, Findings& findings) {
  ASSIGN_OR_RETURN(const check::Survey survey,
                   SurveyWithProgress(request.paths,
                                      {.binaries = request.binaries, .threads = request.threads}));
  survey.Report(findings);
  return check::CheckAgainstBinaries(survey, request.threads, findings);
}

Status ExplainInstr(const ExplainRequest& request, MapSink sink, Findings& findings) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(request.path));
  std::optional<check::Survey> survey;
  if (!request.binaries.empty()) {
    ASSIGN_OR_RETURN(survey, check::Survey::Run({request.path}, {.binaries = request.binaries}));
  }
  findings =
      check::Explain(file, {request.function, request.depth, survey ? &*survey : nullptr}, sink);
  return {};
}

Status DiffInstr(const std::string& left_path, const std::string& right_path, DifferenceSink sink) {
  ASSIGN_OR_RETURN(const instr::Profile left, instr::ReadProfileFile(left_path));
  ASSIGN_OR_RETURN(const instr::Profile right, instr::ReadProfileFile(right_path));
  check::DiffProfiles(left, right, sink);
  return {};
}

ShareFinder BlameInstr(const FunctionQuery& function) {
  const auto reader = std::make_shared<check::ShareReader>(function);
  return [reader](Bytes file) { return reader->Read(file); };
}

Result<SalvageReport> SalvageInstr(const SalvageRequest& request) {
  ASSIGN_OR_RETURN(
      const check::Survey survey,
      SurveyWithProgress(request.paths, {request.binaries, request.siblings, request.threads}));
  auto [merged, report, loss] =
      check::MergeVetted(survey, {}, {.salvage = true}, {.threads = request.threads});
  bool any_merged = false;
  for (const merge::InputOutcome& input : merged.inputs) {
    any_merged |= input.state == merge::InputOutcome::kMerged;
    for (const Finding& finding : input.findings) report.findings.Add(finding);
  }
  if (!any_merged) return std::move(report);
  RETURN_IF_ERROR(merged.status);
  merged.profile.vtable_names.clear();  // As in a plain merge.
  ASSIGN_OR_RETURN(const std::string file, merge::Encode(merged));
  for (const Finding& finding : merged.findings.list()) report.findings.Add(finding);
  RETURN_IF_ERROR(WriteFile(request.output, file));
  report.wrote_output = true;
  return std::move(report);
}

const FamilyRegistration kInstrFamily({
    .name = "instrumentation profiles",
    .sniff = SniffInstr,
    .check = CheckInstr,
    .explain = ExplainInstr,
    .diff = DiffInstr,
    .blame = BlameInstr,
    .salvage = SalvageInstr,
    .reduce = reduce::ShrinkInstrProfile,
});

const RuleRegistration kInstrReadingTable({"Instrumentation profiles: reading and writing",
                                           instr::kInstrRules});
const RuleRegistration kInstrStructureTable({"Instrumentation profiles: structure",
                                             check::kStructureRules});
const RuleRegistration kInstrPlausibilityTable({"Instrumentation profiles: plausibility",
                                                check::kPlausibilityRules});
const RuleRegistration kInstrComparisonTable({"Instrumentation profiles: across files and binaries",
                                              check::kComparisonRules});

}  // namespace
}  // namespace profvet
