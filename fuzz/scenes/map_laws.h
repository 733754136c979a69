// What the byte map of an instrumentation profile must say, beyond covering the file.

#ifndef PROFVET_FUZZ_SCENES_MAP_LAWS_H_
#define PROFVET_FUZZ_SCENES_MAP_LAWS_H_

#include "fuzz/harness/random.h"
#include "instr/io/profile.h"

namespace profvet::fuzz {

// Of any bytes: each number is the one in the file, entries lie in their parents, those that hold a
// finding are marked, and a shallow map is the deep one without its unmarked depths.
void RequireHonestMap(Bytes file);

// Of a healthy file with distinct names: the fields leave out only zeros, and the map spells out
// `content`, as does that of one function.
void RequireMapOf(Bytes file, const instr::Profile& content, Random& random);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SCENES_MAP_LAWS_H_
