// Whether a call is direct or indirect. No profile says so, but a program's pseudo-probes do.

#ifndef PROFVET_SAMPLE_CONTEXTS_CALL_KINDS_H_
#define PROFVET_SAMPLE_CONTEXTS_CALL_KINDS_H_

#include <map>
#include <string>
#include <tuple>

#include "base/status.h"
#include "sample/io/profile.h"

namespace profvet::sample {

enum class CallKind { kUnknown, kDirect, kIndirect };

class CallKinds {
 public:
  // Learns from a program or an unlinked object. One without probes adds nothing.
  Status AddFile(const std::string& path);

  // Probes of another version of the function, which has another checksum, do not count.
  CallKind At(Guid caller, uint64_t checksum, Location site) const;

 private:
  std::map<std::tuple<Guid, uint64_t, uint32_t>, CallKind> kinds_;
};

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_CONTEXTS_CALL_KINDS_H_
