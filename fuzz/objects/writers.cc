#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "fuzz/objects/object_files.h"

namespace profvet::fuzz {
namespace {

void PutWords(ByteWriter& out, uint32_t width, std::initializer_list<uint64_t> words) {
  for (const uint64_t word : words) width == 8 ? out.U64(word) : out.U32(word);
}

void PutPadded(ByteWriter& out, Bytes name, size_t size) {
  out.Append(name);
  out.Zeros(size - name.size());
}

void PutSized(ByteWriter& out, Bytes bytes) {
  out.Uleb(bytes.size());
  out.Append(bytes);
}

}  // namespace

MadeSections GenerateSections(Random& random) {
  MadeSections sections(random.Between(1, 5));
  char first = 'a';
  for (MadeSection& section : sections) {
    section.name = first++ + random.String(random.Below(16), "_.xyz");
    section.content = random.String(random.Below(40));
  }
  return sections;
}

std::string WriteMachO(const MadeSections& sections, Random& random) {
  const uint32_t width = random.Pick({4, 8});
  const uint64_t segment_size = 40 + 4 * width + sections.size() * (56 + 3 * width);
  const uint64_t symbols = 24 + width + segment_size + 24;
  const Bytes strings("\0_f\0", 4);
  ByteWriter out(random.Pick({std::endian::little, std::endian::big}));
  PutWords(out, 4, {width == 8 ? 0xfeedfacf : 0xfeedface, random.Pick({7U, 0x100000cU, 99U}), 0});
  PutWords(out, 4, {random.Between(1, 2), 2, segment_size + 24, 0});
  out.Zeros(width - 4);

  PutWords(out, 4, {width == 8 ? 0x19U : 1U, segment_size});
  out.Zeros(16);
  PutWords(out, width, {0x1000, 0x1000, 0, 0});
  PutWords(out, 4, {7, 7, sections.size(), 0});
  uint64_t offset = symbols + 8 + width + strings.size();
  for (const auto& [name, content] : sections) {
    PutPadded(out, name, 16);
    PutPadded(out, random.Pick<Bytes>({"__TEXT", "__DATA", "__LLVM_COV"}), 16);
    PutWords(out, width, {0x1000 + offset, content.size()});
    out.U32(offset);
    out.Zeros(20 + width);
    offset += content.size();
  }
  PutWords(out, 4, {2, 24, symbols, 1, symbols + 8 + width, strings.size()});

  out.U32(1);
  out.Append({"\x0f\x01\0\0", 4});
  PutWords(out, width, {0x1000});
  out.Append(strings);
  for (const MadeSection& section : sections) out.Append(section.content);
  return out.Take();
}

std::string WriteUniversal(const std::vector<std::string>& parts, Random& random) {
  const uint32_t width = random.Pick({4, 8});
  ByteWriter out(std::endian::big);
  PutWords(out, 4, {width == 8 ? 0xcafebabf : 0xcafebabe, parts.size()});
  uint64_t offset = 8 + parts.size() * (8 + 3 * width);
  for (const std::string& part : parts) {
    out.Zeros(8);
    PutWords(out, width, {offset, part.size(), 0});
    offset += part.size();
  }
  for (const std::string& part : parts) out.Append(part);
  return out.Take();
}

std::string WriteCoff(const MadeSections& sections, Random& random) {
  enum Kind { kObject, kBigObject, kImage };
  const Kind kind = random.Pick({kObject, kBigObject, kImage});
  const uint16_t machine = random.Pick({0x14c, 0x8664, 0xaa64});
  ByteWriter out;
  if (kind == kImage) {
    PutPadded(out, "MZ", 0x3c);
    out.U32(0x40);
    PutPadded(out, "PE", 4);
  }
  if (kind == kBigObject) out.Append({"\0\0\xff\xff\2\0", 6});
  out.U16(machine);
  if (kind == kBigObject) {
    out.Zeros(4);
    PutPadded(out, "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8", 32);
  }
  out.U32(sections.size());
  if (kind != kBigObject) out.Zeros(2);
  const size_t symbols_field = out.size();
  PutWords(out, 4, {0, 1});
  if (kind != kBigObject) out.U32(kind == kImage ? 32 : 0);
  if (kind == kImage) PutPadded(out, random.Pick<Bytes>({"\x0b\x01", "\x0b\x02"}), 32);

  std::string strings;
  ByteWriter contents;
  const uint64_t start = out.size() + 40 * sections.size();
  for (const auto& [plain_name, content] : sections) {
    std::string name = plain_name + (kind != kImage && random.OneIn(2) ? "$M" : "");
    if (name.size() > 8) {
      const size_t offset = 4 + strings.size();
      strings.append(name).push_back('\0');
      const bool base64 = offset < 26 && random.OneIn(2);
      name = base64 ? "//AAAAA" + std::string(1, 'A' + offset) : absl::StrCat("/", offset);
    }
    PutPadded(out, name, 8);
    const uint64_t stored = content.size() + (kind == kImage ? random.Below(9) : 0);
    PutWords(out, 4, {kind == kImage ? content.size() : 0, contents.size(), stored});
    PutWords(out, 4, {start + contents.size(), 0, 0, 0, 0x40000040});
    PutPadded(contents, content, stored);
  }
  out.Append(contents.bytes());
  out.Patch<uint32_t>(symbols_field, out.size());
  PutPadded(out, "_f", 12);
  PutPadded(out, "\1", kind == kBigObject ? 8 : 6);
  out.U32(4 + strings.size());
  return out.Take() + strings;
}

std::string WriteWasm(const MadeSections& sections, Random& random) {
  const bool linked = random.OneIn(2);
  ByteWriter out;
  out.Append({"\0asm\1\0\0\0", 8});
  const auto put_custom = [&](Bytes name, Bytes content) {
    ByteWriter body;
    PutSized(body, name);
    body.Append(content);
    out.U8(0);
    PutSized(out, body.bytes());
  };
  const size_t segments = random.Below(sections.size() + 1);
  ByteWriter data;
  ByteWriter names;
  data.Uleb(segments);
  names.Uleb(segments);
  for (size_t i = 0; i < segments; ++i) {
    // Passive; at a constant, of either width; in a named memory; relative to a global.
    data.Append(random.Pick<Bytes>({"\1",
                                    {"\0\x41\x10\x0b", 4},
                                    {"\0\x42\x10\x0b", 4},
                                    "\2\1\x41\x10\x0b",
                                    {"\0\x23\1\x41\x10\x6a\x0b", 7}}));
    PutSized(data, sections[i].content);
    if (linked) names.Uleb(i);
    PutSized(names, sections[i].name);
    if (!linked) names.Zeros(2);
  }
  out.U8(11);
  PutSized(out, data.bytes());
  for (size_t i = segments; i < sections.size(); ++i) {
    put_custom(sections[i].name, sections[i].content);
  }
  ByteWriter table;
  table.Append(linked ? "\x09" : "\2\5");
  PutSized(table, names.bytes());
  put_custom(linked ? "name" : "linking", table.bytes());
  return out.Take();
}

std::string WriteArchive(const std::vector<std::string>& members, Random& random) {
  std::string out = "!<arch>\n";
  const auto put = [&](const std::string& name, Bytes content) {
    absl::StrAppendFormat(&out, "%-48s%-10d`\n%s", name, content.size(), content);
    if (out.size() % 2 != 0) out.push_back('\n');
  };
  put(random.Pick({"/", "/SYM64/", "__.SYMDEF"}), random.String(random.Below(9)));
  put("//", std::string("gnu_long_name.o/\nwindows.obj\0", 29));
  for (const std::string& member : members) {
    if (random.OneIn(3)) put("notes.txt/", "text");
    if (random.OneIn(3)) {
      put("#1/8", std::string("bsd.o\0\0\0", 8) + member);
    } else {
      put(random.Pick({"a.o/", "a.o", "/0", "/17"}), member);
    }
  }
  return out;
}

}  // namespace profvet::fuzz
