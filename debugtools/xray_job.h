// What the `xray` commands share: one log in, one report out.

#ifndef PROFVET_DEBUGTOOLS_XRAY_JOB_H_
#define PROFVET_DEBUGTOOLS_XRAY_JOB_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "debugtools/options/options.h"
#include "program/object_file.h"
#include "xray/io/function_names.h"
#include "xray/io/log.h"
#include "xray/io/text_sink.h"

namespace profvet {

// The program that wrote a log, if the user named it.
struct XrayProgram {
  // Of several paths, the first is the program and the rest are its libraries.
  static Result<XrayProgram> Open(const std::vector<std::string>& paths, bool demangle = true);

  // Empty where unknown. Debug information that cannot be read draws a warning.
  std::vector<std::string> LocationsOf(const std::vector<uint32_t>& functions,
                                       Findings& findings) const;

  std::unique_ptr<program::ObjectFile> file;
  std::vector<uint64_t> addresses;
  xray::FunctionNames names;
};

struct XrayJob {
  const xray::Log& log;
  XrayProgram& program;
  Findings& findings;
  xray::TextSink& out;
};

// `own`, and then --instr_map, --output, --keep-going and the demangling switches.
std::vector<Option> WithXrayOptions(std::vector<Option> own);

// Opens what the arguments name, calls `report`, and prints the findings. Gives the exit status.
Result<int> RunXrayJob(const Arguments& arguments, absl::FunctionRef<void(const XrayJob&)> report);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_XRAY_JOB_H_
