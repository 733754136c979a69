#include "coverage/html/conditions.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_format.h"
#include "base/saturating.h"

namespace profvet::coverage::html {
namespace {

void PutOutcome(const CountedRegion& branch, bool outcome, const Style& style, TextBuffer& out) {
  const uint64_t count = outcome ? branch.count : branch.false_count;
  const char* name = outcome ? "true" : "false";
  if (outcome ? branch.true_folded : branch.false_folded) {
    out.Put(" <span>cannot be ", name, "</span>");
  } else if (count == 0) {
    out.Put(R"( <span class="never">never )", name, "</span>");
  } else if (style.branches == BranchStyle::kPercent) {
    const double both = static_cast<double>(branch.count) + static_cast<double>(branch.false_count);
    out.Put(" <span>", name, " <b>", absl::StrFormat("%.2f%%", 100.0 * count / both),
            "</b></span>");
  } else {
    out.Put(" <span>", name, " <b>", ShownCount(count, style), "</b></span>");
  }
}

void PutVerdict(const Condition& condition, TextBuffer& out) {
  if (condition.folded) {
    out.Put("<td>constant</td>");
  } else if (condition.pair) {
    out.Put("<td>by ", (*condition.pair)[0] + 1, " and ", (*condition.pair)[1] + 1, "</td>");
  } else {
    out.Put(R"(<td><span class="never">no</span></td>)");
  }
}

}  // namespace

std::string ShownCount(uint64_t count, const Style& style) {
  return ShortCount(style.binary_counts ? std::min<uint64_t>(count, 1) : count);
}

absl::string_view Columns(absl::string_view line, uint32_t from, uint32_t to) {
  const auto offset = [&](size_t column) { return std::clamp<size_t>(column, 1, line.size() + 1); };
  return line.substr(offset(from) - 1, std::max(offset(from), offset(to)) - offset(from));
}

void PutExcerpt(const TextLines& lines, Position start, Position end, TextBuffer& out) {
  constexpr size_t kLongest = 60;
  const absl::string_view text = start.line - 1 < lines.size()
                                     ? Columns(lines[start.line - 1], start.column,
                                               end.line == start.line ? end.column : UINT32_MAX)
                                     : "";
  size_t size = std::min(text.size(), kLongest);
  while (size > 0 && size < text.size() && (text[size] & 0xc0) == 0x80) --size;  // Within UTF-8.
  out.Put("<code>");
  if (text.empty()) out.Put(start.line, ':', start.column);
  PutText(text.substr(0, size), out);
  out.Put(size < text.size() || end.line > start.line ? "&hellip;" : "", "</code>");
}

std::vector<CountedRegion> SumBranches(std::vector<const CountedRegion*> branches) {
  const auto span = [](const CountedRegion* it) { return std::pair(it->start, it->end); };
  std::ranges::sort(branches, {}, span);
  std::vector<CountedRegion> sums;
  for (const CountedRegion* branch : branches) {
    if (branch->true_folded && branch->false_folded) continue;
    if (sums.empty() || span(&sums.back()) != span(branch)) {
      sums.push_back(*branch);
      continue;
    }
    CountedRegion& sum = sums.back();
    sum.count = SaturatingAdd(sum.count, branch->count);
    sum.false_count = SaturatingAdd(sum.false_count, branch->false_count);
    sum.true_folded &= branch->true_folded;
    sum.false_folded &= branch->false_folded;
  }
  return sums;
}

bool MissesAnOutcome(const CountedRegion& branch) {
  return (branch.count == 0 && !branch.true_folded) ||
         (branch.false_count == 0 && !branch.false_folded);
}

bool MissesACondition(const Decision& decision) {
  return std::ranges::any_of(decision.conditions,
                             [](const Condition& it) { return !it.folded && !it.pair; });
}

void PutBranches(absl::Span<const CountedRegion> branches, const TextLines& lines,
                 const Style& style, TextBuffer& out) {
  out.Put(R"(<span class="branches">)");
  for (const CountedRegion& branch : branches) {
    out.Put("<span>");
    PutExcerpt(lines, branch.start, branch.end, out);
    if (branch.count == 0 && branch.false_count == 0) {
      out.Put(R"( <span class="never">never reached</span>)");
    } else {
      PutOutcome(branch, true, style, out);
      PutOutcome(branch, false, style, out);
    }
    out.Put("</span>");
  }
  out.Put("</span>");
}

void PutDecision(const Decision& decision, absl::Span<const CountedRegion> branches,
                 const TextLines& lines, TextBuffer& out) {
  Tally shown;
  for (const Condition& it : decision.conditions) shown.Add(it.pair.has_value(), it.folded ? 0 : 1);
  out.Put(R"(<details class="inset decision"><summary>MC/DC of )");
  PutExcerpt(lines, decision.start, decision.end, out);
  out.Put(R"( <span class="badge)", shown.missed() > 0 ? " missed" : "", R"(">)", shown.covered,
          " of ", shown.total, R"( conditions</span></summary><div class="scrolls"><table>)",
          "<thead><tr><th>Test</th>");
  for (const Condition& condition : decision.conditions) {
    // A condition that comes from a macro is not among these branches.
    const auto* branch =
        std::ranges::lower_bound(branches, condition.start, {}, &CountedRegion::start);
    const bool found = branch != branches.end() && branch->start == condition.start;
    out.Put("<th>");
    PutExcerpt(lines, condition.start, found ? branch->end : condition.start, out);
    out.Put("</th>");
  }
  out.Put("<th>Result</th></tr></thead><tbody>");
  uint32_t number = 0;
  for (const TestVector& vector : decision.vectors) {
    out.Put("<tr><th>", ++number, "</th>");
    for (const Outcome outcome : vector.outcomes) {
      constexpr const char* kNames[] = {"false", "true", "&ndash;"};
      out.Put("<td>", kNames[static_cast<int>(outcome)], "</td>");
    }
    out.Put("<td>", vector.result ? "true" : "false", "</td></tr>");
  }
  out.Put("</tbody><tfoot><tr><th>Covered</th>");
  for (const Condition& condition : decision.conditions) PutVerdict(condition, out);
  out.Put("<td></td></tr></tfoot></table></div></details>\n");
}

}  // namespace profvet::coverage::html
