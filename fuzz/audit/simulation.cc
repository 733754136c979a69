#include "fuzz/audit/simulation.h"

#include <algorithm>
#include <csignal>
#include <map>

#include "absl/strings/str_cat.h"
#include "audit/ledger/ledger.h"
#include "audit/ledger/rules.h"
#include "fuzz/audit/simulated_program.h"

namespace profvet::fuzz {
namespace {

namespace events = audit::events;
using audit::Counts;
using audit::Event;
using audit::Pid;
using Tokens = std::vector<size_t>;

constexpr uint64_t kSimulatedModule = 0x1000;

std::string NameOf(uint64_t function) { return SimulatedProgram().functions[function].name; }

class Simulation {
 public:
  Simulation(Random& random, std::string program, std::optional<uint64_t> chosen)
      : random_(random), program_(std::move(program)), chosen_(chosen), traced_(!random.OneIn(2)) {}

  SimulatedRun Run() {
    run_.one_byte_counters = random_.OneIn(4);
    Begin(next_pid_, 0);
    Start(next_pid_++, {});
    for (uint64_t steps = random_.Below(60); steps > 0 && !live_.empty(); --steps) Step();
    while (!live_.empty()) End(random_.Pick(live_).first, random_.OneIn(4));
    for (const auto& [path, file] : std::map(files_)) Inspect(path, file);

    std::vector<size_t> copies(tokens_.size());
    for (const auto& [path, file] : files_) {
      for (const size_t token : file.tokens) ++copies[token];
    }
    for (size_t token = 0; token < tokens_.size(); ++token) {
      const auto add = [&](Counts& counts, size_t times) {
        // Counts holds no zeros.
        if (times > 0) counts = audit::Sum(counts, {{tokens_[token].counter, times}});
      };
      add(run_.earned, 1);
      add(run_.on_file, copies[token]);
      copies[token] == 0 ? add(run_.lost, 1) : add(run_.doubled, copies[token] - 1);
      if (copies[token] != 0 || tokens_[token].destroyed) continue;
      run_.losers.insert(tokens_[token].earner);
      add(run_.sites[tokens_[token].site], 1);
    }
    return std::move(run_);
  }

 private:
  struct Token {
    uint64_t counter;
    Pid earner;
    bool destroyed = false;
    std::string site;  // At which its earner dropped it.
  };
  struct File {
    Tokens tokens;
    uint64_t size = 0;
    Pid last_writer = 0;
  };
  struct Process {
    Tokens memory;
    std::string command, label;
    std::string failure;  // The rule that its last write broke.
    bool dumped = false, wrote = false;
  };

  Counts Add(const Tokens& tokens) const {
    uint64_t values[kSimulatedCounters] = {};
    for (const size_t token : tokens) {
      uint64_t& value = values[tokens_[token].counter];
      value = run_.one_byte_counters ? 1 : value + 1;
    }
    return audit::CountsOfWords({reinterpret_cast<const char*>(values), sizeof values});
  }

  void Emit(Pid pid, events::Payload payload, uint64_t module = 0) {
    run_.events.push_back({std::move(payload), pid, module});
    run_.log.push_back(run_.events.back());
  }
  void EmitForModule(Pid pid, events::Payload payload) {
    Emit(pid, std::move(payload), kSimulatedModule);
  }

  audit::Look Look(Pid pid) { return {Add(live_[pid].memory)}; }
  events::Load Program(Pid parent) const {
    return {parent, program_, kSimulatedCounters,
            run_.one_byte_counters ? format::kOneByteCounters >> 32 : 0};
  }
  Json& Account(Pid pid) { return run_.accounts[pid]["modules"][0]; }
  // Gives the counters that the step lists.
  std::vector<events::Counter> AddStep(Pid pid, const char* kind, const Counts& memory,
                                       const events::Write& write,
                                       std::optional<uint64_t> function) {
    Json step = {{"step", kind}, {"memory", audit::Total(memory)}};
    if (!write.path.empty()) {
      step["file"] = write.path;
      step["outcome"] = format::NameOf(write.outcome);
      step["before"] = write.before ? Json(audit::Total(*write.before)) : Json();
      step["after"] = write.after ? Json(audit::Total(*write.after)) : Json();
    }
    std::vector<events::Counter> counters;
    for (uint64_t i = 0; function && i < 2; ++i) {
      const uint64_t index = 2 * *function + i, offset = index * (run_.one_byte_counters ? 1 : 8);
      events::Counter it{NameOf(*function), 100 + *function, i, kSimulatedModule + offset,
                         audit::ValueAt(memory, index)};
      Json json = {{"function", it.function},
                   {"hash", it.hash},
                   {"index", i},
                   {"address", it.address},
                   {"memory", it.value}};
      if (write.after) {
        it.path = write.path;
        json["offset"] = it.offset = write.offset + offset;
        json["before"] = it.value_before = audit::ValueAt(*write.before, index);
        json["after"] = it.value_after = audit::ValueAt(*write.after, index);
      }
      step["counters"].push_back(std::move(json));
      counters.push_back(it);
    }
    Account(pid)["steps"].push_back(std::move(step));
    return counters;
  }
  void AddStep(Pid pid, const char* kind) { AddStep(pid, kind, *Look(pid).memory, {}, chosen_); }

  // profvet's runtime may log counters itself. The audit lists those unless it has a choice.
  void EmitWrite(Pid pid, const Counts& memory, const events::Write& write) {
    EmitForModule(pid, write);
    const bool logs = !traced_ && random_.OneIn(3);
    for (const events::Counter& counter :
         AddStep(pid, "write", memory, write, logs ? chosen_.value_or(1) : chosen_)) {
      chosen_ ? run_.log.push_back({counter, pid, kSimulatedModule}) : EmitForModule(pid, counter);
    }
    if (logs && chosen_) EmitForModule(pid, events::Counter{"other"});
  }

  void Step() {
    const Pid pid = random_.Pick(live_).first;
    switch (random_.Below(14)) {
      case 4:
      case 5:
        return Fork(pid);
      case 6:
      case 7:
        return Write(pid);
      case 8:
        AddStep(pid, "reset");
        EmitForModule(pid, events::Reset{Look(pid)});
        live_[pid].dumped = false;
        return Drop(pid, "lost-to-reset ?");
      case 9:
        return End(pid, random_.OneIn(2));
      case 10:
        return Exec(pid);
      case 11:
        if (traced_ && random_.OneIn(2)) Meddle(pid);
        return;
      case 12:
        if (random_.OneIn(2)) return Misbehave(pid);
        AddStep(pid, "dump");
        EmitForModule(pid, events::Dump{Look(pid)});
        Write(pid);
        live_[pid].dumped = true;
        return;
      default:
        return Earn(pid);
    }
  }

  void Begin(Pid pid, Pid parent) {
    run_.accounts[pid] = {{"parent", parent}, {"command", ""}, {"parent_death_signal", nullptr}};
    Account(pid) = {{"path", program_}, {"inherited", 0}, {"earned", 0}, {"steps", Json::array()}};
  }

  void Start(Pid pid, const audit::Stack& stack) {
    const std::string command = traced_ ? absl::StrCat("./test ", run_.events.size()) : "";
    const std::string label = traced_ && random_.OneIn(4) ? "case of " + command : "";
    if (traced_) Emit(pid, events::Start{command, label, stack});
    live_[pid] = {.command = command, .label = label.empty() ? live_[pid].label : label};
    run_.accounts[pid]["command"] = command;
    EmitForModule(pid, Program(0));
  }

  // Also gives the place that the stack stands for.
  std::pair<audit::Stack, std::string> SomeStack() {
    std::pair<audit::Stack, std::string> result({}, "?");
    for (uint64_t depth = random_.Below(3); depth > 0; --depth) {
      const uint64_t function = random_.Below(4);
      result.first.push_back({kSimulatedModule, SimulatedCall(function) + random_.Below(16)});
      if (function < 3 && result.second == "?") {
        result.second = absl::StrCat("a.c:", NameOf(function));
      }
    }
    return result;
  }

  // An earlier failure or dump is to blame before `site` is.
  void Drop(Pid pid, std::string site) {
    Process& process = live_[pid];
    if (process.dumped) site = "earned-after-dump ?";
    if (!process.failure.empty()) site = process.failure + " ?";
    for (const size_t token : std::exchange(process.memory, {})) {
      if (tokens_[token].earner == pid && tokens_[token].site.empty()) tokens_[token].site = site;
    }
  }

  void Exec(Pid pid) {
    if (!traced_) return;
    const auto [stack, place] = SomeStack();
    EmitForModule(pid, events::Snapshot{Look(pid)});
    if (chosen_) AddStep(pid, "end");
    Drop(pid, "lost-to-exec " + place);
    Start(pid, stack);
  }

  void Earn(Pid pid) {
    for (uint64_t left = random_.Between(1, 3); left > 0; --left) {
      live_[pid].memory.push_back(tokens_.size());
      tokens_.push_back({random_.Below(kSimulatedCounters), pid});
      const std::string& test = live_[pid].label.empty() ? live_[pid].command : live_[pid].label;
      run_.lines_of_tests[traced_ ? test : program_].insert(tokens_.back().counter + 1);
      Account(pid)["earned"] = Account(pid)["earned"].get<int>() + 1;
    }
  }

  // Another thread counts, and is looked at, before this one's event comes through.
  void MaybeOvertake(Pid pid) {
    if (!traced_ || !random_.OneIn(4)) return;
    Earn(pid);
    EmitForModule(pid, events::Snapshot{Look(pid)});
  }

  void Fork(Pid parent) {
    const Pid child = next_pid_++;
    Begin(child, parent);
    live_[child] = {.memory = traced_ ? live_[parent].memory : Tokens(),
                    .command = live_[parent].command,
                    .label = live_[parent].label,
                    .dumped = live_[parent].dumped};
    Account(child)["inherited"] = audit::Total(*Look(child).memory);
    run_.accounts[child]["inherited_command"] = live_[parent].command;
    if (chosen_) AddStep(child, "inherit");
    MaybeOvertake(parent);
    if (traced_) Emit(child, events::Fork{parent, SomeStack().first});
    EmitForModule(child, events::Inherit{Program(parent), Look(child)});
  }

  void Write(Pid pid) {
    Process& process = live_[pid];
    if (process.dumped) return;
    const std::string path = random_.Pick({"/pool-0", "/pool-1", "/appended"});
    EmitForModule(pid, events::Open{path, Look(pid)});
    const Counts memory = Add(process.memory);
    events::Write write{.path = path};
    // Each merge into memory can double the tokens, so stop before they are too many.
    if (random_.OneIn(8) || process.memory.size() + files_[path].tokens.size() > 2000) {
      using Failure = std::pair<audit::WriteOutcome, const char*>;
      std::tie(write.outcome, process.failure) =
          random_.Pick<Failure>({{audit::WriteOutcome::kOpenFailed, "open-failed"},
                                 {audit::WriteOutcome::kRefused, "incompatible-pool"},
                                 {audit::WriteOutcome::kFailed, "write-failed"}});
      return EmitWrite(pid, memory, write);
    }
    if (!run_.one_byte_counters && random_.OneIn(4)) Earn(pid);
    const Tokens written = process.memory;
    if (!run_.one_byte_counters) MaybeOvertake(pid);
    File& file = files_[path];
    write.appended = path == "/appended";
    const Tokens before = write.appended ? Tokens() : file.tokens;
    file.tokens.insert(file.tokens.end(), written.begin(), written.end());
    file.last_writer = pid;
    write.before = Add(before);
    write.after = Add(write.appended ? written : file.tokens);
    write.offset = 64 + (write.appended ? file.size : 0);
    write.size = file.size = write.offset + 64;
    write.effect = traced_ ? audit::WriteEffect::kMerged : audit::WriteEffect::kCleared;
    if (random_.OneIn(32)) {
      write.expected = "/elsewhere";
      run_.other_faults.emplace("misplaced", pid);
    }
    process.memory.insert(process.memory.end(), before.begin(), before.end());
    if (!traced_) process.memory.clear();
    process.failure.clear();
    process.wrote = true;
    EmitWrite(pid, memory, write);
  }

  // False if it had no counts.
  bool Destroy(const std::string& path) {
    const Tokens tokens = files_[path].tokens;
    files_.erase(path);
    run_.destroyed = audit::Sum(run_.destroyed, Add(tokens));
    for (const size_t token : tokens) tokens_[token].destroyed = true;
    return !tokens.empty();
  }

  void Meddle(Pid pid) {
    const std::string path = random_.Pick({"/pool-0", "/appended"});
    if (Destroy(path)) run_.emptiers.insert(pid);
    if (path == "/appended" || random_.OneIn(2)) return Emit(pid, events::Truncate{path});
    files_[path] = std::exchange(files_["/pool-1"], {});
    Emit(pid, events::Rename{"/pool-1", path});
  }

  void Misbehave(Pid pid) {
    if (!traced_) return;
    if (random_.OneIn(2)) {
      run_.accounts[pid]["parent_death_signal"] = "SIGTERM";
      Emit(pid, events::DeathSignal{SIGTERM});
      return Emit(pid, events::DeathSignal{random_.OneIn(2) ? 0U : SIGTERM});
    }
    const bool records = random_.OneIn(2);
    run_.other_faults.emplace(records ? "records-overwritten" : "value-nodes-exhausted", pid);
    EmitForModule(pid, events::Damage{records ? audit::kReasonRecords : audit::kReasonValueNodes});
  }

  void End(Pid pid, bool abruptly) {
    if (!abruptly && traced_) Emit(pid, events::Exit());
    if (!abruptly) Write(pid);
    std::string site = live_[pid].wrote ? "earned-after-exit-write ?" : "lost-to-exit ?";
    if (traced_) {
      const auto [stack, place] = SomeStack();
      const bool killed = abruptly && random_.OneIn(2);
      const uint64_t status = random_.Below(3);
      if (abruptly)
        site = killed ? "lost-to-signal " + place + " SIGABRT" : "lost-to-exit " + place;
      run_.accounts[pid]["ending"] =
          killed ? "SIGABRT" : absl::StrCat(abruptly ? "_exit " : "exit ", status);
      EmitForModule(pid, events::Snapshot{Look(pid)});
      Emit(pid, events::End{.status = status, .signal = killed ? SIGABRT : 0u, .stack = stack});
    } else {
      EmitForModule(pid, events::Unload{Look(pid)});
    }
    if (chosen_) AddStep(pid, "end");
    Drop(pid, site);
    live_.erase(pid);
  }

  // The tracer's last look at a file, which somebody else may have changed.
  void Inspect(const std::string& path, const File& file) {
    if (!traced_ || file.size == 0) return;
    events::File last{.path = path, .size = file.size};
    if (path != "/appended") last.after = Add(file.tokens);
    if (random_.OneIn(16)) {
      last.after&& random_.OneIn(2) ? last.after->push_back({kSimulatedCounters, 1})
                                    : void(++last.size);
      run_.other_faults.emplace("changed-on-file", file.last_writer);
    } else if (random_.OneIn(16)) {
      last.removed = true;
      Destroy(path);
    }
    Emit(0, last);
  }

  Random& random_;
  const std::string program_;
  const std::optional<uint64_t> chosen_;
  const bool traced_;
  SimulatedRun run_;
  std::vector<Token> tokens_;
  std::map<Pid, Process> live_;
  std::map<std::string, File> files_;
  Pid next_pid_ = 100;
};

// One-byte counters cannot double, and are lost only if no file has them.
std::string CoverageMistake(const SimulatedRun& run, const audit::ModuleTotals& totals) {
  Counts reached, lost;
  for (const audit::Count& count : run.earned) {
    reached.push_back({count.index, 1});
    if (audit::ValueAt(run.on_file, count.index) == 0) lost.push_back({count.index, 1});
  }
  const bool is_right = totals.earned == reached && totals.lost == lost && totals.doubled.empty();
  return is_right ? "" : "the totals of one-byte counters are wrong";
}

}  // namespace

SimulatedRun SimulateRun(Random& random, const std::string& program,
                         std::optional<uint64_t> chosen) {
  return Simulation(random, program, chosen).Run();
}

std::string LedgerMistake(const SimulatedRun& run) {
  std::set<Pid> losers;
  std::set<Pid> emptiers;
  bool doubling_found = false;
  bool removal_found = false;
  std::set<std::pair<std::string, Pid>> other_faults;
  const auto report = [&](const Finding& finding) {
    if (finding.rule == &audit::kDoubledByFork || finding.rule == &audit::kDoubledByRewrite) {
      doubling_found = true;
    } else if (finding.rule == &audit::kFileRemoved) {
      removal_found = true;
    } else if (finding.message.find(" lost ") != std::string::npos) {
      (finding.rule == &audit::kClobbered ? emptiers : losers).insert(*finding.pid);
    } else {
      other_faults.emplace(finding.rule->name, finding.pid.value_or(0));
    }
  };
  audit::Ledger ledger({.find_counter_map = [](const auto&) { return nullptr; },
                        .report = report,
                        .process_ended = [](const audit::ProcessAccount&) {}});
  for (const Event& event : run.events) ledger.Add(event);
  if (ledger.Footprint() > 3) return "more than the files is remembered after the last process";
  const audit::ModuleTotals totals = ledger.Finish().at(0);

  if (other_faults != run.other_faults) return "a fault is missed, or a finding has no cause";
  if (run.one_byte_counters) return CoverageMistake(run, totals);
  if (totals.earned != run.earned) return "the earnings are wrong";
  if (audit::Sum(run.on_file, totals.lost) != audit::Sum(totals.earned, totals.doubled)) {
    return "earnings, losses and doublings do not add up to what is on file";
  }
  if (doubling_found == totals.doubled.empty() ||
      (losers.empty() && emptiers.empty() && !removal_found) != totals.lost.empty()) {
    return "the findings disagree with the totals";
  }
  const auto agrees = [&](const Counts& found, const Counts& truth) {
    return audit::Covers(found, truth) && audit::Covers(run.destroyed, audit::Excess(found, truth));
  };
  if (!agrees(totals.lost, run.lost)) return "the losses are wrong";
  if (!agrees(totals.doubled, run.doubled)) return "the doublings are wrong";
  if (!std::ranges::includes(run.emptiers, emptiers))
    return "a process that emptied nothing is blamed";
  return losers == run.losers ? "" : "the wrong processes are blamed for the losses";
}

}  // namespace profvet::fuzz
