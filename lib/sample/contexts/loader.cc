#include "sample/contexts/loader.h"

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/numeric/int128.h"
#include "base/saturating.h"
#include "sample/contexts/call_graph.h"
#include "sample/contexts/context_trie.h"

namespace profvet::sample {
namespace {

// What is assumed where only the IR could tell.
struct LoaderScenario {
  bool before_link = true;  // It lists imports, and promotes nothing.
  bool inlines = false;
  bool unknown_calls_are_indirect = false;
};

// The samples of a function at one place: a context, or an inlinee of a nested profile.
struct Instance {
  Guid function = 0;
  Location site;  // In its caller.
  Samples* samples = nullptr;
  ContextTrie::Node* node = nullptr;  // Null in a nested profile.
  uint64_t entries = 0;
};

bool IsLoadedFor(const Record& record, const LoaderOptions& options) {
  return std::ranges::any_of(record.context,
                             [&](const Frame& frame) { return options.Defines(frame.function); });
}

using SiteSet = absl::flat_hash_set<std::pair<Guid, uint64_t>>;

// The sites that reach more than one function, in all their contexts taken together.
SiteSet SitesWithSeveralCallees(const Profile& profile) {
  SiteSet sites;
  absl::flat_hash_map<SiteSet::key_type, Guid> first_callees;
  const auto note = [&](Guid caller, Location site, Guid callee) {
    const auto first = first_callees.try_emplace({caller, site.packed()}, callee).first;
    if (first->second != callee) sites.insert(first->first);
  };
  for (const Record& record : profile.records) {
    const Context& context = record.context;
    for (size_t i = 1; i < context.size(); ++i) {
      note(context[i - 1].function, context[i - 1].site, context[i].function);
    }
    Walk(context, record.samples, [&](const Context& path, const Samples& samples) {
      const Guid caller = path.back().function;
      for (const Target& target : samples.calls) note(caller, target.at, target.symbol);
      for (const Inlinee& inlinee : samples.inlinees) note(caller, inlinee.at, inlinee.callee);
    });
  }
  return sites;
}

class LoaderModel {
 public:
  LoaderModel(const Profile& profile, const LoaderOptions& options, const SiteSet& varied_sites,
              LoaderScenario scenario)
      : traits_(profile.traits),
        options_(options),
        varied_sites_(varied_sites),
        scenario_(scenario) {
    std::vector<Record> records;
    for (const Record& record : profile.records) {
      if (IsLoadedFor(record, options)) records.push_back(record);
    }
    traits_.contexts ? LoadContexts(std::move(records)) : LoadNested(std::move(records));
  }

  std::map<Guid, Import> imports;
  std::vector<Promotion> promotions;

 private:
  // Plain AutoFDO profiles get an older inliner, which judges a callee by its total.
  bool IsPrioritized() const { return traits_.contexts || traits_.pre_inlined || traits_.probes; }

  void LoadContexts(std::vector<Record> records) {
    ContextTrie trie(std::move(records));
    for (const Guid function : TopDownOrder(CallGraphOf(trie), 0)) {
      ContextTrie::Node* base = options_.Defines(function) ? trie.BaseProfile(function) : nullptr;
      if (base == nullptr || base->profile == nullptr) continue;
      LoadFunction({function, {}, &base->profile->samples, base});
    }
  }

  void LoadNested(std::vector<Record> records) {
    const std::vector<Guid> order = TopDownOrder(CallGraphOf(records), 0);
    for (Record& record : records) waiting_[record.function()] = std::move(record.samples);
    for (const Guid function : order) {
      Samples samples = std::move(waiting_[function]);
      Normalize(samples);
      LoadFunction({function, {}, &samples});
    }
  }

  void LoadFunction(const Instance& top) {
    if (top.samples->total == 0) return;
    path_ = {{top.function}};
    VisitCalls(top);
  }

  // By site, and at each site in the order in which the loader tries them.
  std::vector<Instance> CalleesOf(const Instance& caller) const {
    std::vector<Instance> callees;
    if (caller.node != nullptr) {
      for (const auto& [key, child] : caller.node->children) {
        if (child->profile == nullptr) continue;
        callees.push_back({key.function, key.site, &child->profile->samples, child});
      }
    } else {
      for (Inlinee& inlinee : caller.samples->inlinees) {
        callees.push_back({inlinee.callee, inlinee.at, &inlinee.samples});
      }
    }
    for (Instance& callee : callees) {
      callee.entries = EntryEstimate(*callee.samples, traits_.contexts);
    }
    std::ranges::stable_sort(callees, {}, [](const Instance& callee) {
      return std::tuple(callee.site, ~callee.entries, callee.function);
    });
    return callees;
  }

  template <typename Action>
  void Within(const Instance& callee, Action action) {
    path_.back().site = callee.site;
    path_.push_back({callee.function});
    std::invoke(action, this, callee);
    path_.pop_back();
  }

  CallKind KindOf(const Instance& caller, Location site) const {
    const CallKind kind = options_.call_kinds.At(caller.function, caller.samples->checksum, site);
    if (kind != CallKind::kUnknown) return kind;
    const bool several = varied_sites_.contains({caller.function, site.packed()});
    return several ? CallKind::kIndirect : CallKind::kUnknown;
  }

  void VisitCalls(const Instance& caller) {
    const std::vector<Instance> callees = CalleesOf(caller);
    for (auto first = callees.begin(); first != callees.end();) {
      const auto last = std::find_if(first, callees.end(),
                                     [&](const Instance& it) { return it.site != first->site; });
      VisitSite(caller, {first, last});
      first = last;
    }
  }

  void VisitSite(const Instance& caller, std::span<const Instance> callees) {
    const CallKind kind = KindOf(caller, callees.front().site);
    if (!scenario_.before_link && kind != CallKind::kDirect) {
      const std::vector<Instance> promoted = Promote(caller, callees, kind);
      for (const Instance& callee : promoted) Within(callee, &LoaderModel::Inline);
      if (kind == CallKind::kIndirect || !promoted.empty()) return;
    }
    const bool indirect = kind == CallKind::kIndirect ||
                          (kind == CallKind::kUnknown && scenario_.unknown_calls_are_indirect);
    for (const Instance& callee : callees) {
      if (!indirect && options_.Defines(callee.function)) {
        VisitLocalCall(callee);
      } else if (scenario_.before_link) {
        Within(callee, &LoaderModel::ListImports);
      }
    }
  }

  void VisitLocalCall(const Instance& callee) {
    if (callee.function == path_.front().function) return;
    if (scenario_.inlines && (IsPrioritized() || callee.samples->total >= options_.hot)) {
      Within(callee, &LoaderModel::Inline);
    } else if (callee.node == nullptr && (callee.samples->attributes & kDuplicatedIntoBase) == 0) {
      // The samples go to the function's own copy. The trie does that by itself for a context.
      Samples& own = waiting_[callee.function];
      if (own.checksum == 0) own.checksum = callee.samples->checksum;
      Append(own, std::move(*callee.samples));
    }
  }

  void Inline(const Instance& callee) {
    if (callee.node != nullptr) ContextTrie::MarkInlined(*callee.node);
    VisitCalls(callee);
  }

  // Gives the targets that were promoted.
  std::vector<Instance> Promote(const Instance& caller, std::span<const Instance> callees,
                                CallKind kind) {
    const Location site = callees.front().site;
    uint64_t total = 0;
    for (const Instance& callee : callees) total = SaturatingAdd(total, callee.entries);
    // A context counts every call, but an inlinee only those that were inlined.
    if (!traits_.contexts) {
      for (const Target& target : TargetsAt(caller.samples->calls, site)) {
        total = SaturatingAdd(total, target.count);
      }
    }
    std::vector<Instance> promoted;
    for (const Instance& callee : callees) {
      if (promoted.size() == options_.most_promotions) break;
      const bool minor =
          absl::uint128(callee.entries) * 100 < absl::uint128(total) * options_.relative_hotness;
      if (IsPrioritized() && minor && !promoted.empty()) break;
      if ((IsPrioritized() ? callee.entries : callee.samples->total) < options_.hot) continue;
      if (!options_.Defines(callee.function) || callee.function == path_.front().function) continue;
      promoted.push_back(callee);
      promotions.push_back(
          {PathTo(site, callee.function), callee.entries, total, kind == CallKind::kIndirect});
    }
    return promoted;
  }

  void ListImports(const Instance& instance) {
    const Samples& samples = *instance.samples;
    // A nested profile that is pre-inlined holds only what the pre-inliner chose.
    const uint64_t hot = traits_.pre_inlined && !traits_.contexts ? 0 : options_.hot;
    const bool chosen = traits_.pre_inlined && (samples.attributes & kShouldBeInlined) != 0;
    if (traits_.contexts ? instance.entries < hot && !chosen : samples.total <= hot) return;
    if (Import* import = NoteImport(instance.function, instance.entries)) {
      import->context = path_;
      import->context.back().site = {};
    }
    for (const Target& target : samples.calls) {
      if (target.count <= hot) continue;
      if (Import* import = NoteImport(target.symbol, target.count)) {
        import->context = PathTo(target.at, target.symbol);
      }
    }
    for (const Instance& callee : CalleesOf(instance)) Within(callee, &LoaderModel::ListImports);
  }

  // Gives the import if this is the hottest reason for it so far.
  Import* NoteImport(Guid function, uint64_t count) {
    if (options_.Defines(function)) return nullptr;
    const auto [place, is_new] = imports.try_emplace(function, Import{function});
    if (!is_new && place->second.count >= count) return nullptr;
    place->second.count = count;
    return &place->second;
  }

  Context PathTo(Location site, Guid callee) const {
    Context path = path_;
    path.back().site = site;
    path.push_back({callee});
    return path;
  }

  const Traits traits_;
  const LoaderOptions& options_;
  const SiteSet& varied_sites_;
  const LoaderScenario scenario_;
  std::map<Guid, Samples> waiting_;  // Of a nested profile: the functions yet to be loaded.
  Context path_;                     // From the function that is being loaded.
};

}  // namespace

bool HasSamplesOfModule(const Profile& profile, const LoaderOptions& options) {
  return std::ranges::any_of(profile.records,
                             [&](const Record& record) { return IsLoadedFor(record, options); });
}

std::vector<Import> PredictImports(const Profile& profile, const LoaderOptions& options) {
  const SiteSet sites = SitesWithSeveralCallees(profile);
  const std::map<Guid, Import> expected = LoaderModel(profile, options, sites, {}).imports;
  const std::map<Guid, Import> inlined =
      LoaderModel(profile, options, sites, {.inlines = true}).imports;
  const std::map<Guid, Import> indirect =
      LoaderModel(profile, options, sites, {.unknown_calls_are_indirect = true}).imports;
  std::map<Guid, Import> all = expected;
  all.insert(inlined.begin(), inlined.end());
  all.insert(indirect.begin(), indirect.end());

  std::vector<Import> imports;
  for (auto& [function, import] : all) {
    import.expected = expected.contains(function);
    import.depends_on_inlining = inlined.contains(function) != import.expected;
    import.depends_on_call_kind = indirect.contains(function) != import.expected;
    imports.push_back(std::move(import));
  }
  std::ranges::stable_sort(imports, std::greater(), &Import::count);
  return imports;
}

std::vector<Promotion> PredictPromotions(const Profile& profile, const LoaderOptions& options) {
  const SiteSet sites = SitesWithSeveralCallees(profile);
  std::vector<Promotion> promotions =
      LoaderModel(profile, options, sites, {.before_link = false, .inlines = true}).promotions;
  std::ranges::stable_sort(promotions, [](const Promotion& a, const Promotion& b) {
    return std::lexicographical_compare(a.context.begin(), a.context.end() - 1, b.context.begin(),
                                        b.context.end() - 1);
  });
  return promotions;
}

}  // namespace profvet::sample
