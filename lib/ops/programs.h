// The instrumented functions of the programs that --binary names, and of their libraries.

#ifndef PROFVET_OPS_PROGRAMS_H_
#define PROFVET_OPS_PROGRAMS_H_

#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "absl/types/span.h"
#include "coverage/mapping.h"
#include "instr/salvage/survey.h"

namespace profvet::ops {

struct ProgramFunction {
  // Whether a record of this name is for this code. No counters stand for any number.
  bool Takes(uint64_t record_hash, size_t record_counters) const {
    return hash == record_hash &&
           (counters == 0 || record_counters == 0 || counters == record_counters);
  }
  auto key() const { return std::tuple(name_ref, hash, module, counters); }

  uint64_t name_ref = 0;
  uint64_t hash = 0;
  uint32_t module = 0;
  uint32_t counters = 0;
  const coverage::MappedFunction* mapped = nullptr;
};

// These lists are sorted by key(), and have no key twice.
using ProgramFunctions = std::vector<ProgramFunction>;

ProgramFunctions FunctionsOf(const check::ExaminedLayout& layout, uint32_t module = 0);
absl::Span<const ProgramFunction> WithName(const ProgramFunctions& functions, uint64_t name_ref);

struct ProgramModule {
  absl::string_view NameOf(uint64_t name_ref) const;
  // Whether its build ID is one of these.
  bool IsAmong(const std::vector<std::string>& binary_ids) const;

  const program::Module* file = nullptr;
  bool named = false;  // By the user, and not merely needed by a program.
  bool stripped = false;
  coverage::CoverageMap map;
  ProgramFunctions functions;  // Empty if the file does not tell.
  // The names come from the first of these, or else from the second.
  std::shared_ptr<const check::ExaminedLayout> layout;
  check::NameMap names;
};

// Views the survey's modules.
struct Programs {
  static Result<Programs> Load(const salvage::Survey& survey,
                               const std::vector<std::string>& binaries, unsigned threads);

  std::vector<std::string> Paths() const;
  // How many of these build IDs belong to no module.
  size_t CountForeign(const std::vector<std::string>& binary_ids) const;

  std::vector<ProgramModule> modules;
  ProgramFunctions functions;  // Those of all modules.
  bool all_known = true;       // Whether each module is linked, and tells its functions.
};

}  // namespace profvet::ops

#endif  // PROFVET_OPS_PROGRAMS_H_
