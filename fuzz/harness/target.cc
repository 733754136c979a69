#include "fuzz/harness/target.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "fuzz/harness/run.h"

namespace profvet::fuzz {
namespace {

std::vector<Target>& Registry() {
  static std::vector<Target> targets;
  return targets;
}

}  // namespace

Registration::Registration(Target target) {
  const auto place = std::ranges::upper_bound(Registry(), target.name, {}, &Target::name);
  Registry().insert(place, std::move(target));
}

const std::vector<Target>& Targets() { return Registry(); }

const Target* FindTarget(absl::string_view name) {
  const auto found = std::ranges::find(Targets(), name, &Target::name);
  return found == Targets().end() ? nullptr : &*found;
}

void Violated(absl::string_view property, absl::string_view details) {
  const std::string report =
      absl::StrCat("\n", kViolationMark, property, "\n",
                   absl::StrReplaceAll(absl::CHexEscape(details), {{"\\n", "\n"}}), "\n");
  std::fputs(report.c_str(), stderr);
  std::abort();
}

void RequireSame(absl::string_view ours, absl::string_view expected, absl::string_view property) {
  if (ours == expected) return;
  constexpr size_t kBefore = 300;
  constexpr size_t kShown = 900;
  const size_t at = std::ranges::mismatch(ours, expected).in1 - ours.begin();
  const size_t from = at - std::min(at, kBefore);
  Violated(property,
           absl::StrCat("They differ at byte ", at, ".\n--- got\n", ours.substr(from, kShown),
                        "\n--- expected\n", expected.substr(from, kShown)));
}

}  // namespace profvet::fuzz
