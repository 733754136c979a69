// A page that a trace first touches with N calls still to come adds N to the area under the page
// fault curve. Call N the *lead* of that call. For each trace, a page thus costs the largest lead
// among its functions, and a good page holds functions whose leads are alike in every trace.
//
// First the functions are cut in two by the likeness of their leads, again and again, as in k-means
// with k = 2. That keeps like functions together at every scale, whatever a page really holds. Then
// nearby pages swap functions for as long as that lowers the exact cost.

#include "instr/io/function_order.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_map.h"

namespace profvet::instr {
namespace {

struct TracedCall {
  size_t trace = 0;
  int64_t lead = 0;
};

struct TracedFunction {
  uint64_t name_ref = 0;
  std::vector<TracedCall> calls;  // The first in each trace that has one, by trace.
  int64_t heat = 0;               // The sum of their leads.

  double usual_lead() const { return static_cast<double>(heat) / calls.size(); }
};

using FunctionGroup = absl::Span<const TracedFunction*>;

std::vector<TracedFunction> FunctionsIn(absl::Span<const Trace> traces) {
  std::vector<TracedFunction> functions;
  absl::flat_hash_map<uint64_t, size_t> index;
  for (size_t trace = 0; trace < traces.size(); ++trace) {
    int64_t calls_left = std::ssize(traces[trace].name_refs);
    for (const uint64_t ref : traces[trace].name_refs) {
      const int64_t lead = calls_left--;
      const auto [entry, is_new] = index.emplace(ref, functions.size());
      if (is_new) functions.push_back({ref});
      TracedFunction& function = functions[entry->second];
      if (!is_new && function.calls.back().trace == trace) continue;
      function.calls.push_back({trace, lead});
      function.heat += lead;
    }
  }
  return functions;
}

// Here and below, ties go by address, which is the order in which the functions first appear.
void SortByHeat(FunctionGroup group) {
  std::ranges::sort(group, [](const TracedFunction* a, const TracedFunction* b) {
    return std::pair(b->heat, a) < std::pair(a->heat, b);
  });
}

class Bisector {
 public:
  // Runs that were not traced skip other functions than these did, but call the rest at about the
  // usual time. So the usual lead counts as well, `weight` times as much as all traces together.
  Bisector(size_t traces, double weight) : axis_(traces), usual_weight_(weight * traces) {}

  void Arrange(FunctionGroup group) {
    constexpr int kMostRounds = 8;
    SortByHeat(group);
    if (group.size() <= kFunctionsPerPage) return;
    size_t cut = (group.size() / kFunctionsPerPage + 1) / 2 * kFunctionsPerPage;
    for (int round = 0; round < kMostRounds; ++round) cut = CutAgain(group, cut);
    Arrange(group.first(cut));
    Arrange(group.subspan(cut));
  }

 private:
  // Sorts the group along the axis between the centres of its two parts. Returns the boundary of
  // pages at which the parts then differ most.
  size_t CutAgain(FunctionGroup group, size_t cut) {
    const size_t size = group.size();
    double usual_axis = 0;
    for (size_t i = 0; i < size; ++i) {
      const double share = i < cut ? -1.0 / cut : 1.0 / (size - cut);
      for (const auto& [trace, lead] : group[i]->calls) axis_[trace] += share * lead;
      usual_axis += share * group[i]->usual_lead() * usual_weight_;
    }
    std::vector<std::pair<double, const TracedFunction*>> places;
    places.reserve(size);
    double total = 0;
    for (const TracedFunction* function : group) {
      double place = usual_axis * function->usual_lead();
      for (const auto& [trace, lead] : function->calls) place += axis_[trace] * lead;
      places.emplace_back(place, function);
      total += place;
    }
    std::ranges::sort(places);
    std::pair<double, size_t> best(-1, cut);
    double sum = 0;
    for (size_t left = 1; left <= size; ++left) {
      group[left - 1] = places[left - 1].second;
      for (const TracedCall& call : group[left - 1]->calls) axis_[call.trace] = 0;
      sum += places[left - 1].first;
      const size_t right = size - left;
      // Parts of about a quarter or more keep the recursion shallow.
      const bool is_lopsided = std::min(left, right) + kFunctionsPerPage < size / 4;
      if (left % kFunctionsPerPage != 0 || right == 0 || is_lopsided) continue;
      const double gap = sum / left - (total - sum) / right;
      best = std::max(best, {gap * gap * left * right, left});
    }
    return best.second;
  }

  std::vector<double> axis_;  // One for each trace, and 0 between uses.
  const double usual_weight_;
};

class PageSwapper {
 public:
  explicit PageSwapper(size_t traces) : tops_(traces) {}

  // Makes the best of the likely swaps. Returns false if none lowers the cost.
  bool SwapOnce(std::array<FunctionGroup, 2> pages) {
    ForEachCall(pages, [](TopLeads& top, int64_t lead) { top.Add(lead); });
    const std::vector<size_t> firsts = LikelyMovers(pages[0], 0);
    const std::vector<size_t> seconds = LikelyMovers(pages[1], 1);
    std::tuple<int64_t, size_t, size_t> best;
    for (const size_t i : firsts) {
      for (const size_t j : seconds) {
        best = std::min(best, {ChangeOfSwap(*pages[0][i], *pages[1][j]), i, j});
      }
    }
    ForEachCall(pages, [](TopLeads& top, int64_t) { top = {}; });
    const auto [change, i, j] = best;
    if (change < 0) std::swap(pages[0][i], pages[1][j]);
    return change < 0;
  }

 private:
  // The two largest leads of one trace in one page.
  struct TopLeads {
    void Add(int64_t lead) {
      second = std::max(second, std::min(first, lead));
      first = std::max(first, lead);
    }
    // Of the page's cost, when one lead leaves and another comes. 0 stands for no call.
    int64_t Change(int64_t leaving, int64_t coming) const {
      return std::max(leaving == first ? second : first, coming) - first;
    }

    int64_t first = 0;
    int64_t second = 0;
  };

  template <typename Visit>
  void ForEachCall(std::array<FunctionGroup, 2> pages, Visit visit) {
    for (const int side : {0, 1}) {
      for (const TracedFunction* function : pages[side]) {
        for (const auto& [trace, lead] : function->calls) visit(tops_[trace][side], lead);
      }
    }
  }

  // The few functions of a page that would cost least if they alone moved to the other.
  std::vector<size_t> LikelyMovers(FunctionGroup page, int side) const {
    constexpr size_t kTried = 3;
    std::vector<std::pair<int64_t, size_t>> changes(page.size());
    for (size_t i = 0; i < page.size(); ++i) {
      int64_t change = 0;
      for (const auto& [trace, lead] : page[i]->calls) {
        change += tops_[trace][side].Change(lead, 0) + tops_[trace][1 - side].Change(0, lead);
      }
      changes[i] = {change, i};
    }
    std::ranges::sort(changes);
    std::vector<size_t> movers(std::min(kTried, page.size()));
    for (size_t i = 0; i < movers.size(); ++i) movers[i] = changes[i].second;
    return movers;
  }

  int64_t ChangeOfSwap(const TracedFunction& first, const TracedFunction& second) const {
    absl::Span<const TracedCall> a = first.calls;
    absl::Span<const TracedCall> b = second.calls;
    const auto next_trace = [](auto calls) { return calls.empty() ? SIZE_MAX : calls[0].trace; };
    int64_t change = 0;
    while (!a.empty() || !b.empty()) {
      const size_t trace = std::min(next_trace(a), next_trace(b));
      const auto take = [&](auto& calls) {
        return next_trace(calls) == trace ? std::exchange(calls, calls.subspan(1))[0].lead : 0;
      };
      const int64_t from_a = take(a);
      const int64_t from_b = take(b);
      change += tops_[trace][0].Change(from_a, from_b) + tops_[trace][1].Change(from_b, from_a);
    }
    return change;
  }

  std::vector<std::array<TopLeads, 2>> tops_;  // By trace and page, and 0 between uses.
};

void SwapBetweenNearbyPages(FunctionGroup all, size_t traces) {
  constexpr int kMostPasses = 4;
  constexpr size_t kReach = 16 * kFunctionsPerPage;
  PageSwapper swapper(traces);
  bool improved = true;
  for (int pass = 0; pass < kMostPasses && std::exchange(improved, false); ++pass) {
    for (size_t a = 0; a < all.size(); a += kFunctionsPerPage) {
      for (size_t b = a + kFunctionsPerPage; b < all.size() && b <= a + kReach;
           b += kFunctionsPerPage) {
        const std::array pages = {all.subspan(a, kFunctionsPerPage),
                                  all.subspan(b, kFunctionsPerPage)};
        for (size_t n = 0; n < kFunctionsPerPage && swapper.SwapOnce(pages); ++n) improved = true;
      }
    }
  }
}

std::vector<uint64_t> OrderWith(const std::vector<TracedFunction>& functions, size_t traces,
                                double usual_weight) {
  std::vector<const TracedFunction*> order(functions.size());
  for (size_t i = 0; i < order.size(); ++i) order[i] = &functions[i];
  const FunctionGroup all = absl::MakeSpan(order);
  Bisector(traces, usual_weight).Arrange(all);
  SwapBetweenNearbyPages(all, traces);
  for (size_t i = 0; i < all.size(); i += kFunctionsPerPage) {
    SortByHeat(all.subspan(i, kFunctionsPerPage));
  }
  std::vector<uint64_t> refs(order.size());
  std::ranges::transform(order, refs.begin(), &TracedFunction::name_ref);
  return refs;
}

}  // namespace

std::vector<uint64_t> OrderFunctions(absl::Span<const Trace> traces) {
  // With more calls than this, further tries take long and gain little.
  constexpr size_t kMostCallsToTryAgain = 300000;
  size_t calls = 0;
  for (const Trace& trace : traces) calls += trace.name_refs.size();
  const std::vector<TracedFunction> functions = FunctionsIn(traces);
  std::pair<uint64_t, std::vector<uint64_t>> best(UINT64_MAX, std::vector<uint64_t>());
  // The usual lead says much if runs do things in one order, and misleads if they do not.
  for (const double usual_weight : {0.25, 3.0, 0.0}) {
    std::vector<uint64_t> order = OrderWith(functions, traces.size(), usual_weight);
    const uint64_t area = PageFaultArea(order, traces);
    if (area < best.first) best = {area, std::move(order)};
    if (calls > kMostCallsToTryAgain) break;
  }
  return std::move(best.second);
}

uint64_t PageFaultArea(absl::Span<const uint64_t> order, absl::Span<const Trace> traces) {
  absl::flat_hash_map<uint64_t, size_t> page_of;
  for (size_t i = 0; i < order.size(); ++i) page_of[order[i]] = i / kFunctionsPerPage;
  std::vector<const Trace*> touched_by(order.size() / kFunctionsPerPage + 1);
  uint64_t area = 0;
  for (const Trace& trace : traces) {
    uint64_t touched = 0;
    for (const uint64_t ref : trace.name_refs) {
      const auto page = page_of.find(ref);
      if (page == page_of.end()) continue;
      if (std::exchange(touched_by[page->second], &trace) != &trace) ++touched;
      area += touched;
    }
  }
  return area;
}

}  // namespace profvet::instr
