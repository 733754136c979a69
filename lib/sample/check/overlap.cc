// A function's similarity is 1 minus half the distance between the two distributions of its samples
// over its lines, scaled down by the difference between its shares of the two profiles. The
// program's is the mean of those, weighted by share.

#include "sample/check/overlap.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/names.h"
#include "base/saturating.h"
#include "sample/io/pairing.h"
#include "sample/io/rules.h"
#include "sample/io/show.h"

namespace profvet::sample {
namespace {

// Below what the report's decimals show.
constexpr double kRoundingNoise = 0.000005;

using BothSides = std::array<uint64_t, 2>;  // Base, then test.

double Fraction(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / whole;
}

void Increase(uint64_t& sum, uint64_t more) { sum = SaturatingAdd(sum, more); }

// How many things are on both sides, and how many on only one.
struct Venn {
  uint64_t shared = 0;
  BothSides unique = {};

  void Add(bool in_base, bool in_test, uint64_t count = 1) {
    if (in_base || in_test) (in_base && in_test ? shared : unique[in_test]) += count;
  }

  std::string Show(absl::string_view title, absl::string_view things) const {
    return absl::StrFormat(
        "  %1$s overlap: %3$.3f%%\n    overlap %2$s: %4$d\n    %2$s unique in base profile: %5$d\n"
        "    %2$s unique in test profile: %6$d\n",
        title, things, 100 * Fraction(shared, shared + unique[0] + unique[1]), shared, unique[0],
        unique[1]);
  }
};

struct SampleTally {
  BothSides all = {};
  BothSides unique = {};  // On lines that the other side lacks.
  uint64_t lesser = 0;    // Line by line.
  uint64_t greater = 0;
  double similarity = 0;
};

class OverlapMeter {
 public:
  OverlapMeter(const OverlapSide& base, const OverlapSide& test, const OverlapDetails& details)
      : sides_{&base, &test}, details_(details), names_(base.profile.names) {
    names_.Add(test.profile.names);
    for (const int side : {0, 1}) {
      for (const Record& record : sides_[side]->profile.records) {
        Increase(program_.all[side], Statistics(side, &record.samples).sum);
      }
    }
  }

  std::string Show() && {
    std::string empty;
    for (const int side : {0, 1}) {
      if (program_.all[side] != 0) continue;
      absl::StrAppend(&empty, "Sum of sample counts for profile ", Printable(sides_[side]->path),
                      " is 0.\n");
    }
    if (!empty.empty()) return empty;
    PairRecords(sides_[0]->profile, sides_[1]->profile,
                [this](const Record* base, const Record* test) { AddFunction(base, test); });
    if (std::fabs(program_.similarity - 1) < kRoundingNoise) program_.similarity = 1;
    return ShowProgram() + ShowListed();
  }

 private:
  LineStatistics Statistics(int side, const Samples* samples) const {
    return samples != nullptr ? StatisticsOf(*samples, sides_[side]->hot_threshold)
                              : LineStatistics{};
  }

  bool Hot(int side, uint64_t count) const { return count >= sides_[side]->hot_threshold; }

  // Adds a line, or as one lump the `lines` hot lines of something that one side lacks. Gives the
  // distance between its shares of the function.
  double AddCounts(BothSides counts, bool on_both_sides, uint64_t lines, SampleTally& tally) {
    for (const int side : {0, 1}) Increase(tally.unique[side], on_both_sides ? 0 : counts[side]);
    Increase(tally.lesser, std::min(counts[0], counts[1]));
    Increase(tally.greater, std::max(counts[0], counts[1]));
    hot_lines_.Add(Hot(0, counts[0]), Hot(1, counts[1]), lines);
    return std::fabs(Fraction(counts[0], tally.all[0]) - Fraction(counts[1], tally.all[1]));
  }

  double Distance(const Samples* base, const Samples* test, SampleTally& tally) {
    if (base == nullptr || test == nullptr) {
      const LineStatistics of[] = {Statistics(0, base), Statistics(1, test)};
      return AddCounts({of[0].sum, of[1].sum}, false, of[0].hot + of[1].hot, tally);
    }
    double distance = 0;
    PairUp(base->lines, test->lines, std::mem_fn(&Line::at), [&](const Line* a, const Line* b) {
      distance += AddCounts({a != nullptr ? a->count : 0, b != nullptr ? b->count : 0},
                            a != nullptr && b != nullptr, 1, tally);
    });
    PairInlinees(*base, *test, [&](const Inlinee* a, const Inlinee* b) {
      distance += Distance(SamplesOrNull(a), SamplesOrNull(b), tally);
    });
    return distance;
  }

  double Share(int side, const SampleTally& tally) const {
    return Fraction(tally.all[side], program_.all[side]);
  }

  void AddFunction(const Record* base, const Record* test) {
    const bool matched = base != nullptr && test != nullptr;
    const LineStatistics of[] = {Statistics(0, SamplesOrNull(base)),
                                 Statistics(1, SamplesOrNull(test))};
    functions_.Add(base != nullptr, test != nullptr);
    hot_functions_.Add(base != nullptr && Hot(0, of[0].largest),
                       test != nullptr && Hot(1, of[1].largest));
    SampleTally tally{.all = {of[0].sum, of[1].sum}};
    const double alike = 1 - Distance(SamplesOrNull(base), SamplesOrNull(test), tally) / 2;
    if (matched && alike >= kRoundingNoise) {
      tally.similarity = alike * (1 - std::fabs(Share(0, tally) - Share(1, tally)));
    }
    program_.similarity += tally.similarity * (Share(0, tally) + Share(1, tally)) / 2;
    Increase(program_.lesser, tally.lesser);
    Increase(program_.greater, tally.greater);
    for (const int side : {0, 1}) Increase(program_.unique[side], tally.unique[side]);

    if (test == nullptr) return;
    std::string name = Spell(test->context, names_, Radix::kDecimal);
    const bool named =
        !details_.name_contains.empty() && (absl::StrContains(name, details_.name_contains) ||
                                            test->function() == GuidOf(details_.name_contains));
    if (of[1].largest >= details_.count_at_least ||
        (matched && (named || tally.similarity < details_.similarity_below))) {
      listed_.emplace_back(std::move(name), tally);
    }
  }

  std::string ShowProgram() const {
    return absl::StrFormat(
               "Profile overlap information for base_profile: %s and test_profile: %s\n"
               "Program level:\n"
               "  Whole program profile similarity: %.3f%%\n"
               "  Whole program sample overlap: %.3f%%\n"
               "    percentage of samples unique in base profile: %.3f%%\n"
               "    percentage of samples unique in test profile: %.3f%%\n"
               "    total samples in base profile: %d\n"
               "    total samples in test profile: %d\n",
               Printable(sides_[0]->path), Printable(sides_[1]->path), 100 * program_.similarity,
               100 * Fraction(program_.lesser, program_.greater),
               100 * Fraction(program_.unique[0], program_.all[0]),
               100 * Fraction(program_.unique[1], program_.all[1]), program_.all[0],
               program_.all[1]) +
           functions_.Show("Function", "functions") +
           hot_functions_.Show("Hot-function", "hot functions") +
           hot_lines_.Show("Hot-block", "hot blocks");
  }

  std::string ShowListed() {
    if (listed_.empty()) return "";
    constexpr size_t kColumns[] = {0, 15, 30, 43, 53, 67, 81, 96, 111};
    std::string text =
        "Function-level details:\n" +
        TableRow(kColumns, {"Base weight", "Test weight", "Similarity", "Overlap", "Base unique",
                            "Test unique", "Base samples", "Test samples", "Function name"});
    std::ranges::sort(listed_, [](const auto& a, const auto& b) {
      return std::tie(b.second.all[0], a.first) < std::tie(a.second.all[0], b.first);
    });
    const auto percent = [](double fraction) { return absl::StrFormat("%.2f%%", fraction * 100); };
    for (const auto& [name, tally] : listed_) {
      text += TableRow(
          kColumns, {percent(Share(0, tally)), percent(Share(1, tally)), percent(tally.similarity),
                     percent(Fraction(tally.lesser, tally.greater)),
                     percent(Fraction(tally.unique[0], tally.all[0])),
                     percent(Fraction(tally.unique[1], tally.all[1])), absl::StrCat(tally.all[0]),
                     absl::StrCat(tally.all[1]), Printable(name)});
    }
    return text;
  }

  std::array<const OverlapSide*, 2> sides_;
  const OverlapDetails& details_;
  Names names_;
  SampleTally program_;
  Venn functions_;
  Venn hot_functions_;
  Venn hot_lines_;
  std::vector<std::pair<std::string, SampleTally>> listed_;
};

}  // namespace

Result<std::string> ShowOverlap(const OverlapSide& base, const OverlapSide& test,
                                const OverlapDetails& details) {
  for (bool Traits::* trait : {&Traits::contexts, &Traits::probes}) {
    const bool in_base = base.profile.traits.*trait;
    if (in_base == test.profile.traits.*trait) continue;
    return Finding(kKindMismatch,
                   absl::StrCat("cannot compare a profile with ",
                                trait == &Traits::contexts ? "contexts" : "pseudo-probes", " (",
                                (in_base ? base : test).path, ") to one without (",
                                (in_base ? test : base).path, ")"));
  }
  return OverlapMeter(base, test, details).Show();
}

}  // namespace profvet::sample
