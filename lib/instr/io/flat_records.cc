#include "instr/io/flat_records.h"

#include <algorithm>
#include <tuple>

#include "base/arena.h"
#include "base/threshold.h"
#include "os/parallel.h"

namespace profvet::instr {
namespace {

constexpr size_t kRecordsWorthAThread = 4096;

// The names are copied, into one string.
void UnflattenPiece(absl::Span<const FlatRecord> flat, Record* records) {
  const auto starts_name = [&](size_t i) { return i == 0 || !flat[i].HasNameOf(flat[i - 1]); };
  size_t size = 0;
  for (size_t i = 0; i < flat.size(); ++i) size += starts_name(i) ? flat[i].name.size() : 0;
  const auto names = std::make_shared<std::string>();
  names->reserve(size);
  for (size_t i = 0; i < flat.size(); ++i) {
    const Bytes name = flat[i].name;
    if (starts_name(i)) names->append(name.data(), name.size());
    records[i] = flat[i].WithoutName();
    records[i].name = {names, Bytes(*names).substr(names->size() - name.size()), flat[i].name_ref};
  }
}

}  // namespace

bool HasExtras(const Record& record) {
  return !record.bitmap.empty() || !record.uniform_counters.empty() || !record.uniformity.empty() ||
         std::ranges::any_of(record.sites, [](const auto& sites) { return !sites.empty(); });
}

Record FlatRecord::WithoutName() const {
  const auto copy = [](auto span) { return std::vector(span.begin(), span.end()); };
  Record record{.hash = hash,
                .counters = copy(counters),
                .bitmap = copy(extras->bitmap),
                .uniform_counters = copy(extras->uniform_counters),
                .uniformity = copy(extras->uniformity)};
  extras->values.DecodeInto(record);
  return record;
}

Result<FlatRecords> Flatten(const std::vector<Record>& records) {
  const auto arena = std::make_shared<Arena>();
  FlatRecords flat{.storage = {arena}};
  flat.list.reserve(records.size());
  for (const Record& record : records) {
    flat.list.push_back({record.name.ref(), record.name.text(), record.hash, record.counters});
    if (!HasExtras(record)) continue;
    ASSIGN_OR_RETURN(const ValueBlock values, PackValues(record, *arena));
    flat.list.back().extras =
        arena->New(FlatExtras{record.bitmap, record.uniform_counters, record.uniformity, values});
  }
  const auto before = [](const FlatRecord& a, const FlatRecord& b) {
    if (a.HasNameOf(b)) return a.hash < b.hash;
    return std::tie(a.name_ref, a.name) < std::tie(b.name_ref, b.name);
  };
  if (!std::ranges::is_sorted(flat.list, before)) std::ranges::stable_sort(flat.list, before);
  return flat;
}

std::vector<Record> Unflatten(const FlatRecords& flat, unsigned threads) {
  std::vector<Record> records(flat.list.size());
  const size_t step = Threshold(kRecordsWorthAThread);
  ParallelFor((records.size() + step - 1) / step, threads, [&](size_t piece, unsigned) {
    UnflattenPiece(absl::MakeSpan(flat.list).subspan(piece * step, step), &records[piece * step]);
  });
  return records;
}

void MakeSparse(FlatRecords& flat) {
  const auto is_used = [](const FlatRecord& record) {
    const auto is_set = [](uint64_t value) { return value != 0; };
    return std::ranges::any_of(record.counters, is_set) ||
           std::ranges::any_of(record.extras->bitmap, is_set);
  };
  std::vector<FlatRecord>& list = flat.list;
  size_t kept = 0;
  for (size_t next = 0; next < list.size();) {
    const size_t first = next;
    bool used = false;
    for (; next < list.size() && list[next].name_ref == list[first].name_ref; ++next) {
      used = used || is_used(list[next]);
    }
    for (size_t i = first; used && i < next; ++i) list[kept++] = list[i];
  }
  list.resize(kept);
}

unsigned ThreadsFor(size_t records, unsigned threads) {
  return std::min<size_t>(threads, 1 + records / Threshold(kRecordsWorthAThread));
}

}  // namespace profvet::instr
