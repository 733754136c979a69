#include "fuzz/generate/workload.h"

#include <algorithm>

#include "fuzz/generate/encode.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"

namespace profvet::fuzz {
namespace {

uint64_t GenerateWeight(Random& random) {
  if (!random.OneIn(4)) return 1;
  return random.OneIn(4) ? std::max<uint64_t>(random.Interesting(), 1) : random.Between(2, 4);
}

// Most raw files with a counter above 2^56 are left out of a merge, which tests little.
void CapCounters(instr::Profile& profile) {
  for (instr::Record& record : profile.records) {
    for (uint64_t& count : record.counters) count = std::min(count, uint64_t{1} << 56);
  }
}

void AddProgram(Random& random, const Dialect& dialect, Workload& workload) {
  const bool is_raw = dialect.encoding == instr::Encoding::kRaw;
  const instr::Profile program = GenerateProfile(random, dialect);
  const uint64_t layout = random.Below(1 << 16);
  for (uint64_t run = 0, runs = random.Between(1, 4); run < runs; ++run) {
    instr::Profile profile = program;
    if (is_raw && random.OneIn(4)) Rebuild(profile, random);
    Rerun(profile, random, dialect);
    if (is_raw && !random.OneIn(8)) CapCounters(profile);
    std::string file = Encode(profile, dialect, layout, 4096 * random.Below(256));
    if (is_raw && run > 0 && random.OneIn(6)) {
      workload.back().file += file;
    } else {
      workload.push_back({std::move(file), GenerateWeight(random)});
    }
  }
}

}  // namespace

Workload GenerateWorkload(Random& random, std::optional<uint32_t> llvm) {
  Workload workload;
  for (uint64_t left = random.Between(1, 3); left > 0; --left) {
    AddProgram(random, llvm ? GenerateDialectFor(random, *llvm) : GenerateDialect(random),
               workload);
  }
  random.Shuffle(workload);
  return workload;
}

std::vector<merge::Input> InputsOf(const Workload& workload) {
  std::vector<merge::Input> inputs;
  for (const auto& [file, weight] : workload) {
    inputs.push_back({"input" + std::to_string(inputs.size()), weight, file});
  }
  return inputs;
}

std::vector<WeightedProfile> Decode(const Workload& workload) {
  std::vector<WeightedProfile> profiles;
  for (const auto& [file, weight] : workload) {
    profiles.push_back(
        {RequireOk(instr::ReadProfile(file), "a generated file is accepted"), weight});
  }
  return profiles;
}

}  // namespace profvet::fuzz
