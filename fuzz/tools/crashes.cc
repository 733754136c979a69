#include "fuzz/tools/crashes.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "fuzz/tools/exercise.h"

namespace profvet::fuzz {
namespace {

// "llvm::f<int>(char) + 12" gives "llvm::f", and so does "void llvm::f<int>(char) file.cc:3".
std::string BareFunction(absl::string_view signature) {
  constexpr absl::string_view kUnnamed = "(anonymous namespace)::";
  std::string name;
  int depth = 0;
  for (; !signature.empty(); signature.remove_prefix(1)) {
    if (absl::StartsWith(signature, kUnnamed)) signature.remove_prefix(kUnnamed.size());
    if (signature.empty() || (depth == 0 && signature[0] == '(')) break;
    depth += signature[0] == '<';
    if (depth == 0) name += signature[0];
    depth -= depth > 0 && signature[0] == '>';
  }
  return name.substr(name.rfind(' ') + 1);
}

// A frame is "4  libLLVM.so 0x7f8e0ca25f71 NAME + 625", or "#4 0x7f8e0ca25f71 in NAME FILE".
std::string InnermostFunction(absl::string_view trace) {
  static constexpr absl::string_view kBystanders[] = {
      "std::",           "__",
      "llvm::sys::",     "llvm::report_",
      "llvm::Small",     "llvm::allocate_buffer",
      "llvm::safe_",     "llvm::BumpPtr",
      "llvm::StringMap", "llvm::raw_",
      "llvm::MD5",       "llvm::llvm_unreachable",
      "llvm::StringRef", "llvm::install_out_of_memory"};
  for (const absl::string_view line : absl::StrSplit(trace, '\n')) {
    const absl::string_view start = absl::StripLeadingAsciiWhitespace(line);
    const size_t address = line.find(" 0x");
    if (address == line.npos || (start[0] != '#' && !absl::ascii_isdigit(start[0]))) continue;
    const std::string name =
        BareFunction(line.substr(std::min(line.find(' ', address + 1), line.size())));
    const auto starts_name = [&](absl::string_view it) { return absl::StartsWith(name, it); };
    if (absl::StrContains(name, "::") && std::ranges::none_of(kBystanders, starts_name))
      return name;
  }
  return "";
}

// What the program said of its own end, if that tells more than the signal does.
std::string LastWords(absl::string_view err) {
  for (const char* words : {"out of memory", "std::bad_alloc", "std::length_error",
                            "unable to grow", "Allocation failed"}) {
    if (absl::StrContains(err, words)) return kOutOfMemoryCause;
  }
  for (const absl::string_view mark : {"Assertion ", "LLVM ERROR: ", "UNREACHABLE",
                                       "runtime error: ", "terminate called", "Sanitizer: "}) {
    const size_t at = err.find(mark);
    if (at == err.npos) continue;
    return Generalise(err.substr(at, err.find(" on ", at) - at));
  }
  return "";
}

// Not above 0 if there was none. A wrapper script exits with 128 + N after signal N.
int SignalOf(const Ending& ending) {
  return ending.kind == Ending::Kind::kSignalled ? ending.code : ending.code - 128;
}

}  // namespace

bool HasHung(const Ending& ending) {
  return ending.kind == Ending::Kind::kTimedOut || SignalOf(ending) == SIGXCPU ||
         SignalOf(ending) == SIGXFSZ;
}

std::optional<std::string> CrashCause(const Ending& ending, absl::string_view otherwise) {
  const int signal = SignalOf(ending);
  const char* name = signal > 0 ? sigabbrev_np(signal) : nullptr;
  // A sanitizer reports a crash and exits with 1.
  if (ending.kind != Ending::Kind::kSignalled && name == nullptr &&
      !absl::StrContains(ending.err, "Sanitizer: ")) {
    return std::nullopt;
  }
  std::string cause = LastWords(ending.err);
  if (cause.empty()) cause = name ? absl::StrCat("SIG", name) : absl::StrCat("signal ", signal);
  const std::string function = InnermostFunction(ending.err);
  return absl::StrCat(cause, " in ", function.empty() ? otherwise : function);
}

}  // namespace profvet::fuzz
