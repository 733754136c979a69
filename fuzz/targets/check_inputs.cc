// Properties of healthy files, taken together:
// - `check` finds the one input that is a duplicate, idle, empty, or of another kind or build;
// - `blame` gives each input's share of a function, with the outliers first;
// - `explain` spells out a file's content;
// - the layout that is worked out from a program is that of its profiles, and outvotes them.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fuzz/harness/target.h"
#include "fuzz/scenes/map_laws.h"
#include "fuzz/scenes/program.h"
#include "instr/check/blame.h"
#include "instr/check/programs.h"
#include "instr/check/shares.h"
#include "instr/salvage/survey.h"

namespace profvet::fuzz::check_inputs {
namespace {

using instr::Encoding;
using instr::Record;

// Changes one run, and returns the rule and severity that it must then draw, if any.
std::string MakeOdd(Program& odd, Random& random) {
  std::vector<Record>& records = odd.profile.records;
  const bool raw = odd.dialect.encoding == Encoding::kRaw;
  switch (random.Below(7)) {
    case 0:
      for (Record& record : records) std::ranges::fill(record.counters, 0);
      // A raw profile without `main` is a library's, which may rightly be idle.
      return raw && records[0].name.text() != "main" ? "all-zero note" : "all-zero warning";
    case 1:
      if (odd.dialect.encoding == Encoding::kText) return "";
      odd.profile = {.flags = odd.profile.flags & ~format::kTemporal};
      return raw ? "no-functions note" : "no-functions warning";
    case 2:
      if ((odd.profile.flags & ~format::kIrLevel) != 0) return "";
      odd.profile.flags ^= format::kIrLevel;
      for (std::string& id : odd.profile.binary_ids) id = random.String(id.size());
      odd.profile.records.push_back({.name = instr::Name("extra"), .counters = {1}});
      return "mixed-kinds error";
    case 3:
    case 4:
    case 5: {
      if (!raw || odd.profile.binary_ids.empty()) return "";
      odd.profile.binary_ids[0] = random.String(20);
      Record& changed = random.Pick(records);
      const bool relinked = random.OneIn(4);
      if (!relinked) changed.hash ^= 8;
      const bool harmless = relinked || changed.name.text() == "main";
      // Programs that share too few of their functions are not builds of each other.
      const size_t added = harmless ? 0 : random.Pick({0UL, 1UL, records.size() + 1});
      const double shared = 1.0 * records.size() / (records.size() + added);
      for (size_t i = 0; i < added; ++i) {
        records.push_back({.name = instr::Name(absl::StrCat("new", i)), .counters = {1}});
      }
      if (shared < ((odd.profile.flags & format::kIrLevel) != 0 ? 0.9 : 0.5)) return "";
      return harmless ? "mixed-builds note" : "mixed-builds warning";
    }
    default:
      return "";
  }
}

void CheckTogether(const std::vector<std::string>& files, std::vector<std::string> expected) {
  std::vector<merge::Input> inputs;
  std::vector<std::string> found;
  for (size_t i = 0; i < files.size(); ++i) {
    inputs.push_back({absl::StrCat("run", i), 1, files[i]});
    const auto first = std::ranges::find(files, files[i]) - files.begin();
    if (files[first].data() != files[i].data())
      expected.push_back(absl::StrCat("run", i, " duplicate-file note"));
  }
  Findings findings(Findings::kUnlimited);
  RequireOk(salvage::Survey::Run(inputs, {}), "healthy files are surveyed").Report(findings);
  for (const Finding& finding : findings.list()) {
    found.push_back(
        absl::StrCat(finding.file, " ", finding.rule->name, " ", SeverityName(finding.severity)));
  }
  std::ranges::sort(found);
  std::ranges::sort(expected);
  RequireSame(absl::StrJoin(found, "\n"), absl::StrJoin(expected, "\n"),
              "just the odd input is reported");
}

void CheckBlame(const std::vector<Program>& runs, const std::vector<std::string>& files,
                const instr::Name& name, Random& random) {
  check::ShareReader reader(
      FunctionQuery(random.OneIn(2) ? std::string(name.text()) : absl::StrCat(name.ref())));
  std::vector<std::vector<Share>> shares;
  std::map<std::string, std::vector<std::pair<size_t, const Record*>>> variants;
  for (size_t i = 0; i < runs.size(); ++i) {
    shares.push_back(RequireOk(reader.Read(files[i]), "blame reads a healthy file"));
    for (const Record& record : runs[i].profile.records) {
      if (record.name == name)
        variants[absl::StrCat("hash 0x", absl::Hex(record.hash))].emplace_back(i, &record);
    }
  }
  std::string expected;
  for (const auto& [variant, holders] : variants) {
    std::string odd, usual;
    for (size_t counter = 0; counter < holders[0].second->counters.size(); ++counter) {
      std::vector<std::pair<int64_t, size_t>> parts;  // Negated, so that the largest comes first.
      int64_t total = 0;
      for (const auto& [input, record] : holders) {
        total += record->counters[counter];
        if (record->counters[counter] > 0) parts.emplace_back(-record->counters[counter], input);
      }
      std::ranges::sort(parts);
      const int64_t median = parts.empty() ? 0 : -parts.rbegin()[(parts.size() - 1) / 2].first;
      std::string line = absl::StrCat("counter ", counter, " ", total, " ", median);
      for (const auto& [negated, input] : parts) {
        absl::StrAppend(&line, " ", input, ":", -negated, -negated > 100 * median ? "!" : "");
      }
      (line.find('!') != line.npos ? odd : usual) += line + "\n";
    }
    absl::StrAppend(&expected, name.text(), variant, " in ", holders.size(), "\n", odd, usual);
  }
  std::string ours;
  for (const check::BlamedFunction& function : check::Blame(shares)) {
    absl::StrAppend(&ours, function.function, function.variant, " in ", function.inputs, "\n");
    for (const check::BlamedCounter& counter : function.counters) {
      absl::StrAppend(&ours, counter.label, " ", counter.total, " ", counter.median);
      for (const auto& [input, value, outlier] : counter.parts) {
        absl::StrAppend(&ours, " ", input, ":", value, outlier ? "!" : "");
      }
      ours += "\n";
    }
  }
  RequireSame(ours, expected, "blame equals a plain model");
}

void CheckProgramAsDonor(const std::string& file) {
  const instr::RawSegment run = *instr::RawSegment::Open(file);
  const instr::RawSections& at = run.sections();
  if (at.uniform_counters.size > 0) return;
  const uint64_t base = run.codec().relative() ? 1 << 30 : 0;
  program::Module module{.order = run.order(),
                         .pointer_size = run.pointer_size(),
                         .counters = {base + run.header().counters_delta, at.counters.size},
                         .bitmaps = {base + run.header().bitmap_delta, at.bitmaps.size},
                         .records = {base, at.records.size},
                         .record_bytes = std::string(run.BytesOf(at.records)),
                         .name_bytes = std::string(run.BytesOf(at.names)),
                         .vtable_bytes = std::string(run.BytesOf(at.vtables)),
                         .vtable_name_bytes = std::string(run.BytesOf(at.vtable_names))};
  check::LayoutCache cache;
  const std::shared_ptr<const check::ExaminedLayout> own = cache.LayoutOf(run);
  if (!own->table.binary_ids.empty()) module.build_id = own->table.binary_ids[0];
  const auto layout_of_module = [&] {
    const std::string blank =
        RequireOk(check::BlankProfileOf(module, run.header().version), "a program has a layout");
    return cache.LayoutOf(RequireOk(instr::RawSegment::Open(blank), "it has a header"));
  };
  // The runtime's own padding is the least that aligns each section.
  const format::RawHeader& header = run.header();
  if (header.padding_before_counters + header.padding_after_uniform != 0 ||
      header.padding_after_counters != -at.counters.size % 8 ||
      header.padding_after_bitmap != -at.bitmaps.size % 8 ||
      (!module.build_id.empty() && !format::RawPadsBinaryIds(run.version()))) {
    return;
  }
  Require(layout_of_module() == own, "a program has the layout of its profiles");
  module.record_bytes[8] ^= 1;
  check::Donors donors;
  for (const char* path : {"a", "b"}) donors.AddProfile(own, path);
  const std::shared_ptr<const check::ExaminedLayout> binary = layout_of_module();
  donors.AddBinary(binary, "program");
  const std::optional<check::DonorMatch> rival = donors.RivalOf(*own);
  Require(rival && rival->decisive && rival->donor->Witnesses() == "program" &&
              !donors.RivalOf(*binary),
          "a program outvotes its profiles");
}

void Check(Bytes input) {
  Random random(Random::Replaying(input).U64());
  const Dialect dialect = GenerateDialect(random);
  Program program = Program::Generate(random, dialect);
  if (random.OneIn(2)) program.profile.records[0].name = instr::Name("main");
  const size_t blamed = random.Below(program.profile.records.size());
  const bool counts = (program.profile.flags & format::kOneByteCounters) == 0;

  std::vector<Program> runs;
  std::vector<std::string> files, expected;
  const size_t count = random.Between(3, 6);
  const size_t odd = random.Below(count);
  for (size_t i = 0; i < count; ++i) {
    program.RunAgain(random);
    Program& run = runs.emplace_back(program);
    if (counts) run.profile.records[blamed].counters[0] = random.Pick({1, 1, 2, 100, 101, 201});
    const std::string finding = i == odd ? MakeOdd(run, random) : "";
    if (!finding.empty()) expected.push_back(absl::StrCat("run", i, " ", finding));
    files.push_back(run.File(i << 12));
  }
  const size_t usual = (odd + 1) % count;
  if (random.OneIn(3)) {
    runs.push_back(Program(runs[usual]));
    files.push_back(std::string(files[usual]));
  }
  CheckTogether(files, expected);
  CheckBlame(runs, files, program.profile.records[blamed].name, random);
  RequireMapOf(files[usual], runs[usual].profile, random);
  if (dialect.encoding == Encoding::kRaw && dialect.producer != Producer::kWindows) {
    CheckProgramAsDonor(files[usual]);
  }
}

const Registration kTarget({
    .name = "check_inputs",
    .covers = "lib/instr/check/(cross_checks|blame|shares|explain|map_|programs)",
    .run = Check,
    .largest_input = 64,
});

}  // namespace
}  // namespace profvet::fuzz::check_inputs
