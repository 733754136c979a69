// profvet overlap --sample

#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/sample_options.h"
#include "os/output_file.h"
#include "sample/check/overlap.h"

namespace profvet::overlap_sample_command {
namespace {

constexpr Option kFunctionOption{"function", "TEXT",
                                 "List the functions or contexts whose names contain this"};
constexpr Option kValueCutoffOption{"value-cutoff", "N",
                                    "List the functions of TEST that have a count of at least N"};
constexpr Option kSimilarityCutoffOption{"similarity-cutoff", "PPM",
                                         "List the functions less alike than this, in millionths"};
constexpr Option kHotCountOption{"profile-summary-hot-count", "N",
                                 "The hot threshold (default: from the summaries)"};
constexpr Option kHotCutoffOption{"profile-summary-cutoff-hot", "PPM",
                                  "The summaries' hot cutoff (default: 990000)"};

Result<int> RunSampleOverlap(const Arguments& arguments) {
  const std::vector<std::string> paths = arguments.Paths();
  if (paths.size() != 2) return Finding(kUsage, "overlap takes two files: BASE and TEST");
  sample::OverlapDetails details{.name_contains = arguments.Value(kFunctionOption).value_or("")};
  ASSIGN_OR_RETURN(details.count_at_least, arguments.Number(kValueCutoffOption, UINT64_MAX));
  ASSIGN_OR_RETURN(const uint64_t similarity, arguments.Number(kSimilarityCutoffOption, 0));
  details.similarity_below = static_cast<double>(similarity) / kCutoffScale;
  ASSIGN_OR_RETURN(const auto hot_count, OptionalNumber(arguments, kHotCountOption));
  ASSIGN_OR_RETURN(const uint64_t hot_cutoff,
                   arguments.Number(kHotCutoffOption, sample::kHotCutoff, sample::kColdCutoff));
  sample::ReadOptions options;
  ASSIGN_OR_RETURN(options.discriminators, DiscriminatorsOf(arguments));
  ASSIGN_OR_RETURN(const sample::ParsedFile base, ReadSampleProfile(paths[0], options));
  ASSIGN_OR_RETURN(const sample::ParsedFile test, ReadSampleProfile(paths[1], options));
  const auto side = [&](const std::string& path, const sample::ParsedFile& file) {
    return sample::OverlapSide{path, file.profile,
                               hot_count ? *hot_count : file.summary().Threshold(hot_cutoff)};
  };
  ASSIGN_OR_RETURN(const std::string text,
                   sample::ShowOverlap(side(paths[0], base), side(paths[1], test), details));
  RETURN_IF_ERROR(WriteFile(arguments.Value(kOutputOption).value_or("-"), text));
  return kExitClean;
}

const Registration kSampleOverlapCommand({
    .name = "overlap",
    .selector = "sample",
    .usage = "[options] BASE TEST",
    .summary = "Measure how alike two sample profiles are",
    .details = R"(Examples:
  profvet overlap --sample monday.prof friday.prof
  profvet overlap --sample --similarity-cutoff=800000 monday.prof friday.prof
)",
    .options = {kSampleSelector, kOutputOption, kFunctionOption, kValueCutoffOption,
                kSimilarityCutoffOption, kHotCountOption, kHotCutoffOption, kFlowSensitiveOption,
                kDiscriminatorPassOption},
    .run = RunSampleOverlap,
    .failure_status = kExitFindings,
});

}  // namespace
}  // namespace profvet::overlap_sample_command
