#include "fuzz/audit/simulation.h"

#include <algorithm>
#include <map>

#include "audit/ledger/ledger.h"
#include "audit/ledger/rules.h"

namespace profvet::fuzz {
namespace {

namespace events = audit::events;
using audit::Counts;
using audit::Event;
using audit::Pid;
using Tokens = std::vector<size_t>;

constexpr uint64_t kSimulatedModule = 0x1000;
constexpr uint64_t kSimulatedCounters = 4;

class Simulation {
 public:
  explicit Simulation(Random& random) : random_(random), traced_(!random.OneIn(2)) {}

  SimulatedRun Run() {
    Start(next_pid_++);
    for (uint64_t steps = random_.Below(60); steps > 0 && !memory_.empty(); --steps) Step();
    while (!memory_.empty()) End(random_.Pick(memory_).first, random_.OneIn(4));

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
      if (copies[token] == 0 && !tokens_[token].emptied) run_.losers.insert(tokens_[token].earner);
    }
    return std::move(run_);
  }

 private:
  struct Token {
    uint64_t counter;
    Pid earner;
    bool emptied = false;
  };
  struct File {
    Tokens tokens;
    uint64_t size = 0;
  };

  Counts Add(const Tokens& tokens) const {
    uint64_t values[kSimulatedCounters] = {};
    for (const size_t token : tokens) ++values[tokens_[token].counter];
    return audit::CountsOfWords({reinterpret_cast<const char*>(values), sizeof values});
  }

  void Emit(Pid pid, events::Payload payload) { run_.events.push_back({std::move(payload), pid}); }
  void EmitForModule(Pid pid, events::Payload payload) {
    run_.events.push_back({std::move(payload), pid, kSimulatedModule});
  }

  audit::Look Look(Pid pid) { return {Add(memory_[pid])}; }
  static events::Load Program(Pid parent) { return {parent, "/program", kSimulatedCounters}; }

  void Step() {
    const Pid pid = random_.Pick(memory_).first;
    switch (random_.Below(12)) {
      case 4:
      case 5:
        return Fork(pid);
      case 6:
      case 7:
        return Write(pid);
      case 8:
        EmitForModule(pid, events::Reset{Look(pid)});
        return memory_[pid].clear();
      case 9:
        return End(pid, random_.OneIn(2));
      case 10:
        if (traced_) EmitForModule(pid, events::Snapshot{Look(pid)});
        if (traced_) Start(pid);
        return;
      case 11:
        if (traced_ && random_.OneIn(3)) Truncate(pid);
        return;
      default:
        return Earn(pid);
    }
  }

  void Start(Pid pid) {
    if (traced_) Emit(pid, events::Start());
    memory_[pid].clear();
    EmitForModule(pid, Program(0));
  }

  void Earn(Pid pid) {
    for (uint64_t left = random_.Between(1, 3); left > 0; --left) {
      memory_[pid].push_back(tokens_.size());
      tokens_.push_back({random_.Below(kSimulatedCounters), pid});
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
    memory_[child] = traced_ ? memory_[parent] : Tokens();
    MaybeOvertake(parent);
    if (traced_) Emit(child, events::Fork{parent});
    EmitForModule(child, events::Inherit{Program(parent), Look(child)});
  }

  void Write(Pid pid) {
    const std::string path = random_.Pick({"/pool-0", "/pool-1", "/appended"});
    EmitForModule(pid, events::Open{path, Look(pid)});
    events::Write write{.path = path};
    // Each merge into memory can double the tokens, so stop before they are too many.
    if (random_.OneIn(8) || memory_[pid].size() + files_[path].tokens.size() > 2000) {
      write.outcome =
          random_.Pick({audit::WriteOutcome::kOpenFailed, audit::WriteOutcome::kRefused});
      return EmitForModule(pid, write);
    }
    if (random_.OneIn(4)) Earn(pid);
    const Tokens written = memory_[pid];
    MaybeOvertake(pid);
    File& file = files_[path];
    write.appended = path == "/appended";
    const Tokens before = write.appended ? Tokens() : file.tokens;
    file.tokens.insert(file.tokens.end(), written.begin(), written.end());
    write.before = Add(before);
    write.after = Add(write.appended ? written : file.tokens);
    write.offset = 64 + (write.appended ? file.size : 0);
    write.size = file.size = write.offset + 64;
    write.effect = traced_ ? audit::WriteEffect::kMerged : audit::WriteEffect::kCleared;
    memory_[pid].insert(memory_[pid].end(), before.begin(), before.end());
    if (!traced_) memory_[pid].clear();
    EmitForModule(pid, write);
  }

  void Truncate(Pid pid) {
    const std::string path = random_.Pick({"/pool-0", "/appended"});
    run_.emptied = audit::Sum(run_.emptied, Add(files_[path].tokens));
    for (const size_t token : files_[path].tokens) {
      tokens_[token].emptied = true;
      run_.emptiers.insert(pid);
    }
    files_.erase(path);
    Emit(pid, events::Truncate{path});
  }

  void End(Pid pid, bool abruptly) {
    if (!abruptly && traced_) Emit(pid, events::Exit());
    if (!abruptly) Write(pid);
    if (traced_) {
      EmitForModule(pid, events::Snapshot{Look(pid)});
      Emit(pid, events::End{.signal = abruptly ? random_.Pick({0u, 9u}) : 0});
    } else {
      EmitForModule(pid, events::Unload{Look(pid)});
    }
    memory_.erase(pid);
  }

  Random& random_;
  const bool traced_;
  SimulatedRun run_;
  std::vector<Token> tokens_;
  std::map<Pid, Tokens> memory_;
  std::map<std::string, File> files_;
  Pid next_pid_ = 100;
};

}  // namespace

SimulatedRun SimulateRun(Random& random) { return Simulation(random).Run(); }

std::string LedgerMistake(const SimulatedRun& run) {
  std::set<Pid> losers;
  std::set<Pid> emptiers;
  bool doubling_found = false;
  std::string stray;
  const auto report = [&](const Finding& finding) {
    if (finding.rule == &audit::kDoubledByFork || finding.rule == &audit::kDoubledByRewrite) {
      doubling_found = true;
    } else if (finding.message.find(" lost ") != std::string::npos) {
      (finding.rule == &audit::kClobbered ? emptiers : losers).insert(*finding.pid);
    } else {
      stray = Describe(finding);
    }
  };
  audit::Ledger ledger({.find_counter_map = [](const auto&) { return nullptr; },
                        .report = report,
                        .process_ended = [](const audit::ProcessAccount&) {}});
  for (const Event& event : run.events) ledger.Add(event);
  if (ledger.Footprint() > 3) return "more than the files is remembered after the last process";
  const audit::ModuleTotals totals = ledger.Finish().at(0);

  if (!stray.empty()) return "a finding has no cause: " + stray;
  if (totals.earned != run.earned) return "the earnings are wrong";
  if (audit::Sum(run.on_file, totals.lost) != audit::Sum(totals.earned, totals.doubled)) {
    return "earnings, losses and doublings do not add up to what is on file";
  }
  if (doubling_found == totals.doubled.empty() ||
      (losers.empty() && emptiers.empty()) != totals.lost.empty()) {
    return "the findings disagree with the totals";
  }
  const auto agrees = [&](const Counts& found, const Counts& truth) {
    return audit::Covers(found, truth) && audit::Covers(run.emptied, audit::Excess(found, truth));
  };
  if (!agrees(totals.lost, run.lost)) return "the losses are wrong";
  if (!agrees(totals.doubled, run.doubled)) return "the doublings are wrong";
  if (!std::ranges::includes(run.emptiers, emptiers))
    return "a process that emptied nothing is blamed";
  return losers == run.losers ? "" : "the wrong processes are blamed for the losses";
}

}  // namespace profvet::fuzz
