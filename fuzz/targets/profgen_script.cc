// Property: any text is read as a perf script. The vector code agrees with its plain twin, the
// quick search for mappings with the parser, and two threads with one. CRLF changes nothing.

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "fuzz/profgen/execution.h"
#include "sample/profgen/scan.h"

namespace profvet::fuzz::profgen_script {
namespace {

namespace profgen = sample::profgen;

const MadeUpProgram& FixedProgram() {
  static Random random(5);
  static const MadeUpProgram program(random);
  return program;
}

struct MappingList : profgen::ScriptListener {
  void OnMapping(const profgen::Mapping& mapping) override { mappings.push_back(mapping); }
  void OnSample(const profgen::RawSample&) override {}
  void OnDamage(uint64_t, std::string) override {}

  std::vector<profgen::Mapping> mappings;
};

void CheckScanning(Bytes input) {
  const std::string padded = std::string(input) + '\n' + std::string(profgen::kScanPadding, '7');
  const Bytes text(padded.data(), input.size() + 1);
  for (const char& at : text) {
    Require(profgen::ScanHex(&at) == profgen::PlainScanHex(&at), "both twins read a number alike");
    Require(profgen::ScanWord(&at) == profgen::PlainScanWord(&at), "both twins end a word alike");
  }
  for (const bool with_stacks : {false, true}) {
    MappingList parsed;
    profgen::ParseScript(text, with_stacks, parsed);
    Require(parsed.mappings == profgen::MappingsIn(text), "the search finds the parser's mappings");
  }
}

std::string Summary(Bytes script, const profgen::ScriptOptions& options) {
  const ScriptOutcome outcome = ReadMadeUpScript(script, FixedProgram(), options);
  return Listing(outcome.counts) + outcome.remarks;
}

void Run(Bytes input) {
  CheckScanning(input);
  RequireSame(Summary(input, {.threads = 2, .piece_size = 512, .most_steps = 64}),
              Summary(input, {.piece_size = 512}), "threads make no difference");
  if (absl::StrContains(input, '\r') || absl::StrContains(input, '\0')) return;
  RequireSame(Summary(absl::StrReplaceAll(input, {{"\n", "\r\n"}}), {}), Summary(input, {}),
              "CRLF makes no difference");
}

std::string Generate(Random& random) {
  return SampleRuns(FixedProgram(), random, {.stacks = !random.OneIn(3)}).script.substr(0, 4096);
}

const Registration kTarget({
    .name = "profgen_script",
    .covers = "lib/sample/profgen/(scan|script|address_spaces|accounts)",
    .run = Run,
    .generate = Generate,
    .mutate = MutateLines,
    .dictionary = {"PERF_RECORD_MMAP ", "PERF_RECORD_LOST", " <0a1b>", "]: r--p ", " (deleted)",
                   "/bin/other", "/P/-/-/0 ", " 0X", "7/8 ", "\n#", "\n\t", "\xef\xbb\xbf",
                   "\n18446744073709551615\n"},
    .largest_input = 4096,
});

}  // namespace
}  // namespace profvet::fuzz::profgen_script
