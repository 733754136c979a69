// __llvm_covmap has a list of file names for each translation unit. __llvm_covfun has a record for
// each function, which finds its unit's list by hash and holds, all in ULEB128: the files that it
// uses, its expressions, and for each of those files its regions.

#include "coverage/mapping.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/compression.h"
#include "base/cursor.h"
#include "base/md5.h"
#include "base/rules.h"
#include "coverage/rules.h"
#include "format/coverage.h"

namespace profvet::coverage {
namespace {

constexpr size_t kLongestFolder = 4096;

// The low two bits of an encoded count.
enum CountTag { kZeroTag, kCounterTag, kSubtractTag, kAddTag };
// With a zero tag, bit 2 marks a macro expansion; if that is clear, the higher bits hold these.
constexpr uint64_t kExpansionBit = 4;
enum RegionTag { kCode = 0, kSkipped = 2, kBranch = 4, kDecision = 5, kDecisionBranch = 6 };
constexpr uint64_t kGapColumnBit = uint64_t{1} << 31;

// A unit's part of CoverageMap::files.
struct FileRange {
  size_t first = 0;
  size_t count = 0;
};

Status ParseFileNames(Cursor list, uint32_t version, std::vector<std::string>& files) {
  const uint64_t count = list.Uleb();
  const uint64_t plain_size = list.Uleb();
  const uint64_t packed_size = list.Uleb();
  const uint64_t start = list.offset();
  const Bytes stored = list.Take(packed_size != 0 ? packed_size : plain_size);
  RETURN_IF_ERROR(list.status());
  std::string inflated;
  if (packed_size != 0) {
    ASSIGN_OR_RETURN(inflated, Inflate(stored, plain_size, start));
  }
  Cursor names(packed_size != 0 ? Bytes(inflated) : stored);
  names.In("a list of source files").Holds(count);
  Bytes folder;
  for (uint64_t i = 0; i < count && names.ok(); ++i) {
    const Bytes name = names.Take(names.Uleb());
    const bool relative = !folder.empty() && !name.empty() && name.front() != '/';
    files.push_back(relative ? absl::StrCat(folder, "/", name) : std::string(name));
    if (i == 0 && format::MappingHasFolder(version)) folder = name.substr(0, kLongestFolder);
  }
  return names.status();
}

class MappingDecoder {
 public:
  MappingDecoder(Cursor cursor, MappedFunction& function)
      : cursor_(std::move(cursor)), function_(function) {}

  Status Decode(FileRange unit) {
    std::vector<uint32_t> files(Count());
    for (uint32_t& file : files) file = unit.first + Below(unit.count, "a file number");
    expressions_.resize(Count());
    for (CountExpression& expression : expressions_) {
      expression.left = Term(cursor_.Uleb());
      expression.right = Term(cursor_.Uleb());
    }
    for (const uint32_t file : files) {
      line_ = 0;
      for (uint64_t left = Count(); left > 0 && cursor_.ok(); --left) DecodeRegion(file);
    }
    place_.assign(expressions_.size(), kUnplaced);
    for (CountedRegion& region : function_.regions) {
      if (cursor_.ok()) region.count = PlaceInOrder(region.count);
    }
    return cursor_.status();
  }

 private:
  static constexpr uint32_t kUnplaced = UINT32_MAX;
  static constexpr uint32_t kBeingPlaced = UINT32_MAX - 1;

  uint64_t Count() {
    const uint64_t count = cursor_.Uleb();
    return cursor_.Holds(count) ? count : 0;
  }

  uint32_t Checked(uint64_t value, uint64_t limit, absl::string_view what) {
    if (value < limit) return value;
    cursor_.Fail(kMalformed, cursor_.offset(), absl::StrCat(what, " is out of range: ", value));
    return 0;
  }

  uint32_t Below(uint64_t limit, absl::string_view what) {
    return Checked(cursor_.Uleb(), limit, what);
  }

  CountTerm Term(uint64_t encoded) {
    const uint64_t tag = encoded & 3;
    if (tag == kZeroTag) return {};
    if (tag == kCounterTag) {
      return {CountTerm::Kind::kCounter, Checked(encoded >> 2, UINT32_MAX, "a counter number")};
    }
    const uint32_t index = Checked(encoded >> 2, expressions_.size(), "an expression number");
    if (!cursor_.ok()) return {};
    // An expression learns its operator from those that refer to it.
    expressions_[index].subtract = tag == kSubtractTag;
    return {CountTerm::Kind::kExpression, index};
  }

  void DecodeRegion(uint32_t file) {
    const uint64_t start = cursor_.offset();
    const uint64_t head = cursor_.Uleb();
    CountTerm count = Term(head);
    std::optional<CountTerm> not_taken;
    if ((head & 3) == kZeroTag && (head & kExpansionBit) == 0) {
      const uint64_t tag = head >> 3;
      if (tag == kBranch || tag == kDecisionBranch) {
        count = Term(cursor_.Uleb());
        not_taken = Term(cursor_.Uleb());
      } else if (tag != kCode && tag != kSkipped && tag != kDecision) {
        cursor_.Fail(kMalformed, start, absl::StrCat("unknown kind of region ", tag));
      }
      const int mcdc_fields = tag == kDecision ? 2 : tag == kDecisionBranch ? 3 : 0;
      for (int i = 0; i < mcdc_fields; ++i) cursor_.Uleb();
    }
    line_ += cursor_.Uleb();
    const uint32_t column = cursor_.Uleb();
    cursor_.Uleb();  // The number of lines.
    const bool gap = (cursor_.Uleb() & kGapColumnBit) != 0;

    using Kind = CountedRegion::Kind;
    const auto add = [&](CountTerm term, Kind kind) {
      if (term.kind == CountTerm::Kind::kZero) return;
      function_.regions.push_back({term, kind, file, line_, column});
    };
    add(count, not_taken ? Kind::kBranchTaken : gap ? Kind::kGap : Kind::kCode);
    if (not_taken) add(*not_taken, Kind::kBranchNotTaken);
  }

  CountTerm Renumbered(CountTerm term) {
    if (term.kind == CountTerm::Kind::kExpression) term.index = place_[term.index];
    if (term.kind == CountTerm::Kind::kCounter) {
      function_.counters_needed = std::max(function_.counters_needed, term.index + uint64_t{1});
    }
    return term;
  }

  // Copies the expressions that `term` needs into the function, operands first. A large switch
  // nests them thousands deep, so this does not recurse.
  CountTerm PlaceInOrder(CountTerm term) {
    std::vector<uint32_t> path;
    const auto descend = [&](CountTerm operand) {
      if (operand.kind != CountTerm::Kind::kExpression) return false;
      if (place_[operand.index] == kBeingPlaced) {
        cursor_.Fail(kMalformed, cursor_.offset(), "an expression contains itself");
      }
      if (place_[operand.index] != kUnplaced) return false;
      place_[operand.index] = kBeingPlaced;
      path.push_back(operand.index);
      return true;
    };
    descend(term);
    while (!path.empty() && cursor_.ok()) {
      const CountExpression& expression = expressions_[path.back()];
      if (descend(expression.left) || descend(expression.right)) continue;
      place_[path.back()] = function_.expressions.size();
      function_.expressions.push_back(
          {Renumbered(expression.left), Renumbered(expression.right), expression.subtract});
      path.pop_back();
    }
    return Renumbered(term);
  }

  Cursor cursor_;
  MappedFunction& function_;
  std::vector<CountExpression> expressions_;  // As stored.
  std::vector<uint32_t> place_;               // Of each of those in the function's own list.
  uint32_t line_ = 0;
};

// The last item of a section may lack its padding.
void SkipItemPadding(Cursor& cursor) {
  cursor.Skip(std::min((8 - cursor.offset() % 8) % 8, cursor.remaining()));
}

using Units = absl::flat_hash_map<uint64_t, FileRange>;

Status ParseUnits(Cursor cursor, std::vector<std::string>& files, Units& units) {
  for (cursor.In(format::kCoverageFilesSection.common); !cursor.AtEnd(); SkipItemPadding(cursor)) {
    cursor.U32();  // Two counts that have been 0 since version 4.
    const uint32_t size = cursor.U32();
    cursor.U32();
    const uint64_t version = cursor.U32() + uint64_t{1};
    RETURN_IF_ERROR(cursor.status());
    if (version < format::kOldestMapping || version > format::kNewestMapping) {
      return Finding(kUnsupported, absl::StrCat("the coverage mapping has version ", version,
                                                "; profvet reads 4 to 7"));
    }
    const Cursor list = cursor.Sub(size);
    const auto [unit, is_new] = units.emplace(Md5Hash(list.rest()), FileRange{files.size()});
    if (!is_new) continue;
    RETURN_IF_ERROR(ParseFileNames(list, version, files));
    unit->second.count = files.size() - unit->second.first;
  }
  return cursor.status();
}

Status ParseMappedFunctions(Cursor cursor, const Units& units,
                            std::vector<MappedFunction>& functions) {
  for (cursor.In(format::kCoverageFunctionsSection.common); !cursor.AtEnd();
       SkipItemPadding(cursor)) {
    const uint64_t start = cursor.offset();
    MappedFunction& function = functions.emplace_back();
    function.name_hash = cursor.U64();
    const uint32_t size = cursor.U32();
    function.hash = cursor.U64();
    const auto unit = units.find(cursor.U64());
    const Cursor mapping = cursor.Sub(size);
    RETURN_IF_ERROR(cursor.status());
    if (unit == units.end()) {
      return Finding(kMalformed, "a function refers to a list of files that is absent", start);
    }
    RETURN_IF_ERROR(MappingDecoder(mapping, function).Decode(unit->second));
  }
  return cursor.status();
}

void AppendFormula(const MappedFunction& function, CountTerm term, int depth, std::string& text) {
  constexpr int kDeepest = 4;
  if (term.kind != CountTerm::Kind::kExpression) {
    absl::StrAppend(&text, term.kind == CountTerm::Kind::kCounter ? "#" : "", term.index);
  } else if (depth == kDeepest) {
    text += "...";
  } else {
    const CountExpression& expression = function.expressions[term.index];
    if (depth > 0) text += "(";
    AppendFormula(function, expression.left, depth + 1, text);
    text += expression.subtract ? " - " : " + ";
    AppendFormula(function, expression.right, depth + 1, text);
    if (depth > 0) text += ")";
  }
}

// An object file has one section for each function, which a linker would join like this.
Result<std::string> JoinSections(const program::ObjectFile& file,
                                 const format::SectionNames& role) {
  ByteWriter joined;
  uint64_t end = 0;
  for (const program::Section& section : file.sections()) {
    if (section.name != file.NameOf(role) || section.offset < end) continue;
    ASSIGN_OR_RETURN(const std::string bytes, file.Read(&section));
    joined.PadTo8();
    joined.Append(bytes);
    end = section.offset + bytes.size();
  }
  return joined.Take();
}

}  // namespace

Result<CoverageMap> ParseCoverageMap(Bytes covmap, Bytes covfun, std::endian order) {
  CoverageMap map;
  Units units;
  Status status = ParseUnits(Cursor(covmap, order), map.files, units);
  const char* section =
      status.ok() ? format::kCoverageFunctionsSection.common : format::kCoverageFilesSection.common;
  if (status.ok()) status = ParseMappedFunctions(Cursor(covfun, order), units, map.functions);
  if (status.ok()) return map;
  const Finding& failure = status.finding();
  if (failure.rule == &kUnsupported) return status;
  return Finding(kBadCoverageMap, absl::StrCat(section, ", near byte ", failure.offset.value_or(0),
                                               ": ", failure.message));
}

Result<CoverageMap> ReadCoverageMap(const program::ObjectFile& file) {
  ASSIGN_OR_RETURN(const std::string covmap, JoinSections(file, format::kCoverageFilesSection));
  ASSIGN_OR_RETURN(const std::string covfun, JoinSections(file, format::kCoverageFunctionsSection));
  return ParseCoverageMap(covmap, covfun, file.order()).In(file.path());
}

std::vector<int64_t> CountRegions(const MappedFunction& function,
                                  absl::Span<const uint64_t> counters) {
  std::vector<int64_t> values;
  values.reserve(function.expressions.size());
  const auto value_of = [&](CountTerm term) -> int64_t {
    if (term.kind == CountTerm::Kind::kZero) return 0;
    if (term.kind == CountTerm::Kind::kExpression) return values[term.index];
    return std::min<uint64_t>(counters[term.index], INT64_MAX);
  };
  for (const auto& [left, right, subtract] : function.expressions) {
    const __int128 operand = value_of(right);
    const __int128 exact = value_of(left) + (subtract ? -operand : operand);
    values.push_back(std::clamp<__int128>(exact, INT64_MIN, INT64_MAX));
  }
  std::vector<int64_t> counts;
  counts.reserve(function.regions.size());
  for (const CountedRegion& region : function.regions) counts.push_back(value_of(region.count));
  return counts;
}

std::string Formula(const MappedFunction& function, CountTerm term) {
  std::string text;
  AppendFormula(function, term, 0, text);
  return text;
}

}  // namespace profvet::coverage
