// Makes the test index of a run from what each process earns.

#ifndef PROFVET_AUDIT_REPORT_INDEXER_H_
#define PROFVET_AUDIT_REPORT_INDEXER_H_

#include <map>
#include <memory>
#include <string>

#include "audit/ledger/ledger.h"
#include "coverage/line_finder.h"
#include "coverage/test_index.h"

namespace profvet::audit {

class Indexer {
 public:
  void Earn(const ModuleTotals& module, const Earnings& earnings);
  // A child is the same test as its parent. The counts of the functions that it finds itself in
  // only add up together with those from before the fork.
  void Inherit(Pid parent, Pid child);
  // Turns the process's counts into lines. Fails only for a shortage.
  Status EndProcess(Pid pid);

  coverage::TestIndexWriter index;

 private:
  struct MappedModule {
    coverage::CoverageMap mapping;
    coverage::LineFinder finder{mapping};
  };

  Result<MappedModule*> Load(const CounterMap& module);

  // By process, then by test and module.
  std::map<Pid, std::map<std::pair<std::string, const CounterMap*>, Counts>> earned_;
  std::map<const CounterMap*, std::unique_ptr<MappedModule>> modules_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_INDEXER_H_
