#include "audit/trace/address_space.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "audit/ledger/wording.h"

namespace profvet::audit {
namespace {

constexpr uint8_t kTrapInstruction = 0xcc;
constexpr uint64_t kPageSize = 4096;

struct CodeMapping {
  uint64_t start = 0;
  uint64_t offset = 0;
  std::string range;
  std::string path;
};

std::vector<CodeMapping> CodeMappings(const std::string& maps) {
  std::vector<CodeMapping> mappings;
  for (const Bytes line : absl::StrSplit(maps, '\n')) {
    const size_t space = line.find(' ');
    const size_t slash = line.find('/');
    if (slash == Bytes::npos || line[space + 3] != 'x') continue;
    // The numbers end at a '-' or a blank, so reading them stays inside the line.
    mappings.push_back({strtoull(line.data(), nullptr, 16),
                        strtoull(line.data() + space + 6, nullptr, 16),
                        std::string(line.substr(0, space)), std::string(line.substr(slash))});
  }
  return mappings;
}

std::optional<uint64_t> LoadBias(const Image& image, const CodeMapping& mapping) {
  for (const program::Segment& segment : image.segments) {
    if (segment.executable && segment.offset / kPageSize * kPageSize == mapping.offset) {
      return mapping.start - segment.address / kPageSize * kPageSize;
    }
  }
  return std::nullopt;
}

}  // namespace

std::shared_ptr<AddressSpace> AddressSpace::ForkedInto(Tid child) const {
  auto copy = std::make_shared<AddressSpace>(child, images_, sink_);
  copy->unreadable_ = unreadable_;
  copy->locked_out_ = locked_out_;
  for (const auto& module : modules_) copy->modules_.push_back(std::make_shared<Module>(*module));
  for (const auto& module : copy->Audited()) {
    Sample(*module);
    Event event = copy->Look(child, EventKind::kInherit, *module);
    Introduce(event, *module);
    event.parent = owner_;
    Emit(event);
    if (!event.memory) copy->EmitUnobserved(*module, "its counters could not be read at the fork");
  }
  return copy;
}

std::vector<std::shared_ptr<Module>> AddressSpace::Audited() const {
  std::vector<std::shared_ptr<Module>> audited;
  std::ranges::copy_if(modules_, std::back_inserter(audited), &Module::IsAudited);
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
  std::vector<std::shared_ptr<Module>> earlier = std::exchange(modules_, {});
  std::vector<std::shared_ptr<Module>> arrived;
  for (const CodeMapping& mapping : CodeMappings(maps)) {
    // By address, since the file may have been replaced on disk since it was loaded.
    const auto known = std::ranges::find_if(earlier, [&](const auto& module) {
      return LoadBias(*module->image, mapping) == module->bias;
    });
    if (known != earlier.end()) {
      modules_.push_back(*known);
      earlier.erase(known);
      continue;
    }
    const std::string path(absl::StripSuffix(mapping.path, " (deleted)"));
    std::string source = path;
    if (path != mapping.path) {
      source = ProcPath(
          tid, ReadProcLink(tid, "exe") == mapping.path ? "exe" : "map_files/" + mapping.range);
    }
    const std::shared_ptr<const Image> image = images_.Find(source, path);
    if (image == nullptr) {
      // Code made at run time lives in nameless files, which are no ELF and hold no counters.
      if (access(source.c_str(), R_OK) == 0 || std::ranges::count(unreadable_, path) != 0) continue;
      unreadable_.push_back(path);
      EmitUnobserved("cannot read " + path + ", which may be instrumented");
    } else if (const std::optional<uint64_t> bias = LoadBias(*image, mapping);
               bias && (image->layout != nullptr || !image->hooks.empty())) {
      arrived.push_back(modules_.emplace_back(std::make_shared<Module>(Module{image, *bias})));
    }
  }
  for (const auto& module : earlier) {
    if (module->IsAudited()) Emit(EventAbout(EventKind::kUnload, *module));
  }
  for (const auto& module : arrived) Admit(tid, *module);

  // Only the dynamic linker is worth stopping in until something instrumented is loaded.
  const bool audited = !Audited().empty();
  for (const auto& module : modules_) {
    if (module->armed || locked_out_ || (!audited && module->image->loader_state == 0)) continue;
    module->armed = true;
    for (const Hook& hook : module->image->hooks) {
      if (hook.kind == Hook::Kind::kClose) continue;
      WriteCodeByte(tid, module->bias + hook.address, kTrapInstruction);
    }
  }
}

void AddressSpace::Admit(Tid tid, Module& module) {
  const Image& image = *module.image;
  if (image.layout == nullptr) return;
  if (!module.IsAudited()) {
    return EmitUnobserved(BaseName(image.layout->path) + ": " + image.obstacle);
  }
  module.directory = ReadProcLink(tid, "cwd");
  module.pattern = EnvironmentValue(tid, "LLVM_PROFILE_FILE");
  module.pattern_from_environment = !module.pattern.empty();
  if (module.pattern.empty() && image.compiled_pattern != 0) {
    module.pattern = ReadString(tid, module.bias + image.compiled_pattern);
  }
  Event event = EventAbout(EventKind::kLoad, module);
  Introduce(event, module);
  Emit(event);
}

void AddressSpace::Introduce(Event& event, const Module& module) const {
  const Layout& layout = *module.image->layout;
  event.path = layout.path;
  event.build_id = layout.build_id;
  event.counters = layout.counters;
  event.flags = layout.flags >> 32;
  event.pattern = module.pattern;
  event.stripped = module.image->stripped;
}

void AddressSpace::OnLoaderChange(Tid tid, const Module& loader) {
  r_debug state{};
  if (loader.image->loader_state != 0) {
    Read(tid, loader.bias + loader.image->loader_state, reinterpret_cast<char*>(&state),
         sizeof state);
  }
  if (state.r_state == r_debug::RT_DELETE) SnapshotAll(tid);
  if (state.r_state == r_debug::RT_CONSISTENT) Rescan(tid);
}

void AddressSpace::OnRuntimeCall(Tid tid, Module& module, Hook::Kind kind,
                                 uint64_t argument) const {
  if (kind == Hook::Kind::kDump || kind == Hook::Kind::kSetDumped) {
    module.dumped = true;
    Emit(Look(tid, EventKind::kDump, module));
  } else if (kind == Hook::Kind::kReset) {
    module.dumped = false;
    Emit(Look(tid, EventKind::kReset, module));
  } else if (kind == Hook::Kind::kSetName) {
    Event event = EventAbout(EventKind::kSetName, module);
    module.pattern = event.path = ReadString(tid, argument);
    module.directory = ReadProcLink(tid, "cwd");
    module.renamed = true;
    Emit(event);
  } else if (kind == Hook::Kind::kOwnOutput) {
    EmitUnobserved(module, "it writes its profile to a buffer or a file of its own");
  }
}

void AddressSpace::PrepareForLockOut(Tid tid) {
  if (std::exchange(locked_out_, true)) return;
  memory_file_ = Descriptor(open(ProcPath(tid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
  for (const auto& module : modules_) {
    if (!std::exchange(module->armed, false)) continue;
    for (const Hook& hook : module->image->hooks) {
      WriteCodeByte(tid, module->bias + hook.address, hook.original);
    }
  }
  if (Audited().empty()) return;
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
  if (breakpoint && breakpoint->module->armed) WriteCodeByte(tid, address, kTrapInstruction);
}

bool AddressSpace::StopAtClose(Tid tid, bool stop) const {
  bool done = false;
  for (const auto& module : modules_) {
    for (const Hook& hook : module->image->hooks) {
      if (hook.kind != Hook::Kind::kClose || !module->armed) continue;
      done |=
          WriteCodeByte(tid, module->bias + hook.address, stop ? kTrapInstruction : hook.original);
    }
  }
  return done;
}

bool AddressSpace::Read(Tid tid, uint64_t address, char* into, size_t size) const {
  const iovec local{into, size};
  const iovec remote{reinterpret_cast<void*>(address), size};
  const ssize_t got = memory_file_.valid() ? pread(memory_file_.get(), into, size, address)
                                           : process_vm_readv(tid, &local, 1, &remote, 1, 0);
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

Event AddressSpace::EventAbout(EventKind kind, const Module& module) const {
  return {.kind = kind, .pid = static_cast<Pid>(owner_), .module = module.id()};
}

Event AddressSpace::Look(Tid tid, EventKind kind, const Module& module) const {
  Event event = EventAbout(kind, module);
  const Image& image = *module.image;
  char* bytes = ScratchSpace(std::max(image.counters.size, image.bitmaps.size));
  if (!module.merging && Read(tid, module.id(), bytes, image.counters.size)) {
    event.memory = image.layout->CountsOf({bytes, image.counters.size});
    if (image.bitmaps.size != 0 &&
        Read(tid, module.bias + image.bitmaps.address, bytes, image.bitmaps.size)) {
      event.bitmap = CountsOfBitmap({bytes, image.bitmaps.size});
    }
  }
  return event;
}

void AddressSpace::EmitUnobserved(std::string reason) const {
  Emit({.kind = EventKind::kUnobserved,
        .pid = static_cast<Pid>(owner_),
        .reason = std::move(reason)});
}

void AddressSpace::EmitUnobserved(const Module& module, std::string reason) const {
  Event event = EventAbout(EventKind::kUnobserved, module);
  event.reason = std::move(reason);
  Emit(event);
}

void AddressSpace::Sample(const Module& module) const {
  if (module.mapping == nullptr) return;
  const int fd = module.mapping->file.get();
  const size_t size = module.image->counters.size;
  char* bytes = ScratchSpace(size);
  struct stat status = {};
  if (fstat(fd, &status) != 0 ||
      pread(fd, bytes, size, module.mapping->offset) != static_cast<ssize_t>(size)) {
    return EmitUnobserved(module, "its mapped file can no longer be read");
  }
  Event event = EventAbout(EventKind::kSample, module);
  event.after = module.image->layout->CountsOf({bytes, size});
  event.removed = status.st_nlink == 0;
  Emit(event);
}

void AddressSpace::Snapshot(Tid tid, const Module& module) const {
  Sample(module);
  if (module.merging) return;
  const Event event = Look(tid, EventKind::kSnapshot, module);
  if (!event.memory) return EmitUnobserved(module, "its counters could not be read");
  Emit(event);
}

void AddressSpace::SnapshotAll(Tid tid) const {
  for (const auto& module : Audited()) Snapshot(tid, *module);
}

std::optional<uint64_t> AddressSpace::FirstChangedRecord(Tid tid, const Module& module) const {
  const Image& image = *module.image;
  if (image.layout->functions.empty()) return std::nullopt;
  const format::RawRecordFields fields = format::RecordFieldsOf(image.layout->raw_version, 8);
  const bool relocated = !format::RawHasRelativePointers(image.layout->raw_version);
  const size_t batch = size_t{2048} * fields.stride;
  char* const live = ScratchSpace(batch);
  for (size_t start = 0; start < image.record_bytes.size(); start += batch) {
    const size_t size = std::min(batch, image.record_bytes.size() - start);
    if (!Read(tid, module.bias + image.records.address + start, live, size)) break;
    const char* const linked = image.record_bytes.data() + start;
    for (size_t at = 0; at < size; at += fields.stride) {
      const auto differs = [&](size_t field) {
        return Load<uint64_t>(live + at + field) != Load<uint64_t>(linked + at + field);
      };
      if (differs(0) || differs(8) || (!relocated && differs(fields.counter_ptr)) ||
          Load<uint32_t>(live + at + fields.num_counters) !=
              Load<uint32_t>(linked + at + fields.num_counters)) {
        return (start + at) / fields.stride;
      }
    }
  }
  return std::nullopt;
}

void AddressSpace::InspectForDamage(Tid tid, Module& module) const {
  if (module.damage_reported) return;
  const Image& image = *module.image;
  Event event = EventAbout(EventKind::kDamage, module);
  // Nodes are handed out in order, so the pool is used up once the last one has a count.
  constexpr uint64_t kNodeSize = 24;
  const uint64_t nodes = image.value_nodes.size / kNodeSize;
  char last_node[kNodeSize] = {};
  if (const std::optional<uint64_t> record = FirstChangedRecord(tid, module)) {
    const size_t stride = format::RecordFieldsOf(image.layout->raw_version, 8).stride;
    const Function function{.name_ref = Load<uint64_t>(&image.record_bytes[*record * stride])};
    event.reason = kReasonRecords;
    event.index = *record;
    event.function = std::string(image.layout->NameOf(function).text());
  } else if (nodes != 0 &&
             Read(tid, module.bias + image.value_nodes.address + (nodes - 1) * kNodeSize, last_node,
                  kNodeSize) &&
             Load<uint64_t>(last_node + 8) != 0) {
    event.reason = kReasonValueNodes;
  } else {
    return;
  }
  module.damage_reported = true;
  Emit(event);
}

}  // namespace profvet::audit
