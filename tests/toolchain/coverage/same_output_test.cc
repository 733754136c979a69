// Every output is llvm-cov's, byte for byte.

#include "tests/support/llvm_releases.h"
#include "tests/toolchain/coverage/fixture.h"

namespace profvet {
namespace {

class SameCov : public Cov {
 protected:
  void ExpectAllSame(const std::string& inputs) const {
    for (const char* command :
         {"export", "export -format=lcov", "report -show-instantiation-summary -show-mcdc-summary",
          "show -show-expansions -show-branches=count -show-mcdc -show-line-counts-or-regions "
          "-use-color"}) {
      ExpectSame(command + (" " + inputs));
    }
  }
};

TEST_F(SameCov, ForCFromEachCompiler) {
  for (const std::string release : {"14", "19", "22"}) {
    if (NeedsLackingLlvm("clang-" + release)) continue;
    BuildAndRun("c", release == "14" ? "decisions.c" : "-fcoverage-mcdc decisions.c", release);
    ExpectAllSame("c -instr-profile c.profdata");
  }
}

TEST_F(SameCov, ForTemplatesFromEachCompiler) {
  for (const std::string release : {"14", "19", "22"}) {
    if (NeedsLackingLlvm("clang-" + release)) continue;
    BuildAndRun("cxx", "-std=c++17 templates.cxx other.cxx", release);
    ExpectAllSame("cxx -instr-profile cxx.profdata");
  }
}

TEST_F(SameCov, ForRust) {
  Must(
      "rustc -Cinstrument-coverage generic.rs && LLVM_PROFILE_FILE=raw ./generic\n"
      "profvet merge -sparse raw -o generic.profdata");
  ExpectAllSame("generic -instr-profile generic.profdata");
}

TEST_F(SameCov, ForSeveralProgramsAndForObjects) {
  BuildAndRun("first", "templates.cxx other.cxx");
  BuildAndRun("second", "-DWITH_MAIN other.cxx");
  Must(std::string("profvet merge first.profraw second.profraw -o both.profdata\nclang++-22 -c") +
       kInstrument + "templates.cxx other.cxx");
  ExpectAllSame("-object first -object=second --instr-profile=both.profdata");
  ExpectAllSame("templates.o -object other.o -instr-profile first.profdata");
  ExpectAllSame("first -empty-profile");
}

TEST_F(SameCov, ForOneByteCountersAndCorrelation) {
  BuildAndRun("c", "-mllvm -enable-single-byte-coverage decisions.c");
  ExpectAllSame("c -instr-profile c.profdata");
  Must(std::string("clang-22 -mllvm -profile-correlate=binary decisions.c -o c") + kInstrument +
       "\nLLVM_PROFILE_FILE=raw ./c && llvm-profdata-22 merge --binary-file=c raw -o c.profdata");
  ExpectAllSame("c -instr-profile c.profdata");
  EXPECT_EQ(Ours("report c -instr-profile raw --binary-file=c").out,
            Llvm("report c -instr-profile c.profdata").out);
}

TEST_F(SameCov, WithEachOption) {
  BuildAndRun("cxx", "-fcoverage-mcdc templates.cxx other.cxx");
  Write("allowed",
        "# Only these\n[llvmcov]\nallowlist_fun:*Larger*\n[other]\nallowlist_fun:main\n");
  for (const std::string words :
       {"export -summary-only -num-threads 1 -Xdemangler=c++filt",
        "export -skip-expansions -skip-functions -arch=x86_64",
        "export -ignore-filename-regex='macros|other' -use-color=0",
        "export -format=lcov -summary-only", "export -format=lcov -skip-functions -skip-branches",
        "export -format=lcov -unify-instantiations=false",
        "report -use-color -show-region-summary=false -show-branch-summary=0",
        "report -ignore-filename-regex=cxx$", "show", "show -show-regions -show-branches=percent",
        "show -show-instantiations=false -binary-counters -show-regions -show-line-counts",
        "show -Xdemangler c++filt -Xdemangler -n", "show -name=Larger -name-regex='^m' -show-mcdc",
        "show -name-allowlist=allowed -line-coverage-gt=0",
        "show -region-coverage-lt=80 -line-coverage-lt=1 -use-color"}) {
    ExpectSame(words + " cxx -instr-profile cxx.profdata");
  }
  for (const std::string sources :
       {"cxx other.cxx", "cxx templates.cxx include/../include/shared.hxx",
        "-object cxx -sources templates.cxx other.cxx", "cxx --sources other.cxx templates.cxx"}) {
    for (const std::string command :
         {"export", "export -format=lcov", "show", "report",
          "report -show-functions -show-mcdc-summary -use-color -Xdemangler=c++filt"}) {
      ExpectSame(command + " -instr-profile cxx.profdata " + sources);
    }
  }
}

TEST_F(SameCov, WhenTheSourcesHaveMoved) {
  BuildAndRun("c", "-fcoverage-compilation-dir=/built/there decisions.c");
  Must("sed -i 's/$/\\r/' decisions.c");
  for (const std::string words :
       {"show -path-equivalence=/built/there,$PWD", "show -compilation-dir=$PWD/include/..",
        "report -path-equivalence=/built,/nowhere -path-equivalence=/built/there,$PWD",
        "export -format=lcov -path-equivalence=/built/there/,$PWD -sources decisions.c"}) {
    ExpectSame(words.substr(0, words.find(' ')) + " c -instr-profile c.profdata" +
               words.substr(words.find(' ')));
  }
}

TEST_F(SameCov, InAFolderOfPages) {
  BuildAndRun("cxx", "templates.cxx other.cxx");
  for (const std::string filter : {"", " -name=Larger"}) {
    const std::string show = " show cxx -instr-profile cxx.profdata -project-title=T" + filter;
    Must("rm -rf ours theirs\nprofvet cov" + show + " -o ours\nllvm-cov-22" + show +
         " -output-dir=theirs\nsed -i 's/^Generated by .*//' {ours,theirs}/index.txt\n"
         "diff -r ours theirs >&2 && test -s \"ours/coverage$(pwd -P)/include/shared.hxx.txt\"");
  }
}

}  // namespace
}  // namespace profvet
