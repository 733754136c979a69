#include "sample/contexts/loader_views.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/json.h"
#include "base/names.h"
#include "sample/contexts/context_views.h"

namespace profvet::sample {
namespace {

using Sentences = std::vector<std::string>;

constexpr char kSourceAssumption[] =
    "The module still has each profiled call, and its checksums are not stale.";
constexpr char kKindAssumption[] =
    "Unless probes tell otherwise, a site with several callees is one indirect call.";

Sentences ImportAssumptions() {
  return {kSourceAssumption, kKindAssumption,
          "The link may import more by its own rules, and cannot import what is not bitcode."};
}

Sentences PromotionAssumptions() {
  return {kSourceAssumption,
          kKindAssumption,
          "Each target has debug information, and a type that fits the call.",
          "Each inlining succeeds, whatever its cost and the caller's size.",
          "No call has been duplicated, which would divide its counts.",
          "Only the loader is modelled: pgo-icall-prom may promote more from the call targets."};
}

std::string ShowAssumptions(const Sentences& assumptions) {
  return absl::StrCat("\nOnly the IR can settle these assumptions:\n  ",
                      absl::StrJoin(assumptions, "\n  "), "\n");
}

std::string ConditionOf(const Import& import) {
  Sentences conditions;
  if (import.depends_on_inlining) conditions.emplace_back("the loader inlines local callees");
  if (import.depends_on_call_kind) conditions.emplace_back("a call with one callee is indirect");
  if (conditions.empty()) return "";
  return absl::StrCat(import.expected ? "  (unless " : "  (if ", absl::StrJoin(conditions, ", or "),
                      ")");
}

std::string ImportTable(const std::vector<Import>& imports, bool expected, const Names& names) {
  std::string rows;
  for (const Import& import : imports) {
    if (import.expected != expected) continue;
    absl::StrAppendFormat(&rows, "%12d  %s  from %s%s\n", import.count,
                          NameForPeople(import.function, names),
                          CallForPeople(import.context, names), ConditionOf(import));
  }
  return rows.empty() ? rows : "       count  function\n" + rows;
}

double ShareOf(const Promotion& promotion) {
  return promotion.total == 0 ? 0 : static_cast<double>(promotion.count) / promotion.total;
}

std::string PromotionTable(const std::vector<Promotion>& promotions, bool known_indirect,
                           const Names& names) {
  std::string rows;
  for (const Promotion& promotion : promotions) {
    if (promotion.known_indirect != known_indirect) continue;
    absl::StrAppendFormat(&rows, "%12d %6.2f%%  %s -> %s\n", promotion.count,
                          100 * ShareOf(promotion), CallForPeople(promotion.context, names),
                          NameForPeople(promotion.context.back().function, names));
  }
  return rows.empty() ? rows : "       count   share  call -> target\n" + rows;
}

// The fields that name the last function of `context`.
Json CalleeAsJson(const Context& context, const Names& names) {
  const Guid function = context.back().function;
  return {{"function", names.Spell(function)},
          {"guid", Names().Spell(function)},
          {"context", Spell(context, names)}};
}

}  // namespace

std::string ShowImports(const std::vector<Import>& imports, uint64_t hot, const Names& names) {
  std::string text = absl::StrCat(
      Plural(std::ranges::count(imports, true, &Import::expected), "function"),
      " to import; the hot threshold is ", hot, ".\n", ImportTable(imports, true, names));
  const std::string possible = ImportTable(imports, false, names);
  if (!possible.empty()) absl::StrAppend(&text, "\nThese may be imported too.\n", possible);
  return text + ShowAssumptions(ImportAssumptions());
}

std::string ShowImportsAsJson(const std::vector<Import>& imports, uint64_t hot,
                              const Names& names) {
  Json report = {{"version", 1},
                 {"hot_threshold", hot},
                 {"imports", Json::array()},
                 {"possible_imports", Json::array()},
                 {"assumptions", ImportAssumptions()}};
  for (const Import& import : imports) {
    Json entry = CalleeAsJson(import.context, names);
    entry["count"] = import.count;
    entry["depends_on_inlining"] = import.depends_on_inlining;
    entry["depends_on_call_kind"] = import.depends_on_call_kind;
    report[import.expected ? "imports" : "possible_imports"].push_back(std::move(entry));
  }
  return JsonDocument(report);
}

std::string ShowPromotions(const std::vector<Promotion>& promotions, uint64_t hot,
                           const Names& names) {
  std::string text = absl::StrCat(
      Plural(std::ranges::count(promotions, true, &Promotion::known_indirect), "promotion"),
      "; the hot threshold is ", hot, ".\n", PromotionTable(promotions, true, names));
  const std::string possible = PromotionTable(promotions, false, names);
  if (!possible.empty()) {
    absl::StrAppend(
        &text, "\nThese calls have one callee, and are promoted if they are indirect.\n", possible);
  }
  return text + ShowAssumptions(PromotionAssumptions());
}

std::string ShowPromotionsAsJson(const std::vector<Promotion>& promotions, uint64_t hot,
                                 const Names& names) {
  Json report = {{"version", 1},
                 {"hot_threshold", hot},
                 {"promotions", Json::array()},
                 {"possible_promotions", Json::array()},
                 {"assumptions", PromotionAssumptions()}};
  for (const Promotion& promotion : promotions) {
    const Frame& call = promotion.context.end()[-2];
    Json entry = CalleeAsJson(promotion.context, names);
    entry["caller"] = names.Spell(call.function);
    entry["site"] = Spell(call.site);
    entry["count"] = promotion.count;
    entry["total"] = promotion.total;
    entry["share"] = ShareOf(promotion);
    report[promotion.known_indirect ? "promotions" : "possible_promotions"].push_back(
        std::move(entry));
  }
  return JsonDocument(report);
}

}  // namespace profvet::sample
