#include "audit/trace/system_calls.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "audit/trace/processor.h"

namespace profvet::audit {
namespace {

struct OpenArguments {
  int directory;
  uint64_t name;  // Its address.
  int flags;
};

std::optional<OpenArguments> AsOpen(const SystemCall& call) {
  const auto& words = call.arguments;
  if (call.number == kTraced.open_call) {
    return OpenArguments{AT_FDCWD, words[0], static_cast<int>(words[1])};
  }
  if (call.number != SYS_openat) return std::nullopt;
  return OpenArguments{static_cast<int>(words[0]), words[1], static_cast<int>(words[2])};
}

bool IsExchange(const SystemCall& call) {
  return call.number == SYS_renameat2 && (call.arguments[4] & RENAME_EXCHANGE) != 0;
}

std::optional<FileId> IdOfFile(Tid tid, const std::string& path) {
  return FileId::At(PrivateDevice(path).empty() ? path : PathToPrivateFile(tid, path).value_or(""));
}

// At Stop::kEmptying.
std::optional<FileId> FileThatIsEmptied(Tid tid, const AddressSpace& space,
                                        const SystemCall& call) {
  const auto& words = call.arguments;
  const auto named = [&](int directory, uint64_t name) {
    return IdOfFile(tid, ResolvePath(tid, directory, space.ReadString(tid, name)));
  };
  const auto descriptor = static_cast<int>(words[0]);
  if (call.number == SYS_openat2) {
    uint64_t flags = 0;  // The first field of its open_how.
    space.Read(tid, words[2], reinterpret_cast<char*>(&flags), sizeof flags);
    return (flags & (O_TRUNC | O_EXCL)) == O_TRUNC ? named(descriptor, words[1]) : std::nullopt;
  }
  if (call.number != SYS_ftruncate) return named(AT_FDCWD, words[0]);
  return FileId::At(ProcPath(tid, absl::StrCat("fd/", descriptor)));
}

}  // namespace

SystemCalls::SystemCalls(const TraceOptions& options, TracedProcesses& processes,
                         ProfileFiles& files)
    : options_(options),
      processes_(processes),
      files_(files),
      expectation_{ReadProcLink(getpid(), "cwd"),
                   std::string(absl::NullSafeStringView(getenv("LLVM_PROFILE_FILE")))} {}

AddressSpace& SystemCalls::SpaceOf(const TracedThread& thread) const {
  return *processes_.at(thread.process).space;
}

void SystemCalls::Emit(Tid pid, events::Payload payload) const {
  options_.sink({std::move(payload), static_cast<Pid>(pid)});
}

bool SystemCalls::AwaitsHiddenOpen(const TracedThread& thread) const {
  return thread.writer != nullptr && processes_.at(thread.process).has_own_filter;
}

bool SystemCalls::Follows(const TracedThread& thread) const {
  return (thread.watch() != nullptr ? !thread.watch()->skipping() : AwaitsHiddenOpen(thread)) ||
         thread.if_it_works || thread.may_lock_out || thread.fork_flags ||
         !FileToFlush(thread).empty();
}

std::string SystemCalls::FileToFlush(const TracedThread& thread) const {
  const bool is_due = thread.watch() == nullptr && processes_.at(thread.process).called_exit;
  return is_due ? SpaceOf(thread).inherited_write() : "";
}

std::string SystemCalls::FileAwaited(Tid tid, const TracedThread& thread,
                                     const SystemCall& call) const {
  if (std::string file = FileToEmpty(tid, thread, call); !file.empty()) return file;
  if (thread.watch() != nullptr) return thread.watch()->FileAwaited();
  return call.number == SYS_write ? FileToFlush(thread) : "";
}

std::string SystemCalls::FileHeld(const TracedThread& thread) const {
  if (thread.if_it_works && std::holds_alternative<events::Truncate>(*thread.if_it_works)) {
    return std::get<events::Truncate>(*thread.if_it_works).path;
  }
  if (thread.watch() != nullptr) return thread.watch()->FileHeld();
  return thread.call.number == SYS_write && !thread.call.result ? FileToFlush(thread) : "";
}

void SystemCalls::OnFilter(Tid tid, TracedThread& thread, Stop why) {
  const auto& arguments = thread.call.arguments;
  const auto descriptor = [&](int i) { return static_cast<int>(arguments[i]); };
  TracedProcess& process = processes_.at(thread.process);
  if (why == Stop::kOpen) {
    if (!thread.open_seen) OnOpen(tid, thread);
  } else if (why == Stop::kEmptying) {
    OnOtherEmptying(tid, thread);
  } else if (why == Stop::kRename) {
    OnRename(tid, thread, {AT_FDCWD, arguments[0]}, {AT_FDCWD, arguments[1]});
  } else if (why == Stop::kRenameAt) {
    OnRename(tid, thread, {descriptor(0), arguments[1]}, {descriptor(2), arguments[3]});
  } else if (why == Stop::kDeathSignal) {
    process.death_signal = arguments[1];
    Emit(thread.process, events::DeathSignal{arguments[1]});
  } else if (why == Stop::kAddFilter) {
    process.has_own_filter = true;
  } else {
    thread.may_lock_out = MayLockOutTracer(why, thread.call);
    if (thread.may_lock_out) process.space->BeforePossibleLockOut(tid);
  }
}

std::string SystemCalls::FileToEmpty(Tid tid, const TracedThread& thread,
                                     const SystemCall& call) const {
  const std::optional<OpenArguments> open = AsOpen(call);
  if (!open || (open->flags & O_TRUNC) == 0) return "";
  return ResolvePath(tid, open->directory, SpaceOf(thread).ReadString(tid, open->name));
}

void SystemCalls::OnOpen(Tid tid, TracedThread& thread) {
  const auto [directory, name_address, flags] = *AsOpen(thread.call);
  const TracedProcess& process = processes_.at(thread.process);
  std::string name = process.space->ReadString(tid, name_address);
  // `collect` must tell the empty file of an audited process from that of an outsider.
  if (IsCollected(name) && !process.space->Audited().empty()) {
    std::string path = ResolvePath(tid, directory, name);
    if (!files_.Has(path)) Emit(0, events::HandOver{std::move(path)});
  }
  if (!files_.empty()) OnEmptying(tid, thread, FileToEmpty(tid, thread, thread.call));
  if (directory != AT_FDCWD) return;
  // A signal has made the kernel start this open again.
  if (thread.watch() != nullptr && !thread.watch()->opened()) thread.watches.pop_back();
  std::unique_ptr<WriteWatch> watch = WriteWatch::Begin(
      {tid, std::move(name), flags, thread.writer, process.IsAlone() && thread.watches.empty()},
      process.space, files_, expectation_);
  if (watch != nullptr) thread.watches.push_back(std::move(watch));
}

void SystemCalls::OnEmptying(Tid tid, TracedThread& thread, const std::string& path) {
  if (!files_.Has(path)) return;
  const std::optional<FileId> id = IdOfFile(tid, path);
  if (!id && files_.HandOver(path)) return;
  AbandonMappingsOf(id, path);
  thread.if_it_works = events::Truncate{path};
}

// The next look at a file shows that it was emptied, unless it is mapped and has been filled again.
void SystemCalls::OnOtherEmptying(Tid tid, const TracedThread& thread) {
  if (files_.empty()) return;
  if (const auto id = FileThatIsEmptied(tid, SpaceOf(thread), thread.call))
    AbandonMappingsOf(id, "");
}

// Without %m, each module that starts empties the file and maps it. Those that had it mapped then
// count in its counters, and no look can tell whose counts are whose.
void SystemCalls::AbandonMappingsOf(std::optional<FileId> id, const std::string& path) {
  for (const auto& [pid, process] : processes_) {
    for (const auto& module : process.space->Audited()) {
      const CounterMapping* mapping = module->mapping.get();
      if (mapping == nullptr || (id ? mapping->id != id : mapping->path != path)) continue;
      process.space->ReadMappedCounts(*module);
      process.space->EmitUnobserved(
          *module, "its mapped file was emptied while in use; put %m in the profile's name");
      module->mapping = nullptr;
      module->is_opaque = true;  // Its own counters have been idle since it mapped the file.
    }
  }
}

void SystemCalls::OnRename(Tid tid, TracedThread& thread, std::pair<int, uint64_t> from,
                           std::pair<int, uint64_t> to) {
  if (files_.empty()) return;
  const auto resolve = [&](std::pair<int, uint64_t> name) {
    return ResolvePath(tid, name.first, SpaceOf(thread).ReadString(tid, name.second),
                       LastLink::kKeep);
  };
  thread.if_it_works = events::Rename{resolve(from), resolve(to)};
}

void SystemCalls::OnCall(Tid tid, TracedThread& thread, const SystemCall& call) {
  if (call.result) {
    thread.call.result = call.result;
  } else {
    thread.call = call;
  }
  if (std::exchange(thread.may_lock_out, false)) SpaceOf(thread).AfterPossibleLockOut(tid);
  thread.open_seen = false;
  thread.fork_flags.reset();
  if (!call.result && thread.watch() == nullptr && AwaitsHiddenOpen(thread)) {
    thread.open_seen = AsOpen(call).has_value();
    if (thread.open_seen) OnOpen(tid, thread);
    return;
  }
  if (const auto event = std::exchange(thread.if_it_works, std::nullopt);
      event && call.result.value_or(-1) >= 0) {
    const auto* rename = std::get_if<events::Rename>(&*event);
    if (rename == nullptr) {
      Emit(thread.process, *event);
    } else if (IsExchange(thread.call)) {
      files_.Exchange(thread.process, rename->path, rename->to);
    } else {
      files_.Rename(thread.process, rename->path, rename->to);
    }
  }
  WriteWatch* watch = thread.watch();
  if (watch == nullptr) return;
  const bool was_open = watch->opened();
  const bool goes_on =
      call.result ? watch->OnExit(thread.call, *call.result) : watch->OnEntry(call);
  // From here on, a file that a signal handler opens is not the writer's.
  if (!was_open && (watch->opened() || !goes_on)) thread.writer = nullptr;
  if (!goes_on) thread.watches.pop_back();
}

}  // namespace profvet::audit
