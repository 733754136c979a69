#include "fuzz/scenes/stage.h"

#include <algorithm>

#include "instr/check/rules.h"

namespace profvet::fuzz {

bool Stage::StrayCount() {
  if (Has(format::kOneByteCounters)) return false;
  uint64_t believed = 0;
  const size_t counter = random_.Below(Victim().counters.size());
  Victim().counters[counter] = 0;
  uint64_t rung = random_.OneIn(2) ? uint64_t{1} << 31 : 0;
  for (instr::Record& record : scene_.content.records) {
    for (uint64_t& count : record.counters) {
      if (&count == &Victim().counters[counter]) continue;
      if (rung != 0 && rung >> 48 == 0) count = rung *= random_.Pick({3, 16, 16});
      believed = std::max(believed, count);
    }
  }
  const uint64_t low = random_.Below(200);
  const auto [value, rule] = random_.Pick<std::pair<uint64_t, const Rule*>>({
      {0x5555'0000'1000 + 16 * low, &check::kCounterPointer},
      {0x7ffd'0000'1000 + 16 * low, &check::kCounterPointer},
      {0xaaab'0000'1000 + 16 * low, &check::kCounterPointer},
      {0xffff'0000'1000 + 16 * low, &check::kCounterPointer},
      {Load<uint64_t>(random_.Pick({"sesame\0", "OPEN IT", "a\tb c\nde"})), &check::kCounterText},
      {0xdeadbeef + low, &check::kCounterPoison},
      {0xbaadf00d'00000000 + low, &check::kCounterPoison},
      {0x01010101'01010101 * random_.Between(1, 254) + low, &check::kCounterPoison},
      {UINT64_MAX - 2 - low, &check::kCounterNearOverflow},
      {(uint64_t{1} << random_.Between(40, 63)) + low, &check::kCounterUnreachable},
      {std::max(believed * 17, uint64_t{1} << 44), &check::kCounterUnreachable},
      {random_.Pick<uint64_t>({(1L << 44) - 1, 1L << 39, (1L << 43) + (1 << 20)}), nullptr},
      {believed * 16, nullptr},
  });
  Victim().counters[counter] = value;
  program_.profile = scene_.content;
  scene_.file = program_.File();
  const bool by_pattern = rule == &check::kCounterPoison || rule == &check::kCounterNearOverflow;
  if (rule == nullptr || (!by_pattern && value / 16 <= believed)) return value >> 56 == 0;
  // A product of the rungs may happen to look like an address or like text.
  if (value == believed * 17 && value >> 46 != 0 && value >> 48 == 0) return false;
  Expect(*rule, PlaceOfCounter(counter), true);
  if (program_.dialect.encoding == instr::Encoding::kRaw && value > uint64_t{1} << 56) {
    scene_.signs[0].severity = Severity::kError;
  }
  Victim().counters[counter] = 0;
  scene_.lost = {pick_};
  scene_.counts_estimated = static_cast<double>(believed);
  scene_.counts_unknown = believed == 0;
  return true;
}

}  // namespace profvet::fuzz
