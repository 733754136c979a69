#include "audit/report/sites.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "audit/ledger/wording.h"
#include "audit/report/module_files.h"
#include "base/names.h"
#include "base/rules.h"
#include "base/saturating.h"
#include "program/code_symbols.h"

namespace profvet::audit {
namespace {

// A site does without a name or a line that cannot be read.
Status OnlyShortage(const Status& status) {
  return !status.ok() && status.finding().rule == &kOutOfResources ? status : Status();
}

Status FindLines(const CounterMap& module, const std::vector<Place*>& places) {
  ASSIGN_OR_RETURN(const auto file, ReopenModule(module));
  if (file == nullptr) return {};
  ASSIGN_OR_RETURN(const program::SourceLines lines, program::SourceLines::Read(*file));
  for (Place* place : places) {
    ASSIGN_OR_RETURN(place->source, lines.At(place->call.address));
  }
  return {};
}

}  // namespace

void Site::Absorb(Site other) {
  if (std::pair(other.example.severity, other.example_counts) >
      std::pair(example.severity, example_counts)) {
    example = std::move(other.example);
    example_counts = other.example_counts;
    command = std::move(other.command);
  }
  processes.insert(other.processes.begin(), other.processes.end());
  total = SaturatingAdd(total, other.total);
  for (const auto& [module, counts] : other.lost) lost[module] = Sum(lost[module], counts);
}

std::string Site::Describe() const {
  std::string text(example.rule->name);
  if (signal != 0) absl::StrAppend(&text, " (", SignalName(signal), ")");
  if (!place) return absl::StrCat(text, " in ", module);
  if (place->source.line != 0) {
    absl::StrAppend(&text, " at ", BaseName(place->source.file), ":", place->source.line);
  }
  absl::StrAppend(&text, " in ", ShortName(place->function));
  if (place->source.line != 0) return text;
  return absl::StrCat(text, " of ",
                      place->function_file.empty() ? module : BaseName(place->function_file));
}

Result<std::vector<PlaceFinder::Code>> PlaceFinder::InstrumentedCode(const CounterMap& module) {
  std::vector<Code> code;
  ASSIGN_OR_RETURN(const coverage::CoverageMap mapping, MappingOf(module));
  absl::flat_hash_map<uint64_t, absl::string_view> file_of_name;
  for (const coverage::MappedFunction& function : mapping.functions) {
    if (function.files.empty()) continue;
    file_of_name.try_emplace(function.name_hash, mapping.files[function.files[function.main_view]]);
  }
  absl::flat_hash_map<std::string, absl::string_view> file_of_symbol;
  for (const Function& function : module.functions) {
    // The profile puts its unit before the name of a local function, and the symbol does not.
    const std::string name(module.NameOf(function).text());
    const absl::string_view file = file_of_name[function.name_ref];
    const auto entry =
        file_of_symbol.try_emplace(name.substr(name.find_last_of(":;") + 1), file).first;
    if (entry->second != file) entry->second = "";
  }

  ASSIGN_OR_RETURN(const auto file, ReopenModule(module));
  if (file == nullptr) return code;
  const Result<program::CodeSymbols> symbols = program::ReadCodeSymbols(*file, nullptr);
  RETURN_IF_ERROR(OnlyShortage(symbols.status()));
  if (!symbols.ok()) return code;
  for (const program::Symbol& symbol : symbols->list) {
    auto known = file_of_symbol.find(symbol.name);
    // The optimiser names the parts and copies of a function like "work.cold.1".
    if (known == file_of_symbol.end()) {
      known = file_of_symbol.find(symbol.name.substr(0, symbol.name.find('.')));
    }
    if (known == file_of_symbol.end()) continue;
    code.push_back({symbol.address, symbol.size, known->first, std::string(known->second)});
  }
  std::ranges::stable_sort(code, {}, &Code::address);
  return code;
}

Result<std::optional<Place>> PlaceFinder::Find(const std::vector<Call>& calls) {
  for (const Call& call : calls) {
    if (!code_.contains(call.module)) {
      ASSIGN_OR_RETURN(code_[call.module], InstrumentedCode(*call.module));
    }
    const std::vector<Code>& code = code_[call.module];
    const auto next = std::ranges::upper_bound(code, call.address, {}, &Code::address);
    if (next == code.begin() || call.address - next[-1].address >= next[-1].size) continue;
    return Place{Demangle(next[-1].symbol), next[-1].file, call};
  }
  return std::optional<Place>();
}

Status GroupByLine(std::vector<Site>& sites) {
  std::map<const CounterMap*, std::vector<Place*>> places;
  for (Site& site : sites) {
    if (site.place) places[site.place->call.module].push_back(&*site.place);
  }
  for (const auto& [module, its_places] : places) {
    RETURN_IF_ERROR(OnlyShortage(FindLines(*module, its_places)));
  }
  std::vector<Site> joined;
  std::map<std::pair<std::string, std::string>, size_t> numbers;
  for (Site& site : sites) {
    const auto [number, is_new] = numbers.try_emplace({site.key, site.Describe()}, joined.size());
    is_new ? joined.push_back(std::move(site)) : joined[number->second].Absorb(std::move(site));
  }
  sites = std::move(joined);
  return {};
}

}  // namespace profvet::audit
