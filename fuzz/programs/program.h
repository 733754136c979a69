// A generated program: a tree of steps that the player carries out. player/journal.h says what
// each action does, and docs/fuzz-programs.md gives the text form.

#ifndef PROFVET_FUZZ_PROGRAMS_PROGRAM_H_
#define PROFVET_FUZZ_PROGRAMS_PROGRAM_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "fuzz/harness/random.h"

namespace profvet::fuzz::programs {

// What is held against the truth.
enum class Check {
  kRuntime,  // The files that the profile runtime leaves.
  kRecover,  // The output of `profvet audit --recover`.
  kCollect,  // The output of `profvet collect`.
  kFdr,      // The logs and ring files of profvet's XRay logger.
};

// All that a run leaves to be judged lies in this folder.
inline constexpr char kKeptFolder[] = "kept";

struct Step {
  std::string action;
  int depth = 0;  // The deeper steps that follow it are its body.
  int module = 0;
  int function = 0;
  int calls = 0;
  int delay = 0;  // Microseconds.
  int signal = 0;
  bool small_stack = false;
};

struct Program {
  Check check = Check::kRuntime;
  std::string pattern;      // Of the profiles' names, without a folder and without %c.
  bool continuous = false;  // %c, or for the logger a ring file.
  bool in_namespaces = false;
  std::vector<Step> steps;

  std::string FilePattern() const;
  std::string Text() const;
};

Program GenerateProgram(Random& random, Check check, bool may_be_continuous);

// Takes out and simplifies steps for as long as `still_fails` accepts that.
Program ShrinkProgram(Program program, absl::FunctionRef<bool(const Program&)> still_fails);

}  // namespace profvet::fuzz::programs

#endif  // PROFVET_FUZZ_PROGRAMS_PROGRAM_H_
