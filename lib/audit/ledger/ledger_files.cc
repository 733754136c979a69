// Files: what each write did to one, and what happened to it between writes.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "audit/ledger/books.h"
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
  for (auto& [binary, earnings] : file.deposit->settled) {
    earnings.counts = {*std::ranges::max_element(earnings.counts, {}, &Count::value)};
    earnings.counts.shrink_to_fit();
    earnings.abridged = true;
  }
}

uint64_t FirstDifference(const Counts& a, const Counts& b) {
  const Counts difference = Sum(Excess(a, b), Excess(b, a));
  return difference.empty() ? 0 : difference.front().index;
}

std::string WhyItStopped(const Event& write) {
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
Fate FateOfFailure(const Event& write) {
  const std::string name = BaseName(write.path);
  switch (write.outcome) {
    case WriteOutcome::kOpenFailed:
      return {&kOpenFailed, absl::StrCat("cannot open ", write.path, ": ", ErrorName(write.error)),
              write.path};
    case WriteOutcome::kRefused:
      return {&kIncompatiblePool, name + " is corrupt or from another program", write.path};
    case WriteOutcome::kInterrupted:
      return {&kLostToSignal, WhyItStopped(write), write.path};
    default:
      return {&kWriteFailed, absl::StrCat("cannot write ", name, ": ", WhyItStopped(write)),
              write.path};
  }
}

std::string WhyMisplaced(const std::string& reason) {
  if (reason == kReasonChdir) return "it changed directory";
  return reason == kReasonEnvironment ? "its environment lacks LLVM_PROFILE_FILE"
                                      : "it started in another directory";
}

}  // namespace

void Ledger::Books::OnWrite(const Event& event, const ProcessBook& process, Instance& instance) {
  const Counts memory = std::exchange(instance.writing, std::nullopt).value_or(instance.memory);
  AddStep(instance, event, memory);
  if (event.outcome == WriteOutcome::kOpenFailed || event.outcome == WriteOutcome::kRefused ||
      (event.outcome != WriteOutcome::kWritten && !event.damaged && !event.after)) {
    instance.failure = FateOfFailure(event);
    return;
  }
  if (!event.expected.empty()) {
    Report(kMisplaced, event.pid,
           absl::StrCat("pid ", event.pid, " wrote ", event.path, " instead of ", event.expected,
                        ": ", WhyMisplaced(event.reason)),
           event.path,
           event.reason == kReasonStartDirectory ? Severity::kWarning : Severity::kError);
  }
  const std::shared_ptr<FileBook> file = FileBeforeWrite(event, instance);
  JudgeWrite(event, instance, memory, *file);
  if (event.effect == WriteEffect::kMerged && event.before) Absorb(instance, *event.before, *file);
  if (event.effect == WriteEffect::kMapped) instance.mapping = file;
  instance.wrote_at_exit = process.exiting && !instance.failure;
  file->binary = instance.binary;
  RememberWrite(event, file);
}

// Judges what became of the file since its last write.
std::shared_ptr<FileBook> Ledger::Books::FileBeforeWrite(const Event& event, Instance& instance) {
  const std::string name = BaseName(event.path);
  // profvet's runtime adds to its own profile in a file of several, so each has a book.
  std::shared_ptr<FileBook>& file = files_.Use(
      event.index == 0 ? event.path : absl::StrCat(event.path, Bytes("\0", 1), event.index));
  const bool had_counts = event.before && !event.before->empty();
  const std::string& build_id = instance.binary->build_id;
  if (had_counts && !event.build_id.empty() && !build_id.empty() && event.build_id != build_id) {
    Finding finding(kStaleFile, "");
    finding.message = absl::StrCat("pid ", event.pid, " added to ", name, ", which held ",
                                   Describe(*instance.binary, {*event.before}, &finding.function),
                                   " from build ", event.build_id);
    finding.file = event.path;
    finding.pid = static_cast<int64_t>(event.pid);
    options_.report(std::move(finding));
  } else if (had_counts && file == nullptr) {
    Report(kEarlierCounts, event.pid,
           absl::StrCat(name, " already held ", Plural(Total(*event.before), "count")), event.path);
  }

  if (file != nullptr && file.use_count() > 1) {
    // Others have it mapped, and count in it all the time.
    if (event.before && file->counts && file->binary != nullptr) {
      const Counts gained = Excess(*event.before, *file->counts);
      file->binary->earned = Sum(file->binary->earned, gained);
      Settle(*file->deposit, *file->binary, {gained, file->last_writer});
      file->counts = Greatest(*file->counts, *event.before);
    }
  } else if (file != nullptr) {
    const bool starts_over = event.appended
                                 ? event.size < file->size || event.offset == file->first_offset
                                 : event.before && !had_counts && !Holds(*file, {});
    if (starts_over) {
      Destroy(*file,
              {&kFileRemoved,
               absl::StrCat(name, " was removed or emptied before pid ", event.pid, " wrote"),
               event.path});
      file = nullptr;
    } else if (event.before && !event.appended) {
      CompareWithLastWrite(*file, *event.before, event.pid);
    }
  }
  if (file == nullptr) {
    file = std::make_shared<FileBook>();
    file->path = event.path;
    file->first_offset = event.offset;
  }
  return file;
}

// `reader` is the process that found `now` in the file, or 0 at the end of the run.
void Ledger::Books::CompareWithLastWrite(const FileBook& file, const Counts& now, Pid reader) {
  if ((!file.counts && !file.digest) || file.damaged || Holds(file, now)) return;
  std::string change = "its counts changed";
  if (file.counts) {
    const uint64_t index = FirstDifference(*file.counts, now);
    change = absl::StrCat(CounterName(file.binary->layout.get(), index), " went from ",
                          ValueAt(*file.counts, index), " to ", ValueAt(now, index));
  }
  Report(
      kChangedOnFile, reader != 0 ? reader : file.last_writer,
      absl::StrCat("in ", BaseName(file.path), ", ", change, " after pid ", file.last_writer,
                   " wrote", reader != 0 ? absl::StrCat(" and before pid ", reader, " did") : ""),
      file.path);
}

void Ledger::Books::JudgeWrite(const Event& event, Instance& instance, const Counts& memory,
                               FileBook& file) {
  const std::string name = BaseName(event.path);
  if (event.damaged || (file.damaged && event.appended)) {
    if (!std::exchange(file.damaged, true)) {
      Report(kTornWrite, event.pid,
             absl::StrCat("pid ", event.pid, " left ", name, " unreadable at ",
                          Plural(event.size, "byte"), ": ", WhyItStopped(event)),
             event.path);
      Destroy(file, {&kTornWrite, absl::StrCat("pid ", event.pid, " tore ", name), event.path,
                     event.pid});
    }
    instance.failure = file.deposit->destroyed;
    return;
  }
  if (!event.before || !event.after) {
    return OnUnobserved({.pid = event.pid, .reason = "cannot read back " + event.path}, &instance);
  }

  Counts gained = Excess(*event.after, *event.before);
  if (instance.binary->IsCoverageOnly()) gained = Least(memory, *event.after);
  // Other processes count in a mapped file meanwhile; that is for samples to credit.
  if (event.effect == WriteEffect::kMapped) gained = Least(gained, memory);
  const bool kept_earlier = Covers(*event.after, *event.before);
  if (event.effect != WriteEffect::kMapped && !(kept_earlier && Covers(gained, memory))) {
    if (gained.empty() && kept_earlier && event.outcome != WriteOutcome::kWritten) {
      instance.failure = FateOfFailure(event);
      return;
    }
    const Counts due = Sum(
        *event.before, instance.binary->IsCoverageOnly() ? Excess(memory, *event.before) : memory);
    const uint64_t index = FirstDifference(due, Least(due, *event.after));
    const std::string state =
        absl::StrCat(CounterName(instance.binary->layout.get(), index), " was ",
                     ValueAt(*event.before, index), " on file and ", ValueAt(memory, index),
                     " in memory, and is now ", ValueAt(*event.after, index));
    const bool finished = event.outcome == WriteOutcome::kWritten;
    instance.failure = {finished ? &kWriteMismatch : &kTornWrite,
                        finished ? name + " did not gain them" : WhyItStopped(event), event.path};
    Report(*instance.failure->rule, event.pid,
           absl::StrCat("pid ", event.pid, " wrote ", name, ", where ", state), event.path);
  } else {
    instance.failure.reset();
  }
  instance.wrote = true;
  Commit(instance, gained, file);
  if (event.effect == WriteEffect::kCleared) Release(instance, gained, Fate{&kLostToReset});
}

void Ledger::Books::RememberWrite(const Event& event, const std::shared_ptr<FileBook>& file) {
  file->last_writer = event.pid;
  file->size = event.size;
  file->digest.reset();
  file->counts = event.appended ? std::nullopt : event.after;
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
void Ledger::Books::OnSample(const Event& event, Instance& instance) {
  FileBook* file = instance.mapping.get();
  if (file == nullptr || !file->counts || !event.after) return;
  const Counts gained = Excess(*event.after, *file->counts);
  Credit(instance, gained);
  file->counts = Greatest(*file->counts, *event.after);
  if (instance.binary->IsCoverageOnly() && !file->deposit->destroyed) {
    instance.binary->reached_on_file = Greatest(instance.binary->reached_on_file, gained);
  }
  Settle(
      *file->deposit, *instance.binary,
      {.counts = gained, .earner = event.pid, .from_start = std::exchange(instance.fresh, false)});
  if (event.removed) {
    Destroy(*file,
            {&kFileRemoved, BaseName(file->path) + " was removed while it was mapped", file->path});
  }
}

void Ledger::Books::OnFileEvent(const Event& event) {
  const std::string name = BaseName(event.path);
  if (event.kind == EventKind::kRename && event.to != event.path && files_.Find(event.to)) {
    Destroy(*files_.Take(event.to).second,
            {&kClobbered, absl::StrCat("pid ", event.pid, " renamed ", name, " over ", event.to),
             event.to, event.pid});
  }
  if (files_.Find(event.path) == nullptr) return;
  const std::shared_ptr<FileBook> file = files_.Take(event.path).second;
  if (event.kind == EventKind::kRename) {
    file->path = event.to;
    files_.Use(event.to) = file;
  } else if (event.kind == EventKind::kTruncate) {
    Destroy(*file, {&kClobbered, absl::StrCat("pid ", event.pid, " emptied ", name), event.path,
                    event.pid});
  } else if (event.removed) {
    Destroy(*file, {&kFileRemoved, name + " was removed", event.path});
  } else if (event.kind == EventKind::kHandOver || file->deposit->destroyed) {
    return;
  } else if (event.size != file->size) {
    Report(kChangedOnFile, file->last_writer,
           absl::StrCat(name, " went from ", file->size, " to ", Plural(event.size, "byte"),
                        " after pid ", file->last_writer, " wrote"),
           event.path);
  } else if (event.after) {
    CompareWithLastWrite(*file, *event.after, 0);
  }
}

void Ledger::Books::Destroy(FileBook& file, const Fate& fate) {
  Deposit& deposit = *file.deposit;
  if (deposit.destroyed) return;
  deposit.destroyed = fate;
  for (auto& [binary, earnings] : std::exchange(deposit.settled, {})) {
    binary->reached_on_file = Excess(binary->reached_on_file, earnings.counts);
    Lose(*binary, std::move(earnings), fate);
  }
}

}  // namespace profvet::audit
