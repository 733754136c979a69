#include "fuzz/profgen/execution.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/saturating.h"
#include "sample/profgen/accounts.h"

namespace profvet::fuzz {
namespace {

namespace profgen = sample::profgen;
using profgen::kExternal;
using program::InstructionKind;
using Calls = std::vector<uint64_t>;

constexpr uint64_t kStep = MadeUpProgram::kInstructionSize;
constexpr uint64_t kLibrary = 0x7f00'0000'1000;

// A taken branch, and the stacks on either side of it.
struct Event {
  uint64_t from;
  uint64_t to;
  Calls before;
  Calls after;
};

// The library's frames are kExternal on the stack. It may call back before it returns.
std::vector<Event> RunProgram(const MadeUpProgram& program, Random& random) {
  std::vector<Event> events;
  Calls stack;
  uint64_t at = kExternal;
  const auto branch = [&](uint64_t to, const Calls& before) {
    events.push_back({std::exchange(at, to), to, before, stack});
  };
  for (const size_t length = random.Between(2, 120); events.size() < length;) {
    const Calls before = stack;
    const InstructionKind kind = program.At(at).kind;
    if (at == kExternal ? stack.empty() || random.OneIn(3) : kind == InstructionKind::kCall) {
      stack.push_back(at);
      branch(at != kExternal && random.OneIn(5) ? kExternal : program.AnyEntry(random), before);
    } else if (at == kExternal || kind == InstructionKind::kReturn) {
      const uint64_t call = stack.back();
      stack.pop_back();
      branch(call == kExternal ? kExternal : call + kStep, before);
    } else if (kind == InstructionKind::kJump) {
      branch(program.AnyEntry(random), before);
    } else if (kind == InstructionKind::kConditionalJump && random.OneIn(2)) {
      const uint64_t entry = at - (at - MadeUpProgram::kStart) % MadeUpProgram::kFunctionSize;
      branch(entry + kStep * random.Below(MadeUpProgram::kFunctionLength), before);
    } else {
      at += kStep;
    }
  }
  return events;
}

class Sampler {
 public:
  Sampler(const MadeUpProgram& program, Random& random, SampledRun& run)
      : program_(program), random_(random), run_(run), with_pids_(random.OneIn(2)) {}

  void SampleProcess(int pid) {
    // Only a pid can tell apart processes whose code overlaps.
    bias_ = 0x5555'0000'0000 + 0x1000 * (with_pids_ ? random_.Below(2) : pid);
    const uint64_t start = MadeUpProgram::kStart + bias_;
    absl::StrAppendFormat(
        &run_.script, "PERF_RECORD_MMAP2 %d/%d: [%#x(0x1000) @ 0x1000 fe:00 7 0]: r-xp /bin/app\n",
        pid, pid, start);
    const std::vector<Event> events = RunProgram(program_, random_);
    const size_t depth = random_.Between(1, 32);
    // Whatever lies between two samples, beyond their depth, is lost.
    for (size_t end = 1; end <= events.size(); end += random_.Between(1, 40)) {
      const size_t length = std::min(depth, end);
      samples_.push_back(Sample(pid, absl::MakeSpan(events).subspan(end - length, length)));
    }
  }

  void Interleave() {
    random_.Shuffle(samples_);
    absl::StrAppend(&run_.script, absl::StrJoin(samples_, ""));
  }

 private:
  uint64_t InProcess(uint64_t address) const {
    return address == kExternal ? kLibrary : address + bias_;
  }

  // The processor runs on for a few instructions before the stack is taken.
  uint64_t Skid(uint64_t leaf) const {
    while (leaf != kExternal && program_.At(leaf).kind == InstructionKind::kOther &&
           random_.OneIn(2)) {
      leaf += kStep;
    }
    return leaf;
  }

  std::string Sample(int pid, absl::Span<const Event> events) {
    const Calls& stack = events.back().after;
    const size_t cut = random_.OneIn(4) ? random_.Below(stack.size() + 1) : 0;
    const uint64_t leaf = Skid(events.back().to);
    const uint64_t repeats = random_.OneIn(8) ? random_.Between(2, 999) : 1;
    const bool damaged = random_.OneIn(16);
    std::string text = "\n";
    if (repeats > 1) absl::StrAppend(&text, repeats, "\n");
    if (with_pids_) absl::StrAppendFormat(&text, "%5d \n", pid);
    absl::StrAppendFormat(&text, "\t%16x\n", InProcess(leaf));
    for (size_t i = stack.size(); i > cut; --i) {
      absl::StrAppendFormat(&text, "\t%16x\n", InProcess(stack[i - 1]) + kStep);
    }
    for (size_t i = events.size(); i > 0; --i) {
      absl::StrAppendFormat(&text, " %#x/%#x/P/-/-/0 ", InProcess(events[i - 1].from),
                            InProcess(events[i - 1].to));
    }
    text += damaged ? " 0x55\n" : "\n";
    run_.samples += repeats;
    if (!damaged && !program_.InPrologueOrEpilogue(leaf)) Expect(events, cut, repeats);
    return text;
  }

  // A frame is known if the stack shows it, or if the sample has the return that ended it.
  void Expect(absl::Span<const Event> events, size_t unknown, uint64_t repeats) {
    const auto known_part = [&](const Calls& stack) {
      const auto known = stack.begin() + std::min(unknown, stack.size());
      return Calls(std::find(stack.rbegin(), std::make_reverse_iterator(known), kExternal).base(),
                   stack.end());
    };
    run_.used += repeats;
    for (size_t i = events.size(); i > 0; --i) {
      const Event& event = events[i - 1];
      if (i < events.size() && event.to != kExternal) {
        run_.counts[{known_part(event.after), false, event.to, events[i].from}] += repeats;
      }
      unknown = std::min({unknown, event.before.size(), event.after.size()});
      if (event.to == kExternal) continue;
      const Calls context = event.from == kExternal ? Calls() : known_part(event.before);
      run_.counts[{context, true, event.from, event.to}] += repeats;
    }
  }

  const MadeUpProgram& program_;
  Random& random_;
  SampledRun& run_;
  bool with_pids_;
  uint64_t bias_ = 0;
  std::vector<std::string> samples_;
};

}  // namespace

MadeUpProgram::MadeUpProgram(Random& random) {
  using enum InstructionKind;
  for (uint64_t functions = random.Between(1, 5); functions > 0; --functions) {
    for (uint64_t i = 1; i < kFunctionLength; ++i) {
      kinds_.push_back(
          random.Pick({kOther, kOther, kOther, kConditionalJump, kConditionalJump, kCall}));
    }
    kinds_.push_back(random.OneIn(4) ? kJump : kReturn);
  }
  const uint64_t size = kinds_.size() * kInstructionSize;
  image_ = {.file_names = {"app"},
            .code_segments = {{kStart, kStart, size, true}},
            .code = {kStart, size},
            .position_independent = true};
}

uint64_t MadeUpProgram::AnyEntry(Random& random) const {
  return kStart + kFunctionSize * random.Below(kinds_.size() / kFunctionLength);
}

MadeUpProgram::Point MadeUpProgram::At(uint64_t address) const {
  const bool in_code = image_.code.Holds(address);
  if (!in_code || address % kInstructionSize != 0) return {in_code};
  const size_t index = (address - kStart) / kInstructionSize;
  const bool after_call = index > 0 && kinds_[index - 1] == InstructionKind::kCall;
  return {true, true, kinds_[index], after_call ? address - kInstructionSize : 0};
}

bool MadeUpProgram::FallsThrough(uint64_t start, uint64_t end) const {
  for (; start < end; start += kInstructionSize) {
    const InstructionKind kind = At(start).kind;
    if (kind != InstructionKind::kOther && kind != InstructionKind::kConditionalJump) return false;
  }
  return start == end;
}

bool MadeUpProgram::InPrologueOrEpilogue(uint64_t address) const {
  return At(address).kind == InstructionKind::kReturn;
}

SampledRun SampleRuns(const MadeUpProgram& program, Random& random) {
  SampledRun run;
  Sampler sampler(program, random, run);
  for (int pid = random.Between(1, 3); pid > 0; --pid) sampler.SampleProcess(pid);
  sampler.Interleave();
  return run;
}

ScriptOutcome ReadMadeUpScript(Bytes script, const MadeUpProgram& program,
                               const profgen::ScriptOptions& options) {
  const auto source = [&](char* into, size_t size) -> Result<size_t> {
    const size_t given = script.copy(into, std::min<size_t>(size, 1000));
    script.remove_prefix(given);
    return given;
  };
  ScriptOutcome outcome;
  const auto sink = [&](const profgen::Unwound& unwound, bool) {
    Calls calls;
    for (const bool is_branch : {false, true}) {
      for (const auto& [stack, counted] : is_branch ? unwound.branches : unwound.ranges) {
        unwound.CallsOf(stack, calls);
        uint64_t& count = outcome.counts[{calls, is_branch, counted.from, counted.to}];
        count = SaturatingAdd(count, counted.count);
      }
    }
  };
  const Result<profgen::ScriptReport> report =
      profgen::ReadScript(source, "script", program.image(), program, options, sink);
  if (!report.ok()) return {.remarks = Describe(report.finding())};
  outcome.used = report->samples(profgen::Fate::kUsed);
  outcome.samples = report->all_samples();
  outcome.remarks = profgen::Account(*report);
  Findings findings(Findings::kUnlimited);
  const Status verdict = profgen::Judge(*report, program.image(), options.only_pid, findings);
  if (!verdict.ok()) findings.Add(verdict.finding());
  for (const Finding& finding : findings.list())
    absl::StrAppend(&outcome.remarks, "\n", Describe(finding));
  return outcome;
}

std::string Listing(const ContextCounts& counts) {
  std::string text;
  for (const auto& [key, count] : counts) {
    const auto& [calls, is_branch, from, to] = key;
    for (const uint64_t call : calls) absl::StrAppend(&text, absl::Hex(call), " @ ");
    absl::StrAppend(&text, absl::Hex(from), is_branch ? "->" : "-", absl::Hex(to), ":", count,
                    "\n");
  }
  return text;
}

}  // namespace profvet::fuzz
