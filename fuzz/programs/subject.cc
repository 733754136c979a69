#include "fuzz/programs/subject.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/names.h"
#include "base/rules.h"
#include "fuzz/programs/judge.h"
#include "os/descriptor.h"

namespace profvet::fuzz::programs {
namespace {

struct Performance {
  Ending ending;
  std::vector<Difference> differences;
  std::string excuse;  // What the audit said that it could not see, if its counts differ.
};

// A program, and what it got wrong.
struct Failure {
  Program program;
  Difference difference;
  std::string messages;  // On standard error.
};

// The audit's first reason, less the words that differ from run to run.
std::string ExcuseIn(absl::string_view messages) {
  const absl::string_view before = messages.substr(0, messages.find(" [not-audited]"));
  std::vector<absl::string_view> words = absl::StrSplit(before.substr(before.rfind('\n') + 1), ' ');
  std::erase_if(words, [](absl::string_view word) {
    return word == "pid" || word == "player" || word.find_first_of(":/0123456789") != word.npos;
  });
  return absl::StrJoin(words, " ");
}

class ProgramSubject : public Subject {
 public:
  ProgramSubject(Toolchain toolchain, Check check, bool namespaces)
      : toolchain_(std::move(toolchain)), check_(check), namespaces_(namespaces) {}

  Status Prepare(const RunLimits& limits) {
    ASSIGN_OR_RETURN(players_, BuildPlayers(toolchain_, check_, limits, notes_));
    ASSIGN_OR_RETURN(const Ending version,
                     RunProgram({"sh", "-c", toolchain_.compiler + " --version"}));
    name_ = absl::StrCat(version.out.substr(0, version.out.find('\n')),
                         toolchain_.link_flags.empty() ? "" : " with ", toolchain_.link_flags);
    // The stock runtime maps only counters that were compiled for it. Others map any.
    ASSIGN_OR_RETURN(const Scratch scratch, Scratch::Make(limits));
    const Program probe = {.pattern = "one",
                           .continuous = true,
                           .steps = {{.action = "count", .calls = 1}, {.action = "quit"}}};
    for (Player& player : players_) {
      if (check_ == Check::kRecover) RETURN_IF_ERROR(RequireAudit(player, scratch));
      if (player.may_be_continuous) continue;
      ASSIGN_OR_RETURN(const Performance played, Play(player, probe, scratch));
      player.may_be_continuous = played.differences.empty();
      if (player.may_be_continuous) continue;
      notes_.push_back(absl::StrCat("%c does not work with plain ", player.instrumentation,
                                    " instrumentation, so it is tested only with relocation"));
    }
    return {};
  }

  std::string Name() const override { return name_; }
  std::vector<std::string> Notes() const override { return notes_; }
  std::vector<std::string> Errata() const override { return {}; }
  std::vector<std::string> Kinds() const override {
    return {"crash", "doubled", "hang", "lost", "misreported", "unreadable"};
  }

  Result<RunResult> Run(Random& random, const Scratch& scratch) const override {
    const Player& player = random.Pick(players_);
    Program program = GenerateProgram(random, check_, player.may_be_continuous);
    program.in_namespaces = namespaces_ && random.OneIn(2);
    ASSIGN_OR_RETURN(const Performance played, Play(player, program, scratch));
    RunResult result{absl::StrCat(player.instrumentation, program.continuous ? ", mapped" : "",
                                  program.in_namespaces ? ", in namespaces" : "")};
    if (check_ == Check::kRecover && absl::StrContains(played.ending.out, "hang\t")) {
      const bool has_handler = std::ranges::count(program.steps, "signal", &Step::action) > 0;
      result.activity = has_handler ? "out of time, with a signal handler" : "out of time";
    }
    result.excused = !played.excuse.empty();
    if (result.excused) result.activity = "inexact, and declared not audited: " + played.excuse;
    for (const Difference& difference : played.differences) {
      const Failure failure{program, difference, played.ending.err};
      const auto minimise = [this, &player, failure](const Scratch& room, reduce::GiveUp give_up) {
        return Minimise(player, failure, room, give_up);
      };
      result.defects.push_back(
          {difference.kind, difference.cause, "", Reproduce(player, failure), minimise});
    }
    return result;
  }

 private:
  // Where the audit cannot see even the simplest program, every difference would be excused.
  Status RequireAudit(const Player& player, const Scratch& scratch) const {
    const Program simplest = {
        .check = check_, .pattern = "one", .steps = {{.action = "count", .calls = 1}}};
    ASSIGN_OR_RETURN(const Performance played, Play(player, simplest, scratch));
    for (const absl::string_view line : absl::StrSplit(played.ending.err, '\n')) {
      if (!absl::StrContains(line, "[not-audited]")) continue;
      Finding finding(kUnsupported, absl::StrCat("the simplest program cannot be audited: ", line));
      finding.remedy = "--check=recover needs symbols, so leave -s out of --link-flags.";
      return finding;
    }
    return {};
  }

  // The words that come before the stage's.
  std::string Wrapper(const Program& program) const {
    const std::string output = absl::StrCat(kKeptFolder, "/all.profdata");
    if (program.check == Check::kRecover) {
      return absl::StrCat(toolchain_.profvet, " audit --all --log=log --report=report --recover ",
                          output, " --");
    }
    if (program.check != Check::kCollect) return "";
    return absl::StrCat(toolchain_.profvet,
                        " collect --folder=collecting --pattern=", program.FilePattern(), " -o ",
                        output, " --");
  }

  static Result<Ending> Stage(const Player& player, const Program& program,
                              const std::string& wrapper, const Scratch& scratch) {
    RETURN_IF_ERROR(scratch.Clear());
    RETURN_IF_ERROR(scratch.Write("program.txt", program.Text()));
    const std::string kept = scratch.Path(kKeptFolder);
    if (mkdir(kept.c_str(), 0700) != 0) return ErrnoFinding(kept, "make a folder");
    // The stage ends what hangs, and then needs time to say where.
    RunLimits limits = scratch.limits();
    const auto seconds = std::chrono::ceil<std::chrono::seconds>(limits.time).count();
    limits.time += std::chrono::seconds(30);
    const std::string home = ShellQuote(player.home.folder());
    return scratch.Run(absl::StrCat("exec ", wrapper, " ", home, "/stage ", home, " ", seconds),
                       limits);
  }

  Result<Performance> Play(const Player& player, const Program& program,
                           const Scratch& scratch) const {
    const std::string wrapper = Wrapper(program);
    ASSIGN_OR_RETURN(Ending ending, Stage(player, program, wrapper, scratch));
    const bool hung = ending.kind == Ending::Kind::kTimedOut;
    if (!wrapper.empty() && (hung || ending.kind == Ending::Kind::kSignalled)) {
      const Difference fault = {hung ? "hang" : "crash", "in profvet itself",
                                "It ends with a status.", "It did not."};
      return Performance{std::move(ending), {fault}};
    }
    if (!absl::StrContains(ending.out, "writes\t")) {
      Finding finding(kUnsupported, "cannot play a program: " + FirstComplaint(ending));
      finding.remedy =
          "$TMPDIR must allow programs to run, and --namespaces needs unprivileged user "
          "namespaces. "
          "A runtime that reserves much address space needs --max-memory=0.";
      return finding;
    }
    ASSIGN_OR_RETURN(std::vector<Difference> differences,
                     Judge(program, ending.out, scratch.Path(kKeptFolder)));
    if (program.check != Check::kRecover) return Performance{std::move(ending), differences};
    std::string excuse;
    if (!differences.empty() && absl::StrContains(ending.err, " [not-audited]")) {
      excuse = ExcuseIn(ending.err);
      differences.clear();
    }
    ASSIGN_OR_RETURN(const std::optional<Difference> mistake,
                     JudgeReport(program, ending.out, ending.err, scratch.folder()));
    if (mistake) differences.push_back(*mistake);
    return Performance{std::move(ending), std::move(differences), excuse};
  }

  Reproducer Reproduce(const Player& player, const Failure& failure) const {
    Reproducer reproducer{
        .files = PlayerSources(),
        .expected = failure.difference.expected,
        .observed =
            absl::StrCat(failure.difference.observed, "\n", failure.messages.substr(0, 8000),
                         "\nwith ", player.instrumentation,
                         " instrumentation, and this program.txt:\n\n", failure.program.Text())};
    reproducer.files["build.sh"] = player.build_script;
    reproducer.files["program.txt"] = failure.program.Text();
    if (check_ == Check::kFdr) {
      reproducer.files.erase("replay.sh");
      reproducer.command = absl::StrCat(
          "sh build.sh && rm -rf kept inside home && mkdir kept && ./stage \"$PWD\" 10 && ",
          toolchain_.profvet, " salvage -o all.xray kept/* && ", toolchain_.profvet,
          " xray account -m player all.xray");
    } else {
      reproducer.command =
          absl::StrCat("sh replay.sh \"$(", toolchain_.compiler,
                       " -print-prog-name=llvm-profdata)\" ", Wrapper(failure.program));
    }
    return reproducer;
  }

  Result<Reproducer> Minimise(const Player& player, Failure failure, const Scratch& scratch,
                              reduce::GiveUp give_up) const {
    const auto fails = [&](const Program& program) {
      const Result<Performance> played = Play(player, program, scratch);
      if (!played.ok()) return false;
      for (const Difference& it : played->differences) {
        if (it.kind != failure.difference.kind || it.cause != failure.difference.cause) continue;
        failure = {program, it, played->ending.err};
        return true;
      }
      return false;
    };
    // A failure that depends on timing gets more tries for each candidate, the rarer it is.
    const Program original = failure.program;
    int runs = 0, failures = 0;
    for (; runs < 300 && failures < 3 && !give_up(); ++runs) failures += fails(original) ? 1 : 0;
    const int tries = failures == 0 ? 0 : runs == failures ? 1 : 2 * runs / failures;
    ShrinkProgram(original, [&](const Program& candidate) {
      for (int i = 0; i < tries && !give_up(); ++i) {
        if (fails(candidate)) return true;
      }
      return false;
    });
    Reproducer reproducer = Reproduce(player, failure);
    if (check_ == Check::kRuntime) Explain(player, failure.program, scratch, reproducer);
    return reproducer;
  }

  void Explain(const Player& player, const Program& program, const Scratch& scratch,
               Reproducer& reproducer) const {
    const Result<Ending> audit = Stage(player, program, toolchain_.profvet + " audit --", scratch);
    if (!audit.ok()) return;
    reproducer.files["audit.txt"] = audit->err;
    reproducer.observed += "\nprofvet's audit of another run (audit.txt has all of it):\n\n";
    for (const absl::string_view line : absl::StrSplit(audit->err, '\n')) {
      for (const char* start : {"error: ", "warning: ", "  cause: ", "verdict: "}) {
        if (absl::StartsWith(line, start)) absl::StrAppend(&reproducer.observed, line, "\n");
      }
    }
  }

  const Toolchain toolchain_;
  const Check check_;
  const bool namespaces_;
  std::string name_;
  std::vector<std::string> notes_;
  std::vector<Player> players_;
};

}  // namespace

Result<std::unique_ptr<Subject>> MakeProgramSubject(const Toolchain& toolchain, Check check,
                                                    bool namespaces, const RunLimits& limits) {
  auto subject = std::make_unique<ProgramSubject>(toolchain, check, namespaces);
  RETURN_IF_ERROR(subject->Prepare(limits));
  return std::unique_ptr<Subject>(std::move(subject));
}

}  // namespace profvet::fuzz::programs
