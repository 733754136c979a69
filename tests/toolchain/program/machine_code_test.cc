// Instructions, probes and inline stacks, held against llvm-profgen and llvm-symbolizer.

#include "program/machine_code.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/md5.h"
#include "program/function_map.h"
#include "program/pseudo_probes.h"
#include "tests/support/llvm_releases.h"
#include "tests/support/results.h"
#include "tests/support/workspace.h"

namespace profvet::program {
namespace {

using TextLines = std::vector<std::string>;

// It needs no library, so it links for any processor. The linker may drop Unused, whose lines then
// lie over those of live code.
constexpr char kFirstUnit[] = R"(
volatile int sink;
int Other(int);
static inline int Inner(int x) { for (int i = 0; i < x % 5; ++i) sink = i; return x; }
template <int N> inline int Outer(int x) { return x > N ? Inner(x) + Inner(x + N) : Other(x); }
struct Shape { virtual int Area(int x) { return Outer<2>(x) * 3; } };
#ifdef WITH_UNUSED
void Unused() { asm(".rept 1000; .loc 0 99; nop; .zero 15; .endr"); }
#endif
__attribute__((noinline)) int Choose(int x, Shape* shape, int (*call)(int)) {
  struct Local { __attribute__((noinline)) static int Twice(int y) { return Inner(y) * 2; } };
  switch (x) {
    case 0: return Outer<3>(sink);
    case 1: return call(x);
    case 2: return Local::Twice(sink);
    case 3: return shape->Area(x) + 1;
    case 4: return __atomic_fetch_add(&sink, x, __ATOMIC_SEQ_CST);
    case 5: return (sink & 4) ? Other(1) : Other(2) + call(sink);
  }
  return 0;
}
extern "C" void _start() { Shape shape; for (;;) sink = Choose(sink, &shape, Other); }
)";
constexpr char kSecondUnit[] = R"(
extern volatile int sink;
static int Help(int x) { while (sink < x) sink = sink + 2; return sink; }
int Other(int x) { return x & 1 ? Help(x) : Help(x / 2) - 1; }
)";

InstructionKind KindOfMnemonic(absl::string_view name, absl::string_view operands) {
  using enum InstructionKind;
  const auto starts = [&](auto... prefixes) { return (absl::StartsWith(name, prefixes) || ...); };
  if (name == "bl" || starts("call", "blr")) return kCall;
  if (starts("ret")) return kReturn;
  if (name == "br" || (starts("jmp") && absl::StartsWith(operands, "*"))) return kIndirectJump;
  if (name == "b" || starts("jmp")) return kJump;
  return starts("j", "b.", "cbz", "cbnz", "tbz", "tbnz") ? kConditionalJump : kOther;
}

std::string DescribeInstruction(uint64_t address, InstructionKind kind) {
  return absl::StrCat(absl::Hex(address), " kind ", static_cast<int>(kind));
}

// As llvm-profgen prints it.
std::string DescribeProbe(const Probe& probe, const PseudoProbes& probes) {
  constexpr const char* kTypes[] = {"Block", "IndirectCall", "DirectCall"};
  const auto name = [&](const ProbeNode* node) { return probes.DescriptorOf(node->guid)->name; };
  std::string callers;
  for (const ProbeNode* node = probe.node; node->parent != nullptr; node = node->parent) {
    callers = absl::StrCat(" @ ", name(node->parent), ":", node->site, callers);
  }
  return absl::StrCat(
      "FUNC: ", name(probe.node), " Index: ", probe.index,
      probe.discriminator != 0 ? absl::StrCat("  Discriminator: ", probe.discriminator) : "",
      "  Type: ", kTypes[static_cast<int>(probe.type)],
      callers.empty() ? "" : "  Inlined:", callers);
}

void ExpectSameLines(const TextLines& ours, const TextLines& theirs) {
  ASSERT_GT(theirs.size(), 50);
  const auto [our, their] = std::ranges::mismatch(ours, theirs);
  EXPECT_EQ(our != ours.end() ? *our : "the end", their != theirs.end() ? *their : "the end");
}

class MachineCodeTest : public ::testing::Test, public Workspace {
 protected:
  void Build(const std::string& compile, const std::string& link = "ld.lld-22 -pie") const {
    Write("a.cc", kFirstUnit);
    Write("b.cc", kSecondUnit);
    Workspace::Must(compile + " -w -O2 -g -fPIE -fno-rtti -c a.cc b.cc\n" + link + " a.o b.o -o a");
  }

  std::unique_ptr<ObjectFile> Open(const std::string& name = "a") const {
    return profvet::Must(OpenObject(Path(name)));
  }

  void ExpectSameCodeAndProbes() const {
    TextLines theirs;
    TextLines pending;
    std::istringstream listing(Workspace::Must(
        "llvm-profgen-22 --binary=a --show-disassembly-only --show-pseudo-probe -o - "
        "--perfscript=/dev/null"));
    for (std::string line; std::getline(listing, line);) {
      TextLines fields = absl::StrSplit(line, '\t', absl::SkipWhitespace());
      if (fields.size() < 2) continue;
      if (fields[0] == " [Probe]:") {
        pending.emplace_back(absl::StripTrailingAsciiWhitespace(fields[1]));
        continue;
      }
      fields.emplace_back();
      theirs.push_back(DescribeInstruction(std::stoull(fields[0], nullptr, 16),
                                           KindOfMnemonic(fields[1], fields[2])));
      // LLVM sorts the probes of one address in no particular order.
      std::ranges::sort(pending);
      theirs.insert(theirs.end(), pending.begin(), pending.end());
      pending.clear();
    }

    const auto file = Open();
    const auto probes = profvet::Must(PseudoProbes::Read(*file));
    const ProbeTrees trees = probes->DecodeAll();
    ASSERT_GT(trees.In(0, UINT64_MAX).size(), 20);
    TextLines ours;
    profvet::Must(MachineCode::Read(*file))->ForEach(0, UINT64_MAX, [&](const Instruction& it) {
      ours.push_back(DescribeInstruction(it.address, it.kind));
      const size_t first = ours.size();
      for (const Probe* probe : trees.In(it.address, it.address + 1)) {
        ours.push_back(DescribeProbe(*probe, *probes));
      }
      std::sort(ours.begin() + first, ours.end());
    });
    ExpectSameLines(ours, theirs);
  }

  // `symbolized` is the same program, with all its debug information.
  void ExpectSameInlineStacks(const std::string& symbolized = "a") const {
    const auto file = Open();
    const auto functions = profvet::Must(FunctionMap::Read(*file));
    TextLines ours;
    std::string addresses;
    std::vector<InlineFrame> frames;
    profvet::Must(MachineCode::Read(*file))->ForEach(0, UINT64_MAX, [&](const Instruction& it) {
      profvet::Must(functions->InlineStackAt(it.address, frames));
      std::string& line = ours.emplace_back(absl::StrCat("0x", absl::Hex(it.address)));
      absl::StrAppend(&addresses, line, "\n");
      for (const InlineFrame& frame : frames) {
        absl::StrAppend(&line, " ", frame.function, ":", frame.line_offset, ".",
                        frame.discriminator);
      }
    });
    Write("addresses", addresses);

    // Without a symbol table, it names only what the DWARF does.
    TextLines theirs;
    std::istringstream answers(Workspace::Must(
        "llvm-objcopy-22 --strip-all --keep-section='.debug*' -w " + symbolized + " bare\n" +
        "llvm-symbolizer-22 --output-style=JSON --no-demangle --obj=bare <addresses"));
    for (std::string text; std::getline(answers, text);) {
      const auto answer = nlohmann::json::parse(text);
      std::string stack;
      for (const auto& frame : answer["Symbol"]) {
        const std::string name = frame["FunctionName"];
        if (name.empty()) continue;
        const int offset = frame["Line"].get<int>() - frame["StartLine"].get<int>();
        stack = absl::StrCat(" ", name, ":", offset & 0xffff, ".",
                             frame["Discriminator"].get<uint32_t>(), stack);
      }
      theirs.push_back(answer["Address"].get<std::string>() + stack);
    }
    ExpectSameLines(ours, theirs);
  }
};

TEST_F(MachineCodeTest, InstructionsAndProbesAreThoseOfLlvmProfgen) {
  for (const std::string compile :
       {"clang-14", "clang-16 -fbasic-block-sections=all", "clang-19 -ffunction-sections",
        "clang-22 -mllvm -enable-fs-discriminator",
        "clang-22 --target=aarch64-linux-gnu -mbranch-protection=standard -mno-outline-atomics"}) {
    if (NeedsLackingLlvm(compile)) continue;
    SCOPED_TRACE(compile);
    Build(compile + " -fpseudo-probe-for-profiling");
    ExpectSameCodeAndProbes();
  }
}

// llvm-profgen cannot decode these unless the file names the extension.
TEST(InstructionTest, Aarch64BranchesThatAuthenticateKeepTheirKind) {
  const InstructionDecoder decode = Must(DecoderFor(Processor::kAarch64));
  EXPECT_EQ(decode("\xff\x0b\x5f\xd6", 0)->kind, InstructionKind::kReturn);        // retaa
  EXPECT_EQ(decode("\x22\x08\x3f\xd7", 0)->kind, InstructionKind::kCall);          // blraa x1, x2
  EXPECT_EQ(decode("\x3f\x08\x1f\xd6", 0)->kind, InstructionKind::kIndirectJump);  // braaz x1
  EXPECT_FALSE(decode("\xff\x0b\x5f", 0).has_value());
}

TEST_F(MachineCodeTest, InlineStacksAreThoseOfLlvmSymbolizer) {
  for (const std::string compile :
       {"clang-14 -gdwarf-4 -fdebug-info-for-profiling", "clang-19 -fpseudo-probe-for-profiling",
        "clang-22 -gdwarf64 -fdebug-info-for-profiling -fbasic-block-sections=all",
        "clang-22 --target=aarch64-linux-gnu -march=armv8.3-a -gline-tables-only",
        "clang-22 -gdwarf-4 -gsplit-dwarf", "clang-22 -gdwarf-5 -gsplit-dwarf",
        "clang-22 -gdwarf-4 -gsplit-dwarf -ffunction-sections",
        "clang-22 -gdwarf-5 -gsplit-dwarf -fbasic-block-sections=all", "g++"}) {
    if (NeedsLackingLlvm(compile)) continue;
    SCOPED_TRACE(compile);
    Build(compile);
    ExpectSameInlineStacks();
  }
}

TEST_F(MachineCodeTest, DroppedCodeDoesNotLendItsLinesToLiveCode) {
  const std::string compile = "clang-22 -ffunction-sections -fdebug-info-for-profiling";
  // The symbolizer can be misled too, so the answer comes from the same code without Unused.
  Build(compile, "ld.lld-22 -pie --gc-sections");
  Workspace::Must("mv a without");
  Build(compile + " -DWITH_UNUSED", "ld.lld-22 -pie --gc-sections");
  const uint64_t dropped_size = std::stoull(
      Workspace::Must("llvm-nm-22 -S a.o | awk '/_Z6Unusedv/ { print $2 }'"), nullptr, 16);
  ASSERT_GT(dropped_size, profvet::Must(FunctionMap::Read(*Open()))->ranges().back().end);
  ExpectSameInlineStacks("without");
}

TEST_F(MachineCodeTest, AStrippedProgramBorrowsFromItsDebugFile) {
  Build("clang-22 -fpseudo-probe-for-profiling");
  const size_t probe_count =
      profvet::Must(PseudoProbes::Read(*Open()))->DecodeAll().In(0, UINT64_MAX).size();
  Workspace::Must(R"(cp a whole; objcopy --only-keep-debug a a.debug
      objcopy --strip-all --add-gnu-debuglink=a.debug a)");
  ExpectSameInlineStacks("whole");
  EXPECT_EQ(profvet::Must(PseudoProbes::Read(*Open()))->DecodeAll().In(0, UINT64_MAX).size(),
            probe_count);
  EXPECT_THAT(Complaint(MachineCode::Read(*Open("a.debug"))),
              ::testing::HasSubstr("lacks the machine code"));
}

TEST_F(MachineCodeTest, OnlyTheRangeWithTheFunctionsSymbolIsItsEntry) {
  Build("clang-22 -fbasic-block-sections=all");
  const auto file = Open();
  const auto map = profvet::Must(FunctionMap::Read(*file));
  const uint64_t entry = profvet::Must(file->FindSymbol("_Z5Otheri"))->address;
  const Function& other = map->functions()[map->RangeAt(entry)->function];
  EXPECT_EQ(other.name, "_Z5Otheri");
  EXPECT_GT(other.ranges.size(), 1);
  for (const uint32_t range : other.ranges) {
    EXPECT_EQ(map->ranges()[range].is_entry, map->ranges()[range].start == entry);
  }
}

TEST_F(MachineCodeTest, SymbolsFillTheGapsOnlyWhenAsked) {
  Build("clang-22");
  Workspace::Must(R"(clang-22 -O2 -fPIE -c b.cc; ld.lld-22 -pie a.o b.o -o a
      objcopy --redefine-sym _Z5Otheri=_Z5Otheri.llvm.12 a)");
  const auto file = Open();
  const uint64_t entry = profvet::Must(file->FindSymbol("_Z5Otheri.llvm.12"))->address;
  EXPECT_EQ(profvet::Must(FunctionMap::Read(*file))->RangeAt(entry), nullptr);
  const auto map = profvet::Must(FunctionMap::Read(*file, {.fill_from_symbols = true}));
  ASSERT_NE(map->RangeAt(entry + 1), nullptr);
  EXPECT_TRUE(map->RangeAt(entry)->is_entry);
  EXPECT_EQ(map->functions()[map->RangeAt(entry)->function].name, "_Z5Otheri");
}

TEST_F(MachineCodeTest, AFunctionsProbesAreTheSameWithoutItsNeighbours) {
  for (const std::string compiler : {"clang-14", "clang-22"}) {
    if (NeedsLackingLlvm(compiler)) continue;
    Build(compiler + " -fpseudo-probe-for-profiling");
    const auto probes = profvet::Must(PseudoProbes::Read(*Open()));
    const uint64_t guid = Md5Hash("_start");
    const auto describe = [&](const ProbeTrees& trees, bool filter) {
      TextLines lines;
      for (const Probe* probe : trees.In(0, UINT64_MAX)) {
        const ProbeNode* top = probe->node;
        while (top->parent != nullptr) top = top->parent;
        if (filter && top->guid != guid) continue;
        lines.push_back(absl::StrCat(probe->address, DescribeProbe(*probe, *probes)));
      }
      return lines;
    };
    const TextLines alone = describe(probes->Decode({guid}), false);
    EXPECT_FALSE(alone.empty());
    EXPECT_EQ(alone, describe(probes->DecodeAll(), true));
  }
}

}  // namespace
}  // namespace profvet::program
