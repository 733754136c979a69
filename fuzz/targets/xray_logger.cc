// Property: for any events, clocks, CPUs, buffer sizes, thread exits and re-initialisations, the
// logger writes a valid log that decodes to what a plain model holds. So does its ring file at any
// time. Options in any spelling give the values that they were made from, or are refused.

#include <map>

#include "absl/strings/str_cat.h"
#include "fdr/options.h"
#include "fuzz/fdr/logger_driver.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::xray_logger {
namespace {

void CheckSettings(Random& random) {
  // With the defaults of docs/xray.md.
  std::map<std::string, uint64_t> values = {
      {"buffer_max", 100},    {"buffer_size", 16384},
      {"file_backed", 0},     {"func_duration_threshold_us", 5},
      {"grace_period_ms", 0}, {"no_file_flush", 0}};
  std::string text = random.String(random.Below(2), " :");
  std::string first_wrong;
  std::string last_size = "none";
  for (uint64_t left = random.Below(6); left > 0; --left) {
    auto& [name, value] = random.Pick(values);
    uint64_t wanted =
        random.OneIn(2) ? random.Interesting() : random.Pick({1 << 24, 1 << 30}) + random.Below(2);
    std::string word = absl::StrCat(wanted);
    if (name.find("file") != std::string::npos) {
      wanted %= 2;
      word = wanted == 1 ? random.Pick({"1", "true", "YES"}) : random.Pick({"0", "False", "no"});
    }
    const bool wrong = random.OneIn(12);
    const bool unknown = wrong && random.OneIn(3);
    if (wrong && !unknown) {
      word = random.Pick(
          {"", "tru", "-1", "1/", "1;", "18446744073709551616", "99999999999999999999"});
    }
    const std::string quote = random.String(random.Below(2), "'\"");
    if (wrong && !unknown && !quote.empty() && random.OneIn(2)) word = "1:";
    const std::string setting = absl::StrCat(name, unknown ? "s=" : "=", quote, word, quote);
    text += setting + random.String(random.Between(1, 2), " ,:\t\r\n");
    if (name == "buffer_size" && !unknown) last_size = word;
    if (wrong && first_wrong.empty()) first_wrong = setting;
    value = wanted;
  }
  if (!text.empty() && random.OneIn(2)) text.pop_back();
  Require(fdr::FindSetting(text, "buffer_size", "none") == last_size, "the last value counts");
  fdr::Options options;
  const fdr::OptionError error = fdr::ParseOptions(text, options);
  Require(error.setting == first_wrong && (error.problem == nullptr) == first_wrong.empty(),
          "the first wrong setting is named");
  if (!first_wrong.empty()) return;
  Require(options.buffer_max == values["buffer_max"] &&
              options.buffer_size == values["buffer_size"] &&
              options.func_duration_threshold_us == values["func_duration_threshold_us"] &&
              options.grace_period_ms == values["grace_period_ms"] &&
              options.file_backed == (values["file_backed"] == 1) &&
              options.no_file_flush == (values["no_file_flush"] == 1),
          "options have the values that they were given");
  const bool allowed = options.buffer_size >= 128 && options.buffer_size <= 1 << 30 &&
                       options.buffer_max >= 1 && options.buffer_max <= 1 << 24;
  Require((fdr::CheckOptions(options).problem == nullptr) == allowed,
          "the limits are as documented");
}

void Check(Bytes input) {
  Random at_end =
      Random::Replaying(input.substr(input.size() - std::min<size_t>(input.size(), 80)));
  CheckSettings(at_end);
  Random random = Random::Replaying(input);
  RaceLoggerAgainstModel(random, [](Bytes /*log*/) {});
}

const Registration kTarget({
    .name = "xray_logger",
    .covers = "lib/fdr/(buffer_queue|record_writer|recorder|ring|thread_log|options)",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::xray_logger
