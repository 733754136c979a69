// profvet annotate: turns the findings of JSON reports into GitHub's annotations, or into SARIF.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/json_parse.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/rule_tables.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::annotate_command {
namespace {

constexpr Option kFormatOption{"format", "FORMAT", "`github` (default) or `sarif`"};

struct Annotation {
  std::string rule;
  std::string severity;
  std::string text;  // Printable, but for its line breaks.
  std::string file;
  uint64_t line = 0;  // 0 if it is not known.
  std::optional<uint64_t> offset;
};

std::string TextField(const Json& object, const char* key) {
  const auto field = object.find(key);
  return field != object.end() && field->is_string() ? field->get<std::string>() : "";
}

std::optional<uint64_t> NumberField(const Json& object, const char* key) {
  const auto field = object.find(key);
  if (field == object.end() || !field->is_number_unsigned()) return std::nullopt;
  return field->get<uint64_t>();
}

// GitHub knows a file by its path from the top of the checkout.
std::string FromTopOfCheckout(const std::string& file) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path here = fs::current_path(error);
  const char* workspace = getenv("GITHUB_WORKSPACE");
  const fs::path whole = (here / file).lexically_normal();
  const fs::path relative = whole.lexically_relative(workspace != nullptr ? workspace : here);
  return relative.empty() || *relative.begin() == ".." ? whole : relative;
}

Finding NotAReport(const std::string& path, absl::string_view why) {
  Finding finding(kUnknownFormat, absl::StrCat("not a report of profvet's: ", why));
  finding.file = path;
  finding.cause = "The command that should have written it failed, or was not asked for JSON.";
  finding.remedy =
      "Give the output of `check --json` or `audit --json`, or the --report of `merge` or "
      "`collect`.";
  return finding;
}

Result<Json> ReadReport(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  Json report = ParseShallowJson(text, {"processes", "files", "inputs"}).value;
  if (!report.is_object()) return NotAReport(path, "it is not one whole JSON object");
  if (NumberField(report, "version") != 1) return NotAReport(path, "its version is not 1");
  if (!report["findings"].is_array()) return NotAReport(path, "it has no list of findings");
  return report;
}

// Returns whether the report tells of a failure.
Result<bool> AddAnnotations(const std::string& path, std::vector<Annotation>& annotations) {
  ASSIGN_OR_RETURN(Json report, ReadReport(path));
  // An audit says apart from its findings where in the source each process went wrong.
  std::map<std::pair<std::string, std::optional<uint64_t>>, const Json*> sites;
  for (const Json& site : report["sites"]) {
    if (TextField(site, "file").empty()) continue;
    sites.emplace(std::pair(TextField(site, "rule"), NumberField(site, "pid")), &site);
  }
  bool has_error = false;
  for (const Json& finding : report["findings"]) {
    Annotation& added = annotations.emplace_back(
        Annotation{TextField(finding, "rule"), TextField(finding, "severity")});
    if (added.rule.empty() ||
        (added.severity != "error" && added.severity != "warning" && added.severity != "note")) {
      return NotAReport(path, "a finding lacks its rule or its severity");
    }
    has_error |= added.severity == "error";
    const Rule rule{.name = added.rule};
    Finding described(rule, TextField(finding, "message"), NumberField(finding, "offset"));
    described.file = TextField(finding, "file");
    described.line = NumberField(finding, "line");
    described.function = TextField(finding, "function");
    added.text = Describe(described);
    for (const auto& [label, key] : {std::pair("cause", "cause"), std::pair("next", "remedy")}) {
      const std::string advice = TextField(finding, key);
      if (!advice.empty()) absl::StrAppend(&added.text, "\n", label, ": ", Printable(advice));
    }
    const auto site = sites.find({added.rule, NumberField(finding, "pid")});
    const Json& place = site != sites.end() ? *site->second : finding;
    // GitHub refuses a SARIF result that has no file, so the report stands in for one.
    const std::string file = TextField(place, "file");
    added.file = FromTopOfCheckout(file.empty() ? path : file);
    added.line = NumberField(place, "line").value_or(0);
    added.offset = NumberField(place, "offset");
  }
  return report["ok"].is_boolean() ? !report["ok"].get<bool>() : has_error;
}

std::string WorkflowCommands(const std::vector<Annotation>& annotations) {
  const auto property = [](absl::string_view value) {
    return absl::StrReplaceAll(Printable(value), {{"%", "%25"}, {":", "%3A"}, {",", "%2C"}});
  };
  std::string text;
  for (const Annotation& annotation : annotations) {
    absl::StrAppend(&text, "::", annotation.severity == "note" ? "notice" : annotation.severity,
                    " title=", property(annotation.rule), ",file=", property(annotation.file));
    if (annotation.line != 0) absl::StrAppend(&text, ",line=", annotation.line);
    absl::StrAppend(
        &text, "::", absl::StrReplaceAll(annotation.text, {{"%", "%25"}, {"\n", "%0A"}}), "\n");
  }
  return text;
}

std::string UriOf(absl::string_view path) {
  std::string uri = absl::StartsWith(path, "/") ? "file://" : "";
  for (const char c : path) {
    if (absl::ascii_isalnum(c) || absl::StrContains("/-._~", c)) {
      uri += c;
    } else {
      absl::StrAppendFormat(&uri, "%%%02X", static_cast<unsigned char>(c));
    }
  }
  return uri;
}

// In SARIF, single braces mark a placeholder.
Json SarifMessage(absl::string_view text) {
  return {{"text", absl::StrReplaceAll(text, {{"{", "{{"}, {"}", "}}"}})}};
}

std::string SarifLog(const std::vector<Annotation>& annotations) {
  Json rules = Json::array();
  Json results = Json::array();
  std::set<std::string> described;
  for (const Annotation& annotation : annotations) {
    const Rule* rule = FindRule(annotation.rule);
    if (rule != nullptr && described.insert(annotation.rule).second) {
      rules.push_back(
          {{"id", annotation.rule},
           {"shortDescription", SarifMessage(rule->meaning)},
           {"fullDescription", SarifMessage(absl::StrCat(rule->meaning, " ", rule->cause))},
           {"help", SarifMessage(rule->remedy.empty() ? rule->meaning : rule->remedy)}});
    }
    Json place = {{"artifactLocation", {{"uri", UriOf(annotation.file)}}}};
    if (annotation.line != 0) {
      place["region"]["startLine"] = annotation.line;
    } else if (annotation.offset) {
      place["region"]["byteOffset"] = *annotation.offset;
    }
    results.push_back({{"ruleId", annotation.rule},
                       {"level", annotation.severity},
                       {"message", SarifMessage(annotation.text)},
                       {"locations", Json::array({{{"physicalLocation", std::move(place)}}})}});
  }
  Json run;
  run["tool"]["driver"] = {{"name", "profvet"}, {"version", PROFVET_VERSION}, {"rules", rules}};
  run["results"] = std::move(results);
  return JsonDocument({{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                       {"version", "2.1.0"},
                       {"runs", Json::array({std::move(run)})}});
}

Result<int> RunAnnotate(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const size_t format, arguments.Choice(kFormatOption, {"github", "sarif"}));
  if (arguments.Paths().empty()) return Finding(kUsage, "no report was given");
  std::vector<Annotation> annotations;
  bool any_failed = false;
  for (const std::string& path : arguments.Paths()) {
    ASSIGN_OR_RETURN(const bool failed, AddAnnotations(path, annotations));
    any_failed |= failed;
  }
  RETURN_IF_ERROR(WriteFile(arguments.Value(kOutputOption).value_or("-"),
                            format == 0 ? WorkflowCommands(annotations) : SarifLog(annotations)));
  return any_failed ? kExitFindings : kExitClean;
}

const Registration kAnnotateCommand({
    .name = "annotate",
    .usage = "[options] FILE...",
    .summary = "Print the findings of JSON reports as GitHub annotations or SARIF",
    .details =
        R"(Each FILE is a JSON document of profvet's that has findings, or - for standard input.
Exits with 1 if a report says that it is not ok, or does not say and has an error.

Examples:
  profvet check --json profiles/ | profvet annotate -
  profvet annotate --format=sarif shard-*.json -o profvet.sarif
)",
    .options = {kFormatOption, kOutputOption},
    .run = RunAnnotate,
});

}  // namespace
}  // namespace profvet::annotate_command
