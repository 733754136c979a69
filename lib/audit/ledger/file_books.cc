#include "audit/ledger/file_books.h"

#include <algorithm>
#include <cerrno>

#include "absl/strings/str_cat.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "base/names.h"

namespace profvet::audit {
namespace {

// Older files keep a digest of their counts, and the largest of them to name in a finding.
constexpr size_t kFilesKeptInFull = 16;

bool Holds(const FileBook& file, const Counts& counts) {
  return file.counts ? *file.counts == counts : file.digest == Digest(counts);
}

void Abridge(FileBook& file) {
  if (file.counts) file.digest = Digest(*file.counts);
  file.counts.reset();
  file.content->Abridge();
}

uint64_t FirstDifference(const Counts& a, const Counts& b) {
  const Counts difference = Sum(Excess(a, b), Excess(b, a));
  return difference.empty() ? 0 : difference.front().index;
}

std::string WhyItStopped(const events::Write& write) {
  if (write.outcome == WriteOutcome::kInterleaved) return "another process changed it meanwhile";
  if (write.outcome == WriteOutcome::kInterrupted) {
    return (write.signal != 0 ? SignalName(write.signal) : "it ended") + ", inside the write";
  }
  if (write.error != 0) return ErrorName(write.error);
  return write.effect == WriteEffect::kMapped
             ? "continuous mode writes no value data; compile with -mllvm -disable-vp"
             : "the profile is incomplete";
}

// For a write that did not change the file.
LossCause CauseOfFailure(const events::Write& write) {
  const std::string name = BaseName(write.path);
  switch (write.outcome) {
    case WriteOutcome::kOpenFailed:
      return {&kOpenFailed, absl::StrCat("cannot open ", write.path, ": ", ErrorName(write.error)),
              write.path, 0, write.error == EACCES ? &kNoPermissionAdvice : nullptr};
    case WriteOutcome::kRefused:
      return {&kIncompatiblePool, name + " is corrupt or from another program", write.path};
    case WriteOutcome::kInterrupted:
      return {&kLostToSignal, WhyItStopped(write), write.path};
    default:
      return {&kWriteFailed, absl::StrCat("cannot write ", name, ": ", WhyItStopped(write)),
              write.path};
  }
}

// Null unless it is another program that last wrote the file, and left it sound.
const ModuleBook* OtherProgramIn(const FileBook* file, const Writer& writer) {
  if (file == nullptr || file->damaged || file->module == nullptr) return nullptr;
  return file->module->path != writer.module.path ? file->module : nullptr;
}

std::string WhyMisplaced(const std::string& reason) {
  if (reason == kReasonChdir) return "it changed directory";
  return reason == kReasonEnvironment ? "its environment lacks LLVM_PROFILE_FILE"
                                      : "it started in another directory";
}

// `reader` is the process that found `now` in the file, or 0 at the end of the run.
void CompareWithLastWrite(const FileBook& file, const Counts& now, Pid reader) {
  if ((!file.counts && !file.digest) || file.damaged || Holds(file, now)) return;
  std::string change = "its counts changed";
  if (file.counts) {
    const uint64_t index = FirstDifference(*file.counts, now);
    change = absl::StrCat(CounterName(file.module->counter_map.get(), index), " went from ",
                          ValueAt(*file.counts, index), " to ", ValueAt(now, index));
  }
  file.module->Report(FindingFor(
      kChangedOnFile, reader != 0 ? reader : file.last_writer,
      absl::StrCat("in ", BaseName(file.path), ", ", change, " after pid ", file.last_writer,
                   " wrote", reader != 0 ? absl::StrCat(" and before pid ", reader, " did") : ""),
      file.path));
}

void JudgeWrite(const events::Write& write, Writer& writer, const Counts& memory, FileBook& file) {
  const std::string name = BaseName(write.path);
  if (write.damaged || (file.damaged && write.appended)) {
    if (!std::exchange(file.damaged, true)) {
      writer.module.Report(
          FindingFor(kTornWrite, writer.pid,
                     absl::StrCat("pid ", writer.pid, " left ", name, " unreadable at ",
                                  Plural(write.size, "byte"), ": ", WhyItStopped(write)),
                     write.path));
      file.content->Destroy(
          {&kTornWrite, absl::StrCat("pid ", writer.pid, " tore ", name), write.path, writer.pid});
    }
    writer.failure = file.content->destroyed;
    writer.module.NoteGain(write.path, memory);
    return;
  }
  if (!write.before || !write.after) {
    return writer.NoteUnobserved("cannot read back " + write.path);
  }

  Counts gained = Excess(*write.after, *write.before);
  writer.module.NoteGain(write.path, gained);
  if (writer.module.IsCoverageOnly()) gained = Least(memory, *write.after);
  // Other processes count in a mapped file meanwhile; MappedCounts events credit that.
  if (write.effect == WriteEffect::kMapped) gained = Least(gained, memory);
  const bool kept_earlier = Covers(*write.after, *write.before);
  if (write.effect != WriteEffect::kMapped && !(kept_earlier && Covers(gained, memory))) {
    if (gained.empty() && kept_earlier && write.outcome != WriteOutcome::kWritten) {
      writer.failure = CauseOfFailure(write);
      return;
    }
    const Counts due =
        Sum(*write.before, writer.module.IsCoverageOnly() ? Excess(memory, *write.before) : memory);
    const uint64_t index = FirstDifference(due, Least(due, *write.after));
    const std::string state =
        absl::StrCat(CounterName(writer.module.counter_map.get(), index), " was ",
                     ValueAt(*write.before, index), " on file and ", ValueAt(memory, index),
                     " in memory, and is now ", ValueAt(*write.after, index));
    const bool finished = write.outcome == WriteOutcome::kWritten;
    writer.failure = {finished ? &kWriteMismatch : &kTornWrite,
                      finished ? name + " did not gain them" : WhyItStopped(write), write.path};
    writer.module.Report(FindingFor(
        *writer.failure->rule, writer.pid,
        absl::StrCat("pid ", writer.pid, " wrote ", name, ", where ", state), write.path));
  } else {
    writer.failure.reset();
  }
  writer.wrote = true;
  writer.held.Commit(gained, file.content, file.path);
  if (write.effect == WriteEffect::kCleared) writer.held.Release(gained, LossCause{&kLostToReset});
}

}  // namespace

std::string Writer::Subject() const {
  return absl::StrCat("pid ", pid, ", ", BaseName(module.path), ": ");
}

void Writer::NoteUnobserved(const std::string& reason) {
  if (std::exchange(held.unobserved, true)) return;
  module.Report(FindingFor(kNotAudited, pid, Subject() + reason));
}

bool FileBooks::Add(const events::Write& write, Writer& writer, const Counts& memory) {
  if (write.outcome == WriteOutcome::kOpenFailed || write.outcome == WriteOutcome::kRefused ||
      (write.outcome != WriteOutcome::kWritten && !write.damaged && !write.after)) {
    writer.failure = CauseOfFailure(write);
    const std::shared_ptr<FileBook>* file = files_.Find(write.path);
    const ModuleBook* other = OtherProgramIn(file != nullptr ? file->get() : nullptr, writer);
    if (write.outcome == WriteOutcome::kRefused && other != nullptr) {
      writer.failure->how =
          absl::StrCat(BaseName(write.path), " holds the profile of ", other->path);
      writer.failure->advice = &kSharedSignatureAdvice;
    }
    return false;
  }
  if (!write.expected.empty()) {
    writer.module.Report(FindingFor(
        kMisplaced, writer.pid,
        absl::StrCat("pid ", writer.pid, " wrote ", write.path, " instead of ", write.expected,
                     ": ", WhyMisplaced(write.reason)),
        write.path, write.reason == kReasonStartDirectory ? Severity::kWarning : Severity::kError));
  }
  const std::shared_ptr<FileBook> file = FileBeforeWrite(write, writer);
  JudgeWrite(write, writer, memory, *file);
  if (write.effect == WriteEffect::kMerged && write.before)
    writer.held.Absorb(*write.before, file->content);
  if (write.effect == WriteEffect::kMapped) writer.mapping = file;
  file->module = &writer.module;
  file->last_writer = writer.pid;
  RememberWrite(write, file);
  return true;
}

// Judges what became of the file since its last write.
std::shared_ptr<FileBook> FileBooks::FileBeforeWrite(const events::Write& write,
                                                     const Writer& writer) {
  const std::string name = BaseName(write.path);
  // profvet's runtime adds to its own profile in a file of several, so each has a book.
  std::shared_ptr<FileBook>& file = files_.Use(
      write.index == 0 ? write.path : absl::StrCat(write.path, Bytes("\0", 1), write.index));
  const bool had_counts = write.before && !write.before->empty();
  const std::string& build_id = writer.module.build_id;
  if (had_counts && !write.build_id.empty() && !build_id.empty() && write.build_id != build_id) {
    const ModuleBook* other = OtherProgramIn(file.get(), writer);
    writer.module.Report(
        WithAdvice(FindingFor(kStaleFile, writer.pid,
                              absl::StrCat("pid ", writer.pid, " added to ", name, ", which held "),
                              write.path),
                   other != nullptr ? &kSharedSignatureAdvice : nullptr),
        {*write.before},
        other != nullptr ? " from " + other->path : " from build " + write.build_id);
  } else if (had_counts && file == nullptr) {
    writer.module.Report(FindingFor(
        kEarlierCounts, writer.pid,
        absl::StrCat(name, " already held ", Plural(Total(*write.before), "count")), write.path));
  }

  if (file != nullptr && file.use_count() > 1) {
    // Other processes have it mapped, and count in it all the time.
    if (write.before && file->counts && file->module != nullptr) {
      const Counts gained = Excess(*write.before, *file->counts);
      file->module->NoteGain(file->path, gained);
      file->module->AddToEarned(gained);
      file->content->Reach(*file->module, gained);
      file->content->Keep(*file->module, {gained, file->last_writer});
    }
  } else if (file != nullptr) {
    const bool starts_over = write.appended
                                 ? write.size < file->size || write.offset == file->first_offset
                                 : write.before && !had_counts && !Holds(*file, {});
    if (starts_over) {
      file->content->Destroy(
          {&kFileRemoved,
           absl::StrCat(name, " was removed or emptied before pid ", writer.pid, " wrote"),
           write.path});
      file = nullptr;
    } else if (write.before && !write.appended) {
      CompareWithLastWrite(*file, *write.before, writer.pid);
    }
  }
  if (file == nullptr) {
    file = std::make_shared<FileBook>();
    file->path = write.path;
    file->first_offset = write.offset;
  }
  return file;
}

void FileBooks::RememberWrite(const events::Write& write, const std::shared_ptr<FileBook>& file) {
  file->size = write.size;
  file->digest.reset();
  file->counts = write.appended ? std::nullopt : write.after;
  std::erase_if(files_in_full_, [&](const auto& it) { return it.expired() || it.lock() == file; });
  files_in_full_.push_back(file);
  if (files_in_full_.size() > kFilesKeptInFull) {
    // One that is mapped has more owners than the table, and is needed in full.
    const auto idle = std::ranges::find(files_in_full_, 1, &std::weak_ptr<FileBook>::use_count);
    if (idle != files_in_full_.end()) {
      Abridge(*idle->lock());
      files_in_full_.erase(idle);
    }
  }
  if (files_.size() > kMostFilesFollowed + 1) files_.TakeOldest();
}

// Processes that share a mapping cannot be told apart, so each gain goes to whoever sees it first.
void FileBooks::Add(const events::MappedCounts& now, Writer& writer) {
  FileBook* file = writer.mapping.get();
  if (file == nullptr || !file->counts || !now.after) return;
  const Counts added = Excess(*now.after, *file->counts);
  writer.module.NoteGain(file->path, added);
  const Earnings gained = writer.held.Credit(added);
  file->counts = Greatest(*file->counts, *now.after);
  file->content->Reach(writer.module, added);
  file->content->Keep(writer.module, gained);
  if (!now.removed) return;
  file->content->Destroy(
      {&kFileRemoved, BaseName(file->path) + " was removed while it was mapped", file->path});
}

std::shared_ptr<FileBook> FileBooks::Take(const std::string& path) {
  return files_.Find(path) != nullptr ? files_.Take(path).second : nullptr;
}

void FileBooks::Add(const events::Truncate& truncate, Pid pid) {
  const std::shared_ptr<FileBook> file = Take(truncate.path);
  if (file == nullptr) return;
  file->content->Destroy(
      {&kClobbered, absl::StrCat("pid ", pid, " emptied ", BaseName(file->path)), file->path, pid});
}

void FileBooks::Add(const events::Rename& rename, Pid pid) {
  const std::shared_ptr<FileBook> file = Take(rename.path);
  if (const std::shared_ptr<FileBook> replaced = Take(rename.to)) {
    replaced->content->Destroy(
        {&kClobbered,
         absl::StrCat("pid ", pid, " renamed ", BaseName(rename.path), " over ", rename.to),
         rename.to, pid});
  }
  if (file == nullptr) return;
  file->path = rename.to;
  files_.Use(rename.to) = file;
}

void FileBooks::Add(const events::File& last) {
  const std::shared_ptr<FileBook> file = Take(last.path);
  if (file == nullptr || file->content->destroyed) return;
  const std::string name = BaseName(last.path);
  if (last.removed) {
    file->content->Destroy({&kFileRemoved, name + " was removed", last.path});
  } else if (last.size != file->size) {
    file->module->Report(
        FindingFor(kChangedOnFile, file->last_writer,
                   absl::StrCat(name, " went from ", file->size, " to ", Plural(last.size, "byte"),
                                " after pid ", file->last_writer, " wrote"),
                   last.path));
  } else if (last.after) {
    CompareWithLastWrite(*file, *last.after, 0);
  }
}

}  // namespace profvet::audit
