// How diff and explain spell the parts of a profile.

#ifndef PROFVET_INSTR_CHECK_VOCABULARY_H_
#define PROFVET_INSTR_CHECK_VOCABULARY_H_

#include <string>

#include "format/raw.h"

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

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_VOCABULARY_H_
