// Property: for a built program, the counts of addresses are those of the simulated run. With any
// options, they give the profile that the script does, as does a stripped program with its debug
// file. An input that is damaged or gives nothing is refused with its cause.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/profgen/built_program.h"
#include "fuzz/profgen/command.h"
#include "fuzz/sample/expected_findings.h"
#include "fuzz/sample/generator.h"
#include "sample/profgen/profgen.h"
#include "sample/profgen/rules.h"

namespace profvet::fuzz::profgen_inputs {
namespace {

namespace profgen = sample::profgen;
using absl::StrCat;
using enum profgen::InputKind;

struct Outcome {
  Outcome(profgen::Job job, profgen::InputKind kind, Bytes input) {
    const MemoryFile file(input);
    job.kind = kind;
    job.input = file.path();
    const Result<sample::Profile> profile = profgen::MakeProfile(job, remarks);
    status = profile.status();
    if (profile.ok()) text = MustWriteSamples(*profile, {sample::Encoding::kText});
  }

  profgen::Remarks remarks;
  Status status;
  std::string text;
};

void RequireSameProfile(const Outcome& ours, const Outcome& expected, absl::string_view property) {
  for (const Status& status : {ours.status, expected.status}) {
    if (!status.ok() && status.finding().rule != &profgen::kNoSamples)
      Violated("only an empty profile is refused", Describe(status.finding()));
  }
  Require(ours.status.ok() == expected.status.ok(), property);
  RequireSame(ours.text, expected.text, property);
}

// With probes, or without contexts.
std::string Unsymbolized(const ContextCounts& counts, uint64_t base, bool contexts) {
  std::map<std::string, std::array<std::vector<std::string>, 2>> blocks;
  for (const auto& [key, count] : counts) {
    const auto& [calls, is_branch, from, to] = key;
    const std::string context = absl::StrJoin(calls, " @ ", [&](std::string* out, uint64_t call) {
      absl::StrAppendFormat(out, "0x%x", call - base);
    });
    blocks[context][is_branch].push_back(
        absl::StrFormat("%x%s%x:%d", from - base, is_branch ? "->" : "-", to - base, count));
  }
  std::string text;
  const char* indent = contexts ? "  " : "";
  for (const auto& [context, lists] : blocks) {
    if (contexts) text += "[" + context + "]\n";
    for (const auto& list : lists) {
      absl::StrAppend(&text, indent, list.size(), "\n");
      for (const std::string& line : list) absl::StrAppend(&text, indent, line, "\n");
    }
  }
  return text;
}

void CheckRefusals(profgen::Job job, bool probes, Random& random) {
  struct Case {
    profgen::InputKind kind;
    std::string input, refusal;
  };
  const std::string key = probes ? "[0x1004]\n" : "[f]\n";
  const Case cases[] = {
      {kScript, "PERFILE2", "not a script [unknown-format] error: Name it with --perfdata"},
      {kScript, random.Pick({"\x1f\x8b", "\x28\xb5\x2f\xfd"}),
       "compressed [unknown-format] error: Decompress"},
      {kScript, random.Pick({"\xff\xfe#", "\xfe\xff#"}), "UTF-16"},
      {kScript, "#\r#\r#", "bare carriage return"},
      {kScript, "#\r#\n#\n", "no branch records"},
      {kProfile, "# nothing\n", "the profile is empty"},
      {kProfile, "__tls_init:1:1\n", "static initializer [profgen-no-samples] error: Lower"},
      {kUnsymbolized, "0\n1\n1->1000:0\n", "no ranges and no branches"},
      {kUnsymbolized, "0\n1\n1->1004:1\n", "no sample has two branches in a row"},
      {kUnsymbolized, "1\n1000-1000:0\n0\n", probes ? "holds a pseudo-probe" : "no debug info"},
      {kUnsymbolized, "1\n1000-1001:1\n1\n1->2:1\n",
       "2 of 2 counts end where the program has no instruction [profgen-no-samples] error: Give"},
      {kUnsymbolized, "x\n", "line 1: 'x' is not the number of ranges"},
      {kUnsymbolized, "0\n", "ends before its list of branches"},
      {kUnsymbolized, StrCat("1\n", random.Pick({"z-1:1", "1-z:1", "1-1:z", "1-1:1:1", "1-1-1:1"})),
       "' is not FROM-TO:COUNT"},
      {kUnsymbolized, "1\n2-1:1\n", "line 2: the range '2-1:1' ends before"},
      {kUnsymbolized, key + "0\n0\n" + random.Pick({"[f", "f]"}), "is not a context in brackets"},
      {kUnsymbolized, probes ? "[f]\n" : "[0x1]\n",
       StrCat(probes ? "has probes" : "none are in use", " [bad-text] error: Give the --binary")},
      {kUnsymbolized, probes ? "[0x1 @ z]\n" : "[f @ :1]\n",
       probes ? "line 1: ' z' is not the address of a call" : "line 1: a frame of the context"}};
  job.base = profgen::AddressBase::kZero;
  for (int i = 0; i < 3; ++i) {
    const Case& it = random.Pick(cases);
    RequireRefusal(Outcome(job, it.kind, it.input).status, it.refusal);
  }
  const Outcome partly(job, kUnsymbolized, "1\n1000-1004:1\n2\n1->2:1\n1->1000:1\n");
  RequireSame(partly.remarks.account, "read 3 counts of ranges and branches", "counts are counted");
  RequireFindings(partly.remarks.warnings.list(), {"1 of 3 counts end where"}, "so are misfits");
  RequireRefusal(
      Outcome({.program = {MemoryFile(WriteElf({{".data", "x"}})).path()}}, kScript, "").status,
      "no code that can be loaded [unsupported] error: Name the linked");
}

void CheckDebugFile(profgen::Job job, ElfImage image, Bytes counts, const Outcome& direct,
                    Random& random) {
  ElfImage stripped = image;
  for (ElfSection& section : stripped.sections) {
    if (absl::StartsWith(section.name, ".debug") || section.name == ".symtab") section = {".gone"};
  }
  const Bytes ids[] = {random.Pick({"", "aaaa"}), random.Pick({"", "aaaa", "bbbb"})};
  if (!ids[0].empty()) stripped.AddBuildId(ids[0]);
  if (!ids[1].empty()) image.AddBuildId(ids[1]);
  const MemoryFile bare(stripped.Write());
  const MemoryFile debug(image.Write());
  job.program.path = bare.path();
  job.program.debug_path = debug.path();
  const Outcome apart(job, kUnsymbolized, counts);
  if (ids[0] == "aaaa" && ids[1] == "bbbb") return RequireRefusal(apart.status, "another build ID");
  RequireSameProfile(apart, direct, "a debug file serves as the program's own sections do");
}

void CheckReadBack(const profgen::Job& plain, const ElfImage& image, Bytes script, Random& random) {
  const MemoryFile file(script);
  ProfgenCommand command{
      {.input = file.path(), .program = plain.program, .script = plain.script, .base = plain.base}};
  ChooseOptions(command, /*recursive=*/false, random);
  const profgen::Job& job = command.job;
  profgen::Remarks remarks;
  const std::string counts =
      RequireOk(profgen::MakeUnsymbolized(job, remarks), "addresses are counted with any options");
  const Outcome direct(job, kScript, script);
  const Outcome read(job, kUnsymbolized, counts);
  RequireSameProfile(read, direct, "the counts give the script's profile");
  RequireFindings(read.remarks.warnings.list(), {}, "and fit the program");
  CheckDebugFile(job, image, counts, direct, random);
}

void Run(Bytes input) {
  Random random = Random::Replaying(input);
  Random aside(random.U64());
  const BuildFlags flags{aside.OneIn(2), aside.OneIn(4), aside.OneIn(2)};
  const MadeUpProgram program(random, {.inlining = true, .guesses_frames = true});
  const BuiltProgram built = BuildProgram(program, flags, random);
  const MemoryFile elf(built.elf);
  profgen::Job job{
      .program = {elf.path()},
      .base = aside.Pick({profgen::AddressBase::kFirstCodePage, profgen::AddressBase::kFirstPage,
                          profgen::AddressBase::kZero}),
      .finish = {.preinline = aside.OneIn(2), .nest = aside.OneIn(2)}};
  if (!flags.oddities && aside.OneIn(2)) return CheckRefusals(job, flags.probes, aside);

  const bool stacks = !aside.OneIn(3);
  const SampledRun run =
      SampleRuns(program, random, {.plain = true, .stacks = stacks, .path = elf.path()});
  // A byte-order mark and a line that is longer than a piece cost no sample.
  const bool long_line = aside.OneIn(4);
  job.script.piece_size = 4096;
  job.counting.limits.longest_repeat = 0;
  const std::string script =
      StrCat(aside.Pick({"", "\xef\xbb\xbf"}), run.script,
             long_line ? "\n" + std::string(aside.Between(4097, 9000), 'z') + "\n" : "");
  const MemoryFile file(script);
  job.input = file.path();
  profgen::Remarks remarks;
  const Result<std::string> counts = profgen::MakeUnsymbolized(job, remarks);
  if (run.counts.empty() && !counts.ok()) return;
  RequireOk(counts.status(), "addresses are counted");
  if (long_line) {
    const auto lines = std::ranges::count(script, '\n');
    Require(absl::StrContains(Describe(remarks.warnings.list().at(0)),
                              StrCat("line ", lines, ": '(a line of more than 4096 bytes)'")),
            "a long line is named");
  }
  // With lines, contexts are of frames, and a function without DWARF has no known prologue.
  if (flags.probes || !stacks) {
    if (!long_line) RequireLines(remarks.account, {run.remarks[0]}, "each sample is accounted for");
    const uint64_t base = job.base == profgen::AddressBase::kZero ? 0 : MadeUpProgram::kStart;
    RequireSame(*counts, Unsymbolized(run.counts, base, stacks), "the counts are the true ones");
  }
  CheckReadBack(job, built.image, script, aside);
}

const Registration kTarget({
    .name = "profgen_inputs",
    .covers = "lib/sample/profgen/(profgen|profiled_program|unsymbolized|script_pieces)",
    .run = Run,
    .generate = ManyChoices,
    .largest_input = kMostChoices,
});

}  // namespace
}  // namespace profvet::fuzz::profgen_inputs
