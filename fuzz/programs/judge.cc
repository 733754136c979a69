#include "fuzz/programs/judge.h"

#include <algorithm>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"
#include "instr/io/read.h"
#include "os/input_file.h"
#include "xray/io/events.h"

namespace profvet::fuzz::programs {
namespace {

// By function.
struct Kept {
  std::map<std::string, uint64_t> calls;
  std::map<std::string, uint64_t> values;  // Only of functions that have a value site.
};

Status AddProfile(Bytes file, Kept& kept) {
  if (file.empty()) return {};  // Runtimes create the file long before they write it.
  ASSIGN_OR_RETURN(const instr::Profile profile, instr::ReadProfile(file));
  for (const instr::Record& record : profile.records) {
    const std::string name(record.name.text());
    kept.calls[name] += record.counters[0];
    for (const instr::ValueSite& site : record.sites[0]) {
      uint64_t& sum = kept.values[name];
      for (const instr::ValueCount& value : site) sum += value.count;
    }
  }
  return {};
}

Status AddXrayLog(const std::string& path, Kept& kept) {
  Findings findings;
  ASSIGN_OR_RETURN(const xray::Log log, xray::OpenLog(path, findings));
  xray::ForEachEvent(log, xray::EventOrder::kByThread, findings, [&](const xray::Event& event) {
    if (xray::IsEntry(event.kind)) ++kept.calls[absl::StrCat("work_0_", event.id - 1)];
  });
  const auto error = std::ranges::find(findings.list(), Severity::kError, &Finding::severity);
  return error == findings.list().end() ? Status() : *error;
}

class Comparison {
 public:
  Comparison(const Program& program, absl::string_view truth) : program_(program) {
    for (const absl::string_view line : absl::StrSplit(truth, '\n', absl::SkipEmpty())) {
      lines_.push_back(absl::StrSplit(line, '\t'));
      lines_.back().resize(6);
      if (lines_.back()[0] == "writes") fate_of_writes_ = lines_.back()[1];
    }
  }

  Result<std::vector<Difference>> Run(const std::string& folder) && {
    ASSIGN_OR_RETURN(const std::vector<std::string> files, ListFiles(folder));
    for (const std::string& path : files) {
      ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
      const Status read =
          program_.check == Check::kFdr ? AddXrayLog(path, kept_) : AddProfile(file, kept_);
      if (!read.ok()) AddUnreadable(path.substr(folder.size() + 1), read.finding());
    }
    for (const std::vector<std::string>& line : lines_) {
      if (line[0] == "count") CompareFunction(line);
      // Under the audit, those are faults of the compiler's runtime, whose counts are still owed.
      if ((line[0] == "crash" || line[0] == "hang") && program_.check != Check::kRecover) {
        Add({line[0], line[1], "Each process ends as the program says.", line[1]});
      }
    }
    return std::move(differences_);
  }

 private:
  void Add(Difference added) {
    const auto is_same = [&](const Difference& it) {
      return it.kind == added.kind && it.cause == added.cause;
    };
    if (std::ranges::none_of(differences_, is_same)) differences_.push_back(std::move(added));
  }

  std::string Circumstances() const {
    const char* files = absl::StrContains(program_.pattern, "m") ? "with %m" : "without %m";
    if (program_.check == Check::kFdr) files = "in a log";
    const char* mapped = program_.check == Check::kFdr ? " or ring" : ", with %c";
    if (program_.continuous) return absl::StrCat(files, mapped);
    return absl::StrCat(files, fate_of_writes_.empty() ? "" : ", when ", fate_of_writes_);
  }

  void AddUnreadable(const std::string& name, const Finding& why) {
    // The logger does not promise a whole log from a process that ends while it writes one.
    if (program_.check == Check::kFdr && absl::StrContains(fate_of_writes_, "ends")) return;
    has_unreadable_ = true;
    Add({"unreadable", "a file is damaged, " + Circumstances(), "Every file can be read.",
         absl::StrCat(name, ": ", why.message)});
  }

  // False if they differ.
  bool CompareSum(const std::vector<std::string>& line, bool of_values, uint64_t kept) {
    const uint64_t least = ParseDecimal(line[of_values ? 4 : 2]).value_or(0);
    const uint64_t most = ParseDecimal(line[3]).value_or(0);
    // What a damaged file has lost is part of that finding.
    if (kept <= most && (kept >= least || has_unreadable_)) return true;
    const std::string what = absl::StrCat(of_values ? "Values in " : "Calls of ", line[1], ": ");
    Add({kept > most ? "doubled" : "lost",
         absl::StrCat(of_values ? "at a value site, " : "",
                      kept > most ? line[5] : "counts are missing, " + Circumstances()),
         absl::StrCat(what, least, most > least ? absl::StrCat(" to ", most) : ""),
         absl::StrCat(what, kept)});
    return false;
  }

  void CompareFunction(const std::vector<std::string>& line) {
    const std::string& name = line[1];
    if (CompareSum(line, false, kept_.calls[name]) && kept_.values.contains(name)) {
      CompareSum(line, true, kept_.values[name]);
    }
  }

  const Program& program_;
  std::vector<std::vector<std::string>> lines_;  // player/truth.c gives the fields.
  std::string fate_of_writes_;
  Kept kept_;
  bool has_unreadable_ = false;
  std::vector<Difference> differences_;
};

}  // namespace

Result<std::vector<Difference>> Judge(const Program& program, absl::string_view truth,
                                      const std::string& folder) {
  return Comparison(program, truth).Run(folder);
}

}  // namespace profvet::fuzz::programs
