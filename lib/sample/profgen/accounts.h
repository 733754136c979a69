// Telling the user what became of the samples.

#ifndef PROFVET_SAMPLE_PROFGEN_ACCOUNTS_H_
#define PROFVET_SAMPLE_PROFGEN_ACCOUNTS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "sample/profgen/script_reader.h"

namespace profvet::sample::profgen {

// "used 90 of 100 samples; dropped 8 outside the program, 2 with a damaged line".
std::string Account(const ScriptReport& report);

// Adds the warnings that the report calls for. Fails, with the cause, if no sample can be trusted.
Status Judge(const ScriptReport& report, const Image& image, std::optional<int64_t> only_pid,
             Findings& warnings);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_ACCOUNTS_H_
