#include "ops/instrumentation.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "base/lines.h"
#include "base/rules.h"
#include "format/releases.h"
#include "instr/check/diff.h"
#include "instr/check/shares.h"
#include "instr/check/vocabulary.h"
#include "instr/io/raw_segment.h"
#include "instr/io/read.h"
#include "instr/reduce/instr_profile.h"
#include "instr/salvage/explain.h"
#include "ops/binary_checks.h"
#include "ops/correlation.h"
#include "ops/merge.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::ops {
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

Status CheckInstr(const CheckRequest& request, Findings& findings) {
  return CheckProfiles(
      merge::InputsAt(request.paths),
      {.binaries = request.binaries, .threads = request.threads, .on_file = request.on_file},
      findings, request.on_comparison);
}

Status ExplainInstr(const ExplainRequest& request, MapSink sink, Findings& findings) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(request.path));
  std::optional<salvage::Survey> survey;
  if (!request.binaries.empty()) {
    ASSIGN_OR_RETURN(survey, salvage::Survey::Run({request.path}, {.binaries = request.binaries}));
  }
  findings =
      salvage::Explain(file, {request.function, request.depth, survey ? &*survey : nullptr}, sink);
  return {};
}

Status DiffInstr(const std::string& left_path, const std::string& right_path, DifferenceSink sink,
                 Findings& /*warnings*/) {
  ASSIGN_OR_RETURN(const instr::Profile left, instr::ReadProfileFile(left_path));
  ASSIGN_OR_RETURN(const instr::Profile right, instr::ReadProfileFile(right_path));
  check::DiffProfiles(left, right, sink);
  return {};
}

Result<std::string> ReadersOfInstr(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string head, ReadHead(path));
  const Result<instr::Encoding> encoding = instr::DetectEncoding(head);
  if (!encoding.ok()) return std::string();
  const std::string merge_first = "; a compiler or llvm-cov needs the output of `profvet merge`";
  if (*encoding == instr::Encoding::kText) return "llvm-profdata" + merge_first;
  if (*encoding == instr::Encoding::kIndexed) {
    const auto version = static_cast<uint32_t>(Cursor(Bytes(head).substr(8)).U64());
    if (version == 0 || version > format::kNewestIndexedVersion) return std::string();
    const uint32_t first = format::FirstReleaseWithIndexed(version);
    return absl::StrCat("the compilers and tools of LLVM ", first, " and later",
                        first == format::kOldestRelease.llvm
                            ? ""
                            : "; for an older one, use `profvet merge --llvm-version=N`");
  }
  const Result<instr::RawSegment> segment = instr::RawSegment::Open(head);
  if (!segment.ok()) return std::string();
  return absl::StrCat("llvm-profdata of ",
                      check::ReleasesWhere([&](uint32_t raw) { return raw == segment->version(); }),
                      merge_first);
}

ShareFinder BlameInstr(const FunctionQuery& function) {
  const auto reader = std::make_shared<check::ShareReader>(function);
  return [reader](Bytes file) { return reader->Read(file); };
}

Result<SalvageReport> SalvageInstr(const SalvageRequest& request) {
  const MergeResult result =
      Merge({.inputs = merge::InputsAt(request.paths),
             .policy = {.failure_mode = FailureMode::kWarn, .salvage = true},
             .binaries = request.binaries,
             .siblings = request.siblings,
             .correlator = request.correlator,
             .options = {.threads = request.threads, .on_input_done = request.on_file}});
  SalvageReport report = result.examined;
  report.findings = Findings();
  for (const Finding& finding : result.AllFindings()) report.findings.Add(finding);
  if (!result.inputs.empty() && result.tally.merged == 0) return report;
  RETURN_IF_ERROR(result.failure);
  RETURN_IF_ERROR(WriteFile(request.output, *result.file));
  report.wrote_output = true;
  return report;
}

}  // namespace

Status CheckProfiles(std::vector<merge::Input> inputs, salvage::SurveyOptions options,
                     Findings& findings, const std::function<void(Comparison)>& on_comparison) {
  const KeepPipedInputs keep_pipes;
  ASSIGN_OR_RETURN(const auto correlator, CorrelatorForPrograms(options.binaries));
  options.restore = RestorerOf(correlator);
  ASSIGN_OR_RETURN(const auto survey, salvage::Survey::Run(std::move(inputs), options));
  survey.Report(findings);
  ASSIGN_OR_RETURN(auto comparison,
                   CheckAgainstBinaries(survey, options, correlator.get(), findings));
  if (comparison && on_comparison) on_comparison(*std::move(comparison));
  return {};
}

constinit const Family kInstrFamily{
    .name = "instrumentation profiles",
    .sniff = SniffInstr,
    .check = CheckInstr,
    .explain = ExplainInstr,
    .diff = DiffInstr,
    .readers = ReadersOfInstr,
    .blame = BlameInstr,
    .salvage = SalvageInstr,
    .reduce = reduce::ShrinkInstrProfile,
};

}  // namespace profvet::ops
