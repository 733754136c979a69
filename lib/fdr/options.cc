#include "fdr/options.h"

#include <strings.h>

#include <algorithm>
#include <initializer_list>

#include "format/xray.h"

namespace profvet::fdr {
namespace {

struct Setting {
  std::string_view whole;
  std::string_view name;
  std::string_view value;
};

// string_view::substr can throw, which would need the C++ runtime, so views are cut by pointer.
// NOLINTBEGIN(bugprone-suspicious-stringview-data-usage)
std::string_view TakeUntil(std::string_view& text, std::string_view stops) {
  const std::string_view taken(text.data(), std::min(text.find_first_of(stops), text.size()));
  text.remove_prefix(taken.size());
  return taken;
}

bool Consume(std::string_view& text, std::string_view any_of) {
  if (text.empty() || any_of.find(text[0]) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

bool NextSetting(std::string_view& text, Setting& setting) {
  constexpr std::string_view kSeparators = " ,:\t\r\n";
  while (Consume(text, kSeparators)) {
  }
  if (text.empty()) return false;
  const char* start = text.data();
  setting = {.name = TakeUntil(text, "= ,:\t\r\n")};
  if (Consume(text, "=")) {
    const std::string_view quote(text.data(), 1);
    const bool quoted = Consume(text, "'\"");
    setting.value = TakeUntil(text, quoted ? quote : kSeparators);
    if (quoted) Consume(text, quote);
  }
  setting.whole = {start, text.data()};
  return true;
}

const char* ParseValue(std::string_view text, uint64_t& number) {
  constexpr const char* kProblem = "takes a whole number";
  number = 0;
  for (const char digit : text) {
    if (digit < '0' || digit > '9') return kProblem;
    if (__builtin_mul_overflow(number, 10, &number) ||
        __builtin_add_overflow(number, digit - '0', &number)) {
      return "is too large";
    }
  }
  return text.empty() ? kProblem : nullptr;
}

const char* ParseValue(std::string_view text, bool& flag) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> words) {
    return std::any_of(words.begin(), words.end(), [&](std::string_view word) {
      return word.size() == text.size() && strncasecmp(word.data(), text.data(), text.size()) == 0;
    });
  };
  flag = is_one_of({"1", "true", "yes"});
  return flag || is_one_of({"0", "false", "no"}) ? nullptr : "takes true or false";
}
// NOLINTEND(bugprone-suspicious-stringview-data-usage)

const char* Apply(const Setting& setting, Options& options) {
  const auto [whole, name, value] = setting;
  if (name == "func_duration_threshold_us") {
    return ParseValue(value, options.func_duration_threshold_us);
  }
  if (name == "grace_period_ms") return ParseValue(value, options.grace_period_ms);
  if (name == "buffer_size") return ParseValue(value, options.buffer_size);
  if (name == "buffer_max") return ParseValue(value, options.buffer_max);
  if (name == "no_file_flush") return ParseValue(value, options.no_file_flush);
  if (name == "file_backed") return ParseValue(value, options.file_backed);
  return "is unknown; the options are func_duration_threshold_us, grace_period_ms, buffer_size, "
         "buffer_max, no_file_flush and file_backed";
}

}  // namespace

OptionError ParseOptions(std::string_view text, Options& options) {
  for (Setting setting; NextSetting(text, setting);) {
    if (const char* problem = Apply(setting, options)) return {setting.whole, problem};
  }
  return {};
}

OptionError CheckOptions(const Options& options) {
  if (options.buffer_size < format::xray::kSmallestBufferSize ||
      options.buffer_size > format::xray::kLargestBufferSize) {
    return {"buffer_size", "must be from 128 to 1073741824"};
  }
  if (options.buffer_max < 1 || options.buffer_max > 1 << 24) {
    return {"buffer_max", "must be from 1 to 16777216"};
  }
  return {};
}

std::string_view FindSetting(std::string_view text, std::string_view name,
                             std::string_view fallback) {
  for (Setting setting; NextSetting(text, setting);) {
    if (setting.name == name) fallback = setting.value;
  }
  return fallback;
}

}  // namespace profvet::fdr
