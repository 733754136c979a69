// The C interface of profvet: read, build, merge, check and write instrumentation profiles.
// It needs C99. Link with `pkg-config --libs profvet`, or the CMake target profvet::c.
//
// Put inputs and options into a job, run it, and look at the result:
//
//   profvet_job *job = profvet_job_new();
//   profvet_job_add_path(job, "profiles", 1);
//   profvet_job_set(job, "output", "all.profdata");
//   profvet_result *result = profvet_merge(job);
//   for (size_t i = 0; profvet_result_finding(result, i) != NULL; ++i) ...
//   profvet_result_free(result);
//   profvet_job_free(job);
//
// Stability. Later releases add functions, options and fields at the end of profvet_finding. They
// change nothing that is here.
//
// Errors. Nothing prints, aborts or throws. A function that returns `int` gives 1 for success and 0
// for failure. A job or profile remembers its first failure, and a run that uses it fails with that
// finding, so it is enough to look at the result. A handle may be NULL, as after a failed
// profvet_*_new, and an index may be past the end: the answer is then a failure, 0 or NULL.
// Running out of memory gives the finding `out-of-resources`, but see the limit in docs/library.md.
//
// Ownership. Each call copies what it is given. Free each job, each result and each profile from
// profvet_profile_new once. Any other pointer belongs to the handle that it came from, and is valid
// until that handle is changed or freed.
//
// Threads. Any number of threads may use a handle through const pointers, as long as none changes
// or frees it. A run may start threads, and ends them before it returns. Do not cancel a thread
// that is inside a call.

#ifndef PROFVET_C_H_
#define PROFVET_C_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct profvet_job profvet_job;
typedef struct profvet_result profvet_result;
typedef struct profvet_profile profvet_profile;

// The release, such as "0.1.0".
const char* profvet_version(void);

// Jobs

profvet_job* profvet_job_new(void);
void profvet_job_free(profvet_job* job);

// An input is a raw, indexed or text profile of any LLVM release. Its counts are multiplied by
// `weight`, which is at least 1. A path may name a folder, and is read when the job is run. `name`
// stands for an input in findings.
int profvet_job_add_path(profvet_job* job, const char* path, uint64_t weight);
int profvet_job_add_bytes(profvet_job* job, const char* name, const void* bytes, size_t size,
                          uint64_t weight);
// For profvet_merge only. To write a profile, merge it by itself.
int profvet_job_add_profile(profvet_job* job, const char* name, const profvet_profile* profile,
                            uint64_t weight);

// The options are those of the `profvet` program, without dashes. A switch takes "true" or "false".
//   To merge:  output, text, llvm-version, sparse, function, no-function, keep-vtable-symbols,
//              failure-mode, strict, salvage, max-loss, unknown-loss, sibling
//   To check:  all
//   For both:  num-threads, binary
// Each `binary` and `sibling` adds to the earlier ones. An unknown option or value is a failure.
int profvet_job_set(profvet_job* job, const char* option, const char* value);

// Runs. Each returns a result, never NULL. It does not depend on the job, which can be run again.

// Decodes the job's one input as it is stored: in file order, unweighted, with nothing summed.
profvet_result* profvet_read(const profvet_job* job);
// Sums the inputs, and encodes the sum. The option `output` names a file to write it to, which is
// left as it was unless the result is ok.
profvet_result* profvet_merge(const profvet_job* job);
// Tests the invariants of the inputs, each alone and against the others. The result is ok if no
// finding is an error.
profvet_result* profvet_check(const profvet_job* job);

// Results

enum { PROFVET_NOTE = 0, PROFVET_WARNING = 1, PROFVET_ERROR = 2 };

// No string is NULL; what is unknown is empty. Strings hold any bytes, so escape them for display.
typedef struct profvet_finding {
  const char* rule;  // A name that `profvet rules` lists.
  const char* message;
  const char* cause;
  const char* remedy;
  const char* file;
  const char* function;  // As the profile spells it, up to its first zero byte.
  int64_t offset;        // In that file, or -1.
  int64_t line;          // In a text file, from 1; or -1.
  uint64_t count;        // How many like findings this one stands for.
  int severity;
} profvet_finding;

void profvet_result_free(profvet_result* result);
// If not, there is at least one finding.
int profvet_result_ok(const profvet_result* result);
const profvet_finding* profvet_result_finding(const profvet_result* result, size_t index);
// What was read, or the sum of a merge. NULL after a check or a failure.
const profvet_profile* profvet_result_profile(const profvet_result* result);
// The file that a merge made. NULL after any other run or a failure.
const void* profvet_result_bytes(const profvet_result* result, size_t* size);
// The percentage of the counts that a merge lost. Negative if that is unknown, as it is when an
// input was left out unmeasured: `salvage` and `strict` measure.
double profvet_result_loss(const profvet_result* result);

// Profiles. A profile is a list of functions, each known by its index.

// How a program was instrumented. With none of these, by clang's or rustc's front end.
#define PROFVET_LOOP_ENTRIES (UINT64_C(1) << 55)
#define PROFVET_IR_LEVEL (UINT64_C(1) << 56)
#define PROFVET_CONTEXT_SENSITIVE (UINT64_C(1) << 57)
#define PROFVET_ENTRY_FIRST (UINT64_C(1) << 58)
#define PROFVET_ONE_BYTE_COUNTERS (UINT64_C(1) << 60)
#define PROFVET_FUNCTION_ENTRY_ONLY (UINT64_C(1) << 61)

enum { PROFVET_RAW = 1, PROFVET_INDEXED = 2, PROFVET_TEXT = 3 };

// The kinds of value site. The value of a call target or a vtable is the profvet_name_hash of its
// name, or 0 if the target is unknown.
enum { PROFVET_CALL_TARGETS = 0, PROFVET_MEMORY_SIZES = 1, PROFVET_VTABLES = 2 };

typedef struct profvet_value {
  uint64_t value;
  uint64_t count;
} profvet_value;

uint64_t profvet_name_hash(const char* name, size_t size);

// A profile that was read may have other flags too.
uint64_t profvet_profile_flags(const profvet_profile* profile);
// Of the file that was read. Text has version 0, and a built or summed profile counts as text.
int profvet_profile_encoding(const profvet_profile* profile);
uint32_t profvet_profile_version(const profvet_profile* profile);
size_t profvet_profile_functions(const profvet_profile* profile);

// Each of these that returns an array stores its length in `*size`. The pointer is NULL only if an
// index is past the end. A name is any bytes, and has no terminating zero.
const void* profvet_profile_build_id(const profvet_profile* profile, size_t index, size_t* size);
const char* profvet_function_name(const profvet_profile* profile, size_t function, size_t* size);
uint64_t profvet_function_hash(const profvet_profile* profile, size_t function);
const uint64_t* profvet_function_counters(const profvet_profile* profile, size_t function,
                                          size_t* size);
// MC/DC.
const uint8_t* profvet_function_bitmap(const profvet_profile* profile, size_t function,
                                       size_t* size);
const profvet_value* profvet_function_site(const profvet_profile* profile, size_t function,
                                           int kind, size_t site, size_t* size);

// Building. A function has at least one counter. A bitmap or a site goes to the function that was
// added last; sites of one kind are numbered in the order in which they are added.
profvet_profile* profvet_profile_new(uint64_t flags);
void profvet_profile_free(profvet_profile* profile);
int profvet_profile_add_build_id(profvet_profile* profile, const void* id, size_t size);
int profvet_profile_add_function(profvet_profile* profile, const char* name, size_t name_size,
                                 uint64_t hash, const uint64_t* counters, size_t size);
int profvet_profile_set_bitmap(profvet_profile* profile, const uint8_t* bitmap, size_t size);
int profvet_profile_add_site(profvet_profile* profile, int kind, const profvet_value* values,
                             size_t size);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif  // PROFVET_C_H_
