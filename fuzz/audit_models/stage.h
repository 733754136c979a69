// The steps of which a script's episodes are made, and the words in which a finding gives counts.

#ifndef PROFVET_FUZZ_AUDIT_MODELS_STAGE_H_
#define PROFVET_FUZZ_AUDIT_MODELS_STAGE_H_

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "base/names.h"
#include "fuzz/audit_models/script.h"

namespace profvet::fuzz::scripted {

namespace events = audit::events;
using absl::StrCat;
using audit::BaseName;
using audit::Counts;
using audit::Pid;
using audit::ValueAt;

struct Process {
  Pid pid = 0;
  std::string command;  // Empty unless it is traced.
  events::Load load;
  Counts memory;
  bool is_fresh = true;  // It has loaded the module itself, and has earned nothing yet.
};

struct Earned {
  Counts counts;
  Pid pid = 0;
  std::string command;
  bool from_start = false, with_others = false, abridged = false;
};

struct Cause {
  const Rule* rule = nullptr;
  std::string how, file;
  Pid culprit = 0;
  const audit::Advice* advice = nullptr;
  uint64_t call = 0;
  std::string signal;
};

class Stage {
 protected:
  static constexpr uint64_t kModule = 0x1000, kOffset = 64, kSize = 100;

  Stage(Random& random, Script& script) : random_(random), script_(script) {}

  bool OneByte() const { return (script_.program.flags & format::kOneByteCounters) != 0; }
  void Emit(Pid pid, events::Payload payload, uint64_t module = kModule) {
    script_.events.push_back({std::move(payload), pid, module});
  }
  std::string NewPath() {
    return StrCat(random_.Pick({"/out/", "/profvet-inbox-1/"}), next_number_++, ".profraw");
  }

  // One-byte counters are each given out once, so that they add up like the others.
  Counts SomeCounts() {
    Counts counts;
    for (uint64_t left = random_.Between(1, OneByte() ? 2 : 5); left > 0; --left) {
      uint64_t index = random_.Below(random_.Pick<uint64_t>({2, 9, 9, 9}));
      while (OneByte() && !reached_.insert(index).second) index = (index + 1) % 9;
      if (!OneByte() && index < 8 && random_.OneIn(2)) index |= 1;
      counts = Sum(counts, Counts{{index, OneByte() ? 1 : random_.Pick<uint64_t>({1, 1, 2, 7})}});
    }
    return counts;
  }

  // Also gives its innermost call in an instrumented function.
  std::pair<audit::Stack, uint64_t> SomeStack() {
    std::pair<audit::Stack, uint64_t> result;
    for (uint64_t depth = random_.Below(4); depth > 0; --depth) {
      const uint64_t call = SimulatedCall(random_.Below(7)) - random_.Pick({0, 1, 8, 9, 16});
      const uint64_t module = random_.OneIn(8) ? 1 : kModule;
      result.first.push_back({module, call});
      const bool is_known =
          module == kModule && call >= SimulatedCall(0) && call < SimulatedCall(5);
      if (is_known && result.second == 0 && !script_.is_gone) result.second = call;
    }
    return result;
  }

  Process Begin(bool traced = true, bool stripped = false, const char* pattern = "") {
    Process process{next_number_++, traced ? std::string(random_.Pick({3, 100, 101}), 'c') : ""};
    process.load = {.path = script_.path,
                    .counters = script_.program.counters + (script_.is_gone ? 1 : 0),
                    .flags = script_.program.flags >> 32,
                    .build_id = absl::BytesToHexString(script_.program.build_id),
                    .pattern = pattern,
                    .stripped = stripped};
    if (traced) process.command[0] = static_cast<char>('a' + process.pid % 26);
    if (traced) Emit(process.pid, events::Start{process.command});
    Emit(process.pid, process.load);
    if (stripped && !std::exchange(said_stripped_, true)) {
      Expect(audit::kNotAudited, process.pid,
             BaseName(script_.path) +
                 " is stripped, so counts that it resets or writes to a buffer may go unnoticed",
             script_.path);
    }
    return process;
  }

  Process Fork(const Process& parent, const audit::Stack& stack = {}) {
    Process child{next_number_++, parent.command, parent.load, parent.memory, false};
    child.load.parent = parent.pid;
    Emit(child.pid, events::Fork{parent.pid, stack});
    Emit(child.pid, events::Inherit{child.load, {child.memory}});
    return child;
  }

  // For counts that do not pass through memory.
  Earned Credit(Process& process, const Counts& counts) {
    script_.earned = Sum(script_.earned, counts);
    return {counts, process.pid, process.command, std::exchange(process.is_fresh, false)};
  }
  Earned Earn(Process& process, const Counts& counts) {
    process.memory = Sum(process.memory, counts);
    Emit(process.pid, events::Snapshot{{process.memory}});
    return Credit(process, counts);
  }
  Earned Earn(Process& process) { return Earn(process, SomeCounts()); }

  void Gain(const std::string& path, const Counts& counts) {
    if (path.starts_with("/profvet-inbox-")) script_.collected[BaseName(path)] += Total(counts);
  }
  void Write(const Process& process, const events::Write& write, uint64_t module = kModule) {
    Emit(process.pid, events::Open{write.path, {process.memory}});
    Emit(process.pid, write, module);
    if (write.damaged) Gain(write.path, process.memory);
    if (write.after) Gain(write.path, Excess(*write.after, *write.before));
  }
  // A write that succeeds. `write` has the path, and whatever else is unusual.
  void Save(Process& process, events::Write write, bool clears = true) {
    events::File& file = files_[write.path];
    write.effect = clears ? audit::WriteEffect::kCleared : write.effect;
    write.before = write.appended ? Counts() : file.after.value_or(Counts());
    write.after = Sum(*write.before, process.memory);
    if (!write.appended) file.after = write.after;
    write.offset = kOffset + (write.appended ? file.size : 0);
    write.size = file.size = kSize + (write.appended ? file.size : 0);
    Write(process, write);
    if (clears) process.memory = {};
  }
  void Quit(const Process& process) {
    Emit(process.pid, events::Exit());
    Emit(process.pid, events::End());
    script_.endings[process.pid] = "exit 0";
  }

  Finding& Expect(const Rule& rule, Pid pid, const std::string& message,
                  const std::string& file = "") {
    script_.findings.push_back({{rule, message}, script_.endings.contains(pid)});
    Finding& finding = script_.findings.back().finding;
    finding.file = file;
    if (pid != 0) finding.pid = pid;
    return finding;
  }
  std::string Subject(const Process& process) const {
    return StrCat("pid ", process.pid, ", ", BaseName(script_.path), ": ");
  }

  void Charge(const Earned& earned, const Cause& cause, bool doubled) {
    const Pid pid = cause.culprit != 0 ? cause.culprit : earned.pid;
    const auto [phrase, function] = Phrase(earned.counts);
    Finding& finding =
        Expect(*cause.rule, pid,
               StrCat("pid ", doubled ? pid : earned.pid, earned.with_others ? " and others" : "",
                      doubled ? " doubled " : " lost ", earned.abridged ? "at least " : "", phrase,
                      ": ", cause.how),
               cause.file);
    finding.function = function;
    finding = WithAdvice(finding, cause.advice);
    const bool is_more_than_branches =
        (earned.from_start && !OneByte()) || earned.abridged || ShowsCall(earned.counts);
    if (!doubled && !is_more_than_branches) finding.severity = Severity::kNote;
    ScriptedFinding& last = script_.findings.back();
    last = {finding,        last.is_late, earned.counts, doubled,
            earned.command, cause.call,   cause.signal};
    script_.lost_more |= earned.abridged;
  }
  void Lose(const Earned& earned, const Cause& cause) { Charge(earned, cause, false); }

  std::string Short(uint64_t function) const {
    const std::string& name = script_.program.functions[function].name;
    return name.size() > 120 ? name.substr(0, 117) + "..." : name;
  }
  std::string CounterName(uint64_t index) const {
    return script_.is_gone ? StrCat("counter ", index)
                           : StrCat("counter ", index % 2, " of ", Short(index / 2));
  }

  // The words for `counts`, and the function that they name.
  std::pair<std::string, std::string> Phrase(const Counts& counts) const {
    if (script_.is_gone) {
      return {Plural(Total(counts), "count") + " in " + Plural(counts.size(), "counter"), ""};
    }
    std::map<uint64_t, uint64_t> totals;
    for (const audit::Count& count : counts) totals[count.index / 2] += count.value;
    const auto calls = [&](uint64_t it) { return CountsCalls(it) ? ValueAt(counts, 2 * it) : 0; };
    uint64_t top = totals.begin()->first;
    for (const auto& [function, total] : totals) {
      if (calls(function) > calls(top) || (calls(top) == 0 && total > totals[top])) top = function;
    }
    if (script_.chosen && totals.contains(*script_.chosen)) top = *script_.chosen;
    std::string text = calls(top) > 0 ? Plural(calls(top), "call") + " of "
                                      : Plural(totals[top], "count") + " in ";
    if (OneByte()) text = calls(top) > 0 ? "the coverage of " : "coverage in ";
    text += Short(top);
    if (totals.size() > 1) {
      text += " (and counts in " + Plural(totals.size() - 1, "other function") + ")";
    }
    return {text, script_.program.functions[top].name};
  }

  Random& random_;
  Script& script_;
  uint64_t next_number_ = 100;  // For processes and files.
  std::map<std::string, events::File> files_;

 private:
  // The last function has one counter.
  bool CountsCalls(uint64_t function) const {
    return (script_.program.flags & (format::kIrLevel | format::kEntryFirst)) != format::kIrLevel ||
           function == 4;
  }
  // Edges show a call if they lie in three functions, or if one outside main is taken twice.
  bool ShowsCall(const Counts& counts) const {
    std::set<uint64_t> with_edges;
    for (const auto& [index, value] : counts) {
      if (CountsCalls(index / 2) ? index % 2 == 0 : index >= 2 && value > 1) return true;
      if (!CountsCalls(index / 2)) with_edges.insert(index / 2);
    }
    return script_.is_gone || with_edges.size() >= 3;
  }

  std::set<uint64_t> reached_;
  bool said_stripped_ = false;
};

}  // namespace profvet::fuzz::scripted

#endif  // PROFVET_FUZZ_AUDIT_MODELS_STAGE_H_
