// A sample profile in the hands of libLLVM.

#ifndef PROFVET_FUZZ_ORACLE_SAMPLE_H_
#define PROFVET_FUZZ_ORACLE_SAMPLE_H_

#include <memory>
#include <optional>

#include "base/bytes.h"
#include "sample/contexts/transforms.h"
#include "sample/io/summary.h"
#include "sample/io/writer.h"

namespace profvet::fuzz {

// LLVM keeps a profile's kind in globals, so only one of these may be in use at a time.
class LlvmSampleProfile {
 public:
  explicit LlvmSampleProfile(Bytes file);
  ~LlvmSampleProfile();

  // Whether it could be read. Nothing else may be called if not.
  const Status& status() const { return status_; }

  std::vector<sample::Record> Records() const;
  sample::Summary Summarize() const;
  // Absent if no record fits in `size_limit` bytes. 0 is no limit.
  std::optional<std::string> Write(const sample::WriteOptions& options,
                                   size_t size_limit = 0) const;
  // The functions, the symbol list and the summary, as `llvm-profdata show` has them.
  std::string Show() const;
  std::string ShowAsJson() const;
  std::string ShowSections() const;
  std::vector<sample::Guid> TopDownOrder(uint64_t cold) const;

  void Nest(bool copy_to_base);
  void Flatten();
  void ReduceColdContexts(const sample::ColdContexts& cold);

 private:
  struct State;

  std::unique_ptr<State> state_;
  Status status_;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_ORACLE_SAMPLE_H_
