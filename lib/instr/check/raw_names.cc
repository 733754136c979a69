#include "instr/check/raw_names.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_split.h"
#include "base/allocation.h"
#include "base/prefetch.h"
#include "instr/io/sections.h"

namespace profvet::check {
namespace {

// What a zlib stream gives before it ends or goes wrong.
std::string InflateStart(Bytes packed) {
  z_stream stream{};
  std::string plain;
  // Too little memory must not pass for damaged names.
  if (inflateInit(&stream) != Z_OK) FailAllocation();
  stream.next_in = reinterpret_cast<const Bytef*>(packed.data());
  stream.avail_in = std::min<size_t>(packed.size(), UINT32_MAX);
  char buffer[1 << 14];
  const absl::Cleanup release = [&] { inflateEnd(&stream); };
  for (int status = Z_OK; status == Z_OK;) {
    stream.next_out = reinterpret_cast<Bytef*>(buffer);
    stream.avail_out = sizeof buffer;
    status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) FailAllocation();
    plain.append(buffer, sizeof buffer - stream.avail_out);
  }
  return plain;
}

}  // namespace

std::vector<NameChunk> SplitNameChunks(Bytes section) {
  std::vector<NameChunk> chunks;
  for (Cursor cursor(section); !cursor.AtEnd(); cursor.SkipZeros()) {
    NameChunk& chunk = chunks.emplace_back();
    const uint64_t start = cursor.offset();
    chunk.plain_size = cursor.Uleb();
    const uint64_t packed_size = cursor.Uleb();
    chunk.compressed = packed_size != 0;
    const uint64_t size = chunk.compressed ? packed_size : chunk.plain_size;
    chunk.stored = cursor.Take(std::min(size, cursor.remaining()));
    chunk.whole = cursor.ok() && chunk.stored.size() == size;
    chunk.extent = {start, (chunk.whole ? cursor.offset() : section.size()) - start};
  }
  return chunks;
}

std::vector<instr::Name> RescueNameList(Cursor& section) {
  const Bytes bytes = section.rest();
  std::vector<instr::Name> names = instr::ReadNames(section);
  if (section.ok()) return names;
  // No real section has more names than bytes, but a hostile stream can.
  size_t budget = bytes.size();
  for (const NameChunk& chunk : SplitNameChunks(bytes)) {
    const std::string plain =
        chunk.compressed ? InflateStart(chunk.stored) : std::string(chunk.stored);
    for (const absl::string_view text : absl::StrSplit(plain, '\x01', absl::SkipEmpty())) {
      if (budget-- == 0) return names;
      names.emplace_back(text);
    }
  }
  return names;
}

NameMap RescueNames(Cursor& section) {
  std::vector<instr::Name> list = RescueNameList(section);
  NameMap names;
  names.reserve(list.size() + 1);
  for (size_t i = 0; i < list.size(); ++i) {
    if (i + kNamesAhead < list.size()) Prefetch(names, list[i + kNamesAhead].ref());
    names.try_emplace(list[i].ref(), std::move(list[i]));
  }
  return names;
}

absl::string_view NameIn(const NameMap& names, uint64_t ref) {
  const auto found = names.find(ref);
  return found == names.end() ? absl::string_view() : found->second.text();
}

}  // namespace profvet::check
