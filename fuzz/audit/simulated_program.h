// The program of a simulated run, as a file that the audit can read.

#ifndef PROFVET_FUZZ_AUDIT_SIMULATED_PROGRAM_H_
#define PROFVET_FUZZ_AUDIT_SIMULATED_PROGRAM_H_

#include <cstdint>
#include <string>
#include <vector>

namespace profvet::fuzz {

inline constexpr uint64_t kSimulatedCounters = 6;

// Function N has the hash 100 + N and two counters, but the last one may have only one. Counter N
// counts line N + 1 of its function's file, and no other.
struct SimulatedProgram {
  struct Function {
    std::string name;
    std::string file = "a.c";  // In /src.
    std::string symbol;        // If that is not the name.
  };

  std::string Write() const;

  uint64_t flags = 0;
  std::vector<Function> functions = {{"main"}, {"parse"}, {"work"}};
  uint64_t counters = kSimulatedCounters;
  std::string build_id;
  bool has_mapping = true;
  bool has_debug_info = false;  // Then each 8 bytes of code are one line of /src/calls.c.
};

// The first of a function's 16 bytes of code. Past the last function, no code is instrumented.
uint64_t SimulatedCall(uint64_t function);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_AUDIT_SIMULATED_PROGRAM_H_
