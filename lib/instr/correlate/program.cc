#include "instr/correlate/program.h"

#include <optional>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "instr/correlate/rules.h"
#include "instr/io/sections.h"
#include "program/debug_records.h"
#include "program/rules.h"

namespace profvet::correlate {
namespace {

Finding Lacks(const std::string& path, absl::string_view what) {
  Finding finding(kNoCorrelationData, absl::StrCat("has no ", what));
  finding.file = path;
  return finding;
}

Result<Program> WithoutRecords(const program::ObjectFile& file) {
  ASSIGN_OR_RETURN(std::optional<program::Module> module, program::Module::Read(file));
  if (!module) return Lacks(file.path(), "profile counters");
  return Program{*std::move(module)};
}

Result<Program> ProgramInSections(const program::ObjectFile& file) {
  ASSIGN_OR_RETURN(Program result, WithoutRecords(file));
  ASSIGN_OR_RETURN(result.records, file.Read(file.FindSection(format::kCorrelatedRecordsSection)));
  ASSIGN_OR_RETURN(result.names, file.Read(file.FindSection(format::kCorrelatedNamesSection)));
  if (!result.records.empty() && !result.names.empty()) return result;
  return Lacks(file.path(), absl::StrCat(file.NameOf(format::kCorrelatedRecordsSection), " or ",
                                         file.NameOf(format::kCorrelatedNamesSection)));
}

Result<Program> ProgramInDebugInfo(const program::ObjectFile& file) {
  ASSIGN_OR_RETURN(Program result, WithoutRecords(file));
  ASSIGN_OR_RETURN(const std::vector<program::DebugRecord> found, DebugRecordsOf(file, false));
  if (found.empty()) return Lacks(file.path(), "__profc_ variables in its DWARF");
  std::vector<instr::Name> names;
  for (const auto& [name, record, source] : found) {
    result.debug_records.emplace_back(record).name_ref = names.emplace_back(name).ref();
  }
  ASSIGN_OR_RETURN(result.names, instr::EncodeNames(names, false).In(file.path()));
  return result;
}

}  // namespace

Result<std::vector<program::DebugRecord>> DebugRecordsOf(const program::ObjectFile& file,
                                                         bool with_sources) {
  if (!file.linked()) return Lacks(file.path(), "addresses yet: it has not been linked");
  ASSIGN_OR_RETURN(const auto dwarf, program::DwarfFile::Read(file));
  if (dwarf == nullptr)
    return Lacks(file.path(), "DWARF, and no separate debug file of the same build");
  Result<std::vector<program::DebugRecord>> records =
      program::ReadDebugRecords(*dwarf, with_sources);
  if (records.ok() || records.finding().rule != &program::kBadBinary) return records;
  Finding finding = records.finding();
  finding.rule = &kNoCorrelationData;
  return finding;
}

Result<Program> Program::FromSections(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, program::OpenObject(path));
  return ProgramInSections(*file);
}

Result<Program> Program::FromDebugInfo(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, program::OpenObject(path));
  return ProgramInDebugInfo(*file);
}

Result<Program> Program::FromEither(const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, program::OpenObject(path));
  return InFile(*file);
}

Result<Program> Program::InFile(const program::ObjectFile& file) {
  return file.FindSection(format::kCorrelatedRecordsSection) != nullptr ? ProgramInSections(file)
                                                                        : ProgramInDebugInfo(file);
}

std::vector<program::FunctionRecord> Program::Functions(uint32_t raw_version) const {
  std::vector<program::FunctionRecord> functions =
      records.empty() ? debug_records : program::DecodeRecords(module, records, raw_version);
  // The copies of an inline function that the linker dropped point at the kept one, or nowhere.
  absl::flat_hash_set<uint64_t> seen(functions.size());
  std::erase_if(functions, [&](const program::FunctionRecord& function) {
    return !module.counters.Holds(function.counters_address) ||
           !seen.insert(function.counters_address).second;
  });
  return functions;
}

}  // namespace profvet::correlate
