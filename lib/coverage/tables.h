// The tables of `llvm-cov report`.

#ifndef PROFVET_COVERAGE_TABLES_H_
#define PROFVET_COVERAGE_TABLES_H_

#include "coverage/report.h"
#include "coverage/text_buffer.h"

namespace profvet::coverage {

// A row for each file, and their total.
void WriteFileTable(const Report& report, TextBuffer& out);

// For each file, a row for each instantiation, and their plain sum.
void WriteFunctionTables(const Report& report, TextBuffer& out);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_TABLES_H_
