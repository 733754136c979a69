#include "fuzz/coverage_models/case.h"

#include "coverage/load.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz {
namespace {

CoverageCase::Source GenerateSource(Random& random) {
  CoverageCase::Source source{.exists = !random.OneIn(10)};
  source.lines.resize(random.OneIn(5) ? random.Below(15) : 15);
  const char* end = random.OneIn(4) ? "\r\n" : "\n";
  for (std::string& line : source.lines) {
    for (uint64_t left = random.Below(random.OneIn(6) ? 80 : 10); left > 0; --left) {
      line += random.Pick({"a", "b", "c", "~", " ", " ", "\t", "<", ">", "&", "\"", "€", "\033"});
    }
    source.text += line + end;
  }
  if (source.text.ends_with("a\n")) source.text.pop_back();
  return source;
}

coverage::Style GenerateStyle(Random& random) {
  coverage::Style style;
  for (bool* option : {&style.region_counts, &style.expansions, &style.instantiations,
                       &style.decisions, &style.region_summary, &style.instantiation_summary,
                       &style.branch_summary, &style.mcdc_summary, &style.colour}) {
    *option = !random.OneIn(4);
  }
  style.line_counts = !style.region_counts || !random.OneIn(4);
  style.binary_counts = random.OneIn(6);
  style.branches = static_cast<coverage::BranchStyle>(random.Below(3));
  style.title = random.Pick({"", "<Title>"});
  style.high_watermark = random.Pick({100, 75});
  style.low_watermark = random.Pick({50, 0});
  return style;
}

}  // namespace

CoverageCase::CoverageCase(Bytes input, CoverageStock stock) : random(0) {
  Random steered = Random::Replaying(input);
  random = Random(steered.U64());
  stock.big_endian_too = false;
  if (random.OneIn(8)) stock.profile_flags = format::kOneByteCounters;
  generated = GenerateCoverage(steered, stock);
  std::vector<std::string> paths;
  paths.reserve(generated.objects.size());
  for (const GeneratedCoverage::Object& object : generated.objects) {
    paths.push_back(programs.emplace_back(WriteElf(SectionsOf(object, generated.names))).path());
  }
  report.threads = random.OneIn(4) ? random.Between(2, 3) : 1;
  maps = RequireOk(coverage::LoadMaps(paths, {generated.compilation_folder, {}, report.threads}),
                   "generated programs are read");
  counts = RequireOk(coverage::ProfileCounts::FromIndexed(generated.profile), "it opens");
  joined = coverage::Join(maps, counts, findings);
  report.style = GenerateStyle(random);
  for (uint32_t file = 0; file < joined.files.size(); ++file) {
    report.files.push_back(file);
    sources.push_back(GenerateSource(random));
  }
}

std::string GenerateCaseInput(Random& random) { return random.String(random.Between(2048, 3072)); }

}  // namespace profvet::fuzz
