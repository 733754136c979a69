// Coverage mappings for llvm-cov: its lcov is compared with profvet's.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/cursor.h"
#include "base/md5.h"
#include "coverage/export.h"
#include "coverage/load.h"
#include "coverage/rules.h"
#include "format/coverage.h"
#include "format/indexed.h"
#include "fuzz/coverage/errata.h"
#include "fuzz/coverage/generator.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/objects/object_files.h"
#include "fuzz/tools/exercise.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/read.h"
#include "program/object_file.h"

namespace profvet::fuzz::cov_exercise {
namespace {

constexpr char kOperands[] = " --instr-profile=app.profdata app > out";
constexpr char kLcov[] = "export --format=lcov";
constexpr Facet kFacets[] = {
    {"BR", "branches"}, {"FN", "functions"}, {"DA:", "lines"}, {"SF:", "files"}};

// Rows of the table in docs/coverage.md.
constexpr char kNegativeCount[] = "negative-count";
constexpr char kZerosHideCounts[] = "zeros-hide-counts";
constexpr char kBranchCountIsCut[] = "branch-count-is-cut";

struct Versions {
  uint32_t mapping = 0;  // The newest of each that the tool takes.
  uint32_t indexed = 0;

  // The layout of lcov and the rules for lines have changed, and profvet follows LLVM 22.
  bool comparable() const { return indexed >= format::kIndexedMaskedHashes; }
};

// One function with one region, which no release has a reason to refuse.
ToolCase SmallestCase(Versions versions) {
  const instr::Name name("main");
  const Bytes list("\2\6\0\1/\3a.c", 9);
  const Bytes regions("\1\1\0\1\1\1\1\0\2", 9);
  ByteWriter covmap, covfun;
  for (const size_t field : {size_t{0}, list.size(), size_t{0}, size_t{versions.mapping} - 1}) {
    covmap.U32(field);
  }
  covmap.Append(list);
  covmap.PadTo8();
  covfun.U64(name.ref());
  covfun.U32(regions.size());
  covfun.U64(1);
  covfun.U64(Md5Hash(list));
  covfun.Append(regions);
  covfun.PadTo8();
  return {.arguments = absl::StrCat(kLcov, kOperands),
          .inputs = {{"app", WriteElf(SectionsOf({covmap.Take(), covfun.Take()}, {name}))},
                     {"app.profdata",
                      *instr::WriteIndexed({.records = {{name, 1, {5}}}}, versions.indexed)}},
          .lists_inputs = false};
}

class CovExercise final : public Exercise {
 public:
  explicit CovExercise(Versions versions) : versions_(versions) {}

  ToolCase Generate(Random& random) const override {
    GeneratedCoverage made;
    do {
      made = GenerateCoverage(random);
    } while (made.order != std::endian::little ||
             Load<uint32_t>(made.objects[0].covmap.data() + 12) >= versions_.mapping);
    if (instr::Profile profile = *instr::ReadProfile(made.profile);
        profile.origin.version > versions_.indexed) {
      // A bitmap means something else in the older versions, if they have a place for it.
      for (instr::Record& record : profile.records) record.bitmap.clear();
      made.profile = *instr::WriteIndexed(profile, versions_.indexed);
    }
    MadeSections sections = SectionsOf(made.objects[0], made.names);
    const bool damaged = !random.OneIn(3);
    if (damaged) {
      std::string& part =
          random.OneIn(6) ? made.profile : sections[random.Pick({0, 0, 0, 1, 1, 2})].content;
      part = Damage(part, random, MutateFields);
    }
    const bool lcov = !random.OneIn(3);
    return {.activity = damaged ? "damaged coverage mappings" : "valid coverage mappings",
            .arguments = absl::StrCat(lcov ? kLcov : random.Pick({"export", "report"}), kOperands),
            .inputs = {{"app", WriteElf(sections)}, {"app.profdata", made.profile}},
            .lists_inputs = false,
            .judged = lcov,
            .damaged = damaged};
  }

  std::string Describe(const ToolCase&) const override { return "a mapping and its profile"; }

  Result<Verdict> Judge(const ToolCase& tool_case, const ToolAnswer& answer,
                        const Scratch& scratch) const override {
    const std::string what = Describe(tool_case);
    const auto maps = coverage::LoadMaps({scratch.Path("app")});
    if (!maps.ok()) return AcceptedDespite(maps.finding(), what, answer);
    // llvm-cov reads only the records that it looks for, so it need not notice damage elsewhere.
    const auto counts = coverage::ProfileCounts::FromIndexed(tool_case.inputs[1].content);
    if (tool_case.damaged || !versions_.comparable()) return Verdict();
    RETURN_IF_ERROR(counts.status());
    Findings findings;
    const coverage::Coverage joined = coverage::Join(*maps, *counts, findings);
    // With nothing to report, either an error or an empty report is right.
    if (joined.functions.empty()) return Verdict();
    const absl::string_view erratum = findings.Count(coverage::kNegativeCount) > 0 ? kNegativeCount
                                      : ZerosHideCounts(*maps, *counts, joined) ? kZerosHideCounts
                                                                                : "";
    if (!answer.ending.succeeded()) return Labelled(Refused(what, answer), erratum);
    coverage::Report report{.coverage = joined};
    for (uint32_t file = 0; file < joined.files.size(); ++file) report.files.push_back(file);
    coverage::TextBuffer ours;
    coverage::WriteLcov(report, {}, ours);
    bool any_cut = false;
    const bool only_cut =
        WithCutBranchCounts(ours.text(), any_cut) == WithCutBranchCounts(answer.output, any_cut);
    return Labelled(Compare(ours.text(), answer.output, what, kFacets),
                    only_cut && any_cut ? kBranchCountIsCut : erratum);
  }

  // Drops whole function records, and writes the file around them anew.
  bool Shrink(const ToolInput& input, reduce::StillFails still_fails,
              reduce::GiveUp give_up) const override {
    if (input.name != "app") return false;
    const auto file = program::OpenObject(program::ObjectSource::FromBytes(input.content));
    MadeSections sections;
    for (const program::Section& section : (*file)->sections()) {
      if (!absl::StartsWith(section.name, "__llvm")) continue;
      sections.push_back(
          {std::string(section.name), input.content.substr(section.offset, section.size)});
    }
    std::vector<std::string> records;
    for (Bytes rest = sections[0].content; !rest.empty();
         rest.remove_prefix(records.back().size())) {
      constexpr uint64_t kRecordHeader = 28;
      Cursor cursor(rest);
      cursor.U64();
      records.emplace_back(rest.substr(0, (kRecordHeader + cursor.U32() + 7) / 8 * 8));
    }
    const auto try_records = [&] {
      sections[0].content = absl::StrJoin(records, "");
      return still_fails(WriteElf(sections));
    };
    reduce::DropItems(records, try_records, give_up);
    return true;
  }

 private:
  Versions versions_;
};

}  // namespace
}  // namespace profvet::fuzz::cov_exercise

namespace profvet::fuzz {

Status AddCovExercise(Probe probe, Curriculum& curriculum) {
  using namespace cov_exercise;
  constexpr Versions kOldest{format::kNewestMapping - 3, 5};
  // Rises from the oldest version to the last that is taken.
  Versions taken = kOldest;
  ASSIGN_OR_RETURN(const bool takes_any, probe(SmallestCase(taken)));
  if (!takes_any) return {};
  for (const auto& [member, newest] : {std::pair(&Versions::mapping, format::kNewestMapping),
                                       {&Versions::indexed, format::kNewestIndexedVersion}}) {
    for (Versions next = taken; ++(next.*member) <= newest; taken = next) {
      ASSIGN_OR_RETURN(const bool takes_next, probe(SmallestCase(next)));
      if (!takes_next) break;
    }
  }
  curriculum.notes.push_back(absl::StrCat("it takes coverage mappings up to version ",
                                          taken.mapping, " and indexed profiles up to version ",
                                          taken.indexed));
  if (!taken.comparable()) {
    curriculum.notes.emplace_back(
        "it does not take LLVM 22's profiles, so its reports are not compared");
  }
  curriculum.errata = {kNegativeCount, kZerosHideCounts, kBranchCountIsCut};
  curriculum.exercises.push_back(std::make_unique<CovExercise>(taken));
  return {};
}

}  // namespace profvet::fuzz
