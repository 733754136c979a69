#include "fuzz/audit_models/script.h"

#include <cerrno>
#include <csignal>
#include <cstring>

#include "fuzz/audit_models/stage.h"
#include "instr/check/plausibility.h"

namespace profvet::fuzz {
namespace scripted {
namespace {

using audit::WriteOutcome;

// Each episode has processes and files of its own.
class Episodes : Stage {
 public:
  Episodes(Random& random, Script& script) : Stage(random, script) {}

  void Play() {
    // Losses of one-byte counters are judged together, at the end of the run.
    for (int left = OneByte() ? 1 : random_.Pick({1, 2, 4, 12, 40}); left > 0 && !cut_; --left) {
      (this->*random_.Pick({&Episodes::EndEarly, &Episodes::EndEarly, &Episodes::EndEarly,
                            &Episodes::MeddleWithFile, &Episodes::MeddleWithFile,
                            &Episodes::WriteTooLittle, &Episodes::AddToOldFile, &Episodes::Fall,
                            &Episodes::Double, &Episodes::Map, &Episodes::Misbehave}))();
    }
  }

 private:
  // Gives the write a reason to stop, and returns the words for it.
  std::string Stop(events::Write& write) {
    using Reason = std::tuple<WriteOutcome, int, int, const char*>;
    const char* words = nullptr;
    std::tie(write.outcome, write.signal, write.error, words) = random_.Pick<Reason>(
        {{WriteOutcome::kInterleaved, 0, 0, "another process changed it meanwhile"},
         {WriteOutcome::kInterrupted, SIGKILL, 0, "SIGKILL, inside the write"},
         {WriteOutcome::kInterrupted, 0, 0, "it ended, inside the write"},
         {WriteOutcome::kFailed, 0, ENOSPC, "No space left on device"},
         {WriteOutcome::kFailed, 0, 0, "the profile is incomplete"}});
    return words;
  }

  void SaveFromOtherProgram(const std::string& path) {
    Process other{next_number_++, "", {.path = "/other"}, SomeCounts()};
    Emit(other.pid, other.load);
    script_.other_modules.insert(other.load.path);
    Save(other, {path});
    Quit(other);
  }

  Cause FailToWrite(const Process& process) {
    events::Write write{NewPath()};
    const std::string name = BaseName(write.path);
    Cause cause{&audit::kIncompatiblePool, name + " is corrupt or from another program",
                write.path};
    const bool is_shared = random_.OneIn(3);
    if (is_shared) SaveFromOtherProgram(write.path);
    if (random_.OneIn(3)) {
      write.outcome = WriteOutcome::kRefused;
      if (is_shared) cause.how = name + " holds the profile of /other";
      if (is_shared) cause.advice = &audit::kSharedSignatureAdvice;
    } else if (random_.OneIn(3)) {
      write.outcome = WriteOutcome::kOpenFailed;
      const int error = random_.Pick({ENOENT, EACCES});
      write.error = error;
      cause = {&audit::kOpenFailed, StrCat("cannot open ", write.path, ": ", strerror(error)),
               write.path, 0, error == EACCES ? &audit::kNoPermissionAdvice : nullptr};
    } else {
      cause = {&audit::kLostToSignal, Stop(write), write.path};
      if (write.outcome != WriteOutcome::kInterrupted) {
        cause = {&audit::kWriteFailed, "cannot write " + name + ": " + cause.how, write.path};
      }
      if (!is_shared && random_.OneIn(2)) write.before = write.after = Counts();
    }
    Write(process, write, process.load.stripped && random_.OneIn(2) ? 0 : kModule);
    return cause;
  }

  // A process ends with counts in memory. What it did before can be more to blame than its ending.
  void EndEarly() {
    enum Past { kNone, kWrote, kDumped, kWroteAtExit, kFailed };
    const bool traced = !random_.OneIn(4), wants_mapping = traced && random_.OneIn(8);
    const Past past = random_.Pick(
        {kNone, kNone, kWrote, kWrote, kDumped, kFailed, kFailed, traced ? kWroteAtExit : kNone});
    Process process = Begin(traced, traced && random_.OneIn(3), wants_mapping ? "%m%c" : "%m");
    bool wrote = past != kNone && past != kFailed, exiting = past == kWroteAtExit;
    if (wrote) {
      Earn(process);
      if (past == kDumped) Emit(process.pid, events::Dump{{process.memory}});
      if (exiting) Emit(process.pid, events::Exit());
      Save(process, {NewPath()});
    }
    if (traced && random_.OneIn(4)) {
      Quit(std::exchange(process, Fork(process)));
      wrote = exiting = false;
    }
    Earned earned = Earn(process);
    std::optional<Cause> failure, earlier;
    if (past == kFailed) failure = FailToWrite(process);
    if (past == kDumped) earlier = {&audit::kEarnedAfterDump, "earned after __llvm_profile_dump"};
    if (past == kWroteAtExit) {
      earlier = {&audit::kEarnedAfterExitWrite, "earned after the write at exit"};
    }
    if (!OneByte() && random_.OneIn(6)) {
      Emit(process.pid, events::Reset{{std::exchange(process.memory, {})}});
      Lose(earned, failure.value_or(Cause{&audit::kLostToReset, "reset before a write"}));
      if (past == kDumped) earlier.reset();
      earned = Earn(process);
    }
    if (random_.OneIn(traced ? 40 : 2)) return EndUnseen(process, earned, wrote, failure);
    if (wants_mapping && !wrote) {
      earlier = {&audit::kContinuousModeOff, "the name has %c, but no file was mapped"};
    }
    const Cause ending = End(process, wrote, exiting);
    if (failure && failure->rule == &audit::kLostToSignal && !ending.signal.empty()) {
      failure->how = script_.endings[process.pid] + ", inside the write";
    }
    Lose(earned, failure.value_or(earlier.value_or(ending)));
    script_.findings.back().is_late = false;
  }

  Cause End(const Process& process, bool wrote, bool exiting) {
    enum Way { kUnload, kExec, kSignal, kMayHaveExited, kAbrupt, kExit };
    const bool traced = !process.command.empty();
    const Way way = traced ? static_cast<Way>(random_.Below(6)) : kUnload;
    const auto [stack, call] = SomeStack();
    events::End end{.status = random_.Below(3), .exit_unseen = way == kMayHaveExited};
    std::string& ending = script_.endings[process.pid];
    if (traced) ending = StrCat(way == kAbrupt && !exiting ? "_exit " : "exit ", end.status);
    Cause cause{wrote ? &audit::kEarnedAfterExitWrite : &audit::kLostToExit};
    if (way == kUnload) {
      Emit(process.pid, events::Unload{{process.memory}});
      cause.how = wrote ? "earned after the module's last write"
                        : "the module was unloaded without a write";
    } else if (way == kExec) {
      Emit(process.pid, events::Start{"./next", "", stack});
      cause = {.rule = &audit::kLostToExec, .how = "exec of ./next", .call = call};
    } else if (way == kSignal) {
      std::string name;
      std::tie(end.signal, name) =
          random_.Pick<std::pair<int, const char*>>({{SIGHUP, "SIGHUP"}, {NSIG, "signal 65"}});
      end.parent_death = random_.OneIn(3);
      ending = name + (end.parent_death ? " on parent death" : "");
      cause = {&audit::kLostToSignal, "killed by " + ending, "", 0, nullptr, call, name};
    } else if (way == kMayHaveExited) {
      cause.how = wrote ? "earned after its last write, which may have been a dump"
                        : "it ended without a write";
    } else if (way == kAbrupt) {
      cause = {.rule = &audit::kLostToExit, .how = "it called _exit", .call = call};
    } else {
      Emit(process.pid, events::Exit());
      cause = {&audit::kLostToExit, "it called exit, but the runtime's handler wrote nothing"};
      if (wrote && process.load.stripped) {
        cause = {&audit::kEarnedAfterDump, "exit wrote nothing, so the earlier write was a dump"};
      }
    }
    end.stack = stack;
    if (traced) Emit(process.pid, end);
    return cause;
  }

  // The log stops, or another program gets the process's ID.
  void Vanish(const Process& process) {
    cut_ = !process.command.empty() || random_.OneIn(8);
    script_.endings[process.pid] = "";
    if (cut_) return;
    Emit(process.pid, process.load);
    Emit(process.pid, events::Unload());
  }

  void EndUnseen(const Process& process, const Earned& earned, bool wrote,
                 const std::optional<Cause>& failure) {
    const auto expect = [&](const Rule& rule, const char* what) {
      Expect(rule, process.pid, Subject(process) + what);
    };
    if (!process.command.empty()) {
      expect(audit::kNotAudited, "the audit ended before the process did");
    } else if (random_.OneIn(3)) {
      Emit(process.pid, events::Open{"/open", {process.memory}});
      Lose(earned, {&audit::kLostToSignal, "it ended inside the write", "/open"});
    } else if (wrote || failure) {
      expect(audit::kNotAudited,
             "it ended unseen, and lost any counts since its fork or last write");
      if (failure) Lose(earned, *failure);
    } else {
      expect(audit::kLostToExit,
             "it never wrote, and lost all its counts to _exit, exec or a signal");
    }
    Vanish(process);
  }

  // Processes write a file and end. Then something happens to it.
  void MeddleWithFile() {
    events::Write write{.path = NewPath(), .appended = random_.OneIn(3)};
    std::string& path = write.path;
    Earned kept;
    Pid last = 0;
    for (uint64_t left = random_.Between(1, 2); left > 0; --left) {
      Process process = Begin();
      if (random_.OneIn(2)) Quit(std::exchange(process, Fork(process)));
      const Earned earned = Earn(process);
      kept = last == 0 ? earned
                       : Earned{Sum(kept.counts, earned.counts), kept.pid, kept.command,
                                kept.from_start || earned.from_start, true};
      Save(process, write);
      Quit(process);
      last = process.pid;
    }
    // Only the 16 latest files are remembered in full.
    const int later_files = random_.Pick({0, 0, 0, 0, 15, 16});
    Process next = Begin();
    for (int i = 0; i < later_files; ++i) Save(next, {NewPath()});
    if (later_files == 16) {
      kept.counts = {std::ranges::max(kept.counts, {}, &audit::Count::value)};
      kept.abridged = true;
    }
    if (const std::string to = NewPath(); random_.OneIn(4)) {
      Emit(next.pid, events::Rename{path, to});
      files_[to] = files_[std::exchange(path, to)];
    }
    const std::string name = BaseName(path), who = StrCat("pid ", next.pid);
    events::File& file = files_[path];
    file.path = path;
    const uint64_t fate = random_.Below(9);
    if (fate == 0) {
      Emit(next.pid, events::Truncate{path});
      Lose(kept, {&audit::kClobbered, who + " emptied " + name, path, next.pid});
    } else if (fate == 1) {
      Emit(next.pid, events::Rename{"/tmp/new", path});
      Lose(kept, {&audit::kClobbered, who + " renamed new over " + path, path, next.pid});
    } else if (fate == 2) {
      const bool handed_over = random_.OneIn(3);
      if (handed_over) Emit(0, events::HandOver{path}), Gain(path, {});
      Emit(0, events::File{path, true});
      if (!handed_over) Lose(kept, {&audit::kFileRemoved, name + " was removed", path});
    } else if (fate == 3) {
      Emit(0, events::File{path, false, 1});
      Expect(audit::kChangedOnFile, last,
             StrCat(name, " went from ", file.size, " to 1 byte after pid ", last, " wrote"), path);
    } else if (fate == 4) {
      file = {.size = random_.OneIn(2) || !kept.with_others ? 0U : 8U};
      Earn(next);
      Save(next, write);
      Lose(kept,
           {&audit::kFileRemoved, name + " was removed or emptied before " + who + " wrote", path});
    } else if (fate == 5) {
      Tear(next, write, kept);
    } else {
      const bool is_written_again = random_.OneIn(2);
      if (file.after && fate > 6) {
        const audit::Count old = random_.Pick(*file.after);
        const Counts one = {{old.index, 1}};
        const bool falls = Total(*file.after) > 1 && random_.OneIn(2);
        file.after = Sum(falls ? Excess(*file.after, one) : Sum(*file.after, one), {{20, 1}});
        const std::string change = StrCat(CounterName(old.index), " went from ", old.value, " to ",
                                          falls ? old.value - 1 : old.value + 1);
        Expect(
            audit::kChangedOnFile, is_written_again ? next.pid : last,
            StrCat("in ", name, ", ", kept.abridged ? "its counts changed" : change, " after pid ",
                   last, " wrote", is_written_again ? " and before " + who + " did" : ""),
            path);
      }
      is_written_again ? Save(next, write) : Emit(0, file);
    }
    Quit(next);
  }

  // What is appended to the torn file is lost too.
  void Tear(Process& process, const events::Write& write, const Earned& kept) {
    const std::string name = BaseName(write.path), who = StrCat("pid ", process.pid);
    const Cause cause{&audit::kTornWrite, who + " tore " + name, write.path, process.pid};
    events::Write torn = write;
    const std::string why = Stop(torn);
    torn.damaged = true;
    torn.offset = files_[write.path].size + kOffset;
    torn.size = files_[write.path].size += 8;
    const Earned earned = Earn(process);
    Write(process, torn);
    Expect(audit::kTornWrite, process.pid,
           StrCat(who, " left ", name, " unreadable at ", torn.size, " bytes: ", why), write.path);
    Lose(kept, cause);
    if (write.appended) {
      Process later = Begin();
      Lose(Earn(later), cause);
      Save(later, write, false);
      Quit(later);
    }
    Emit(0, events::File{write.path, random_.OneIn(2), 1});
    Lose(earned, cause);
  }

  // One counter on file is 1 less than it should be.
  void WriteTooLittle() {
    Process process = Begin();
    events::Write write{NewPath()};
    if (random_.OneIn(2)) Earn(process), Save(process, write);
    Earned earned = Earn(process);
    write.before = files_[write.path].after.value_or(Counts());
    const Counts due = Sum(*write.before, process.memory);
    const uint64_t index = random_.Pick(due).index;
    write.after = Excess(due, {{index, 1}});
    Cause cause{&audit::kWriteMismatch, BaseName(write.path) + " did not gain them", write.path};
    if (write.after != write.before && random_.OneIn(2)) {
      cause = {&audit::kTornWrite, Stop(write), write.path};
    }
    Write(process, write);
    Expect(*cause.rule, process.pid,
           StrCat("pid ", process.pid, " wrote ", BaseName(write.path), ", where ",
                  CounterName(index), " was ", ValueAt(*write.before, index), " on file and ",
                  ValueAt(process.memory, index), " in memory, and is now ",
                  ValueAt(*write.after, index)),
           write.path);
    earned.counts = Least(earned.counts, {{index, 1}});
    if (!earned.counts.empty()) Lose(earned, cause);
    Quit(process);
  }

  void AddToOldFile() {
    const events::Write write{.path = NewPath(), .build_id = random_.Pick({"", "abcd", "ff"})};
    const bool is_shared = random_.OneIn(3);
    is_shared ? SaveFromOtherProgram(write.path) : void(files_[write.path].after = SomeCounts());
    const Counts before = *files_[write.path].after;
    Process process = Begin();
    Earn(process);
    Save(process, write);
    const std::string name = BaseName(write.path);
    if (write.build_id == "ff" && !process.load.build_id.empty()) {
      const auto [phrase, function] = Phrase(before);
      Finding& finding = Expect(audit::kStaleFile, process.pid,
                                StrCat("pid ", process.pid, " added to ", name, ", which held ",
                                       phrase, is_shared ? " from /other" : " from build ff"),
                                write.path);
      finding.function = function;
      if (is_shared) finding = WithAdvice(finding, &audit::kSharedSignatureAdvice);
    } else if (!is_shared) {
      Expect(audit::kEarlierCounts, process.pid,
             name + " already held " + Plural(Total(before), "count"), write.path);
    }
    Quit(process);
  }

  // In a stripped module it is taken for a reset if most counters fall, or one falls to zero.
  void Fall() {
    if (OneByte()) return Map();
    Process process = Begin(true, random_.OneIn(2));
    const Earned earned =
        Earn(process, Sum(SomeCounts(), random_.OneIn(2) ? SomeCounts() : Counts()));
    Counts fallen;
    for (const audit::Count& count : earned.counts) {
      if (random_.OneIn(count.value > 1 ? 2 : 8)) fallen.push_back({count.index, 1});
    }
    process.memory = Excess(process.memory, fallen);
    if (process.load.stripped && (fallen.size() > earned.counts.size() - fallen.size() ||
                                  process.memory.size() != earned.counts.size())) {
      Lose(earned, {&audit::kLostToReset, "the counters fell, as after a reset"});
      Credit(process, process.memory);
      if (random_.OneIn(2)) Quit(std::exchange(process, Fork(process)));
    } else if (!fallen.empty()) {
      const uint64_t index = fallen[0].index, was = ValueAt(earned.counts, index);
      Expect(audit::kCounterDecreased, process.pid,
             StrCat("in pid ", process.pid, ", ", CounterName(index), " fell from ", was, " to ",
                    was - 1));
    }
    Save(process, {NewPath()});
    Quit(process);
  }

  void Double() {
    Process parent = Begin(true, random_.OneIn(4));
    const Earned earned = Earn(parent);
    const auto [stack, call] = SomeStack();
    Process child = Fork(parent, stack);
    Process &first = random_.OneIn(2) ? parent : child, &second = random_.OneIn(2) ? parent : child;
    const std::string path = NewPath();
    Save(first, {NewPath()}, false);
    Save(second, {path}, false);
    Cause cause{&audit::kDoubledByRewrite, "written again with no reset in between", path,
                first.pid};
    if (&first != &second) {
      cause = {&audit::kDoubledByFork,
               StrCat("inherited from pid ", parent.pid, " at fork, and written twice"),
               path,
               child.pid,
               nullptr,
               call};
    }
    if (parent.load.stripped) cause.how += ", unless the stripped module reset them unseen";
    if (!OneByte()) {
      Charge(earned, cause, true);
      if (&first != &second && !script_.is_gone && Covers({{0, 1}, {1, 1}}, earned.counts)) {
        script_.findings.back().finding.severity = Severity::kWarning;  // One pass through main.
      }
    }
    Quit(parent);
    Quit(child);
  }

  // Continuous mode: what is counted after the write goes straight to the file.
  void Map() {
    const bool traced = random_.OneIn(2);
    const events::Write write{.path = NewPath(), .effect = audit::WriteEffect::kMapped};
    const std::string name = BaseName(write.path);
    Process process = Begin(traced, traced && random_.OneIn(3), "%c");
    const uint64_t fate = random_.Below(6);
    if (fate != 0 && random_.OneIn(2)) Earn(process);
    Save(process, write, false);
    if (traced && random_.OneIn(3)) Quit(std::exchange(process, Fork(process)));
    const auto count = [&] {
      const Earned earned = Credit(process, SomeCounts());
      files_[write.path].after = Sum(*files_[write.path].after, earned.counts);
      Gain(write.path, earned.counts);
      return earned;
    };
    Earned kept = count();
    if (fate != 0 && random_.OneIn(2)) {
      Process other = Begin(true, false, "%c");
      Save(other, write, false);
      Quit(other);
      count();
    }
    Emit(process.pid, events::MappedCounts{files_[write.path].after, fate == 0});
    if (fate == 0) {
      Lose(kept, {&audit::kFileRemoved, name + " was removed while it was mapped", write.path});
    } else if (fate == 1) {
      Emit(process.pid, events::SetName{"/new"});
      Finding& finding =
          Expect(audit::kMisplaced, process.pid,
                 StrCat("pid ", process.pid, " asked for /new, but continuous mode ignores that ",
                        "and keeps counting in ", name),
                 write.path);
      finding = WithAdvice(finding, &audit::kNameIgnoredAdvice);
    } else if (fate < 4) {
      kept = Earn(process);
      if (fate == 3) Emit(process.pid, events::Reset{{process.memory}});
      if (random_.OneIn(2)) Emit(process.pid, events::Snapshot{{Counts()}});
      Lose(kept, {&audit::kContinuousModeOff, "counted outside the mapped file"});
    } else if (!traced) {
      Expect(audit::kNotAudited, process.pid,
             Subject(process) +
                 "it ended unseen; its last counts are in the mapped file, but not in the log",
             write.path)
          .severity = Severity::kNote;
      return Vanish(process);
    }
    Quit(process);
  }

  void Misbehave() {
    Process process = Begin();
    const std::string who = StrCat("pid ", process.pid), module = BaseName(script_.path);
    events::Write write{NewPath()};
    const uint64_t kind = random_.Below(7);
    if (kind == 0) {
      const auto [reason, words] = random_.Pick<std::pair<const char*, const char*>>(
          {{"chdir", "it changed directory"},
           {"environment", "its environment lacks LLVM_PROFILE_FILE"},
           {"start-directory", "it started in another directory"}});
      write.expected = "/home";
      write.reason = reason;
      Expect(audit::kMisplaced, process.pid,
             StrCat(who, " wrote ", write.path, " instead of /home: ", words), write.path)
          .severity = write.reason == "start-directory" ? Severity::kWarning : Severity::kError;
    } else if (kind == 1) {
      const std::string function = random_.Pick({"", "_Z1fv"});
      Emit(process.pid, events::SetName{"/new"});
      Emit(process.pid, events::Damage{"records", function, 3});
      Emit(process.pid, events::Damage{"value-nodes"});
      Expect(audit::kRecordsOverwritten, process.pid,
             StrCat(who, " overwrote record 3 of ", module,
                    function.empty() ? "" : ", which describes f()"),
             script_.path);
      Expect(audit::kValueNodesExhausted, process.pid,
             who + " used up the value-profile nodes of " + module, script_.path);
    } else if (kind == 2) {
      const Pid pid = random_.Pick({Pid{0}, process.pid});
      Emit(pid, events::Unobserved{"why"}, 0);
      Expect(audit::kNotAudited, pid, pid == 0 ? "why" : who + ": why");
    } else if (kind == 3) {
      // After a gap nothing is certain: neither a loss, nor a fall, nor what a child does.
      Earn(process);
      const bool is_write = random_.OneIn(2);
      if (is_write) Write(process, write);
      Emit(process.pid, events::Unobserved{"why"});
      Expect(audit::kNotAudited, process.pid,
             Subject(process) + (is_write ? "cannot read back " + write.path : "why"));
      if (random_.OneIn(2)) Quit(std::exchange(process, Fork(process)));
      if (random_.OneIn(2)) Emit(process.pid, events::Snapshot{{process.memory = Counts()}});
      Earn(process);
      return Quit(process);
    } else if (kind == 4 && !OneByte()) {
      const uint64_t index = random_.Below(9);
      const uint64_t value = random_.Pick<uint64_t>(
          {1U << 31, 0xdeadbeef, 0x7ffc12345678, uint64_t{1} << 56, (uint64_t{1} << 56) + 1});
      Earn(process, audit::Greatest({{0, 1}}, {{index, value}}));
      for (const check::Suspicion& it : check::FindImplausibleCounters({value})) {
        Expect(*it.rule, process.pid,
               StrCat("in ", who, ", ", CounterName(index), " gained ", value, ", which ",
                      it.evidence),
               script_.path)
            .severity = value > uint64_t{1} << 56 ? Severity::kError : Severity::kWarning;
      }
    } else if (kind == 5) {
      for (uint64_t left = random_.Between(4, 7); left > 0; --left) {
        const std::string library = StrCat("/lib/", left, ".so");
        script_.other_modules.insert(library);
        Emit(process.pid, events::Load{.path = library}, 16 * left);
      }
      // The program comes again, after its libraries.
      if (random_.OneIn(2)) Emit(process.pid, events::Unload()), Emit(process.pid, process.load);
    } else {
      // A shell stands between two instrumented processes.
      const Pid shell = next_number_++;
      Emit(shell, events::Fork{process.pid});
      Emit(next_number_, events::Fork{shell});
      Quit(Begin());
      Emit(shell, events::End());
    }
    Earn(process);
    Save(process, write);
    Quit(process);
  }

  bool cut_ = false;  // The log has stopped.
};

}  // namespace
}  // namespace scripted

Script WriteScript(Random& random, const std::string& path) {
  const auto long_file = [&](char letter) {
    return std::string(random.Between(44, 49), letter) + ".c";
  };
  Script script{.path = path, .is_gone = random.OneIn(8)};
  script.program = {
      .flags = random.Pick<uint64_t>({0, 0, 0, format::kOneByteCounters, format::kIrLevel,
                                      format::kIrLevel, format::kIrLevel | format::kEntryFirst}),
      .functions = {{"main"},
                    {"parse", long_file('p')},
                    {"b.c:helper", "b.c", "helper.cold.1"},
                    {std::string(random.Between(120, 121), 'f')},
                    {"leaf", long_file('l')}},
      .counters = 9,
      .build_id = random.Pick({"\xab\xcd", ""}),
      .has_mapping = !random.OneIn(8),
      .has_debug_info = random.OneIn(2)};
  if (random.OneIn(4)) script.chosen = random.Below(5);
  scripted::Episodes(random, script).Play();
  return script;
}

}  // namespace profvet::fuzz
