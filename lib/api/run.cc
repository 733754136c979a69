// Running a job, and looking at its result.

#include <algorithm>

#include "api/handles.h"
#include "instr/io/read.h"
#include "ops/instrumentation.h"
#include "os/input_file.h"
#include "os/output_file.h"
#include "os/parallel.h"

namespace profvet::c_api {
namespace {

static_assert(PROFVET_NOTE == static_cast<int>(Severity::kNote) &&
              PROFVET_WARNING == static_cast<int>(Severity::kWarning) &&
              PROFVET_ERROR == static_cast<int>(Severity::kError));

// When there is no memory for a result, the address of this stands for one that holds just it.
const profvet_finding kNoMemory{.rule = kOutOfResources.name.data(),
                                .message = "out of memory",
                                .cause = kOutOfResources.cause.data(),
                                .remedy = kOutOfResources.remedy.data(),
                                .file = "",
                                .function = "",
                                .offset = -1,
                                .line = -1,
                                .count = 1,
                                .severity = PROFVET_ERROR};

profvet_result* NoMemory() {
  return reinterpret_cast<profvet_result*>(const_cast<profvet_finding*>(&kNoMemory));
}

bool IsReal(const profvet_result* result) { return result != nullptr && result != NoMemory(); }

void Publish(const std::vector<Finding>& findings, profvet_result& result) {
  const auto keep = [&](absl::string_view text) {
    return result.strings.emplace_back(text).c_str();
  };
  const auto place = [](std::optional<uint64_t> number) {
    return number ? static_cast<int64_t>(std::min<uint64_t>(*number, INT64_MAX)) : -1;
  };
  for (const Finding& it : findings) {
    result.findings.push_back({keep(it.rule->name), keep(it.message), keep(it.Cause()),
                               keep(it.Remedy()), keep(it.file), keep(it.function),
                               place(it.offset), place(it.line), it.count,
                               static_cast<int>(it.severity)});
  }
}

// With the files that the job's paths name at this moment.
Result<ops::MergeRequest> RequestOf(const profvet_job& job) {
  ops::MergeRequest request = job.request;
  Findings warnings;
  ASSIGN_OR_RETURN(const std::vector<WeightedInput> files, ExpandFolders(job.paths, &warnings));
  request.folder_warnings = warnings.list();
  for (const auto& [path, weight] : files) request.inputs.push_back({path, weight});
  if (request.inputs.empty() && request.trusted.inputs.empty()) {
    return Finding(kUsage, "no input files");
  }
  if (request.options.threads == 0) request.options.threads = AvailableThreads();
  request.options.keep_huge_counters = request.policy.failure_mode == FailureMode::kWarn;
  return request;
}

Status RefuseProfiles(const profvet_job& job) {
  if (job.request.trusted.inputs.empty()) return {};
  Finding finding(kUsage, "only a merge takes a decoded profile as an input");
  finding.remedy = "Merge the profile by itself, and give the bytes of that.";
  return finding;
}

Status ReadJob(const profvet_job& job, profvet_result& result) {
  RETURN_IF_ERROR(RefuseProfiles(job));
  const std::vector<merge::Input>& in_memory = job.request.inputs;
  if (job.paths.size() + in_memory.size() != 1) {
    return Finding(kUsage, "a read takes exactly one input");
  }
  ASSIGN_OR_RETURN(instr::Profile profile,
                   in_memory.empty()
                       ? instr::ReadProfileFile(job.paths[0].path)
                       : instr::ReadProfile(*in_memory[0].content).In(in_memory[0].path));
  result.profile = {std::move(profile)};
  result.ok = true;
  return {};
}

Status MergeJob(const profvet_job& job, profvet_result& result) {
  ASSIGN_OR_RETURN(const ops::MergeRequest request, RequestOf(job));
  if (request.policy.most_loss < 100 && !request.policy.salvage) {
    return Finding(kUsage, "max-loss needs salvage");
  }
  ops::MergeResult merged = ops::Merge(request);
  Publish(merged.AllFindings(), result);
  const bool measured = request.policy.examines() || merged.tally.empty + merged.tally.invalid == 0;
  if (measured && !merged.inputs.empty() && merged.loss.unknown_in.empty()) {
    result.loss = merged.loss.Percent();
  }
  if (!merged.file) return merged.failure;
  if (job.output) RETURN_IF_ERROR(WriteFile(*job.output, *merged.file));
  result.profile = {std::move(merged.profile)};
  result.file = std::move(merged.file);
  result.ok = true;
  return {};
}

Status CheckJob(const profvet_job& job, profvet_result& result) {
  RETURN_IF_ERROR(RefuseProfiles(job));
  ASSIGN_OR_RETURN(ops::MergeRequest request, RequestOf(job));
  Findings findings = job.all_findings ? Findings(Findings::kUnlimited) : Findings();
  for (Finding warning : request.folder_warnings) {
    if (warning.rule == &kUnreadableFolder) warning.severity = Severity::kError;
    findings.Add(std::move(warning));
  }
  const Status status = ops::CheckProfiles(
      std::move(request.inputs), {.binaries = request.binaries, .threads = request.options.threads},
      findings);
  Publish(findings.list(), result);
  result.ok = status.ok() && findings.Count(Severity::kError) == 0;
  return status;
}

profvet_result* RunJob(const profvet_job* job,
                       Status (*run)(const profvet_job&, profvet_result&)) noexcept {
  if (job == nullptr || job->failure.out_of_memory) return NoMemory();
  try {
    auto result = std::make_unique<profvet_result>();
    const Status status = job->failure.any() ? job->failure.status : run(*job, *result);
    if (!status.ok()) Publish({status.finding()}, *result);
    return result.release();
  } catch (const std::exception&) {
    return NoMemory();
  }
}

}  // namespace

// In a namespace, g++ does not take the visibility from the declarations in c.h.
#pragma GCC visibility push(default)
extern "C" {

const char* profvet_version() { return PROFVET_VERSION; }

profvet_result* profvet_read(const profvet_job* job) { return RunJob(job, ReadJob); }
profvet_result* profvet_merge(const profvet_job* job) { return RunJob(job, MergeJob); }
profvet_result* profvet_check(const profvet_job* job) { return RunJob(job, CheckJob); }

void profvet_result_free(profvet_result* result) {
  if (IsReal(result)) delete result;
}

int profvet_result_ok(const profvet_result* result) { return IsReal(result) && result->ok ? 1 : 0; }

const profvet_finding* profvet_result_finding(const profvet_result* result, size_t index) {
  if (!IsReal(result)) return result != nullptr && index == 0 ? &kNoMemory : nullptr;
  return index < result->findings.size() ? &result->findings[index] : nullptr;
}

const profvet_profile* profvet_result_profile(const profvet_result* result) {
  return IsReal(result) && result->profile ? &*result->profile : nullptr;
}

const void* profvet_result_bytes(const profvet_result* result, size_t* size) {
  const bool has_file = IsReal(result) && result->file;
  if (size != nullptr) *size = has_file ? result->file->size() : 0;
  return has_file ? result->file->data() : nullptr;
}

double profvet_result_loss(const profvet_result* result) {
  return IsReal(result) ? result->loss : -1;
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace profvet::c_api
