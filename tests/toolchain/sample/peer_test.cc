// LLVM's own test inputs, where they lie beside the project.

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "tests/support/peer_profiles.h"
#include "tests/toolchain/sample/llvm_tools.h"

namespace profvet {
namespace {

TEST_F(SampleAgainstLlvm, EveryPeerProfileHasTheSameContentInEachEncoding) {
  if (!HasPeerProfiles()) GTEST_SKIP() << kNoPeerProfiles;
  const std::string readable = Must(R"(
      find "$SOURCE"/../shared/peer-profiles/ -type f -exec md5sum {} + | sort | uniq -w 32 |
        while read -r _ file; do
          if llvm-profdata-22 show --sample "$file" &>/dev/null; then echo "$file"; fi
        done)");
  const std::vector<std::string> files = absl::StrSplit(readable, '\n', absl::SkipEmpty());
  ASSERT_GE(files.size(), 25U);
  for (const std::string& file : files) {
    const std::string text = Llvm("merge --sample --text " + file);
    EXPECT_EQ(Ours("merge --sample --text " + file), text) << file;
    ExpectSame("show --sample " + file);
    ExpectSameBothWays(file, "--use-md5 --compress-all-sections");
    ExpectSameBothWays(file, "--extbinary");
    // Raw binary holds neither contexts nor probes.
    if (absl::StartsWith(text, "[") || absl::StrContains(text, "!CFGChecksum")) continue;
    ExpectSameBothWays(file, "--binary");
  }
}

}  // namespace
}  // namespace profvet
