#include "sample/io/reader.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "base/lines.h"
#include "base/rules.h"
#include "os/input_file.h"
#include "sample/io/losses.h"

namespace profvet::sample {
namespace {

bool HasBinaryMagic(Bytes file) {
  return (Cursor(file).Uleb() & ~uint64_t{0xff}) == format::sample::kMagicStem;
}

bool HasGccMagic(Bytes file) { return absl::StartsWith(file, format::sample::kGccMagic); }

Status ParseAnyEncoding(Bytes file, const ReadOptions& options, ParsedFile& into) {
  if (file.empty()) {
    Finding finding(kEmptyFile, "the file is empty");
    finding.cause = "The tool that was to write it failed, or found no samples.";
    finding.remedy = "Convert the recording again.";
    return finding;
  }
  if (HasBinaryMagic(file)) return ParseBinary(file, options, into);
  if (HasGccMagic(file)) return ParseGcc(file, options, into);
  if (absl::StartsWith(file, "adcg") && absl::StrContains(file.substr(0, 64), '\0')) {
    Finding finding(kUnsupported, "GCC's format is read only as AutoFDO version *704, as by LLVM",
                    4);
    finding.remedy = "Convert the recording with create_llvm_prof or `profvet profgen`.";
    return finding;
  }
  if (!absl::StartsWith(file, "\xff\xfe") && !absl::StartsWith(file, "\xfe\xff") &&
      absl::StrContains(file.substr(0, 64), '\0')) {
    Finding finding(kUnknownFormat, "not a sample profile", 0);
    finding.remedy = "For instrumentation profiles, leave out --sample.";
    return finding;
  }
  return ParseText(file, options, into);
}

void KeepDiscriminatorBits(uint32_t kept, Samples& samples) {
  for (Line& line : samples.lines) line.at.discriminator &= kept;
  for (Target& call : samples.calls) call.at.discriminator &= kept;
  for (Target& vtable : samples.vtables) vtable.at.discriminator &= kept;
  for (Inlinee& inlinee : samples.inlinees) {
    inlinee.at.discriminator &= kept;
    KeepDiscriminatorBits(kept, inlinee.samples);
  }
}

void ApplyDiscriminatorOptions(const DiscriminatorOptions& options, ParsedFile& file) {
  bool& flow_sensitive = file.profile.traits.flow_sensitive;
  flow_sensitive |= options.flow_sensitive && file.encoding != Encoding::kExtBinary;
  if (!flow_sensitive || options.kept_bits == UINT32_MAX) return;
  for (Record& record : file.profile.records) {
    KeepDiscriminatorBits(options.kept_bits, record.samples);
    Normalize(record.samples);
  }
}

}  // namespace

bool HasMagic(Bytes file) { return HasBinaryMagic(file) || HasGccMagic(file); }

bool ReadOptions::Wants(const Context& context) const {
  return only.empty() || std::ranges::any_of(context, [this](const Frame& frame) {
           return only.contains(frame.function);
         });
}

Finding TooDeep() {
  Finding finding(kLimitExceeded, absl::StrCat("calling contexts and inlining go more than ",
                                               kDeepestContext, " functions deep"));
  finding.remedy = "Shorten the contexts with llvm-profgen's --csprof-max-context-depth.";
  return finding;
}

Result<ParsedFile> Parse(Bytes file, const ReadOptions& options) {
  ParsedFile parsed{.size = file.size()};
  RETURN_IF_ERROR(ParseAnyEncoding(file, options, parsed));
  ApplyDiscriminatorOptions(options.discriminators, parsed);
  Profile& profile = parsed.profile;
  profile.traits.unique_suffixes |= profile.names.AnyHasUniqueSuffix();
  if (!options.only.empty()) {
    std::erase_if(profile.records, [&](const Record& r) { return !options.Wants(r.context); });
  }
  return parsed;
}

Result<ParsedFile> Read(Bytes file, Findings& warnings, const ReadOptions& options) {
  ASSIGN_OR_RETURN(ParsedFile parsed, Parse(file, options));
  Conflicts conflicts;
  Settle(parsed.profile.records, conflicts);
  LossReport(parsed.profile, conflicts).AddTo(warnings);
  return parsed;
}

Result<ParsedFile> ReadPath(const std::string& path, Findings& warnings,
                            const ReadOptions& options) {
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  Findings own;
  Result<ParsedFile> parsed = Read(file, own, options).In(path);
  for (Finding finding : own.list()) {
    finding.file = path;
    warnings.Add(std::move(finding));
  }
  return parsed;
}

}  // namespace profvet::sample
