// The private folder of one run.
//
//   incoming/PID.profraw   where the processes write
//   held/N-PID.profraw     taken from there by a rename, so that a later writer starts a new file
//   held/N.sum             the sum of other files
//   damaged/, samples/     files to salvage at the end, and intact ones that lend them names
//   state                  which of the held files are parts of the total, and which are spent
//
// A held file that the state does not mention is either waiting to be counted, or a sum that was
// never committed. So whenever the process dies, every count is in exactly one file that matters.

#ifndef PROFVET_COLLECT_FOLDER_H_
#define PROFVET_COLLECT_FOLDER_H_

#include <string>
#include <vector>

#include "collect/state.h"
#include "os/input_file.h"

namespace profvet::collect {

class Folder {
 public:
  // Both lock the folder against a second collector. Create accepts an empty folder.
  static Result<Folder> Create(const std::string& path);
  static Result<Folder> Resume(const std::string& path);

  const std::string& path() const { return path_; }  // Absolute.
  std::string Incoming() const { return path_ + "/incoming"; }
  std::string Damaged() const { return path_ + "/damaged"; }
  std::string Siblings() const { return path_ + "/samples"; }
  std::string Held(const std::string& name) const { return path_ + "/held/" + name; }

  const State& state() const { return state_; }

  // Moves to held/ each incoming file that has content and whose process is gone, or `all` files.
  Status Take(bool all);
  // The held files that are not counted yet.
  Result<std::vector<std::string>> Waiting() const;
  Status SetAside(const std::string& name) const;
  // Returns the name of the new held file, which counts once a state lists it.
  Result<std::string> WriteSum(Bytes content);

  // Makes `parts` and the tallies of `next` the state, then deletes the parts that it no longer
  // lists and the files in `next.spent`.
  Status Commit(State next);
  // Deletes what an interrupted commit has left.
  Status Sweep();

  // Moves the damaged files to a new folder named like `keep_as`, and returns its path; nothing if
  // none has content. Then removes this folder.
  Result<std::string> Remove(const std::string& keep_as);

 private:
  static Result<Folder> Lock(const std::string& path);
  Status MakeSubfolders() const;

  std::string path_;
  Descriptor lock_;
  State state_;
  uint64_t next_number_ = 1;
};

// Whether no process has the file open or mapped for writing. False if the system cannot tell.
// SIGIO must be blocked or ignored.
bool HasNoWriter(const std::string& path);

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_FOLDER_H_
