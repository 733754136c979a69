// The place where the command's processes write, whichever user they run as.
//
//   profvet-inbox-RANDOM/          others may pass through it, but not list it
//   profvet-inbox-RANDOM/SECRET/   the drop: whoever knows its name may write in it, but not list
//   it profvet-inbox-RANDOM/taken/    private; files are renamed to here before they are looked at
//
// Only the command is told the secret, in its environment. A default ACL on the drop makes each
// file writable by all, whatever its maker's umask, since a forked worker that has changed its user
// appends to the file that its parent made.

#ifndef PROFVET_COLLECT_INBOX_H_
#define PROFVET_COLLECT_INBOX_H_

#include <optional>
#include <string>

#include "base/status.h"

namespace profvet::collect {

class Inbox {
 public:
  // Makes one in `parent`. With `may_move`, it goes to a system folder instead, if root's workers
  // could not write in `parent` and can write there.
  static Result<Inbox> Create(const std::string& parent, bool may_move);
  // Nothing unless `drop` is the drop of an inbox of this user.
  static std::optional<Inbox> Find(const std::string& drop);

  // Whether this could be the name of an inbox's own folder.
  static bool IsName(absl::string_view name);

  const std::string& drop() const { return drop_; }  // Absolute.
  std::string Root() const { return drop_.substr(0, drop_.rfind('/')); }
  std::string Taken() const { return Root() + "/taken"; }

  // Returns whether processes of every user can now write in the drop.
  bool OpenToWorkers() const;

  // Deletes all that it holds. While the command may still be running, an empty private folder
  // stays, or another user could make one of that name and receive the late files.
  void Remove(bool command_has_ended) const;

 private:
  explicit Inbox(std::string drop) : drop_(std::move(drop)) {}
  static Result<Inbox> CreateIn(const std::string& parent);

  std::string drop_;
};

}  // namespace profvet::collect

#endif  // PROFVET_COLLECT_INBOX_H_
