// Property: for programs that were built, edited and run in known ways, `check --binary` gives the
// fits and findings that docs/diagnosis.md lists, and `blame` and the audit the lines that lcov
// has.

#include <fnmatch.h>

#include <algorithm>
#include <deque>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "coverage/line_finder.h"
#include "coverage/listing.h"
#include "coverage/load.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/coverage_models/fit_model.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/reference/plain_merge.h"
#include "instr/io/indexed_writer.h"
#include "ops/instrumentation.h"
#include "ops/line_blame.h"

namespace profvet::fuzz::coverage_fit {
namespace {

using absl::StrCat;
using instr::Profile;
using std::string;
using Names = std::set<string>;

string Text(const ops::Comparison& it) {
  string text = StrCat(absl::StrJoin(it.functions, " "), " weight ", it.weight, " caveat ",
                       !it.caveat.empty(), "\n");
  for (const auto& [fit, weight, name, module] : it.differences) {
    absl::StrAppend(&text, ops::NameOf(fit), " ", weight, " ", name, " ", module, "\n");
  }
  return text;
}

void RequireFindings(const Findings& findings, std::vector<string> patterns) {
  const Names rules = {"binary-mismatch", "mismatched-function", "nameless-function",
                       "negative-region", "no-coverage-map",     "not-compared",
                       "shared-counters", "silent-module"};
  string unexpected;
  for (const Finding& it : findings.list()) {
    const string line = StrCat(it.rule->name, " ", SeverityName(it.severity), " ", it.file, " ",
                               it.function, ": ", it.message);
    const auto pattern = std::ranges::find_if(patterns, [&](const string& pattern) {
      return fnmatch(pattern.c_str(), line.c_str(), FNM_EXTMATCH) == 0;
    });
    if (pattern != patterns.end()) {
      patterns.erase(pattern);
    } else if (rules.contains(string(it.rule->name))) {
      unexpected += line + "\n";
    }
  }
  RequireSame(unexpected, absl::StrJoin(patterns, "\n"), "check finds what the model does");
}

void CheckLines(Random& random, const std::vector<Module>& modules,
                const std::vector<string>& binaries, const std::vector<Input>& inputs,
                unsigned threads) {
  const auto maps = RequireOk(coverage::LoadMaps(binaries), "the programs are read");
  const ops::LineQuery query{random.OneIn(6) ? "lib/a.c" : "src/a.c",
                             static_cast<uint32_t>(random.Between(1, kLastBuiltLine))};
  const auto line_in = [&](const Profile& profile) {
    Findings findings;
    const auto counts = coverage::ProfileCounts::FromProfile(profile);
    const coverage::Coverage joined = Join(maps, counts, findings);
    const auto file = joined.FindFile("/" + query.file);
    return file ? coverage::LineWalker(ListFile(joined, *file).segments).At(query.line)
                : coverage::Line();
  };
  const MemoryFile damaged("\x81rforpl\xff");
  std::vector<string> paths = {damaged.path()};
  decltype(ops::LineBlame::tests) tests;
  for (const Input& input : inputs) {
    Profile ran = input.profile;
    PlainSparse(ran);
    Require(
        coverage::LineFinder(maps[0]).Reached(ran) == coverage::CoveredLines({&maps[0], 1}, ran),
        "the functions that ran are enough to find the lines");
    if (!IsComparable(modules, input)) continue;
    paths.push_back(input.path);
    const coverage::Line line = line_in(input.profile);
    if (line.mapped && line.count > 0) tests[input.path] = line.count;
  }
  const Result<ops::LineBlame> blame = ops::BlameLine(query, paths, binaries, threads);
  Require(blame.ok() == line_in({}).mapped, "blame answers if the line has code");
  Require(!blame.ok() || (blame->tests == tests && blame->all_tests + 1 == paths.size() &&
                          blame->left_out == 1 && blame->findings.Count(Severity::kError) == 1),
          "blame gives each profile's count of the line");
}

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  const bool ir_level = random.OneIn(6);
  const Scratch scratch = MustMakeScratch();
  std::deque<MemoryFile> files;
  std::vector<Module> modules;
  std::vector<string> binaries;
  Names ids;
  const auto is_new = [&](const Build& it) { return it.id.empty() || ids.insert(it.id).second; };
  for (int left = random.Between(1, 3); left > 0; --left) {
    const Build build = left > 1 || modules.empty() || random.OneIn(2)
                            ? Build::Generate(random, ir_level)
                            : modules[0].Edited(random);
    if (!is_new(build)) continue;
    const string name = StrCat("app", left);
    RequireOk(scratch.Write(name, build.Elf()), "a program is saved");
    modules.push_back({build, binaries.emplace_back(scratch.Path(name))});
  }
  const auto any_build = [&]() -> Build {
    const Build build =
        random.OneIn(8) ? Build::Generate(random, ir_level) : random.Pick(modules).Edited(random);
    return random.OneIn(2) && is_new(build) ? build : random.Pick(modules);
  };
  std::vector<Input> inputs(random.Between(1, 3));
  std::vector<string> paths, summands;
  for (Input& input : inputs) {
    input.raw = !random.OneIn(2);
    std::vector<string> runs(input.raw ? 1 : random.Between(1, 3));
    string file;
    for (string& path : runs) {
      const Build build = any_build();
      input.profile = build.Run(random);
      input.only_counters = input.raw && build.kind == Build::kCorrelated;
      path = files.emplace_back(build.Raw(input.profile, false)).path();
      file = build.Raw(input.profile, input.only_counters);
    }
    if (!input.raw) {
      input.profile = merge::Merge(merge::InputsAt(runs)).profile;
      if (random.OneIn(3)) PlainSparse(input.profile);
      file = RequireOk(instr::WriteIndexed(input.profile, 12), "a sum is written");
    }
    input.path = paths.emplace_back(files.emplace_back(file).path());
    if (IsComparable(modules, input)) summands.push_back(input.raw ? runs[0] : input.path);
  }
  const unsigned threads = random.OneIn(4) ? 2 : 1;
  Findings findings(Findings::kUnlimited);
  string compared;
  RequireOk(ops::CheckProfiles(merge::InputsAt(paths), {.binaries = binaries, .threads = threads},
                               findings, [&](const ops::Comparison& it) { compared = Text(it); }),
            "the check is done");
  const Profile sum = merge::Merge(merge::InputsAt(summands)).profile;
  const Prediction expected = Predict(modules, inputs, sum);
  const bool nothing =
      sum.records.empty() && sum.binary_ids.empty() && summands.size() == inputs.size();
  RequireSame(compared, nothing ? "" : Text(expected.comparison),
              "each function has the fit that the model gives it");
  RequireFindings(findings, expected.findings);
  CheckLines(random, modules, binaries, inputs, threads);
}

const Registration kTarget({
    .name = "coverage_fit",
    .covers =
        "lib/(ops/(binary_checks|line_blame|matching|negative_regions|origins|programs)|coverage/"
        "(evaluate|line_finder))",
    .run = Check,
    .generate = [](Random& random) { return random.String(random.Between(600, 700)); },
    .largest_input = 700,
});

}  // namespace
}  // namespace profvet::fuzz::coverage_fit
