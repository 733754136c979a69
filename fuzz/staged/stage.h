// Makes up a run step by step. Each step adds what the processes do to a script, and what the
// tracer must then report to a list. The stage plays the profile runtime and the dynamic linker
// itself, and one thread runs at a time, so it knows every count in memory and on file.
//
//   ROOT/a, b             plain folders        ROOT/near, far, jailed   links to a
//   ROOT/d or e           is renamed           ROOT/link.profraw        a link to a/x.profraw
//   ROOT/profvet-inbox-1  is collected         ROOT/m m                 in a sandbox, shows b
//                                              ROOT/p                   in a sandbox, is private

#ifndef PROFVET_FUZZ_STAGED_STAGE_H_
#define PROFVET_FUZZ_STAGED_STAGE_H_

#include <sys/resource.h>

#include <deque>
#include <list>
#include <map>
#include <memory>

#include "audit/ledger/event.h"
#include "fuzz/staged/binary.h"
#include "fuzz/staged/script.h"

namespace profvet::fuzz::staged {

namespace events = audit::events;

// Stands for the device in the name of a private file, which only the kernel knows.
inline constexpr char kPrivate[] = "[private]";

// The seccomp filter that a process may add forbids `openat` with this mode.
inline constexpr uint32_t kForbiddenMode = 0666;

bool IsInInbox(const std::string& name);

struct Expected {
  audit::Event event;  // Processes are numbered from 1, in order of birth.
  bool is_optional = false;
};

class Stage {
 public:
  // Fills `root`, which must be the working directory. `pattern` is the audit's LLVM_PROFILE_FILE.
  Stage(Random& random, std::string root, std::string pattern);

  const std::string& program() const { return programs_[0].first; }
  const std::vector<Expected>& expected() const { return expected_; }
  // For each `load`, DescribeFunctions by the tracer's own images and then by fresh ones.
  const std::string& functions() const { return functions_; }

 private:
  struct File {
    // Nothing unless it is empty, or starts with a whole profile of that many counters.
    std::optional<audit::Counts> CountsFor(const Binary& reader) const;

    uint64_t size = 0;
    // Of the profile at its start, if that has its header.
    const Binary* binary = nullptr;
    Values values;
    bool is_torn = false;  // That profile ends before its names do.
    bool is_readable = true;
    bool is_linked = true;
  };
  struct Followed {
    std::string name;
    std::shared_ptr<File> file;
    const Binary* pool_of = nullptr;
  };
  struct Module {
    uint64_t id() const { return bias + kCounters; }
    bool stripped() const { return binary->kind == Binary::kStripped; }
    Values Earned() const;
    bool MayName(const std::string& name) const;  // By its pattern.

    const Binary* binary = nullptr;
    uint64_t bias = 0;
    events::Load load;  // With its current pattern.
    std::string directory;
    Values memory, bitmap;
    Values merged;  // The part of `memory` that came from a file, which no event has said yet.
    bool from_environment = false, renamed = false, dumped = false;
    bool is_opaque = false, is_cut_short = false, is_writing = false;
    std::optional<size_t> changed_record;
    bool lacks_nodes = false, damage_reported = false;
    std::shared_ptr<File> mapped;
    std::string mapped_name;
    uint64_t mapped_counters = 0;  // Their address.
  };
  struct Process {
    audit::Pid pid = 1;
    std::vector<Module> modules;
    std::string pattern;  // In its environment.
    std::string folder;   // Its working directory, below the root: "" or such as "/a".
    std::string sandbox;  // The type of the private file system, if it has one.
    bool made_sandbox = false, is_jailed = false, has_filter = false, is_locked_out = false;
    bool was_forked_in_write = false;
    std::optional<events::End> end;
  };
  struct Place {
    std::string spelled() const { return folder + leaf; }

    std::string folder, leaf;  // As the process spells them.
    std::string name;          // In events.
    std::string shown;         // By /proc.
    std::string mount;
    std::string link;  // Its name in events while the file is missing, if that is another.
    bool by_descriptor = false;  // It is opened from a descriptor of its folder.
  };
  // The modules that may have opened a file, for all the tracer knows.
  struct Suspects {
    std::vector<Module*> modules;
    bool is_profile = false;
  };
  enum class Mishap;
  struct Writing;

  // stage.cc: processes and modules.
  Process& process() { return processes_.back(); }
  void Expect(events::Payload payload, const Module* module = nullptr);
  void ExpectOfNoProcess(events::Payload payload) { expected_.push_back({{std::move(payload)}}); }
  audit::Look Look(const Module& module);
  void ExpectSample(const Module& module, audit::Pid pid);
  void ExpectSnapshots();
  void ExpectAnyOverlap(const Module& module);
  void Start();
  void Live(uint64_t steps);
  void Step();
  void Fork(uint64_t steps, bool in_write = false);
  void Exec();
  // An early end of the first process would waste the run.
  bool MayDie() const { return processes_.size() > 1; }
  void Die();
  void AddFilter();
  void LockOut();
  void TellLoader(int state);
  void Load();
  std::string NameImage(const std::string& path, const Binary& binary);
  void Admit(const Binary& binary, uint64_t bias, const std::string& name, bool is_there);
  void Unload(size_t index);
  void StepIn(Module& module);
  void Call(const Module& module, Entry entry, const Argument& argument = 0);
  void Count(Module& module);
  void Reset(Module& module, bool may_die);
  void Scribble(Module& module);

  // stage_files.cc: paths, and what the program itself does to files.
  void MakeFolders() const;
  std::string Absolute(const std::string& below_root);
  std::string Reach(const std::string& below_root);
  Place PickPlace(bool may_be_link);
  std::shared_ptr<File> FileAt(const std::string& name) const;
  std::vector<std::pair<audit::Pid, Module*>> MappersOf(const std::string& name);
  bool MayEmpty(const Place& place);
  Suspects SuspectsOf(const std::string& spelled, Module* writer);
  // Gives those whom the tracer watches. `writer` has just entered its write function, if not null.
  Suspects Open(const Place& place, int flags, Module* writer = nullptr, int error = 0);
  std::string NameBeforeOpen(const Place& place) const;
  uint64_t OpenFolder(const Place& place, uint64_t fd);
  bool IsFollowed(const std::string& name) const;
  void Follow(const std::string& name, const Binary* pool_of);
  bool HandOver(const std::string& name);
  void ExpectLastState(const Followed& followed, bool is_visible);
  void ExpectLastStates(const std::string& prefix, bool is_lasting);
  void Unlink(const std::string& name);
  void ExpectMove(const std::string& from, const std::string& to);
  void WriteOwnFile();
  void Remove();
  void Rename();
  void RenameFolder();
  void ChangeFolder();
  void EnterSandbox();

  // stage_writes.cc: the runtime's writes.
  void Write(Module& module);
  void WriteWithin(const Writing& outer);
  Mishap PickMishap(const Writing& writing);
  void Play(Writing& writing);
  bool Merge(Writing& writing);
  void Send(Writing& writing);
  void LimitFileSize(uint64_t size);
  void SendBytes(Bytes bytes);
  void ExpectWrite(Writing& writing);
  void ExpectDamage(Module& module);
  void NoteMisplacement(const Module& module, const Place& place, events::Write& write);
  void Map(Module& module);

  Random& random_;
  const std::string root_, pattern_;
  const std::vector<Binary> binaries_;
  rlimit file_size_{};  // The limit that the run inherits.
  Script script_;
  std::vector<std::pair<std::string, uint64_t>> programs_;  // Each one's path and entry.
  std::vector<Expected> expected_;
  std::string functions_;

  std::deque<Process> processes_;  // The last one runs, and each other waits for the next.
  uint64_t fd_ = 3;                // What an open gives.
  audit::Pid last_pid_ = 1;
  uint64_t last_bias_ = 0x10000000;
  std::multimap<std::string, const Binary*> images_;
  std::map<std::string, std::shared_ptr<File>> files_;
  std::list<Followed> followed_;  // The one written longest ago is first.
  std::string moving_folder_ = "/d";
  std::string favourite_folder_, favourite_leaf_;
};

}  // namespace profvet::fuzz::staged

#endif  // PROFVET_FUZZ_STAGED_STAGE_H_
