// Properties of healthy files, taken together:
// - `check` finds, in so many words, the inputs that are copies, idle, empty, or of the rarer kind
// or build;
// - `blame` gives each input's share of a function, with the outliers first;
// - `explain` gives the map of a plain model;
// - the layout that is worked out from a program is that of its profiles, and outvotes them.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/md5.h"
#include "base/names.h"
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

using Lines = std::multiset<std::string>;

std::string Line(size_t run, const char* severity, absl::string_view text, const char* rule) {
  return absl::StrCat(severity, " run", run, ": ", text, " [", rule, "]");
}

// The runs of one of two programs.
struct Side {
  Program program;
  std::vector<size_t> runs;

  bool Has(uint64_t flag) const { return (program.profile.flags & flag) != 0; }
  std::string Build() const {
    const std::vector<std::string>& ids = program.profile.binary_ids;
    return ids.empty() ? "no build ID" : "build ID " + absl::BytesToHexString(ids[0]);
  }
  std::string Witnesses(const char* others) const {
    return absl::StrCat("run", runs[0],
                        runs.size() > 1 ? " and " + Plural(runs.size() - 1, others) : "");
  }
};

// Each of these makes the odd side's program differ, and returns what `check` must then say.
Lines ChangeKind(Side& odd, const Side& usual, Random& random) {
  instr::Profile& profile = odd.program.profile;
  const bool width = odd.program.dialect.version >= 8 && random.OneIn(2);
  if ((profile.flags & ~(format::kIrLevel | format::kOneByteCounters)) != 0) return {};
  profile.flags ^= width ? format::kOneByteCounters : format::kIrLevel;
  for (std::string& id : profile.binary_ids) id = random.String(id.size());
  profile.records.push_back({.name = instr::Name("extra"), .counters = {1}});
  const auto kind = [&](const Side& side) {
    if (width) return side.Has(format::kOneByteCounters) ? "one-byte coverage" : "counts";
    return side.Has(format::kIrLevel) ? "IR-level counters" : "front-end counters";
  };
  Lines lines;
  for (const size_t run : odd.runs) {
    lines.insert(Line(run, "error",
                      absl::StrCat("has ", kind(odd), ", against ", kind(usual), " in ",
                                   usual.Witnesses("other input")),
                      "mixed-kinds"));
  }
  return lines;
}

Lines ChangeBuild(Side& odd, const Side& usual, Random& random) {
  std::vector<Record>& records = odd.program.profile.records;
  const size_t size = records.size();
  // Past seven, the builds might share none of the eight name hashes by which they are paired.
  size_t added = std::min<size_t>(random.Pick<size_t>({0, 0, 1, size, size + 1}), 7);
  for (std::string& id : odd.program.profile.binary_ids) id = random.String(20);
  // Without an ID, a build of the same sizes would be put to the vote.
  if (odd.program.profile.binary_ids.empty()) added = std::max<size_t>(added, 1);
  std::map<uint64_t, std::string> changed;
  bool main_changed = false;
  for (size_t i = 0; i < size; ++i) {
    if (!random.OneIn(i == 0 ? 2 : size)) continue;
    records[i].hash ^= 8;
    main_changed |= records[i].name.text() == "main";
    if (records[i].name.text() != "main")
      changed[records[i].name.ref()] = Demangle(records[i].name.text());
  }
  for (size_t i = 0; i < added; ++i)
    records.push_back({instr::Name(absl::StrCat("new", i)), 0, {1}});
  if (records[0].name.text() == "main" && random.OneIn(6)) {
    records[0].name = instr::Name("library");
    return {};
  }
  // Programs that share too few of their functions are not builds of each other.
  if (added * (odd.Has(format::kIrLevel) ? 9 : 1) > size || (changed.empty() && added > 0))
    return {};
  const std::string builds = absl::StrCat(
      "has ", odd.Build(),
      odd.runs.size() > 1 ? " (as have " + Plural(odd.runs.size() - 1, "other profile") + ")" : "",
      ", against ", usual.Build(), " in ", usual.Witnesses("other profile"), "; ");
  if (changed.empty()) {
    return {Line(odd.runs[0], "note",
                 builds + (main_changed ? "only main differs" : "the functions are the same"),
                 "mixed-builds")};
  }
  return {
      Line(odd.runs[0], "warning",
           absl::StrCat(Printable(changed.begin()->second), ": ", builds, "the code differs in ",
                        Plural(changed.size(), "function"), ", this among them"),
           "mixed-builds")};
}

// A raw profile without `main` is a library's, which may rightly be idle or empty.
std::string MakeIdle(Program& run, size_t index, Random& random) {
  const bool raw = run.dialect.encoding == Encoding::kRaw;
  if (run.dialect.encoding != Encoding::kText && random.OneIn(2)) {
    run.profile = {.flags = run.profile.flags & ~format::kTemporal};
    return Line(index, raw ? "note" : "warning", "the profile has no functions", "no-functions");
  }
  for (Record& record : run.profile.records) std::ranges::fill(record.counters, 0);
  const bool library = raw && run.profile.records[0].name.text() != "main";
  return Line(index, library ? "note" : "warning", "every counter is zero", "all-zero");
}

// Moves the module, and returns whether only address-space randomisation would put it there.
bool Relocate(std::string& file, Random& random) {
  const instr::RawSegment run = *instr::RawSegment::Open(file);
  const auto [address, is_random] =
      random.Pick<std::pair<uint64_t, bool>>({{0x5555'5555'6000, false},
                                              {0x7fff'f7fb'0000, false},
                                              {0x5555'6000'0000, true},
                                              {0x55e5'8fa5'3001, false},
                                              {0x55e5'8fa5'3002, true},
                                              {0x0fff'ffff'f000, false},
                                              {0x1000'0000'0000, true},
                                              {0x7fff'e000'0000, true},
                                              {0x8000'0000'0000, false}});
  const uint64_t from_end = format::RawHasVtables(run.version()) ? 32 : 16;
  Store(&file[run.sections().header.size - from_end], address, run.order());
  return is_random;
}

void CheckTogether(const std::vector<std::string>& files, bool has_random_address, Lines expected) {
  std::vector<merge::Input> inputs;
  for (size_t i = 0; i < files.size(); ++i) {
    inputs.push_back({absl::StrCat("run", i), 1, files[i]});
    const size_t first = std::ranges::find(files, files[i]) - files.begin();
    if (first == i) continue;
    expected.insert(
        Line(i, has_random_address ? "warning" : "note",
             absl::StrCat("has the same content as run", first,
                          has_random_address ? ", down to its random load address" : ""),
             "duplicate-file"));
  }
  Findings findings(Findings::kUnlimited);
  RequireOk(salvage::Survey::Run(inputs, {}), "healthy files are surveyed").Report(findings);
  Lines found;
  for (const Finding& finding : findings.list()) {
    found.insert(absl::StrCat(SeverityName(finding.severity), " ", Describe(finding)));
  }
  RequireSame(absl::StrJoin(found, "\n"), absl::StrJoin(expected, "\n"),
              "just the odd inputs are reported");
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

// Adds names that are too long to show, or that can be demangled, and a second record of a name.
void CheckMap(Program program, Random& random) {
  std::vector<Record>& records = program.profile.records;
  records[1].name =
      instr::Name(random.OneIn(2) ? "_Z4walki" : std::string(random.Between(300, 301), 'n'));
  if (program.dialect.version != 1 && random.OneIn(2)) {
    records.push_back({records[2].name, records[2].hash ^ 4, {1, 1}});
  }
  program.RunAgain(random);
  RequireMapOf(program, random);
}

void Check(Bytes input) {
  Random random(Md5Hash(input));
  const Dialect dialect = GenerateDialect(random);
  const bool raw = dialect.encoding == Encoding::kRaw;
  Side usual{Program::Generate(random, dialect)};
  if (random.OneIn(2)) usual.program.profile.records[0].name = instr::Name("main");
  const size_t blamed = random.Below(usual.program.profile.records.size());

  // The odd side is the one with fewer runs, or in a tie the one that comes later.
  Side odd = usual;
  const size_t count = random.Between(2, 6), second = random.Between(1, count - 1);
  for (size_t i = 0; i < count; ++i)
    (i == second || (i > 0 && random.OneIn(2)) ? odd : usual).runs.push_back(i);
  if (odd.runs.size() > usual.runs.size()) std::swap(odd.runs, usual.runs);
  const bool copied = random.OneIn(3);
  if (copied) usual.runs.push_back(count);
  const uint64_t oddity = random.Below(raw ? 6 : 3);
  Lines expected;
  if (oddity == 1) expected = ChangeKind(odd, usual, random);
  if (oddity > 2) expected = ChangeBuild(odd, usual, random);

  std::vector<Program> runs;
  std::vector<std::string> files;
  for (size_t i = 0; i < count; ++i) {
    Program& run = runs.emplace_back((std::ranges::count(odd.runs, i) > 0 ? odd : usual).program);
    run.RunAgain(random);
    if ((run.profile.flags & format::kOneByteCounters) == 0) {
      run.profile.records[blamed].counters[0] = random.Pick({1, 1, 2, 100, 101, 201});
    }
    if (oddity == 2 && i == second) expected.insert(MakeIdle(run, i, random));
    files.push_back(run.File(i << 12));
  }
  const size_t original = oddity == 2 ? 0 : usual.runs[0];
  const bool is_plain_raw = raw && dialect.producer != Producer::kWindows;
  const bool has_random_address = is_plain_raw && Relocate(files[original], random);
  if (copied) {
    runs.push_back(Program(runs[original]));
    files.push_back(std::string(files[original]));
  }
  CheckTogether(files, has_random_address, expected);
  CheckBlame(runs, files, usual.program.profile.records[blamed].name, random);
  CheckMap(usual.program, random);
  if (is_plain_raw) CheckProgramAsDonor(files[original]);
}

const Registration kTarget({
    .name = "check_inputs",
    .covers = "lib/instr/check/(cross_checks|blame|shares|explain|map_|programs)",
    .run = Check,
    .largest_input = 64,
});

}  // namespace
}  // namespace profvet::fuzz::check_inputs
