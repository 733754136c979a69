// Random sample profiles. They draw on few functions and locations, so that keys often meet.

#ifndef PROFVET_FUZZ_SAMPLE_GENERATOR_H_
#define PROFVET_FUZZ_SAMPLE_GENERATOR_H_

#include <string>

#include "fuzz/harness/random.h"
#include "sample/io/profile.h"
#include "sample/io/writer.h"

namespace profvet::fuzz {

// With all of `oddities` off, a profile has nothing that LLVM 22 gets wrong, and its names sort as
// their GUIDs do.
struct SampleShape {
  bool contexts = false;
  bool probes = false;
  bool attributes = false;
  bool vtables = false;
  size_t most_records = 8;

  struct {
    bool names = false;      // With spaces, colons, digits and suffixes.
    bool nameless = false;   // GUIDs alone, which collide in LLVM's keys.
    bool huge = false;       // Counts and locations near their limits.
    bool checksums = false;  // One function has several.
    bool recursion = false;  // A function is in one context twice.
    bool anywhere = false;   // Inlinees in contexts; vtables with or without a line.
  } oddities;
};

// A name that starts with `prefix`, and whose GUID starts with that hex digit.
std::string NameWithGuidDigit(absl::string_view prefix, uint64_t digit);
// The ten plain names, which sort as their GUIDs do.
const std::vector<std::string>& NamesInGuidOrder();

// An input for Random::Replaying that is long enough for a large profile.
inline constexpr size_t kMostChoices = 4096;
std::string ManyChoices(Random& random);

SampleShape PlainSampleShape(Random& random);
SampleShape AnySampleShape(Random& random);

sample::Profile GenerateSampleProfile(Random& random, const SampleShape& shape);

// Options under which a profile of this kind can be written.
sample::WriteOptions GenerateWriteOptions(Random& random, const sample::Traits& traits);

// Text with the same content, in spellings and an order that no writer chooses.
std::string ScrambledText(const sample::Profile& profile, Random& random);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SAMPLE_GENERATOR_H_
