#include "ops/sample_profiles.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ops/sample_comparison.h"
#include "os/input_file.h"
#include "program/function_names.h"
#include "sample/check/byte_map.h"
#include "sample/check/check.h"
#include "sample/io/fields.h"
#include "sample/io/reader.h"
#include "sample/reduce/sample_profile.h"

namespace profvet::ops {
namespace {

Likeness SniffSamples(absl::string_view /*path*/, Bytes head) {
  if (sample::HasMagic(head)) return Likeness::kCertain;
  if (sample::StartsWithHeaderLine(head)) return Likeness::kLikely;
  // A deep context can be longer than what is sniffed.
  return head.size() == kSniffedBytes && head[0] == '[' && absl::StrContains(head, " @ ")
             ? Likeness::kLikely
             : Likeness::kNone;
}

Status CheckSamples(const CheckRequest& request, Findings& findings) {
  ASSIGN_OR_RETURN(SampleComparer comparer, SampleComparer::Open(request.binaries));
  const bool compares = !request.binaries.empty();
  sample::Checker checker(findings, compares ? &comparer.names() : nullptr);
  for (const std::string& path : request.paths) {
    const auto compare = [&](const sample::Profile& profile) {
      if (compares) comparer.Add(path, profile, findings);
    };
    const Result<std::string> file = ReadFile(path);
    file.ok() ? checker.Check(path, *file, compare) : findings.Add(file.finding());
  }
  std::optional<Comparison> comparison = comparer.Finish();
  if (comparison && request.on_comparison) request.on_comparison(*std::move(comparison));
  return {};
}

absl::string_view ReleasesThatRead(const sample::ParsedFile& file) {
  namespace layout = format::sample;
  bool has_vtables = false;
  bool has_inlinee_checksums = false;
  for (const sample::Record& record : file.profile.records) {
    sample::Walk(record.samples, [&](const sample::Samples& samples) {
      has_vtables |= !samples.vtables.empty();
      has_inlinee_checksums |= &samples != &record.samples && samples.checksum != 0;
    });
  }
  bool has_context_table = false;
  for (const layout::SectionHeader& section : file.sections) {
    has_vtables |=
        section.type == layout::kSummary && (section.flags & layout::kSummaryVtables) != 0;
    has_context_table |= section.type == layout::kContexts;
  }
  if (file.version == layout::kNewestVersion) return "23 and later";
  if (has_vtables) return "22 and later";
  if (has_context_table || has_inlinee_checksums) return "14 and later";
  return file.profile.traits.contexts && !file.sections.empty() ? "13 only" : "13 and later";
}

Result<std::string> ReadersOfSamples(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  const Result<sample::ParsedFile> parsed = sample::Parse(file);
  if (!parsed.ok()) return std::string();
  return absl::StrCat("-fprofile-sample-use and `llvm-profdata --sample` of LLVM ",
                      ReleasesThatRead(*parsed));
}

Status ExplainSamples(const ExplainRequest& request, MapSink sink, Findings& findings) {
  ASSIGN_OR_RETURN(const sample::Names names, NamesOfBinaries(request.binaries));
  ASSIGN_OR_RETURN(const std::string file, ReadFile(request.path));
  sample::MapBytes(file, request.function, request.depth, names, sink, findings);
  return {};
}

Status DiffSamples(const std::string& left, const std::string& right, DifferenceSink sink,
                   Findings& warnings) {
  ASSIGN_OR_RETURN(const sample::ParsedFile a, sample::ReadPath(left, warnings));
  ASSIGN_OR_RETURN(const sample::ParsedFile b, sample::ReadPath(right, warnings));
  sample::Diff(a.profile, b.profile, sink);
  return {};
}

// Unsettled, so that a version that a merge would drop is shown too.
ShareFinder BlameSamples(const FunctionQuery& function) {
  return [function](Bytes file) -> Result<std::vector<Share>> {
    ASSIGN_OR_RETURN(const sample::ParsedFile parsed, sample::Parse(file));
    return sample::SharesOf(parsed.profile, function);
  };
}

}  // namespace

Result<std::vector<std::string>> FunctionsOfBinaries(const std::vector<std::string>& paths) {
  std::vector<std::string> functions;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const auto file, program::OpenObject(path));
    ASSIGN_OR_RETURN(const std::vector<std::string> names, program::FunctionNames(*file));
    for (const std::string& name : names) {
      for (const absl::string_view spelling : sample::SpellingsOf(name)) {
        functions.emplace_back(spelling);
      }
    }
  }
  return functions;
}

Result<sample::Names> NamesOfBinaries(const std::vector<std::string>& paths) {
  ASSIGN_OR_RETURN(const std::vector<std::string> functions, FunctionsOfBinaries(paths));
  sample::Names names;
  for (const std::string& function : functions) names.Add(function);
  return names;
}

constinit const Family kSampleFamily{
    .name = "sample profiles",
    .sniff = SniffSamples,
    .check = CheckSamples,
    .explain = ExplainSamples,
    .diff = DiffSamples,
    .readers = ReadersOfSamples,
    .blame = BlameSamples,
    .reduce = reduce::ShrinkSampleProfile,
};

}  // namespace profvet::ops
