// Builds programs with either runtime, and reads what they wrote.

#ifndef PROFVET_TESTS_TOOLCHAIN_RUNTIME_HARNESS_H_
#define PROFVET_TESTS_TOOLCHAIN_RUNTIME_HARNESS_H_

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

#include "tests/support/workspace.h"

namespace profvet {

// Every count that is not zero: "work#0" for a counter, "work/KIND/SITE/VALUE" for a value.
using CountTable = std::map<std::string, uint64_t>;

CountTable Plus(CountTable a, const CountTable& b);
CountTable CountersOnly(CountTable table);
// The first entry of `least` that `table` does not reach, or "".
std::string Shortfall(CountTable table, const CountTable& least);

class RuntimeTest : public testing::Test {
 protected:
  // Scripts see $CC, $PROFDATA, $RUNTIME (the link flags) and $PROGRAMS
  // (tests/toolchain/runtime/programs).
  Outcome Run(const std::string& script) const;
  std::string Must(const std::string& script) const;

  // Builds `source` as ./app, with front-end instrumentation unless `flags` say otherwise. It
  // follows the usual headers and `void work(void)`, which `run(n)` calls n times.
  void Build(const std::string& source, const std::string& flags = "") const;
  // The same, and also ./stock, with the stock runtime.
  void BuildBoth(const std::string& source, const std::string& flags = "") const;
  // Builds ./lib.so. Its function is `lib_work`.
  void BuildLibrary(const std::string& source, const std::string& flags = "") const;

  std::vector<std::string> Profiles() const;
  CountTable CountsIn(const std::string& file) const;
  // Of all *.profraw files. An empty one holds nothing; any other must be readable.
  CountTable AllCounts() const;
  // As llvm-profdata merges the *.profraw files.
  std::string Calls(const std::string& function = "work") const;

  int llvm_ = 22;
  Workspace folder_;

 private:
  std::string Prelude() const;
};

}  // namespace profvet

#endif  // PROFVET_TESTS_TOOLCHAIN_RUNTIME_HARNESS_H_
