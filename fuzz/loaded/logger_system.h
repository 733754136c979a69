// Answers the logger's calls of libc. Handlers are only noted, and a fork is only a new process ID.

#ifndef PROFVET_FUZZ_LOADED_LOGGER_SYSTEM_H_
#define PROFVET_FUZZ_LOADED_LOGGER_SYSTEM_H_

#include <fcntl.h>

#include <ctime>
#include <filesystem>

#include "fdr/processor.h"
#include "fuzz/harness/target.h"
#include "fuzz/loaded/loaded_module.h"

namespace profvet::fuzz {

struct LoggerSystem {
  void See(LibcCall& call) {
    const absl::string_view name = call.name;
    if (name == "pthread_key_create") at_thread_exit = call.Argument<void (*)(void*)>(1);
    if (name == "pthread_setspecific") key_value = call.Argument<void*>(1);
    if (name == "pthread_atfork") in_child = call.Argument<void (*)()>(2);
    if (name == "atexit") at_exit = call.Argument<void (*)()>(0);
    if (name == "atexit" || name.substr(0, 7) == "pthread") call.result = 0;
    if (name == "getpid") call.result = process;
    if (name == "nanosleep" && skips_sleep) slept = *call.Argument<timespec*>(0), call.result = 0;
    if (name == "clock_gettime") {
      // The raw clock counts a nanosecond for each tick of the TSC.
      const auto now =
          static_cast<int64_t>(call.Argument(0) == CLOCK_MONOTONIC ? wall += 1000 : fdr::ReadTsc());
      *call.Argument<timespec*>(1) = {now / 1'000'000'000, now % 1'000'000'000};
      call.result = 0;
    }
    const bool is_message = name == "write" && call.Argument(0) == STDERR_FILENO;
    const bool is_ring =
        name == "mmap" && (call.Argument(3) & MAP_FIXED) == 0 && in_child != nullptr;
    if (name == "mkostemps") Create(call);
    if (name == "close" && call.Argument(0) == descriptor) {
      call.Make();
      descriptor = -1;
      if (random.OneIn(4)) call.Fail(EINTR);  // The file is closed all the same.
    }
    if (name == failing && !is_message && (name != "mmap" || is_ring) && random.OneIn(2) &&
        name != "mkostemps") {
      struck = std::exchange(failing, "");
      call.Fail(ENOSPC);
      if (name == "posix_fallocate") call.result = ENOSPC;
    } else if (name == "write" && random.OneIn(4)) {
      call.arguments[2] = static_cast<int64_t>(random.Between(1, call.arguments[2]));
      if (random.OneIn(2)) call.Fail(EINTR);
    }
    if (is_ring && call.Make() != -1) mappings[call.Make()] = call.arguments[1];
    if (name == "munmap") {
      const auto mapping = mappings.extract(call.arguments[0]);
      const uint64_t size = call.arguments[1];
      Require(mapping && mapping.mapped() == size &&
                  runtime::IsAll({call.Argument<char*>(0) + size, -size % runtime::PageSize()}, 0),
              "just what was mapped is used and unmapped");
    }
    if (meanwhile && (is_ring || name == "write")) meanwhile();
  }

  void Create(LibcCall& call) {
    asked = created = call.Argument<char*>(0);
    std::error_code ignored;
    const std::string folder =
        std::filesystem::canonical(std::filesystem::absolute(asked).parent_path(), ignored);
    if (!(folder + "/").starts_with(root + "/")) Violated("files go where the options say", asked);
    if (failing == "mkostemps") return created.clear(), call.Fail(ENAMETOOLONG);
    descriptor = static_cast<int>(call.Make());
    created = call.Argument<char*>(0);
    Require(fcntl(descriptor, F_GETFD) == FD_CLOEXEC, "a file is made, and is closed on exec");
  }

  static inline thread_local void* key_value = nullptr;  // Of the logger's one key.

  Random& random;
  std::string root;  // No file is made outside it.
  void (*at_thread_exit)(void*) = nullptr;
  void (*in_child)() = nullptr;
  void (*at_exit)() = nullptr;
  uint32_t process = 7;
  uint64_t wall = 999'990'000;
  bool skips_sleep = false;
  timespec slept = {};
  std::string failing, struck;  // Names of functions.
  std::string asked, created;   // The last file's template and name.
  int descriptor = -1;
  std::map<int64_t, uint64_t> mappings;
  std::function<void()> meanwhile;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_LOADED_LOGGER_SYSTEM_H_
