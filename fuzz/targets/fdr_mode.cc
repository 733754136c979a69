// Property: for any calls of the XRay mode, in any state, with events from threads that come and
// go, forks and failing system calls, the statuses, files, logs, messages and counts of dropped
// events are those that docs/xray.md describes. The module is linked with the real archive.

#include <sched.h>

#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fdr/processor.h"
#include "fuzz/fdr/logger_model.h"
#include "fuzz/harness/embedded.h"
#include "fuzz/harness/in_child.h"
#include "fuzz/harness/packed.h"
#include "fuzz/loaded/logger_system.h"
#include "fuzz/loaded/module/xray_state.h"
#include "fuzz/xray/plain_reader.h"
#include "profvet/fdr.h"

extern "C" const char profvet_fuzz_logger_images[];

namespace profvet::fuzz::fdr_mode {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;
using enum fdr::InitStatus;
using fdr::FlushStatus;
using xray::Kind;

thread_local int destructor_rounds = 0;

// One load of the logger.
class Session {
 public:
  Session(Random& random, const std::string& root, const MemoryFile& messages)
      : random_(random),
        root_(root),
        messages_(messages),
        system_{random, root},
        module_(EmbeddedFiles(profvet_fuzz_logger_images)[0],
                [this](LibcCall& call) { system_.See(call); }) {}

  void Play() {
    current = this;
    LoggerSystem::key_value = nullptr;
    fs::create_directories(root_ + "/below");
    base_ = random_.Pick<std::string>({"xray-log.", "b-", root_ + "/c", root_.substr(1) + "/d"});
    fs::current_path(base_.ends_with("/d") ? "/" : root_);
    // The name of a log then just fits, or just does not.
    if (random_.OneIn(12)) {
      base_ = root_;
      base_.resize(PATH_MAX - 8 - strlen(program_invocation_short_name) + random_.Below(2), '/');
    }
    is_verbose_ = random_.OneIn(2);
    const bool starts = random_.OneIn(3);
    const std::string options =
        StrCat(starts ? "xray_mode=profvet-fdr" : random_.Pick({"", "xray_mode=xray-fdr"}),
               is_verbose_ ? " verbosity=1" : "",
               base_ == "xray-log." ? "" : " xray_logfile_base='" + base_ + "'");
    setenv("XRAY_OPTIONS", options.c_str(), 1);
    module_.Load([&] {
      xray_ = reinterpret_cast<XRayState*>(module_.Object("xray").data());
      if (starts) setenv("XRAY_FDR_OPTIONS", absl::StrJoin(ChooseOptions(), " ").c_str(), 1);
    });
    if (starts) ExpectStart();
    Require(xray_->selected == starts && (system_.at_exit != nullptr) == (state_ == kInitialized),
            "the environment starts the mode, and has it flushed at exit");
    TakeSteps(0);
    if (system_.at_exit != nullptr) {
      if (state_ == kInitialized) state_ = kFinalized;
      Flush(system_.at_exit);
    }
    // An event makes this thread let go of an old generation. What stays are records of one size.
    if (state_ == kUninitialized) Event();
    std::set<uint64_t> sizes;
    for (const auto& [address, size] : system_.mappings) sizes.insert(size);
    Require(state_ != kUninitialized || (sizes.size() <= 1 && system_.mappings.size() <= 4),
            "the buffers go once no thread holds them");
    module_.Unload([] {});
    fs::remove_all(root_);
  }

 private:
  static inline Session* current = nullptr;

  static uint64_t Clock(uint16_t* cpu) {
    errno = ERANGE;
    if (current->random_.OneIn(16)) {
      current->xray_->mode.handle_function(1, 0);
      ++current->dropped_[PROFVET_FDR_REENTRY];
    }
    *cpu = current->cpu_;
    return current->tsc_;
  }

  // In any order, they give the values that the model then has.
  std::vector<std::string> ChooseOptions() {
    rate_ =
        random_.OneIn(12) ? 0 : random_.Pick<uint64_t>({1'000'000, 2'500'000, uint64_t{1} << 62});
    module_.Call<int>("set_clock", rate_ == 0 ? nullptr : Clock, rate_);
    std::vector<std::string> settings;
    const auto choose = [&](const char* name, uint64_t usual, uint64_t other, bool is_given) {
      if (is_given) settings.push_back(StrCat(name, "=", other));
      return is_given ? other : usual;
    };
    // The real clock's times are not known, so nothing may depend on them.
    const bool any = rate_ != 0;
    threshold_ = choose("func_duration_threshold_us", 5, any ? random_.Below(5) : 0,
                        !any || random_.OneIn(2));
    buffer_size_ =
        choose("buffer_size", 16384, random_.Between(128, 300), any && !random_.OneIn(8));
    buffers_ = choose("buffer_max", 100, random_.Pick({1, 1, 2, 5, 128}), any && !random_.OneIn(8));
    grace_ = choose("grace_period_ms", 0, random_.Pick({1, 999, 1000, 2345}), random_.OneIn(2));
    is_file_backed_ = choose("file_backed", 0, 1, random_.OneIn(3)) != 0;
    writes_file_ = choose("no_file_flush", 0, 1, random_.OneIn(8)) == 0;
    problem_.clear();
    if (random_.OneIn(8)) {
      settings.push_back("grace_period_ms=" + std::string(random_.Pick({1, 2000}), 'x'));
      problem_ = StrCat("not started: the option '", settings.back(), "' takes a whole number");
    }
    random_.Shuffle(settings);
    return settings;
  }

  void Say(const std::string& line) { said_ += ("profvet-fdr: " + line).substr(0, 1023) + "\n"; }
  void SayFailure(const char* action, const std::string& what, int error) {
    Say(StrCat("cannot ", action, " ", what.substr(0, 800), ": ", strerror(error)));
  }

  bool ExpectFile(const fs::path& base, const char* suffix) {
    const std::string name =
        StrCat(base.string(), program_invocation_short_name, ".XXXXXX", suffix);
    RequireSame(system_.asked, name.size() < PATH_MAX ? name : "",
                "files are named as XRay names them");
    if (system_.created.empty()) SayFailure("create", name, ENAMETOOLONG);
    return !system_.created.empty();
  }

  void Discard() {
    files_.erase(std::exchange(ring_, ""));
    model_.reset();
    state_ = kUninitialized;
  }

  void ExpectStart() {
    Discard();
    if (!problem_.empty()) return Say(problem_);
    if (is_file_backed_ && !ExpectFile(fs::current_path() / base_, ".ring")) return;
    if (system_.struck == "posix_fallocate")
      return SayFailure("make room for", system_.created, ENOSPC);
    if (system_.struck == "mmap") return SayFailure("map", "the buffers", ENOSPC);
    if (is_file_backed_) {
      files_[ring_ = system_.created];
      Require(fs::file_size(ring_) == 128 + buffers_ * ((buffer_size_ + 79) / 64 * 64),
              "a ring file has room for its buffers, and no more");
    }
    const bool is_endless = rate_ >> 62 != 0 && threshold_ >= 4;
    model_.emplace(buffer_size_, buffers_,
                   is_endless ? UINT64_MAX : rate_ * threshold_ / 1'000'000);
    dropped_ = {};
    started_ = fdr::ReadTsc();
    state_ = kInitialized;
  }

  // As from a signal handler, while another call is at work.
  void RequireBusy(fdr::InitStatus status) const {
    Require(xray_->mode.init(0, 0, nullptr, 0) == status && xray_->mode.finalize() == status &&
                xray_->mode.flush() == FlushStatus::kNotFlushing &&
                (xray_->next == nullptr || xray_->next({}).data == nullptr),
            "a call that finds another at work returns its state");
  }

  void Initialize() {
    if (state_ == kInitialized)
      return Require(xray_->mode.init(0, 0, nullptr, 0) == kInitialized,
                     "a running mode is not started again");
    std::string environment, config;
    for (const std::string& setting : ChooseOptions()) {
      const bool is_later = random_.OneIn(2), is_size = setting.starts_with("buffer_size");
      (is_later ? config : environment) += setting + " ";
      if (is_later && is_size) environment += "buffer_size=1 ";
    }
    const bool has_sizes = rate_ != 0 && random_.OneIn(4);
    if (has_sizes) buffer_size_ = random_.Between(127, 130), buffers_ = random_.Between(1, 3);
    if (buffer_size_ == 127 && problem_.empty()) {
      problem_ = "not started: the option 'buffer_size' must be from 128 to 1073741824";
    }
    setenv("XRAY_FDR_OPTIONS", environment.c_str(), 1);
    const size_t size = random_.OneIn(2) ? config.size() : 0;
    if (size != 0) config += "beyond";
    system_.meanwhile = [&] { RequireBusy(kInitializing); };
    const fdr::InitStatus status =
        xray_->mode.init(has_sizes ? buffer_size_ : 0, has_sizes ? buffers_ : 0,
                         config.empty() ? nullptr : config.data(), size);
    system_.meanwhile = nullptr;
    ExpectStart();
    Require(status == state_, "a start says whether it succeeded");
  }

  void RequireEvents(Bytes log) const {
    DecodedXrayLog decoded = DecodeXrayLog(log);
    for (xray::Event& event : decoded.events) {
      if (rate_ != 0) break;
      Require(event.cpu == sched_getcpu() && started_ <= event.tsc && event.tsc <= fdr::ReadTsc(),
              "events have the real time and CPU");
      event.tsc = event.cpu = 0;
    }
    RequireSame(DescribeFindings(decoded.errors) + DescribeEvents(decoded.events),
                DescribeEvents(model_->Events()), "a log holds the model's events");
  }

  void RequireLog(Bytes log) const {
    RequireEvents(log);
    const auto rate = Load<uint64_t>(log.data() + 8);
    Require(rate_ != 0 ? rate == rate_ : 900'000'000 < rate && rate < 1'100'000'000,
            "a log has the clock's rate");
    const auto dropped =
        static_cast<uint32_t>(dropped_[0] + dropped_[1] + dropped_[2] + dropped_[3]);
    Require(log.substr(0, 8) ==
                    Packed(uint16_t{5}, uint16_t{1}, rate_ != 0 || fdr::TscIsInvariant() ? 3 : 0) &&
                Load<uint64_t>(log.data() + 16) == buffer_size_ &&
                Load<uint32_t>(log.data() + 28) == dropped &&
                (Load<uint32_t>(log.data() + 24) != 0) == (dropped != 0),
            "a log's header has the settings and the number of dropped events");
  }

  void Flush(const std::function<void()>& flush) {
    system_.skips_sleep = true;
    system_.slept = {};
    system_.meanwhile = [&] { RequireBusy(kFinalizing); };
    flush();
    system_.skips_sleep = false;
    system_.meanwhile = nullptr;
    if (state_ == kFinalized) ExpectFlush();
    CheckEffects();
  }

  void ExpectFlush() {
    Require(system_.slept.tv_nsec < 1'000'000'000 &&
                system_.slept.tv_sec * 1'000'000'000 + system_.slept.tv_nsec ==
                    static_cast<int64_t>(grace_ * 1'000'000),
            "a flush waits for the grace period");
    if (writes_file_) {
      if (!ExpectFile(base_, "")) return;
      const std::string& path = system_.created;
      if (!system_.struck.empty()) return SayFailure("write", path, ENOSPC);
      RequireLog(RequireOk(ReadFile(path), "a flush leaves its log"));
      fs::remove(path);
      if (model_->LogSize() == 32) {
        Say(path + " has no events; was the code patched (patch_premain=true or __xray_patch)?");
      } else if (is_verbose_) {
        Say("wrote " + path);
      }
    }
    const char* reasons[] = {
        "other threads held every buffer; raise buffer_max",
        "from signal handlers that interrupted the recorder",
        "empty, larger than buffer_size allows, or with a function id above 28 bits",
        "after their thread's last destructor round"};
    for (size_t reason = 0; reason < 4; ++reason) {
      const uint64_t count = dropped_[reason];
      if (count > 0)
        Say(StrCat("dropped ", count, count > 1 ? " events: " : " event: ", reasons[reason]));
    }
    Discard();
  }

  void Fork() {
    if (!ring_.empty()) files_[ring_] = RequireOk(ReadFile(ring_), "the ring file is there");
    ring_.clear();
    if (model_) dropped_ = {};
    ++system_.process;
    system_.in_child();
    state_ == kInitialized ? ExpectStart() : Discard();
  }

  void Event() {
    tsc_ += random_.Below(8);
    if (random_.OneIn(16)) cpu_ = random_.Below(3);
    xray::Event event{
        .kind = random_.Pick({Kind::kEntry, Kind::kEntry, Kind::kExit, Kind::kExit, Kind::kTailExit,
                              Kind::kEntryWithArgument, Kind::kCustomEvent, Kind::kTypedEvent}),
        .process = system_.process,
        .thread = static_cast<uint32_t>(gettid())};
    // XRay has the other handlers only once the mode has been started.
    if (xray_->entry == nullptr && !model_) event.kind = Kind::kEntry;
    if (rate_ != 0) event.tsc = tsc_, event.cpu = cpu_;
    if (event.kind != Kind::kCustomEvent) event.id = random_.OneIn(4) ? 2 : 1;
    if (HasPayload(event.kind)) event.data = random_.String(random_.Below(6));
    if (event.kind == Kind::kEntryWithArgument) event.arguments = {random_.U64()};
    const auto id = static_cast<int32_t>(event.id);
    errno = EDOM;
    if (event.kind < Kind::kEntryWithArgument)
      xray_->mode.handle_function(id, static_cast<int>(event.kind));
    if (event.kind == Kind::kEntryWithArgument) xray_->entry(id, 3, event.arguments[0]);
    if (event.kind == Kind::kCustomEvent) xray_->custom(event.data.data(), event.data.size());
    if (event.kind == Kind::kTypedEvent) xray_->typed(id, event.data.data(), event.data.size());
    Require(errno == EDOM, "an event leaves errno");
    if (state_ != kInitialized) return;
    destructor_rounds == 4 ? void(++dropped_[PROFVET_FDR_THREAD_ENDED]) : model_->Log(event);
    dropped_[PROFVET_FDR_UNFIT] = model_->unfit();
    dropped_[PROFVET_FDR_NO_BUFFER] = model_->dropped() - model_->unfit();
  }

  // The threads that started this one wait for it, and keep their buffers meanwhile.
  void RunThread(int depth) {
    Event();
    TakeSteps(depth);
    while (destructor_rounds < 4) {
      Require(LoggerSystem::key_value != nullptr, "a thread asks for each round of destructors");
      system_.at_thread_exit(std::exchange(LoggerSystem::key_value, nullptr));
      ++destructor_rounds;
      if (model_) model_->EndThread(gettid());
      if (random_.OneIn(3)) Event();
    }
    Require(LoggerSystem::key_value == nullptr, "a thread leaves no value behind");
  }

  void CheckEffects() {
    RequireSame(messages_.Read(), std::exchange(said_, ""),
                "the logger says what happened, and nothing else");
    Require(ftruncate(STDERR_FILENO, 0) == 0 && system_.descriptor < 0, "no file stays open");
    for (size_t reason = 0; reason < dropped_.size(); ++reason) {
      Require(module_.Call("dropped", reason) == dropped_[reason],
              "each drop is counted under its reason");
    }
    size_t found = 0;
    for (const auto& entry : fs::recursive_directory_iterator(root_)) {
      if (entry.is_directory()) continue;
      const auto file = files_.find(entry.path());
      Require(
          file != files_.end() && (file->first == ring_ ||
                                   file->second == RequireOk(ReadFile(file->first), "it is there")),
          "no file is left behind, and a parent's ring stays as it was");
      ++found;
    }
    Require(found == files_.size(), "a ring file stays until its flush");
    system_.failing = system_.struck = system_.asked = system_.created = "";
  }

  void TakeSteps(int depth) {
    for (uint64_t left = random_.Below(depth == 0 ? 24 : 5);; --left) {
      CheckEffects();
      for (uint64_t events = random_.Pick({0, 1, 4, 12}); events > 0; --events) Event();
      if (left == 0) return;
      const char* usual = state_ == kInitialized ? "finalize"
                          : state_ == kFinalized ? "flush"
                                                 : "start";
      const absl::string_view step =
          random_.Pick<absl::string_view>({usual, usual, usual, usual, "start", "finalize", "flush",
                                           "read", "thread", "thread", "fork", "chdir"});
      std::printf("%*s%s\n", 2 * depth, "", step.data());
      if (step == "start" || step == "fork")
        system_.failing = random_.Pick({"", "", "", "mkostemps", "posix_fallocate", "mmap"});
      if (step == "flush")
        system_.failing = random_.Pick({"", "", "", "mkostemps", "write", "close"});
      if (step == "start") Initialize();
      if (step == "finalize") {
        if (state_ == kInitialized) state_ = kFinalized;
        Require(xray_->mode.finalize() == state_, "only a running mode is finalized");
      }
      if (step == "flush") {
        const bool was_finalized = state_ == kFinalized;
        FlushStatus status{};
        Flush([&] { status = xray_->mode.flush(); });
        Require(status ==
                    (was_finalized && !model_ ? FlushStatus::kFlushed : FlushStatus::kNotFlushing),
                "a flush says whether it succeeded");
      }
      if (step == "read" && !ring_.empty())
        RequireEvents(RequireOk(ReadFile(ring_), "the ring file is there"));
      if (step == "read" && (state_ == kFinalized || xray_->next != nullptr)) {
        std::string log;
        for (fdr::XRayBuffer piece = xray_->next({}); piece.data != nullptr;
             piece = xray_->next(piece)) {
          log.append(static_cast<const char*>(piece.data), piece.size);
        }
        state_ == kFinalized ? RequireLog(log)
                             : Require(log.empty(), "only a finalized log can be read");
      }
      if (step == "thread" && depth < 2) std::thread([&] { RunThread(depth + 1); }).join();
      if (step == "fork" && depth == 0) Fork();
      if (step == "chdir" && !base_.ends_with("/d"))
        fs::current_path(root_ + random_.Pick({"", "/below"}));
    }
  }

  Random& random_;
  std::string root_;
  const MemoryFile& messages_;
  LoggerSystem system_;
  LoadedModule module_;
  XRayState* xray_ = nullptr;

  std::string base_, problem_;
  uint64_t rate_ = 0;  // 0 with the real clock.
  uint64_t threshold_ = 0, buffer_size_ = 0, buffers_ = 0, grace_ = 0;
  bool is_verbose_ = false, is_file_backed_ = false, writes_file_ = true;

  fdr::InitStatus state_ = kUninitialized;
  std::optional<LoggerModel> model_;
  // By reason. The last index is that of no reason, for which the logger must answer 0.
  std::array<uint64_t, 5> dropped_ = {};
  // The made-up clock starts at the real time and CPU. A logger that wrongly tried the real clock's
  // fast path would otherwise see a jump, and fall back on the right one.
  uint64_t tsc_ = fdr::ReadTsc(), started_ = 0;
  uint16_t cpu_ = sched_getcpu();
  std::string said_, ring_;
  std::map<std::string, std::string> files_;  // Ring files, and what those of parents hold.
};

void Check(Bytes input) {
  CheckInChild(input, [](Random& random, const std::string& root, const MemoryFile& messages) {
    cpu_set_t one = {};
    CPU_SET(sched_getcpu(), &one);
    Require(sched_setaffinity(0, sizeof one, &one) == 0, "the harness can stay on one CPU");
    const std::string folder = fs::canonical(root) / "logs";
    for (int load = 0; load < 4; ++load) Session(random, folder, messages).Play();
  });
}

const Registration kTarget({
    .name = "fdr_mode",
    .covers = "lib/fdr/",
    .run = Check,
    .generate = GenerateSeed,
    .largest_input = 8,
});

}  // namespace
}  // namespace profvet::fuzz::fdr_mode
