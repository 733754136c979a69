#include "sample/check/check.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "sample/contexts/context_trie.h"
#include "sample/io/reader.h"
#include "sample/io/rules.h"

namespace profvet::sample {
namespace {

// Empty if the stored summary is right.
std::string StaleField(const Summary& stored, const Summary& actual) {
  const auto differs = [](absl::string_view field, uint64_t says, uint64_t is) {
    return absl::StrCat("the summary gives ", field, " as ", says, ", but it is ", is);
  };
  constexpr std::pair<const char*, uint64_t Summary::*> kFields[] = {
      {"the number of functions", &Summary::functions},
      {"the number of counts", &Summary::counts},
      {"the sum of counts", &Summary::total},
      {"the largest count", &Summary::largest_count},
      {"the largest head count", &Summary::largest_head}};
  for (const auto& [name, field] : kFields) {
    if (stored.*field != actual.*field) return differs(name, stored.*field, actual.*field);
  }
  for (const CutoffEntry& says : stored.cutoffs) {
    const auto is = std::ranges::find(actual.cutoffs, says.cutoff, &CutoffEntry::cutoff);
    if (is == actual.cutoffs.end() || *is == says) continue;
    const std::string at = absl::StrCat(" at cutoff ", says.cutoff);
    return says.min_count != is->min_count
               ? differs("the least count" + at, says.min_count, is->min_count)
               : differs("the number of counts" + at, says.num_counts, is->num_counts);
  }
  return "";
}

Finding KeyCollision(const Context& other, const Names& names) {
  return {kKeyCollision, absl::StrCat("has the same key in LLVM as [", Spell(other, names), "]")};
}

}  // namespace

void Checker::Report(Finding finding, std::string function) {
  finding.file = path_;
  if (!function.empty()) finding.function = std::move(function);
  findings_.Add(std::move(finding));
}

void Checker::Check(const std::string& path, Bytes file,
                    const std::function<void(const Profile&)>& on_sound) {
  path_ = path;
  bool damaged = false;
  Findings losses;
  const auto on_damage = [&](const Finding& finding) {
    // In a binary file, later errors only follow from the first.
    if (!damaged || finding.line) Report(finding);
    damaged |= finding.rule != &kBadOffsetTable;
  };
  Result<ParsedFile> parsed = Read(file, losses, {.on_damage = on_damage});
  if (!parsed.ok()) return Report(parsed.finding());
  if (damaged) return;
  for (const Finding& finding : losses.list()) Report(finding);

  Profile& profile = parsed->profile;
  if (binary_functions_ != nullptr) profile.names.Add(*binary_functions_);
  for (const std::string& name : profile.names.shadowed()) {
    Report({kGuidCollision, "has the same GUID as " + profile.names.Spell(GuidOf(name))}, name);
  }
  CheckCounts(profile);
  if (parsed->stored_summary) {
    std::string stale = StaleField(*parsed->stored_summary, Summarize(profile));
    if (!stale.empty()) Report({kStaleSummary, std::move(stale)});
  }
  CheckChecksums(profile);
  if (on_sound) on_sound(profile);
  if (!profile.traits.contexts) return;
  CheckContextKeys(profile);
  CheckChildKeys(std::move(profile));
}

void Checker::CheckCounts(const Profile& profile) {
  if (profile.records.empty()) return Report({kEmptyProfile, "the profile has no functions"});
  bool sampled = false;
  bool in_binary = binary_functions_ == nullptr;
  for (const Record& record : profile.records) {
    in_binary = in_binary || binary_functions_->Find(record.context[0].function) != nullptr;
    Walk(record.samples, [&](const Samples& samples) {
      sampled = sampled || samples.total > 0 ||
                std::ranges::any_of(samples.lines, [](const Line& line) { return line.count > 0; });
    });
  }
  const std::string count = Plural(profile.records.size(), "profile");
  if (!sampled) Report({kEmptyProfile, "every count is 0, in " + count});
  if (!in_binary) Report({kWrongBinary, "the binary has no function of the file's " + count});
}

void Checker::CheckChecksums(const Profile& profile) {
  absl::flat_hash_set<Guid> reported;
  const auto visit = [&](const Context& path, const Samples& samples) {
    if (samples.checksum == 0) return;
    const Guid function = path.back().function;
    const auto [first, added] = checksums_.try_emplace(function);
    if (added) first->second = {samples.checksum, path_};
    if (first->second.checksum == samples.checksum || !reported.insert(function).second) return;
    Report({kChecksumConflict,
            absl::StrCat("has checksum ", samples.checksum, " in [", Spell(path, profile.names),
                         "], but ", first->second.checksum, " in ",
                         first->second.path == path_ ? "another context" : first->second.path)},
           profile.names.Spell(function));
  };
  for (const Record& record : profile.records) Walk(record.context, record.samples, visit);
}

// LLVM's map of profiles trusts a hash of the frames' keys.
void Checker::CheckContextKeys(const Profile& profile) {
  absl::flat_hash_map<std::vector<uint64_t>, const Context*> seen;
  for (const Record& record : profile.records) {
    std::vector<uint64_t> keys;
    keys.reserve(record.context.size());
    for (const Frame& frame : record.context) {
      keys.push_back(LlvmFrameKey(frame.function, frame.site));
    }
    const auto [first, added] = seen.try_emplace(std::move(keys), &record.context);
    if (added) continue;
    Report(KeyCollision(*first->second, profile.names), Spell(record.context, profile.names));
  }
}

// LLVM's trie finds a child by its key alone.
void Checker::CheckChildKeys(Profile profile) {
  const ContextTrie trie(std::move(profile.records));
  for (const ContextTrie::Node* node : trie.Nodes()) {
    const ContextTrie::Node* previous = nullptr;
    for (const auto& [key, child] : node->children) {
      if (previous != nullptr && LlvmFrameKey(previous->function, previous->site) == key.llvm_key) {
        Report(KeyCollision(ContextTrie::ContextOf(*previous), profile.names),
               Spell(ContextTrie::ContextOf(*child), profile.names));
      }
      previous = child;
    }
  }
}

}  // namespace profvet::sample
