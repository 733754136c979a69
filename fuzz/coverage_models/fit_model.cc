#include "fuzz/coverage_models/fit_model.h"

#include <map>
#include <numeric>
#include <set>

#include "absl/functional/function_ref.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/names.h"

namespace profvet::fuzz::coverage_fit {
namespace {

using absl::StrCat;
using instr::Profile;
using instr::Record;
using ops::Fit;
using std::string;
using std::ranges::all_of;
using std::ranges::any_of;
using std::ranges::count;
using std::ranges::count_if;
using Names = std::set<string>;

uint64_t Weight(const Record& it) { return std::reduce(it.counters.begin(), it.counters.end()); }
string AnyOf(const Names& names) { return "@(" + absl::StrJoin(names, "|") + ")"; }

class Model {
 public:
  Model(const std::vector<Module>& modules, const std::vector<Input>& inputs)
      : modules_(modules), inputs_(inputs), all_known_(all_of(modules, [](auto& it) {
          return it.tells() && it.kind != Build::kObject;
        })) {}

  // Adds to `patterns`, and gives the comparison.
  ops::Comparison Predict(Profile sum) {
    uint64_t unknown = 0;
    for (const Input& input : inputs_) {
      const bool merged = !input.raw;
      merged ? ExpectOfMerged(input) : ExpectOfRaw(input);
      if (IsComparable(modules_, input)) continue;
      Expect("not-compared warning", input.path, "",
             input.profile.binary_ids.empty() ? "*no build ID*" : "*none of the programs*");
      uint64_t weight = 0;
      for (const Record& record : input.profile.records) weight += Weight(record);
      unknown += std::max<uint64_t>(weight, 1);
      for (const string& id : input.profile.binary_ids) sum.binary_ids.push_back(id);
    }
    const Matching matching = Match(sum);
    const bool sparse = matching.may_be_sparse && !all_of(inputs_, &Input::raw);
    ops::Comparison result = Compare(sum, matching);
    if (unknown > 0) result.Add({Fit::kUnknown, unknown, "(correlated counters)"});
    result.caveat = sparse && result.Count(Fit::kNew) > 0 ? "sparse" : "";
    result.SortDifferences();
    for (const Module& it : modules_) {
      if (!it.tells()) Expect("not-compared note", it.path, "", "*");
      if (it.tells() && !it.mapped && it.kind != Build::kObject && it.flags == 0) {
        Expect(it.stripped ? "no-coverage-map warning" : "no-coverage-map note", it.path, "",
               it.stripped ? "is stripped*" : "has no*");
      }
      std::map<string, int> nameless;
      for (const auto& [name, function] : it.unused) nameless[function.source] += !it.names_unused;
      for (const auto& [source, n] : nameless) {
        if (n > 0)
          Expect("nameless-function warning", it.path, "", StrCat("* ", n, " *", source, "*"));
      }
      if (!matching.writers.empty() && !matching.writers.contains(&it) && it.tells() &&
          it.kind != Build::kObject) {
        Expect("silent-module warning", it.path, "",
               "* " + Plural(it.functions.size(), "function"));
      }
    }
    for (const Record& record : sum.records) ExpectNegative(record), ExpectSharing(record);
    return result;
  }

  std::vector<string> patterns;  // One for each finding, for fnmatch.

 private:
  struct Matching {
    std::map<const Module*, Names> changed, absent;
    std::map<const Record*, Fit> records;
    std::set<const Module*> writers;
    bool may_be_sparse = true;
  };

  void Expect(const string& kind, const string& file, absl::string_view function,
              const string& message) {
    patterns.push_back(StrCat(kind, " ", file, " ", function, ": ", message));
  }

  const Module* FirstThat(absl::FunctionRef<bool(const Module&)> holds) const {
    const auto found = std::ranges::find_if(modules_, holds);
    return found == modules_.end() ? nullptr : &*found;
  }

  size_t ForeignIds(const Profile& profile) const {
    return count_if(profile.binary_ids,
                    [&](auto& id) { return count(modules_, id, &Module::id) == 0; });
  }

  // Of those that have the name: the one with the lowest hash, and then the first.
  const Module* FirstOwner(absl::string_view name,
                           absl::FunctionRef<bool(const Module&)> holds) const {
    const Module* first = nullptr;
    for (const Module& it : modules_) {
      if (it.Find(name) && holds(it) && (!first || it.Find(name)->hash < first->Find(name)->hash))
        first = &it;
    }
    return first;
  }

  Matching Match(const Profile& profile) const {
    Matching result{.may_be_sparse = all_of(profile.records, Weight)};
    const auto is_recorded = [&](const Module& module, absl::string_view name) {
      return any_of(profile.records,
                    [&](auto& it) { return it.name.text() == name && module.Takes(it); });
    };
    // Records of the one pass of context-sensitive PGO that no program is of are passed over.
    const auto is_idle = [&](bool pass) {
      return (profile.flags & format::kContextSensitive) != 0 &&
             count(profile.records, !pass, &Record::IsContextSensitive) > 0 &&
             !FirstThat(
                 [&](auto& it) { return it.tells() && (it.flags != format::kIrLevel) == pass; });
    };
    for (const Record& record : profile.records) {
      const string name(record.name.text());
      const bool fits = FirstThat([&](auto& it) { return it.Takes(record); });
      if (!fits && is_idle(record.IsContextSensitive()) &&
          !(record.IsContextSensitive() && is_idle(false)))
        continue;
      Fit& fit = result.records[&record] = fits          ? Fit::kMatching
                                           : !all_known_ ? Fit::kUnknown
                                           : FirstThat([&](auto& it) { return it.Find(name); })
                                               ? Fit::kNamesake
                                               : Fit::kGone;
      for (const Module& it : modules_) {
        if (fits || !it.Find(name) || it.IsIn(profile) || is_recorded(it, name)) continue;
        result.changed[&it].insert(name);
        fit = Fit::kChanged;
      }
    }
    for (const Module& module : modules_) {
      std::multiset<bool> has, wrote;  // For each function: whether this module alone has it.
      const Names& changed = result.changed[&module];
      Names& absent = result.absent[&module];
      for (const auto& [name, function] : module.tells() ? module.functions : Build().functions) {
        const bool own = 1 == count_if(modules_, [&, name = name, hash = function.hash](auto& it) {
                           return it.Find(name) && it.Find(name)->hash == hash;
                         });
        has.insert(own);
        is_recorded(module, name) || changed.contains(name) ? void(wrote.insert(own))
                                                            : void(absent.insert(name));
      }
      const bool ids_tell =
          !module.id.empty() && !profile.binary_ids.empty() && ForeignIds(profile) == 0;
      if (module.IsIn(profile) || wrote.contains(true) ||
          (!wrote.empty() && !has.contains(true) && !ids_tell)) {
        result.writers.insert(&module);
      }
    }
    return result;
  }

  ops::Comparison Compare(const Profile& sum, const Matching& matching) {
    ops::Comparison result;
    Names recorded;
    std::map<string, ops::ComparedFunction> stale;
    for (const auto& [record, fit] : matching.records) {
      const string name = *recorded.emplace(record->name.text()).first;
      if (fit == Fit::kMatching) {
        result.Add({fit, Weight(*record)});
        continue;
      }
      const Module* owner = FirstOwner(name, [&, fit = fit](auto& it) {
        return fit != Fit::kChanged || matching.changed.at(&it).contains(name);
      });
      stale.try_emplace(name, ops::ComparedFunction{fit, 0, name, owner ? owner->path : ""})
          .first->second.weight += Weight(*record);
    }
    for (const auto& [name, it] : stale) {
      result.Add(it);
      if (it.fit == Fit::kChanged)
        Expect("mismatched-function note", it.module, name, "has other*");
    }
    std::set<std::pair<string, uint64_t>> told;
    for (const Module& it : modules_) {
      const bool rebuilt = matching.writers.contains(&it) && !it.IsIn(sum);
      for (const string& name : matching.absent.at(&it)) {
        if (!told.emplace(name, it.Find(name)->hash).second) continue;
        result.Add({rebuilt ? Fit::kNew : Fit::kUnprofiled, 0, name, it.path});
        if (recorded.contains(name))
          Expect("mismatched-function note", it.path, name, "has no record*");
      }
      for (const auto& [name, function] : it.unused) {
        if (it.names_unused && recorded.contains(name) && told.emplace(name, 0).second) {
          result.Add({Fit::kPlaceholder, 0, name, it.path});
        }
      }
    }
    return result;
  }

  bool IsOfOtherBuilds(const Profile& profile) const {
    return !profile.binary_ids.empty() &&
           !FirstThat([&](auto& it) { return it.id.empty() || it.IsIn(profile); });
  }

  static string Contrast(const Profile& profile, const Module& module) {
    const string its_own = StrCat(module.path, " has ", module.id.empty() ? "no" : "*",
                                  absl::BytesToHexString(module.id.substr(0, 2)), "*");
    return profile.binary_ids.size() > 1 ? "; " + its_own + "lacks"
                                         : "; the file has *, but " + its_own;
  }

  void ExpectStranger(const Input& input, bool unrelated) {
    const bool other = IsOfOtherBuilds(input.profile);
    if (!other && !(unrelated && all_known_)) return;
    Expect("binary-mismatch error", input.path, "",
           StrCat(unrelated && all_known_ ? "has no function of " : "was not written by ",
                  modules_[0].path, "*([!;])", other ? Contrast(input.profile, modules_[0]) : ""));
  }

  void ExpectDrift(const Input& input, const Module& module, const Names& changed,
                   const Names& gone, size_t gone_count, size_t added, bool other_build) {
    const string contrast = other_build ? Contrast(input.profile, module) : "";
    if (changed.empty() && gone.empty() && added == 0) {
      if (other_build)
        Expect("binary-mismatch note", input.path, "", "no function has changed" + contrast);
      return;
    }
    const bool only_lacks = changed.empty() && gone.empty();
    Expect(only_lacks && !other_build ? "binary-mismatch warning" : "binary-mismatch error",
           input.path, AnyOf(changed.empty() ? gone : changed),
           StrCat(only_lacks        ? "lacks* "
                  : changed.empty() ? "is not in "
                                    : "has other* ",
                  module.path, " (", changed.size(), " changed, ", added, " new",
                  gone.empty() ? "" : StrCat(", ", gone_count, " gone"), ")", contrast));
  }

  void ExpectOfRaw(const Input& input) {
    const std::vector<Record>& records = input.profile.records;
    const auto nearness = [&](const Module& module) {
      int votes = 0;
      for (const Record& record : records) {
        if (const auto* it = module.Find(record.name.text()))
          votes += it->hash == record.hash ? 3 : 2;
      }
      const bool twin = module.kind == Build::kProgram &&
                        module.functions.size() == records.size() &&
                        all_of(records, [&](auto& it) { return module.Takes(it); });
      return std::tuple(votes > 0, twin, module.IsIn(input.profile), votes);
    };
    const Module& module = *std::ranges::max_element(modules_, {}, nearness);
    if (input.only_counters || !std::get<0>(nearness(module))) {
      return ExpectStranger(input, !input.only_counters);
    }
    Names changed, gone, in_objects;
    for (const Record& record : records) {
      const string name(record.name.text());
      if (!module.Takes(record)) (module.Find(name) ? changed : gone).insert(name);
      const Module* owner = FirstOwner(name, [](auto&) { return true; });
      if (owner && owner->kind == Build::kObject &&
          !FirstThat([&](auto& it) { return it.Takes(record); })) {
        in_objects.insert(name);
      }
    }
    if (all_known_ || IsOfOtherBuilds(input.profile)) {
      ExpectDrift(input, module, changed, gone, gone.size(),
                  module.functions.size() + gone.size() - records.size(),
                  !input.profile.binary_ids.empty() && !module.IsIn(input.profile));
    } else if (!in_objects.empty()) {
      Expect("binary-mismatch error", input.path, AnyOf(in_objects), "has other code in *");
    }
  }

  void ExpectOfMerged(const Input& input) {
    const Profile& profile = input.profile;
    if (profile.records.empty()) return;
    const Matching matching = Match(profile);
    std::multiset<string> gone;
    bool unrelated = true;
    for (const auto& [record, fit] : matching.records) {
      if (fit == Fit::kGone) gone.emplace(record->name.text());
      unrelated &= fit != Fit::kMatching;
    }
    if (matching.writers.empty()) return ExpectStranger(input, unrelated);
    // What is gone can be laid at a module's door only if there is one old build and one new one.
    const auto is_rebuilt = [&](const Module* it) { return !it->IsIn(profile); };
    if (ForeignIds(profile) != 1 || count_if(matching.writers, is_rebuilt) != 1) gone.clear();
    for (const Module* it : matching.writers) {
      const bool other_build = !it->id.empty() && ForeignIds(profile) > 0;
      if (!is_rebuilt(it) || (matching.changed.at(it).empty() && !other_build)) continue;
      ExpectDrift(input, *it, matching.changed.at(it), {gone.begin(), gone.end()}, gone.size(),
                  matching.may_be_sparse ? 0 : matching.absent.at(it).size(), other_build);
    }
  }

  void ExpectNegative(const Record& sum) {
    const absl::string_view name = sum.name.text();
    const Module* module = FirstThat(
        [&](auto& it) { return it.mapped && it.Find(name) && it.Find(name)->hash == sum.hash; });
    if (module == nullptr || sum.counters.size() < 3) return;
    // Code comes first, because the user can see it.
    for (const auto& [what, line, formula, a, b, c] :
         {std::tuple("code", 3, "(#0 + #1) - #2", 1, 1, -1),
          {"gap", 1, "#0 - #1", 1, -1, 0},
          {"true branch", 2, "#1 - #2", 0, 1, -1},
          {"false branch", 2, "#0 - #2", 1, 0, -1}}) {
      const auto value = [a = a, b = b, c = c](const Record& it) -> int64_t {
        return it.counters.size() < 3
                   ? 0
                   : a * it.counters[0] + b * it.counters[1] + c * it.counters[2];
      };
      if (value(sum) >= 0) continue;
      std::vector<string> guilty;
      for (const Input& input : inputs_) {
        for (const Record& it : input.profile.records) {
          if (IsComparable(modules_, input) && it.name == sum.name && it.hash == sum.hash &&
              value(it) < 0)
            guilty.push_back(input.path);
        }
      }
      const BuiltFunction& function = *module->Find(name);
      return Expect("negative-region error", guilty.empty() ? "" : guilty[0], name,
                    StrCat("the ", what, " at ", function.source, ":", function.first_line + line,
                           ":1 * ", value(sum), " (counters ", formula, ")",
                           inputs_.size() > 1 ? " in the sum of the inputs" : "",
                           guilty.size() > 1 ? StrCat(", * ", guilty.size(), " profiles") : ""));
    }
  }

  void ExpectSharing(const Record& record) {
    const absl::string_view name = record.name.text();
    const auto has_it = [&](const Module& it) {
      return it.Find(name) && it.Find(name)->hash == record.hash;
    };
    if (Weight(record) == 0 || !FirstThat([&](auto& it) { return it.Takes(record); })) return;
    const Module& first = *FirstThat(has_it);
    for (const Module& other : modules_) {
      if (&other == &first || !has_it(other)) continue;
      const BuiltFunction &a = *first.Find(name), &b = *other.Find(name);
      const bool sizes = first.kind == Build::kProgram && other.kind == Build::kProgram &&
                         a.counters != b.counters;
      if (sizes || (first.mapped && other.mapped ? a.column != b.column || a.source != b.source
                                                 : name == "main")) {
        return Expect(sizes ? "shared-counters warning" : "shared-counters note", first.path, name,
                      StrCat("* ", other.path, sizes ? ", but*" : ", so*"));
      }
    }
  }

  const std::vector<Module>& modules_;
  const std::vector<Input>& inputs_;
  const bool all_known_;
};

}  // namespace

bool IsComparable(const std::vector<Module>& modules, const Input& input) {
  return !input.only_counters || any_of(modules, [&](auto& it) { return it.IsIn(input.profile); });
}

Prediction Predict(const std::vector<Module>& modules, const std::vector<Input>& inputs,
                   Profile sum) {
  Model model(modules, inputs);
  ops::Comparison comparison = model.Predict(std::move(sum));
  return {std::move(comparison), std::move(model.patterns)};
}

}  // namespace profvet::fuzz::coverage_fit
