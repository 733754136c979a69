#include "sample/io/fields.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "sample/io/pairing.h"
#include "sample/io/selection.h"

namespace profvet::sample {
namespace {

class Differ {
 public:
  Differ(const Names& names, DifferenceSink sink) : names_(names), sink_(sink) {}

  void Compare(Context path, const Samples* left, const Samples* right) {
    path_ = std::move(path);
    Compare(left, right);
  }

 private:
  static std::optional<std::string> Presence(const Samples* samples) {
    if (samples == nullptr) return std::nullopt;
    return absl::StrCat(samples->total, " samples");
  }

  std::vector<Share::Count> ValuesOf(const Samples& samples) const {
    std::vector<Share::Count> values = LabelledCounts(samples, names_);
    values.push_back({"checksum", samples.checksum});
    values.push_back({"attributes", samples.attributes});
    return values;
  }

  void Report(std::string field, std::optional<std::string> left,
              std::optional<std::string> right) {
    if (left != right) {
      sink_({Spell(path_, names_), std::move(field), std::move(left), std::move(right)});
    }
  }

  void CompareValues(const Samples& left, const Samples& right) {
    const std::vector<Share::Count> right_values = ValuesOf(right);
    absl::flat_hash_map<absl::string_view, uint64_t> unmatched;
    for (const auto& [label, value] : right_values) unmatched[label] = value;
    for (const auto& [label, value] : ValuesOf(left)) {
      const auto other = unmatched.extract(label);
      Report(label, absl::StrCat(value),
             other ? std::optional(absl::StrCat(other.mapped())) : std::nullopt);
    }
    for (const auto& [label, value] : right_values) {
      if (unmatched.contains(label)) Report(label, std::nullopt, absl::StrCat(value));
    }
  }

  void Compare(const Samples* left, const Samples* right) {
    if (left == nullptr || right == nullptr) {
      return Report("profile", Presence(left), Presence(right));
    }
    if (*left == *right) return;
    CompareValues(*left, *right);
    PairInlinees(*left, *right, [&](const Inlinee* a, const Inlinee* b) {
      const Inlinee& either = a != nullptr ? *a : *b;
      path_.back().site = either.at;
      path_.push_back({either.callee});
      Compare(SamplesOrNull(a), SamplesOrNull(b));
      path_.pop_back();
    });
  }

  const Names& names_;
  DifferenceSink sink_;
  Context path_;
};

}  // namespace

std::vector<Share::Count> LabelledCounts(const Samples& samples, const Names& names) {
  std::vector<Share::Count> counts = {{"total", samples.total}, {"head", samples.head}};
  const auto label = [](Location at) { return "line " + Spell(at); };
  for (const Line& line : samples.lines) counts.push_back({label(line.at), line.count});
  for (const Target& call : samples.calls) {
    counts.push_back({label(call.at) + " calls " + names.Spell(call.symbol), call.count});
  }
  for (const Target& type : samples.vtables) {
    counts.push_back({label(type.at) + " vtable " + names.Spell(type.symbol), type.count});
  }
  return counts;
}

void Diff(const Profile& left, const Profile& right, DifferenceSink sink) {
  constexpr std::pair<const char*, bool Traits::*> kCompared[] = {
      {"contexts", &Traits::contexts},
      {"pseudo-probes", &Traits::probes},
      {"pre-inlined", &Traits::pre_inlined},
      {"flow-sensitive discriminators", &Traits::flow_sensitive},
      {"partial", &Traits::partial}};
  for (const auto& [field, trait] : kCompared) {
    const bool on_left = left.traits.*trait;
    if (on_left == right.traits.*trait) continue;
    sink({"", field, on_left ? "yes" : "no", on_left ? "no" : "yes"});
  }
  for (const std::string& symbol : left.symbol_list) {
    if (!right.symbol_list.contains(symbol)) sink({symbol, "symbol list", "listed", std::nullopt});
  }
  for (const std::string& symbol : right.symbol_list) {
    if (!left.symbol_list.contains(symbol)) sink({symbol, "symbol list", std::nullopt, "listed"});
  }
  Names names = left.names;
  names.Add(right.names);
  Differ differ(names, sink);
  PairRecords(left, right, [&](const Record* a, const Record* b) {
    differ.Compare((a != nullptr ? a : b)->context, SamplesOrNull(a), SamplesOrNull(b));
  });
}

std::vector<Share> SharesOf(const Profile& profile, const FunctionQuery& query) {
  // Adding the query's name lets an input that has only GUIDs label the function as others do.
  Names names = profile.names;
  names.Add(query.text());
  absl::flat_hash_map<Guid, bool> matches;
  std::vector<Share> shares;
  const auto visit = [&](const Context& path, const Samples& samples) {
    const Guid function = path.back().function;
    const auto [match, added] = matches.try_emplace(function);
    if (added) match->second = Matches(query, function, profile.names);
    if (!match->second) return;
    std::string variant = path.size() > 1 ? "in " + Spell(path, names) : "";
    if (samples.checksum != 0) {
      absl::StrAppend(&variant, variant.empty() ? "" : ", ", "checksum ", samples.checksum);
    }
    shares.push_back({names.Spell(function), std::move(variant), LabelledCounts(samples, names)});
  };
  for (const Record& record : profile.records) Walk(record.context, record.samples, visit);
  return shares;
}

}  // namespace profvet::sample
