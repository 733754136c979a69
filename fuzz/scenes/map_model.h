// The whole byte map of a healthy raw or indexed profile, from a plain walk over its bytes.

#ifndef PROFVET_FUZZ_SCENES_MAP_MODEL_H_
#define PROFVET_FUZZ_SCENES_MAP_MODEL_H_

#include "base/diagnosis.h"
#include "fuzz/scenes/program.h"

namespace profvet::fuzz {

// Each entry, and the function that it belongs to, if any.
using OwnedEntries = std::vector<std::pair<MapEntry, const instr::Record*>>;

// `records_at` is the address of a raw profile's records, if its binary is known.
OwnedEntries ModelMap(Bytes file, const Program& program,
                      std::optional<uint64_t> records_at = std::nullopt);

// How the map spells a number, a function's name and a profile's flags.
std::string Hex(uint64_t number);
std::string Shown(const instr::Record& record);
std::string KindOf(uint64_t flags);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SCENES_MAP_MODEL_H_
