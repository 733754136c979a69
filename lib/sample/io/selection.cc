#include "sample/io/selection.h"

#include <algorithm>

#include "sample/io/reader.h"

namespace profvet::sample {

bool Matches(const FunctionQuery& query, Guid function, const Names& names) {
  const std::string* name = names.Find(function);
  return name != nullptr ? query.MatchesName(*name) : query.MatchesNameHash(function);
}

Profile SelectFunction(const Profile& profile, const std::string& text) {
  const FunctionQuery query(text);
  Names unused;
  const Result<Context> context = ParseContext(text, unused);
  Profile selected{.traits = profile.traits, .names = profile.names};
  for (const Record& record : profile.records) {
    if ((context.ok() && *context == record.context) ||
        Matches(query, record.function(), profile.names)) {
      selected.records.push_back(record);
    }
  }
  return selected;
}

Result<ContextPattern> ContextPattern::Compile(const std::string& text) {
  ASSIGN_OR_RETURN(Pattern pattern, Pattern::Compile(text));
  return ContextPattern(std::move(pattern), GuidOf(text));
}

bool ContextPattern::FoundIn(const Context& context, const Names& names) const {
  return std::ranges::count(context, named_, &Frame::function) > 0 ||
         pattern_.FoundIn(Spell(context, names, Radix::kDecimal));
}

}  // namespace profvet::sample
