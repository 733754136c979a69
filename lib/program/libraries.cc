#include "program/libraries.h"

#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "program/library_search.h"
#include "program/rules.h"

namespace profvet::program {
namespace {

class ModuleList {
 public:
  // Gives whether the file is instrumented.
  Result<bool> Add(const ObjectFile& file) {
    if (file.FindSection(format::kCountersSection) == nullptr) return false;
    const Section* records = file.FindSection(format::kRecordsSection);
    if (records != nullptr && records->size != 0 && !records->stored) {
      return OnlyDebugInfo(file.path(), "function records");
    }
    std::error_code error;
    const std::string real_path = std::filesystem::canonical(file.path(), error);
    if (!paths_.insert(error ? file.path() : real_path).second) return true;
    ASSIGN_OR_RETURN(std::optional<Module> module, Module::Read(file));
    modules_.push_back(*std::move(module));
    return true;
  }

  std::vector<Module> Take() { return std::move(modules_); }

 private:
  std::vector<Module> modules_;
  absl::flat_hash_set<std::string> paths_;
};

Status AddProgram(const std::string& path, ModuleList& modules) {
  ASSIGN_OR_RETURN(std::unique_ptr<ObjectFile> file, OpenObject(path));
  if (file->sections().empty()) {
    Finding finding = BadBinary(path, "has no section headers, so its counters cannot be found");
    finding.cause = "It was packed, or stripped with sstrip or --strip-sections.";
    finding.remedy = "Name the program as it was linked.";
    return finding;
  }
  ASSIGN_OR_RETURN(LibrarySearch libraries, LibrarySearch::Start(*file));
  bool any_instrumented = false;
  while (file != nullptr) {
    ASSIGN_OR_RETURN(const bool instrumented, modules.Add(*file));
    any_instrumented |= instrumented;
    file.reset();  // This frees a descriptor for the next file.
    ASSIGN_OR_RETURN(file, libraries.Next());
  }
  if (any_instrumented) return {};
  Finding finding = BadBinary(path, "has no profile counters, and neither have its libraries");
  finding.cause =
      "It was built without -fprofile-instr-generate, -fprofile-generate or -Cinstrument-coverage.";
  finding.remedy = "Name the instrumented build.";
  return finding;
}

}  // namespace

Result<std::vector<Module>> LoadModules(const std::vector<std::string>& paths) {
  ModuleList modules;
  for (const std::string& path : paths) RETURN_IF_ERROR(AddProgram(path, modules));
  return modules.Take();
}

}  // namespace profvet::program
