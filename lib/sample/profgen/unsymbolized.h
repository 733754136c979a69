// The counters as text, which llvm-profgen calls an unsymbolized profile. Without contexts, there
// is one block, with no key and no indent.
//
//   [main:3 @ foo]     The key. With probes it lists calls: [0x2f1 @ 0x1c4]
//     1                How many ranges follow.
//     160-17a:20
//     1                How many branches follow.
//     17a->2f6:20

#ifndef PROFVET_SAMPLE_PROFGEN_UNSYMBOLIZED_H_
#define PROFVET_SAMPLE_PROFGEN_UNSYMBOLIZED_H_

#include <cstdint>
#include <string>

#include "base/bytes.h"
#include "base/status.h"
#include "sample/profgen/counters.h"

namespace profvet::sample::profgen {

// Addresses are written less `base`. The counters must be settled.
std::string WriteUnsymbolized(const Counters& counters, uint64_t base, const Names& names);

// Fails if the keys are not of the kind that `probes` calls for. The result is settled.
Result<Counters> ReadUnsymbolized(Bytes file, uint64_t base, bool probes, Names& names);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_UNSYMBOLIZED_H_
