#include "coverage/load.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/cursor.h"
#include "base/rules.h"
#include "coverage/rules.h"
#include "instr/io/sections.h"
#include "os/parallel.h"

namespace profvet::coverage {
namespace {

struct NameSection {
  absl::string_view name;
  std::string stored;
};

Result<std::vector<instr::Name>> DecodeNames(absl::Span<const NameSection> sections,
                                             unsigned threads) {
  std::vector<instr::Name> names;
  for (const auto& [name, stored] : sections) {
    Cursor section(stored);
    section.SkipZeros();  // In a Windows program, a marker comes first.
    std::vector<instr::Name> more = instr::ReadNames(section, threads);
    if (!section.ok()) {
      return Finding(kBadCoverageMap, absl::StrCat(name, ": ", section.status().finding().message));
    }
    if (names.empty()) names.swap(more);
    names.insert(names.end(), more.begin(), more.end());
  }
  return names;
}

void NameFunctions(CoverageMap& map) {
  const std::vector<instr::Name>& names = map.storage.names;
  absl::flat_hash_map<uint64_t, uint32_t> by_hash;
  by_hash.reserve(names.size());
  for (uint32_t i = 0; i < names.size(); ++i) by_hash.try_emplace(names[i].ref(), i);
  for (MappedFunction& function : map.functions) {
    const auto found = by_hash.find(function.name_hash);
    if (found != by_hash.end()) function.name = names[found->second].text();
  }
}

absl::string_view UsualSpelling(absl::string_view architecture) {
  architecture = architecture.substr(0, architecture.find('-'));  // It may be a whole triple.
  if (architecture == "aarch64") return "arm64";
  if (architecture == "amd64") return "x86_64";
  if (architecture == "i486" || architecture == "i586" || architecture == "i686") return "i386";
  return architecture;
}

Status KeepArchitecture(absl::string_view wanted, program::Objects& objects) {
  std::set<std::string> present;
  for (const auto& object : objects) present.emplace(object->architecture());
  present.erase("");
  wanted = UsualSpelling(wanted);
  if (wanted.empty() ? present.size() <= 1 : present.empty()) return {};
  std::erase_if(objects, [&](const auto& object) { return object->architecture() != wanted; });
  if (!wanted.empty() && !objects.empty()) return {};
  Finding finding(kUsage, absl::StrCat("holds code for ", absl::StrJoin(present, " and "),
                                       wanted.empty() ? "" : ", not for ", wanted));
  finding.remedy = absl::StrCat("Give --arch=", *present.begin(), ".");
  return finding;
}

Status LoadFile(const std::string& path, absl::string_view architecture, const LoadOptions& options,
                std::vector<CoverageMap>& maps) {
  ASSIGN_OR_RETURN(program::ObjectSource source, program::ObjectSource::Open(path));
  ASSIGN_OR_RETURN(program::Objects objects, program::OpenObjects(std::move(source)));
  RETURN_IF_ERROR(KeepArchitecture(architecture, objects));
  for (const auto& object : objects) {
    ASSIGN_OR_RETURN(CoverageMap map, LoadMap(*object, options));
    maps.push_back(std::move(map));
  }
  return {};
}

}  // namespace

Result<CoverageMap> LoadMap(const program::ObjectFile& file, const LoadOptions& options) {
  std::vector<NameSection> sections;
  for (const format::SectionNames& role :
       {format::kNamesSection, format::kCorrelatedNamesSection}) {
    if (file.FindSection(format::kCoverageFunctionsSection) == nullptr) break;
    ASSIGN_OR_RETURN(std::string stored, JoinSections(file, role).In(file.path()));
    sections.push_back({file.NameOf(role), std::move(stored)});
  }
  // The two take about as long. Only the first uses `file`, which threads cannot share.
  Result<CoverageMap> map = CoverageMap();
  Result<std::vector<instr::Name>> names = std::vector<instr::Name>();
  ParallelFor(2, options.threads, [&](size_t piece, unsigned) {
    if (piece == 0) {
      map = ReadCoverageMap(file, options.compilation_folder);
    } else {
      names = DecodeNames(sections, std::max(options.threads, 2U) - 1);
    }
  });
  if (!map.ok() || map->functions.empty()) return map;
  ASSIGN_OR_RETURN(map->storage.names, std::move(names).In(file.path()));
  NameFunctions(*map);
  return map;
}

Result<std::vector<CoverageMap>> LoadMaps(const std::vector<std::string>& paths,
                                          const LoadOptions& options) {
  const std::vector<std::string>& architectures = options.architectures;
  if (architectures.size() > 1 && architectures.size() != paths.size()) {
    return Finding(kUsage, "give --arch once, or once for each program");
  }
  LoadOptions for_each = options;
  for_each.threads = std::max<size_t>(1, options.threads / std::max<size_t>(1, paths.size()));
  std::vector<std::vector<CoverageMap>> by_file(paths.size());
  std::vector<Status> statuses(paths.size());
  ParallelFor(paths.size(), options.threads, [&](size_t i, unsigned) {
    absl::string_view architecture;
    if (!architectures.empty()) architecture = architectures[i % architectures.size()];
    statuses[i] = LoadFile(paths[i], architecture, for_each, by_file[i]).In(paths[i]);
  });
  std::vector<CoverageMap> maps;
  for (size_t i = 0; i < paths.size(); ++i) {
    RETURN_IF_ERROR(statuses[i]);
    std::ranges::move(by_file[i], std::back_inserter(maps));
  }
  return maps;
}

}  // namespace profvet::coverage
