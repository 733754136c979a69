#include "instr/io/raw_values.h"

#include <algorithm>
#include <bitset>

#include "absl/container/flat_hash_map.h"
#include "base/prefetch.h"
#include "instr/io/sections.h"

namespace profvet::instr {
namespace {

// Addresses change from run to run, so this is done for each file. Few functions are ever called
// indirectly: indexing those and scanning the records is cheaper than indexing the records.
void NameCallTargets(const RawSegment& segment, std::vector<RawValue>& values) {
  absl::flat_hash_map<uint64_t, uint64_t> name_at;
  // Rules out most functions for less than a lookup costs.
  std::bitset<8192> maybe_called;
  const auto bit_of = [](uint64_t address) { return address / 16 % 8192; };
  for (const RawValue& value : values) {
    if (value.kind != format::kCallTarget || value.entry.value == 0) continue;
    name_at[value.entry.value] = 0;
    maybe_called[bit_of(value.entry.value)] = true;
  }
  if (name_at.empty()) return;
  const format::RawRecordFields& fields = segment.record_fields();
  for (Cursor records = segment.CursorOver(segment.sections().records); !records.AtEnd();) {
    const char* record = records.Take(fields.stride).data();
    const uint64_t address = segment.pointer_size() == 8
                                 ? Load<uint64_t>(record + fields.function_ptr, segment.order())
                                 : Load<uint32_t>(record + fields.function_ptr, segment.order());
    if (!maybe_called[bit_of(address)]) continue;
    // Of two functions folded to one address, the earlier record wins.
    if (const auto found = name_at.find(address); found != name_at.end() && found->second == 0) {
      found->second = Load<uint64_t>(record, segment.order());
    }
  }
  for (RawValue& value : values) {
    if (value.kind == format::kCallTarget) value.entry.value = name_at[value.entry.value];
  }
}

// An object points into its vtable, not at its start.
void NameVtables(const RawSegment& segment, std::vector<RawValue>& values) {
  std::vector<RawVtable> vtables;
  const uint64_t count = segment.BytesOf(segment.sections().vtables).size() /
                         format::VtableStride(segment.pointer_size());
  for (uint64_t i = 0; i < count; ++i) {
    if (const RawVtable vtable = segment.VtableAt(i); vtable.address != 0 && vtable.size != 0) {
      vtables.push_back(vtable);
    }
  }
  std::ranges::stable_sort(vtables, std::greater(), &RawVtable::address);
  for (RawValue& value : values) {
    if (value.kind != format::kVtableTarget) continue;
    const uint64_t address = value.entry.value;
    const auto below =
        std::ranges::lower_bound(vtables, address, std::greater(), &RawVtable::address);
    const bool inside = below != vtables.end() && address - below->address < below->size;
    value.entry.value = inside ? below->name_ref : 0;
  }
}

}  // namespace

Status ReadRawValues(const RawSegment& segment, const RawTable& table, RawValues& out) {
  out = {.end = segment.sections().values_offset};
  Cursor cursor(segment.file(), segment.order());
  cursor.In("the value data").Seek(out.end);
  ValueBlock block;
  for (const size_t function : table.with_values) {
    if (out.blocks + 8 < table.with_values.size()) {
      Prefetch(&table.functions[table.with_values[out.blocks + 8]].num_sites);
    }
    ReadValueBlock(cursor, block);
    if (!cursor.ok()) break;
    const auto size_of = [](const ValueBlock::Kind& kind) { return kind.site_sizes.size(); };
    if (!std::ranges::equal(block.kinds, table.functions[function].num_sites, {}, size_of)) {
      out.resized.emplace_back(function, block.num_sites());
    }
    block.ForEachValue([&](uint32_t kind, uint32_t site, ValueCount entry) {
      out.values.push_back({function, kind, site, entry});
    });
    ++out.blocks;
    out.end = cursor.offset();
  }
  NameCallTargets(segment, out.values);
  NameVtables(segment, out.values);
  if (cursor.ok()) return {};
  Finding finding = cursor.status().finding();
  if (out.blocks < table.with_values.size()) {
    finding.function = std::string(table.functions[table.with_values[out.blocks]].name.text());
  }
  if (finding.offset == segment.sections().values_offset &&
      finding.offset == segment.file().size()) {
    finding.cause =
        "The stock runtime writes no value data in continuous mode (%c) or through "
        "__llvm_profile_write_buffer. Or else the writer was killed just before it.";
    finding.remedy =
        "`profvet salvage` recovers every counter. To get a whole file, compile with -mllvm "
        "-disable-vp; or link with `profvet flags runtime`, and fill buffers with "
        "profvet_write_profile.";
  }
  return finding;
}

}  // namespace profvet::instr
