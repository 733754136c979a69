#include "debugtools/options/options.h"

#include <gmock/gmock.h>

#include <map>
#include <type_traits>

#include "debugtools/options/response_file.h"
#include "os/input_list.h"
#include "tests/support/results.h"

namespace profvet {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr Option kOutput{"output", "FILE", "", "o"};
constexpr Option kThreads{"num-threads", "N", "", "j"};
constexpr Option kSparse{"sparse"};
constexpr Option kMemProf{.name = "memprof", .help = "heap profiles", .support = Support::kRefused};

// A name in quotes, which could be mistyped, is no option.
static_assert(!std::is_convertible_v<const char*, Option>);

Result<Arguments> ParseWords(const std::vector<std::string>& words) {
  return Arguments::Parse({kOutput, kThreads, kSparse, kMemProf}, words);
}

TEST(Options, TakeEverySpellingOfAValue) {
  for (const auto& words : std::vector<std::vector<std::string>>{
           {"-o", "x"}, {"-o=x"}, {"--o", "x"}, {"-output", "x"}, {"-output=x"}, {"--output=x"}}) {
    EXPECT_EQ(Must(ParseWords(words)).Value(kOutput), "x") << words[0];
  }
  EXPECT_EQ(Must(Must(ParseWords({"-j2"})).Number(kThreads, 0)), 2U);
}

TEST(Options, SwitchesTakeAnOptionalTruthValue) {
  EXPECT_TRUE(Must(ParseWords({"-sparse=TRUE"})).Flag(kSparse));
  EXPECT_FALSE(Must(ParseWords({"-sparse", "--sparse=0"})).Flag(kSparse));
  EXPECT_THAT(Complaint(ParseWords({"-sparse=maybe"})), HasSubstr("true or false"));
}

TEST(Options, MayFollowInputsUntilTwoDashes) {
  const Arguments arguments = Must(ParseWords({"a", "-sparse", "-", "--", "-o"}));
  EXPECT_TRUE(arguments.Flag(kSparse));
  EXPECT_THAT(arguments.Paths(), ElementsAre("a", "-", "-o"));
}

TEST(Options, MistakesAreNamed) {
  EXPECT_THAT(Complaint(ParseWords({"--spars"})), HasSubstr("did you mean --sparse?"));
  EXPECT_THAT(Complaint(ParseWords({"-o"})), HasSubstr("-o needs a value"));
  EXPECT_THAT(Complaint(ParseWords({"-memprof"})), HasSubstr("not supported: heap profiles"));
  EXPECT_THAT(Complaint(Must(ParseWords({"-j=-1"})).Number(kThreads, 0)),
              HasSubstr("whole number"));
}

Result<std::vector<std::string>> ExpandFrom(std::map<std::string, std::string> files,
                                            const std::vector<std::string>& words) {
  return ExpandResponseFiles(
      words, [&](const std::string& path) { return Result<std::string>(files[path]); });
}

TEST(ResponseFiles, NestQuoteAndStopAtTwoDashes) {
  EXPECT_THAT(Must(ExpandFrom({{"a", "\xef\xbb\xbf-o 'x y'\r\n@b"}, {"b", R"(p\ q "")"}},
                              {"@a", "--", "@b"})),
              ElementsAre("-o", "x y", "p q", "", "--", "@b"));
}

TEST(ResponseFiles, ACycleOrAnOpenQuoteIsRefused) {
  EXPECT_THAT(Complaint(ExpandFrom({{"a", "@a @a"}}, {"@a"})), HasSubstr("limit-exceeded"));
  EXPECT_THAT(Complaint(ExpandFrom({{"a", "x\n'y"}}, {"@a"})), HasSubstr("a: line 2: a quote"));
}

TEST(InputLists, ReadAsPeopleSaveThem) {
  EXPECT_THAT(Must(ParseInputList("\xef\xbb\xbf# runs\r\n a.profraw \r\n\r\n3, b,c")),
              ElementsAre(WeightedInput{"a.profraw", 1}, WeightedInput{"b,c", 3}));
}

TEST(InputLists, MistakesNameTheLineAndTheCause) {
  EXPECT_THAT(Complaint(ParseInputList("a\n0,b\n")), HasSubstr("line 2: expected WEIGHT,FILE"));
  EXPECT_THAT(Complaint(ParseInputList(Bytes("\xff\xfe"
                                             "a\0",
                                             4))),
              HasSubstr("UTF-16"));
  EXPECT_THAT(Complaint(ParseInputList("a\rb\r")), HasSubstr("carriage return"));
}

}  // namespace
}  // namespace profvet
