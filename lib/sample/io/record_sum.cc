#include "sample/io/record_sum.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "base/bytes.h"
#include "base/prefetch.h"
#include "base/threshold.h"
#include "sample/io/context_sort.h"

namespace profvet::sample {
namespace {

// Asks the processor to load the first few cache lines of an array.
template <typename T>
void PrefetchItems(const T* items, size_t count) {
  constexpr size_t kCacheLine = 64;
  const size_t size = std::min(count * sizeof(T), 4 * kCacheLine);
  if (size == 0) return;
  const auto* bytes = reinterpret_cast<const char*>(items);
  for (size_t at = 0; at < size; at += kCacheLine) Prefetch(bytes + at);
  Prefetch(bytes + size - 1);
}

void PrefetchLists(absl::Span<const Frame> context, const Samples& samples) {
  PrefetchItems(context.data(), context.size());
  PrefetchItems(samples.lines.data(), samples.lines.size());
  PrefetchItems(samples.calls.data(), samples.calls.size());
}

size_t EntryCount(const Samples& samples) {
  size_t count = 1 + samples.lines.size() + samples.calls.size() + samples.vtables.size();
  for (const Inlinee& inlinee : samples.inlinees) count += EntryCount(inlinee.samples);
  return count;
}

// Adding walks the whole sum, so many small additions to a large one would take quadratic time.
bool Dwarfs(const Samples& sum, const Samples& more) {
  const size_t size = EntryCount(sum);
  return size > Threshold(1024) && size > Threshold(32) * EntryCount(more);
}

// `versions` are of one function, sorted by checksum. Leaves the chosen one in the first.
template <typename T>
void ChooseVersion(absl::Span<T> versions, const Context& path, Conflicts& conflicts) {
  std::vector<Samples> sums;
  for (T& version : versions) {
    if (sums.empty() || sums.back().checksum != version.samples.checksum) {
      sums.push_back(std::move(version.samples));
    } else {
      Append(sums.back(), std::move(version.samples));
    }
  }
  const bool has_unknown = sums.size() > 1 && sums[0].checksum == 0;
  const auto rivals = absl::MakeSpan(sums).subspan(has_unknown ? 1 : 0);
  Samples& kept = *std::min_element(rivals.begin(), rivals.end(), Outweighs);
  for (const Samples& rival : rivals) {
    if (&rival != &kept) conflicts.push_back({path, kept.checksum, rival.checksum, rival.total});
  }
  if (has_unknown) Append(kept, std::move(sums[0]));
  Normalize(kept);
  versions[0].samples = std::move(kept);
}

// Calls `settle` on each run of items that are `same`, and keeps the first item of each.
template <typename T, typename Same, typename SettleRun>
void KeepOneOfEachRun(std::vector<T>& items, Same same, SettleRun settle) {
  size_t kept = 0;
  for (size_t first = 0, end = 0; first < items.size(); first = end, ++kept) {
    end = first + 1;
    while (end < items.size() && same(items[first], items[end])) ++end;
    settle(absl::MakeSpan(&items[first], end - first));
    if (kept != first) items[kept] = std::move(items[first]);
  }
  items.resize(kept);
}

bool AreVersions(const Inlinee& a, const Inlinee& b) {
  return a.at == b.at && a.callee == b.callee;
}

void SettleInlinees(Samples& samples, Context& path, Conflicts& conflicts) {
  KeepOneOfEachRun(samples.inlinees, AreVersions, [&](absl::Span<Inlinee> versions) {
    path.back().site = versions[0].at;
    path.push_back({versions[0].callee});
    if (versions.size() > 1) ChooseVersion(versions, path, conflicts);
    SettleInlinees(versions[0].samples, path, conflicts);
    path.pop_back();
    path.back().site = {};
  });
}

// Records are large, so their indices are sorted, and each record then moves once.
void SortRecords(std::vector<Record>& records) {
  std::vector<uint32_t> order = OrderByContext(records, [](Guid guid) { return guid; });
  for (uint32_t start = 0; start < order.size(); ++start) {
    if (order[start] == start) continue;
    Record displaced = std::move(records[start]);
    uint32_t hole = start;
    for (; order[hole] != start; hole = std::exchange(order[hole], hole)) {
      records[hole] = std::move(records[order[hole]]);
    }
    records[hole] = std::move(displaced);
    order[hole] = hole;
  }
}

}  // namespace

bool Outweighs(const Samples& a, const Samples& b) {
  return a.total != b.total ? a.total > b.total : a.checksum < b.checksum;
}

void Settle(std::vector<Record>& records, Conflicts& conflicts, unsigned threads) {
  const bool rival_inlinees = AnySamples(records, threads, [](const Samples& samples) {
    return std::ranges::adjacent_find(samples.inlinees, AreVersions) != samples.inlinees.end();
  });
  SortRecords(records);
  KeepOneOfEachRun(
      records, [](const Record& a, const Record& b) { return a.context == b.context; },
      [&](absl::Span<Record> versions) {
        if (versions.size() > 1) ChooseVersion(versions, versions[0].context, conflicts);
        if (versions.size() > 1 || rival_inlinees) {
          SettleInlinees(versions[0].samples, versions[0].context, conflicts);
        }
      });
}

std::vector<Record> SumByFunction(const std::vector<Record>& records, Conflicts& conflicts) {
  std::vector<RecordSum::Term> terms;
  terms.reserve(records.size());
  for (const auto& [context, samples] : records) {
    terms.emplace_back(absl::MakeSpan(context).last(1), samples);
  }
  RecordSum sum;
  sum.Add(terms);
  std::vector<Record> functions = std::move(sum).Take();
  Settle(functions, conflicts);
  return functions;
}

RecordSum::Term::Term(absl::Span<const Frame> frames, const Samples& counts)
    : context(frames), samples(&counts) {
  static_assert(std::has_unique_object_representations_v<Frame>);
  const Bytes bytes(reinterpret_cast<const char*>(frames.data()), frames.size() * sizeof(Frame));
  hash = absl::HashOf(bytes, counts.checksum);
}

const Record* RecordSum::LikelySum(const Term& term) const {
  const Slot& slot = slots_[term.hash & (slots_.size() - 1)];
  return slot.record != 0 ? &records_[slot.record - 1] : nullptr;
}

// Each term is fetched in three steps ahead of its turn, as each step gives the next one's address.
void RecordSum::Add(absl::Span<const Term> terms) {
  constexpr size_t kStep = 4;
  for (size_t i = 0; i < terms.size(); ++i) {
    AddOne(terms[i]);
    if (i + 3 * kStep >= terms.size()) continue;
    const Term& third = terms[i + 3 * kStep];
    Prefetch(&slots_[third.hash & (slots_.size() - 1)]);
    PrefetchItems(third.samples, 1);
    const Term& second = terms[i + 2 * kStep];
    PrefetchLists(second.context, *second.samples);
    if (const Record* sum = LikelySum(second)) PrefetchItems(sum, 1);
    if (const Record* sum = LikelySum(terms[i + kStep])) PrefetchLists(sum->context, sum->samples);
  }
}

void RecordSum::AddOne(const Term& term) {
  if (records_.size() * 2 >= slots_.size()) Grow();
  const auto key = static_cast<uint32_t>(term.hash);
  const Samples& samples = *term.samples;
  size_t at = key & (slots_.size() - 1);
  for (; slots_[at].record != 0; at = (at + 1) & (slots_.size() - 1)) {
    if (slots_[at].hash != key) continue;
    Record& sum = records_[slots_[at].record - 1];
    if (sum.samples.checksum != samples.checksum || term.context != sum.context) continue;
    // Adding to a far larger sum is slow, so a new sum starts here. Settle joins the two later.
    if (Dwarfs(sum.samples, samples)) break;
    sample::Add(sum.samples, samples);
    return;
  }
  records_.push_back({{term.context.begin(), term.context.end()},
                      term.spare != nullptr ? std::move(*term.spare) : Samples(samples)});
  slots_[at] = {key, static_cast<uint32_t>(records_.size())};
}

void RecordSum::Grow() {
  std::vector<Slot> larger(std::max<size_t>(16, slots_.size() * 2));
  for (const Slot& slot : slots_) {
    if (slot.record == 0) continue;
    size_t at = slot.hash & (larger.size() - 1);
    while (larger[at].record != 0) at = (at + 1) & (larger.size() - 1);
    larger[at] = slot;
  }
  slots_ = std::move(larger);
}

}  // namespace profvet::sample
