#include <gtest/gtest.h>

#include "fuzz/generate/encode.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "tests/support/results.h"

namespace profvet::instr {
namespace {

TEST(RoundTrip, EveryRawVersionWidthAndByteOrder) {
  fuzz::Random random(1);
  for (const uint32_t version : {4, 5, 7, 8, 9, 10, 11}) {
    for (int round = 0; round < 40; ++round) {
      const fuzz::Dialect dialect{Encoding::kRaw, version, round % 2 == 0 ? 8U : 4U,
                                  round % 4 < 2 ? std::endian::little : std::endian::big};
      const Profile profile = fuzz::GenerateProfile(random, dialect);
      const RawFormat target{version, dialect.pointer_size, dialect.order, round % 8 < 4};
      ASSERT_EQ(fuzz::Dump(Must(ReadProfile(Must(WriteRaw(profile, target))))),
                fuzz::Dump(profile));
    }
  }
}

TEST(RoundTrip, EveryWrittenIndexedVersion) {
  fuzz::Random random(2);
  for (uint32_t version = 5; version <= 14; ++version) {
    for (int round = 0; round < 20; ++round) {
      const Profile profile = fuzz::GenerateProfile(random, {Encoding::kIndexed, version});
      ASSERT_EQ(fuzz::Dump(Must(ReadProfile(Must(WriteIndexed(profile, version))))),
                fuzz::Dump(profile));
    }
  }
}

TEST(RoundTrip, EveryIndexedVersionFromAnIndependentEncoder) {
  fuzz::Random random(3);
  for (uint32_t version = 1; version <= 14; ++version) {
    for (int round = 0; round < 20; ++round) {
      const fuzz::Specimen specimen = fuzz::GenerateSpecimen(random, {Encoding::kIndexed, version});
      ASSERT_EQ(fuzz::Dump(Must(ReadProfile(specimen.file))), fuzz::Dump(specimen.profile));
    }
  }
}

}  // namespace
}  // namespace profvet::instr
