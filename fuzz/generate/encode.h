// Encoders that share no code with profvet's writers, and that choose legal arrangements which
// those never do: padding, shuffled sections, split and mixed name chunks, odd hash tables.

#ifndef PROFVET_FUZZ_GENERATE_ENCODE_H_
#define PROFVET_FUZZ_GENERATE_ENCODE_H_

#include <string>

#include "fuzz/generate/model.h"

namespace profvet::fuzz {

// The dialect must be able to hold the profile. `seed` decides every choice, so runs of one module
// that are given the same seed get the same layout. `load_address` is for raw files.
std::string Encode(const instr::Profile& profile, const Dialect& dialect, uint64_t seed,
                   uint32_t load_address = 0);

// A profile and a file that holds it.
struct Specimen {
  instr::Profile profile;
  std::string file;
};

// A raw one may be several profiles in a row.
Specimen GenerateSpecimen(Random& random, const Dialect& dialect);

// The parts of Encode.
std::string EncodeRaw(const instr::Profile& profile, const Dialect& dialect, Random& choices,
                      uint32_t load_address);
std::string EncodeIndexed(const instr::Profile& profile, uint32_t version, Random& choices);
std::string EncodeText(const instr::Profile& profile, Random& choices);
std::string EncodeNameChunks(std::vector<instr::Name> names, Random& choices);
void EncodeIds(const std::vector<std::string>& ids, ByteWriter& out, bool padded = true);
void EncodeValueBlock(const instr::Record& record, Random& choices, ByteWriter& out);
// The kinds for which the record has sites, in any order.
std::vector<uint32_t> ShuffledKinds(const instr::Record& record, Random& choices);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_GENERATE_ENCODE_H_
