// Property: the structural reducer takes any bytes, valid or not, and returns a file that still
// passes the test it was given. It cuts a valid raw file down to the one function that matters.

#include <algorithm>

#include "fuzz/generate/inputs.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"
#include "instr/reduce/instr_profile.h"

namespace profvet::fuzz::instr_reduce {
namespace {

void Check(Bytes file) {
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
