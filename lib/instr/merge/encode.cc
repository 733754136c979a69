#include "instr/merge/encode.h"

#include "absl/strings/str_cat.h"
#include "format/indexed.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/text_writer.h"
#include "instr/merge/record_table.h"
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
  const uint32_t version = output.indexed_version
                               ? *output.indexed_version
                               : merged.versions.Choose(merged.profile, merged.findings);
  ASSIGN_OR_RETURN(std::string file,
                   instr::WriteIndexed(merged.profile, version,
                                       ThreadsFor(merged.profile.records.size(), threads)));
  merged.versions.CheckBitmaps(version, merged.findings);
  if (!format::IndexedHasBinaryIds(version) && !merged.profile.binary_ids.empty()) {
    merged.findings.Add(
        {kLeftOut,
         absl::StrCat("indexed version ", version, " has no place for build IDs; if LLVM 16 or ",
                      "later will read the output, --llvm-version=16 keeps them")});
  }
  return file;
}

}  // namespace profvet::merge
