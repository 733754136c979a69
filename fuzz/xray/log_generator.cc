#include "fuzz/xray/log_generator.h"

#include <algorithm>

#include "base/cursor.h"
#include "fuzz/xray/log_builder.h"

namespace profvet::fuzz {
namespace {

using xray::Event;
using xray::Kind;
using EventList = std::vector<Event>;

constexpr uint64_t kGeneratedBufferSize = 640;
constexpr size_t kMostEventsInBuffer = 10;

void ChooseCall(Random& random, std::vector<uint32_t>& stack, Event& event) {
  event.id = random.OneIn(16) ? (1 << 28) - 1 - random.Below(2) : 1 + random.Below(4);
  if (stack.empty() ? !random.OneIn(8) : random.OneIn(2)) {
    event.kind = random.OneIn(6) ? Kind::kEntryWithArgument : Kind::kEntry;
    if (event.kind == Kind::kEntryWithArgument) event.arguments.resize(random.Between(1, 2));
    for (uint64_t& argument : event.arguments) argument = random.Interesting();
    stack.push_back(event.id);
    return;
  }
  event.kind = random.OneIn(4) ? Kind::kTailExit : Kind::kExit;
  if (stack.empty() || random.OneIn(10)) return;
  event.id = stack.back();
  stack.pop_back();
}

EventList GenerateThreadEvents(Random& random, uint32_t thread, uint16_t version, bool basic,
                               uint64_t most) {
  EventList events;
  std::vector<uint32_t> stack;
  uint64_t tsc = 1 + random.Interesting() / 4;
  uint16_t cpu = 0;
  // The third thread may be of another process, and have the id of the second.
  const uint32_t apart = thread == 3 && version >= 3 && random.OneIn(2) ? 1 : 0;
  for (uint64_t left = random.Between(1, most); left > 0; --left) {
    tsc += 1 + (random.OneIn(8) ? random.Interesting() % (uint64_t{1} << 34) : random.Below(50));
    if (random.OneIn(6)) cpu = random.Below(basic ? 256 : 65536);
    Event event{.cpu = cpu,
                .process = version >= 3 ? FdrBuilder::kProcess + apart : 0,
                .thread = thread - apart,
                .tsc = tsc};
    if (!basic && random.OneIn(8)) {
      event.kind = version == 5 && random.OneIn(2) ? Kind::kTypedEvent : Kind::kCustomEvent;
      if (event.kind == Kind::kTypedEvent) event.id = random.Below(65536);
      event.data = random.String(random.Between(1, 16));
    } else {
      ChooseCall(random, stack, event);
    }
    events.push_back(std::move(event));
  }
  return events;
}

void BuildGeneratedBuffer(const EventList& events, uint16_t version, FdrBuilder& log) {
  uint64_t tsc = events.front().tsc;
  uint16_t cpu = events.front().cpu;
  log.OpenWithoutCpu(events.front().thread, tsc / 1000, events.front().process).NewCpu(cpu, tsc);
  for (const Event& event : events) {
    const uint64_t largest_delta = HasPayload(event.kind) ? INT32_MAX : UINT32_MAX;
    if (event.kind == Kind::kCustomEvent && version == 4 && event.tsc % 2 == 0) {
      log.Custom(event.data, event.tsc, event.cpu);  // It has a CPU and a time of its own.
      continue;
    }
    if (event.cpu != cpu) {
      log.NewCpu(cpu = event.cpu, tsc = event.tsc);
    } else if (event.tsc - tsc > largest_delta) {
      log.TscWrap(tsc = event.tsc);
    }
    if (event.kind == Kind::kCustomEvent && version < 5) {
      log.Custom(event.data, event.tsc, cpu);  // It leaves the running TSC alone.
      continue;
    }
    const uint32_t delta = event.tsc - std::exchange(tsc, event.tsc);
    if (event.kind == Kind::kCustomEvent) log.Custom(event.data, delta);
    if (event.kind == Kind::kTypedEvent) log.Typed(event.id, event.data, delta);
    if (IsFunction(event.kind)) log.Function(event.kind, event.id, delta);
    for (const uint64_t argument : event.arguments) log.Argument(argument);
  }
}

}  // namespace

GeneratedXrayLog GenerateXrayLog(Random& random, uint64_t most_events) {
  const bool basic = random.OneIn(6);
  const uint16_t version = basic ? 3 - random.Below(3) : random.Pick({5, 5, 5, 4, 3, 2, 1});
  const char padding = random.Pick({'\0', '\xaa', '\x0f'});
  GeneratedXrayLog log;
  std::vector<EventList> buffers;
  for (uint32_t thread = 1, threads = random.Between(1, 3); thread <= threads; ++thread) {
    buffers.emplace_back();
    for (const Event& event : GenerateThreadEvents(random, thread, version, basic, most_events)) {
      const size_t held = buffers.back().size();
      if (held == kMostEventsInBuffer || (held > 0 && random.OneIn(8))) buffers.emplace_back();
      buffers.back().push_back(event);
      log.events.push_back(event);
    }
  }
  if (basic) {
    EventList interleaved = log.events;
    std::ranges::stable_sort(interleaved, {}, &Event::tsc);
    log.bytes = BasicLog(version, interleaved, padding);
    return log;
  }
  random.Shuffle(buffers);
  FdrBuilder builder(version, kGeneratedBufferSize + 48, padding);
  for (const EventList& buffer : buffers) BuildGeneratedBuffer(buffer, version, builder);
  log.bytes = builder.Finish();
  return log;
}

std::string AsRingFile(Bytes log) {
  Cursor cursor(log);
  const Bytes header = cursor.Take(32);
  const uint64_t stride = (16 + Load<uint64_t>(header.data() + 16) + 63) / 64 * 64;
  ByteWriter ring;
  ring.Append("\x81pvxring");
  ring.U32(1);
  ring.U32(0);
  ring.Append(header);
  ring.Zeros(80);
  uint32_t slots = 0;
  for (; !cursor.AtEnd(); ++slots) {
    const auto used = Load<uint64_t>(cursor.Take(16).data() + 1);
    ring.U64(used);
    ring.U64(slots);
    ring.Append(cursor.Take(used));
    ring.Append(std::string(stride - 16 - used, '\x12'));  // Records of an earlier lap.
  }
  ring.Zeros(stride);
  ring.Patch<uint32_t>(12, slots + 1);
  return ring.Take();
}

std::string GenerateXrayFile(Random& random) {
  const std::string log = GenerateXrayLog(random).bytes;
  return log[0] == 5 && random.OneIn(4) ? AsRingFile(log) : log;
}

}  // namespace profvet::fuzz
