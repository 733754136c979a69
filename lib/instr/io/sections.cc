#include "instr/io/sections.h"

#include <algorithm>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/compression.h"
#include "base/lines.h"
#include "base/md5_lanes.h"
#include "base/rules.h"
#include "base/threshold.h"
#include "instr/io/rules.h"
#include "os/parallel.h"

namespace profvet::instr {
namespace {

constexpr char kNameSeparator = '\x01';

// Real names are long and compress about 20 to 1. Without this bound, a few kilobytes that inflate
// to one-letter names would take gigabytes.
constexpr uint64_t kMostNamesPerByte = 4;
constexpr uint64_t kNamesAlwaysAllowed = 1 << 16;

// Null on failure.
std::shared_ptr<const std::string> ReadNameChunk(Cursor& section) {
  const uint64_t plain_size = section.Uleb();
  const uint64_t packed_size = section.Uleb();
  const uint64_t offset = section.offset();
  const Bytes stored = section.Take(packed_size != 0 ? packed_size : plain_size);
  if (!section.ok()) return nullptr;
  if (packed_size == 0) return std::make_shared<const std::string>(stored);
  Result<std::string> plain = Inflate(stored, plain_size, offset);
  if (plain.ok()) return std::make_shared<const std::string>(*std::move(plain));
  section.Fail(kMalformed, offset, "in the names, " + plain.finding().message);
  return nullptr;
}

std::vector<std::string> ReadIds(Cursor& section, bool padded) {
  std::vector<std::string> ids;
  for (section.In("the binary IDs"); !section.AtEnd();) {
    const uint64_t offset = section.offset();
    const Bytes id = section.Take(section.U64());
    if (padded) section.AlignTo8(offset);
    if (id.empty()) section.Fail(kMalformed, offset, "a binary ID has length 0");
    if (section.ok()) ids.emplace_back(id);
  }
  return ids;
}

}  // namespace

Name NameList::At(size_t index) const {
  const size_t chunk = std::ranges::upper_bound(chunk_ends, index) - chunk_ends.begin();
  return {chunks[chunk], texts[index], refs[index]};
}

NameList ReadNameList(Cursor& section, size_t expected, unsigned threads) {
  const uint64_t most = kNamesAlwaysAllowed + section.remaining() * kMostNamesPerByte;
  NameList list;
  auto& [chunks, chunk_ends, texts, refs] = list;
  texts.reserve(expected);
  for (section.In("the names"); !section.AtEnd(); section.SkipZeros()) {
    const uint64_t offset = section.offset();
    if (!chunks.emplace_back(ReadNameChunk(section))) break;
    for (absl::string_view text :
         absl::StrSplit(*chunks.back(), kNameSeparator, absl::SkipEmpty())) {
      if (texts.size() == most) {
        section.Fail(kLimitExceeded, offset,
                     absl::StrCat("more than ", most, " names in one section"));
        break;
      }
      texts.push_back(text);
    }
    chunk_ends.push_back(texts.size());
  }
  const size_t batch = Threshold(1024);
  refs.resize(texts.size());
  ParallelFor((texts.size() + batch - 1) / batch, threads, [&](size_t i, unsigned) {
    std::ranges::copy(Md5Hashes(absl::MakeSpan(list.texts).subspan(i * batch, batch)),
                      &list.refs[i * batch]);
  });
  return list;
}

std::vector<Name> ReadNames(Cursor& section, unsigned threads) {
  const NameList list = ReadNameList(section, 0, threads);
  std::vector<Name> names;
  names.reserve(list.texts.size());
  while (names.size() < list.texts.size()) names.push_back(list.At(names.size()));
  return names;
}

Result<std::string> EncodeNames(absl::Span<const Name> names, bool compress) {
  std::string plain;
  for (const Name& name : names) {
    if (absl::StrContains(name.text(), kNameSeparator)) {
      return CannotHold(
          absl::StrCat("the name ", Quoted(name.text()), " holds the separator byte"));
    }
    if (name.text().empty()) continue;
    if (!plain.empty()) plain.push_back(kNameSeparator);
    plain.append(name.text().data(), name.text().size());
  }
  if (plain.empty()) return plain;
  const std::string packed = compress ? Deflate(plain) : "";
  ByteWriter out;
  out.Uleb(plain.size());
  out.Uleb(packed.size());
  out.Append(compress ? packed : plain);
  return out.Take();
}

std::vector<std::string> ReadBinaryIds(Cursor& section) { return ReadIds(section, true); }

std::vector<std::string> ReadRawBinaryIds(Cursor& section, uint32_t version) {
  // LLVM 13 accepts an ID with padding too, and profvet's own writer gives it some.
  Cursor trial = section;
  if (!format::RawPadsBinaryIds(version)) ReadIds(trial, true);
  return ReadIds(section, trial.ok());
}

std::string EncodeBinaryIds(absl::Span<const std::string> ids, std::endian order) {
  ByteWriter out(order);
  for (const std::string& id : ids) {
    out.U64(id.size());
    out.Append(id);
    out.PadTo8();
  }
  return out.Take();
}

ValueBlock ReadValueBlock(Cursor& cursor) {
  ValueBlock block;
  ReadValueBlock(cursor, block);
  return block;
}

void ReadValueBlock(Cursor& cursor, ValueBlock& block) {
#pragma GCC unroll 3
  for (ValueBlock::Kind& kind : block.kinds) kind = {};
  block.order = cursor.order();
  const uint64_t start = cursor.In("the value data").offset();
  const uint32_t size = cursor.U32();
  const uint32_t num_kinds = cursor.U32();
  if (size < 8 || size % 8 != 0 || num_kinds > format::kValueKinds) {
    cursor.Fail(kMalformed, start,
                absl::StrCat("a value block claims ", size, " bytes and ", num_kinds, " kinds"));
    return;
  }
  if (size == 8 && num_kinds == 0) return;
  Cursor body = cursor.Sub(size - 8);
  for (uint32_t i = 0; i < num_kinds; ++i) {
    const uint64_t offset = body.offset();
    const uint32_t kind = body.U32();
    if (kind >= format::kValueKinds || !block.kinds[kind].site_sizes.empty()) {
      body.Fail(kMalformed, offset, absl::StrCat("value kind ", kind, " is unknown or repeated"));
      break;
    }
    const Bytes site_sizes = body.Take(body.U32());
    body.AlignTo8(offset);
    uint64_t num_values = 0;
    for (const char site_size : site_sizes) num_values += static_cast<uint8_t>(site_size);
    block.kinds[kind] = {site_sizes, body.Take(num_values, 16)};
  }
  if (body.ok()) return;
  cursor.Fail(body.status());
  block = {};
}

void ValueBlock::DecodeInto(Record& record) const {
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    record.sites[kind].clear();
    record.sites[kind].resize(kinds[kind].site_sizes.size());
  }
  ForEachValue([&](uint32_t kind, uint32_t site, ValueCount entry) {
    record.sites[kind][site].push_back(entry);
  });
}

Result<ValueBlock> PackValues(const Record& record, Arena& arena) {
  ValueBlock block{.order = std::endian::native};
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    std::string sizes;
    std::string values;
    for (const ValueSite& site : record.sites[kind]) {
      if (site.size() > format::kMaxValuesPerSite) {
        return CannotHold(absl::StrCat("a site has ", site.size(), " values; 255 fit"), &record);
      }
      sizes.push_back(static_cast<char>(site.size()));
      values.append(reinterpret_cast<const char*>(site.data()), site.size() * sizeof(ValueCount));
    }
    block.kinds[kind] = {arena.Copy(sizes), arena.Copy(values)};
  }
  return block;
}

Status WriteValueBlock(const Record& record, ByteWriter& out) {
  Arena arena;
  ASSIGN_OR_RETURN(const ValueBlock block, PackValues(record, arena));
  if (block.StoredSize() > UINT32_MAX) return CannotHold("over 4 GiB of value data", &record);
  block.WriteTo(out);
  return {};
}

Finding CannotHold(std::string message, const Record* record) {
  Finding finding(kCannotHold, std::move(message));
  if (record != nullptr) finding.function = std::string(record->name.text());
  return finding;
}

}  // namespace profvet::instr
