// The inputs and options of a job.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/handles.h"
#include "base/lines.h"

namespace profvet::c_api {
namespace {

Status RequireInput(const char* name, uint64_t weight) {
  if (name == nullptr) return Finding(kUsage, "an input's path or name is NULL");
  if (weight == 0) return Status(Finding(kUsage, "a weight is at least 1")).In(name);
  return {};
}

// The text of one option, read as each of the types that options have.
struct OptionText {
  Finding Takes(absl::string_view what) const {
    return {kUsage, absl::StrCat("the option ", name, " takes ", what, ", not ", Quoted(value))};
  }

  template <typename T>
  Status Choice(std::initializer_list<absl::string_view> words, T& into) const {
    const auto* const found = std::ranges::find(words, value);
    if (found == words.end()) return Takes(absl::StrJoin(words, " or "));
    into = static_cast<T>(found - words.begin());
    return {};
  }

  Status Switch(bool& into) const { return Choice({"false", "true"}, into); }

  Result<uint64_t> Number(uint64_t most) const {
    const std::optional<uint64_t> number = ParseDecimal(value);
    if (number && *number <= most) return *number;
    return Takes(absl::StrCat("a number up to ", most));
  }

  absl::string_view name;
  std::string value;
};

Status SetOption(const OptionText& option, profvet_job& job) {
  constexpr uint64_t kMostThreads = 1024;
  ops::MergePolicy& policy = job.request.policy;
  ops::OutputShape& shape = job.request.output;
  const absl::string_view name = option.name;
  if (name == "text") return option.Switch(shape.format.text);
  if (name == "sparse") return option.Switch(shape.sparse);
  if (name == "keep-vtable-symbols") return option.Switch(shape.keep_vtable_names);
  if (name == "strict") return option.Switch(policy.strict);
  if (name == "salvage") return option.Switch(policy.salvage);
  if (name == "all") return option.Switch(job.all_findings);
  if (name == "failure-mode") return option.Choice({"any", "all", "warn"}, policy.failure_mode);
  if (name == "unknown-loss") return option.Choice({"fail", "estimate"}, policy.guess_unknown_loss);
  if (name == "output") {
    job.output = option.value;
  } else if (name == "binary") {
    job.request.binaries.push_back(option.value);
  } else if (name == "sibling") {
    job.request.siblings.push_back(option.value);
  } else if (name == "function" || name == "no-function") {
    std::optional<Pattern>& pattern = name == "function" ? shape.wanted : shape.unwanted;
    ASSIGN_OR_RETURN(pattern, ops::ParseNameFilter(option.value));
  } else if (name == "max-loss") {
    ASSIGN_OR_RETURN(policy.most_loss, ops::ParseMostLoss(option.value));
  } else if (name == "llvm-version") {
    ASSIGN_OR_RETURN(const uint64_t llvm, option.Number(UINT32_MAX));
    ASSIGN_OR_RETURN(shape.format.indexed_version, ops::IndexedVersionOfRelease(llvm));
  } else if (name == "num-threads") {
    ASSIGN_OR_RETURN(job.request.options.threads, option.Number(kMostThreads));
  } else {
    Finding unknown(kUsage, "there is no option " + Quoted(name));
    unknown.remedy = "profvet/c.h lists the options.";
    return unknown;
  }
  return {};
}

}  // namespace

// With C linkage, these are the functions that profvet/c.h declares outside any namespace.
// In a namespace, g++ does not take the visibility from the declarations in c.h.
#pragma GCC visibility push(default)
extern "C" {

profvet_job* profvet_job_new() { return TryToMake<profvet_job>(); }

void profvet_job_free(profvet_job* job) { delete job; }

int profvet_job_add_path(profvet_job* job, const char* path, uint64_t weight) {
  return TryToChange(job, [&]() -> Status {
    RETURN_IF_ERROR(RequireInput(path, weight));
    job->paths.push_back({path, weight});
    return {};
  });
}

int profvet_job_add_bytes(profvet_job* job, const char* name, const void* bytes, size_t size,
                          uint64_t weight) {
  return TryToChange(job, [&]() -> Status {
    RETURN_IF_ERROR(RequireInput(name, weight));
    RETURN_IF_ERROR(RequireArray(bytes, size));
    const char* start = size > 0 ? static_cast<const char*>(bytes) : "";
    job->request.inputs.push_back({name, weight, job->bytes.emplace_back(start, size)});
    return {};
  });
}

int profvet_job_add_profile(profvet_job* job, const char* name, const profvet_profile* profile,
                            uint64_t weight) {
  return TryToChange(job, [&]() -> Status {
    RETURN_IF_ERROR(RequireInput(name, weight));
    if (profile == nullptr) return Status(Finding(kUsage, "the profile is NULL")).In(name);
    job->failure.out_of_memory = profile->failure.out_of_memory;
    if (profile->failure.any()) return profile->failure.status.In(name);
    job->request.trusted.inputs.push_back(merge::InputOf(name, profile->content));
    job->request.trusted.inputs.back().weight = weight;
    return {};
  });
}

int profvet_job_set(profvet_job* job, const char* option, const char* value) {
  return TryToChange(job, [&]() -> Status {
    if (option == nullptr || value == nullptr) {
      return Finding(kUsage, "an option or its value is NULL");
    }
    return SetOption({option, value}, *job);
  });
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace profvet::c_api
