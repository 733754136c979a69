// The options that shape the output of a merge of instrumentation profiles.

#ifndef PROFVET_DEBUGTOOLS_MERGE_OUTPUT_H_
#define PROFVET_DEBUGTOOLS_MERGE_OUTPUT_H_

#include "base/pattern.h"
#include "debugtools/options/options.h"
#include "instr/merge/encode.h"

namespace profvet {

// `own`, followed by --sparse, --text, --llvm-version, the filters and their kin.
std::vector<Option> WithOutputOptions(std::vector<Option> own);

class MergeOutput {
 public:
  static Result<MergeOutput> Parse(const Arguments& arguments);

  const std::string& path() const { return path_; }

  // Filters and encodes the profile, prints the merge's findings, and writes the file.
  Status Write(merge::Merged& merged) const;

 private:
  std::string path_;
  merge::OutputFormat format_;
  std::optional<Pattern> wanted_, unwanted_;
  bool sparse_ = false;
  bool keep_vtable_names_ = false;
};

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_MERGE_OUTPUT_H_
