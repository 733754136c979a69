// The reports of `llvm-profdata show --sample`, in LLVM 22's layout. Names are escaped.

#ifndef PROFVET_SAMPLE_IO_SHOW_H_
#define PROFVET_SAMPLE_IO_SHOW_H_

#include <string>

#include "sample/io/reader.h"

namespace profvet::sample {

// The hottest first.
std::string ShowFunctions(const Profile& profile);
std::string ShowAsJson(const Profile& profile);

std::string ShowSections(const std::vector<format::sample::SectionHeader>& sections,
                         uint64_t file_size);
std::string ShowSymbolList(const Profile& profile);
std::string ShowSummary(const Summary& summary);
// Lists all of them if `most` is 0.
std::string ShowHotFunctions(const Profile& profile, const Summary& summary, uint64_t most);

// One line of a table. A cell starts at its column, or one space after the cell before.
std::string TableRow(absl::Span<const size_t> columns, absl::Span<const std::string> cells);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_SHOW_H_
