#include "base/names.h"

// Otherwise libiberty declares a basename that conflicts with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <clocale>
#include <csetjmp>
#include <cwchar>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace profvet {
namespace {

// Substitutions let a short name expand exponentially, so the demanglers get a fixed amount of
// room.
constexpr size_t kLongestDemangledName = 1 << 16;

struct DemangledText {
  char text[kLongestDemangledName];
  size_t size = 0;
  std::jmp_buf too_long;
};

void AppendDemangled(const char* piece, size_t size, void* opaque) {
  auto& out = *static_cast<DemangledText*>(opaque);
  // The callback demanglers allocate nothing, and offer no other way to stop.
  if (size > kLongestDemangledName - out.size) std::longjmp(out.too_long, 1);
  std::copy_n(piece, size, out.text + out.size);
  out.size += size;
}

bool DemangleInto(const char* symbol, DemangledText& out) {
  if (setjmp(out.too_long) != 0) return false;
  if (rust_demangle_callback(symbol, 0, AppendDemangled, &out) != 0) return true;
  out.size = 0;
  return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI, AppendDemangled, &out) != 0;
}

bool IsHarmless(wchar_t c) {
  const bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
  const bool changes_direction = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  return !control && !changes_direction && c <= 0x10ffff;
}

}  // namespace

std::string Demangle(absl::string_view name) {
  const size_t prefix = name.find_last_of(":;") + 1;
  const std::string symbol(name.substr(prefix));
  DemangledText out;
  if (symbol.find('\0') != std::string::npos || !DemangleInto(symbol.c_str(), out)) {
    return std::string(name);
  }
  return absl::StrCat(name.substr(0, prefix), absl::string_view(out.text, out.size));
}

std::string Printable(absl::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isprint)) return std::string(text);
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(utf8);
  std::string shown;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t character = 0;
    size_t size = std::mbrtowc(&character, text.data(), text.size(), &state);
    if (size <= text.size() && IsHarmless(character)) {
      shown.append(text.data(), size);
    } else {
      size = 1;
      absl::StrAppend(&shown, "\\x", absl::Hex(static_cast<uint8_t>(text[0]), absl::kZeroPad2));
    }
    text.remove_prefix(size);
  }
  uselocale(previous);
  return shown;
}

std::string ShellQuote(absl::string_view word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-+=.,/:%@", c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  if (Printable(word) == word) {
    return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
  }
  return absl::StrCat("$'", Printable(absl::StrReplaceAll(word, {{"\\", "\\\\"}, {"'", "\\'"}})),
                      "'");
}

std::string Plural(uint64_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace profvet
