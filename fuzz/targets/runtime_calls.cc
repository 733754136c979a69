// Property: for any calls of the runtime's functions, in a module and the children that it forks,
// the files, buffers, answers, messages and log are those that docs/runtime.md describes. The
// module is linked with the real archives. Processes take turns, so every count is known exactly;
// `profvet fuzz --compiler` plays the races.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "audit/report/event_log.h"
#include "fuzz/campaign/scratch.h"
#include "fuzz/harness/run.h"
#include "fuzz/loaded/loaded_module.h"
#include "fuzz/runtime/made_module.h"
#include "instr/io/read.h"
#include "os/output_file.h"

namespace profvet::fuzz::runtime_calls {
namespace {

namespace fs = std::filesystem;
namespace events = audit::events;
using absl::StrCat;

// Only a few things are ever counted, the cells: a counter of each function, a bit of the first
// three, and a value at one site of four.
constexpr size_t kFunctions = 8, kFirstBit = 8, kFirstValue = 11, kCells = 15;
using Cells = std::array<uint64_t, kCells>;
struct CellPlace {
  size_t function = 0, index = 0;  // Of the counter, the bit or the site.
  uint32_t kind = 0;
  uint64_t target = 0;
};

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

constexpr char kBuildId[] = "0123456789";  // The linker is given it.
constexpr char kStartedVariable[] = "__LLVM_PROFILE_RT_INIT_ONCE";
// Pieces of file names. In the log, each byte of an invalid one becomes U+FFFD.
constexpr absl::string_view kValidText[] = {"\"\\\x1f \x7f", "\xc2\x80\xdf\xbf",
                                            "\xe0\xa0\x80\xed\x9f\xbf\xee\x80\x80",
                                            "\xf0\x90\x80\x80\xf4\x8f\xbf\xbf"};
constexpr absl::string_view kInvalidText[] = {"\xc1\xbf\xe0\x9f\xbf\xed\xa0\x80\xed\xbf\xbf",
                                              "\xf0\x8f\xbf\xbf\xf4\x90\x80\x80\xf5\x80\xe2\x82"};

// What stays the same for all loads and processes of a run.
struct Setting {
  Bytes image;
  ModuleShape shape;
  std::array<CellPlace, kCells> places;
  std::string root, odd_text, odd_text_in_log, logged_function;
  bool sandbox = false, verbose = false, logs = false, can_map = false;
  uint32_t site_limit = 0;  // 0 for the default.
  bool start_is_recorded = false;
};

void ChooseShape(const LoadedModule& module, Random& random, Setting& setting) {
  ModuleShape& shape = setting.shape;
  const auto raw = Load<uint32_t>(module.Object("version").data());
  shape = {.version = raw | format::kIrLevel, .vtables = raw >= 10 ? 2U : 0U};
  if (raw >= 8 && random.OneIn(4)) shape.version |= format::kOneByteCounters;
  if (raw >= 8 && random.OneIn(4)) shape.version |= format::kTemporal;
  shape.functions.resize(kFunctions);
  // Each function has whole words. One is kept small, since the log lists its counters.
  std::vector<size_t> words(kFunctions, 2);
  for (size_t left = module.Object("counters").size() / 8 - 2 * kFunctions; left > 0;) {
    const size_t taken = random.Between(1, left);
    words[random.Pick({0, 2, 3, 4, 5, 6, 7})] += taken;
    left -= taken;
  }
  for (size_t at = 0; at < kFunctions; ++at) {
    const uint32_t counters = shape.functions[at].counters =
        8 * words[at] / format::CounterSize(shape.version) -
        format::TimestampCounters(shape.version);
    setting.places[at] = {at, random.Pick<size_t>({0, counters - 1, random.Below(counters)})};
  }
  for (size_t at = 0; raw >= 9 && at < 3; ++at) {
    const uint32_t bytes = shape.functions[at].bitmap_bytes = at == 1 ? 1 : 5;
    setting.places[kFirstBit + at] = {at, random.Below(8 * bytes)};
  }
  for (size_t at = 0; at < kCells - kFirstValue; ++at) {
    // An odd function's sites are made by the runtime, which then has another default limit.
    const size_t function = 2 * at + (setting.site_limit != 0 ? random.Below(2) : 0);
    const uint32_t kinds = format::RawValueKinds(raw), kind = at % kinds;
    auto& sites = shape.functions[function].sites;
    for (uint32_t each = 0; each < kinds; ++each) sites[each] = random.Between(1, 9);
    const uint64_t targets[] = {kFunctions, random.Pick({20U, 600U}), 2};
    setting.places[kFirstValue + at] = {function, random.Below(sites[kind]), kind,
                                        random.Below(targets[kind])};
  }
}

// Sizes up to 8 and powers of two are kept. Others stand for the range that they lie in.
uint64_t PlainBucket(uint64_t size) {
  uint64_t bucket = size;
  for (uint64_t power = 8; power <= 512; power *= 2) {
    if (size > power) bucket = size == 2 * power && power < 512 ? size : power + 1;
  }
  return bucket;
}

// One load of the module. After a fork, each process goes on with its own copy.
class Run {
 public:
  Run(Setting& setting, Random& random, const MemoryFile& messages)
      : setting_(setting), random_(random), messages_(messages), module_(setting.image) {}

  void Play(bool is_first) {
    const std::string pattern = NewPattern();
    const uint64_t source = random_.Below(4);  // The default, the compiler or the environment.
    setenv("LLVM_PROFILE_FILE", source >= 2 ? pattern.c_str() : "", 1);
    if (!random_.OneIn(4)) unsetenv(kStartedVariable);
    const bool starts_file = getenv(kStartedVariable) == nullptr;
    const bool mismatched = is_first && random_.OneIn(20);
    module_.Load([&] {
      if (is_first) ChooseShape(module_, random_, setting_);
      made_.emplace(setting_.shape, random_.Below(4), 0,
                    [&](const std::string& name) { return module_.Object(name); });
      disk_ = ReadDisk();
      Store(module_.Object("version").data(), setting_.shape.version + (mismatched ? 1 : 0));
      const std::string compiled = source == 1 ? pattern : source == 3 ? "unused" : "";
      if (compiled.size() >= module_.Object("filename").size()) _exit(0);
      std::ranges::copy(compiled, module_.Object("filename").begin());
    });
    if (mismatched) return CheckMismatch();
    Log(LoadEvent());
    Adopt(source == 0 ? "default.profraw" : pattern);
    if (starts_file && !named_.is_pool && IsRegular(named_)) {
      Require(fs::exists(named_.path), "a file shows that the process has started");
      if (!setting_.start_is_recorded) disk_.erase(named_.path);
    }
    setting_.start_is_recorded |= starts_file && !named_.is_pool && !setting_.sandbox;
    MapIfWanted();
    TakeSteps(0);
    if (!mapped_.empty() || !random_.OneIn(3)) return Unload();
    // These leave the model behind, so they come last.
    Call("set_file_object", nullptr, 0);
    Reset();
    Count(0);
    random_.OneIn(2) ? CheckPipe() : CheckLockedFile();
    _exit(0);
  }

 private:
  // ---- The model.

  bool IsFlag(size_t cell) const {
    return cell < kFirstValue && (cell >= kFirstBit || layout().one_byte());
  }
  void Add(const Cells& from, Cells& to) const {
    for (size_t cell = 0; cell < kCells; ++cell) {
      to[cell] = IsFlag(cell) ? to[cell] | from[cell] : to[cell] + from[cell];
    }
  }
  static bool IsRegular(const Destination& to) {
    return to.path != "/dev/null" && !fs::is_directory(to.path);
  }
  const Destination& Target() const { return object_ ? *object_ : named_; }
  bool FamilyHasCounts() const { return family_ != nullptr && *family_ != Cells{}; }

  void LeaveToFamily() {
    if (family_ == nullptr) {
      family_ = reinterpret_cast<Cells*>(runtime::MapZeros(sizeof(Cells), MAP_SHARED).data());
      founder_ = getpid();
    }
    Add(std::exchange(unwritten_, {}), *family_);
  }

  // One attempt at one file.
  format::WriteOutcome StoreIn(const Destination& to, const Cells& cells, bool maps) {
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
      write.appended =
          !IsRegular(to) || (to.name.empty() && !to.is_pool && mapped_.empty() && !maps);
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

  bool Deliver(const Cells& cells, bool maps) {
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

  // Eight files beside a pool's are shared, and after them each process has its own.
  Destination Beside(int spare) const {
    const std::string tag = spare <= 8 ? StrCat(".", spare) : StrCat(".pid", getpid());
    const auto tagged = [&](std::string name) {
      return name.insert(name.size() - (name.ends_with(".profraw") ? 8 : 0), tag);
    };
    return spare == 0 ? named_ : Destination{tagged(named_.name), tagged(named_.path), spare <= 8};
  }

  void NoteInheritedFile() {
    if (inherited_ || family_ == nullptr || founder_ == getpid() || object_) return;
    if (named_.path != "/dev/null") inherited_ = {named_.path, named_.path, named_.is_pool};
  }

  void ReturnFamilyCounts() {
    const std::optional<Destination> to = std::exchange(inherited_, {});
    if (!to || family_ == nullptr || setting_.sandbox) return;
    if (FamilyHasCounts() && StoreIn(*to, *family_, false) != format::WriteOutcome::kWritten)
      return;
    *std::exchange(family_, nullptr) = {};
  }

  bool Write(bool maps) {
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

  bool WriteIfDue() {
    return dumped_ || (!mapped_.empty() && unwritten_ == Cells{} && !FamilyHasCounts()) ||
           Write(false);
  }

  void Adopt(const std::string& pattern) {
    pattern_ = pattern == "%m%m" ? "default.profraw" : pattern;
    if (pattern_ != pattern) Say("warning: writing default.profraw", pattern);
    if (setting_.verbose) Say("note: ", pattern_);
    chosen_folder_ = fs::current_path();
    wants_mapping_ |= absl::StrContains(pattern, "%c");
    CheckName();
  }

  void MapIfWanted() {
    if (wants_mapping_ && !setting_.can_map) Say("warning: %c is ignored", "");
    if (wants_mapping_ && setting_.can_map) Write(true);
  }

  // ---- The steps. Each calls the runtime, and does the same to the model.

  template <typename Return = uint64_t, typename... Arguments>
  Return Call(const std::string& name, Arguments... arguments) {
    const auto state = [] {
      sigset_t mask;
      sigprocmask(SIG_BLOCK, nullptr, &mask);
      return std::pair(sigismember(&mask, SIGINT), Descriptor(dup(0)).get());
    };
    const auto before = state();
    errno = EDOM;
    const auto result = module_.Call<Return>(name, arguments...);
    Require(errno == EDOM && state() == before, "a call leaves errno, signals and descriptors");
    return result;
  }

  std::string NewPattern() {
    const bool may_map = !dumped_ && !object_ && random_.OneIn(5);
    if (!may_map && random_.OneIn(4)) {
      return random_.Pick<std::string>({"/dev/null", setting_.root, setting_.root, "%m%m"});
    }
    std::string pattern = random_.Pick<std::string>({"a", "a", "new/er/a", "%tb", "%h/%b"});
    if (random_.OneIn(4)) pattern += setting_.odd_text;
    if (random_.OneIn(3)) pattern += "+%p";
    pattern += random_.Pick({"", "", "-%m", "-%3m"});
    return StrCat(pattern, may_map ? "%c" : "", random_.OneIn(8) ? "" : ".profraw");
  }

  void Count(size_t cell) {
    const CellPlace& place = setting_.places[cell];
    const auto biased = [&](const char* bias, runtime::Region section, size_t offset) {
      const runtime::Region word = module_.Object(bias);
      return reinterpret_cast<char*>(runtime::AddressOf(section.data()) + offset +
                                     (word.empty() ? 0 : Load<uint64_t>(word.data())));
    };
    Cells added = {};
    added[cell] = IsFlag(cell) || random_.OneIn(2) ? 1 : random_.Between(1, 1000);
    if (cell >= kFirstValue) {
      CountValue(place, added[cell]);
    } else if (cell >= kFirstBit) {
      if (layout().bitmap.empty()) return;
      const size_t byte = made_->FirstBitmapByte(place.function) + place.index / 8;
      *biased("bitmap_bias", layout().bitmap, byte) |= 1 << place.index % 8;
    } else {
      const size_t size = layout().counter_size();
      char* first = biased("counter_bias", layout().counters, made_->CounterIndex(cell, 0) * size);
      if (layout().temporal()) Call("set_timestamp", first - 8);
      if (layout().temporal() && live_[cell] == 0) trace_.push_back(RefOf(cell));
      char* counter = first + place.index * size;
      size == 1 ? void(*counter = 0) : Store(counter, Load<uint64_t>(counter) + added[cell]);
    }
    if (cell < kFirstValue && !mapped_.empty()) return Add(added, disk_[mapped_].cells);
    if (!IsFlag(cell) || live_[cell] == 0) Add(added, unwritten_);
    Add(added, live_);
  }

  void CountValue(const CellPlace& place, uint64_t count) {
    uint32_t site = place.index;
    for (uint32_t kind = 0; kind < place.kind; ++kind) {
      site += setting_.shape.functions[place.function].sites[kind];
    }
    const bool is_size = place.kind == format::kMemopSize;
    const uint64_t value = made_->AddressOf(place.kind, place.target);
    char* record = layout().record(place.function);
    if (count == 1) Call(is_size ? "instrument_memop" : "instrument_target", value, record, site);
    if (count == 1) return;
    Call("instrument_target_value", is_size ? PlainBucket(value) : value, record, site, count);
  }

  void Reset() {
    Call("reset_counters");
    Log(events::Reset{{CountersOf(unwritten_)}});
    live_ = unwritten_ = {};
    family_ = nullptr;
    inherited_.reset();
    trace_.clear();
    dumped_ = failed_ = false;
    if (layout().temporal() && mapped_.empty()) last_.reset();
  }

  void Rename() {
    const std::string pattern = NewPattern();
    const bool is_default = random_.OneIn(16);
    Call("set_filename", is_default ? nullptr : pattern.c_str());
    if (!mapped_.empty()) return;
    NoteInheritedFile();
    Adopt(is_default ? "default.profraw" : pattern);
    MapIfWanted();
  }

  void ChooseFileObject() {
    NoteInheritedFile();
    object_.reset();
    last_.reset();
    const bool merges = random_.OneIn(2);
    FILE* file = nullptr;
    if (!random_.OneIn(3)) {
      object_ = {"", StrCat(setting_.root, "/object", random_.U64()), merges};
      file = fopen(object_->path.c_str(), random_.Pick({"w+", "a+"}));
    }
    Require(Call<int>("set_file_object", file, merges ? 1 : 0) == 0, "a file object is accepted");
    if (object_ && !mapped_.empty()) Write(true);
  }

  void RuinPool() {
    if (!named_.is_pool || !mapped_.empty()) return;
    for (int spare = random_.Pick({0, 0, 1, 7, 8}); spare >= 0; --spare) {
      const std::string path = Beside(spare).path;
      fs::create_directories(fs::path(path).parent_path());
      RequireOk(WriteFile(path, std::string(random_.Pick({4, 400}), 'j')), "junk can be written");
      disk_[path] = {.is_junk = true};
    }
  }

  void Fork(int depth) {
    Count(kFirstValue);  // Without a new count, the fork would not start a family.
    if (!dumped_) ReturnFamilyCounts();
    if (!dumped_) LeaveToFamily();
    const pid_t child = fork();
    if (child == 0) {
      random_ = Random(random_.U64());
      unwritten_ = {};
      failed_ = false;
      if (layout().temporal()) last_.reset();
      Log(events::Inherit{LoadEvent(), {audit::Counts{}}});
      CheckName();
      if (!mapped_.empty() && !object_ && absl::StrContains(pattern_, "%p")) Write(true);
      TakeSteps(depth + 1);
      if (!random_.OneIn(3)) Unload();
      _exit(0);
    }
    int status = 1;
    if (waitpid(child, &status, 0) != child || status != 0) _exit(1);
    disk_ = ReadDisk();
    log_.clear();
  }

  void Unload() {
    std::puts("unload");
    const bool counts_late = random_.OneIn(2);
    module_.Unload([&] {
      WriteIfDue();
      if (counts_late && !layout().one_byte()) Count(random_.Below(kFunctions));
      if (counts_late) Count(random_.Between(kFirstValue, kCells - 1));
    });
    if (counts_late && !dumped_ && !failed_ && !object_) Write(false);
    if (!mapped_.empty()) {
      const ProfileFile& file = disk_[mapped_];
      Log(file.profiles == 1 ? events::MappedCounts{CountersOf(file.cells)}
                             : events::MappedCounts{});
    }
    if (failed_ && family_ != nullptr) Add(*family_, unwritten_);
    Log(events::Unload{{CountersOf(unwritten_)}});
    CheckEffects();
  }

  void TakeSteps(int depth) {
    for (uint64_t left = random_.Below(depth == 0 ? 24 : 10);; --left) {
      CheckEffects();
      if (left == 0) return;
      for (uint64_t counts = random_.Below(4); counts > 0; --counts) Count(random_.Below(kCells));
      const absl::string_view step = random_.Pick<absl::string_view>(
          {"write", "write", "write", "write", "dump", "reset", "rename", "rename", "object",
           "chdir", "ruin", "fork", "fork", "buffers", "queries", "crowd"});
      std::printf("%*s%s, with %s\n", 2 * depth, "", step.data(), pattern_.c_str());
      if (step == "write" || (step == "dump" && !random_.OneIn(4))) {
        const int status = Call<int>(step == "dump" ? "dump" : "write_file");
        if (step == "dump") Log(events::Dump{});
        Require((status == 0) == WriteIfDue(), "a write says whether it succeeded");
      } else if (step == "dump") {
        Call("set_dumped");
      }
      dumped_ |= step == "dump";
      if (step == "reset") Reset();
      if (step == "rename") Rename();
      if (step == "object" && (object_ || random_.OneIn(2))) ChooseFileObject();
      if (step == "chdir") fs::current_path(setting_.root + random_.Pick({"", "/temporary"}));
      if (step == "chdir") CheckName();
      if (step == "ruin") RuinPool();
      if (step == "fork" && depth < 2) Fork(depth);
      if (step == "buffers" && mapped_.empty()) CheckBuffers();
      if (step == "queries") CheckQueries();
      if (step == "crowd" && random_.OneIn(3)) CheckSiteLimit();
    }
  }

  // ---- The checks.

  const runtime::Module& layout() const { return made_->module(); }
  uint64_t RefOf(size_t function) const { return made_->model().records[function].name.ref(); }
  void Say(const std::string& start, const std::string& end) { said_.emplace_back(start, end); }
  void Log(events::Payload payload) {
    log_.push_back({std::move(payload), static_cast<audit::Pid>(getpid()),
                    runtime::AddressOf(layout().counters.data())});
  }
  events::Load LoadEvent() const {
    return {static_cast<audit::Pid>(setting_.sandbox ? 0 : getppid()), module_.path(),
            layout().num_counters(), setting_.shape.version >> 32, kBuildId};
  }
  audit::Counts CountersOf(const Cells& cells) const {
    audit::Counts counts;
    for (size_t at = 0; at < kFunctions; ++at) {
      if (cells[at] == 0) continue;
      counts.push_back({made_->CounterIndex(at, setting_.places[at].index), cells[at]});
    }
    return counts;
  }

  ProfileFile Parse(Bytes bytes) const {
    if (bytes.empty() || bytes[0] == 'j') return {.is_junk = !bytes.empty()};
    instr::Profile profile = RequireOk(instr::ReadProfile(bytes), "each profile is readable");
    ProfileFile file{.profiles = profile.records.size() / kFunctions};
    for (instr::Record& record : profile.records) {
      Cells found = {};
      for (size_t cell = 0; cell < kCells; ++cell) {
        const auto& [function, index, kind, target] = setting_.places[cell];
        if (function + 100 != record.hash) continue;
        if (cell < kFirstBit) {
          found[cell] = std::exchange(record.counters[index], 0);
        } else if (cell < kFirstValue) {
          found[cell] = record.bitmap.empty() ? 0 : record.bitmap[index / 8] >> index % 8 & 1;
        } else if (const instr::ValueSite& site = record.sites[kind][index]; !site.empty()) {
          const uint64_t value = kind == format::kMemopSize
                                     ? PlainBucket(target)
                                     : instr::Name(StrCat(kind == 0 ? "f" : "_ZTV", target)).ref();
          Require(site.size() == 1 && site[0].value == value, "a site has the value counted");
          found[cell] = site[0].count;
        }
      }
      Require(record.counters == std::vector<uint64_t>(record.counters.size()),
              "a counter that was never reached is 0");
      Add(found, file.cells);
    }
    return file;
  }

  std::map<std::string, ProfileFile> ReadDisk() const {
    static std::map<std::string, ProfileFile> parsed;
    std::map<std::string, ProfileFile> files;
    for (const auto& entry : fs::recursive_directory_iterator(setting_.root)) {
      if (!entry.is_regular_file() || entry.path().filename() == "log") continue;
      const std::string bytes = RequireOk(ReadFile(entry.path()), "a file can be read");
      if (!parsed.contains(bytes)) parsed[bytes] = Parse(bytes);
      files[entry.path()] = parsed[bytes];
    }
    return files;
  }

  void CheckEffects() {
    const std::map<std::string, ProfileFile> found = ReadDisk();
    for (const auto& [path, file] : found) disk_[path];
    for (auto& [path, expected] : disk_) {
      const ProfileFile file = found.contains(path) ? found.at(path) : ProfileFile{};
      // A bit that was written before may be written again.
      for (size_t bit = kFirstBit; bit < kFirstValue; ++bit) expected.cells[bit] |= file.cells[bit];
      if (!expected.profiles_known) expected.profiles = file.profiles;
      const auto describe = [name = path](const ProfileFile& it) {
        return StrCat(name, it.is_junk ? ": junk " : ": ", it.profiles, " profiles with ",
                      absl::StrJoin(it.cells, " "));
      };
      RequireSame(describe(file), describe(expected), "each count is in its file, once");
    }
    disk_ = found;

    const std::vector<std::string> lines =
        absl::StrSplit(messages_.Read(), '\n', absl::SkipEmpty());
    Require(lines.size() == said_.size(), "the runtime says what went wrong, and nothing else");
    const auto printed = [](const std::string& text) {
      return absl::StrReplaceAll(text, {{"\x1f", "?"}, {"\x7f", "?"}});
    };
    for (size_t at = 0; at < lines.size(); ++at) {
      Require(lines[at].starts_with("profvet runtime: " + printed(said_[at].first)) &&
                  lines[at].ends_with(printed(said_[at].second)),
              "a message names the file and the cause");
    }
    Require(ftruncate(STDERR_FILENO, 0) == 0, "the messages can be cleared");
    said_.clear();
    if (setting_.logs) CheckLog();
    log_.clear();
  }

  void CheckLog() {
    std::string found, expected;
    auto next = log_.begin();
    audit::Counts memory;
    const std::string path = setting_.root + "/log";
    if (!fs::exists(path) && log_.empty()) return;
    const Status read = audit::ReadEventLog(path, [&](audit::Event event) {
      const bool is_listed = event.kind() != format::EventKind::kCounter && next != log_.end();
      audit::Event wanted = is_listed ? *next++ : audit::Event{};
      std::string counters;
      if (const auto* open = std::get_if<events::Open>(&event.payload)) memory = *open->look.memory;
      if (auto* sample = std::get_if<events::MappedCounts>(&wanted.payload)) {
        if (!sample->after && event.kind() == wanted.kind()) wanted = event;
      }
      auto* write = std::get_if<events::Write>(&event.payload);
      auto* model = std::get_if<events::Write>(&wanted.payload);
      if (write != nullptr && model != nullptr) {
        std::tie(model->index, model->offset, model->size) =
            std::tie(write->index, write->offset, write->size);
        if (write->after) counters = CheckLoggedWrite(event, memory, *model);
      }
      found += audit::EncodeEvent(event);
      if (is_listed) expected += audit::EncodeEvent(Respelled(wanted)) + counters;
    });
    RequireOk(read, "the log is readable");
    for (; next != log_.end(); ++next) expected += audit::EncodeEvent(Respelled(*next));
    RequireSame(found, expected, "the log tells what happened");
    fs::remove(path);
  }

  audit::Event Respelled(audit::Event event) const {
    std::visit(
        [&](auto& it) {
          if constexpr (requires { it.path; }) {
            absl::StrReplaceAll({{setting_.odd_text, setting_.odd_text_in_log}}, &it.path);
          }
        },
        event.payload);
    return event;
  }

  // Fills in what the model cannot know, and returns the `counter` lines that must follow.
  std::string CheckLoggedWrite(audit::Event event, const audit::Counts& memory,
                               events::Write& model) const {
    const events::Write write = std::get<events::Write>(event.payload);
    const audit::Counts before = write.before.value_or(audit::Counts());
    Require(write.after == (layout().one_byte() ? audit::Greatest : audit::Sum)(before, memory),
            "a logged write adds the counts in memory");
    if (!model.after) {
      std::tie(model.before, model.after, model.build_id) =
          std::tie(write.before, write.after, write.build_id);
    }
    const uint64_t size = layout().counter_size();
    if (const Result<std::string> file = ReadFile(model.path); file.ok() && !write.appended) {
      const uint32_t raw = layout().raw_version();
      format::RawHeader header;
      Require(
          write.index < write.offset && write.offset < write.size && write.size <= file->size() &&
              runtime::DecodeHeader(raw, runtime::View(*file).subspan(write.index), header) &&
              write.offset == write.index + format::RawHeaderSize(raw) + header.binary_ids_size +
                                  layout().records.size() + header.padding_before_counters,
          "the log says where a profile and its counters are");
    }
    std::string lines;
    for (uint64_t own = 0; own < setting_.shape.functions[1].counters; ++own) {
      const uint64_t index = made_->CounterIndex(1, own);
      event.payload = events::Counter{setting_.logged_function,
                                      101,
                                      own,
                                      event.module + index * size,
                                      ValueAt(memory, index),
                                      write.path,
                                      write.offset + index * size,
                                      ValueAt(before, index),
                                      ValueAt(*write.after, index)};
      lines += audit::EncodeEvent(event);
    }
    return setting_.logged_function.empty() ? "" : lines;
  }

  void CheckName() {
    char* copy = Call<char*>("get_filename");
    const std::string name = copy;
    free(copy);
    const size_t dash = name.rfind('-') + 1;
    const std::string signature = name.substr(dash, name.rfind('_') - dash);
    // The stock runtime's number. A pool that it could not add to must have another.
    const uint32_t raw = layout().raw_version();
    const uint64_t stock = (layout().names.size() << 40) + (layout().num_counters() << 30) +
                           (kFunctions << 20) + ((1024 + 10) << 10) + RefOf(0) +
                           setting_.shape.version + (raw >= 8 ? format::kRawMagic64 : 0);
    const bool is_padded =
        wants_mapping_ && setting_.can_map && module_.Object("counter_bias").empty();
    const bool is_pool = absl::StrContains(pattern_, "-%");
    Require(!is_pool || raw == 7 || (signature == StrCat(stock)) != is_padded,
            "a pool is shared with the stock runtime just if it can be");
    utsname system{};
    uname(&system);
    std::string expected =
        absl::StrReplaceAll(pattern_, {{"%p", StrCat(getpid())},
                                       {"%h", system.nodename},
                                       {"%t", setting_.root + "/temporary/"},
                                       {"%b", kBuildId},
                                       {"%c", ""},
                                       {"%m", signature + "_0"},
                                       {"%3m", StrCat(signature, "_", getpid() % 3)}});
    if (!setting_.sandbox && chosen_folder_ != fs::current_path()) {
      expected = chosen_folder_ / expected;
    }
    RequireSame(name, expected, "the file's name follows the pattern");
    RequireSame(Call<const char*>("get_path_prefix"), name.substr(0, name.rfind('/') + 1),
                "the prefix is the name's folder");
    named_ = {name, fs::absolute(name), is_pool};
  }

  std::string WholeBuffer() {
    std::string bytes(Call("write_profile", nullptr, uint64_t{0}), 'x');
    Require(Call("write_profile", bytes.data(), bytes.size()) == bytes.size(), "a size holds");
    return bytes;
  }

  void CheckBuffers() {
    std::string bytes = WholeBuffer();
    RequireSame(absl::StrJoin(Parse(bytes).cells, " "), absl::StrJoin(live_, " "),
                "a buffer has all counts since the last reset");
    const instr::Profile profile = RequireOk(instr::ReadProfile(bytes), "a buffer is readable");
    Require(
        (profile.traces.empty() ? std::vector<uint64_t>() : profile.traces[0].name_refs) == trace_,
        "timestamps follow the first calls");
    Require(profile.binary_ids.size() == (layout().raw_version() >= 8 ? 1 : 0),
            "a buffer has the build ID");
    std::string plain(Call("get_size_for_buffer"), 'x');
    Require(Call<int>("write_buffer", plain.data()) == 0 && bytes.starts_with(plain),
            "a plain buffer lacks only the value data");
    const bool has_values = random_.OneIn(2), is_cut = random_.OneIn(4);
    if (!has_values) bytes = plain;
    if (is_cut) bytes.pop_back();
    const bool merges = !is_cut && !layout().temporal();
    Require(Call<int>("check_compatibility", bytes.data(), bytes.size()) == (is_cut ? 1 : 0) &&
                Call<int>("merge_from_buffer", bytes.data(), bytes.size()) == (merges ? 0 : 1),
            "just whole profiles are accepted");
    for (size_t cell = 0; merges && cell < (has_values ? kCells : kFirstValue); ++cell) {
      if (!IsFlag(cell)) unwritten_[cell] += std::exchange(live_[cell], 2 * live_[cell]);
    }
  }

  void CheckSiteLimit() {
    const uint32_t limit = setting_.site_limit != 0 ? std::min(setting_.site_limit, 255U) : 24;
    const size_t function = setting_.places[kFirstValue].function;
    const uint32_t site = setting_.shape.functions[function].sites[0];  // The first for sizes.
    for (uint64_t size = 0; size <= limit; ++size) {
      Call("instrument_target", size, layout().record(function), site);
    }
    const instr::Profile profile = RequireOk(instr::ReadProfile(WholeBuffer()), "it is readable");
    Require(profile.records[function].sites[format::kMemopSize][0].size() == limit,
            "a site holds as many values as the environment says");
    Reset();
  }

  void CheckQueries() {
    const runtime::Module& own = layout();
    const uint32_t raw = own.raw_version();
    std::vector<const char*> bounds;
    for (const std::string name : {"data", "counters", "bitmap", "names", "vtables", "vtabnames"}) {
      const auto* begin = Call<const char*>("begin_" + name);
      const auto* end = Call<const char*>("end_" + name);
      const runtime::Region section = module_.Object(name);
      Require(begin + section.size() == end && (section.empty() || begin == section.data()),
              "the runtime knows its sections");
      if (name != "bitmap" || raw >= 9) bounds.insert(bounds.end(), {begin, end});
    }
    bounds.resize(12);
    const auto of = [&](const char* query, runtime::View section) {
      return Call(query, section.data(), section.data() + section.size());
    };
    const auto with_bounds = [&](const char* query, auto... first) {
      const auto& b = bounds;
      return Call(query, first..., b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7], b[8], b[9],
                  b[10], b[11]);
    };
    const std::pair<uint64_t, uint64_t> answers[] = {
        {Call("get_magic"), format::kRawMagic64},
        {Call("get_version"), setting_.shape.version},
        {Call<int>("is_continuous_mode_enabled"), !mapped_.empty()},
        {Call("counter_entry_size"), own.counter_size()},
        {Call("iterate_data", own.record(2)), runtime::AddressOf(own.record(3))},
        {of("get_num_data", own.records), kFunctions},
        {of("get_data_size", own.records), raw >= 8 ? own.records.size() : kFunctions},
        {of("get_num_counters", own.counters), own.num_counters()},
        {of("get_counters_size", own.counters), own.counters.size()},
        {of("get_num_vtable", own.vtables), setting_.shape.vtables},
        {of("get_name_size", own.names), own.names.size()},
        {with_bounds("get_size_for_buffer_internal"), Call("get_size_for_buffer")}};
    for (const auto& [answer, truth] : answers) Require(answer == truth, "a query tells the truth");
    std::string bytes(Call("get_size_for_buffer"), 'x'), internal = bytes;
    Call("write_buffer", bytes.data());
    Require(static_cast<int>(with_bounds("write_buffer_internal", internal.data())) == 0 &&
                (raw >= 10 || internal == bytes),
            "the module's own ranges give its own buffer");

    // The sizes of the parts, and then a place for the padding after each.
    const size_t parts = raw >= 11 ? 7 : raw >= 10 ? 6 : raw >= 9 ? 4 : 3;
    uint64_t a[14] = {}, paddings[7];
    for (size_t part = 0; part < parts; ++part) {
      a[part] = paddings[part] = random_.Between(8, 99);
      a[parts + part] = runtime::AddressOf(&paddings[part]);
    }
    Require(Call<int>("get_padding_sizes_for_counters", a[0], a[1], a[2], a[3], a[4], a[5], a[6],
                      a[7], a[8], a[9], a[10], a[11], a[12], a[13]) == 0,
            "paddings are given");
    for (size_t part = 0; part < parts; ++part) {
      // Records need none, and LLVM 13 gives the number of its 8-byte counters.
      Require(paddings[part] == (part < (raw >= 8 ? 1 : 2) ? 0 : -a[part] % 8), "paddings align");
    }

    const unsigned mode = random_.Pick({0700, 0750, 0755});
    const std::string folder = StrCat(setting_.root, "/", random_.U64(), "/below");
    Call("set_dir_mode", mode);
    Call("recursive_mkdir", (folder + "/file").c_str());
    Require(Call<unsigned>("get_dir_mode") == mode && !fs::exists(folder + "/file") &&
                fs::status(folder).permissions() == static_cast<fs::perms>(mode),
            "folders are made with the chosen mode");
  }

  void CheckPipe() {
    const std::string path = setting_.root + "/pipe";
    mkfifo(path.c_str(), 0600);
    // After a write to a device, the runtime would not wait.
    Call("set_filename", (setting_.root + "/file").c_str());
    Call("write_file");
    Count(kFirstValue);
    Call("set_filename", path.c_str());
    std::string bytes;
    std::thread reader([&, delay = random_.Pick({0, 2000})] {
      usleep(delay);
      const Descriptor pipe(open(path.c_str(), O_RDONLY));
      char piece[512];
      for (ssize_t size; (size = read(pipe.get(), piece, sizeof piece)) > 0;)
        bytes.append(piece, size);
    });
    Require(module_.Call<int>("write_file") == 0, "a write waits for a pipe's reader");
    reader.join();
    unwritten_[0] = 0;
    Require(Parse(bytes).cells == unwritten_, "a pipe gets the new counts");
    Require(Call<int>("write_file") != 0, "no write waits for a reader that has left");
  }

  // A signal handler frees the lock for which the write is waiting, and may write too.
  void CheckLockedFile() {
    static struct {
      int file;
      bool was_honoured;
      int (*write)();
    } waiting;
    const std::string path = setting_.root + "/locked";
    waiting = {open(path.c_str(), O_RDWR | O_CREAT, 0600), false};
    if (!setting_.sandbox && random_.OneIn(2)) {
      waiting.write = reinterpret_cast<int (*)()>(module_.Object("write_file").data());
    }
    Call("set_filename", path.c_str());
    if (random_.OneIn(3)) Call("set_file_object", fopen(path.c_str(), "r+"), 1);
    const auto lock = [](short type) {
      struct flock whole = {.l_type = type};
      return fcntl(waiting.file, F_OFD_SETLK, &whole) == 0;
    };
    lock(F_WRLCK);
    signal(SIGALRM, [](int) {
      waiting.was_honoured = lseek(waiting.file, 0, SEEK_END) == 0;
      decltype(lock)()(F_UNLCK);
      if (waiting.write != nullptr) waiting.write();
    });
    const itimerval soon = {.it_value = {0, 3000}};
    setitimer(ITIMER_REAL, &soon, nullptr);
    Require(module_.Call<int>("write_file") == 0 && waiting.was_honoured && lock(F_WRLCK),
            "a write waits for the file's lock, and gives it back");
    Require(Parse(RequireOk(ReadFile(path), "it is there")).cells == unwritten_,
            "a handler's write and the one that it interrupts store each count once");
  }

  void CheckMismatch() {
    std::string bytes(1 << 16, 'x');
    Require(Call<int>("write_file") != 0 && Call<int>("write_buffer", bytes.data()) != 0 &&
                Call("write_profile", bytes.data(), bytes.size()) == 0,
            "objects of another version are not written");
    module_.Unload([] {});
    Require(
        ReadDisk().empty() && messages_.Read().starts_with("profvet runtime: error: no profile"),
        "objects of another version leave an error and no file");
    _exit(0);
  }

  Setting& setting_;
  Random& random_;
  const MemoryFile& messages_;
  LoadedModule module_;
  std::optional<MadeModule> made_;

  // What the last step should have brought about.
  std::map<std::string, ProfileFile> disk_;
  std::vector<std::pair<std::string, std::string>> said_;  // How each message starts and ends.
  std::vector<audit::Event> log_;

  Cells live_ = {}, unwritten_ = {};  // The first since the last reset.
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

void PlayInChild(Random& random, const std::string& root, const MemoryFile& messages) {
  fcntl(messages.descriptor(), F_SETFL, O_APPEND);
  dup2(messages.descriptor(), STDERR_FILENO);
  setvbuf(stdout, nullptr, _IONBF, 0);
  umask(022);
  const size_t module = random.Below(ModuleImages().size());
  Setting setting{.image = ModuleImages()[module],
                  .root = fs::canonical(root),
                  .logged_function = random.Pick({"", "f1", "101", "0x65"}),
                  .sandbox = random.OneIn(5),
                  .verbose = random.OneIn(8),
                  .logs = !random.OneIn(3),
                  .can_map = module != 1,
                  .site_limit = random.Pick({0U, 0U, 1U, 7U, 255U, 300U})};
  setting.odd_text = setting.odd_text_in_log = std::string(random.Pick(kValidText));
  for (const char byte : random.OneIn(2) ? random.Pick(kInvalidText) : "") {
    setting.odd_text += byte;
    setting.odd_text_in_log += "\xef\xbf\xbd";
  }
  fs::create_directory(setting.root + "/temporary");
  fs::current_path(setting.root);
  const std::pair<const char*, std::string> variables[] = {
      {"TMPDIR", setting.root + "/temporary"},
      {"PROFVET_SANDBOX", setting.sandbox ? "1" : ""},
      {"LLVM_PROFILE_VERBOSE", setting.verbose ? "1" : ""},
      {"LLVM_VP_MAX_NUM_VALS_PER_SITE", setting.site_limit ? StrCat(setting.site_limit) : ""},
      {"PROFVET_LOG", setting.logs ? setting.root + "/log" : ""},
      {"PROFVET_LOG_FUNCTIONS", "f9, 0xaF," + setting.logged_function}};
  for (const auto& [name, value] : variables) {
    value.empty() ? unsetenv(name) : setenv(name, value.c_str(), 1);
  }
  std::printf("module %zu%s\n", module, setting.sandbox ? " in a sandbox" : "");
  Run(setting, random, messages).Play(true);
  if (random.OneIn(2)) Run(setting, random, messages).Play(false);
}

void Check(Bytes input) {
  // The engine sees nothing of what a child covers, so the input is only a seed.
  Random random(Random::Replaying(input).U64());
  const MemoryFile messages;
  Ending ending;
  {
    const Scratch scratch = RequireOk(Scratch::Make({}), "there is room for a folder");
    ending = RequireOk(RunInChild([&] { PlayInChild(random, scratch.folder(), messages); },
                                  {.time = std::chrono::seconds(20)}),
                       "a child can be started");
  }
  if (ending.succeeded()) return;
  const std::string said = messages.Read();
  const size_t mark = said.find(kViolationMark.data());
  const size_t start = mark + kViolationMark.size();
  Violated(mark == said.npos ? "the runtime neither crashes nor hangs"
                             : said.substr(start, said.find('\n', start) - start),
           ending.out + said);
}

const Registration kTarget({
    .name = "runtime_calls",
    .covers = "lib/runtime/",
    .run = Check,
    .largest_input = 8,
});

}  // namespace
}  // namespace profvet::fuzz::runtime_calls
