// Real programs, built by each installed compiler, merged by profvet and by that release's tool.

#include <gmock/gmock.h>

#include "absl/strings/str_cat.h"
#include "tests/support/llvm_releases.h"
#include "tests/support/workspace.h"

namespace profvet {
namespace {

using ::testing::HasSubstr;

// Defines `record FLAG...`, which leaves the merges `ours` and `theirs` of three runs, and `same`,
// which has LLVM decode both.
std::string Prelude(int release) {
  return absl::StrCat("v=", release, R"(
      cp "$SOURCE/corpus/compilers/example.c" .
      merge() {
        for n in 7 40 120; do LLVM_PROFILE_FILE=raw/$n.profraw ./example $n >/dev/null; done
        profvet merge raw -o ours "$@"
        llvm-profdata-$v merge -j 1 raw -o theirs "$@"
      }
      record() { clang-$v -O1 example.c -o example "$@"; merge; }
      decode() { llvm-profdata-$v merge --text "$@" -o -; llvm-profdata-$v show --detailed-summary $1; }
      same() { decode theirs "$@" >expected; decode ours "$@" | diff expected - >&2; }
      same_code() {
        for from in ours theirs; do
          clang-$v -O2 -Werror -Wprofile-instr-{out-of-date,unprofiled,missing} $1=$from -c example.c -o $from.o
        done
        cmp ours.o theirs.o
      }
      same_report() {
        llvm-cov-$v export example -instr-profile=theirs >report
        llvm-cov-$v export example -instr-profile=ours | cmp - report
      }
  )");
}

class EachClang : public testing::TestWithParam<int> {
 protected:
  std::string Must(const std::string& script) const {
    return here_.Must(Prelude(GetParam()) + script);
  }

  Workspace here_;
};

TEST_P(EachClang, FrontEndMergeIsLlvmsAndIsAccepted) {
  EXPECT_THAT(Must(R"(
      record -fprofile-instr-generate -fcoverage-mapping
      same; same_code -fprofile-instr-use; same_report
      profvet show --function=classify ours)"),
              HasSubstr("Function count: 167"));
}

TEST_P(EachClang, IrMergeIsLlvmsAndIsAccepted) {
  EXPECT_THAT(Must(R"(
      record -fprofile-generate
      same; same_code -fprofile-use
      profvet show --function=main --ic-targets ours)"),
              HasSubstr("twice,         84 ]"));
}

INSTANTIATE_TEST_SUITE_P(Releases, EachClang, testing::ValuesIn(LlvmReleases()),
                         testing::PrintToStringParamName());

class Clang22 : public testing::Test {
 protected:
  std::string Must(const std::string& script) const { return here_.Must(Prelude(22) + script); }

  Workspace here_;
};

TEST_F(Clang22, McdcBitmaps) {
  EXPECT_THAT(Must("record -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc\n"
                   "same; same_report; cat expected"),
              HasSubstr("Bitmap Byte Values"));
}

TEST_F(Clang22, OneByteCounters) {
  EXPECT_THAT(Must("record -fprofile-generate -mllvm -pgo-block-coverage; same; cat expected"),
              HasSubstr(":single_byte_coverage"));
}

TEST_F(Clang22, ContextSensitiveProfilesJoinTheFirstStage) {
  EXPECT_THAT(Must(R"(
      record -O2 -fprofile-generate; mv theirs first; rm -r raw
      clang-22 -O2 example.c -o example -fprofile-use=first -fcs-profile-generate
      merge first; same; same_code -fprofile-use; cat expected)"),
              HasSubstr(":csir"));
}

TEST_F(Clang22, TemporalTraces) {
  EXPECT_THAT(Must(R"(
      record -fprofile-generate -mllvm -pgo-temporal-instrumentation
      diff <(decode ours | sort) <(decode theirs | sort) >&2; decode ours)"),
              HasSubstr("main,example.c;twice,"));
}

TEST_F(Clang22, Vtables) {
  here_.Write("shapes.cc", R"(
      struct Shape { virtual int Sides() { return 0; } };
      struct Square : Shape { int Sides() override { return 4; } };
      int main() {
        Shape* volatile shapes[] = {new Shape, new Square, new Square};
        return shapes[0]->Sides() + shapes[1]->Sides() - shapes[2]->Sides();
      })");
  EXPECT_THAT(Must(R"(
      clang++-22 -O1 shapes.cc -o example -fprofile-generate -mllvm -enable-vtable-value-profiling
      merge --keep-vtable-symbols; same --keep-vtable-symbols; cat expected)"),
              HasSubstr("_ZTV6Square:3"));
}

TEST_F(Clang22, ShowPrintsWhatLlvmPrints) {
  EXPECT_THAT(Must(R"(
      record -fprofile-generate -Wl,--build-id
      for options in "--all-functions --counts --ic-targets --memop-sizes --show-vtables --topn=3" \
          "--function=l --detailed-summary --binary-ids --hot-func-list --temporal-profile-traces" \
          "--value-cutoff=50" "--value-cutoff=50 --list-below-cutoff" "--covered" \
          "--text --all-functions" "--detailed-summary --detailed-summary-cutoffs=900000,123456"; do
        for file in theirs raw/40.profraw "$SOURCE/corpus/compilers/clang18-ir.proftext"; do
          llvm-profdata-22 show $options "$file" >expected
          profvet show $options "$file" | diff expected - >&2
        done
      done
      profvet show --binary-ids ours)"),
              testing::ContainsRegex("Binary IDs: \n[0-9a-f]{40}\n"));
}

TEST_F(Clang22, OneMergeTakesRawFilesOfSeveralReleases) {
  EXPECT_THAT(Must(R"(
      for v in 13 16 22; do record -fprofile-instr-generate; mv raw raw$v; done
      profvet merge raw13 raw16 raw22 -o all
      llvm-profdata-13 show --function=is_leap_year all)"),
              HasSubstr("Function count: 501"));
}

TEST(Rustc, CoverageMergeIsLlvms) {
  const Workspace here;
  here.Write("example.rs", R"(
      fn parity(n: u32) -> u32 { if n % 2 == 0 { 1 } else { 0 } }
      fn main() {
          let n: u32 = std::env::args().nth(1).unwrap().parse().unwrap();
          println!("{}", (0..n).map(parity).sum::<u32>());
      })");
  EXPECT_THAT(here.Must(Prelude(22) + R"(
      rustc -Cinstrument-coverage example.rs; merge -sparse; same; same_report
      profvet show --function=parity ours)"),
              HasSubstr("Function count: 167"));
}

}  // namespace
}  // namespace profvet
