// Property: where profiles and programs spell functions in different ways, `check --binary` gives
// each function the fit, the module and the explanation that it was made to have.

#include <deque>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/names.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/objects/elf_writer.h"
#include "fuzz/sample/expected_findings.h"
#include "ops/sample_profiles.h"

namespace profvet::fuzz::sample_fit {
namespace {

using absl::StrCat;
using enum ops::Fit;

// What became of a function. Each "#" stands for its number.
struct Story {
  Bytes symbol, profiled;  // Empty where it is missing.
  enum { kSame, kUnlessSuffixes, kOther } name;
};

constexpr Story kStories[] = {{"f#", "f#", Story::kSame},
                              {"f#.llvm.7", "f#", Story::kSame},
                              {"f#.__uniq.5.part.1", "f#.__uniq.5", Story::kSame},
                              {"_ZL2f#v.__uniq.5", "_ZL2f#v", Story::kUnlessSuffixes},
                              {"_ZL2f#v.__uniq.5", "f#", Story::kOther},
                              {"f#", "_ZL2f#v.__uniq.5", Story::kOther},
                              {"f#.__uniq.5", "f#.__uniq.6", Story::kOther},
                              {"", "f#", Story::kOther},
                              {"f#.llvm.7", "", Story::kOther}};

std::string Row(ops::Fit fit, uint64_t weight, Bytes name, Bytes module) {
  return StrCat(NameOf(fit), " ", weight, " ", name, " ", module);
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  std::vector<Story> stories = {kStories[random.Below(std::size(kStories) - 1)]};
  for (int left = random.Below(6); left > 0; --left) stories.push_back(random.Pick(kStories));
  const auto spell = [](Bytes text, size_t i) {
    return absl::StrReplaceAll(text, {{"#", StrCat(i)}});
  };
  std::deque<MemoryFile> programs;
  ops::CheckRequest request;
  for (size_t count = random.Between(1, 2); programs.size() < count;) {
    std::vector<ElfSymbol> symbols;
    for (size_t i = programs.size(); i < stories.size(); i += count) {
      if (!stories[i].symbol.empty()) symbols.push_back({spell(stories[i].symbol, i), 1});
    }
    ElfImage image = ElfImage::Of({{".text", "\xc3"}});
    image.AddSymbols(symbols);
    request.binaries.push_back(programs.emplace_back(image.Write()).path());
  }
  const bool suffixes = std::ranges::any_of(
      stories, [](const Story& it) { return absl::StrContains(it.profiled, "uniq"); });
  // Without debug information, a program does not tell whether it has a callee only inlined.
  const bool callees = random.OneIn(4);
  sample::Profile profile{.traits = {.contexts = callees, .probes = random.OneIn(4)}};
  if (random.OneIn(2)) profile.symbol_list = {"other"};
  const uint64_t copies = random.Between(1, 2);

  std::multiset<std::string> rows;
  std::map<ops::Fit, uint64_t> counts, weights;
  std::map<std::pair<int64_t, std::string>, std::string> explained;  // The heaviest first.
  bool any_spelled = false;
  for (size_t i = 0; i < stories.size(); ++i) {
    const std::string name = spell(stories[i].profiled, i);
    const std::string symbol = spell(stories[i].symbol, i);
    const std::string known = absl::StrReplaceAll(symbol, {{".llvm.7", ""}, {".part.1", ""}});
    const std::string& module = request.binaries[i % programs.size()];
    const bool spelled = stories[i].name != Story::kOther;
    const bool named = spelled && (stories[i].name == Story::kSame || !suffixes);
    const ops::Fit fit = named     ? (profile.traits.probes ? kUnknown : kMatching)
                         : callees ? kUnknown
                                   : kGone;
    any_spelled |= spelled;
    if (!symbol.empty() && (!spelled || fit == kGone)) {
      const bool is_new = !profile.symbol_list.empty() && random.OneIn(2);
      if (!profile.symbol_list.empty() && !is_new) profile.symbol_list.insert(symbol);
      if (is_new) rows.insert(Row(kNew, 0, known, module));
      ++counts[is_new ? kNew : kUnprofiled];
    }
    if (name.empty()) continue;
    const int64_t total = fit == kGone ? random.Between(1, 2) : random.Pick({9, 1, 8, 18});
    profile.records.push_back({sample::Context(callees ? 2 : 1, {profile.names.Add(name)}),
                               {static_cast<uint64_t>(total), 0, profile.traits.probes}});
    ++counts[fit];
    weights[fit] += total;
    if (fit != kMatching)
      rows.insert(Row(fit, copies * total, name, spelled && fit != kGone ? module : ""));
    if (fit != kGone || symbol.empty()) continue;
    explained[{-total, name}] =
        StrCat(Demangle(name), ": is called ", known, " in ", module,
               " [sample-stale] warning: Give both builds that flag or neither, and the same "
               "paths to their sources. The builds differ");
  }
  const MemoryFile file(MustWriteSamples(profile, {}));
  request.paths.assign(copies, file.path());

  std::vector<std::string> expected;
  const uint64_t all = weights[kMatching] + weights[kUnknown] + weights[kGone];
  for (uint64_t copy = 0; copy < copies; ++copy) {
    const auto expect = [&](const auto&... parts) {
      expected.push_back(StrCat(file.path(), ": ", parts...));
    };
    if (!any_spelled) expect("the binary has no function of the file's ", profile.records.size());
    if (weights[kGone] < all && 10 * weights[kGone] > all) {
      expect(ops::Percent(100.0 * weights[kGone] / all), " of the samples fit no function of ",
             absl::StrJoin(request.binaries, " or "));
    }
    for (const auto& [order, explanation] : explained) expect(explanation);
    if (counts[kUnknown] == 0) continue;
    expect("the programs lack the ", profile.traits.probes ? "pseudo-probes" : "debug information",
           " that would tell of ", counts[kUnknown], " function");
  }
  ops::Comparison ours;
  request.on_comparison = [&](ops::Comparison it) { ours = std::move(it); };
  Findings findings(Findings::kUnlimited);
  RequireOk(ops::kSampleFamily.check(request, findings), "profiles are held against programs");
  RequireFindings(findings.list(), expected, "each misfit is explained");
  std::multiset<std::string> listed;
  for (const auto& [fit, weight, name, module] : ours.differences)
    listed.insert(Row(fit, weight, name, module));
  RequireSame(absl::StrJoin(listed, "\n"), absl::StrJoin(rows, "\n"), "each difference is listed");
  Require(
      std::ranges::is_sorted(ours.differences, std::greater(), &ops::ComparedFunction::weight) &&
          ours.Count(kMatching) == counts[kMatching] && ours.weight == copies * all &&
          ours.Count(kUnprofiled) == counts[kUnprofiled] &&
          ours.caveat.empty() == profile.traits.probes,
      "the rest is counted");
  const sample::Names names = RequireOk(ops::NamesOfBinaries(request.binaries), "names are lent");
  Require(
      (names.Find(profile.records[0].function()) != nullptr) == (stories[0].name != Story::kOther),
      "a program lends each spelling of its names");
}

const Registration kTarget(
    {.name = "sample_fit", .covers = "lib/ops/sample_", .run = Check, .largest_input = 64});

}  // namespace
}  // namespace profvet::fuzz::sample_fit
