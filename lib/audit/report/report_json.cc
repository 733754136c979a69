#include <fcntl.h>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "audit/ledger/wording.h"
#include "audit/report/report.h"
#include "base/json.h"
#include "os/input_file.h"

namespace profvet::audit {
namespace {

constexpr char kSpoolName[] = "the report's temporary file";

Json CounterJson(const events::Counter& counter) {
  Json json = {{"function", counter.function},
               {"hash", counter.hash},
               {"index", counter.index},
               {"address", counter.address},
               {"memory", counter.value}};
  if (counter.offset != 0) {
    json["offset"] = counter.offset;
    json["before"] = counter.value_before;
    json["after"] = counter.value_after;
  }
  return json;
}

Json StepJson(const Step& step) {
  Json json = {{"step", step.mapped ? "map" : format::NameOf(step.kind)}, {"memory", step.memory}};
  if (step.kind == EventKind::kWrite) {
    json["file"] = step.file;
    json["outcome"] = format::NameOf(step.outcome);
    json["before"] = step.before ? Json(*step.before) : Json();
    json["after"] = step.after ? Json(*step.after) : Json();
  }
  for (const events::Counter& counter : step.counters)
    json["counters"].push_back(CounterJson(counter));
  return json;
}

Json LinesByFile(const coverage::LineSet& lines) {
  Json files = Json::array();
  for (const coverage::FileLines& file : lines)
    files.push_back({{"file", file.path}, {"lines", file.lines}});
  return files;
}

Json LineCostJson(const LineCost& cost) {
  const auto measured = [&](uint64_t number) { return cost.mapped != 0 ? Json(number) : Json(); };
  return {{"lost", CountLines(cost.lost)},
          {"only_on_file", cost.only_on_file},
          {"unknown", cost.unknown},
          {"mapped", measured(cost.mapped)},
          {"covered_on_file", measured(cost.covered_on_file)},
          {"covered_recovered", measured(cost.covered_recovered)},
          {"files", LinesByFile(cost.lost)}};
}

Json SiteJson(const Site& site) {
  const Place place = site.place.value_or(Place());
  const auto known = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"key", site.key},
          {"rule", std::string(site.example.rule->name)},
          {"severity", std::string(SeverityName(site.example.severity))},
          {"accepted", site.accepted},
          {"function", known(place.function)},
          {"file", known(place.source.line != 0 ? place.source.file : place.function_file)},
          {"line", place.source.line != 0 ? Json(place.source.line) : Json()},
          {"processes", site.processes.size()},
          {"pid", site.example.pid.value_or(0)},
          {"command", site.command},
          {"counts", site.total},
          {"lost_lines", CountLines(site.lines)},
          {"files", LinesByFile(site.lines)}};
}

Json ProcessJson(const ProcessAccount& process) {
  Json modules = Json::array();
  for (const ModuleAccount& module : process.modules) {
    Json steps = Json::array();
    for (const Step& step : module.steps) steps.push_back(StepJson(step));
    modules.push_back({{"path", module.path},
                       {"inherited", module.inherited},
                       {"earned", module.earned},
                       {"steps", std::move(steps)},
                       {"steps_left_out", module.steps_left_out}});
  }
  return {{"pid", process.pid},
          {"parent", process.parent},
          {"command", process.command},
          {"parent_death_signal",
           process.death_signal != 0 ? Json(SignalName(process.death_signal)) : Json()},
          {"ending", process.ending.empty() ? Json() : Json(process.ending)},
          {"inherited_command", process.inherited_command},
          {"modules", std::move(modules)}};
}

}  // namespace

Result<JsonReport> JsonReport::Create() {
  FILE* spool = tmpfile();
  if (spool == nullptr) return ErrnoFinding(kSpoolName, "create");
  fcntl(fileno(spool), F_SETFD, FD_CLOEXEC);
  JsonReport report;
  report.spool_.reset(spool, fclose);
  return report;
}

void JsonReport::Add(const ProcessAccount& account) {
  const std::string line = JsonLine(ProcessJson(account));
  fputs(std::exchange(empty_, false) ? "\n    " : ",\n    ", spool_.get());
  fwrite(line.data(), 1, line.size() - 1, spool_.get());
}

Status JsonReport::Write(const AuditResult& result, std::optional<int> status,
                         absl::FunctionRef<Status(Bytes)> out) const {
  FILE* spool = spool_.get();
  if (ferror(spool) != 0 || fseek(spool, 0, SEEK_SET) != 0) {
    return ErrnoFinding(kSpoolName, "write");
  }
  Json binaries = Json::array();
  for (const ModuleTotals& module : result.modules) {
    binaries.push_back({{"path", module.path},
                        {"build_id", module.build_id},
                        {"earned", Total(module.earned)},
                        {"lost", Total(module.lost)},
                        {"doubled", Total(module.doubled)}});
  }
  Json collected = Json::array();
  for (const auto& [name, counts] : result.collected)
    collected.push_back({{"name", name}, {"counts", counts}});
  Json sites = Json::array();
  for (const Site& site : result.sites) sites.push_back(SiteJson(site));
  constexpr const char* kVerdicts[] = {"clean", "not-audited", "faulty"};
  const std::string head = JsonDocument({{"version", 1},
                                         {"verdict", kVerdicts[static_cast<int>(result.verdict)]},
                                         {"command_status", status ? Json(*status) : Json()},
                                         {"lines", LineCostJson(result.lines)},
                                         {"sites", std::move(sites)},
                                         {"findings", ToJson(result.findings)},
                                         {"binaries", std::move(binaries)},
                                         {"collected", std::move(collected)}});
  RETURN_IF_ERROR(out(absl::StrCat(absl::StripSuffix(head, "\n}\n"), ",\n  \"processes\": [")));
  char piece[1 << 16];
  while (feof(spool) == 0) {
    const size_t size = fread(piece, 1, sizeof piece, spool);
    if (ferror(spool) != 0) return ErrnoFinding(kSpoolName, "read");
    RETURN_IF_ERROR(out({piece, size}));
  }
  return out("\n  ]\n}\n");
}

}  // namespace profvet::audit
