// The C++ interface, on top of the C one.

#include <algorithm>
#include <memory>

#include "absl/strings/str_format.h"
#include "profvet/c.h"
#include "profvet/profvet.h"

namespace profvet::api {
namespace {

static_assert(static_cast<int>(Severity::kError) == PROFVET_ERROR);

using OwnedJob = std::unique_ptr<profvet_job, decltype(&profvet_job_free)>;
using OwnedResult = std::unique_ptr<profvet_result, decltype(&profvet_result_free)>;

OwnedJob JobOn(const std::vector<std::string>& paths) {
  OwnedJob job(profvet_job_new(), profvet_job_free);
  for (const std::string& path : paths) profvet_job_add_path(job.get(), path.c_str(), 1);
  return job;
}

Outcome OutcomeOf(const OwnedResult& result) {
  Outcome outcome{.ok = profvet_result_ok(result.get()) != 0};
  while (const profvet_finding* it =
             profvet_result_finding(result.get(), outcome.findings.size())) {
    outcome.findings.push_back({it->rule, static_cast<Severity>(it->severity), it->message,
                                it->file,
                                it->offset < 0 ? std::nullopt : std::optional<uint64_t>(it->offset),
                                it->function, it->count});
  }
  return outcome;
}

}  // namespace

Profile Read(const std::string& path) {
  const OwnedResult result(profvet_read(JobOn({path}).get()), profvet_result_free);
  Profile read{OutcomeOf(result)};
  const profvet_profile* profile = profvet_result_profile(result.get());
  for (size_t i = 0; i < profvet_profile_functions(profile); ++i) {
    size_t name_size = 0;
    size_t size = 0;
    const char* name = profvet_function_name(profile, i, &name_size);
    const uint64_t* counters = profvet_function_counters(profile, i, &size);
    read.functions.push_back({std::string(name, name_size), profvet_function_hash(profile, i),
                              std::vector<uint64_t>(counters, counters + size)});
  }
  return read;
}

Outcome Merge(const std::vector<std::string>& paths, const std::string& output,
              const MergeOptions& options) {
  const OwnedJob job = JobOn(paths);
  const auto set = [&job](const char* option, const std::string& value) {
    profvet_job_set(job.get(), option, value.c_str());
  };
  set("output", output);
  set("num-threads", std::to_string(std::min(options.threads, 1024U)));
  if (options.sparse) set("sparse", "true");
  if (options.salvage) set("salvage", "true");
  if (options.salvage && options.max_loss < 100) {
    set("max-loss", absl::StrFormat("%.17g", std::max(options.max_loss, 0.0)));
  }
  return OutcomeOf({profvet_merge(job.get()), profvet_result_free});
}

Outcome Check(const std::vector<std::string>& paths) {
  return OutcomeOf({profvet_check(JobOn(paths).get()), profvet_result_free});
}

}  // namespace profvet::api
