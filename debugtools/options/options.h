// Command lines in llvm-profdata's spellings: one dash or two, "=" or a separate word, options
// after inputs, and @FILE. One table serves parsing, help and shell completion.

#ifndef PROFVET_DEBUGTOOLS_OPTIONS_OPTIONS_H_
#define PROFVET_DEBUGTOOLS_OPTIONS_OPTIONS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "base/status.h"

namespace profvet {

// What a command does with the path that is an option's value.
enum class PathUse {
  kNone,
  kRead,
  kWritten,
  kUpdated,  // Written, and allowed to be one of the profiles that the command reads.
  kFilled,   // A folder that the command fills and empties, so no other output may lie in it.
};

// Only an option with full support is listed in the help. For the others, `help` gives the reason.
enum class Support { kFull, kIgnored, kRefused };

// Define each as a constant, which both the command's table and its code name.
struct Option {
  absl::string_view name;
  absl::string_view value;  // What help calls the value: "FILE". Empty for a switch.
  absl::string_view help;
  absl::string_view alias;
  Support support = Support::kFull;
  PathUse path = PathUse::kNone;
  absl::string_view group;  // A switch that is turned on turns off the others of its group.

  // The same option, for a command in which it needs other words.
  constexpr Option WithHelp(absl::string_view text) const {
    Option option = *this;
    option.help = text;
    return option;
  }
};

// Every option whose value is a file or a folder is marked by one of these two, so that the
// dispatcher can keep outputs from replacing inputs.
constexpr Option Reads(Option option) {
  option.path = PathUse::kRead;
  return option;
}
constexpr Option Writes(Option option, PathUse how = PathUse::kWritten) {
  option.path = how;
  return option;
}

struct GivenOption {
  Option option;
  std::string value;

  // A switch that is given as "=false" or "=0".
  bool IsOff() const { return option.value.empty() && value == "false"; }
};

// Options are told apart by Option::name. Where one is repeated, the last counts.
class Arguments {
 public:
  // `find_other`, if there is one, is asked for the names that `options` lacks.
  using OptionFinder = std::optional<Option> (*)(absl::string_view name);
  static Result<Arguments> Parse(absl::Span<const Option> options,
                                 absl::Span<const std::string> words,
                                 OptionFinder find_other = nullptr);

  bool Has(const Option& option) const { return Value(option).has_value(); }
  // A switch: given, and not as "=false" or "=0".
  bool Flag(const Option& option) const { return Value(option) == "true"; }
  std::optional<std::string> Value(const Option& option) const;
  std::vector<std::string> Values(const Option& option) const;
  Result<uint64_t> Number(const Option& option, uint64_t fallback,
                          uint64_t most = UINT64_MAX) const;
  // The index of the value among `choices`; 0 if the option is not given.
  Result<size_t> Choice(const Option& option, absl::Span<const absl::string_view> choices) const;

  // In the order of the command line.
  const std::vector<GivenOption>& given() const { return given_; }
  // The words that are no options, before "--" and after it.
  const std::vector<std::string>& positional() const { return positional_; }
  const std::vector<std::string>& after_dashes() const { return after_dashes_; }
  // How many positional words precede an option that takes a value, if it is given.
  std::optional<size_t> PositionalBefore(const Option& option) const;
  // Both, for commands that run no other command.
  std::vector<std::string> Paths() const;

 private:
  std::vector<GivenOption> given_;
  std::vector<std::string> positional_;
  std::vector<std::string> after_dashes_;
  std::map<absl::string_view, size_t> positional_before_;
};

// "-o" or "--output".
std::string Dashed(absl::string_view name);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_OPTIONS_OPTIONS_H_
