// Processes and their modules: how they begin, and what their ending does to their counts.

#include "audit/ledger/ledger.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "audit/ledger/file_books.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "base/saturating.h"

namespace profvet::audit {

// One module in one process.
struct LoadedModule : Writer {
  uint64_t address = 0;
  size_t account = 0;  // Index into ProcessAccount::modules.
  bool inherited = false;
  bool wants_mapping = false;
  bool wrote_at_exit = false;
  bool dumped = false;
  std::optional<Counts> writing;  // Memory at an `open` whose `write` has not come.
  std::string writing_to;
};

struct ProcessBook {
  ProcessAccount account;
  std::map<uint64_t, std::unique_ptr<LoadedModule>> modules;
  std::shared_ptr<const Actor> actor;
  bool traced = false;  // An `end` will come.
  bool exiting = false;
};

namespace {

std::string EndingOf(const events::End& end, const ProcessBook& process) {
  if (end.signal != 0) {
    return SignalName(end.signal) + (end.parent_death ? " on parent death" : "");
  }
  const bool skipped_exit = !process.exiting && !end.exit_unseen && !process.modules.empty();
  return absl::StrCat(skipped_exit ? "_exit " : "exit ", end.status);
}

std::vector<Call> CallsOf(const Stack& stack, const ProcessBook& process) {
  std::vector<Call> calls;
  for (const Frame& frame : stack) {
    const auto loaded = process.modules.find(frame.module);
    if (loaded == process.modules.end() || loaded->second->module.counter_map == nullptr) continue;
    calls.push_back({loaded->second->module.counter_map.get(), frame.address});
  }
  return calls;
}

// `ending` is the process's `end`, the `start` of its next program, or the module's `unload`.
LossCause CauseOfLoss(const LoadedModule& loaded, const ProcessBook& process,
                      const events::Payload& ending) {
  const auto* end = std::get_if<events::End>(&ending);
  const bool killed = end != nullptr && end->signal != 0;
  if (loaded.failure) {
    LossCause cause = *loaded.failure;
    if (cause.rule == &kLostToSignal && killed) {
      cause.how = EndingOf(*end, process) + ", inside the write";
    }
    return cause;
  }
  if (loaded.mapping != nullptr) return {&kContinuousModeOff, "counted outside the mapped file"};
  if (loaded.wants_mapping && !loaded.wrote) {
    return {&kContinuousModeOff, "the name has %c, but no file was mapped"};
  }
  if (loaded.dumped) return {&kEarnedAfterDump, "earned after __llvm_profile_dump"};
  if (loaded.wrote_at_exit) return {&kEarnedAfterExitWrite, "earned after the write at exit"};
  if (const auto* start = std::get_if<events::Start>(&ending))
    return {.rule = &kLostToExec,
            .how = "exec of " + start->command,
            .calls = CallsOf(start->stack, process)};
  if (killed) {
    return {.rule = &kLostToSignal,
            .how = "killed by " + EndingOf(*end, process),
            .calls = CallsOf(end->stack, process),
            .signal = end->signal};
  }
  if (end == nullptr) {
    if (!loaded.wrote) return {&kLostToExit, "the module was unloaded without a write"};
    return {&kEarnedAfterExitWrite, "earned after the module's last write"};
  }
  if (end->exit_unseen) {
    if (!loaded.wrote) return {&kLostToExit, "it ended without a write"};
    return {&kEarnedAfterExitWrite, "earned after its last write, which may have been a dump"};
  }
  if (!process.exiting) {
    return {.rule = &kLostToExit, .how = "it called _exit", .calls = CallsOf(end->stack, process)};
  }
  if (loaded.held.stripped && loaded.wrote) {
    return {&kEarnedAfterDump, "exit wrote nothing, so the earlier write was a dump"};
  }
  return {&kLostToExit, "it called exit, but the runtime's handler wrote nothing"};
}

// A race or a stray store lowers a few counters a little. A reset lowers most, and some to zero.
bool LooksLikeReset(const LoadedModule& loaded, const Counts& now) {
  if (!loaded.held.stripped || loaded.mapping != nullptr) return false;
  const Counts& before = loaded.held.memory();
  return 2 * Excess(before, now).size() > before.size() ||
         Least(before, now).size() < before.size();
}

void ReportDamage(const events::Damage& damage, const Writer& writer) {
  const std::string module = BaseName(writer.module.path);
  const auto report = [&](const Rule& rule, const std::string& what) {
    writer.module.Report(
        FindingFor(rule, writer.pid, absl::StrCat("pid ", writer.pid, what), writer.module.path));
  };
  if (damage.reason == kReasonValueNodes) {
    report(kValueNodesExhausted, " used up the value-profile nodes of " + module);
  } else if (damage.reason == kReasonRecords) {
    report(kRecordsOverwritten, absl::StrCat(" overwrote record ", damage.index, " of ", module,
                                             damage.function.empty() ? "" : ", which describes ",
                                             ShortName(damage.function)));
  }
}

}  // namespace

class Ledger::Processes {
 public:
  explicit Processes(LedgerOptions options) : options_(std::move(options)) {}

  void Add(const Event& event) {
    std::visit([&](const auto& payload) { On(payload, event); }, event.payload);
  }

  std::vector<ModuleTotals> Finish() {
    while (!processes_.empty()) {
      auto& [pid, process] = *processes_.begin();
      for (auto& [address, loaded] : process.modules) CloseUnseen(*loaded);
      CloseProcess(pid);
    }
    if (modules_.empty() && !has_gap_) {
      options_.report(FindingFor(kNotAudited, 0, "no instrumented code ran"));
    }
    std::vector<ModuleTotals> totals;
    totals.reserve(modules_.size());
    for (auto& [key, module] : modules_) totals.push_back(module.Finish());
    return totals;
  }

  size_t Footprint() const {
    size_t size = processes_.size() + files_.size();
    for (const auto& [pid, process] : processes_) {
      for (const auto& [address, loaded] : process.modules) size += loaded->held.batches();
    }
    return size;
  }

 private:
  void On(const events::Truncate& truncate, const Event& event) { files_.Add(truncate, event.pid); }
  void On(const events::Rename& rename, const Event& event) { files_.Add(rename, event.pid); }
  void On(const events::File& file, const Event&) { files_.Add(file); }
  void On(const events::HandOver& file, const Event&) { files_.Take(file.path); }
  void On(const events::Fork& fork, const Event& event) {
    ProcessOf(event.pid, fork.parent, fork.stack).traced = true;
  }
  void On(const events::Load& load, const Event& event) { AddModule(load, event); }

  void On(const events::Start& start, const Event& event) {
    ProcessBook& process = ProcessOf(event.pid);
    CloseModules(process, event.payload);
    process.traced = true;
    process.exiting = false;
    process.account.command = start.command;
    process.actor = std::make_shared<Actor>(
        Actor{start.command, start.label.empty() ? process.actor->label : start.label});
  }

  void On(const events::End& end, const Event& event) {
    ProcessBook& process = ProcessOf(event.pid);
    process.account.ending = EndingOf(end, process);
    CloseModules(process, event.payload);
    CloseProcess(event.pid);
  }

  void On(const events::Exit&, const Event& event) {
    if (processes_.contains(event.pid)) processes_.at(event.pid).exiting = true;
  }

  void On(const events::DeathSignal& death, const Event& event) {
    // The runtime turns the signal off and on again around a write.
    if (death.signal == 0 || !processes_.contains(event.pid)) return;
    processes_.at(event.pid).account.death_signal = death.signal;
  }

  void On(const events::Unobserved& gap, const Event& event) {
    const std::string reason = gap.reason.empty() ? "part of the run went unseen" : gap.reason;
    if (LoadedModule* loaded = Find(event.pid, event.module)) return loaded->NoteUnobserved(reason);
    const std::string subject = event.pid != 0 ? absl::StrCat("pid ", event.pid, ": ") : "";
    options_.report(FindingFor(kNotAudited, event.pid, subject + reason));
    has_gap_ = true;
  }

  void On(const events::Inherit& inherit, const Event& event) {
    LoadedModule& child = AddModule(inherit.load, event);
    LoadedModule* parent = Find(inherit.load.parent, event.module);
    if (parent == nullptr || parent == &child || &parent->module != &child.module) return;
    child.dumped = parent->dumped;
    child.wrote_at_exit = parent->wrote_at_exit;
    child.mapping = parent->mapping;
    const Counts& memory = inherit.look.memory ? *inherit.look.memory : parent->held.memory();
    if (LooksLikeReset(*parent, memory)) Observe(*parent, memory);
    child.held.InheritFrom(parent->held, memory);
    AccountOf(child).inherited = Total(memory);
    if (!child.module.selected.empty()) AddStep(child, EventKind::kInherit);
  }

  void On(const events::Write& write, const Event& event) {
    if (LoadedModule* loaded = Find(event.pid, event.module)) return Apply(write, *loaded);
    if (event.module != 0 || !processes_.contains(event.pid)) return;
    // A failed write in a stripped program. It explains the loss of any module that was waiting.
    for (auto& [address, loaded] : processes_.at(event.pid).modules) {
      if (loaded->writing && !loaded->wrote_at_exit) Apply(write, *loaded);
    }
  }

  // Every other kind is about one loaded module.
  void On(const auto& payload, const Event& event) {
    LoadedModule* loaded = Find(event.pid, event.module);
    if (loaded == nullptr) return;
    if constexpr (requires { payload.look; }) {
      const auto& [memory, bitmap] = payload.look;
      if (bitmap) loaded->module.bitmap = BitwiseOr(loaded->module.bitmap, *bitmap);
      if (memory) Observe(*loaded, *memory);
    }
    Apply(payload, *loaded);
  }

  static void Apply(const events::Snapshot&, LoadedModule&) {}
  static void Apply(const events::Damage& damage, LoadedModule& loaded) {
    ReportDamage(damage, loaded);
  }
  static void Apply(const events::MappedCounts& now, LoadedModule& loaded) {
    FileBooks::Add(now, loaded);
  }

  static void Apply(const events::Open& open, LoadedModule& loaded) {
    loaded.writing = loaded.held.memory();
    loaded.writing_to = open.path;
  }

  void Apply(const events::Write& write, LoadedModule& loaded) {
    const Counts memory =
        std::exchange(loaded.writing, std::nullopt).value_or(loaded.held.memory());
    AddStep(loaded, EventKind::kWrite, memory, write);
    if (!files_.Add(write, loaded, memory)) return;
    loaded.wrote_at_exit = processes_.at(loaded.pid).exiting && !loaded.failure;
  }

  void Apply(const events::Counter& counter, LoadedModule& loaded) {
    ModuleAccount& account = AccountOf(loaded);
    if (!options_.functions.empty() || account.steps.empty() || account.steps_left_out != 0) return;
    account.steps.back().counters.push_back(counter);
  }

  void Apply(const events::Reset&, LoadedModule& loaded) {
    AddStep(loaded, EventKind::kReset);
    if (loaded.mapping != nullptr) return;
    loaded.held.ReleaseAll(
        loaded.failure.value_or(LossCause{&kLostToReset, "reset before a write"}));
    loaded.dumped = false;
  }

  void Apply(const events::Dump&, LoadedModule& loaded) {
    AddStep(loaded, EventKind::kDump);
    loaded.dumped = true;
  }

  static void Apply(const events::SetName& name, LoadedModule& loaded) {
    if (loaded.mapping == nullptr) return;
    loaded.module.Report(WithAdvice(
        FindingFor(kMisplaced, loaded.pid,
                   absl::StrCat("pid ", loaded.pid, " asked for ", name.path,
                                ", but continuous mode ignores that and keeps counting in ",
                                BaseName(loaded.mapping->path)),
                   loaded.mapping->path),
        &kNameIgnoredAdvice));
  }

  void Apply(const events::Unload&, LoadedModule& loaded) {
    ProcessBook& process = processes_.at(loaded.pid);
    Close(loaded, events::Unload());
    process.modules.erase(process.modules.find(loaded.address));
    if (!process.traced && process.modules.empty()) CloseProcess(process.account.pid);
  }

  void Observe(LoadedModule& loaded, const Counts& memory) {
    HeldCounts& held = loaded.held;
    const Counts fallen = Excess(held.memory(), memory);
    if (!fallen.empty() && loaded.mapping != nullptr) {
      // The stock runtime gives the pages of the unused counters back to the system.
      held.Release(fallen, CauseOfLoss(loaded, processes_.at(loaded.pid), events::Unload()));
    } else if (LooksLikeReset(loaded, memory)) {
      AddStep(loaded, EventKind::kReset);
      held.ReleaseAll(
          loaded.failure.value_or(LossCause{&kLostToReset, "the counters fell, as after a reset"}));
    } else if (!fallen.empty()) {
      const uint64_t index = fallen.front().index;
      if (!held.unobserved) {
        options_.report(FindingFor(
            kCounterDecreased, loaded.pid,
            absl::StrCat("in pid ", loaded.pid, ", ",
                         CounterName(loaded.module.counter_map.get(), index), " fell from ",
                         ValueAt(held.memory(), index), " to ", ValueAt(memory, index))));
      }
      held.Release(fallen, std::nullopt);
    }
    held.Earn(Excess(memory, held.memory()));
  }

  LoadedModule* Find(Pid pid, uint64_t address) {
    const auto process = processes_.find(pid);
    if (process == processes_.end()) return nullptr;
    const auto loaded = process->second.modules.find(address);
    return loaded != process->second.modules.end() ? loaded->second.get() : nullptr;
  }

  ModuleAccount& AccountOf(const LoadedModule& loaded) {
    return processes_.at(loaded.pid).account.modules[loaded.account];
  }

  ProcessBook& ProcessOf(Pid pid, Pid parent_pid = 0, const Stack& fork = {}) {
    const auto [found, is_new] = processes_.try_emplace(pid);
    if (!is_new) return found->second;
    ProcessAccount& account = found->second.account;
    account = {.sequence = ++serial_, .pid = pid, .parent = parent_pid};
    const auto actor = std::make_shared<Actor>();
    found->second.actor = actor;
    if (const auto parent = processes_.find(parent_pid); parent != processes_.end()) {
      *actor = {parent->second.actor->command, parent->second.actor->label,
                CallsOf(fork, parent->second)};
      account.inherited_command = actor->command;
      const ProcessAccount& above = parent->second.account;
      account.instrumented_ancestor =
          above.modules.empty() ? above.instrumented_ancestor : above.pid;
    }
    return found->second;
  }

  LoadedModule& AddModule(const events::Load& load, const Event& event) {
    ProcessBook& process = ProcessOf(event.pid, load.parent);
    std::unique_ptr<LoadedModule>& loaded = process.modules[event.module];
    if (loaded != nullptr) CloseUnseen(*loaded);  // The runtime logs no exec, and pids are reused.
    ModuleBook& module =
        modules_.try_emplace({load.path, load.build_id, load.counters}, load, options_)
            .first->second;
    const bool inherited = event.kind() == EventKind::kInherit;
    // NOLINTNEXTLINE(modernize-make-unique): HeldCounts cannot be moved.
    loaded.reset(new LoadedModule{
        {module, event.pid, {module, event.pid, ++serial_, inherited, process.actor}}});
    loaded->address = event.module;
    loaded->inherited = inherited;
    loaded->held.stripped = load.stripped;
    loaded->wants_mapping = absl::StrContains(load.pattern, "%c");
    std::vector<ModuleAccount>& accounts = process.account.modules;
    loaded->account =
        std::ranges::find(accounts, load.path, &ModuleAccount::path) - accounts.begin();
    if (loaded->account == accounts.size()) accounts.push_back({.path = load.path});
    if (load.stripped && !std::exchange(module.said_stripped, true)) {
      options_.report(FindingFor(
          kNotAudited, event.pid,
          BaseName(load.path) +
              " is stripped, so counts that it resets or writes to a buffer may go unnoticed",
          load.path));
    }
    return *loaded;
  }

  void Drop(LoadedModule& loaded, const std::optional<LossCause>& cause) {
    AccountOf(loaded).earned = SaturatingAdd(AccountOf(loaded).earned, loaded.held.earned());
    loaded.held.ReleaseAll(cause);
  }

  void Close(LoadedModule& loaded, const events::Payload& ending) {
    if (!loaded.module.selected.empty()) AddStep(loaded, EventKind::kEnd);
    Drop(loaded, CauseOfLoss(loaded, processes_.at(loaded.pid), ending));
  }

  void CloseModules(ProcessBook& process, const events::Payload& ending) {
    for (auto& [address, loaded] : process.modules) Close(*loaded, ending);
    process.modules.clear();
  }

  // The log stops, or goes on with another program, without saying how the module ended.
  void CloseUnseen(LoadedModule& loaded) {
    const auto report = [&](const Rule& rule, const char* what) {
      options_.report(FindingFor(rule, loaded.pid, loaded.Subject() + what));
    };
    std::optional<LossCause> cause = loaded.failure;
    if (processes_.at(loaded.pid).traced) {
      cause.reset();
      report(kNotAudited, "the audit ended before the process did");
    } else if (loaded.writing) {
      cause = {&kLostToSignal, "it ended inside the write", loaded.writing_to};
    } else if (loaded.mapping != nullptr) {
      options_.report(FindingFor(
          kNotAudited, loaded.pid,
          loaded.Subject() +
              "it ended unseen; its last counts are in the mapped file, but not in the log",
          loaded.mapping->path, Severity::kNote));
    } else if (!loaded.inherited && !loaded.wrote && !cause) {
      report(kLostToExit, "it never wrote, and lost all its counts to _exit, exec or a signal");
    } else {
      report(kNotAudited, "it ended unseen, and lost any counts since its fork or last write");
    }
    Drop(loaded, cause);
  }

  void CloseProcess(Pid pid) {
    options_.process_ended(std::move(processes_.extract(pid).mapped().account));
  }

  void AddStep(const LoadedModule& loaded, EventKind kind) {
    AddStep(loaded, kind, loaded.held.memory(), {});
  }

  void AddStep(const LoadedModule& loaded, EventKind kind, const Counts& memory,
               const events::Write& write) {
    Step step{kind, write.path, write.outcome, write.effect == WriteEffect::kMapped, Total(memory)};
    if (write.before) step.before = Total(*write.before);
    if (write.after) step.after = Total(*write.after);
    step.counters = loaded.module.SelectedCounters(loaded.address, memory, write);
    for (const events::Counter& counter : step.counters) {
      if (kind == EventKind::kWrite) options_.counter_listed({counter, loaded.pid, loaded.address});
    }
    ModuleAccount& account = AccountOf(loaded);
    if (account.steps.size() < kMostStepsKept) return account.steps.push_back(std::move(step));
    ++account.steps_left_out;
  }

  LedgerOptions options_;
  // By path, build ID and number of counters. The members below point into it.
  std::map<std::tuple<std::string, std::string, uint64_t>, ModuleBook> modules_;
  std::map<Pid, ProcessBook> processes_;
  FileBooks files_;
  uint64_t serial_ = 0;
  bool has_gap_ = false;  // Whether code that is not in `modules_` may have run.
};

Ledger::Ledger(LedgerOptions options)
    : processes_(std::make_unique<Processes>(std::move(options))) {}
Ledger::~Ledger() = default;
void Ledger::Add(const Event& event) { processes_->Add(event); }
std::vector<ModuleTotals> Ledger::Finish() { return processes_->Finish(); }
size_t Ledger::Footprint() const { return processes_->Footprint(); }

}  // namespace profvet::audit
