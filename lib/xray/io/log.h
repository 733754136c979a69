// An XRay log of any kind, as a header and an index of its buffers. Opening reads little more than
// the start of each buffer; reader.h decodes them.

#ifndef PROFVET_XRAY_IO_LOG_H_
#define PROFVET_XRAY_IO_LOG_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "xray/io/record.h"
#include "xray/io/source.h"

namespace profvet::xray {

// Records of one thread that decode by themselves. In basic mode, a run of that thread's records.
struct Buffer {
  size_t number = 0;  // From 0, in file order.
  Extent extent;      // With its BufferExtents record, slot header or filler.
  Extent records;
  bool cut = false;      // It has fewer bytes than it states, which has been reported.
  uint32_t process = 0;  // 0 if the log does not say.
  uint32_t thread = 0;
  uint64_t wall_microseconds = 0;
  uint64_t first_tsc = 0;
};

struct Thread {
  uint32_t process = 0;
  uint32_t id = 0;
  std::vector<size_t> buffers;  // Their numbers, oldest first.
};

struct Log {
  Source source;
  // Its padding is zeroed. For a ring file, this is the header that a flush would have written.
  wire::FileHeader header;
  bool ring = false;
  std::vector<Buffer> buffers;
  std::vector<Thread> threads;  // By process, then id.

  bool basic() const { return header.mode == wire::kBasicMode; }
  uint64_t header_size() const { return ring ? sizeof(wire::RingHeader) : sizeof header; }
  // Takes a tick for a nanosecond if the header has no rate.
  double Seconds(uint64_t ticks) const;
  // The same finding, naming this file, and `buffer` and its thread.
  Finding Locate(Finding finding, const Buffer* buffer = nullptr) const;
};

// Fails if the header is unusable. Damage between buffers goes into `findings`; damage inside them
// shows when they are read.
Result<Log> OpenLog(Source source, Findings& findings);
Result<Log> OpenLog(const std::string& path, Findings& findings);

// `head` is the start of a file. Logs have no magic number, so for them this is a judgement.
bool IsRingFile(Bytes head);
bool LooksLikeLog(Bytes head);

// "version 5 FDR log".
std::string DescribeFormat(const Log& log);

}  // namespace profvet::xray

#endif  // PROFVET_XRAY_IO_LOG_H_
