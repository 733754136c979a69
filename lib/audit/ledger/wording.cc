#include "audit/ledger/wording.h"

#include <algorithm>
#include <csignal>
#include <cstring>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/names.h"
#include "base/saturating.h"

namespace profvet::audit {
namespace {

struct FunctionShare {
  const Function* function;
  uint64_t calls = 0;
  uint64_t total = 0;
  uint64_t largest = 0;
};

// Empty if a counter belongs to no known function.
std::vector<FunctionShare> SharesOf(const CounterMap* counter_map, const Counts& counts) {
  std::vector<FunctionShare> shares;
  for (const Count& count : counts) {
    const Function* function =
        counter_map != nullptr ? counter_map->FunctionAt(count.index) : nullptr;
    if (function == nullptr) return {};
    if (shares.empty() || shares.back().function != function) shares.push_back({function});
    FunctionShare& share = shares.back();
    if (count.index == function->first && counter_map->CountsCalls(*function))
      share.calls = count.value;
    share.total = SaturatingAdd(share.total, count.value);
    share.largest = std::max(share.largest, count.value);
  }
  return shares;
}

}  // namespace

std::string SignalName(uint64_t number) {
  const char* name = number < NSIG ? sigabbrev_np(static_cast<int>(number)) : nullptr;
  return name != nullptr ? absl::StrCat("SIG", name) : absl::StrCat("signal ", number);
}

std::string ErrorName(uint64_t number) { return strerror(static_cast<int>(number)); }

std::string BaseName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::string ShortName(absl::string_view function) {
  constexpr size_t kLongest = 120;
  const std::string name = Demangle(function);
  return name.size() <= kLongest ? name : name.substr(0, kLongest - 3) + "...";
}

std::string CounterName(const CounterMap* counter_map, uint64_t index) {
  const Function* function = counter_map != nullptr ? counter_map->FunctionAt(index) : nullptr;
  if (function == nullptr) return absl::StrCat("counter ", index);
  return absl::StrCat("counter ", index - function->first, " of ",
                      ShortName(counter_map->NameOf(*function).text()));
}

bool IncludesCall(const CounterMap* counter_map, const Counts& counts) {
  const std::vector<FunctionShare> shares = SharesOf(counter_map, counts);
  // IR-level counters sit on edges, and do not tell calls from branches. A child on its way from
  // fork to exec passes each edge once, in the function that forked and perhaps in its caller.
  size_t with_edges = 0;
  for (const FunctionShare& share : shares) {
    if (share.calls != 0) return true;
    if (counter_map->CountsCalls(*share.function)) continue;
    // A loop's count can be kept in a register across the fork, and added all at once.
    const bool is_main = share.function->name_ref == Md5Hash("main");
    if ((share.largest > 1 && !is_main) || ++with_edges > 2) return true;
  }
  return shares.empty();
}

bool IsOnePassOfMain(const CounterMap* counter_map, const Counts& counts) {
  const std::vector<FunctionShare> shares = SharesOf(counter_map, counts);
  return shares.size() == 1 && shares[0].largest == 1 &&
         shares[0].function->name_ref == Md5Hash("main");
}

CountsPhrase PhraseCounts(const CounterMap* counter_map, const Counts& counts,
                          const std::vector<const Function*>& preferred) {
  const std::vector<FunctionShare> shares = SharesOf(counter_map, counts);
  if (shares.empty()) {
    return {absl::StrCat(Plural(Total(counts), "count"), " in ", Plural(counts.size(), "counter"))};
  }
  const FunctionShare& top = *std::ranges::max_element(shares, {}, [&](const FunctionShare& it) {
    const bool is_preferred = std::ranges::binary_search(preferred, it.function);
    return std::tuple(is_preferred, it.calls, it.calls != 0 ? 0 : it.total);
  });
  CountsPhrase phrase{.function = std::string(counter_map->NameOf(*top.function).text())};
  if (counter_map->counter_size() == 1) {
    phrase.text = top.calls != 0 ? "the coverage of " : "coverage in ";
  } else {
    phrase.text =
        top.calls != 0 ? Plural(top.calls, "call") + " of " : Plural(top.total, "count") + " in ";
  }
  phrase.text += ShortName(phrase.function);
  if (shares.size() > 1) {
    absl::StrAppend(&phrase.text, " (and counts in ", Plural(shares.size() - 1, "other function"),
                    ")");
  }
  return phrase;
}

}  // namespace profvet::audit
