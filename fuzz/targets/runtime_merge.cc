// Property: merging another run's profile, from a buffer or in a pool file, gives what the
// reference merger gives. A damaged profile does so too, or is refused with nothing changed.

#include <set>

#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/target.h"
#include "fuzz/reference/plain_merge.h"
#include "fuzz/runtime/made_module.h"
#include "instr/io/read.h"
#include "runtime/core/buffer.h"
#include "runtime/core/value_blocks.h"

namespace profvet::fuzz::runtime_merge {
namespace {

// Damage that no check can see, and that the runtime and the reference then treat differently: a
// count above the ceiling, or addresses that no longer tell the functions and vtables apart.
bool IsComparable(const runtime::Module& module, const std::string& good,
                  const std::string& bytes) {
  runtime::Image image;
  if (CheckImage(module, bytes, {}, image) != nullptr || image.end != bytes.size()) return false;
  const runtime::Image planned = PlanImage(module, 0);
  const auto same = [&](uint64_t runtime::Image::* part, size_t offset) {
    return Load<uint64_t>(&bytes[image.*part + offset]) ==
           Load<uint64_t>(&good[planned.*part + offset]);
  };
  for (size_t at = 0; at < module.records.size(); at += module.fields.stride) {
    if (!same(&runtime::Image::records, at + module.fields.function_ptr)) return false;
  }
  for (size_t at = 0; at < module.vtables.size(); at += runtime::kVtableStride) {
    if (!same(&runtime::Image::vtables, at + 8)) return false;
  }
  for (size_t at = 0; !module.one_byte() && at < module.counters.size(); at += 8) {
    if (Load<uint64_t>(&bytes[image.counters + at]) > instr::kLargestCount) return false;
  }
  return true;
}

void CheckFullSite(Random& random) {
  const uint32_t limit = random.Between(1, 5);
  std::vector<runtime::ValuePair> pairs(limit);
  runtime::SiteWriter site(reinterpret_cast<char*>(pairs.data()));
  std::multiset<uint64_t> most_frequent, kept;
  for (uint64_t value = 0, end = limit + random.Below(6); value < end; ++value) {
    site.Add({value, *most_frequent.insert(random.Below(9))}, limit);
    if (value >= limit) most_frequent.erase(most_frequent.begin());
  }
  for (const runtime::ValuePair& pair : pairs) kept.insert(pair.count);
  Require(site.length() == limit && kept == most_frequent, "a full site keeps the most frequent");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  if (random.OneIn(8)) return CheckFullSite(random);
  const ModuleShape shape = GenerateModuleShape(random);
  const bool in_file = random.OneIn(2);
  const bool damaged = random.OneIn(2);
  MadeModule other(shape, random.Below(4), 255);
  MadeModule own(shape, 0, 255);
  other.CountAtRandom(random);
  own.CountAtRandom(random);
  const std::string good = other.Write();
  const std::string bytes = damaged ? MutateFields(good, random) : good;

  const std::string before = in_file ? bytes : own.Write();
  std::string after;
  bool merged = false;
  if (in_file) {
    const MemoryFile file(bytes);
    std::optional<uint64_t> start = 0;
    merged = own.WriteTo(file.descriptor(), start).ok();
    after = file.Read();
  } else {
    merged = MergeFromBuffer(own.module(), own.store(), std::vector(bytes.begin(), bytes.end())) ==
             nullptr;
    after = own.Write();
  }
  if (!merged) {
    Require(bytes != good, "a profile of the same module is merged");
    Require(after == before, "a refusal changes nothing");
    return;
  }
  if (!IsComparable(own.module(), good, bytes)) return;
  const instr::Profile given = RequireOk(instr::ReadProfile(bytes), "what is merged is readable");
  RequireSame(DescribeCounts(RequireOk(instr::ReadProfile(after), "the result is readable")),
              DescribeCounts(PlainMerge({{given}, {own.model()}})),
              "the result is the reference's");
}

const Registration kTarget({
    .name = "runtime_merge",
    .covers = "lib/runtime/core/(buffer|counts|image|value_blocks|file_merge)",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::runtime_merge
