// Property: however the files of a run are spread over the steps of a collector, and wherever it is
// replaced by one that resumes, it gives the counters and bitmaps of one merge of them all.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "collect/collector.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/generate/workload.h"
#include "fuzz/harness/target.h"
#include "os/output_file.h"

namespace profvet::fuzz::collect_sum {
namespace {

std::string CountsOf(const instr::Profile& profile) {
  std::string text;
  for (const instr::Record& record : profile.records) {
    absl::StrAppend(&text, record.name.text(), " ", record.hash, ": ",
                    absl::StrJoin(record.counters, " "), "; ", absl::StrJoin(record.bitmap, " "),
                    "\n");
  }
  return text;
}

instr::Profile Collect(const Workload& workload, const std::string& path, Random& random) {
  const collect::CollectorOptions options{.most_held_bytes = random.OneIn(3) ? 0U : 1U << 20};
  RequireOk(collect::Folder::Create(path), "a folder can be made");
  for (size_t next = 0;;) {
    collect::Folder folder = RequireOk(collect::Folder::Resume(path), "a folder can be resumed");
    collect::Collector collector(folder, options);
    for (; next < workload.size(); ++next) {
      RequireOk(WriteFile(absl::StrCat(folder.Incoming(), "/run", next), workload[next].file),
                "a file can be written");
      if (random.OneIn(2)) RequireOk(collector.Step(), "intact files can be counted");
      if (random.OneIn(8)) break;
    }
    if (next++ < workload.size()) continue;
    collect::Collected collected = RequireOk(collector.Finish(), "intact files can be merged");
    Require(collected.files == workload.size(), "each file is counted once");
    return std::move(collected.merged.profile);
  }
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  Workload workload = GenerateWorkload(random);
  // The collector salvages what the checker doubts, where a plain merge takes it as it is.
  check::LayoutCache layouts;
  std::erase_if(workload, [&](const WeightedFile& it) {
    return salvage::Examine(it.file, layouts, nullptr).needs_salvage;
  });
  for (WeightedFile& it : workload) it.weight = 1;
  const merge::Merged expected = merge::Merge(InputsOf(workload));
  if (!expected.status.ok()) return;

  const instr::Profile collected = Collect(workload, MustMakeScratch().folder(), random);
  RequireSame(CountsOf(collected), CountsOf(expected.profile), "collecting equals one merge");
}

const Registration kTarget({
    .name = "collect_sum",
    .covers = "lib/collect/(collector|raw_sum)",
    .run = Check,
});

}  // namespace
}  // namespace profvet::fuzz::collect_sum
