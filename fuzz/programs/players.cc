#include "fuzz/programs/players.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"
#include "absl/types/span.h"
#include "base/names.h"
#include "base/rules.h"

namespace profvet::fuzz::programs {
namespace {

struct Instrumentation {
  absl::string_view name;
  absl::string_view link_flag;
  bool relocates;
};

constexpr Instrumentation kProfileBuilds[] = {
    {"front-end", "-fprofile-instr-generate", false},
    {"IR", "-fprofile-generate", false},
    {"front-end with relocated counters", "-fprofile-instr-generate", true},
    {"IR with relocated counters", "-fprofile-generate", true},
};
constexpr Instrumentation kXrayBuilds[] = {{"XRay", "-fxray-instrument", false}};

// Counters are atomic, because a reset that falls into a plain increment is undone by it. Symbols
// are bound at once, because the lazy binder alone would overflow a small stack.
std::string BuildScript(const Toolchain& toolchain, const Instrumentation& kind, bool traced) {
  std::error_code ignored;
  return absl::Substitute(
      R"(set -e
here=$$PWD
cd $0 2>/dev/null || true  # The compiler's flags may have relative paths.
compile() { $1 -w -O0 -fPIC "$$@"; }
instrument() { compile $2 $3 -DMODULE="$$1" -c "$$here/subject.c" -o "$$here/subject$$1.o"; }
link() { compile $2 -pthread -Wl,-z,now "$$@" $4; }
compile "$$here/stage.c" "$$here/truth.c" -o "$$here/stage"
compile -c "$$here/player.c" -o "$$here/player.o"
instrument 0
link "$$here/player.o" "$$here/subject0.o" -ldl -lrt -o "$$here/player"
$5)",
      ShellQuote(std::filesystem::current_path(ignored).string()), toolchain.compiler,
      kind.link_flag,
      traced ? "-DTRACED"
             : absl::StrCat("-fprofile-update=atomic",
                            kind.relocates ? " -mllvm -runtime-counter-relocation" : ""),
      absl::StrCat(toolchain.link_flags, traced ? " $(" + toolchain.profvet + " flags fdr)" : ""),
      traced ? "" : R"(for module in 1 2; do
  instrument $module
  link -shared "$here/subject$module.o" -o "$here/library$module.so"
done
)");
}

}  // namespace

std::string FirstComplaint(const Ending& ending) {
  const std::vector<std::string> lines = absl::StrSplit(ending.err, '\n', absl::SkipEmpty());
  for (const std::string& line : lines) {
    if (absl::StrContains(line, "undefined") || absl::StrContains(line, "error")) return line;
  }
  return lines.empty() ? "it gave no reason" : lines[0];
}

Result<std::vector<Player>> BuildPlayers(const Toolchain& toolchain, Check check,
                                         const RunLimits& limits, std::vector<std::string>& notes) {
  const bool traced = check == Check::kFdr;
  std::vector<Player> players;
  for (const Instrumentation& kind :
       traced ? absl::MakeSpan(kXrayBuilds) : absl::MakeSpan(kProfileBuilds)) {
    // The limits on time and memory are meant for the programs, not for the compiler.
    ASSIGN_OR_RETURN(Scratch home,
                     Scratch::Make({.time = std::chrono::minutes(10), .stop = limits.stop}));
    for (const auto& [name, text] : PlayerSources()) RETURN_IF_ERROR(home.Write(name, text));
    const std::string script = BuildScript(toolchain, kind, traced);
    ASSIGN_OR_RETURN(const Ending built, home.Run(script));
    if (built.succeeded()) {
      players.push_back(
          {std::move(home), std::string(kind.name), script, kind.relocates || traced});
      continue;
    }
    if (built.kind == Ending::Kind::kInterrupted) return Finding(kUsage, "interrupted");
    const std::string problem = absl::StrCat("cannot build the player with ", kind.name,
                                             " instrumentation: ", FirstComplaint(built));
    if (!players.empty()) {
      notes.push_back(problem + "; so that is not tested");
      continue;
    }
    Finding finding(kUsage, problem);
    finding.remedy =
        "Give --compiler a clang for this machine. The runtime must define the four functions "
        "__llvm_profile_{write_file,dump,reset_counters,set_filename}, and link into shared "
        "objects.";
    return finding;
  }
  return players;
}

}  // namespace profvet::fuzz::programs
