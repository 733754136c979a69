#include "base/cursor.h"

#include <gtest/gtest.h>

#include "base/rules.h"
#include "tests/support/results.h"

namespace profvet {
namespace {

TEST(Cursor, ReadsWhatTheWriterWroteInEitherByteOrder) {
  for (const std::endian order : {std::endian::little, std::endian::big}) {
    ByteWriter writer(order);
    writer.U16(0x0102);
    writer.Uleb(UINT64_MAX);
    writer.PadTo8();
    writer.U64(7);
    EXPECT_EQ(writer.bytes()[0], order == std::endian::big ? 1 : 2);
    Cursor cursor(writer.bytes(), order);
    EXPECT_EQ(cursor.U16(), 0x0102);
    EXPECT_EQ(cursor.Uleb(), UINT64_MAX);
    cursor.AlignTo8();
    EXPECT_EQ(cursor.U64(), 7U);
    EXPECT_TRUE(cursor.ok() && cursor.AtEnd());
  }
}

TEST(Cursor, KeepsTheFirstFailureAndThenGivesZeros) {
  Cursor cursor("abc");
  EXPECT_EQ(cursor.In("the header").U32(), 0U);
  EXPECT_EQ(cursor.In("the rest").U8(), 0);
  EXPECT_EQ(Complaint(cursor.status()), "byte 3: ends at byte 3, inside the header [truncated]");
}

TEST(Cursor, RefusesACountWhoseSizeWraps) {
  Cursor cursor("12345678");
  EXPECT_FALSE(cursor.Holds((uint64_t{1} << 61) + 1, 8));
}

TEST(Cursor, RefusesANumberOver64Bits) {
  Cursor cursor("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02");
  cursor.Uleb();
  EXPECT_EQ(cursor.status().finding().rule->name, "malformed");
}

TEST(Cursor, OverrunOfAPartIsMalformedAndKeepsFileOffsets) {
  Cursor file("0123456789");
  file.Skip(4);
  Cursor part = file.In("a block").Sub(2);
  part.U32();
  EXPECT_EQ(Complaint(part.status()),
            "byte 4: the content of a block runs past its stated end at byte 6 [malformed]");
  EXPECT_TRUE(file.ok());
}

TEST(Cursor, StringWithoutEndIsTruncated) {
  Cursor cursor(Bytes("ab\0cd", 5));
  EXPECT_EQ(cursor.CString(), "ab");
  EXPECT_EQ(cursor.CString(), "");
  EXPECT_FALSE(cursor.ok());
}

TEST(Cursor, APartThatIsNotThereHasTheFailureOfTheWhole) {
  Cursor file("abc");
  const Cursor part = file.Sub(4);
  EXPECT_EQ(Complaint(part.status()), "byte 3: ends at byte 3, inside the data [truncated]");
  EXPECT_FALSE(file.Holds(0));
}

TEST(Cursor, StaysWhereItFailed) {
  Cursor cursor("abcdef", std::endian::little, 10);
  cursor.Skip(2);
  cursor.Fail(Status());
  EXPECT_EQ(cursor.remaining(), 4U);
  cursor.Fail(kMalformed, 11, "first");
  cursor.Fail(Finding(kTruncated, "second"));
  cursor.Seek(10);
  EXPECT_EQ(cursor.offset(), 12U);
  EXPECT_TRUE(cursor.AtEnd());
  EXPECT_EQ(Complaint(cursor.status()), "byte 11: first [malformed]");
}

}  // namespace
}  // namespace profvet
