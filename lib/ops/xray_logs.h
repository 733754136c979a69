// The family of XRay logs and ring files.

#ifndef PROFVET_OPS_XRAY_LOGS_H_
#define PROFVET_OPS_XRAY_LOGS_H_

#include "ops/family.h"
#include "program/object_file.h"
#include "xray/io/function_names.h"

namespace profvet::ops {

extern const Family kXrayFamily;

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

}  // namespace profvet::ops

#endif  // PROFVET_OPS_XRAY_LOGS_H_
