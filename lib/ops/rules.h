// Rules about how well profiles fit the programs that `check --binary` names, and indexes their
// runs.

#ifndef PROFVET_OPS_RULES_H_
#define PROFVET_OPS_RULES_H_

#include "base/finding.h"

namespace profvet::ops {

inline constexpr Rule kTooStale{
    "too-stale", Severity::kError,
    "A compiler would discard more of the profile than `check --max-stale` allows, or may.",
    "The code has changed since it was profiled, or the profile holds other programs too.",
    "Profile the current build, name every program with --binary, or raise --max-stale."};
inline constexpr Rule kStaleSamples{
    "sample-stale", Severity::kWarning,
    "Samples are under a name or checksum that the program lacks, so a compiler discards them.",
    "The code has changed since it was profiled, or the profile holds other programs too.",
    "Profile the current build. To accept some staleness, give --max-stale=PERCENT."};
inline constexpr Rule kSilentModule{
    "silent-module", Severity::kWarning,
    "A program or library wrote none of the profiles, so all its code seems never to have run. "
    "Only a note for a library, if the profile may be sparse.",
    "It was not run, its profile is not among the inputs, or its processes lost their counts.",
    "Run it and add its profile. If it did run, `profvet audit` tells where its counts went."};
inline constexpr Rule kSharedCounters{
    "shared-counters", Severity::kNote,
    "Different functions of two modules have one name and hash, so a merge adds up their counts. "
    "A warning if their numbers of counters differ.",
    "The hash covers only the shape of the control flow, so short functions such as main share it.",
    "To tell them apart, merge the profiles of each program by themselves."};
inline constexpr Rule kNotCompared{
    "not-compared", Severity::kNote, "Part of a profile could not be compared with the programs.",
    "The program's file no longer lists all of its functions.",
    "Name the linked program as it was before stripping. For sample profiles, build it with -g."};
inline constexpr Rule kIndexGap{
    "index-gap", Severity::kWarning, "A test index lacks part of its run, so tests may be missing.",
    "The audit could not follow a process, or a program had no coverage mapping.",
    "Build every program with -fcoverage-mapping, and collect again. `profvet audit` tells what it "
    "cannot observe."};

inline constexpr const Rule* kFitRules[] = {&kTooStale,       &kStaleSamples, &kSilentModule,
                                            &kSharedCounters, &kNotCompared,  &kIndexGap};

}  // namespace profvet::ops

#endif  // PROFVET_OPS_RULES_H_
