#include "instr/merge/encode.h"

#include "absl/strings/str_cat.h"
#include "format/indexed.h"
#include "instr/io/text_writer.h"
#include "instr/merge/rules.h"

namespace profvet::merge {
namespace {

Result<std::string> EncodeText(const instr::Profile& profile, Findings& findings) {
  if ((profile.flags & format::kFunctionEntryOnly) != 0) {
    findings.Add({kLeftOut, "text has no flag for entry-only coverage"});
  }
  if (format::IndexedHasUniformity(instr::OldestIndexedVersionFor(profile))) {
    findings.Add({kLeftOut, "text has no place for uniformity bits"});
  }
  if (!profile.binary_ids.empty()) findings.Add({kLeftOut, "text has no place for build IDs"});
  return instr::WriteText(profile);
}

}  // namespace

Result<std::string> Encode(Merged& merged, const OutputFormat& output, unsigned threads) {
  if (output.text) return EncodeText(merged.profile, merged.findings);
  ASSIGN_OR_RETURN(merged.flat, instr::Flatten(merged.profile.records));
  ASSIGN_OR_RETURN(const instr::IndexedWriter writer,
                   PlanIndexed(merged, output.indexed_version, threads));
  return writer.ToString();
}

Result<instr::IndexedWriter> PlanIndexed(Merged& merged, std::optional<uint32_t> wanted_version,
                                         unsigned threads) {
  const uint32_t version =
      wanted_version
          ? *wanted_version
          : merged.versions.Choose(instr::OldestIndexedVersionFor(merged.profile, merged.flat),
                                   merged.findings);
  ASSIGN_OR_RETURN(
      instr::IndexedWriter writer,
      instr::IndexedWriter::Plan(merged.profile, std::exchange(merged.flat, {}), version, threads));
  merged.versions.CheckBitmaps(version, merged.findings);
  if (!format::IndexedHasBinaryIds(version) && !merged.profile.binary_ids.empty()) {
    merged.findings.Add(
        {kLeftOut,
         absl::StrCat("indexed version ", version, " has no place for build IDs; if LLVM 16 or ",
                      "later will read the output, --llvm-version=16 keeps them")});
  }
  return writer;
}

}  // namespace profvet::merge
