// From branch samples to a sample profile, as llvm-profgen does it.
//
//   script --parse, unwind--> counters --count--> profile --finish--> profile

#ifndef PROFVET_SAMPLE_PROFGEN_PROFGEN_H_
#define PROFVET_SAMPLE_PROFGEN_PROFGEN_H_

#include <cstdint>
#include <string>

#include "sample/profgen/counting.h"
#include "sample/profgen/finishing.h"
#include "sample/profgen/script_reader.h"

namespace profvet::sample::profgen {

enum class InputKind { kScript, kRecording, kUnsymbolized, kProfile };

// What the addresses of an unsymbolized profile are measured from.
enum class AddressBase { kFirstCodePage, kFirstPage, kZero };

struct Job {
  InputKind kind = InputKind::kScript;
  std::string input;
  ProgramOptions program;
  ScriptOptions script;
  AddressBase base = AddressBase::kFirstCodePage;
  size_t unsymbolized_callers = SIZE_MAX;  // A further limit on the calls in a key.
  CountingOptions counting;
  FinishOptions finish;
  bool sizes_from_code = true;  // For the pre-inliner.
  bool list_symbols = false;
};

// These are filled in even if the job fails.
struct Remarks {
  std::string account;  // How much of the input was used, and why not the rest.
  Findings warnings{Findings::kUnlimited};
  Conflicts conflicts;
};

// Both fail, and say why, where the result would be empty.
Result<Profile> MakeProfile(const Job& job, Remarks& remarks);
// The input must not be a profile.
Result<std::string> MakeUnsymbolized(const Job& job, Remarks& remarks);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_PROFGEN_H_
