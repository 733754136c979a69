#include "base/rules.h"
#include "instr/io/read.h"
#include "ops/merge.h"
#include "os/output_file.h"
#include "os/parallel.h"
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

Result<std::vector<WeightedInput>> FilesAt(const std::vector<std::string>& paths) {
  std::vector<WeightedInput> named;
  named.reserve(paths.size());
  for (const std::string& path : paths) named.push_back({path});
  ASSIGN_OR_RETURN(std::vector<WeightedInput> files, ExpandFolders(named));
  if (files.empty()) return profvet::Finding(kUsage, "no input files");
  return files;
}

Status MergeInto(const std::vector<std::string>& paths, const std::string& output,
                 const MergeOptions& options, Outcome& outcome) {
  ASSIGN_OR_RETURN(const std::vector<WeightedInput> files, FilesAt(paths));
  const unsigned threads = options.threads == 0 ? AvailableThreads() : options.threads;
  const ops::MergeResult result =
      ops::Merge({.inputs = ops::InputsAt(files),
                  .policy = {.salvage = options.salvage, .most_loss = options.max_loss},
                  .options = {.threads = threads},
                  .output = {.sparse = options.sparse}});
  Publish(result.AllFindings(), outcome);
  if (!result.file) return result.failure;
  RETURN_IF_ERROR(WriteFile(output, *result.file));
  outcome.ok = true;
  return {};
}

Status CheckInto(const std::vector<std::string>& paths, Findings& findings) {
  ASSIGN_OR_RETURN(const std::vector<WeightedInput> inputs, FilesAt(paths));
  ASSIGN_OR_RETURN(const check::Survey survey,
                   check::Survey::Run(ops::InputsAt(inputs), {.threads = AvailableThreads()}));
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
