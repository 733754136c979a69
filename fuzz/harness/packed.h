// Building binary inputs from fields.

#ifndef PROFVET_FUZZ_HARNESS_PACKED_H_
#define PROFVET_FUZZ_HARNESS_PACKED_H_

#include <string>

namespace profvet::fuzz {

// The values' bytes as they lie in memory, with nothing between them.
template <typename... Values>
std::string Packed(const Values&... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_PACKED_H_
