#include "audit/trace/address_space.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "absl/strings/escaping.h"
#include "audit/ledger/wording.h"
#include "audit/trace/processor.h"
#include "audit/trace/profile_files.h"
#include "base/threshold.h"

namespace profvet::audit {
namespace {

std::optional<uint64_t> LoadBias(const Image& image, const CodeMapping& mapping) {
  const uint64_t page = getpagesize();
  for (const program::Segment& segment : image.segments) {
    if (segment.executable && segment.offset / page * page == mapping.offset) {
      return mapping.start - segment.address / page * page;
    }
  }
  return std::nullopt;
}

events::Load LoadEventOf(const LoadedImage& module, Pid parent) {
  const CounterMap& map = module.map();
  return {parent,
          map.path,
          map.num_counters(),
          map.flags() >> 32,
          absl::BytesToHexString(map.build_id),
          module.pattern,
          module.image->stripped};
}

struct ChangeSeen {
  Counts part;  // Of the change's amount.
  // Something else has counted in the same counters, and may account for all of their gain.
  bool is_doubtful = false;
};

ChangeSeen FindChange(const CounterChange& change, const Counts& memory) {
  const Counts gained = Excess(memory, change.base);
  ChangeSeen seen;
  for (const Count& count : change.amount) {
    const uint64_t gain = ValueAt(gained, count.index);
    if (gain >= count.value) seen.part.push_back(count);
    seen.is_doubtful |= gain > count.value;
  }
  return seen;
}

}  // namespace

std::shared_ptr<AddressSpace> AddressSpace::ForkedInto(Tid child) const {
  auto copy = std::make_shared<AddressSpace>(child, images_, sink_);
  copy->other_code_ = other_code_;
  copy->locked_out_ = locked_out_;
  copy->inherited_write_ = inherited_write_;
  for (const auto& module : modules_)
    copy->modules_.push_back(std::make_shared<LoadedImage>(*module));
  for (const auto& module : copy->Audited()) {
    if (const auto path = std::exchange(module->write_under_way, {}).lock())
      copy->inherited_write_ = *path;
    module->spare_look = {};
    copy->Settle(child, *module);
    ReadMappedCounts(*module);
    Look look = copy->TryToLookAt(child, *module);
    const bool seen = look.memory.has_value();
    copy->Emit(module->id(), events::Inherit{LoadEventOf(*module, owner_), std::move(look)});
    if (seen) continue;
    copy->EmitUnobserved(*module, "its counters could not be read at the fork");
    module->is_opaque = true;  // What it has inherited cannot be told from what it earns.
  }
  return copy;
}

std::vector<std::shared_ptr<LoadedImage>> AddressSpace::Audited() const {
  std::vector<std::shared_ptr<LoadedImage>> audited;
  std::ranges::copy_if(modules_, std::back_inserter(audited), &LoadedImage::IsAudited);
  return audited;
}

bool AddressSpace::SeesExit() const {
  return std::ranges::any_of(modules_, [](const auto& module) {
    return module->armed &&
           std::ranges::count(module->image->hooks, Hook::Kind::kExit, &Hook::kind) != 0;
  });
}

void AddressSpace::Rescan(Tid tid) {
  const std::string maps = ReadProcFile(tid, "maps");
  if (maps.empty()) return EmitUnobserved("its memory may not be read");
  std::vector<std::shared_ptr<LoadedImage>> earlier = modules_;
  std::vector<std::shared_ptr<LoadedImage>> present, arrived;
  const auto earlier_code = std::exchange(other_code_, {});
  for (const CodeMapping& mapping : CodeMappings(maps)) {
    const auto is_mapped_here = [&](const auto& module) {
      return module->file == mapping.file && LoadBias(*module->image, mapping) == module->bias;
    };
    if (std::ranges::any_of(present, is_mapped_here)) continue;  // It has several code segments.
    if (const auto known = std::ranges::find_if(earlier, is_mapped_here); known != earlier.end()) {
      present.push_back(*known);
      earlier.erase(known);
      continue;
    }
    const std::pair place(mapping.start, mapping.file);
    if (std::ranges::count(earlier_code, place) == 0) {
      const std::shared_ptr<const Image> image = images_.Find(tid, mapping);
      if (image == nullptr) {
        EmitUnobserved("cannot read " + mapping.path + ", which may be instrumented");
      } else if (const std::optional<uint64_t> bias = LoadBias(*image, mapping);
                 bias && (image->counter_map != nullptr || !image->hooks.empty())) {
        present.push_back(std::make_shared<LoadedImage>(LoadedImage{image, *bias, mapping.file}));
        arrived.push_back(present.back());
        continue;
      }
    }
    other_code_.push_back(place);
  }
  // Only now, so that every breakpoint can still be found if the audit gives up in the loop.
  modules_ = std::move(present);
  for (const auto& module : earlier) {
    if (module->IsAudited()) Emit(module->id(), events::Unload());
  }
  for (const auto& module : arrived) Admit(tid, *module);
  ArmAll(tid);
}

void AddressSpace::ArmAll(Tid tid) {
  if (locked_out_ || lock_outs_under_way_ != 0) return;
  // Only the dynamic linker is worth stopping in until something instrumented is loaded.
  const bool audited = !Audited().empty();
  for (const auto& module : modules_) {
    if (module->armed || module->code_differs) continue;
    if (!audited && module->image->loader_state == 0) continue;
    module->armed = true;
    module->code_differs = !std::ranges::all_of(module->image->hooks, [&](const Hook& hook) {
      return hook.IsTemporary() || Plant(tid, module->bias + hook.address, hook);
    });
    if (!module->code_differs) continue;
    Disarm(tid, *module);
    if (!ReadRegisters(tid)) continue;  // The thread was killed meanwhile.
    EmitUnobserved("its code in memory is not that of its files, so calls into it cannot be seen");
  }
}

void AddressSpace::Disarm(Tid tid, LoadedImage& module) const {
  if (!std::exchange(module.armed, false)) return;
  for (const Hook& hook : module.image->hooks) Lift(tid, module.bias + hook.address, hook);
}

void AddressSpace::Replant(Tid tid) {
  for (const auto& module : modules_) module->armed = false;
  ArmAll(tid);
}

void AddressSpace::LiftAll(Tid tid) const {
  for (const auto& module : modules_) {
    for (const Hook& hook : module->image->hooks) Lift(tid, module->bias + hook.address, hook);
  }
}

void AddressSpace::Admit(Tid tid, LoadedImage& module) {
  const Image& image = *module.image;
  if (image.counter_map == nullptr) return;
  if (!module.IsAudited()) {
    return EmitUnobserved(BaseName(image.counter_map->path) + ": " + image.obstacle);
  }
  module.directory = ReadProcLink(tid, "cwd");
  module.pattern = EnvironmentValue(tid, "LLVM_PROFILE_FILE");
  module.pattern_from_environment = !module.pattern.empty();
  if (module.pattern.empty() && image.compiled_pattern != 0) {
    module.pattern = ReadString(tid, module.bias + image.compiled_pattern);
  }
  Emit(module.id(), LoadEventOf(module, 0));
}

void AddressSpace::OnLoaderChange(Tid tid, const LoadedImage& loader) {
  r_debug state{};
  if (loader.image->loader_state != 0) {
    Read(tid, loader.bias + loader.image->loader_state, reinterpret_cast<char*>(&state),
         sizeof state);
  }
  if (state.r_state == r_debug::RT_DELETE) SnapshotAll(tid);
  if (state.r_state == r_debug::RT_CONSISTENT) Rescan(tid);
}

void AddressSpace::OnRuntimeCall(Tid tid, LoadedImage& module, Hook::Kind kind,
                                 uint64_t argument) const {
  if (kind == Hook::Kind::kDump || kind == Hook::Kind::kSetDumped) {
    module.dumped = true;
    Emit(module.id(), events::Dump{LookAt(tid, module)});
  } else if (kind == Hook::Kind::kSetName) {
    module.pattern = ReadString(tid, argument);
    module.directory = ReadProcLink(tid, "cwd");
    module.renamed = true;
    Emit(module.id(), events::SetName{module.pattern});
  } else if (kind == Hook::Kind::kOwnOutput) {
    EmitUnobserved(module, "it writes its profile to a buffer or a file of its own");
  }
}

bool AddressSpace::BeginReset(Tid tid, LoadedImage& module) const {
  module.dumped = false;
  if (!module.write_under_way.expired()) EmitOverlap(module);
  Settle(tid, module);
  const Look look = LookAt(tid, module);
  Emit(module.id(), events::Reset{look});
  if (module.mapping != nullptr) return true;  // The counters that it clears are not in use.
  module.is_opaque = false;
  Counts to_clear = Sum(look.memory.value_or(Counts()), std::exchange(module.unearned, {}));
  const std::vector<Hook>& hooks = module.image->hooks;
  const auto end = std::ranges::find(hooks, Hook::Kind::kResetDone, &Hook::kind);
  if (end == hooks.end() || !module.armed) return false;
  module.change = {.amount = std::move(to_clear)};
  // This fails if the thread has just been killed. Its last look then finds the counts uncleared.
  module.change->interrupted = !Plant(tid, module.bias + end->address, *end);
  return true;
}

void AddressSpace::Settle(Tid tid, LoadedImage& module) const {
  const std::optional<CounterChange> change = std::exchange(module.change, std::nullopt);
  if (!change) return;
  const ChangeSeen seen = FindChange(*change, TryToLookAt(tid, module).memory.value_or(Counts()));
  if (change->interrupted || (seen.is_doubtful && seen.part != change->amount)) EmitDoubt(module);
  module.unearned = Sum(module.unearned, seen.part);
}

void AddressSpace::EmitDoubt(const LoadedImage& module) const {
  EmitUnobserved(BaseName(module.map().path) +
                 " was cut short in a reset or a merge, which hides what was counted meanwhile");
}

void AddressSpace::EmitOverlap(const LoadedImage& module) const {
  EmitUnobserved(BaseName(module.map().path) +
                 " was written or reset in the middle of another write, by a thread or a signal "
                 "handler");
}

void AddressSpace::BeforePossibleLockOut(Tid tid) {
  if (lock_outs_under_way_++ != 0 || locked_out_) return;
  memory_file_ = OpenToInspect(ProcPath(tid, "mem"), O_RDONLY);
  for (const auto& module : modules_) Disarm(tid, *module);
}

void AddressSpace::AfterPossibleLockOut(Tid tid) {
  --lock_outs_under_way_;
  if (locked_out_) return;
  locked_out_ = ReadProcLink(tid, "exe").empty();
  if (!locked_out_) {
    if (lock_outs_under_way_ == 0) memory_file_ = Descriptor();
    return ArmAll(tid);
  }
  // Even a process with no instrumented module may now load one unseen.
  EmitUnobserved(
      "it changed its credentials, and without CAP_SYS_PTRACE cannot be followed closely");
}

std::optional<AddressSpace::Breakpoint> AddressSpace::BreakpointAt(uint64_t address) const {
  for (const auto& module : modules_) {
    for (const Hook& hook : module->image->hooks) {
      if (module->bias + hook.address == address) return Breakpoint{module, &hook};
    }
  }
  return std::nullopt;
}

void AddressSpace::Rearm(Tid tid, uint64_t address) const {
  const std::optional<Breakpoint> breakpoint = BreakpointAt(address);
  if (breakpoint && breakpoint->module->armed) Plant(tid, address, *breakpoint->hook);
}

bool AddressSpace::StopAtClose(Tid tid, bool stop) const {
  bool done = false;
  for (const auto& module : modules_) {
    for (const Hook& hook : module->image->hooks) {
      if (hook.kind != Hook::Kind::kClose || !module->armed) continue;
      done |= (stop ? Plant : Lift)(tid, module->bias + hook.address, hook);
    }
  }
  return done;
}

bool AddressSpace::Read(Tid tid, uint64_t address, char* into, size_t size) const {
  const iovec local{into, size};
  const iovec remote{reinterpret_cast<void*>(address), size};
  ssize_t got = memory_file_.valid() ? pread(memory_file_.get(), into, size, address)
                                     : process_vm_readv(tid, &local, 1, &remote, 1, 0);
  if (got < 0 && (errno == EPERM || errno == ENOSYS)) {
    // Some containers forbid that call.
    got = pread(OpenToInspect(ProcPath(tid, "mem"), O_RDONLY).get(), into, size, address);
  }
  return got == static_cast<ssize_t>(size);
}

std::string AddressSpace::ReadString(Tid tid, uint64_t address) const {
  std::string text;
  char piece[256];
  while (text.size() < PATH_MAX) {
    // Aligned pieces never reach into a page that the string does not.
    const size_t size = sizeof piece - (address + text.size()) % sizeof piece;
    if (!Read(tid, address + text.size(), piece, size)) break;
    const size_t length = strnlen(piece, size);
    text.append(piece, length);
    if (length < size) break;
  }
  return text;
}

Look AddressSpace::LookAt(Tid tid, const LoadedImage& module) const {
  Look look = TryToLookAt(tid, module);
  if (!look.memory && !module.is_opaque) EmitUnobserved(module, "its counters could not be read");
  return look;
}

Look AddressSpace::TryToLookAt(Tid tid, const LoadedImage& module) const {
  Look look;
  const CounterMap& map = module.map();
  char* bytes = ScratchSpace(std::max(map.counters.size, map.bitmaps.size));
  if (!module.is_opaque && Read(tid, module.id(), bytes, map.counters.size)) {
    look.memory = map.CountsOf({bytes, map.counters.size});
    if (!module.unearned.empty()) look.memory = Excess(*look.memory, module.unearned);
    if (module.change) {
      const ChangeSeen seen = FindChange(*module.change, *look.memory);
      if (module.change->interrupted || seen.is_doubtful) EmitDoubt(module);
      look.memory = Excess(*look.memory, seen.part);
    }
    if (map.bitmaps.size != 0 &&
        Read(tid, module.bias + map.bitmaps.address, bytes, map.bitmaps.size)) {
      look.bitmap = CountsOfBitmap({bytes, map.bitmaps.size});
    }
  }
  return look;
}

void AddressSpace::ReadMappedCounts(const LoadedImage& module) const {
  if (module.mapping == nullptr) return;
  const CounterMapping& mapping = *module.mapping;
  const Descriptor again =
      mapping.file.valid() ? Descriptor() : OpenToInspect(mapping.path, O_RDONLY);
  const int fd = mapping.file.valid() ? mapping.file.get() : again.get();
  const size_t size = module.map().counters.size;
  char* bytes = ScratchSpace(size);
  struct stat status = {};
  if (fstat(fd, &status) != 0 || FileId::Of(status) != mapping.id ||
      pread(fd, bytes, size, module.mapping->offset) != static_cast<ssize_t>(size)) {
    return EmitUnobserved(module, "its mapped file can no longer be read");
  }
  Emit(module.id(), events::MappedCounts{module.map().CountsOf({bytes, size}),
                                         status.st_nlink == 0 && !IsCollected(mapping.path)});
}

void AddressSpace::SnapshotAll(Tid tid) const {
  for (const auto& module : Audited()) {
    ReadMappedCounts(*module);
    Look look = LookAt(tid, *module);
    if (look.memory) Emit(module->id(), events::Snapshot{std::move(look)});
  }
}

void AddressSpace::KeepSpareLooks(Tid tid) const {
  uint64_t room = 16 << 10;  // Reading this much costs less than the stop does.
  for (const auto& module : Audited()) {
    const uint64_t cost = module->map().counters.size + 2048;
    const bool is_taken = tid != 0 && cost <= room && !module->change;
    module->spare_look = is_taken ? TryToLookAt(tid, *module) : Look();
    if (is_taken) room -= cost;
  }
}

void AddressSpace::EmitSpareLooks() const {
  for (const auto& module : Audited()) {
    ReadMappedCounts(*module);
    if (module->spare_look.memory) Emit(module->id(), events::Snapshot{module->spare_look});
  }
}

// This runs at every write, so it compares the few fields in place, and decodes no record.
std::optional<format::RawRecord> AddressSpace::FirstChangedRecord(Tid tid,
                                                                  const LoadedImage& module) const {
  const CounterMap& map = module.map();
  if (map.functions.empty()) return std::nullopt;
  const format::RawRecordCodec codec(map.raw_version(), map.pointer_size, map.order);
  const format::RawRecordFields& fields = codec.fields();
  const size_t piece = Threshold(2048) * fields.stride;
  char* const live = ScratchSpace(piece);
  for (size_t start = 0; start < map.record_bytes.size(); start += piece) {
    const size_t size = std::min(piece, map.record_bytes.size() - start);
    if (!Read(tid, module.bias + map.records.address + start, live, size)) break;
    const char* const linked = map.record_bytes.data() + start;
    for (size_t at = 0; at < size; at += fields.stride) {
      const auto differs = [&](size_t field) {
        return Load<uint64_t>(live + at + field) != Load<uint64_t>(linked + at + field);
      };
      if (differs(0) || differs(8) || (codec.relative() && differs(fields.counter_ptr)) ||
          Load<uint32_t>(live + at + fields.num_counters) !=
              Load<uint32_t>(linked + at + fields.num_counters)) {
        return codec.Decode(map.record_bytes, (start + at) / fields.stride);
      }
    }
  }
  return std::nullopt;
}

void AddressSpace::InspectForDamage(Tid tid, LoadedImage& module) const {
  if (module.damage_reported) return;
  const CounterMap& map = module.map();
  events::Damage event;
  // Nodes are handed out in order, so they have run out once the last one has a count.
  constexpr uint64_t kNodeSize = 24;
  const uint64_t nodes = map.value_nodes.size / kNodeSize;
  char last_node[kNodeSize] = {};
  if (const std::optional<format::RawRecord> record = FirstChangedRecord(tid, module)) {
    event = {kReasonRecords, std::string(map.NameOf({record->name_ref}).text()), record->index};
  } else if (nodes != 0 &&
             Read(tid, module.bias + map.value_nodes.address + (nodes - 1) * kNodeSize, last_node,
                  kNodeSize) &&
             Load<uint64_t>(last_node + 8) != 0) {
    event.reason = kReasonValueNodes;
  } else {
    return;
  }
  module.damage_reported = true;
  Emit(module.id(), event);
}

}  // namespace profvet::audit
