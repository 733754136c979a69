#include "instr/check/donors.h"

#include <algorithm>
#include <bit>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/prefetch.h"

namespace profvet::check {
namespace {

constexpr size_t kLongestShortlist = 4;
constexpr size_t kRecordsListed = 16;

// Only IDs of these sizes, with their length field, are taken for the same when one bit differs.
constexpr bool ToleratesFlippedBit(size_t id_size) {
  return id_size >= 8 + 16 && id_size <= 8 + 128;
}

// Keys come in two forms: with the section sizes, and with this in their place for a profile whose
// header cannot be believed.
constexpr uint64_t kAnyShape = 0;

uint64_t ShapeOf(const format::RawHeader& header) {
  return absl::HashOf(header.num_records, header.num_counters, header.names_size);
}

bool HaveSameShape(const format::RawHeader& a, const format::RawHeader& b) {
  return a.num_records == b.num_records && a.num_counters == b.num_counters &&
         a.names_size == b.names_size;
}

// The key of the donors of that shape which have `content` at `offset`.
uint64_t KeyOf(uint64_t shape, uint64_t offset, Bytes content) {
  return absl::HashOf(shape, offset, content);
}

uint64_t KeyOfNames(const ExaminedLayout& layout) {
  return absl::HashOf(ShapeOf(layout.front().header()), layout.names());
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
  return different <= (ToleratesFlippedBit(expected.size()) ? 1 : 0);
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

// How much the records look like the donor's. A few are tried, and the result is positive if over a
// third of those that are not zeroed have the donor's names.
int Likeness(Bytes bytes, const Donor& donor) {
  constexpr size_t kTried = 32;
  const uint32_t stride = donor.layout->front().record_fields().stride;
  const Bytes records = Slice(bytes, donor.layout->front().sections().records);
  const size_t count = records.size() / stride;
  int balance = 0;
  for (size_t i = 0; i < count; i += count / kTried + 1) {
    const uint64_t ref = Cursor(records.substr(i * stride), donor.layout->front().order()).U64();
    if (ref != 0) balance += ref == donor.layout->name_refs[i] ? 2 : -1;
  }
  return balance;
}

}  // namespace

std::string Donor::Witnesses() const {
  if (from_binary || votes < 2) return source;
  return absl::StrCat(source, " and ", Plural(votes - 1, "other profile"));
}

size_t Donors::Enrol(const std::shared_ptr<const ExaminedLayout>& layout, const std::string& path) {
  const auto [place, is_new] = index_.emplace(layout.get(), donors_.size());
  if (!is_new) return place->second;
  donors_.push_back({layout, path});
  std::vector<uint64_t>& keys = keys_.emplace_back();
  const instr::RawSegment& front = layout->front();
  const auto list_under = [&](Extent extent) {
    for (const uint64_t shape : {kAnyShape, ShapeOf(front.header())}) {
      keys.push_back(KeyOf(shape, extent.offset, front.BytesOf(extent)));
    }
  };
  if (const Extent ids = front.sections().binary_ids; ids.size > 0) {
    id_places_.emplace(ids.offset, ids.size);
    list_under(ids);
  } else {
    keys.push_back(KeyOfNames(*layout));
  }
  const uint64_t records = front.header().num_records;
  for (uint64_t i = 0; i < records; i += records / kRecordsListed + 1) {
    record_places_.insert(front.RecordOffset(i));
    list_under({front.RecordOffset(i), 8});
  }
  return place->second;
}

// A donor's standing only ever rises, so one that drops off a shortlist can only return through
// here.
void Donors::Promote(size_t index) {
  for (const uint64_t key : keys_[index]) {
    Shortlist& list = shortlists_[key];
    if (std::ranges::count(list, index) == 0) list.push_back(index);
    std::ranges::sort(list, {}, [&](uint32_t i) { return std::pair(~Standing(donors_[i]), i); });
    if (list.size() > kLongestShortlist) list.pop_back();
  }
}

void Donors::AddProfile(const std::shared_ptr<const ExaminedLayout>& layout,
                        const std::string& path) {
  const size_t index = Enrol(layout, path);
  ++donors_[index].votes;
  Promote(index);
}

void Donors::AddBinary(const std::shared_ptr<const ExaminedLayout>& layout,
                       const std::string& path) {
  const size_t index = Enrol(layout, path);
  donors_[index].source = path;
  donors_[index].from_binary = true;
  Promote(index);
}

void Donors::LookUp(uint64_t key, std::set<size_t>& found) const {
  const auto list = shortlists_.find(key);
  if (list != shortlists_.end()) found.insert(list->second.begin(), list->second.end());
}

void Donors::LookUpBuildId(Bytes bytes, uint64_t shape, std::set<size_t>& found) const {
  for (const auto& [offset, size] : id_places_) {
    if (offset + size > bytes.size()) continue;
    std::string id(bytes.substr(offset, size));
    LookUp(KeyOf(shape, offset, id), found);
    for (size_t bit = 0; ToleratesFlippedBit(size) && bit < 8 * size; ++bit) {
      id[bit / 8] ^= 1 << bit % 8;
      LookUp(KeyOf(shape, offset, id), found);
      id[bit / 8] ^= 1 << bit % 8;
    }
  }
}

void Donors::LookUpRecords(Bytes bytes, uint64_t shape, std::set<size_t>& found) const {
  for (const uint64_t at : record_places_) {
    if (at + 8 > bytes.size()) break;
    LookUp(KeyOf(shape, at, bytes.substr(at, 8)), found);
  }
}

std::optional<DonorMatch> Donors::RivalOf(const ExaminedLayout& layout) const {
  const auto own = index_.find(&layout);
  const uint64_t standing = own != index_.end() ? Standing(donors_[own->second]) : 0;
  if (standing == UINT64_MAX) return std::nullopt;
  const format::RawHeader& header = layout.front().header();
  std::set<size_t> candidates;
  LookUpBuildId(layout.front().file(), ShapeOf(header), candidates);
  if (layout.table.binary_ids.empty()) LookUp(KeyOfNames(layout), candidates);
  std::optional<DonorMatch> best;
  for (const size_t index : candidates) {
    const Donor& donor = donors_[index];
    if (donor.layout.get() == &layout || Standing(donor) < standing) continue;
    if (!HaveSameShape(header, donor.layout->front().header())) continue;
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
  std::tuple<bool, bool, int, uint64_t> best_rank;
  std::set<size_t> candidates;
  std::set<uint64_t> shapes = {kAnyShape};
  if (part.segment) shapes.insert(ShapeOf(part.segment->header()));
  for (const uint64_t shape : shapes) {
    LookUpBuildId(bytes, shape, candidates);
    LookUpRecords(bytes, shape, candidates);
  }
  for (const size_t index : candidates) {
    const Donor& donor = donors_[index];
    const bool same_build = HasBuildIdOf(bytes, donor);
    const size_t wrong = WrongHeaderFields(bytes, donor);
    const int likeness = Likeness(bytes, donor);
    const bool fits = same_build ? wrong <= 1 || likeness > 0
                                 : !has_id && (wrong <= 1 || !part.segment) && likeness > 0;
    if (!fits) continue;
    const std::tuple rank(same_build, wrong == 0 && !RivalOf(*donor.layout),
                          same_build ? 0 : likeness, Standing(donor));
    if (best && rank <= best_rank) continue;
    best = {&donor, same_build};
    best_rank = rank;
  }
  return best;
}

const Donor* Donors::LendNames(const std::vector<uint64_t>& wanted, NameMap& names) const {
  std::vector<uint64_t> missing;
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (i + kNamesAhead < wanted.size()) Prefetch(names, wanted[i + kNamesAhead]);
    if (!names.contains(wanted[i])) missing.push_back(wanted[i]);
  }
  if (missing.empty()) return nullptr;
  const absl::flat_hash_map<uint64_t, size_t>& first_with = FirstWithEachName();
  size_t first_lender = donors_.size();
  names.reserve(names.size() + missing.size());
  for (const uint64_t ref : missing) {
    const auto lender = first_with.find(ref);
    if (lender == first_with.end()) continue;
    names.insert(*donors_[lender->second].layout->Names().find(ref));
    first_lender = std::min(first_lender, lender->second);
  }
  return first_lender < donors_.size() ? &donors_[first_lender] : nullptr;
}

const absl::flat_hash_map<uint64_t, size_t>& Donors::FirstWithEachName() const {
  const std::scoped_lock lock(names_->mutex);
  for (size_t& next = names_->donors_seen; next < donors_.size(); ++next) {
    const std::vector<uint64_t>& refs = donors_[next].layout->name_refs;
    names_->first_with.reserve(refs.size());
    for (const uint64_t ref : refs) names_->first_with.emplace(ref, next);
  }
  return names_->first_with;
}

}  // namespace profvet::check
