#include "audit/report/recover.h"

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "audit/ledger/rules.h"
#include "audit/ledger/wording.h"
#include "base/saturating.h"
#include "instr/check/plausibility.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/sections.h"
#include "instr/merge/output_version.h"

namespace profvet::audit {
namespace {

instr::Record EarnedRecord(const BinaryAccount& binary, const Function& function) {
  instr::Record record{.name = binary.layout->NameOf(function), .hash = function.hash};
  for (uint64_t i = 0; i < function.counters; ++i) {
    record.counters.push_back(ValueAt(binary.earned, function.first + i));
  }
  for (uint64_t i = 0; i < function.bitmap_bytes; ++i) {
    record.bitmap.push_back(ValueAt(binary.bitmap, function.bitmap_offset + i));
  }
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    record.sites[kind].resize(function.sites[kind]);
  }
  return record;
}

class Recovery {
 public:
  explicit Recovery(AuditResult& result) : result_(result) {}

  Status Add(const BinaryAccount& binary) {
    const Layout* layout = binary.layout.get();
    if (layout == nullptr || layout->functions.empty()) {
      LeaveOut(binary.path, layout == nullptr ? "the file is gone or was rebuilt"
                                              : "it has no function records");
      return {};
    }
    const uint64_t flags = layout->flags & ~format::kTemporal;
    if (!profile_.records.empty() && ((profile_.flags ^ flags) & format::kIrLevel) != 0) {
      return instr::CannotHold("one profile cannot hold both front-end and IR-level counts");
    }
    profile_.flags |= flags;
    if (!layout->build_id.empty()) {
      profile_.binary_ids.push_back(absl::HexStringToBytes(layout->build_id));
    }
    merge::Clues clues;
    std::set<std::pair<uint64_t, uint64_t>> seen;  // Weak definitions can share their counters.
    for (const Function& function : layout->functions) {
      if (!seen.emplace(function.first, function.name_ref).second) continue;
      instr::Record record = EarnedRecord(binary, function);
      clues.Add(record.name.text(), record.hash, !record.bitmap.empty());
      Add(std::move(record));
    }
    votes_.Add({.encoding = instr::Encoding::kRaw, .version = layout->raw_version}, flags, clues);
    return {};
  }

  Result<std::string> Encode() {
    instr::Canonicalize(profile_);
    return instr::WriteIndexed(profile_, votes_.Choose(profile_, result_.findings));
  }

 private:
  void LeaveOut(const std::string& what, const std::string& why) {
    result_.Add({kNotAudited, "the recovered profile leaves out " + what + ": " + why});
  }

  void Add(instr::Record record) {
    if (std::ranges::max(record.counters) > format::kLargestRawCount) {
      return LeaveOut(ShortName(record.name.text()), "its counters were overwritten");
    }
    const auto [entry, is_new] =
        places_.try_emplace({record.name.ref(), record.hash}, profile_.records.size());
    if (is_new) return profile_.records.push_back(std::move(record));
    instr::Record& sum = profile_.records[entry->second];
    if (sum.counters.size() != record.counters.size() ||
        sum.bitmap.size() != record.bitmap.size()) {
      return LeaveOut("one module's " + ShortName(record.name.text()),
                      "another has the same hash but other counters");
    }
    for (size_t i = 0; i < sum.counters.size(); ++i) {
      sum.counters[i] =
          std::min(SaturatingAdd(sum.counters[i], record.counters[i]), instr::kLargestCount);
    }
    for (size_t i = 0; i < sum.bitmap.size(); ++i) sum.bitmap[i] |= record.bitmap[i];
  }

  AuditResult& result_;
  instr::Profile profile_;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, size_t> places_;
  merge::VersionVotes votes_;
};

}  // namespace

Result<std::string> RecoverProfile(AuditResult& result) {
  Recovery recovery(result);
  for (const BinaryAccount& binary : result.binaries) RETURN_IF_ERROR(recovery.Add(binary));
  return recovery.Encode();
}

}  // namespace profvet::audit
