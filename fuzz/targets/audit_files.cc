// Property: whatever a tree of processes does with its modules and files, the tracer reports just
// the events that docs/event-log.md describes, field for field. The processes are real and take
// turns; `profvet fuzz --check=recover` plays the races, with a real runtime.

#include <sys/mount.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "audit/report/event_log.h"
#include "audit/trace/tracer.h"
#include "base/threshold.h"
#include "fuzz/harness/capabilities.h"
#include "fuzz/harness/in_child.h"
#include "fuzz/harness/namespaces.h"
#include "fuzz/staged/stage.h"

namespace profvet::fuzz::audit_files {
namespace {

using audit::Event;

// Whoever runs the fuzzer, the run can then mount and chroot, and can lock its tracer out.
void EnterRoot(const std::string& root) {
  EnterOwnNamespaces(0);
  Require(mount("none", root.c_str(), "tmpfs", 0, nullptr) == 0 && chdir(root.c_str()) == 0,
          "the run has a file system of its own");
  DropCapability(CAP_SYS_PTRACE);
  Require(!HasCapability(CAP_SYS_PTRACE), "the tracer can give up a capability");
}

// Replaces what the kernel chooses: pids, and the devices of private files.
Event Normalised(Event event, std::map<audit::Pid, audit::Pid>& pids) {
  const auto number = [&](audit::Pid& pid) { pid = pids.emplace(pid, pids.size()).first->second; };
  const auto rename = [](std::string& text) {
    const size_t at = text.find("[0:");
    if (at != text.npos) text.replace(at, text.find(']', at) + 1 - at, staged::kPrivate);
  };
  number(event.pid);
  std::visit(
      [&](auto& it) {
        if constexpr (requires { it.parent; }) number(it.parent);
        if constexpr (requires { it.load; }) number(it.load.parent);
        if constexpr (requires { it.path; }) rename(it.path);
        if constexpr (requires { it.to; }) rename(it.to);
        if constexpr (requires { it.reason; }) rename(it.reason);
      },
      event.payload);
  return event;
}

void Compare(const std::vector<Event>& seen, const std::vector<staged::Expected>& expected) {
  size_t next = 0;
  const auto fail = [&](const std::string& wanted) {
    std::string details;
    for (size_t i = next - std::min<size_t>(next, 8); i < std::min(next + 3, seen.size()); ++i) {
      absl::StrAppend(&details, i == next ? "--- got\n" : "", audit::EncodeEvent(seen[i]));
    }
    Violated("the events are those of the model", absl::StrCat(details, "--- expected\n", wanted));
  };
  for (const auto& [event, is_optional] : expected) {
    if (next < seen.size() && seen[next] == event) {
      ++next;
    } else if (!is_optional) {
      fail(audit::EncodeEvent(event));
    }
  }
  if (next < seen.size()) fail("no more");
}

void PlayInChild(Random& random, const std::string& folder, const MemoryFile& /*messages*/) {
  const std::string root = std::filesystem::canonical(folder);
  EnterRoot(root);
  // Inputs this short would mostly get low thresholds, under which files are forgotten at once.
  threshold_cap = random.OneIn(5) ? random.Between(1, 3) : SIZE_MAX;
  const std::string pattern = random.OneIn(4) ? "" : staged::PickPattern(random);
  setenv("LLVM_PROFILE_FILE", pattern.c_str(), 1);
  const staged::Stage stage(random, root, pattern);

  audit::ImageCache images;
  std::map<audit::Pid, audit::Pid> pids = {{0, 0}};
  std::vector<Event> seen;
  std::string functions;
  const auto sink = [&](const Event& event) {
    seen.push_back(Normalised(event, pids));
    const auto* load = std::get_if<audit::events::Load>(&event.payload);
    if (load == nullptr) return;
    functions += staged::DescribeFunctions(images.CounterMapOf(*load).get());
    functions += staged::DescribeFunctions(audit::ImageCache().CounterMapOf(*load).get());
  };
  RequireOk(audit::Trace({{stage.program()}, sink, [](const auto&) {}}, images), "a run is traced");
  Compare(seen, stage.expected());
  RequireSame(functions, stage.functions(), "each module has its own functions");
}

void Check(Bytes input) { CheckInChild(input, PlayInChild); }

const Registration kTarget({
    .name = "audit_files",
    .covers = "lib/audit/trace/",
    .run = Check,
    .generate = GenerateSeed,
    .largest_input = 8,
});

}  // namespace
}  // namespace profvet::fuzz::audit_files
