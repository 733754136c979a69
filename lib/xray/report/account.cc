#include "xray/report/account.h"

#include <algorithm>

#include "xray/report/calls.h"
#include "xray/report/durations.h"

namespace profvet::xray {
namespace {

struct Accountant final : CallVisitor {
  struct Tally {
    FunctionAccount account;
    Durations durations;
  };

  void Leave(const Call& call) override {
    if (call.unfinished || (recursive_only && !call.recursive)) return;
    if (call.index >= tallies.size()) tallies.resize(call.index + 1);
    auto& [account, durations] = tallies[call.index];
    account.function = call.function;
    account.sum = SaturatingAdd(account.sum, call.ticks);
    account.self = SaturatingAdd(account.self, call.self_ticks);
    durations.Add(call.ticks);
  }

  bool recursive_only = false;
  std::vector<Tally> tallies;
};

}  // namespace

std::vector<FunctionAccount> Account(const Log& log, Findings& findings, CallFilter filter) {
  Accountant accountant;
  accountant.recursive_only = filter == CallFilter::kRecursiveOnly;
  CallWalker(log, findings).Walk(accountant);
  std::vector<FunctionAccount> accounts;
  for (auto& [account, durations] : accountant.tallies) {
    const uint64_t count = durations.count();
    if (count == 0) continue;
    account.count = count;
    account.min = durations.At(0);
    account.median = durations.At(count / 2);
    account.p90 = durations.At(count * 9 / 10);
    account.p99 = durations.At(count * 99 / 100);
    account.max = durations.At(count - 1);
    accounts.push_back(account);
  }
  std::ranges::sort(accounts, {}, &FunctionAccount::function);
  return accounts;
}

}  // namespace profvet::xray
