// The text encoding; text_reader.cc has its grammar.

#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "sample/io/output_order.h"
#include "sample/io/rules.h"
#include "sample/io/writer.h"

namespace profvet::sample {
namespace {

// Text has no quoting, so where a name can stand depends on what is in it.
enum Role : unsigned { kAsHeader = 1, kAsFrame = 2, kAsLeaf = 4, kAsTarget = 8, kAsInlinee = 16 };

size_t LeadingDigits(absl::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

bool StartsWithNumberAndSpace(absl::string_view text) {
  const size_t digits = LeadingDigits(text);
  return digits > 0 && absl::StartsWith(text.substr(digits), " ");
}

unsigned RolesOf(absl::string_view name) {
  if (name.empty() || absl::StrContains(name, '\n')) return 0;
  unsigned roles = 0;
  const bool indented = absl::ascii_isspace(name[0]);
  if (!indented && name[0] != '[' && name[0] != '#' && !absl::StartsWith(name, "\xef\xbb\xbf") &&
      !absl::StartsWith(name, "\xff\xfe") && !absl::StartsWith(name, "\xfe\xff")) {
    roles |= kAsHeader;
  }
  if (!absl::StrContains(name, " @ ") && !absl::StartsWith(name, "@ ")) {
    const size_t colon = name.rfind(':');
    const bool ends_like_site = colon != name.npos && colon + 1 < name.size() &&
                                name.find_first_not_of("-.0123456789", colon + 1) == name.npos;
    roles |= ends_like_site ? kAsFrame : kAsFrame | kAsLeaf;
  }
  if (name[0] == ' ') return roles;
  if (!StartsWithNumberAndSpace(name) && !absl::StartsWith(name, "vtables ")) roles |= kAsInlinee;
  for (size_t colon = name.find(':', 1); colon != name.npos; colon = name.find(':', colon + 1)) {
    if (StartsWithNumberAndSpace(name.substr(colon + 1))) return roles;
  }
  return roles | kAsTarget;
}

class TextEncoder {
 public:
  TextEncoder(const Profile& profile, const Names& names, const OutputOrder& order, Radix radix)
      : profile_(profile), order_(order), hex_(radix == Radix::kHex) {
    for (const Guid guid : order.symbols()) {
      spellings_.push_back(names.Spell(guid, radix));
      roles_.push_back(RolesOf(spellings_.back()));
    }
  }

  Result<std::string> Encode() && {
    for (const uint32_t index : order_.by_total()) PutRecord(profile_.records[index]);
    if (unwritable_ == nullptr) return std::move(text_);
    Finding finding(kNotWritten, absl::StrCat("the name ", Quoted(*unwritable_),
                                              " would not read back from text"));
    finding.severity = Severity::kError;
    return finding;
  }

 private:
  void PutNumber(uint64_t value) {
    char digits[20];
    text_.append(digits, std::to_chars(digits, std::end(digits), value).ptr - digits);
  }

  void PutSymbol(Guid guid, Role role) {
    const uint32_t rank = order_.Rank(guid);
    if ((roles_[rank] & role) == 0) unwritable_ = &spellings_[rank];
    text_ += spellings_[rank];
    text_ += ':';
  }

  void PutLocation(Location at, bool with_discriminator = false) {
    PutNumber(at.offset);
    if (at.discriminator == 0 && !with_discriminator) return;
    text_ += '.';
    PutNumber(at.discriminator);
  }

  void StartLine(size_t depth, Location at) {
    text_.append(depth, ' ');
    // Readers accept an offset above 65,535 only if a discriminator follows it.
    PutLocation(at, at.offset > UINT16_MAX);
    text_ += ": ";
  }

  void PutRecord(const Record& record) {
    if (profile_.traits.contexts) {
      text_ += '[';
      for (const Frame& caller : absl::MakeSpan(record.context).first(record.context.size() - 1)) {
        PutSymbol(caller.function, kAsFrame);
        PutLocation(caller.site);
        text_ += " @ ";
      }
      PutSymbol(record.function(), kAsLeaf);
      text_.back() = ']';
      text_ += ':';
    } else {
      PutSymbol(record.function(), kAsHeader);
    }
    PutNumber(record.samples.total);
    text_ += ':';
    PutNumber(record.samples.head);
    text_ += '\n';
    PutBody(record.samples, 1);
  }

  void PutVtables(absl::Span<const Target> vtables, size_t depth) {
    if (vtables.empty()) return;
    StartLine(depth, vtables[0].at);
    text_ += "vtables ";
    for (const Target& vtable : order_.ByName(vtables, scratch_)) {
      PutSymbol(vtable.symbol, kAsTarget);
      PutNumber(vtable.count);
      text_ += ' ';
    }
    text_ += '\n';
  }

  // A site's vtables are written once: after its line, or else after its inlinees.
  void PutBody(const Samples& samples, size_t depth) {
    absl::Span<const Target> calls = samples.calls;
    for (const Line& line : samples.lines) {
      StartLine(depth, line.at);
      PutNumber(line.count);
      for (const Target& call : order_.HottestFirst(TakeTargetsAt(calls, line.at), scratch_)) {
        text_ += ' ';
        PutSymbol(call.symbol, kAsTarget);
        PutNumber(call.count);
      }
      text_ += '\n';
      if (!samples.vtables.empty()) PutVtables(TargetsAt(samples.vtables, line.at), depth);
    }
    absl::Span<const Target> vtables = samples.vtables;
    const auto put_next_vtables = [&] {
      const Location at = vtables[0].at;
      const auto site = TakeTargetsAt(vtables, at);
      if (!std::ranges::binary_search(samples.lines, at, {}, &Line::at)) PutVtables(site, depth);
    };
    for (const Inlinee* inlinee : order_.Inlinees(samples)) {
      while (!vtables.empty() && vtables[0].at < inlinee->at) put_next_vtables();
      StartLine(depth, inlinee->at);
      PutSymbol(inlinee->callee, kAsInlinee);
      PutNumber(inlinee->samples.total);
      text_ += '\n';
      PutBody(inlinee->samples, depth + 1);
    }
    while (!vtables.empty()) put_next_vtables();
    if (profile_.traits.probes) PutMetadata(depth, "!CFGChecksum: ", samples.checksum);
    // The hex dialect keeps LLVM 13's habit of giving each context's attributes.
    if (samples.attributes != 0 || (hex_ && depth == 1)) {
      PutMetadata(depth, "!Attributes: ", samples.attributes);
    }
  }

  void PutMetadata(size_t depth, const char* label, uint64_t value) {
    text_.append(depth, ' ');
    text_ += label;
    PutNumber(value);
    text_ += '\n';
  }

  const Profile& profile_;
  const OutputOrder& order_;
  bool hex_;
  std::vector<std::string> spellings_;  // By rank, as are the roles.
  std::vector<unsigned> roles_;
  const std::string* unwritable_ = nullptr;
  std::vector<Target> scratch_;
  std::string text_;
};

}  // namespace

Result<std::string> EncodeText(const Profile& profile, const Names& names, const OutputOrder& order,
                               Radix radix) {
  return TextEncoder(profile, names, order, radix).Encode();
}

}  // namespace profvet::sample
