// Reading JSON that may be large or deeply nested.

#ifndef PROFVET_BASE_JSON_PARSE_H_
#define PROFVET_BASE_JSON_PARSE_H_

#include <set>
#include <string>

#include "base/bytes.h"
#include "base/json.h"

namespace profvet {

struct ParsedJson {
  Json value;         // Null after an error.
  std::string error;  // With the line and the column. Empty if the text is JSON.
};

// Leaves out the outermost object's fields that are `unwanted`, and whatever lies inside more than
// three lists or objects. Nothing that we read is deeper, and copying a value recurses.
ParsedJson ParseShallowJson(Bytes text, const std::set<std::string>& unwanted = {});

}  // namespace profvet

#endif  // PROFVET_BASE_JSON_PARSE_H_
