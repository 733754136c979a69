#include "fuzz/fdr/logger_driver.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fuzz/fdr/logger_model.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/packed.h"
#include "fuzz/harness/target.h"
#include "fuzz/xray/plain_reader.h"

namespace profvet::fuzz {
namespace {

using xray::Event;
using xray::Kind;

constinit fdr::Recorder driven_recorder;

// Rises with every buffer, so that their order is plain however the TSC jumps.
timespec CountingWallClock() {
  static long microseconds = 0;
  ++microseconds;
  return {microseconds / 1'000'000, microseconds % 1'000'000 * 1000};
}

struct SimulatedThread {
  uint64_t tsc = 0;
  uint16_t cpu = 0;
  std::vector<uint32_t> stack;
};

void AdvanceClock(Random& random, SimulatedThread& thread) {
  thread.tsc += random.Below(16);
  if (!random.OneIn(6)) return;
  const uint64_t jump = random.Below(4);
  if (jump == 0) thread.cpu = random.Interesting();
  if (jump == 1) thread.tsc += INT32_MAX - 16 + random.Below(32);
  if (jump == 2) thread.tsc -= random.Below(64);
  if (jump == 3) thread.tsc = random.Interesting();
}

Event NextSimulatedEvent(Random& random, uint32_t number, SimulatedThread& thread) {
  AdvanceClock(random, thread);
  Event event{.cpu = thread.cpu, .process = 7, .thread = number, .tsc = thread.tsc};
  event.kind = random.Pick({Kind::kEntry, Kind::kEntry, Kind::kEntry, Kind::kExit, Kind::kExit,
                            Kind::kExit, Kind::kTailExit, Kind::kEntryWithArgument,
                            Kind::kCustomEvent, Kind::kTypedEvent});
  if (HasPayload(event.kind)) {
    if (event.kind == Kind::kTypedEvent) event.id = random.Interesting() % 65536;
    event.data.assign(random.Below(random.OneIn(4) ? 256 : 24),
                      static_cast<char>(random.Below(256)));
    return event;
  }
  event.id = random.OneIn(16) ? random.Interesting() : random.Below(4);
  if (event.kind == Kind::kEntryWithArgument) event.arguments = {random.Interesting()};
  if (IsEntry(event.kind)) {
    thread.stack.push_back(event.id);
  } else if (!thread.stack.empty() && !random.OneIn(8)) {
    event.id = thread.stack.back();
    thread.stack.pop_back();
  }
  return event;
}

void RequireLogMatches(Bytes log, const LoggerModel& model) {
  const DecodedXrayLog decoded = DecodeXrayLog(log);
  RequireSame(DescribeFindings(decoded.errors), "", "the logger writes a valid log");
  RequireSame(DescribeEvents(decoded.events), DescribeEvents(model.Events()),
              "the log decodes to the model's events");
  Require(log.substr(0, 16) == Packed(uint16_t{5}, uint16_t{1}, 3, uint64_t{1'000'000'000}),
          "the header has the clock's flags and rate");
  Require(log.size() == model.LogSize(), "the log has no needless record");
  Require(Load<uint32_t>(log.data() + 28) == model.dropped(), "dropped events are counted");
  uint64_t last_wall_time = 0;
  for (uint64_t at = 32; at < log.size(); at += 16 + Load<uint64_t>(log.data() + at + 1)) {
    const uint64_t wall_time =
        Load<uint64_t>(log.data() + at + 33) * 1'000'000 + Load<uint32_t>(log.data() + at + 41);
    Require(std::exchange(last_wall_time, wall_time) < wall_time, "the oldest buffer comes first");
  }
}

// What a kill would leave.
void RequireRingMatches(Bytes ring, const LoggerModel& model) {
  const DecodedXrayLog decoded = DecodeXrayLog(ring);
  RequireSame(DescribeFindings(decoded.errors) + DescribeEvents(decoded.events),
              DescribeEvents(model.Events()), "the ring file holds the model's events");
  const bool tells = absl::StrContains(DescribeFindings(decoded.findings),
                                       absl::StrCat("dropped ", model.dropped(), " event"));
  Require(tells == (model.dropped() > 0), "the ring file counts the dropped events");
}

void RequireDropsMatch(const LoggerModel& model) {
  Require(driven_recorder.Dropped(fdr::wire::kUnfit) == model.unfit() &&
              driven_recorder.Dropped(fdr::wire::kNoBuffer) == model.dropped() - model.unfit(),
          "each drop has its reason");
}

}  // namespace

LoggerDriver::~LoggerDriver() {
  for (auto& [number, log] : threads_) log.Leave();
  driven_recorder.Retire();
}

void LoggerDriver::Start(uint64_t buffer_size, uint32_t buffers, uint64_t threshold_ticks,
                         int file) {
  const fdr::RingSettings settings{.buffer_size = buffer_size,
                                   .buffers = buffers,
                                   .threshold_ticks = threshold_ticks,
                                   .ticks_per_second = 1'000'000'000,
                                   .clock_flags = 3,
                                   .wall_clock = CountingWallClock};
  Require(driven_recorder.Start(settings, file), "the buffers can be mapped");
}

void LoggerDriver::Log(const Event& event) {
  fdr::ThreadLog& log = threads_[event.thread];
  const fdr::Stamp now{event.tsc, event.cpu};
  const auto kind = static_cast<fdr::wire::FunctionKind>(event.kind);
  const bool plain = event.kind < Kind::kEntryWithArgument;
  // As in the handlers, the hot path goes first, whichever generation the thread is in.
  if (plain && log.TryFunction(now, kind, event.id)) return;
  if (!log.Follow(driven_recorder, {event.process, event.thread})) return;
  if (plain) {
    log.Function(now, kind, event.id);
  } else if (event.kind == Kind::kEntryWithArgument) {
    log.EntryWithArgument(now, event.id, event.arguments.at(0));
  } else if (event.kind == Kind::kCustomEvent) {
    log.CustomEvent(now, event.data.data(), event.data.size());
  } else {
    log.TypedEvent(now, event.id, event.data.data(), event.data.size());
  }
}

std::string LoggerDriver::Flush() {
  driven_recorder.current()->Close();
  return ReadOut(*driven_recorder.current());
}

std::string ReadOut(fdr::Ring& ring) {
  std::string log;
  for (fdr::Piece piece = ring.FirstPiece(); piece.data != nullptr; piece = ring.NextPiece()) {
    log.append(static_cast<const char*>(piece.data), piece.size);
  }
  return log;
}

void RaceLoggerAgainstModel(Random& random, absl::FunctionRef<void(Bytes log)> also) {
  LoggerDriver driver;
  SimulatedThread threads[4];
  for (uint64_t generations = random.Between(1, 3); generations > 0; --generations) {
    const uint64_t buffer_size = 128 + random.Below(256);
    const uint32_t buffers = random.Between(1, 12);
    const uint64_t threshold = random.OneIn(2) ? random.Interesting() : 0;
    const uint64_t thread_count = random.Between(1, std::size(threads));
    const MemoryFile ring(std::string(128 + buffers * ((buffer_size + 79) / 64 * 64), '\0'));
    const bool file_backed = random.OneIn(3);
    driver.Start(buffer_size, buffers, threshold, file_backed ? ring.descriptor() : -1);
    LoggerModel model(buffer_size, buffers, threshold);
    for (uint64_t steps = random.Below(256); steps > 0 && !random.exhausted(); --steps) {
      const uint32_t number = random.Below(thread_count);
      if (random.OneIn(32)) {
        driver.EndThread(number);
        model.EndThread(number);
        continue;
      }
      const Event event = NextSimulatedEvent(random, number, threads[number]);
      driver.Log(event);
      model.Log(event);
    }
    if (file_backed) RequireRingMatches(ring.Read(), model);
    RequireDropsMatch(model);
    const std::string log = driver.Flush();
    RequireLogMatches(log, model);
    also(log);
    if (!random.OneIn(2)) continue;
    driver.Log(NextSimulatedEvent(random, 0, threads[0]));
    driven_recorder.CountDrop(fdr::wire::kReentry);
    Require(driver.Flush() == log, "an event after finalization changes nothing");
    const std::string parents_ring = ring.Read();
    if (random.OneIn(2)) {
      driven_recorder.Retire();
      RequireDropsMatch(model);
    } else {
      driven_recorder.current()->Disown();
      Require(
          driver.Flush() == log.substr(0, 24) + std::string(8, '\0') && ring.Read() == parents_ring,
          "the child of a fork has none of its parent's events, and leaves them alone");
    }
  }
}

}  // namespace profvet::fuzz
