// How findings, diff and explain spell the parts of a profile.

#ifndef PROFVET_INSTR_CHECK_VOCABULARY_H_
#define PROFVET_INSTR_CHECK_VOCABULARY_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "format/raw.h"
#include "format/releases.h"

namespace profvet::check {

inline constexpr const char* kValueKindNames[format::kValueKinds] = {"call target", "memop size",
                                                                     "vtable"};

// "IR level, entry block first"
inline std::string DescribeFlags(uint64_t flags) {
  constexpr std::pair<uint64_t, const char*> kNames[] = {
      {format::kContextSensitive, "context-sensitive"},
      {format::kEntryFirst, "entry block first"},
      {format::kLoopEntries, "loop entries"},
      {format::kDebugInfoCorrelated, "records in debug info"},
      {format::kOneByteCounters, "one-byte counters"},
      {format::kFunctionEntryOnly, "function entries only"},
      {format::kMemProf, "MemProf"},
      {format::kTemporal, "temporal"},
  };
  std::string text = (flags & format::kIrLevel) != 0 ? "IR level" : "front end";
  for (const auto& [flag, name] : kNames) {
    if ((flags & flag) != 0) text.append(", ").append(name);
  }
  return text;
}

// "LLVM 14 to 17": the releases whose raw version passes the test.
inline std::string ReleasesWhere(absl::FunctionRef<bool(uint32_t)> raw_version_fits) {
  std::vector<uint32_t> releases;
  for (const format::Release& release : format::kReleases) {
    if (raw_version_fits(release.raw)) releases.push_back(release.llvm);
  }
  if (releases.empty()) return absl::StrCat("a release before LLVM ", format::kOldestRelease.llvm);
  if (releases.size() == 1) return absl::StrCat("LLVM ", releases[0]);
  return absl::StrCat("LLVM ", releases.front(), " to ", releases.back());
}

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_VOCABULARY_H_
