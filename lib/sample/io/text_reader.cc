// The text encoding. Each level of inlining is indented by one more space.
//
//   NAME:TOTAL:HEAD   or   [main:3 @ foo:1.2 @ bar]:TOTAL:HEAD
//    OFFSET[.DISCRIMINATOR]: COUNT [TARGET:COUNT]...
//    OFFSET[.DISCRIMINATOR]: vtables SYMBOL:COUNT...
//    OFFSET[.DISCRIMINATOR]: INLINEE:TOTAL
//    !CFGChecksum: N   or   !Attributes: N   or   !Flat

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "base/rules.h"
#include "sample/io/reader.h"

namespace profvet::sample {
namespace {

using Text = absl::string_view;

// Takes the digits at the start of `text`. False if there are none, or they pass 64 bits.
bool TakeNumber(Text& text, uint64_t& value) {
  constexpr size_t kDigitsThatAlwaysFit = 19;
  size_t length = 0;
  uint64_t sum = 0;
  for (; length < text.size() && absl::ascii_isdigit(text[length]); ++length) {
    sum = sum * 10 + (text[length] - '0');
  }
  if (length > kDigitsThatAlwaysFit && !ParseDecimal(text.substr(0, length))) return false;
  value = sum;
  text.remove_prefix(length);
  return length > 0;
}

bool TakeChar(Text& text, char wanted) {
  if (text.empty() || text[0] != wanted) return false;
  text.remove_prefix(1);
  return true;
}

void SkipSpaces(Text& text) {
  while (TakeChar(text, ' ')) {
  }
}

bool TakeLocation(Text& text, Location& location) {
  uint64_t offset = 0;
  uint64_t discriminator = 0;
  if (!TakeNumber(text, offset)) return false;
  if (TakeChar(text, '.') && !TakeNumber(text, discriminator)) return false;
  location = {static_cast<uint32_t>(offset), static_cast<uint32_t>(discriminator)};
  return (offset | discriminator) <= UINT32_MAX;
}

// Takes ":NUMBER" off the end of `text`.
bool TakeLastNumber(Text& text, uint64_t& value) {
  const size_t colon = text.rfind(':');
  if (colon == Text::npos) return false;
  Text digits = text.substr(colon + 1);
  if (!TakeNumber(digits, value) || !digits.empty()) return false;
  text = text.substr(0, colon);
  return true;
}

// Takes ":LOCATION" off the end of a frame, if it is there. Other colons belong to the name.
Location TakeSite(Text& frame) {
  const size_t colon = frame.rfind(':');
  if (colon == Text::npos) return {};
  Text digits = frame.substr(colon + 1);
  // Old converters print a negative offset for a call above the function's first line.
  const bool negative = TakeChar(digits, '-');
  Location site;
  if (!TakeLocation(digits, site) || !digits.empty()) return {};
  if (negative) site.offset = 0 - site.offset;
  frame = frame.substr(0, colon);
  return site;
}

size_t FindFrameSeparator(Text text) {
  for (size_t at = text.find('@', 1); at != Text::npos; at = text.find('@', at + 1)) {
    if (text[at - 1] == ' ' && at + 1 < text.size() && text[at + 1] == ' ') return at - 1;
  }
  return Text::npos;
}

template <typename Intern>
Status SplitFrames(Text text, Context& context, Intern intern) {
  for (bool last = false; !last;) {
    if (context.size() == kDeepestContext) return TooDeep();
    const size_t end = FindFrameSeparator(text);
    last = end == Text::npos;
    Text name = text.substr(0, end);
    const Location site = TakeSite(name);
    if (name.empty()) return Finding(kBadText, "a frame of the context has no function");
    context.push_back({intern(name), last ? Location{} : site});
    if (!last) text.remove_prefix(end + 3);
  }
  return {};
}

bool SplitHeader(Text& line, uint64_t& total, uint64_t& head) {
  return TakeLastNumber(line, head) && TakeLastNumber(line, total) && !line.empty();
}

Finding Expected(Text form, Text line) {
  return Finding(kBadText, absl::StrCat("expected ", form, ", found ", Quoted(line)));
}

class TextParser {
 public:
  TextParser(const ReadOptions& options, Profile& profile) : options_(options), profile_(profile) {}

  Status ParseLine(Text line, uint64_t offset) {
    if (line[0] != ' ' && line[0] != '\t') {
      FinishRecord();
      extent_.offset = offset;
    }
    extent_.size = offset + line.size() - extent_.offset;
    Text rest = line;
    SkipSpaces(rest);
    const size_t depth = line.size() - rest.size();
    if (rest[0] == '\t') return Finding(kBadText, "indented with a tab; each level is one space");
    if (depth == 0) return ParseHeader(line);
    if (below_bad_header_) return {};
    if (open_.empty()) return Expected("NAME:TOTAL:HEAD at the start of the line", line);
    if (open_.size() > depth) open_.resize(depth);
    return rest[0] == '!' ? ParseMetadata(rest) : ParseLocated(rest);
  }

  // Copying out of `current_` allocates each list once, at its final size.
  void FinishRecord() {
    if (open_.empty()) return;
    open_.clear();
    if (options_.on_record) options_.on_record(extent_, current_.context);
    Samples& samples = current_.samples;
    Normalize(samples);
    std::vector<Inlinee> inlinees = std::exchange(samples.inlinees, {});
    profile_.records.push_back(current_);
    profile_.records.back().samples.inlinees = std::move(inlinees);
    samples.checksum = samples.attributes = 0;
    samples.saturated = false;
    samples.lines.clear();
    samples.calls.clear();
    samples.vtables.clear();
  }

  // What the last line was.
  Text kind() const { return kind_; }

 private:
  Guid Intern(Text name) {
    const auto [known, added] = guids_.try_emplace(name);
    if (added) known->second = profile_.names.Add(name);
    return known->second;
  }

  Status ParseHeader(Text line) {
    // Where two files were concatenated, a byte-order mark can precede any kind of first line.
    Text key = absl::StripPrefix(line, "\xef\xbb\xbf");
    if (key.empty() || key[0] == '#') {
      kind_ = "comment";
      return {};
    }
    kind_ = "header";
    below_bad_header_ = true;
    if (!SplitHeader(key, current_.samples.total, current_.samples.head)) {
      return Expected("NAME:TOTAL:HEAD", line);
    }
    current_.context.clear();
    if (TakeChar(key, '[')) {
      if (!absl::ConsumeSuffix(&key, "]")) return Expected("[CONTEXT]:TOTAL:HEAD", line);
      RETURN_IF_ERROR(SplitFrames(key, current_.context, [this](Text n) { return Intern(n); }));
      profile_.traits.contexts = true;
    } else {
      current_.context.push_back({Intern(key)});
    }
    below_bad_header_ = false;
    open_.push_back(&current_.samples);
    return {};
  }

  Status ParseMetadata(Text line) {
    kind_ = "metadata";
    if (line == "!Flat") return {};
    Text rest = line;
    const bool checksum = absl::ConsumePrefix(&rest, "!CFGChecksum:");
    const bool known = checksum || absl::ConsumePrefix(&rest, "!Attributes:");
    SkipSpaces(rest);
    uint64_t value = 0;
    if (!known || !TakeNumber(rest, value) || !rest.empty() || (!checksum && value > UINT32_MAX)) {
      return Expected("!CFGChecksum: NUMBER, !Attributes: NUMBER or !Flat", line);
    }
    if (checksum) {
      open_.back()->checksum = value;
      profile_.traits.probes = true;
    } else {
      open_.back()->attributes = value;
      profile_.traits.pre_inlined |= (value & kShouldBeInlined) != 0;
    }
    return {};
  }

  Status ParseLocated(Text line) {
    Text rest = line;
    Location at;
    if (!TakeLocation(rest, at) || !TakeChar(rest, ':') || !TakeChar(rest, ' ')) {
      return Expected("OFFSET[.DISCRIMINATOR]: followed by a space and a count or inlinee", line);
    }
    if (at.offset > UINT16_MAX && line.find('.') > line.find(':')) {
      return Finding(kBadText, absl::StrCat("the line offset ", at.offset, " is above 65535"));
    }
    SkipSpaces(rest);
    Samples& samples = *open_.back();
    Text targets = rest;
    uint64_t count = 0;
    if (TakeNumber(targets, count) && (targets.empty() || targets[0] == ' ')) {
      kind_ = "line";
      samples.lines.push_back({at, count});
      return targets.empty() ? Status() : ParseTargets(targets, at, samples.calls);
    }
    if (absl::ConsumePrefix(&rest, "vtables ")) {
      kind_ = "vtables";
      return ParseTargets(rest, at, samples.vtables);
    }
    kind_ = "inlinee";
    if (!TakeLastNumber(rest, count) || rest.empty()) {
      return Expected("a count below 2^64, or INLINEE:TOTAL, after the location", line);
    }
    if (current_.context.size() + open_.size() > kDeepestContext) return TooDeep();
    samples.inlinees.push_back({at, Intern(rest), {.total = count}});
    open_.push_back(&samples.inlinees.back().samples);
    return {};
  }

  // A name may hold spaces and colons. It runs up to the first ":NUMBER" that ends a word.
  Status ParseTargets(Text text, Location at, std::vector<Target>& into) {
    const size_t first = into.size();
    for (SkipSpaces(text); !text.empty(); SkipSpaces(text)) {
      size_t colon = 0;
      uint64_t count = 0;
      Text after;
      do {
        colon = text.find(':', colon + 1);
        if (colon == Text::npos) return Expected("TARGET:COUNT", text);
        after = text.substr(colon + 1);
      } while (!TakeNumber(after, count) || !(after.empty() || after[0] == ' '));
      into.push_back({at, Intern(text.substr(0, colon)), count});
      text = after;
    }
    if (into.size() - first > 1) KeepLastOfEach(into, first);
    return {};
  }

  // As in LLVM, a name that one line has twice keeps its last count.
  static void KeepLastOfEach(std::vector<Target>& targets, size_t first) {
    const auto line = targets.begin() + first;
    std::reverse(line, targets.end());
    std::ranges::stable_sort(line, targets.end(), {}, &Target::symbol);
    targets.erase(std::ranges::unique(line, targets.end(), {}, &Target::symbol).begin(),
                  targets.end());
  }

  const ReadOptions& options_;
  Profile& profile_;
  absl::flat_hash_map<Text, Guid> guids_;  // Spares an MD5 for each mention.
  Record current_;
  Extent extent_;               // Of `current_`.
  std::vector<Samples*> open_;  // The function, then the inlinees that the next line may be in.
  Text kind_;
  bool below_bad_header_ = false;  // Its lines are skipped, so that it is reported once.
};

}  // namespace

Result<Context> ParseContext(Text text, Names& names) {
  Context context;
  RETURN_IF_ERROR(SplitFrames(text, context, [&](Text name) { return names.Add(name); }));
  return context;
}

bool StartsWithHeaderLine(Bytes file) {
  Result<LineReader> lines = LineReader::Open(file);
  Text first = lines.ok() ? lines->Next().value_or("") : "";
  uint64_t count = 0;
  return SplitHeader(first, count, count);
}

Status ParseText(Bytes file, const ReadOptions& options, ParsedFile& into) {
  ASSIGN_OR_RETURN(LineReader lines, LineReader::Open(file));
  if (options.on_entry) options.on_entry({{0, file.size()}, 0, "text"});
  TextParser parser(options, into.profile);
  for (bool first = true; const std::optional<Text> line = lines.Next(); first = false) {
    const Status status = parser.ParseLine(*line, lines.offset());
    if (status.ok()) [[likely]] {
      if (options.on_entry) {
        options.on_entry(
            {{lines.offset(), line->size()}, 2, std::string(parser.kind()), std::string(*line)});
      }
      continue;
    }
    Finding finding = status.finding();
    finding.line = lines.line();
    finding.offset = lines.offset();
    if (first && !StartsWithHeaderLine(file)) {
      finding.message = "not a sample profile: " + finding.message;
      finding.remedy = "Correct the line. For instrumentation profiles, leave out --sample.";
      return finding;
    }
    if (!options.on_damage) return finding;
    options.on_damage(std::move(finding));
  }
  parser.FinishRecord();
  return {};
}

}  // namespace profvet::sample
