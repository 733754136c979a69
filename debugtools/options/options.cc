#include "debugtools/options/options.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/lines.h"
#include "base/rules.h"

namespace profvet {
namespace {

std::optional<Option> FindOption(absl::Span<const Option> options, absl::string_view name) {
  const auto* found = std::ranges::find_if(
      options, [&](const Option& option) { return option.name == name || option.alias == name; });
  return name.empty() || found == options.end() ? std::nullopt : std::optional(*found);
}

Finding UnknownOption(absl::Span<const Option> options, absl::string_view word,
                      absl::string_view name) {
  Finding finding(kUsage, "unknown option " + Quoted(word));
  for (const Option& option : options) {
    if (name.size() > 2 && option.support == Support::kFull &&
        (absl::StartsWith(option.name, name) || absl::StartsWith(name, option.name))) {
      absl::StrAppend(&finding.message, "; did you mean ", Dashed(option.name), "?");
      break;
    }
  }
  return finding;
}

Finding Refusal(const Option& option) {
  Finding finding(kUnsupported,
                  absl::StrCat(Dashed(option.name), " is not supported: ", option.help));
  finding.remedy = "Use LLVM's own tool for this.";
  return finding;
}

Result<bool> IsSwitchedOn(const Option& option, absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  if (lower.empty() || lower == "true" || lower == "1") return true;
  if (lower == "false" || lower == "0") return false;
  // Some switches of LLVM also take a word.
  if (option.support != Support::kFull) return true;
  return Finding(kUsage,
                 absl::StrCat(Dashed(option.name), " takes true or false, not ", Quoted(text)));
}

}  // namespace

std::string Dashed(absl::string_view name) {
  return absl::StrCat(name.size() == 1 ? "-" : "--", name);
}

Result<Arguments> Arguments::Parse(absl::Span<const Option> options,
                                   absl::Span<const std::string> words, OptionFinder find_other) {
  Arguments parsed;
  for (size_t i = 0; i < words.size(); ++i) {
    const absl::string_view word = words[i];
    if (word == "--") {
      parsed.after_dashes_.assign(words.begin() + i + 1, words.end());
      break;
    }
    if (word.size() < 2 || word[0] != '-') {
      parsed.positional_.emplace_back(word);
      continue;
    }
    const absl::string_view body = word.substr(word[1] == '-' ? 2 : 1);
    absl::string_view name = body.substr(0, body.find('='));
    std::optional<absl::string_view> value;
    if (name.size() < body.size()) value = body.substr(name.size() + 1);
    std::optional<Option> option = FindOption(options, name);
    if (!option && find_other != nullptr) option = find_other(name);
    if (!option && body.size() > 1 && ParseDecimal(body.substr(1))) {  // As in -j2.
      option = FindOption(options, body.substr(0, 1));
      value = body.substr(1);
    }
    if (!option) return UnknownOption(options, word, name);
    if (option->value.empty()) {
      ASSIGN_OR_RETURN(const bool on, IsSwitchedOn(*option, value.value_or("")));
      if (on && !option->group.empty()) {
        std::erase_if(parsed.given_,
                      [&](const GivenOption& it) { return it.option.group == option->group; });
      }
      parsed.given_.push_back({*option, on ? "true" : "false"});
      continue;
    }
    if (!value && ++i == words.size()) {
      if (option->support == Support::kRefused) return Refusal(*option);
      return Finding(kUsage, absl::StrCat(word, " needs a value: ", option->value));
    }
    parsed.given_.push_back({*option, value ? std::string(*value) : words[i]});
    parsed.positional_before_.emplace(option->name, parsed.positional_.size());
  }
  for (const GivenOption& given : parsed.given_) {
    if (given.option.support == Support::kRefused && !given.IsOff()) return Refusal(given.option);
  }
  return parsed;
}

std::optional<std::string> Arguments::Value(const Option& option) const {
  std::vector<std::string> values = Values(option);
  if (values.empty()) return std::nullopt;
  return std::move(values.back());
}

std::vector<std::string> Arguments::Values(const Option& option) const {
  std::vector<std::string> values;
  for (const auto& [given, value] : given_) {
    if (given.name == option.name) values.push_back(value);
  }
  return values;
}

Result<uint64_t> Arguments::Number(const Option& option, uint64_t fallback, uint64_t most) const {
  const std::optional<std::string> text = Value(option);
  if (!text) return fallback;
  const std::optional<uint64_t> number = ParseAnyRadix(*text);
  if (number && *number <= most) return *number;
  return Finding(kUsage, absl::StrCat(Dashed(option.name), " takes a whole number",
                                      most == UINT64_MAX ? "" : absl::StrCat(" up to ", most),
                                      ", not ", Quoted(*text)));
}

Result<size_t> Arguments::Choice(const Option& option,
                                 absl::Span<const absl::string_view> choices) const {
  const std::optional<std::string> text = Value(option);
  if (!text) return 0;
  const auto* found = std::ranges::find(choices, *text);
  if (found != choices.end()) return found - choices.begin();
  return Finding(kUsage, absl::StrCat(Dashed(option.name), " takes one of ",
                                      absl::StrJoin(choices, ", "), ", not ", Quoted(*text)));
}

std::optional<size_t> Arguments::PositionalBefore(const Option& option) const {
  const auto found = positional_before_.find(option.name);
  return found == positional_before_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> Arguments::Paths() const {
  std::vector<std::string> paths = positional_;
  paths.insert(paths.end(), after_dashes_.begin(), after_dashes_.end());
  return paths;
}

}  // namespace profvet
