// The options that shape the output of a merge of instrumentation profiles.

#ifndef PROFVET_DEBUGTOOLS_MERGE_OUTPUT_H_
#define PROFVET_DEBUGTOOLS_MERGE_OUTPUT_H_

#include "debugtools/options/options.h"
#include "ops/merge.h"

namespace profvet {

// `own`, followed by --sparse, --text, --llvm-version, the filters and their kin.
std::vector<Option> WithOutputOptions(std::vector<Option> own);

class MergeOutput {
 public:
  static Result<MergeOutput> Parse(const Arguments& arguments);

  const std::string& path() const { return path_; }
  const ops::OutputShape& shape() const { return shape_; }

  // Prints the findings about the sums, and writes the file. Fails if the merge did.
  Status Write(const ops::MergeResult& result) const;

 private:
  std::string path_;
  ops::OutputShape shape_;
};

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_MERGE_OUTPUT_H_
