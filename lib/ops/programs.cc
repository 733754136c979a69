#include "ops/programs.h"

#include <algorithm>

#include "base/cursor.h"
#include "coverage/load.h"
#include "instr/correlate/program.h"
#include "program/libraries.h"

namespace profvet::ops {
namespace {

void SortWithoutRepeats(ProgramFunctions& functions) {
  std::ranges::sort(functions, {}, &ProgramFunction::key);
  const auto repeats = std::ranges::unique(functions, {}, &ProgramFunction::key);
  functions.erase(repeats.begin(), repeats.end());
}

// A module that was built for correlation keeps its records where no process loads them.
void AddCorrelatedFunctions(uint32_t index, ProgramModule& module) {
  const program::Module& file = *module.file;
  if (!file.record_bytes.empty() || !format::IsKnownRawVersion(file.raw_version())) return;
  const Result<correlate::Program> correlated = correlate::Program::FromEither(file.path);
  if (!correlated.ok()) return;
  for (const program::FunctionRecord& record : correlated->Functions(file.raw_version())) {
    module.functions.push_back({record.name_ref, record.hash, index});
  }
  Cursor names(correlated->names);
  module.names = check::RescueNames(names);
}

// An unlinked object has records, but writes no profile whose layout they would fit.
void AddRecordedFunctions(uint32_t index, ProgramModule& module) {
  const auto records = module.file->Functions();
  if (!records || records->empty()) return;
  for (const program::FunctionRecord& record : *records) {
    module.functions.push_back({record.name_ref, record.hash, index});
  }
  Cursor names(module.file->name_bytes);
  module.names = check::RescueNames(names);
}

// Where the records cannot be found, the mapping has the same hashes.
void AddMappedFunctions(uint32_t index, ProgramModule& module) {
  for (const coverage::MappedFunction& function : module.map.functions) {
    if (function.IsPlaceholder()) continue;
    module.functions.push_back({function.name_hash, function.hash, index});
    module.names.try_emplace(function.name_hash, function.name);
  }
}

void FindFunctions(const salvage::Survey& survey, uint32_t index, ProgramModule& module) {
  module.layout = survey.LayoutOf(*module.file, module.file->version_word);
  if (module.layout != nullptr) module.functions = FunctionsOf(*module.layout, index);
  if (module.functions.empty()) {
    module.layout = nullptr;
    AddRecordedFunctions(index, module);
    AddCorrelatedFunctions(index, module);
    if (module.functions.empty()) AddMappedFunctions(index, module);
    SortWithoutRepeats(module.functions);
  }
  for (const coverage::MappedFunction& mapped : module.map.functions) {
    const auto key = std::tuple(mapped.name_hash, mapped.hash, index, uint32_t{0});
    const auto function =
        std::ranges::lower_bound(module.functions, key, {}, &ProgramFunction::key);
    if (function != module.functions.end() && function->name_ref == mapped.name_hash &&
        function->hash == mapped.hash && !mapped.IsPlaceholder() && !mapped.regions.empty()) {
      function->mapped = &mapped;
    }
  }
}

}  // namespace

ProgramFunctions FunctionsOf(const check::ExaminedLayout& layout, uint32_t module) {
  ProgramFunctions functions;
  functions.reserve(layout.name_refs.size());
  for (size_t i = 0; i < layout.name_refs.size(); ++i) {
    const instr::RawFunction& function = layout.table.functions[i];
    functions.push_back({layout.name_refs[i], function.hash, module, function.num_counters});
  }
  SortWithoutRepeats(functions);
  return functions;
}

absl::Span<const ProgramFunction> WithName(const ProgramFunctions& functions, uint64_t name_ref) {
  const auto range = std::ranges::equal_range(functions, name_ref, {}, &ProgramFunction::name_ref);
  return absl::MakeSpan(functions).subspan(range.begin() - functions.begin(), range.size());
}

absl::string_view ProgramModule::NameOf(uint64_t name_ref) const {
  return check::NameIn(layout != nullptr ? layout->Names() : names, name_ref);
}

bool ProgramModule::IsAmong(const std::vector<std::string>& binary_ids) const {
  return std::ranges::find(binary_ids, file->build_id) != binary_ids.end();
}

Result<Programs> Programs::Load(const salvage::Survey& survey,
                                const std::vector<std::string>& binaries, unsigned threads) {
  Programs programs;
  programs.modules.reserve(survey.modules().size());
  const auto add = [&](const program::Module& file, const program::ObjectFile& object) -> Status {
    ProgramModule& module = programs.modules.emplace_back();
    module.file = &file;
    module.named = std::ranges::count(binaries, file.path) > 0;
    ASSIGN_OR_RETURN(const program::Symbol* runtime, object.FindSymbol("__llvm_profile_runtime"));
    module.stripped = runtime == nullptr;
    ASSIGN_OR_RETURN(module.map, coverage::LoadMap(object, {.threads = threads}));
    FindFunctions(survey, programs.modules.size() - 1, module);
    programs.all_known &= file.linked && !module.functions.empty();
    programs.functions.insert(programs.functions.end(), module.functions.begin(),
                              module.functions.end());
    return {};
  };
  RETURN_IF_ERROR(program::ForEachModuleFile(survey.modules(), add));
  if (programs.modules.size() > 1) SortWithoutRepeats(programs.functions);
  return programs;
}

std::vector<std::string> Programs::Paths() const {
  std::vector<std::string> paths;
  paths.reserve(modules.size());
  for (const ProgramModule& module : modules) paths.push_back(module.file->path);
  return paths;
}

size_t Programs::CountForeign(const std::vector<std::string>& binary_ids) const {
  return std::ranges::count_if(binary_ids, [&](const std::string& id) {
    return std::ranges::none_of(modules, [&](const auto& it) { return it.file->build_id == id; });
  });
}

}  // namespace profvet::ops
