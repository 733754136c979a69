// What the commands for sample profiles have in common.

#ifndef PROFVET_DEBUGTOOLS_SAMPLE_OPTIONS_H_
#define PROFVET_DEBUGTOOLS_SAMPLE_OPTIONS_H_

#include <optional>
#include <string>
#include <vector>

#include "debugtools/options/options.h"
#include "sample/io/reader.h"
#include "sample/io/record_sum.h"
#include "sample/merge/remapping.h"

namespace profvet {

inline constexpr Option kSampleSelector{"sample", "", "The files are sample profiles"};
inline constexpr Option kSampleNamesOption = Reads(
    {"names-from", "PROFILE", "Take the names of GUIDs from this sample profile (repeatable)"});
inline constexpr Option kSampleBinaryOption = Reads(
    {"binary", "EXE", "Take the names of GUIDs from this program (repeatable)", "profiled-binary"});
inline constexpr Option kRemappingOption =
    Reads({"remapping-file", "FILE", "Rename functions; each line is OLD NEW", "r"});
inline constexpr Option kSampleColdCountOption{"profile-summary-cold-count", "N",
                                               "The cold threshold (default: from the summary)"};
inline constexpr Option kFlowSensitiveOption{"profile-isfs", "",
                                             "The samples have flow-sensitive discriminators"};
inline constexpr Option kDiscriminatorPassOption{
    "fs-discriminator-pass", "LEVEL", "Keep their bits up to `Base`, `Pass1`, `Pass2` or `Pass3`"};

// From those two options.
Result<sample::DiscriminatorOptions> DiscriminatorsOf(const Arguments& arguments);
// Says so if `options` were to drop bits, and the profile's discriminators are not of that kind.
void SayIdlePass(const sample::DiscriminatorOptions& options, const sample::Traits& traits);

// Prints the warnings. An empty file is an error.
Result<sample::ParsedFile> ReadSampleProfile(const std::string& path,
                                             const sample::ReadOptions& options = {});

// Prints what a transformation lost, once.
void PrintSampleLosses(sample::Profile& profile, const sample::Conflicts& conflicts);

// From --names-from and the option `binary_option`.
Result<sample::Names> BorrowedNames(const Arguments& arguments, const Option& binary_option);

Result<sample::Remapping> RemappingOf(const Arguments& arguments);

// Absent if the option is not given.
Result<std::optional<uint64_t>> OptionalNumber(const Arguments& arguments, const Option& option);

// Fails if --output is a terminal and the encoding is binary. Call it before the work.
Status CheckSampleOutput(const Arguments& arguments, sample::Encoding encoding);
Status WriteSampleOutput(const Arguments& arguments, sample::Encoding encoding, Bytes file);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_SAMPLE_OPTIONS_H_
