// A kill can cut a write short at any page boundary, and readers reject a torn profile together
// with the whole file. They do accept zeros after a profile, and profiles without functions. So a
// large profile is first hidden as the padding of an empty one:
//
//   1. earlier profiles | 0 0 0 0 0 0 0 0 0 0 0      the file grows
//   2. earlier profiles | empty header | body ...    however far this gets, the body is padding
//   3. earlier profiles | true header  | body        one write within one page

#include <errno.h>

#include "runtime/core/file_update.h"
#include "runtime/core/file_writes.h"

namespace profvet::runtime {
namespace {

constexpr uint64_t kWorthReserving = 256 << 10;

int WriteInSteps(int fd, const Module& module, const Counts& counts, const Placement& placement) {
  const auto& [start, image] = placement;
  GatheredWrites writes(fd);
  char bytes[kLargestHeader];
  const auto put_header = [&](const format::RawHeader& header) {
    writes.Put(start, View(bytes, EncodeHeader(header, bytes)));
  };
  format::RawHeader empty{.magic = image.header.magic,
                          .version = image.header.version,
                          .last_value_kind = image.header.last_value_kind};
  // One request for disk space costs less than one for each page. The writes report a full disk.
  if (image.end >= kWorthReserving) Reserve(fd, start, image.end);
  // Zeros alone are no profile.
  if (start == 0) put_header(empty);
  writes.Flush();
  writes.Put(start + image.end - 8, View(kZeroPage, 8));
  writes.Flush();

  empty.padding_before_counters = image.end - image.binary_ids;
  put_header(empty);
  ForEachPiece(module, image, counts,
               [&](uint64_t offset, View piece) { writes.Put(placement.start + offset, piece); });
  writes.Flush();
  put_header(image.header);
  return writes.Flush();
}

int WriteAtOnce(int fd, const Module& module, const Counts& counts, const Placement& placement) {
  Scratch bytes(placement.image.end);
  if (!bytes.ok()) return ENOMEM;
  WriteImage(module, placement.image, counts, bytes.data());
  return WriteAt(fd, placement.start, bytes.region());
}

}  // namespace

Update AppendProfile(LockedFile file, const Module& module, const Counts& counts,
                     uint64_t alignment, Placement& placement) {
  const auto fits_in_page = [&](uint64_t size) {
    return placement.start % kWholeWrite + size <= kWholeWrite;
  };
  placement.start = RoundUp(file.size, alignment);
  if (!fits_in_page(kLargestHeader)) placement.start = RoundUp(placement.start, kWholeWrite);
  if (!MayGrowTo(placement.start + placement.image.end)) return {EFBIG};

  const int error = fits_in_page(placement.image.end)
                        ? WriteAtOnce(file.fd, module, counts, placement)
                        : WriteInSteps(file.fd, module, counts, placement);
  if (error != 0) {
    // Should this fail too, what stays is an empty profile.
    [[maybe_unused]] const int ignored = ftruncate(file.fd, static_cast<off_t>(file.size));
  } else if (counts.shared()) {
    counts.ValuesStored();
    memset(counts.used, 0, NumChunks(module));
  }
  return {error};
}

Update ClearRemains(LockedFile file, const Module& module, Update otherwise) {
  static constexpr char kUnreadable[] = "it cannot be read";
  char bytes[kLargestHeader];
  const ssize_t size = ReadAt(file.fd, 0, bytes);
  if (size < 0) return {errno, kUnreadable};
  format::RawHeader header;
  if (!DecodeHeader(module.raw_version(), View(bytes, size), header) ||
      header.magic != format::kRawMagic64 || header.version != module.version ||
      header.num_records != 0 || header.num_counters != 0) {
    return otherwise;
  }
  // Whatever follows the padding must be zeros.
  uint64_t offset = format::RawHeaderSize(module.raw_version());
  if (header.padding_before_counters > file.size - offset) return otherwise;
  Scratch rest(kWholeWrite);
  if (!rest.ok()) return {ENOMEM, kUnreadable};
  for (offset += header.padding_before_counters; offset < file.size;) {
    const ssize_t got = ReadAt(file.fd, offset, rest.region());
    if (got < 0) return {errno, kUnreadable};
    if (got == 0 || !IsAll(View(rest.data(), got), '\0')) return otherwise;
    offset += got;
  }
  if (ftruncate(file.fd, 0) != 0) return {errno, "an unfinished profile in it cannot be cleared"};
  return {};
}

}  // namespace profvet::runtime
