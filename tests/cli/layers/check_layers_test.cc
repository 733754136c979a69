// scripts/check-layers must fail on each kind of breach. CI runs it on the real tree.

#include <gmock/gmock.h>

#include <string>

#include "tests/support/workspace.h"

namespace profvet {
namespace {

Outcome CheckLayers(const std::string& file, const std::string& header) {
  const Workspace tree;
  tree.Write(file, "#include " + header + "\n");
  return tree.Run(
      "mkdir -p include lib debugtools fuzz tests bench; \"$SOURCE/scripts/check-layers\" .");
}

TEST(CheckLayers, AllowsWhatLiesBelow) {
  EXPECT_EQ(CheckLayers("lib/instr/merge/a.cc", R"("instr/io/a.h")").status, 0);
  EXPECT_EQ(CheckLayers("fuzz/oracle/a.cc", "<llvm/ADT/a.h>").status, 0);
}

TEST(CheckLayers, NamesEachBreach) {
  for (const auto& [file, header] : std::initializer_list<std::pair<std::string, std::string>>{
           {"lib/instr/io/a.cc", R"("instr/merge/a.h")"},
           {"lib/instr/merge/a.cc", R"("instr/check/a.h")"},
           {"lib/instr/merge/a.cc", R"("instr/io/../check/a.h")"},
           {"lib/sample/io/a.cc", R"("instr/io/a.h")"},
           {"lib/runtime/core/a.h", R"("absl/types/span.h")"},
           {"lib/base/a.cc", R"("os/a.h")"},
           {"lib/collect/a.cc", R"("audit/ledger/a.h")"},
           {"lib/ops/a.cc", R"("debugtools/a.h")"},
           {"debugtools/a.cc", "<llvm/ADT/a.h>"},
           {"fuzz/targets/a.cc", R"("llvm/ADT/a.h")"},
           {"fuzz/targets/a.cc", R"("tests/support/a.h")"}}) {
    const Outcome outcome = CheckLayers(file, header);
    EXPECT_EQ(outcome.status, 1) << file << " " << header;
    EXPECT_THAT(outcome.out, ::testing::HasSubstr(file + ":1:"));
  }
  EXPECT_EQ(CheckLayers("lib/instr/new/a.cc", "<vector>").status, 1);
}

}  // namespace
}  // namespace profvet
