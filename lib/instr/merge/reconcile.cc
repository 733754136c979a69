#include "instr/merge/reconcile.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <optional>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/bins.h"
#include "base/names.h"
#include "base/prefetch.h"
#include "base/threshold.h"
#include "instr/merge/rules.h"
#include "os/parallel.h"

namespace profvet::merge {
namespace {

constexpr const char* kSiteNouns[] = {"indirect call site", "memory operation site", "vtable site"};

// The sums are reconciled in pieces of up to about this many, which stay in the cache.
constexpr size_t kSumsInPiece = 2048;

struct SumPlace {
  uint64_t name_ref;
  uint32_t list;
  uint32_t index;
};

// Which of `bins` equal ranges `number` falls in.
size_t RangeOf(uint64_t number, size_t bins) { return __uint128_t{number} * bins >> 64; }

class Reconciler {
 public:
  Reconciler(Arena& arena, PathOf path_of) : arena_(arena), path_of_(path_of) {}

  // `sums` go by their true refs.
  Reconciled Run(absl::Span<Sum> sums) {
    out_.records.list.reserve(sums.size());
    for (size_t first = 0, end = 1; first < sums.size(); first = end++) {
      while (end < sums.size() && sums[end].name_ref == sums[first].name_ref) ++end;
      for (size_t i = first; i < end; ++i) PrefetchAhead(sums.subspan(i));
      AddName(sums.subspan(first, end - first));
    }
    return std::move(out_);
  }

 private:
  using Group = absl::Span<Sum>;

  static void PrefetchAhead(Group coming) {
    constexpr size_t kDistance = 8;
    if (coming.size() <= 2 * kDistance) return;
    const Sum& far = coming[2 * kDistance];
    Prefetch(&far.counters.front());
    Prefetch(&far.counters.back());
    if (far.extras != nullptr) {
      Prefetch(far.extras);
      Prefetch(&far.extras->uniform_counters);
      Prefetch(&far.extras->uniformity);
    }
    if (far.name_ref == coming[2 * kDistance - 1].name_ref) {
      for (const Bytes name : {far.name, coming[2 * kDistance - 1].name}) {
        for (size_t at = 0; at < std::min<size_t>(name.size(), 256); at += 64) Prefetch(&name[at]);
      }
    }
    if (const SumExtras* near = coming[kDistance].extras) Prefetch(near->values.data());
  }

  // Equal refs all but always mean equal names. Those come to share their text here, so that no
  // name is compared twice.
  void AddName(Group sums) {
    const auto same_name = [](const Sum& a, const Sum& b) {
      return instr::IsSameName(a.name, b.name);
    };
    Bytes proved = sums[0].name;  // Each list has its own copy of the text.
    for (Sum& sum : sums.subspan(1)) {
      if (instr::IsSameName(sum.name, proved)) proved = std::exchange(sum.name, sums[0].name);
    }
    const auto before = [&](const Sum& a, const Sum& b) {
      if (!same_name(a, b)) return a.name < b.name;
      return a.hash != b.hash ? a.hash < b.hash : a.shape() > b.shape();
    };
    if (!std::ranges::is_sorted(sums, before)) std::ranges::sort(sums, before);
    for (size_t first = 0, end = 1; first < sums.size(); first = end++) {
      while (end < sums.size() && sums[end].hash == sums[first].hash &&
             same_name(sums[end], sums[first])) {
        ++end;
      }
      AddFunction(sums.subspan(first, end - first));
    }
  }

  // The largest shape comes first. All is folded into that sum.
  void AddFunction(Group group) {
    if (group.size() > 1 && group.front().shape() != group.back().shape()) {
      group = DropSmaller(group);
    }
    Sum& sum = group[0];
    const bool real = sum.shape().real;
    if (group.size() > 1) sum.counters = arena_.Copy<uint64_t>(sum.counters);
    for (const Sum& other : group.subspan(1)) {
      AddCounters(other.counters, sum.counters, real);
      sum.sources.Add(other.sources);
      if (sum.extras == nullptr) {
        sum.extras = other.extras;
      } else if (other.extras != nullptr) {
        sum.extras->Add(*other.extras);
        for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
          sum.extras->sites[kind] = std::max(sum.extras->sites[kind], other.extras->sites[kind]);
        }
      }
    }
    if (real && sum.sources.summed()) CapCounters(sum);
    out_.records.list.push_back({sum.name_ref, sum.name, sum.hash, sum.counters});
    if (const SumExtras* extras = sum.extras) {
      out_.records.list.back().extras = arena_.New(instr::FlatExtras{
          extras->bitmap, extras->uniform_counters, extras->uniformity, FinishValues(sum)});
    }
  }

  void Report(const Rule& rule, const Sum& sum, std::string message) {
    out_.findings.emplace_back(rule, std::move(message)).function = std::string(sum.name);
  }

  // Reports the members of `group` whose size is not the largest, and calls `drop` for each.
  template <typename Size>
  void KeepLargest(Group group, const Rule& rule, absl::FunctionRef<Size(const Shape&)> size_of,
                   absl::FunctionRef<std::string(Size)> wording,
                   absl::FunctionRef<void(Sum&)> drop) {
    Size largest{};
    for (const Sum& sum : group) largest = std::max(largest, size_of(sum.shape()));
    Sources kept_from;
    Sources dropped_from;
    std::optional<Size> dropped;
    bool several_sizes = false;
    for (Sum& sum : group) {
      const Size size = size_of(sum.shape());
      (size == largest ? kept_from : dropped_from).Add(sum.sources);
      if (size == largest) continue;
      if (!dropped) dropped = size;
      several_sizes |= size != *dropped;
      drop(sum);
    }
    if (!dropped) return;
    Report(rule, group[0],
           absl::StrCat("kept ", wording(largest), " from ", kept_from.Describe(path_of_),
                        "; dropped ", wording(*dropped), several_sizes ? " and others" : "",
                        " from ", dropped_from.Describe(path_of_)));
  }

  // Returns the sums whose counters win. They lose the bitmaps and values that do not.
  Group DropSmaller(Group group) {
    using Counters = std::pair<bool, size_t>;
    Group kept = group;
    KeepLargest<Counters>(
        group, kCounterMismatch, [](const Shape& s) { return Counters(s.real, s.counters); },
        [](Counters c) { return Plural(c.second, c.first ? "counter" : "pseudo counter"); },
        [&](Sum&) { kept.remove_suffix(1); });
    KeepLargest<size_t>(
        kept, kBitmapMismatch, [](const Shape& shape) { return shape.bitmap; },
        [](size_t size) { return Plural(size, "bitmap byte"); },
        [](Sum& sum) {
          if (sum.extras != nullptr) sum.extras->bitmap.clear();
        });
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      KeepLargest<size_t>(
          kept, kValueSiteMismatch, [kind](const Shape& shape) { return shape.sites[kind]; },
          [kind](size_t sites) { return Plural(sites, kSiteNouns[kind]); },
          [kind](Sum& sum) {
            if (sum.extras != nullptr) sum.extras->values.DropKind(kind);
          });
    }
    return kept;
  }

  void CapCounters(Sum& sum) {
    const auto* over = std::ranges::find_if(
        sum.counters, [](uint64_t count) { return count > instr::kLargestCount; });
    if (over == sum.counters.end()) return;
    out_.overflows.push_back({sum.name, sum.hash, sum.counters.size(),
                              static_cast<size_t>(over - sum.counters.begin())});
    sum.counters = arena_.Copy<uint64_t>(sum.counters);
    for (uint64_t& count : sum.counters) count = std::min(count, instr::kLargestCount);
  }

  instr::ValueBlock FinishValues(const Sum& sum) {
    instr::ValueBlock block{.order = std::endian::native};
    absl::Span<ValueSum> left = sum.extras->values.Sorted();
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      if (sum.extras->sites[kind] == 0) continue;
      const absl::Span<char> sizes = arena_.New<char>(sum.extras->sites[kind]);
      entries_.clear();
      while (!left.empty() && left[0].kind == kind) {
        size_t size = 1;
        while (size < left.size() && left[size].HasSiteOf(left[0])) ++size;
        const absl::Span<const ValueSum> kept = FinishSite(sum, left.first(size));
        sizes[left[0].site] = static_cast<char>(kept.size());
        for (const ValueSum& value : kept) entries_.push_back(value.entry);
        left.remove_prefix(size);
      }
      block.kinds[kind] = {{sizes.data(), sizes.size()},
                           arena_.Copy({reinterpret_cast<const char*>(entries_.data()),
                                        entries_.size() * sizeof(instr::ValueCount)})};
    }
    return block;
  }

  // Returns the values that a file can hold, in their order.
  absl::Span<const ValueSum> FinishSite(const Sum& sum, absl::Span<ValueSum> site) {
    // As in LLVM, ties stay in the file's order, which decides what the compiler promotes first.
    const bool file_order = !sum.sources.summed() && site.size() <= format::kMaxValuesPerSite;
    const auto before = [file_order](const ValueSum& a, const ValueSum& b) {
      if (a.entry.count != b.entry.count) return a.entry.count > b.entry.count;
      return file_order ? a.position < b.position : a.entry.value < b.entry.value;
    };
    if (!std::ranges::is_sorted(site, before)) std::ranges::sort(site, before);
    const char* noun = kSiteNouns[site[0].kind];
    if (sum.sources.summed() && site[0].entry.count == UINT64_MAX) {
      Report(kCounterOverflow, sum,
             absl::StrCat("a count at ", noun, " ", site[0].site, " overflows; it comes from ",
                          sum.sources.Describe(path_of_)));
    }
    if (site.size() <= format::kMaxValuesPerSite) return site;
    uint64_t dropped = 0;
    for (const ValueSum& value : site.subspan(format::kMaxValuesPerSite)) {
      dropped = SaturatingAdd(dropped, value.entry.count);
    }
    Report(kValueSiteCut, sum,
           absl::StrCat(noun, " ", site[0].site, " has ", site.size(),
                        " values; dropped all but the 255 most frequent, ",
                        Plural(dropped, "count"), " in all"));
    return site.first(format::kMaxValuesPerSite);
  }

  Arena& arena_;
  PathOf path_of_;
  Reconciled out_;
  std::vector<instr::ValueCount> entries_;  // Kept for its memory.
};

using SumLists = std::vector<std::shared_ptr<SumList>>;

// Each piece has one range of refs.
Bins<SumPlace> CutIntoPieces(const SumLists& lists, size_t total, unsigned threads) {
  std::vector<std::vector<uint64_t>> refs(lists.size());
  ParallelFor(lists.size(), threads, [&](size_t i, unsigned) { refs[i] = lists[i]->NameRefs(); });
  const size_t pieces = std::bit_ceil(total / Threshold(kSumsInPiece));
  return {pieces,
          [&](auto visit) {
            for (uint32_t list = 0; list < refs.size(); ++list) {
              for (uint32_t i = 0; i < refs[list].size(); ++i)
                visit(SumPlace{refs[list][i], list, i});
            }
          },
          [pieces](const SumPlace& place) { return RangeOf(place.name_ref, pieces); }};
}

// The sums of one piece, by ref.
std::vector<Sum> GatherPiece(const SumLists& lists, const Bins<SumPlace>& pieces, size_t piece) {
  const size_t count = pieces[piece].size();
  // The product loses the high bits, which are the same throughout the piece.
  const Bins<SumPlace> bins(count, pieces[piece], [&](const SumPlace& place) {
    return RangeOf(place.name_ref * pieces.size(), count);
  });
  for (size_t bin = 0; bin < count; ++bin) {
    if (bins[bin].size() > 1) std::ranges::sort(bins[bin], {}, &SumPlace::name_ref);
  }
  const absl::Span<const SumPlace> places = bins.all();
  std::vector<Sum> sums;
  sums.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    if (i + 16 < count) lists[places[i + 16].list]->Prefetch(places[i + 16].index);
    sums.push_back(lists[places[i].list]->At(places[i].index));
    sums.back().name_ref = places[i].name_ref;
    if (sums.back().sources.empty()) sums.pop_back();
  }
  return sums;
}

}  // namespace

Reconciled Reconcile(const SumLists& lists, unsigned threads, PathOf path_of) {
  size_t total = 0;
  for (const auto& list : lists) total += list->size();
  threads = instr::ThreadsFor(total, threads);
  const Bins<SumPlace> pieces = CutIntoPieces(lists, total, threads);

  const auto arenas = std::make_shared<std::vector<Arena>>(threads);
  Reconciled all{.records = {.storage = {lists.begin(), lists.end()}}};
  all.records.storage.push_back(arenas);
  all.records.list.reserve(total);
  std::mutex mutex;
  std::vector<std::optional<Reconciled>> done(pieces.size());
  size_t next = 0;
  ParallelFor(pieces.size(), threads, [&](size_t piece, unsigned worker) {
    std::vector<Sum> sums = GatherPiece(lists, pieces, piece);
    Reconciled part = Reconciler((*arenas)[worker], path_of).Run(absl::MakeSpan(sums));

    const std::scoped_lock lock(mutex);
    const auto append = [](auto& from, auto& to) {
      to.insert(to.end(), std::move_iterator(from.begin()), std::move_iterator(from.end()));
    };
    for (done[piece] = std::move(part); next < done.size() && done[next]; done[next++].reset()) {
      append(done[next]->records.list, all.records.list);
      append(done[next]->findings, all.findings);
      append(done[next]->overflows, all.overflows);
    }
  });
  return all;
}

}  // namespace profvet::merge
