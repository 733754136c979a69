#include "runtime/core/tally.h"

#include <pthread.h>
#include <time.h>

#include <utility>

#include "runtime/core/value_blocks.h"

namespace profvet::runtime {

namespace {

// Other threads change the live sections meanwhile. If the program has TSan, that would report
// libc's functions for reading them, so these loops are kept from becoming calls.
struct Line {
  Lane lanes[4];
};
constexpr size_t kLine = sizeof(Line);

bool LiveEquals(const char* other, View live) {
  size_t at = 0;
  for (; at + kLine <= live.size(); at += kLine) {
    const auto differences = [&](size_t lane) {
      return Load<Lane>(other + at + lane * sizeof(Lane)) ^
             Load<Lane>(&live[at + lane * sizeof(Lane)]);
    };
    const Lane any = differences(0) | differences(1) | differences(2) | differences(3);
    if ((any[0] | any[1]) != 0) return false;
  }
  while (at < live.size() && Relaxed(live[at]) == other[at]) ++at;
  return at == live.size();
}

void CopyLive(char* to, View from) {
  size_t at = 0;
  const auto copy = [&]<typename Unit>(Unit unit) {
    for (; at + sizeof unit <= from.size(); at += sizeof unit) {
      Store(to + at, Load<Unit>(&from[at]));
      asm volatile("" ::: "memory");
    }
  };
  copy(Line{});
  copy(uint64_t{});
  copy(char{});
}

}  // namespace

// Followed by the counts, and by two buffers for value data. A merge reads one and fills the
// other, so a process that is killed in the middle leaves the old one whole.
struct Tally::Pending {
  pthread_mutex_t mutex;
  uint64_t value_capacity;
  uint64_t value_size[2];  // 0 once stored.
  uint32_t current;
  uint32_t site_limit;
  pid_t founder;
  bool has_values;
  bool has_bits;

  static Pending& In(Region memory) { return *reinterpret_cast<Pending*>(memory.data()); }
  char* Values(Region memory, uint32_t buffer) const {
    return memory.data() + memory.size() - (buffer + 1) * value_capacity;
  }
};

void Tally::Start(const Module& module, ValueStore& store) {
  module_ = &module;
  store_ = &store;
}

// The flags come first, so that a small module touches one page.
Counts Tally::CountsAt(char* memory) const {
  char* counters = memory + RoundUp(NumChunks(*module_), 8);
  return {.counters = counters, .used = memory, .bitmap = counters + module_->counters.size()};
}

uint64_t Tally::CountsSize() const {
  return RoundUp(NumChunks(*module_), 8) +
         RoundUp(module_->counters.size() + module_->bitmap.size() + 1, 8);
}

const SiteCensus& Tally::Census() {
  if (!census_taken_) census_ = CountSites(*module_);
  census_taken_ = true;
  return census_;
}

uint64_t Tally::ValueRoom() { return Census().empty_size + store_->slots() * sizeof(ValuePair); }

bool Tally::ChunkChanged(uint64_t chunk) const {
  if (sections_mapped_) return false;
  const View live = ChunkOf(*module_, module_->counters.data(), chunk);
  const bool seen = !baseline_.empty() && baseline_[chunk] != 0;
  return !LiveEquals(seen ? CountsAt(baseline_.data()).counters + chunk * kChunkSize
                          : UnreachedChunk(*module_).data(),
                     live);
}

bool Tally::HasNewCounts() {
  for (uint64_t chunk = 0; chunk < NumChunks(*module_); ++chunk) {
    if (ChunkChanged(chunk)) return true;
  }
  for (size_t at = 0; !sections_mapped_ && at < module_->bitmap.size(); ++at) {
    const int old = baseline_.empty() ? 0 : CountsAt(baseline_.data()).bitmap[at];
    if (Relaxed(module_->bitmap[at]) != old) return true;
  }
  return store_->HasNewCounts();
}

bool Tally::HasPendingCounts() const {
  if (pending_.empty()) return false;
  const Counts counts = PendingCounts();
  return counts.values.has_values || Pending::In(pending_).has_bits ||
         !IsAll(View(counts.used, NumChunks(*module_)), '\0');
}

uint64_t Tally::NewCount(uint64_t index) const {
  if (sections_mapped_) return 0;
  const uint64_t offset = index * module_->counter_size();
  const bool seen = !baseline_.empty() && baseline_[offset / kChunkSize] != 0;
  const char* old =
      seen ? CountsAt(baseline_.data()).counters + offset : UnreachedChunk(*module_).data();
  if (module_->one_byte()) return module_->counters[offset] == 0 && *old != 0 ? 1 : 0;
  const auto now = Load<uint64_t>(&module_->counters[offset]);
  return now > Load<uint64_t>(old) ? now - Load<uint64_t>(old) : 0;
}

uint64_t Tally::PendingCount(uint64_t index) const {
  return pending_.empty() ? 0 : CountAt(*module_, PendingCounts(), index);
}

bool Tally::MakeBaseline() {
  if (baseline_.empty()) baseline_ = MapZeros(CountsSize());
  has_passed_on_ = !baseline_.empty();
  return has_passed_on_;
}

bool Tally::MakePending() {
  if (!pending_.empty()) return true;
  const uint32_t doubled = 2 * store_->limit();
  const uint32_t limit = doubled < format::kMaxValuesPerSite ? doubled : format::kMaxValuesPerSite;
  const uint64_t capacity = Census().empty_size + Census().sites * limit * sizeof(ValuePair);
  Region memory = MapZeros(sizeof(Pending) + CountsSize() + 2 * capacity, MAP_SHARED);
  if (memory.empty()) return false;
  Pending& pending = Pending::In(memory);
  pending.founder = getpid();
  pending.value_capacity = capacity;
  pending.site_limit = limit;
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  // Emulators may lack robust futexes.
  if (pthread_mutex_init(&pending.mutex, &attributes) != 0) Unmap(memory);
  pending_ = memory;
  return !pending_.empty();
}

pid_t Tally::FamilyFounder() const { return pending_.empty() ? 0 : Pending::In(pending_).founder; }

bool Tally::LockPending() {
  pthread_mutex_t* mutex = &Pending::In(pending_).mutex;
  int error = pthread_mutex_trylock(mutex);
  if (error == EBUSY) {
    timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    ++deadline.tv_sec;
    error = pthread_mutex_timedlock(mutex, &deadline);
  }
  if (error == EOWNERDEAD) pthread_mutex_consistent(mutex);
  pending_locked_ = error == 0 || error == EOWNERDEAD;
  return pending_locked_;
}

void Tally::UnlockPending() {
  if (std::exchange(pending_locked_, false)) pthread_mutex_unlock(&Pending::In(pending_).mutex);
}

Counts Tally::PendingCounts() const {
  Pending& pending = Pending::In(pending_);
  Counts counts = CountsAt(pending_.data() + sizeof pending);
  const uint32_t buffer = pending.current;
  counts.shared_value_size = &pending.value_size[buffer];
  counts.values.bytes = View(pending.Values(pending_, buffer), pending.value_size[buffer]);
  counts.values.has_values = pending.has_values && !counts.values.bytes.empty();
  return counts;
}

// Copies the live counters to the baseline, so that they no longer count as new.
void Tally::Rebase() {
  if (sections_mapped_) return;
  const Counts baseline = CountsAt(baseline_.data());
  const auto changed = [this](uint64_t chunk) { return ChunkChanged(chunk); };
  ForEachRun(*module_, UINT64_MAX, changed, [&](uint64_t first, uint64_t end) {
    const uint64_t offset = ChunkOffset(*module_, first);
    const View live = module_->counters.subspan(offset, ChunkOffset(*module_, end) - offset);
    // One system call costs less than a few page faults.
    if (end - first > 2) Populate(baseline.counters + offset, live.size());
    CopyLive(baseline.counters + offset, live);
    memset(baseline.used + first, 1, end - first);
    return 0;
  });
  CopyLive(const_cast<char*>(baseline.bitmap), module_->bitmap);
}

void Tally::PassOnCounters() {
  if (sections_mapped_) return;
  const Module& module = *module_;
  const Counts baseline = CountsAt(baseline_.data());
  const Counts pending = PendingCounts();
  for (uint64_t chunk = 0; chunk < NumChunks(module); ++chunk) {
    if (!ChunkChanged(chunk)) continue;
    const View live = ChunkOf(module, module.counters.data(), chunk);
    for (const Counts* counts : {&baseline, &pending}) {
      if (counts->used[chunk] != 0) continue;
      memset(counts->counters + chunk * kChunkSize, module.unreached(), live.size());
      __atomic_store_n(&counts->used[chunk], 1, __ATOMIC_RELEASE);
    }
    char* old = baseline.counters + chunk * kChunkSize;
    char* sum = pending.counters + chunk * kChunkSize;
    // Each live counter is read once. Racing increments can make one fall.
    for (size_t at = 0; module.one_byte() && at < live.size(); ++at) {
      const char now = Relaxed(live[at]);
      sum[at] &= static_cast<char>(now | ~old[at]);
      old[at] = now;
    }
    for (size_t at = 0; !module.one_byte() && at < live.size(); at += 8) {
      const uint64_t now = Relaxed(*reinterpret_cast<const uint64_t*>(&live[at]));
      const auto before = Load<uint64_t>(old + at);
      if (now <= before) continue;
      Store(sum + at, AddCounts(Load<uint64_t>(sum + at), now - before));
      Store(old + at, now);
    }
  }
  // Setting a bit twice does no harm, so every write carries all of them.
  for (size_t at = 0; at < module.bitmap.size(); ++at) {
    const char now = Relaxed(module.bitmap[at]);
    if (now != baseline.bitmap[at]) Pending::In(pending_).has_bits = true;
    const_cast<char*>(baseline.bitmap)[at] = now;
    const_cast<char*>(pending.bitmap)[at] |= now;
  }
}

void Tally::PassOnValues(ValueData values) {
  const ValueData old = PendingCounts().values;
  if (!values.has_values && !old.bytes.empty()) return;
  Pending& pending = Pending::In(pending_);
  const uint32_t other = 1 - pending.current;
  pending.value_size[other] = MergeValueData(*module_, old.bytes, values.bytes, nullptr,
                                             pending.site_limit, pending.Values(pending_, other));
  pending.has_values = old.has_values || values.has_values;
  __atomic_store_n(&pending.current, other, __ATOMIC_RELEASE);
}

Tally::WriteMode Tally::PrepareMode(bool may_clear) {
  if (has_passed_on_ || !pending_.empty()) {
    if (!MakeBaseline() || !MakePending()) return WriteMode::kNone;
    if (LockPending()) return WriteMode::kFromPending;
    // The process that has the lock is writing the family's counts, so this one need not wait.
    LeaveFamily();
    return MakePending() && LockPending() ? WriteMode::kFromPending : WriteMode::kNone;
  }
  if (may_clear && !sections_mapped_) return WriteMode::kFromLive;
  if (MakeBaseline()) return WriteMode::kFromBaseline;
  // Without memory for a baseline, clearing is the only way.
  return sections_mapped_ ? WriteMode::kNone : WriteMode::kFromLive;
}

void Tally::SetWriting(WriteMode mode, const Counts& counts) {
  progress_ = {};
  writing_ = counts;
  writing_.progress = &progress_;
  mode_ = mode;
}

bool Tally::BeginWrite(Region value_room, char* flags) {
  const WriteMode mode = PrepareMode(flags != nullptr);
  if (mode == WriteMode::kNone) return false;
  const ValueData values = ReadSites(*module_, Census(), Reading::kTakeNew, value_room);
  if (mode == WriteMode::kFromLive) {
    for (uint64_t chunk = 0; flags != nullptr && chunk < NumChunks(*module_); ++chunk) {
      flags[chunk] = ChunkChanged(chunk) ? 1 : 0;
    }
    SetWriting(mode, {module_->counters.data(), flags, module_->bitmap.data(), values});
  } else if (mode == WriteMode::kFromBaseline) {
    Rebase();
    Counts counts = CountsAt(baseline_.data());
    counts.values = values;
    SetWriting(mode, counts);
  } else {
    PassOnCounters();
    PassOnValues(values);
    SetWriting(mode, PendingCounts());
  }
  return true;
}

bool Tally::BeginWriteOfPending(Region value_room) {
  if (pending_.empty() || !LockPending()) return false;
  // A profile needs a block for each record with sites. The room holds those, and no values.
  PassOnValues(ReadSites(*module_, Census(), Reading::kTakeNew, value_room));
  SetWriting(WriteMode::kFromPending, PendingCounts());
  return true;
}

void Tally::EndWrite(bool stored) {
  const WriteMode mode = std::exchange(mode_, WriteMode::kNone);
  if (mode == WriteMode::kFromLive) {
    ClearSections(stored ? NumChunks(*module_) : progress_.chunks, writing_.used);
  } else if (mode == WriteMode::kFromBaseline && !stored && MakePending()) {
    Copy(pending_.data() + sizeof(Pending), baseline_);
    Pending::In(pending_).has_bits = true;
    memset(PendingCounts().used, 0, progress_.chunks);
    if (!progress_.values) PassOnValues(writing_.values);
  } else if (mode == WriteMode::kFromPending && stored) {
    memset(writing_.used, 0, NumChunks(*module_));
    writing_.ValuesStored();
    Pending::In(pending_).has_bits = false;
  }
  UnlockPending();
}

void Tally::BeforeFork() {
  if (!HasNewCounts()) return;
  // If any of this fails, the counts stay with the parent.
  Scratch values(ValueRoom());
  if (!values.ok() || !MakeBaseline() || !MakePending() || !LockPending()) return;
  PassOnCounters();
  PassOnValues(ReadSites(*module_, Census(), Reading::kTakeNew, values.region()));
  UnlockPending();
}

void Tally::AfterForkInChild() {
  // A write that another thread had begun goes on in the parent alone.
  mode_ = WriteMode::kNone;
  pending_locked_ = false;
  // Whatever was counted since BeforeFork is the parent's.
  if (!HasNewCounts()) return;
  Scratch values(ValueRoom());
  if (!values.ok() || !MakeBaseline()) return Reset();
  Rebase();
  ReadSites(*module_, Census(), Reading::kTakeNew, values.region());
}

// The first `chunks` of the counters, and with the last of them the bitmap.
void Tally::ClearSections(uint64_t chunks, const char* flags) {
  if (sections_mapped_) return;
  for (uint64_t chunk = 0; chunk < chunks; ++chunk) {
    const Region live = ChunkOf(*module_, module_->counters.data(), chunk);
    // Pages that were never touched stay that way.
    const View unreached = UnreachedChunk(*module_).first(live.size());
    if (flags != nullptr ? flags[chunk] != 0 : !LiveEquals(unreached.data(), live)) {
      CopyLive(live.data(), unreached);
    }
  }
  if (chunks < NumChunks(*module_)) return;
  for (char& byte : module_->bitmap) __atomic_store_n(&byte, 0, __ATOMIC_RELAXED);
}

void Tally::Reset() {
  ClearSections(NumChunks(*module_), nullptr);
  store_->ResetCounts();
  LeaveFamily();
  if (!std::exchange(has_passed_on_, false)) return;
  // The baseline keeps its pages, which a program that resets and writes in turn will need again.
  const Counts baseline = CountsAt(baseline_.data());
  memset(baseline.used, 0, NumChunks(*module_));
  memset(const_cast<char*>(baseline.bitmap), 0, module_->bitmap.size());
}

void Tally::Release() {
  has_passed_on_ = false;
  Unmap(baseline_);
  Unmap(pending_);
}

}  // namespace profvet::runtime
