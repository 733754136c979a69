#include "fuzz/fdr/logger_model.h"

#include <algorithm>

namespace profvet::fuzz {

using xray::Event;
using xray::Kind;

LoggerModel::LoggerModel(uint64_t buffer_size, uint32_t buffers, uint64_t threshold_ticks)
    : buffer_size_(buffer_size), threshold_(threshold_ticks), returned_(buffers) {}

bool LoggerModel::NeedsBase(const Buffer& buffer, const Event& event) {
  const auto [tsc, cpu] = buffer.clock.back();
  return event.cpu != cpu || event.tsc - tsc > INT32_MAX;
}

bool LoggerModel::Erases(Buffer& buffer, const Event& exit) const {
  if (exit.kind != Kind::kExit && exit.kind != Kind::kTailExit) return false;
  if (buffer.events.size() == buffer.permanent || NeedsBase(buffer, exit)) return false;
  const Event& entry = buffer.events.back();
  if (entry.id != exit.id || exit.tsc - entry.tsc >= threshold_) return false;
  buffer.events.pop_back();
  buffer.clock.pop_back();
  buffer.used -= 8;
  return true;
}

void LoggerModel::Log(const Event& event) {
  const bool payload = HasPayload(event.kind);
  const uint64_t size = payload ? 16 + event.data.size() : 8 + 16 * event.arguments.size();
  if (64 + size > buffer_size_ || (payload ? event.data.empty() : event.id >= 1 << 28)) {
    ++dropped_;
    ++unfit_;
    return;
  }
  if (const auto held = held_.find(event.thread); held != held_.end()) {
    Buffer& buffer = held->second;
    if (Erases(buffer, event)) return;
    const uint64_t base = NeedsBase(buffer, event) ? 16 : 0;
    if (buffer.used + base + size > buffer_size_) {
      EndThread(event.thread);
    } else if (base > 0) {
      buffer.used += base;
      buffer.permanent = buffer.events.size();
      buffer.clock.back() = {event.tsc, event.cpu};
    }
  }
  if (!held_.contains(event.thread)) {
    if (returned_.empty()) {
      ++dropped_;
      return;
    }
    returned_.pop_front();
    held_[event.thread] = {.used = 64, .taken_at = takes_++, .clock = {{event.tsc, event.cpu}}};
  }
  Buffer& buffer = held_[event.thread];
  buffer.used += size;
  buffer.events.push_back(event);
  buffer.clock.emplace_back(event.tsc, event.cpu);
  if (event.kind != Kind::kEntry) buffer.permanent = buffer.events.size();
}

void LoggerModel::EndThread(uint32_t thread) {
  if (auto held = held_.extract(thread)) returned_.push_back(std::move(held.mapped()));
}

std::vector<Event> LoggerModel::Events() const {
  std::vector<Buffer> buffers(returned_.begin(), returned_.end());
  for (const auto& [thread, buffer] : held_) buffers.push_back(buffer);
  std::ranges::sort(buffers, {}, &Buffer::taken_at);
  std::vector<Event> events;
  for (const Buffer& buffer : buffers) {
    events.insert(events.end(), buffer.events.begin(), buffer.events.end());
  }
  std::ranges::stable_sort(events, {}, &Event::thread);
  return events;
}

uint64_t LoggerModel::LogSize() const {
  uint64_t size = 32;
  for (const Buffer& buffer : returned_) size += buffer.used > 0 ? 16 + buffer.used : 0;
  for (const auto& [thread, buffer] : held_) size += 16 + buffer.used;
  return size;
}

}  // namespace profvet::fuzz
