#include "fuzz/generate/outcome.h"

#include "base/md5.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz {

void RequireSoundOutcome(Bytes file, const Result<instr::Profile>& outcome) {
  if (!outcome.ok()) {
    const Finding& finding = outcome.finding();
    if (finding.message.empty() || (!file.empty() && finding.offset.value_or(-1) > file.size())) {
      Violated("a refusal says what is wrong, at a byte of the file", Describe(finding));
    }
    return;
  }
  Require((outcome->flags & ~format::kKnownFlags) == 0, "unknown flags are dropped");
  for (const instr::Record& record : outcome->records) {
    Require(!record.counters.empty(), "a record has counters");
    Require(record.name.ref() == Md5Hash(record.name.text()), "a name's ref is its hash");
  }
  for (const std::string& id : outcome->binary_ids) Require(!id.empty(), "a binary ID has bytes");
}

}  // namespace profvet::fuzz
