#include "coverage/coverage.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/names.h"
#include "coverage/evaluate.h"
#include "coverage/rules.h"

namespace profvet::coverage {
namespace {

absl::Span<const CountedRegion> PartInView(absl::Span<const CountedRegion> regions, uint32_t view) {
  if (regions.empty() || (regions.front().view == view && regions.back().view == view)) {
    return regions;
  }
  const auto part = std::ranges::equal_range(regions, view, {}, &CountedRegion::view);
  return {part.begin(), part.size()};
}

class Joiner {
 public:
  Joiner(const ProfileCounts& counts, Findings& findings) : counts_(counts), findings_(findings) {
    coverage_.one_byte_counters = (counts.flags() & format::kOneByteCounters) != 0;
  }

  void Reserve(size_t functions) {
    coverage_.functions.reserve(functions);
    taken_.reserve(functions);
  }

  void Add(const CoverageMap& map) {
    map_ = &map;
    file_numbers_.assign(map.files.size(), kUnnumbered);
    for (const MappedFunction* function : OneRecordOfEachName()) Add(*function);
  }

  Coverage Finish() && {
    std::erase_if(coverage_.functions, [](const Function& it) { return it.mapped == nullptr; });
    SortFiles();
    for (uint32_t index = 0; index < coverage_.functions.size(); ++index) {
      const absl::Span<const uint32_t> files = coverage_.functions[index].files;
      for (uint32_t view = 0; view < files.size(); ++view) {
        coverage_.files[files[view]].views.push_back({index, view});
      }
    }
    return std::move(coverage_);
  }

 private:
  using Record = ProfileCounts::Record;
  static constexpr uint32_t kUnnumbered = UINT32_MAX;

  struct Taken {
    uint32_t function = 0;
    bool has_counters = false;
  };

  // The first record of a name wins, unless it is a placeholder for a later one.
  std::vector<const MappedFunction*> OneRecordOfEachName() const {
    std::vector<const MappedFunction*> records;
    absl::flat_hash_map<uint64_t, uint32_t> by_name;
    records.reserve(map_->functions.size());
    by_name.reserve(map_->functions.size());
    for (const MappedFunction& function : map_->functions) {
      const auto [place, is_new] = by_name.try_emplace(function.name_hash, records.size());
      if (is_new) {
        records.push_back(&function);
        continue;
      }
      const MappedFunction*& first = records[place->second];
      if ((first->is_bare_placeholder && !function.is_bare_placeholder) ||
          (first->IsPlaceholder() && !function.IsPlaceholder() &&
           counts_.Find(function.name_hash, function.hash) != nullptr)) {
        first = &function;
      }
    }
    return records;
  }

  void Warn(const Rule& rule, absl::string_view name, std::string message) {
    Finding finding(rule, std::move(message));
    finding.severity = Severity::kWarning;
    finding.file = map_->path;
    finding.function = std::string(name);
    findings_.Add(std::move(finding));
  }

  void WarnOfMismatch(const MappedFunction& function, absl::string_view name, std::string message) {
    const MappedRegion& first = function.regions.front();
    Mismatch& mismatch = coverage_.mismatches.emplace_back(Mismatch{
        map_->files[function.files[first.view]], first.start.line, {kMismatchedFunction, message}});
    mismatch.finding.function = std::string(name);
    Warn(kMismatchedFunction, name, std::move(message));
  }

  // Correlation by debug information leaves no names in the program, but the profile has them.
  absl::string_view NameOf(const MappedFunction& function) {
    if (!function.name.empty()) return function.name;
    if (const Record* record = counts_.FindName(function.name_hash)) return record->name;
    const std::string made = absl::StrCat("0x", absl::Hex(function.name_hash, absl::kZeroPad16));
    Warn(kNamelessFunction, made, "has no name in the program or the profile");
    const absl::Span<char> kept = coverage_.storage.names.Keep(made);
    return {kept.data(), kept.size()};
  }

  // LLVM reads one bit of any hash as the mark of a context-sensitive record, and takes a function
  // for absent, not changed, if no record agrees with it in that bit.
  bool CountsAsChanged(const MappedFunction& function, const Record* record) const {
    for (; record != nullptr; record = counts_.NextOfName(*record)) {
      if (((record->hash ^ function.hash) & format::kContextSensitiveHash) == 0) return true;
    }
    return false;
  }

  // Whether the function belongs in a report, given its record or the lack of one.
  bool Fits(const MappedFunction& function, absl::string_view name, const Record* record) {
    if (record == nullptr) {
      const Record* namesake = counts_.FindName(function.name_hash);
      const bool left_out = CountsAsChanged(function, namesake);
      if (namesake != nullptr && !function.IsPlaceholder()) {
        WarnOfMismatch(function, name,
                       absl::StrCat("has other code than when it was profiled, and is ",
                                    left_out ? "left out" : "shown as never run"));
      }
      return !left_out;
    }
    if (record->counters.size() / 8 < function.counters_needed) {
      WarnOfMismatch(
          function, name,
          absl::StrCat("needs ", Plural(function.counters_needed, "counter"), " but has ",
                       record->counters.size() / 8, " in the profile, and is left out"));
      return false;
    }
    // A function without branches has the same hash as its placeholder.
    return function.regions.size() != 1 || function.regions[0].count.kind != CountTerm::kZero ||
           Load<uint64_t>(record->counters.data()) == 0;
  }

  void Add(const MappedFunction& mapped) {
    const auto is_counted = [](const MappedRegion& it) { return it.kind <= RegionKind::kGap; };
    if (std::ranges::none_of(mapped.regions, is_counted)) return;
    const Record* record = counts_.Find(mapped.name_hash, mapped.hash);
    Function function{.name = NameOf(mapped), .mapped = &mapped, .main_view = mapped.main_view};
    if (!Fits(mapped, function.name, record)) return;

    uint64_t name_hash = mapped.name_hash;
    const std::string& first_path = map_->files[mapped.files[0]];
    if (!first_path.empty() && function.name.size() > first_path.size() &&
        absl::StartsWith(function.name, first_path)) {
      function.name.remove_prefix(first_path.size() + 1);
      name_hash = Md5Hash(function.name);
    }
    NumberFiles(mapped);
    const Taken now{static_cast<uint32_t>(coverage_.functions.size()), record != nullptr};
    const auto earlier = taken_.find(Identity(name_hash, files_));
    if (earlier == taken_.end()) {
      function.files = coverage_.storage.files.Keep(files_);
      taken_.try_emplace(Identity(name_hash, function.files), now);
    } else if (now.has_counters && !earlier->second.has_counters) {
      // Whichever program comes first, zeros must not hide counts.
      Function& hidden = coverage_.functions[std::exchange(earlier->second, now).function];
      function.files = hidden.files;
      hidden.mapped = nullptr;
    } else {
      return;
    }
    Count(record, function);
    if (!mapped.mcdc.empty()) AddDecisions(record, function);
    coverage_.functions.push_back(function);
  }

  void NumberFiles(const MappedFunction& function) {
    files_.clear();
    for (const uint32_t file : function.files) {
      if (file_numbers_[file] == kUnnumbered) {
        const auto [known, is_new] = by_path_.try_emplace(map_->files[file], paths_.size());
        if (is_new) paths_.push_back(known->first);
        file_numbers_[file] = known->second;
      }
      files_.push_back(file_numbers_[file]);
    }
  }

  void Count(const Record* record, Function& function) {
    if (record != nullptr) evaluator_.Evaluate(*function.mapped, record->counters);
    regions_.clear();
    branches_.clear();
    bool warned = false;
    for (const MappedRegion& mapped : function.mapped->regions) {
      if (mapped.kind == RegionKind::kDecision) continue;
      CountedRegion& region = (IsBranch(mapped.kind) ? branches_ : regions_).emplace_back();
      region = CountedRegion{
          .start = mapped.start,
          .end = std::max(mapped.start, mapped.end),
          .view = mapped.view,
          .expanded_view = mapped.kind == RegionKind::kExpansion ? mapped.target : 0,
          .kind = mapped.kind,
          .true_folded = IsBranch(mapped.kind) && mapped.count.kind == CountTerm::kZero,
          .false_folded = IsBranch(mapped.kind) && mapped.false_count.kind == CountTerm::kZero};
      if (mapped.end < mapped.start) {
        Warn(kBadCoverageMap, function.name,
             PlaceOf(function, mapped) + " ends before it starts, and is taken as empty");
      }
      if (record == nullptr) continue;
      const ExactCount count = evaluator_.ValueOf(mapped.count);
      const ExactCount false_count = evaluator_.ValueOf(mapped.false_count);
      region.count = std::clamp<ExactCount>(count, 0, UINT64_MAX);
      region.false_count = std::clamp<ExactCount>(false_count, 0, UINT64_MAX);
      region.negative = count < 0 || false_count < 0;
      if (region.negative && !std::exchange(warned, true)) {
        const int64_t lowest = std::max<ExactCount>(std::min(count, false_count), INT64_MIN);
        Warn(kNegativeCount, function.name,
             absl::StrCat(PlaceOf(function, mapped), " has the count ", lowest, ", shown as 0"));
      }
    }
    function.regions = coverage_.storage.regions.Keep(regions_);
    function.branches = coverage_.storage.regions.Keep(branches_);
  }

  std::string PlaceOf(const Function& function, const MappedRegion& region) const {
    return absl::StrCat("the region at ", paths_[function.files[region.view]], ":",
                        region.start.line, ":", region.start.column);
  }

  void AddDecisions(const Record* record, Function& function) {
    std::optional<Bitmap> bitmap;
    if (record != nullptr) {
      bitmap = {record->bitmap, record->bitmap_stride, counts_.has_old_bitmaps()};
    }
    function.decisions = coverage_.storage.decisions.Keep(FindDecisions(
        *function.mapped, bitmap, [&](const MappedRegion& region, absl::string_view problem) {
          Warn(kUnreadableDecision, function.name,
               absl::StrCat(PlaceOf(function, region), " ", problem));
        }));
  }

  void SortFiles() {
    std::vector<uint32_t> order(paths_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](uint32_t a, uint32_t b) { return paths_[a] < paths_[b]; });
    std::vector<uint32_t> ranks(order.size());
    for (const uint32_t file : order) {
      ranks[file] = coverage_.files.size();
      coverage_.files.push_back({std::string(paths_[file])});
    }
    for (std::vector<uint32_t>& block : coverage_.storage.files.blocks()) {
      for (uint32_t& file : block) file = ranks[file];
    }
  }

  // The hash of a function's name, and its files.
  using Identity = std::pair<uint64_t, absl::Span<const uint32_t>>;

  const ProfileCounts& counts_;
  Findings& findings_;
  Coverage coverage_;
  absl::flat_hash_map<Identity, Taken> taken_;
  // Until the end, files are numbered in the order of their first use.
  std::vector<absl::string_view> paths_;
  absl::flat_hash_map<absl::string_view, uint32_t> by_path_;

  // For the map and the function at hand.
  const CoverageMap* map_ = nullptr;
  std::vector<uint32_t> file_numbers_;
  Evaluator evaluator_;
  std::vector<uint32_t> files_;
  std::vector<CountedRegion> regions_;
  std::vector<CountedRegion> branches_;
};

}  // namespace

absl::Span<const CountedRegion> Function::RegionsIn(uint32_t view) const {
  return PartInView(regions, view);
}

absl::Span<const CountedRegion> Function::BranchesIn(uint32_t view) const {
  return PartInView(branches, view);
}

std::optional<uint32_t> Coverage::FindFile(absl::string_view path) const {
  const auto found = std::ranges::partition_point(
      files, [&](const SourceFile& file) { return absl::string_view(file.path) < path; });
  if (found == files.end() || found->path != path) return std::nullopt;
  return found - files.begin();
}

Coverage Join(absl::Span<const CoverageMap> maps, const ProfileCounts& counts, Findings& findings) {
  Joiner joiner(counts, findings);
  size_t most_functions = 0;
  for (const CoverageMap& map : maps) {
    most_functions = std::max(most_functions, map.functions.size());
  }
  joiner.Reserve(most_functions);
  for (const CoverageMap& map : maps) joiner.Add(map);
  return std::move(joiner).Finish();
}

}  // namespace profvet::coverage
