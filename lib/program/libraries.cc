#include "program/libraries.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "program/rules.h"

namespace profvet::program {
namespace {

using Path = std::filesystem::path;

// Where the dynamic linker would look, and then beside the program. The system's own libraries are
// hardly ever instrumented.
std::vector<std::string> FindLibraries(const ObjectFile& elf) {
  const Result<Linkage> linkage = elf.ReadLinkage();
  if (!linkage.ok()) return {};
  std::error_code error;
  const std::string origin = std::filesystem::canonical(elf.path(), error).parent_path();
  std::vector<std::string> folders =
      absl::StrSplit(absl::NullSafeStringView(getenv("LD_LIBRARY_PATH")), ':', absl::SkipEmpty());
  for (const std::string& folder : linkage->search_path) {
    folders.push_back(absl::StrReplaceAll(folder, {{"$ORIGIN", origin}, {"${ORIGIN}", origin}}));
  }
  folders.insert(folders.end(), {origin, ".", "/usr/local/lib"});
  std::vector<std::string> found;
  for (const std::string& name : linkage->needed) {
    const auto folder = std::ranges::find_if(folders, [&](const std::string& candidate) {
      return std::filesystem::is_regular_file(Path(candidate) / name, error);
    });
    if (folder != folders.end()) found.push_back((Path(*folder) / name).lexically_normal());
  }
  return found;
}

}  // namespace

Result<std::vector<Module>> LoadModules(const std::vector<std::string>& paths) {
  std::vector<Module> modules;
  std::set<Path> loaded;
  for (const std::string& named : paths) {
    bool instrumented = false;
    std::vector<std::string> pending = {named};
    std::set<Path> visited;
    for (size_t i = 0; i < pending.size(); ++i) {
      const auto elf = OpenObject(pending[i]);
      if (!elf.ok() && i == 0) return elf.status();
      std::error_code error;
      const Path identity = std::filesystem::canonical(pending[i], error);
      if (!elf.ok() || !visited.insert(identity).second) continue;
      std::ranges::move(FindLibraries(**elf), std::back_inserter(pending));
      ASSIGN_OR_RETURN(std::optional<Module> module, Module::Read(**elf));
      if (!module) continue;
      instrumented = true;
      if (loaded.insert(identity).second) modules.push_back(*std::move(module));
    }
    if (instrumented) continue;
    Finding finding(kBadBinary, "has no profile counters, and neither have its libraries");
    finding.cause =
        "It was built without -fprofile-instr-generate, -fprofile-generate or "
        "-Cinstrument-coverage.";
    finding.remedy = "Name the instrumented build.";
    return Status(finding).In(named);
  }
  return modules;
}

}  // namespace profvet::program
