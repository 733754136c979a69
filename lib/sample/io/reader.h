// Reading sample profiles: text, raw binary, extbinary and GCC's format.

#ifndef PROFVET_SAMPLE_IO_READER_H_
#define PROFVET_SAMPLE_IO_READER_H_

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/diagnosis.h"
#include "base/status.h"
#include "format/sample.h"
#include "sample/io/profile.h"
#include "sample/io/summary.h"

namespace profvet::sample {

inline constexpr uint64_t kMostSections = 64;

// Also true for the encodings that are refused by name.
bool HasMagic(Bytes file);
// Text has no magic number.
bool StartsWithHeaderLine(Bytes file);

// With flow-sensitive discriminators, each of several late passes of the compiler adds bits to
// them.
struct DiscriminatorOptions {
  // Whether a file that has no place for that mark is flow-sensitive. Extbinary says so itself.
  bool flow_sensitive = false;
  // In a flow-sensitive file, lines and inlinees that differ only in other bits are added up.
  uint32_t kept_bits = UINT32_MAX;
};

struct ReadOptions {
  // If not empty, only the contexts with one of these functions in some frame are loaded: their
  // own, and those of their callees. Extbinary's offset table is used to skip the others.
  std::set<Guid> only;
  // Is told of each section (depth 0), header field (1) and other field or line (2), in any order.
  std::function<void(MapEntry)> on_entry;
  // Is told where each record lies, after the entries inside it. Compressed ones have size 0.
  std::function<void(Extent, const Context&)> on_record;
  // If set, damage is reported here and reading goes on with the next section or line. The offset
  // table is then verified too.
  std::function<void(Finding)> on_damage;
  DiscriminatorOptions discriminators;

  bool Wants(const Context& context) const;
};

struct ParsedFile {
  // Its records are in the file's order and may repeat, until Settle (record_sum.h) sums them.
  Profile profile;
  Encoding encoding = Encoding::kText;
  uint64_t size = 0;
  uint64_t version = 0;
  bool md5 = false;
  std::vector<format::sample::SectionHeader> sections;
  std::optional<Summary> stored_summary;

  // The one that a compiler would use. The profile must be settled.
  Summary summary() const { return stored_summary ? *stored_summary : Summarize(profile); }
};

// Nothing in the result points into `file`.
Result<ParsedFile> Parse(Bytes file, const ReadOptions& options = {});

// Parses and settles. Checksum conflicts and overflows within the file are added to `warnings`.
Result<ParsedFile> Read(Bytes file, Findings& warnings, const ReadOptions& options = {});
Result<ParsedFile> ReadPath(const std::string& path, Findings& warnings,
                            const ReadOptions& options = {});

// "main:3 @ foo", without brackets.
Result<Context> ParseContext(absl::string_view text, Names& names);

// The parsers behind Parse.
Status ParseText(Bytes file, const ReadOptions& options, ParsedFile& into);
Status ParseBinary(Bytes file, const ReadOptions& options, ParsedFile& into);
Status ParseGcc(Bytes file, const ReadOptions& options, ParsedFile& into);
Finding TooDeep();

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_READER_H_
