// Sample profiles for llvm-profdata: merges are compared with profvet's.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "fuzz/tools/exercise.h"
#include "sample/io/reader.h"
#include "sample/merge/merger.h"

namespace profvet::fuzz::sample_exercise {
namespace {

using sample::Encoding;
using sample::Samples;

constexpr Facet kFacets[] = {{" total ", "functions, totals or metadata"},
                             {" call ", "call targets"},
                             {" vtable ", "vtables"},
                             {": ", "line counts"}};

// Rows of the table in docs/sample-profiles.md.
constexpr char kChecksumConflict[] = "checksum-conflict";
constexpr char kAttributes[] = "attributes";
constexpr char kAttributesInExtbinary[] = "attributes-in-extbinary";
constexpr char kVtablesTwice[] = "vtables-at-a-line-with-inlinees";

// Before these releases, the formats had other layouts or no place for the features.
constexpr uint32_t kFirstWithOurExtbinary = 14;
constexpr uint32_t kFirstWithMetadata = 16;
constexpr uint32_t kFirstWithVtables = 22;

// The values of one field that the inputs give each function in each context.
using ValuesByPath = std::map<sample::Context, std::set<uint64_t>>;

bool Disagree(const ValuesByPath& values) {
  return std::ranges::any_of(values, [](const auto& it) { return it.second.size() > 1; });
}

class SampleExercise final : public Exercise {
 public:
  explicit SampleExercise(uint32_t release) : release_(release) {}

  ToolCase Generate(Random& random) const override {
    ToolCase made{.damaged = !random.OneIn(3)};
    const bool several = !made.damaged && random.OneIn(2);
    SampleShape shape = release_ >= kFirstWithMetadata ? PlainSampleShape(random) : SampleShape();
    shape.vtables &= release_ >= kFirstWithVtables;
    shape.most_records = made.damaged ? 3 : 8;
    shape.oddities.recursion = random.OneIn(2);
    shape.oddities.checksums = several && random.OneIn(8);
    const bool md5 = release_ >= kFirstWithOurExtbinary && random.OneIn(5);
    for (int left = several ? random.Between(2, 5) : 1; left > 0; --left) {
      sample::Profile profile = GenerateSampleProfile(random, shape);
      // No compiler gives a function with probes the checksum 0, which LLVM takes for "no probes".
      if (shape.probes) EditSamples(profile.records, [](Samples& it) { ++it.checksum; });
      sample::WriteOptions options = GenerateWriteOptions(random, profile.traits);
      options.md5 = md5;
      if (md5) options.encoding = Encoding::kExtBinary;
      if (release_ < kFirstWithOurExtbinary && options.encoding == Encoding::kExtBinary) {
        options.encoding = Encoding::kRawBinary;
      }
      options.vtables &= shape.vtables;
      options.split_layout &= release_ >= kFirstWithMetadata;
      std::string file = MustWriteSamples(profile, options);
      if (made.damaged) {
        file =
            Damage(file, random, options.encoding == Encoding::kText ? MutateLines : MutateFields);
      }
      made.inputs.push_back({absl::StrCat(made.inputs.size() + 1, ".prof"), file,
                             !made.damaged && random.OneIn(4) ? random.Between(2, 9) : 1});
    }
    made.activity = several        ? "merges of sample profiles"
                    : made.damaged ? "damaged sample profiles"
                                   : "valid sample profiles";
    if (!several && random.OneIn(4)) {
      made.judged = made.lists_inputs = false;
      made.arguments = random.OneIn(3) ? "overlap --sample 1.prof 1.prof"
                                       : "show --sample --all-functions --detailed-summary 1.prof";
      return made;
    }
    const bool text = !md5 && random.OneIn(2);
    made.arguments =
        absl::StrCat("merge --sample", text ? " --text" : " --extbinary", md5 ? " --use-md5" : "",
                     !text && random.OneIn(4) ? " --compress-all-sections" : "", " -o out");
    if (!text) made.viewer = "merge --sample --text out -o -";
    return made;
  }

  std::string Describe(const ToolCase& tool_case) const override {
    if (tool_case.inputs.size() > 1) return "several sample profiles";
    return sample::HasMagic(tool_case.inputs[0].content) ? "a binary sample profile"
                                                         : "a text sample profile";
  }

  Result<Verdict> Judge(const ToolCase& tool_case, const ToolAnswer& answer,
                        const Scratch& scratch) const override {
    const bool text = tool_case.Has("--text");
    const bool md5 = tool_case.Has("--use-md5");
    std::vector<WeightedInput> inputs;
    ValuesByPath attributes, checksums;
    for (const ToolInput& input : tool_case.inputs) {
      const auto parsed = sample::Parse(input.content).In(input.name);
      if (!parsed.ok()) return AcceptedDespite(parsed.finding(), Describe(tool_case), answer);
      // The formats do not say what a damaged file means that happens to parse.
      if (tool_case.damaged || parsed->profile.records.empty()) return Verdict();
      for (const sample::Record& record : parsed->profile.records) {
        sample::Walk(record.context, record.samples, [&](auto& path, const Samples& samples) {
          attributes[path].insert(samples.attributes);
          checksums[path].insert(samples.checksum);
        });
      }
      inputs.push_back({scratch.Path(input.name), input.weight});
    }
    const sample::Merged ours = sample::Merge(inputs, {});
    const absl::string_view erratum = Disagree(checksums) ? kChecksumConflict : "";
    Findings ignored;
    const Result<std::string> file =
        sample::Write(ours.profile, {text ? Encoding::kText : Encoding::kExtBinary, md5}, ignored);
    if (!ours.skipped.empty()) return Undecided(ours.skipped[0]);
    if (!ours.status.ok()) return Undecided(ours.status.finding());
    if (!file.ok()) return Undecided(file.finding());
    if (!answer.ending.succeeded()) return Labelled(Refused(Describe(tool_case), answer), erratum);

    const std::string what = Describe(tool_case) + (text ? ", as text" : "");
    const Result<sample::ParsedFile> expected = sample::Read(*file, ignored);
    const Result<sample::ParsedFile> theirs = sample::Read(answer.output, ignored);
    if (!expected.ok()) return Undecided(expected.finding());
    if (!theirs.ok()) return Labelled(Unreadable(theirs.finding(), what), erratum);
    return Labelled(CompareMerges(expected->profile, theirs->profile, attributes, text, what),
                    erratum);
  }

 private:
  // The errata that apply are taken out one by one. Only if nothing is left are they the cause.
  static Verdict CompareMerges(sample::Profile ours, sample::Profile theirs,
                               const ValuesByPath& attributes, bool text, const std::string& what) {
    const auto compare = [&] {
      return Compare(SampleFacts(ours.records), SampleFacts(theirs.records), what, kFacets);
    };
    const Verdict verdict = compare();
    absl::string_view erratum;
    const auto set_aside = [&](absl::string_view name, absl::FunctionRef<void(Samples&)> forget) {
      if (ours.records == theirs.records) return;
      EditSamples(ours.records, forget);
      EditSamples(theirs.records, forget);
      erratum = name;
    };
    const auto forget_attributes = [](Samples& it) { it.attributes = 0; };
    if (Disagree(attributes)) set_aside(kAttributes, forget_attributes);
    if (text) {
      set_aside(kVtablesTwice, [](Samples& it) {
        std::erase_if(it.vtables, [&](const sample::Target& vtable) {
          return std::ranges::count(it.lines, vtable.at, &sample::Line::at) > 0 &&
                 std::ranges::count(it.inlinees, vtable.at, &sample::Inlinee::at) > 0;
        });
      });
    } else if (!ours.traits.contexts && !theirs.traits.pre_inlined) {
      set_aside(kAttributesInExtbinary, forget_attributes);
    }
    const Verdict rest = compare();
    return rest.kind.empty() ? Labelled(verdict, erratum) : rest;
  }

  uint32_t release_;
};

}  // namespace
}  // namespace profvet::fuzz::sample_exercise

namespace profvet::fuzz {

Status AddSampleExercise(Probe probe, uint32_t release, Curriculum& curriculum) {
  using namespace sample_exercise;
  ASSIGN_OR_RETURN(const bool taken, probe({.arguments = "merge --sample --extbinary -o out",
                                            .inputs = {{"1.prof", "main:5:1\n 1: 5\n"}}}));
  if (!taken) {
    curriculum.notes.emplace_back("it writes no extbinary sample profile, so none is tested");
    return {};
  }
  if (release < kFirstWithMetadata) {
    curriculum.notes.emplace_back(
        "sample profiles with contexts, probes or attributes are not tested");
  }
  if (release < kFirstWithOurExtbinary) {
    curriculum.notes.emplace_back("extbinary sample profiles are tested only as its output");
  }
  curriculum.errata.insert(curriculum.errata.end(),
                           {kChecksumConflict, kAttributes, kAttributesInExtbinary, kVtablesTwice});
  curriculum.exercises.push_back(std::make_unique<SampleExercise>(release));
  return {};
}

}  // namespace profvet::fuzz
