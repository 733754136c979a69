// Turns function ids into names.

#ifndef PROFVET_XRAY_IO_FUNCTION_NAMES_H_
#define PROFVET_XRAY_IO_FUNCTION_NAMES_H_

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "xray/io/log.h"

namespace profvet::xray {

class FunctionNames {
 public:
  // Without an instrumentation map.
  FunctionNames() = default;
  // symbols[0] is that of function 1. Empty for a function that has none.
  explicit FunctionNames(std::vector<std::string> symbols, bool demangle = true)
      : symbols_(std::move(symbols)), has_map_(true), demangle_(demangle) {}

  // "#7" if the name is not known. Not escaped. The text lives as long as this object.
  const std::string& Name(uint32_t function);
  // Empty if not known.
  absl::string_view Symbol(uint32_t function) const;
  bool has_map() const { return has_map_; }

  // Adds a finding if Name was asked for ids that the map lacks.
  void ReportUnknown(const Log& log, Findings& findings) const;

 private:
  bool InMap(uint32_t function) const { return function >= 1 && function <= symbols_.size(); }

  std::vector<std::string> symbols_;
  bool has_map_ = false;
  bool demangle_ = true;
  std::map<uint32_t, std::string> names_;
};

// Names in the syntax of one output format, each escaped once.
class EscapedNames {
 public:
  EscapedNames(FunctionNames& names, std::string (*escape)(absl::string_view))
      : names_(names), escape_(escape) {}

  // Valid until the next call.
  const std::string& operator[](uint32_t function) {
    const auto [entry, added] = escaped_.try_emplace(function);
    if (added) entry->second = escape_(names_.Name(function));
    return entry->second;
  }

 private:
  FunctionNames& names_;
  std::string (*escape_)(absl::string_view);
  absl::flat_hash_map<uint32_t, std::string> escaped_;
};

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_FUNCTION_NAMES_H_
