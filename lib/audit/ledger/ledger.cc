// Processes and their modules: how they begin, and what their ending does to their counts.

#include "audit/ledger/ledger.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "audit/ledger/books.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "base/md5.h"

namespace profvet::audit {
namespace {

std::string EndingOf(const Event& end, const ProcessBook& process) {
  if (end.signal != 0) {
    return SignalName(end.signal) + (end.parent_death ? " on parent death" : "");
  }
  const bool skipped_exit = !process.exiting && !end.exit_unseen && !process.instances.empty();
  return absl::StrCat(skipped_exit ? "_exit " : "exit ", end.status);
}

}  // namespace

Ledger::Ledger(LedgerOptions options) : books_(std::make_unique<Books>(std::move(options))) {}
Ledger::~Ledger() = default;
void Ledger::Add(const Event& event) { books_->Add(event); }
std::vector<BinaryAccount> Ledger::Finish() { return books_->Finish(); }
size_t Ledger::Footprint() const { return books_->Footprint(); }

void Ledger::Books::Add(const Event& event) {
  switch (event.kind) {
    case EventKind::kTruncate:
    case EventKind::kRename:
    case EventKind::kFile:
    case EventKind::kHandOver:
      return OnFileEvent(event);
    case EventKind::kLoad:
    case EventKind::kInherit:
      return OnLoad(event);
    case EventKind::kFork:
      ProcessOf(event).traced = true;
      return;
    case EventKind::kStart:
    case EventKind::kEnd: {
      ProcessBook& process = ProcessOf(event);
      const std::string ending = EndingOf(event, process);
      for (auto& [address, instance] : process.instances) CloseInstance(instance, event);
      process.instances.clear();
      if (event.kind == EventKind::kEnd) {
        process.account.ending = ending;
        return CloseProcess(event.pid);
      }
      process.traced = true;
      process.exiting = false;
      process.account.command = event.command;
      return;
    }
    default:
      break;
  }

  const auto found = processes_.find(event.pid);
  if (found == processes_.end()) {
    if (event.kind == EventKind::kUnobserved) OnUnobserved(event, nullptr);
    return;
  }
  ProcessBook& process = found->second;
  if (const auto instance = process.instances.find(event.module);
      instance != process.instances.end()) {
    return OnModuleEvent(event, process, instance->second);
  }
  if (event.kind == EventKind::kExit) process.exiting = true;
  if (event.kind == EventKind::kUnobserved) OnUnobserved(event, nullptr);
  // The runtime turns the signal off and on again around a write.
  if (event.kind == EventKind::kDeathSignal && event.signal != 0) {
    process.account.death_signal = event.signal;
  }
  if (event.kind == EventKind::kWrite && event.module == 0) {
    // A failed write in a stripped program. It explains the loss of any module that was waiting.
    for (auto& [address, instance] : process.instances) {
      if (instance.writing && !instance.wrote_at_exit) OnWrite(event, process, instance);
    }
  }
}

void Ledger::Books::OnModuleEvent(const Event& event, ProcessBook& process, Instance& instance) {
  if (event.bitmap) instance.binary->bitmap = BitwiseOr(instance.binary->bitmap, *event.bitmap);
  if (event.memory) Observe(instance, *event.memory);
  switch (event.kind) {
    case EventKind::kOpen:
      instance.writing = instance.memory;
      instance.writing_to = event.path;
      break;
    case EventKind::kWrite:
      OnWrite(event, process, instance);
      break;
    case EventKind::kCounter:
      if (ModuleAccount& account = AccountOf(instance);
          options_.functions.empty() && !account.steps.empty() && account.steps_left_out == 0) {
        account.steps.back().counters.push_back(event);
      }
      break;
    case EventKind::kSample:
      OnSample(event, instance);
      break;
    case EventKind::kReset:
      AddStep(instance, event, instance.memory);
      if (instance.mapping != nullptr) break;
      Release(instance, Counts(instance.memory),
              instance.failure.value_or(Fate{&kLostToReset, "reset before a write"}));
      instance.dumped = false;
      break;
    case EventKind::kDump:
      AddStep(instance, event, instance.memory);
      instance.dumped = true;
      break;
    case EventKind::kSetName:
      if (instance.mapping == nullptr) break;
      Report(kMisplaced, event.pid,
             absl::StrCat("pid ", event.pid, " asked for ", event.path,
                          ", but continuous mode ignores that and keeps counting in ",
                          BaseName(instance.mapping->path)),
             instance.mapping->path);
      break;
    case EventKind::kDamage:
      OnDamage(event, instance);
      break;
    case EventKind::kUnobserved:
      OnUnobserved(event, &instance);
      break;
    case EventKind::kUnload:
      CloseInstance(instance, event);
      process.instances.erase(event.module);
      if (!process.traced && process.instances.empty()) CloseProcess(event.pid);
      break;
    default:
      break;
  }
}

ProcessBook& Ledger::Books::ProcessOf(const Event& event) {
  const auto [found, is_new] = processes_.try_emplace(event.pid);
  ProcessAccount& account = found->second.account;
  if (!is_new) return found->second;
  account.sequence = ++serial_;
  account.pid = event.pid;
  account.parent = event.parent;
  if (const auto parent = processes_.find(event.parent); parent != processes_.end()) {
    const ProcessAccount& above = parent->second.account;
    account.instrumented_ancestor = above.modules.empty() ? above.instrumented_ancestor : above.pid;
  }
  return found->second;
}

BinaryBook& Ledger::Books::BinaryOf(const Event& event) {
  const auto [found, is_new] = binaries_.try_emplace({event.path, event.build_id, event.counters});
  BinaryBook& binary = found->second;
  if (is_new) {
    binary.path = event.path;
    binary.build_id = event.build_id;
    binary.flags = event.flags << 32;
    binary.layout = options_.find_layout(event);
  }
  return binary;
}

void Ledger::Books::OnLoad(const Event& event) {
  ProcessBook& process = ProcessOf(event);
  if (const auto old = process.instances.find(event.module); old != process.instances.end()) {
    CloseUnseen(old->second);  // The runtime logs no exec, and pids are used again.
    process.instances.erase(old);
  }
  std::vector<ModuleAccount>& accounts = process.account.modules;
  Instance& instance = process.instances[event.module];
  instance.pid = event.pid;
  instance.id = event.module;
  instance.mark = Md5Hash(absl::StrCat(++serial_));
  instance.binary = &BinaryOf(event);
  instance.account =
      std::ranges::find(accounts, event.path, &ModuleAccount::path) - accounts.begin();
  if (instance.account == accounts.size()) accounts.push_back({.path = event.path});
  instance.stripped = event.stripped;
  instance.wants_mapping = absl::StrContains(event.pattern, "%c");
  instance.fresh = instance.loaded_here = event.kind == EventKind::kLoad;
  if (event.stripped && !std::exchange(instance.binary->called_stripped, true)) {
    Report(kNotAudited, event.pid,
           BaseName(event.path) +
               " is stripped, so counts that it resets or writes to a buffer may go unnoticed",
           event.path);
  }
  if (event.kind == EventKind::kLoad) return;

  const auto parent = processes_.find(event.parent);
  if (parent == processes_.end() || event.parent == event.pid) return;
  const auto source = parent->second.instances.find(event.module);
  if (source == parent->second.instances.end() || source->second.binary != instance.binary) return;
  instance.dumped = source->second.dumped;
  instance.wrote_at_exit = source->second.wrote_at_exit;
  instance.unobserved = source->second.unobserved;
  instance.mapping = source->second.mapping;
  Inherit(instance, source->second, event.memory.value_or(source->second.memory));
  if (!Selected(*instance.binary).empty()) AddStep(instance, event, instance.memory);
}

void Ledger::Books::OnDamage(const Event& event, const Instance& instance) {
  const std::string module = BaseName(instance.binary->path);
  if (event.reason == kReasonValueNodes) {
    Report(kValueNodesExhausted, event.pid,
           absl::StrCat("pid ", event.pid, " used up the value-profile nodes of ", module),
           instance.binary->path);
  } else if (event.reason == kReasonRecords) {
    Report(
        kRecordsOverwritten, event.pid,
        absl::StrCat("pid ", event.pid, " overwrote record ", event.index, " of ", module,
                     event.function.empty() ? "" : ", which describes ", ShortName(event.function)),
        instance.binary->path);
  }
}

void Ledger::Books::OnUnobserved(const Event& event, Instance* instance) {
  if (instance != nullptr && std::exchange(instance->unobserved, true)) return;
  std::string subject;
  if (event.pid != 0) absl::StrAppend(&subject, "pid ", event.pid);
  if (instance != nullptr) absl::StrAppend(&subject, ", ", BaseName(instance->binary->path));
  Report(kNotAudited, event.pid, subject.empty() ? event.reason : subject + ": " + event.reason);
}

// `ending` is the process's `end`, the `start` of its next program, or the module's `unload`.
Fate Ledger::Books::FateOf(const Instance& instance, const Event& ending) const {
  const ProcessBook& process = processes_.at(instance.pid);
  if (instance.failure) {
    Fate fate = *instance.failure;
    if (fate.rule == &kLostToSignal && ending.signal != 0) {
      fate.how = EndingOf(ending, process) + ", inside the write";
    }
    return fate;
  }
  if (instance.mapping != nullptr) return {&kContinuousModeOff, "counted outside the mapped file"};
  if (instance.wants_mapping && !instance.wrote) {
    return {&kContinuousModeOff, "the name has %c, but no file was mapped"};
  }
  if (instance.dumped) return {&kEarnedAfterDump, "earned after __llvm_profile_dump"};
  if (instance.wrote_at_exit) return {&kEarnedAfterExitWrite, "earned after the write at exit"};
  if (ending.kind == EventKind::kStart) return {&kLostToExec, "exec of " + ending.command};
  if (ending.signal != 0) return {&kLostToSignal, "killed by " + EndingOf(ending, process)};
  if (ending.kind == EventKind::kUnload) {
    if (!instance.wrote) return {&kLostToExit, "the module was unloaded without a write"};
    return {&kEarnedAfterExitWrite, "earned after the module's last write"};
  }
  if (ending.exit_unseen) {
    if (!instance.wrote) return {&kLostToExit, "it ended without a write"};
    return {&kEarnedAfterExitWrite, "earned after its last write, which may have been a dump"};
  }
  if (!process.exiting) return {&kLostToExit, "it called _exit"};
  if (instance.stripped && instance.wrote) {
    return {&kEarnedAfterDump, "exit wrote nothing, so the earlier write was a dump"};
  }
  return {&kLostToExit, "it called exit, but the runtime's handler wrote nothing"};
}

void Ledger::Books::CloseInstance(Instance& instance, const Event& ending) {
  if (!Selected(*instance.binary).empty()) {
    AddStep(instance, {.kind = EventKind::kEnd}, instance.memory);
  }
  Release(instance, Counts(instance.memory), FateOf(instance, ending));
}

// The log stops, or goes on with another program, without saying how the module ended.
void Ledger::Books::CloseUnseen(Instance& instance) {
  const std::string subject =
      absl::StrCat("pid ", instance.pid, ", ", BaseName(instance.binary->path), ": ");
  const bool traced = processes_.at(instance.pid).traced;
  std::optional<Fate> fate = instance.failure;
  if (traced) {
    fate.reset();
    Report(kNotAudited, instance.pid, subject + "the audit ended before the process did");
  } else if (instance.writing) {
    fate = {&kLostToSignal, "it ended inside the write", instance.writing_to};
  } else if (instance.mapping != nullptr) {
    Report(kNotAudited, instance.pid,
           subject + "it ended unseen; its last counts are in the mapped file, but not in the log",
           instance.mapping->path, Severity::kNote);
  } else if (instance.loaded_here && !instance.wrote && !fate) {
    Report(kLostToExit, instance.pid,
           subject + "it never wrote, and lost all its counts to _exit, exec or a signal");
  } else {
    Report(kNotAudited, instance.pid,
           subject + "it ended unseen, and lost any counts since its fork or last write");
  }
  Release(instance, Counts(instance.memory), fate);
}

void Ledger::Books::CloseProcess(Pid pid) {
  options_.process_ended(std::move(processes_.extract(pid).mapped().account));
}

ModuleAccount& Ledger::Books::AccountOf(const Instance& instance) {
  return processes_.at(instance.pid).account.modules[instance.account];
}

const std::vector<const Function*>& Ledger::Books::Selected(BinaryBook& binary) const {
  if (!binary.selected) {
    binary.selected = binary.layout != nullptr ? binary.layout->Find(options_.functions)
                                               : std::vector<const Function*>();
  }
  return *binary.selected;
}

void Ledger::Books::AddStep(const Instance& instance, const Event& event, const Counts& memory) {
  Step step{.kind = event.kind, .memory = Total(memory)};
  if (event.kind == EventKind::kWrite) {
    step.file = event.path;
    step.outcome = event.outcome;
    step.mapped = event.effect == WriteEffect::kMapped;
    if (event.before) step.before = Total(*event.before);
    if (event.after) step.after = Total(*event.after);
  }
  const Layout* layout = instance.binary->layout.get();
  for (const Function* function : Selected(*instance.binary)) {
    for (uint64_t i = 0; i < function->counters; ++i) {
      const uint64_t index = function->first + i;
      Event counter{.kind = EventKind::kCounter,
                    .pid = instance.pid,
                    .module = instance.id,
                    .function = std::string(layout->NameOf(*function).text()),
                    .hash = function->hash,
                    .index = i,
                    .address = instance.id + index * layout->counter_size(),
                    .value = ValueAt(memory, index)};
      if (step.after) {
        counter.path = event.path;
        counter.offset = event.offset + index * layout->counter_size();
        counter.value_before = event.before ? ValueAt(*event.before, index) : 0;
        counter.value_after = ValueAt(*event.after, index);
      }
      if (event.kind == EventKind::kWrite) options_.counter_listed(counter);
      step.counters.push_back(std::move(counter));
    }
  }
  ModuleAccount& account = AccountOf(instance);
  if (account.steps.size() < kMostStepsKept) {
    account.steps.push_back(std::move(step));
  } else {
    ++account.steps_left_out;
  }
}

void Ledger::Books::Report(const Rule& rule, Pid pid, std::string message, std::string file,
                           std::optional<Severity> severity) const {
  Finding finding(rule, std::move(message));
  finding.severity = severity.value_or(rule.severity);
  finding.file = std::move(file);
  if (pid != 0) finding.pid = static_cast<int64_t>(pid);
  options_.report(std::move(finding));
}

std::vector<BinaryAccount> Ledger::Books::Finish() {
  while (!processes_.empty()) {
    auto& [pid, process] = *processes_.begin();
    for (auto& [address, instance] : process.instances) CloseUnseen(instance);
    CloseProcess(pid);
  }
  if (binaries_.empty()) Report(kNotAudited, 0, "no instrumented code ran");
  std::vector<BinaryAccount> accounts;
  for (auto& [key, binary] : binaries_) {
    for (auto& [earnings, fate] : binary.unsettled_losses) {
      earnings.counts = Excess(earnings.counts, binary.reached_on_file);
      binary.lost = Sum(binary.lost, earnings.counts);
      if (!earnings.counts.empty()) ReportLoss(binary, earnings, fate);
    }
    accounts.push_back(static_cast<BinaryAccount&>(binary));
  }
  return accounts;
}

size_t Ledger::Books::Footprint() const {
  size_t size = processes_.size() + files_.size();
  for (const auto& [pid, process] : processes_) {
    for (const auto& [address, instance] : process.instances) size += instance.holdings.size();
  }
  return size;
}

}  // namespace profvet::audit
