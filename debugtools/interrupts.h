// For the commands that keep what they have when they are asked to end.

#ifndef PROFVET_DEBUGTOOLS_INTERRUPTS_H_
#define PROFVET_DEBUGTOOLS_INTERRUPTS_H_

#include <csignal>
#include <initializer_list>

namespace profvet {

// A signal that the parent has ignored, as nohup does, stays ignored.
inline void CatchInterrupts(void (*handler)(int)) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) std::signal(signal, handler);
  }
}

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_INTERRUPTS_H_
