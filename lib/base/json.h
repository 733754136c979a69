// JSON output. The library is slow to compile: include this only where JSON is made or read.

#ifndef PROFVET_BASE_JSON_H_
#define PROFVET_BASE_JSON_H_

#include <nlohmann/json.hpp>
#include <string>

#include "base/finding.h"

namespace profvet {

using Json = nlohmann::ordered_json;

Json ToJson(const Finding& finding);
Json ToJson(const Findings& findings);

// ASCII only, ending in a newline. Bytes that are not UTF-8 become U+FFFD.
std::string JsonDocument(const Json& json);
std::string JsonLine(const Json& json);

}  // namespace profvet

#endif  // PROFVET_BASE_JSON_H_
