// Properties of merging, checked without a reference. Order and thread count do not change a byte
// of the output. Grouping does not change the content. Weight N equals N copies. Sums saturate.

#include <algorithm>

#include "fuzz/generate/model.h"
#include "fuzz/generate/workload.h"
#include "fuzz/harness/target.h"
#include "instr/merge/encode.h"
#include "instr/merge/rules.h"

namespace profvet::fuzz::merge_laws {
namespace {

merge::Merged MergeAll(const std::vector<merge::Input>& inputs, unsigned threads = 1) {
  return merge::Merge(inputs, {.threads = threads, .keep_huge_counters = true});
}

std::string BytesOrRefusal(const Result<std::string>& file) {
  return file.ok() ? *file : std::string(file.finding().rule->name);
}

// As the program makes it: an indexed file comes straight from the sums.
Result<std::string> OutputOf(const Workload& workload, const merge::OutputFormat& output,
                             unsigned threads) {
  if (output.text) {
    merge::Merged merged = MergeAll(InputsOf(workload), threads);
    return merge::Encode(merged, output);
  }
  const merge::Options options{.threads = threads, .keep_huge_counters = true};
  merge::Merged merged = merge::Summation(workload.size(), options).Finish(InputsOf(workload));
  ASSIGN_OR_RETURN(const instr::IndexedWriter writer,
                   merge::PlanIndexed(merged, output.indexed_version, threads));
  return writer.ToString();
}

void CheckOrder(Workload workload, merge::Merged whole, Random& random) {
  merge::OutputFormat output{.text = random.OneIn(4)};
  if (random.OneIn(3)) output.indexed_version = random.Between(5, 14);
  random.Shuffle(workload);
  RequireSame(BytesOrRefusal(OutputOf(workload, output, random.Between(1, 3))),
              BytesOrRefusal(merge::Encode(whole, output)),
              "order and threads do not change the output");
}

void CheckGrouping(const Workload& workload, const merge::Merged& whole, Random& random) {
  std::vector<merge::Input> inputs = InputsOf(workload);
  const auto split = inputs.begin() + random.Below(inputs.size());
  merge::Merged group = MergeAll({split, inputs.end()});
  // What a cut has dropped cannot come back.
  if (group.findings.Count(merge::kValueSiteCut) > 0) return;
  inputs.erase(split, inputs.end());
  inputs.push_back(merge::InputOf("", std::move(group.profile)));
  RequireSameContent(MergeAll(inputs).profile, whole.profile, "grouping does not matter");
}

void CheckWeights(const Workload& workload, instr::Profile whole) {
  Workload copies;
  for (const WeightedFile& input : workload) {
    if (input.weight <= 4) {
      copies.insert(copies.end(), input.weight, {input.file});
    } else {
      copies.push_back({input.file, input.weight - 1});
      copies.push_back({input.file, 1});
    }
  }
  // A trace is a sample, not a count: it records its weight instead of being repeated.
  const instr::Profile copied = MergeAll(InputsOf(copies)).profile;
  whole.traces = copied.traces;
  whole.trace_stream_size = copied.trace_stream_size;
  RequireSameContent(copied, whole, "weight N equals N copies");
}

void CheckSaturation(const Workload& workload, const instr::Profile& whole) {
  for (const auto& [profile, weight] : Decode(workload)) {
    for (const instr::Record& part : profile.records) {
      const auto same_function = [&](const instr::Record& record) {
        return record.name == part.name && record.hash == part.hash;
      };
      // Within one text file, a function's first record decides its number of counters.
      const instr::Record& first = *std::ranges::find_if(profile.records, same_function);
      const bool is_text = profile.origin.encoding == instr::Encoding::kText;
      if (is_text && first.counters.size() != part.counters.size()) continue;
      const auto sum = std::ranges::find_if(whole.records, same_function);
      Require(sum != whole.records.end(), "no function is lost");
      if (part.IsPseudo() || sum->counters.size() != part.counters.size()) continue;
      Require(!sum->IsPseudo(), "a sum is never taken for a pseudo count");
      for (size_t i = 0; i < part.counters.size(); ++i) {
        Require(sum->counters[i] >= std::min<__uint128_t>(__uint128_t{part.counters[i]} * weight,
                                                          instr::kLargestCount),
                "a sum is at least each of its parts");
      }
    }
  }
}

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  const uint64_t law = random.Below(3);
  Random details(random.Below(1 << 16));
  const Workload workload = GenerateWorkload(random);
  const merge::Merged whole = MergeAll(InputsOf(workload));
  CheckSaturation(workload, whole.profile);
  if (law == 0) CheckOrder(workload, whole, details);
  if (law == 1) CheckGrouping(workload, whole, details);
  if (law == 2) CheckWeights(workload, whole.profile);
}

const Registration kTarget({
    .name = "merge_laws",
    .covers = "lib/instr/merge/",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::merge_laws
