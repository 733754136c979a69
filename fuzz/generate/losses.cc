#include "fuzz/generate/losses.h"

#include <set>

#include "format/indexed.h"

namespace profvet::fuzz {

instr::Profile AsIndexedKeepsIt(instr::Profile profile, uint32_t version) {
  if (version < format::kIndexedBinaryIds) profile.binary_ids.clear();
  for (instr::Record& record : profile.records) {
    for (size_t i = 0; i < record.uniform_counters.size() && i < record.counters.size(); ++i) {
      if (i / 8 == record.uniformity.size()) record.uniformity.push_back(0xff);
      const uint64_t nine_tenths = record.counters[i] - record.counters[i] / 10;  // Rounded up.
      if (record.uniform_counters[i] < nine_tenths) record.uniformity[i / 8] &= ~(1 << i % 8);
    }
    record.uniform_counters.clear();
  }
  return profile;
}

instr::Profile AsTextKeepsIt(instr::Profile profile) {
  std::set<uint64_t> named;
  for (const instr::Record& record : profile.records) named.insert(record.name.ref());
  for (const instr::Name& name : profile.vtable_names) named.insert(name.ref());
  for (instr::Record& record : profile.records) {
    // Text names a vtable only at its sites, where a function's name may stand too.
    profile.vtable_names.push_back(record.name);
    record.uniform_counters.clear();
    record.uniformity.clear();
    for (const uint32_t kind : {format::kCallTarget, format::kVtableTarget}) {
      for (instr::ValueSite& site : record.sites[kind]) {
        for (instr::ValueCount& entry : site) {
          if (!named.contains(entry.value)) entry.value = 0;
        }
      }
    }
  }
  for (instr::Trace& trace : profile.traces) {
    std::erase_if(trace.name_refs, [&](uint64_t ref) { return !named.contains(ref); });
  }
  DropUnusedVtables(profile);
  profile.binary_ids.clear();
  profile.flags &= ~format::kFunctionEntryOnly;
  if ((profile.flags & format::kContextSensitive) != 0) profile.flags |= format::kIrLevel;
  return profile;
}

void DropUnusedVtables(instr::Profile& profile) {
  std::set<uint64_t> used;
  for (const instr::Record& record : profile.records) {
    for (const instr::ValueSite& site : record.sites[format::kVtableTarget]) {
      for (const instr::ValueCount& entry : site) used.insert(entry.value);
    }
  }
  std::erase_if(profile.vtable_names,
                [&](const instr::Name& name) { return !used.contains(name.ref()); });
}

}  // namespace profvet::fuzz
