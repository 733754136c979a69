// The runtime in odd surroundings: closed descriptors, awkward names, files and threads in its way.

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "tests/toolchain/runtime/harness.h"

namespace profvet {
namespace {

using SurroundingsTest = RuntimeTest;

TEST_F(SurroundingsTest, DescriptorZeroServesLikeAnyOtherAndIsGivenBack) {
  BuildLibrary("");
  Build(R"(
    int __llvm_orderfile_dump(void);
    void call(void (*f)(void)) { f(); }
    int main(int argc, char** argv) {
      call(work);
      if (argc > 1) __llvm_profile_set_file_object(fdopen(3, "r+"), 1);
      CHECK(__llvm_profile_write_file() == 0 && __llvm_orderfile_dump() == 0);
      call(work);
      CHECK(__llvm_profile_write_file() == 0 && fcntl(0, F_GETFD) == -1);
    })",
        "-fprofile-generate -Wl,--no-as-needed ./lib.so");
  for (const char* command :
       {"./app", "LLVM_PROFILE_FILE=%m.profraw ./app", "./app 3 3<>o.profraw"}) {
    const Outcome outcome = Run(absl::StrCat(
        "rm -f log *.profraw; echo >default.profraw; export PROFVET_LOG=log\n", command, R"( <&-
        profvet audit --from-log log >/dev/null 2>&1
        find . -name default.profraw -size 1c -delete
        grep -c '"appended"' log || true)"));
    EXPECT_EQ(outcome.out + outcome.err, "0\n") << command;
    EXPECT_EQ(AllCounts()[absl::StrCat("call/0/0/", Md5Hash("work"))], 2) << command;
  }
}

TEST_F(SurroundingsTest, WithoutStandardErrorNoMessageLandsInTheProfile) {
  Build(R"(
    #include <sys/resource.h>
    int main(int argc, char** argv) {
      run(10);
      if (argc > 1) setrlimit(RLIMIT_FSIZE, &(struct rlimit){atoi(argv[1]), atoi(argv[1])});
      CHECK(__llvm_profile_write_file() == 0);
      dup2(1, 2), __llvm_profile_set_filename("/dev/full");
    })");
  // The log reaches the size limit in its third line, while the pool is open. Messages resume once
  // there is a place for them.
  EXPECT_EQ(
      Must(R"sh(
    export LLVM_PROFILE_FILE=%m.profraw PROFVET_LOG=log
    ./app >/dev/null; room=$(head -n 2 log | wc -c)
    printf '%4096s' >log; ./app $((4096 + room + 50)) 2>&-
    jq -r .event log)sh"),
      "profvet runtime: error: cannot write the profile to /dev/full: No space left on device\n"
      "load\nopen\n");
  EXPECT_EQ(AllCounts()["work#0"], 20);
}

TEST_F(SurroundingsTest, EachMessageIsOneLineThatGivesTheCause) {
  Build(R"(
    #include <sys/mman.h>
    void* __real_mmap(void*, size_t, int, int, int, off_t);
    void* __wrap_mmap(void* at, size_t size, int access, int flags, int fd, off_t offset) {
      return flags & MAP_FIXED ? (errno = ENODEV, MAP_FAILED) : __real_mmap(at, size, access, flags, fd, offset);
    }
    int main(int argc, char** argv) {
      int ends[2];
      run(10);
      if (argc > 1 && argv[1][0] == 'c') chdir("/");
      if (argc > 1 && argv[1][0] == 'p') signal(SIGPIPE, SIG_DFL), pipe(ends), dup2(ends[1], 2), close(ends[0]);
    })",
        "-Wl,--wrap=mmap");
  const std::string cannot = "error: cannot write the profile to ";
  const std::pair<std::string, std::string> cases[] = {
      {R"($'/dev/null/\x1f \n~\x7f\xc3\xa9' ./app)", cannot + "/dev/null/? ?~?é: Not a directory"},
      {"a LLVM_PROFILE_VERBOSE= ./app", "note: the profile's name is a"},
      {"%c%c ./app", "warning: writing default.profraw, since it has %c twice: %c%c"},
      {"a%c ./app", "warning: cannot map a: No such device"},
      {"a strace -o trace -e inject=pwritev:retval=0 ./app", cannot + "a: No space left on device"},
      {"/dev/null strace -o trace -e inject=write:retval=0:when=1 ./app",
       cannot + "/dev/null: Input/output error"},
      {"/dev/full ./app pipe", ""},
      {"a PROFVET_LOG=$(printf %4096d 0) ./app", ""},
  };
  for (const auto& [command, message] : cases) {
    EXPECT_EQ(Must("LLVM_PROFILE_FILE=" + command + " 2>&1"),
              message.empty() ? "" : "profvet runtime: " + message + "\n");
  }
  EXPECT_EQ(CountsIn("default.profraw")["work#0"], 10);
  // The longest name that there is fits only until the first folder must be put before it.
  EXPECT_EQ(Must(R"sh(export LLVM_PROFILE_FILE=.$(printf %3839s | tr ' ' /)$(printf %0255d 0)
      ./app 2>&1; ./app chdir 2>&1 | cut -c 18-52; ls 0* | wc -l)sh"),
            cannot + "\n1\n");
}

TEST_F(SurroundingsTest, AFullPipeIsWaitedFor) {
  Build("int main(void) { run(10); }");
  for (const std::string use :
       {"PROFVET_LOG", "LLVM_PROFILE_FILE", "PROFVET_SANDBOX=1 LLVM_PROFILE_FILE"}) {
    const std::string said = Must(R"sh(
      exec 2>&1; rm -f pipe; mkfifo pipe; exec 3<>pipe
      dd if=/dev/zero of=pipe oflag=nonblock bs=4096 2>/dev/null || true
      )sh" + use + R"sh(=pipe ./app &
      while grep -qsvE '\(app\) [SZ]' /proc/$!/stat; do :; done
      dd of=/dev/null bs=16M count=1 status=none <&3
      wait $!)sh");
    EXPECT_EQ(said, "") << use;
  }
}

TEST_F(SurroundingsTest, AFileThatCannotBeOpenedIsPassedOverOnlyInAPool) {
  Build("int main(void) { run(10); }", "-Wl,--build-id=0x" + std::string(128, 'a'));
  // In a user namespace without a mapping, not even root may pass.
  EXPECT_EQ(Must(R"sh(
    attempt() { LLVM_PROFILE_FILE=$1 unshare -U ./app 2>&1 | sed -E 's/^[^:]*: //; s/[0-9]+(_0)?/N/g'; }
    attempt p/%m.raw; attempt p/a; chmod 0 p/*
    attempt p/%m.raw; attempt p/a
    chmod 500 p; attempt p/b%m.raw; chmod 700 p)sh"),
            "warning: left p/N.raw alone, since it cannot be opened; this run's counts are in "
            "p/N.pidN.raw\n"
            "error: cannot write the profile to p/a: Permission denied\n"
            "error: cannot write the profile to p/bN.raw: Permission denied\n");
  EXPECT_EQ(Must("export PROFVET_LOG=log LLVM_PROFILE_FILE=%m; ./app; ./app\n"
                 "jq 'select(.event == \"write\").build_id | length' log"),
            "0\n128\n");
}

TEST_F(SurroundingsTest, TheLogEscapesWhatJsonCannotHoldAndNothingElse) {
  Build("int main(void) {}");
  const std::string bad = "\\ufffd";
  const std::pair<std::string, std::string> cases[] = {
      {"\x1f !\"\\\x7f", "\\u001f !\\u0022\\u005c\x7f"},
      {"\u0080\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0010ffff", ""},
      {"\x80\xc1\xbf\xc2", bad + bad + bad + bad},
      {"\xe0\x9f\xbf", bad + bad + bad},            // Too long a form.
      {"\xf0\x8f\xbf\xbf", bad + bad + bad + bad},  // Likewise.
      {"\xed\xa0\x80", bad + bad + bad},            // A surrogate.
      {"\xf4\x90\x80\x80", bad + bad + bad + bad},  // Past the last character.
      {"\xe2\x82z", bad + bad + "z"}};
  for (const auto& [name, escaped] : cases) {
    Must("rm -f log; PROFVET_LOG=log LLVM_PROFILE_FILE='" + name + "' ./app");
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "/" + (escaped.empty() ? name : escaped) + "\",",
                        folder_.Read("log"));
  }
}

TEST_F(SurroundingsTest, OnlyTheFirstModuleEmptiesTheFileAndNeverUnderAMapping) {
  BuildLibrary("");
  Build(R"(
    int main(int argc, char** argv) {
      run(10);
      if (argc == 1) return 0;
      __llvm_profile_dump();
      unsetenv("__LLVM_PROFILE_RT_INIT_ONCE");
      CHECK(dlopen("./lib.so", RTLD_NOW) != NULL);
    })");
  Must("printf x >default.profraw; ./app load");
  EXPECT_EQ(AllCounts()["work#0"], 10);
  // An earlier run may be counting in the old file. A symbolic link must stay, though.
  for (const std::string name : {"a", "a%c", "link%c"}) {
    Must("rm -f a old link; printf x >a; ln a old; ln -s a link\nLLVM_PROFILE_FILE=" + name +
         " ./app; test -L link");
    EXPECT_EQ(CountsIn("a")["work#0"], 10) << name;
    EXPECT_EQ(folder_.Read("old") == "x", name == "a%c") << name;
  }
}

TEST_F(SurroundingsTest, AThreadThatIsStuckInTheRuntimeHoldsUpOtherCallsButNoFork) {
  Build(R"(
    #include <semaphore.h>
    #include <sys/syscall.h>
    sem_t inside, may_leave;
    _Atomic int sticks, held, answers;
    // ThreadSanitizer's, through which it learns of the lock.
    void __tsan_acquire(void* lock) { held++; }
    void __tsan_release(void* lock) { held--; }
    int __wrap_uname(void* names) {
      CHECK(held > 0);
      if (sticks-- == 1) sem_post(&inside), sem_wait(&may_leave);
      return -1;
    }
    void* ask(void* unused) { return answers += *__llvm_profile_get_filename() == 'a', NULL; }
    int main(void) {
      pthread_t stuck, waiting;
      sem_init(&inside, 0, 0), sem_init(&may_leave, 0, 0), sticks = 1;
      pthread_create(&stuck, NULL, ask, NULL), sem_wait(&inside);
      pthread_create(&waiting, NULL, ask, NULL);
      for (int handlers = 0, status; handlers < 2; handlers++) {
        if ((handlers ? fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) == 0) ask(NULL), _exit(answers);
        CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 1 && answers == 0);
      }
      sem_post(&may_leave), pthread_join(stuck, NULL), pthread_join(waiting, NULL);
      CHECK(answers == 2 && held == 0);
    })",
        "-pthread -Wl,--wrap=uname");
  Must("LLVM_PROFILE_FILE=a%h timeout -s KILL 60 ./app");
}

TEST_F(SurroundingsTest, AChildThatTurnsAwayTakesItsFamilysCountsOnlyOnceItsParentHasEnded) {
  Build(R"(
    #include <sched.h>
    #include <sys/mount.h>
    int main(int argc, char** argv) {
      const pid_t parent = getpid();
      run(100);
      const pid_t child = fork();
      if (child == 0 && argc > 1) {
        while (kill(parent, 0) == 0) sched_yield();
        CHECK(mount("jail", "kept", 0, MS_BIND, 0) == 0);
      } else if (child == 0) {
        __llvm_profile_set_filename("jail/a"), __llvm_profile_write_file(), raise(SIGSTOP);
      } else if (argc > 1) {
        _exit(0);
      } else {
        waitpid(child, NULL, WUNTRACED), run(1000);
        if (fork() == 0) _exit(0);
        kill(child, SIGCONT), waitpid(child, NULL, 0);
      }
      run(10);
    })");
  const std::string start = "rm -rf kept jail; mkdir kept jail; export LLVM_PROFILE_FILE=kept/a\n";
  Must(start + "./app");
  EXPECT_EQ(CountsIn("kept/a")["work#0"], 1110);
  EXPECT_EQ(CountsIn("jail/a")["work#0"], 10);
  Must(start + "unshare -rm ./app daemon | cat");
  EXPECT_EQ(CountsIn("jail/a")["work#0"], 110);
}

TEST_F(SurroundingsTest, AProgramThatStartsByHandIsToldWhatFailed) {
  Build(R"(
    int __llvm_profile_runtime, __llvm_orderfile_dump(void), __llvm_write_binary_ids(void*);
    struct piece { void* data; size_t unit, count; int is_padding; };
    struct writer { uint32_t (*write)(struct writer*, struct piece*, uint32_t); int result; };
    uint32_t check(struct writer* self, struct piece* pieces, uint32_t count) {
      CHECK(count == 1 && pieces->unit * pieces->count == 16 && !pieces->is_padding);
      CHECK(memcmp(pieces->data, "\2\0\0\0\0\0\0\0AB\0\0\0\0\0", 16) == 0);
      return self->result;
    }
    int main(void) {
      CHECK(__llvm_write_binary_ids(&(struct writer){check, 0}) == 16);
      CHECK(__llvm_write_binary_ids(&(struct writer){check, 1}) == -1);
      CHECK(*__llvm_profile_get_filename() == 0 && __llvm_orderfile_dump() == -1);
      CHECK(__llvm_profile_write_file() == -1);
      CHECK(__llvm_profile_set_file_object(fopen("a.profraw", "w"), 0) == 0);
      run(10);
      CHECK(__llvm_profile_write_file() == 0);
    })",
        "-Wl,--build-id=0x4142");
  EXPECT_EQ(Must("./app 2>&1"),
            "profvet runtime: error: cannot write the profile before "
            "__llvm_profile_initialize_file is called\n");
  EXPECT_EQ(AllCounts()["work#0"], 10);
}

}  // namespace
}  // namespace profvet
