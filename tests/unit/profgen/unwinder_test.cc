#include "sample/profgen/unwinder.h"

#include <gmock/gmock.h>

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace profvet::sample::profgen {
namespace {

// From address 100, a letter for each byte: `c` is a call, `r` a return, `j` a jump, `p` a
// prologue,
// `-` the inside of an instruction, and a space is no code. Address 900 is in a library.
class LetterCode final : public Code {
 public:
  program::AddressRange extent() const override { return {100, kLetters.size()}; }
  Point At(uint64_t address) const override {
    using enum program::InstructionKind;
    const char letter = kLetters.at(address - 100);
    if (letter == ' ' || letter == '-') return {.in_code = letter == '-'};
    const auto kind = letter == 'c'   ? kCall
                      : letter == 'r' ? kReturn
                      : letter == 'j' ? kJump
                                      : kOther;
    return {true, true, kind, address > 100 && kLetters[address - 101] == 'c' ? address - 1 : 0};
  }
  bool FallsThrough(uint64_t start, uint64_t end) const override {
    return start <= end && kLetters.find_first_of("crj", start - 100) >= end - 100;
  }
  bool InPrologueOrEpilogue(uint64_t address) const override {
    return kLetters.at(address - 100) == 'p';
  }

 private:
  static constexpr Bytes kLetters = ".c.c.r-p ..c.j.r";
};

// Each range and branch after the calls of its context.
std::string CountsIn(const Unwound& unwound) {
  std::multiset<std::string> entries;
  std::vector<uint64_t> calls;
  for (const auto* list : {&unwound.ranges, &unwound.branches}) {
    for (const auto& [stack, it] : *list) {
      unwound.CallsOf(stack, calls);
      entries.insert(absl::StrCat("[", absl::StrJoin(calls, " "), "] ", it.from,
                                  list == &unwound.ranges ? "-" : ">", it.to,
                                  it.count == 1 ? "" : absl::StrCat(":", it.count)));
    }
  }
  return absl::StrJoin(entries, ", ");
}

TEST(Unwinding, FollowsTheStackIntoLibrariesAndBack) {
  struct Case {
    std::vector<uint64_t> stack;
    std::vector<Branch> branches;
    std::string counts;
  };
  const std::string before_call = "[101] 110-111, [101] 113>110";
  const Case cases[] = {
      {{110, 112, 102}, {{113, 110}}, "[101 111] 113>110"},
      {{110, 102, 900, 901}, {{113, 110}}, "[101] 113>110"},
      {{110, 112, 900, 901, 102}, {{113, 110}}, "[111] 113>110"},
      {{110, 112, 109, 102}, {{113, 110}}, "[111] 113>110"},  // No call returns to 109.
      {{110, 102}, {{101, 110}}, "[] 101>110"},
      {{110, 104}, {{101, 110}}, "[103] 101>110"},  // The call has no frame yet.
      {{102}, {{115, 102}, {113, 114}}, "[101] 113>114, [101] 114-115, [101] 115>102"},
      {{109, 104}, {{115, 109}, {113, 114}}, "[] 113>114, [] 114-115, [] 115>109"},
      // The sample is taken in the library, at any depth.
      {{900, 112, 102}, {{111, 900}, {113, 110}}, before_call},
      {{900, 901, 112, 102}, {{901, 900}, {111, 901}, {113, 110}}, before_call},
      {{900, 901, 902, 112, 102}, {{106, 108}, {111, 902}, {113, 110}}, before_call},
      // The library calls back, or has returned.
      {{110, 900, 901, 112, 102}, {{900, 110}, {111, 901}, {113, 110}}, before_call + ", [] 1>110"},
      {{112, 102}, {{900, 112}, {111, 900}, {113, 110}}, before_call + ", [] 1>112"},
      // No range passes a call, and after one that does, not even a return gives a context.
      {{110, 102}, {{113, 110}, {115, 110}, {115, 102}}, "[101] 113>110, [] 115>102, [] 115>110"},
  };
  const LetterCode code;
  Unwinder unwinder(code, StackUse::kContexts);
  const size_t idle = unwinder.size();
  for (const auto& [stack, branches, counts] : cases) {
    EXPECT_EQ(unwinder.Add({.stack = stack, .branches = branches}, 0), Fate::kUsed);
    EXPECT_GT(unwinder.size(), idle);
    EXPECT_EQ(CountsIn(unwinder.Take()), counts) << absl::StrJoin(stack, " ");
    EXPECT_EQ(unwinder.size(), idle);
  }
}

TEST(Unwinding, DistrustsAStackUnlessTheScriptHasNone) {
  const LetterCode code;
  for (const StackUse use : {StackUse::kNone, StackUse::kOnlyToFilter, StackUse::kContexts}) {
    Unwinder unwinder(code, use);
    const bool flat = use == StackUse::kNone;
    EXPECT_EQ(unwinder.Add({.stack = {5110, 5102}, .branches = {{5115, 5100}}}, 5000), Fate::kUsed);
    EXPECT_EQ(CountsIn(unwinder.Take()), "[] 115>100");
    EXPECT_EQ(unwinder.Add({.branches = {{113, 110}}}, 0), flat ? Fate::kUsed : Fate::kNoStack);
    EXPECT_EQ(unwinder.Add({.stack = {107, 102}, .branches = {{113, 110}}}, 0),
              flat ? Fate::kUsed : Fate::kPrologueOrEpilogue);
    EXPECT_EQ(unwinder.Add({.stack = {110}, .branches = {{99, 116}, {106, 108}}}, 0),
              Fate::kOutsideProgram);
  }
}

TEST(Unwinding, CountsTheBranchesAndRangesThatDoNotFitTheCode) {
  const LetterCode code;
  Unwinder unwinder(code, StackUse::kNone);
  unwinder.Add({.repeats = 1, .branches = {{113, 110}, {113, 112}}}, 0);
  unwinder.Add({.repeats = 10, .branches = {{112, 110}, {113, 114}}}, 0);  // It runs backwards.
  unwinder.Add({.repeats = 100, .branches = {{106, 110}}}, 0);
  unwinder.Add({.repeats = 1000, .branches = {{108, 110}, {900, 100}}}, 0);
  EXPECT_EQ(unwinder.Take().fit, (Fit{122, 110, 1011, 1010}));
  for (int i = 0; i < 2; ++i) unwinder.Add({.repeats = 1ULL << 63, .branches = {{113, 110}}}, 0);
  EXPECT_EQ(CountsIn(unwinder.Take()), absl::StrCat("[] 113>110:", UINT64_MAX));
}

}  // namespace
}  // namespace profvet::sample::profgen
