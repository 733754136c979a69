#include "sample/io/losses.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/saturating.h"
#include "sample/io/fields.h"
#include "sample/io/rules.h"

namespace profvet::sample {
namespace {

// Only this many losses of a kind are printed one by one, so only those need their files named.
constexpr size_t kAttributedLosses = 11;

// The label of a count that has saturated. A line is preferred to the total, which saturates
// whenever a line does.
std::string SaturatedCounter(const Samples& samples, const Names& names) {
  std::string label;
  for (Share::Count& count : LabelledCounts(samples, names)) {
    if (count.value != UINT64_MAX) continue;
    if (!label.empty() && label != "total") break;
    label = std::move(count.label);
  }
  return label;
}

void Unmark(Samples& samples) {
  samples.saturated = false;
  for (Inlinee& inlinee : samples.inlinees) Unmark(inlinee.samples);
}

}  // namespace

std::string ListOfFiles(const std::vector<std::string>& paths) {
  const size_t listed = std::min<size_t>(paths.size(), 3);
  std::string text = absl::StrJoin(paths.begin(), paths.begin() + listed, ", ");
  if (listed < paths.size()) absl::StrAppend(&text, " and ", paths.size() - listed, " more");
  return text;
}

LossReport::LossReport(const Profile& profile, const Conflicts& conflicts, unsigned threads)
    : names_(profile.names) {
  for (const Conflict& conflict : conflicts) losses_.push_back({conflict.path, conflict});
  if (!AnySamples(profile.records, threads, [](const Samples& it) { return it.saturated; })) return;
  for (const Record& record : profile.records) {
    Walk(record.context, record.samples, [this](const Context& path, const Samples& samples) {
      if (!samples.saturated) return;
      std::string counter = SaturatedCounter(samples, names_);
      if (!counter.empty()) losses_.push_back({path, std::nullopt, std::move(counter)});
    });
  }
}

void LossReport::Attribute(const std::string& path, const std::vector<Record>& records) {
  std::vector<Loss*> listed;
  size_t of_kind[2] = {};
  for (Loss& loss : losses_) {
    if (of_kind[loss.conflict.has_value()]++ < kAttributedLosses) listed.push_back(&loss);
  }
  const auto note = [&](const Context& at, const Samples& samples) {
    for (Loss* loss : listed) {
      if (loss->path != at) continue;
      Source source{samples.checksum};
      for (const Share::Count& count : LabelledCounts(samples, names_)) {
        if (count.label == loss->counter) source.count = count.value;
      }
      loss->sources.emplace(path, source);
    }
  };
  for (const Record& record : records) Walk(record.context, record.samples, note);
}

Finding LossReport::Describe(const Loss& loss) const {
  // The files that `weigh` counts, the heaviest first.
  const auto files = [&](absl::FunctionRef<uint64_t(const Source&)> weigh) -> std::string {
    std::map<std::string, uint64_t> weights;
    for (const auto& [path, source] : loss.sources) {
      if (weigh(source) > 0) weights[path] = SaturatingAdd(weights[path], weigh(source));
    }
    std::vector<std::string> paths;
    paths.reserve(weights.size());
    for (const auto& [path, weight] : weights) paths.push_back(path);
    std::ranges::stable_sort(paths, std::greater(), [&](const auto& p) { return weights[p]; });
    return paths.empty() ? "" : absl::StrCat(" (from ", ListOfFiles(paths), ")");
  };
  const auto with_checksum = [&](uint64_t checksum) {
    return absl::StrCat("checksum ", checksum,
                        files([&](const Source& source) { return source.checksum == checksum; }));
  };
  Finding finding =
      loss.conflict
          ? Finding(kChecksumConflict,
                    absl::StrCat("kept ", with_checksum(loss.conflict->kept_checksum),
                                 " and dropped ", loss.conflict->dropped_total, " samples with ",
                                 with_checksum(loss.conflict->dropped_checksum)))
          : Finding(kOverflow, absl::StrCat(loss.counter, " overflowed",
                                            files([](const Source& s) { return s.count; })));
  finding.function = Spell(loss.path, names_);
  return finding;
}

void LossReport::AddTo(Findings& findings) const {
  for (const Loss& loss : losses_) findings.Add(Describe(loss));
}

void ForgetOverflows(Profile& profile) {
  for (Record& record : profile.records) Unmark(record.samples);
}

}  // namespace profvet::sample
