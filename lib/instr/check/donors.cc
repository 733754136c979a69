#include "instr/check/donors.h"

#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"

namespace profvet::check {
namespace {

std::array<uint64_t, 3> ShapeOf(const format::RawHeader& header) {
  return {header.num_records, header.num_counters, header.names_size};
}

uint64_t Standing(const Donor& donor) { return donor.from_binary ? UINT64_MAX : donor.votes; }

Bytes Slice(Bytes bytes, Extent extent) {
  return bytes.substr(std::min<uint64_t>(extent.offset, bytes.size()), extent.size);
}

// Whether `bytes` have the donor's build ID in its place. Two real IDs differ in half their bits,
// so one that is a single bit off is the same one, damaged.
bool HasBuildIdOf(Bytes bytes, const Donor& donor) {
  const Extent extent = donor.layout->front().sections().binary_ids;
  const Bytes expected = donor.layout->front().BytesOf(extent);
  const Bytes found = Slice(bytes, extent);
  if (expected.empty() || found.size() != expected.size()) return false;
  int different = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    different += std::popcount<uint8_t>(found[i] ^ expected[i]);
  }
  constexpr size_t kLongId = 8 + 16;
  return different <= (expected.size() >= kLongId ? 1 : 0);
}

size_t WrongHeaderFields(Bytes bytes, const Donor& donor) {
  Cursor header(bytes, donor.layout->front().order());
  size_t wrong = 0;
  for (const format::RawHeaderField& field : format::kRawHeaderFields) {
    if (!field.IsIn(donor.layout->front().version())) continue;
    const bool equal = header.U64() == donor.layout->front().header().*field.member;
    wrong += !equal && merge::IsLayoutField(field, donor.layout->front().header()) ? 1 : 0;
  }
  return wrong;
}

// Whether most of a sample of the records that are there, and not zeroed, have the donor's names.
bool HasRecordsOf(Bytes bytes, const Donor& donor) {
  constexpr size_t kSample = 32;
  const uint32_t stride = donor.layout->front().record_fields().stride;
  const Bytes records = Slice(bytes, donor.layout->front().sections().records);
  const size_t count = records.size() / stride;
  int balance = 0;
  for (size_t i = 0; i < count; i += count / kSample + 1) {
    const uint64_t ref = Cursor(records.substr(i * stride), donor.layout->front().order()).U64();
    if (ref != 0) balance += ref == donor.layout->name_refs[i] ? 2 : -1;
  }
  return balance > 0;
}

}  // namespace

std::string Donor::Witnesses() const {
  if (from_binary || votes < 2) return source;
  return absl::StrCat(source, " and ", Plural(votes - 1, "other profile"));
}

Donor& Donors::DonorFor(const std::shared_ptr<const RawLayout>& layout, const std::string& path) {
  const auto [place, is_new] = index_.emplace(layout.get(), donors_.size());
  if (is_new) {
    donors_.push_back({layout, path});
    by_shape_[ShapeOf(donors_.back().layout->front().header())].push_back(place->second);
  }
  return donors_[place->second];
}

void Donors::AddProfile(const std::shared_ptr<const RawLayout>& layout, const std::string& path) {
  ++DonorFor(layout, path).votes;
}

void Donors::AddBinary(const std::shared_ptr<const RawLayout>& layout, const std::string& path) {
  Donor& donor = DonorFor(layout, path);
  donor.source = path;
  donor.from_binary = true;
}

std::optional<DonorMatch> Donors::RivalOf(const RawLayout& layout) const {
  const auto own = index_.find(&layout);
  const uint64_t standing = own != index_.end() ? Standing(donors_[own->second]) : 0;
  const auto group = by_shape_.find(ShapeOf(layout.front().header()));
  if (group == by_shape_.end() || standing == UINT64_MAX) return std::nullopt;
  std::optional<DonorMatch> best;
  for (const size_t index : group->second) {
    const Donor& donor = donors_[index];
    if (donor.layout.get() == &layout || Standing(donor) < standing) continue;
    if (best && Standing(donor) <= Standing(*best->donor)) continue;
    const DonorMatch match{&donor, HasBuildIdOf(layout.front().file(), donor),
                           Standing(donor) > standing};
    const bool anonymous =
        layout.table.binary_ids.empty() && donor.layout->table.binary_ids.empty();
    if (match.same_build ||
        (anonymous && match.decisive && layout.names() == donor.layout->names())) {
      best = match;
    }
  }
  return best;
}

std::optional<DonorMatch> Donors::Match(const RawPart& part, Bytes bytes) const {
  if (part.IsWhole()) return RivalOf(*part.layout);
  const bool has_id = part.layout && part.layout->names_in_place && part.zeroed.empty() &&
                      !part.layout->table.binary_ids.empty();
  std::optional<DonorMatch> best;
  // A binary has the last word, but its header is a reconstruction: real ones may be padded.
  std::tuple<bool, bool, uint64_t> best_rank;
  for (const Donor& donor : donors_) {
    const bool same_build = HasBuildIdOf(bytes, donor);
    const size_t wrong = WrongHeaderFields(bytes, donor);
    const bool fits = same_build
                          ? wrong <= 1 || HasRecordsOf(bytes, donor)
                          : !has_id && (wrong <= 1 || !part.segment) && HasRecordsOf(bytes, donor);
    const std::tuple rank(same_build, wrong == 0 && !RivalOf(*donor.layout), Standing(donor));
    if (!fits || (best && rank <= best_rank)) continue;
    best = {&donor, same_build};
    best_rank = rank;
  }
  return best;
}

const Donor* Donors::LendNames(const std::vector<uint64_t>& wanted, NameMap& names) const {
  absl::flat_hash_set<uint64_t> missing;
  for (const uint64_t ref : wanted) {
    if (!names.contains(ref)) missing.insert(ref);
  }
  const Donor* lender = nullptr;
  for (const Donor& donor : donors_) {
    if (missing.empty()) break;
    for (const uint64_t ref : donor.layout->name_refs) {
      if (missing.erase(ref) == 0) continue;
      names.insert(*donor.layout->Names().find(ref));
      if (lender == nullptr) lender = &donor;
    }
  }
  return lender;
}

}  // namespace profvet::check
