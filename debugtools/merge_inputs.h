// The options by which every kind of merge names its inputs and deals with bad ones.

#ifndef PROFVET_DEBUGTOOLS_MERGE_INPUTS_H_
#define PROFVET_DEBUGTOOLS_MERGE_INPUTS_H_

#include <vector>

#include "debugtools/options/options.h"
#include "ops/failure_mode.h"
#include "os/input_list.h"

namespace profvet {

inline constexpr Option kListInputsOption{"dump-input-file-list", "",
                                          "List the inputs with their weights, and stop"};

// -o, -f, --weighted-input, -j and --failure-mode, followed by `own`.
std::vector<Option> WithMergeOptions(std::vector<Option> own);

// Every input file, sorted. Fails if there is none. See ListFiles for the warnings.
Result<std::vector<WeightedInput>> GatherInputs(const Arguments& arguments,
                                                Findings* folder_warnings = nullptr);

// Does the job of --dump-input-file-list, and gives the exit status.
Result<int> ListMergeInputs(const std::vector<WeightedInput>& files);

// The value of -j, where 0 or nothing means one for each processor.
Result<unsigned> ThreadCount(const Arguments& arguments);

Result<FailureMode> ParseFailureMode(const Arguments& arguments);

// Prints the closing line: how many inputs were merged, or why nothing was written.
void SayOutcome(FailureMode mode, const InputTally& tally);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_MERGE_INPUTS_H_
