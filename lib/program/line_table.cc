#include "program/line_table.h"

#include <dwarf.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "base/rules.h"
#include "program/signed_leb.h"

namespace profvet::program {

// The state machine of DWARF 5, section 6.2, with only the registers that a row here has.
class LineTable::Program {
 public:
  Program(LineTable& table, uint64_t lowest_address)
      : table_(table), lowest_address_(lowest_address) {}

  Status Run(Cursor& section) {
    const uint32_t short_length = section.U32();
    const uint32_t offset_size = short_length == UINT32_MAX ? 8 : 4;
    Cursor unit = section.Sub(offset_size == 8 ? section.U64() : short_length);
    ReadHeader(unit, offset_size);
    while (!unit.AtEnd()) Step(unit);
    return unit.status();
  }

 private:
  void ReadHeader(Cursor& unit, uint32_t offset_size) {
    const uint64_t start = unit.offset();
    const uint16_t version = unit.U16();
    if (version < 2 || version > 5) {
      unit.Fail(kMalformed, start, absl::StrCat("a line table has version ", version));
    }
    if (version >= 5) unit.Skip(2);  // The sizes of an address and of a segment selector.
    Cursor header = unit.Sub(unit.Pointer(offset_size));
    instruction_size_ = header.U8();
    header.Skip(version >= 4 ? 2 : 1);  // Operations in an instruction, and the default is_stmt.
    line_base_ = header.U8();
    line_range_ = header.U8();
    first_special_ = header.U8();
    if (line_range_ == 0 || first_special_ == 0) {
      header.Fail(kMalformed, start, "a line table's header has an impossible 0");
    }
    operand_counts_ = header.Take(first_special_ - 1);
    unit.Fail(header.status());
  }

  void Step(Cursor& unit) {
    const uint8_t opcode = unit.U8();
    if (opcode >= first_special_) {
      const unsigned special = opcode - first_special_;
      Advance(special / line_range_);
      row_.line += static_cast<int8_t>(line_base_) + special % line_range_;
      AddRow();
      return;
    }
    switch (opcode) {
      case 0:
        return ExtendedStep(unit);
      case DW_LNS_copy:
        return AddRow();
      case DW_LNS_advance_pc:
        return Advance(unit.Uleb());
      case DW_LNS_advance_line:
        row_.line += ReadSignedLeb(unit);
        return;
      case DW_LNS_const_add_pc:
        return Advance((UINT8_MAX - first_special_) / line_range_);
      case DW_LNS_fixed_advance_pc:
        row_.address += unit.U16();
        return;
      default:
        for (uint8_t left = operand_counts_[opcode - 1]; left > 0; --left) unit.Uleb();
    }
  }

  void ExtendedStep(Cursor& unit) {
    const uint64_t length = unit.Uleb();
    if (length == 0) return;
    Cursor operands = unit.Sub(length);
    const uint8_t opcode = operands.U8();
    if (opcode == DW_LNE_end_sequence) EndSequence();
    if (opcode == DW_LNE_set_address) row_.address = operands.Pointer(length - 1);
    if (opcode == DW_LNE_set_discriminator) row_.discriminator = operands.Uleb();
    unit.Fail(operands.status());
  }

  void Advance(uint64_t instructions) { row_.address += instructions * instruction_size_; }

  void AddRow() {
    std::vector<LineRow>& rows = table_.rows_;
    const bool has_rows = rows.size() > first_row_;
    if (has_rows && rows.back().address > row_.address) ascending_ = false;
    if (has_rows && rows.back().address == row_.address) rows.pop_back();
    rows.push_back(row_);
    row_.discriminator = 0;
  }

  // Addresses also fall where the linker has marked dropped code with the highest one.
  void EndSequence() {
    std::vector<LineRow>& rows = table_.rows_;
    const uint64_t start = rows.size() > first_row_ ? rows[first_row_].address : row_.address;
    if (ascending_ && lowest_address_ <= start && start < row_.address) {
      table_.sequences_.push_back({start, row_.address, first_row_, rows.size()});
    } else {
      rows.resize(first_row_);
    }
    first_row_ = rows.size();
    ascending_ = true;
    row_ = kFirstRow;
  }

  static constexpr LineRow kFirstRow{.line = 1};

  LineTable& table_;
  uint64_t lowest_address_;
  uint8_t instruction_size_ = 0;
  uint8_t line_base_ = 0;
  uint8_t line_range_ = 0;
  uint8_t first_special_ = 0;
  Bytes operand_counts_;
  LineRow row_ = kFirstRow;
  size_t first_row_ = 0;  // Of the current sequence.
  bool ascending_ = true;
};

Result<LineTable> LineTable::Parse(Bytes section, uint64_t offset, std::endian order,
                                   uint64_t lowest_address) {
  LineTable table;
  Cursor cursor(section, order);
  cursor.In("a line table").Seek(offset);
  RETURN_IF_ERROR(Program(table, lowest_address).Run(cursor));
  std::ranges::stable_sort(table.sequences_, {}, &Sequence::start);
  return table;
}

LineRow LineTable::At(uint64_t address) const {
  const auto after = std::ranges::upper_bound(sequences_, address, {}, &Sequence::start);
  if (after == sequences_.begin() || address >= after[-1].end) return {};
  return std::ranges::upper_bound(rows_.begin() + after[-1].first_row,
                                  rows_.begin() + after[-1].end_row, address, {},
                                  &LineRow::address)[-1];
}

}  // namespace profvet::program
