#include <algorithm>

#include "base/input_file.h"
#include "base/output_file.h"
#include "base/parallel.h"
#include "base/rules.h"
#include "check/rules.h"
#include "check/vetted_merge.h"
#include "instr/read.h"
#include "merge/encode.h"
#include "profvet/profvet.h"

namespace profvet::api {
namespace {

static_assert(static_cast<int>(Severity::kError) == static_cast<int>(profvet::Severity::kError));

void Publish(const std::vector<profvet::Finding>& findings, Outcome& outcome) {
  for (const profvet::Finding& it : findings) {
    outcome.findings.push_back({std::string(it.rule->name), static_cast<Severity>(it.severity),
                                it.message, it.file, it.offset, it.function, it.count});
  }
}

Result<std::vector<std::string>> FilesAt(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::vector<std::string> below, ListFiles(path));
    files.insert(files.end(), below.begin(), below.end());
  }
  if (files.empty()) return profvet::Finding(kUsage, "no input files");
  std::ranges::sort(files);
  return files;
}

Result<check::VettedMerge> MergeFiles(const std::vector<std::string>& files, bool salvage,
                                      unsigned threads) {
  if (salvage) {
    ASSIGN_OR_RETURN(const check::Survey survey, check::Survey::Run(files, {.threads = threads}));
    return check::MergeVetted(survey, {}, {.salvage = true}, {.threads = threads});
  }
  std::vector<merge::Input> inputs;
  inputs.reserve(files.size());
  for (const std::string& path : files) inputs.push_back({path});
  check::VettedMerge plain;
  plain.merged = merge::Merge(inputs, {.threads = threads});
  return plain;
}

Status MergeInto(const std::vector<std::string>& paths, const std::string& output,
                 const MergeOptions& options, Outcome& outcome) {
  ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesAt(paths));
  const unsigned threads = options.threads == 0 ? AvailableThreads() : options.threads;
  ASSIGN_OR_RETURN(check::VettedMerge vetted, MergeFiles(files, options.salvage, threads));
  merge::Merged& merged = vetted.merged;
  Publish(vetted.report.findings.list(), outcome);
  for (const merge::InputOutcome& input : merged.inputs) Publish(input.findings, outcome);
  const auto count = [&](merge::InputOutcome::State state) {
    return std::ranges::count(merged.inputs, state, &merge::InputOutcome::state);
  };
  if (count(merge::InputOutcome::kInvalid) > 0) return {};
  if (options.salvage && count(merge::InputOutcome::kMerged) == 0) {
    return profvet::Finding(check::kTooMuchLoss, "nothing could be recovered");
  }
  RETURN_IF_ERROR(vetted.loss.Within(options.max_loss, false));
  RETURN_IF_ERROR(merged.status);
  merged.profile.vtable_names.clear();
  if (options.sparse) instr::MakeSparse(merged.profile);
  ASSIGN_OR_RETURN(const std::string file, merge::Encode(merged));
  Publish(merged.findings.list(), outcome);
  RETURN_IF_ERROR(WriteFile(output, file));
  outcome.ok = true;
  return {};
}

Status CheckInto(const std::vector<std::string>& paths, Findings& findings) {
  ASSIGN_OR_RETURN(const std::vector<std::string> files, FilesAt(paths));
  ASSIGN_OR_RETURN(const check::Survey survey,
                   check::Survey::Run(files, {.threads = AvailableThreads()}));
  survey.Report(findings);
  return {};
}

}  // namespace

Profile Read(const std::string& path) {
  Profile result;
  Result<instr::Profile> profile = instr::ReadProfileFile(path);
  result.ok = profile.ok();
  if (!result.ok) {
    Publish({profile.finding()}, result);
    return result;
  }
  for (instr::Record& record : profile->records) {
    result.functions.push_back(
        {std::string(record.name.text()), record.hash, std::move(record.counters)});
  }
  return result;
}

Outcome Merge(const std::vector<std::string>& paths, const std::string& output,
              const MergeOptions& options) {
  Outcome outcome;
  const Status status = MergeInto(paths, output, options, outcome);
  if (!status.ok()) Publish({status.finding()}, outcome);
  return outcome;
}

Outcome Check(const std::vector<std::string>& paths) {
  Findings findings;
  const Status status = CheckInto(paths, findings);
  if (!status.ok()) findings.Add(status.finding());
  Outcome outcome{.ok = !check::HasError(findings)};
  Publish(findings.list(), outcome);
  return outcome;
}

}  // namespace profvet::api
