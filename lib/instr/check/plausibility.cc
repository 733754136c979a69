#include "instr/check/plausibility.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "instr/check/rules.h"

namespace profvet::check {
namespace {

// One core at full speed needs about an hour for this many increments of one counter.
constexpr uint64_t kLongRunCount = uint64_t{1} << 44;
constexpr double kIncrementsPerSecond = 5e9;
// A count is believed if it is within this factor of one that is.
constexpr uint64_t kLargestStep = 16;

struct Verdict {
  const Rule* rule;
  std::string evidence;
};

// A counter goes on counting after it is overwritten, so every test ignores the lowest bits.

std::optional<Verdict> AsPoison(uint64_t value) {
  constexpr uint32_t kPatterns[] = {0xdeadbeef, 0xbaadf00d, 0xdeadc0de, 0xfeeefeee, 0xcafebabe,
                                    0xfeedface, 0xa5a5a5a5, 0xaaaaaaaa, 0xabababab, 0xbebebebe,
                                    0xcccccccc, 0xcdcdcdcd, 0xdddddddd, 0xfdfdfdfd, 0x5a5a5a5a};
  const uint32_t high = value >> 32;
  const uint32_t low = value;
  for (const uint32_t pattern : kPatterns) {
    if (high == pattern || (high == 0 && low - pattern < 256)) {
      return Verdict{&kCounterPoison, absl::StrFormat("holds the fill pattern %#x", pattern)};
    }
  }
  const uint8_t byte = value >> 56;
  if (byte == 0 || byte == 0xff || (value ^ byte * 0x0101010101010101U) >> 24 != 0) return {};
  return Verdict{&kCounterPoison, absl::StrFormat("repeats the byte 0x%02x", byte)};
}

std::optional<Verdict> AsText(uint64_t value) {
  std::string text;
  for (; value != 0; value >>= 8) text.push_back(static_cast<char>(value));
  const auto printable = [](char c) { return absl::ascii_isprint(c) || c == '\n' || c == '\t'; };
  if (text.size() < 6 || !std::all_of(text.begin() + 1, text.end(), printable)) return {};
  std::ranges::replace_if(text, [](char c) { return !absl::ascii_isprint(c); }, '.');
  return Verdict{&kCounterText, absl::StrCat("reads as the text \"", text, "\"")};
}

std::optional<Verdict> AsAddress(uint64_t value) {
  struct Region {
    uint64_t first, last;  // Bits 32 and up.
    const char* holds;
  };
  constexpr Region kRegions[] = {
      {0x5000, 0x65ff, "x86-64 Linux maps programs and their heaps"},
      {0x7000, 0x7fff, "x86-64 Linux maps stacks and shared libraries"},
      {0xaaaa, 0xc0ff, "AArch64 Linux maps programs and their heaps"},
      {0xe000, 0xffff, "AArch64 Linux maps stacks and shared libraries"},
  };
  for (const Region& region : kRegions) {
    if (value >> 32 < region.first || value >> 32 > region.last) continue;
    return Verdict{&kCounterPointer, absl::StrCat("lies where ", region.holds)};
  }
  return {};
}

Verdict AsUnreachable(uint64_t value) {
  const double hours = static_cast<double>(value) / kIncrementsPerSecond / 3600;
  const std::string time = hours < 48      ? absl::StrFormat("%.1f hours", hours)
                           : hours < 17520 ? absl::StrFormat("%.0f days", hours / 24)
                                           : absl::StrFormat("%.0f years", hours / 8760);
  return {&kCounterUnreachable,
          absl::StrCat("would take ", time, " of counting, and no other counter comes near it")};
}

// `believed` is the largest count that has passed.
std::optional<Verdict> JudgeCount(uint64_t value, uint64_t believed) {
  if (value >> 48 == 0xffff) {
    return Verdict{&kCounterNearOverflow, absl::StrCat("is ", -value, " short of 2^64")};
  }
  if (auto poison = AsPoison(value)) return poison;
  if (value <= format::kLargestRawCount && value / kLargestStep <= believed) return {};
  if (value < kLongRunCount) {
    const int bit = std::bit_width(value) - 1;
    const uint64_t rest = value - std::bit_floor(value);
    if (bit < 40 || rest >> 20 != 0) return {};
    return Verdict{&kCounterUnreachable, absl::StrCat("is ", rest, " with bit ", bit, " flipped")};
  }
  // Most addresses start with a byte that is also a letter, so text must be all letters to win.
  auto text = AsText(value);
  const auto address = AsAddress(value);
  const bool letters = (value & 0x6060'6060'6000) == 0x6060'6060'6000;
  if (text && (letters || !address)) return text;
  return address ? address : AsUnreachable(value);
}

}  // namespace

std::vector<Suspicion> FindImplausibleCounters(absl::Span<const uint64_t> counters) {
  std::vector<std::pair<uint64_t, size_t>> large;
  for (size_t i = 0; i < counters.size(); ++i) {
    if (counters[i] >= kLeastSuspectCount) large.emplace_back(counters[i], i);
  }
  std::ranges::sort(large);
  std::vector<Suspicion> suspicions;
  uint64_t believed = kLeastSuspectCount;
  for (const auto& [value, index] : large) {
    if (std::optional<Verdict> verdict = JudgeCount(value, believed)) {
      suspicions.push_back({index, value, verdict->rule, std::move(verdict->evidence)});
    } else {
      believed = value;
    }
  }
  std::ranges::sort(suspicions, {}, &Suspicion::index);
  return suspicions;
}

Finding ToFinding(const Suspicion& suspicion, size_t counter) {
  return {*suspicion.rule, absl::StrFormat("counter %d is suspect: %d (%#x) %s", counter,
                                           suspicion.value, suspicion.value, suspicion.evidence)};
}

}  // namespace profvet::check
