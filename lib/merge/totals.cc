#include "merge/totals.h"

namespace profvet::merge {

void Totals::AddProfile(const instr::Profile& profile, uint32_t input, uint64_t weight) {
  Clues clues;
  instr::Record scratch;
  for (const instr::Record& record : profile.records) {
    clues.Add(record.name.text(), record.hash, !record.bitmap.empty());
    scratch = record;
    records.Add(scratch, input, weight);
  }
  metadata.AddInput(profile, clues, input, weight);
}

}  // namespace profvet::merge
