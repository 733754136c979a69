// On-disk layout of XRay logs, and of profvet's ring files. All of it is little-endian.
// The logger includes this file, so it uses nothing but compiler-provided headers.

#ifndef PROFVET_FORMAT_XRAY_H_
#define PROFVET_FORMAT_XRAY_H_

#include <stdint.h>

namespace profvet::format::xray {

inline constexpr uint16_t kBasicMode = 0;
inline constexpr uint16_t kFdrMode = 1;
inline constexpr uint16_t kNewestBasicVersion = 3;
inline constexpr uint16_t kNewestFdrVersion = 5;

inline constexpr uint32_t kConstantTsc = 1;
inline constexpr uint32_t kNonstopTsc = 2;

// "pvd1". LLVM's readers ignore the last 8 bytes of the header, and its runtime leaves junk there.
inline constexpr uint32_t kDroppedTag = 0x31647670;

struct FileHeader {
  uint16_t version = 0;
  uint16_t mode = 0;
  uint32_t clock_flags = 0;
  uint64_t ticks_per_second = 0;
  uint64_t buffer_size = 0;  // FDR only.
  uint32_t dropped_tag = 0;  // kDroppedTag if profvet's logger dropped events, else padding.
  uint32_t dropped = 0;

  constexpr void SetDropped(uint64_t count) {
    dropped_tag = count > 0 ? kDroppedTag : 0;
    dropped = count < UINT32_MAX ? count : UINT32_MAX;
  }
};
static_assert(sizeof(FileHeader) == 32);

// A function record: bit 0 clear, the kind in bits 1-3, the id in bits 4-31, then a u32 tick delta.
inline constexpr uint32_t kFunctionRecordSize = 8;
inline constexpr uint32_t kLargestFunctionId = (1U << 28) - 1;
// Events store their delta signed, so writers keep every delta within this.
inline constexpr uint64_t kLargestDelta = INT32_MAX;

enum FunctionKind : uint32_t { kEntry = 0, kExit = 1, kTailExit = 2, kEntryWithArgument = 3 };

constexpr uint32_t FunctionWord(FunctionKind kind, uint32_t id) { return id << 4 | kind << 1; }

// A metadata record: one of these bytes, then its fields, then padding.
inline constexpr uint32_t kMetadataRecordSize = 16;

enum MetadataTag : uint8_t {
  kNewBuffer = 0x01,      // i32 thread
  kEndOfBuffer = 0x03,    // Version 1 only.
  kNewCpu = 0x05,         // u16 CPU, u64 TSC
  kTscWrap = 0x07,        // u64 TSC
  kWallTime = 0x09,       // i64 seconds, i32 microseconds
  kCustomEvent = 0x0b,    // i32 size; u64 TSC (versions 1-4), u16 CPU (4), or i32 delta (5)
  kCallArgument = 0x0d,   // u64 value
  kBufferExtents = 0x0f,  // u64 bytes that follow in this buffer
  kTypedEvent = 0x11,     // i32 size, i32 delta, u16 type
  kPid = 0x13,            // i32 process
};

// NewBuffer, WallTime, Pid and NewCPUId.
inline constexpr uint32_t kPreambleSize = 4 * kMetadataRecordSize;

inline constexpr uint32_t kBasicRecordSize = 32;
inline constexpr uint16_t kBasicFunction = 0;
inline constexpr uint16_t kBasicArgument = 1;

// A ring file is the logger's live memory: a RingHeader, then `slots` slots, RingStride apart. Each
// is a RingSlot and then one version 5 buffer without its BufferExtents record.
inline constexpr uint64_t kRingMagic = 0x676e697278767081;  // "\x81pvxring"
inline constexpr uint32_t kRingVersion = 1;

enum DropReason : uint32_t { kNoBuffer = 0, kReentry = 1, kUnfit = 2, kThreadEnded = 3 };
inline constexpr uint32_t kDropReasons = 4;

struct RingHeader {
  uint64_t magic = kRingMagic;
  uint32_t version = kRingVersion;
  uint32_t slots = 0;
  FileHeader log;
  uint64_t dropped[kDropReasons] = {};
  uint64_t padding[6] = {};
};
static_assert(sizeof(RingHeader) == 128);

struct RingSlot {
  uint64_t used = 0;      // Stored after the bytes that it covers, so it never cuts a record.
  uint64_t sequence = 0;  // How many buffers were taken before this one.
};
static_assert(sizeof(RingSlot) == 16);

inline constexpr uint64_t kSmallestBufferSize = 128;
inline constexpr uint64_t kLargestBufferSize = uint64_t{1} << 30;

// Whole cache lines, so that two threads never write to the same one.
constexpr uint64_t RingStride(uint64_t buffer_size) {
  return (sizeof(RingSlot) + buffer_size + 63) / 64 * 64;
}

}  // namespace profvet::format::xray

#endif  // PROFVET_FORMAT_XRAY_H_
