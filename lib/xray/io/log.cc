#include "xray/io/log.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "base/names.h"
#include "base/rules.h"
#include "base/saturating.h"
#include "xray/io/index.h"
#include "xray/io/rules.h"

namespace profvet::xray {
namespace {

wire::FileHeader ReadFileHeader(Cursor& cursor) {
  wire::FileHeader header;
  header.version = cursor.In("the file header").U16();
  header.mode = cursor.U16();
  header.clock_flags = cursor.U32() & (wire::kConstantTsc | wire::kNonstopTsc);
  header.ticks_per_second = cursor.U64();
  const uint64_t buffer_size = cursor.U64();
  const bool counts_drops = cursor.U32() == wire::kDroppedTag;
  const uint32_t dropped = cursor.U32();
  if (header.mode == wire::kFdrMode) header.buffer_size = buffer_size;
  header.SetDropped(counts_drops ? dropped : 0);
  return header;
}

Status CheckVersion(const wire::FileHeader& header) {
  if (header.mode > wire::kFdrMode || header.version == 0 || header.version > UINT8_MAX) {
    return Finding(kUnknownFormat, "is not an XRay log", 0);
  }
  const bool fdr = header.mode == wire::kFdrMode;
  const uint16_t newest = fdr ? wire::kNewestFdrVersion : wire::kNewestBasicVersion;
  if (header.version <= newest) return {};
  return Finding(kUnsupported,
                 absl::StrCat("is a version ", header.version, fdr ? " FDR" : " basic-mode",
                              " log; profvet reads versions 1 to ", newest),
                 0);
}

Status ReadPlainHeader(Cursor& cursor, Log& log) {
  const bool has_version = cursor.remaining() >= 4;
  log.header = ReadFileHeader(cursor);
  if (has_version) RETURN_IF_ERROR(CheckVersion(log.header));
  RETURN_IF_ERROR(cursor.status());
  if (log.basic() || log.header.version > 1 || log.header.buffer_size >= wire::kPreambleSize) {
    return {};
  }
  return Finding(kMalformed,
                 absl::StrCat("a version 1 log cannot have buffers of ",
                              Plural(log.header.buffer_size, "byte")),
                 offsetof(wire::FileHeader, buffer_size));
}

// Returns the number of slots.
Result<uint32_t> ReadRingHeader(Cursor& cursor, Log& log) {
  cursor.In("the ring header").U64();
  const uint32_t version = cursor.U32();
  if (cursor.ok() && version != wire::kRingVersion) {
    Finding finding(kUnsupported, absl::StrCat("is a version ", version, " ring file"), 8);
    finding.remedy = "Use the release of profvet whose logger wrote it.";
    return finding;
  }
  const uint32_t slots = cursor.U32();
  log.header = ReadFileHeader(cursor);
  uint64_t dropped = 0;
  for (uint32_t reason = 0; reason < wire::kDropReasons; ++reason) {
    dropped = SaturatingAdd(dropped, cursor.In("the ring header").U64());
  }
  log.header.SetDropped(dropped);
  cursor.Skip(sizeof wire::RingHeader::padding);
  RETURN_IF_ERROR(cursor.status());
  if (log.header.mode != wire::kFdrMode || log.header.version != wire::kNewestFdrVersion ||
      log.header.buffer_size < wire::kSmallestBufferSize ||
      log.header.buffer_size > wire::kLargestBufferSize) {
    return Finding(kMalformed, "the ring header has an impossible mode, version or buffer size",
                   offsetof(wire::RingHeader, log));
  }
  return slots;
}

void ReportHeader(const Log& log, Findings& findings) {
  if (log.ring) findings.Add(log.Locate({kUnflushedRing, "is a ring that was not flushed"}));
  if (log.header.ticks_per_second == 0) {
    Finding finding(kBadTime, "the header gives 0 ticks a second; ticks are taken as nanoseconds");
    finding.cause = "The logger could not find the clock's rate.";
    finding.remedy = "Compare durations only with each other.";
    findings.Add(log.Locate(finding));
  }
  if (log.header.dropped > 0) {
    findings.Add(
        log.Locate({kDroppedEvents, "the logger dropped " + Plural(log.header.dropped, "event")}));
  }
}

// A flush writes buffers in the order of their slots, which is not that of time once a ring wraps.
void GroupByThread(Log& log) {
  std::vector<const Buffer*> order;
  order.reserve(log.buffers.size());
  for (const Buffer& buffer : log.buffers) order.push_back(&buffer);
  const auto key = [](const Buffer* b) {
    return std::tie(b->process, b->thread, b->wall_microseconds, b->first_tsc, b->number);
  };
  std::ranges::sort(order, {}, key);
  for (const Buffer* buffer : order) {
    if (log.threads.empty() || log.threads.back().process != buffer->process ||
        log.threads.back().id != buffer->thread) {
      log.threads.push_back({buffer->process, buffer->thread});
    }
    log.threads.back().buffers.push_back(buffer->number);
  }
}

Status ReadIndex(Log& log, Findings& findings) {
  if (log.source.size() == 0) {
    Finding empty(kEmptyFile, "the file is empty");
    empty.severity = Severity::kError;
    empty.cause = "The program was killed while it created the log, or the disk is full.";
    empty.remedy = "With `file_backed=true`, profvet's logger keeps its records through a crash.";
    return empty;
  }
  Window window(log.source);
  const Bytes head = window.Read({0, sizeof(wire::RingHeader)});
  RETURN_IF_ERROR(window.status());
  Cursor cursor(head);
  log.ring = IsRingFile(head);
  if (log.ring) {
    ASSIGN_OR_RETURN(const uint32_t slots, ReadRingHeader(cursor, log));
    return IndexRing(log, slots, findings);
  }
  RETURN_IF_ERROR(ReadPlainHeader(cursor, log));
  return log.basic() ? IndexBasicLog(log, findings) : IndexFdrLog(log, findings);
}

}  // namespace

double Log::Seconds(uint64_t ticks) const {
  const uint64_t rate = header.ticks_per_second;
  return static_cast<double>(ticks) / (rate != 0 ? static_cast<double>(rate) : 1e9);
}

Finding Log::Locate(Finding finding, const Buffer* buffer) const {
  finding.file = source.path();
  if (buffer == nullptr) return finding;
  finding.message = absl::StrCat(basic() ? "" : absl::StrCat("buffer ", buffer->number, " of "),
                                 "thread ", buffer->thread, ": ", finding.message);
  if (buffer->process != 0) finding.pid = buffer->process;
  return finding;
}

Result<Log> OpenLog(Source source, Findings& findings) {
  Log log{std::move(source)};
  RETURN_IF_ERROR(ReadIndex(log, findings).In(log.source.path()));
  ReportHeader(log, findings);
  GroupByThread(log);
  return log;
}

Result<Log> OpenLog(const std::string& path, Findings& findings) {
  ASSIGN_OR_RETURN(Source source, Source::Open(path));
  return OpenLog(std::move(source), findings);
}

bool IsRingFile(Bytes head) { return Cursor(head).U64() == wire::kRingMagic; }

bool LooksLikeLog(Bytes head) {
  Cursor cursor(head);
  const wire::FileHeader header = ReadFileHeader(cursor);
  const Status version = CheckVersion(header);
  if (head.size() < 4 || (!version.ok() && version.finding().rule == &kUnknownFormat)) return false;
  const uint8_t first = cursor.U8();
  if (header.mode == wire::kFdrMode && (version.ok() || first == wire::kBufferExtents)) {
    return true;
  }
  // Many kinds of file start with a small number, as a basic-mode log does.
  return version.ok() && header.ticks_per_second >= 1'000 &&
         header.ticks_per_second <= 100'000'000'000;
}

std::string DescribeFormat(const Log& log) {
  if (log.ring) return "ring file";
  return absl::StrCat("version ", log.header.version, log.basic() ? " basic-mode log" : " FDR log");
}

}  // namespace profvet::xray
