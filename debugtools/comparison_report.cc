#include "debugtools/comparison_report.h"

#include <iterator>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/names.h"

namespace profvet {
namespace {

std::vector<const ops::ComparedFunction*> ListedDifferences(const ops::Comparison& comparison,
                                                            size_t most) {
  std::vector<const ops::ComparedFunction*> listed;
  std::vector<size_t> seen(std::size(ops::kFitNames));
  for (const ops::ComparedFunction& function : comparison.differences) {
    if (seen[static_cast<size_t>(function.fit)]++ < most) listed.push_back(&function);
  }
  return listed;
}

}  // namespace

std::string DescribeComparison(const ops::Comparison& comparison, size_t most) {
  std::vector<std::string> tally;
  for (size_t i = 0; i < comparison.functions.size(); ++i) {
    if (i > static_cast<size_t>(ops::Fit::kGone) && comparison.functions[i] == 0) continue;
    tally.push_back(absl::StrCat(comparison.functions[i], " ", ops::kFitNames[i]));
  }
  std::string text;
  const auto line = [&](const auto&... parts) {
    absl::StrAppend(&text, Printable(absl::StrCat(parts...)), "\n");
  };
  line("functions, against ", ops::DescribeModules(comparison.modules, "and"), ": ",
       absl::StrJoin(tally, ", "));
  const auto listed = ListedDifferences(comparison, most);
  for (const ops::ComparedFunction* function : listed) {
    const bool weighed = ops::IsDiscarded(function->fit) || function->weight > 0;
    const bool placed = comparison.modules.size() > 1 && !function->module.empty();
    line(absl::StrFormat("  %-11s %6s  ", ops::NameOf(function->fit),
                         weighed ? ops::Percent(comparison.PercentOf(function->weight)) : ""),
         Demangle(function->name), placed ? "  (" + function->module + ")" : "");
  }
  if (const size_t more = comparison.differences.size() - listed.size()) {
    line("  and ", more, " more; --all lists them");
  }
  if (comparison.Count(ops::Fit::kPlaceholder) > 0) {
    line(
        "  a placeholder stands for a function that its program does not use; llvm-cov's "
        "\"mismatched data\" about it is harmless");
  }
  if (!comparison.caveat.empty()) line("  ", comparison.caveat);
  line("stale: a compiler would discard ", ops::Percent(comparison.StalePercent()), " of ",
       Plural(comparison.weight, comparison.unit),
       comparison.unknown_weight > 0
           ? "; " + ops::Percent(comparison.PercentOf(comparison.unknown_weight)) + " is unknown"
           : "");
  return text;
}

Json ToJson(const ops::Comparison& comparison, size_t most) {
  Json functions = Json::object();
  for (size_t i = 0; i < comparison.functions.size(); ++i) {
    functions[ops::kFitNames[i]] = comparison.functions[i];
  }
  Json differences = Json::array();
  for (const ops::ComparedFunction* function : ListedDifferences(comparison, most)) {
    differences.push_back({{"fit", ops::NameOf(function->fit)},
                           {"function", function->name},
                           {"demangled", Demangle(function->name)},
                           {"module", function->module.empty() ? Json() : Json(function->module)},
                           {"weight", function->weight}});
  }
  return {{"unit", std::string(comparison.unit)},
          {"modules", comparison.modules},
          {"functions", std::move(functions)},
          {"weight", comparison.weight},
          {"discarded_weight", comparison.discarded_weight},
          {"unknown_weight", comparison.unknown_weight},
          {"stale_percent", comparison.StalePercent()},
          {"caveat", comparison.caveat},
          {"differences", std::move(differences)}};
}

}  // namespace profvet
