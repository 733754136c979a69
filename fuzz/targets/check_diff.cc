// Property: `diff` reports just the facts in which two profiles differ, whatever their order and
// however their counts are split among repeated records.

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/names.h"
#include "base/saturating.h"
#include "fuzz/generate/model.h"
#include "fuzz/harness/target.h"
#include "instr/check/diff.h"

namespace profvet::fuzz::check_diff {
namespace {

using instr::Profile;
using instr::Record;
using Facts = std::map<std::string, std::string>;
using Identity = std::tuple<std::string, uint64_t, size_t>;  // Name, hash and number of counters.

class Model {
 public:
  Model(const Profile& left, const Profile& right) : sides_{&left, &right} {
    for (const Profile* side : sides_) {
      text_ |= side->origin.encoding == instr::Encoding::kText;
      for (const Record& record : side->records)
        names_[record.name.ref()] = Demangle(record.name.text());
      for (const instr::Name& name : side->vtable_names) names_[name.ref()] = Demangle(name.text());
    }
  }

  std::multiset<std::string> Lines() {
    const uint64_t flags = sides_[0]->flags ^ sides_[1]->flags;
    if ((flags & ~(text_ ? format::kFunctionEntryOnly : 0)) != 0) lines_.insert("kind");
    Compare("", Overall(*sides_[0], *sides_[1]), Overall(*sides_[1], *sides_[0]));
    std::map<Identity, std::array<std::vector<Record>, 2>> functions;
    std::map<std::pair<std::string, int>, std::set<Identity>> namesakes;
    for (const int side : {0, 1}) {
      for (const Record& record : sides_[side]->records) {
        const Identity identity(record.name.text(), record.hash, record.counters.size());
        functions[identity][side].push_back(record);
        namesakes[{std::get<0>(identity), side}].insert(identity);
      }
    }
    for (const auto& [identity, records] : functions) {
      const auto& [name, hash, size] = identity;
      const std::string variant = absl::StrFormat("hash 0x%x", hash);
      std::array<Facts, 2> facts = {Of(records[0]), Of(records[1])};
      if (records[0].empty() || records[1].empty()) {
        const int side = records[0].empty() ? 1 : 0;
        facts[side] = {{"record with " + variant,
                        absl::StrCat(Plural(size, "counter"), ", the largest ",
                                     std::ranges::max(Sum(records[side]).counters))}};
        Compare(name + ": ", facts[0], facts[1]);
        continue;
      }
      if (!facts[0].contains("uniformity") || !facts[1].contains("uniformity")) {
        for (Facts& each : facts) each.erase("uniformity");
      }
      const bool several = namesakes[{name, 0}].size() > 1 || namesakes[{name, 1}].size() > 1;
      Compare(name + ": " + (several ? variant + ", " : ""), facts[0], facts[1]);
    }
    return lines_;
  }

 private:
  void Compare(const std::string& prefix, Facts left, Facts right) {
    for (const auto& [key, value] : left) right.emplace(key, "-");
    for (const auto& [key, value] : right) {
      const std::string& other = left.emplace(key, "-").first->second;
      // What follows a tab only keeps facts apart.
      if (other != value)
        lines_.insert(
            absl::StrCat(prefix, key.substr(0, key.find('\t')), ": ", other, " | ", value));
    }
  }

  std::string NameOf(uint64_t ref) const {
    if (names_.contains(ref)) return names_.at(ref);
    return ref == 0 ? "unknown" : absl::StrFormat("0x%016x", ref);
  }

  Facts Overall(const Profile& own, const Profile& other) const {
    Facts facts = {{"traces seen", absl::StrCat(own.trace_stream_size)}};
    for (const std::string& id : own.binary_ids) {
      if (!other.binary_ids.empty()) facts["binary ID\t" + id] = absl::BytesToHexString(id);
    }
    for (const instr::Name& name : own.vtable_names) {
      if (!text_ && !other.vtable_names.empty())
        facts[absl::StrCat("vtable\t", name.ref())] = std::string(name.text());
    }
    for (const Profile* side : sides_) {
      for (const instr::Trace& trace : side->traces) {
        std::vector<std::string> start;
        for (size_t i = 0; i < trace.name_refs.size() && i < 5; ++i)
          start.push_back(NameOf(trace.name_refs[i]));
        facts[absl::StrCat("copies of a trace of ", Plural(trace.name_refs.size(), "function"),
                           " with weight ", trace.weight, " that starts ",
                           absl::StrJoin(start, ", "), "\t", absl::StrJoin(trace.name_refs, " "))] =
            absl::StrCat(std::ranges::count(own.traces, trace));
      }
    }
    return facts;
  }

  // Without the values.
  static Record Sum(const std::vector<Record>& records) {
    const auto combine = [&]<typename T>(std::vector<T> Record::* member, auto operation) {
      std::vector<T> sum;
      for (const Record& record : records) {
        for (size_t i = 0; const T item : record.*member) {
          i < sum.size() ? void(sum[i] = operation(sum[i], item)) : sum.push_back(item);
          ++i;
        }
      }
      return sum;
    };
    const auto add = [](uint64_t a, uint64_t b) { return SaturatingAdd(a, b); };
    const bool marks = std::ranges::all_of(records, &Record::IsPseudo);
    return {.counters = marks ? combine(&Record::counters, std::ranges::max)
                              : combine(&Record::counters, add),
            .bitmap = combine(&Record::bitmap, std::bit_or()),
            .uniform_counters = combine(&Record::uniform_counters, add),
            .uniformity = combine(&Record::uniformity, std::bit_and())};
  }

  Facts Of(const std::vector<Record>& records) const {
    if (records.empty()) return {};
    Facts facts;
    const Record sum = Sum(records);
    for (size_t i = 0; const uint64_t count : sum.counters)
      facts[absl::StrCat("counter ", i++)] = absl::StrCat(count);
    for (const auto& [field, bytes] :
         {std::pair("MC/DC bitmap", sum.bitmap), {"uniformity", instr::UniformityBits(sum)}}) {
      if (!bytes.empty())
        facts[field] = absl::BytesToHexString(std::string(bytes.begin(), bytes.end()));
    }
    for (uint32_t kind = 0; const char* name : {"call target", "memop size", "vtable"}) {
      size_t sites = 0;
      std::map<std::string, uint64_t> counts;
      for (const Record& record : records) {
        sites = std::max(sites, record.sites[kind].size());
        for (size_t site = 0; site < record.sites[kind].size(); ++site) {
          for (const auto [value, count] : record.sites[kind][site]) {
            const uint64_t target = text_ && !names_.contains(value) ? 0 : value;
            uint64_t& total = counts[absl::StrCat(
                name, " site ", site, ", ",
                kind == format::kMemopSize ? absl::StrCat(value) : NameOf(target))];
            total = SaturatingAdd(total, count);
          }
        }
      }
      facts[absl::StrCat(name, " sites")] = absl::StrCat(sites);
      for (const auto& [field, count] : counts) facts[field] = absl::StrCat(count);
      ++kind;
    }
    return facts;
  }

  std::array<const Profile*, 2> sides_;
  bool text_ = false;
  std::map<uint64_t, std::string> names_;
  std::multiset<std::string> lines_;
};

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const Dialect dialect = GenerateDialect(random);
  Random content(random.U64());
  Profile left = GenerateProfile(content, dialect);
  Profile right = random.OneIn(4) ? GenerateProfile(content, GenerateDialect(random)) : left;
  if (random.OneIn(2)) Rerun(right, content, dialect);
  while (random.OneIn(3)) Rebuild(right, random);
  if (random.OneIn(4)) right.origin.encoding = instr::Encoding::kText;
  if (random.OneIn(8))
    right.flags ^= uint64_t{1} << random.Pick({55, 56, 57, 58, 59, 60, 61, 62, 63});
  for (Profile* side : {&left, &right}) {
    if (!side->records.empty() && random.OneIn(2))
      side->records.push_back(Record(random.Pick(side->records)));
    content.Shuffle(side->records);
  }
  std::multiset<std::string> ours;
  check::DiffProfiles(left, right, [&](const Difference& d) {
    ours.insert(d.field == "kind"
                    ? d.field
                    : absl::StrCat(d.function, d.function.empty() ? "" : ": ", d.field, ": ",
                                   d.left.value_or("-"), " | ", d.right.value_or("-")));
  });
  RequireSame(absl::StrJoin(ours, "\n"), absl::StrJoin(Model(left, right).Lines(), "\n"),
              "diff equals a plain model");
}

const Registration kTarget({
    .name = "check_diff",
    .covers = "lib/instr/check/diff",
    .run = Check,
    .largest_input = 128,
});

}  // namespace
}  // namespace profvet::fuzz::check_diff
