// Picking out the functions and contexts that a user names, whether or not the profile has names.

#ifndef PROFVET_SAMPLE_IO_SELECTION_H_
#define PROFVET_SAMPLE_IO_SELECTION_H_

#include <string>
#include <utility>

#include "base/diagnosis.h"
#include "base/pattern.h"
#include "sample/io/profile.h"

namespace profvet::sample {

bool Matches(const FunctionQuery& query, Guid function, const Names& names);

// `text` is a function, which selects all of its contexts, or one whole context.
Profile SelectFunction(const Profile& profile, const std::string& text);

// A regular expression over contexts, as LLVM spells them. A function without a name has no text to
// search, so it also matches if the expression is its very name.
class ContextPattern {
 public:
  static Result<ContextPattern> Compile(const std::string& text);

  bool FoundIn(const Context& context, const Names& names) const;

 private:
  ContextPattern(Pattern pattern, Guid named) : pattern_(std::move(pattern)), named_(named) {}

  Pattern pattern_;
  Guid named_;
};

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_SELECTION_H_
