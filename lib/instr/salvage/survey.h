// Checking a set of instrumentation profiles, each on its own and against the others.
//
// A first pass looks at each file alone. The intact ones then vote on each program's layout, and a
// second pass goes over those that are damaged or outvoted, with the winners to hand.

#ifndef PROFVET_INSTR_SALVAGE_SURVEY_H_
#define PROFVET_INSTR_SALVAGE_SURVEY_H_

#include <atomic>

#include "instr/merge/merge.h"
#include "instr/salvage/raw_examine.h"
#include "os/read_buffer.h"
#include "program/module.h"

namespace profvet::salvage {

struct SurveyOptions {
  std::vector<std::string> binaries;
  std::vector<std::string> siblings;  // Files or folders that vote, but are not examined.
  unsigned threads = 1;
  std::function<void()> on_file;  // Called from any thread, once for each input.
  // What is recovered of damaged files is kept for Salvaged, until it takes this much memory.
  uint64_t most_kept_bytes = 0;
  SegmentRestorer restore;
  // If set, it gets each input that looks sound by itself, which then need not be read again.
  merge::Summation* early_sum = nullptr;
  size_t first_in_sum = 0;  // The index that the first input has there.
};

// How to read a file, also one whose magic number is damaged.
instr::Encoding LikelyEncoding(Bytes file);

// A file of any encoding. Findings do not name it.
check::Examination Examine(Bytes file, check::LayoutCache& cache, const check::Donors* donors,
                           const check::ProfileSink& recovered = {},
                           const SegmentRestorer& restore = {});

class Survey {
 public:
  // Fails only if a binary cannot be read, a sibling is absent or a resource runs out. Each input
  // is a path or bytes, which must outlive the survey. A path may be given more than once.
  static Result<Survey> Run(std::vector<merge::Input> inputs, const SurveyOptions& options);
  static Result<Survey> Run(const std::vector<std::string>& paths, const SurveyOptions& options);

  const std::vector<merge::Input>& inputs() const { return inputs_; }
  const std::vector<std::string>& paths() const { return paths_; }
  // One for each path.
  const std::vector<check::Examination>& files() const { return files_; }
  const check::Donors& donors() const { return donors_; }
  const std::vector<program::Module>& modules() const { return modules_; }
  check::LayoutCache& cache() const { return *cache_; }

  // Reads the file again, and hands over what can be proved. Thread-safe.
  Status Recover(size_t index, const check::ProfileSink& recovered) const;
  // The same, but for profiles without records, and without reading a file whose records were kept.
  Result<merge::SharedProfiles> Salvaged(size_t index) const;

  // Adds every finding, with its file's name.
  void Report(Findings& findings) const;

  // The layout that a module has under that raw version; null if it makes no sense.
  std::shared_ptr<const check::ExaminedLayout> LayoutOf(const program::Module& module,
                                                        uint64_t version_word) const;

 private:
  Survey() = default;

  // What the passes share.
  struct Work {
    const SurveyOptions& options;
    std::vector<ReadBuffer> buffers;  // One for each thread.
    std::atomic<int64_t> room;        // How many more bytes of recovered records may be kept.
  };

  // Returns the file's bytes.
  Bytes ExamineInput(size_t index, const check::Donors* donors, Work& work, unsigned worker);
  Status ExamineAlone(Work& work);
  Status GatherDonors(Work& work);
  Status ExamineWithDonors(Work& work);

  std::vector<merge::Input> inputs_;
  std::vector<std::string> paths_;
  std::vector<check::Examination> files_;
  std::vector<merge::SharedProfiles> kept_;  // For each file; null if nothing is kept of it.
  std::unique_ptr<check::LayoutCache> cache_;
  check::Donors donors_;
  SegmentRestorer restore_;
  std::vector<program::Module> modules_;
};

}  // namespace profvet::salvage

#endif  // PROFVET_INSTR_SALVAGE_SURVEY_H_
