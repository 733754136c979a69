#include "coverage/mcdc.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <utility>

namespace profvet::coverage {
namespace {

// Numbers the paths through a decision as the compiler does. A condition's width is the number of
// paths that reach it, and its incoming edges share that range among them. The ending edges share
// the range of all paths in the same way, the widest first.
class PathNumbers {
 public:
  // `next` is indexed by a condition's id, and then by its outcome.
  explicit PathNumbers(std::vector<std::array<int32_t, 2>> next)
      : next_(std::move(next)), incoming_(next_.size()), offsets_(next_.size()) {}

  // False if the conditions do not form a decision.
  bool Assign() {
    std::vector<uint32_t> waiting(next_.size());
    for (const std::array<int32_t, 2>& targets : next_) {
      for (const int32_t target : targets) {
        if (target == 0 || target >= std::ssize(next_)) return false;
        if (target != McdcFields::kEnd) ++waiting[target];
      }
    }
    std::vector<uint64_t> widths(next_.size());
    widths[0] = 1;
    std::vector<uint32_t> queue = {0};
    for (size_t i = 0; i < queue.size(); ++i) {
      const uint32_t id = queue[i];
      for (const bool outcome : {false, true}) {
        const int32_t target = next_[id][outcome];
        (target == McdcFields::kEnd ? endings_ : incoming_[target]).push_back({id, outcome});
        if (target == McdcFields::kEnd) continue;
        offsets_[id][outcome] = widths[target];
        widths[target] += widths[id];
        if (widths[target] > INT32_MAX) return false;
        if (--waiting[target] == 0) queue.push_back(target);
      }
    }
    std::ranges::stable_sort(endings_, std::greater(), [&](Edge edge) { return widths[edge.id]; });
    for (const Edge edge : endings_) {
      offsets_[edge.id][edge.outcome] = paths_;
      paths_ += widths[edge.id];
    }
    return queue.size() == next_.size();
  }

  uint64_t paths() const { return paths_; }

  // Its outcomes are indexed by id.
  TestVector PathOf(uint64_t number) const {
    TestVector path{std::vector(next_.size(), Outcome::kNotEvaluated)};
    for (const std::vector<Edge>* edges = &endings_; !edges->empty();) {
      const Edge edge =
          *(std::ranges::upper_bound(*edges, number, {},
                                     [&](Edge it) { return offsets_[it.id][it.outcome]; }) -
            1);
      if (edges == &endings_) path.result = edge.outcome;
      path.outcomes[edge.id] = edge.outcome ? Outcome::kTrue : Outcome::kFalse;
      number -= offsets_[edge.id][edge.outcome];
      edges = &incoming_[edge.id];
    }
    return path;
  }

  // Of the path on which just the conditions in `mask` are evaluated and true, if there is one.
  std::optional<uint64_t> NumberOf(uint64_t mask) const {
    uint64_t number = 0;
    for (int32_t id = 0; id != McdcFields::kEnd;) {
      const bool outcome = (mask >> id & 1) != 0;
      mask &= ~(uint64_t{1} << id);
      number += offsets_[id][outcome];
      id = next_[id][outcome];
    }
    return mask == 0 ? std::optional(number) : std::nullopt;
  }

 private:
  struct Edge {
    uint32_t id;
    bool outcome;
  };

  std::vector<std::array<int32_t, 2>> next_;
  std::vector<std::vector<Edge>> incoming_;  // For each condition, by rising offset.
  std::vector<Edge> endings_;                // Likewise.
  std::vector<std::array<uint64_t, 2>> offsets_;
  uint64_t paths_ = 0;
};

// The numbers of the paths that ran, rising, but no more than one too many. Absent if the bitmap
// has no room for the decision. Going by its bits keeps the work in proportion to the profile,
// where the paths can be exponentially many.
std::optional<std::vector<uint64_t>> PathsThatRan(const PathNumbers& numbers,
                                                  const McdcFields& decision,
                                                  const Bitmap& bitmap) {
  // LLVM 18 gave a decision one bit for each set of true conditions, from a byte offset. Since then
  // the index is the end of its bits.
  uint64_t first = decision.bitmap_index - numbers.paths();
  uint64_t count = numbers.paths();
  if (bitmap.has_old_meaning) {
    first = uint64_t{decision.bitmap_index} * 8;
    count = uint64_t{1} << std::min(decision.conditions, 63U);
  }
  const uint64_t bits = bitmap.bytes.size() / bitmap.stride * 8;
  if (first > bits || count > bits - first) return std::nullopt;
  std::vector<uint64_t> ran;
  for (uint64_t i = 0; i < count && ran.size() <= kMostTestVectors; ++i) {
    const uint64_t bit = first + i;
    if ((bitmap.bytes[bit / 8 * bitmap.stride] >> bit % 8 & 1) == 0) continue;
    const std::optional<uint64_t> number = bitmap.has_old_meaning ? numbers.NumberOf(i) : i;
    if (number) ran.push_back(*number);
  }
  std::ranges::sort(ran);
  return ran;
}

void FindPairs(Decision& decision) {
  // For each vector, words of bits: the conditions that are true, then those that are false.
  const size_t words = (decision.conditions.size() + 63) / 64;
  std::vector<uint64_t> bits(decision.vectors.size() * 2 * words);
  for (size_t i = 0; i < decision.vectors.size(); ++i) {
    for (size_t place = 0; place < decision.conditions.size(); ++place) {
      const Outcome outcome = decision.vectors[i].outcomes[place];
      if (outcome == Outcome::kNotEvaluated) continue;
      const size_t half = 2 * i + (outcome == Outcome::kFalse ? 1 : 0);
      bits[half * words + place / 64] |= uint64_t{1} << place % 64;
    }
  }
  const uint32_t first_true = std::ranges::count(decision.vectors, false, &TestVector::result);
  size_t uncovered = decision.conditions.size();
  for (uint32_t yes = first_true; yes < decision.vectors.size() && uncovered > 0; ++yes) {
    for (uint32_t no = 0; no < first_true; ++no) {
      const uint64_t* a = &bits[2 * words * yes];
      const uint64_t* b = &bits[2 * words * no];
      int differences = 0;
      size_t place = 0;
      for (size_t word = 0; word < words && differences < 2; ++word) {
        const uint64_t differing = (a[word] & b[words + word]) | (a[words + word] & b[word]);
        differences += std::popcount(differing);
        if (differing != 0) place = word * 64 + std::countr_zero(differing);
      }
      if (differences != 1 || decision.conditions[place].pair) continue;
      decision.conditions[place].pair = {no, yes};
      --uncovered;
    }
  }
}

// A decision takes the next conditions with unused ids that lie within it, or in views that it
// leads to, until it has all of them. Where decisions nest, the innermost is asked first.
class DecisionFinder {
 public:
  using Complaint = absl::FunctionRef<void(const MappedRegion&, absl::string_view)>;

  DecisionFinder(const MappedFunction& function, const std::optional<Bitmap>& bitmap,
                 Complaint complain)
      : function_(function), bitmap_(bitmap), complain_(complain), owners_(function.files.size()) {}

  std::vector<Decision> Find() && {
    std::optional<uint32_t> view;
    for (const MappedRegion& region : function_.regions) {
      if (std::exchange(view, region.view) != region.view) {
        candidates_.clear();
        if (owners_[region.view]) candidates_.push_back(*owners_[region.view]);
      }
      if (region.kind == RegionKind::kDecision) {
        candidates_.push_back(pending_.size());
        pending_.push_back({&region});
      } else if (region.kind == RegionKind::kExpansion || region.kind == RegionKind::kCondition) {
        Offer(region);
      }
    }
    for (const Pending& decision : pending_) {
      if (!IsComplete(decision)) complain_(*decision.region, "lacks conditions, and is left out");
    }
    return std::move(decisions_);
  }

 private:
  struct Pending {
    const MappedRegion* region = nullptr;
    std::vector<const MappedRegion*> conditions;
    std::vector<bool> has_id;
  };

  const McdcFields& FieldsOf(const MappedRegion* region) const {
    return function_.mcdc[region->target];
  }

  bool IsComplete(const Pending& decision) const {
    return decision.conditions.size() == FieldsOf(decision.region).conditions;
  }

  void Offer(const MappedRegion& region) {
    std::erase_if(candidates_, [&](uint32_t index) {
      const MappedRegion& decision = *pending_[index].region;
      return IsComplete(pending_[index]) ||
             (decision.view == region.view && decision.end < region.start);
    });
    for (size_t i = candidates_.size(); i-- > 0;) {
      const uint32_t index = candidates_[i];
      const MappedRegion& decision = *pending_[index].region;
      const bool outside = region.start < decision.start || decision.end < region.end;
      if (decision.view == region.view && outside) continue;
      if (region.kind == RegionKind::kExpansion) {
        owners_[region.target] = index;
        return;
      }
      if (Take(region, pending_[index])) return;
    }
  }

  bool Take(const MappedRegion& condition, Pending& decision) {
    const uint32_t id = FieldsOf(&condition).id;
    decision.has_id.resize(FieldsOf(decision.region).conditions);
    if (id >= decision.has_id.size() || decision.has_id[id]) return false;
    decision.has_id[id] = true;
    decision.conditions.insert(id == 0 ? decision.conditions.begin() : decision.conditions.end(),
                               &condition);
    if (IsComplete(decision)) Finish(decision);
    return true;
  }

  void Finish(const Pending& pending) {
    const MappedRegion& region = *pending.region;
    Decision decision{region.start, region.end, region.view};
    std::vector<std::array<int32_t, 2>> next(pending.conditions.size());
    for (const MappedRegion* condition : pending.conditions) {
      next[FieldsOf(condition).id] = FieldsOf(condition).next;
      decision.conditions.push_back(
          {condition->start, condition->count.kind == CountTerm::kZero ||
                                 condition->false_count.kind == CountTerm::kZero});
    }
    PathNumbers numbers(std::move(next));
    if (!numbers.Assign()) {
      complain_(region, "has conditions that do not form a decision, and is left out");
      return;
    }
    if (bitmap_) AddVectors(pending, numbers, decision);
    decisions_.push_back(std::move(decision));
  }

  void AddVectors(const Pending& pending, const PathNumbers& numbers, Decision& decision) {
    const auto ran = PathsThatRan(numbers, FieldsOf(pending.region), *bitmap_);
    if (!ran) {
      complain_(*pending.region, "has no bits in the profile, and is shown as never run");
      return;
    }
    if (ran->size() > kMostTestVectors || ran->size() * pending.conditions.size() > kMostOutcomes) {
      complain_(*pending.region, "has too many test vectors, and is shown as never run");
      return;
    }
    for (const uint64_t number : *ran) {
      const TestVector by_id = numbers.PathOf(number);
      TestVector& vector = decision.vectors.emplace_back(TestVector{.result = by_id.result});
      for (const MappedRegion* condition : pending.conditions) {
        vector.outcomes.push_back(by_id.outcomes[FieldsOf(condition).id]);
      }
    }
    std::ranges::stable_sort(decision.vectors, {}, &TestVector::result);
    FindPairs(decision);
  }

  const MappedFunction& function_;
  const std::optional<Bitmap>& bitmap_;
  Complaint complain_;
  std::vector<Pending> pending_;
  // Both hold indexes into `pending_`.
  std::vector<std::optional<uint32_t>> owners_;  // For each view: the decision that leads to it.
  std::vector<uint32_t> candidates_;             // Those that may take the next region.
  std::vector<Decision> decisions_;
};

}  // namespace

std::vector<Decision> FindDecisions(
    const MappedFunction& function, const std::optional<Bitmap>& bitmap,
    absl::FunctionRef<void(const MappedRegion&, absl::string_view)> complain) {
  return DecisionFinder(function, bitmap, complain).Find();
}

}  // namespace profvet::coverage
