#include "sample/io/field_cursor.h"

#include "absl/strings/str_cat.h"
#include "base/rules.h"

namespace profvet::sample {

uint32_t FieldCursor::Word(const char* field) {
  const uint32_t value = U32();
  if (has_listener()) TellNumber(offset() - sizeof value, field, value);
  return value;
}

uint64_t FieldCursor::Fixed(const char* field) {
  const uint64_t value = U64();
  if (has_listener()) TellNumber(offset() - sizeof value, field, value);
  return value;
}

Bytes FieldCursor::String(const char* field) {
  const uint64_t start = offset();
  const Bytes text = CString();
  if (has_listener()) Tell(start, field, std::string(text));
  return text;
}

Bytes FieldCursor::Block(uint64_t size, const char* field) {
  const Bytes block = Take(size);
  if (has_listener() && size > 0) Tell(offset() - size, field, "");
  return block;
}

uint64_t FieldCursor::TellPart(uint64_t start, const char* part) {
  if (has_listener()) (*listener_)({{start, offset() - start}, 0, part});
  return offset();
}

void FieldCursor::FailHere(Finding finding) {
  finding.offset = finding.offset.value_or(offset());
  Fail(std::move(finding));
}

void FieldCursor::Tell(uint64_t start, const char* field, std::string value) {
  if (ok()) (*listener_)({{start, offset() - start}, depth_, field, std::move(value)});
}

[[gnu::noinline]] void FieldCursor::TellNumber(uint64_t start, const char* field, uint64_t value) {
  Tell(start, field, absl::StrCat(value));
}

[[gnu::noinline]] void FieldCursor::FailAbove(uint64_t limit, const char* field, uint64_t at,
                                              uint64_t value) {
  Fail(kMalformed, at, absl::StrCat("the ", field, " is ", value, ", but must be below ", limit));
}

}  // namespace profvet::sample
