// profvet explain: maps each byte of a file to its field.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/names.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "debugtools/reports.h"
#include "debugtools/terminal.h"
#include "ops/family.h"

namespace profvet::explain_command {
namespace {

constexpr Option kFunctionOption{"function", "NAME",
                                 "Only this function: name, demangled name or hash"};
constexpr Option kOffsetOption{"offset", "N", "Only the fields that hold this byte"};
constexpr Option kDepthOption{"depth", "N",
                              "0: sections; 1 (default): also headers; 2 and up: their content"};
constexpr Option kAllOption{"all", "", "Every field"};

std::string MapLine(const MapEntry& entry) {
  std::string text = absl::StrCat(std::string(2 * entry.depth, ' '), entry.field);
  if (!entry.value.empty()) absl::StrAppend(&text, " = ", entry.value);
  if (!entry.note.empty()) absl::StrAppend(&text, "  (", entry.note, ")");
  return absl::StrFormat("%10d %9d %s %s\n", entry.extent.offset, entry.extent.size,
                         entry.damaged ? "!!" : "  ", Printable(text));
}

Json MapEntryJson(const MapEntry& entry) {
  return {{"offset", entry.extent.offset}, {"size", entry.extent.size}, {"depth", entry.depth},
          {"field", entry.field},          {"value", entry.value},      {"note", entry.note},
          {"damaged", entry.damaged}};
}

Result<Findings> MapFile(const ops::ExplainRequest& request, MapSink sink) {
  const Result<const ops::Family*> family = ops::FamilyOf(request.path);
  Findings found;
  if (family.ok()) {
    RETURN_IF_ERROR((*family)->explain(request, sink, found));
  } else if (family.finding().rule == &kEmptyFile) {
    found.Add(family.finding());
  } else {
    return family.status();
  }
  Findings named;
  for (const Finding& finding : found.list()) named.Add(Status(finding).In(request.path).finding());
  return named;
}

Result<std::string> ReadersOf(const std::string& path) {
  const Result<const ops::Family*> family = ops::FamilyOf(path);
  if (!family.ok() || (*family)->readers == nullptr) return std::string();
  return (*family)->readers(path);
}

Result<int> RunExplain(const Arguments& arguments) {
  if (arguments.Paths().size() != 1) return Finding(kUsage, "explain takes one file");
  ops::ExplainRequest request{.path = arguments.Paths()[0],
                              .binaries = arguments.Values(kBinaryOption)};
  if (const auto function = arguments.Value(kFunctionOption)) request.function.emplace(*function);
  constexpr int kDeepest = 99;
  const bool deep = arguments.Flag(kAllOption) || request.function || arguments.Has(kOffsetOption);
  ASSIGN_OR_RETURN(request.depth, arguments.Number(kDepthOption, deep ? kDeepest : 1, kDeepest));
  ASSIGN_OR_RETURN(const uint64_t offset, arguments.Number(kOffsetOption, 0));
  const bool one_byte = arguments.Has(kOffsetOption);

  const bool json = arguments.Flag(kJsonOption);
  JsonListPrinter list("map");
  uint64_t shown = 0;
  const auto show = [&](const MapEntry& entry) {
    if (entry.depth > request.depth && !entry.damaged) return;
    if (one_byte && offset - entry.extent.offset >= entry.extent.size) return;
    if (shown++ == 0 && !json) Print("    offset      size    field\n");
    json ? list.Add(MapEntryJson(entry)) : Print(MapLine(entry));
  };
  ASSIGN_OR_RETURN(const Findings findings, MapFile(request, show));
  if (shown == 0 && (request.function || one_byte)) {
    PrintFindings(findings.list());
    Finding nothing(kUsage, request.function ? "no function matches " + request.function->text()
                                             : absl::StrCat("there is no byte ", offset));
    nothing.remedy = "`profvet explain --depth=2` shows what the file holds.";
    return Status(nothing).In(request.path);
  }

  ASSIGN_OR_RETURN(const std::string readers, ReadersOf(request.path));
  if (json) {
    list.Finish({{"file", request.path}, {"read_by", readers}, {"findings", ToJson(findings)}});
  } else {
    if (!readers.empty() && !request.function && !one_byte) Print("read by: " + readers + "\n");
    PrintFindings(findings.list(), stdout);
  }
  return findings.Count(Severity::kError) > 0 ? kExitFindings : kExitClean;
}

const Registration kExplainCommand({
    .name = "explain",
    .usage = "[options] FILE",
    .summary = "Map each byte of a file to its field, through any damage",
    .details = R"(Damaged fields are marked with !! and are shown at any depth.

Examples:
  profvet explain default.profraw
  profvet explain --function parse_header default.profraw
  profvet explain --offset 4104 default.profraw
)",
    .options = {kFunctionOption, kOffsetOption, kDepthOption, kAllOption, kBinaryOption,
                kJsonOption},
    .run = RunExplain,
});

}  // namespace
}  // namespace profvet::explain_command
