// Property: the helpers of lib/base give what a plain model does, or what their input was made of.

#include <md5.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/cutoffs.h"
#include "base/diagnosis.h"
#include "base/json_parse.h"
#include "base/lines.h"
#include "base/md5.h"
#include "base/md5_lanes.h"
#include "base/names.h"
#include "base/shrink.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::base_models {
namespace {

// A low threshold makes Md5Hashes use its baseline code.
void CheckMd5(Random& random) {
  const std::string text = Random(random.U64()).String(random.OneIn(50) ? 17000 : 200);
  std::vector<Bytes> texts(random.Below(40));
  for (Bytes& it : texts) it = Bytes(text).substr(random.Below(201));
  const std::vector<uint64_t> hashes = Md5Hashes(texts);
  for (size_t i = 0; i < texts.size(); ++i) {
    char digest[MD5_DIGEST_STRING_LENGTH];
    MD5Data(reinterpret_cast<const uint8_t*>(texts[i].data()), texts[i].size(), digest);
    RequireSame(absl::StrFormat("%016x", __builtin_bswap64(hashes[i])), {digest, 16},
                "each lane agrees with libmd");
  }
}

void CheckCutoffs(Random& random) {
  std::vector<uint64_t> counts(random.Below(12));
  CountHistogram histogram;
  for (uint64_t& it : counts) histogram.Add(it = random.Pick({0, 0, 1022, 9999}) + random.Below(4));
  const uint64_t total = std::accumulate(counts.begin(), counts.end(), uint64_t{0});
  std::ranges::sort(counts, std::greater());
  for (const CutoffEntry& entry : histogram.Entries()) {
    CutoffEntry expected{entry.cutoff};
    for (uint64_t sum = 0; const uint64_t count : counts) {
      if (sum >= total * entry.cutoff / 1000000 && (sum == 0 || count != expected.min_count)) break;
      sum += expected.min_count = count;
      ++expected.num_counts;
    }
    Require(entry == expected, "a cutoff takes the largest counts, and equal ones together");
  }
}

void CheckLines(Random& random) {
  std::string file = random.Pick({"", "\xef\xbb\xbf"});
  std::string expected;
  for (uint64_t line = 1, lines = random.Below(8); line <= lines; ++line) {
    const std::string text = random.Pick({"a", " b#", "c d", "", "#e", " \t# f"});
    if (text.find_first_of("abc") != text.npos) absl::StrAppend(&expected, line, file.size(), text);
    file += text + random.Pick({"\n", "\r\n", " \t\n", line == lines ? "\r" : "\n"});
  }
  std::string got;
  for (auto lines = RequireOk(LineReader::Open(file), "text opens"); auto text = lines.Next();) {
    absl::StrAppend(&got, *lines.Error("").line, *lines.Error("").offset, *text);
  }
  RequireSame(got, expected, "each line comes with its number and offset");
  using Flawed = std::pair<std::string, size_t>;
  const auto [bad, at] = random.Pick<Flawed>(
      {{file + '\0', file.size()}, {"\xff\xfe" + file, 0}, {"\xfe\xff" + file, 0}, {"a\rb", 1}});
  const auto refused = LineReader::Open(bad);
  Require(!refused.ok() && refused.finding().offset == at && !refused.finding().remedy.empty(),
          "what is not UTF-8 text in lines is refused at its flaw");

  const uint64_t number = random.Interesting();
  const auto [prefix, radix] = random.Pick<std::pair<const char*, int>>(
      {{"", 10}, {"0x", 16}, {"0X", 16}, {"0b", 2}, {"0o", 8}, {"0", 8}});
  std::string digits;
  for (auto n = number; n > 0 || digits.empty(); n /= radix) {
    digits.insert(0, 1, "0123456789aBcDeF"[n % radix]);
  }
  Require(ParseAnyRadix(prefix + digits) == number && !ParseAnyRadix(prefix + digits + "g"),
          "a number is read in its radix, and whole");
}

void CheckNames(Random& random) {
  std::string text;
  std::string shown;
  for (uint64_t left = random.Below(6); left > 0; --left) {
    // The characters on either side of each range that is escaped, and bytes that are not UTF-8.
    const std::string safe =
        random.Pick({" ", "~", "\u00a0", "\u2027", "\u202f", "\u2065", "\u206a"});
    const std::string other = random.Pick(
        {"\x1f", "\x7f", "\u009f", "\u2028", "\u202e\u202c", "\u2066\u2069", "\xe2\x80"});
    text += safe + other;
    shown += safe;
    for (const uint8_t byte : other) absl::StrAppendFormat(&shown, "\\x%02x", byte);
  }
  RequireSame(Printable(text), shown, "just the harmful characters and stray bytes are escaped");

  const std::string file = random.Pick({"", "a.c:", "b/c.cc;"});
  const std::string inner = "f" + random.String(random.Below(8), "xyz");
  const bool rust = random.OneIn(2);
  const std::string name =
      absl::StrCat(file, "_ZN2ns", inner.size(), inner, rust ? "17h0123456789abcdefE" : "EPKi");
  RequireSame(Demangle(name), file + "ns::" + inner + (rust ? "" : "(int const*)"),
              "a name is demangled after its file");
  const auto matches = [&](const std::string& it) { return FunctionQuery(it).MatchesName(name); };
  Require(matches(name) && matches(name.substr(file.size())) && matches("ns::" + inner) &&
              matches(absl::StrFormat("0X%x", Md5Hash(name))) && !matches(inner) &&
              !matches("ns") && !matches("s::" + inner) && !matches(""),
          "a query matches a whole name, or its hash");
}

// Gives a value, and the same without what ParseShallowJson leaves out.
std::pair<Json, Json> GenerateJson(Random& random, int depth) {
  if (depth > 5 || !random.OneIn(depth < 3 ? 1 : 2) || random.OneIn(6)) {
    const Json leaf = random.Pick<Json>({nullptr, true, -3, UINT64_MAX, 0.5, "text"});
    return {leaf, leaf};
  }
  Json all = random.OneIn(2) ? Json::array() : Json::object();
  Json kept = all;
  for (const std::string key : {"a", "unwanted", "b"}) {
    if (!random.OneIn(2)) continue;
    const auto [value, shallow] = GenerateJson(random, depth + 1);
    (all.is_array() ? all.emplace_back() : all[key]) = value;
    if (depth == 3 || (depth == 0 && all.is_object() && key == "unwanted")) continue;
    (kept.is_array() ? kept.emplace_back() : kept[key]) = shallow;
  }
  return {all, kept};
}

void CheckJson(Random& random) {
  const auto [all, kept] = GenerateJson(random, 0);
  const ParsedJson parsed = ParseShallowJson(JsonDocument(all), {"unwanted"});
  RequireSame(parsed.error + parsed.value.dump(), kept.dump(), "JSON is read down to three levels");
  const ParsedJson bad = ParseShallowJson(all.dump() + "\n]");
  Require(bad.value.is_null() && bad.error.starts_with("parse error at line 2"),
          "bad JSON gives the place of the error, and no value");
}

void CheckShrink(Random& random) {
  const std::string file = random.String(random.Below(60), random.Pick({"..\nX", ".X"}));
  const int64_t needed = random.Below(std::ranges::count(file, 'X') + 1);
  uint64_t tries = 0;
  const auto fails = [&](Bytes it) { return ++tries, std::ranges::count(it, 'X') >= needed; };
  RequireSame(reduce::ShrinkBytes(file, fails, reduce::NeverGiveUp), std::string(needed, 'X'),
              "shrinking leaves just what the failure needs");
  const uint64_t most = tries + random.Below(4);
  reduce::ShrinkBytes(file, fails, [&] { return tries >= most; });
  Require(tries <= most, "shrinking stops when it is told to");
}

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  for (const auto check : {CheckLines, CheckNames, CheckCutoffs, CheckMd5, CheckShrink, CheckJson})
    check(random);
}

const Registration kTarget({
    .name = "base_models",
    .covers = "lib/base/",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::base_models
