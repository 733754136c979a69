// profvet flags runtime: the flags that link profvet's profile runtime. A release's number does not
// tell which one: snapshots and vendors' builds have the format of another. So the compiler is
// asked to instrument an empty file, and the result states its raw version and its target.

#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/compiler.h"
#include "debugtools/library_path.h"
#include "debugtools/terminal.h"
#include "format/releases.h"
#include "format/sections.h"
#include "os/input_file.h"

namespace profvet::flags_runtime {
namespace {

constexpr Option kCompilerOption{"compiler", "CC",
                                 "The clang or rustc that compiles the instrumented code"};

constexpr format::Release kOldestWithRuntime = *format::FindRelease(13);

// Returns the LLVM assembly.
Result<std::string> InstrumentEmptyFile(const std::string& compiler, bool is_rust) {
  if (!is_rust) {
    return AskCompiler(
        compiler, {"-fno-profile-instr-generate", "-fno-coverage-mapping", "-fprofile-generate",
                   "-Qunused-arguments", "-S", "-emit-llvm", "-x", "c", "/dev/null", "-o", "-"});
  }
  // rustc makes files even for standard output, and the working folder may be read-only.
  const char* parent = getenv("TMPDIR");
  std::string folder = absl::StrCat(parent != nullptr ? parent : "/tmp", "/profvet-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr) return ErrnoFinding(folder, "create");
  const Result<std::string> said =
      AskCompiler(compiler, {"-", "--crate-name=empty", "--crate-type=lib", "--emit=llvm-ir",
                             "-Cprofile-generate", "--out-dir", folder});
  Result<std::string> assembly = said.ok() ? ReadFile(folder + "/empty.ll") : said;
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  return assembly;
}

// Empty if the text lacks the label.
absl::string_view TextAfter(absl::string_view text, absl::string_view label) {
  const size_t start = text.find(label);
  return start == absl::string_view::npos ? "" : text.substr(start + label.size());
}

std::optional<uint64_t> NumberAfter(absl::string_view text, absl::string_view label) {
  text = TextAfter(text, label);
  return ParseDecimal(text.substr(0, text.find_first_not_of("0123456789")));
}

Finding Unsupported(std::string message) {
  Finding finding(kUnsupported, std::move(message));
  finding.remedy = absl::StrCat("Name a clang or rustc that is based on LLVM ",
                                kOldestWithRuntime.llvm, " to ", format::kNewestRelease.llvm, ".");
  return finding;
}

struct Instrumentation {
  uint32_t raw_version;
  std::string triple;
};

Result<Instrumentation> InstrumentationOf(const std::string& compiler, absl::string_view banner,
                                          bool is_rust) {
  const Result<std::string> answer = InstrumentEmptyFile(compiler, is_rust);
  const absl::string_view assembly = answer.ok() ? *answer : absl::string_view();
  const std::optional<uint64_t> version =
      NumberAfter(TextAfter(assembly, absl::StrCat("@", format::kRawVersionSymbol, " = ")), "i64 ");
  if (!version) {
    const std::optional<uint64_t> llvm = NumberAfter(banner, "clang version ");
    if (!is_rust && !llvm) return Unsupported(Quoted(compiler) + " is neither clang nor rustc");
    if (llvm && *llvm < kOldestWithRuntime.llvm) {
      return Unsupported(absl::StrCat("there is no runtime for LLVM ", *llvm));
    }
    if (!answer.ok()) return answer.status();
    return Unsupported(Quoted(compiler) + " does not state its raw version in instrumented code");
  }
  const absl::string_view triple = TextAfter(assembly, "target triple = \"");
  const auto raw = static_cast<uint32_t>(*version);
  if (raw >= kOldestWithRuntime.raw && format::IsKnownRawVersion(raw)) {
    return Instrumentation{raw, std::string(triple.substr(0, triple.find('"')))};
  }
  return Unsupported(absl::StrCat("there is no runtime for raw version ", raw, ", which ",
                                  Quoted(compiler), " writes"));
}

Result<int> Run(const Arguments& arguments) {
  const std::string compiler = arguments.Value(kCompilerOption).value_or("");
  if (compiler.empty() || !arguments.Paths().empty()) {
    return Finding(kUsage, "name the compiler, and nothing else: --compiler clang");
  }
  ASSIGN_OR_RETURN(const std::string banner, AskCompiler(compiler, {"--version"}));
  const bool is_rust = absl::StartsWith(banner, "rustc ") || absl::StrContains(banner, "\nrustc ");
  ASSIGN_OR_RETURN(const Instrumentation code, InstrumentationOf(compiler, banner, is_rust));

  const std::string name = absl::StrCat("profvet_rt_v", code.raw_version);
  ASSIGN_OR_RETURN(const std::string runtime,
                   LibraryPath(absl::StrCat("lib", name, ".a"), code.triple));
  ASSIGN_OR_RETURN(const std::string pages, LibraryPath("libprofvet_rt_pages.a", code.triple));
  constexpr absl::string_view kWanted = "-Wl,-u,__llvm_profile_runtime,-u,profvet_counters_fence";
  if (is_rust) {
    // Only a native library comes before rustc's own runtime, and only a link argument comes after
    // all crates, where the pages must be. The library is copied into each crate, since rustdoc
    // links doctests without these flags and would not find it.
    Print(absl::StrCat(ShellQuote("-Lnative=" + runtime.substr(0, runtime.rfind('/'))),
                       " -lstatic=", name, " -Clink-arg=", kWanted, " ",
                       ShellQuote("-Clink-arg=" + pages), "\n"));
  } else {
    // Before glibc 2.34, the thread functions are in a library of their own.
    Print(absl::StrCat("-noprofilelib ", kWanted, " ", ShellQuote(runtime), " ", ShellQuote(pages),
                       " -lpthread\n"));
  }
  return kExitClean;
}

const Registration kCommand({
    .name = "flags runtime",
    .usage = "--compiler CC",
    .summary = "Print the flags that link profvet's profile runtime",
    .details = R"help(The runtime takes the place of LLVM's. Add the flags to each link of an
executable or shared object, before or after all the objects and libraries.
For a cross-compiler, put its target into CC: --compiler 'clang --target=TRIPLE'.
Another processor's archives must be in lib/profvet/PROCESSOR.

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
