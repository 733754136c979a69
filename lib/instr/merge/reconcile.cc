#include "instr/merge/reconcile.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "instr/merge/rules.h"

namespace profvet::merge {
namespace {

constexpr const char* kSiteNouns[] = {"indirect call site", "memory operation site", "vtable site"};

class Reconciler {
 public:
  Reconciler(std::deque<Variant>& variants, PathOf path_of)
      : variants_(variants), path_of_(path_of) {}

  Reconciled Run(const ValueSums& values) {
    std::vector<Slot> slots;
    slots.reserve(variants_.size());
    for (Variant& variant : variants_) {
      slots.push_back({variant.record.name.ref(), slots.size(), &variant});
    }
    std::ranges::sort(slots, Before);
    std::vector<Variant*> winners;
    for (size_t first = 0, end = 0; first < slots.size(); first = end) {
      end = first + 1;
      while (end < slots.size() && SameFunction(slots[first], slots[end])) ++end;
      if (end - first > 1) ReconcileGroup(absl::MakeSpan(slots).subspan(first, end - first));
      winners.push_back(slots[first].variant);
    }
    FillSites(values);
    out_.records.reserve(winners.size());
    for (Variant* winner : winners) Finish(*winner);
    return std::move(out_);
  }

 private:
  struct Slot {
    uint64_t ref;
    size_t index;
    Variant* variant;
  };
  using Group = absl::Span<const Slot>;

  static bool SameFunction(const Slot& a, const Slot& b) {
    return a.ref == b.ref && a.variant->record.hash == b.variant->record.hash &&
           a.variant->record.name == b.variant->record.name;
  }

  static bool Before(const Slot& a, const Slot& b) {
    if (a.ref != b.ref) return a.ref < b.ref;
    const instr::Record& x = a.variant->record;
    const instr::Record& y = b.variant->record;
    if (x.name != y.name) return x.name < y.name;
    if (x.hash != y.hash) return x.hash < y.hash;
    return ShapeOf(x, a.variant->pseudo) > ShapeOf(y, b.variant->pseudo);
  }

  void Report(const Rule& rule, const Variant& variant, std::string message) {
    out_.findings.emplace_back(rule, std::move(message)).function =
        std::string(variant.record.name.text());
  }

  // Returns the members of `group` whose `size_of` is largest, and reports the others.
  template <typename SizeOf, typename Wording>
  std::vector<Slot> KeepLargest(Group group, const Rule& rule, SizeOf size_of, Wording wording) {
    const auto size = [&](const Slot& slot) { return size_of(*slot.variant); };
    const Slot& largest = *std::ranges::max_element(group, {}, size);
    std::vector<Slot> kept;
    Sources kept_from;
    Sources dropped_from;
    const Slot* dropped = nullptr;
    bool several_sizes = false;
    for (const Slot& slot : group) {
      if (size(slot) == size(largest)) {
        kept.push_back(slot);
        kept_from.Add(slot.variant->sources);
        continue;
      }
      if (dropped == nullptr) dropped = &slot;
      several_sizes |= size(slot) != size(*dropped);
      dropped_from.Add(slot.variant->sources);
    }
    if (dropped != nullptr) {
      Report(
          rule, *largest.variant,
          absl::StrCat("kept ", wording(*largest.variant), " from ", kept_from.Describe(path_of_),
                       "; dropped ", wording(*dropped->variant), several_sizes ? " and others" : "",
                       " from ", dropped_from.Describe(path_of_)));
    }
    return kept;
  }

  // Folds the group into its first member, which has the winning counters and bitmap size.
  void ReconcileGroup(Group group) {
    Variant& winner = *group[0].variant;
    for (const Slot& slot : group) value_owners_[slot.index].fill(kDropped);
    const std::vector<Slot> kept = KeepLargest(
        group, kCounterMismatch,
        [](const Variant& v) { return std::pair(!v.pseudo, v.record.counters.size()); },
        [](const Variant& v) {
          return Plural(v.record.counters.size(), v.pseudo ? "pseudo counter" : "counter");
        });
    for (const Slot& slot : KeepLargest(
             kept, kBitmapMismatch, [](const Variant& v) { return v.record.bitmap.size(); },
             [](const Variant& v) { return Plural(v.record.bitmap.size(), "bitmap byte"); })) {
      AddBitmap(slot.variant->record, winner);
    }
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      const auto sites = [kind](const Variant& v) { return v.record.sites[kind].size(); };
      const auto wording = [&](const Variant& v) { return Plural(sites(v), kSiteNouns[kind]); };
      for (const Slot& slot : KeepLargest(kept, kValueSiteMismatch, sites, wording)) {
        value_owners_[slot.index][kind] = group[0].index;
        winner.record.sites[kind].resize(sites(*slot.variant));
      }
    }
    for (const Slot& slot : Group(kept).subspan(1)) {
      AddCounters(slot.variant->record, winner);
      winner.sources.Add(slot.variant->sources);
    }
  }

  void FillSites(const ValueSums& values) {
    const auto place = [this](const ValueKey& key, ValueSum sum) {
      Variant& variant = variants_[key.owner];
      instr::ValueSite& site = variant.record.sites[key.kind][key.site];
      const size_t position = variant.sources.summed() ? site.size() : sum.position;
      if (position >= site.size()) site.resize(position + 1);
      site[position] = {key.value, sum.count};
    };
    ValueSums regrouped;
    for (const auto& [key, sum] : values) {
      const auto owners = value_owners_.find(key.owner);
      if (owners == value_owners_.end()) {
        place(key, sum);
      } else if (owners->second[key.kind] != kDropped) {
        ValueKey moved = key;
        moved.owner = owners->second[key.kind];
        regrouped.Add(moved, sum);
      }
    }
    for (const auto& [key, sum] : regrouped) place(key, sum);
  }

  void Finish(Variant& variant) {
    instr::Record& record = variant.record;
    if (variant.sources.summed() && !variant.pseudo) {
      const auto over = std::ranges::find_if(
          record.counters, [](uint64_t count) { return count > instr::kLargestCount; });
      if (over != record.counters.end()) {
        out_.overflows.push_back({record.name, record.hash, record.counters.size(),
                                  static_cast<size_t>(over - record.counters.begin())});
        for (uint64_t& count : record.counters) count = std::min(count, instr::kLargestCount);
      }
    }
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      for (size_t site = 0; site < record.sites[kind].size(); ++site) {
        FinishSite(variant, kind, site);
      }
    }
    out_.records.push_back(&record);
  }

  void FinishSite(Variant& variant, uint32_t kind, size_t index) {
    instr::ValueSite& site = variant.record.sites[kind][index];
    if (site.empty()) return;
    if (variant.sources.summed() || site.size() > format::kMaxValuesPerSite) {
      instr::SortByCount(site);
    } else {
      // As in LLVM, ties stay in the file's order, which decides what the compiler promotes first.
      std::ranges::stable_sort(site, std::greater(), &instr::ValueCount::count);
    }
    if (variant.sources.summed() && site[0].count == UINT64_MAX) {
      Report(kCounterOverflow, variant,
             absl::StrCat("a count at ", kSiteNouns[kind], " ", index, " overflows; it comes from ",
                          variant.sources.Describe(path_of_)));
    }
    if (site.size() <= format::kMaxValuesPerSite) return;
    uint64_t dropped = 0;
    for (size_t i = format::kMaxValuesPerSite; i < site.size(); ++i) {
      dropped = SaturatingAdd(dropped, site[i].count);
    }
    Report(kValueSiteCut, variant,
           absl::StrCat(kSiteNouns[kind], " ", index, " has ", site.size(),
                        " values; dropped all but the 255 most frequent, ",
                        Plural(dropped, "count"), " in all"));
    site.resize(format::kMaxValuesPerSite);
  }

  static constexpr size_t kDropped = SIZE_MAX;

  std::deque<Variant>& variants_;
  PathOf path_of_;
  // For each variant of a function that has several, and each kind of value: the index of the
  // variant that its values go to, or kDropped.
  absl::flat_hash_map<size_t, std::array<size_t, format::kValueKinds>> value_owners_;
  Reconciled out_;
};

}  // namespace

Reconciled Reconcile(std::deque<Variant>& variants, const ValueSums& values, PathOf path_of) {
  return Reconciler(variants, path_of).Run(values);
}

}  // namespace profvet::merge
