// The text that `perf script --show-mmap-events -F [pid,]ip,brstack` prints.
//
//   PERF_RECORD_MMAP2 77/77: [0x401000(0x1000) @ 0x1000 fe:00 1097 0]: r-xp /dir/app
//      77   4011a0 0x4011c4/0x4011a0/P/-/-/0  0x4012f1/0x401160/P/-/-/0
//
// With stacks, a sample takes several lines: the pid if any, a line for each frame, the branches.
// A decimal number from column 0 before a sample says how often it was seen.

#ifndef PROFVET_SAMPLE_PROFGEN_SCRIPT_H_
#define PROFVET_SAMPLE_PROFGEN_SCRIPT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "base/bytes.h"

namespace profvet::sample::profgen {

struct Mapping {
  int64_t pid = 0;
  uint64_t address = 0;
  uint64_t size = 0;
  uint64_t offset = 0;  // In the file.
  bool executable = false;
  std::string build_id;  // Raw bytes; empty unless perf recorded it.
  std::string path;

  bool operator==(const Mapping&) const = default;
};

struct Branch {
  uint64_t from = 0;
  uint64_t to = 0;

  bool operator==(const Branch&) const = default;
};

// Addresses are those of the process.
struct RawSample {
  uint64_t repeats = 1;
  std::optional<int64_t> pid;
  bool damaged = false;          // If so, the lists are incomplete.
  std::vector<uint64_t> stack;   // The instruction pointer, then return addresses.
  std::vector<Branch> branches;  // Newest first.
};

class ScriptListener {
 public:
  virtual ~ScriptListener() = default;

  virtual void OnMapping(const Mapping& mapping) = 0;
  virtual void OnSample(const RawSample& sample) = 0;
  // `line` counts from 1 in the text that is being parsed.
  virtual void OnDamage(uint64_t line, std::string message) = 0;
};

// `text` is whole samples. It must end in a line feed, with kScanPadding readable bytes after that.
// Gives the number of lines.
uint64_t ParseScript(Bytes text, bool with_stacks, ScriptListener& listener);

// Whether most of the first samples have stacks. Absent if `text` has no branches.
std::optional<bool> HasStacks(Bytes text);

// The mappings that ParseScript reports for `text`, at a small part of its cost.
std::vector<Mapping> MappingsIn(Bytes text);

// The length of the longest start of `text` that splits no sample, or failing that no line.
size_t WholeSamplesIn(Bytes text);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_SCRIPT_H_
