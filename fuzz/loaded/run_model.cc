// Where docs/runtime.md says that counts go, and what the runtime says and logs on the way.

#include <sys/mman.h>

#include <cstring>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fuzz/loaded/run.h"

namespace profvet::fuzz::runtime_calls {

bool Run::IsFlag(size_t cell) const {
  return cell < kFirstValue && (cell >= kFirstBit || layout().one_byte());
}

void Run::Add(const Cells& from, Cells& to) const {
  for (size_t cell = 0; cell < kCells; ++cell) {
    to[cell] = IsFlag(cell) ? to[cell] | from[cell] : to[cell] + from[cell];
  }
}

bool Run::IsRegular(const Destination& to) {
  return to.path != "/dev/null" && !fs::is_directory(to.path);
}

const Destination& Run::Target() const { return object_ ? *object_ : named_; }

bool Run::FamilyHasCounts() const { return family_ != nullptr && *family_ != Cells{}; }

void Run::LeaveToFamily() {
  if (family_ == nullptr) {
    family_ = reinterpret_cast<Cells*>(runtime::MapZeros(sizeof(Cells), MAP_SHARED).data());
    founder_ = getpid();
  }
  Add(std::exchange(unwritten_, {}), *family_);
}

format::WriteOutcome Run::StoreIn(const Destination& to, const Cells& cells, bool maps) {
  const std::string logged = to.name.empty() || setting_.sandbox ? to.name : to.path;
  Log(events::Open{logged, {CountersOf(cells)}});
  events::Write write{.path = logged};
  ProfileFile& file = disk_[to.path];
  const bool continues = !maps && last_ && last_->name == to.name;
  if (fs::is_directory(to.path)) {
    write.outcome = format::WriteOutcome::kOpenFailed;
    write.error = EISDIR;
  } else if (to.is_pool &&
             (file.is_junk || (layout().temporal() && file.profiles > 0 && !continues))) {
    write.outcome = format::WriteOutcome::kRefused;
  } else {
    write.effect = maps ? format::WriteEffect::kMapped : format::WriteEffect::kCleared;
    write.appended = !IsRegular(to) || (to.name.empty() && !to.is_pool && mapped_.empty() && !maps);
    const bool merges = file.profiles > 0 && (to.is_pool || (continues && !write.appended));
    // Among several profiles, the model does not know which has what, nor whether one can grow.
    if (merges && !to.is_pool && (file.profiles > 1 || last_->path != to.path)) {
      file.profiles_known = false;
    } else {
      Cells profile = merges ? file.cells : Cells{};
      write.before = CountersOf(profile);
      Add(cells, profile);
      write.after = CountersOf(profile);
      if (merges && layout().raw_version() >= 8) write.build_id = kBuildId;
    }
    if (IsRegular(to)) {
      Add(cells, file.cells);
      file.profiles += merges ? 0 : 1;
    }
    if (!write.appended) last_ = to;
    if (maps) mapped_ = to.path;
  }
  Log(write);
  return write.outcome;
}

bool Run::Deliver(const Cells& cells, bool maps) {
  const Destination& to = Target();
  format::WriteOutcome outcome = StoreIn(to, cells, maps);
  for (int spare = layout().temporal() ? 9 : 1;
       outcome == format::WriteOutcome::kRefused && !object_; ++spare) {
    const Destination beside = Beside(spare);
    const bool was_said = !maps && last_ && last_->name == beside.name;
    outcome = StoreIn(beside, cells, maps);
    if (outcome != format::WriteOutcome::kWritten || was_said) continue;
    Say("warning: left " + to.name + " alone", "this run's counts are in " + beside.name);
  }
  if (outcome == format::WriteOutcome::kWritten) return true;
  Say("error: cannot write the profile to " + (object_ ? "the program's file object" : to.name),
      object_ ? "cannot be added" : strerror(EISDIR));
  return false;
}

Destination Run::Beside(int spare) const {
  const std::string tag = spare <= 8 ? absl::StrCat(".", spare) : absl::StrCat(".pid", getpid());
  const auto tagged = [&](std::string name) {
    return name.insert(name.size() - (name.ends_with(".profraw") ? 8 : 0), tag);
  };
  return spare == 0 ? named_ : Destination{tagged(named_.name), tagged(named_.path), spare <= 8};
}

void Run::NoteInheritedFile() {
  if (inherited_ || family_ == nullptr || founder_ == getpid() || object_) return;
  if (named_.path != "/dev/null") inherited_ = {named_.path, named_.path, named_.is_pool};
}

void Run::ReturnFamilyCounts() {
  const std::optional<Destination> to = std::exchange(inherited_, {});
  if (!to || family_ == nullptr || setting_.sandbox) return;
  if (FamilyHasCounts() && StoreIn(*to, *family_, false) != format::WriteOutcome::kWritten) return;
  *std::exchange(family_, nullptr) = {};
}

bool Run::Write(bool maps) {
  if (Target().path == "/dev/null") family_ = nullptr;
  ReturnFamilyCounts();
  Cells all = unwritten_;
  if (family_ != nullptr) Add(*family_, all);
  failed_ = !Deliver(all, maps);
  if (failed_) LeaveToFamily();
  if (!failed_ && family_ != nullptr) *family_ = {};
  unwritten_ = {};
  return !failed_;
}

bool Run::WriteIfDue() {
  return dumped_ || (!mapped_.empty() && unwritten_ == Cells{} && !FamilyHasCounts()) ||
         Write(false);
}

void Run::Adopt(const std::string& pattern) {
  pattern_ = pattern == "%m%m" ? "default.profraw" : pattern;
  if (pattern_ != pattern) Say("warning: writing default.profraw", pattern);
  if (setting_.verbose) Say("note: ", pattern_);
  chosen_folder_ = fs::current_path();
  wants_mapping_ |= absl::StrContains(pattern, "%c");
  CheckName();
}

void Run::MapIfWanted() {
  if (wants_mapping_ && !setting_.can_map) Say("warning: %c is ignored", "");
  if (wants_mapping_ && setting_.can_map) Write(true);
}

const runtime::Module& Run::layout() const { return made_->module(); }

uint64_t Run::RefOf(size_t function) const { return made_->model().records[function].name.ref(); }

void Run::Say(const std::string& start, const std::string& end) { said_.emplace_back(start, end); }

void Run::Log(events::Payload payload) {
  log_.push_back({std::move(payload), static_cast<audit::Pid>(getpid()),
                  runtime::AddressOf(layout().counters.data())});
}

events::Load Run::LoadEvent() const {
  return {static_cast<audit::Pid>(setting_.sandbox ? 0 : getppid()), module_.path(),
          layout().num_counters(), setting_.shape.version >> 32, kBuildId};
}

audit::Counts Run::CountersOf(const Cells& cells) const {
  audit::Counts counts;
  for (size_t at = 0; at < kFunctions; ++at) {
    if (cells[at] == 0) continue;
    counts.push_back({made_->CounterIndex(at, setting_.places[at].index), cells[at]});
  }
  return counts;
}

}  // namespace profvet::fuzz::runtime_calls
