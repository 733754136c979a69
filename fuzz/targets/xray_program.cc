// Property: the functions of a log get their names and places from the program's instrumentation
// map, and ids outside it are reported. A log is told from other files by its header or its name.

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/packed.h"
#include "fuzz/profgen/built_program.h"
#include "fuzz/sample/expected_findings.h"
#include "fuzz/xray/log_builder.h"
#include "ops/xray_logs.h"

namespace profvet::fuzz::xray_program {
namespace {

using absl::StrCat;

void CheckSniffing(Random& random) {
  const auto version = random.Pick<uint16_t>({1, 0, 3, 4, 5, 6, 255, 256});
  const auto mode = random.Pick<uint16_t>({0, 0, 1, 1, 2});
  const auto rate = random.Pick<uint64_t>({1000, 999, 100'000'000'000, 100'000'000'001});
  const bool extents = random.OneIn(2);
  const size_t size = random.Pick({33, 33, 33, 4, 3});
  const std::string head =
      Packed(version, mode, 0, rate) + std::string(16, '\0') + (extents ? "\x0f" : "\1");
  const bool fdr = mode == 1 && (version <= 5 || (version <= 255 && extents && size == 33));
  const bool basic = mode == 0 && version <= 3 && rate % 1000 == 0 && size == 33;
  const Bytes path = random.Pick({"xray-log.a", "d/xray-log.a", "xray-log.d/b", "xray-logs"});
  using enum ops::Likeness;
  Require(ops::kXrayFamily.sniff(path, head.substr(0, size)) ==
              (size >= 4 && version > 0 && (fdr || basic) ? kLikely
               : absl::EndsWith(path, ".a")               ? kFaint
                                                          : kNone),
          "a log is recognised by its header, or else by its name");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  Random aside(random.U64());
  for (int i = 0; i < 8; ++i) CheckSniffing(aside);
  const MadeUpProgram program(random);
  BuiltProgram built = BuildProgram(program, {}, random);
  const size_t mapped = aside.Between(1, program.functions().size());
  std::string sleds;
  for (size_t i = 0; i < mapped; ++i)
    sleds += Packed(uint64_t{0}, program.functions()[i].start) + std::string(16, '\0');
  built.image.Add({"xray_instr_map", sleds});
  const bool bad_dwarf = aside.OneIn(4);
  for (ElfSection& section : built.image.sections) {
    if (bad_dwarf && section.name == ".debug_info") section.content[4] = 99;  // Its version.
  }
  const MemoryFile elf(built.image.Write());

  const uint32_t id = aside.Below(mapped + 2);
  const bool known = id >= 1 && id <= mapped;
  const MemoryFile log(FdrBuilder().Buffer(7, 1).Enter(id).Finish());
  std::string name;
  Findings findings;
  RequireOk(ops::kXrayFamily.check({{log.path()}, {elf.path()}}, findings), "a log is checked");
  RequireOk(
      ops::kXrayFamily.explain(
          {log.path(), FunctionQuery(known ? built.names[id - 1] : StrCat(id)), 2, {elf.path()}},
          [&](const MapEntry& entry) { name += entry.value; }, findings),
      "a log is explained");
  RequireSame(name, known ? built.names[id - 1] : StrCat("#", id), "a function has its name");
  std::vector<std::string> expected(
      known ? 0 : 2, StrCat("ids 1 to ", mapped, "; the log has 1 more, such as ", id, " ["));
  if (bad_dwarf) expected.emplace_back("; source locations are left out [bad-binary] warning");
  const std::vector<std::string> places =
      RequireOk(ops::XrayProgram::Open({elf.path()}), "a program opens")
          .LocationsOf({id}, findings);
  RequireFindings(findings.list(), expected, "what the program lacks is reported");
  RequireSame(places.at(0),
              known && !bad_dwarf ? StrCat("a.c:", built.first_lines[id - 1], ":0") : "",
              "a function has its place");
}

const Registration kTarget({.name = "xray_program",
                            .covers = "lib/(ops/xray_logs|xray/io/function_names)",
                            .run = Check,
                            .largest_input = 512});

}  // namespace
}  // namespace profvet::fuzz::xray_program
