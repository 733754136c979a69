// Files on disk for a fuzz target. A failure ends the process.

#ifndef PROFVET_FUZZ_CAMPAIGN_TARGET_FOLDER_H_
#define PROFVET_FUZZ_CAMPAIGN_TARGET_FOLDER_H_

#include <fcntl.h>

#include <filesystem>

#include "fuzz/campaign/scratch.h"
#include "fuzz/harness/target.h"
#include "os/descriptor.h"
#include "os/write_all.h"

namespace profvet::fuzz {

inline Scratch MustMakeScratch() {
  return RequireOk(Scratch::Make({}), "the harness can make a folder");
}

// Makes the folders above the file too. Its mode is one that a new file does not usually get.
inline void MustPutFile(const std::filesystem::path& path, Bytes content) {
  std::filesystem::create_directories(path.parent_path());
  const Descriptor fd(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0640));
  Require(WriteAll(fd.get(), content), "the harness can write a file");
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_CAMPAIGN_TARGET_FOLDER_H_
