// Property: any bytes give an ELF file or a finding; and any ELF file gives its symbols, libraries,
// blank profile and coverage mapping, or a finding. A mapping that is accepted can be evaluated.
// A valid file of either width and byte order gives what it was made from, and a known damage
// draws its finding.

#include <elf.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/compression.h"
#include "base/md5.h"
#include "coverage/evaluate.h"
#include "coverage/mapping.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/packed.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/elf_writer.h"
#include "fuzz/objects/object_files.h"
#include "instr/check/programs.h"
#include "instr/check/raw_parts.h"

namespace profvet::fuzz::binary_parse {
namespace {

void CheckMapping(const coverage::CoverageMap& map) {
  for (const coverage::MappedFunction& function : map.functions) {
    for (const coverage::MappedRegion& region : function.regions) {
      Require(function.files.at(region.view) < map.files.size(), "a region's file is in the list");
      coverage::Formula(function, region.count);
    }
    if (function.counters_needed > 1 << 16) continue;
    const std::vector<uint64_t> zeros(function.counters_needed);
    for (const coverage::RegionCount& counted : coverage::CountRegions(function, zeros)) {
      Require(counted.count == 0, "no counts give no counts");
    }
    coverage::CountRegions(function, std::vector<uint64_t>(function.counters_needed, UINT64_MAX));
  }
}

// Each number of a mapping is accepted at its highest value, and refused at the next.
void CheckMappingLimit(Random random) {
  struct Field {
    uint64_t usual, highest = 0;
    const char* name = nullptr;
    int tag_bits = 0;
  };
  constexpr uint64_t kLines = coverage::kHighestLine - 1;  // Those after the first.
  // Two files and one expression. The first file has an expansion, a decision and a condition.
  // clang-format off
  const std::vector<Field> fields = {
      {2}, {0, 0, "a file number"}, {0}, {1}, {1, (1 << 30) - 1, "a counter number", 2}, {0}, {3},
      {1 << 3 | 4, 1, "an expanded file's number", 3},
      {1}, {1, UINT32_MAX, "a column"}, {0}, {2, UINT32_MAX, "a column"},
      {5 << 3}, {0, UINT32_MAX, "a bitmap index"}, {1, 32767, "a number of conditions"},
      {0}, {1}, {0, kLines, "a number of lines"}, {2},
      {6 << 3}, {3, 0, "an expression number", 2}, {0}, {1, 32767, "a condition's number"},
      {0}, {0}, {0, kLines, "a line number"}, {1}, {0}, {2}, {0}};
  // clang-format on
  const Field& chosen = random.Pick(fields);
  if (chosen.name == nullptr) return;
  const uint64_t value = chosen.highest + random.Below(2);
  ByteWriter mapping;
  std::string wanted;
  for (const Field& it : fields) {
    mapping.Uleb(&it != &chosen ? it.usual : value << it.tag_bits | it.usual % (1 << it.tag_bits));
    if (&it != &chosen || value == it.highest) continue;
    wanted = absl::StrCat("__llvm_covfun, near byte ", 28 + mapping.size(), ": ", it.name,
                          " is out of range: ", value, " [bad-coverage-map]");
  }
  const std::string list("\1\2\0\1a", 5);
  const std::string record =
      Packed(uint64_t{1}, static_cast<uint32_t>(mapping.size()), uint64_t{7}, Md5Hash(list));
  const int version = random.Pick({3, 7, 7, 7, 8});
  if (version != 7) {
    wanted = absl::StrCat("the coverage mapping has version ", version,
                          "; profvet reads 4 to 7 [unsupported]");
  }
  const auto map = coverage::ParseCoverageMap(Packed(0, 5, 0, version - 1) + list,
                                              record + mapping.Take(), std::endian::native);
  RequireSame(ComplaintOf(map.status(), ""), wanted, "a mapping's numbers have their limits");
}

void Check(Bytes input) {
  CheckMadeFile(MakeElf, input);
  CheckMappingLimit(Random(Md5Hash(input)));
  if (!absl::StartsWith(input, ELFMAG)) return CheckObjects(input);
  const auto opened = program::OpenObject(program::ObjectSource::FromBytes(std::string(input)));
  if (!opened.ok()) return;
  const program::ObjectFile& file = **opened;
  for (const program::Section& section : file.sections()) {
    const Result<std::string> bytes = file.Read(&section);
    if (bytes.ok() && !bytes->empty() && !section.compressed) {
      Require(*bytes == input.substr(section.offset, section.size),
              "a section is what the file holds");
    }
  }
  std::ignore = file.Symbols();
  std::ignore = file.ReadLinkage();
  Require(file.build_id().size() <= input.size(), "the build ID lies in the file");
  if (const auto map = coverage::ReadCoverageMap(file); map.ok()) CheckMapping(*map);
  const Result<std::optional<program::Module>> module = program::Module::Read(file);
  if (!module.ok() || !*module) return;
  const Result<std::string> blank = check::BlankProfileOf(**module, 10);
  if (!blank.ok()) return;
  const instr::RawSegment segment =
      RequireOk(instr::RawSegment::Open(*blank), "a blank profile has a valid header");
  RequireOk(segment.CheckComplete(), "a blank profile has all its sections");
  const check::ExaminedLayout examined(segment);
}

constexpr uint64_t kFiles = 2;

std::string GenerateMapping(Random& random, uint64_t file) {
  ByteWriter out;
  const uint64_t expressions = random.Below(5);
  const auto term = [&](uint64_t first_expression) {
    const bool nested = first_expression < expressions && random.OneIn(2);
    out.Uleb(nested ? random.Between(first_expression, expressions - 1) << 2 | random.Between(2, 3)
                    : random.Below(4) << 2 | 1);
  };
  for (const uint64_t number : {uint64_t{1}, file, expressions}) out.Uleb(number);
  for (uint64_t i = 0; i < 2 * expressions; ++i) term(i / 2 + 1);
  const uint64_t regions = random.Below(5);
  out.Uleb(regions);
  for (uint64_t i = 0; i < regions; ++i) {
    enum Kind { kCode = 0, kSkipped = 2, kBranch = 4, kDecision = 5, kCondition = 6 };
    const Kind kind = random.Pick({kCode, kCode, kSkipped, kBranch, kDecision, kCondition});
    kind == kCode ? term(0) : out.Uleb(kind << 3);
    const int arms = kind == kBranch || kind == kCondition ? 2 : 0;
    for (int arm = 0; arm < arms; ++arm) term(0);
    if (kind == kDecision) out.Uleb(random.Below(200));  // Its place in the bitmap.
    // Neither a decision's number of conditions nor a condition's own number can be 0.
    if (kind == kDecision || kind == kCondition) out.Uleb(random.Between(1, 199));
    // A condition's two successors, then four for the place in the source.
    const int numbers = (kind == kCondition ? 2 : 0) + 4;
    for (int number = 0; number < numbers; ++number) out.Uleb(random.Below(200));
  }
  return out.Take();
}

std::pair<std::string, std::string> GenerateCoverage(Random& random, bool valid) {
  const Bytes names = "\4/src\3a.c";
  const std::string packed = random.OneIn(2) ? Deflate(names) : "";
  ByteWriter list;
  for (const uint64_t number : {kFiles, names.size(), packed.size()}) list.Uleb(number);
  list.Append(packed.empty() ? names : packed);
  ByteWriter covmap;
  for (const uint64_t field : {size_t{0}, list.size(), size_t{0}, random.Between(3, 6)}) {
    covmap.U32(field);
  }
  covmap.Append(list.bytes());
  ByteWriter covfun;
  for (uint64_t left = random.Between(1, 3); left > 0; --left) {
    const std::string mapping = GenerateMapping(random, valid ? random.Below(kFiles) : kFiles);
    covfun.U64(random.U64());
    covfun.U32(mapping.size());
    covfun.U64(random.U64());
    covfun.U64(Md5Hash(list.bytes()));
    covfun.Append(mapping);
    covfun.PadTo8();
  }
  return {covmap.Take(), covfun.Take()};
}

std::string Generate(Random& random) {
  if (random.OneIn(4)) return MakeElf(random).bytes;
  // A mutation would seldom hit the file number, with just the first value that is out of range.
  const bool valid = !random.OneIn(8);
  const auto [covmap, covfun] = GenerateCoverage(random, valid);
  ElfImage image{.sections = {{"__llvm_covmap", covmap},
                              {"__llvm_covfun", covfun},
                              {"__llvm_prf_data", random.String(64), 0x200},
                              {"__llvm_prf_cnts", random.String(16), 0x300, 0, SHT_NOBITS},
                              {"__llvm_prf_names", std::string("\1\0f", 3), 0x400}}};
  image.AddSymbols({{"f", 1}});
  image.AddDynamic({{DT_NEEDED, "a"}, {DT_RUNPATH, "b"}});
  image.AddBuildId(random.String(8));
  const std::string file = image.Write();
  const auto elf = RequireOk(program::OpenObject(program::ObjectSource::FromBytes(file)),
                             "a generated file opens");
  if (valid) RequireOk(coverage::ReadCoverageMap(*elf), "a generated mapping decodes");
  return file;
}

const Registration kTarget({
    .name = "binary_parse",
    .covers = "lib/(program|coverage)/",
    .run = Check,
    .generate = Generate,
    .mutate = MutateFields,
    .memory_floor = 128 << 20,  // A counter section takes no room in the file.
});

}  // namespace
}  // namespace profvet::fuzz::binary_parse
