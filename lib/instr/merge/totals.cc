#include "instr/merge/totals.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "instr/merge/rules.h"

namespace profvet::merge {

void Totals::AddProfile(const instr::Profile& profile, uint32_t input, uint64_t weight,
                        std::vector<Finding>& warnings) {
  absl::flat_hash_map<std::pair<absl::string_view, uint64_t>, size_t> first_size;
  Clues clues;
  KeptNames kept;
  for (const instr::Record& record : profile.records) {
    clues.Add(record.name.text(), record.hash, !record.bitmap.empty());
    // A text file's order is its author's, so there the first record sets the size, as in LLVM.
    if (profile.origin.encoding == instr::Encoding::kText) {
      const size_t size = record.counters.size();
      const size_t first =
          first_size.try_emplace({record.name.text(), record.hash}, size).first->second;
      if (size != first) {
        const std::string message =
            absl::StrCat("kept the first record, with ", Plural(first, "counter"),
                         "; dropped a later one with ", size);
        warnings.emplace_back(kCounterMismatch, message).function = std::string(record.name.text());
        continue;
      }
    }
    records.Add(record, input, weight, kept);
  }
  metadata.AddInput(profile, clues, input, weight);
}

}  // namespace profvet::merge
