#include "fuzz/scenes/stage.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/names.h"
#include "fuzz/harness/target.h"
#include "instr/check/plausibility.h"
#include "instr/check/rules.h"
#include "instr/io/rules.h"

namespace profvet::fuzz {
namespace {

// A value, and what it is taken for among small counts. Without a rule, that is a count.
struct Stray {
  uint64_t value;
  const Rule* rule = nullptr;
  std::string evidence;
};

// Some on either side of each bound.
std::vector<Stray> DrawStrays(Random& random) {
  const auto slow = [](uint64_t value, const auto&... time) {
    return Stray{
        value, &check::kCounterUnreachable,
        absl::StrCat("would take ", time..., " of counting, and no other counter comes near it")};
  };
  const auto lasting = [&](uint64_t least, uint64_t most, uint64_t hours, const char* unit) {
    const uint64_t count = random.Pick({least, most, random.Between(least, most)});
    // The extra bit keeps it from reading as text.
    return slow(count * hours * 3600 * 5'000'000'000 | 0x8000, count, unit);
  };
  const auto text = [](const char* stored, const char* shown) {
    uint64_t value = 0;
    for (int i = 0; stored[i] != '\0'; ++i) value |= static_cast<uint64_t>(stored[i]) << 8 * i;
    return Stray{value, &check::kCounterText, absl::StrCat("reads as the text \"", shown, "\"")};
  };
  const auto address = [&](uint64_t value, const char* machine, bool heap) {
    return Stray{value, &check::kCounterPointer,
                 absl::StrCat("lies where ", machine, " Linux maps ",
                              heap ? "programs and their heaps" : "stacks and shared libraries")};
  };
  const auto edge = [&](uint64_t first, uint64_t last) { return random.Pick({first, last}); };
  const uint64_t low = random.Pick<uint64_t>({0, 255, random.Below(256)});
  const uint64_t bit = edge(40, 43), rest = edge(low, (1 << 20) - 1);
  const auto byte = random.Pick<uint64_t>({0x01, 0x41, 0xfe});
  const uint64_t short_by = edge(3 + low, uint64_t{1} << 48);
  std::string mixed_case = "sesame";
  mixed_case[random.Between(1, 4)] ^= random.Pick({0x20, 0x40});
  return {
      address(edge(0x5000, 0x65ff) << 32 | low, "x86-64", true),
      address(edge(0x7000, 0x7fff) << 32 | low, "x86-64", false),
      address(edge(0xaaaa, 0xc0ff) << 32 | low, "AArch64", true),
      address(edge(0xe000, 0xffff) << 32 | low, "AArch64", false),
      address(text(mixed_case.c_str(), "").value, "x86-64", true),
      slow(0x4fff'0000'0000, "4.9 hours"),
      slow(0x1'0000'0000'0000, "15.6 hours"),
      slow(0x1000'0000'0000, "1.0 hours"),
      slow(0x0101'0101'0001'0101, "167 days"),
      slow(0xfffe'ffff'ffff'ffff, "117 years"),
      lasting(16, 47, 1, ".0 hours"),
      lasting(2, 729, 24, " days"),
      lasting(2, 110, 8760, " years"),
      text("\x01sable", ".sable"),
      text("SESAME", "SESAME"),
      text("a\tb c\nde", "a.b c.de"),
      {0xdeadbeef + low, &check::kCounterPoison, "holds the fill pattern 0xdeadbeef"},
      {0xbaadf00d'00000000 + low, &check::kCounterPoison, "holds the fill pattern 0xbaadf00d"},
      {0x01010101'01010101 * byte ^ edge(low, 1 << 23), &check::kCounterPoison,
       absl::StrFormat("repeats the byte 0x%02x", byte)},
      {-short_by, &check::kCounterNearOverflow, absl::StrCat("is ", short_by, " short of 2^64")},
      {(uint64_t{1} << bit) + rest, &check::kCounterUnreachable,
       absl::StrCat("is ", rest, " with bit ", bit, " flipped")},
      {edge(0xdeadbeef - 1, uint64_t{0xdeadbeef} + 256)},
      {random.Pick<uint64_t>({(1L << 44) - 1, 1L << 39, (1L << 43) + (1 << 20)})},
  };
}

}  // namespace

Stage::Stage(Random& random, Program program)
    : random_(random), program_(std::move(program)), pick_(random.Below(Count())) {
  if (program_.dialect.encoding == instr::Encoding::kRaw && !Has(format::kTemporal) &&
      random.OneIn(3)) {
    lead_ = Program{program_.dialect, {program_.profile.flags, {OtherModule()}}}.File();
  }
  scene_.content = program_.profile;
  Rewrite();
}

Scene Stage::Take() {
  if (!lead_.empty()) scene_.content.records.push_back(OtherModule());
  return std::move(scene_);
}

void Stage::Rewrite() {
  program_.profile = scene_.content;
  scene_.file = lead_ + program_.File();
}

Sign& Stage::AppendJunk(std::string junk, bool like_a_profile, absl::string_view described) {
  const bool is_text = random_.OneIn(4);
  if (is_text) junk = random_.String(random_.Between(1, 300), "error: \n");
  scene_.counts_unknown = scene_.records_unknown = like_a_profile && !is_text;
  Sign& sign = ExpectAt(instr::kTrailingData, scene_.file.size());
  sign.message =
      absl::StrCat("the profile is followed by ", Plural(junk.size(), "byte"), described);
  scene_.file += junk;
  return sign;
}

bool Stage::StrayCount() {
  std::vector<Stray> strays = DrawStrays(random_);
  for (const Stray& stray : strays) {
    const std::vector<check::Suspicion> found = check::FindImplausibleCounters({7, stray.value});
    RequireSame(found.empty() ? "" : found[0].evidence, stray.evidence, "a suspect is described");
  }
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
  const auto [value, rule, evidence] = random_.Pick<Stray>(
      {random_.Pick(strays),
       random_.Pick(strays),
       {std::max(believed * 16 + 16, uint64_t{1} << 44), &check::kCounterUnreachable, "..."},
       {believed * 16}});
  if (value == 0) return false;  // The file would have lost its only count, and gained no stray.
  Victim().counters[counter] = value;
  Rewrite();
  const bool by_pattern = rule == &check::kCounterPoison || rule == &check::kCounterNearOverflow;
  if (rule == nullptr || (!by_pattern && value / 16 <= believed)) return value >> 56 == 0;
  // A product of the rungs may happen to look like an address or like text.
  if (evidence == "..." && value >> 46 != 0 && value >> 48 == 0) return false;
  Expect(*rule, PlaceOfCounter(counter), true).message =
      absl::StrFormat("counter %d is suspect: %d (%#x) %s", counter, value, value, evidence);
  scene_.details = {"functions with implausible counters dropped"};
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
