#include "program/dwarf_unit.h"

#include <dwarf.h>

#include "base/rules.h"

namespace profvet::program {

Result<DwarfUnit> DwarfUnit::Open(const DwarfFile& file, Dwarf_Die& root, uint64_t lowest_address) {
  DwarfUnit unit(file, root, lowest_address);
  ASSIGN_OR_RETURN(unit.split_, file.OpenSplitUnit(root));
  unit.addresses_ = file.AddressesOf(root);
  return unit;
}

Result<LineRow> DwarfUnit::LineAt(uint64_t address) {
  if (!lines_) {
    const std::optional<uint64_t> offset = NumberAttribute(root_, DW_AT_stmt_list);
    if (!offset) return LineRow();
    Result<LineTable> table =
        LineTable::Parse(file_->Content("line"), *offset, file_->order(), lowest_address_);
    if (!table.ok()) return file_->Unreadable(table.finding().message.c_str());
    lines_ = *std::move(table);
  }
  return lines_->At(address);
}

Status DwarfUnit::ForEachRange(Dwarf_Die& entry, RangeVisitor visit) {
  const auto visit_if_live = [&](uint64_t start, uint64_t end) {
    if (lowest_address_ <= start && start < end) visit(start, end);
  };
  if (split_.file != nullptr) return ForEachSplitRange(entry, visit_if_live);
  // Most entries have no code, and this test needs only their abbreviation.
  if (dwarf_hasattr(&entry, DW_AT_high_pc) == 0 && dwarf_hasattr(&entry, DW_AT_ranges) == 0) {
    return {};
  }
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  ptrdiff_t next = 0;
  while ((next = dwarf_ranges(&entry, next, &base, &start, &end)) > 0) visit_if_live(start, end);
  return next < 0 ? file_->Unreadable(dwarf_errmsg(-1)) : Status();
}

// The addresses of a split unit stay in the program. libdw finds them only if it has opened the
// .dwo file itself.
Status DwarfUnit::ForEachSplitRange(Dwarf_Die& entry, RangeVisitor visit) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(&entry, DW_AT_ranges, &attribute) == nullptr) {
    const std::optional<uint64_t> index = NumberAttribute(entry, DW_AT_low_pc);
    const std::optional<uint64_t> size = NumberAttribute(entry, DW_AT_high_pc);
    if (!index || !size) return {};
    const std::optional<uint64_t> start = addresses_.At(*index);
    if (!start) return file_->Unreadable("an index is past the end of .debug_addr");
    visit(*start, *start + *size);
    return {};
  }

  Dwarf_Half version = 0;
  uint8_t offset_size = 0;
  dwarf_cu_info(entry.cu, &version, nullptr, nullptr, nullptr, nullptr, nullptr, &offset_size);
  Cursor value = split_.file->ValueOf(attribute);
  Cursor list(version < 5 ? file_->Content("ranges") : split_.file->Content("rnglists"),
              file_->order());
  list.In("a range list");
  if (attribute.form == DW_FORM_rnglistx) {
    const uint64_t header_size = offset_size == 8 ? 20 : 12;
    list.Skip(header_size);
    list.Take(value.Uleb(), offset_size);
    list.Seek(header_size + list.Pointer(offset_size));
  } else {
    list.Seek(NumberAttribute(root_, DW_AT_GNU_ranges_base).value_or(0) +
              value.Pointer(offset_size));
  }
  list.Fail(value.status());
  version < 5 ? ReadRangesOfVersion4(list, visit) : ReadRangesOfVersion5(list, visit);
  return list.ok() ? Status() : file_->Unreadable(list.status().finding().message.c_str());
}

void DwarfUnit::ReadRangesOfVersion4(Cursor& list, RangeVisitor visit) {
  const uint64_t new_base_mark = addresses_.address_size == 8 ? UINT64_MAX : UINT32_MAX;
  Dwarf_Addr base = 0;
  dwarf_lowpc(&root_, &base);
  while (true) {
    const uint64_t start = list.Pointer(addresses_.address_size);
    const uint64_t end = list.Pointer(addresses_.address_size);
    if (!list.ok() || (start == 0 && end == 0)) return;
    if (start == new_base_mark) {
      base = end;
    } else {
      visit(base + start, base + end);
    }
  }
}

void DwarfUnit::ReadRangesOfVersion5(Cursor& list, RangeVisitor visit) {
  const auto indexed_address = [&] {
    const std::optional<uint64_t> address = addresses_.At(list.Uleb());
    if (!address) list.Fail(kMalformed, list.offset(), "an index is past the end of .debug_addr");
    return address.value_or(0);
  };
  Dwarf_Addr base = 0;
  dwarf_lowpc(&root_, &base);
  for (uint8_t kind = list.U8(); kind != DW_RLE_end_of_list; kind = list.U8()) {
    if (kind == DW_RLE_base_addressx) {
      base = indexed_address();
    } else if (kind == DW_RLE_startx_endx || kind == DW_RLE_startx_length) {
      const uint64_t start = indexed_address();
      visit(start, kind == DW_RLE_startx_endx ? indexed_address() : start + list.Uleb());
    } else if (kind == DW_RLE_offset_pair) {
      const uint64_t start = base + list.Uleb();
      const uint64_t end = base + list.Uleb();
      // Offsets from dropped code may reach the addresses of live code.
      if (base >= lowest_address_) visit(start, end);
    } else {
      // The other kinds hold addresses, which no linker fills in for a .dwo file.
      list.Fail(kMalformed, list.offset(), "a split unit's range is of an unknown kind");
    }
  }
}

}  // namespace profvet::program
