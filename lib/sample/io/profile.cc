#include "sample/io/profile.h"

#include <algorithm>
#include <atomic>
#include <iterator>

#include "absl/strings/str_cat.h"
#include "base/saturating.h"
#include "base/threshold.h"
#include "os/parallel.h"

namespace profvet::sample {
namespace {

constexpr auto kByKey = [](const auto& a, const auto& b) { return a.key() < b.key(); };

void AddScalars(Samples& into, const Samples& from) {
  AddCount(into, into.total, from.total);
  AddCount(into, into.head, from.head);
  into.attributes |= from.attributes;
  into.saturated |= from.saturated;
}

// Profiles of one program mostly have the same keys, so this rarely moves anything.
template <typename T, typename Combine>
void AddSorted(std::vector<T>& into, const std::vector<T>& from, Combine combine) {
  const size_t old_size = into.size();
  size_t next = 0;
  for (const T& item : from) {
    while (next < old_size && into[next].key() < item.key()) ++next;
    if (next < old_size && into[next].key() == item.key()) {
      combine(into[next++], item);
    } else {
      into.push_back(item);
    }
  }
  if (into.size() == old_size) return;
  std::inplace_merge(into.begin(), into.begin() + old_size, into.end(), kByKey);
}

template <typename T>
void MoveToEnd(std::vector<T>& into, std::vector<T>& from) {
  into.insert(into.end(), std::make_move_iterator(from.begin()),
              std::make_move_iterator(from.end()));
}

template <typename T, typename Combine>
void SortAndCombine(std::vector<T>& items, Combine combine) {
  if (std::adjacent_find(items.begin(), items.end(), std::not_fn(kByKey)) == items.end()) return;
  std::sort(items.begin(), items.end(), kByKey);
  size_t last = 0;
  for (size_t i = 1; i < items.size(); ++i) {
    if (items[i].key() == items[last].key()) {
      combine(items[last], items[i]);
    } else if (++last != i) {
      items[last] = std::move(items[i]);
    }
  }
  items.resize(last + 1);
}

auto CountAdder(Samples& owner) {
  return [&owner](auto& into, const auto& from) { AddCount(owner, into.count, from.count); };
}

void WalkPath(Context& path, const Samples& samples,
              absl::FunctionRef<void(const Context&, const Samples&)> visit) {
  visit(path, samples);
  for (const Inlinee& inlinee : samples.inlinees) {
    path.back().site = inlinee.at;
    path.push_back({inlinee.callee});
    WalkPath(path, inlinee.samples, visit);
    path.pop_back();
  }
}

bool AnyWithin(const Samples& samples, absl::FunctionRef<bool(const Samples&)> holds) {
  return holds(samples) || std::ranges::any_of(samples.inlinees, [&](const Inlinee& inlinee) {
           return AnyWithin(inlinee.samples, holds);
         });
}

}  // namespace

bool Samples::operator==(const Samples& other) const {
  const auto content = [](const Samples& s) {
    return std::tie(s.total, s.head, s.checksum, s.attributes, s.lines, s.calls, s.vtables,
                    s.inlinees);
  };
  return content(*this) == content(other);
}

const Samples* Profile::Find(const Context& context) const {
  const auto found = std::ranges::lower_bound(records, context, {}, &Record::context);
  return found != records.end() && found->context == context ? &found->samples : nullptr;
}

void AddCount(Samples& samples, uint64_t& count, uint64_t more) {
  if (__builtin_add_overflow(count, more, &count)) [[unlikely]] {
    count = UINT64_MAX;
    samples.saturated = true;
  }
}

void Add(Samples& into, const Samples& from) {
  AddScalars(into, from);
  AddSorted(into.lines, from.lines, CountAdder(into));
  AddSorted(into.calls, from.calls, CountAdder(into));
  AddSorted(into.vtables, from.vtables, CountAdder(into));
  AddSorted(into.inlinees, from.inlinees,
            [](Inlinee& sum, const Inlinee& more) { Add(sum.samples, more.samples); });
}

void Append(Samples& into, Samples from) {
  AddScalars(into, from);
  MoveToEnd(into.lines, from.lines);
  MoveToEnd(into.calls, from.calls);
  MoveToEnd(into.vtables, from.vtables);
  MoveToEnd(into.inlinees, from.inlinees);
}

void Normalize(Samples& samples) {
  SortAndCombine(samples.lines, CountAdder(samples));
  SortAndCombine(samples.calls, CountAdder(samples));
  SortAndCombine(samples.vtables, CountAdder(samples));
  SortAndCombine(samples.inlinees,
                 [](Inlinee& sum, Inlinee& more) { Append(sum.samples, std::move(more.samples)); });
  for (Inlinee& inlinee : samples.inlinees) Normalize(inlinee.samples);
}

void Scale(Samples& samples, uint64_t weight) {
  const auto scale = [&](uint64_t& count) {
    samples.saturated |= count > UINT64_MAX / weight;
    count = SaturatingMultiply(count, weight);
  };
  scale(samples.total);
  scale(samples.head);
  for (Line& line : samples.lines) scale(line.count);
  for (Target& call : samples.calls) scale(call.count);
  for (Target& vtable : samples.vtables) scale(vtable.count);
  for (Inlinee& inlinee : samples.inlinees) Scale(inlinee.samples, weight);
}

uint64_t EntryEstimate(const Samples& samples, bool contexts) {
  if (contexts && samples.head != 0) return samples.head;
  uint64_t count = 0;
  if (!samples.lines.empty() &&
      (samples.inlinees.empty() || samples.lines[0].at < samples.inlinees[0].at)) {
    count = samples.lines[0].count;
  } else {
    for (const Inlinee& inlinee : samples.inlinees) {
      if (inlinee.at != samples.inlinees[0].at) break;
      count = SaturatingAdd(count, EntryEstimate(inlinee.samples, contexts));
    }
  }
  return count == 0 && samples.total > 0 ? 1 : count;
}

absl::Span<const Target> TargetsAt(const std::vector<Target>& targets, Location at) {
  const auto found = std::ranges::equal_range(targets, at, {}, &Target::at);
  return absl::MakeSpan(targets).subspan(found.begin() - targets.begin(), found.size());
}

uint64_t CallCount(const Samples& caller, Location at, Guid callee) {
  const Target wanted{at, callee};
  const auto found = std::lower_bound(caller.calls.begin(), caller.calls.end(), wanted, kByKey);
  return found != caller.calls.end() && found->key() == wanted.key() ? found->count : 0;
}

void Walk(const Context& context, const Samples& samples,
          absl::FunctionRef<void(const Context&, const Samples&)> visit) {
  if (samples.inlinees.empty()) {
    visit(context, samples);
    return;
  }
  Context path = context;
  WalkPath(path, samples, visit);
}

void Walk(const Samples& samples, absl::FunctionRef<void(const Samples&)> visit) {
  visit(samples);
  for (const Inlinee& inlinee : samples.inlinees) Walk(inlinee.samples, visit);
}

bool AnySamples(absl::Span<const Record> records, unsigned threads,
                absl::FunctionRef<bool(const Samples&)> holds) {
  const size_t in_piece = Threshold(1024);
  std::atomic<bool> found = false;
  ParallelFor(records.size() / in_piece + 1, threads, [&](size_t piece, unsigned) {
    for (const Record& record : records.subspan(piece * in_piece, in_piece)) {
      if (found || AnyWithin(record.samples, holds)) return found.store(true);
    }
  });
  return found;
}

std::string Spell(Location location) {
  if (location.discriminator == 0) return absl::StrCat(location.offset);
  return absl::StrCat(location.offset, ".", location.discriminator);
}

std::string Spell(absl::Span<const Frame> context, const Names& names, Radix radix) {
  std::string text;
  for (const Frame& frame : context) {
    text += names.Spell(frame.function, radix);
    if (&frame != &context.back()) absl::StrAppend(&text, ":", Spell(frame.site), " @ ");
  }
  return text;
}

}  // namespace profvet::sample
