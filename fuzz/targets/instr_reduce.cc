// Property: the structural reducer takes any bytes, valid or not, and returns a file that still
// passes the test it was given. It cuts a valid raw file down to the one function that matters,
// and that to one counter. Trials keep a command's way of failing.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/harness/target.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "instr/reduce/instr_profile.h"
#include "ops/trials.h"

namespace profvet::fuzz::instr_reduce {
namespace {

// Each candidate is a script, which says how the command ends.
void CheckTrials(Random random) {
  const std::string word =
      random.Pick({"ERROR:", "warning:", "fatal:", "Assertion", "panicked", "x"});
  const std::string stream = word == "x" || random.OneIn(2) ? " >&2" : "";
  const auto script = [&](const char* text, int code) {
    return absl::StrCat("echo noise; echo ", word, " $0 ", text, stream, "; exit ", code);
  };
  const bool literal = random.OneIn(3);
  reduce::Trials trials({{"sh", "{}"},
                         "f",
                         literal ? std::optional("a1 12") : std::nullopt,
                         std::chrono::hours(1),
                         std::chrono::hours(1)});
  RequireOk(trials.Start(script("a1 12", 3)), "a command that always fails has a symptom");
  RequireSame(trials.DescribeSymptom(),
              "exit status 3 and '" + (literal ? "a1 12'" : word + " f a1 N'"),
              "the symptom is the complaint, without numbers");
  Require(trials.StillFails(script("a1 0x7f", 3)) != literal &&
              !trials.StillFails(script("a2 12", 3)) && !trials.StillFails(script("a1 12", 4)) &&
              trials.StillFails(script("a1 12", 3)) && trials.runs() == 5,
          "only numbers may change, and no candidate runs twice");
}

void Check(Bytes file) {
  if (const uint64_t seed = Md5Hash(file); seed % 32 == 0) CheckTrials(Random(seed));
  const Result<instr::Profile> profile = instr::ReadProfile(file);
  const bool has_records = profile.ok() && !profile->records.empty();
  const uint64_t hash = has_records ? profile->records.back().hash : 0;
  const auto still_fails = [&](Bytes candidate) {
    const Result<instr::Profile> read = instr::ReadProfile(candidate);
    if (read.ok() != profile.ok()) return false;
    if (!read.ok()) return read.finding().rule == profile.finding().rule;
    return !has_records || std::ranges::count(read->records, hash, &instr::Record::hash) > 0;
  };
  const std::string small = reduce::ShrinkInstrProfile(std::string(file), still_fails);
  Require(still_fails(small), "the reduced file still fails");
  if (has_records && profile->origin.encoding == instr::Encoding::kRaw) {
    Require(instr::ReadProfile(small)->records.size() == 1, "only the one function is left");
  }
  if (!has_records) return;
  const auto [encoding, version, declared] = profile->origin;
  const bool writable =
      encoding == instr::Encoding::kRaw
          ? instr::WriteRaw(*profile, {version}).ok()
          : encoding == instr::Encoding::kIndexed && instr::WriteIndexed(*profile, version).ok();
  if (!writable) return;
  const instr::Profile left = *instr::ReadProfile(small);
  const instr::Record& last = left.records[0];
  const instr::Record least{instr::Name("f"),     hash, {last.counters[0]}, {}, {},
                            last.uniform_counters};
  Require(left.records == std::vector{least} && left.flags == profile->flags &&
              left.traces.empty() && left.binary_ids.empty() && left.vtable_names.empty(),
          "only one counter is left");
  Require(left.origin.encoding == encoding && left.origin.version == version, "the format stays");
}

const Registration kTarget({
    .name = "instr_reduce",
    .covers = "lib/instr/reduce/(instr_profile|raw_file)",
    .run = Check,
    .generate = GenerateProfileFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::instr_reduce
