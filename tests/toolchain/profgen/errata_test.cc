// Where profvet profgen differs from llvm-profgen on purpose. docs/profgen.md has a row for each.

#include "tests/toolchain/profgen/fixture.h"

namespace profvet {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class ProfgenErrata : public Profgen {
 protected:
  void SetUp() override {
    Record(std::string(kProbes) + " -fpie -pie");
    // `as PID DIGITS` moves a script to another process, by changing the top of its addresses.
    Write("tools", R"(top=$(sed -n '1s/.*\[0x\(.....\).*/\1/p' flat.perf)
      as() { sed -E "s/(MMAP2?) [0-9]+\/[0-9]+/\1 $1\/$1/; s/(0x|[[:blank:]])$top/\1$2/g"; }
      id=$(llvm-readelf-22 -n app | sed -n 's/.*Build ID: //p')
      with_id() { sed -E "1s/(@ [0-9a-fx]+) [^]]*/\1 <$1>/"; }
    )");
  }

  void Make(const std::string& script) const { Must(". ./tools\n" + script); }

  // Only profvet gets from `changed` what both get from `clean`.
  void ExpectOnlyOursUnchanged(const std::string& clean, const std::string& changed) const {
    const std::string expected = Llvm(clean);
    EXPECT_EQ(Ours(changed), expected) << changed;
    EXPECT_NE(TryLlvm(changed).out, expected) << changed;
  }
};

TEST_F(ProfgenErrata, EachProcessHasItsOwnLoadAddress) {
  Make(R"(for name in flat hybrid; do
      as 1 44441 <$name.perf >one; as 2 44442 <$name.perf >two
      cat one two >$name.apart
      { head -qn 1 one two; tail -qn +2 one two; } >$name.mixed
    done)");
  ExpectOnlyOursUnchanged("--perfscript=flat.apart", "--perfscript=flat.mixed");
  ExpectOnlyOursUnchanged("--perfscript=hybrid.apart", "--perfscript=hybrid.mixed");
  ExpectSame("--perfscript=flat.mixed --pid=1");
}

TEST_F(ProfgenErrata, APidTellsApartProgramsAtOneAddress) {
  Make(R"({ head -n 1 flat.perf | as 1 44441; head -n 1 flat.perf | as 2 44441 | sed 's/app$/other/'
      for pid in 1 2 3; do tail -n +2 flat.perf | as $pid 44441 | sed "s/^/    $pid /"; done
    } >pids.perf
    cat flat.perf flat.perf >twice.perf)");
  // Process 3 has no mapping of its own, as after a fork.
  ExpectOnlyOursUnchanged("--perfscript=twice.perf", "--perfscript=pids.perf");
  EXPECT_EQ(Ours("--perfscript=pids.perf --pid=1"), Llvm(kFlat));
}

TEST_F(ProfgenErrata, ABuildIdCountsForMoreThanAName) {
  Make(R"(with_id "$id" <flat.perf | sed '1s/app$/renamed/' >renamed.perf
    with_id 0123456789abcdef <flat.perf >rebuilt.perf)");
  ExpectOnlyOursUnchanged(kFlat, "--perfscript=renamed.perf");
  EXPECT_EQ(Llvm("--perfscript=rebuilt.perf"), Llvm(kFlat));
  ExpectFailure("--perfscript=rebuilt.perf", "has build ID 0123456789abcdef");
}

TEST_F(ProfgenErrata, SpacingAndMappingsOfDataMakeNoDifference) {
  for (const char* edit :
       {R"(s/$/\r/)", "s/^ 0x/  0x/", "s/^ 0x/0x/", R"(s/  0x/\t0x/g)", "s/$/ /",
        "1s/$/ (deleted)/",
        R"(1{h;s/0x[0-9a-f]*\((.*@\) [0-9a-fx]*\(.*\)r-xp/0x9000\1 0\2r--p/;G})"}) {
    Make(std::string("sed '") + edit + "' hybrid.perf >edited.perf");
    SCOPED_TRACE(edit);
    ExpectOnlyOursUnchanged(kHybrid, "--perfscript=edited.perf");
  }
}

TEST_F(ProfgenErrata, FramesCanBeOffsetsInTheirFiles) {
  Make(R"sh(read -r start offset < <(sed -En '1s/.*\[(0x\w+).*@ (\w+).*/\1 \2/p' hybrid.perf)
    while IFS= read -r line; do
      case $line in
        $'\t'*" $top"*) printf '\t%16x\n' $((0x${line##* } - start + offset)) ;;
        $'\t'*) printf '\t%16x\n' $((0x27249)) ;;
        *) echo "$line" ;;
      esac
    done <hybrid.perf >offsets.perf)sh");
  ExpectOnlyOursUnchanged(std::string(kHybrid) + kBare, std::string("--ps=offsets.perf") + kBare);
}

TEST_F(ProfgenErrata, AScriptCanComeFromAPipe) {
  ExpectOnlyOursUnchanged(kHybrid, "--perfscript=<(cat hybrid.perf)");
  EXPECT_EQ(Ours("--perfscript=- <hybrid.perf"), Ours(kHybrid));
}

TEST_F(ProfgenErrata, UnsymbolizedOutputReadsBackWhole) {
  for (const std::string mode : {"", " --use-dwarf-correlation"}) {
    Write("flat.counts", Llvm(kFlat + mode + " --skip-symbolization"));
    EXPECT_EQ(Ours("--unsymbolized-profile=flat.counts" + mode), Llvm(kFlat + mode));
    Write("hybrid.counts", Llvm(kHybrid + mode + " --skip-symbolization"));
    ExpectOnlyOursUnchanged(kHybrid + mode + kBare, "--up=hybrid.counts" + mode + kBare);
  }
  ExpectFailure("--up=hybrid.counts", "the contexts are of lines, but the program has probes");
  Make("sed -i 3s/-/+/ flat.counts");
  ExpectFailure("--up=flat.counts", "line 3");
}

TEST_F(ProfgenErrata, AnEmptyResultIsAnErrorWithItsCause) {
  Make(
      R"(tail -n +2 flat.perf >unmapped.perf; cp app other; sed '2,$s/ 0x.*//' flat.perf >plain.perf
    mkdir stripped; objcopy --strip-debug app stripped/app)");
  ExpectOnlyWeFail("--perfscript=unmapped.perf", "has no mmap event");
  ExpectOnlyWeFail(std::string(kFlat) + " --pid=1", "pid 1 has no mapping");
  ExpectOnlyWeFail(std::string(kFlat) + " --binary=other", "no mmap event names the program");
  ExpectOnlyWeFail(std::string(kFlat) + " --binary=stripped/app --use-dwarf-correlation",
                   "no debug information");
  ExpectFailure("--perfscript=plain.perf", "no branch records");
  Make(R"(sed -E '2s| (0x[0-9a-f]+)/0x[0-9a-f]+([^ ]*) .*| \1/\1\2|; 2q' flat.perf >single.perf)");
  ExpectFailure("--perfscript=single.perf --use-dwarf-correlation", "two branches in a row");
  Write("old", "kept");
  EXPECT_EQ(Run("profvet profgen --binary=app --perfscript=plain.perf -o old").status, 1);
  EXPECT_EQ(Read("old"), "kept");
}

TEST_F(ProfgenErrata, AnotherBuildIsRemarkedOn) {
  Must(std::string("mkdir new; clang-22 -O1 -g -fpie -pie subject.c -o new/app") + kProbes);
  EXPECT_THAT(TryOurs(std::string(kFlat) + " --binary=new/app").err,
              HasSubstr("where the program has no branch instruction"));
  EXPECT_THAT(TryOurs(kFlat).err, Not(HasSubstr("warning")));
}

TEST_F(ProfgenErrata, ADamagedLineCostsItsOwnSampleAndNoOther) {
  Make("sed 20d flat.perf >without.perf; sed '20s/0x/0y/9' flat.perf >damaged.perf");
  ExpectOnlyOursUnchanged("--perfscript=without.perf", "--perfscript=damaged.perf");
  EXPECT_THAT(TryOurs("--perfscript=damaged.perf").err,
              AllOf(HasSubstr("line 20"), HasSubstr("dropped 1 with a damaged line")));
  // A script that ends within a stack is fatal to LLVM.
  Make(
      R"({ cat hybrid.perf; echo; grep -B 1 '^ 0x' hybrid.perf | sed -n 10,12p | grep -P '^\t'; } >cut.perf)");
  EXPECT_EQ(Ours("--perfscript=cut.perf"), Llvm(kHybrid));
}

TEST_F(ProfgenErrata, GuidsAreWrittenInTextAndKeepTheMarkOfUniqueNames) {
  const std::string options = std::string(kHybrid) + kBare + " --use-md5";
  EXPECT_THAT(Llvm(options), HasSubstr("[main]"));
  EXPECT_THAT(Ours(options), AllOf(HasSubstr("[0xdb956436e78dd5fa]"), Not(HasSubstr("main"))));
  const std::string sections =
      " --binary=app --use-md5 --perfscript=flat.perf -o md5.prof\n"
      "llvm-profdata-22 show --sample --show-sec-info-only md5.prof";
  EXPECT_THAT(Must("llvm-profgen-22" + sections), Not(HasSubstr("uniq")));
  EXPECT_THAT(Must("profvet profgen" + sections), HasSubstr("uniq"));
}

TEST_F(ProfgenErrata, ARecordingIsReadThroughOneRunOfPerf) {
  Write("bin/perf", "#!/bin/sh\necho \"$@\" >>asked\ncat hybrid.perf\nexit \"${STATUS:-0}\"\n");
  Must("chmod +x bin/perf; touch perf.data; mkdir empty");
  const std::string command = "profvet profgen" + Words("--perfdata=perf.data");
  EXPECT_EQ(Must("PATH=$PWD/bin:$PATH " + command), Llvm(kHybrid));
  EXPECT_EQ(Read("asked"), "script --show-mmap-events -F pid,ip,brstack -i perf.data\n");
  const Outcome failed = Run("STATUS=3 PATH=$PWD/bin:$PATH " + command);
  EXPECT_EQ(failed.status, 1);
  EXPECT_EQ(failed.out, "");
  EXPECT_THAT(failed.err, HasSubstr("`perf script` ended with status 3"));
  EXPECT_THAT(Run("PATH=$PWD/empty \"$BUILD\"/bin/" + command).err, HasSubstr("Install perf"));
}

}  // namespace
}  // namespace profvet
