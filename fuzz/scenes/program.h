// A generated program, and the healthy profiles that its runs write.

#ifndef PROFVET_FUZZ_SCENES_PROGRAM_H_
#define PROFVET_FUZZ_SCENES_PROGRAM_H_

#include <string>

#include "fuzz/generate/encode.h"

namespace profvet::fuzz {

// A healthy program: four or more functions of distinct names, and at most one build ID.
struct Program {
  Dialect dialect;
  instr::Profile profile;
  uint64_t layout_seed = 0;

  static Program Generate(Random& random, Dialect dialect, bool with_values = true);
  // Draws small new counts, not all of them zero.
  void RunAgain(Random& random);
  // A file in which `check` must find nothing. Raw files of one program get the same layout.
  std::string File(uint32_t load_address = 0) const;
};

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SCENES_PROGRAM_H_
