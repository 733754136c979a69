// Perf scripts of made-up programs for llvm-profgen: its profile is compared with profvet's.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/profgen/built_program.h"
#include "fuzz/profgen/execution.h"
#include "fuzz/sample/plain.h"
#include "fuzz/tools/exercise.h"
#include "sample/io/reader.h"
#include "sample/profgen/profgen.h"
#include "sample/profgen/rules.h"

namespace profvet::fuzz::profgen_exercise {
namespace {

constexpr char kArguments[] = "--format=text --binary=app --perfscript=perf.txt --output=out";
constexpr char kFlat[] = "--ignore-stack-samples";
constexpr char kAsUnwound[] = "--csspgo-preinliner=0 --gen-cs-nested-profile=0";
// LLVM loses samples when it promotes a recursive context, and breaks ties in a cycle by name.
constexpr char kPreInliningRecursion[] = "pre-inlining-recursion";
constexpr char kOneBranch[] = "one-branch-samples";  // See docs/llvm-defects.md.
constexpr Facet kFacets[] = {
    {" total ", "functions or totals"}, {" call ", "call targets"}, {": ", "line counts"}};

bool IsRecursive(const sample::Record& record) {
  return std::ranges::any_of(record.context, [&](const sample::Frame& frame) {
    return std::ranges::count(record.context, frame.function, &sample::Frame::function) > 1;
  });
}

ToolCase CaseOf(Random& random, bool plain) {
  const MadeUpProgram program(random);
  const std::string script = SampleRuns(program, random, {.plain = plain}).script;
  return {.arguments = kArguments,
          .inputs = {{"app", BuildProgram(program, {}, random).elf}, {"perf.txt", script}},
          .lists_inputs = false};
}

class ProfgenExercise final : public Exercise {
 public:
  explicit ProfgenExercise(bool comparable) : comparable_(comparable) {}

  ToolCase Generate(Random& random) const override {
    const bool damaged = random.OneIn(2);
    const bool plain = !random.OneIn(4);
    ToolCase made = CaseOf(random, plain);
    made.activity = damaged ? "damaged perf scripts" : "valid perf scripts";
    made.damaged = damaged;
    std::string& script = made.inputs[1].content;
    if (damaged) script = Damage(script, random, MutateLines);
    if (comparable_ && !random.OneIn(3))
      absl::StrAppend(&made.arguments, " ", random.OneIn(2) ? kFlat : kAsUnwound);
    made.judged = comparable_ && !damaged && plain;
    return made;
  }

  std::string Describe(const ToolCase&) const override { return "a perf script"; }

  Result<Verdict> Judge(const ToolCase& tool_case, const ToolAnswer& answer,
                        const Scratch& scratch) const override {
    sample::profgen::Job job{.input = scratch.Path("perf.txt")};
    job.program.path = scratch.Path("app");
    job.script.ignore_stacks = tool_case.Has(kFlat);
    job.finish.preinline = job.finish.nest = !tool_case.Has(kAsUnwound);
    sample::profgen::Remarks remarks;
    const Result<sample::Profile> ours = sample::profgen::MakeProfile(job, remarks);
    // Where nothing is counted, LLVM writes an empty profile and profvet fails.
    if (!ours.ok() && ours.finding().rule == &sample::profgen::kNoSamples) return Verdict();
    RETURN_IF_ERROR(ours.status());
    const std::string what = Describe(tool_case);
    if (!answer.ending.succeeded()) {
      const bool has_two_branches = absl::StrContains(tool_case.inputs[1].content, "/0  0x");
      return Labelled(Refused(what, answer), has_two_branches ? "" : kOneBranch);
    }
    Findings ignored;
    const Result<sample::ParsedFile> theirs = sample::Read(answer.output, ignored);
    if (!theirs.ok()) return Unreadable(theirs.finding(), what);
    Verdict verdict =
        Compare(SampleFacts(ours->records), SampleFacts(theirs->profile.records), what, kFacets);
    if (verdict.kind.empty() || !job.finish.preinline) return verdict;
    job.finish = {.preinline = false, .merge_cold = false, .nest = false};
    ASSIGN_OR_RETURN(const sample::Profile unwound, sample::profgen::MakeProfile(job, remarks));
    return Labelled(verdict,
                    std::ranges::any_of(unwound.records, IsRecursive) ? kPreInliningRecursion : "");
  }

  // The program stays as it is, and a valid script loses only whole samples.
  bool Shrink(const ToolInput& input, reduce::StillFails still_fails,
              reduce::GiveUp give_up) const override {
    if (input.name == "app") return true;
    const size_t first = std::min(input.content.find("\n\n"), input.content.size());
    const std::string mappings = input.content.substr(0, first);
    std::vector<std::string> samples = absl::StrSplit(
        absl::StripSuffix(input.content.substr(first), "\n"), "\n\n", absl::SkipEmpty());
    const auto try_samples = [&] {
      return still_fails(absl::StrCat(mappings, "\n\n", absl::StrJoin(samples, "\n\n"), "\n"));
    };
    reduce::DropItems(samples, try_samples, give_up);
    return true;
  }

 private:
  bool comparable_;
};

}  // namespace
}  // namespace profvet::fuzz::profgen_exercise

namespace profvet::fuzz {

Status AddProfgenExercise(Probe probe, int64_t release, Curriculum& curriculum) {
  using namespace profgen_exercise;
  Random random(1);
  // A tool may refuse a script in which it finds no sample to use.
  bool works = false;
  for (int attempt = 0; attempt < 5 && !works; ++attempt) {
    ASSIGN_OR_RETURN(works, probe(CaseOf(random, true)));
  }
  if (!works) return {};
  curriculum.errata = {kPreInliningRecursion, kOneBranch};
  const bool comparable = release >= 22;
  if (!comparable) {
    curriculum.notes.push_back(absl::StrCat(
        release == 0 ? "its --version names no LLVM version" : "it is older than LLVM 22",
        ", so its profiles are not compared"));
  }
  curriculum.notes.emplace_back("programs with inlining or pseudo-probes are not tested");
  curriculum.exercises.push_back(std::make_unique<ProfgenExercise>(comparable));
  return {};
}

}  // namespace profvet::fuzz
