#include "tests/toolchain/runtime/harness.h"

#include <glob.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "instr/io/read.h"
#include "tests/support/results.h"

namespace profvet {

CountTable Plus(CountTable a, const CountTable& b) {
  for (const auto& [key, count] : b) a[key] += count;
  return a;
}

CountTable CountersOnly(CountTable table) {
  std::erase_if(table, [](const auto& entry) { return !absl::StrContains(entry.first, '#'); });
  return table;
}

std::string Shortfall(CountTable table, const CountTable& least) {
  for (const auto& [key, count] : least) {
    if (table[key] < count) return absl::StrCat(key, ": ", table[key], " < ", count);
  }
  return "";
}

std::string RuntimeTest::Prelude() const {
  // Asking starts the compiler, which would take longer than most of these scripts.
  static std::map<int, std::string> flags;
  if (!flags.contains(llvm_)) {
    flags[llvm_] = folder_.Must(absl::StrCat("profvet flags runtime --compiler clang-", llvm_));
  }
  return absl::StrCat("export CC=clang-", llvm_, " PROFDATA=llvm-profdata-", llvm_,
                      " PROGRAMS=$SOURCE/tests/toolchain/runtime/programs\n"
                      "unset LLVM_PROFILE_FILE __LLVM_PROFILE_RT_INIT_ONCE\n"
                      "RUNTIME='",
                      absl::StripAsciiWhitespace(flags[llvm_]), "'\n");
}

Outcome RuntimeTest::Run(const std::string& script) const {
  return folder_.Run(Prelude() + script);
}

std::string RuntimeTest::Must(const std::string& script) const {
  return folder_.Must(Prelude() + script);
}

void RuntimeTest::Build(const std::string& source, const std::string& flags) const {
  folder_.Write("app.c", "#include \"prelude.h\"\n" + source);
  const bool chosen = absl::StrContains(flags, "-fprofile-generate");
  Must(absl::StrCat("$CC -I $PROGRAMS -I $SOURCE/include app.c -o app ",
                    chosen ? "" : "-fprofile-instr-generate ", flags, " $RUNTIME"));
}

void RuntimeTest::BuildBoth(const std::string& source, const std::string& flags) const {
  folder_.Write("app.c", "#include \"prelude.h\"\n" + source);
  const bool chosen = absl::StrContains(flags, "-fprofile-generate");
  Must(absl::StrCat("flags='-Qunused-arguments ", chosen ? "" : "-fprofile-instr-generate ", flags,
                    R"('
      $CC -I $PROGRAMS -I $SOURCE/include $flags -c app.c
      $CC $flags app.o -o stock
      $CC $flags app.o -o app $RUNTIME)"));
}

void RuntimeTest::BuildLibrary(const std::string& source, const std::string& flags) const {
  folder_.Write("lib.c", "void lib_work(void) {}\n" + source);
  Must("$CC -fprofile-instr-generate -shared -fPIC lib.c -o lib.so " + flags + " $RUNTIME");
}

std::vector<std::string> RuntimeTest::Profiles() const {
  glob_t found;
  glob(folder_.Path("*.profraw").c_str(), 0, nullptr, &found);
  std::vector<std::string> names(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  for (std::string& name : names) name.erase(0, name.rfind('/') + 1);
  return names;
}

CountTable RuntimeTest::CountsIn(const std::string& file) const {
  CountTable table;
  const std::string bytes = folder_.Read(file);
  if (bytes.empty()) return table;
  for (const instr::Record& record : profvet::Must(instr::ReadProfile(bytes).In(file)).records) {
    for (size_t i = 0; i < record.counters.size(); ++i) {
      table[absl::StrCat(record.name.text(), "#", i)] += record.counters[i];
    }
    for (size_t kind = 0; kind < record.sites.size(); ++kind) {
      for (size_t site = 0; site < record.sites[kind].size(); ++site) {
        for (const auto& [value, count] : record.sites[kind][site]) {
          table[absl::StrCat(record.name.text(), "/", kind, "/", site, "/", value)] += count;
        }
      }
    }
  }
  std::erase_if(table, [](const auto& entry) { return entry.second == 0; });
  return table;
}

CountTable RuntimeTest::AllCounts() const {
  CountTable sum;
  for (const std::string& file : Profiles()) sum = Plus(std::move(sum), CountsIn(file));
  return sum;
}

std::string RuntimeTest::Calls(const std::string& function) const {
  return Must("$PROFDATA merge --text *.profraw -o - | awk '$0 == \"" + function +
              "\" { at = NR + 6 } NR == at { printf \"%s\", $0 }'");
}

}  // namespace profvet
