#include "merge/totals.h"

#include "instr/indexed_reader.h"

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

Status Totals::AddIndexed(Bytes file, uint32_t input, uint64_t weight) {
  ASSIGN_OR_RETURN(const instr::IndexedFile indexed, instr::IndexedFile::Open(file));
  Clues clues;
  RETURN_IF_ERROR(indexed.ForEachRecord([&](const instr::IndexedRecord& stored) {
    clues.Add(stored.name, stored.hash, !stored.bitmap.empty());
  }));
  ASSIGN_OR_RETURN(const instr::Profile rest, indexed.ReadAllButRecords());
  metadata.AddInput(rest, clues, input, weight);

  instr::Record scratch;
  uint64_t item_offset = 0;
  bool borrowed = false;
  return indexed.ForEachRecord([&](const instr::IndexedRecord& stored) {
    if (std::exchange(item_offset, stored.item_offset) != stored.item_offset) {
      scratch.name = instr::Name(nullptr, stored.name, stored.stored_name_ref);
      borrowed = true;
    }
    stored.DecodeInto(scratch);
    records.AddWithBorrowedName(scratch, borrowed, input, weight);
  });
}

}  // namespace profvet::merge
