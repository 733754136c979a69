#include "fuzz/profgen/execution.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/saturating.h"
#include "sample/profgen/accounts.h"

namespace profvet::fuzz {
namespace {

namespace profgen = sample::profgen;
using profgen::Fate;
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
std::vector<Event> EventsOf(const MadeUpProgram& program, Random& random) {
  std::vector<Event> events;
  Calls stack;
  uint64_t at = kExternal;
  const auto branch = [&](uint64_t to, const Calls& before) {
    events.push_back({std::exchange(at, to), to, before, stack});
  };
  for (const size_t length = random.Between(2, 110); events.size() < length;) {
    const Calls before = stack;
    const InstructionKind kind = program.At(at).kind;
    if (at == kExternal ? stack.empty() || random.OneIn(3) : kind == InstructionKind::kCall) {
      stack.push_back(at);
      branch(at != kExternal && random.OneIn(5) ? kExternal : program.AnyCallee(at, random),
             before);
    } else if (at == kExternal || kind == InstructionKind::kReturn) {
      const uint64_t call = stack.back();
      stack.pop_back();
      branch(call == kExternal ? kExternal : call + kStep, before);
    } else if (kind == InstructionKind::kJump) {
      branch(program.AnyCallee(at, random), before);
    } else if (kind == InstructionKind::kConditionalJump && random.OneIn(2)) {
      const uint64_t entry = at - (at - MadeUpProgram::kStart) % MadeUpProgram::kFunctionSize;
      branch(entry + kStep * random.Below(MadeUpProgram::kFunctionLength), before);
    } else {
      at += kStep;
    }
  }
  return events;
}

// What a process has mapped. If none has the program, the first of these that applies is the cause.
enum Mapped { kOtherBuild, kInOtherProcess, kNoCode, kOtherFile, kNothing, kProgram };
constexpr const char* kCauses[] = {
    "has build ID 0c, but", "has no mapping of", "has a file offset at which",
    "the mapped files include /bin/other", "says where the position-independent"};

class Sampler {
 public:
  Sampler(const MadeUpProgram& program, Random& random, const RunShape& shape)
      : program_(program),
        random_(random),
        shape_(shape),
        with_pids_(Odd(2)),
        offsets_(Odd(4)),
        interrupts_(random.Pick({0, 0, 1, 8, 16})) {}

  SampledRun Run() && {
    if (Odd(5)) run_.options.only_pid = random_.Between(1, 3);
    run_.options.ignore_stacks = Odd(6);
    const int processes = shape_.plain ? 1 : random_.Between(1, 3);
    for (int pid = processes; pid > 0; --pid) {
      SampleProcess(pid, Odd(3) ? random_.Pick({kOtherBuild, kNoCode, kOtherFile,
                                                processes == 1 ? kNothing : kOtherFile})
                                : kProgram);
    }
    random_.Shuffle(samples_);
    absl::StrAppend(&run_.script, absl::StrJoin(samples_, ""));
    if (shape_.stacks && fates_[Fate::kUsed] > 0 && cause_ == kProgram && !run_.options.only_pid &&
        Odd(4)) {
      absl::StrAppendFormat(&run_.script, "\n %#x/0x1\n", stackless_);
      ++fates_[Fate::kNoStack];
    }
    ExpectRemarks();
    return std::move(run_);
  }

 private:
  bool Odd(int one_in) { return !shape_.plain && random_.OneIn(one_in); }

  void SampleProcess(int pid, Mapped mapped) {
    // Only a pid can tell apart processes whose code overlaps.
    const bool overlaps =
        with_pids_ && (mapped == kProgram || mapped == kOtherFile) && random_.OneIn(2);
    bias_ = mapped == kNothing ? 0 : 0x5555'0000'0000 + 0x1000 * (overlaps ? 0 : pid);
    if (mapped != kNothing) run_.script += MappingOf(pid, mapped);
    if (mapped == kProgram) stackless_ = MadeUpProgram::kStart + bias_;
    const bool chosen = pid == run_.options.only_pid.value_or(pid);
    const Mapped cause =
        !chosen && (mapped == kProgram || mapped == kNoCode) ? kInOtherProcess : mapped;
    cause_ = cause == kProgram || cause_ == kProgram ? kProgram : std::min(cause_, cause);
    fate_ = with_pids_ && !chosen                    ? Fate::kOtherProcess
            : mapped == kOtherBuild && chosen        ? Fate::kOtherBuild
            : cause == kProgram || cause == kNothing ? Fate::kUsed
                                                     : Fate::kOutsideProgram;

    const std::vector<Event> events = EventsOf(program_, random_);
    const size_t depth = random_.Between(1, 32);
    const size_t stride = shape_.plain ? 6 : 40;
    // Whatever lies between two samples, beyond their depth, is lost.
    for (size_t end = 1; end <= events.size(); end += random_.Between(1, stride)) {
      const size_t length = std::min(depth, end);
      samples_.push_back(Sample(pid, absl::MakeSpan(events).subspan(end - length, length)));
    }
  }

  std::string MappingOf(int pid, Mapped mapped) {
    const bool by_id = mapped == kOtherBuild || (mapped == kProgram && Odd(3));
    const bool old = !by_id && Odd(4);
    const uint64_t offset = mapped == kNoCode ? 0x5000 : 0x1000;
    std::string text = absl::StrFormat(
        "PERF_RECORD_MMAP%s %d/%d: [%#x(0x1000) @ %#x%s]: %s %s%s\n", old ? "" : "2", pid, pid,
        MadeUpProgram::kStart + bias_, offset,
        old                  ? ""
        : !by_id             ? " fe:00 7 0"
        : mapped == kProgram ? " <0a1b00>"
                             : " <0c>",
        old ? "x" : "r-xp",
        mapped == kOtherFile || (mapped == kProgram && by_id) ? "/bin/other" : shape_.path,
        Odd(4) ? " (deleted)" : "");
    if (Odd(3))
      absl::StrAppend(&text, "PERF_RECORD_MMAP2 ", pid, ": [0x9000(0x1000) @ 0x1000 0]: r--p ",
                      shape_.path, "\n");
    if (Odd(6))
      text +=
          random_.Pick({"# a comment\n", "PERF_RECORD_LOST 7\n", "PERF_RECORD_MMAP2 1: [0x99\n"});
    return text;
  }

  uint64_t InProcess(uint64_t address) const {
    return address == kExternal ? kLibrary : address + bias_;
  }

  std::string Frame(uint64_t address, uint64_t step) const {
    const uint64_t offset = address == kExternal ? 0x27240 : address;
    return absl::StrFormat("\t%16x\n", (offsets_ ? offset : InProcess(address)) + step);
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
    // Past ten findings of a rule, lines are no longer named.
    const bool damaged = Odd(12) && fates_[Fate::kDamaged] < 7;
    const bool has_branches = damaged || !Odd(12);
    std::string text = shape_.stacks ? "\n" : "";
    if (repeats > 1) absl::StrAppend(&text, repeats, "\n");
    if (shape_.stacks) {
      if (with_pids_) absl::StrAppendFormat(&text, "%5d \n", pid);
      text += Frame(leaf, 0);
      for (size_t i = stack.size(); i > cut; --i) text += Frame(stack[i - 1], kStep);
    } else {
      if (with_pids_) absl::StrAppend(&text, Odd(2) ? " my app " : " ", pid, Odd(2) ? "/9" : "");
      absl::StrAppendFormat(&text, " %16x", InProcess(leaf));
    }
    for (size_t i = events.size(); has_branches && i > 0; --i) {
      absl::StrAppendFormat(&text, " %#x/%#x/P/-/-/0 ", InProcess(events[i - 1].from),
                            InProcess(events[i - 1].to));
    }
    // An interrupt looks like a branch out of the program, from any instruction.
    const uint64_t interrupted =
        MadeUpProgram::kStart + kStep * random_.Below(MadeUpProgram::kFunctionLength);
    const bool interrupt = has_branches &&
                           program_.At(interrupted).kind == InstructionKind::kOther &&
                           random_.Below(16) < interrupts_;
    if (interrupt)
      absl::StrAppendFormat(&text, " %#x/%#x/P/-/-/0 ", InProcess(interrupted), kLibrary);
    if (damaged)
      text += random_.Pick({" 0x99", " 0x99/0x99", " 0x99/", " 99/0x99/P", " 0x99/0x/P"});

    const bool trusted = !shape_.stacks || !program_.InPrologueOrEpilogue(leaf);
    const Fate fate = damaged                            ? Fate::kDamaged
                      : !has_branches                    ? Fate::kNoBranches
                      : fate_ == Fate::kUsed && !trusted ? Fate::kPrologueOrEpilogue
                                                         : fate_;
    fates_[fate] += repeats;
    if (fate != Fate::kUsed) return text + "\n";
    Expect(events, cut, repeats);
    if (!interrupt) return text + "\n";
    fit_.branches_from_code += repeats;
    fit_.misplaced_branches += repeats;
    fit_.impossible_ranges += events[0].from != kExternal ? repeats : 0;
    return text + "\n";
  }

  // A frame is known if the stack shows it, or if the sample has the return that ended it.
  void Expect(absl::Span<const Event> events, size_t unknown, uint64_t repeats) {
    const auto known_part = [&](const Calls& stack) {
      if (!shape_.stacks || run_.options.ignore_stacks) return Calls();
      const auto known = stack.begin() + std::min(unknown, stack.size());
      return Calls(std::find(stack.rbegin(), std::make_reverse_iterator(known), kExternal).base(),
                   stack.end());
    };
    for (size_t i = events.size(); i > 0; --i) {
      const Event& event = events[i - 1];
      if (event.from != kExternal) fit_.branches_from_code += repeats;
      if (i < events.size() && event.to != kExternal) {
        fit_.ranges += repeats;
        run_.counts[{known_part(event.after), false, event.to, events[i].from}] += repeats;
      }
      unknown = std::min({unknown, event.before.size(), event.after.size()});
      if (event.to == kExternal) continue;
      const Calls context = event.from == kExternal ? Calls() : known_part(event.before);
      run_.counts[{context, true, event.from, event.to}] += repeats;
    }
  }

  void ExpectRemarks() {
    uint64_t all = 0;
    std::vector<std::string> dropped;
    constexpr const char* kReasons[] = {"",
                                        "with a damaged line",
                                        "without branch records",
                                        "of other processes",
                                        "of another build",
                                        "outside the program",
                                        "without a stack",
                                        "in a prologue or epilogue"};
    for (const auto& [fate, count] : fates_) {
      all += count;
      if (fate != Fate::kUsed && count > 0)
        dropped.push_back(absl::StrCat(count, " ", kReasons[static_cast<int>(fate)]));
    }
    const uint64_t used = fates_[Fate::kUsed];
    std::string account =
        absl::StrCat("used ", used, " of ", all, all == 1 ? " sample" : " samples");
    if (!dropped.empty()) absl::StrAppend(&account, "; dropped ", absl::StrJoin(dropped, ", "));
    if (const uint64_t impossible = fit_.impossible_ranges) {
      absl::StrAppend(&account, "; left out ", impossible, " of ", fit_.ranges + impossible,
                      " range");
    }
    std::vector<std::string>& remarks = run_.remarks = {account};
    for (int line = 1; const Bytes text : absl::StrSplit(run_.script, '\n')) {
      if (absl::StrContains(text, "0x99"))
        remarks.push_back(absl::StrCat("script: line ", line, ": "));
      ++line;
    }
    const uint64_t damaged = fates_[Fate::kDamaged];
    if (damaged + fates_[Fate::kNoBranches] == all) {
      remarks.emplace_back(damaged == all ? "no line can be read" : "has no branch records");
    } else if (cause_ != kProgram) {
      remarks.emplace_back(kCauses[cause_]);
    } else if (used == 0) {
      remarks.emplace_back(fates_[Fate::kPrologueOrEpilogue] > 0 ? "can be trusted"
                                                                 : "no sampled branch lies");
    }
    const uint64_t misplaced = fit_.misplaced_branches;
    const bool by_chance = cause_ != kProgram && 2 * misplaced > fit_.branches_from_code;
    if (!by_chance && 20 * misplaced > fit_.branches_from_code) {
      remarks.push_back(
          absl::StrCat(misplaced, " of ", fit_.branches_from_code, " sampled branches"));
    }
  }

  const MadeUpProgram& program_;
  Random& random_;
  const RunShape& shape_;
  bool with_pids_;
  bool offsets_;         // Frames are offsets in their files.
  uint64_t interrupts_;  // In 16 samples.
  uint64_t bias_ = 0;
  uint64_t stackless_ = 0;   // An address of the program, for a sample without a stack.
  Fate fate_ = Fate::kUsed;  // Of the sound samples of this process.
  Mapped cause_ = kNothing;
  std::vector<std::string> samples_;
  std::map<Fate, uint64_t> fates_;
  profgen::Fit fit_;  // Its `ranges` are those that ran.
  SampledRun run_;
};

void AddInlinees(MadeUpProgram::Scope& scope, uint64_t end, bool recursive, int depth,
                 Random& random) {
  const uint64_t least = recursive ? 0 : scope.function + 1;
  for (uint64_t at = scope.start; at < end && least < MadeUpProgram::kNames && depth < 3;
       at += kStep) {
    if (!random.OneIn(5)) continue;
    MadeUpProgram::Scope& inlinee = scope.inlinees.emplace_back(
        MadeUpProgram::Scope{random.Between(least, std::min(least + 3, MadeUpProgram::kNames - 1)),
                             at, std::min(end, at + kStep * random.Below(6))});
    AddInlinees(inlinee, inlinee.end, recursive, depth + 1, random);
    at = std::max(at, inlinee.end - kStep);
  }
}

}  // namespace

const MadeUpProgram::Scope& MadeUpProgram::Scope::Innermost(uint64_t address) const {
  for (const Scope& inlinee : inlinees) {
    if (inlinee.start <= address && address < inlinee.end) return inlinee.Innermost(address);
  }
  return *this;
}

MadeUpProgram::MadeUpProgram(Random& random, ProgramShape shape)
    : recursive_(shape.recursive), guesses_frames_(shape.guesses_frames) {
  using enum InstructionKind;
  for (uint64_t left = random.Between(1, 5) + (recursive_ ? 0 : 2); left > 0; --left) {
    const uint64_t start = kStart + kFunctionSize * functions_.size();
    Scope& function =
        functions_.emplace_back(Scope{functions_.size(), start, start + kFunctionSize});
    if (shape.inlining) AddInlinees(function, function.end - kStep, recursive_, 0, random);
    for (uint64_t i = 1; i < kFunctionLength; ++i) {
      kinds_.push_back(
          random.Pick({kOther, kOther, kOther, kConditionalJump, kConditionalJump, kCall}));
    }
    kinds_.push_back((recursive_ || left > 1) && random.OneIn(3) ? kJump : kReturn);
  }
  const uint64_t size = kinds_.size() * kInstructionSize;
  image_ = {.file_names = {"app"},
            .build_id = "\x0a\x1b",
            .code_segments = {{kStart, kStart, size, true}},
            .code = {kStart, size},
            .position_independent = true};
}

uint64_t MadeUpProgram::AnyCallee(uint64_t from, Random& random) const {
  const uint64_t least =
      recursive_ || from == kExternal
          ? 0
          : functions_[(from - kStart) / kFunctionSize].Innermost(from).function + 1;
  if (least >= functions_.size()) return kExternal;
  return functions_[random.Between(least, std::min(least + 4, functions_.size() - 1))].start;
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
  const auto returns = [this](uint64_t at) { return At(at).kind == InstructionKind::kReturn; };
  if (!guesses_frames_ || !At(address).in_code) return returns(address);
  return returns(address) || returns(address + kStep) ||
         (address - kStart) % kFunctionSize <= kStep;
}

SampledRun SampleRuns(const MadeUpProgram& program, Random& random, const RunShape& shape) {
  return Sampler(program, random, shape).Run();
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
