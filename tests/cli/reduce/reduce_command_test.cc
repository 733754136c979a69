#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_cat.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_segment.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "instr/io/rules.h"
#include "instr/io/text_writer.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr uint64_t kBadCount = uint64_t{1} << 60;

// Each function calls the first one.
instr::Profile ManyFunctions(int count) {
  instr::Profile profile{.flags = format::kIrLevel, .binary_ids = {"12345678"}};
  for (int i = 0; i < count; ++i) {
    instr::Record& record = profile.records.emplace_back(
        instr::Record{instr::Name(absl::StrCat("function_", i, "_")), 9, {1, 2, 3, 4, 5}});
    record.sites[format::kCallTarget] = {{{profile.records[0].name.ref(), 5}}, {}};
  }
  return profile;
}

class Reduce : public testing::Test, protected Workspace {
 protected:
  using Workspace::Run;

  instr::Profile ReadOutput() const { return profvet::Must(instr::ReadProfile(Read("out"))); }
};

TEST_F(Reduce, CutsARawFileToTheCounterThatLlvmRefuses) {
  instr::Profile profile = ManyFunctions(500);
  const std::string good = profvet::Must(instr::WriteRaw(profile, {.compress_names = true}));
  profile.records[321].counters[3] = kBadCount;
  Write("in.profraw", good + profvet::Must(instr::WriteRaw(profile)) + good);
  Must("profvet reduce in.profraw -o out --structure-only -- llvm-profdata-22 merge {} -o merged");
  const instr::Profile small = ReadOutput();
  ASSERT_EQ(small.records.size(), 1);
  EXPECT_THAT(small.records[0].counters, ElementsAre(kBadCount));
  EXPECT_TRUE(small.records[0].sites[format::kCallTarget].empty());
  EXPECT_TRUE(small.binary_ids.empty());
}

TEST_F(Reduce, KeepsTheDamageOfAFileThatNoReaderAccepts) {
  for (const instr::RawFormat raw : {instr::RawFormat{}, {7, 4, std::endian::big}}) {
    std::string file = profvet::Must(instr::WriteRaw(ManyFunctions(300), raw));
    const auto segment = profvet::Must(instr::RawSegment::Open(file));
    file[segment.RecordOffset(123) + segment.record_fields().counter_ptr + 1] ^= 0x40;
    Write("in.profraw", file);
    Must("profvet reduce in.profraw -o out --structure-only -- profvet merge {} -o merged");
    const Result<instr::Profile> small = instr::ReadProfile(Read("out"));
    ASSERT_FALSE(small.ok());
    EXPECT_EQ(small.finding().rule, &instr::kPointerOutOfRange);
    EXPECT_EQ(small.finding().function, "function_123_");
    EXPECT_LT(Read("out").size(), 300);
  }
}

TEST_F(Reduce, KeepsTheEncodingAndVersion) {
  instr::Profile profile = ManyFunctions(40);
  profile.records[7].counters[2] = 4242;
  for (const uint32_t version : {0, 9}) {
    Write("in", profvet::Must(version == 0 ? instr::WriteText(profile)
                                           : instr::WriteIndexed(profile, version)));
    Must(
        "profvet reduce in -o out --structure-only --match 4242 -- "
        "profvet show --all-functions --counts {}");
    EXPECT_EQ(ReadOutput().origin.version, version);
    ASSERT_EQ(ReadOutput().records.size(), 1);
    EXPECT_THAT(ReadOutput().records[0].counters, ElementsAre(4242));
  }
}

TEST_F(Reduce, DoesNotSlipIntoAnotherFailure) {
  Write("in", "hay\nneedle\nhay\n");
  Write("tool", "grep -q needle \"$1\" && echo 'error: sharp' || echo 'error: blunt'; exit 1");
  Must("profvet reduce in -o out -- sh tool {}");
  EXPECT_EQ(Read("out"), "needle");
  EXPECT_EQ(Read("in"), "hay\nneedle\nhay\n");
}

TEST_F(Reduce, KeepsASignalAndTreatsTheNameAsText) {
  Write("$(touch x) {}.c", "axb");
  Write("tool", "case $1 in *.c) ! grep -q x \"$1\" || kill -SEGV $$;; esac");
  EXPECT_THAT(Run("profvet reduce ./*.c -o out -- sh tool {}").err, HasSubstr("signal 11"));
  EXPECT_EQ(Read("out"), "x");
  EXPECT_FALSE(Exists("x"));
}

TEST_F(Reduce, KeepsAHang) {
  Write("in", "x");
  const Outcome outcome =
      Run("profvet reduce in -o out --timeout 1 -- sh -c 'test ! -s {} || sleep 99'");
  EXPECT_THAT(outcome.err, HasSubstr("keeping a timeout"));
  EXPECT_EQ(outcome.status, 0);
}

TEST_F(Reduce, WritesTheSmallestSoFarWhenInterruptedAndLeavesNoScratchFiles) {
  Write("in", "a\nb\nc\nneedle\n");
  Write("tool", "echo >>runs; [ $(wc -l <runs) -lt 6 ] || kill -TERM $PPID; ! grep -q needle $1");
  const Outcome outcome =
      Run("mkdir tmp; TMPDIR=$PWD/tmp profvet reduce in -o out -- sh tool {}; rmdir tmp");
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("stopped early"));
  EXPECT_THAT(Read("out"), HasSubstr("needle"));
}

TEST_F(Reduce, AnIgnoredHangupStaysIgnored) {
  Write("in", "axb");
  Write("tool", "kill -HUP $PPID; ! grep -q x $1");
  Must("nohup profvet reduce in -o out -- sh tool {}");
  EXPECT_EQ(Read("out"), "x");
}

TEST_F(Reduce, SaysWhyItCannotStartAndWritesNothing) {
  Write("in", "content");
  Write("flaky", "test -e seen && exit 3; touch seen; exit 4");
  for (const auto& [arguments, complaint] :
       std::initializer_list<std::pair<std::string, std::string>>{
           {"in -o out -- true {}", "the command succeeds"},
           {"in -o out -- false", "does not name the file"},
           {"in -o out -- ./absent {}", "cannot run"},
           {"in -o out -- sh flaky {}", "same way twice"},
           {"in -o out --match zzz -- false {}", "does not print 'zzz'"},
           {"absent -o out -- false {}", "cannot open"},
           {"in -o ./in -- false {}", "the output is one of the inputs"},
           {"in -- false {}", "-o OUT"}}) {
    const Outcome outcome = Run("profvet reduce " + arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(complaint));
    EXPECT_FALSE(Exists("out"));
  }
}

}  // namespace
}  // namespace profvet
