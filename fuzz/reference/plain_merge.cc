#include "fuzz/reference/plain_merge.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/types/span.h"
#include "base/bytes.h"
#include "base/md5.h"
#include "base/names.h"
#include "instr/merge/rules.h"

namespace profvet::fuzz {
namespace {

using instr::Record;
using Wide = __uint128_t;

struct Part {
  const Record* record;
  uint64_t weight;
  size_t input;
};

constexpr const char* kSiteNouns[] = {"indirect call site", "memory operation site", "vtable site"};

bool IsSummed(const std::vector<Part>& parts) { return parts.size() > 1 || parts[0].weight > 1; }

// sum + count * weight, but no more than `most`.
uint64_t AddWeighted(uint64_t sum, uint64_t count, uint64_t weight, uint64_t most = UINT64_MAX) {
  return std::min<Wide>(Wide{count} * weight + sum, most);
}

// `inputs` has the index of each record's input.
std::string Listed(const std::vector<size_t>& inputs, const std::vector<std::string>& paths) {
  std::vector<std::string> names;
  for (const size_t input : std::set(inputs.begin(), inputs.end())) names.push_back(paths[input]);
  const std::string three = absl::StrJoin(absl::MakeSpan(names).subspan(0, 3), ", ");
  return names.size() > 3 ? absl::StrCat(three, " and more (", inputs.size(), " in all)") : three;
}

// What there is to say about the sums.
struct Complaints {
  void Add(const Rule& rule, const Part& about, std::string message, bool first = false) {
    (first ? of_counters : others).emplace_back(rule, std::move(message)).function =
        std::string(about.record->name.text());
  }

  const std::vector<std::string>& paths;
  std::vector<Finding> of_counters, others;
};

// Whether the counts are real, and how many there are of what.
using Size = std::tuple<bool, size_t, absl::string_view>;

// `size_of` gives a record's Size.
template <typename SizeOf>
std::vector<Part> OnlyLargest(std::vector<Part> parts, const Rule& rule, Complaints& complaints,
                              SizeOf size_of) {
  auto largest = size_of(*parts[0].record);
  for (const Part& part : parts) largest = std::max(largest, size_of(*part.record));
  std::vector<size_t> kept, dropped;
  std::vector<std::string> smaller;
  for (const Part& part : parts) {
    const auto size = size_of(*part.record);
    (size == largest ? kept : dropped).push_back(part.input);
    if (size != largest) smaller.push_back(Plural(std::get<1>(size), std::get<2>(size)));
  }
  if (dropped.empty()) return parts;
  const bool alike = std::ranges::count(smaller, smaller[0]) == std::ssize(smaller);
  complaints.Add(
      rule, parts[0],
      absl::StrCat("kept ", Plural(std::get<1>(largest), std::get<2>(largest)), " from ",
                   Listed(kept, complaints.paths), "; dropped ", smaller[0],
                   alike ? "" : " and others", " from ", Listed(dropped, complaints.paths)));
  std::erase_if(parts, [&](const Part& part) { return size_of(*part.record) != largest; });
  return parts;
}

instr::ValueSite SumSite(const std::vector<Part>& parts, uint32_t kind, size_t index) {
  std::map<std::pair<uint64_t, size_t>, uint64_t> sums;  // By value, and rank among its repeats.
  for (const auto& [record, weight, input] : parts) {
    instr::ValueSite site = record->sites[kind][index];
    instr::SortByCount(site);
    std::map<uint64_t, size_t> seen;
    for (const auto [value, count] : site) {
      uint64_t& sum = sums[{value, seen[value]++}];
      sum = AddWeighted(sum, count, weight);
    }
  }
  instr::ValueSite site;
  for (const auto& [key, count] : sums) site.push_back({key.first, count});
  instr::SortByCount(site);
  return site;
}

void SumCounters(const std::vector<Part>& parts, Record& sum) {
  sum.counters.resize(parts[0].record->counters.size());
  for (const auto& [record, weight, input] : parts) {
    for (size_t i = 0; i < sum.counters.size(); ++i) {
      sum.counters[i] = record->IsPseudo()
                            ? std::max(sum.counters[i], record->counters[i])
                            : AddWeighted(sum.counters[i], record->counters[i], weight);
    }
    for (size_t i = 0; i < record->uniform_counters.size(); ++i) {
      if (i == sum.uniform_counters.size()) sum.uniform_counters.push_back(0);
      sum.uniform_counters[i] =
          AddWeighted(sum.uniform_counters[i], record->uniform_counters[i], weight);
    }
    for (size_t i = 0; i < record->uniformity.size(); ++i) {
      if (i == sum.uniformity.size()) sum.uniformity.push_back(0xff);
      sum.uniformity[i] &= record->uniformity[i];
    }
  }
}

std::string DescribeOverflow(const std::vector<Part>& parts, size_t counter,
                             const std::vector<std::string>& paths) {
  std::map<size_t, std::pair<uint64_t, uint64_t>> by_input;  // The count and the weight.
  for (const auto& [record, weight, input] : parts) {
    by_input[input] = {AddWeighted(by_input[input].first, record->counters[counter], 1), weight};
  }
  std::multimap<Wide, std::string, std::greater<>> shares;
  for (const auto& [input, share] : by_input) {
    const auto [count, weight] = share;
    const std::string times = weight == 1 ? "" : absl::StrCat(" times ", weight);
    if (count > 0) {
      shares.emplace(Wide{count} * weight, absl::StrCat(count, times, " from ", paths[input]));
    }
  }
  std::vector<std::string> largest;
  for (const auto& [product, text] : shares) {
    if (largest.size() < 3) largest.push_back(text);
  }
  return absl::StrCat("counter ", counter, " overflows; the largest shares are ",
                      absl::StrJoin(largest, ", "));
}

// `parts` are those whose counters were kept, and `with_most` those whose sites were.
instr::ValueSite FinishSite(const std::vector<Part>& parts, const std::vector<Part>& with_most,
                            uint32_t kind, size_t index, Complaints& complaints) {
  instr::ValueSite values = SumSite(with_most, kind, index);
  const std::string place = absl::StrCat(kSiteNouns[kind], " ", index);
  if (IsSummed(parts) && !values.empty() && values[0].count == UINT64_MAX) {
    std::vector<size_t> inputs(parts.size());
    std::ranges::transform(parts, inputs.begin(), &Part::input);
    complaints.Add(merge::kCounterOverflow, parts[0],
                   absl::StrCat("a count at ", place, " overflows; it comes from ",
                                Listed(inputs, complaints.paths)));
  }
  if (const size_t size = values.size(); size > 255) {
    uint64_t lost = 0;
    for (; values.size() > 255; values.pop_back()) lost = AddWeighted(lost, values.back().count, 1);
    complaints.Add(
        merge::kValueSiteCut, parts[0],
        absl::StrCat(place, " has ", size, " values; dropped all but the 255 most frequent, ",
                     Plural(lost, "count"), " in all"));
  } else if (!IsSummed(parts)) {
    values = parts[0].record->sites[kind][index];
    std::ranges::stable_sort(values, std::greater(), &instr::ValueCount::count);
  }
  return values;
}

Record SumFunction(std::vector<Part> all, Complaints& complaints) {
  // Of several sizes that are dropped, a message names that of the largest record.
  std::ranges::sort(all, std::greater(), [](const Part& part) {
    const Record& r = *part.record;
    return std::tuple(!r.IsPseudo(), r.counters.size(), r.bitmap.size(), r.sites[0].size(),
                      r.sites[1].size(), r.sites[2].size());
  });
  const std::vector<Part> parts =
      OnlyLargest(all, merge::kCounterMismatch, complaints, [](const Record& r) {
        return Size(!r.IsPseudo(), r.counters.size(), r.IsPseudo() ? "pseudo counter" : "counter");
      });
  Record sum{.name = parts[0].record->name, .hash = parts[0].record->hash};
  SumCounters(parts, sum);
  const auto over = std::ranges::find_if(sum.counters, [](auto it) { return it > UINT64_MAX - 2; });
  if (IsSummed(parts) && !parts[0].record->IsPseudo() && over != sum.counters.end()) {
    complaints.Add(merge::kCounterOverflow, parts[0],
                   DescribeOverflow(parts, over - sum.counters.begin(), complaints.paths), true);
    for (uint64_t& count : sum.counters) count = std::min(count, UINT64_MAX - 2);
  }
  for (const Part& part :
       OnlyLargest(parts, merge::kBitmapMismatch, complaints,
                   [](const Record& r) { return Size(true, r.bitmap.size(), "bitmap byte"); })) {
    sum.bitmap.resize(part.record->bitmap.size());
    for (size_t i = 0; i < sum.bitmap.size(); ++i) sum.bitmap[i] |= part.record->bitmap[i];
  }
  std::array<std::vector<Part>, format::kValueKinds> with_most;
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    with_most[kind] = OnlyLargest(
        parts, merge::kValueSiteMismatch, complaints,
        [&](const Record& r) { return Size(true, r.sites[kind].size(), kSiteNouns[kind]); });
  }
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    for (size_t site = 0; site < with_most[kind][0].record->sites[kind].size(); ++site) {
      sum.sites[kind].push_back(FinishSite(parts, with_most[kind], kind, site, complaints));
    }
  }
  return sum;
}

// One of each distinct trace in the order of their hashes, then a second of each, and so on.
std::vector<instr::Trace> SampleTraces(const std::vector<WeightedProfile>& inputs, uint64_t most,
                                       uint64_t longest) {
  std::map<instr::Trace, size_t> seen;
  std::set<const instr::Profile*> traced;
  std::vector<std::tuple<size_t, uint64_t, instr::Trace>> ranked;
  for (const auto& [profile, weight] : inputs) {
    for (instr::Trace trace : profile.traces) {
      if (profile.origin.encoding == instr::Encoding::kRaw) trace.weight = weight;
      trace.name_refs.resize(std::min<size_t>(trace.name_refs.size(), longest));
      if (trace.name_refs.empty()) continue;
      ByteWriter refs;
      for (const uint64_t ref : trace.name_refs) refs.U64(ref);
      ranked.emplace_back(seen[trace]++, Md5Hash(refs.bytes()), trace);
      traced.insert(&profile);
    }
  }
  if (traced.size() > 1 || ranked.size() > most) std::sort(ranked.begin(), ranked.end());
  std::vector<instr::Trace> traces;
  for (size_t i = 0; i < ranked.size() && i < most; ++i) traces.push_back(std::get<2>(ranked[i]));
  return traces;
}

// The gravest way in which the inputs' kinds differ, if any.
std::optional<Finding> Clash(const std::vector<WeightedProfile>& inputs,
                             const std::vector<std::string>& paths) {
  std::map<std::string, std::vector<size_t>> of_kind;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const uint64_t flags = inputs[i].profile.flags;
    of_kind[flags & format::kIrLevel ? "IR-level" : "front-end"].push_back(i);
    if (inputs[i].profile.origin.declares_front_end) of_kind["declared"].push_back(i);
    if (flags & format::kFunctionEntryOnly) of_kind["entry-only"].push_back(i);
    if (flags & (format::kEntryFirst | format::kLoopEntries)) {
      of_kind["entry-first or loop-entry"].push_back(i);
    }
  }
  using Kinds = std::pair<std::string, std::string>;
  for (const auto& [one, other] : {Kinds("entry-only", "entry-first or loop-entry"),
                                   Kinds("declared", "IR-level"), Kinds("front-end", "IR-level")}) {
    if (!of_kind.contains(one) || !of_kind.contains(other)) continue;
    Finding clash(merge::kMixedInstrumentation,
                  absl::StrCat(one == "declared" ? "front-end" : one, " profiles (",
                               Listed(of_kind[one], paths), ") are mixed with ", other,
                               " profiles (", Listed(of_kind[other], paths), ")"));
    if (one != "front-end") clash.severity = Severity::kError;
    return clash;
  }
  return std::nullopt;
}

}  // namespace

bool PlainRefuses(const instr::Profile& profile) {
  return profile.origin.encoding == instr::Encoding::kRaw && profile.origin.version >= 9 &&
         std::ranges::any_of(profile.records, [](const Record& record) {
           return std::ranges::max(record.counters) > uint64_t{1} << 56;
         });
}

void PlainSparse(instr::Profile& profile) {
  std::set<uint64_t> used;
  for (const Record& record : profile.records) {
    if (record.counters != std::vector<uint64_t>(record.counters.size()) ||
        record.bitmap != std::vector<uint8_t>(record.bitmap.size())) {
      used.insert(record.name.ref());
    }
  }
  std::erase_if(profile.records, [&](const Record& r) { return !used.contains(r.name.ref()); });
}

bool PlainConflict(const std::vector<WeightedProfile>& inputs) {
  const std::optional<Finding> clash = Clash(inputs, std::vector<std::string>(inputs.size()));
  return clash && clash->severity == Severity::kError;
}

instr::Profile PlainMerge(const std::vector<WeightedProfile>& inputs) {
  instr::Profile merged = PlainMergeInFull(inputs, std::vector<std::string>(inputs.size())).profile;
  instr::Canonicalize(merged);
  return merged;
}

PlainResult PlainMergeInFull(const std::vector<WeightedProfile>& inputs,
                             const std::vector<std::string>& paths, uint64_t most_traces,
                             uint64_t longest_trace) {
  PlainResult result{{.traces = SampleTraces(inputs, most_traces, longest_trace)}, Findings()};
  instr::Profile& merged = result.profile;
  std::map<std::tuple<uint64_t, absl::string_view, uint64_t>, std::vector<Part>> functions;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const auto& [profile, weight] = inputs[input];
    merged.flags |= profile.flags;
    merged.trace_stream_size = AddWeighted(merged.trace_stream_size, profile.trace_stream_size, 1);
    for (const std::string& id : profile.binary_ids) merged.binary_ids.push_back(id);
    for (const instr::Name& name : profile.vtable_names) merged.vtable_names.push_back(name);
    std::map<std::pair<absl::string_view, uint64_t>, size_t> first_size;
    for (const Record& record : profile.records) {
      const std::pair key(record.name.text(), record.hash);
      first_size.emplace(key, record.counters.size());
      const bool is_text = profile.origin.encoding == instr::Encoding::kText;
      if (is_text && first_size[key] != record.counters.size()) continue;
      functions[{record.name.ref(), key.first, key.second}].push_back({&record, weight, input});
    }
  }
  Complaints complaints{paths};
  for (const auto& [key, parts] : functions) {
    merged.records.push_back(SumFunction(parts, complaints));
  }
  if (const std::optional<Finding> clash = Clash(inputs, paths)) {
    clash->severity == Severity::kError ? result.conflict.push_back(*clash)
                                        : result.findings.Add(*clash);
  }
  for (const Finding& finding : complaints.of_counters) result.findings.Add(finding);
  for (const Finding& finding : complaints.others) result.findings.Add(finding);
  return result;
}

}  // namespace profvet::fuzz
