// Checking and salvaging an indexed file.

#ifndef PROFVET_INSTR_CHECK_INDEXED_EXAMINE_H_
#define PROFVET_INSTR_CHECK_INDEXED_EXAMINE_H_

#include "instr/check/examination.h"
#include "instr/io/indexed_reader.h"

namespace profvet::check {

Examination ExamineIndexed(Bytes file, const ProfileSink& recovered = {});

// Visits, in file order, the records of each item that parses and whose name has its stored hash.
// Needs nothing of the file but its version, and finds the next item after any damage.
void ScanIndexedRecords(Bytes file, absl::FunctionRef<void(const instr::IndexedRecord&)> visit);

// What follows the records, as far as it can be read, in file order.
struct IndexedSection {
  const char* name;
  Extent extent;
};
std::vector<IndexedSection> TrailingSections(Bytes file, const instr::IndexedFile& indexed);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_INDEXED_EXAMINE_H_
