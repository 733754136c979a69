// A program that works with the stock runtime does not fail, hang or lose counts with this one.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/md5.h"
#include "tests/toolchain/runtime/harness.h"

namespace profvet {
namespace {

class HarmTest : public RuntimeTest {
 protected:
  // Starts without profiles. A hang becomes a failure.
  std::string RunAfresh(const std::string& pattern, const std::string& command) const {
    return Must(absl::StrCat("rm -f *.profraw; LLVM_PROFILE_FILE=", pattern,
                             ".profraw timeout -s KILL 100 ", command));
  }
};

TEST_F(HarmTest, EveryEntryPointFitsOnASmallSignalStack) {
  Build(R"(
    #include "stack_use.h"
    char buffer[1 << 16];
    void call(void) { void (*volatile f)(void) = work; f(); }
    void save(void) { call(), __llvm_profile_write_file(); }
    void rename_file(void) { __llvm_profile_set_filename("new/folder/%h-%m.profraw"); }
    void ask_names(void) { __llvm_profile_get_filename(), __llvm_profile_get_path_prefix(); }
    void use_buffer(void) {
      __llvm_profile_merge_from_buffer(buffer, profvet_write_profile(buffer, sizeof buffer));
    }
    void fork_and_wait(void) { call(); if (fork() == 0) _exit(0); wait(NULL); }
    void use_object(void) { __llvm_profile_set_file_object(fopen("object", "w+"), 1), save(), save(); }
    void fail(void) { __llvm_profile_set_filename("/dev/full"), save(); }
    void damage(void) { truncate(__llvm_profile_get_filename(), 100), save(); }
    int main(int argc, char** argv) {
      void (*steps[])(void) = {call, save, save, ask_names, use_buffer, fork_and_wait, save,
                               rename_file, save, damage, fail, __llvm_profile_reset_counters,
                               use_object};
      size_t most = 0;
      for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        if (steps[i] == damage && argc > 1) continue;
        const size_t used = stack_use_of(steps[i]);
        if (used > most) most = used;
      }
      printf("%zu", most);
    })",
        "-fprofile-generate -Wl,-z,now");
  for (const char* command : {"./app", "env PROFVET_LOG=log PROFVET_LOG_FUNCTIONS=work ./app"}) {
    for (const std::string pattern : {"a", "%m", "%c%p"}) {
      const std::string used =
          RunAfresh(pattern, absl::StrCat(command, pattern == "%c%p" ? " mapped" : ""));
      // The figures of docs/runtime.md. The frames of the C library's functions count too.
      EXPECT_LE(std::stoi(used), __GLIBC_PREREQ(2, 41) ? 3200 : 3072) << command << " " << pattern;
    }
  }
}

TEST_F(HarmTest, ExitWorksOnTheSmallestThreadStack) {
  Build(R"(
    void* quit(void* unused) { exit(0); }
    int main(void) {
      pthread_t thread;
      pthread_attr_t small;
      run(100);
      pthread_attr_init(&small), pthread_attr_setstacksize(&small, 16384);
      pthread_create(&thread, &small, quit, NULL);
      pause();
    })");
  RunAfresh("%m", "sh -c './app && ./app'");
  EXPECT_EQ(Calls(), "200");
}

TEST_F(HarmTest, InASandboxOnlyTheStockRuntimesSystemCallsAreMade) {
  BuildBoth(R"(
    #include "sandbox.h"
    #define TEN(x) x x x x x x x x x x
    volatile int yes = 1;
    void wide(void) { TEN(TEN(TEN(if (yes) yes = 1; if (yes) yes = 1;))) }
    void idle(void) { TEN(TEN(TEN(if (yes) yes = 1; if (yes) yes = 1;))) }
    void call(void (*f)(void)) { f(); }
    __attribute__((destructor)) void last(void) { call(wide); }
    int main(int argc, char** argv) {
      const char how = argv[1][0];
      if (how == 'o') __llvm_profile_set_file_object(fdopen(open("o.profraw", O_RDWR | O_CREAT, 0666), "r+"), 1);
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      enter_sandbox();
      if (how == 'n') __llvm_profile_set_filename("%h-%m.profraw");
      call(wide), call(work), run(9);
      if (how == 'f' && fork() != 0) wait(NULL);
    })",
            "-fprofile-generate");
  for (const char* pattern : {"a", "%m", "%p"}) {
    for (const std::string how : {"exit", "fork", "name", "object"}) {
      SCOPED_TRACE(absl::StrCat(pattern, " ", how));
      RunAfresh(pattern, "./stock " + how);
      // The variable makes a plain name append.
      RunAfresh(pattern, absl::StrCat("sh -c './app ", how, " && __LLVM_PROFILE_RT_INIT_ONCE=1 ",
                                      "PROFVET_LOG=log ./app ", how, "'"));
      CountTable counts = AllCounts();
      EXPECT_EQ(counts["work#0"], 20);
      EXPECT_EQ(counts[absl::StrCat("call/0/0/", Md5Hash("work"))], 2);
    }
  }
  RunAfresh("%c%p", "./app fork");
  EXPECT_EQ(AllCounts()["work#0"], 10);
}

TEST_F(HarmTest, WhereTheStockRuntimeMakesNoSystemCallThisOneMakesNone) {
  BuildBoth(R"(
    #include "sandbox.h"
    char buffer[1 << 16];
    int main(int argc, char** argv) {
      run(10);
      if (argc > 1) __llvm_profile_dump();
      allow_only_exit();
      __llvm_profile_write_buffer(buffer);
      if (argc > 2) __llvm_profile_reset_counters(), _exit(0);
    })",
            "-mllvm -runtime-counter-relocation");
  for (const auto& [pattern, arguments] : {std::pair{"a%c", ""}, {"a", " dump reset"}}) {
    RunAfresh(pattern, absl::StrCat("./stock", arguments));
    RunAfresh(pattern, absl::StrCat("./app", arguments));
    EXPECT_EQ(Calls(), "10") << pattern;
  }
}

TEST_F(HarmTest, ASandboxFromBeforeTheStartIsNoticed) {
  Build(R"(
    #include "sandbox.h"
    #define FORBID(number) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), KILL
    int main(int argc, char** argv) {
      struct sock_filter code[] = {LOAD(nr), FORBID(SYS_pwritev), FORBID(SYS_fallocate), FORBID(SYS_getcwd),
                                   BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
      if (argc > 1) install_filter(code, sizeof code), execl("./app", "app", NULL);
      run(10);
    })");
  RunAfresh("%m", "sh -c './app launch && ./app launch'");
  EXPECT_EQ(Calls(), "20");
}

TEST_F(HarmTest, AContainersFilterIsNoSandboxUnlessTheUserSaysSo) {
  Build(R"(
    #include "sandbox.h"
    int main(int argc, char** argv) {
      struct sock_filter all = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
      if (argc == 1) return 0;
      CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &all}) == 0);
      execl("./app", "app", NULL);
    })");
  // The user namespace gives the privilege to install a filter without no_new_privs.
  Must(R"(strace -o trace -e pwritev unshare -r ./app launch; grep pwritev trace
          PROFVET_SANDBOX=1 strace -o trace -e pwritev unshare -r ./app launch
          if grep pwritev trace; then exit 1; fi)");
}

TEST_F(HarmTest, AHandlerMayEndTheProgramAtAnySystemCallOfAForkOrAWrite) {
  Build(R"(
    #include <sched.h>
    int dumps;
    void quit(int signal) {
      if (!dumps) exit(0);
      _exit(__llvm_profile_dump());
    }
    int main(int argc, char** argv) {
      dumps = argv[1][0] == 'd';
      run(100);
      signal(SIGTERM, quit);
      sched_yield();
      if (fork() == 0) _exit(0);
      __llvm_profile_write_file();
      __llvm_profile_write_file();
      sched_yield();
      quit(0);
    })");
  const std::string calls = Must(R"(
    LLVM_PROFILE_FILE=%m.profraw strace -o trace -e signal=none ./app exit
    awk -F '(' '{ ++seen[$1] } /^sched_yield/ { on = !on } on { print $1 ":when=" seen[$1] }' trace)");
  const std::vector<std::string> list = absl::StrSplit(calls, '\n', absl::SkipEmpty());
  ASSERT_GT(list.size(), 20);
  for (const std::string& call : list) {
    for (const char* how : {"exit", "dump"}) {
      RunAfresh("%m", absl::StrCat("strace -o trace -e inject=", call, ":signal=TERM ./app ", how));
      ASSERT_EQ(AllCounts()["work#0"], 100) << call << " " << how;
    }
  }
}

// The helper holds the file's lock until the handler tells it to go.
TEST_F(HarmTest, SignalsGetThroughWhileAWriteWaitsForTheFile) {
  Build(R"(
    pid_t helper;
    char how;
    void handle(int signal) {
      kill(helper, SIGKILL);
      if (how == 'e') exit(0);
      CHECK(how == 'w' ? __llvm_profile_write_file() == 0 : *__llvm_profile_get_filename());
    }
    int main(int argc, char** argv) {
      int ready[2], fd = open(__llvm_profile_get_filename(), O_RDWR | O_CREAT, 0666);
      char command[99];
      struct stat file;
      how = argv[1][0];
      pipe(ready), fstat(fd, &file);
      if ((helper = fork()) == 0) {
        CHECK(lockf(fd, F_LOCK, 0) == 0 && write(ready[1], "", 1) == 1);
        sprintf(command, "until grep -q -- '->.*:%lu ' /proc/locks; do sleep 0.01; done", file.st_ino);
        system(command), kill(getppid(), SIGTERM), pause();
      }
      read(ready[0], command, 1);
      signal(SIGTERM, handle);
      run(100);
      CHECK(__llvm_profile_write_file() == 0);
      _exit(0);
    })");
  for (const char* how : {"exit", "write", "name"}) {
    RunAfresh("%m", absl::StrCat("./app ", how));
    EXPECT_EQ(Calls(), "100") << how;
  }
}

TEST_F(HarmTest, NoLockOfTheProgramsOrOfARelativesStopsAWrite) {
  Build(R"(
    int main(int argc, char** argv) {
      run(100);
      if (argv[1][0] == 'o') return lockf(open(__llvm_profile_get_filename(), O_RDWR | O_CREAT, 0666), F_LOCK, 0);
      // The child is in its write until somebody opens the pipe.
      char name[32];
      pid_t child = fork();
      sprintf(name, "%d.fifo", child == 0 ? getpid() : child);
      mkfifo(name, 0600);
      if (child == 0) return 0;
      char command[99];
      sprintf(command, "until grep -q '^257 ' /proc/%d/syscall; do sleep 0.01; done", child);
      system(command);
      run(10);
      __llvm_profile_set_filename("parent.profraw");
      __llvm_profile_dump();
      sprintf(command, "cat %s >child.profraw", name);
      _exit(system(command));
    })");
  RunAfresh("%m", "./app own");
  EXPECT_EQ(Calls(), "100");
  Must(
      "rm *.profraw; __LLVM_PROFILE_RT_INIT_ONCE=1 LLVM_PROFILE_FILE=%p.fifo timeout -s KILL 100 "
      "./app relative");
  EXPECT_EQ(Calls(), "110");
}

TEST_F(HarmTest, AHandlerMayWriteInTheMiddleOfAReset) {
  Build(R"(
    int interrupts, __real_munmap(void*, size_t);
    int __wrap_munmap(void* pages, size_t size) {
      if (interrupts-- == 1) raise(SIGUSR1);
      return __real_munmap(pages, size);
    }
    void save(int signal) { __llvm_profile_write_file(); }
    int main(void) {
      signal(SIGUSR1, save);
      run(100);
      if (fork() != 0) return wait(NULL), 0;
      interrupts = 1;
      __llvm_profile_reset_counters();
    })",
        "-fprofile-instr-generate -Wl,--wrap=munmap");
  RunAfresh("%m", "./app");
  EXPECT_EQ(Calls(), "100");
  EXPECT_EQ(Calls("save"), "1");
}

TEST_F(HarmTest, AForkHandlerMayWaitForAThreadThatWrites) {
  Build(R"(
    void* save(void* unused) { return __llvm_profile_write_file(), NULL; }
    void before_fork(void) {
      pthread_t thread;
      pthread_create(&thread, NULL, save, NULL), pthread_join(thread, NULL);
    }
    // Registered before the runtime's, so it runs after it.
    void early(void) { pthread_atfork(before_fork, NULL, NULL); }
    __attribute__((section(".preinit_array"), used)) void (*hook)(void) = early;
    int main(void) { run(100); if (fork() != 0) wait(NULL); })");
  RunAfresh("%m", "./app");
  EXPECT_EQ(Calls(), "100");
}

TEST_F(HarmTest, AChildExitsAlthoughAnotherThreadHeldTheLoadersLock) {
  BuildLibrary("");
  Build(R"(
    #include <link.h>
    int inside[2];
    int stay(struct dl_phdr_info* module, size_t size, void* unused) { return write(inside[1], "", 1), pause(); }
    void* walk(void* unused) { return dl_iterate_phdr(stay, NULL), NULL; }
    int main(void) {
      pthread_t thread;
      char byte;
      pipe(inside), pthread_create(&thread, NULL, walk, NULL), read(inside[0], &byte, 1);
      run(100), lib_work();
      if (fork() == 0) exit(0);
      wait(NULL), _exit(0);
    })",
        "./lib.so");
  RunAfresh("%m", "./app");
  EXPECT_EQ(Calls(), "100");
  EXPECT_EQ(Calls("lib_work"), "1");
}

TEST_F(HarmTest, LibrariesAreReloadedWhileAnotherThreadForks) {
  BuildLibrary("");
  folder_.Write("host.c", R"(
    #include "prelude.h"
    _Atomic int stop, loads;
    void* reload(void* unused) {
      for (; !stop; loads++) {
        void* library = dlopen("./lib.so", RTLD_NOW);
        ((void (*)(void))dlsym(library, "lib_work"))();
        dlclose(library);
      }
      return NULL;
    }
    int main(void) {
      pthread_t thread;
      pthread_create(&thread, NULL, reload, NULL);
      for (int i = 0; i < 500 || loads < 500; i++) {
        int status = 1;
        if (fork() == 0) _exit(0);
        CHECK(wait(&status) > 0 && status == 0);
      }
      stop = 1, pthread_join(thread, NULL);
      // Nothing piles up.
      CHECK(system("test $(wc -l </proc/$PPID/maps) -lt 100") == 0);
      printf("%d", loads);
    })");
  Must("$CC -I $PROGRAMS -I $SOURCE/include host.c -o host");
  const std::string loads = RunAfresh("%m", "./host");
  EXPECT_EQ(Calls("lib_work"), loads);
}

TEST_F(HarmTest, ADestructorMayUnloadALibraryAndThenFork) {
  BuildLibrary("");
  Build(R"(
    __attribute__((destructor)) void last(void) {
      int status = 1;
      dlclose(dlopen("./lib.so", RTLD_NOW));
      if (fork() == 0) _exit(0);
      CHECK(wait(&status) > 0 && status == 0);
    }
    int main(void) { run(10); })");
  RunAfresh("%m", "./app");
  EXPECT_EQ(Calls(), "10");
}

TEST_F(HarmTest, CountsFromBeforeAForkDoNotFollowAProcessElsewhere) {
  Build(R"(
    void turn(const char* name) {
      if (*name == '+') __llvm_profile_set_file_object(tmpfile(), name[1] == 'm');
      else if (*name != '-') __llvm_profile_set_filename(name);
    }
    // The parent's destination, the child's, and who ends first and how.
    int main(int argc, char** argv) {
      const pid_t parent = getpid();
      run(100);
      if (fork() == 0) {
        turn(argv[2]);
        while (argv[3][0] == 'p' && kill(parent, 0) == 0) usleep(1000);
        run(10);
        if (argv[3][1] == 'f' && fork() != 0) wait(NULL);
        return 0;
      }
      turn(argv[1]);
      if (argv[3][0] == 'c') wait(NULL);
      if (argv[3][1] == '_') _exit(0);
    })");
  const struct {
    const char* arguments;
    uint64_t in_usual_file;
    uint64_t in_other_file;
  } cases[] = {
      {"- /dev/null c", 100, 0}, {"- /dev/zero c", 100, 0}, {"- /dev/full c", 100, 0},
      {"- + c", 100, 0},         {"- +m c", 100, 0},        {"- other c", 100, 10},
      {"- other cf", 100, 10},   {"- other c_", 100, 10},   {"- other p_", 0, 110},
      {"/dev/null - p", 110, 0}, {"+ - p", 110, 0},
  };
  for (const auto& [arguments, in_usual_file, in_other_file] : cases) {
    RunAfresh("%m", absl::StrCat("sh -c ': >other; ./app ", arguments, "; :' | cat"));
    EXPECT_EQ(AllCounts()["work#0"], in_usual_file) << arguments;
    EXPECT_EQ(CountsIn("other")["work#0"], in_other_file) << arguments;
  }
}

TEST_F(HarmTest, AConfinedChildDoesNotTakeItsParentsCountsAlong) {
  Build(R"(
    #include <sched.h>
    #include <string.h>
    #include <sys/mount.h>
    #include <sys/resource.h>
    // Nothing is counted between the write and the fork.
    __attribute__((no_profile_instrument_function)) pid_t fail_and_fork(void) {
      struct rlimit usual;
      getrlimit(RLIMIT_NOFILE, &usual);
      setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, usual.rlim_max});
      CHECK(__llvm_profile_write_file() != 0);
      setrlimit(RLIMIT_NOFILE, &usual);
      return fork();
    }
    int main(int argc, char** argv) {
      const char* how = argv[1];
      if (strchr(how, 'w')) CHECK(__llvm_profile_write_file() == 0 && __llvm_profile_write_file() == 0);
      run(100);
      if (strchr(how, 'p')) CHECK(unshare(CLONE_NEWPID) == 0);
      if ((strchr(how, 'f') ? fail_and_fork() : fork()) != 0) return wait(0) < 0;
      run(10);
      CHECK(unshare(CLONE_NEWNS) == 0);
      const int flags = strchr(how, 'r') ? MS_RDONLY : 0;
      if (strchr(how, 't')) CHECK(mount("none", "kept", "tmpfs", flags, 0) == 0);
      if (strchr(how, 'b')) CHECK(mount("jail", "kept", 0, MS_BIND, 0) == 0);
      if (strchr(how, 'c')) CHECK(chroot("jail") == 0 && chdir("/") == 0);
    })");
  // A child that sees the same folder, or cannot write at all, adds its own counts.
  const std::pair<const char*, uint64_t> cases[] = {{"c", 100},  {"t", 100},  {"b", 100},
                                                    {"pt", 100}, {"wt", 100}, {"ft", 100},
                                                    {"tr", 110}, {"-", 110}};
  for (const auto& [how, count] : cases) {
    Must(absl::StrCat("rm -rf kept jail; mkdir kept jail; ",
                      "LLVM_PROFILE_FILE=$PWD/kept/new/%m.profraw unshare -rm ./app ", how,
                      "; cat kept/new/* >outside"));
    EXPECT_EQ(CountsIn("outside")["work#0"], count) << how;
  }
}

TEST_F(HarmTest, OneFreeDescriptorIsEnoughToMergeValues) {
  Build(R"(
    #include <sys/resource.h>
    int main(void) {
      void (*volatile f)(void) = work;
      f();
      const int free_descriptor = dup(0);
      close(free_descriptor);
      setrlimit(RLIMIT_NOFILE, &(struct rlimit){free_descriptor + 1, free_descriptor + 1});
    })",
        "-fprofile-generate");
  RunAfresh("%m", "sh -c './app && ./app'");
  EXPECT_EQ(Profiles().size(), 1);
  EXPECT_EQ(AllCounts()[absl::StrCat("main/0/0/", Md5Hash("work"))], 2);
}

TEST_F(HarmTest, ARelativeNameFallsBackToThePresentFolder) {
  Build(R"(int main(void) { run(10); CHECK(chdir("..") == 0 && chmod("first", 0) == 0); })");
  // In a user namespace without a mapping, not even root may enter the folder.
  Must("mkdir first; cd first; LLVM_PROFILE_FILE=%m.profraw unshare -U ../app; chmod 700 .");
  EXPECT_EQ(Calls(), "10");
}

}  // namespace
}  // namespace profvet
