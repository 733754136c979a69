// libLLVM 22's reader, writer and merger for instrumentation profiles, in profvet's terms.

#ifndef PROFVET_FUZZ_ORACLE_INSTR_H_
#define PROFVET_FUZZ_ORACLE_INSTR_H_

#include <string>

#include "base/bytes.h"
#include "base/status.h"
#include "fuzz/generate/workload.h"
#include "instr/io/profile.h"

namespace profvet::fuzz {

inline constexpr uint32_t kOracleRelease = 22;

Result<instr::Profile> LlvmRead(Bytes file);

// The record as a compiler finds it, through the hash table of an indexed file.
Result<instr::Record> LlvmLookUp(Bytes indexed, const instr::Name& name, uint64_t hash);

enum class LlvmOutput { kIndexed, kText };

// As `llvm-profdata merge -j 1 --keep-vtable-symbols` does it. Warnings are dropped.
Result<std::string> LlvmMerge(const Workload& inputs, LlvmOutput output, bool sparse = false);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_ORACLE_INSTR_H_
