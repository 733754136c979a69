// The recorder's settings, in the syntax of XRAY_OPTIONS: NAME=VALUE, separated by colons, commas
// or white space. A value may be quoted.

#ifndef PROFVET_FDR_OPTIONS_H_
#define PROFVET_FDR_OPTIONS_H_

#include <stdint.h>

#include <string_view>

namespace profvet::fdr {

struct Options {
  uint64_t func_duration_threshold_us = 5;
  uint64_t grace_period_ms = 0;
  uint64_t buffer_size = 16384;
  uint64_t buffer_max = 100;
  bool no_file_flush = false;
  bool file_backed = false;
};

// What is wrong with a setting. `setting` is a view of the text that was parsed.
struct OptionError {
  std::string_view setting;
  const char* problem = nullptr;  // Null if nothing is.
};

// Applies each setting in `text`, and stops at the first that is wrong.
OptionError ParseOptions(std::string_view text, Options& options);
// Tests the limits, once all sources of settings have been applied.
OptionError CheckOptions(const Options& options);

// The last value that `text` gives to `name`, or else `fallback`.
std::string_view FindSetting(std::string_view text, std::string_view name,
                             std::string_view fallback = {});

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_OPTIONS_H_
