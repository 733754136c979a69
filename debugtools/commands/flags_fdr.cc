// profvet flags fdr: the flags that link profvet's XRay flight data recorder.

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/library_path.h"
#include "debugtools/terminal.h"

namespace profvet {
namespace {

Result<int> RunFlagsFdr(const Arguments& arguments) {
  if (!arguments.Paths().empty()) return Finding(kUsage, "flags fdr takes no file");
  ASSIGN_OR_RETURN(const std::string archive, LibraryPath("libprofvet_fdr.a"));
  // Nothing in the program refers to the recorder, so -u makes the linker take it from the archive.
  Print(absl::StrCat("-fxray-instrument -Wl,-u,profvet_fdr_dropped ", ShellQuote(archive), "\n"));
  return kExitClean;
}

const Registration kFlagsFdrCommand({
    .name = "flags fdr",
    .summary = "Print the flags that link profvet's XRay flight data recorder",
    .details = R"(The program then has the XRay mode `profvet-fdr`. Give the flags when linking the
executable; files that are compiled separately need -fxray-instrument.

Examples:
  clang++ -O2 server.cc $(profvet flags fdr) -o server
  XRAY_OPTIONS='xray_mode=profvet-fdr patch_premain=true' ./server
)",
    .run = RunFlagsFdr,
});

}  // namespace
}  // namespace profvet
