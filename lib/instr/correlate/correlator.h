// Finding the program that wrote a profile of counters alone.

#ifndef PROFVET_INSTR_CORRELATE_CORRELATOR_H_
#define PROFVET_INSTR_CORRELATE_CORRELATOR_H_

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "instr/correlate/program.h"
#include "instr/io/raw_segment.h"

namespace profvet::correlate {

// Its const functions are safe to call from any thread.
class Correlator {
 public:
  using ProgramReader = Result<Program> (*)(const std::string& path);

  // A program that is not among `named` is looked for in each of `folders`, as
  // FOLDER/.build-id/xx/yyyy.debug, and read once by `read`. Nothing else is searched or fetched.
  explicit Correlator(std::vector<Program> named, std::vector<std::string> folders = {},
                      ProgramReader read = Program::FromEither)
      : named_(std::move(named)), folders_(std::move(folders)), read_(read) {}

  // Also takes those of `modules` that were built for correlation and still hold their records.
  Status AddModules(const std::vector<program::Module>& modules);

  bool empty() const { return named_.empty() && folders_.empty(); }

  // See RestoreFile and RestoreSegment in restore.h.
  Result<std::string> Restore(Bytes file) const;
  Result<std::string> RestoreSegment(const instr::RawSegment& segment) const;

 private:
  Result<const Program*> WriterOf(const instr::RawSegment& segment) const;

  std::vector<Program> named_;
  const std::vector<std::string> folders_;
  const ProgramReader read_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, Result<Program>> found_;  // By path.
};

}  // namespace profvet::correlate

#endif  // PROFVET_INSTR_CORRELATE_CORRELATOR_H_
