// Property: for any process tree, the ledger finds exactly the counts that were lost or doubled,
// and blames the processes that earned the lost ones. Under any options, the reports tell the same
// truth.

#include <unistd.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "fuzz/audit/reports.h"
#include "fuzz/audit/simulated_program.h"
#include "fuzz/audit/simulation.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"

namespace profvet::fuzz::audit_ledger {
namespace {

using audit::Counts;
using audit::ValueAt;

// The lines of `counts` that no file covers.
Json LostLines(const SimulatedRun& run, const Counts& counts) {
  Json lines = Json::array();
  for (const audit::Count& count : counts) {
    if (ValueAt(run.on_file, count.index) == 0) lines.push_back(count.index + 1);
  }
  return lines.empty() ? lines : Json::array({{{"file", "/src/a.c"}, {"lines", lines}}});
}

// Whether `found` has all that `part` has. Lists must be as long.
bool Includes(const Json& found, const Json& part) {
  if (!part.is_structured() || found.type() != part.type()) return found == part;
  if (part.is_array()) return std::ranges::equal(found, part, Includes);
  const auto items = part.items();
  return std::all_of(items.begin(), items.end(), [&](const auto& it) {
    return found.contains(it.key()) && Includes(found[it.key()], it.value());
  });
}

void CheckSites(const SimulatedRun& run, const std::map<std::string, Counts>& true_sites,
                const audit::AuditOptions& options, const Json& json) {
  size_t matched = 0;
  for (const Json& site : json["sites"]) {
    const std::string key = site["key"], rule = site["rule"];
    const bool doubled = absl::StartsWith(rule, "doubled");
    const bool accepted = options.baseline && options.baseline->contains(key);
    const bool softened = accepted || std::ranges::count(options.allowed, rule, &Rule::name) != 0 ||
                          (options.most_lost_lines && !options.baseline && !doubled);
    Require(site["accepted"] == accepted && (!softened || site["severity"] == "note"),
            "what is accepted or allowed is a note");
    Require(softened || !doubled || site["severity"] != "note", "a doubling is a fault");
    if (doubled || rule == "clobbered" || rule == "file-removed" || run.one_byte_counters) continue;
    if (!true_sites.contains(key)) Violated("counts were lost at each site", key);
    const Counts& lost = true_sites.at(key);
    Require(site["counts"] == audit::Total(lost) && site["files"] == LostLines(run, lost),
            "a site has its own counts and lines");
    const bool has_call = std::ranges::any_of(lost, [](auto& it) { return it.index % 2 == 0; });
    const char* severity = rule == "earned-after-exit-write" ? "warning" : "error";
    Require(softened || !has_call || site["severity"] == severity, "a lost call is a fault");
    Require(absl::StrContains(key, ":")
                ? absl::StrContains(key, ":" + site["function"].get<std::string>()) &&
                      site["file"] == "/src/a.c"
                : site["function"].is_null(),
            "a site names its function");
    ++matched;
  }
  Require(run.one_byte_counters || matched == true_sites.size(), "each loss has its site");
}

void CheckLines(const SimulatedRun& run, const audit::AuditOptions& options, const Json& json) {
  const uint64_t lost = run.earned.size() - run.on_file.size();
  Require(Includes(json["lines"], {{"lost", lost}, {"files", LostLines(run, run.earned)}}) &&
              (json["sites"].empty() ||
               Includes(json["lines"], {{"mapped", kSimulatedCounters},
                                        {"only_on_file", 0},
                                        {"covered_on_file", run.on_file.size()},
                                        {"covered_recovered", run.earned.size()}})),
          "the lost lines are those that ran and are in no file");
  const auto is_gate = [](const Json& it) { return it["rule"] == "too-many-lost-lines"; };
  Require(std::ranges::any_of(json["findings"], is_gate) ==
              (lost > options.most_lost_lines.value_or(lost)),
          "the limit fails just when more lines are lost");
}

void CheckRecovery(const SimulatedRun& run, const std::string& file) {
  const instr::Profile profile = RequireOk(instr::ReadProfile(file), "the recovery can be read");
  Require(profile.records.size() == 3, "each function is recovered");
  for (const instr::Record& record : profile.records) {
    const uint64_t function = record.hash - 100;
    Require(function < 3 && record.name.text() == SimulatedProgram().functions[function].name &&
                record.counters.size() == 2,
            "a recovered function has its name, hash and counters");
    for (const uint64_t i : {0, 1}) {
      const uint64_t earned = ValueAt(run.earned, 2 * function + i);
      Require(record.counters[i] == (run.one_byte_counters ? uint64_t{earned != 0} : earned),
              "the recovered counts are the earned ones");
    }
  }
}

void CheckIndex(const SimulatedRun& run, const std::string& file) {
  auto index = RequireOk(coverage::TestIndex::Parse(file), "the index can be read");
  std::map<std::string, std::set<uint32_t>> found;
  for (const coverage::TestIndex::Group& group : index.files["/src/a.c"]) {
    for (uint32_t test = 0; test < index.tests.size(); ++test) {
      for (uint32_t line = 1; line <= kSimulatedCounters; ++line) {
        if (!coverage::Includes(group.tests, test) || !coverage::Includes(group.lines, line))
          continue;
        found[index.tests[test]].insert(line);
      }
    }
  }
  Require(found == run.lines_of_tests && index.gaps.empty(), "each test has the lines that it ran");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  // The options are drawn first, since a long run uses up the input.
  audit::AuditOptions options{.show_healthy = random.OneIn(2), .make_index = true};
  SimulatedProgram shape;
  const auto chosen = random.OneIn(3) ? std::optional(random.Below(3)) : std::nullopt;
  if (chosen) options.functions.emplace_back(shape.functions[*chosen].name);
  std::vector<audit::Event> log;
  options.log = [&](const audit::Event& event) { log.push_back(event); };
  if (random.OneIn(4)) options.most_lost_lines = random.Below(4);
  if (random.OneIn(3))
    options.allowed = {random.Pick({&audit::kLostToExit, &audit::kDoubledByFork})};
  const uint64_t accepted = random.OneIn(3) ? random.Between(1, 255) : 0;
  const MemoryFile program;
  const SimulatedRun run = SimulateRun(random, program.path(), chosen);
  std::string mistake = LedgerMistake(run);
  if (!mistake.empty()) Violated("the ledger tells the truth about a simulated run", mistake);

  if (run.one_byte_counters) shape.flags = format::kOneByteCounters;
  const std::string bytes = shape.Write();
  Require(write(program.descriptor(), bytes.data(), bytes.size()) > 0, "the program is written");
  std::map<std::string, Counts> sites;
  std::string baseline = "profvet-baseline 1\n";
  for (const auto& [site, lost] : run.sites) {
    const std::string key = absl::StrReplaceAll(site, {{"?", audit::BaseName(program.path())}});
    if ((accepted >> sites.size() % 8 & 1) != 0) absl::StrAppend(&baseline, key, "\n");
    sites[key] = lost;
  }
  if (accepted != 0) options.baseline = RequireOk(audit::ParseBaseline(baseline), "a baseline");
  const AuditReports reports = RequireOk(ReportOn(run.events, options), "a run can be reported");
  const Json& json = reports.json;
  mistake = ReportMistake(json, reports.text, options.show_healthy);
  if (!mistake.empty()) Violated("the reports agree", mistake + "\n" + reports.text);
  const std::string head =
      ExpectedCost(json, options.show_healthy) + ExpectedTree(json, reports.result.shown);
  RequireSame(reports.text.substr(0, head.size()), head, "the text says what the JSON does");
  Require(log == run.log, "the log has each event, and the chosen counters after each write");
  CheckSites(run, sites, options, json);
  CheckLines(run, options, json);
  CheckRecovery(run, reports.recovered);
  // A one-byte counter that a process has inherited or merged does not show its own passes.
  if (run.one_byte_counters) return;
  CheckIndex(run, reports.result.index.Encode());
  Require(json["processes"].size() == run.accounts.size(), "each process has an account");
  for (const Json& process : json["processes"]) {
    const Json& truth = run.accounts.at(process["pid"]);
    if (!Includes(process, truth) || process["modules"][0]["steps"] != truth["modules"][0]["steps"])
      Violated("an account is true", process.dump() + truth.dump());
  }
}

const Registration kTarget({
    .name = "audit_ledger",
    .covers = "lib/audit/(ledger/|report/(audit|sites|lost_lines|indexer|recover|report_))",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::audit_ledger
