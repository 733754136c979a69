// Property: for a made-up program with inlining, discriminators and probes, and with any options,
// the profile and the counts of addresses are those of llvm-profgen 22.

#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "fuzz/harness/llvm_tool.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/profgen/built_program.h"
#include "fuzz/profgen/command.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/contexts/code_sizes.h"
#include "sample/profgen/profgen.h"
#include "sample/profgen/rules.h"

namespace profvet::fuzz::profgen_profile {
namespace {

namespace profgen = sample::profgen;
using sample::Profile;

// False if both tools find nothing to count.
bool CheckProfile(ProfgenCommand command, bool attributes_meet, Random& random) {
  uint64_t cutoff = 0;
  command.Set("profile-density-cutoff-hot", cutoff, random.Between(1, 999999));
  command.words.emplace_back("--show-density");
  const MemoryFile output;
  command.words[2] = "--output=" + output.path();
  profgen::Remarks remarks;
  Result<Profile> ours = profgen::MakeProfile(command.job, remarks);
  const Ending ending = RunLlvmTool(command.words);
  const std::string given = absl::StrJoin(command.words, " ") + "\n" + ending.err;
  const std::string file = output.Read();
  if (!ending.succeeded()) Violated("LLVM ends well", given);
  Profile theirs = file.empty() ? Profile() : MustReadSamples(file);
  if (!ours.ok()) {
    const bool counted = std::ranges::any_of(theirs.records, [](const sample::Record& it) {
      return it.samples.total + it.samples.head > 0;
    });
    if (counted || ours.finding().rule != &profgen::kNoSamples)
      Violated("only an empty profile is refused", given + Describe(ours.finding()));
    return false;
  }
  Require(ours->symbol_list.empty() != command.job.list_symbols, "symbols are listed on request");
  const std::string density = absl::StrFormat(">= %.1f ", profgen::Density(*ours, cutoff));
  for (Profile* profile : {&*ours, &theirs}) {
    EditSamples(profile->records,
                [&](sample::Samples& it) { it.attributes &= attributes_meet ? 0 : 7; });
  }
  const sample::WriteOptions text{sample::Encoding::kText};
  RequireSame(MustWriteSamples(*ours, text), MustWriteSamples(theirs, text),
              "the profile is LLVM's");
  if (!absl::StrContains(ending.out, density))
    Violated("the density is LLVM's", given + ending.out + density);
  return true;
}

void CheckCounters(ProfgenCommand command, const MemoryFile& script, Random& random) {
  const bool offsets = random.OneIn(2);
  if (!offsets) command.job.base = profgen::AddressBase::kZero;
  command.words.insert(command.words.end(),
                       {"--skip-symbolization", offsets ? "--use-offset" : "--use-offset=0"});
  profgen::Remarks remarks;
  // A script is read as a stream, from where its descriptor stands.
  lseek(script.descriptor(), 0, SEEK_SET);
  const std::string ours =
      RequireOk(profgen::MakeUnsymbolized(command.job, remarks), "addresses are counted");
  RequireSame(ours, RunLlvmTool(command.words).out, "the counts of addresses are LLVM's");
}

// `profvet contexts --binary` measures the program by itself.
void CheckContextsCommand(profgen::Job job, Profile profile) {
  const auto sizes = RequireOk(sample::CodeSizes::OfPrograms({job.program.path}, profile),
                               "a program is measured");
  job.finish = {.preinliner = {.hot_threshold = 1}, .nest = false};
  job.program = {job.program.path};
  job.sizes_from_code = true;
  profgen::Remarks remarks;
  const Profile expected =
      RequireOk(profgen::MakeProfile(job, remarks), "a profile is pre-inlined");
  sample::PreInline(profile, {.hot_threshold = 1, .code_sizes = &sizes}, remarks.conflicts);
  RequireSame(SampleFacts(profile.records), SampleFacts(expected.records),
              "both commands take the same sizes");
}

void Run(Bytes input) {
  Random random = Random::Replaying(input);
  const bool from_profile = random.OneIn(4);
  const ProgramShape shape{.recursive = !from_profile && random.OneIn(4), .inlining = true};
  const BuildFlags flags{random.OneIn(2), random.OneIn(6), !from_profile && !random.OneIn(4)};
  ProfgenCommand command;
  profgen::Job& job = command.job;
  ChooseOptions(command, shape.recursive, random);
  const MadeUpProgram program(random, shape);
  const MemoryFile elf(BuildProgram(program, flags, random).elf);
  command.Set("binary", job.program.path, elf.path());
  const bool merges = job.finish.merge_cold.value_or(!job.finish.preinline);
  if (from_profile) {
    Random endless(random.U64());
    Profile profile = GenerateSampleProfile(
        endless, {.contexts = true, .probes = flags.probes, .most_records = 200});
    // Contexts that promotion joins must agree on whether they were inlined.
    for (auto& [context, samples] : profile.records)
      samples.attributes = context.back().function >> 60 & 1;
    const MemoryFile file(MustWriteSamples(profile, {sample::Encoding::kText}));
    job.kind = profgen::InputKind::kProfile;
    command.Set("llvm-sample-profile", job.input, file.path());
    CheckContextsCommand(job, profile);
    CheckProfile(command, merges, random);
    return;
  }
  const std::string text =
      SampleRuns(program, random, {.plain = true, .stacks = !random.OneIn(4), .path = elf.path()})
          .script;
  // LLVM refuses a script in which no sample has two branches: see docs/llvm-defects.md.
  if (!absl::StrContains(text, "/0  0x")) return;
  const MemoryFile script(text);
  command.Set("perfscript", job.input, script.path());
  // Where inlined code and a call share a context, LLVM marks it as its hash table's order has it.
  const bool lines = !flags.probes || job.program.ignore_probes;
  const bool shared = lines && (shape.recursive || job.counting.limits.callers != SIZE_MAX);
  if (CheckProfile(command, merges || shared, random) && random.OneIn(8))
    CheckCounters(command, script, random);
}

const Registration kTarget({
    .name = "profgen_profile",
    .covers = "lib/sample/(profgen/|contexts/(code_sizes|preinliner))",
    .run = Run,
    .generate = ManyChoices,
    .largest_input = kMostChoices,
});

}  // namespace
}  // namespace profvet::fuzz::profgen_profile
