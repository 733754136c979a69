#include "fuzz/reference/plain_merge.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/bytes.h"
#include "base/md5.h"

namespace profvet::fuzz {
namespace {

using instr::Record;
using Wide = __uint128_t;

struct Part {
  const Record* record;
  uint64_t weight;
  size_t input;
};

// sum + count * weight, but no more than `most`.
uint64_t AddWeighted(uint64_t sum, uint64_t count, uint64_t weight, uint64_t most = UINT64_MAX) {
  return std::min<Wide>(Wide{count} * weight + sum, most);
}

template <typename SizeOf>
std::vector<Part> OnlyLargest(std::vector<Part> parts,
                              std::vector<PlainLosses::Mismatch>& mismatches, SizeOf size_of) {
  auto largest = size_of(*parts[0].record);
  for (const Part& part : parts) largest = std::max(largest, size_of(*part.record));
  PlainLosses::Mismatch mismatch{parts[0].record->name};
  for (const Part& part : parts) {
    (size_of(*part.record) == largest ? mismatch.kept : mismatch.dropped).push_back(part.input);
  }
  if (!mismatch.dropped.empty()) mismatches.push_back(mismatch);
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

Record SumFunction(const std::vector<Part>& all, PlainLosses& losses) {
  const std::vector<Part> parts = OnlyLargest(all, losses.of_counters, [](const Record& r) {
    return std::pair(!r.IsPseudo(), r.counters.size());
  });
  Record sum{.name = parts[0].record->name, .hash = parts[0].record->hash};
  SumCounters(parts, sum);
  const bool summed = parts.size() > 1 || parts[0].weight > 1;
  if (summed && !parts[0].record->IsPseudo() && std::ranges::max(sum.counters) > UINT64_MAX - 2) {
    ++losses.overflows;
    for (uint64_t& count : sum.counters) count = std::min(count, UINT64_MAX - 2);
  }
  for (const Part& part :
       OnlyLargest(parts, losses.of_bitmaps, [](const Record& r) { return r.bitmap.size(); })) {
    sum.bitmap.resize(part.record->bitmap.size());
    for (size_t i = 0; i < sum.bitmap.size(); ++i) sum.bitmap[i] |= part.record->bitmap[i];
  }
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    const auto with_most =
        OnlyLargest(parts, losses.of_sites, [&](const Record& r) { return r.sites[kind].size(); });
    for (size_t site = 0; site < with_most[0].record->sites[kind].size(); ++site) {
      instr::ValueSite& values = sum.sites[kind].emplace_back(SumSite(with_most, kind, site));
      losses.overflows += summed && !values.empty() && values[0].count == UINT64_MAX;
      losses.cut_sites += values.size() > 255;
      values.resize(std::min<size_t>(values.size(), 255));
    }
  }
  return sum;
}

// One of each distinct trace in the order of their hashes, then a second of each, up to 100.
std::vector<instr::Trace> SampleTraces(const std::vector<WeightedProfile>& inputs) {
  std::map<instr::Trace, size_t> seen;
  std::vector<std::tuple<size_t, uint64_t, instr::Trace>> ranked;
  for (const auto& [profile, weight] : inputs) {
    for (instr::Trace trace : profile.traces) {
      if (profile.origin.encoding == instr::Encoding::kRaw) trace.weight = weight;
      trace.name_refs.resize(std::min<size_t>(trace.name_refs.size(), 10000));
      ByteWriter refs;
      for (const uint64_t ref : trace.name_refs) refs.U64(ref);
      if (refs.size() > 0) ranked.emplace_back(seen[trace]++, Md5Hash(refs.bytes()), trace);
    }
  }
  std::sort(ranked.begin(), ranked.end());
  std::vector<instr::Trace> traces;
  for (size_t i = 0; i < ranked.size() && i < 100; ++i) traces.push_back(std::get<2>(ranked[i]));
  return traces;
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
  uint64_t flags = 0;
  bool front_end = false;
  for (const WeightedProfile& input : inputs) {
    flags |= input.profile.flags;
    front_end |= input.profile.origin.declares_front_end;
  }
  return (front_end && (flags & format::kIrLevel) != 0) ||
         ((flags & format::kFunctionEntryOnly) != 0 &&
          (flags & (format::kEntryFirst | format::kLoopEntries)) != 0);
}

instr::Profile PlainMerge(const std::vector<WeightedProfile>& inputs) {
  PlainLosses ignored;
  return PlainMerge(inputs, ignored);
}

instr::Profile PlainMerge(const std::vector<WeightedProfile>& inputs, PlainLosses& losses) {
  instr::Profile merged{.traces = SampleTraces(inputs)};
  std::map<std::pair<absl::string_view, uint64_t>, std::vector<Part>> functions;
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
      functions[key].push_back({&record, weight, input});
    }
  }
  for (const auto& [key, parts] : functions) merged.records.push_back(SumFunction(parts, losses));
  instr::Canonicalize(merged);
  return merged;
}

}  // namespace profvet::fuzz
