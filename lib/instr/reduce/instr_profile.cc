#include "instr/reduce/instr_profile.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_segment.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "instr/io/text_writer.h"

namespace profvet::reduce {
namespace {

// A raw file can refer only to functions and vtables that it has.
instr::Profile WithoutDanglingNames(instr::Profile profile) {
  absl::flat_hash_set<uint64_t> known;
  for (const instr::Record& record : profile.records) known.insert(record.name.ref());
  for (const instr::Name& name : profile.vtable_names) known.insert(name.ref());
  for (instr::Record& record : profile.records) {
    for (const uint32_t kind : {format::kCallTarget, format::kVtableTarget}) {
      for (instr::ValueSite& site : record.sites[kind]) {
        for (instr::ValueCount& entry : site) entry.value *= known.count(entry.value);
      }
    }
    if (!record.uniform_counters.empty()) record.uniform_counters.resize(record.counters.size());
  }
  for (instr::Trace& trace : profile.traces) {
    std::erase_if(trace.name_refs, [&](uint64_t ref) { return !known.contains(ref); });
  }
  std::erase_if(profile.traces, [](const instr::Trace& trace) { return trace.name_refs.empty(); });
  profile.trace_stream_size = profile.traces.size();
  return profile;
}

Result<std::string> WriteLike(const instr::Profile& profile, Bytes original) {
  if (const auto raw = instr::RawSegment::Open(original); raw.ok()) {
    return instr::WriteRaw(WithoutDanglingNames(profile),
                           {raw->version(), raw->pointer_size(), raw->order()});
  }
  if (profile.origin.encoding == instr::Encoding::kText) return instr::WriteText(profile);
  return instr::WriteIndexed(profile, profile.origin.version);
}

void ShrinkRecord(instr::Record& record, Shrinker& shrinker) {
  for (std::vector<instr::ValueSite>& sites : record.sites) {
    shrinker.Drop(sites);
    for (instr::ValueSite& site : sites) shrinker.Drop(site);
  }
  shrinker.Drop(record.bitmap);
  shrinker.Drop(record.uniformity);
  shrinker.Drop(record.counters, [&] { return !record.counters.empty(); });
  // Mangled names run to kilobytes.
  const instr::Name name = std::exchange(record.name, instr::Name("f"));
  if (!shrinker.Try()) record.name = name;
}

}  // namespace

std::string ShrinkInstrProfile(std::string file, StillFails still_fails, GiveUp give_up) {
  if (instr::HasRawMagic(file)) file = ShrinkRawFile(std::move(file), still_fails, give_up);
  Result<instr::Profile> profile = instr::ReadProfile(file);
  if (!profile.ok()) return file;
  Shrinker shrinker(file, [&] { return WriteLike(*profile, file); }, still_fails, give_up);
  // If writing it again cures the file, the fault is in its bytes and not in its content.
  if (!shrinker.Try()) return file;
  shrinker.Drop(profile->records);
  shrinker.Drop(profile->binary_ids);
  shrinker.Drop(profile->vtable_names);
  shrinker.Drop(profile->traces);
  for (instr::Trace& trace : profile->traces) shrinker.Drop(trace.name_refs);
  for (instr::Record& record : profile->records) ShrinkRecord(record, shrinker);
  return shrinker.file();
}

}  // namespace profvet::reduce
