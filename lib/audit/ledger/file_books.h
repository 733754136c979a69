// Profile files: what each write did to one, and what happened to it between writes.

#ifndef PROFVET_AUDIT_LEDGER_FILE_BOOKS_H_
#define PROFVET_AUDIT_LEDGER_FILE_BOOKS_H_

#include <deque>

#include "audit/ledger/held_counts.h"
#include "audit/ledger/recent.h"

namespace profvet::audit {

struct FileBook {
  std::string path;
  std::shared_ptr<FileContent> content = std::make_shared<FileContent>();
  Pid last_writer = 0;
  ModuleBook* module = nullptr;
  uint64_t size = 0;
  uint64_t first_offset = 0;
  std::optional<Counts> counts;    // Of a pool file that is mapped, or among the latest.
  std::optional<uint64_t> digest;  // Stands in for them afterwards.
  bool damaged = false;
};

// A module in one process, as far as files are concerned.
struct Writer {
  // Reports the first such reason only.
  void NoteUnobserved(const std::string& reason);
  std::string Subject() const;  // "pid 7, app: "

  ModuleBook& module;
  Pid pid = 0;
  HeldCounts held;
  bool wrote = false;
  std::optional<LossCause> failure;  // Of the last write.
  std::shared_ptr<FileBook> mapping;
};

class FileBooks {
 public:
  // `memory` is what the writer had at its open. False if the write did not touch the file.
  bool Add(const events::Write& write, Writer& writer, const Counts& memory);
  static void Add(const events::MappedCounts& now, Writer& writer);
  void Add(const events::Truncate& truncate, Pid pid);
  void Add(const events::Rename& rename, Pid pid);
  void Add(const events::File& last);
  // Stops following the file. Null if it was not followed.
  std::shared_ptr<FileBook> Take(const std::string& path);

  size_t size() const { return files_.size(); }

 private:
  std::shared_ptr<FileBook> FileBeforeWrite(const events::Write& write, const Writer& writer);
  void RememberWrite(const events::Write& write, const std::shared_ptr<FileBook>& file);

  Recent<std::shared_ptr<FileBook>> files_;
  std::deque<std::weak_ptr<FileBook>> files_in_full_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_LEDGER_FILE_BOOKS_H_
