// What the byte map of an instrumentation profile must say, beyond covering the file.

#ifndef PROFVET_FUZZ_SCENES_MAP_LAWS_H_
#define PROFVET_FUZZ_SCENES_MAP_LAWS_H_

#include "fuzz/scenes/program.h"

namespace profvet::fuzz {

// Of any bytes: each number is the one in the file, entries lie in their parents, those that hold a
// finding are marked, and a shallow map is the deep one without its unmarked depths.
void RequireHonestMap(Bytes file);

// Of a healthy program: at any depth, the whole map equals a plain model, and so does that of one
// function, of a cut raw file, and of a raw file with its binary.
void RequireMapOf(const Program& program, Random& random);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SCENES_MAP_LAWS_H_
