// Property: the helpers of lib/base give what a plain model does, or what their input was made of.

#include <md5.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/compression.h"
#include "base/cursor.h"
#include "base/cutoffs.h"
#include "base/diagnosis.h"
#include "base/json_parse.h"
#include "base/lines.h"
#include "base/md5.h"
#include "base/md5_lanes.h"
#include "base/names.h"
#include "base/pattern.h"
#include "base/renamings.h"
#include "base/rules.h"
#include "base/saturating.h"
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
  std::vector<uint64_t> counts(random.OneIn(100) ? 1200 : random.Below(12));
  CountHistogram histogram;
  for (uint64_t& it : counts)
    histogram.Add(it = random.Pick({0, 0, 1022, 1500, 2046, 9999}) + random.Below(4));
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
  const char* no_number = random.Pick({"", "08", "0x", "0b2", "0o8", "-1", "+1", " 1", "1 ", "1x1",
                                       "18446744073709551616", "0x10000000000000000"});
  Require(!ParseAnyRadix(no_number) && ParseDecimal(absl::StrCat("0", number)) == number,
          "a number has only the digits of its radix, and 64 bits");
  const auto renamings = ParseRenamings(random.Pick({"a b", " a\t b"}));
  Require(renamings.ok() && renamings->at(0).old_name == "a" && renamings->at(0).new_name == "b" &&
              !ParseRenamings(random.Pick({"a", "a b c"})).ok(),
          "a renaming is two words");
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
  const auto spells = [](const std::string& it) { return FunctionQuery("fn").MatchesName(it); };
  const std::string before = random.Pick({"", "a.c:", "fn.c;", "int "});
  const std::string after = random.Pick({"", "(int)", "::h0123456789abcdef"});
  Require(spells(before + "fn" + after) &&
              !spells(random.Pick({"x", "ns::", "g(int "}) + ("fn" + after)) &&
              !spells(before + "fn" + random.Pick({"x", "::h0", "::g0123456789abcdef"})),
          "a query may leave out a file, a return type, parameters and Rust's hash");
  Require(FunctionQuery("f").MatchesNameHash(Md5Hash("f")) && FunctionQuery("").MatchesName("") &&
              FunctionQuery("010").MatchesNameHash(10) && !FunctionQuery("010").MatchesNameHash(8),
          "a query matches the hash that it has or is");

  const size_t count = random.Pick({0, 1, 2, 79, 80, 81});
  const std::string word(count, random.Pick({'a', '7', '/'}));
  RequireSame(Plural(count, "file") + Quoted(word) + ShellQuote(word) + ShellQuote(word + "*"),
              absl::StrCat(count, count == 1 ? " file'" : " files'", word.substr(0, 80),
                           count == 81 ? "...'" : "'", count == 0 ? "''" : word, "'", word, "*'"),
              "words are counted, shortened and quoted only as needed");
  const Result<Pattern> pattern = Pattern::Compile("(x|y)+z");
  Require(pattern.ok() && !Pattern::Compile("(").ok() &&
              pattern->FoundIn(inner) ==
                  (inner.find("xz") != inner.npos || inner.find("yz") != inner.npos),
          "a pattern is an extended regular expression, found anywhere");
}

void CheckFinding(Random& random) {
  const auto [severity, its_name] = random.Pick<std::pair<Severity, const char*>>(
      {{Severity::kNote, "note"}, {Severity::kWarning, "warning"}, {Severity::kError, "error"}});
  Finding finding(kTruncated, "\u00e9");
  finding.severity = severity;
  std::string text, json = absl::StrCat(R"({"rule":"truncated","severity":")", its_name,
                                        R"(","message":"\u00e9")");
  const auto has = [&](const char* in_text, const char* in_json) {
    if (random.OneIn(2)) return false;
    text += in_text;
    json += in_json;
    return true;
  };
  if (has("f: ", R"(,"file":"f")")) finding.file = "f";
  if (has("byte 0: ", R"(,"offset":0)")) finding.offset = 0;
  if (has("line 3: ", R"(,"line":3)")) finding.line = 3;
  if (finding.line && finding.offset) text.erase(text.find("byte"), 8);
  if (has("g(): ", R"j(,"function":"_Z1gv","demangled":"g()")j")) finding.function = "_Z1gv";
  if (has("", R"(,"pid":7)")) finding.pid = 7;
  const Bytes cause = random.Pick<Bytes>({kTruncated.cause, "why"});
  if (cause == "why") finding.cause = "why";
  const Bytes remedy = random.Pick<Bytes>({kTruncated.remedy, "how"});
  if (remedy == "how") finding.remedy = "how";
  absl::StrAppend(&json, R"(,"cause":")", cause, R"(","remedy":")", remedy, R"(","count":1})");
  Findings one;
  one.Add(finding);
  RequireSame(Describe(finding) + JsonLine(ToJson(one)) + JsonDocument({"\u00e9"}),
              text + "\u00e9 [truncated][" + json + "]\n[\n  \"\\u00e9\"\n]\n",
              "a finding shows each part that it has");
  Require(Status(finding).In("other").finding().file == (finding.file.empty() ? "other" : "f"),
          "a finding keeps the first file that it is given");
}

void CheckFolding(Random& random) {
  const size_t most = random.Pick({0, 1, 2, 10});
  Findings findings = most == 10 ? Findings() : Findings(most);
  std::vector<Finding> all, wanted;
  for (uint64_t left = random.Below(4 * most + 8); left > 0; --left) {
    Finding& it = all.emplace_back(*random.Pick({&kUsage, &kMalformed}), absl::StrCat(left));
    if (random.OneIn(3)) it.severity = Severity::kNote;
    it.file = random.OneIn(6) ? "b" : "a";
    it.count = random.Between(1, 2);
    findings.Add(it);
  }
  uint64_t notes = 0, usages = 0;
  for (const Finding& it : all) {
    notes += it.severity == Severity::kNote ? it.count : 0;
    usages += it.rule == &kUsage ? it.count : 0;
    std::vector<const Finding*> kin;
    for (const Finding& other : all) {
      if (other.rule == it.rule && other.severity == it.severity) kin.push_back(&other);
    }
    const size_t place = std::ranges::find(kin, &it) - kin.begin();
    if (place <= most) wanted.push_back(it);
    for (size_t i = most + 1; place == most && i < kin.size(); ++i) {
      wanted.back().message =
          absl::StrCat(wanted.back().count += kin[i]->count, " more of this kind");
      if (kin[i]->file != it.file) wanted.back().file = "";
    }
  }
  const auto same = [](const Finding& a, const Finding& b) {
    return Describe(a) == Describe(b) && a.severity == b.severity && a.count == b.count;
  };
  Require(std::ranges::equal(findings.list(), wanted, same) &&
              findings.Count(Severity::kNote) == notes && findings.Count(kUsage) == usages,
          "findings past the limit fold into one, and still count");
}

void CheckBytes(Random& random) {
  const uint64_t a = random.Interesting(), b = random.Interesting();
  const __uint128_t most = UINT64_MAX;
  Require(SaturatingAdd(a, b) == std::min(most, __uint128_t{a} + b) &&
              SaturatingMultiply(a, b) == std::min(most, __uint128_t{a} * b),
          "arithmetic stops at the highest number");
  ByteWriter out;
  out.Uleb(a);
  const bool too_long = a >> 63 != 0 && random.OneIn(2);
  if (too_long) out.Patch<uint8_t>(9, 2);
  const size_t cut = too_long ? 0 : random.Below(2);
  Cursor cursor(out.bytes().substr(0, out.size() - cut), std::endian::little, 5);
  const bool whole = cut == 0 && !too_long;
  Require(cursor.Uleb() == (whole ? a : 0) && cursor.ok() == whole &&
              (whole || cursor.status().finding().offset == (too_long ? 5 : 4 + out.size())),
          "a number is read whole, or fails at its place");
  const uint64_t place = random.Between(4, 9);
  Cursor three("abc", std::endian::little, 5);
  three.Seek(place);
  Require(
      three.ok() == (place >= 5 && place <= 8) && three.remaining() == (three.ok() ? 8 - place : 0),
      "a cursor seeks only within its bytes");
  if (!random.OneIn(20)) return;
  const std::string plain(random.Pick({0, 1, 100000}), 'x');
  const std::string packed = Deflate(plain);
  const auto wrong = Inflate(packed, plain.size() + random.Pick({-1, 1}), 7);
  Require(RequireOk(Inflate(packed, plain.size(), 0), "it inflates") == plain && !wrong.ok() &&
              wrong.finding().offset == 7,
          "a stream inflates to just its size");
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

void Check(Bytes input) {
  Random random(Md5Hash(input));
  for (const auto check : {CheckLines, CheckNames, CheckFinding, CheckFolding, CheckBytes,
                           CheckCutoffs, CheckMd5, CheckShrink, CheckJson})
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
