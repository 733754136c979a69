// Property: any bytes, read as a text profile, give a profile or a finding. Saving an accepted file
// with a byte-order mark, CRLF, trailing blanks and empty lines does not change its content.

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/target.h"
#include "instr/io/text_reader.h"

namespace profvet::fuzz::instr_text_parse {
namespace {

constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";

void Check(Bytes file) {
  const Result<instr::Profile> profile = instr::ReadText(file);
  RequireSoundOutcome(file, profile);
  if (!profile.ok()) return;
  const std::string saved = absl::StrCat(
      kByteOrderMark,
      absl::StrReplaceAll(absl::StripPrefix(file, kByteOrderMark), {{"\n", " \t\r\n\r\n"}}));
  RequireSameContent(RequireOk(instr::ReadText(saved), "a file saved on Windows is accepted"),
                     *profile, "a file saved on Windows has the same content");
}

const Registration kTarget({
    .name = "instr_text_parse",
    .covers = "lib/instr/io/text_reader",
    .run = Check,
    .generate = GenerateTextFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
    .largest_input = 4096,
});

}  // namespace
}  // namespace profvet::fuzz::instr_text_parse
