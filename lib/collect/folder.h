// The private folder of one run.
//
//   profvet-inbox-*/       where the processes write, unless that is elsewhere: see inbox.h
//   incoming/              files that are put here by other means are counted too
//   held/N-PID.profraw     a taken file; N makes its name unique
//   held/N.sum             the sum of other files
//   damaged/, samples/     files to salvage at the end, and their siblings, which lend them names
//   notes/inbox            a link to the inbox
//   notes/RULE.SUBJECT     an empty file for each loss that left no damaged file behind
//   notes/audit.*          the report and the profile of an audit of the command
//   notes/build-ids        those that the parts have no place for: see build_ids.h
//   notes/receipts         what to check that audit against: see receipts.h
//   state                  which held files are parts of the total, and which are spent
//
// A taken file that the state does not mention is waiting to be counted, and a sum that it does not
// mention was never committed. So whenever the process dies, every count is in exactly one file
// that matters.

#ifndef PROFVET_COLLECT_FOLDER_H_
#define PROFVET_COLLECT_FOLDER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "collect/inbox.h"
#include "collect/state.h"
#include "os/descriptor.h"

namespace profvet::collect {

// An unknown amount of counts is lost, or may be.
struct NotedLoss {
  const Rule* rule;
  std::string subject;  // The name of a file, a process ID, or kWholeInbox.
};

inline constexpr char kWholeInbox[] = "all";

// As much of a file's name as stays in the name under which it is taken.
std::string KeptName(const std::string& name);

class Folder {
 public:
  // Both lock the folder against a second collector. Create accepts a folder that is empty, or has
  // only what the late processes of a finished run wrote.
  static Result<Folder> Create(const std::string& path);
  static Result<Folder> Resume(const std::string& path);

  const std::string& path() const { return path_; }  // Absolute.
  std::string Incoming() const { return path_ + "/incoming"; }
  std::string Damaged() const { return path_ + "/damaged"; }
  std::string Siblings() const { return path_ + "/samples"; }
  std::string Notes(const std::string& name) const { return path_ + "/notes/" + name; }
  std::string Held(const std::string& name) const { return path_ + "/held/" + name; }

  const State& state() const { return state_; }
  bool resumed() const { return resumed_; }
  // What Waiting gave when the folder was resumed.
  const std::vector<std::string>& left_waiting() const { return left_waiting_; }

  const std::optional<Inbox>& inbox() const { return inbox_; }
  // Makes an inbox, unless an earlier run has left one. Without `parent`, it chooses the place.
  Status OpenInbox(const std::optional<std::string>& parent);
  // Only once no file waits in it.
  Status CloseInbox(bool command_has_ended);

  // The name under which to take a file. Any thread may call this.
  std::string NewName(const std::string& name);
  // The taken files that are not counted yet. Each is in held/, or still in the inbox.
  Result<std::vector<std::string>> Waiting() const;
  std::string PathOfWaiting(const std::string& name) const;
  // These move a waiting file, whose bytes are `content`, to held/ and to damaged/.
  Status Hold(const std::string& name, Bytes content) const;
  Status SetAside(const std::string& name, Bytes content) const;
  // Returns the name of the new held file, which counts once a state lists it.
  Result<std::string> WriteSum(Bytes content);

  Status Note(const NotedLoss& loss) const;
  Result<std::vector<NotedLoss>> NotedLosses() const;

  // Makes `next` the state, then deletes the parts that it no longer lists and the files in
  // `next.spent`.
  Status Commit(State next);
  // Deletes what an interrupted commit or copy has left.
  Status Sweep();

  // Moves the damaged files to a new folder named like `keep_as`, and returns its path; nothing if
  // none has content. Then removes this folder.
  Result<std::string> Remove(const std::string& keep_as, bool command_has_ended);

 private:
  static Result<Folder> Lock(const std::string& path);
  std::string InInbox(const std::string& name) const { return inbox_->Taken() + "/" + name; }
  Status MakeSubfolders() const;
  Status FindInbox();
  Status DeleteSpent();
  uint64_t NewNumber();

  std::string path_;
  Descriptor lock_;
  State state_;
  bool resumed_ = false;
  std::vector<std::string> left_waiting_;
  std::optional<Inbox> inbox_;
  uint64_t next_number_ = 1;
};

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_FOLDER_H_
