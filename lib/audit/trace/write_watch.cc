#include "audit/trace/write_watch.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "audit/ledger/wording.h"
#include "audit/trace/call_stack.h"
#include "instr/io/raw_table.h"
#include "instr/io/raw_values.h"

namespace profvet::audit {
namespace {

// The runtime reaches its first write in far fewer.
constexpr int kMostCallsBeforeWrite = 64;

bool MatchesPattern(const std::string& name, absl::string_view pattern) {
  std::string glob;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] == '%') {
      i = std::min(pattern.find_first_not_of("0123456789", i + 1), pattern.size());
      glob += '*';
    } else {
      absl::StrAppend(&glob, "\\", pattern.substr(i, 1));
    }
  }
  return fnmatch(pattern.empty() ? "default*.profraw" : glob.c_str(), name.c_str(), 0) == 0;
}

bool IsWriteCall(const SystemCall& call) {
  return call.number == SYS_write || call.number == SYS_writev;
}

// The kernel's own codes for a call that it will run again after a signal.
bool WillRestart(int64_t result) { return result <= -512 && result >= -516; }

// A signal that is blocked on its way in is sent anew. That would put a real-time signal behind
// later ones, and would let a signal of job control cancel a later one of the opposite kind.
bool CanWait(int signal) {
  constexpr int kFirstRealTime = 32;  // SIGRTMIN leaves out those that the C library uses.
  const bool controls_job = signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN ||
                            signal == SIGTTOU || signal == SIGCONT;
  return signal != 0 && signal < kFirstRealTime && !controls_job && signal != SIGTRAP &&
         !IsCrash(signal);
}

// As a reader of the file would, if it had the records of the correlated profiles.
Status CheckProfiles(Bytes file) {
  ASSIGN_OR_RETURN(std::optional<instr::RawSegment> segment, instr::RawSegment::Open(file));
  while (segment) {
    RETURN_IF_ERROR(segment->CheckComplete());
    instr::RawValues values;
    values.end = segment->sections().values_offset;
    if (!segment->IsCorrelated()) {
      ASSIGN_OR_RETURN(const instr::RawTable table, instr::ResolveRawTable(*segment));
      RETURN_IF_ERROR(instr::ReadRawValues(*segment, table, values));
    }
    ASSIGN_OR_RETURN(segment, segment->Next(values.end));
  }
  return {};
}

}  // namespace

WriteWatch::WriteWatch(Opening opening, std::shared_ptr<AddressSpace> space, ProfileFiles& files,
                       const Expectation& expectation)
    : opening_(std::move(opening)),
      space_(std::move(space)),
      files_(files),
      expectation_(expectation) {}

std::unique_ptr<WriteWatch> WriteWatch::Begin(Opening opening, std::shared_ptr<AddressSpace> space,
                                              ProfileFiles& files, const Expectation& expectation) {
  const int flags = opening.flags;
  const bool appends = (flags & O_ACCMODE) == O_WRONLY && (flags & O_APPEND) != 0;
  if ((flags & O_CLOEXEC) != 0 || (!appends && (flags & O_ACCMODE) != O_RDWR)) return nullptr;

  auto watch =
      std::make_unique<WriteWatch>(std::move(opening), std::move(space), files, expectation);
  const Opening& open = watch->opening_;
  if (open.writer != nullptr) {
    watch->candidates_ = {open.writer};
    watch->is_profile_ = true;
  } else {
    // No breakpoint sees continuous mode start, or a stripped module write.
    const auto audited = watch->space_->Audited();
    watch->is_profile_ = absl::EndsWith(open.name, ".profraw") ||
                         std::ranges::any_of(audited, [&](const auto& module) {
                           return MatchesPattern(open.name, module->pattern);
                         });
    for (const auto& module : audited) {
      if (module->mapping != nullptr) continue;
      if (watch->is_profile_ || module->image->stripped) watch->candidates_.push_back(module);
    }
  }
  if (watch->candidates_.empty()) return nullptr;
  if (watch->candidates_.size() == 1) watch->module_ = watch->candidates_[0];
  watch->path_ = ResolvePath(open.tid, AT_FDCWD, open.name);
  watch->under_way_ = std::make_shared<std::string>(watch->path_);
  for (const auto& module : watch->candidates_) {
    Look look = watch->space_->LookAt(open.tid, *module);
    watch->at_open_ = look.memory.value_or(Counts());
    if (open.alone && watch->module_ != nullptr) watch->memory_ = look.memory;
    if (watch->is_profile_) {
      if (!module->write_under_way.expired()) watch->space_->EmitOverlap(*module);
      module->write_under_way = watch->under_way_;
      watch->space_->Emit(module->id(), events::Open{watch->path_, std::move(look)});
    } else {
      watch->space_->Emit(module->id(), events::Snapshot{std::move(look)});
    }
  }
  return watch;
}

bool WriteWatch::appends() const { return (opening_.flags & O_APPEND) != 0; }

std::string WriteWatch::FileHeld() const {
  // Continuous mode empties the file, and then has to write it and map it before the next does.
  const bool starts_over = is_profile_ && (opening_.flags & O_TRUNC) != 0;
  return merging_ || skipping_ || changing_file_ || starts_over ? path_ : "";
}

bool WriteWatch::OnEntry(const SystemCall& call) {
  const bool on_file = opened() && call.arguments[0] == static_cast<uint64_t>(fd_);
  const bool truncates = on_file && call.number == SYS_ftruncate;
  on_file || call.number == SYS_munmap ? EndMerge(truncates) : Interrupt();
  changing_file_ = asked_for_lock_ && (truncates || (on_file && IsWriteCall(call)));
  // Signal handlers can make any number of calls while the runtime waits for the lock.
  const bool is_certain = tried_to_write_ || (opening_.writer != nullptr && opened()) ||
                          (is_profile_ && asked_for_lock_) || call.number == SYS_rt_sigreturn;
  if (!is_certain && ++calls_seen_ > kMostCallsBeforeWrite) return false;
  if (!on_file) return true;
  if (IsWriteCall(call) && !tried_to_write_) return OnFirstWrite(call);
  if (call.number == SYS_fcntl && call.arguments[1] == F_SETLKW) asked_for_lock_ = true;
  truncated_ |= truncates;
  if (call.number == SYS_close) {
    Conclude(std::nullopt);
    return false;
  }
  flock lock{};
  if (call.number == SYS_fcntl && (call.arguments[1] == F_SETLKW || call.arguments[1] == F_SETLK) &&
      space_->Read(opening_.tid, call.arguments[2], reinterpret_cast<char*>(&lock), sizeof lock) &&
      lock.l_type == F_UNLCK) {
    Conclude(std::nullopt);  // Older releases unlock before they map, so the watch goes on.
  }
  return true;
}

bool WriteWatch::OnExit(const SystemCall& call, int64_t result) {
  changing_file_ = false;
  if (WillRestart(result)) return true;
  if (!opened()) return calls_seen_ > 0 || OnOpened(result);
  const auto& arguments = call.arguments;
  if (call.number == SYS_mmap && static_cast<int>(arguments[4]) == fd_ && result > 0) {
    if ((arguments[2] & PROT_WRITE) != 0 && (arguments[3] & MAP_SHARED) != 0) {
      OnMapped();
      return false;
    }
    if (!before_) return true;
    // The lock does not keep out other threads, and it is gone once one of them closes the file.
    if (std::optional<StoredProfile> now = ReadFileAt(0)) before_ = std::move(now);
    if (!before_->header) return true;  // No runtime merges this, and it may be the program's own.
    BeginMerge();
    merging_ = true;
  }
  if (arguments[0] != static_cast<uint64_t>(fd_)) return true;
  if (call.number == SYS_fcntl && arguments[1] == F_SETLKW && !before_) return OnLocked();
  if (IsWriteCall(call) && result < 0) error_ = static_cast<int>(-result);
  if (IsWriteCall(call) && result > 0) {
    if (written_ == 0 && appends()) start_ = Position() - result;
    written_ += result;
  }
  return true;
}

bool WriteWatch::OnOpened(int64_t result) {
  if (result < 0) {
    error_ = static_cast<int>(-result);
    if (is_profile_) Emit(WriteEvent(WriteOutcome::kOpenFailed));
    return false;
  }
  fd_ = static_cast<int>(result);
  const std::string link = absl::StrCat("fd/", fd_);
  const std::optional<FoundFile> file = FoundFile::At(ProcPath(opening_.tid, link));
  if (!file) {
    LoseSight();
    return false;
  }
  id_ = FileId::Of(file->status);
  // A link that led nowhere until this open is not the file's name.
  struct stat named = {};
  if ((lstat(path_.c_str(), &named) != 0 || FileId::Of(named) != id_) && !IsCollected(path_)) {
    path_ = NameOfFile(opening_.tid, ReadProcLink(opening_.tid, link), id_);
  }
  if (file->status.st_size == 0) files_.HandOver(path_);  // An earlier file had the same name.
  return true;
}

void WriteWatch::LoseSight() {
  if (!is_profile_) return;
  for (const auto& module : candidates_) {
    space_->EmitUnobserved(*module, "cannot read back " + path_);
    module->is_opaque |= !appends();
  }
}

// No descriptor is kept between two looks, since any number of processes can be writing at once.
Descriptor WriteWatch::OpenFile() const {
  for (const std::string& path : {ProcPath(opening_.tid, absl::StrCat("fd/", fd_)), path_}) {
    Descriptor file = OpenToInspect(path, O_RDONLY);
    struct stat status = {};
    if (fstat(file.get(), &status) == 0 && FileId::Of(status) == id_) return file;
  }
  return Descriptor();
}

std::optional<StoredProfile> WriteWatch::ReadFileAt(uint64_t start) const {
  const Descriptor file = OpenFile();
  if (!file.valid()) return std::nullopt;
  return StoredProfile::Read(file.get(), start);
}

bool WriteWatch::OnLocked() {
  before_ = ReadFileAt(0);
  if (!before_) LoseSight();
  if (!before_ || !before_->header) return before_.has_value();
  if (!IsPlainRewrite() || !space_->StopAtClose(opening_.tid, true)) return true;
  BeginMerge();
  skipping_ = skipped_ = tried_to_write_ = truncated_ = true;
  files_.Add(path_, id_, module_->image->counter_map);
  return true;
}

// Most writes replace a pool file of their own with one of the same size. Reading that back says
// all there is to say, and the twenty system calls on the way would cost more than the rest of the
// audit. Another thread could lift the breakpoint that ends the skip, so there must be none.
bool WriteWatch::IsPlainRewrite() const {
  if (opening_.writer == nullptr || !opening_.alone) return false;
  const CounterMap& map = module_->map();
  rlimit limit{};
  return !map.has_value_sites && before_->counts &&
         before_->header->num_counters == map.num_counters() &&
         before_->header->names_size == map.names.size &&
         prlimit(opening_.tid, RLIMIT_FSIZE, nullptr, &limit) == 0 &&
         limit.rlim_cur == RLIM_INFINITY;
}

void WriteWatch::OnClosing() {
  if (!std::exchange(skipping_, false)) return;
  space_->StopAtClose(opening_.tid, false);
  EndMerge(false);
}

void WriteWatch::BeginMerge() {
  EndMerge(false);
  for (const auto& module : candidates_) {
    std::optional<Counts> amount = before_->CountsFor(module->map());
    if (!amount || amount->empty() || before_->header->names_size != module->map().names.size) {
      continue;
    }
    space_->Settle(opening_.tid, *module);
    Counts base =
        memory_ ? *memory_ : space_->TryToLookAt(opening_.tid, *module).memory.value_or(Counts());
    if (module->map().counter_size() == 1) amount = Excess(*amount, Sum(base, module->unearned));
    module->change = {this, std::move(base), *std::move(amount)};
  }
}

// The runtime truncates the file once it has merged it. Before any other call, it may have refused.
void WriteWatch::EndMerge(bool is_complete) {
  merging_ = false;
  const auto is_merging = [&](const auto& it) { return it->change && it->change->maker == this; };
  is_complete &= std::ranges::count_if(candidates_, is_merging) == 1;
  for (const auto& module : candidates_) {
    if (!is_merging(module)) continue;
    module->change->interrupted = false;
    if (is_complete) module->unearned = Sum(module->unearned, module->change->amount);
    is_complete ? module->change.reset() : space_->Settle(opening_.tid, *module);
  }
}

void WriteWatch::Interrupt() {
  merging_ = false;
  for (const auto& module : candidates_) {
    if (module->change && module->change->maker == this) module->change->interrupted = true;
  }
}

void WriteWatch::OnSignal(int signal) {
  memory_.reset();
  if (!std::exchange(skipping_, false)) return Interrupt();
  // The thread may be anywhere in the merge, so the signal has to wait for its next system call.
  space_->StopAtClose(opening_.tid, false);
  merging_ = true;
  if (!CanWait(signal)) Interrupt();
}

bool WriteWatch::OnFirstWrite(const SystemCall& call) {
  iovec piece{reinterpret_cast<void*>(call.arguments[1]), call.arguments[2]};
  if (call.number == SYS_writev) {
    // musl sends what it has buffered, which starts with the header, as the first piece.
    space_->Read(opening_.tid, call.arguments[1], reinterpret_cast<char*>(&piece), sizeof piece);
  }
  std::string head(
      std::min<size_t>(piece.iov_len, format::RawHeaderSize(format::kNewestRawVersion)), '\0');
  space_->Read(opening_.tid, reinterpret_cast<uint64_t>(piece.iov_base), head.data(), head.size());
  const Result<instr::RawSegment> segment = instr::RawSegment::Open(head);
  if (segment.ok()) Identify(segment->header());
  if (!segment.ok() || module_ == nullptr) {
    if (opening_.writer != nullptr) LoseSight();  // It is a profile, of a kind that we cannot read.
    return false;
  }
  tried_to_write_ = true;
  Announce();
  // From now on another process that empties the file destroys counts.
  files_.Add(path_, id_, appends() ? nullptr : module_->image->counter_map);
  return true;
}

void WriteWatch::Announce() {
  if (!std::exchange(is_profile_, true)) space_->Emit(module_->id(), events::Open{path_});
}

void WriteWatch::Identify(const format::RawHeader& header) {
  if (opening_.writer != nullptr) return;
  module_ = nullptr;
  for (const auto& module : candidates_) {
    const CounterMap& map = module->map();
    if (header.num_counters != map.num_counters()) continue;
    if (header.names_delta == module->bias + map.names.address) {
      module_ = module;
      return;
    }
    if (module_ == nullptr && header.names_size == map.names.size) module_ = module;
  }
}

events::Write WriteWatch::WriteEvent(WriteOutcome outcome) const {
  return {.path = path_,
          .outcome = outcome,
          .appended = appends(),
          .error = static_cast<uint64_t>(error_)};
}

void WriteWatch::Emit(events::Write write) const {
  space_->Emit(module_ != nullptr ? module_->id() : 0, std::move(write));
}

void WriteWatch::OnDeath(int signal) {
  if (opened() || signal != 0) return Conclude(signal);
  error_ = EINTR;
  if (is_profile_) Emit(WriteEvent(WriteOutcome::kOpenFailed));
}

void WriteWatch::Conclude(std::optional<int> fatal_signal) {
  if (std::exchange(concluded_, true)) return;
  under_way_ = nullptr;
  const bool changed = written_ != 0 || truncated_;
  if (!is_profile_ || (!fatal_signal && !tried_to_write_ && !before_)) return;

  events::Write event = WriteEvent(fatal_signal       ? WriteOutcome::kInterrupted
                                   : !tried_to_write_ ? WriteOutcome::kRefused
                                   : error_ != 0      ? WriteOutcome::kFailed
                                                      : WriteOutcome::kWritten);
  event.signal = fatal_signal.value_or(0);
  if (module_ != nullptr && (changed || (tried_to_write_ && before_))) {
    if (!ReadBack(event)) return LoseSight();
    if (skipped_ && event.outcome == WriteOutcome::kWritten && event.after == event.before &&
        (module_->map().counter_size() == 1 ? !Covers(event.after.value_or(Counts()), at_open_)
                                            : !at_open_.empty())) {
      event.outcome = WriteOutcome::kRefused;  // The runtime compares more than the sizes.
    }
    if (!Explains(event)) {
      space_->EmitUnobserved(*module_, path_ + " gained counts that the writer did not have");
      event.after.reset();
    }
    const Counts merged = event.before.value_or(Counts());
    if (!merged.empty() &&
        (Covers(module_->unearned, merged) || module_->map().counter_size() == 1) &&
        (event.outcome == WriteOutcome::kWritten ||
         (event.outcome == WriteOutcome::kFailed && event.after))) {
      event.effect = WriteEffect::kMerged;
      module_->unearned = Excess(module_->unearned, merged);
    }
    if (!fatal_signal) space_->InspectForDamage(opening_.tid, *module_);
  }
  Emit(std::move(event));
}

// The ledger takes all that the file has gained for the writer's, so it must have seen that much.
bool WriteWatch::Explains(const events::Write& event) const {
  if (!event.before || !event.after || module_->map().counter_size() == 1) return true;
  const Counts gained = Excess(*event.after, *event.before);
  if (memory_ && Covers(*memory_, gained)) return true;
  const Look look = space_->TryToLookAt(opening_.tid, *module_);
  if (look.memory) space_->Emit(module_->id(), events::Snapshot{look});
  return !look.memory || Covers(*look.memory, gained);
}

bool WriteWatch::ReadBack(events::Write& event) {
  const std::optional<StoredProfile> stored = ReadFileAt(start_);
  if (!stored) return false;
  const StoredProfile& after = *stored;
  event.before = before_ ? before_->CountsFor(module_->map()) : Counts();
  if (before_) event.build_id = before_->build_id;
  event.after = after.CountsFor(module_->map());
  event.offset = after.counters_offset;
  event.size = after.file_size;
  if (appends() && (Position() != start_ + written_ || after.file_size < start_ + written_)) {
    event.outcome = WriteOutcome::kInterleaved;
    event.damaged = after.file_size != 0;
  } else if (event.outcome != WriteOutcome::kWritten || !event.after) {
    // What follows an append is a later writer's, which may not have finished.
    const uint64_t end = appends() ? start_ + written_ : UINT64_MAX;
    event.damaged = after.file_size != 0 && !FileIsReadableUpTo(end);
  }
  if (event.damaged || event.outcome == WriteOutcome::kInterleaved) event.after.reset();
  NoteMisplacement(event);
  return true;
}

void WriteWatch::OnMapped() {
  Descriptor file = OpenFile();
  if (!file.valid()) return LoseSight();
  const StoredProfile now = StoredProfile::Read(file.get(), 0);
  if (!now.header) return LoseSight();
  if (!tried_to_write_) Identify(*now.header);
  if (module_ == nullptr) return;
  Announce();
  events::Write event = WriteEvent(WriteOutcome::kWritten);
  event.effect = WriteEffect::kMapped;
  event.after = now.CountsFor(module_->map());
  event.before = written_ != 0 && !concluded_ ? Counts() : event.after;
  event.build_id = now.build_id;
  event.offset = now.counters_offset;
  event.size = now.file_size;
  event.damaged = module_->map().has_value_sites && !FileIsReadableUpTo(UINT64_MAX);
  NoteMisplacement(event);
  files_.Add(path_, id_, module_->image->counter_map);
  if (!CanSpare(file)) file = Descriptor();
  module_->mapping =
      std::make_shared<CounterMapping>(CounterMapping{std::move(file), id_, path_, event.offset});
  Emit(std::move(event));
}

void WriteWatch::NoteMisplacement(events::Write& event) const {
  const LoadedImage& module = *module_;
  const std::string& name = opening_.name;
  // A stripped module may have been given a name unseen.
  if (module.image->stripped && !MatchesPattern(name, module.pattern)) return;
  const bool relative = !absl::StartsWith(name, "/");
  const bool user_chose = !module.renamed && !expectation_.pattern.empty();
  if (user_chose && !module.pattern_from_environment) {
    event.reason = kReasonEnvironment;
    event.expected = expectation_.pattern;
  } else if (relative && ReadProcLink(opening_.tid, "cwd") != module.directory) {
    event.reason = kReasonChdir;
    event.expected = absl::StrCat(module.directory, "/", name);
  } else if (relative && user_chose && module.pattern == expectation_.pattern &&
             module.directory != expectation_.directory) {
    event.reason = kReasonStartDirectory;
    event.expected = absl::StrCat(expectation_.directory, "/", name);
  }
  // "../p.profraw" can lead to one place from two.
  if (!event.expected.empty() && ResolvePath(getpid(), AT_FDCWD, event.expected) == path_) {
    event.reason = event.expected = "";
  }
}

// Reads all of it, so only where something has already gone wrong.
bool WriteWatch::FileIsReadableUpTo(uint64_t end) const {
  const Descriptor file = OpenFile();
  const std::string content = ReadProcFile(getpid(), absl::StrCat("fd/", file.get()));
  return CheckProfiles(Bytes(content).substr(0, end)).ok();
}

uint64_t WriteWatch::Position() const {
  return ReadProcNumber(opening_.tid, absl::StrCat("fdinfo/", fd_), "pos").value_or(0);
}

}  // namespace profvet::audit
