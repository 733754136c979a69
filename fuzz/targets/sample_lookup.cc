// Property: `blame`, `show --function` and `explain --function` pick out just the function that is
// asked for. What is no profile, or cannot be compared, is refused with its cause.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/sample/expected_findings.h"
#include "fuzz/sample/generator.h"
#include "ops/sample_profiles.h"
#include "sample/check/check.h"
#include "sample/check/overlap.h"
#include "sample/io/reader.h"
#include "sample/io/selection.h"

namespace profvet::fuzz::sample_lookup {
namespace {

using absl::StrAppend;
using absl::StrCat;
using ops::kSampleFamily;
using sample::Profile;

void CheckBlame(const Profile& profile, const std::string& name) {
  std::string expected, ours;
  for (const auto& [context, top] : profile.records) {
    Walk(context, top, [&](const sample::Context& path, const sample::Samples& it) {
      if (path.back().function != sample::GuidOf(name)) return;
      const bool inner = path.size() > 1;
      StrAppend(&expected, name, "|", inner ? "in " + Spell(path, profile.names) : "",
                it.checksum != 0 ? StrCat(inner ? ", " : "", "checksum ", it.checksum) : "", "|",
                it.total, "|", 2 + it.lines.size() + it.calls.size(), "\n");
    });
  }
  const std::string file = MustWriteSamples(profile, {});
  for (const Share& it : RequireOk(kSampleFamily.blame(FunctionQuery(name))(file), "it is read")) {
    StrAppend(&ours, it.function, "|", it.variant, "|", it.counts.at(0).value, "|",
              it.counts.size(), "\n");
  }
  const auto sorted = [](const std::string& text) {
    const std::multiset<std::string> lines = absl::StrSplit(text, '\n');
    return absl::StrJoin(lines, "\n");
  };
  RequireSame(sorted(ours), sorted(expected), "blame has each place");
}

// The map of text has an entry for each record, and below it one for each line.
void CheckExplain(const Profile& profile, const std::string& name, Random& random) {
  const std::string file = MustWriteSamples(profile, {sample::Encoding::kText});
  const int depth = random.Between(1, 3);
  std::string expected, ours;
  bool inside = false;
  for (const Bytes line : absl::StrSplit(file, '\n', absl::SkipEmpty())) {
    const size_t at = line.data() - file.data();
    if (line[0] != ' ') {
      const Bytes key =
          absl::StripSuffix(line.substr(0, line.rfind(':', line.rfind(':') - 1)), "]");
      inside = absl::EndsWith(key, name);
      if (inside && depth >= 2) StrAppend(&expected, at, " ", absl::StripPrefix(key, "["), "\n");
    }
    if (inside && depth == 3) StrAppend(&expected, at, " ", line, "\n");
  }
  Findings none;
  const auto list = [&](const MapEntry& it) {
    StrAppend(&ours, it.extent.offset, " ", it.value, "\n");
  };
  RequireOk(
      kSampleFamily.explain({MemoryFile(file).path(), FunctionQuery(name), depth}, list, none),
      "a function is explained");
  RequireSame(ours, expected, "the map has the function's lines, and no others");
}

void CheckSelection(const Profile& profile, const sample::Record& wanted, Random& random) {
  const std::string name = profile.names.Spell(wanted.function());
  const bool whole = wanted.context.size() > 1 && random.OneIn(2);
  std::vector<sample::Record> expected = profile.records;
  std::erase_if(expected, [&](const sample::Record& it) {
    return whole ? it != wanted : it.function() != wanted.function();
  });
  Require(SelectFunction(profile, whole ? Spell(wanted.context, profile.names) : name).records ==
              expected,
          "a function selects its contexts, and a context itself");
  const auto pattern = RequireOk(sample::ContextPattern::Compile(name), "a name is a pattern");
  for (const sample::Record& it : profile.records) {
    Require(pattern.FoundIn(it.context, {}) ==
                absl::StrContains(Spell(it.context, profile.names), name),
            "a name is found where only its GUID is known");
  }
}

void CheckIncomparable(Profile base, Random& random) {
  EditSamples(base.records, [](sample::Samples& it) { it.lines = {{{}, 1}}, it.calls = {}; });
  Profile test{base.traits};
  const uint64_t change = random.Below(3);
  const bool in_test =
      change == 0 ? test.traits.contexts ^= true : test.traits.probes ^= change == 1;
  const auto report = sample::ShowOverlap({"a", base, 1}, {"b", test, 1}, {});
  if (change == 2) {
    return RequireSame(RequireOk(report, "an empty profile is compared"),
                       "Sum of sample counts for profile b is 0.\n", "it is said to be empty");
  }
  RequireRefusal(report.status(),
                 StrCat(change == 0 ? "contexts" : "pseudo-probes",
                        in_test ? " (b) to one without (a)" : " (a) to one without (b)"));
}

// Files that are checked one after the other, and all that `check` says of them.
void CheckOddFiles(Random& random) {
  using std::string_literals::operator""s;
  using Words = std::vector<std::string>;
  const size_t before_nul = random.Between(63, 64);
  const std::string gcc = "adcg*704\0\0\0\0\0\0\0\xaa\0\0\0\0\0\0\0\0"s;
  const std::string checksum = "\n !CFGChecksum: ";
  const std::pair<Words, Words> cases[] = {
      {{""}, {"warning: Convert the recording again. The tool that was to write it"}},
      {{"adcg*705\0"s},
       {"byte 4: GCC's format is read only as AutoFDO version *704, as by LLVM "
        "[unsupported] error: Convert the recording with"}},
      {{std::string(before_nul, 'x') + '\0'},
       {before_nul < 64 ? "byte 0: not a sample profile [unknown-format] error: For instr"
                        : "byte 64: a NUL byte in text"}},
      {{random.Pick({"\xff\xfe"s, "\xfe\xff"s}) + "f\0"s}, {"UTF-16"}},
      {{"f\n"}, {"found 'f' [bad-text] error: Correct the line. For instr"}},
      {{"f:1:1\ng\n 1: x\n 1: y\nh:1:1\n 1: 1\n !x\n"}, {"line 2: expected", "line 7: expected"}},
      {{"f:1:1\n 65535: 1\n 65536.0: 1\n !Attributes: 4294967295\n"}, {}},
      {{gcc + "\0\0\0\xab"s},
       {"byte 24: the section's tag is 0xab000000, but must be 0xac000000 [malformed] error: "
        "Convert the recording again."}},
      {{gcc + "\0\0\0\xac\0\0\0\0\1\0\0\0"s + std::string(20, '\0')},
       {"byte 44: the name index is 0, but must be below 0"}},
      {{"# nothing\n"}, {"the profile has no functions"}},
      {{"f:0:1\ng:0:0\n"}, {"every count is 0, in 2 profiles"}},
      {{"f:1:1" + checksum + "1", "f:1:1" + checksum + "2"},
       {"1: f: has checksum 2 in [f], but 1 in 0 ["}},
      {{"[f]:1:1" + checksum + "1\n[f:1 @ f]:1:1" + checksum + "2"},
       {"0: f: has checksum 2 in [f:1 @ f], but 1 in another context"}},
      {{"f:1:1" + checksum + "1\nf:2:1" + checksum + "2"},
       {"0: f: kept checksum 2 and dropped 1 samples with checksum 1 ["}},
      {{"f:1:1\n 1: 18446744073709551615\n 1: 1\ng:1:1\n 1: 18446744073709551615\n"},
       {"0: f: line 1 overflowed ["}}};
  const auto& [files, expected] = random.Pick(cases);
  Findings findings;
  sample::Checker checker(findings);
  for (size_t i = 0; i < files.size(); ++i) checker.Check(StrCat(i), files[i]);
  RequireFindings(findings.list(), expected, "check says what is wrong, once");

  std::string head = random.Pick({"[f @ ", "[f @ ", "f @ ", "[f"});
  const bool like_context = head == "[f @ ";
  head.resize(ops::kSniffedBytes - random.Below(2), 'g');
  Require((kSampleFamily.sniff("", head) == ops::Likeness::kLikely) ==
              (like_context && head.size() == ops::kSniffedBytes),
          "a context that is longer than what is sniffed is recognised");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  Random aside(random.U64());
  CheckOddFiles(aside);
  const Profile profile = GenerateSampleProfile(
      random, {.contexts = aside.OneIn(2), .probes = aside.OneIn(2), .most_records = 6});
  const sample::Record& wanted = aside.Pick(profile.records);
  CheckBlame(profile, profile.names.Spell(wanted.function()));
  CheckExplain(profile, profile.names.Spell(wanted.function()), aside);
  CheckSelection(profile, wanted, aside);
  CheckIncomparable(profile, aside);
}

const Registration kTarget({.name = "sample_lookup",
                            .covers = "lib/sample/.*/(fields|selection|byte_map|check|reader)",
                            .run = Check,
                            .largest_input = 512});

}  // namespace
}  // namespace profvet::fuzz::sample_lookup
