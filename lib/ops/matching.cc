#include "ops/matching.h"

#include <algorithm>
#include <numeric>

#include "base/saturating.h"

namespace profvet::ops {
namespace {

class Matcher {
 public:
  Matcher(const Programs& programs, const instr::Profile& profile)
      : programs_(programs), profile_(profile) {
    for (const ProgramModule& module : programs.modules) {
      result_.modules.push_back({.same_build = module.IsAmong(profile.binary_ids)});
    }
    result_.functions.assign(programs.functions.size(), Fit::kUnprofiled);
    result_.records.resize(profile.records.size());
  }

  Matching Run() && {
    for (size_t i = 0; i < profile_.records.size(); ++i) Pair(i);
    const std::optional<bool> idle_pass = IdlePass();
    for (size_t i = 0; i < profile_.records.size(); ++i) {
      const instr::Record& record = profile_.records[i];
      if (result_.records[i] || idle_pass == record.IsContextSensitive()) continue;
      result_.records[i] = FitOfLeftOver(record);
    }
    FindWriters();
    for (const ProgramFunction& function : programs_.functions) {
      Matching::Module& module = result_.modules[function.module];
      Fit& fit = FitOf(function);
      if (fit == Fit::kChanged) ++module.changed;
      if (fit != Fit::kUnprofiled) continue;
      ++module.absent;
      if (module.wrote && !module.same_build) fit = Fit::kNew;
    }
    return std::move(result_);
  }

 private:
  Fit& FitOf(const ProgramFunction& function) {
    return result_.functions[&function - programs_.functions.data()];
  }

  void Pair(size_t index) {
    const instr::Record& record = profile_.records[index];
    if (!record.IsPseudo() && WeightOf(record) == 0) result_.may_be_sparse = false;
    for (const ProgramFunction& function : WithName(programs_.functions, record.name.ref())) {
      if (!function.Takes(record.hash, record.IsPseudo() ? 0 : record.counters.size())) continue;
      result_.records[index] = FitOf(function) = Fit::kMatching;
    }
  }

  // Context-sensitive PGO keeps the records of two builds in one profile. If the programs are of
  // just one of those, this says whether the other is the context-sensitive one.
  std::optional<bool> IdlePass() const {
    if ((profile_.flags & format::kContextSensitive) == 0) return std::nullopt;
    for (const bool sensitive : {false, true}) {
      const auto is_of_pass = [&](const auto& it) {
        return ((it.hash & format::kContextSensitiveHash) != 0) == sensitive;
      };
      if (std::ranges::none_of(programs_.functions, is_of_pass) &&
          !std::ranges::all_of(profile_.records, is_of_pass)) {
        return sensitive;
      }
    }
    return std::nullopt;
  }

  Fit FitOfLeftOver(const instr::Record& record) {
    const auto namesakes = WithName(programs_.functions, record.name.ref());
    bool changed = false;
    for (const ProgramFunction& function : namesakes) {
      Matching::Module& module = result_.modules[function.module];
      if (FitOf(function) == Fit::kMatching || module.same_build) continue;
      FitOf(function) = Fit::kChanged;
      if (module.first_changed == nullptr) module.first_changed = &record;
      changed = true;
    }
    if (changed) return Fit::kChanged;
    if (!programs_.all_known) return Fit::kUnknown;
    return namesakes.empty() ? Fit::kGone : Fit::kNamesake;
  }

  bool IsShared(size_t index) const {
    const ProgramFunctions& all = programs_.functions;
    const auto is_twin = [&](size_t other) {
      return other < all.size() && all[other].name_ref == all[index].name_ref &&
             all[other].hash == all[index].hash && all[other].module != all[index].module;
    };
    return is_twin(index - 1) || is_twin(index + 1);
  }

  // A record of a function that several modules share could have come from any of them.
  void FindWriters() {
    struct Evidence {
      bool has_own = false;
      bool own_recorded = false;
      bool shared_recorded = false;
    };
    std::vector<Evidence> evidence(programs_.modules.size());
    for (size_t i = 0; i < programs_.functions.size(); ++i) {
      Evidence& module = evidence[programs_.functions[i].module];
      const bool shared = IsShared(i);
      module.has_own |= !shared;
      (shared ? module.shared_recorded : module.own_recorded) |=
          result_.functions[i] != Fit::kUnprofiled;
    }
    const bool ids_tell =
        !profile_.binary_ids.empty() && programs_.CountForeign(profile_.binary_ids) == 0;
    for (size_t i = 0; i < evidence.size(); ++i) {
      const bool ruled_out =
          evidence[i].has_own || (ids_tell && !programs_.modules[i].file->build_id.empty());
      result_.modules[i].wrote = result_.modules[i].same_build || evidence[i].own_recorded ||
                                 (evidence[i].shared_recorded && !ruled_out);
    }
  }

  const Programs& programs_;
  const instr::Profile& profile_;
  Matching result_;
};

}  // namespace

Matching Match(const Programs& programs, const instr::Profile& profile) {
  return Matcher(programs, profile).Run();
}

uint64_t WeightOf(const instr::Record& record) {
  if (record.IsPseudo()) return 0;
  return std::accumulate(record.counters.begin(), record.counters.end(), uint64_t{0},
                         [](uint64_t sum, uint64_t count) { return SaturatingAdd(sum, count); });
}

}  // namespace profvet::ops
