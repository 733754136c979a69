#include "ops/family.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "ops/instrumentation.h"
#include "ops/sample_profiles.h"
#include "ops/xray_logs.h"
#include "os/input_file.h"

namespace profvet::ops {

Result<std::string> ReadHead(const std::string& path) {
  ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(path));
  std::string head(std::min<uint64_t>(file.size(), kSniffedBytes), '\0');
  RETURN_IF_ERROR(file.ReadAt(0, head.data(), head.size()));
  return head;
}

const Family* Sniff(absl::string_view path, Bytes head) {
  const Family* surest = nullptr;
  Likeness best = Likeness::kNone;
  // Of two that are equally sure, the earlier wins.
  for (const Family* family : {&kXrayFamily, &kInstrFamily, &kSampleFamily}) {
    const Likeness likeness = family->sniff(path, head);
    if (likeness <= best) continue;
    best = likeness;
    surest = family;
  }
  return surest;
}

Result<const Family*> FamilyOf(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string head, ReadHead(path));
  if (const Family* family = Sniff(path, head)) return family;
  if (head.empty()) return Status(Finding(kEmptyFile, "the file is empty")).In(path);
  Finding unknown(kUnknownFormat, "is neither a profile nor a trace", 0);
  unknown.remedy = "Leave the file out. If it is a damaged raw profile, name it *.profraw.";
  return Status(unknown).In(path);
}

Result<SortedFiles> SortByFamily(const std::vector<std::string>& paths) {
  SortedFiles sorted;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(std::vector<std::string> files, ListFiles(path, &sorted.warnings));
    for (std::string& file : files) {
      if (!seen.insert(file).second) continue;
      const Result<const Family*> family = FamilyOf(file);
      if (!family.ok()) {
        if (family.finding().rule == &kOutOfResources) return family.status();
        sorted.unclaimed.push_back(family.finding());
        continue;
      }
      auto group = std::ranges::find(sorted.groups, *family, &SortedFiles::Group::family);
      if (group == sorted.groups.end()) group = sorted.groups.insert(group, {*family});
      group->paths.push_back(std::move(file));
    }
  }
  for (Finding warning : sorted.warnings.list()) {
    warning.severity = Severity::kError;
    if (warning.rule == &kUnreadableFolder) return warning;
  }
  sorted.total = seen.size();
  if (sorted.total > 0) return sorted;
  return Finding(kUsage,
                 paths.empty() ? "no input files" : "no input files: the folders are empty");
}

Result<SortedFiles::Group> OnlyGroup(const SortedFiles& files) {
  if (files.groups.empty()) {
    Finding finding = files.unclaimed.front();
    finding.severity = Severity::kError;
    return finding;
  }
  if (files.groups.size() == 1) return files.groups.front();
  const auto example = [&](size_t i) {
    return absl::StrCat(files.groups[i].family->name, " (", files.groups[i].paths.front(), ")");
  };
  Finding mixed(kUsage, absl::StrCat("the inputs mix ", example(0), " with ", example(1)));
  mixed.remedy = "Give files of one kind.";
  return mixed;
}

Finding DoesNotApply(absl::string_view command, const Family& family) {
  Finding finding(kUnsupported, absl::StrCat(command, " does not apply to ", family.name));
  finding.remedy = "`profvet --help` lists the other commands.";
  return finding;
}

}  // namespace profvet::ops
