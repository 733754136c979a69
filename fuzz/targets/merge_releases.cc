// Property: each installed llvm-profdata merges the files of its own era to the same records as
// profvet, errata aside, and reads them back from the version that profvet writes for it.

#include <algorithm>

#include "format/releases.h"
#include "fuzz/errata/merging.h"
#include "fuzz/errata/profdata.h"
#include "fuzz/errata/reading.h"
#include "fuzz/generate/encode.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"
#include "instr/merge/encode.h"

namespace profvet::fuzz::merge_releases {
namespace {

// What came after a release is not for it to read. Large counts are left to merge_llvm, since the
// ceiling and the pseudo counts have changed.
void RestrictTo(uint32_t release, instr::Profile& profile) {
  profile.flags &= format::kIrLevel | format::kContextSensitive | format::kEntryFirst |
                   (release >= 14 ? format::kOneByteCounters : 0);
  if (profile.origin.encoding == instr::Encoding::kText) profile.flags &= ~format::kOneByteCounters;
  profile.traces.clear();
  profile.trace_stream_size = 0;
  if (release < 19) profile.vtable_names.clear();
  for (instr::Record& record : profile.records) {
    record.hash = std::min(record.hash, UINT64_MAX - 2);
    for (uint64_t& count : record.counters) count &= UINT32_MAX;
    if (release < 19) record.sites[format::kVtableTarget].clear();
    if (release < 19) record.bitmap.clear();
  }
}

instr::Profile MergeWith(uint32_t release, const Workload& workload, absl::string_view property) {
  const std::string file = RequireOk(ProfdataMerge(release, workload), property);
  return {.records = RequireOk(instr::ReadProfile(file), "we read each release's output").records};
}

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  const uint32_t release = random.Pick(kInstalledReleases);
  const bool they_read_ours = random.OneIn(2);
  Dialect dialect = GenerateDialectFor(random, release);
  if (release < kFirstToNameBigEndianTargets) dialect.order = std::endian::little;
  instr::Profile program = GenerateProfile(random, dialect);
  Workload workload(random.Between(1, 3));
  for (WeightedFile& run : workload) {
    Rerun(program, random, dialect);
    RestrictTo(release, program);
    run = {Encode(program, dialect, random.Below(256)), random.Between(1, 2)};
  }
  if (program.records.empty()) return;
  merge::Merged ours = merge::Merge(InputsOf(workload));
  const instr::Profile records{.records = ours.profile.records};
  if (they_read_ours) {
    const std::string file =
        RequireOk(merge::Encode(ours, {.indexed_version = format::FindRelease(release)->indexed}),
                  "a release's own version holds its data");
    RequireSameContent(MergeWith(release, {{file}}, "each release accepts our output"), records,
                       "each release reads what we wrote");
    return;
  }
  // Every run has the same shapes, so the first tells whether LLVM misreads the text.
  if (dialect.encoding == instr::Encoding::kText && !LlvmMergesAsRead(workload[0].file)) return;
  RequireSameButErrata(records,
                       MergeWith(release, workload, "each release accepts generated files"),
                       Decode(workload), "the merge equals each release's");
}

const Registration kTarget({
    .name = "merge_releases",
    .covers = "lib/instr/merge/",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::merge_releases
