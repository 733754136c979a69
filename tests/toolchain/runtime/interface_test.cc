// Linking, file names and the functions that programs call.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "tests/support/llvm_releases.h"
#include "tests/toolchain/runtime/harness.h"

namespace profvet {
namespace {

using InterfaceTest = RuntimeTest;

TEST_F(InterfaceTest, SharedObjectNeedsOnlyLibcAndExportsNothingOfTheRuntime) {
  BuildLibrary("", "-Wl,-z,defs");
  EXPECT_EQ(
      Must("readelf -W --dyn-syms lib.so | awk '$7 ~ /^[0-9]/ && $6 != \"HIDDEN\" { print $8 }'"),
      "lib_work\n");
  EXPECT_EQ(Must("objdump -p lib.so | awk '/NEEDED/ && !/ld-linux/ { print $2 }'"), "libc.so.6\n");
  // A program's instrumented copy of such a function could take the place of the runtime's.
  EXPECT_EQ(
      Must("nm -C $BUILD/lib/profvet/libprofvet_rt_v10.a | awk '$2 == \"W\" && !/profvet::/'"), "");
}

TEST_F(InterfaceTest, VersionMismatchIsReportedAndNothingIsWritten) {
  const std::pair<const char*, const char*> cases[] = {
      {"clang-14 -fprofile-generate", "10"},       {"clang-14 -fprofile-instr-generate", "10"},
      {"clang-13 -fprofile-instr-generate", "8"},  {"clang-22 -fprofile-generate", "9"},
      {"clang-22 -fprofile-instr-generate", "11"},
  };
  for (const auto& [compile, version] : cases) {
    if (NeedsLackingLlvm(compile)) continue;
    const Outcome outcome = Run(
        absl::StrCat(compile, " $PROGRAMS/parity.c -o app ${RUNTIME/_v10/_v", version, "}; ./app"));
    EXPECT_EQ(outcome.status, 0) << compile << outcome;
    EXPECT_TRUE(
        absl::StrContains(outcome.err, absl::StrCat("not compiled for raw version ", version)))
        << compile << outcome;
    EXPECT_TRUE(Profiles().empty()) << compile;
  }
}

TEST_F(InterfaceTest, CallsFailWithTheWrongArchiveAndSucceedWithNothingToWrite) {
  Build(R"(
    char buffer[9999];
    int main(void) {
      printf("%d %d ", __llvm_profile_write_file(), __llvm_profile_dump());
      printf("%d %d ", __llvm_profile_set_file_object(stdout, 0), __llvm_profile_write_buffer(buffer));
      const uint64_t size = profvet_write_profile(buffer, sizeof buffer);
      printf("%d %d ", size != 0, __llvm_profile_check_compatibility(buffer, size));
      printf("%d", __llvm_profile_merge_from_buffer(buffer, size));
    })",
        "-fno-profile-instr-generate");
  EXPECT_EQ(Must("./app 2>&1"), "0 0 0 0 1 0 0");
  EXPECT_EQ(Must("$CC -I $PROGRAMS -I $SOURCE/include -fprofile-generate app.c "
                 "${RUNTIME/_v10/_v9}; ./a.out"),
            "-1 -1 1 -1 0 1 1");
  EXPECT_TRUE(Profiles().empty());
}

TEST_F(InterfaceTest, FlagsRefusesWhatItHasNoRuntimeFor) {
  folder_.Write("old cc", "#!/bin/sh\necho 'Debian clang version 12.0.1'");
  Must("chmod +x 'old cc'");
  const std::pair<const char*, const char*> cases[] = {
      {"", "name the compiler"},
      {"--compiler gcc", "neither clang nor rustc"},
      {"--compiler ./absent", "`./absent --version` failed"},
      {"--compiler './old cc'", "no runtime for LLVM 12"},
  };
  for (const auto& [arguments, message] : cases) {
    const Outcome outcome = Run(absl::StrCat("profvet flags runtime ", arguments));
    EXPECT_EQ(outcome.status, 2);
    EXPECT_EQ(outcome.out, "");
    EXPECT_TRUE(absl::StrContains(outcome.err, message)) << outcome;
  }
  Must("profvet flags runtime --compiler 'env clang-16' | grep libprofvet_rt_v8.a");
}

TEST_F(InterfaceTest, FlagsTakesAnyPathForACompiler) {
  Must(R"sh(path=$'./a\'; touch ran; \xff*'
      ln -s "$(command -v $CC)" "$path"
      profvet flags runtime --compiler "$path" | grep libprofvet_rt_v10.a)sh");
  EXPECT_FALSE(folder_.Exists("ran"));
}

TEST_F(InterfaceTest, NamesAreThoseOfTheStockRuntime) {
  Build(
      R"(int main(void) { printf("%s %s\n", __llvm_profile_get_filename(), __llvm_profile_get_path_prefix()); })",
      "-fprofile-instr-generate=built-in.raw");
  Must("$CC -I $PROGRAMS -I $SOURCE/include -fprofile-instr-generate=built-in.raw app.c -o stock");
  const std::string script = R"(
    for name in '' a/b/c %h.raw %t/x %m %0m-%1m 50%%.raw %x%h%% %m%m; do
      TMPDIR=temp LLVM_PROFILE_FILE=$name $program
    done
    env -u TMPDIR LLVM_PROFILE_FILE=%t/x $program
    test -s a/b/c -a -s temp/x; rm -r a temp)";
  EXPECT_EQ(Must("program=./app" + script), Must("program=./stock" + script));
}

TEST_F(InterfaceTest, WritesToDevicesAndPipes) {
  Build("int main(void) { run(10); }");
  EXPECT_EQ(
      Run("LLVM_PROFILE_FILE=/dev/null ./app; LLVM_PROFILE_FILE=/dev/stdout ./app | cat >a.profraw")
          .err,
      "");
  EXPECT_EQ(Calls(), "10");
}

TEST_F(InterfaceTest, ResetAndDumpSelectAPartOfTheRun) {
  Build(R"(
    int main(void) {
      run(1000);
      __llvm_profile_reset_counters();
      run(100);
      errno = EDOM;
      CHECK(__llvm_profile_dump() == 0 && errno == EDOM);
      run(1000);
      __llvm_profile_reset_counters();
      run(10);
      CHECK(__llvm_profile_dump() == 0);
      run(1000);
    })");
  Must("./app");
  EXPECT_EQ(Calls(), "110");
}

TEST_F(InterfaceTest, ProgramCanStartAndWriteByHand) {
  Build(R"(
    int __llvm_profile_runtime;
    void __llvm_profile_initialize_file(void);
    int main(int argc, char** argv) {
      run(10);
      if (argc == 1) return 0;
      __llvm_profile_initialize_file();
      __llvm_profile_write_file();
      run(1);
    })");
  Must("./app");
  EXPECT_TRUE(Profiles().empty());
  Must("./app write");
  EXPECT_EQ(Calls(), "10");
}

TEST_F(InterfaceTest, FileObjectTakesTheProfile) {
  Build(R"(
    int main(int argc, char** argv) {
      CHECK(__llvm_profile_set_file_object(fopen(argv[1], "a+"), argc > 2) == 0);
      run(10);
    })");
  Must("./app appended; ./app appended; ./app merged yes; ./app merged yes");
  EXPECT_EQ(CountsIn("appended")["work#0"], 20);
  EXPECT_EQ(CountsIn("merged")["work#0"], 20);
  EXPECT_EQ(folder_.Read("appended").size(), 2 * folder_.Read("merged").size());
  EXPECT_EQ(folder_.Read("default.profraw"), "");
}

TEST_F(InterfaceTest, AFileObjectsFailureIsGivenItsOwnReason) {
  // A call that succeeds may change errno too.
  Build(R"(
    int __wrap_fcntl(int fd, int command) {
      errno = command == F_GETFL ? EIO : EDOM;
      return command == F_GETFL ? -1 : 0;
    }
    int __wrap_fcntl64(int fd, int command) __attribute__((alias("__wrap_fcntl")));
    int main(void) { __llvm_profile_set_file_object(fopen("merged", "w+"), 1); })",
        "-Wl,--wrap=fcntl,--wrap=fcntl64");
  const Outcome outcome = Run("./app");
  EXPECT_TRUE(absl::StrContains(outcome.err, "Input/output error")) << outcome;
}

TEST_F(InterfaceTest, BuffersCarryCountsAndValuesToAnotherRun) {
  Build(R"(
    char buffer[9999];
    void call(void (*f)(void)) { f(); }
    int main(int argc, char** argv) {
      call(work);
      if (argc == 1) {
        uint64_t size = profvet_write_profile(NULL, 0), plain = __llvm_profile_get_size_for_buffer();
        CHECK(size > plain && profvet_write_profile(buffer, size - 1) == size && buffer[0] == 0);
        CHECK(profvet_write_profile(buffer, size) == size && write(1, buffer, size) == size);
        CHECK(__llvm_profile_write_buffer(buffer) == 0);
        CHECK(__llvm_profile_merge_from_buffer(buffer, plain) == 0);
        return 0;
      }
      uint64_t size = read(0, buffer, sizeof buffer);
      CHECK(__llvm_profile_check_compatibility(buffer, size) == 0);
      CHECK(__llvm_profile_check_compatibility(buffer, size - 8) != 0);
      CHECK(__llvm_profile_merge_from_buffer(buffer, size - 8) != 0);
      CHECK(__llvm_profile_merge_from_buffer(buffer, size) == 0);
    })",
        "-fprofile-generate");
  Must(
      "LLVM_PROFILE_FILE=first ./app >buffer; LLVM_PROFILE_FILE=second ./app merge <buffer; "
      "$PROFDATA show buffer");
  const std::string target = absl::StrCat("call/0/0/", Md5Hash("work"));
  EXPECT_EQ(CountsIn("buffer")[target], 1);
  EXPECT_EQ(CountsIn("first")["work#0"], 2);
  EXPECT_EQ(CountsIn("second")["work#0"], 2);
  EXPECT_EQ(CountsIn("second")[target], 2);
}

TEST_F(InterfaceTest, ValueSitesDoNotRunOutOfMemory) {
  EXPECT_EQ(Run("run=$SOURCE/corpus/scenarios/run; $run build value_nodes_exhausted $RUNTIME\n"
                "$run exec value_nodes_exhausted")
                .err,
            "");
  EXPECT_EQ(AllCounts()[absl::StrCat("value_nodes_exhausted.c:call/0/0/", Md5Hash("work"))], 100);
}

TEST_F(InterfaceTest, SanitizersFindNothingInTheRuntime) {
  for (const char* sanitizer : {"thread", "memory"}) {
    Build(R"(
      void* call(void* f) {
        for (int i = 0; i < 100; i++) ((void (*)(void))f)();
        __llvm_profile_write_file();
        return NULL;
      }
      int main(void) {
        pthread_t threads[4];
        for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, call, work);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
        if (fork() != 0) wait(NULL);
      })",
          absl::StrCat("-fprofile-generate -fprofile-update=atomic -fuse-ld=lld -fsanitize=",
                       sanitizer));
    EXPECT_EQ(Run("rm -f *.profraw; PROFVET_LOG=log ./app").err, "") << sanitizer;
    EXPECT_EQ(Calls(), "400");
  }
}

}  // namespace
}  // namespace profvet
