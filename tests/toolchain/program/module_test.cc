#include "program/module.h"

#include <gmock/gmock.h>

#include "base/cursor.h"
#include "program/libraries.h"
#include "tests/support/llvm_releases.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::program {
namespace {

using ::testing::HasSubstr;

class ModuleTest : public ::testing::Test {
 protected:
  void SetUp() override {
    space_.Write("a.c", "int main(int n, char** words) { return n > 1 && words[1][0]; }");
  }

  // Expects the modules of `program` to be the files in this folder that the dynamic linker loads.
  void ExpectSameAsLinker(const std::string& program, size_t count) {
    std::string ours = "true";
    const std::vector<Module> modules = Must(LoadModules({space_.Path(program)}));
    for (const Module& module : modules) ours += "; realpath " + module.path;
    EXPECT_EQ(modules.size(), count) << program;
    EXPECT_EQ(space_.Must(ours), space_.Must("LD_TRACE_LOADED_OBJECTS=1 ./" + program +
                                             " | grep -o \"$(pwd -P)/[^ ]*\" | xargs realpath"))
        << program;
  }

  Workspace space_;
};

TEST_F(ModuleTest, HasTheVersionWordOfItsProfilesAlsoWhenStripped) {
  for (const std::string compiler :
       {"clang-13 -fprofile-generate -fPIE -pie --ld-path=$(which ld.lld-22)",
        "clang-16 -fprofile-instr-generate -fuse-ld=gold -Wl,--gc-sections",
        "clang-19 -fprofile-instr-generate -fcoverage-mapping -fcoverage-mcdc",
        "clang-22 -fprofile-generate -static-pie -mllvm -pgo-function-entry-coverage"}) {
    if (NeedsLackingLlvm(compiler)) continue;
    space_.Must(compiler + " a.c -o a; strip a -o stripped; LLVM_PROFILE_FILE=raw ./a");
    const uint64_t expected = Cursor(space_.Read("raw").substr(8)).U64();
    for (const std::string name : {"a", "stripped"}) {
      const Module module = Must(LoadModules({space_.Path(name)})).at(0);
      EXPECT_EQ(module.version_word, expected) << compiler << " " << name;
      EXPECT_EQ(module.version_is_stated, name == "a") << compiler;
      EXPECT_EQ(module.Functions().value_or(std::vector<FunctionRecord>()).size(), 1) << compiler;
    }
  }
}

TEST_F(ModuleTest, SaysWhyAFileWillNotDo) {
  space_.Must(R"(clang-22 -g -fprofile-generate a.c -o a
      llvm-objcopy-22 --only-keep-debug a a.debug
      llvm-objcopy-22 --strip-sections a bare)");
  EXPECT_THAT(Complaint(LoadModules({space_.Path("a.debug")})), HasSubstr("separate debug file"));
  EXPECT_THAT(Complaint(LoadModules({space_.Path("bare")})), HasSubstr("no section headers"));
}

TEST_F(ModuleTest, FindsTheLibrariesThatTheDynamicLinkerFinds) {
  space_.Write("l.c", "int L(void) { return 1; }");
  space_.Must(R"sh(clang-22 -c a.c; clang-22 -c -fPIC -fprofile-generate l.c
      link() { ld.lld-22 -shared l.o -o "$1" -soname "$(basename "$1")" "${@:2}"; }
      program() { clang-22 a.o -o "$1" -Wl,--no-as-needed,--allow-shlib-undefined "${@:2}"; }
      mkdir -p one two store/deep wrong near/inner
      link two/libleaf.so; link one/libmid.so two/libleaf.so
      program inherits one/libmid.so -Wl,--disable-new-dtags,-rpath,'$ORIGIN/one:$ORIGIN/two'

      clang-22 --target=i386-linux-gnu -c -fPIC l.c -o narrow.o
      ld.lld-22 -shared narrow.o -o wrong/libleaf.so
      program skips two/libleaf.so -Wl,-rpath,'$ORIGIN/wrong:${ORIGIN}/two'

      link store/libleaf.so; ln -s store/deep up; ln -s ../dots one/dots
      program dots two/libleaf.so -Wl,-rpath,'$ORIGIN/up/..'

      link near/inner/libleaf.so; link store/libfar.so two/libleaf.so -rpath '$ORIGIN/inner'
      ln -s ../store/libfar.so near/libfar.so
      program linked near/libfar.so -Wl,-rpath,'$ORIGIN/near'

      program once two/libleaf.so near/libfar.so -Wl,-rpath,'$ORIGIN/two:$ORIGIN/near')sh");
  ExpectSameAsLinker("inherits", 2);
  ExpectSameAsLinker("skips", 1);
  ExpectSameAsLinker("one/dots", 1);
  ExpectSameAsLinker("linked", 2);
  ExpectSameAsLinker("once", 2);
}

}  // namespace
}  // namespace profvet::program
