// The file of the program in player/.

#ifndef PROFVET_FUZZ_WATCHED_PLAYER_IMAGE_H_
#define PROFVET_FUZZ_WATCHED_PLAYER_IMAGE_H_

#include "fuzz/harness/embedded.h"

extern "C" const char profvet_fuzz_player_images[];

namespace profvet::fuzz {

inline Bytes PlayerImage() { return EmbeddedFiles(profvet_fuzz_player_images)[0]; }

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_WATCHED_PLAYER_IMAGE_H_
