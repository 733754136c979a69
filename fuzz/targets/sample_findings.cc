// Property: `check`, `explain`, `diff` and `reduce` say of a sample profile what was put into it:
// the rule and the place of a known damage, each value that differs, and what fits a program.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "base/rules.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/profgen/built_program.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "ops/sample_profiles.h"
#include "sample/io/fields.h"
#include "sample/io/reader.h"
#include "sample/io/rules.h"

namespace profvet::fuzz::sample_findings {
namespace {

using ops::kSampleFamily;
using sample::Context;
using sample::Profile;
using sample::Samples;

Findings Checked(Bytes file, ops::CheckRequest request = {}) {
  const MemoryFile input(file);
  request.paths = {input.path()};
  Findings findings(Findings::kUnlimited);
  RequireOk(kSampleFamily.check(request, findings), "a file is checked");
  return findings;
}

void RequireFinding(Bytes file, const Rule& rule, std::optional<uint64_t> offset,
                    const std::string& words) {
  const Findings findings = Checked(file);
  std::string all;
  for (const Finding& it : findings.list()) {
    if (it.rule == &rule && (!offset || it.offset == offset) &&
        absl::StrContains(Describe(it), words))
      return;
    all += Describe(it) + "\n";
  }
  Violated("a damage has its rule and its place",
           absl::StrCat(all, "--- expected\n", rule.name, " at ", offset.value_or(0), ": ", words));
}

void CheckDamagedText(std::string file, Random& random) {
  const size_t start = file.rfind('\n', random.Below(file.size())) + 1;
  file.insert(
      start, random.Pick({"f:1\n", "f:1:x\n", ":1:1\n", "[f:1:1\n", "[f @ ]:1:1\n", "\t1: 1\n",
                          " 1 1\n", " 1:1\n", " 1.: 1\n", " 65536: 1\n", " 4294967296.1: 1\n",
                          " 1: 18446744073709551616\n", " 1: :1\n", " 1: 1 f\n", " 1: vtables f:\n",
                          " !Other: 1\n", " !Attributes: 4294967296\n", " !CFGChecksum: 1 1\n"}));
  RequireFinding(
      file, kBadText, start,
      absl::StrCat("line ", 1 + std::count(file.begin(), file.begin() + start, '\n'), ":"));
}

void CheckDamagedField(const std::string& file, const Profile& profile, Random& random) {
  std::vector<MapEntry> fields;
  std::vector<Extent> records;
  uint64_t end = 0;
  Findings none;
  RequireOk(kSampleFamily.explain(
                {MemoryFile(file).path(), {}, 3},
                [&](const MapEntry& entry) {
                  if (entry.field == "profile") return records.push_back(entry.extent);
                  if (entry.depth == 0) return;
                  Cursor bytes(Bytes(file).substr(entry.extent.offset, entry.extent.size));
                  const bool in_record = !records.empty() && end < records.back().end();
                  Require(entry.extent.offset == std::exchange(end, entry.extent.end()) &&
                              !entry.damaged && in_record == (entry.depth == 3),
                          "the fields follow each other, and those of a record lie below it");
                  Require(entry.value == absl::StrCat(Cursor(bytes).Uleb()) ||
                              entry.value == absl::StrCat(Cursor(bytes).U64()) ||
                              entry.value == bytes.CString(),
                          "a field shows its value");
                  fields.push_back(entry);
                },
                none),
            "a file is explained");
  Require(none.empty() && end == file.size() && records.size() == profile.records.size(),
          "the map is whole");

  random.Shuffle(fields);
  std::set<std::string> tried;
  for (const auto& [extent, depth, field, value, note, damaged] : fields) {
    if (!tried.insert(field).second) continue;
    std::string bad = file;
    char& byte = bad[extent.offset];
    if (field == "name index" || field == "key index" || field == "version") {
      byte = 127;
      RequireFinding(bad, field == "version" ? kUnsupported : kMalformed, extent.offset, field);
    } else if (field == "offset") {
      byte ^= 1;
      RequireFinding(bad, sample::kBadOffsetTable, {}, "");
    } else if (depth == 1 && absl::StrContains(field, "count") && field != "section count") {
      byte ^= 1;
      RequireFinding(bad, sample::kStaleSummary, {},
                     absl::StrCat("as ", std::stoull(value) ^ 1, ", but it is ", value));
    } else if (field == "total samples") {
      RequireFinding(bad.substr(0, extent.offset), kTruncated, {}, "");
    }
  }
}

// Each value, by its function and its label.
std::map<std::pair<std::string, std::string>, uint64_t> ValuesOf(const Profile& profile,
                                                                 const sample::Names& names) {
  std::map<std::pair<std::string, std::string>, uint64_t> values;
  for (const auto& [context, top] : profile.records) {
    Walk(context, top, [&](const Context& path, const Samples& it) {
      const auto put = [&](const std::string& label, uint64_t value) {
        values[{Spell(path, names), label}] = value;
      };
      put("total", it.total), put("head", it.head), put("checksum", it.checksum),
          put("attributes", it.attributes);
      for (const auto& [at, count] : it.lines) put("line " + Spell(at), count);
      for (const auto& [at, to, count] : it.calls)
        put("line " + Spell(at) + " calls " + names.Spell(to), count);
      for (const auto& [at, of, count] : it.vtables)
        put("line " + Spell(at) + " vtable " + names.Spell(of), count);
    });
  }
  return values;
}

// Applying the differences to one profile gives the other.
void CheckDiff(const Profile& left, Random& random) {
  Profile right = left;
  EditSamples(right.records, [&](Samples& it) {
    it.total += random.Below(2);
    it.attributes ^= random.Below(2);
    it.checksum += it.checksum != 0 && random.OneIn(4);
    if (!it.lines.empty()) it.lines.back().count += random.Below(2);
    for (auto* list : {&it.calls, &it.vtables}) list->resize(random.Between(0, list->size()));
    it.inlinees.resize(random.Between(0, it.inlinees.size()));
  });
  right.records.resize(random.Between(1, right.records.size()));
  const bool swapped = random.OneIn(2);
  auto values = ValuesOf(left, left.names);
  const MemoryFile files[] = {MemoryFile(MustWriteSamples(left, {sample::Encoding::kText})),
                              MemoryFile(MustWriteSamples(right, {sample::Encoding::kText}))};
  Findings ignored;
  RequireOk(kSampleFamily.diff(
                files[swapped].path(), files[!swapped].path(),
                [&](const Difference& it) {
                  const auto [from, to] =
                      swapped ? std::pair(it.right, it.left) : std::pair(it.left, it.right);
                  if (it.function.empty()) return;
                  const bool whole = it.field == "profile";
                  const auto place = values.find({it.function, whole ? "total" : it.field});
                  Require(from != to && place != values.end() &&
                              from == absl::StrCat(place->second, whole ? " samples" : ""),
                          "a difference has the true values");
                  if (to) return void(place->second = std::stoull(*to));
                  if (!whole) return void(values.erase(place));
                  std::erase_if(values, [&](const auto& value) {
                    return value.first.first == it.function ||
                           (!left.traits.contexts &&
                            absl::StartsWith(value.first.first, it.function + ":"));
                  });
                },
                ignored),
            "profiles are compared");
  Require(values == ValuesOf(right, left.names), "no difference is left out");
}

void CheckDiffOfMarks(Random& random) {
  using sample::Traits;
  constexpr std::pair<const char*, bool Traits::*> kMarks[] = {{"contexts", &Traits::contexts},
                                                               {"partial", &Traits::partial}};
  Profile sides[2];
  const bool side = random.OneIn(2);
  const auto& [label, mark] = random.Pick(kMarks);
  sides[side] = {.symbol_list = {"both", "one"}};
  sides[side].traits.*mark = true;
  sides[!side].symbol_list = {"both"};
  std::string found;
  sample::Diff(sides[0], sides[1], [&](const Difference& it) {
    absl::StrAppend(&found, it.function, it.field, " ", (side ? it.right : it.left).value_or("-"),
                    " ", (side ? it.left : it.right).value_or("-"), "\n");
  });
  RequireSame(found, absl::StrCat(label, " yes no\nonesymbol list listed -\n"),
              "marks and listed symbols are compared");
}

void CheckFit(Profile profile, Random& random) {
  const MadeUpProgram program(random);
  const bool probes = random.OneIn(2);
  const BuiltProgram built = BuildProgram(program, {probes}, random);
  const size_t defined = program.functions().size();
  EditSamples(profile.records,
              [&](Samples& it) { it.checksum += it.checksum != 0 && random.OneIn(8); });
  const std::string file = MustWriteSamples(profile, {sample::Encoding::kText});
  std::map<sample::Guid, std::set<uint64_t>> checksums;
  std::map<ops::Fit, std::set<sample::Guid>> fits;
  uint64_t weights[2] = {};  // Kept and discarded.
  const std::function<void(sample::Guid, const Samples&)> weigh = [&](sample::Guid function,
                                                                      const Samples& it) {
    using enum ops::Fit;
    const bool named = std::count(built.names.begin(), built.names.begin() + defined,
                                  profile.names.Spell(function)) > 0;
    const ops::Fit fit =
        probes  ? (it.checksum == 0 || it.checksum == 1 + (function >> 20) ? kMatching : kChanged)
        : named ? (it.checksum == 0 ? kMatching : kUnknown)
                : kGone;
    fits[fit].insert(function);
    uint64_t own = it.total;
    for (const auto& [at, callee, inner] :
         IsDiscarded(fit) ? std::vector<sample::Inlinee>() : it.inlinees) {
      own -= std::min(own, inner.total);
      weigh(callee, inner);
    }
    weights[IsDiscarded(fit)] += own;
  };
  for (const auto& [context, top] : profile.records) {
    weigh(context.back().function, top);
    Walk(context, top, [&](const Context& path, const Samples& it) {
      checksums[path.back().function].insert(it.checksum);
    });
  }
  ops::Comparison ours;
  const MemoryFile elf(built.elf);
  const Findings findings =
      Checked(file, {.binaries = {elf.path()},
                     .on_comparison = [&](ops::Comparison it) { ours = std::move(it); }});
  for (const ops::Fit fit :
       {ops::Fit::kMatching, ops::Fit::kChanged, ops::Fit::kGone, ops::Fit::kUnknown}) {
    Require(ours.Count(fit) == fits[fit].size(),
            "each function fits the program as it was made to");
  }
  Require(ours.discarded_weight == weights[1] && ours.weight == weights[0] + weights[1],
          "so do the samples");
  std::erase_if(checksums, [](const auto& it) { return it.second.size() < 2; });
  Require(findings.Count(sample::kChecksumConflict) == checksums.size() &&
              findings.Count(sample::kKeyCollision) == 0,
          "check finds each function that has several checksums");
}

// LLVM's map keys a context by all its frames, and its trie keys a child by its site and function.
void CheckKeys(Random& random) {
  Profile profile = GenerateSampleProfile(
      random, {.contexts = true, .most_records = 12, .oddities = {.nameless = true}});
  const uint64_t total = random.Below(2);
  const uint64_t count = random.Below(2);
  EditSamples(profile.records, [&](Samples& it) { it = {.total = total, .lines = {{{}, count}}}; });
  const auto key = [](sample::Guid function, sample::Location at) {
    return function + 33 * (at.offset + (uint64_t{at.discriminator} << 32));
  };
  std::set<std::vector<uint64_t>> keys;
  std::set<std::tuple<Context, sample::Location, sample::Guid>> children;
  std::set<std::pair<Context, uint64_t>> child_keys;
  for (const auto& [context, samples] : profile.records) {
    std::vector<uint64_t> frames;
    for (size_t i = 0; i < context.size(); ++i) {
      frames.push_back(key(context[i].function, context[i].site));
      if (i == 0) continue;
      Context parent(context.begin(), context.begin() + i);
      const sample::Location site = std::exchange(parent.back().site, {});
      children.emplace(parent, site, context[i].function);
      child_keys.emplace(parent, key(context[i].function, site));
    }
    keys.insert(frames);
  }
  const Findings findings = Checked(MustWriteSamples(profile, {}));
  Require(findings.Count(sample::kKeyCollision) ==
              profile.records.size() - keys.size() + children.size() - child_keys.size(),
          "check finds each key that collides");
  Require(findings.Count(sample::kEmptyProfile) == (total + count == 0 ? 1 : 0),
          "check finds a profile without samples");
}

// What is kept is one line of one record, in the file's own encoding.
void CheckReduce(const std::string& file, const Profile& profile) {
  if (profile.records[0].samples.lines.empty()) return;
  const sample::Guid function = profile.records[0].function();
  const sample::Line line = profile.records[0].samples.lines[0];
  const std::string least = kSampleFamily.reduce(
      file,
      [&](Bytes candidate) {
        Findings ignored;
        const auto parsed = sample::Read(candidate, ignored);
        return parsed.ok() &&
               std::ranges::any_of(parsed->profile.records, [&](const sample::Record& it) {
                 return it.function() == function && std::ranges::count(it.samples.lines, line) > 0;
               });
      },
      [] { return false; });
  const auto [before, after] = std::pair(*sample::Parse(file), *sample::Parse(least));
  // The flag for attributes may go with the last of them.
  const auto shape = [](const format::sample::SectionHeader& it) {
    const bool is_metadata = it.type == format::sample::kMetadata;
    return std::pair(it.type, it.flags & ~(is_metadata ? format::sample::kMetadataAttributes : 0));
  };
  Require(before.encoding == after.encoding && before.md5 == after.md5 &&
              std::ranges::equal(before.sections, after.sections, {}, shape, shape) &&
              after.profile.symbol_list.empty() && after.profile.records[0].context.size() == 1 &&
              ValuesOf(after.profile, {}).size() == 5,
          "reduce leaves only what matters");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  Random aside(random.U64());
  if (aside.OneIn(8)) return CheckKeys(aside);
  SampleShape shape = PlainSampleShape(random);
  shape.most_records = 4;
  sample::WriteOptions options = GenerateWriteOptions(aside, {shape.contexts, shape.probes});
  shape.attributes &= options.encoding != sample::Encoding::kRawBinary;
  Profile profile = GenerateSampleProfile(random, shape);
  if (aside.OneIn(2)) profile.symbol_list = {"listed"};
  const uint64_t command = aside.Below(8);
  options.compress &= command == 0;
  const std::string file = MustWriteSamples(profile, options);
  Require(kSampleFamily.sniff("", file) >= ops::Likeness::kLikely, "a profile is recognised");
  if (command == 0) return CheckReduce(file, profile);
  CheckDiffOfMarks(aside);
  if (command < 3) return CheckDiff(profile, aside);
  if (command < 5) return CheckFit(profile, aside);
  if (options.encoding != sample::Encoding::kText) return CheckDamagedField(file, profile, aside);
  for (int i = 0; i < 4; ++i) CheckDamagedText(file, aside);
}

const Registration kTarget({.name = "sample_findings",
                            .covers = "lib/(ops/sample_|sample/(check|reduce|io/fields))",
                            .run = Check,
                            .largest_input = 1024});

}  // namespace
}  // namespace profvet::fuzz::sample_findings
