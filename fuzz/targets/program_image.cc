// Property: a generated ELF program gives back the profile records, the XRay map, the instructions
// and the callers that it was made from. A program with a senseless record has no functions.

#include <dwarf.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/packed.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/elf_writer.h"
#include "ops/xray_logs.h"
#include "program/call_frames.h"
#include "program/machine_code.h"
#include "program/module.h"

namespace profvet::fuzz::program_image {
namespace {

using absl::StrCat;

constexpr uint64_t kCode = 0x2000;
constexpr uint64_t kRecords = 0x50000;
constexpr uint64_t kBitmaps = 0x60000;

std::string WordsOf(const ElfImage& image, uint32_t width, std::initializer_list<uint64_t> words) {
  ByteWriter out(image.order);
  PutWords(out, width, words);
  return out.Take();
}

void CheckModule(Random& random) {
  ElfImage image = ElfImage::OfAnyShape(random);
  const uint32_t version = random.Pick(format::kRawVersionsLikeliestFirst);
  // The version is in a symbol, in a constant that has lost its name, or nowhere.
  enum Source { kStated, kUnnamed, kAbsent, kUnlinked };
  const Source source = random.Pick({kStated, kStated, kUnnamed, kAbsent, kUnlinked});
  const uint64_t counter_size = version >= 8 && random.OneIn(3) ? 1 : 8;
  const uint64_t flags = counter_size == 1 ? format::kOneByteCounters : 0;
  const uint64_t counters_address = random.Pick({0x10000, 0x70000});
  const bool relocated = version < 8 && random.OneIn(2);
  const uint64_t flaw = source == kStated && !relocated ? random.Below(8) : 0;
  const format::RawRecordCodec codec(version, image.width, image.order);
  const auto describe = [&](const program::FunctionRecord& it) {
    const uint64_t bitmap = it.num_bitmap_bytes == 0 ? 0 : it.bitmap_address;
    return StrCat(it.name_ref, " ", it.hash, " ", it.num_counters, " ", it.num_sites[1], " ",
                  source == kUnlinked
                      ? ""
                      : StrCat(it.counters_address, " ", bitmap, " ", it.num_bitmap_bytes),
                  "\n");
  };
  std::string records, counters, bitmaps, relocations, wanted;
  for (uint64_t left = random.Between(1, 4); left > 0; --left) {
    program::FunctionRecord made{random.U64() | 1 << 30,
                                 random.U64(),
                                 counters_address + counters.size(),
                                 kBitmaps + bitmaps.size(),
                                 static_cast<uint32_t>(random.Between(1, 3)),
                                 static_cast<uint32_t>(version >= 9 ? random.Below(3) : 0),
                                 {0, 2}};
    const std::string own_counters(made.num_counters * counter_size,
                                   counter_size == 1 ? '\xff' : '\0');
    counters += own_counters;
    bitmaps.append(made.num_bitmap_bytes, '\0');
    wanted += describe(made);
    if (left == 1 && flaw >= 4) {
      wanted = "none";
      if (flaw == 4) made.num_counters = 0;
      if (flaw == 5) ++made.num_counters;
      if (flaw == 6)
        made.counters_address = counter_size == 8 && counters.size() > own_counters.size()
                                    ? made.counters_address - 4
                                    : counters_address - 8;
      if (flaw == 7) ++(version >= 9 ? made.num_bitmap_bytes : made.num_counters);
    }
    const uint64_t here = kRecords + records.size();
    const uint64_t base = version >= 8 ? here : 0;
    // The second relocation leads into another module.
    relocations += WordsOf(
        image, image.width,
        {here + 16, 8, made.counters_address, here, uint64_t{1} << (image.width == 8 ? 32 : 8), 0});
    std::string record(codec.stride(), '\0');
    codec.Encode(
        {.name_ref = made.name_ref,
         .hash = made.hash,
         .counter_ptr = relocated || source == kUnlinked ? 0 : made.counters_address - base,
         .bitmap_ptr = made.bitmap_address - base,
         .num_counters = made.num_counters,
         .num_bitmap_bytes = made.num_bitmap_bytes,
         .num_sites = made.num_sites},
        record.data());
    records += record;
    if (source != kUnlinked) continue;
    image.type = ET_REL;
    image.sections.insert(image.sections.end(),
                          {{"__llvm_prf_data", record}, {"__llvm_prf_cnts", own_counters}});
  }
  uint64_t word = version | flags | (source == kAbsent ? 0 : format::kIrLevel);
  image.Add({"__llvm_prf_names", "names", 0x4000});
  if (source != kUnlinked) {
    // profvet's runtime pads the counters to a page, and marks where they end.
    const bool padded = random.OneIn(4);
    const uint64_t end = counters_address + counters.size();
    const bool has_table = source != kStated || random.OneIn(2);
    const uint64_t bitmaps_end = kBitmaps + bitmaps.size();
    if (padded)
      image.Add({".profvet_marks", WordsOf(image, 4, {end - 0x30000, bitmaps_end - 0x30004}),
                 0x30000, 0, has_table ? SHT_PROGBITS : uint32_t{SHT_NOBITS}});
    const size_t page = image.machine == EM_X86_64 ? 4096 : 65536;
    image.Add({"__llvm_prf_cnts", counters + std::string(padded ? page - counters.size() : 0, '\0'),
               counters_address});
    image.Add({"__llvm_prf_data", records, kRecords});
    if (!bitmaps.empty()) {
      image.Add({"__llvm_prf_bits", bitmaps + std::string(padded ? page - bitmaps.size() : 0, '\0'),
                 kBitmaps});
    }
    image.sections.insert(image.sections.end(), {{"__llvm_prf_vtab", "tables"},
                                                 {"__llvm_prf_vns", "their names"},
                                                 {"__llvm_prf_vnds", "nodes", 0x5000}});
    if (relocated) image.Add({".rela.dyn", relocations, 0x6000, 0, SHT_RELA});
    image.Add({".rodata", "odd" + WordsOf(image, 8, {version + 1, word}), 0x3005});
    if (source == kStated)
      image.AddSymbols({{"__llvm_profile_raw_version", 1, 0x3010},
                        {"profvet_counters_mark", 1, end},
                        {"profvet_bitmap_mark", 1, bitmaps_end}});
  }
  // Some versions have the same records.
  if (source == kAbsent)
    word = flags | (version < 7 ? 7 : version == 9 && bitmaps.empty() ? 10 : version);

  const auto module = RequireOk(program::Module::Read(*image.Opened()), "a module is read").value();
  const auto functions = module.Functions();
  std::string found = functions ? "" : "none";
  for (const auto& function : functions.value_or(std::vector<program::FunctionRecord>()))
    found += describe(function);
  RequireSame(found, wanted, "a module has its records");
  Require(module.counters.size == counters.size() && module.name_bytes == "names" &&
              module.linked == (source != kUnlinked) &&
              module.version_is_stated == (source == kStated),
          "a module has its sections");
  Require(!module.linked ||
              (module.version_word == word && module.vtable_bytes == "tables" &&
               module.records.size == records.size() && module.bitmaps.size == bitmaps.size() &&
               module.vtable_name_bytes == "their names" && module.value_nodes.address == 0x5000),
          "a linked module has its version");
}

void CheckXrayMap(Random& random) {
  constexpr uint64_t kMap = 0x4000;
  ElfImage image = ElfImage::OfAnyShape(random);
  std::vector<uint64_t> addresses(random.Between(1, 4));
  std::vector<ElfSymbol> symbols;
  std::string sleds;
  for (uint64_t& address : addresses) {
    address = random.Pick({0x3000, 0x5000}) + symbols.size();
    symbols.push_back({StrCat("_Z1", std::string(1, 'a' + symbols.size()), "v"), 1, address, 0,
                       random.Pick<uint8_t>({STT_FUNC, STT_OBJECT})});
    for (uint64_t left = random.Between(1, 3); left > 0; --left) {
      const char version = random.Below(4);
      const uint64_t base = version >= 2 ? kMap + sleds.size() + image.width : 0;
      sleds += WordsOf(image, image.width, {0, address - base}) + "\5\3" + version +
               std::string(2 * image.width - 3, '\0');
    }
  }
  const uint64_t flaw = random.Below(16);
  if (flaw == 12) image.type = ET_REL;
  image.Add({flaw == 13 ? "other" : "xray_instr_map", sleds + (flaw == 14 ? "x" : ""), kMap, 0,
             flaw == 15 ? SHT_NOBITS : uint32_t{SHT_PROGBITS}});
  image.AddSymbols(symbols);
  const bool demangle = random.OneIn(2);
  auto found = ops::XrayProgram::Open({MemoryFile(image.Write()).path()}, demangle);
  Require(found.ok() == (flaw < 12), "only a whole map of a linked program is read");
  if (!found.ok()) {
    const Finding& why = found.finding();
    const char* const starts[] = {"is an object file", "has no XRay", "xray_instr_map has",
                                  "is a separate debug"};
    return Require(why.message.starts_with(starts[flaw - 12]) && !why.file.empty() &&
                       why.cause.empty() == (flaw == 14) && why.remedy.empty() == (flaw == 14),
                   "a refusal says what the map lacks");
  }
  Require(found->addresses == addresses, "the map has its functions");
  for (uint32_t id = 1; id <= symbols.size(); ++id) {
    const ElfSymbol& symbol = symbols[id - 1];
    RequireSame(found->names.Name(id),
                symbol.type != STT_FUNC ? StrCat("#", id)
                : demangle              ? symbol.name.substr(3, 1) + "()"
                                        : symbol.name,
                "an id has its name");
  }
}

std::pair<std::string, program::InstructionKind> AnyInstruction(bool x86, Random& random) {
  using enum program::InstructionKind;
  if (x86) {
    return random.Pick<std::pair<const char*, program::InstructionKind>>(
        {{"\x90", kOther},
         {"\x48\x89\xe5", kOther},
         {"\xf0", kOther},
         {"\xc6\xf8\1", kOther},
         {"\x0f\x01\xd5", kOther},
         {"\xe8\1\2\3\4", kCall},
         {"\xff\xd0", kCall},
         {"\xc3", kReturn},
         {"\xeb\1", kJump},
         {"\x74\1", kConditionalJump},
         {"\xff\xe0", kIndirectJump}});
  }
  // The bits of the operation, and those of its operands: ADD, NOP, BL, BLR, BLRAA, RET, RETAB,
  // ERET, B, B.cond, CBZ, TBZ, BR and BRAA.
  const auto [bits, operands, kind] =
      random.Pick<std::tuple<uint32_t, uint32_t, program::InstructionKind>>(
          {{0x91000000, 0x3fffff, kOther},
           {0xd503201f, 0, kOther},
           {0x94000000, 0x3ffffff, kCall},
           {0xd63f0000, 0x3e0, kCall},
           {0xd73f0800, 0x7ff, kCall},
           {0xd65f0000, 0x3e0, kReturn},
           {0xd65f0fff, 0, kReturn},
           {0xd69f03e0, 0, kReturn},
           {0x14000000, 0x3ffffff, kJump},
           {0x54000000, 0xffffff, kConditionalJump},
           {0x34000000, 0x81ffffff, kConditionalJump},
           {0x36000000, 0x81ffffff, kConditionalJump},
           {0xd61f0000, 0x3e0, kIndirectJump},
           {0xd71f0800, 0x7ff, kIndirectJump}});
  return {Packed(static_cast<uint32_t>(bits | (random.U64() & operands))), kind};
}

void CheckCode(Random& random) {
  const bool x86 = random.OneIn(2);
  ElfImage image{.machine = static_cast<uint16_t>(x86 ? EM_X86_64 : EM_AARCH64)};
  std::vector<ElfSymbol> symbols;
  std::vector<program::Instruction> made;
  for (const uint64_t section : {2, 0, 1}) {
    std::string code;
    const uint64_t start = kCode + 0x40 * section;
    const size_t earlier_symbols = symbols.size();
    const bool stubs = random.OneIn(4);
    for (uint64_t left = random.Below(9); left > 0; --left) {
      if (random.OneIn(3))
        symbols.push_back(
            {"f", static_cast<uint16_t>(image.sections.size() + 1), start + code.size()});
      if (x86 && random.OneIn(8)) code += '\6';  // No instruction starts so.
      const auto [bytes, kind] = AnyInstruction(x86, random);
      if (!stubs && symbols.size() > earlier_symbols)
        made.push_back({start + code.size(), static_cast<uint8_t>(bytes.size()), kind});
      code += bytes;
    }
    image.Add({stubs ? ".plt" : ".text", code, start, SHF_EXECINSTR});
  }
  image.AddSymbols(symbols);
  std::ranges::sort(made, {}, &program::Instruction::address);
  const auto code = RequireOk(program::MachineCode::Read(*image.Opened()), "code is read");
  const auto text = [](const program::Instruction* it) {
    return it == nullptr
               ? ""
               : StrCat(it->address, " ", it->length, " ", static_cast<int>(it->kind), "\n");
  };
  const uint64_t from = kCode + random.Below(0x60);
  const uint64_t to = from + random.Below(0x60);
  std::string found, wanted;
  code->ForEach(from, to, [&](const program::Instruction& it) { found += text(&it); });
  const program::Instruction* before = nullptr;
  for (uint64_t at = kCode - 1; at < kCode + 0xc0; ++at) {
    const auto here = std::ranges::find(made, at, &program::Instruction::address);
    const program::Instruction* starts = here != made.end() ? &*here : nullptr;
    Require(text(code->At(at)) == text(starts) && text(code->Before(at)) == text(before),
            "the code has its instructions");
    if (starts != nullptr) before = starts;
    if (at >= from && at < to) wanted += text(starts);
  }
  RequireSame(found, wanted, "a range has the instructions that start in it");
  const uint64_t flaw = random.Below(16);
  if (flaw > 2) return;
  image.Add({".text", "last", UINT64_MAX - (flaw == 0 ? 3 : 4), SHF_EXECINSTR,
             flaw == 1 ? SHT_NOBITS : uint32_t{SHT_PROGBITS}});
  if (flaw == 2) image.machine = EM_PPC;
  const char* const complaints[] = {
      "has code that reaches past the highest address",
      "is a separate debug file, which lacks the machine code +cause +remedy",
      "its code is for a processor other than x86-64 and AArch64 [unsupported] +remedy"};
  RequireSame(ComplaintOf(program::MachineCode::Read(*image.Opened()).status(), ""),
              complaints[flaw], "code that cannot be decoded is refused");
}

// One function of 16 bytes, whose frame is found from the stack pointer or the frame pointer.
void CheckCaller(Random& random) {
  const bool x86 = random.OneIn(2);
  const uint8_t frame = x86 ? 6 : 29, stack = x86 ? 7 : 31, link = x86 ? 16 : 30;
  const uint8_t base = random.Pick({frame, stack, uint8_t{3}});
  const uint8_t size = 8 * random.Between(2, 15);
  const uint8_t link_rule =
      random.Pick({DW_CFA_offset_extended, DW_CFA_same_value, DW_CFA_undefined});
  const uint8_t frame_rule = random.Pick({DW_CFA_offset_extended, DW_CFA_same_value});
  // Only the first rule takes an operand. After the others, a 0 is an instruction that does
  // nothing.
  const auto rule = [](uint8_t kind, uint8_t number, char slot) {
    return Packed(kind, number, kind == DW_CFA_offset_extended ? slot : '\0');
  };
  const std::string common = Packed(12, 0) + std::string("\1\0\1\x78", 4) +
                             Packed(link, uint8_t{DW_CFA_def_cfa}, base, size);
  const std::string own = Packed(28, 20, kCode, uint64_t{16}) + rule(link_rule, link, 1) +
                          rule(frame_rule, frame, 2) + Packed(uint16_t{0});
  ElfImage image{.machine = static_cast<uint16_t>(x86 ? EM_X86_64 : EM_AARCH64)};
  image.sections = {{".eh_frame", common + own + Packed(0), 0x3000},
                    {".text", "sixteen bytes...", kCode, SHF_EXECINSTR}};
  const std::string file = image.Write();
  const program::CallFrames frames(MemoryFile(file).descriptor());
  const uint64_t at = random.Below(18) - 1;
  Require(frames.AddressOf(file.find("sixteen") + at) ==
              (at < 16 ? std::optional(kCode + at) : std::nullopt),
          "code has its address");

  constexpr uint64_t kSignature = uint64_t{0x7f7f} << 48;
  const auto caller = frames.CallerOf(
      kCode + at, {kCode + at, 0x10000, 0x20000, 0x777},
      [](uint64_t address) { return std::optional(kSignature + (uint64_t{1} << 47) + address); });
  Require(caller.has_value() == (at < 16 && base != 3 && link_rule != DW_CFA_undefined),
          "a caller is found if the tables tell");
  const uint64_t top = (base == stack ? 0x10000 : 0x20000) + size;
  const uint64_t word = (uint64_t{1} << 47) + top;
  Require(
      !caller ||
          (caller->stack == top &&
           caller->instruction ==
               (link_rule == DW_CFA_same_value ? 0x777 : word - 8 + (x86 ? kSignature : 0)) &&
           caller->frame == (frame_rule == DW_CFA_same_value ? 0x20000 : kSignature + word - 16)),
      "a caller has the registers that were saved");
}

void Check(Bytes input) {
  Random random(Md5Hash(input));
  for (const auto check : {CheckCaller, CheckXrayMap, CheckModule, CheckCode}) check(random);
}

const Registration kTarget({
    .name = "program_image",
    .covers = "lib/program/(module|xray_map|call_frames|machine_code|instruction|elf_file)",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::program_image
