// __llvm_covmap has a list of file names for each translation unit. __llvm_covfun has a record for
// each function, which finds its unit's list by hash and holds, all in ULEB128: the file of each
// view, its expressions, and for each view its regions.

#include "coverage/mapping.h"

#include <algorithm>
#include <filesystem>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/compression.h"
#include "base/cursor.h"
#include "base/md5.h"
#include "base/rules.h"
#include "coverage/rules.h"
#include "format/coverage.h"
#include "format/raw.h"

namespace profvet::coverage {
namespace {

constexpr size_t kLongestFolder = 4096;
constexpr uint64_t kTermIndexes = uint64_t{1} << 30;
constexpr uint64_t kConditionNumbers = uint64_t{1} << 15;
constexpr uint64_t kWordValues = uint64_t{1} << 32;

// The low two bits of an encoded count.
enum CountTag { kZeroTag, kCounterTag, kSubtractTag, kAddTag };
// With a zero tag, bit 2 marks an expansion; if that is clear, the higher bits hold a RegionKind.
constexpr uint64_t kExpansionBit = 4;
constexpr uint32_t kGapColumnBit = uint32_t{1} << 31;

// A unit's part of CoverageMap::files.
struct FileRange {
  size_t first = 0;
  size_t count = 0;
};

Status ParseFileNames(Cursor list, uint32_t version, absl::string_view compilation_folder,
                      std::vector<std::string>& files) {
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
  Bytes folder = compilation_folder;
  for (uint64_t i = 0; i < count && names.ok(); ++i) {
    const Bytes name = names.Take(names.Uleb());
    if (i == 0 && folder.empty()) folder = name.substr(0, kLongestFolder);
    const bool relative =
        i > 0 && format::MappingHasFolder(version) && !absl::StartsWith(name, "/");
    files.push_back(relative ? WithoutDots(absl::StrCat(folder, folder.empty() ? "" : "/", name))
                             : std::string(name));
  }
  return names.status();
}

// Decodes one record after another, and reuses its memory.
class MappingDecoder {
 public:
  explicit MappingDecoder(CoverageMap::Storage& storage) : storage_(storage) {}

  Status Decode(Cursor cursor, FileRange unit, MappedFunction& function) {
    cursor_ = std::move(cursor);
    files_.resize(Count());
    for (uint32_t& file : files_) file = unit.first + Below(unit.count, "a file number");
    stored_.assign(Count(), {});
    for (CountExpression& expression : stored_) {
      expression.left = Term(cursor_.Uleb());
      expression.right = Term(cursor_.Uleb());
    }
    regions_.clear();
    mcdc_.clear();
    views_.assign(Checked(files_.size(), 1 << kViewBits, "a number of files and macros"), {});
    for (uint32_t view = 0; view < views_.size(); ++view) {
      line_ = 0;
      views_[view].first_region = regions_.size();
      for (uint64_t left = Count(); left > 0 && cursor_.ok(); --left) DecodeRegion(view);
      views_[view].end_region = regions_.size();
    }
    if (cursor_.ok() && !views_.empty()) function.main_view = CountExpansions();
    place_.assign(stored_.size(), kUnplaced);
    expressions_.clear();
    counters_needed_ = 0;
    for (MappedRegion& region : regions_) {
      if (cursor_.ok()) region.count = PlaceInOrder(region.count);
      if (cursor_.ok()) region.false_count = PlaceInOrder(region.false_count);
    }
    function.counters_needed = counters_needed_;
    function.is_bare_placeholder =
        function.IsPlaceholder() && files_.size() == 1 && stored_.empty() && regions_.size() == 1;
    function.files = storage_.files.Keep(files_);
    function.expressions = storage_.expressions.Keep(expressions_);
    function.regions = storage_.regions.Keep(regions_);
    function.mcdc = storage_.mcdc.Keep(mcdc_);
    return cursor_.status();
  }

 private:
  static constexpr uint32_t kUnplaced = UINT32_MAX;
  static constexpr uint32_t kBeingPlaced = UINT32_MAX - 1;

  struct View {
    uint32_t first_region = 0;
    uint32_t end_region = 0;
    std::optional<uint32_t> expansion;  // The region that leads here.
    uint32_t depth = 0;
  };

  uint64_t Count() {
    const uint64_t count = cursor_.Uleb();
    return cursor_.Holds(count) ? count : 0;
  }

  [[gnu::cold]] void OutOfRange(uint64_t value, const char* what) {
    cursor_.Fail(kMalformed, cursor_.offset(), absl::StrCat(what, " is out of range: ", value));
  }

  uint32_t Checked(uint64_t value, uint64_t limit, const char* what) {
    if (value < limit) return value;
    OutOfRange(value, what);
    return 0;
  }

  uint32_t Below(uint64_t limit, const char* what) { return Checked(cursor_.Uleb(), limit, what); }

  CountTerm Term(uint64_t encoded) {
    const uint64_t tag = encoded & 3;
    if (tag == kZeroTag) return {};
    if (tag == kCounterTag) {
      return {CountTerm::kCounter, Checked(encoded >> 2, kTermIndexes, "a counter number")};
    }
    const uint32_t index = Checked(encoded >> 2, stored_.size(), "an expression number");
    if (!cursor_.ok()) return {};
    // An expression learns its operator from those that refer to it.
    stored_[index].subtract = tag == kSubtractTag;
    return {CountTerm::kExpression, index};
  }

  // Numbers are stored plus one.
  int32_t ConditionNumber() {
    return static_cast<int32_t>(Below(kConditionNumbers, "a condition's number")) - 1;
  }

  uint32_t DecodeMcdc(RegionKind kind) {
    McdcFields& fields = mcdc_.emplace_back();
    if (kind == RegionKind::kDecision) {
      fields.bitmap_index = Below(kWordValues, "a bitmap index");
      fields.conditions = Below(kConditionNumbers, "a number of conditions");
      if (fields.conditions == 0) OutOfRange(0, "a number of conditions");
    } else {
      fields.id = ConditionNumber();
      fields.next[1] = ConditionNumber();
      fields.next[0] = ConditionNumber();
      if (fields.id < 0) OutOfRange(0, "a condition's number");
    }
    return mcdc_.size() - 1;
  }

  void DecodeHead(MappedRegion& region) {
    const uint64_t start = cursor_.offset();
    const uint64_t head = cursor_.Uleb();
    if ((head & 3) != kZeroTag) {
      region.count = Term(head);
    } else if ((head & kExpansionBit) != 0) {
      region.kind = RegionKind::kExpansion;
      region.target = Checked(head >> 3, views_.size(), "an expanded file's number");
    } else if (const uint64_t kind = head >> 3; kind > 6 || kind == 1 || kind == 3) {
      cursor_.Fail(kMalformed, start, absl::StrCat("unknown kind of region ", kind));
    } else {
      region.kind = static_cast<RegionKind>(kind);
      if (IsBranch(region.kind)) {
        region.count = Term(cursor_.Uleb());
        region.false_count = Term(cursor_.Uleb());
      }
      if (region.kind >= RegionKind::kDecision) region.target = DecodeMcdc(region.kind);
    }
  }

  void DecodeRegion(uint32_t view) {
    MappedRegion& region = regions_.emplace_back();
    region.view = view;
    DecodeHead(region);
    line_ += Below(kHighestLine + 1 - line_, "a line number");
    region.start = {line_, Below(kWordValues, "a column")};
    region.end.line = line_ + Below(kHighestLine + 1 - line_, "a number of lines");
    region.end.column = Below(kWordValues, "a column");
    if ((region.end.column & kGapColumnBit) != 0) {
      region.end.column &= ~kGapColumnBit;
      region.kind = RegionKind::kGap;
    }
    if (region.start.column == 0 && region.end.column == 0) {  // Whole lines.
      region.start.column = 1;
      region.end.column = UINT32_MAX;
    }
    if (region.kind == RegionKind::kExpansion && cursor_.ok() &&
        std::exchange(views_[region.target].expansion, regions_.size() - 1)) {
      cursor_.Fail(kMalformed, cursor_.offset(), "two regions expand to one file");
    }
  }

  // Gives each expansion the count of the first region of its view. Returns the main view.
  uint32_t CountExpansions() {
    order_.clear();
    for (uint32_t view = 0; view < views_.size(); ++view) {
      if (!views_[view].expansion) order_.push_back(view);
    }
    for (size_t i = 0; i < order_.size() && order_.size() < views_.size(); ++i) {
      const View& view = views_[order_[i]];
      for (uint32_t at = view.first_region; at < view.end_region; ++at) {
        if (regions_[at].kind != RegionKind::kExpansion) continue;
        order_.push_back(regions_[at].target);
        views_[order_.back()].depth =
            Checked(view.depth + 1, kDeepestExpansion + 1, "the depth of macros");
      }
    }
    if (order_.size() < views_.size()) {
      cursor_.Fail(kMalformed, cursor_.offset(), "an expansion contains itself");
      return 0;
    }
    for (size_t i = order_.size(); i-- > 0;) {
      const View& view = views_[order_[i]];
      if (!view.expansion || view.first_region == view.end_region) continue;
      regions_[*view.expansion].count = regions_[view.first_region].count;
    }
    return order_[0];
  }

  CountTerm Renumbered(CountTerm term) {
    if (term.kind == CountTerm::kExpression) term.index = place_[term.index];
    if (term.kind == CountTerm::kCounter) {
      counters_needed_ = std::max<uint32_t>(counters_needed_, term.index + 1);
    }
    return term;
  }

  // Copies the expressions that `term` needs into the function, operands first. A large switch
  // nests them thousands deep, so this does not recurse.
  CountTerm PlaceInOrder(CountTerm term) {
    if (term.kind != CountTerm::kExpression) return Renumbered(term);
    const auto descend = [&](CountTerm operand) {
      if (operand.kind != CountTerm::kExpression) return false;
      if (place_[operand.index] == kBeingPlaced) {
        cursor_.Fail(kMalformed, cursor_.offset(), "an expression contains itself");
      }
      if (place_[operand.index] != kUnplaced) return false;
      place_[operand.index] = kBeingPlaced;
      order_.push_back(operand.index);
      return true;
    };
    order_.clear();
    descend(term);
    while (!order_.empty() && cursor_.ok()) {
      const CountExpression& expression = stored_[order_.back()];
      if (descend(expression.left) || descend(expression.right)) continue;
      place_[order_.back()] = expressions_.size();
      expressions_.push_back(
          {Renumbered(expression.left), Renumbered(expression.right), expression.subtract});
      order_.pop_back();
    }
    return Renumbered(term);
  }

  CoverageMap::Storage& storage_;
  Cursor cursor_{Bytes()};
  std::vector<uint32_t> files_;
  std::vector<View> views_;
  std::vector<MappedRegion> regions_;
  std::vector<McdcFields> mcdc_;
  std::vector<CountExpression> stored_;       // As the record has them.
  std::vector<CountExpression> expressions_;  // Those that are used, operands first.
  std::vector<uint32_t> place_;               // Of each stored one among those.
  std::vector<uint32_t> order_;               // The views or expressions of a walk.
  uint32_t counters_needed_ = 0;
  uint32_t line_ = 0;
};

// The last item of a section may lack its padding.
void SkipItemPadding(Cursor& cursor) {
  cursor.Skip(std::min((8 - cursor.offset() % 8) % 8, cursor.remaining()));
}

using Units = absl::flat_hash_map<uint64_t, FileRange>;

Status ParseUnits(Cursor cursor, absl::string_view compilation_folder,
                  std::vector<std::string>& files, Units& units) {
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
    RETURN_IF_ERROR(ParseFileNames(list, version, compilation_folder, files));
    unit->second.count = files.size() - unit->second.first;
  }
  return cursor.status();
}

size_t CountFunctionRecords(Cursor cursor) {
  size_t count = 0;
  for (; !cursor.AtEnd(); SkipItemPadding(cursor), ++count) {
    cursor.U64();
    cursor.Skip(cursor.U32() + uint64_t{16});
  }
  return count;
}

Status ParseMappedFunctions(Cursor cursor, const Units& units, CoverageMap& map) {
  // On huge pages, room that is never used still takes memory.
  map.functions.reserve(CountFunctionRecords(cursor));
  MappingDecoder decoder(map.storage);
  for (cursor.In(format::kCoverageFunctionsSection.common); !cursor.AtEnd();
       SkipItemPadding(cursor)) {
    const uint64_t start = cursor.offset();
    MappedFunction& function = map.functions.emplace_back();
    function.name_hash = cursor.U64();
    const uint32_t size = cursor.U32();
    function.hash = cursor.U64();
    const auto unit = units.find(cursor.U64());
    Cursor mapping = cursor.Sub(size);
    RETURN_IF_ERROR(cursor.status());
    if (unit == units.end()) {
      return Finding(kMalformed, "a function refers to a list of files that is absent", start);
    }
    RETURN_IF_ERROR(decoder.Decode(std::move(mapping), unit->second, function));
  }
  return cursor.status();
}

}  // namespace

Result<CoverageMap> ParseCoverageMap(Bytes covmap, Bytes covfun, std::endian order,
                                     absl::string_view compilation_folder) {
  CoverageMap map;
  Units units;
  Status status = ParseUnits(Cursor(covmap, order), compilation_folder, map.files, units);
  const char* section =
      status.ok() ? format::kCoverageFunctionsSection.common : format::kCoverageFilesSection.common;
  if (status.ok()) status = ParseMappedFunctions(Cursor(covfun, order), units, map);
  if (status.ok()) return map;
  const Finding& failure = status.finding();
  if (failure.rule == &kUnsupported) return status;
  return Finding(kBadCoverageMap, absl::StrCat(section, ", near byte ", failure.offset.value_or(0),
                                               ": ", failure.message));
}

Result<CoverageMap> ReadCoverageMap(const program::ObjectFile& file,
                                    absl::string_view compilation_folder) {
  ASSIGN_OR_RETURN(const std::string covmap, JoinSections(file, format::kCoverageFilesSection));
  ASSIGN_OR_RETURN(const std::string covfun, JoinSections(file, format::kCoverageFunctionsSection));
  ASSIGN_OR_RETURN(
      CoverageMap map,
      ParseCoverageMap(covmap, covfun, file.order(), compilation_folder).In(file.path()));
  map.path = file.path();
  map.build_id = std::string(file.build_id());
  return map;
}

std::string WithoutDots(absl::string_view path) {
  std::string normal(path);
  if (absl::StartsWith(path, ".") || absl::StrContains(path, "/.") ||
      absl::StrContains(path, "//")) {
    normal = std::filesystem::path(normal).lexically_normal();
  }
  if (normal.size() > 1 && normal.back() == '/') normal.pop_back();
  return normal == "." ? "" : normal;
}

}  // namespace profvet::coverage
