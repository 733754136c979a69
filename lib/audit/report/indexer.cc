#include "audit/report/indexer.h"

#include "audit/report/module_files.h"

namespace profvet::audit {

void Indexer::Earn(const ModuleTotals& module, const Earnings& earnings) {
  if (module.counter_map == nullptr) return index.AddGap(module.path + " is gone or was rebuilt");
  const Actor& actor = *earnings.actor;
  const std::string& test = !actor.label.empty()     ? actor.label
                            : !actor.command.empty() ? actor.command
                                                     : module.path;
  Counts& counts = earned_[earnings.earner][{test, module.counter_map.get()}];
  counts = Sum(counts, earnings.counts);
}

void Indexer::Inherit(Pid parent, Pid child) {
  if (const auto found = earned_.find(parent); found != earned_.end())
    earned_[child] = found->second;
}

Result<Indexer::MappedModule*> Indexer::Load(const CounterMap& module) {
  if (const auto known = modules_.find(&module); known != modules_.end())
    return known->second.get();
  ASSIGN_OR_RETURN(coverage::CoverageMap mapping, MappingOf(module));
  if (mapping.functions.empty())
    index.AddGap("no coverage mapping can be read from " + module.path);
  Findings passed_over;
  index.AddMapped(coverage::MappedLines(coverage::Join({&mapping, 1}, {}, passed_over)));
  // NOLINTNEXTLINE(modernize-make-unique): clang 14 cannot make an aggregate that way.
  modules_[&module].reset(new MappedModule{std::move(mapping)});
  return modules_[&module].get();
}

Status Indexer::EndProcess(Pid pid) {
  const auto process = earned_.extract(pid);
  if (process.empty()) return {};
  for (const auto& [key, counts] : process.mapped()) {
    const auto& [test, module] = key;
    ASSIGN_OR_RETURN(MappedModule * mapped, Load(*module));
    index.Add(test, mapped->finder.Reached(ProfileOf(*module, counts, counts)));
  }
  return {};
}

}  // namespace profvet::audit
