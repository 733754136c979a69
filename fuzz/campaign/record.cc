#include "fuzz/campaign/record.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/json_parse.h"
#include "base/lines.h"
#include "base/names.h"
#include "base/rules.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::fuzz {
namespace {

constexpr int kCampaignReportVersion = 1;

std::string Paragraph(absl::string_view title, absl::string_view text) {
  std::string lines = absl::StrCat("\n", title, ":\n");
  for (const absl::string_view line :
       absl::StrSplit(absl::StripTrailingAsciiWhitespace(text), '\n')) {
    absl::StrAppend(&lines, line.empty() ? "" : "    ", Printable(line), "\n");
  }
  return lines;
}

std::string BugReport(const Subject& subject, const Defect& defect) {
  const Reproducer& reproducer = defect.reproducer;
  std::string files;
  for (const auto& [name, content] : reproducer.files) {
    absl::StrAppend(&files, name, " (", Plural(content.size(), "byte"), ")\n");
  }
  return absl::StrCat(
      defect.kind, ": ", defect.cause, "\n", Paragraph("Program", subject.Name()),
      Paragraph("Files", files), Paragraph("Command", reproducer.command),
      Paragraph("Expected", reproducer.expected), Paragraph("Observed", reproducer.observed),
      defect.erratum.empty() ? "" : Paragraph("Known to profvet as", defect.erratum));
}

Finding BadBaseline(const std::string& path, std::string message) {
  Finding finding = FileFinding(kUsage, path, std::move(message));
  finding.remedy = "Give --baseline the findings.json of an earlier `profvet fuzz`.";
  return finding;
}

}  // namespace

absl::string_view StandingName(Standing standing) {
  return standing == Standing::kNew ? "new" : standing == Standing::kKnown ? "known" : "allowed";
}

std::string CampaignJson(const Subject& subject, const CampaignOptions& options,
                         const Campaign& campaign) {
  Json findings = Json::array();
  std::set<DefectKey> unseen = options.baseline;
  for (const DefectGroup& group : campaign.groups) {
    const Defect& defect = group.defect;
    if (group.standing != Standing::kAllowed) unseen.erase({defect.kind, defect.cause});
    Json entry = {{"kind", defect.kind},
                  {"cause", defect.cause},
                  {"standing", std::string(StandingName(group.standing))},
                  {"count", group.count},
                  {"first_run", group.first_run}};
    if (!defect.erratum.empty()) entry["erratum"] = defect.erratum;
    if (group.standing == Standing::kNew) {
      entry["folder"] = group.Id();
      entry["command"] = defect.reproducer.command;
      entry["minimised"] = group.minimised;
    }
    findings.push_back(std::move(entry));
  }
  for (const auto& [kind, cause] : unseen) {
    findings.push_back({{"kind", kind}, {"cause", cause}, {"standing", "known"}, {"count", 0}});
  }
  return JsonDocument({{"version", kCampaignReportVersion},
                       {"subject", subject.Name()},
                       {"notes", subject.Notes()},
                       {"seed", options.seed},
                       {"runs", campaign.runs},
                       {"activities", campaign.activities},
                       {"interrupted", campaign.interrupted},
                       {"findings", std::move(findings)}});
}

Result<std::set<DefectKey>> ReadBaseline(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  ASSIGN_OR_RETURN(const Bytes text, TextContent(file).In(path));
  auto [report, error] = ParseShallowJson(text);
  if (!error.empty()) return BadBaseline(path, "the baseline is not valid JSON: " + error);
  if (!report.is_object() || !report["findings"].is_array()) {
    return BadBaseline(path, "the baseline has no list \"findings\"");
  }
  if (report["version"] != kCampaignReportVersion) {
    return BadBaseline(path, "the baseline's \"version\" is not 1");
  }
  std::set<DefectKey> known;
  size_t number = 0;
  for (Json& entry : report["findings"]) {
    ++number;
    if (!entry.is_object() || !entry["kind"].is_string() || !entry["cause"].is_string()) {
      return BadBaseline(path,
                         absl::StrCat("finding ", number, " lacks a \"kind\" or a \"cause\""));
    }
    if (entry["standing"] == "allowed") continue;
    known.emplace(entry["kind"].get<std::string>(), entry["cause"].get<std::string>());
  }
  return known;
}

Status PrepareFolder(const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  errno = error.value();
  if (error) return ErrnoFinding(folder, "make a folder");
  if (access(folder.c_str(), W_OK | X_OK) != 0) return ErrnoFinding(folder, "write");
  return {};
}

Status WriteDefectFolder(const std::string& folder, const Subject& subject,
                         const DefectGroup& group) {
  const std::string target = absl::StrCat(folder, "/", group.Id());
  const std::string draft = target + ".partial";
  std::error_code ignored;
  std::filesystem::remove_all(draft, ignored);
  RETURN_IF_ERROR(PrepareFolder(draft));
  std::map<std::string, std::string> files = group.defect.reproducer.files;
  files["report.txt"] = BugReport(subject, group.defect);
  files["reproduce.sh"] = absl::StrCat("#!/bin/sh\ncd \"$(dirname \"$0\")\" || exit\n",
                                       group.defect.reproducer.command, "\n");
  for (const auto& [name, content] : files) {
    RETURN_IF_ERROR(WriteFile(absl::StrCat(draft, "/", name), content));
  }
  std::filesystem::permissions(draft + "/reproduce.sh", std::filesystem::perms::owner_exec,
                               std::filesystem::perm_options::add, ignored);
  std::filesystem::remove_all(target, ignored);
  if (std::rename(draft.c_str(), target.c_str()) != 0) return ErrnoFinding(target, "replace");
  return {};
}

}  // namespace profvet::fuzz
