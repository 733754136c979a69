// Each count reaches a file once: around forks, repeated writes, destructors and libraries.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "tests/toolchain/runtime/harness.h"

namespace profvet {
namespace {

using OnceTest = RuntimeTest;

TEST_F(OnceTest, CountsFromBeforeAForkSurviveWhoeverSkipsExit) {
  Build(R"(
    int main(int argc, char** argv) {
      run(100);
      if (fork() == 0) {
        if (argv[1][0] == 'c') _exit(0);
        run(10);
        return 0;
      }
      if (argv[1][0] != 'd') wait(NULL);
      if (argv[1][0] != 'c') _exit(0);
      run(10);
    })");
  for (const char* quitter : {"child", "parent", "daemon"}) {
    for (const char* pattern : {"a", "%p", "%m"}) {
      Must(absl::StrCat("rm -f *.profraw; LLVM_PROFILE_FILE=", pattern, ".profraw ./app ", quitter,
                        " | cat"));
      EXPECT_EQ(AllCounts()["work#0"], 110) << quitter << " " << pattern;
    }
  }
}

TEST_F(OnceTest, ValuesAreWrittenOnceThroughForksAndWrites) {
  Build(R"(
    void call(void (*f)(void), int n) { while (n--) f(); }
    void other(void) {}
    __attribute__((destructor)) void last(void) { call(other, 1000); }
    int main(void) {
      call(work, 100);
      for (int i = 0; i < 2; i++) {
        if (fork() == 0) { call(work, 10); return 0; }
        wait(NULL);
        call(other, 1);
        __llvm_profile_write_file();
      }
    })",
        "-fprofile-generate");
  for (const char* pattern : {"a", "%p", "%m", "a%c", "%c%p", "%c%m"}) {
    EXPECT_EQ(Run(absl::StrCat("rm -f *.profraw; LLVM_PROFILE_FILE=", pattern,
                               ".profraw ./app\n"
                               "$PROFDATA merge *.profraw -o merged"))
                  .err,
              "");
    CountTable counts = AllCounts();
    EXPECT_EQ(counts[absl::StrCat("call/0/0/", Md5Hash("work"))], 120) << pattern;
    EXPECT_EQ(counts[absl::StrCat("call/0/0/", Md5Hash("other"))], 3002) << pattern;
    EXPECT_EQ(counts["other#0"], 3002) << pattern;
  }
}

TEST_F(OnceTest, ForksAndWritesWhileAnotherThreadCounts) {
  Build(R"(
    _Atomic int stop;
    void* count(void* total) {
      while (!stop) work(), ++*(long*)total;
      return NULL;
    }
    int main(void) {
      long total = 0;
      pthread_t thread;
      pthread_create(&thread, NULL, count, &total);
      for (int i = 0; i < 20; i++) {
        if (fork() == 0) exit(0);
        wait(NULL);
        __llvm_profile_write_file();
      }
      stop = 1;
      pthread_join(thread, NULL);
      printf("%ld", total);
    })",
        "-pthread");
  const std::string total = Must("LLVM_PROFILE_FILE=%m.profraw ./app");
  EXPECT_EQ(Calls(), total);
}

TEST_F(OnceTest, PidInTheNameIsTheWriters) {
  Build(R"(
    int main(void) {
      pid_t child = fork();
      if (child == 0) { run(10); return 0; }
      wait(NULL);
      run(1);
      printf("%d.profraw", child);
    })");
  for (const char* pattern : {"%p", "%p%c"}) {
    const std::string child =
        Must(absl::StrCat("rm -f *.profraw; LLVM_PROFILE_FILE=", pattern, ".profraw ./app"));
    EXPECT_EQ(CountsIn(child)["work#0"], 10) << pattern;
    EXPECT_EQ(AllCounts()["work#0"], 11) << pattern;
  }
}

TEST_F(OnceTest, RepeatedWritesDoNotGrowTheFile) {
  Build(
      "int main(int argc, char** argv) {"
      "  for (int n = atoi(argv[1]); n--;) run(1), __llvm_profile_write_file(); }");
  const std::string size = Must("./app 1; stat -c %s default.profraw");
  EXPECT_EQ(Must("./app 50; stat -c %s default.profraw"), size);
  EXPECT_EQ(Calls(), "50");
  // A run that appends adds to its own profile, and not to the one before.
  const std::string first = folder_.Read("default.profraw");
  Must("__LLVM_PROFILE_RT_INIT_ONCE=1 ./app 3");
  const std::string both = folder_.Read("default.profraw");
  EXPECT_TRUE(both.starts_with(first) && both.size() == 2 * first.size());
}

TEST_F(OnceTest, AFailedWriteIsMadeUpByTheNext) {
  Build(R"(
    int main(void) {
      run(100);
      __llvm_profile_set_filename("/dev/full");
      CHECK(__llvm_profile_write_file() != 0);
      __llvm_profile_set_filename("b.profraw");
      run(10);
    })");
  EXPECT_EQ(
      Run("./app").err,
      "profvet runtime: error: cannot write the profile to /dev/full: No space left on device\n");
  EXPECT_EQ(Calls(), "110");
}

TEST_F(OnceTest, AMergeThatFailsHalfWayIsFinishedByTheNext) {
  // The counters take several writes. The first merge is in mid-run, or else at exit.
  Build(R"(
    #define TEN(x) x x x x x x x x x x
    volatile int yes = 1;
    void wide(void (*f)(void)) { TEN(TEN(TEN(if (yes) yes = 1; if (yes) yes = 1; if (yes) yes = 1;))) f(); }
    void wider(void) { TEN(TEN(TEN(if (yes) yes = 1; if (yes) yes = 1; if (yes) yes = 1;))) }
    __attribute__((destructor)) void last(void) { __llvm_profile_write_file(); }
    int main(int argc, char** argv) {
      wide(wider);
      if (argv[1][0] == 'm') __llvm_profile_write_file();
    })",
        "-mllvm -enable-value-profiling");
  for (const char* first : {"mid-run", "exit"}) {
    const std::string run = absl::StrCat(" ./app ", first);
    Must("rm -f *.profraw; LLVM_PROFILE_FILE=%m.profraw" + run);
    const CountTable once = AllCounts();
    const Outcome outcome = Run(
        "LLVM_PROFILE_FILE=%m.profraw strace -o trace -e inject=pwritev:error=EIO:when=2" + run);
    EXPECT_TRUE(absl::StrContains(outcome.err, "Input/output error")) << outcome;
    EXPECT_TRUE(AllCounts() == Plus(once, once)) << first;
  }
}

TEST_F(OnceTest, DestructorsAreCountedOnceWhetherThreadsHaveEndedOrNot) {
  Build(R"(
    pthread_t thread;
    _Atomic int stop;
    long total;
    void* count(void* unused) {
      do work(), ++total; while (!stop);
      return NULL;
    }
    void finish(void) { if (!stop) stop = 1, pthread_join(thread, NULL); }
    __attribute__((destructor)) void last(void) { finish(), run(10), printf("%ld", total + 10); }
    int main(int argc, char** argv) {
      pthread_create(&thread, NULL, count, NULL);
      usleep(1000);
      if (argv[1][0] == 'e') finish();
    })",
        "-pthread");
  for (const char* thread : {"ended", "running"}) {
    const std::string total = Must(absl::StrCat("./app ", thread));
    EXPECT_EQ(Calls(), total) << thread;
  }
}

TEST_F(OnceTest, GlobalDestructorsAreCounted) {
  folder_.Write("app.cc", R"(
    extern "C" void work() {}
    struct Global { ~Global() { work(); } } global;
    __attribute__((destructor(101))) void last() { work(); }
    int main() { static Global local; work(); })");
  for (const char* link : {"app.o $RUNTIME", "$RUNTIME app.o", "-static app.o $RUNTIME"}) {
    Must(
        absl::StrCat("[ -f app.o ] || $CC -fno-exceptions -fno-threadsafe-statics "
                     "-fprofile-instr-generate -c app.cc\n$CC ",
                     link, " -o app; ./app"));
    EXPECT_EQ(Calls(), "4") << link;
  }
}

TEST_F(OnceTest, ADestructorThatQuitsCostsOnlyItsOwnCounts) {
  Build(
      "__attribute__((destructor)) void quit(void) { run(10); _exit(0); }"
      "int main(void) { run(100); }");
  Must("./app");
  EXPECT_EQ(Calls(), "100");
}

TEST_F(OnceTest, DestructorsThatCallIntoFinishedModulesAreCounted) {
  // The library that calls back is finished last, since the other two depend on it.
  folder_.Write("last.c", R"(
    void (*callbacks[2])(void);
    __attribute__((destructor)) static void call(void) { callbacks[0](); callbacks[1](); })");
  Must("$CC -shared -fPIC last.c -o last.so");
  BuildLibrary("extern void* callbacks[]; void enlist(void) { callbacks[1] = lib_work; }",
               "./last.so");
  Build(
      "extern void* callbacks[2]; void enlist(void);"
      "int main(void) { callbacks[0] = work; enlist(); run(1); lib_work(); }",
      "./lib.so ./last.so");
  Must("./app");
  EXPECT_EQ(Calls(), "2");
  EXPECT_EQ(Calls("lib_work"), "2");
  // In the log, the library begins again for what it counts after its end.
  EXPECT_EQ(Must(R"sh(PROFVET_LOG=log ./app
      jq -rs 'group_by(.module) | map(map(.event) | join(" ")) | sort[]' log)sh"),
            "load open write open write unload\nload open write unload load open write unload\n");
}

TEST_F(OnceTest, LoadingALibraryAgainTruncatesNothing) {
  BuildLibrary("__attribute__((destructor)) void last(void) { lib_work(); }");
  folder_.Write("host.c", R"(
    #include "prelude.h"
    int main(int argc, char** argv) {
      for (int i = 0; i < 3; i++) {
        i == 2 ? clearenv() : unsetenv("__LLVM_PROFILE_RT_INIT_ONCE");
        setenv("LLVM_PROFILE_FILE", argv[1], 1);
        void* library = dlopen("./lib.so", RTLD_NOW);
        ((void (*)(void))dlsym(library, "lib_work"))();
        dlclose(library);
        CHECK(dlopen("./lib.so", RTLD_NOW | RTLD_NOLOAD) == NULL);
        if (fork() == 0) return 0;
        wait(NULL);
      }
    })");
  Must("$CC -I $PROGRAMS -I $SOURCE/include host.c -o host");
  // A new run starts afresh.
  for (const char* pattern : {"a.profraw", "a.profraw", "a%c.profraw"}) {
    Must(absl::StrCat("./host ", pattern));
    EXPECT_EQ(Calls("lib_work"), "6") << pattern;
  }
  Must(
      "$CC -I $PROGRAMS -I $SOURCE/include -fprofile-instr-generate host.c -o host $RUNTIME\n"
      "LLVM_PROFILE_FILE=a.profraw ./host a.profraw");
  EXPECT_EQ(Calls("lib_work"), "6");
}

TEST_F(OnceTest, DeathSignalIsRestoredAndSentIfTheParentDiedDuringAWrite) {
  // The lease holds the writer inside its open, until its parent is dead.
  Build(R"(
    int main(void) {
      int signal = 0, status = 0, lease = open("a.profraw", O_RDONLY);
      prctl(PR_SET_PDEATHSIG, SIGUSR2);
      __llvm_profile_set_filename("b.profraw");
      __llvm_profile_write_file();
      CHECK(prctl(PR_GET_PDEATHSIG, &signal) == 0 && signal == SIGUSR2);
      __llvm_profile_set_filename("a.profraw");
      sigset_t io;
      sigemptyset(&io), sigaddset(&io, SIGIO), sigprocmask(SIG_BLOCK, &io, NULL);
      prctl(PR_SET_CHILD_SUBREAPER, 1);
      CHECK(fcntl(lease, F_SETLEASE, F_RDLCK) == 0);
      pid_t parent = fork();
      if (parent == 0) {
        if (fork() != 0) pause();
        prctl(PR_SET_PDEATHSIG, SIGUSR1);
        run(10);
        __llvm_profile_write_file();
        _exit(0);
      }
      sigwait(&io, &signal);
      kill(parent, SIGKILL), waitpid(parent, NULL, 0);
      fcntl(lease, F_SETLEASE, F_UNLCK);
      wait(&status);
      CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
      _exit(0);
    })");
  Must("LLVM_PROFILE_FILE=a.profraw ./app");
  EXPECT_EQ(Calls(), "10");
}

}  // namespace
}  // namespace profvet
