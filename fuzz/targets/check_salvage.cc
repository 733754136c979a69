// Properties of salvage:
// - of a file in which check finds nothing to drop, it equals the merge, and diff agrees;
// - of any prefix, alone or beside the whole file, it invents no count;
// - a raw file that is cut after its counters loses none of them, beside the whole file.

#include <algorithm>

#include "fuzz/generate/inputs.h"
#include "fuzz/generate/model.h"
#include "fuzz/harness/target.h"
#include "instr/check/diff.h"
#include "instr/check/raw_parts.h"
#include "instr/io/read.h"
#include "instr/merge/merge.h"
#include "instr/salvage/survey.h"

namespace profvet::fuzz::check_salvage {
namespace {

using Profiles = std::vector<std::shared_ptr<const instr::Profile>>;

Profiles Salvage(Bytes file, check::LayoutCache& cache, const check::Donors& donors) {
  Profiles profiles;
  salvage::Examine(file, cache, &donors, [&](instr::Profile profile) {
    profiles.push_back(std::make_shared<const instr::Profile>(std::move(profile)));
  });
  return profiles;
}

void CheckEqualsMerge(Bytes file, const Profiles& salvaged) {
  const merge::Input whole{.path = "file", .content = file};
  merge::Merged expected = merge::Merge({whole}, {.keep_huge_counters = true});
  Require(expected.inputs[0].state == merge::InputOutcome::kMerged, "a file without errors merges");
  std::vector<merge::Input> parts;
  for (const auto& profile : salvaged) {
    parts.push_back(merge::InputOf("file", *profile));
  }
  merge::Merged ours = merge::Merge(parts);
  // A merge gives the profiles of one file the flags of the first, and one trace between them.
  if (parts.size() > 1) {
    for (instr::Profile* profile : {&ours.profile, &expected.profile}) {
      *profile = {.records = std::move(profile->records)};
    }
  }
  RequireSameContent(ours.profile, expected.profile, "salvage of a valid file equals merge");
  check::DiffProfiles(ours.profile, expected.profile, [](const Difference& difference) {
    Violated("diff finds nothing between equal profiles", difference.field);
  });
}

bool IsPartOf(const instr::Record& part, const instr::Record& whole) {
  if (part.name != whole.name || part.hash != whole.hash || part.counters != whole.counters) {
    return false;
  }
  for (size_t i = 0; i < part.bitmap.size(); ++i) {
    if (i >= whole.bitmap.size() || (part.bitmap[i] & ~whole.bitmap[i]) != 0) return false;
  }
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    for (size_t i = 0; i < part.sites[kind].size(); ++i) {
      const instr::ValueSite& site = part.sites[kind][i];
      if (!site.empty() && (i >= whole.sites[kind].size() || site != whole.sites[kind][i])) {
        return false;
      }
    }
  }
  return true;
}

// Each salvaged record must be one of the file's own, in their order. Returns how many there are.
size_t CheckInventsNothing(const Profiles& salvaged, const instr::Profile& truth) {
  auto next = truth.records.begin();
  size_t count = 0;
  for (const auto& profile : salvaged) {
    for (const instr::Record& record : profile->records) {
      next = std::find_if(next, truth.records.end(),
                          [&](const instr::Record& whole) { return IsPartOf(record, whole); });
      if (next++ == truth.records.end()) {
        Violated("salvage of a prefix invents nothing", record.name.text());
      }
      ++count;
    }
  }
  return count;
}

// A raw profile that holds a second magic number, and is cut behind it, is also what a killed
// writer and the next one would leave.
bool LooksTorn(Bytes file, const std::vector<check::RawPart>& parts, size_t cut) {
  if (parts.empty()) return false;
  size_t start = 0;
  for (const check::RawPart& part : parts) {
    if (part.extent.offset <= cut) start = part.extent.offset;
  }
  for (size_t at = start + 1; at < cut; ++at) {
    if (instr::HasRawMagic(file.substr(at, cut - at))) return true;
  }
  return false;
}

void Check(Bytes file) {
  const Result<instr::Profile> truth = instr::ReadProfile(file);
  check::LayoutCache cache;
  const check::Examination whole = salvage::Examine(file, cache, nullptr);
  if (!truth.ok() || check::HasError(whole.findings)) return;
  const check::Donors none;
  if (!whole.needs_salvage) CheckEqualsMerge(file, Salvage(file, cache, none));

  check::Donors sibling;
  for (const auto& layout : whole.layouts) sibling.AddProfile(layout, "sibling");
  std::vector<check::RawPart> parts;
  if (instr::HasRawMagic(file)) parts = check::SplitRaw(file, cache);
  Random random(file.size());
  for (int i = 0; i < 6; ++i) {
    const Bytes prefix = file.substr(0, random.Below(file.size()));
    // Text that is cut inside its last number is a valid file, and nothing can tell.
    if (truth->origin.encoding == instr::Encoding::kText && instr::ReadProfile(prefix).ok()) {
      continue;
    }
    if (LooksTorn(file, parts, prefix.size())) continue;
    CheckInventsNothing(Salvage(prefix, cache, none), *truth);
    CheckInventsNothing(Salvage(prefix, cache, sibling), *truth);
  }
  if (whole.version_words.size() != 1 || whole.layouts.size() != 1 || !whole.findings.empty()) {
    return;
  }
  const Bytes prefix = file.substr(0, instr::RawSegment::Open(file)->sections().counters.end());
  if (LooksTorn(file, parts, prefix.size())) return;
  const size_t salvaged = CheckInventsNothing(Salvage(prefix, cache, sibling), *truth);
  Require(salvaged == truth->records.size(),
          "a file that is cut after its counters loses no function");
}

// Generated counts are often huge, which leaves salvage little to keep.
std::string Generate(Random& random) {
  std::string file;
  for (int attempt = 0; attempt < 20; ++attempt) {
    file = GenerateProfileFile(random);
    check::LayoutCache cache;
    if (!check::HasError(salvage::Examine(file, cache, nullptr).findings)) break;
  }
  return file;
}

const Registration kTarget({
    .name = "check_salvage",
    .covers =
        "lib/instr/(salvage/(part_salvage|raw_examine)|check/(raw_names|decoded_records|diff))",
    .run = Check,
    .generate = Generate,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
});

}  // namespace
}  // namespace profvet::fuzz::check_salvage
