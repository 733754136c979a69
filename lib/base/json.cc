#include "base/json.h"

#include "base/names.h"

namespace profvet {

Json ToJson(const Finding& finding) {
  Json json = {{"rule", std::string(finding.rule->name)},
               {"severity", std::string(SeverityName(finding.severity))},
               {"message", finding.message}};
  if (!finding.file.empty()) json["file"] = finding.file;
  if (finding.offset) json["offset"] = *finding.offset;
  if (finding.line) json["line"] = *finding.line;
  if (!finding.function.empty()) {
    json["function"] = finding.function;
    json["demangled"] = Demangle(finding.function);
  }
  if (finding.pid) json["pid"] = *finding.pid;
  json["cause"] = std::string(finding.Cause());
  json["remedy"] = std::string(finding.Remedy());
  json["count"] = finding.count;
  return json;
}

Json ToJson(const Findings& findings) {
  Json list = Json::array();
  for (const Finding& finding : findings.list()) list.push_back(ToJson(finding));
  return list;
}

std::string JsonDocument(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

std::string JsonLine(const Json& json) {
  return json.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace profvet
