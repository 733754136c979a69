#include "debugtools/sample_options.h"

#include "debugtools/command.h"
#include "debugtools/output_guards.h"
#include "debugtools/stand_in.h"
#include "debugtools/terminal.h"
#include "debugtools/text_output.h"
#include "ops/sample_profiles.h"
#include "os/output_file.h"
#include "sample/io/losses.h"

namespace profvet {

Result<sample::DiscriminatorOptions> DiscriminatorsOf(const Arguments& arguments) {
  // The base discriminator has 8 bits, and each pass adds 6.
  constexpr uint32_t kKeptBits[] = {UINT32_MAX, 0xff, 0x3fff, 0xfffff, 0x3ffffff};
  ASSIGN_OR_RETURN(
      const size_t pass,
      arguments.Choice(kDiscriminatorPassOption, {"PassLast", "Base", "Pass1", "Pass2", "Pass3"}));
  return sample::DiscriminatorOptions{arguments.Flag(kFlowSensitiveOption), kKeptBits[pass]};
}

void SayIdlePass(const sample::DiscriminatorOptions& options, const sample::Traits& traits) {
  if (options.kept_bits == UINT32_MAX || traits.flow_sensitive) return;
  Say("--fs-discriminator-pass has no effect on a profile that is not flow-sensitive; "
      "`merge --sample --profile-isfs` marks one");
}

Result<sample::ParsedFile> ReadSampleProfile(const std::string& path,
                                             const sample::ReadOptions& options) {
  Findings warnings;
  Result<sample::ParsedFile> parsed = sample::ReadPath(path, warnings, options);
  PrintFindings(warnings.list());
  if (!parsed.ok()) return AsFatal(parsed.finding());
  SayIdlePass(options.discriminators, parsed->profile.traits);
  return parsed;
}

void PrintSampleLosses(sample::Profile& profile, const sample::Conflicts& conflicts) {
  Findings warnings;
  sample::LossReport(profile, conflicts).AddTo(warnings);
  sample::ForgetOverflows(profile);
  PrintFindings(warnings.list());
}

Result<sample::Names> BorrowedNames(const Arguments& arguments, const Option& binary_option) {
  ASSIGN_OR_RETURN(sample::Names names, ops::NamesOfBinaries(arguments.Values(binary_option)));
  for (const std::string& path : arguments.Values(kSampleNamesOption)) {
    ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
    ASSIGN_OR_RETURN(const sample::ParsedFile parsed, sample::Parse(file).In(path));
    names.Add(parsed.profile.names);
    for (const std::string& symbol : parsed.profile.symbol_list) names.Add(symbol);
  }
  return names;
}

Result<sample::Remapping> RemappingOf(const Arguments& arguments) {
  const std::optional<std::string> path = arguments.Value(kRemappingOption);
  if (!path) return sample::Remapping();
  ASSIGN_OR_RETURN(const std::string file, ReadFile(*path));
  return sample::Remapping::Parse(file).In(*path);
}

Result<std::optional<uint64_t>> OptionalNumber(const Arguments& arguments, const Option& option) {
  ASSIGN_OR_RETURN(const uint64_t number, arguments.Number(option, 0));
  return arguments.Has(option) ? std::optional(number) : std::nullopt;
}

Status CheckSampleOutput(const Arguments& arguments, sample::Encoding encoding) {
  if (encoding == sample::Encoding::kText) return {};
  return RefuseBinaryOnTerminal(arguments.Value(kOutputOption).value_or("-"), "-o FILE or --text");
}

Status WriteSampleOutput(const Arguments& arguments, sample::Encoding encoding, Bytes file) {
  const std::string path = arguments.Value(kOutputOption).value_or("-");
  return encoding == sample::Encoding::kText ? WriteTextOutput(path, file) : WriteFile(path, file);
}

}  // namespace profvet
