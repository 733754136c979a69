#include "fuzz/profgen/built_program.h"

#include <elf.h>

#include <algorithm>

#include "fuzz/harness/packed.h"
#include "fuzz/harness/signed_leb.h"
#include "fuzz/objects/plain_dwarf.h"
#include "fuzz/sample/generator.h"

namespace profvet::fuzz {
namespace {

class ProgramBuilder {
 public:
  ProgramBuilder(const MadeUpProgram& program, BuildFlags flags, Random& random)
      : program_(program), flags_(flags), random_(random) {}

  BuiltProgram Build() && {
    using std::string_literals::operator""s;
    static_assert(kStart == kElfCodeAddress);
    built_.names = NamesInGuidOrder();
    if (Odd(4))
      built_.names[0] = NameWithGuidDigit(random_.Pick({"__tls_init", "__cxx_global_var_init"}), 0);
    random_.Shuffle(built_.names);
    // A unit has a name, an address, a size and lines. A function has the first three, and its
    // line. An inlined one has the line and the discriminator of its call too.
    const std::string abbreviations =
        "\1\x11\1\3\x08\x11\1\x12\6\x10\x17\0\0"
        "\2\x2e\1\3\x08\x11\1\x12\6\x3b\x0b\0\0"
        "\3\x1d\1\3\x08\x11\1\x12\6\x3b\x0b\x59\x0b\xb6\x42\6\0\0\0"s;
    entries_ = "\0\0\0\0\x08\1a.c\0"s +
               Packed(kStart, static_cast<uint32_t>(program_.extent().size), uint32_t{0});
    for (const Scope& function : program_.functions()) AddFunction(function);
    if (flags_.flow_sensitive) AddSymbol("__llvm_fs_discriminator__", STT_OBJECT, kData, 0, 1);
    MadeSections sections = {{".text", code_},
                             {".symtab", symbols_},
                             {".strtab", names_},
                             {".rodata", "x"},
                             {".debug_abbrev", abbreviations},
                             {".debug_info", DwarfUnit(entries_ + '\0')},
                             {".debug_line", DwarfLineTable("a.c", kStart, lines_.Take())}};
    if (flags_.probes) {
      std::string descriptors;
      for (const std::string& name : built_.names) {
        const uint64_t guid = sample::GuidOf(name);
        descriptors += Packed(guid, 1 + (guid >> 20), static_cast<uint8_t>(name.size())) + name;
      }
      sections.insert(sections.end(),
                      {{".pseudo_probe_desc", descriptors}, {".pseudo_probe", probes_.Take()}});
    }
    built_.image = ElfImage::Of(sections);
    built_.image.sections[kData - 1].flags = SHF_ALLOC;
    built_.elf = built_.image.Write();
    return std::move(built_);
  }

 private:
  using Scope = MadeUpProgram::Scope;
  using Kind = program::InstructionKind;
  static constexpr uint64_t kStart = MadeUpProgram::kStart;
  static constexpr uint64_t kStep = MadeUpProgram::kInstructionSize;
  static constexpr uint16_t kData = 4;      // The number of the section .rodata.
  static constexpr uint8_t kDeclared = 10;  // The line of each function.

  // x86-64. A sample says where a branch went, so its operand does not matter.
  static std::string MachineCode(Kind kind) {
    return {kind == Kind::kCall              ? "\xff\x54\x24\x08"
            : kind == Kind::kJump            ? "\xff\x64\x24\x08"
            : kind == Kind::kConditionalJump ? "\x2e\x48\x74\x00"
            : kind == Kind::kReturn          ? "\x48\xc2\x00\x00"
                                             : "\x0f\x1f\x40\x00",
            kStep};
  }

  bool Odd(int one_in) { return flags_.oddities && random_.OneIn(one_in); }
  uint32_t Discriminator() { return !Odd(2) ? 0 : Odd(2) ? 2 : random_.Below(1 << 29); }

  void AddSymbol(const std::string& name, int type, uint16_t section, uint64_t address,
                 uint64_t size) {
    symbols_ += Packed(Elf64_Sym{static_cast<uint32_t>(names_.size()),
                                 static_cast<uint8_t>(ELF64_ST_INFO(STB_GLOBAL, type)), 0, section,
                                 address, size});
    names_ += name + '\0';
  }

  void AddFunction(const Scope& function) {
    AddSymbol(built_.names[function.function], STT_FUNC, 1, function.start,
              function.end - function.start);
    for (uint64_t at = function.start; at < function.end; at += kStep) {
      code_ += MachineCode(program_.At(at).kind);
      // The lines of instructions are odd, and those of inlined calls even.
      const int64_t line = kDeclared - 1 + 2 * random_.Below(5);
      if (at == function.start) built_.first_lines.push_back(line);
      lines_.Append(Packed(uint8_t{0}, uint8_t{6}, uint8_t{4}));  // The discriminator, in 5 bytes.
      for (uint32_t bits = Discriminator(), i = 0; i < 5; ++i, bits >>= 7)
        lines_.U8((bits & 0x7f) | (i < 4 ? 0x80 : 0));
      lines_.U8(3);
      WriteSignedLeb(lines_, line - std::exchange(line_, line));
      lines_.Append("\1\2\4");  // Adds the row, and moves on by one instruction.
    }
    const size_t before = entries_.size();
    probed_ = function.start;
    AddScope(function, "");
    if (Odd(10)) entries_.resize(before);
  }

  // `call` is the end of the DWARF entry of an inlined scope.
  void AddScope(const Scope& scope, const std::string& call) {
    const std::string& name = built_.names[scope.function];
    const uint64_t guid = sample::GuidOf(name);
    const bool has_code = scope.start < scope.end;
    if (has_code) {
      entries_ += (call.empty() ? "\2" : "\3") + name + '\0' +
                  Packed(scope.start, static_cast<uint32_t>(scope.end - scope.start), kDeclared) +
                  call;
    }
    AddProbes(scope, guid);
    for (uint32_t index = 9; const Scope& inlinee : scope.inlinees) {
      const uint32_t site = Odd(12) ? 0 : index++;
      if (site != 0) built_.indirect.try_emplace({guid, site}, false);
      probes_.Uleb(site);
      const uint32_t probe = site << 3 | 7 | (Odd(3) ? 1 << 28 | 1 << 16 : 0);
      const uint8_t line = kDeclared + 2 * random_.Below(3);
      AddScope(inlinee, Packed(line, flags_.probes ? probe : Discriminator()));
    }
    if (has_code) entries_ += '\0';
  }

  // Probe 1 is the entry, 2 to 4 are other blocks, 5 to 8 calls, and the rest inlined calls.
  void AddProbes(const Scope& scope, uint64_t guid) {
    ByteWriter list;
    uint64_t count = 0;
    const auto add = [&](uint64_t address, uint64_t index, uint8_t type) {
      const bool discriminated = flags_.flow_sensitive && random_.OneIn(3);
      list.Uleb(index);
      list.U8(0x80 | type | (discriminated ? 0x40 : 0));
      WriteSignedLeb(list, address - std::exchange(probed_, address));
      if (discriminated) list.Uleb(256);
      if (type != 0) built_.indirect[{guid, index}] |= type == 1;
      ++count;
    };
    if (!Odd(10)) add(scope.start, 1, 0);
    for (uint64_t at = scope.start; at < scope.end; at += kStep) {
      if (&scope.Innermost(at) != &scope) continue;
      if (random_.OneIn(2)) add(Odd(8) ? at + 1 : at, 2 + at / kStep % 3, 0);
      const Kind kind = program_.At(at).kind;
      if ((kind == Kind::kCall || kind == Kind::kJump) && !Odd(10))
        add(at, 5 + at / kStep % 4, random_.Between(1, 2));
    }
    probes_.U64(guid);
    probes_.Uleb(count);
    probes_.Uleb(scope.inlinees.size());
    probes_.Append(list.bytes());
  }

  const MadeUpProgram& program_;
  BuildFlags flags_;
  Random& random_;
  BuiltProgram built_;
  std::string code_;
  std::string names_ = std::string(1, '\0');
  std::string symbols_ = Packed(Elf64_Sym{});
  std::string entries_;
  ByteWriter lines_;
  ByteWriter probes_;
  int64_t line_ = 1;
  uint64_t probed_ = 0;  // The address of the last probe.
};

}  // namespace

BuiltProgram BuildProgram(const MadeUpProgram& program, BuildFlags flags, Random& random) {
  return ProgramBuilder(program, flags, random).Build();
}

}  // namespace profvet::fuzz
