/* The instrumented part of the player. It is compiled once for each MODULE, from 0 to 2. With
 * TRACED, it is for XRay instead of a profile runtime. */

#include "journal.h"

#define PASTE(a, b, c, d) a##b##c##d
#define NAME(module, function) PASTE(work_, module, _, function)
#define EACH_FUNCTION(F) \
  F(0) F(1) F(2) F(3) F(4) F(5) F(6) F(7) F(8) F(9) F(10) F(11) F(12) F(13) F(14) F(15)
#define LIST(function) NAME(MODULE, function),

static void callee(void) {}
/* A call through it is a value site, in builds that have those. */
static void (*volatile indirect)(void) = callee;

#ifdef TRACED

/* XRay numbers the functions in this order, from 1. */
#define DEFINE(function) \
  __attribute__((xray_always_instrument)) void NAME(MODULE, function)(void) { indirect(); }
EACH_FUNCTION(DEFINE)

int __xray_log_finalize(void);
int __xray_log_flushLog(void);
int __xray_log_init_mode(const char* mode, const char* options);

static int start_next_log(void) {
  __xray_log_finalize();
  __xray_log_flushLog();
  return __xray_log_init_mode("profvet-fdr", "");
}

const struct Subject subject = {.work = {EACH_FUNCTION(LIST)}, .write = start_next_log};

#else

#define DEFINE(function) \
  void NAME(MODULE, function)(void) { indirect(); }
EACH_FUNCTION(DEFINE)

int __llvm_profile_write_file(void);
int __llvm_profile_dump(void);
void __llvm_profile_reset_counters(void);
void __llvm_profile_set_filename(const char* pattern);

const struct Subject subject = {.work = {EACH_FUNCTION(LIST)},
                                .write = __llvm_profile_write_file,
                                .dump = __llvm_profile_dump,
                                .reset = __llvm_profile_reset_counters,
                                .rename = __llvm_profile_set_filename};

#endif
