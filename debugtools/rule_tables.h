// Every rule that the program can name, by the headings of docs/rules.md.

#ifndef PROFVET_DEBUGTOOLS_RULE_TABLES_H_
#define PROFVET_DEBUGTOOLS_RULE_TABLES_H_

#include "absl/types/span.h"
#include "base/finding.h"

namespace profvet {

struct RuleTable {
  absl::string_view title;
  absl::Span<const Rule* const> rules;
};

// Sorted by title.
absl::Span<const RuleTable> RuleTables();

// Null if there is no rule of that name.
const Rule* FindRule(absl::string_view name);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_RULE_TABLES_H_
