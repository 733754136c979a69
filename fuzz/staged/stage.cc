#include "fuzz/staged/stage.h"

#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "fuzz/campaign/target_folder.h"

namespace profvet::fuzz::staged {
namespace {

using absl::StrCat;

constexpr uint64_t kPage = 4096;
constexpr uint64_t kModuleSize = 0x10000;
constexpr uint64_t kNewPage = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;

std::string LeafOf(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

Values Stage::Module::Earned() const {
  Values earned = memory;
  for (size_t i = 0; i < earned.size(); ++i) earned[i] -= merged[i];
  return earned;
}

Stage::Stage(Random& random, std::string root, std::string pattern)
    : random_(random),
      root_(std::move(root)),
      pattern_(std::move(pattern)),
      binaries_(Binary::Family(random)) {
  getrlimit(RLIMIT_FSIZE, &file_size_);
  MakeFolders();
  processes_.push_back({.pattern = pattern_});
  programs_.emplace_back(root_ + "/ld-0", 0);
  Start();
  Live(random_.Between(30, 90));
  ExpectLastStates("/", true);
  for (const auto& [path, entry] : programs_) {
    MustPutFile(path, script_.ProgramStartingAt(entry));
    chmod(path.c_str(), 0700);
  }
}

void Stage::Expect(events::Payload payload, const Module* module) {
  expected_.push_back({{std::move(payload), process().pid, module != nullptr ? module->id() : 0}});
}

audit::Look Stage::Look(const Module& module) {
  if (module.is_opaque) return {};
  if (module.is_cut_short) {
    Expect(events::Unobserved{
        LeafOf(module.load.path) +
        " was cut short in a reset or a merge, which hides what was counted meanwhile"});
  }
  audit::Look look{module.binary->Shown(module.Earned())};
  if (!module.bitmap.empty()) look.bitmap.emplace();
  for (size_t i = 0; i < module.bitmap.size(); ++i) {
    if (module.bitmap[i] != 0) look.bitmap->push_back({i, module.bitmap[i]});
  }
  return look;
}

void Stage::ExpectSample(const Module& module, audit::Pid pid) {
  if (module.mapped == nullptr) return;
  const bool is_gone = !module.mapped->is_linked && !IsInInbox(module.mapped_name);
  Expect(events::MappedCounts{module.binary->Shown(module.mapped->values), is_gone}, &module);
  expected_.back().event.pid = pid;
}

void Stage::ExpectSnapshots() {
  for (const Module& module : process().modules) {
    ExpectSample(module, process().pid);
    if (!module.is_opaque) Expect(events::Snapshot{Look(module)}, &module);
  }
}

void Stage::ExpectAnyOverlap(const Module& module) {
  if (!module.is_writing) return;
  Expect(events::Unobserved{LeafOf(module.load.path) +
                            " was written or reset in the middle of another write, by a thread "
                            "or a signal handler"});
}

void Stage::Start() {
  programs_.back().second = script_.Here();
  Expect(events::Start{programs_.back().first});
  script_.System(SYS_mmap, {Script::kLoaderState, kPage, PROT_READ | PROT_WRITE, kNewPage},
                 Script::kLoaderState);
  script_.System(SYS_rt_sigprocmask,
                 {SIG_SETMASK, Words({1 << (SIGCHLD - 1) | 1 << (SIGXFSZ - 1)}), 0, 8});
  for (uint64_t fd = fd_; fd < fd_ + 2; ++fd) script_.System(SYS_close, {fd}, std::nullopt);
}

void Stage::Live(uint64_t steps) {
  for (uint64_t i = 0; i < steps && !process().end; ++i) Step();
  if (steps != 0 && !process().end && process().sandbox.empty() && random_.OneIn(6)) LockOut();
  if (!process().end && !random_.OneIn(3)) {
    script_.Call(Script::kExit);
    if (process().was_forked_in_write) {
      Expect(events::Unobserved{
          "it was forked in the middle of a write, part of which exit may repeat"});
    }
    if (!process().is_locked_out) Expect(events::Exit());
  }
  if (!process().end) Die();
  if (process().made_sandbox) {
    ExpectLastStates(kPrivate, process().sandbox == "overlay");
    std::erase_if(files_, [](const auto& entry) { return entry.first.starts_with(kPrivate); });
  }
  ExpectSnapshots();
  Expect(*process().end);
}

void Stage::Die() {
  events::End& end = process().end.emplace(events::End{.exit_unseen = process().is_locked_out});
  if (random_.OneIn(2)) {
    end.signal = SIGKILL;
    return script_.Raise(SIGKILL);
  }
  end.status = random_.Below(3);
  script_.System(SYS_exit_group, {end.status});
}

void Stage::Step() {
  std::vector<Module>& modules = process().modules;
  if (!modules.empty() && !random_.OneIn(3)) return StepIn(random_.Pick(modules));
  const auto step =
      random_.Pick<Bytes>({"load", "load", "load", "unload", "fork", "fork", "fork", "own", "own",
                           "remove", "rename", "rename", "folder", "chdir", "sandbox", "rare"});
  if (step == "load" && modules.size() < 3) Load();
  if (step == "unload" && !modules.empty()) Unload(random_.Below(modules.size()));
  if (step == "fork" && processes_.size() < 3) Fork(random_.Between(1, 14));
  if (step == "own") WriteOwnFile();
  if (step == "remove") Remove();
  if (step == "rename") Rename();
  if (step == "folder") RenameFolder();
  if (step == "chdir") ChangeFolder();
  if (step == "sandbox") EnterSandbox();
  if (step != "rare") return;
  if (random_.OneIn(2)) AddFilter();
  if (random_.OneIn(2)) {
    const uint64_t signal = random_.Pick({0, SIGHUP, SIGTERM});
    script_.System(SYS_prctl, {PR_SET_PDEATHSIG, signal});
    Expect(events::DeathSignal{signal});
  }
  // No such user is mapped, so the tracer has to get ready for a lock-out that does not come.
  if (random_.OneIn(2)) script_.System(SYS_setuid, {5}, -EINVAL);
  if (random_.OneIn(2)) Exec();
}

void Stage::Fork(uint64_t steps, bool in_write) {
  const audit::Pid parent = process().pid;
  processes_.push_back(process());
  process().pid = ++last_pid_;
  process().made_sandbox = false;
  process().was_forked_in_write = in_write;
  Expect(events::Fork{parent});
  for (Module& module : process().modules) {
    ExpectSample(module, parent);
    module.is_opaque |= process().is_locked_out;
    events::Inherit inherit{module.load, Look(module)};
    inherit.load.parent = parent;
    Expect(inherit, &module);
    if (!module.is_opaque) continue;
    Expect(events::Unobserved{"its counters could not be read at the fork"}, &module);
  }
  script_.InProcess([&] { Live(steps); });
  processes_.pop_back();
}

void Stage::Exec() {
  ExpectSnapshots();
  process().modules.clear();
  if (random_.OneIn(2)) process().pattern = random_.OneIn(2) ? "" : PickPattern(random_);
  const std::string leaf =
      StrCat(random_.Pick({"/ld-", "/ld.so.", "/libc-", "/libc.so."}), programs_.size());
  programs_.emplace_back(root_ + leaf, 0);
  script_.System(SYS_execve,
                 {Absolute(leaf), Words({script_.Constant(root_ + leaf), 0}),
                  Words({script_.Constant("LLVM_PROFILE_FILES=other"),
                         script_.Constant("LLVM_PROFILE_FILE=" + process().pattern), 0})});
  Start();
}

void Stage::AddFilter() {
  const sock_filter filter[] = {{BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
                                {BPF_JMP | BPF_JEQ | BPF_K, 0, 3, SYS_openat},
                                {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, args) + 24},
                                {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, kForbiddenMode},
                                {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | EPERM},
                                {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW}};
  const std::string program =
      Words({std::size(filter),
             script_.Constant({reinterpret_cast<const char*>(filter), sizeof filter})});
  if (random_.OneIn(2)) {
    script_.System(SYS_prctl, {PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program});
  } else {
    script_.System(SYS_seccomp, {SECCOMP_SET_MODE_FILTER, 0, program});
  }
  process().has_filter = true;
}

void Stage::LockOut() {
  for (uint64_t left = random_.Between(1, 2); left > 0; --left) {
    script_.System(SYS_prctl, {PR_SET_DUMPABLE, 0});
  }
  Expect(events::Unobserved{
      "it changed its credentials, and without CAP_SYS_PTRACE cannot be followed closely"});
  process().is_locked_out = true;
  for (Module& module : process().modules) Count(module);
  if (random_.OneIn(2)) {
    const Place place{Absolute("/"), "unseen.profraw", Absolute("/unseen.profraw")};
    const int flags = random_.Pick({O_RDWR, O_WRONLY | O_APPEND});
    for (Module* module : Open(place, flags).modules) {
      Expect(events::Unobserved{"cannot read back " + place.name}, module);
      module->is_opaque |= flags == O_RDWR;
    }
    script_.System(SYS_close, {fd_});
  }
  if (random_.OneIn(2)) Fork(0);
}

void Stage::TellLoader(int state) {
  script_.Store(Script::kLoaderState + offsetof(r_debug, r_state),
                Words({static_cast<uint64_t>(state)}));
  script_.Call(Script::kLoaderHook);
}

void Stage::Load() {
  const Binary& binary = random_.Pick(binaries_);
  const auto way = !random_.OneIn(3) ? Bytes("plain")
                                     : random_.Pick<Bytes>({"memfd", "deleted", "replaced", "lost",
                                                            "shared", "data", "cut", "patched"});
  Place place = PickPlace(false);
  const std::string path = place.folder + "lib.so";
  for (std::string* name : {&place.name, &place.shown})
    name->replace(name->rfind('/'), name->npos, "/lib.so");
  if (way == "memfd") place.shown = "/memfd:lib.so";
  std::string content = binary.Elf();
  if (way == "data") content[1] = 'e';
  if (way == "cut") content.resize(content.size() - 1);

  TellLoader(r_debug::RT_ADD);
  script_.System(SYS_unlink, {path}, std::nullopt);
  if (way == "memfd") {
    script_.System(SYS_memfd_create, {std::string("lib.so")}, fd_);
  } else {
    script_.System(SYS_open, {path, O_RDWR | O_CREAT | O_EXCL, 0600}, fd_);
  }
  script_.System(SYS_write, {fd_, content, content.size()}, content.size());
  const uint64_t bias = last_bias_ += kModuleSize;
  const uint64_t code = bias + binary.code_address / kPage * kPage;
  script_.System(SYS_mmap,
                 {code, kPage, PROT_READ | PROT_WRITE | PROT_EXEC,
                  uint64_t{MAP_FIXED} | (way == "shared" ? MAP_SHARED : MAP_PRIVATE), fd_,
                  binary.code_address == kElfCodeAddress ? kElfCodeAddress : 0},
                 code);
  script_.System(SYS_mmap, {bias + kCounters, kPage, PROT_READ | PROT_WRITE, kNewPage},
                 bias + kCounters);
  script_.Store(bias + kCounters, binary.Loaded(bias));
  if (way == "patched") script_.Store(bias + binary.AddressOf(kSetName), "\x90");
  const bool is_gone = way == "deleted" || way == "replaced" || way == "lost" || way == "memfd";
  if (is_gone) script_.System(SYS_unlink, {path}, std::nullopt);
  if (way == "replaced") script_.System(SYS_mknod, {path, S_IFREG | 0600});
  const bool keeps_open = is_gone && way != "lost";
  if (!keeps_open) script_.System(SYS_close, {fd_});
  TellLoader(r_debug::RT_CONSISTENT);
  if (keeps_open) script_.System(SYS_close, {fd_});

  if (way == "shared" || way == "data") return;
  if (way == "lost" || way == "cut") {
    return Expect(events::Unobserved{"cannot read " + place.shown + ", which may be instrumented"});
  }
  const bool is_there = !is_gone && !place.name.starts_with(kPrivate);
  const std::string name = NameImage(is_there ? place.name : place.shown, binary);
  if (binary.kind == Binary::kOtherProcessor) {
    return Expect(events::Unobserved{LeafOf(name) + ": only x86-64 code can be traced"});
  }
  if (binary.kind == Binary::kOwnRuntime) {
    return Expect(events::Unobserved{
        LeafOf(name) +
        ": it has profvet's runtime; set PROFVET_LOG and use `audit --from-log`, or "
        "keep its counts with `collect --pattern=%p-%m%c.profraw`"});
  }
  Admit(binary, bias, name, is_there && name == place.name);
  if (way != "patched" || binary.kind == Binary::kStripped) return;
  process().modules.pop_back();
  Expect(events::Unobserved{
      "its code in memory is not that of its files, so calls into it cannot be seen"});
}

// A `load` must lead to one set of functions by its path, build ID and number of counters.
std::string Stage::NameImage(const std::string& path, const Binary& binary) {
  const auto is_ambiguous = [&](const std::string& name) {
    return binary.build_id.empty() && std::ranges::any_of(images_, [&](const auto& image) {
             const Binary& other = *image.second;
             return image.first == name && other.NumCounters() == binary.NumCounters() &&
                    (other.Records(0) != binary.Records(0) ||
                     other.Description() != binary.Description());
           });
  };
  std::string name = path;
  for (int number = 2; is_ambiguous(name); ++number) name = StrCat(path, " (", number, ")");
  images_.emplace(name, &binary);
  return name;
}

void Stage::Admit(const Binary& binary, uint64_t bias, const std::string& name, bool is_there) {
  Module module{.binary = &binary, .bias = bias, .directory = root_ + process().folder};
  module.memory = module.merged = Values(binary.NumCounters());
  module.bitmap.resize(binary.NumBitmapBytes());
  module.from_environment = !process().pattern.empty();
  module.load = {.path = name,
                 .counters = binary.NumCounters(),
                 .flags = binary.flags >> 32,
                 .build_id = absl::BytesToHexString(binary.build_id),
                 .pattern = module.from_environment ? process().pattern : binary.pattern,
                 .stripped = module.stripped()};
  Expect(module.load, &module);
  functions_ += binary.Description() + (is_there ? binary.Description() : "unknown\n");
  process().modules.push_back(std::move(module));
}

void Stage::Unload(size_t index) {
  const auto module = process().modules.begin() + index;
  TellLoader(r_debug::RT_DELETE);
  ExpectSnapshots();
  script_.System(SYS_munmap, {module->bias, kModuleSize});
  TellLoader(r_debug::RT_CONSISTENT);
  Expect(events::Unload(), &*module);
  process().modules.erase(module);
}

void Stage::StepIn(Module& module) {
  if (!random_.OneIn(4)) Count(module);
  if (!random_.OneIn(3)) return random_.OneIn(8) ? Map(module) : Write(module);
  const auto step =
      random_.Pick<Bytes>({"reset", "reset", "reset", "name", "own", "hide", "scribble"});
  if (step == "scribble") Scribble(module);
  if (module.stripped()) return;
  if (step == "reset") Reset(module, true);
  if (step == "name") {
    module.load.pattern =
        random_.OneIn(3) ? random_.String(random_.Below(700), "ab/") : PickPattern(random_);
    module.directory = root_ + process().folder;
    module.renamed = true;
    Call(module, kSetName, module.load.pattern);
    Expect(events::SetName{module.load.pattern}, &module);
  }
  if (step == "own") {
    Call(module, random_.Pick({kSetFile, kWriteBuffer}));
    Expect(events::Unobserved{"it writes its profile to a buffer or a file of its own"}, &module);
  }
  if (step == "hide") {
    script_.System(SYS_mprotect, {module.id(), kPage, PROT_NONE});
    Call(module, kSetDumped);
    script_.System(SYS_mprotect, {module.id(), kPage, PROT_READ | PROT_WRITE});
    if (!module.is_opaque) Expect(events::Unobserved{"its counters could not be read"}, &module);
    Expect(events::Dump(), &module);
    module.dumped = true;
  }
}

void Stage::Call(const Module& module, Entry entry, const Argument& argument) {
  script_.Call(module.bias + module.binary->AddressOf(entry), argument);
}

void Stage::Count(Module& module) {
  const Binary& binary = *module.binary;
  Values& values = module.mapped != nullptr ? module.mapped->values : module.memory;
  for (uint64_t left = random_.Between(1, 2); left > 0; --left) {
    uint64_t& value = random_.Pick(values);
    value = binary.one_byte() ? 1 : value + random_.Between(1, 2);
  }
  script_.Store(module.mapped != nullptr ? module.mapped_counters : module.id(),
                binary.CounterBytes(values));
  if (module.bitmap.empty()) return;
  random_.Pick(module.bitmap) |= 1 << random_.Below(8);
  script_.Store(module.bias + kBitmaps, std::string(module.bitmap.begin(), module.bitmap.end()));
}

void Stage::Reset(Module& module, bool may_die) {
  Call(module, kReset);
  ExpectAnyOverlap(module);
  Expect(events::Reset{Look(module)}, &module);
  may_die &= MayDie() && module.mapped == nullptr && !module.is_opaque;
  module.dumped = false;
  module.is_opaque &= module.mapped != nullptr;
  module.memory = module.merged = Values(module.memory.size());
  // Whether or not the counters were cleared by then, nothing in them is newly earned.
  module.is_cut_short = may_die && random_.OneIn(8);
  if (module.is_cut_short && random_.OneIn(2)) return Die();
  script_.Store(module.id(), module.binary->CounterBytes(module.memory));
  module.is_cut_short ? Die() : Call(module, kResetDone);
}

void Stage::Scribble(Module& module) {
  const Binary& binary = *module.binary;
  if (binary.value_nodes != 0 && random_.OneIn(3)) {
    const uint64_t node = random_.Below(binary.value_nodes);
    const uint64_t field = random_.Pick({0, 8, 8, 16});
    script_.Store(module.bias + kValueNodes + 24 * node + field, "\x01");
    module.lacks_nodes |= node + 1 == binary.value_nodes && field == 8;
  } else if (!binary.correlated()) {
    const format::RawRecordFields fields = format::RecordFieldsOf(binary.version, 8);
    const size_t record = random_.Below(binary.functions.size());
    const uint32_t field =
        random_.Pick({0U, 8U, fields.counter_ptr, fields.values_ptr, fields.num_counters});
    const uint64_t at =
        record * fields.stride + field + random_.Below(field == fields.num_counters ? 4 : 8);
    script_.Store(module.bias + kRecords + at, std::string(1, ~binary.Records(module.bias)[at]));
    // The runtime and the dynamic linker have a right to these two.
    if (field == fields.values_ptr || (field == fields.counter_ptr && binary.version < 8)) return;
    module.changed_record = std::min(record, module.changed_record.value_or(record));
  }
}

}  // namespace profvet::fuzz::staged
