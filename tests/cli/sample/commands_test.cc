#include <gmock/gmock.h>

#include "tests/support/workspace.h"

namespace profvet {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class SampleCommands : public testing::Test, public Workspace {
 protected:
  // `cs` has contexts, and `md5` is the same with GUIDs.
  SampleCommands() {
    Must(R"(cp "$SOURCE"/corpus/sample/contexts.txt cs; cp "$SOURCE"/corpus/sample/nested.txt nested
            profvet merge --sample --use-md5 cs -o md5)");
  }

  // Standard error of a script that must end with `status`.
  std::string Errors(const std::string& script, int status) const {
    const Outcome outcome = Workspace::Run(script);
    EXPECT_EQ(outcome.status, status) << script << "\n" << outcome;
    return outcome.err;
  }
};

TEST_F(SampleCommands, NamedAndMd5InputsMergeIntoOneFunction) {
  Must("profvet merge --sample --use-md5 nested -o hashed");
  EXPECT_EQ(Must("profvet merge --sample --text hashed nested"),
            Must("profvet merge --sample --text --weighted-input=2,nested"));
  EXPECT_EQ(Must("profvet merge --sample --text --names-from cs md5"),
            Must("profvet merge --sample --text cs"));
}

TEST_F(SampleCommands, EveryEncodingGivesTheSameHexTextAndSaysWhoReadsIt) {
  EXPECT_THAT(Errors("profvet merge --sample --text --use-md5 cs -o hex", 0),
              HasSubstr("no released compiler reads text with hex GUIDs"));
  Must(R"(profvet merge --sample cs -o named
          for input in named md5 hex; do profvet merge --sample --text --use-md5 $input | cmp - hex; done
          profvet merge --sample hex | cmp - md5)");
}

TEST_F(SampleCommands, AChecksumConflictKeepsTheHeavierAndNamesTheFiles) {
  Write("a", "f:5:0\n !CFGChecksum: 1\n");
  Write("b", "f:4:0\n !CFGChecksum: 2\n");
  Write("c", "f:4:0\n !CFGChecksum: 2\n");
  Write("d", "f:1:0\n !CFGChecksum: 0\n !Attributes: 1\n");
  EXPECT_THAT(
      Errors("cat a | profvet merge --sample --text - b c d -o out", 0),
      HasSubstr("f: kept checksum 2 (from b, c) and dropped 5 samples with checksum 1 (from -)"));
  EXPECT_EQ(Read("out"), "f:9:0\n !CFGChecksum: 2\n !Attributes: 1\n");
}

TEST_F(SampleCommands, AnOverflowSaturatesAndNamesTheCounterAndTheFiles) {
  Write("a", "f:1:0\n 3: g:1\n  4.1: 1\n");
  Write("b", "f:1:0\n 3: g:1\n  4.1: 18446744073709551615\n");
  EXPECT_THAT(Errors("profvet merge --sample --text a b nested -o out", 0),
              HasSubstr("f:3 @ g: line 4.1 overflowed (from b, a)"));
  EXPECT_THAT(Read("out"), HasSubstr("4.1: 18446744073709551615"));
  EXPECT_THAT(Errors("profvet merge --sample --text b", 0), Not(HasSubstr("overflow")));
}

TEST_F(SampleCommands, EveryBadInputIsListedAndAddsNothing) {
  Must("head -c 400 md5 > cut; (cat cs; echo ' 9: x') > typo; : > empty");
  EXPECT_THAT(
      Errors("profvet merge --sample cs cut typo empty -o out", 1),
      AllOf(HasSubstr("cut: byte 400: ends at byte 400"), HasSubstr("typo: line 12: expected"),
            HasSubstr("empty: the file is empty"), HasSubstr("wrote nothing: 2 invalid")));
  EXPECT_FALSE(Exists("out"));
  EXPECT_THAT(Errors("profvet merge --sample --failure-mode=all cs cut typo empty -o out", 0),
              HasSubstr("merged 1 of 4 inputs; 1 empty; 2 invalid"));
  Must("profvet merge --sample cs | cmp - out");
}

TEST_F(SampleCommands, MistakesAreRefusedWithTheirCause) {
  const std::pair<const char*, const char*> cases[] = {
      {"merge --sample cs nested", "with contexts (cs) and without (nested)"},
      {"overlap --sample nested cs", "with contexts (cs) to one without (nested)"},
      {"merge --sample --binary cs", "cannot hold contexts"},
      {"merge --sample --split-layout cs", "cannot hold contexts"},
      {"merge --sample --gcc nested", "--gcc is not supported"},
      {"merge --sample --text --binary cs", "cannot hold contexts"},
      {"merge --sample --function='(' cs", "not a regular expression"},
      {"merge --sample --output-size-limit=9 cs", "no profile fits in 9 bytes"},
      {"merge --sample -r cs nested", "cs: line 1: expected OLD_NAME NEW_NAME"},
      {"show --sample --debug-info=x cs", "does not apply to sample profiles"},
      {"show --sample /dev/null", "error: /dev/null: the file is empty"},
      {"show --sample /bin/sh", "not a sample profile"}};
  for (const auto& [words, cause] : cases) {
    EXPECT_THAT(Errors(std::string("profvet ") + words, 1), HasSubstr(cause));
  }
}

TEST_F(SampleCommands, WhatIsLeftOutIsSaid) {
  Write("rich", "f:1:0\n 1: 1\n 1: vtables A:1\n !Attributes: 1\n");
  Write("symbols",
        "\xef\xbb\xbf"
        "b\r\n a \r\n");
  EXPECT_THAT(Errors("profvet merge --sample --binary --prof-sym-list symbols --use-md5 rich", 0),
              AllOf(HasSubstr("the vtable counts"), HasSubstr("the attributes"),
                    HasSubstr("the symbol list"), HasSubstr("--use-md5 has no effect")));
  Must("profvet merge --sample --prof-sym-list symbols nested -o listed");
  EXPECT_THAT(Must("profvet merge --sample listed | profvet show --sample --show-prof-sym-list -"),
              testing::EndsWith("====\na\nb\n"));
  Must(
      "profvet merge --sample --drop-profile-symbol-list listed | cmp - <(profvet merge --sample "
      "nested)");
}

TEST_F(SampleCommands, FiltersAndRemappingWorkOnGuids) {
  Write("map", "foo renamed\n");
  EXPECT_EQ(
      Must("profvet merge --sample --text --function=foo --no-function=main -r /dev/null md5"),
      "[6699318081062747564]:5:1\n 1: 5\n");
  EXPECT_EQ(Must("profvet merge --sample --text -r map --names-from cs --function='bar$' md5"),
            "[main:3 @ renamed:1 @ bar]:50:20\n 1: 50\n !Attributes: 1\n");
  EXPECT_EQ(Must("profvet contexts -r map --only renamed --names-from cs --context renamed md5"),
            "renamed  total 5, head 1\n");
}

TEST_F(SampleCommands, ShowFindsAFunctionsContexts) {
  EXPECT_EQ(
      Must("profvet show --sample --function=foo cs | grep Function:"),
      "Function: main:3 @ foo: 500, 30, 2 sampled lines\nFunction: foo: 5, 1, 1 sampled lines\n");
  EXPECT_EQ(Must("profvet show --sample --function='main:3 @ foo' md5 | grep -c Function:"), "1\n");
}

TEST_F(SampleCommands, ContextsShowsTheTrie) {
  EXPECT_EQ(Must("profvet contexts cs"),
            "main  total 100, head 1\n"
            "  3: foo  total 500, head 30\n"
            "    1: bar  total 50, head 20, was inlined\n"
            "foo  total 5, head 1\n");
  EXPECT_EQ(Must("profvet contexts --function foo.llvm.123 cs"),
            "       total   share         head  context\n"
            "         500  99.01%           30  main:3 @ foo\n"
            "           5   0.99%            1  foo\n");
  EXPECT_EQ(Must("profvet contexts --order --profile-summary-cold-count=0 cs"), "main\nfoo\nbar\n");
  EXPECT_EQ(Must("profvet contexts --order --profile-summary-cold-count=0 nested"),
            "main\nfoo\nbar\n");
  EXPECT_THAT(Must("profvet contexts --call-graph cs"),
              HasSubstr(R"("0xdb956436e78dd5fa" -> "0x5cf8c24cdb18bdac" [label="30"])"));
  EXPECT_EQ(Must("profvet contexts --json --only bar md5 | jq -c '.contexts[] | [.guid, .total]'"),
            "[\"0xe413754a191db537\",50]\n");
  EXPECT_THAT(Errors("profvet contexts nested", 2), HasSubstr("no calling contexts"));
  EXPECT_THAT(Errors("profvet contexts --context 'main:4 @ foo' cs", 2), HasSubstr("no context"));
  EXPECT_THAT(Errors("profvet contexts --context ':4 @ foo' cs", 2),
              HasSubstr("--context: a frame"));
}

TEST_F(SampleCommands, ContextsNeverReplacesAnInput) {
  const std::string before = Read("cs");
  for (const std::string words : {"cs", "--base cs", "--names-from cs md5"}) {
    EXPECT_THAT(Errors("profvet contexts -o ./cs " + words, 2), HasSubstr("one of the inputs"));
  }
  EXPECT_EQ(Read("cs"), before);
}

TEST_F(SampleCommands, ContextsGivesTheSameForNamedAndMd5Input) {
  EXPECT_EQ(Must("profvet contexts --base --text cs | grep '^\\['"),
            "[foo]:505:31\n[main]:100:1\n[bar]:50:20\n");
  Must(R"(for mode in '' --function=foo --call-graph --order --base --preinline --replay; do
            profvet contexts $mode --use-md5 cs -o a; profvet contexts $mode --use-md5 md5 -o b; cmp a b
            profvet contexts $mode cs -o a; profvet contexts $mode --names-from cs md5 -o b; cmp a b
          done)");
}

TEST_F(SampleCommands, NamesStayTextInTerminalsAndDot) {
  Write("odd", "[a\"];\\\x1b[2J:1 @ b]:1:0\n");
  EXPECT_THAT(Must("profvet contexts --call-graph odd"),
              HasSubstr(R"([label="a\"];\\\\x1b[2J"];)"));
  EXPECT_THAT(
      Must("profvet contexts odd; profvet show --sample --topn=1 odd; profvet explain --all odd"),
      Not(HasSubstr("\x1b")));
}

TEST_F(SampleCommands, ATerminalGetsEscapedTextAndNoBinaryProfile) {
  Write("odd", "[a\x1b[2J]:1:0\n");
  EXPECT_EQ(Must("profvet merge --sample --text odd"), Read("odd"));
  for (const std::string command : {"merge --sample", "contexts --base"}) {
    const std::string on_terminal = "TERM=dumb script -qec 'profvet " + command + " odd";
    EXPECT_THAT(Must(on_terminal + " --text' /dev/null"), HasSubstr(R"([a\x1b[2J]:1:0)"));
    EXPECT_THAT(Workspace::Run(on_terminal + "' /dev/null").out, HasSubstr("to a terminal"));
  }
}

TEST_F(SampleCommands, TheListOfInputsCanBeReadBack) {
  Write("latin\xe9", "f:1:0\n");
  EXPECT_EQ(Must("profvet merge --sample --dump-input-file-list --weighted-input=2,$(echo latin*) |"
                 " profvet merge --sample --text -f -"),
            "f:2:0\n");
}

TEST_F(SampleCommands, CheckDiffAndBlameKnowSampleProfiles) {
  Must("profvet check cs md5 nested; profvet diff cs md5; sed 's/ 2: 100/ 4: 7/' cs > other");
  const Outcome diff = Workspace::Run("profvet diff md5 other");
  EXPECT_EQ(diff.status, 1);
  EXPECT_THAT(diff.out, AllOf(HasSubstr("main:3 @ foo"), HasSubstr("line 2"), HasSubstr("line 4")));
  EXPECT_THAT(
      Must("profvet blame --function foo cs other"),
      AllOf(HasSubstr("foo, in main:3 @ foo: in 2 of 2"), HasSubstr("line 1 calls bar: total 40")));
  EXPECT_THAT(Must("profvet rules"), HasSubstr("sample-key-collision"));
}

TEST_F(SampleCommands, ExplainMapsFieldsAndGoesOnAfterDamage) {
  EXPECT_THAT(Must("profvet explain --function bar md5"),
              AllOf(HasSubstr("total samples = 50"), Not(HasSubstr("500"))));
  const Outcome outcome =
      Workspace::Run(R"(printf '\xff\xff\x7f' | dd of=md5 bs=1 seek=247 conv=notrunc
                                 profvet explain --all md5)");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("!!"), HasSubstr("the function profiles")));
}

// Removing bytes knows no format, costs hundreds of runs, and is tested in tests/unit/reduce.
TEST_F(SampleCommands, ReduceShrinksByStructure) {
  Write("fails", "! profvet show --sample \"$1\" | grep -q 'calls: 16434608426314478903'\n");
  Must(
      "profvet merge --sample --use-md5 --compress-all-sections cs -o packed\n"
      "profvet reduce --structure-only packed -o small -- bash fails {}");
  EXPECT_EQ(Must("profvet merge --sample --text --names-from cs small"),
            "[foo]:500:30\n 1: 400 bar:20\n");
  EXPECT_THAT(Must("profvet show --sample --show-sec-info-only small"),
              HasSubstr("{compressed,fixlenmd5}"));
}

}  // namespace
}  // namespace profvet
