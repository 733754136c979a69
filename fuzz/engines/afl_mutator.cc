// Gives AFL++ the targets' own mutators. They are built with sanitizers and cannot be loaded into
// afl-fuzz, so this plug-in asks a child process: $PROFVET_FUZZ_DRIVER mutate $PROFVET_FUZZ_TARGET.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "fuzz/engines/frames.h"

namespace {

struct Mutator {
  int socket = -1;
  std::string reply;
};

[[noreturn]] void GiveUp(const char* why) {
  std::fprintf(stderr, "profvet-afl-mutator: %s\n", why);
  std::exit(2);
}

}  // namespace

extern "C" {

void* afl_custom_init(void*, unsigned seed) {
  const char* driver = std::getenv("PROFVET_FUZZ_DRIVER");
  const char* target = std::getenv("PROFVET_FUZZ_TARGET");
  if (!driver || !target) GiveUp("set PROFVET_FUZZ_DRIVER and PROFVET_FUZZ_TARGET");
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) GiveUp("no socket pair");
  if (fork() == 0) {
    dup2(ends[1], STDIN_FILENO);
    execl(driver, driver, "mutate", target, "--seed", std::to_string(seed).c_str(), nullptr);
    _exit(2);
  }
  close(ends[1]);
  return new Mutator{ends[0]};
}

size_t afl_custom_fuzz(Mutator* mutator, uint8_t* input, size_t size, char** output, uint8_t*,
                       size_t, size_t capacity) {
  if (!profvet::fuzz::SendFrame(mutator->socket, input, size) ||
      !profvet::fuzz::ReceiveFrame(mutator->socket, mutator->reply)) {
    GiveUp("the mutator process has ended");
  }
  *output = mutator->reply.data();
  return std::min(mutator->reply.size(), capacity);
}

void afl_custom_deinit(Mutator* mutator) {
  close(mutator->socket);
  delete mutator;
}

}  // extern "C"
