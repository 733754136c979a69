// The program of a simulated run, as a file that the audit can read.

#ifndef PROFVET_FUZZ_AUDIT_SIMULATED_PROGRAM_H_
#define PROFVET_FUZZ_AUDIT_SIMULATED_PROGRAM_H_

#include <cstdint>
#include <string>

namespace profvet::fuzz {

// They are in a.c, and each has two counters. Counter N counts line N + 1 and no other.
inline constexpr const char* kSimulatedFunctions[] = {"main", "parse", "work"};
inline constexpr uint64_t kSimulatedCounters = 6;

// An address in the code of a function. Past the last one, it is in none that is instrumented.
uint64_t SimulatedCall(uint64_t function);
std::string SimulatedProgram(bool one_byte_counters);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_AUDIT_SIMULATED_PROGRAM_H_
