#include "program/function_map.h"

#include <dwarf.h>

#include <algorithm>
#include <deque>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "program/code_symbols.h"
#include "program/dwarf_unit.h"
#include "program/inline_tree.h"

namespace profvet::program {
namespace {

// Each suffix in turn is cut off, with the number after it, if it is the last one.
absl::string_view WithoutSuffixes(absl::string_view name,
                                  std::initializer_list<absl::string_view> suffixes) {
  for (const absl::string_view suffix : suffixes) {
    const size_t dot = name.rfind('.');
    if (dot == absl::string_view::npos) break;
    const absl::string_view rest = suffix.back() == '.' ? name.substr(0, dot + 1) : name;
    if (absl::EndsWith(rest, suffix)) name = rest.substr(0, rest.size() - suffix.size());
  }
  return name;
}

// Coroutine splitting, BOLT and the optimisers add these to symbols but not to the DWARF.
absl::string_view FunctionOfSymbol(absl::string_view symbol) {
  return WithoutSuffixes(symbol, {".cleanup", ".destroy", ".resume", ".cold", ".warm", ".llvm.",
                                  ".part.", ".isra.", ".constprop.", ".lto_priv."});
}

// Linkers leave the debug information of dropped code at address 0 or 1, or just above.
uint64_t LowestCodeAddress(const ObjectFile& file) {
  uint64_t lowest = UINT64_MAX;
  for (const Section& section : file.sections()) {
    if (section.executable) lowest = std::min(lowest, section.address);
  }
  return lowest;
}

template <typename Range>
const Range* RangeHolding(const std::vector<Range>& ranges, uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &Range::start);
  return after != ranges.begin() && address < after[-1].end ? &after[-1] : nullptr;
}

}  // namespace

absl::string_view CanonicalName(absl::string_view name) {
  return WithoutSuffixes(name, {".llvm.", ".part."});
}

struct FunctionMap::DebugInfo {
  struct Subprogram {
    DwarfUnit* unit;
    Dwarf_Die entry;
    std::optional<InlineTree> tree;
  };

  CodeSymbols symbols;
  std::unique_ptr<DwarfFile> dwarf;
  std::deque<DwarfUnit> units;
  std::deque<Subprogram> subprograms;
  std::vector<Subprogram*> of_range;  // Null where only a symbol gives the range.
};

class FunctionMap::Builder {
 public:
  explicit Builder(FunctionMap& map) : map_(map), debug_(*map.debug_) {}

  Status AddUnit(Dwarf_Die& root, uint64_t lowest_address) {
    ASSIGN_OR_RETURN(DwarfUnit opened, DwarfUnit::Open(*debug_.dwarf, root, lowest_address));
    DwarfUnit& unit = debug_.units.emplace_back(std::move(opened));
    return unit.entries().ForEachBelow(unit.root(), [&](Dwarf_Die& entry, int) {
      if (dwarf_tag(&entry) != DW_TAG_subprogram) return Status();
      DebugInfo::Subprogram* subprogram = nullptr;
      return unit.ForEachRange(entry, [&](uint64_t start, uint64_t end) {
        const absl::string_view name = CanonicalName(LinkageNameOf(entry));
        if (name.empty()) return;
        if (subprogram == nullptr) {
          subprogram = &debug_.subprograms.emplace_back(DebugInfo::Subprogram{&unit, entry});
        }
        found_.push_back({start, end, name, subprogram});
      });
    });
  }

  // Of ranges with one start, the first that was found stays.
  void Sort() {
    std::ranges::stable_sort(found_, {}, &FoundRange::start);
    found_.erase(std::ranges::unique(found_, {}, &FoundRange::start).begin(), found_.end());
  }

  void FillFromSymbols() {
    std::vector<FoundRange> gaps;
    for (const Symbol& symbol : debug_.symbols.list) {
      const uint64_t end = symbol.address + symbol.size;
      if (!symbol.function || end <= symbol.address) continue;
      if (RangeHolding(found_, symbol.address) != nullptr) continue;
      const bool is_entry = WithoutSuffixes(symbol.name, {".cold", ".warm"}) == symbol.name;
      gaps.push_back({symbol.address, end, FunctionOfSymbol(symbol.name), nullptr, is_entry});
    }
    found_.insert(found_.end(), gaps.begin(), gaps.end());
    Sort();
  }

  void Finish() {
    absl::flat_hash_map<absl::string_view, uint32_t> by_name;
    for (const FoundRange& range : found_) {
      const auto [place, is_new] = by_name.try_emplace(range.name, map_.functions_.size());
      if (is_new) map_.functions_.push_back({range.name});
      map_.functions_[place->second].ranges.push_back(map_.ranges_.size());
      map_.ranges_.push_back({range.start, range.end, place->second, range.is_entry});
      debug_.of_range.push_back(range.subprogram);
    }
    for (const Function& function : map_.functions_) {
      if (function.ranges.size() == 1) map_.ranges_[function.ranges[0]].is_entry = true;
    }
    for (const Symbol& symbol : debug_.symbols.list) {
      const FoundRange* range = RangeHolding(found_, symbol.address);
      if (range != nullptr && range->name == CanonicalName(symbol.name)) {
        map_.ranges_[range - found_.data()].is_entry = true;
      }
    }
  }

 private:
  struct FoundRange {
    uint64_t start;
    uint64_t end;
    absl::string_view name;
    DebugInfo::Subprogram* subprogram;
    bool is_entry = false;
  };

  FunctionMap& map_;
  DebugInfo& debug_;
  std::vector<FoundRange> found_;
};

FunctionMap::FunctionMap() : debug_(std::make_unique<DebugInfo>()) {}
FunctionMap::~FunctionMap() = default;

Result<std::unique_ptr<FunctionMap>> FunctionMap::Read(const ObjectFile& file,
                                                       const FunctionMapOptions& options) {
  std::unique_ptr<FunctionMap> map(new FunctionMap);
  DebugInfo& debug = *map->debug_;
  ASSIGN_OR_RETURN(debug.symbols, ReadCodeSymbols(file, options.debug_file));
  ASSIGN_OR_RETURN(debug.dwarf,
                   DwarfFile::Read(options.debug_file != nullptr ? *options.debug_file : file));
  Builder builder(*map);
  if (debug.dwarf != nullptr) {
    const uint64_t lowest_address = LowestCodeAddress(file);
    RETURN_IF_ERROR(debug.dwarf->CheckSelfContained());
    RETURN_IF_ERROR(debug.dwarf->ForEachUnit(
        [&](Dwarf_Die& root) { return builder.AddUnit(root, lowest_address); }));
    builder.Sort();
  }
  if (options.fill_from_symbols) builder.FillFromSymbols();
  builder.Finish();
  return map;
}

bool FunctionMap::has_dwarf() const { return debug_->dwarf != nullptr; }

const FunctionRange* FunctionMap::RangeAt(uint64_t address) const {
  return RangeHolding(ranges_, address);
}

Status FunctionMap::InlineStackAt(uint64_t address, std::vector<InlineFrame>& frames) {
  frames.clear();
  const FunctionRange* range = RangeAt(address);
  if (range == nullptr) return {};
  DebugInfo::Subprogram* subprogram = debug_->of_range[range - ranges_.data()];
  if (subprogram == nullptr) return {};
  if (!subprogram->tree) {
    ASSIGN_OR_RETURN(subprogram->tree, InlineTree::Read(*subprogram->unit, subprogram->entry));
  }
  ASSIGN_OR_RETURN(const LineRow row, subprogram->unit->LineAt(address));
  subprogram->tree->StackAt(address, row, frames);
  return {};
}

}  // namespace profvet::program
