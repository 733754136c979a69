// Calls the runtime of a loaded module, and holds all that it does against a plain model.

#ifndef PROFVET_FUZZ_LOADED_RUN_H_
#define PROFVET_FUZZ_LOADED_RUN_H_

#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "audit/report/event_log.h"
#include "fuzz/harness/target.h"
#include "fuzz/loaded/libc_watch.h"

namespace profvet::fuzz::runtime_calls {

namespace fs = std::filesystem;
namespace events = audit::events;

struct ProfileFile {
  Cells cells = {};
  size_t profiles = 0;
  bool profiles_known = true;
  bool is_junk = false;
};

struct Destination {
  std::string name;  // As the runtime has it. Empty for a file object.
  std::string path;
  bool is_pool = false;
};

struct Fault;

// What happened while a fault was there.
struct Injection {
  bool has_struck = false;
  std::set<std::string> failed_kinds, opened_paths;
};

inline constexpr char kStartedVariable[] = "__LLVM_PROFILE_RT_INIT_ONCE";
inline constexpr char kBuildId[] = "0123456789";  // The linker is given it.

// One load of the module. After a fork, each process goes on with its own copy.
class Run {
 public:
  Run(Setting& setting, Random& random, const MemoryFile& messages)
      : setting_(setting),
        random_(random),
        messages_(messages),
        watch_(setting, random.U64()),
        module_(setting.image, [this](LibcCall& call) { watch_.See(call); }) {}

  void Play(bool is_first);
  // Makes writes fail. The model is then only the sum of all counts.
  void PlayFaults(bool is_first);

 private:
  template <typename Return = uint64_t, typename... Arguments>
  Return Call(const std::string& name, Arguments... arguments) {
    const std::string before = LibcWatch::ThreadState();
    errno = EDOM;
    const auto result = module_.Call<Return>(name, arguments...);
    Require(errno == EDOM && LibcWatch::ThreadState() == before && !watch_.HasDescriptors(),
            "a call leaves errno, signals, cancellation and descriptors");
    return result;
  }

  // ---- The model, in run_model.cc.

  bool IsFlag(size_t cell) const;
  void Add(const Cells& from, Cells& to) const;
  static bool IsRegular(const Destination& to);
  const Destination& Target() const;
  bool FamilyHasCounts() const;
  void LeaveToFamily();
  // One attempt at one file.
  format::WriteOutcome StoreIn(const Destination& to, const Cells& cells, bool maps);
  bool Deliver(const Cells& cells, bool maps);
  // Eight files beside a pool's are shared, and after them each process has its own.
  Destination Beside(int spare) const;
  void NoteInheritedFile();
  void ReturnFamilyCounts();
  bool Write(bool maps);
  bool WriteIfDue();
  void Adopt(const std::string& pattern);
  void MapIfWanted();
  const runtime::Module& layout() const;
  uint64_t RefOf(size_t function) const;
  void Say(const std::string& start, const std::string& end);
  void Log(events::Payload payload);
  events::Load LoadEvent() const;
  audit::Counts CountersOf(const Cells& cells) const;

  // ---- The steps, in run.cc. Each calls the runtime, and does the same to the model.

  void FillModule(bool is_first);
  std::string NewPattern();
  void Count(size_t cell);
  void CountValue(const CellPlace& place, uint64_t count);
  void Reset();
  void Rename();
  void ChooseFileObject();
  void RuinPool();
  void Fork(int depth);
  void Unload();
  void TakeSteps(int depth);

  // ---- The checks of what the steps leave, in run_effects.cc.

  ProfileFile Parse(Bytes bytes) const;
  std::map<std::string, ProfileFile> ReadDisk() const;
  void CheckEffects();
  void CheckLog();
  audit::Event Respelled(audit::Event event) const;
  // Fills in what the model cannot know, and returns the `counter` lines that must follow.
  std::string CheckLoggedWrite(audit::Event event, const audit::Counts& memory,
                               events::Write& model) const;
  void CheckName();

  // ---- The checks that make calls of their own, in run_trials.cc.

  std::string WholeBuffer();
  void CheckBuffers();
  void CheckSiteLimit();
  void CheckQueries();
  void CheckPipe();
  // A signal handler frees the lock for which the write is waiting, and may write too.
  void CheckLockedFile();
  void CheckMismatch();

  // ---- The writes that meet trouble, in run_faults.cc.

  // Holds the sum of the files between the last one and all that was counted, and returns it.
  Cells CheckSum();
  // Brings the fault about while `action` runs.
  Injection Inject(const Fault& fault, const std::function<void()>& action);
  void WriteWithFault();
  void WriteWithInterruption();
  void WriteAll();
  void CheckConfinedChild();

  Setting& setting_;
  Random& random_;
  const MemoryFile& messages_;
  LibcWatch watch_;
  LoadedModule module_;
  std::optional<MadeModule> made_;

  // What the last step should have brought about.
  std::map<std::string, ProfileFile> disk_;
  std::vector<std::pair<std::string, std::string>> said_;  // How each message starts and ends.
  std::vector<audit::Event> log_;

  Cells live_ = {}, unwritten_ = {};  // The first since the last reset.
  Cells stored_ = {};                 // The last sum of the files.
  std::vector<uint64_t> trace_;
  Cells* family_ = nullptr;  // In shared memory: what is left from forks and failed writes.
  pid_t founder_ = 0;
  std::string pattern_;
  fs::path chosen_folder_;
  Destination named_;
  std::optional<Destination> object_, inherited_, last_;
  std::string mapped_;  // The path of the file that the counters live in.
  bool wants_mapping_ = false, dumped_ = false, failed_ = false;
};

}  // namespace profvet::fuzz::runtime_calls

#endif  // PROFVET_FUZZ_LOADED_RUN_H_
