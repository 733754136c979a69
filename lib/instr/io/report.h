// The report of `profvet show`, in the layout of llvm-profdata 22, which scripts parse.

#ifndef PROFVET_INSTR_IO_REPORT_H_
#define PROFVET_INSTR_IO_REPORT_H_

#include <string>
#include <vector>

#include "instr/io/profile.h"

namespace profvet::instr {

// Each member is the option of `profvet show` with a like name.
struct ReportOptions {
  bool all_functions = false;
  std::string function;  // Show the functions whose name contains this.
  bool context_sensitive = false;
  bool counts = false;
  std::array<bool, format::kValueKinds> values{};
  uint64_t top = 0;
  bool hot_functions = false;
  uint64_t value_cutoff = 0;
  bool list_below_cutoff = false;
  bool covered = false;
  bool text = false;
  bool detailed_summary = false;
  std::vector<uint64_t> cutoffs;  // Empty for the default ones.
  bool binary_ids = false;
  bool version = false;
  bool traces = false;
};

// Names are escaped for a terminal, except in the text format.
std::string Report(const Profile& profile, const ReportOptions& options);

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_REPORT_H_
