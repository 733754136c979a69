#include "instr/merge/overflows.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "instr/merge/rules.h"

namespace profvet::merge {
namespace {

// Only this many overflows are traced to their inputs, because later ones fold into one finding.
constexpr size_t kTracedOverflows = 11;
constexpr size_t kSharesShown = 3;

}  // namespace

OverflowTracer::OverflowTracer(std::vector<Overflow> overflows)
    : overflows_(std::move(overflows)), largest_(std::min(overflows_.size(), kTracedOverflows)) {}

void OverflowTracer::Add(const instr::Profile& profile, uint32_t input, uint64_t weight) {
  const bool is_text = profile.origin.encoding == instr::Encoding::kText;
  for (size_t i = 0; i < largest_.size(); ++i) {
    const Overflow& overflow = overflows_[i];
    Share share{0, weight, input};
    bool is_first = true;
    for (const instr::Record& record : profile.records) {
      if (record.hash != overflow.hash || record.name.text() != overflow.name) continue;
      const bool fits = record.counters.size() == overflow.num_counters;
      // In a text file the first record sets the size, and later ones of another were dropped.
      if (std::exchange(is_first, false) && is_text && !fits) break;
      if (fits && !record.IsPseudo()) {
        share.count = SaturatingAdd(share.count, record.counters[overflow.counter]);
      }
    }
    if (share.count == 0) continue;
    const std::scoped_lock lock(mutex_);
    std::vector<Share>& shares = largest_[i];
    shares.push_back(share);
    std::ranges::sort(shares, [](const Share& a, const Share& b) {
      return std::pair(__uint128_t{b.count} * b.weight, a.input) <
             std::pair(__uint128_t{a.count} * a.weight, b.input);
    });
    shares.resize(std::min(shares.size(), kSharesShown));
  }
}

void OverflowTracer::Report(PathOf path_of, Findings& findings) const {
  for (size_t i = 0; i < overflows_.size(); ++i) {
    Finding finding(kCounterOverflow,
                    absl::StrCat("counter ", overflows_[i].counter, " overflows"));
    finding.function = std::string(overflows_[i].name);
    for (size_t k = 0; i < largest_.size() && k < largest_[i].size(); ++k) {
      const Share& share = largest_[i][k];
      absl::StrAppend(&finding.message, k == 0 ? "; the largest shares are " : ", ", share.count,
                      share.weight > 1 ? absl::StrCat(" times ", share.weight) : "", " from ",
                      path_of(share.input));
    }
    findings.Add(std::move(finding));
  }
}

}  // namespace profvet::merge
