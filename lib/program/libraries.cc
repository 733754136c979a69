#include "program/libraries.h"

#include <filesystem>

#include "absl/container/flat_hash_set.h"
#include "base/rules.h"
#include "program/library_search.h"
#include "program/rules.h"

namespace profvet::program {
namespace {

class ModuleList {
 public:
  // Gives whether the file is instrumented.
  Result<bool> Add(const ObjectFile& file, const std::string& container, size_t member) {
    if (file.FindSection(format::kCountersSection) == nullptr) return false;
    const Section* records = file.FindSection(format::kRecordsSection);
    if (records != nullptr && records->size != 0 && !records->stored) {
      return OnlyDebugInfo(file.path(), "function records");
    }
    std::error_code error;
    const std::string real_path = std::filesystem::canonical(container, error);
    if (!places_.emplace(error ? container : real_path, member).second) return true;
    ASSIGN_OR_RETURN(std::optional<Module> module, Module::Read(file));
    module->container = container;
    module->member = member;
    modules_.push_back(*std::move(module));
    return true;
  }

  std::vector<Module> Take() { return std::move(modules_); }

 private:
  std::vector<Module> modules_;
  absl::flat_hash_set<std::pair<std::string, size_t>> places_;
};

Result<Objects> ObjectsAt(const std::string& path) {
  ASSIGN_OR_RETURN(ObjectSource source, ObjectSource::Open(path));
  return OpenObjects(std::move(source));
}

// Gives whether any of them is instrumented.
Result<bool> AddWithLibraries(std::unique_ptr<ObjectFile> file, const std::string& container,
                              size_t member, ModuleList& modules) {
  if (file->linked() && file->sections().empty()) {
    Finding finding =
        BadBinary(container, "has no section headers, so its counters cannot be found");
    finding.cause = "It was packed, or stripped with sstrip or --strip-sections.";
    finding.remedy = "Name the program as it was linked.";
    return finding;
  }
  ASSIGN_OR_RETURN(bool any_instrumented, modules.Add(*file, container, member));
  if (!file->linked()) return any_instrumented;
  ASSIGN_OR_RETURN(LibrarySearch libraries, LibrarySearch::Start(*file));
  for (;;) {
    file.reset();  // This frees a descriptor for the next file.
    ASSIGN_OR_RETURN(file, libraries.Next());
    if (file == nullptr) return any_instrumented;
    ASSIGN_OR_RETURN(const bool instrumented, modules.Add(*file, file->path(), 0));
    any_instrumented |= instrumented;
  }
}

Status AddProgram(const std::string& path, ModuleList& modules) {
  ASSIGN_OR_RETURN(Objects objects, ObjectsAt(path));
  bool any_instrumented = false;
  for (size_t i = 0; i < objects.size(); ++i) {
    ASSIGN_OR_RETURN(const bool instrumented,
                     AddWithLibraries(std::move(objects[i]), path, i, modules));
    any_instrumented |= instrumented;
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

Status ForEachModuleFile(const std::vector<Module>& modules,
                         absl::FunctionRef<Status(const Module&, const ObjectFile&)> visit) {
  Objects objects;
  const Module* previous = nullptr;
  for (const Module& module : modules) {
    if (previous == nullptr || previous->container != module.container) {
      objects.clear();
      ASSIGN_OR_RETURN(objects, ObjectsAt(module.container));
    }
    previous = &module;
    if (module.member >= objects.size() ||
        (module.linked && objects[module.member]->build_id() != module.build_id)) {
      return Status(Finding(kIoError, "changed while it was being read")).In(module.container);
    }
    RETURN_IF_ERROR(visit(module, *objects[module.member]));
  }
  return {};
}

}  // namespace profvet::program
