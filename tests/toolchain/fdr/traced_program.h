// A workspace with programs/traced.cc built in it.

#ifndef PROFVET_TESTS_TOOLCHAIN_FDR_TRACED_PROGRAM_H_
#define PROFVET_TESTS_TOOLCHAIN_FDR_TRACED_PROGRAM_H_

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "fuzz/xray/plain_reader.h"
#include "tests/support/workspace.h"

namespace profvet {

class TracedProgram : public Workspace {
 public:
  explicit TracedProgram(int release = 22, const std::string& flags = "") {
    Must(absl::StrCat("clang++-", release,
                      " -O2 -gline-tables-only -pthread -fxray-instruction-threshold=100000"
                      " -fxray-ignore-loops -I\"$SOURCE\"/include"
                      " \"$SOURCE\"/tests/toolchain/fdr/programs/traced.cc $(profvet flags fdr)"
                      " -o traced ",
                      flags));
  }

  // The command that runs a scenario. It keeps every call unless `config` says otherwise.
  static std::string Command(const std::string& scenario, const std::string& config = "",
                             const std::string& mode = "profvet-fdr") {
    return absl::StrCat("./traced ", mode, " 'func_duration_threshold_us=0 ", config, "' ",
                        scenario);
  }

  // Of the one log that the program has written.
  fuzz::DecodedXrayLog Decode() const { return fuzz::DecodeXrayLog(Must("cat xray-log.traced.*")); }
};

}  // namespace profvet

#endif  // PROFVET_TESTS_TOOLCHAIN_FDR_TRACED_PROGRAM_H_
