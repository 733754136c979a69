// Property: the imports and promotions that profvet predicts are those of a plain model of the
// table in docs/sample-profiles.md. Each report of `contexts` says what the profile holds.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/json.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/profgen/built_program.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "sample/contexts/context_views.h"
#include "sample/contexts/loader_views.h"

namespace profvet::fuzz::sample_contexts {
namespace {

using sample::Context;
using sample::Guid;
using sample::Samples;
using Lines = std::vector<std::string>;
using Site = std::pair<Guid, sample::Location>;

Context Below(Context path, sample::Location site, Guid callee) {
  path.back().site = site;
  path.push_back({callee});
  return path;
}

struct Module {
  sample::Profile profile;
  sample::LoaderOptions options;
  std::map<Site, bool> indirect;  // Absent if nothing tells.
};

enum Assumed { kNoInlining, kInlining, kIndirectCalls, kAfterLink };

// No function is in a context twice, unless the profile is nested.
class PlainLoader {
 public:
  PlainLoader(const Module& module, Assumed assumed) : module_(module), assumed_(assumed) {
    std::vector<sample::Record> loaded;
    for (const sample::Record& record : module.profile.records) {
      if (std::ranges::none_of(record.context, [&](auto& it) { return Defines(it.function); }))
        continue;
      loaded.push_back(record);
      places_[record.context] = record.samples;
    }
    const auto graph =
        traits_.contexts ? CallGraphOf(sample::ContextTrie(loaded)) : CallGraphOf(loaded);
    for (const Guid function : sample::TopDownOrder(graph, 0)) {
      if (!Defines(function)) continue;
      if (traits_.contexts) Gather(function);
      const auto own = places_.find({{function}});
      if (own != places_.end() && own->second.total > 0) Visit({own->first, own->second});
    }
  }

  std::map<Guid, sample::Import> imports;
  std::vector<sample::Promotion> promotions;

 private:
  struct Call {
    Context path;
    Samples samples;
    uint64_t entries = 0;

    Guid function() const { return path.back().function; }
  };

  bool Defines(Guid function) const { return module_.options.defined->contains(function); }

  void Gather(Guid function) {
    const std::map<Context, Samples> before = std::exchange(places_, {});
    for (const auto& [context, samples] : before) {
      const auto at = std::ranges::find(context, function, &sample::Frame::function);
      Context own(context.begin(), at);
      own.push_back({function});
      const bool moves = at != context.end() && before.contains(own) && !inlined_.contains(own);
      AddTo(Context(moves ? at : context.begin(), context.end()), samples);
    }
  }

  void AddTo(const Context& context, const Samples& samples) {
    if (const auto [sum, is_new] = places_.try_emplace(context, samples); !is_new)
      Add(sum->second, samples);
  }

  std::map<sample::Location, std::vector<Call>> CallsOf(const Call& caller) const {
    std::map<sample::Location, std::vector<Call>> calls;
    for (const auto& [site, callee, samples] : caller.samples.inlinees) {
      calls[site].push_back({Below(caller.path, site, callee), samples});
    }
    for (const auto& [context, samples] : places_) {
      if (context.size() != caller.path.size() + 1) continue;
      const sample::Location site = context.end()[-2].site;
      if (context == Below(caller.path, site, context.back().function))
        calls[site].push_back({context, samples});
    }
    for (auto& [site, callees] : calls) {
      for (Call& callee : callees) callee.entries = EntryEstimate(callee.samples, traits_.contexts);
      std::ranges::stable_sort(callees, std::greater(), &Call::entries);
    }
    return calls;
  }

  void Visit(const Call& caller) {
    inlined_.insert(caller.path);
    for (const auto& [site, callees] : CallsOf(caller)) {
      const auto kind = module_.indirect.find({caller.function(), site});
      const bool known = kind != module_.indirect.end();
      const bool indirect = known ? kind->second : assumed_ == kIndirectCalls;
      if (assumed_ == kAfterLink && (indirect || !known) &&
          (Promote(caller, site, callees, known) || known))
        continue;
      for (const Call& callee : callees) {
        if (indirect || !Defines(callee.function())) {
          Import(callee);
        } else if (callee.function() == caller.path[0].function) {
          continue;
        } else if ((assumed_ == kInlining || assumed_ == kAfterLink) &&
                   (by_entries_ || callee.samples.total >= hot_)) {
          Visit(callee);
        } else if (!traits_.contexts &&
                   (callee.samples.attributes & sample::kDuplicatedIntoBase) == 0) {
          AddTo({{callee.function()}}, callee.samples);
        }
      }
    }
  }

  bool Promote(const Call& caller, sample::Location site, const std::vector<Call>& callees,
               bool known) {
    uint64_t sum = 0;
    for (const Call& callee : callees) sum += callee.entries;
    for (const auto& call : caller.samples.calls)
      sum += call.at == site && !traits_.contexts ? call.count : 0;
    uint64_t done = 0;
    for (const Call& callee : callees) {
      const bool has_share =
          done == 0 || callee.entries * 100 >= sum * module_.options.relative_hotness;
      const bool hot =
          by_entries_ ? callee.entries >= hot_ && has_share : callee.samples.total >= hot_;
      if (!hot || !Defines(callee.function()) || callee.function() == caller.path[0].function ||
          done == module_.options.most_promotions)
        continue;
      promotions.push_back({callee.path, callee.entries, sum, known});
      ++done;
      Visit(callee);
    }
    return done > 0;
  }

  void Import(const Call& call) {
    const uint64_t hot = traits_.pre_inlined && !traits_.contexts ? 0 : hot_;
    const bool chosen = (call.samples.attributes & sample::kShouldBeInlined) != 0;
    if (!(traits_.contexts ? call.entries >= hot || chosen : call.samples.total > hot)) return;
    const auto ask = [&](const Context& path, uint64_t count) {
      const Guid function = path.back().function;
      if (Defines(function) || (imports.contains(function) && imports[function].count >= count))
        return;
      imports[function] = {function, path, count};
    };
    ask(call.path, call.entries);
    for (const auto& [site, target, count] : call.samples.calls) {
      if (count > hot) ask(Below(call.path, site, target), count);
    }
    for (const auto& [site, callees] : CallsOf(call))
      std::ranges::for_each(callees, [&](auto& it) { Import(it); });
  }

  const Module& module_;
  const Assumed assumed_;
  const sample::Traits traits_ = module_.profile.traits;
  const uint64_t hot_ = module_.options.hot;
  const bool by_entries_ = traits_.contexts || traits_.pre_inlined || traits_.probes;
  std::map<Context, Samples> places_;
  std::set<Context> inlined_;
};

Json Named(const Context& context, const sample::Names& names) {
  const Guid function = context.back().function;
  return {{"function", names.Spell(function)},
          {"guid", absl::StrCat("0x", absl::Hex(function))},
          {"context", Spell(context, names)}};
}

// Collects what a report on imports or promotions must say, in JSON and in text.
struct Report {
  void Add(bool sure, const Context& context, const Json& fields, std::string row) {
    lists[sure].emplace_back(Named(context, names)).update(fields);
    if (rows[sure].empty()) rows[sure] = {"count"};
    rows[sure].push_back(std::move(row));
  }

  void Require(const std::string& list, uint64_t hot, const std::string& json,
               const std::string& text) {
    const Json parsed = Json::parse(json);
    RequireSame(
        Json{parsed["version"], parsed["hot_threshold"], parsed[list], parsed["possible_" + list]}
            .dump(1),
        Json{1, hot, lists[1], lists[0]}.dump(1), "the loader decides as the plain one");
    Lines lines = {absl::StrCat(lists[1].size(), list == "imports" ? " function" : " promotion")};
    if (!rows[0].empty()) rows[1].emplace_back("These ");
    rows[0].emplace_back("assumptions:");
    for (const Lines& more :
         {rows[1], rows[0], Lines(parsed["assumptions"].begin(), parsed["assumptions"].end())}) {
      lines.insert(lines.end(), more.begin(), more.end());
    }
    RequireLines(text, lines, "the text says what the JSON does");
  }

  const sample::Names& names;
  Json lists[2] = {Json::array(), Json::array()};
  Lines rows[2];
};

void CheckLoader(const Module& module) {
  const auto& [profile, options, indirect] = module;
  const sample::Names& names = profile.names;
  const auto call_of = [&](const Context& context) {
    const std::string text = Spell(context, names);
    return text.substr(0, text.rfind(" @ "));
  };
  const std::map<Guid, sample::Import> lists[] = {PlainLoader(module, kNoInlining).imports,
                                                  PlainLoader(module, kInlining).imports,
                                                  PlainLoader(module, kIndirectCalls).imports};
  std::map<Guid, sample::Import> any;
  for (const auto& list : lists) any.insert(list.begin(), list.end());
  std::multimap<uint64_t, sample::Import, std::greater<>> hottest;
  for (const auto& [function, import] : any) hottest.emplace(import.count, import);
  Report imports{names};
  for (const auto& [count, import] : hottest) {
    const bool sure = lists[0].contains(import.function);
    const bool inlining = lists[1].contains(import.function) != sure;
    const bool kind = lists[2].contains(import.function) != sure;
    imports.Add(
        sure, import.context,
        {{"count", count}, {"depends_on_inlining", inlining}, {"depends_on_call_kind", kind}},
        absl::StrCat(count, " ", names.Spell(import.function), " from ", call_of(import.context),
                     !inlining && !kind ? "\n"
                     : sure             ? " (unless "
                                        : " (if ",
                     inlining ? "the loader inlines local callees" : "",
                     inlining && kind ? ", or " : "",
                     kind       ? "a call with one"
                     : inlining ? ")"
                                : ""));
  }
  const auto ours = PredictImports(profile, options);
  imports.Require("imports", options.hot, ShowImportsAsJson(ours, options.hot, names),
                  ShowImports(ours, options.hot, names));

  std::vector<sample::Promotion> plain = PlainLoader(module, kAfterLink).promotions;
  std::ranges::stable_sort(
      plain, {}, [](const auto& it) { return Context(it.context.begin(), it.context.end() - 1); });
  Report promotions{names};
  for (const auto& [context, count, total, known] : plain) {
    const double share = total > 0 ? static_cast<double>(count) / total : 0;
    const auto& [caller, site] = context.end()[-2];
    promotions.Add(known, context,
                   {{"caller", names.Spell(caller)},
                    {"site", Spell(site)},
                    {"count", count},
                    {"total", total},
                    {"share", share}},
                   absl::StrFormat("%d %.2f%% %s -> %s\n", count, 100 * share, call_of(context),
                                   names.Spell(context.back().function)));
  }
  const auto made = PredictPromotions(profile, options);
  promotions.Require("promotions", options.hot, ShowPromotionsAsJson(made, options.hot, names),
                     ShowPromotions(made, options.hot, names));
}

void CheckViews(const sample::Profile& profile) {
  const sample::Names& names = profile.names;
  const auto notes = [](const Samples& it) {
    return absl::StrCat(it.attributes & 1 ? ", was inlined" : "",
                        it.attributes & 2 ? ", should be inlined" : "", "\n");
  };
  // A node's key leads from the root: at each step by site, and then the hottest first.
  std::map<std::vector<std::tuple<sample::Location, int64_t, Guid>>, Context> nodes;
  for (const sample::Record& record : profile.records) {
    decltype(nodes)::key_type key;
    for (size_t size = 1; size <= record.context.size(); ++size) {
      Context path(record.context.begin(), record.context.begin() + size);
      path.back().site = {};
      const Samples* samples = profile.Find(path);
      key.emplace_back(size > 1 ? path[size - 2].site : sample::Location(),
                       samples ? -samples->total : 0, path.back().function);
      nodes[key] = path;
    }
  }
  const Guid wanted = profile.records.back().function();
  std::string tree;
  nlohmann::json listed = nlohmann::json::array();
  std::multimap<uint64_t, Context, std::greater<>> own;
  double sum = 0;
  for (const auto& [key, path] : nodes) {
    const Samples* samples = profile.Find(path);
    absl::StrAppend(
        &tree, std::string(2 * path.size() - 2, ' '),
        path.size() > 1 ? Spell(path.end()[-2].site) + ": " : "", names.Spell(path.back().function),
        samples
            ? absl::StrCat("  total ", samples->total, ", head ", samples->head, notes(*samples))
            : "\n");
    if (samples == nullptr) continue;
    listed.emplace_back(Named(path, names))
        .update({{"total", samples->total},
                 {"head", samples->head},
                 {"attributes", samples->attributes}});
    if (path.back().function == wanted) sum += own.emplace(samples->total, path)->first;
  }
  Lines table = {"total share head context"};
  for (const auto& [total, path] : own) {
    const Samples& samples = *profile.Find(path);
    table.push_back(absl::StrFormat("%d %.2f%% %d %s%s", total, total > 0 ? 100 * (total / sum) : 0,
                                    samples.head, Spell(path, names), notes(samples)));
  }
  const sample::ContextTrie trie(profile.records);
  const sample::NodeList all = sample::Subtree(trie.root());
  RequireSame(ShowTree(all, names), tree, "the tree has each context in its place");
  RequireSame(nlohmann::json::parse(ShowNodesAsJson(all, names))["contexts"].dump(1),
              listed.dump(1), "so has the JSON");
  RequireLines(
      ShowContexts(ContextsOfFunction(trie, names.Spell(wanted) + ".__uniq.1.part.2.llvm.3", names),
                   names),
      table, "a function's contexts are listed, the hottest first");
  const sample::CallGraph graph = CallGraphOf(trie);
  Lines dot = {"digraph"};
  for (const auto& [caller, calls] : graph) {
    dot.push_back(absl::StrFormat(R"("0x%x" [label="%s"])", caller, names.Spell(caller)));
    for (const auto& [callee, weight] : calls)
      dot.push_back(absl::StrFormat(R"("0x%x" -> "0x%x" [label="%d"])", caller, callee, weight));
  }
  dot.emplace_back("}");
  RequireLines(sample::ShowAsDot(graph, names), dot, "the drawing has each call");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  Module module{.options = {.defined = std::set<Guid>(),
                            .hot = random.Below(random.Pick({5, 40})),
                            .relative_hotness = 25 * random.Below(3),
                            .most_promotions = random.Between(1, 3)}};
  for (const std::string& name : NamesInGuidOrder()) {
    if (!random.OneIn(3)) module.options.defined->insert(sample::GuidOf(name));
  }
  const SampleShape shape{.contexts = random.OneIn(2),
                          .probes = random.OneIn(3),
                          .attributes = random.OneIn(3),
                          .most_records = 20};
  Random aside(random.U64());
  module.profile = GenerateSampleProfile(random, shape);
  if (shape.contexts) CheckViews(module.profile);

  // The generated programs have their calls at probes 5 to 8.
  const uint32_t shift = shape.probes ? 5 : 0;
  std::map<Site, std::set<Guid>> callees;
  EditSamples(module.profile.records, [&](Samples& it) {
    for (auto& line : it.lines) line.at.offset += shift;
    for (auto& call : it.calls) call.at.offset += shift;
    for (auto& inlinee : it.inlinees) inlinee.at.offset += shift;
  });
  for (auto& [context, samples] : module.profile.records) {
    for (size_t i = 0; i + 1 < context.size(); ++i) {
      context[i].site.offset += shift;
      callees[{context[i].function, context[i].site}].insert(context[i + 1].function);
    }
    Walk(context, samples, [&](const Context& path, const Samples& it) {
      for (const auto& call : it.calls)
        callees[{path.back().function, call.at}].insert(call.symbol);
      for (const auto& call : it.inlinees)
        callees[{path.back().function, call.at}].insert(call.callee);
    });
  }
  BuiltProgram built;
  if (shape.probes) {
    built = BuildProgram(MadeUpProgram(aside, {.inlining = true}), {.probes = true}, aside);
    RequireOk(module.options.call_kinds.AddFile(MemoryFile(built.elf).path()),
              "the probes are read");
  }
  for (const auto& [site, reached] : callees) {
    const auto probe = built.indirect.find({site.first, site.second.offset});
    if (reached.size() > 1) module.indirect[site] = true;
    if (probe != built.indirect.end()) module.indirect[site] = probe->second;
  }
  CheckLoader(module);
}

const Registration kTarget({.name = "sample_contexts",
                            .covers = "lib/sample/contexts/(loader|context_views|call_kinds)",
                            .run = Check,
                            .generate = ManyChoices,
                            .largest_input = kMostChoices});

}  // namespace
}  // namespace profvet::fuzz::sample_contexts
