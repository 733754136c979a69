// The files that profvet_fuzz_embed, of embedded.cmake, has compiled in.

#ifndef PROFVET_FUZZ_HARNESS_EMBEDDED_H_
#define PROFVET_FUZZ_HARNESS_EMBEDDED_H_

#include <vector>

#include "base/bytes.h"

namespace profvet::fuzz {

inline std::vector<Bytes> EmbeddedFiles(const char* list) {
  std::vector<Bytes> files;
  for (; Load<uint32_t>(list) != 0; list += 4 + files.back().size()) {
    files.emplace_back(list + 4, Load<uint32_t>(list));
  }
  return files;
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_EMBEDDED_H_
