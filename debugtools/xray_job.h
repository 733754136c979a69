// What the `xray` commands share: one log in, one report out.

#ifndef PROFVET_DEBUGTOOLS_XRAY_JOB_H_
#define PROFVET_DEBUGTOOLS_XRAY_JOB_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "debugtools/options/options.h"
#include "ops/xray_logs.h"
#include "xray/io/log.h"
#include "xray/io/text_sink.h"

namespace profvet {

struct XrayJob {
  const xray::Log& log;
  ops::XrayProgram& program;
  Findings& findings;
  xray::TextSink& out;
};

// `own`, and then --instr_map, --output, --keep-going and the demangling switches.
std::vector<Option> WithXrayOptions(std::vector<Option> own);

// Opens what the arguments name, calls `report`, and prints the findings. Gives the exit status.
Result<int> RunXrayJob(const Arguments& arguments, absl::FunctionRef<void(const XrayJob&)> report);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_XRAY_JOB_H_
