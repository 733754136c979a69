// `show --sample --json`, with the fields of LLVM's.

#include "absl/strings/str_replace.h"
#include "base/json.h"
#include "sample/io/output_order.h"
#include "sample/io/show.h"

namespace profvet::sample {
namespace {

Json LocatedJson(Location at) {
  Json json = {{"line", at.offset}};
  if (at.discriminator != 0) json["discriminator"] = at.discriminator;
  return json;
}

Json FunctionJson(Guid function, const Samples& samples, bool with_head, const Names& names,
                  const OutputOrder& order) {
  Json json = {{"name", names.Spell(function, Radix::kDecimal)}, {"total", samples.total}};
  if (with_head) json["head"] = samples.head;
  std::vector<Target> scratch;
  for (const Line& line : samples.lines) {
    Json& entry = json["body"].emplace_back(LocatedJson(line.at));
    entry["samples"] = line.count;
    for (const Target& call : order.HottestFirst(TargetsAt(samples.calls, line.at), scratch)) {
      entry["calls"].push_back(
          {{"function", names.Spell(call.symbol, Radix::kDecimal)}, {"samples", call.count}});
    }
  }
  for (const Inlinee* inlinee : order.Inlinees(samples)) {
    json["callsites"].emplace_back(LocatedJson(inlinee->at))["samples"].push_back(
        FunctionJson(inlinee->callee, inlinee->samples, false, names, order));
  }
  return json;
}

}  // namespace

// One function at a time, since a JSON tree is many times larger than its text.
std::string ShowAsJson(const Profile& profile) {
  const OutputOrder order(profile.records, profile.names);
  std::string text = "[";
  for (const uint32_t index : order.by_total()) {
    const Record& record = profile.records[index];
    std::string item =
        JsonDocument(FunctionJson(record.function(), record.samples, true, profile.names, order));
    item.pop_back();
    text += text.size() == 1 ? "\n  " : ",\n  ";
    text += absl::StrReplaceAll(item, {{"\n", "\n  "}});
  }
  return text + (profile.records.empty() ? "]\n" : "\n]\n");
}

}  // namespace profvet::sample
