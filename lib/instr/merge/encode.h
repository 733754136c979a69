// Turning the result of a merge into the bytes of a file.

#ifndef PROFVET_INSTR_MERGE_ENCODE_H_
#define PROFVET_INSTR_MERGE_ENCODE_H_

#include <optional>
#include <string>

#include "instr/io/indexed_writer.h"
#include "instr/merge/merge.h"

namespace profvet::merge {

struct OutputFormat {
  bool text = false;
  std::optional<uint32_t> indexed_version;  // Without it, what the inputs' compilers need.
};

// Adds notes to `merged.findings` about the choice of version and about what the format leaves out.
Result<std::string> Encode(Merged& merged, const OutputFormat& output = {}, unsigned threads = 1);

// The same for an indexed file of the records in `merged.flat`, which the writer takes over.
Result<instr::IndexedWriter> PlanIndexed(Merged& merged, std::optional<uint32_t> wanted_version,
                                         unsigned threads);

}  // namespace profvet::merge

#endif  // PROFVET_INSTR_MERGE_ENCODE_H_
