// Property: whatever is accepted can be written in every encoding and version, and reads back the
// same but for that encoding's documented losses; or the writer refuses with `cannot-hold`.

#include "base/md5.h"
#include "format/indexed.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/generate/losses.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/target.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "instr/io/rules.h"
#include "instr/io/text_writer.h"

namespace profvet::fuzz::instr_round_trip {
namespace {

void RequireTrip(const Result<std::string>& written, const instr::Profile& expected,
                 const std::string& encoding) {
  if (!written.ok()) {
    Require(written.finding().rule == &instr::kCannotHold, "a writer refuses with cannot-hold");
    return;
  }
  const instr::Profile read =
      RequireOk(instr::ReadProfile(*written), "our " + encoding + " output is accepted");
  RequireSameContent(read, expected, "our " + encoding + " output reads back the same");
  Require(instr::SameContent(read, expected), "SameContent agrees with the dumps");
}

void Check(Bytes file) {
  const Result<instr::Profile> profile = instr::ReadProfile(file);
  RequireSoundOutcome(file, profile);
  if (!profile.ok()) return;
  // Each input takes only two versions of each encoding, so that runs stay quick.
  Random random(Md5Hash(file));
  const instr::Origin origin = profile->origin;
  for (const uint32_t version : {origin.version, static_cast<uint32_t>(random.Between(4, 15))}) {
    const instr::RawFormat raw{version, random.OneIn(2) ? 4U : 8U,
                               random.OneIn(2) ? std::endian::big : std::endian::little,
                               random.OneIn(8), static_cast<uint32_t>(random.U64())};
    RequireTrip(instr::WriteRaw(*profile, raw), *profile, "raw");
  }
  const uint32_t oldest = instr::OldestIndexedVersionFor(*profile);
  for (const uint32_t version : {oldest, static_cast<uint32_t>(random.Between(4, 15))}) {
    const Result<std::string> written = instr::WriteIndexed(*profile, version);
    Require(version >= oldest || !written.ok(), "a version that is too old is refused");
    RequireTrip(written, AsIndexedKeepsIt(*profile, version), "indexed");
  }
  // With no records and no flags the text is empty, as LLVM's is.
  const Result<std::string> text = instr::WriteText(*profile);
  RequireTrip(text.ok() && text->empty() ? "\n" : text, AsTextKeepsIt(*profile), "text");
}

const Registration kTarget({
    .name = "instr_round_trip",
    .covers = "lib/instr/io/.*writer",
    .run = Check,
    .generate = GenerateProfileFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
});

}  // namespace
}  // namespace profvet::fuzz::instr_round_trip
