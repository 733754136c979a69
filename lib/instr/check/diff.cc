#include "instr/check/diff.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/names.h"
#include "base/saturating.h"
#include "instr/check/vocabulary.h"
#include "instr/io/name_index.h"
#include "instr/merge/sum.h"

namespace profvet::check {
namespace {

using Text = std::optional<std::string>;

// Calls visit(key, left, right) for each key of either map, with null for the side that lacks it.
template <typename Map, typename Visitor>
void ForEachKey(const Map& left, const Map& right, Visitor visit) {
  for (auto a = left.begin(), b = right.begin(); a != left.end() || b != right.end();) {
    const bool in_left = b == right.end() || (a != left.end() && !(b->first < a->first));
    const bool in_right = a == left.end() || (b != right.end() && !(a->first < b->first));
    visit(in_left ? a->first : b->first, in_left ? &a->second : nullptr,
          in_right ? &b->second : nullptr);
    if (in_left) ++a;
    if (in_right) ++b;
  }
}

// Unlike a merge, a comparison must drop no record and cut no site, so it takes only the merger's
// arithmetic and not its choices. It also adds up a site's unknown targets, which a merge keeps
// apart: tools differ in how they pair those.
struct Summed {
  instr::Record record;
  bool pseudo = false;
  std::map<std::tuple<uint32_t, size_t, uint64_t>, uint64_t> values;  // By kind, site and value.
};

// By hash and number of counters.
using Variants = std::map<std::pair<uint64_t, size_t>, Summed>;

class ProfileDiffer {
 public:
  ProfileDiffer(const instr::Profile& left, const instr::Profile& right, DifferenceSink sink)
      : left_(left),
        right_(right),
        sink_(sink),
        names_(left),
        with_text_(left.origin.encoding == instr::Encoding::kText ||
                   right.origin.encoding == instr::Encoding::kText) {
    for (const instr::Record& record : right.records) names_.Add(record.name);
    for (const auto* list : {&right.vtable_names, &right.callee_names, &left.callee_names}) {
      for (const instr::Name& name : *list) names_.Add(name);
    }
  }

  void Run() {
    const uint64_t mask = with_text_ ? ~format::kFunctionEntryOnly : UINT64_MAX;
    Compare("", "kind", DescribeFlags(left_.flags & mask), DescribeFlags(right_.flags & mask));
    CompareSets("binary ID", left_.binary_ids, right_.binary_ids,
                [](const std::string& id) { return absl::BytesToHexString(id); });
    if (!with_text_) {
      CompareSets("vtable", left_.vtable_names, right_.vtable_names,
                  [](const instr::Name& name) { return std::string(name.text()); });
    }
    CompareTraces();
    ForEachKey(Sum(left_), Sum(right_),
               [&](absl::string_view name, const Variants* a, const Variants* b) {
                 CompareVariants(name, a != nullptr ? *a : none_, b != nullptr ? *b : none_);
               });
  }

 private:
  void Compare(absl::string_view function, std::string field, Text a, Text b) const {
    if (a != b) sink_({std::string(function), std::move(field), std::move(a), std::move(b)});
  }

  template <typename T, typename Speller>
  void CompareSets(const char* field, const std::vector<T>& a, const std::vector<T>& b,
                   Speller spell) const {
    if (a.empty() || b.empty()) return;
    std::map<T, std::array<Text, 2>> sides;
    for (const T& item : a) sides[item][0] = spell(item);
    for (const T& item : b) sides[item][1] = spell(item);
    for (const auto& [item, texts] : sides) Compare("", field, texts[0], texts[1]);
  }

  std::string NameOf(uint64_t ref) const {
    const absl::string_view name = names_.Find(ref);
    return !name.empty() ? Demangle(name) : ref == 0 ? "unknown" : absl::StrFormat("0x%016x", ref);
  }

  void CompareTraces() const {
    Compare("", "traces seen", absl::StrCat(left_.trace_stream_size),
            absl::StrCat(right_.trace_stream_size));
    std::map<instr::Trace, std::array<uint64_t, 2>> copies;
    for (const instr::Trace& trace : left_.traces) ++copies[trace][0];
    for (const instr::Trace& trace : right_.traces) ++copies[trace][1];
    for (const auto& [trace, counts] : copies) {
      constexpr size_t kShown = 5;
      std::vector<std::string> calls;
      for (const uint64_t ref : absl::MakeSpan(trace.name_refs).subspan(0, kShown)) {
        calls.push_back(NameOf(ref));
      }
      Compare(
          "",
          absl::StrCat("copies of a trace of ", Plural(trace.name_refs.size(), "function"),
                       " with weight ", trace.weight, " that starts ", absl::StrJoin(calls, ", ")),
          absl::StrCat(counts[0]), absl::StrCat(counts[1]));
    }
  }

  std::map<absl::string_view, Variants> Sum(const instr::Profile& profile) const {
    std::map<absl::string_view, Variants> functions;
    // Real counts go first, so that the order of a function's records cannot matter.
    std::vector<std::reference_wrapper<const instr::Record>> records(profile.records.begin(),
                                                                     profile.records.end());
    std::ranges::partition(records, std::not_fn(&instr::Record::IsPseudo));
    for (const instr::Record& record : records) {
      Summed& sum = functions[record.name.text()][{record.hash, record.counters.size()}];
      instr::Record& total = sum.record;
      sum.pseudo = record.IsPseudo() && (sum.pseudo || total.counters.empty());
      total.counters.resize(record.counters.size());
      merge::AddCounters(record.counters, absl::MakeSpan(total.counters), !sum.pseudo);
      merge::AddBitmapAndUniformity(record, total);
      for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
        total.sites[kind].resize(std::max(total.sites[kind].size(), record.sites[kind].size()));
        for (size_t site = 0; site < record.sites[kind].size(); ++site) {
          for (const auto [value, count] : record.sites[kind][site]) {
            // Text cannot spell a target that it has no name for.
            const bool unspellable =
                with_text_ && kind != format::kMemopSize && names_.Find(value).empty();
            uint64_t& so_far = sum.values[{kind, site, unspellable ? 0 : value}];
            so_far = SaturatingAdd(so_far, count);
          }
        }
      }
    }
    return functions;
  }

  void CompareVariants(absl::string_view name, const Variants& left, const Variants& right) const {
    const bool several = left.size() > 1 || right.size() > 1;
    ForEachKey(left, right, [&](const auto& key, const Summed* a, const Summed* b) {
      const std::string hash = absl::StrFormat("hash 0x%x", key.first);
      if (a != nullptr && b != nullptr) {
        CompareRecords(name, several ? hash + ", " : "", *a, *b);
        return;
      }
      const std::vector<uint64_t>& counters = (a != nullptr ? a : b)->record.counters;
      const std::string text = absl::StrCat(Plural(counters.size(), "counter"), ", the largest ",
                                            std::ranges::max(counters));
      Compare(name, "record with " + hash, a != nullptr ? Text(text) : Text(),
              b != nullptr ? Text(text) : Text());
    });
  }

  void CompareRecords(absl::string_view name, const std::string& prefix, const Summed& left,
                      const Summed& right) const {
    const instr::Record& a = left.record;
    const instr::Record& b = right.record;
    for (size_t i = 0; i < a.counters.size(); ++i) {
      if (a.counters[i] == b.counters[i]) continue;
      Compare(name, absl::StrCat(prefix, "counter ", i), absl::StrCat(a.counters[i]),
              absl::StrCat(b.counters[i]));
    }
    const auto hex = [](const std::vector<uint8_t>& bytes) {
      return bytes.empty() ? Text()
                           : absl::BytesToHexString(std::string(bytes.begin(), bytes.end()));
    };
    Compare(name, prefix + "MC/DC bitmap", hex(a.bitmap), hex(b.bitmap));
    const std::vector<uint8_t> uniform_in_a = instr::UniformityBits(a);
    const std::vector<uint8_t> uniform_in_b = instr::UniformityBits(b);
    if (!uniform_in_a.empty() && !uniform_in_b.empty()) {
      Compare(name, prefix + "uniformity", hex(uniform_in_a), hex(uniform_in_b));
    }
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      if (a.sites[kind].size() == b.sites[kind].size()) continue;
      Compare(name, absl::StrCat(prefix, kValueKindNames[kind], " sites"),
              absl::StrCat(a.sites[kind].size()), absl::StrCat(b.sites[kind].size()));
    }
    ForEachKey(
        left.values, right.values, [&](const auto& key, const uint64_t* x, const uint64_t* y) {
          if (x != nullptr && y != nullptr && *x == *y) return;
          const auto& [kind, site, value] = key;
          const auto count = [](const uint64_t* n) {
            return n != nullptr ? Text(absl::StrCat(*n)) : Text();
          };
          Compare(name,
                  absl::StrCat(prefix, kValueKindNames[kind], " site ", site, ", ",
                               kind == format::kMemopSize ? absl::StrCat(value) : NameOf(value)),
                  count(x), count(y));
        });
  }

  const instr::Profile& left_;
  const instr::Profile& right_;
  const DifferenceSink sink_;
  instr::NameIndex names_;
  const bool with_text_;
  const Variants none_;
};

}  // namespace

void DiffProfiles(const instr::Profile& left, const instr::Profile& right, DifferenceSink sink) {
  ProfileDiffer(left, right, sink).Run();
}

}  // namespace profvet::check
