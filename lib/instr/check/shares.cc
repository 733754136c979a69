#include "instr/check/shares.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "instr/check/raw_parts.h"
#include "instr/io/raw_reader.h"
#include "instr/io/read.h"

namespace profvet::check {
namespace {

Share ShareOf(absl::string_view name, const instr::Record& record) {
  Share share{std::string(name), absl::StrFormat("hash 0x%x", record.hash)};
  for (size_t i = 0; i < record.counters.size(); ++i) {
    share.counts.push_back({absl::StrCat("counter ", i), record.counters[i]});
  }
  return share;
}

}  // namespace

// The caller holds the mutex.
bool ShareReader::Matches(absl::string_view name, uint64_t ref, uint64_t hash) {
  const auto [known, is_new] = name_matches_.try_emplace(ref);
  if (is_new) known->second = query_.MatchesName(name);
  return known->second || query_.MatchesHash(hash);
}

std::vector<size_t> ShareReader::MatchingRecords(
    const std::shared_ptr<const ExaminedLayout>& layout) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = records_.find(layout); known != records_.end()) return known->second;
  std::vector<size_t> records;
  for (size_t i = 0; i < layout->name_refs.size(); ++i) {
    const uint64_t ref = layout->name_refs[i];
    const absl::string_view name = layout->NameOf(i);
    if (layout->sound[i] && !name.empty() && Matches(name, ref, layout->table.functions[i].hash)) {
      records.push_back(i);
    }
  }
  if (layout->findings.empty()) records_.emplace(layout, records);
  return records;
}

Result<std::vector<Share>> ShareReader::Read(Bytes file) {
  std::vector<Share> shares;
  if (!instr::HasRawMagic(file)) {
    ASSIGN_OR_RETURN(const instr::Profile profile, instr::ReadProfile(file));
    const std::scoped_lock lock(mutex_);
    for (const instr::Record& record : profile.records) {
      if (Matches(record.name.text(), record.name.ref(), record.hash)) {
        shares.push_back(ShareOf(record.name.text(), record));
      }
    }
    return shares;
  }
  const std::vector<RawPart> parts = SplitRaw(file, cache_);
  // Blame explains a merge, so it takes the files that a merge takes.
  const auto is_doubtful = [](const RawPart& part) {
    return !part.segment || part.segment->IsCorrelated() || HasError(part.findings);
  };
  if (std::ranges::any_of(parts, is_doubtful)) RETURN_IF_ERROR(instr::ReadRaw(file).status());
  for (const RawPart& part : parts) {
    if (!part.segment || part.IsCut()) continue;
    for (const size_t i : MatchingRecords(part.layout)) {
      shares.push_back(
          ShareOf(part.layout->NameOf(i),
                  instr::DecodeRecord(*part.segment, part.layout->table.functions[i])));
    }
  }
  return shares;
}

}  // namespace profvet::check
