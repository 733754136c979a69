// The XRay mode "profvet-fdr": its life cycle, and the functions of <profvet/fdr.h>.

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fdr/clock.h"
#include "fdr/handlers.h"
#include "fdr/log_file.h"
#include "fdr/options.h"
#include "fdr/sleds.h"
#include "fdr/xray_abi.h"

namespace profvet::fdr {
namespace {

static_assert(uint32_t{PROFVET_FDR_NO_BUFFER} == wire::kNoBuffer &&
              uint32_t{PROFVET_FDR_REENTRY} == wire::kReentry &&
              uint32_t{PROFVET_FDR_UNFIT} == wire::kUnfit &&
              uint32_t{PROFVET_FDR_THREAD_ENDED} == wire::kThreadEnded);

// Whoever moves the state to kInitializing or kFinalizing owns the variables below it until they
// move it on. Nobody waits: a call that finds the wrong state returns that state.
constinit std::atomic<InitStatus> mode_state = InitStatus::kUninitialized;
constinit Options mode_options;
constinit RingSettings ring_settings;
constinit RingFile ring_file;

profvet_fdr_clock injected_clock = nullptr;
uint64_t injected_ticks_per_second = 0;

bool ReadOptions(size_t buffer_size, size_t buffer_max, std::string_view config) {
  mode_options = {};
  OptionError error = ParseOptions(Environment("XRAY_FDR_OPTIONS"), mode_options);
  if (error.problem == nullptr) error = ParseOptions(config, mode_options);
  if (buffer_size != 0) mode_options.buffer_size = buffer_size;
  if (buffer_max != 0) mode_options.buffer_max = buffer_max;
  if (error.problem == nullptr) error = CheckOptions(mode_options);
  if (error.problem == nullptr) return true;
  Complain("not started: the option '%.*s' %s", static_cast<int>(error.setting.size()),
           error.setting.data(), error.problem);
  return false;
}

RingSettings SettingsFor(const Options& options) {
  const bool injected = injected_clock != nullptr;
  const uint64_t rate = injected ? injected_ticks_per_second : TscTicksPerSecond();
  uint64_t scaled = 0;
  const bool endless = __builtin_mul_overflow(rate, options.func_duration_threshold_us, &scaled);
  return {.buffer_size = options.buffer_size,
          .buffers = static_cast<uint32_t>(options.buffer_max),
          .threshold_ticks = endless ? UINT64_MAX : scaled / 1'000'000,
          .ticks_per_second = rate,
          .clock_flags = injected ? wire::kConstantTsc | wire::kNonstopTsc : TscFlags(),
          .clock = injected_clock};
}

InitStatus StartGeneration() {
  int file = -1;
  if (mode_options.file_backed) {
    file = ring_file.Create(ring_settings.StorageSize());
    if (file < 0) return InitStatus::kUninitialized;
  }
  const bool started = ProcessRecorder().Start(ring_settings, file);
  if (!started) {
    ComplainOfErrno("map", "the buffers");
    ring_file.Remove();
  }
  if (file >= 0) close(file);
  return started ? InitStatus::kInitialized : InitStatus::kUninitialized;
}

void DiscardGeneration() {
  ProcessRecorder().Retire();
  ring_file.Remove();
}

InitStatus Initialize(size_t buffer_size, size_t buffer_max, void* config, size_t config_size) {
  InitStatus state = mode_state.load();
  if ((state != InitStatus::kUninitialized && state != InitStatus::kFinalized) ||
      !mode_state.compare_exchange_strong(state, InitStatus::kInitializing)) {
    return state;
  }
  DiscardGeneration();
  // __xray_log_init_mode passes a C string, and 0 for its size.
  const char* text = config != nullptr ? static_cast<const char*>(config) : "";
  const size_t size = config_size != 0 ? strnlen(text, config_size) : strlen(text);
  if (!ReadOptions(buffer_size, buffer_max, {text, size})) {
    return mode_state = InitStatus::kUninitialized;
  }
  ring_settings = SettingsFor(mode_options);
  __xray_set_handler_arg1(kSledTargets.entry_with_argument);
  __xray_set_customevent_handler(kSledTargets.custom_event);
  __xray_set_typedevent_handler(kSledTargets.typed_event);
  return mode_state = StartGeneration();
}

XRayBuffer NextBuffer(XRayBuffer previous) {
  if (mode_state != InitStatus::kFinalized) return {};
  Ring& ring = *ProcessRecorder().current();
  const Piece piece = previous.data == nullptr ? ring.FirstPiece() : ring.NextPiece();
  return {piece.data, piece.size};
}

InitStatus Finalize() {
  InitStatus state = InitStatus::kInitialized;
  if (!mode_state.compare_exchange_strong(state, InitStatus::kFinalizing)) return state;
  ProcessRecorder().current()->Close();
  __xray_log_set_buffer_iterator(NextBuffer);
  return mode_state = InitStatus::kFinalized;
}

void ReportDrops(const Ring& ring) {
  constexpr const char* kReasons[wire::kDropReasons] = {
      "other threads held every buffer; raise buffer_max",
      "from signal handlers that interrupted the recorder",
      "empty, larger than buffer_size allows, or with a function id above 28 bits",
      "after their thread's last destructor round"};
  for (uint32_t reason = 0; reason < wire::kDropReasons; ++reason) {
    const uint64_t count = ring.Dropped(static_cast<wire::DropReason>(reason));
    if (count == 0) continue;
    Complain("dropped %" PRIu64 " event%s: %s", count, count == 1 ? "" : "s", kReasons[reason]);
  }
}

FlushStatus Flush() {
  InitStatus state = InitStatus::kFinalized;
  if (!mode_state.compare_exchange_strong(state, InitStatus::kFinalizing)) {
    return FlushStatus::kNotFlushing;
  }
  if (const uint64_t wait = mode_options.grace_period_ms; wait > 0) {
    const timespec pause = {static_cast<time_t>(wait / 1000),
                            static_cast<long>(wait % 1000 * 1'000'000)};
    nanosleep(&pause, nullptr);
  }
  Ring& ring = *ProcessRecorder().current();
  if (!mode_options.no_file_flush && !WriteLog(ring)) {
    mode_state = InitStatus::kFinalized;  // Nothing is lost: the program may try again.
    return FlushStatus::kNotFlushing;
  }
  ReportDrops(ring);
  DiscardGeneration();
  mode_state = InitStatus::kUninitialized;
  return FlushStatus::kFlushed;
}

// The child starts with empty buffers of its own, so no event is in two logs, and it never writes
// to its parent's ring file.
void RestartInChild() {
  const bool was_recording = mode_state == InitStatus::kInitialized;
  if (Ring* ring = ProcessRecorder().current()) ring->Disown();
  ring_file.Forget();
  ForgetThreadIdentity();
  ProcessRecorder().Retire();
  mode_state = was_recording ? StartGeneration() : InitStatus::kUninitialized;
}

void FlushAtExit() {
  Finalize();
  Flush();
}

// Ahead of the program's own constructors, so that they can select the mode or be recorded.
[[gnu::constructor(101)]] void RegisterMode() {
  WatchThreadExits();
  pthread_atfork(nullptr, nullptr, RestartInChild);
  __xray_log_register_mode(PROFVET_FDR_MODE, {Initialize, Finalize, kSledTargets.function, Flush});
  if (FindSetting(Environment("XRAY_OPTIONS"), "xray_mode") != PROFVET_FDR_MODE) return;
  __xray_log_select_mode(PROFVET_FDR_MODE);
  if (Initialize(0, 0, nullptr, 0) == InitStatus::kInitialized) atexit(FlushAtExit);
}

}  // namespace
}  // namespace profvet::fdr

// `profvet flags fdr` names this symbol to pull the recorder out of the archive.
[[gnu::visibility("default")]] uint64_t profvet_fdr_dropped(profvet_fdr_drop_reason reason) {
  namespace fdr = profvet::fdr;
  const auto index = static_cast<uint32_t>(reason);
  if (index >= fdr::wire::kDropReasons) return 0;
  return fdr::ProcessRecorder().Dropped(static_cast<fdr::wire::DropReason>(index));
}

[[gnu::visibility("default")]] void profvet_fdr_set_clock(profvet_fdr_clock clock,
                                                          uint64_t ticks_per_second) {
  profvet::fdr::injected_clock = clock;
  profvet::fdr::injected_ticks_per_second = ticks_per_second;
}
