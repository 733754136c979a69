// Instrumentation profiles for llvm-profdata: merges are compared with profvet's.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "format/releases.h"
#include "fuzz/errata/merging.h"
#include "fuzz/errata/profdata.h"
#include "fuzz/errata/reading.h"
#include "fuzz/generate/encode.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/reference/plain_merge.h"
#include "fuzz/tools/exercise.h"
#include "instr/io/raw_segment.h"
#include "instr/io/read.h"
#include "instr/io/rules.h"
#include "instr/merge/encode.h"

namespace profvet::fuzz::instr_exercise {
namespace {

using instr::Encoding;
using instr::Profile;

constexpr Facet kFacets[] = {
    {"flags ", "flags"},         {"' hash ", "functions"},      {"  counters", "counters"},
    {"  bitmap", "bitmaps"},     {"  site of", "value sites"},  {"binary ID ", "binary IDs"},
    {"vtable ", "vtable names"}, {"trace ", "temporal traces"}, {"  calls", "temporal traces"}};

// The errata that fuzz/errata has no name for. docs/errata.md describes them.
constexpr char kReservedHash[] = "reserved-hash";
constexpr char kBitmapLeaks[] = "bitmap-leaks";
constexpr char kBigEndianTargets[] = "big-endian-targets";
constexpr char kOlderCeiling[] = "older-ceiling";

// These two say which versions LLVM 22 takes, and the probe has found that out for the tool.
bool IsAboutVersions(const ReadingErratum& erratum) {
  return erratum.name == "other-raw-version" || erratum.name == "newer-indexed-version";
}

struct Versions {
  std::vector<uint32_t> raw;
  std::vector<uint32_t> indexed;
  bool text = false;

  bool Has(Encoding encoding, uint32_t version) const {
    if (encoding == Encoding::kText) return text;
    return std::ranges::count(encoding == Encoding::kRaw ? raw : indexed, version) > 0;
  }

  uint32_t Release() const {
    format::Release best = format::kOldestRelease;
    for (const format::Release& it : format::kReleases) {
      if (Has(Encoding::kRaw, it.raw) && Has(Encoding::kIndexed, it.indexed) &&
          (it.raw > best.raw || it.indexed > best.indexed)) {
        best = it;
      }
    }
    return best.llvm;
  }
};

// Takes out what came after a release, since text and the flags have no version to say so.
Profile KnownTo(uint32_t release, Profile profile) {
  const bool text = profile.origin.encoding == Encoding::kText;
  if (release < 22) profile.flags &= ~format::kLoopEntries;
  if (release < (text ? 19 : 14)) {
    profile.flags &= ~(format::kOneByteCounters | format::kFunctionEntryOnly);
  }
  if (release < 17) {
    profile.flags &= ~format::kTemporal;
    profile.traces.clear();
    profile.trace_stream_size = 0;
  }
  if (release < 19) profile.vtable_names.clear();
  for (instr::Record& record : profile.records) {
    if (release < 19) record.sites[format::kVtableTarget].clear();
    if (release < 18) record.bitmap.clear();
  }
  return profile;
}

std::string InputName(size_t number, Encoding encoding) {
  constexpr const char* kSuffixes[] = {".profraw", ".profdata", ".proftext"};
  return absl::StrCat(number, kSuffixes[static_cast<int>(encoding)]);
}

class InstrExercise final : public Exercise {
 public:
  explicit InstrExercise(Versions versions)
      : versions_(std::move(versions)), release_(versions_.Release()) {}

  ToolCase Generate(Random& random) const override {
    ToolCase made{.damaged = !random.OneIn(3)};
    const bool several = !made.damaged && random.OneIn(2);
    AddRuns(random, several ? random.Pick({2, 2, 3, 4, 12}) : 1, made.inputs);
    if (several && random.OneIn(2)) AddRuns(random, random.Between(1, 3), made.inputs);
    ToolInput& first = made.inputs[0];
    if (made.damaged) first.content = Damage(first.content, random, MutateProfileFile);
    made.activity = several        ? "merges of instrumentation profiles"
                    : made.damaged ? "damaged instrumentation profiles"
                                   : "valid instrumentation profiles";
    if (!several && random.OneIn(4)) {
      made.judged = made.lists_inputs = false;
      made.arguments = random.OneIn(3) ? absl::StrCat("overlap ", first.name, " ", first.name)
                                       : "show --all-functions --counts --ic-targets --memop-sizes "
                                         "--detailed-summary " +
                                             first.name;
      return made;
    }
    const bool text = random.OneIn(4);
    made.arguments =
        absl::StrCat("merge -j=1", text ? " --text" : "", random.OneIn(8) ? " --sparse" : "",
                     release_ >= 19 ? " --keep-vtable-symbols" : "", " -o out");
    if (!text) made.viewer = "merge --text out -o -";
    for (ToolInput& input : made.inputs) {
      if (made.damaged || !random.OneIn(4)) continue;
      input.weight = random.OneIn(4) ? std::max<uint64_t>(random.Interesting(), 1) : 3;
    }
    return made;
  }

  std::string Describe(const ToolCase& tool_case) const override {
    constexpr const char* kNames[] = {"a raw profile", "an indexed profile", "a text profile"};
    if (tool_case.inputs.size() > 1) return "several instrumentation profiles";
    const Result<Encoding> encoding = instr::DetectEncoding(tool_case.inputs[0].content);
    return encoding.ok() ? kNames[static_cast<int>(*encoding)] : "a file that is no profile";
  }

  Result<Verdict> Judge(const ToolCase& tool_case, const ToolAnswer& answer,
                        const Scratch&) const override {
    const std::string what = Describe(tool_case);
    std::vector<merge::Input> inputs;
    inputs.reserve(tool_case.inputs.size());
    for (const ToolInput& it : tool_case.inputs) inputs.push_back({it.name, it.weight, it.content});
    merge::Merged ours = merge::Merge(inputs);
    std::vector<WeightedProfile> decoded;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (ours.inputs[i].state == merge::InputOutcome::kEmpty) return Verdict();
      Result<Profile> profile = instr::ReadProfile(*inputs[i].content);
      if (!profile.ok()) {
        // A tool that is newer than profvet may know better.
        if (profile.finding().rule == &instr::kUnknownVersion) return Verdict();
        return AcceptedDespite(profile.status().In(inputs[i].path).finding(), what, answer);
      }
      // Releases differ on which counts are too large to be true, so either answer is right.
      if (ours.inputs[i].state == merge::InputOutcome::kInvalid) return Verdict();
      if (!versions_.Has(profile->origin.encoding, profile->origin.version) ||
          !instr::SameContent(KnownTo(release_, *profile), *profile)) {
        return Verdict();
      }
      decoded.push_back({*std::move(profile), inputs[i].weight});
    }
    if (!ours.status.ok()) return Undecided(ours.status.finding());
    const absl::string_view erratum = ErratumOfFiles(tool_case, decoded);
    if (answer.ending.succeeded()) {
      return Labelled(CompareMerges(tool_case, answer, std::move(ours), decoded), erratum);
    }
    // Whether profiles of different kinds may be merged has changed between releases.
    const bool mixed = std::ranges::any_of(decoded, [&](const WeightedProfile& it) {
      return it.profile.flags != decoded[0].profile.flags;
    });
    if (mixed || !merge::Encode(ours, {.text = tool_case.Has("--text")}).ok()) return Verdict();
    return Labelled(Refused(what, answer), erratum);
  }

 private:
  // Several runs of one program, some of them of another build.
  void AddRuns(Random& random, int runs, std::vector<ToolInput>& inputs) const {
    Dialect dialect = GenerateDialect(random);
    while (!versions_.Has(dialect.encoding, dialect.version)) {
      dialect = GenerateDialect(
          random, random.OneIn(64) ? GenerateDialect(random).encoding : dialect.encoding);
    }
    const Profile program = GenerateProfile(random, dialect);
    const uint64_t layout = random.U64();
    for (int run = 0; run < runs; ++run) {
      Profile profile = program;
      const bool raw = dialect.encoding == Encoding::kRaw;
      if (raw && run > 0 && random.OneIn(6)) Rebuild(profile, random);
      Rerun(profile, random, dialect);
      const std::string file =
          Encode(KnownTo(release_, profile), dialect, layout, 4096 * random.Below(256));
      if (raw && run > 1 && random.OneIn(6)) {
        inputs.back().content += file;
      } else {
        inputs.push_back({InputName(inputs.size() + 1, dialect.encoding), file});
      }
    }
  }

  // An erratum that leaves nothing of LLVM's answer to be relied on.
  static absl::string_view ErratumOfFiles(const ToolCase& tool_case,
                                          const std::vector<WeightedProfile>& decoded) {
    for (size_t i = 0; i < decoded.size(); ++i) {
      const Profile& profile = decoded[i].profile;
      for (const ReadingErratum& erratum : ReadingErrata()) {
        if (IsAboutVersions(erratum) || erratum.predict != nullptr) continue;
        if (erratum.encoding == profile.origin.encoding &&
            erratum.applies(tool_case.inputs[i].content, profile)) {
          return erratum.name;
        }
      }
      if (HasReservedHash(profile)) return kReservedHash;
      if (BitmapCanLeak(profile)) return kBitmapLeaks;
    }
    return "";
  }

  Verdict CompareMerges(const ToolCase& tool_case, const ToolAnswer& answer, merge::Merged ours,
                        std::vector<WeightedProfile> decoded) const {
    const bool text = tool_case.Has("--text");
    const std::string what = Describe(tool_case) + (text ? ", as text" : "");
    // An empty file is the text of a profile without functions.
    const auto read = [&](Bytes file) -> Result<Profile> {
      return text && file.empty() ? Result<Profile>(Profile()) : instr::ReadProfile(file);
    };
    const Result<Profile> theirs = read(answer.output);
    // What profvet makes of the merge, in the form that the tool chose. None if it has no such
    // form.
    const auto written = [&](merge::Merged merged) -> Result<Profile> {
      if (tool_case.Has("--sparse")) PlainSparse(merged.profile);
      merge::OutputFormat format{.text = text};
      if (!text && theirs.ok()) format.indexed_version = theirs->origin.version;
      const Result<std::string> file = merge::Encode(merged, format);
      if (!file.ok() && !text) return std::move(merged.profile);
      return file.ok() ? read(*file) : file.status();
    };
    Result<Profile> expected = written(std::move(ours));
    if (!expected.ok()) return {};
    if (!theirs.ok()) return Unreadable(theirs.finding(), what);
    Verdict verdict = Compare(Dump(*expected), Dump(*theirs), what, kFacets);
    if (verdict.kind.empty()) return {};

    // The errata that apply are taken out one by one. Only if nothing is left are they the cause.
    absl::string_view erratum;
    std::vector<merge::Input> as_llvm_reads;
    bool big_endian = false;
    for (size_t i = 0; i < decoded.size(); ++i) {
      const ToolInput& input = tool_case.inputs[i];
      Profile& profile = decoded[i].profile;
      for (const ReadingErratum& it : ReadingErrata()) {
        if (it.predict == nullptr || it.encoding != profile.origin.encoding ||
            !it.applies(input.content, profile)) {
          continue;
        }
        it.predict(input.content, profile);
        erratum = it.name;
      }
      as_llvm_reads.push_back(merge::InputOf(input.name, profile));
      as_llvm_reads.back().weight = input.weight;
      const auto segment = instr::RawSegment::Open(input.content);
      big_endian |= segment.ok() && segment->order() == std::endian::big;
    }
    if (!erratum.empty()) expected = written(merge::Merge(as_llvm_reads));
    if (!expected.ok()) return verdict;
    Profile observed = *theirs;
    const auto set_aside = [&](absl::string_view name, void (*forget)(instr::Record&)) {
      if (Dump(*expected) == Dump(observed)) return;
      for (Profile* profile : {&*expected, &observed})
        std::ranges::for_each(profile->records, forget);
      erratum = name;
    };
    if (big_endian && release_ < kFirstToNameBigEndianTargets) {
      set_aside(kBigEndianTargets, [](instr::Record& record) {
        for (instr::ValueSite& site : record.sites[format::kCallTarget]) site.clear();
      });
    }
    if (release_ < 16) {
      set_aside(kOlderCeiling, [](instr::Record& record) {
        for (uint64_t& count : record.counters) count = std::min(count, instr::kLargestCount);
      });
    }
    if (const absl::string_view last = SetMergingErrataAside(*expected, observed, decoded);
        !last.empty()) {
      erratum = last;
    }
    const Verdict rest = Compare(Dump(*expected), Dump(observed), what, kFacets);
    return rest.kind.empty() ? Labelled(verdict, erratum) : rest;
  }

  Versions versions_;
  uint32_t release_;
};

}  // namespace
}  // namespace profvet::fuzz::instr_exercise

namespace profvet::fuzz {

Result<uint32_t> AddInstrExercise(Probe probe, Curriculum& curriculum) {
  using namespace instr_exercise;
  Versions versions;
  const auto takes = [&](Encoding encoding, uint32_t version) -> Result<bool> {
    const Profile profile{.records = {{instr::Name("main"), 1, {2, 3}}}};
    const ToolInput input{InputName(1, encoding), Encode(profile, {encoding, version}, 0)};
    return probe({.arguments = "merge -o out", .inputs = {input}});
  };
  for (uint32_t version = 1; version <= format::kNewestIndexedVersion; ++version) {
    ASSIGN_OR_RETURN(const bool indexed, takes(Encoding::kIndexed, version));
    if (indexed) versions.indexed.push_back(version);
    if (!format::IsKnownRawVersion(version)) continue;
    ASSIGN_OR_RETURN(const bool raw, takes(Encoding::kRaw, version));
    if (raw) versions.raw.push_back(version);
  }
  ASSIGN_OR_RETURN(versions.text, takes(Encoding::kText, 0));
  const uint32_t release = versions.Release();
  if (versions.raw.empty() && versions.indexed.empty() && !versions.text) return release;
  curriculum.notes.push_back(absl::StrCat(
      "it takes raw versions {", absl::StrJoin(versions.raw, " "), "}, indexed versions {",
      absl::StrJoin(versions.indexed, " "), "}", versions.text ? " and text" : " and no text",
      ", so it is held to the features of LLVM ", release));
  for (const ReadingErratum& erratum : ReadingErrata()) {
    if (!IsAboutVersions(erratum)) curriculum.errata.emplace_back(erratum.name);
  }
  for (const MergingErratum& erratum : MergingErrata())
    curriculum.errata.emplace_back(erratum.name);
  curriculum.errata.insert(curriculum.errata.end(),
                           {kReservedHash, kBitmapLeaks, kBigEndianTargets, kOlderCeiling});
  curriculum.exercises.push_back(std::make_unique<InstrExercise>(std::move(versions)));
  return release;
}

}  // namespace profvet::fuzz
