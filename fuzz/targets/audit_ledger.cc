// Property: for any process tree, the ledger finds exactly the counts that were lost or doubled,
// and blames the processes that earned the lost ones.

#include "fuzz/audit/simulation.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::audit_ledger {
namespace {

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const std::string mistake = LedgerMistake(SimulateRun(random));
  if (!mistake.empty()) Violated("the ledger tells the truth about a simulated run", mistake);
}

const Registration kTarget({
    .name = "audit_ledger",
    .covers = "lib/audit/ledger/(ledger|counts|held_counts|file_books|module_book)",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::audit_ledger
