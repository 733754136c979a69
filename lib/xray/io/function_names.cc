#include "xray/io/function_names.h"

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "xray/io/rules.h"

namespace profvet::xray {

absl::string_view FunctionNames::Symbol(uint32_t function) const {
  return InMap(function) ? symbols_[function - 1] : absl::string_view();
}

const std::string& FunctionNames::Name(uint32_t function) {
  std::string& name = names_[function];
  if (!name.empty()) return name;
  const absl::string_view symbol = Symbol(function);
  if (symbol.empty()) return name = absl::StrCat("#", function);
  return name = demangle_ ? Demangle(symbol) : std::string(symbol);
}

void FunctionNames::ReportUnknown(const Log& log, Findings& findings) const {
  if (!has_map_) return;
  uint64_t unknown = 0;
  uint32_t example = 0;
  for (const auto& [function, name] : names_) {
    if (!InMap(function) && unknown++ == 0) example = function;
  }
  if (unknown == 0) return;
  findings.Add(log.Locate(
      {kUnknownFunction, absl::StrCat("the instrumentation map has ids 1 to ", symbols_.size(),
                                      "; the log has ", unknown, " more, such as ", example)}));
}

}  // namespace profvet::xray
