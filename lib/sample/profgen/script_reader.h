// Reads a whole script on all processors. Its memory does not grow with the length of the script,
// and nothing in the result depends on the number of threads.

#ifndef PROFVET_SAMPLE_PROFGEN_SCRIPT_READER_H_
#define PROFVET_SAMPLE_PROFGEN_SCRIPT_READER_H_

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "base/status.h"
#include "sample/profgen/address_spaces.h"
#include "sample/profgen/script_pieces.h"
#include "sample/profgen/unwinder.h"

namespace profvet::sample::profgen {

struct ScriptOptions {
  std::optional<int64_t> only_pid;
  bool ignore_stacks = false;
  unsigned threads = 1;
  size_t piece_size = kScriptPieceSize;
  // When the unwinders together hold more steps than this, they hand them on.
  size_t most_steps = size_t{1} << 20;
  // Other work, which one of the threads does before it joins in.
  std::function<void()> meanwhile;
  // Is told of each mapping, in order.
  std::function<void(const Mapping&)> on_mapping;
};

struct ScriptReport {
  // How many names or pids are kept for messages.
  static constexpr size_t kExamples = 5;

  uint64_t samples(Fate fate) const { return by_fate[static_cast<size_t>(fate)]; }
  uint64_t all_samples() const;

  std::array<uint64_t, kFates> by_fate{};
  Fit fit;
  Findings damage;
  bool program_is_mapped = false;
  std::optional<Mapping> other_build;   // The first.
  std::optional<Mapping> without_code;  // The first of the program that holds none of its code.
  std::set<int64_t> other_pids;         // That mapped the program.
  std::set<std::string> other_files;    // The first that were mapped.
};

// Is called by one thread at a time. `contexts` is the same each time.
using UnwoundSink = std::function<void(const Unwound& unwound, bool contexts)>;

// `path` names the script in findings.
Result<ScriptReport> ReadScript(ByteSource source, const std::string& path, const Image& image,
                                const Code& code, const ScriptOptions& options,
                                const UnwoundSink& sink);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_SCRIPT_READER_H_
