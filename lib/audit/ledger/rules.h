// The ways in which a count fails to reach a file exactly once.

#ifndef PROFVET_AUDIT_LEDGER_RULES_H_
#define PROFVET_AUDIT_LEDGER_RULES_H_

#include <string>

#include "base/finding.h"

namespace profvet::audit {

inline constexpr absl::string_view kSkippedWriteRemedy =
    "Call __llvm_profile_dump first, and in a forked child __llvm_profile_reset_counters after the "
    "fork. Or put %c%m in LLVM_PROFILE_FILE, and either link with `profvet flags runtime` or "
    "compile with -mllvm -runtime-counter-relocation -mllvm -disable-vp. With no rebuild, `profvet "
    "audit --recover OUT` writes the true counts.";

inline constexpr Rule kDoubledByFork{
    "doubled-by-fork", Severity::kError, "Two processes wrote the same counts.",
    "fork copies the counters, and the runtime does not clear them in the child.",
    "Link with `profvet flags runtime`, or call __llvm_profile_reset_counters in the child, from "
    "every instrumented module. With no rebuild, `profvet audit --recover OUT` writes the true "
    "counts."};
inline constexpr Rule kDoubledByRewrite{
    "doubled-by-rewrite", Severity::kError, "One process wrote the same counts again.",
    "__llvm_profile_write_file keeps the counters, and under %m adds the file's counts to them.",
    "Link with `profvet flags runtime`, or call __llvm_profile_reset_counters after each write. "
    "With no rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Rule kLostToExit{
    "lost-to-exit", Severity::kError, "A process ended without writing its counts.",
    "The profile is written by an atexit handler, which _exit and quick_exit skip.",
    kSkippedWriteRemedy};
inline constexpr Rule kLostToExec{
    "lost-to-exec", Severity::kError, "A process ran another program without writing its counts.",
    "exec discards the counters and runs no atexit handler.", kSkippedWriteRemedy};
inline constexpr Rule kLostToSignal{
    "lost-to-signal", Severity::kError, "A signal killed a process before its counts were on file.",
    "The runtime handles no signal, and holds off a parent-death signal only if it is SIGKILL.",
    "Let the process exit. Or put %c%m in LLVM_PROFILE_FILE, and either link with `profvet flags "
    "runtime` or compile with -mllvm -runtime-counter-relocation -mllvm -disable-vp. With no "
    "rebuild, `profvet audit --recover OUT` writes the true counts. For death tests, --allow "
    "lost-to-signal."};
inline constexpr Rule kLostToReset{
    "lost-to-reset", Severity::kError, "Counters were reset before they were written.",
    "__llvm_profile_reset_counters discards what is in memory.",
    "Call __llvm_profile_write_file first. If a warm-up is left out on purpose, pass --allow "
    "lost-to-reset. With no rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Rule kEarnedAfterDump{
    "earned-after-dump", Severity::kError, "Counts earned after a dump were never written.",
    "__llvm_profile_dump turns off every later write, including the one at exit.",
    "Call __llvm_profile_reset_counters after the dump: that turns writing on again. With no "
    "rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Rule kEarnedAfterExitWrite{
    "earned-after-exit-write", Severity::kWarning,
    "Counts earned after the write at exit were never written.",
    "Destructors, or threads that still run, outlast the runtime's atexit handler.",
    "For destructors, link with `profvet flags runtime`; for threads, also put %c%m in "
    "LLVM_PROFILE_FILE. With no rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Rule kClobbered{"clobbered", Severity::kError,
                                 "A process emptied a file that held counts of this run.",
                                 "Without %m, a program empties its profile when it starts.",
                                 "Put %m or %p in LLVM_PROFILE_FILE."};
inline constexpr Rule kFileRemoved{
    "file-removed", Severity::kError, "A file that held counts of this run was removed.",
    "A clean-up step or a temporary folder took the profile with it.",
    "Write to a folder that stays, or take the counts from `profvet audit --recover OUT`. If the "
    "command merges its files and then removes them, pass --allow file-removed."};
inline constexpr Rule kTornWrite{
    "torn-write", Severity::kError, "A write left a profile unreadable.",
    "The writer was killed, ran out of space, or shared the file with no lock.",
    "Put %m or %p in LLVM_PROFILE_FILE, and link with `profvet flags runtime`, whose writes leave "
    "no half profile. With %c too, it takes its room at the start. With no rebuild, `profvet audit "
    "--recover OUT` writes the true counts."};
inline constexpr Rule kWriteFailed{
    "write-failed", Severity::kError, "A profile was opened, but nothing could be written to it.",
    "The disk is full, or a quota or RLIMIT_FSIZE was reached.",
    "Make room, or raise the limit. With %m, processes share a few files instead of writing one "
    "each. With no rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Rule kOpenFailed{
    "open-failed", Severity::kError, "A profile could not be opened for writing.",
    "The folder is missing or read-only, or the process entered a sandbox.",
    "Point LLVM_PROFILE_FILE at a folder that the process can still write to when it exits. With "
    "no rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Rule kIncompatiblePool{
    "incompatible-pool", Severity::kError,
    "The runtime would not merge into a pool file, and dropped its own counts.",
    "The file is damaged, or another build or program with the same %m signature wrote it.",
    "Remove old profiles before the run. If the run itself spoils the file, link with `profvet "
    "flags runtime`. With no rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Rule kChangedOnFile{
    "changed-on-file", Severity::kError, "A profile changed between one writer and the next.",
    "Something other than a profile runtime of this run wrote to the file.",
    "Give each run a folder of its own, and look for a stray write to a reused file descriptor. "
    "With no rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Rule kWriteMismatch{
    "write-mismatch", Severity::kError, "A write succeeded, but the file did not gain the counts.",
    "Other threads raced with the merge, a counter wrapped, or the file system ignores locks.",
    "Join all threads before exit, and keep profiles on a local file system."};
inline constexpr Rule kMisplaced{
    "misplaced", Severity::kError, "Counts were written to an unexpected place.",
    "A relative name is resolved when the file is written, and each process reads its own "
    "environment.",
    "Make LLVM_PROFILE_FILE absolute, and pass it on to every process."};
inline constexpr Rule kStaleFile{
    "stale-file", Severity::kError, "Counts were merged with those of another build.",
    "The %m signature covers only some sizes and the first name, which many edits leave unchanged. "
    "Another program can have it too.",
    "Remove old profiles after each build. With no rebuild, `profvet audit --recover OUT` writes "
    "the true counts."};
inline constexpr Rule kEarlierCounts{
    "earlier-counts", Severity::kNote, "A pool file already held counts from before this run.",
    "Files named with %m are added to, never emptied.",
    "Remove old profiles first, unless the runs are meant to add up."};
inline constexpr Rule kContinuousModeOff{
    "continuous-mode-off", Severity::kError,
    "Continuous mode (%c) was asked for, but counts did not go to the mapped file.",
    "The code was built without counter relocation, or ran before the file was mapped.",
    "Link with `profvet flags runtime`, or compile every object with -mllvm "
    "-runtime-counter-relocation -mllvm -disable-vp. With no rebuild, `profvet audit --recover "
    "OUT` writes the true counts."};
inline constexpr Rule kCounterDecreased{
    "counter-decreased", Severity::kError, "A counter in memory went down without a reset.",
    "Threads raced on it, or the program stored over it.",
    "Compile with -fprofile-update=atomic, and run the program under AddressSanitizer."};
inline constexpr Rule kRecordsOverwritten{
    "records-overwritten", Severity::kError,
    "A function's profile record in memory differs from the one in the binary.",
    "The program stored over __llvm_prf_data, so counts go to the wrong function.",
    "Find the store with a watchpoint, or with AddressSanitizer if it is an overflow. With no "
    "rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Rule kValueNodesExhausted{
    "value-nodes-exhausted", Severity::kError,
    "The value-profile nodes ran out, so call targets and sizes were dropped.",
    "Their number is fixed at compile time.",
    "Compile with a larger -mllvm -vp-counters-per-site=N."};
inline constexpr Rule kTooManyLostLines{
    "too-many-lost-lines", Severity::kError,
    "More lines ran and show as uncovered than `audit --max-lost-lines` allows, or may have.",
    "Processes lost their counts, at the sites that the report lists.",
    "Follow the advice that --all gives for the largest sites, or raise --max-lost-lines. With no "
    "rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Rule kNotAudited{
    "not-audited", Severity::kWarning, "Part of the run could not be observed.", "",
    "Nothing is known about that part. docs/audit.md lists what the audit needs."};
inline constexpr Rule kCannotTrace{
    "cannot-trace", Severity::kError, "The command cannot be traced.",
    "ptrace or seccomp is forbidden here, or a debugger already traces the audit.",
    "Set the sysctl kernel.yama.ptrace_scope to 0 or 1, and in a container add "
    "--cap-add=SYS_PTRACE. Or link profvet's runtime, set PROFVET_LOG and use --from-log."};

// For a finding whose cause is known better than its rule knows it.
struct Advice {
  absl::string_view cause;
  absl::string_view remedy;
};

inline constexpr Advice kSharedSignatureAdvice{
    "Two programs have the same %m signature, which covers only some sizes and the first name.",
    "Give each program files of its own: put %p in LLVM_PROFILE_FILE, or %b with LLVM 22 or "
    "later."};
inline constexpr Advice kNoPermissionAdvice{
    "The file or its folder belongs to another user: an earlier process made it, or this one has "
    "changed user since.",
    "Remove old profiles, and run with `umask 0` in a folder that every user may write to (chmod "
    "777). With no rebuild, `profvet audit --recover OUT` writes the true counts."};
inline constexpr Advice kNameIgnoredAdvice{
    "In continuous mode, a process keeps the file that it mapped at its start.",
    "Leave %c out of LLVM_PROFILE_FILE, or do not set a name: the counts are in the mapped file."};

inline Finding WithAdvice(Finding finding, const Advice* advice) {
  if (advice == nullptr) return finding;
  finding.cause = std::string(advice->cause);
  finding.remedy = std::string(advice->remedy);
  return finding;
}

inline constexpr const Rule* kAuditRules[] = {
    &kDoubledByFork,    &kDoubledByRewrite,   &kLostToExit,          &kLostToExec,
    &kLostToSignal,     &kLostToReset,        &kEarnedAfterDump,     &kEarnedAfterExitWrite,
    &kClobbered,        &kFileRemoved,        &kTornWrite,           &kWriteFailed,
    &kOpenFailed,       &kIncompatiblePool,   &kChangedOnFile,       &kWriteMismatch,
    &kMisplaced,        &kStaleFile,          &kEarlierCounts,       &kContinuousModeOff,
    &kCounterDecreased, &kRecordsOverwritten, &kValueNodesExhausted, &kNotAudited,
    &kCannotTrace,      &kTooManyLostLines,
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_RULES_H_
