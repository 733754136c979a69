// profvet flags fdr: the flags that link profvet's XRay flight data recorder.

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/compiler.h"
#include "debugtools/library_path.h"
#include "debugtools/terminal.h"

namespace profvet {
namespace {

constexpr Option kFdrCompilerOption{"compiler", "CC",
                                    "The clang that links the program, if it is a cross-compiler"};

Result<int> RunFlagsFdr(const Arguments& arguments) {
  if (!arguments.Paths().empty()) return Finding(kUsage, "flags fdr takes no file");
  std::optional<std::string> triple;
  if (const auto compiler = arguments.Value(kFdrCompilerOption)) {
    ASSIGN_OR_RETURN(const std::string answer, AskCompiler(*compiler, {"-dumpmachine"}));
    triple = answer.substr(0, answer.find('\n'));
  }
  ASSIGN_OR_RETURN(const std::string archive, LibraryPath("libprofvet_fdr.a", triple));
  // Nothing in the program refers to the recorder, so -u makes the linker take it from the archive.
  Print(absl::StrCat("-fxray-instrument -Wl,-u,profvet_fdr_dropped ", ShellQuote(archive), "\n"));
  return kExitClean;
}

const Registration kFlagsFdrCommand({
    .name = "flags fdr",
    .summary = "Print the flags that link profvet's XRay flight data recorder",
    .details = R"(The program then has the XRay mode `profvet-fdr`. Give the flags when linking the
executable; files that are compiled separately need -fxray-instrument.
For a cross-compiler, add --compiler 'clang --target=TRIPLE'. Another processor's
archive must be in lib/profvet/PROCESSOR.

Examples:
  clang++ -O2 server.cc $(profvet flags fdr) -o server
  XRAY_OPTIONS='xray_mode=profvet-fdr patch_premain=true' ./server
)",
    .options = {kFdrCompilerOption},
    .run = RunFlagsFdr,
});

}  // namespace
}  // namespace profvet
