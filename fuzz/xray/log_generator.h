// Makes valid XRay logs of every mode and version, together with what they mean.

#ifndef PROFVET_FUZZ_XRAY_LOG_GENERATOR_H_
#define PROFVET_FUZZ_XRAY_LOG_GENERATOR_H_

#include <string>
#include <vector>

#include "fuzz/harness/random.h"
#include "xray/io/events.h"

namespace profvet::fuzz {

struct GeneratedXrayLog {
  std::string bytes;
  std::vector<xray::Event> events;  // Thread by thread.
};

// FDR buffers come in any order, and calls are not always balanced. Each of up to three threads
// has at most `most_events`.
GeneratedXrayLog GenerateXrayLog(Random& random, uint64_t most_events = 40);

// Such a log, or now and then a ring file.
std::string GenerateXrayFile(Random& random);

// The ring file of a logger that was killed when it held the buffers of this version 5 log.
std::string AsRingFile(Bytes log);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_XRAY_LOG_GENERATOR_H_
