#include "tests/recorder/sampler.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace profvet::recorder {
namespace {

constexpr size_t kDeepestStack = 127;  // As kernel.perf_event_max_stack.

void OpenScript(std::ofstream& script, const std::string& path) {
  if (path.empty()) return;
  script.open(path);
  if (!script) throw std::runtime_error("cannot write to " + path);
}

void CloseScript(std::ofstream& script, const std::string& path) {
  if (path.empty()) return;
  script.close();
  if (!script) throw std::runtime_error("cannot write to " + path);
}

}  // namespace

Sampler::Sampler(const SamplerOptions& options) : options_(options), until_sample_(options.depth) {
  OpenScript(branches_, options.branches_path);
  OpenScript(hybrid_, options.hybrid_path);
}

void Sampler::AddMapping(pid_t pid, const Mapping& mapping) {
  const std::string line =
      absl::StrFormat("PERF_RECORD_MMAP2 %d/%d: [%#x(%#x) @ %#x 00:00 0 0]: r-xp %s\n", pid, pid,
                      mapping.start, mapping.end - mapping.start, mapping.offset, mapping.path);
  branches_ << line;
  hybrid_ << line;
}

void Sampler::AddBranch(uint64_t from, uint64_t to) {
  latest_.emplace_front(from, to);
  if (latest_.size() > options_.depth) latest_.pop_back();
  if (--until_sample_ > 0) return;
  WriteSample(options_.depth);
  until_sample_ = options_.period;
}

void Sampler::WriteSample(uint64_t branch_count) {
  std::string branches;
  for (size_t i = 0; i < branch_count; ++i) {
    absl::StrAppend(&branches, " 0x", absl::Hex(latest_[i].first), "/0x",
                    absl::Hex(latest_[i].second), "/P/-/-/0 ");
  }
  const absl::Hex leaf(latest_[0].second, absl::kSpacePad16);
  branches_ << absl::StrCat(" ", leaf, branches, "\n");
  std::string frames = absl::StrCat("\n\t", leaf, "\n");
  for (size_t i = 1; i <= stack.size() && i < kDeepestStack; ++i) {
    const uint64_t address = stack[stack.size() - i].return_address;
    absl::StrAppend(&frames, "\t", absl::Hex(address, absl::kSpacePad16), "\n");
  }
  hybrid_ << frames << branches << "\n";
}

void Sampler::Finish() {
  const bool sampled = latest_.size() == options_.depth;
  const uint64_t left = sampled ? options_.period - until_sample_ : latest_.size();
  // The newest branch of the sample before is where the first of the remaining ranges starts.
  if (left > 0) WriteSample(std::min<uint64_t>(left + 1, latest_.size()));
  CloseScript(branches_, options_.branches_path);
  CloseScript(hybrid_, options_.hybrid_path);
}

}  // namespace profvet::recorder
