// Property: a file-name pattern expands as a plain model says, and never overruns its buffer.
// Numbers are read as libc reads them.

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/md5.h"
#include "fuzz/harness/target.h"
#include "runtime/core/pattern.h"
#include "runtime/core/text.h"

namespace profvet::fuzz::runtime_pattern {
namespace {

constexpr uint32_t kPid = 4000000123;
const std::vector<std::string> kPieces = {
    "%p", "%h", "%t", "%b", "%m", "%c", "%0m", "%12m",    "%99999999999m",
    "%",  "%%", "%7", "m",  "/",  "a",  ".",   ".profraw"};

struct Expected {
  std::string name;
  int pools = 0;
  int continuous = 0;
  bool needs_context = false;  // %t or %b.
};

Expected Model(const std::string& pattern) {
  Expected result;
  bool any_known = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%') {
      result.name += pattern[i];
      continue;
    }
    const char letter = pattern[++i];
    const size_t digits_end = std::min(pattern.find_first_not_of("0123456789", i), pattern.size());
    const size_t simple = absl::string_view("phtbc").find(letter);
    if (pattern[digits_end] == 'm') {
      const uint64_t size =
          ParseDecimal("0" + pattern.substr(i, digits_end - i)).value_or(UINT64_MAX);
      absl::StrAppend(&result.name, "77_", kPid % std::clamp<uint64_t>(size, 1, UINT32_MAX));
      ++result.pools;
      i = digits_end;
    } else if (simple != absl::string_view::npos) {
      result.name += std::array{"4000000123", "ho%pst", "/tm%p/", "0aff", ""}[simple];
      result.continuous += letter == 'c' ? 1 : 0;
      result.needs_context |= letter == 't' || letter == 'b';
    } else {
      continue;
    }
    any_known = true;
  }
  if (!any_known) result.name = pattern;
  return result;
}

void CheckNameBeside(const std::string& path) {
  std::vector<char> out(path.size() + 3);
  Require(!runtime::NameBeside(path.c_str(), "12", out), "a name that does not fit is refused");
  Require(runtime::NameBeside(path.c_str(), "1", out), "a name that fits is made");
  const size_t dot = path.find_last_of("./");
  const size_t place = dot != std::string::npos && path[dot] == '.' ? dot : path.size();
  RequireSame(out.data(), std::string(path).insert(place, ".1"), "the tag goes before the suffix");
}

void CheckNumber(Random random) {
  const bool is_hex = random.OneIn(2);
  const std::string digits = random.String(random.Between(1, 15), "0189aAfFgG/:@`");
  const std::string text = (is_hex ? random.Pick({"0x", "0X"}) : "") + digits;
  char* end = nullptr;
  const uint64_t number = strtoull(digits.c_str(), &end, is_hex ? 16 : 10);
  const char* place = text.c_str();
  Require(runtime::ReadNumber(place) == number && Bytes(place) == end, "a number is libc's");
}

void Check(Bytes input) {
  CheckNumber(Random(Md5Hash(input)));
  const std::string pattern(input.substr(0, input.find('\0')));
  const Expected expected = Model(pattern);
  for (const bool has_context : {true, false}) {
    for (const size_t room : {expected.name.size() + 1, expected.name.size(), size_t{1}}) {
      std::vector<char> out(std::max<size_t>(room, 1));
      const runtime::Expansion result =
          runtime::ExpandPattern(pattern.c_str(),
                                 {kPid, 77, "ho%pst", has_context ? "/tm%p" : nullptr,
                                  runtime::View("\x0a\xff", has_context ? 2 : 0)},
                                 out);
      const bool usable = expected.pools <= 1 && expected.continuous <= 1 &&
                          (has_context || !expected.needs_context) &&
                          expected.name.size() < out.size();
      Require((result.problem == nullptr) == usable, "just the unusable patterns are refused");
      if (!usable) continue;
      RequireSame(out.data(), expected.name, "the name is the model's");
      Require((result.pool_size != 0) == (expected.pools != 0), "%m asks for merging");
      Require(result.continuous == (expected.continuous != 0), "%c asks for continuous mode");
    }
  }
  CheckNameBeside(pattern);
}

std::string GeneratePattern(Random& random) {
  std::string pattern;
  for (uint64_t left = random.Below(7); left > 0; --left) pattern += random.Pick(kPieces);
  return pattern;
}

const Registration kTarget({
    .name = "runtime_pattern",
    .covers = "lib/runtime/core/(pattern|text)",
    .run = Check,
    .generate = GeneratePattern,
    .dictionary = kPieces,
    .largest_input = 64,
});

}  // namespace
}  // namespace profvet::fuzz::runtime_pattern
