/* A seccomp filter that kills the process for any system call but those of the stock runtime. */

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/syscall.h>

#define ALLOW(number) \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define KILL BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)

static void install_filter(struct sock_filter* code, size_t size) {
  const struct sock_fprog program = {size / sizeof *code, code};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void enter_sandbox(void) {
  /* malloc's first call asks for random bytes. */
  free(malloc(1));
  struct sock_filter code[] = {
      LOAD(nr), ALLOW(SYS_openat), ALLOW(SYS_close), ALLOW(SYS_read), ALLOW(SYS_write),
      ALLOW(SYS_lseek), ALLOW(SYS_fstat), ALLOW(SYS_newfstatat), ALLOW(SYS_ftruncate),
      ALLOW(SYS_mkdir), ALLOW(SYS_mmap), ALLOW(SYS_munmap), ALLOW(SYS_brk), ALLOW(SYS_getpid),
      ALLOW(SYS_uname), ALLOW(SYS_prctl), ALLOW(SYS_exit_group),
      /* For the program's own fork. */
      ALLOW(SYS_clone), ALLOW(SYS_set_robust_list), ALLOW(SYS_wait4),
#if __GLIBC_PREREQ(2, 41)
      ALLOW(SYS_rt_sigprocmask),
#endif
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fcntl, 1, 0), KILL, LOAD(args[1]), ALLOW(F_GETFL),
      ALLOW(F_SETLKW), KILL};
  install_filter(code, sizeof code);
}

static void allow_only_exit(void) {
  struct sock_filter code[] = {LOAD(nr), ALLOW(SYS_exit_group), KILL};
  install_filter(code, sizeof code);
}
