// The public C++ interface of profvet: read, merge and check instrumentation profiles.
//
// This header is stable: later releases add to it, and change nothing in it. It needs C++17, and
// the CMake target profvet::library. The functions print nothing, report bad input in their results
// rather than by exceptions, and may be called from several threads.

#ifndef PROFVET_PROFVET_H_
#define PROFVET_PROFVET_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace profvet::api {

enum class Severity { kNote, kWarning, kError };

struct Finding {
  std::string rule;  // A name that `profvet rules` lists.
  Severity severity = Severity::kError;
  std::string message;
  std::string file;                // Empty if it is about no one file.
  std::optional<uint64_t> offset;  // In that file.
  std::string function;
  uint64_t count = 1;  // How many like findings this one stands for.
};

struct Outcome {
  bool ok = false;
  std::vector<Finding> findings;  // At least one, unless `ok`.
};

struct Function {
  std::string name;  // As the profile spells it, which may be any bytes.
  uint64_t hash = 0;
  std::vector<uint64_t> counters;
};

struct Profile : Outcome {
  std::vector<Function> functions;  // In file order. Empty unless `ok`.
};

// Reads a raw, indexed or text profile.
Profile Read(const std::string& path);

struct MergeOptions {
  bool sparse = false;   // Leave out functions that never ran.
  bool salvage = false;  // Merge what can be proved of a damaged input, rather than fail.
  // With `salvage`: fail if a larger percentage of the counts is or may be lost.
  double max_loss = 100;
  unsigned threads = 0;  // 0 for one on each processor.
};

// Merges files, and folders of them, into an indexed profile. Unless `ok`, `output` is untouched.
Outcome Merge(const std::vector<std::string>& paths, const std::string& output,
              const MergeOptions& options = {});

// Tests the invariants of files, and folders of them, each alone and against the others. It is
// `ok` if no finding is an error.
Outcome Check(const std::vector<std::string>& paths);

}  // namespace profvet::api

#endif  // PROFVET_PROFVET_H_
