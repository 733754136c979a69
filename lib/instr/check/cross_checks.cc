#include "instr/check/cross_checks.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/names.h"
#include "instr/check/rules.h"

namespace profvet::check {
namespace {

using Paths = std::vector<std::string>;

void CheckEmptiness(std::vector<Examination>& files) {
  const bool any_counts = std::ranges::any_of(
      files, [](const Examination& file) { return file.retention.counts_kept > 0; });
  for (Examination& file : files) {
    if (file.needs_salvage || file.retention.counts_kept > 0) continue;
    const auto is_correlated = [](const auto& layout) { return layout->front().IsCorrelated(); };
    const bool bare =
        file.retention.records_kept == 0 && std::ranges::none_of(file.layouts, is_correlated);
    Finding finding = bare ? Finding(kNoFunctions, "the profile has no functions")
                           : Finding(kAllZero, "every counter is zero");
    // A library that was loaded and never called writes such a file.
    const bool library =
        file.is_raw && std::ranges::none_of(file.layouts, &ExaminedLayout::HasMain);
    if (library && any_counts) finding.severity = Severity::kNote;
    file.findings.Add(std::move(finding));
  }
}

// Blames the files on the rarer side of `flag`.
void CheckKind(const Paths& paths, std::vector<Examination>& files, uint64_t flag,
               const std::array<const char*, 2>& kinds) {
  std::array<std::vector<size_t>, 2> sides;
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].retention.records_kept == 0) continue;
    for (const uint64_t flags : files[i].flags) {
      std::vector<size_t>& side = sides[(flags & flag) != 0 ? 1 : 0];
      if (side.empty() || side.back() != i) side.push_back(i);
    }
  }
  if (sides[0].empty() || sides[1].empty()) return;
  const size_t rare =
      std::pair(sides[0].size(), sides[1][0]) < std::pair(sides[1].size(), sides[0][0]) ? 0 : 1;
  const std::vector<size_t>& common = sides[1 - rare];
  const std::string others =
      common.size() > 1 ? " and " + Plural(common.size() - 1, "other input") : "";
  for (const size_t i : sides[rare]) {
    files[i].findings.Add(
        {kMixedKinds, absl::StrCat("has ", kinds[rare], ", against ", kinds[1 - rare], " in ",
                                   paths[common[0]], others)});
  }
}

void CheckDuplicates(const Paths& paths, std::vector<Examination>& files) {
  absl::flat_hash_map<uint64_t, size_t> first_with;
  for (size_t i = 0; i < files.size(); ++i) {
    if (files[i].needs_salvage || files[i].retention.counts_kept == 0) continue;
    const size_t first = first_with.emplace(files[i].fingerprint, i).first->second;
    if (paths[first] == paths[i]) continue;
    std::error_code error;
    const bool linked = std::filesystem::equivalent(paths[first], paths[i], error);
    Finding finding(
        kDuplicateFile,
        absl::StrCat(linked ? "is the same file as " : "has the same content as ", paths[first]));
    if (!linked && files[i].random_address) finding.message += ", down to its random load address";
    if (!linked && !files[i].random_address) finding.severity = Severity::kNote;
    files[i].findings.Add(std::move(finding));
  }
}

// Sorted pairs of a name ref and a function hash.
using Functions = std::vector<std::pair<uint64_t, uint64_t>>;

Functions FunctionsOf(const ExaminedLayout& layout) {
  Functions functions;
  for (size_t i = 0; i < layout.name_refs.size(); ++i) {
    functions.emplace_back(layout.name_refs[i], layout.table.functions[i].hash);
  }
  std::ranges::sort(functions);
  return functions;
}

struct Kinship {
  double shared = 0;     // Of all names in either.
  uint64_t changed = 0;  // Names in both, but with no hash in both; `main` aside.
  uint64_t example = 0;
  bool main_changed = false;
};

Kinship CompareFunctions(const Functions& a, const Functions& b) {
  const uint64_t main = Md5Hash("main");
  Kinship kinship;
  size_t both = 0;
  size_t either = 0;
  for (auto left = a.begin(), right = b.begin(); left != a.end() || right != b.end(); ++either) {
    const uint64_t ref = std::min(left != a.end() ? left->first : UINT64_MAX,
                                  right != b.end() ? right->first : UINT64_MAX);
    const auto other = [&](const auto& function) { return function.first != ref; };
    const auto left_end = std::find_if(left, a.end(), other);
    const auto right_end = std::find_if(right, b.end(), other);
    const bool agree = std::any_of(left, left_end, [&](const auto& function) {
      return std::binary_search(right, right_end, function);
    });
    if (left != left_end && right != right_end) {
      ++both;
      if (!agree && ref == main) kinship.main_changed = true;
      if (!agree && ref != main && kinship.changed++ == 0) kinship.example = ref;
    }
    left = left_end;
    right = right_end;
  }
  kinship.shared = static_cast<double>(both) / static_cast<double>(std::max<size_t>(either, 1));
  return kinship;
}

// Many programs share a library, so a different build ID alone means nothing.
std::optional<Finding> CompareBuilds(const Donor& odd, const Donor& usual, const Kinship& kinship) {
  if (odd.from_binary && usual.from_binary) return std::nullopt;  // Both are current.
  // A program and a library are two modules, however many weak or inline functions they share.
  if (odd.layout->HasMain() != usual.layout->HasMain()) return std::nullopt;
  // The optimiser changes IR-level hashes from one program to the next, so more must be shared.
  const double enough = (odd.layout->front().flags() & format::kIrLevel) != 0 ? 0.9 : 0.5;
  const bool changed = kinship.changed > 0 && kinship.shared >= enough;
  const auto& ids = odd.layout->table.binary_ids;
  const bool relinked = kinship.shared == 1 && ids != usual.layout->table.binary_ids;
  if (!changed && !relinked && !(kinship.shared == 1 && kinship.main_changed)) return std::nullopt;
  Finding finding(
      kMixedBuilds,
      absl::StrCat("has ", DescribeBuild(ids),
                   odd.votes > 1 ? " (as have " + Plural(odd.votes - 1, "other profile") + ")" : "",
                   ", against ", DescribeBuild(usual.layout->table.binary_ids), " in ",
                   usual.Witnesses(), "; ",
                   changed ? "the code differs in " + Plural(kinship.changed, "function") +
                                 ", this among them"
                   : kinship.main_changed ? "only main differs"
                                          : "the functions are the same"));
  if (changed) return About(NameIn(odd.layout->Names(), kinship.example), finding);
  // So it is after a relink, and with two small test programs on one library.
  finding.severity = Severity::kNote;
  return finding;
}

void CheckBuilds(const Donors& donors, std::vector<Examination>& files) {
  absl::flat_hash_map<const ExaminedLayout*, Examination*> first_file;
  for (Examination& file : files) {
    for (const auto& layout : file.layouts) first_file.emplace(layout.get(), &file);
  }
  std::vector<const Donor*> builds;
  for (const Donor& donor : donors.list()) {
    if (first_file.contains(donor.layout.get()) && !donors.RivalOf(*donor.layout)) {
      builds.push_back(&donor);
    }
  }
  if (builds.size() < 2) return;
  std::ranges::sort(builds, [](const Donor* a, const Donor* b) {
    return std::tie(b->from_binary, b->votes, a) < std::tie(a->from_binary, a->votes, b);
  });
  // Comparing all pairs would be quadratic. Builds that share most names are likely to share one of
  // their few smallest name hashes, so each meets only the last one that had such a hash.
  constexpr size_t kSketchSize = 8;
  absl::flat_hash_map<uint64_t, const Donor*> last_with;
  for (const Donor* build : builds) {
    const Functions functions = FunctionsOf(*build->layout);
    std::vector<const Donor*> met;
    for (size_t i = 0; i < std::min(kSketchSize, functions.size()); ++i) {
      const Donor* other = std::exchange(last_with[functions[i].first], build);
      if (other == nullptr || other == build || std::ranges::count(met, other) > 0) continue;
      met.push_back(other);
    }
    for (const Donor* other : met) {
      if (other->layout->front().flags() != build->layout->front().flags()) continue;
      const auto finding =
          CompareBuilds(*build, *other, CompareFunctions(functions, FunctionsOf(*other->layout)));
      if (!finding) continue;
      first_file[build->layout.get()]->findings.Add(*finding);
      break;
    }
  }
}

}  // namespace

std::string DescribeBuild(const std::vector<std::string>& binary_ids) {
  constexpr size_t kLongestShown = 64;
  if (binary_ids.empty()) return "no build ID";
  return "build ID " + absl::BytesToHexString(binary_ids[0].substr(0, kLongestShown));
}

void CrossCheck(const Paths& paths, const Donors& donors, std::vector<Examination>& files) {
  CheckEmptiness(files);
  CheckKind(paths, files, format::kIrLevel, {"front-end counters", "IR-level counters"});
  CheckKind(paths, files, format::kOneByteCounters, {"counts", "one-byte coverage"});
  CheckDuplicates(paths, files);
  CheckBuilds(donors, files);
}

}  // namespace profvet::check
