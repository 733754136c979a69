#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "fuzz/staged/stage.h"

namespace profvet::fuzz::staged {

using audit::Counts;
using audit::WriteEffect;
using audit::WriteOutcome;

enum class Stage::Mishap {
  kNone,
  kNoFolder,
  kForbidden,  // By the program's own seccomp filter.
  kTooLarge,   // For the limit on file size.
  kDiesLocked,
  kDiesMerging,
  kDiesWriting,
  kInterleaved,
  kEmptied,
  kInvents,  // The file gains a count that was not in memory.
  kUnknownFormat,
  kReset,
  kSecondWrite,
  kFork,
};

struct Stage::Writing {
  bool dies() const { return mishap >= Mishap::kDiesLocked && mishap <= Mishap::kDiesWriting; }

  Module& module;
  Place place;
  bool is_pool = false, in_thread = false;
  bool is_compatible = false;  // The runtime will merge what the pool holds.
  Mishap mishap{};
  File before;

  Values earned;  // What the tracer could see in memory at the open.
  Suspects suspects;
  bool is_skipped = false;  // A plain rewrite, whose system calls the tracer does not follow.
  bool is_refused = false, has_changed = false, has_tried = false;
  uint64_t offset = 0;  // Of its counters, if its header is on file.
  std::optional<Counts> after;
};

namespace {

// Where a file is mapped, from the module's bias.
constexpr uint64_t kFileMapping = 0x8000;

std::string Lock(uint64_t type) { return Words({type, 0, 0, 0}); }

bool HaveSameLayout(const Binary* a, const Binary& b) {
  return a != nullptr && a->version == b.version && a->flags == b.flags &&
         a->build_id.size() == b.build_id.size() && a->Records(0) == b.Records(0) &&
         a->NumCounters() == b.NumCounters() && a->NumBitmapBytes() == b.NumBitmapBytes();
}

}  // namespace

std::optional<Counts> Stage::File::CountsFor(const Binary& reader) const {
  if (size == 0) return Counts();
  if (binary == nullptr || is_torn || values.size() != reader.NumCounters()) return std::nullopt;
  return reader.Shown(values);
}

void Stage::Write(Module& module) {
  const Binary& binary = *module.binary;
  if (module.mapped != nullptr || module.dumped) {
    if (!module.stripped()) Call(module, kWrite);  // It opens nothing.
    return;
  }
  Writing writing{module, PickPlace(true), !random_.OneIn(3), random_.OneIn(5)};
  if (const auto file = FileAt(writing.place.name)) writing.before = *file;
  const File& before = writing.before;
  if (!MappersOf(writing.place.name).empty()) return;
  if (writing.is_pool ? module.is_opaque : before.is_torn) return;
  writing.is_compatible = writing.is_pool && HaveSameLayout(before.binary, binary) &&
                          before.is_readable &&
                          before.size == binary.Profile(module.memory, 0).bytes.size();
  writing.is_refused = writing.is_pool && before.size != 0 && !writing.is_compatible;
  writing.mishap = PickMishap(writing);
  writing.is_skipped = writing.is_pool && !module.stripped() && !writing.in_thread &&
                       !binary.has_sites() && writing.mishap != Mishap::kTooLarge &&
                       file_size_.rlim_cur == RLIM_INFINITY && before.size != 0 &&
                       before.CountsFor(binary) &&
                       before.binary->Names().size() == binary.Names().size();
  if (writing.is_skipped && writing.is_refused) {
    // If the write would have changed nothing, its refusal leaves no trace.
    const auto is_news = [&](audit::Count it) {
      return !binary.one_byte() || before.values[it.index] == 0;
    };
    if (std::ranges::none_of(binary.Shown(module.Earned()), is_news)) return;
  }
  writing.in_thread ? script_.InThread([&] { Play(writing); }) : Play(writing);
}

// As a signal handler might.
void Stage::WriteWithin(const Writing& outer) {
  Writing writing{outer.module, PickPlace(true)};
  if (outer.module.dumped || FileAt(writing.place.name) != nullptr) return;
  ++fd_;
  Play(writing);
  --fd_;
}

Stage::Mishap Stage::PickMishap(const Writing& writing) {
  using enum Mishap;
  const bool is_seen = !writing.module.stripped();
  std::vector<Mishap> mishaps = {kNoFolder};
  if (is_seen && process().has_filter) mishaps.push_back(kForbidden);
  if (!writing.is_refused) mishaps.insert(mishaps.end(), {kTooLarge, kTooLarge, kInvents});
  if (is_seen && writing.before.size == 0) mishaps.push_back(kUnknownFormat);
  if (!writing.is_pool) mishaps.push_back(kEmptied);
  if (!writing.is_pool && !writing.module.binary->correlated()) mishaps.push_back(kInterleaved);
  if (!writing.in_thread && !writing.is_pool && is_seen)
    mishaps.insert(mishaps.end(), {kReset, kSecondWrite, kFork});
  if (!writing.in_thread && !writing.is_refused && MayDie()) {
    mishaps.insert(mishaps.end(), {kDiesWriting, kDiesWriting});
    if (writing.is_pool) mishaps.push_back(kDiesLocked);
    if (writing.is_compatible && is_seen)
      mishaps.insert(mishaps.end(), {kDiesMerging, kDiesMerging});
  }
  return random_.OneIn(2) ? random_.Pick(mishaps) : kNone;
}

void Stage::Play(Writing& writing) {
  Module& module = writing.module;
  Place& place = writing.place;
  writing.earned = module.is_opaque ? Values(module.memory.size()) : module.Earned();
  if (!module.stripped() && !writing.in_thread && random_.OneIn(10)) {
    Call(module, kDump);
    Expect(events::Dump{Look(module)}, &module);
    module.dumped = true;
  }
  if (!module.stripped()) Call(module, kWrite);
  const int error = writing.mishap == Mishap::kNoFolder    ? ENOENT
                    : writing.mishap == Mishap::kForbidden ? EPERM
                                                           : 0;
  if (error == ENOENT) {
    place = {.folder = Reach("/missing"), .leaf = place.leaf};
    place.name = (place.folder[0] == '/' ? "" : root_ + process().folder + "/") + place.spelled();
  }
  // The tracer looks at the limit when the pool is locked.
  const bool has_limit = writing.mishap == Mishap::kTooLarge;
  if (has_limit) LimitFileSize(1 << 30);
  writing.suspects = Open(place, writing.is_pool ? O_RDWR : O_WRONLY | O_APPEND,
                          module.stripped() ? nullptr : &module, error);
  if (error != 0) {
    if (!writing.suspects.is_profile) return;
    return Expect(events::Write{.path = NameBeforeOpen(place),
                                .outcome = WriteOutcome::kOpenFailed,
                                .appended = !writing.is_pool,
                                .error = static_cast<uint64_t>(error)},
                  writing.suspects.modules.size() == 1 ? &module : nullptr);
  }
  if (writing.is_pool) script_.System(SYS_fcntl, {fd_, F_SETLKW, Lock(F_WRLCK)});
  // Signal handlers can make any number of calls.
  const bool is_certain = !module.stripped() || (writing.is_pool && writing.suspects.is_profile);
  for (int left = !random_.OneIn(16) ? 0 : is_certain ? 70 : 30; left > 0; --left) {
    script_.System(SYS_getuid, {});
  }
  // A traced thread stops even for a signal that it ignores.
  if (!writing.in_thread && !writing.dies() && writing.mishap != Mishap::kReset &&
      random_.OneIn(6)) {
    script_.Raise(random_.Pick({SIGWINCH, SIGCONT}));
  }
  if (writing.is_skipped) Follow(place.name, module.binary);
  if (!writing.is_pool || Merge(writing)) Send(writing);
  if (writing.dies()) {
    Die();
  } else {
    if (writing.is_pool && random_.OneIn(2)) {
      script_.System(SYS_fcntl, {fd_, random_.Pick<uint64_t>({F_SETLK, F_SETLKW}), Lock(F_UNLCK)});
    }
    script_.Call(Script::kClose);
    script_.System(SYS_close, {fd_});
  }
  if (has_limit) LimitFileSize(RLIM_INFINITY);
  if (writing.mishap != Mishap::kUnknownFormat) return ExpectWrite(writing);
  Expect(events::Unobserved{"cannot read back " + place.name}, &module);
  module.is_opaque |= writing.is_pool;
}

// False if the runtime goes no further.
bool Stage::Merge(Writing& writing) {
  Module& module = writing.module;
  const File& before = writing.before;
  if (writing.mishap == Mishap::kDiesLocked) return false;
  if (before.size == 0) return true;
  const uint64_t address = module.bias + kFileMapping;
  script_.System(SYS_mmap, {address, 4096, PROT_READ, MAP_SHARED | MAP_FIXED, fd_}, address);
  if (writing.is_compatible) {
    for (size_t i = 0; i < module.memory.size(); ++i) {
      const bool is_full = module.binary->one_byte() && module.memory[i] != 0;
      module.memory[i] += is_full ? 0 : before.values[i];
      module.merged[i] += is_full ? 0 : before.values[i];
    }
    script_.Store(module.id(), module.binary->CounterBytes(module.memory));
    if (writing.mishap == Mishap::kDiesMerging) {
      module.is_cut_short = !writing.is_skipped && !before.CountsFor(*module.binary)->empty();
      return false;
    }
    // Older releases empty the file.
    File& file = *FileAt(writing.place.name);
    if (random_.OneIn(2)) file = {};
    script_.System(SYS_ftruncate, {fd_, file.size});
    writing.has_changed = true;
  }
  script_.System(SYS_munmap, {address, 4096});
  return writing.is_compatible;
}

void Stage::LimitFileSize(uint64_t size) {
  const uint64_t soft = std::min<uint64_t>(size, file_size_.rlim_cur);
  script_.System(SYS_setrlimit, {RLIMIT_FSIZE, Words({soft, file_size_.rlim_max})});
}

void Stage::SendBytes(Bytes bytes) {
  const uint64_t at = script_.Constant(bytes), size = bytes.size();
  const uint64_t first = std::min<uint64_t>(size, random_.Pick({152, 153, 4096}));
  if (random_.OneIn(3)) {
    return script_.System(SYS_writev, {fd_, Words({at, first, at + first, size - first}), 2}, size);
  }
  script_.System(SYS_write, {fd_, at, first}, first);
  if (first < size) script_.System(SYS_write, {fd_, at + first, size - first}, size - first);
}

void Stage::Send(Writing& writing) {
  Module& module = writing.module;
  const Binary& binary = *module.binary;
  const Mishap mishap = writing.mishap;
  File& file = *FileAt(writing.place.name);
  if (mishap == Mishap::kUnknownFormat) {
    file = {.size = 200, .is_readable = false};
    return SendBytes(std::string(200, 'x'));
  }
  Values values = module.memory;
  if (mishap == Mishap::kInvents) values.back() = binary.one_byte() ? 1 : values.back() + 1;
  const RawProfile profile = binary.Profile(values, module.bias);
  const uint64_t start = writing.is_pool ? 0 : file.size, size = profile.bytes.size();
  // A write that stops short does so where the file's counters are all old, all new or all lost.
  const uint64_t nearly_all = binary.correlated() && file.size > start ? 0 : profile.names_end - 1;
  uint64_t sent = size;
  if (mishap == Mishap::kTooLarge) {
    sent = random_.Pick<uint64_t>({0, 8, nearly_all});
    LimitFileSize(start + sent);
    if (sent != 0) script_.System(SYS_write, {fd_, profile.bytes, size}, sent);
    script_.System(SYS_write, {fd_, profile.bytes.substr(sent), size - sent}, -EFBIG);
  } else if (mishap == Mishap::kDiesWriting) {
    sent = random_.Pick<uint64_t>({0, nearly_all, start == 0 ? size : nearly_all});
    if (sent != 0) SendBytes(Bytes(profile.bytes).substr(0, sent));
  } else if (mishap == Mishap::kInterleaved) {
    SendBytes(Bytes(profile.bytes).substr(0, size - 1));
    script_.System(SYS_open, {writing.place.spelled(), O_WRONLY | O_APPEND}, fd_ + 1);
    script_.System(SYS_write, {fd_ + 1, std::string("x"), 1}, 1);
    script_.System(SYS_close, {fd_ + 1});
    SendBytes(Bytes(profile.bytes).substr(size - 1));
    ++sent;
  } else {
    SendBytes(profile.bytes);
  }

  writing.has_tried = sent != 0 || mishap == Mishap::kTooLarge;
  writing.has_changed |= sent != 0;
  if (writing.has_tried && !writing.suspects.is_profile)
    Expect(events::Open{writing.place.name}, &module);
  if (writing.has_tried && !writing.is_skipped)
    Follow(writing.place.name, writing.is_pool ? &binary : nullptr);
  if (start + sent > file.size) {
    file.size = start + sent;
    file.is_readable &= sent == size;
    if (start == 0) file.is_torn = sent < profile.names_end;
  }
  if (sent > 8) writing.offset = start + profile.counters_offset;
  if (sent > 8 && start == 0) std::tie(file.binary, file.values) = std::pair(&binary, values);
  writing.after = binary.Shown(values);

  if (mishap == Mishap::kEmptied) {
    script_.System(SYS_truncate, {writing.place.spelled(), 0});
    file = {};
    writing.offset = 0;
  } else if (mishap == Mishap::kReset || mishap == Mishap::kSecondWrite) {
    module.is_writing = true;
    mishap == Mishap::kReset ? Reset(module, false) : WriteWithin(writing);
    module.is_writing = false;
  } else if (mishap == Mishap::kFork) {
    Fork(0, true);
  }
}

void Stage::ExpectWrite(Writing& writing) {
  Module& module = writing.module;
  const Binary& binary = *module.binary;
  const File &before = writing.before, &file = *FileAt(writing.place.name);
  if (!writing.suspects.is_profile && !writing.has_tried) return;
  const bool is_mixed =
      writing.mishap == Mishap::kInterleaved || writing.mishap == Mishap::kEmptied;
  const bool fails = writing.mishap == Mishap::kTooLarge;
  events::Write write{.path = writing.place.name,
                      .outcome = writing.dies()       ? WriteOutcome::kInterrupted
                                 : writing.is_refused ? WriteOutcome::kRefused
                                 : fails              ? WriteOutcome::kFailed
                                 : is_mixed           ? WriteOutcome::kInterleaved
                                                      : WriteOutcome::kWritten,
                      .appended = !writing.is_pool,
                      .error = fails ? EFBIG : 0U,
                      .signal = writing.dies() ? process().end->signal : 0};
  if (!writing.has_tried && writing.suspects.modules.size() != 1) return Expect(write);
  if (!writing.has_changed && !writing.is_skipped && !(writing.is_pool && writing.has_tried)) {
    return Expect(write, &module);
  }

  write.before = writing.is_pool ? before.CountsFor(binary) : Counts();
  write.after = writing.is_pool ? file.CountsFor(binary) : writing.after;
  write.offset = writing.offset;
  write.size = file.size;
  if (writing.is_pool && before.binary != nullptr) {
    write.build_id = absl::BytesToHexString(before.binary->build_id);
  }
  if (writing.is_pool && file.binary != nullptr) {
    write.offset = file.binary->Profile(file.values, 0).counters_offset;
  }
  write.damaged = (fails || is_mixed || writing.dies()) && !file.is_readable;
  if (write.damaged || is_mixed) write.after.reset();
  NoteMisplacement(module, writing.place, write);

  if (write.after && !binary.one_byte() && !module.is_opaque) {
    const bool has_gained = std::ranges::any_of(*write.after, [&](audit::Count it) {
      return it.value > audit::ValueAt(*write.before, it.index) + writing.earned[it.index];
    });
    // The tracer must look again before it blames the file. Otherwise it may, and does if another
    // thread or a signal handler could have counted since the open, or if it did not know the
    // writer then.
    Expect(events::Snapshot{Look(module)}, &module);
    expected_.back().is_optional = !has_gained;
    if (has_gained) {
      Expect(events::Unobserved{write.path + " gained counts that the writer did not have"},
             &module);
      write.after.reset();
    }
  }
  if (writing.is_compatible && !write.before->empty() && !writing.dies() &&
      (!fails || write.after)) {
    write.effect = WriteEffect::kMerged;
    for (size_t i = 0; i < module.merged.size(); ++i) {
      module.merged[i] -= std::min(module.merged[i], before.values[i]);
    }
  }
  if (!writing.dies()) ExpectDamage(module);
  Expect(write, &module);
}

void Stage::ExpectDamage(Module& module) {
  if ((!module.changed_record && !module.lacks_nodes) ||
      std::exchange(module.damage_reported, true))
    return;
  if (!module.changed_record) return Expect(events::Damage{"value-nodes"}, &module);
  Expect(events::Damage{"records", module.binary->NameOf(*module.changed_record),
                        *module.changed_record},
         &module);
}

void Stage::NoteMisplacement(const Module& module, const Place& place, events::Write& write) {
  const std::string name = place.spelled();
  if (module.stripped() && !module.MayName(name)) return;
  const auto blame = [&](const char* reason, const std::string& expected) {
    std::string reached = std::filesystem::weakly_canonical(std::filesystem::absolute(expected));
    if (reached == root_ + "/link.profraw") reached = root_ + "/a/x.profraw";
    if (reached != place.name) std::tie(write.reason, write.expected) = std::pair(reason, expected);
  };
  const bool is_users = !module.renamed && !pattern_.empty();
  if (is_users && !module.from_environment) return blame("environment", pattern_);
  if (name[0] == '/') return;
  if (module.directory != root_ + process().folder)
    return blame("chdir", module.directory + "/" + name);
  if (is_users && module.load.pattern == pattern_ && module.directory != root_) {
    blame("start-directory", root_ + "/" + name);
  }
}

// Continuous mode starts with no call that the tracer sees.
void Stage::Map(Module& module) {
  const Binary& binary = *module.binary;
  Writing writing{
      .module = module, .place = PickPlace(true), .is_pool = true, .earned = module.memory};
  const Place& place = writing.place;
  if (module.mapped != nullptr || module.is_opaque || module.Earned() != module.memory) return;
  const RawProfile profile = binary.Profile(module.memory, module.bias, false);
  const std::shared_ptr<File> old = FileAt(place.name);
  const bool joins = old != nullptr && HaveSameLayout(old->binary, binary) && !old->is_torn &&
                     old->size <= binary.Profile(module.memory, 0).bytes.size() &&
                     !random_.OneIn(4);
  const bool empties = !joins && ((old != nullptr && old->size != 0) || random_.OneIn(2));
  if (empties && !(binary.correlated() ? MappersOf(place.name).empty() : MayEmpty(place))) return;
  writing.suspects = SuspectsOf(place.spelled(), nullptr);
  if (!writing.suspects.is_profile && !module.stripped()) return;
  const auto is_alike = [&](const Module* it) { return it->memory.size() == module.memory.size(); };
  // Only a header that the module wrote tells it from one of the same size.
  if ((joins || binary.correlated()) &&
      std::ranges::count_if(writing.suspects.modules, is_alike) > 1)
    return;

  writing.suspects = Open(place, O_RDWR | (empties ? O_TRUNC : 0));
  script_.System(SYS_fcntl, {fd_, F_SETLKW, Lock(F_WRLCK)});
  if (!writing.suspects.is_profile) Expect(events::Open{place.name}, &module);
  Follow(place.name, &binary);
  File& file = *FileAt(place.name);
  const uint64_t address = module.bias + kFileMapping;
  const bool unlocks_early = !joins && random_.OneIn(2);
  if (joins) {
    script_.System(SYS_mmap, {address, 4096, PROT_READ, MAP_SHARED | MAP_FIXED, fd_}, address);
    script_.System(SYS_munmap, {address, 4096});
  } else {
    SendBytes(profile.bytes);
    file = {profile.bytes.size(), &binary, module.memory, false, !binary.has_sites()};
  }
  if (unlocks_early) {
    script_.System(SYS_fcntl, {fd_, F_SETLKW, Lock(F_UNLCK)});
    writing.has_tried = true;
    ExpectWrite(writing);
  }
  script_.System(SYS_mmap, {address, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd_},
                 address);
  script_.System(SYS_close, {fd_});
  events::Write write{.path = place.name,
                      .effect = WriteEffect::kMapped,
                      .before = joins || unlocks_early ? binary.Shown(file.values) : Counts(),
                      .after = binary.Shown(file.values),
                      .damaged = binary.has_sites() && !file.is_readable,
                      .offset = profile.counters_offset,
                      .size = file.size,
                      .build_id = absl::BytesToHexString(file.binary->build_id)};
  NoteMisplacement(module, place, write);
  Expect(write, &module);
  module.mapped = FileAt(place.name);
  module.mapped_name = place.name;
  module.mapped_counters = address + profile.counters_offset;
}

}  // namespace profvet::fuzz::staged
