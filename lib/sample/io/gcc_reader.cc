// GCC's AutoFDO format, in the one version that LLVM reads. All fields are little-endian, with 32
// bits unless they say otherwise.
//
//   file     = "adcg*704", stamp, 0xaa000000, length, N, N names, 0xac000000, length, N, N
//   functions name     = N, N words of text with at least one NUL function = head count (64), body
//   body     = name index, L, I, L lines, I times {location, body}
//   line     = location, N, count (64), N times {7, name index (64), count (64)}
//
// A location has the line offset in its upper half, and the discriminator in its lower. Totals are
// not stored. The sections that follow the functions are of use only to GCC.

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "sample/io/field_cursor.h"
#include "sample/io/reader.h"

namespace profvet::sample {
namespace {

class GccParser {
 public:
  GccParser(Bytes file, const ReadOptions& options, Profile& profile)
      : options_(options),
        profile_(profile),
        in_(Cursor(file), options.on_entry ? &options.on_entry : nullptr, 1) {}

  Status Parse() {
    in_.In("the header");
    in_.Block(8, "magic and version");
    in_.Word("stamp");
    uint64_t start = in_.TellPart(0, "the header");
    in_.set_depth(2);
    in_.In("the name table");
    for (uint64_t left = StartSection(0xaa000000); left > 0 && in_.ok(); --left) {
      const Bytes name = in_.Block(uint64_t{4} * in_.Word("words in the name"), "name");
      symbols_.push_back(profile_.names.Add(name.substr(0, name.find('\0'))));
    }
    start = in_.TellPart(start, "the name table");
    in_.In("the function profiles");
    for (uint64_t left = StartSection(0xac000000); left > 0 && in_.ok(); --left) ReadFunction();
    start = in_.TellPart(start, "the function profiles");
    if (in_.ok()) in_.Skip(in_.remaining());
    in_.TellPart(start, "the sections for GCC alone");
    return in_.status();
  }

 private:
  void Expect(uint32_t wanted, const char* field) {
    const uint64_t at = in_.offset();
    if (const uint32_t found = in_.Word(field); found != wanted) {
      in_.Fail(kMalformed, at,
               absl::StrCat("the ", field, " is 0x", absl::Hex(found), ", but must be 0x",
                            absl::Hex(wanted)));
    }
  }

  // Returns the number of its items.
  uint32_t StartSection(uint32_t tag) {
    Expect(tag, "section's tag");
    in_.Word("section's length");
    return in_.Word("number of entries");
  }

  Guid Symbol(bool wide) {
    const uint64_t at = in_.offset();
    const uint64_t index = wide ? in_.Fixed("name index") : in_.Word("name index");
    if (index < symbols_.size()) return symbols_[index];
    in_.Fail(kMalformed, at,
             absl::StrCat("the name index is ", index, ", but must be below ", symbols_.size()));
    return 0;
  }

  Location ReadLocation() {
    const uint32_t packed = in_.Word("location");
    return {packed >> 16, packed & 0xffff};
  }

  void ReadFunction() {
    const uint64_t start = in_.offset();
    Record record;
    record.samples.head = in_.Fixed("head count");
    record.context = {{Symbol(false)}};
    // Each alias of a function repeats its body, which must count once.
    ReadBody(record.samples, !counted_.contains(record.function()), 1);
    if (!in_.ok()) return;
    if (record.samples.total > 0) counted_.insert(record.function());
    Normalize(record.samples);
    if (options_.on_record) options_.on_record({start, in_.offset() - start}, record.context);
    profile_.records.push_back(std::move(record));
  }

  void ReadBody(Samples& samples, bool counts, size_t depth) {
    constexpr uint32_t kCallTargetKind = 7;
    if (depth > kDeepestContext) in_.FailHere(TooDeep());
    uint32_t lines = in_.Word("number of lines");
    uint32_t inlinees = in_.Word("number of inlinees");
    for (; lines > 0 && in_.ok(); --lines) {
      const Location at = ReadLocation();
      uint32_t targets = in_.Word("number of targets");
      const uint64_t count = in_.Fixed("count");
      if (counts) {
        samples.lines.push_back({at, count});
        AddCount(samples, samples.total, count);
      }
      for (; targets > 0 && in_.ok(); --targets) {
        Expect(kCallTargetKind, "kind of target");
        const Target call{at, Symbol(true), in_.Fixed("count of calls")};
        if (counts) samples.calls.push_back(call);
      }
    }
    for (; inlinees > 0 && in_.ok(); --inlinees) {
      Inlinee inlinee{ReadLocation(), Symbol(false)};
      ReadBody(inlinee.samples, counts, depth + 1);
      AddCount(samples, samples.total, inlinee.samples.total);
      samples.inlinees.push_back(std::move(inlinee));
    }
  }

  const ReadOptions& options_;
  Profile& profile_;
  FieldCursor in_;
  std::vector<Guid> symbols_;
  absl::flat_hash_set<Guid> counted_;
};

}  // namespace

Status ParseGcc(Bytes file, const ReadOptions& options, ParsedFile& into) {
  // Nothing writes GCC's format, and this encoding holds the same.
  into.encoding = Encoding::kRawBinary;
  const Status status = GccParser(file, options, into.profile).Parse();
  if (status.ok()) return {};
  Finding finding = status.finding();
  if (finding.rule != &kLimitExceeded) finding.remedy = "Convert the recording again.";
  if (!options.on_damage) return finding;
  options.on_damage(std::move(finding));
  return {};
}

}  // namespace profvet::sample
