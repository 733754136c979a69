// The raw binary and extbinary encodings; format/sample.h has their layouts.

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/compression.h"
#include "base/names.h"
#include "base/rules.h"
#include "sample/io/field_cursor.h"
#include "sample/io/reader.h"
#include "sample/io/rules.h"

namespace profvet::sample {
namespace {

namespace layout = format::sample;

// The usual advice for these rules is to salvage, which does not apply to sample profiles.
Finding WithOwnRemedy(Finding finding) {
  if (finding.rule == &kTruncated || finding.rule == &kMalformed) {
    finding.remedy = "Convert the recording again. `profvet explain` shows the damaged field.";
  }
  return finding;
}

class BinaryParser {
 public:
  BinaryParser(Bytes file, const ReadOptions& options, ParsedFile& parsed)
      : file_(file),
        options_(options),
        parsed_(parsed),
        profile_(parsed.profile),
        listener_(options.on_entry ? &options.on_entry : nullptr),
        in_(Cursor(file), listener_, 1) {}

  Status Parse() {
    in_.In("the header");
    const uint64_t magic = in_.Number("magic");
    const uint64_t version_at = in_.offset();
    parsed_.version = in_.Number("version");
    RETURN_IF_ERROR(in_.status());
    if (magic != layout::kRawMagic && magic != layout::kExtMagic) {
      return Finding(kUnsupported,
                     magic == layout::kCompactMagic
                         ? "the compact binary encoding of old LLVM releases is not supported"
                         : absl::StrCat("unknown sample profile encoding ", magic & 0xff),
                     0);
    }
    if (parsed_.version != layout::kVersion && parsed_.version != layout::kNewestVersion) {
      return Finding(kUnsupported,
                     absl::StrCat("sample profile version ", parsed_.version,
                                  " is not supported; 103 and 104 are"),
                     version_at);
    }
    parsed_.encoding = magic == layout::kRawMagic ? Encoding::kRawBinary : Encoding::kExtBinary;
    return magic == layout::kRawMagic ? ParseRaw() : ParseExtensible();
  }

 private:
  // One for each entry of the table that function keys point into.
  struct Key {
    Context context;      // If it is more than the name. Moves to the record.
    uint32_t record = 0;  // Index plus one, once there is one.
  };
  using KeyOffset = std::pair<uint64_t, uint64_t>;

  Status ParseRaw() {
    uint64_t start = in_.TellPart(0, "the header");
    in_.In("the summary");
    ReadSummary(0);
    start = in_.TellPart(start, "the summary");
    in_.set_depth(2);
    in_.In("the name table");
    ReadNames(0);
    start = in_.TellPart(start, "the name table");
    in_.In("the function profiles");
    ReadFunctions();
    in_.TellPart(start, "the function profiles");
    return Survive(in_.status());
  }

  Status ParseExtensible() {
    ReadSectionTable();
    in_.TellPart(0, "the header");
    RETURN_IF_ERROR(in_.status());
    // LLVM 14 added the context table. Later releases leave it out only when they split the
    // functions into flat and other sections, which earlier ones never did.
    before_llvm14_ = std::ranges::none_of(parsed_.sections, [](const layout::SectionHeader& s) {
      return s.type == layout::kContexts || (s.flags & layout::kFlat) != 0;
    });
    for (const layout::SectionHeader& section : parsed_.sections) {
      if (section.size != 0) RETURN_IF_ERROR(Survive(ReadSection(section)));
    }
    return {};
  }

  Status Survive(const Status& status) {
    if (status.ok() || !options_.on_damage) return status;
    options_.on_damage(WithOwnRemedy(status.finding()));
    return {};
  }

  Guid Symbol(const char* field) {
    const uint64_t index = in_.Below(symbols_.size(), field);
    return in_.ok() ? symbols_[index] : 0;
  }

  bool WithinDepth(size_t depth) {
    if (depth > kDeepestContext) in_.FailHere(TooDeep());
    return in_.ok();
  }

  void ReadSectionTable() {
    in_.In("the section table");
    const uint64_t count = in_.Fixed("section count");
    if (in_.Holds(count, sizeof(layout::SectionHeader)) && count > kMostSections) {
      in_.FailHere(
          Finding(kLimitExceeded, absl::StrCat(count, " sections; the most is ", kMostSections)));
    }
    for (uint64_t i = 0; i < count && in_.ok(); ++i) {
      parsed_.sections.push_back({in_.Fixed("section type"), in_.Fixed("section flags"),
                                  in_.Fixed("section offset"), in_.Fixed("section size")});
    }
  }

  Status ReadSection(const layout::SectionHeader& section) {
    const layout::SectionKind* kind = layout::FindSectionKind(section.type);
    const char* part = kind != nullptr ? kind->description : "a section of unknown type";
    if (listener_ != nullptr) options_.on_entry({{section.offset, section.size}, 0, part});
    Cursor whole(file_);
    whole.In(part).Seek(section.offset);
    in_ = {whole.Sub(section.size), listener_, section.type == layout::kSummary ? 1 : 2};
    if (!in_.ok() || kind == nullptr) return in_.status();
    const uint64_t unknown =
        section.flags & ~(kind->own_flags | layout::kCompressed | layout::kFlat);
    if (unknown != 0) {
      return Finding(
          kUnsupported,
          absl::StrCat(kind->description, " has the unknown flags 0x", absl::Hex(unknown),
                       "; Eytzinger tables and MD5 symbol lists, which came after "
                       "LLVM 23, are not supported"),
          section.offset);
    }
    if ((section.flags & layout::kCompressed) != 0) return ReadCompressed(section, *kind);
    ReadContent(section);
    return in_.status();
  }

  Status ReadCompressed(const layout::SectionHeader& section, const layout::SectionKind& kind) {
    const uint64_t plain_size = in_.Number("plain size");
    const uint64_t packed_size = in_.Number("packed size");
    const uint64_t start = in_.offset();
    const Bytes packed = in_.Block(packed_size, "zlib stream");
    RETURN_IF_ERROR(in_.status());
    ASSIGN_OR_RETURN(const std::string plain, Inflate(packed, plain_size, start));
    // The inflated bytes have no place in a map of the file.
    in_ = {Cursor(plain).In(kind.description).Sub(plain.size()), nullptr, 0};
    ReadContent(section);
    if (in_.ok()) return {};
    Finding finding = in_.status().finding();
    absl::StrAppend(&finding.message, " (byte ", finding.offset.value_or(0), " once inflated)");
    finding.offset = start;
    return finding;
  }

  void ReadContent(const layout::SectionHeader& section) {
    switch (section.type) {
      case layout::kSummary:
        ReadSummary(section.flags);
        break;
      case layout::kNames:
        ReadNames(section.flags);
        break;
      case layout::kContexts:
        ReadContexts();
        break;
      case layout::kOffsets:
        ReadOffsets(section.offset);
        break;
      case layout::kFunctions:
        ReadFunctions();
        break;
      case layout::kMetadata:
        ReadMetadata(section.flags);
        break;
      default:
        while (!in_.AtEnd()) profile_.symbol_list.emplace(in_.String("listed symbol"));
    }
    if (!in_.AtEnd()) {
      in_.FailHere(
          Finding(kMalformed, absl::StrCat(Plural(in_.remaining(), "byte"), " left over in ",
                                           layout::FindSectionKind(section.type)->description)));
    }
  }

  void ReadSummary(uint64_t flags) {
    Traits& traits = profile_.traits;
    traits.partial |= (flags & layout::kSummaryPartial) != 0;
    traits.contexts |= (flags & layout::kSummaryContexts) != 0;
    traits.flow_sensitive |= (flags & layout::kSummaryFlowSensitive) != 0;
    traits.pre_inlined |= (flags & layout::kSummaryPreInlined) != 0;
    vtables_ = (flags & layout::kSummaryVtables) != 0;
    Summary summary{in_.Number("sum of counts"), in_.Number("largest count"),
                    in_.Number("largest head"), in_.Number("number of counts"),
                    in_.Number("number of functions")};
    summary.cutoffs.resize(in_.Count("number of cutoffs", 3));
    for (CutoffEntry& cutoff : summary.cutoffs) {
      cutoff = {in_.Number32("cutoff"), in_.Number("least count"), in_.Number("counts taken")};
    }
    if (in_.ok()) parsed_.stored_summary = std::move(summary);
  }

  void ReadNames(uint64_t flags) {
    const bool fixed = (flags & layout::kNamesFixedLength) != 0;
    parsed_.md5 = fixed || (flags & layout::kNamesMd5) != 0;
    profile_.traits.unique_suffixes |= (flags & layout::kNamesUniqueSuffix) != 0;
    if (before_llvm14_ && parsed_.md5 && profile_.traits.contexts) {
      in_.FailHere(
          Finding(kUnsupported, "LLVM 13 hashed each context as a whole, so its frames are lost"));
    }
    symbols_.assign(in_.Count("number of names", fixed ? sizeof(Guid) : 1), 0);
    ResetKeys(symbols_.size());
    std::vector<Bytes> names;
    std::vector<size_t> places;
    for (size_t i = 0; i < symbols_.size() && in_.ok(); ++i) {
      if (parsed_.md5) {
        symbols_[i] = fixed ? in_.Fixed("GUID") : in_.Number("GUID");
        continue;
      }
      const Bytes name = in_.String("name");
      if (before_llvm14_ && absl::StartsWith(name, "[") && absl::EndsWith(name, "]")) {
        ReadBracketedContext(name.substr(1, name.size() - 2), i);
      } else {
        names.push_back(name);
        places.push_back(i);
      }
    }
    const std::vector<Guid> guids = profile_.names.AddEach(names);
    for (size_t i = 0; i < guids.size(); ++i) symbols_[places[i]] = guids[i];
  }

  void ReadBracketedContext(Bytes text, size_t index) {
    Result<Context> context = ParseContext(text, profile_.names);
    if (!context.ok()) return in_.FailHere(context.finding());
    profile_.traits.contexts = true;
    symbols_[index] = context->back().function;
    keys_[index].context = *std::move(context);
  }

  void ResetKeys(size_t count) {
    keys_.assign(count, {});
    offsets_.reset();
    has_context_table_ = false;
  }

  void ReadContexts() {
    std::vector<Key> keys(in_.Count("number of contexts", 4));
    for (Key& key : keys) {
      const uint64_t frames = in_.Count("number of frames", 3);
      if (frames == 0) in_.FailHere(Finding(kMalformed, "a context has no frames"));
      if (!WithinDepth(frames)) return;
      key.context.resize(frames);
      for (Frame& frame : key.context) frame = {Symbol("name index"), in_.ReadLocation()};
      key.context.back().site = {};
    }
    if (!profile_.traits.contexts) return;
    ResetKeys(0);
    keys_ = std::move(keys);
    has_context_table_ = true;
  }

  void ReadOffsets(uint64_t section_start) {
    offsets_.reset();
    std::vector<KeyOffset> offsets(in_.Count("number of offsets", 2));
    for (KeyOffset& entry : offsets) {
      entry = {in_.Below(keys_.size(), "key index"), in_.Number("offset")};
    }
    if (in_.ok()) offsets_ = std::move(offsets);
    offsets_at_ = section_start;
  }

  void ReadFunctions() {
    if (profile_.traits.contexts && !has_context_table_ && !before_llvm14_) {
      return in_.FailHere(Finding(kMalformed, "the profile has contexts but no context table"));
    }
    const uint64_t start = in_.offset();
    const uint64_t size = in_.remaining();
    if (profile_.records.empty()) profile_.records.reserve(offsets_ ? offsets_->size() : 0);
    std::vector<KeyOffset> found;
    if (offsets_ && !options_.only.empty()) {
      ReadWantedFunctions(start);
      in_.Seek(start + size);
    }
    while (!in_.AtEnd()) {
      const uint64_t offset = in_.offset() - start;
      const uint64_t key = ReadFunction();
      if (options_.on_damage) found.emplace_back(key, offset);
    }
    for (const uint32_t record : std::exchange(repeated_, {})) {
      Normalize(profile_.records[record].samples);
    }
    if (in_.ok() && offsets_ && !found.empty()) VerifyOffsets(std::move(found));
    offsets_.reset();
  }

  void ReadWantedFunctions(uint64_t start) {
    std::ranges::sort(*offsets_, {}, &KeyOffset::second);
    for (const auto& [key, offset] : *offsets_) {
      if (!options_.Wants(ContextOf(key))) continue;
      // Going only forward keeps the work within the size of the section.
      const bool ahead = offset >= in_.offset() - start;
      if (ahead) in_.Skip(offset - (in_.offset() - start));
      if (!ahead || ReadFunction() != key) return in_.FailHere(BadOffset(key));
    }
  }

  Context ContextOf(uint64_t key) const {
    if (keys_[key].record != 0) return profile_.records[keys_[key].record - 1].context;
    return keys_[key].context.empty() ? Context{{symbols_[key]}} : keys_[key].context;
  }

  Finding BadOffset(uint64_t key) const {
    Finding finding(kBadOffsetTable, "the offset table does not lead to this function",
                    offsets_at_);
    finding.function = Spell(ContextOf(key), profile_.names);
    return finding;
  }

  void VerifyOffsets(std::vector<KeyOffset> found) {
    std::ranges::sort(found);
    std::ranges::sort(*offsets_);
    const auto [actual, stated] = std::ranges::mismatch(found, *offsets_);
    const uint64_t key = std::min(actual != found.end() ? actual->first : UINT64_MAX,
                                  stated != offsets_->end() ? stated->first : UINT64_MAX);
    if (key != UINT64_MAX) options_.on_damage(BadOffset(key));
  }

  // Gives the function's key index.
  uint64_t ReadFunction() {
    const uint64_t start = in_.offset();
    const uint64_t head = in_.Number("head samples");
    const uint64_t index = in_.Below(keys_.size(), "key index");
    if (!in_.ok()) return index;
    Key& key = keys_[index];
    const bool repeated = key.record != 0;
    if (!repeated) {
      if (key.context.empty()) key.context = {{symbols_[index]}};
      profile_.records.push_back({std::move(key.context)});
      key.record = profile_.records.size();
    }
    Record& record = profile_.records[key.record - 1];
    Samples samples{.head = head};
    ReadBody(samples, record.context.size());
    if (options_.on_record) {
      options_.on_record({start, in_.has_listener() ? in_.offset() - start : 0}, record.context);
    }
    if (repeated) {
      Append(record.samples, std::move(samples));
      repeated_.insert(key.record - 1);
    } else {
      Normalize(samples);
      record.samples = std::move(samples);
    }
    return index;
  }

  void ReadBody(Samples& samples, size_t depth) {
    if (!WithinDepth(depth)) return;
    samples.total = in_.Number("total samples");
    samples.lines.resize(in_.Count("number of lines", 4));
    targets_.clear();
    for (Line& line : samples.lines) {
      line = {in_.ReadLocation(), in_.Number("count")};
      ReadTargets(line.at, targets_);
    }
    samples.calls = targets_;
    const uint64_t inlinees = in_.Count("number of inlinees", 6);
    // Each level of inlining may claim all of the bytes that are left, so the claim is capped.
    samples.inlinees.reserve(std::min<uint64_t>(inlinees, 32));
    for (uint64_t left = inlinees; left > 0 && in_.ok(); --left) {
      Inlinee& inlinee = samples.inlinees.emplace_back();
      inlinee.at = in_.ReadLocation();
      inlinee.callee = Symbol("name index");
      ReadBody(inlinee.samples, depth + 1);
    }
    if (!vtables_) return;
    for (uint64_t left = in_.Count("number of vtable sites", 3); left > 0; --left) {
      ReadTargets(in_.ReadLocation(), samples.vtables);
    }
  }

  void ReadTargets(Location at, std::vector<Target>& into) {
    for (uint64_t left = in_.Count("number of targets", 2); left > 0; --left) {
      into.push_back({at, Symbol("name index"), in_.Number("count")});
    }
  }

  void ReadMetadata(uint64_t flags) {
    profile_.traits.probes |= (flags & layout::kMetadataChecksums) != 0;
    while (!in_.AtEnd()) {
      const uint64_t index = in_.Below(keys_.size(), "key index");
      const uint32_t record = in_.ok() ? keys_[index].record : 0;
      ReadMetadataOf(record != 0 ? &profile_.records[record - 1].samples : nullptr, flags, 1);
    }
  }

  // `samples` is null for a function that was not loaded.
  void ReadMetadataOf(Samples* samples, uint64_t flags, size_t depth) {
    if (!WithinDepth(depth)) return;
    const uint64_t checksum =
        (flags & layout::kMetadataChecksums) != 0 ? in_.Number("checksum") : 0;
    const uint32_t bits =
        (flags & layout::kMetadataAttributes) != 0 ? in_.Number32("attributes") : 0;
    if (samples != nullptr) {
      samples->checksum = checksum;
      samples->attributes = bits;
    }
    if (profile_.traits.contexts || before_llvm14_) return;
    for (uint64_t left = in_.Count("number of inlinees", 4); left > 0 && in_.ok(); --left) {
      const std::pair key{in_.ReadLocation(), Symbol("name index")};
      ReadMetadataOf(samples != nullptr ? FindInlinee(*samples, key) : nullptr, flags, depth + 1);
    }
  }

  static Samples* FindInlinee(Samples& caller, std::pair<Location, Guid> key) {
    const auto key_of = [](const Inlinee& inlinee) {
      return std::pair(inlinee.at, inlinee.callee);
    };
    const auto found = std::ranges::lower_bound(caller.inlinees, key, {}, key_of);
    return found != caller.inlinees.end() && key_of(*found) == key ? &found->samples : nullptr;
  }

  Bytes file_;
  const ReadOptions& options_;
  ParsedFile& parsed_;
  Profile& profile_;
  const FieldCursor::Listener* listener_;
  FieldCursor in_;
  bool before_llvm14_ = false;
  bool has_context_table_ = false;
  bool vtables_ = false;
  std::vector<Guid> symbols_;
  std::vector<Key> keys_;
  std::optional<std::vector<KeyOffset>> offsets_;  // Of the next section of functions.
  uint64_t offsets_at_ = 0;
  std::set<uint32_t> repeated_;  // Records that are not in normal form.
  std::vector<Target> targets_;  // Scratch.
};

}  // namespace

Status ParseBinary(Bytes file, const ReadOptions& options, ParsedFile& into) {
  const Status status = BinaryParser(file, options, into).Parse();
  return status.ok() ? status : WithOwnRemedy(status.finding());
}

}  // namespace profvet::sample
