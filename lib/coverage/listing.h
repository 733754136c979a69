// All that there is to show beside one piece of source: a file, a function or one use of a macro.

#ifndef PROFVET_COVERAGE_LISTING_H_
#define PROFVET_COVERAGE_LISTING_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "coverage/coverage.h"
#include "coverage/segments.h"

namespace profvet::coverage {

// A use of a macro. Its own listing is ListView(*function, region->expanded_view).
struct Expansion {
  const Function* function = nullptr;
  const CountedRegion* region = nullptr;
};

// It points into a Coverage. Only the segments are sorted by position.
struct Listing {
  uint32_t file = 0;              // An index into Coverage::files.
  std::vector<Segment> segments;  // LineWalker makes lines of them.
  std::vector<Expansion> expansions;
  std::vector<const CountedRegion*> branches;
  std::vector<const Decision*> decisions;
};

// The counts of all instantiations, and of all uses of the file's macros, are added up. Their
// branches and decisions are not: each has its own. The expansions are those of main views.
Listing ListFile(const Coverage& coverage, uint32_t file);
// For a whole function, give its main view.
Listing ListView(const Function& function, uint32_t view);

// Just the segments of ListFile.
const std::vector<Segment>& SegmentsOf(const Coverage& coverage, uint32_t file,
                                       SegmentBuilder& builder);

// Visits the branches of `view` and of all that it leads to, the innermost first. `path` is as the
// caller left it, followed by the starts of the expansions that lead to the branch.
void ForEachBranchUnder(const Function& function, uint32_t view, std::vector<Position>& path,
                        absl::FunctionRef<void(const CountedRegion&)> visit);

// The instantiations of one function in the source.
struct Group {
  Position start;
  std::vector<uint32_t> functions;  // Indexes into Coverage::functions, rising.
};

// Of the functions whose main view is in `file`, sorted by position.
std::vector<Group> GroupsOf(const Coverage& coverage, uint32_t file);

// The indexes of the functions whose first view is in `file`, rising.
std::vector<uint32_t> FunctionsOf(const Coverage& coverage, uint32_t file);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_LISTING_H_
