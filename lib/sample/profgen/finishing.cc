#include "sample/profgen/finishing.h"

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "sample/contexts/transforms.h"

namespace profvet::sample::profgen {
namespace {

// Every source file has its own function of such a name, so their samples cannot be told apart.
bool IsInitializer(Guid function, const Names& names) {
  const std::string* name = names.Find(function);
  return name != nullptr && (absl::StartsWith(*name, "__cxx_global_var_init") ||
                             absl::StartsWith(*name, "__tls_init"));
}

void DropInlinedInitializers(Samples& samples, const Names& names) {
  std::erase_if(samples.inlinees,
                [&](const Inlinee& inlinee) { return IsInitializer(inlinee.callee, names); });
  for (Inlinee& inlinee : samples.inlinees) DropInlinedInitializers(inlinee.samples, names);
}

void MarkPreinlined(Samples& samples) {
  samples.attributes |= kShouldBeInlined;
  for (Inlinee& inlinee : samples.inlinees) MarkPreinlined(inlinee.samples);
}

void DropFunctionsBelow(uint64_t least_total, Profile& profile) {
  std::erase_if(profile.records, [&](const Record& record) {
    return record.context.size() == 1 && record.samples.total < least_total;
  });
}

uint64_t ThresholdOf(const Profile& profile, std::optional<uint64_t> given, uint64_t cutoff) {
  return given ? *given : Summarize(profile).Threshold(cutoff);
}

// Here it is the hot threshold that says what is cold.
void FinishContexts(Profile& profile, const FinishOptions& options, Conflicts& conflicts) {
  const bool merge = options.merge_cold.value_or(!options.preinline);
  const uint64_t hot =
      merge || options.trim_cold ? ThresholdOf(profile, options.hot_count, options.hot_cutoff) : 0;
  if (options.preinline) {
    PreInlineOptions preinliner = options.preinliner;
    if (options.cold_count || options.cold_cutoff != kColdCutoff) {
      preinliner.cold_count = ThresholdOf(profile, options.cold_count, options.cold_cutoff);
    }
    PreInline(profile, preinliner, conflicts);
  }
  if (options.preinline && !merge) {
    DropFunctionsBelow(hot, profile);  // What the pre-inliner chose to keep stays.
  } else {
    for (Record& record : profile.records) {
      // Whether a context was inlined says nothing of a sum of several.
      if (merge && record.samples.total < hot) record.samples.attributes = 0;
    }
    ReduceColdContexts(profile, {hot, merge, options.trim_cold, options.cold_frames}, conflicts);
  }
  if (options.nest) Nest(profile, options.copy_to_base, conflicts);
}

}  // namespace

void Finish(Profile& profile, const FinishOptions& options, Conflicts& conflicts) {
  if (profile.traits.contexts) {
    FinishContexts(profile, options, conflicts);
  } else if (options.trim_cold) {
    DropFunctionsBelow(ThresholdOf(profile, options.cold_count, options.cold_cutoff), profile);
  }
  std::erase_if(profile.records, [&](const Record& record) {
    return IsInitializer(record.function(), profile.names);
  });
  for (Record& record : profile.records) {
    DropInlinedInitializers(record.samples, profile.names);
    if (options.mark_all_preinlined) MarkPreinlined(record.samples);
  }
  profile.traits.pre_inlined |= options.mark_all_preinlined;
}

double Density(const Profile& profile, uint64_t cutoff) {
  std::vector<std::pair<double, double>> densities_and_sums;
  double all = 0;
  for (const Record& record : profile.records) {
    // Every line is at or above a threshold of 0.
    const LineStatistics lines = StatisticsOf(record.samples, 0);
    if (lines.hot == 0) continue;
    densities_and_sums.emplace_back(static_cast<double>(lines.sum) / lines.hot, lines.sum);
    all += lines.sum;
  }
  std::ranges::sort(densities_and_sums, std::greater());
  double least = 0;
  double taken = 0;
  for (const auto& [density, sum] : densities_and_sums) {
    if (taken >= all * cutoff / 1e6) break;
    least = density;
    taken += sum;
  }
  return least;
}

}  // namespace profvet::sample::profgen
