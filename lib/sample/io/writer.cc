#include "sample/io/writer.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "os/parallel.h"
#include "sample/io/output_order.h"
#include "sample/io/rules.h"

namespace profvet::sample {
namespace {

Overview OverviewOf(const Profile& profile, Encoding encoding) {
  Overview overview;
  for (const Record& record : profile.records) {
    Walk(record.samples, [&](const Samples& samples) {
      overview.vtables |= !samples.vtables.empty();
      overview.attributes |= samples.attributes != 0;
      (&samples == &record.samples ? overview.metadata : overview.inlinee_metadata) |=
          samples.checksum != 0 || samples.attributes != 0;
    });
  }
  if (encoding != Encoding::kText) overview.summary = Summarize(profile);
  return overview;
}

void WarnOfLosses(const Profile& profile, const Overview& overview, const WriteOptions& options,
                  Findings& warnings) {
  const bool ext = options.encoding == Encoding::kExtBinary;
  const bool raw = options.encoding == Encoding::kRawBinary;
  const auto warn = [&](bool lost, absl::string_view what, absl::string_view remedy = "") {
    Finding finding(kNotWritten, absl::StrCat("the output leaves out ", what));
    finding.remedy = std::string(remedy);
    if (lost) warnings.Add(std::move(finding));
  };
  warn(overview.vtables && (raw || (ext && !options.vtables)), "the vtable counts",
       "Write --text, or for LLVM 22 and later --extbinary --extbinary-write-vtable-type-prof.");
  warn(raw && (overview.metadata || overview.inlinee_metadata), "the attributes");
  warn(ext && profile.traits.contexts && overview.inlinee_metadata,
       "the checksums and attributes of inlinees inside contexts", "Write --text.");
  warn(!ext && !profile.symbol_list.empty(), "the symbol list");
  warn(!ext && profile.traits.flow_sensitive, "the mark of flow-sensitive discriminators");
}

Finding GuidNotice(const WriteOptions& options, bool hex, uint64_t nameless) {
  if (hex) return {kGuidsForNames, "no released compiler reads text with hex GUIDs"};
  if (options.encoding != Encoding::kExtBinary) {
    return {kGuidsForNames, absl::StrCat("wrote GUIDs for ", Plural(nameless, "unknown name"))};
  }
  Finding finding(kGuidsForNames, absl::StrCat("wrote an MD5 name table, as with --use-md5, for ",
                                               Plural(nameless, "unknown name")));
  finding.severity = Severity::kNote;
  finding.remedy = "Compilers read it. To keep names, supply them with --names-from.";
  return finding;
}

}  // namespace

Result<std::string> Write(const Profile& profile, const WriteOptions& options, Findings& warnings) {
  const bool ext = options.encoding == Encoding::kExtBinary;
  const bool text = options.encoding == Encoding::kText;
  if (!text && !ext && (profile.traits.contexts || profile.traits.probes)) {
    Finding finding(kUsage, "the raw binary encoding cannot hold contexts or pseudo-probes");
    finding.remedy = "Write --extbinary.";
    return finding;
  }
  if (ext && options.split_layout && profile.traits.contexts) {
    Finding finding(kUsage, "the split layout cannot hold contexts");
    finding.remedy = "Leave it out, or add --convert-sample-profile-layout=nest.";
    return finding;
  }

  const Names no_names;
  const bool hex = options.md5 && text && profile.traits.contexts;
  const Names& names = hex || (options.md5 && ext) ? no_names : profile.names;
  std::optional<OutputOrder> ordered;
  Overview overview;
  ParallelFor(2, options.threads, [&](size_t piece, unsigned) {
    if (piece == 0) ordered.emplace(profile.records, names, text || (ext && options.vtables));
    if (piece == 1) overview = OverviewOf(profile, options.encoding);
  });
  const OutputOrder& order = *ordered;
  WarnOfLosses(profile, overview, options, warnings);
  const auto nameless =
      std::ranges::count(order.symbols(), nullptr, [&](Guid guid) { return names.Find(guid); });
  if (nameless > 0 && !(ext && options.md5)) warnings.Add(GuidNotice(options, hex, nameless));
  if (text) return EncodeText(profile, names, order, hex ? Radix::kHex : Radix::kDecimal);

  WriteOptions effective = options;
  effective.md5 = ext && (options.md5 || nameless > 0);
  effective.vtables = ext && options.vtables;
  if (!effective.md5 || options.md5)
    return EncodeBinary(profile, names, order, overview, effective);
  return EncodeBinary(profile, no_names, OutputOrder(profile.records, no_names, options.vtables),
                      overview, effective);
}

Result<std::string> WriteWithin(uint64_t size_limit, Profile profile, const WriteOptions& options,
                                Findings& warnings) {
  const size_t all = profile.records.size();
  while (true) {
    Findings attempt;
    ASSIGN_OR_RETURN(std::string file, Write(profile, options, attempt));
    const size_t count = profile.records.size();
    if (file.size() <= size_limit) {
      for (const Finding& finding : attempt.list()) warnings.Add(finding);
      Finding dropped(kNotWritten, absl::StrCat("the size limit leaves out the coldest ",
                                                all - count, " of ", Plural(all, "profile")));
      dropped.remedy = "Raise --output-size-limit to keep more.";
      if (count < all) warnings.Add(std::move(dropped));
      return file;
    }
    // LLVM's estimate: cold records are also short, so the share to keep is squared.
    const double share = static_cast<double>(size_limit) / file.size();
    const size_t keep = std::min<size_t>(std::llround(count * share * share), count - 1);
    if (keep == 0 || count == 0) {
      Finding finding(kUsage, absl::StrCat("no profile fits in ", Plural(size_limit, "byte")));
      finding.remedy = "Raise --output-size-limit.";
      return finding;
    }
    std::vector<uint32_t> hottest = OutputOrder(profile.records, profile.names).by_total();
    hottest.resize(keep);
    std::ranges::sort(hottest);
    std::vector<Record> kept;
    kept.reserve(keep);
    for (const uint32_t index : hottest) kept.push_back(std::move(profile.records[index]));
    profile.records = std::move(kept);
  }
}

}  // namespace profvet::sample
