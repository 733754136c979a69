#include "fuzz/loaded/setting.h"

#include <sys/mman.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"

namespace profvet::fuzz::runtime_calls {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;

// Pieces of file names. In the log, each byte of an invalid one becomes U+FFFD.
constexpr absl::string_view kValidText[] = {"\"\\\x1f \x7f", "\xc2\x80\xdf\xbf",
                                            "\xe0\xa0\x80\xed\x9f\xbf\xee\x80\x80",
                                            "\xf0\x90\x80\x80\xf4\x8f\xbf\xbf"};
constexpr absl::string_view kInvalidText[] = {"\xc1\xbf\xe0\x9f\xbf\xed\xa0\x80\xed\xbf\xbf",
                                              "\xf0\x8f\xbf\xbf\xf4\x90\x80\x80\xf5\x80\xe2\x82"};

}  // namespace

Setting EnterSetting(Random& random, const std::string& root) {
  const size_t module = random.Below(ModuleImages().size());
  Setting setting{.image = ModuleImages()[module],
                  .root = fs::canonical(root),
                  .logged_function = random.Pick({"", "f1", "101", "0x65"}),
                  .sandbox = random.OneIn(5),
                  .verbose = random.OneIn(8),
                  .logs = !random.OneIn(3),
                  .can_map = module != 1,
                  .site_limit = random.Pick({0U, 0U, 1U, 7U, 255U, 300U})};
  const bool is_forced = setting.sandbox && random.OneIn(3);
  setting.filter_mode =
      setting.sandbox && !is_forced ? random.Pick({2, -EPERM}) : random.Pick({0, 2, -EINVAL});
  setting.no_new_privileges =
      setting.filter_mode == 2 ? setting.sandbox && !is_forced : random.OneIn(2);
  setting.is_old_system = random.OneIn(4);
  prctl(PR_SET_PDEATHSIG, random.Pick({SIGKILL, SIGTERM}));
  for (const int fatal : {SIGPIPE, SIGXFSZ}) signal(fatal, SIG_DFL);
  setting.ever_counted =
      reinterpret_cast<Cells*>(runtime::MapZeros(sizeof(Cells), MAP_SHARED).data());
  setting.odd_text = setting.odd_text_in_log = std::string(random.Pick(kValidText));
  for (const char byte : random.OneIn(2) ? random.Pick(kInvalidText) : "") {
    setting.odd_text += byte;
    setting.odd_text_in_log += "\xef\xbf\xbd";
  }
  fs::create_directory(setting.root + "/temporary");
  fs::current_path(setting.root);
  const std::pair<const char*, std::string> variables[] = {
      {"TMPDIR", setting.root + "/temporary"},
      {"PROFVET_SANDBOX", is_forced ? "1" : random.Pick({"", "0"})},
      {"LLVM_PROFILE_VERBOSE", setting.verbose ? "1" : ""},
      {"LLVM_VP_MAX_NUM_VALS_PER_SITE",
       setting.site_limit ? StrCat(random.Pick({"", " +"}), setting.site_limit) : ""},
      {"PROFVET_LOG", setting.logs ? setting.root + "/log" : ""},
      {"PROFVET_LOG_FUNCTIONS", "f9, 0xaF," + setting.logged_function}};
  for (const auto& [name, value] : variables) {
    value.empty() ? unsetenv(name) : setenv(name, value.c_str(), 1);
  }
  std::printf("module %zu%s\n", module, setting.sandbox ? " in a sandbox" : "");
  return setting;
}

void ChooseShape(const LoadedModule& module, Random& random, Setting& setting) {
  ModuleShape& shape = setting.shape;
  const auto raw = Load<uint32_t>(module.Object("version").data());
  shape = {.version = raw | format::kIrLevel, .vtables = raw >= 10 ? 2U : 0U};
  if (raw >= 8 && random.OneIn(4)) shape.version |= format::kOneByteCounters;
  if (raw >= 8 && random.OneIn(4)) shape.version |= format::kTemporal;
  shape.functions.resize(kFunctions);
  // Each function has whole words. One is kept small, since the log lists its counters.
  std::vector<size_t> words(kFunctions, 2);
  for (size_t left = module.Object("counters").size() / 8 - 2 * kFunctions; left > 0;) {
    const size_t taken = random.Between(1, left);
    words[random.Pick({0, 2, 3, 4, 5, 6, 7})] += taken;
    left -= taken;
  }
  for (size_t at = 0; at < kFunctions; ++at) {
    const uint32_t counters = shape.functions[at].counters =
        8 * words[at] / format::CounterSize(shape.version) -
        format::TimestampCounters(shape.version);
    setting.places[at] = {at, random.Pick<size_t>({0, counters - 1, random.Below(counters)})};
  }
  for (size_t at = 0; raw >= 9 && at < 3; ++at) {
    const uint32_t bytes = shape.functions[at].bitmap_bytes = at == 1 ? 1 : 5;
    setting.places[kFirstBit + at] = {at, random.Below(8 * bytes)};
  }
  for (size_t at = 0; at < kCells - kFirstValue; ++at) {
    // An odd function's sites are made by the runtime, which then has another default limit.
    const size_t function = 2 * at + (setting.site_limit != 0 ? random.Below(2) : 0);
    const uint32_t kinds = format::RawValueKinds(raw), kind = at % kinds;
    auto& sites = shape.functions[function].sites;
    for (uint32_t each = 0; each < kinds; ++each) sites[each] = random.Between(1, 9);
    const uint64_t targets[] = {kFunctions, random.Pick({20U, 600U}), 2};
    setting.places[kFirstValue + at] = {function, random.Below(sites[kind]), kind,
                                        random.Below(targets[kind])};
  }
}

uint64_t PlainBucket(uint64_t size) {
  uint64_t bucket = size;
  for (uint64_t power = 8; power <= 512; power *= 2) {
    if (size > power) bucket = size == 2 * power && power < 512 ? size : power + 1;
  }
  return bucket;
}

}  // namespace profvet::fuzz::runtime_calls
