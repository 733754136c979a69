// Branches and MC/DC decisions, as they are shown with their lines.

#ifndef PROFVET_COVERAGE_HTML_CONDITIONS_H_
#define PROFVET_COVERAGE_HTML_CONDITIONS_H_

#include <vector>

#include "coverage/html/markup.h"
#include "coverage/sources.h"

namespace profvet::coverage::html {

// The bytes of `line` from one column up to another, as far as it has them.
absl::string_view Columns(absl::string_view line, uint32_t from, uint32_t to);

// The source between two positions, cut short if it is long.
void PutExcerpt(const TextLines& lines, Position start, Position end, TextBuffer& out);

// Sorted by position. Those of several instantiations are added up, and constants are left out.
std::vector<CountedRegion> SumBranches(std::vector<const CountedRegion*> branches);

bool MissesAnOutcome(const CountedRegion& branch);
bool MissesACondition(const Decision& decision);

void PutBranches(absl::Span<const CountedRegion> branches, const TextLines& lines,
                 const Style& style, TextBuffer& out);

// `branches` are as from SumBranches, and tell where the conditions end.
void PutDecision(const Decision& decision, absl::Span<const CountedRegion> branches,
                 const TextLines& lines, TextBuffer& out);

// Three digits at most, or just 0 or 1 if the style says so.
std::string ShownCount(uint64_t count, const Style& style);

}  // namespace profvet::coverage::html

#endif  // PROFVET_COVERAGE_HTML_CONDITIONS_H_
