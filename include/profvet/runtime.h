/* The functions of profvet's profile runtime, for C and C++. All of this header is public, and
 * stays as it is in later releases. docs/runtime.md describes the runtime.
 *
 * Each executable and shared object has its own copy of the runtime. A call acts on the counts of
 * the module that makes it. */

#ifndef PROFVET_RUNTIME_H_
#define PROFVET_RUNTIME_H_

#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier): these are LLVM's names. */

/* Writes the counts that no earlier call has written. Returns 0 on success. */
int __llvm_profile_write_file(void);
/* The same, and then nothing more is written until the counters are reset. */
int __llvm_profile_dump(void);
/* Discards the counts that have not been written. */
void __llvm_profile_reset_counters(void);

/* Takes a pattern, as in LLVM_PROFILE_FILE. Ignored once the counters are mapped by %c. */
void __llvm_profile_set_filename(const char* pattern);
/* The name that a write would use now. The caller frees it. */
const char* __llvm_profile_get_filename(void);
/* The folder in that name, with its slash. The runtime owns it. */
const char* __llvm_profile_get_path_prefix(void);
/* Writes go to `file` until this is called with NULL. With `merge`, counts are added to the profile
 * in it, and it must be open for reading and writing. Returns 0 on success. */
int __llvm_profile_set_file_object(FILE* file, int merge);

/* The buffer functions cover all that was counted since the last reset, whether written or not,
 * until the write at exit.
 * These two leave out value data, as LLVM's do. */
uint64_t __llvm_profile_get_size_for_buffer(void);
int __llvm_profile_write_buffer(char* buffer);
/* Both return 0 for a whole profile of this module. A merge that fails changes nothing. */
int __llvm_profile_check_compatibility(const char* profile, uint64_t size);
int __llvm_profile_merge_from_buffer(const char* profile, uint64_t size);

/* NOLINTEND(bugprone-reserved-identifier) */

/* Returns the size of the profile with its value data, and writes it if that is at most `capacity`.
 * The size grows as the program runs. Returns 0 on failure. */
uint64_t profvet_write_profile(char* buffer, uint64_t capacity);

#ifdef __cplusplus
}
#endif

#endif /* PROFVET_RUNTIME_H_ */
