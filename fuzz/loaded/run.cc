#include "fuzz/loaded/run.h"

#include <sys/wait.h>

#include <algorithm>
#include <cstdio>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "os/output_file.h"

namespace profvet::fuzz::runtime_calls {

void Run::FillModule(bool is_first) {
  if (is_first) ChooseShape(module_, random_, setting_);
  made_.emplace(setting_.shape, random_.Below(4), 0,
                [&](const std::string& name) { return module_.Object(name); });
  Store(module_.Object("version").data(), setting_.shape.version);
}

void Run::Play(bool is_first) {
  const std::string pattern = NewPattern();
  const uint64_t source = random_.Below(4);  // The default, the compiler or the environment.
  setenv("LLVM_PROFILE_FILE", source >= 2 ? pattern.c_str() : "", 1);
  if (!random_.OneIn(4)) unsetenv(kStartedVariable);
  const bool starts_file = getenv(kStartedVariable) == nullptr;
  const bool mismatched = is_first && random_.OneIn(20);
  module_.Load([&] {
    FillModule(is_first);
    disk_ = ReadDisk();
    if (mismatched) Store(module_.Object("version").data(), setting_.shape.version + 1);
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

std::string Run::NewPattern() {
  const bool may_map = !dumped_ && !object_ && random_.OneIn(5);
  if (!may_map && random_.OneIn(4)) {
    return random_.Pick<std::string>({"/dev/null", setting_.root, setting_.root, "%m%m"});
  }
  std::string pattern = random_.Pick<std::string>({"a", "a", "new/er/a", "%tb", "%h/%b"});
  if (random_.OneIn(4)) pattern += setting_.odd_text;
  if (random_.OneIn(3)) pattern += "+%p";
  pattern += random_.Pick({"", "", "-%m", "-%3m"});
  return absl::StrCat(pattern, may_map ? "%c" : "", random_.OneIn(8) ? "" : ".profraw");
}

void Run::Count(size_t cell) {
  const CellPlace& place = setting_.places[cell];
  (*setting_.ever_counted)[cell] = 1;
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

void Run::CountValue(const CellPlace& place, uint64_t count) {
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

void Run::Reset() {
  Call("reset_counters");
  Log(events::Reset{{CountersOf(unwritten_)}});
  live_ = unwritten_ = {};
  family_ = nullptr;
  inherited_.reset();
  trace_.clear();
  dumped_ = failed_ = false;
  if (layout().temporal() && mapped_.empty()) last_.reset();
}

void Run::Rename() {
  const std::string pattern = NewPattern();
  const bool is_default = random_.OneIn(16);
  Call("set_filename", is_default ? nullptr : pattern.c_str());
  if (!mapped_.empty()) return;
  NoteInheritedFile();
  Adopt(is_default ? "default.profraw" : pattern);
  MapIfWanted();
  if (wants_mapping_ || !random_.OneIn(4)) return;
  // The program's name outranks the others.
  Call("initialize_file");
  NoteInheritedFile();
  CheckName();
}

void Run::ChooseFileObject() {
  NoteInheritedFile();
  object_.reset();
  last_.reset();
  const bool merges = random_.OneIn(2);
  FILE* file = nullptr;
  if (!random_.OneIn(3)) {
    object_ = {"", absl::StrCat(setting_.root, "/object", random_.U64()), merges};
    file = fopen(object_->path.c_str(), random_.Pick({"w+", "a+"}));
  }
  Require(Call<int>("set_file_object", file, merges ? 1 : 0) == 0, "a file object is accepted");
  if (object_ && !mapped_.empty()) Write(true);
}

void Run::RuinPool() {
  if (!named_.is_pool || !mapped_.empty()) return;
  for (int spare = random_.Pick({0, 0, 1, 7, 8}); spare >= 0; --spare) {
    const std::string path = Beside(spare).path;
    fs::create_directories(fs::path(path).parent_path());
    RequireOk(WriteFile(path, std::string(random_.Pick({4, 400}), 'j')), "junk can be written");
    disk_[path] = {.is_junk = true};
  }
}

void Run::Fork(int depth) {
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

void Run::Unload() {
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
    Log(file.profiles == 1 ? events::MappedCounts{CountersOf(file.cells)} : events::MappedCounts{});
  }
  if (failed_ && family_ != nullptr) Add(*family_, unwritten_);
  Log(events::Unload{{CountersOf(unwritten_)}});
  Require(watch_.mappings() <= (mapped_.empty() ? 0 : 1), "an unloaded module frees its memory");
  CheckEffects();
}

void Run::TakeSteps(int depth) {
  for (uint64_t left = random_.Below(depth == 0 ? 24 : 10);; --left) {
    CheckEffects();
    if (left == 0) return;
    const uint64_t calls = watch_.calls();
    for (uint64_t counts = random_.Below(4); counts > 0; --counts) Count(random_.Below(kCells));
    Require(watch_.calls() == calls, "counting makes no system call");
    const bool was_dumped = dumped_;
    const absl::string_view step = random_.Pick<absl::string_view>(
        {"write", "write", "write", "write", "dump", "reset", "rename", "rename", "object", "chdir",
         "ruin", "fork", "fork", "buffers", "queries", "crowd"});
    std::printf("%*s%s, with %s\n", 2 * depth, "", step.data(), pattern_.c_str());
    if (step == "write" || (step == "dump" && !random_.OneIn(4))) {
      const int status = Call<int>(step == "dump" ? "dump" : "write_file");
      if (step == "dump") Log(events::Dump{});
      Require(status == (WriteIfDue() ? 0 : -1), "a write says whether it succeeded");
    } else if (step == "dump") {
      Call("set_dumped");
    }
    dumped_ |= step == "dump";
    if (step == "reset") Reset();
    const bool is_idle = step == "reset" || (was_dumped && (step == "write" || step == "dump"));
    Require(!is_idle || setting_.logs || watch_.calls() == calls,
            "a call that has nothing to write makes no system call");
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

}  // namespace profvet::fuzz::runtime_calls
