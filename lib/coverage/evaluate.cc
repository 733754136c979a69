#include "coverage/evaluate.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace profvet::coverage {
namespace {

void AppendFormula(const MappedFunction& function, CountTerm term, int depth, std::string& text) {
  constexpr int kDeepest = 4;
  if (term.kind != CountTerm::kExpression) {
    absl::StrAppend(&text, term.kind == CountTerm::kCounter ? "#" : "", uint32_t{term.index});
  } else if (depth == kDeepest) {
    text += "...";
  } else {
    const CountExpression& expression = function.expressions[term.index];
    if (depth > 0) text += "(";
    AppendFormula(function, expression.left, depth + 1, text);
    text += expression.subtract ? " - " : " + ";
    AppendFormula(function, expression.right, depth + 1, text);
    if (depth > 0) text += ")";
  }
}

}  // namespace

void Evaluator::Evaluate(const MappedFunction& function, Bytes counters) {
  // Far beyond any count, and small enough that two of them can be added.
  constexpr ExactCount kBound = ExactCount{1} << 120;
  counters_ = counters;
  values_.clear();
  for (const auto& [left, right, subtract] : function.expressions) {
    const ExactCount operand = ValueOf(right);
    values_.push_back(std::clamp(ValueOf(left) + (subtract ? -operand : operand), -kBound, kBound));
  }
}

std::vector<RegionCount> CountRegions(const MappedFunction& function,
                                      absl::Span<const uint64_t> counters) {
  ByteWriter stored;
  for (const uint64_t counter : counters) stored.U64(counter);
  Evaluator evaluator;
  evaluator.Evaluate(function, stored.bytes());
  std::vector<RegionCount> counts;
  for (const MappedRegion& region : function.regions) {
    const auto add = [&](CountTerm term, const char* what) {
      if (term.kind == CountTerm::kZero) return;
      const int64_t count = std::clamp<ExactCount>(evaluator.ValueOf(term), INT64_MIN, INT64_MAX);
      counts.push_back({&region, term, what, count});
    };
    if (region.kind == RegionKind::kCode) add(region.count, "code");
    if (region.kind == RegionKind::kGap) add(region.count, "gap");
    if (IsBranch(region.kind)) {
      add(region.count, "true branch");
      add(region.false_count, "false branch");
    }
  }
  return counts;
}

std::string Formula(const MappedFunction& function, CountTerm term) {
  std::string text;
  AppendFormula(function, term, 0, text);
  return text;
}

}  // namespace profvet::coverage
