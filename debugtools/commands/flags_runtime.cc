#include <unistd.h>

#include <cstdio>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/library_path.h"
#include "debugtools/terminal.h"
#include "format/releases.h"
#include "os/input_file.h"

namespace profvet::flags_runtime {
namespace {

constexpr Option kCompilerOption{"compiler", "CC",
                                 "The clang or rustc that compiles the instrumented code"};

constexpr uint32_t kOldestRelease = 13;

// `compiler` is a program's path, or words such as "ccache clang" and "rustc +nightly".
Result<std::string> Ask(const std::string& compiler, absl::string_view option) {
  // In a variable, the shell splits the words at most, and never reads them as commands.
  setenv("PROFVET_COMPILER", compiler.c_str(), 1);
  const bool is_path = access(compiler.c_str(), X_OK) == 0;
  const std::string command = absl::StrCat("set -f; ", is_path ? "IFS=; " : "",
                                           "$PROFVET_COMPILER ", option, " 2>&1 </dev/null");
  FILE* pipe = popen(command.c_str(), "r");  // NOLINT(bugprone-command-processor): see above.
  if (pipe == nullptr) return ErrnoFinding(compiler, "run");
  std::string answer(4096, '\0');
  answer.resize(fread(answer.data(), 1, answer.size(), pipe));
  if (pclose(pipe) == 0) return answer;
  return Finding(kUsage, absl::StrCat("`", compiler, " ", option,
                                      "` failed: ", answer.substr(0, answer.find('\n'))));
}

std::optional<uint64_t> NumberAfter(absl::string_view text, absl::string_view label) {
  const size_t start = text.find(label);
  if (start == absl::string_view::npos) return std::nullopt;
  text.remove_prefix(start + label.size());
  return ParseDecimal(text.substr(0, text.find_first_not_of("0123456789")));
}

Finding Unsupported(std::string message) {
  Finding finding(kUnsupported, std::move(message));
  finding.remedy = absl::StrCat("Name a clang or rustc that is based on LLVM ", kOldestRelease,
                                " to ", std::end(format::kReleases)[-1].llvm, ".");
  return finding;
}

Result<int> Run(const Arguments& arguments) {
  const std::string compiler = arguments.Value(kCompilerOption).value_or("");
  if (compiler.empty() || !arguments.Paths().empty()) {
    return Finding(kUsage, "name the compiler, and nothing else: --compiler clang");
  }
  ASSIGN_OR_RETURN(std::string version, Ask(compiler, "--version"));
  const bool is_rust =
      absl::StartsWith(version, "rustc ") || absl::StrContains(version, "\nrustc ");
  if (is_rust) {
    ASSIGN_OR_RETURN(version, Ask(compiler, "-vV"));
  }
  const auto llvm = NumberAfter(version, is_rust ? "LLVM version: " : "clang version ");
  if (!llvm) return Unsupported(Quoted(compiler) + " is neither clang nor rustc");
  const format::Release* release = format::FindRelease(*llvm);
  if (release == nullptr || *llvm < kOldestRelease) {
    return Unsupported(absl::StrCat("there is no runtime for LLVM ", *llvm));
  }

  const std::string name = absl::StrCat("profvet_rt_v", release->raw);
  ASSIGN_OR_RETURN(const std::string runtime, LibraryPath(absl::StrCat("lib", name, ".a")));
  ASSIGN_OR_RETURN(const std::string pages, LibraryPath("libprofvet_rt_pages.a"));
  constexpr absl::string_view kWanted = "-Wl,-u,__llvm_profile_runtime,-u,profvet_counters_fence";
  if (is_rust) {
    // Only a native library comes before rustc's own runtime, and only a link argument comes after
    // all crates, where the pages must be.
    Print(absl::StrCat(ShellQuote("-Lnative=" + runtime.substr(0, runtime.rfind('/'))),
                       " -lstatic:-bundle=", name, " -Clink-arg=", kWanted, " ",
                       ShellQuote("-Clink-arg=" + pages), "\n"));
  } else {
    Print(absl::StrCat("-noprofilelib ", kWanted, " ", ShellQuote(runtime), " ", ShellQuote(pages),
                       "\n"));
  }
  return kExitClean;
}

const Registration kCommand({
    .name = "flags runtime",
    .usage = "--compiler CC",
    .summary = "Print the flags that link profvet's profile runtime",
    .details = R"help(The runtime takes the place of LLVM's. Add the flags to each link of an
executable or shared object, before or after all the objects and libraries.

Examples:
  clang -fprofile-instr-generate app.c $(profvet flags runtime --compiler clang)
  make LDFLAGS="$(profvet flags runtime --compiler clang++-19)"
  RUSTFLAGS="-Cinstrument-coverage $(profvet flags runtime --compiler rustc)" cargo test
)help",
    .options = {kCompilerOption},
    .run = Run,
});

}  // namespace
}  // namespace profvet::flags_runtime
