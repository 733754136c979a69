#include "fuzz/coverage/generator.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>

#include "base/compression.h"
#include "base/md5.h"
#include "format/coverage.h"
#include "format/indexed.h"
#include "fuzz/harness/target.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/sections.h"

namespace profvet::fuzz {
namespace {

constexpr uint64_t kCounters = 5;
constexpr uint64_t kPaths = 4;  // In each unit, the first being its folder.
constexpr uint64_t kMostDecisions = 3;
constexpr uint64_t kMostConditions = 6;
constexpr uint64_t kBytesOfDecision = (1 << kMostConditions) / 8;
constexpr uint64_t kGapBit = uint64_t{1} << 31;
constexpr std::array<uint64_t, 4> kHashes = {7, 0, 8, format::kContextSensitiveHash | 9};

// Writes the data of one function record.
class RecordGenerator {
 public:
  RecordGenerator(Random& random, uint32_t version, bool old_bitmaps, const CoverageStock& stock,
                  std::vector<uint64_t> counters)
      : random_(random),
        version_(version),
        old_bitmaps_(old_bitmaps),
        stock_(stock),
        counters_(std::move(counters)) {}

  // A placeholder has no counters, and often only one region.
  std::string Generate(bool placeholder) {
    placeholder_ = placeholder;
    if (!placeholder) AddExpressions();
    NewView(false);
    const bool bare = placeholder && !random_.OneIn(3);
    for (size_t view = 0; view < views_.size(); ++view) {
      Region& first = views_[view].emplace_back(Placed({Term()}));
      if (stock_.leading_gaps && random_.OneIn(6)) first.end_column |= kGapBit;
      for (uint64_t left = bare ? 0 : random_.Below(8); left > 0; --left) AddRegion(view);
    }
    return Encode();
  }

 private:
  struct Region {
    std::vector<uint64_t> head;
    std::optional<size_t> expanded;  // If so, the head is made when the views have their numbers.
    uint64_t line = 0, column = 0, end_line = 0, end_column = 0;
  };

  struct Value {
    uint64_t term = 0;
    int64_t count = 0;
  };

  Value AnyValue() {
    if (placeholder_ || random_.OneIn(6)) return {};
    if (!values_.empty() && random_.OneIn(2)) return random_.Pick(values_);
    const uint64_t counter = random_.Below(kCounters);
    const uint64_t count = counter < counters_.size() ? counters_[counter] : 0;
    return {counter << 2 | 1, static_cast<int64_t>(count)};
  }

  uint64_t Term() { return AnyValue().term; }

  // They are stored last first, so each refers forward.
  void AddExpressions() {
    expressions_.resize(random_.Below(6));
    for (size_t index = expressions_.size(); index-- > 0;) {
      const Value left = AnyValue();
      const Value right = AnyValue();
      const bool subtract = random_.OneIn(left.count >= right.count || stock_.unsound ? 2 : 64);
      expressions_[index] = {left.term, right.term};
      values_.push_back({index << 2 | (subtract ? 2 : 3),
                         subtract ? left.count - right.count : left.count + right.count});
    }
  }

  Region Placed(std::vector<uint64_t> head) {
    Region region{std::move(head)};
    region.line = random_.Between(1, 5);
    region.column = random_.Between(1, 4);
    region.end_line = region.line + (random_.OneIn(2) ? random_.Below(5) : 0);
    region.end_column = (region.end_line == region.line ? region.column : 1) + random_.Below(4);
    return region;
  }

  size_t NewView(bool in_decision) {
    in_decision_.push_back(in_decision);
    views_.emplace_back();
    return views_.size() - 1;
  }

  void AddRegion(size_t view) {
    Region region = Placed({Term()});
    const uint64_t kind = random_.Below(8);
    if (kind == 2) {
      region.end_column |= kGapBit;
    } else if (kind == 3) {
      region.head = {2 << 3};
      if (random_.OneIn(3)) region.column = region.end_column = 0;
    } else if (kind == 4 && version_ >= 5) {
      region.head = {4 << 3, Term(), Term()};
    } else if (kind == 5 && views_.size() < 5) {
      region.expanded = NewView(in_decision_[view]);
    } else if (kind == 6 && version_ >= 7 && decisions_ < kMostDecisions && !in_decision_[view]) {
      return AddDecision(view);
    }
    views_[view].push_back(std::move(region));
  }

  // Links `count` conditions from `first` on, as && and || would. Ids are plus one, as stored.
  void Link(uint64_t first, uint64_t count, uint64_t if_true, uint64_t if_false) {
    if (count == 1) {
      conditions_.push_back({6 << 3, Term(), Term(), ids_[first], if_true, if_false});
      return;
    }
    const uint64_t left = random_.Between(1, count - 1);
    const bool is_or = random_.OneIn(2);
    Link(first, left, is_or ? if_true : ids_[first + left], is_or ? ids_[first + left] : if_false);
    Link(first + left, count - left, if_true, if_false);
  }

  // Each decision has a line of its own, below all other regions.
  void AddDecision(size_t view) {
    const uint64_t count = random_.Between(2, kMostConditions);
    ids_.resize(count - 1);
    std::iota(ids_.begin(), ids_.end(), 2);
    random_.Shuffle(ids_);
    ids_.insert(ids_.begin(), 1);
    conditions_.clear();
    Link(0, count, 0, 0);
    const uint64_t line = 12 + decisions_;
    const uint64_t index = kBytesOfDecision * (old_bitmaps_ ? decisions_ : 8 * (decisions_ + 1));
    ++decisions_;
    views_[view].push_back({{5 << 3, index, count}, {}, line, 1, line, count + 1});
    for (uint64_t i = 0; i < count; ++i) {
      Region condition{conditions_[i], {}, line, i + 1, line, i + 2};
      if (random_.OneIn(4)) {  // It is in a macro.
        const size_t macro = NewView(true);
        views_[macro].push_back(Placed(conditions_[i]));
        condition.expanded = macro;
      }
      views_[view].push_back(std::move(condition));
    }
  }

  static void LowerBranches(std::vector<Region>& regions) {
    uint64_t first = UINT64_MAX;
    for (const Region& it : regions) {
      if (it.head.size() == 1) first = std::min(first, it.line);
    }
    for (Region& it : regions) {
      if (it.line >= first) continue;
      it.end_line += first - it.line;
      it.line = first;
    }
  }

  std::string Encode() {
    // A decision must come before the views that hold its conditions.
    std::vector<size_t> order(views_.size());
    std::iota(order.begin(), order.end(), 0);
    if (decisions_ == 0 && random_.OneIn(4)) random_.Shuffle(order);
    ByteWriter out;
    out.Uleb(views_.size());
    for (size_t i = 0; i < views_.size(); ++i) out.Uleb(random_.Between(1, kPaths - 1));
    out.Uleb(expressions_.size());
    for (const auto& [left, right] : expressions_) {
      out.Uleb(left);
      out.Uleb(right);
    }
    for (const size_t view : order) {
      std::vector<Region>& regions = views_[view];
      if (!stock_.early_branches) LowerBranches(regions);
      std::ranges::stable_sort(regions, {}, [](auto& it) { return std::pair(it.line, it.column); });
      out.Uleb(regions.size());
      uint64_t line = 0;
      for (Region& it : regions) {
        if (it.expanded) {
          const uint64_t number = std::ranges::find(order, *it.expanded) - order.begin();
          it.head = {number << 3 | 4};
        }
        it.head.insert(it.head.end(),
                       {it.line - line, it.column, it.end_line - it.line, it.end_column});
        for (const uint64_t number : it.head) out.Uleb(number);
        line = it.line;
      }
    }
    return out.Take();
  }

  Random& random_;
  uint32_t version_;
  bool old_bitmaps_;
  const CoverageStock& stock_;
  std::vector<uint64_t> counters_;
  bool placeholder_ = false;
  std::vector<std::array<uint64_t, 2>> expressions_;
  std::vector<Value> values_;  // Of the expressions.
  std::vector<std::vector<Region>> views_;
  std::vector<bool> in_decision_;  // For each view. LLVM 22 has no decisions within decisions.
  uint64_t decisions_ = 0;
  // Of the decision at hand, in the order of the source.
  std::vector<uint64_t> ids_;
  std::vector<std::vector<uint64_t>> conditions_;
};

instr::Profile GenerateCoveredProfile(Random& random, const std::vector<instr::Name>& names,
                                      const CoverageStock& stock) {
  instr::Profile profile{.flags = stock.profile_flags};
  for (const instr::Name& name : names) {
    for (const uint64_t hash : kHashes) {
      if (hash == kHashes[0] ? random.OneIn(5) : !random.OneIn(5)) continue;
      instr::Record& record = profile.records.emplace_back(instr::Record{name, hash});
      record.counters.resize(random.OneIn(16) ? kCounters - 1 : kCounters);
      for (uint64_t& counter : record.counters) {
        counter = random.Below(4) << (random.OneIn(8) ? random.Below(40) : 0);
      }
      const std::string bits = random.String(kMostDecisions * kBytesOfDecision);
      if (!stock.unsound || !random.OneIn(4)) record.bitmap.assign(bits.begin(), bits.end());
    }
  }
  return profile;
}

std::string GenerateFileList(Random& random, const CoverageStock& stock) {
  ByteWriter paths;
  for (uint64_t i = 0; i < kPaths; ++i) {
    const Bytes path =
        i == 0 ? random.Pick<Bytes>({"/src", "/src/", ".", ""}) : Bytes(random.Pick(stock.paths));
    paths.Uleb(path.size());
    paths.Append(path);
  }
  const std::string packed = random.OneIn(2) ? Deflate(paths.bytes()) : "";
  ByteWriter list;
  for (const uint64_t number : {kPaths, paths.size(), packed.size()}) list.Uleb(number);
  list.Append(packed.empty() ? paths.bytes() : packed);
  return list.Take();
}

GeneratedCoverage::Object GenerateCoveredObject(Random& random, const GeneratedCoverage& all,
                                                const instr::Profile& profile, bool old_bitmaps,
                                                const CoverageStock& stock) {
  const uint32_t version = format::kNewestMapping - (random.OneIn(3) ? random.Below(4) : 0);
  ByteWriter covmap(all.order);
  ByteWriter covfun(all.order);
  for (uint64_t units = random.Between(1, 2); units > 0; --units) {
    const std::string list = GenerateFileList(random, stock);
    covmap.PadTo8();
    for (const size_t field : {size_t{0}, list.size(), size_t{0}, size_t{version} - 1})
      covmap.U32(field);
    covmap.Append(list);
    for (uint64_t left = random.Between(1, 3); left > 0; --left) {
      const instr::Name& name = random.Pick(all.names);
      const uint64_t hash = random.OneIn(3) ? random.Pick(kHashes) : kHashes[0];
      const auto record = std::ranges::find_if(
          profile.records, [&](auto& it) { return it.name == name && it.hash == hash; });
      std::vector<uint64_t> counters;
      if (record != profile.records.end()) counters = record->counters;
      const std::string data = RecordGenerator(random, version, old_bitmaps, stock, counters)
                                   .Generate(hash == 0 && !random.OneIn(4));
      covfun.U64(name.ref());
      covfun.U32(data.size());
      covfun.U64(hash);
      covfun.U64(Md5Hash(list));
      covfun.Append(data);
      covfun.PadTo8();
    }
  }
  covmap.PadTo8();
  return {covmap.Take(), covfun.Take()};
}

}  // namespace

GeneratedCoverage GenerateCoverage(Random& random, const CoverageStock& stock) {
  GeneratedCoverage all;
  if (stock.big_endian_too && random.OneIn(4)) all.order = std::endian::big;
  if (random.OneIn(8)) all.compilation_folder = "/here";
  for (const std::string& name : stock.names) all.names.emplace_back(name);
  const instr::Profile profile = GenerateCoveredProfile(random, all.names, stock);
  const uint32_t version = format::kIndexedMaskedHashes - random.Below(3);
  all.profile = RequireOk(instr::WriteIndexed(profile, version), "a generated profile is written");
  for (uint64_t left = random.Between(1, 3); left > 0; --left) {
    all.objects.push_back(GenerateCoveredObject(
        random, all, profile, !format::IndexedHasNewBitmapMeaning(version), stock));
  }
  return all;
}

MadeSections SectionsOf(const GeneratedCoverage::Object& object,
                        const std::vector<instr::Name>& names) {
  return {{"__llvm_covfun", object.covfun},
          {"__llvm_covmap", object.covmap},
          {"__llvm_prf_names", *instr::EncodeNames(names, false)}};
}

}  // namespace profvet::fuzz
