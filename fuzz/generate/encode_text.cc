#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "fuzz/generate/encode.h"

namespace profvet::fuzz {
namespace {

// Only spellings that LLVM reads too: any radix where it allows one, flags in any case, CRLF, and
// comments and empty lines anywhere.
class TextEncoder {
 public:
  TextEncoder(const instr::Profile& profile, Random& choices)
      : profile_(profile), choices_(choices), newline_(choices.OneIn(4) ? "\r\n" : "\n") {}

  std::string Encode() {
    Line("# generated");
    Flag(format::kIrLevel, ":ir");
    Flag(format::kContextSensitive, ":csir");
    Flag(format::kEntryFirst, ":entry_first");
    Flag(format::kLoopEntries, ":instrument_loop_entries");
    Flag(format::kOneByteCounters, ":single_byte_coverage");
    if (Flag(format::kTemporal, ":temporal_prof_traces")) AppendTraces();
    for (const instr::Record& record : profile_.records) AppendRecord(record);
    return std::move(text_);
  }

 private:
  void Line(const absl::AlphaNum& line) {
    absl::StrAppend(&text_, line, newline_);
    if (choices_.OneIn(16)) absl::StrAppend(&text_, choices_.OneIn(2) ? "# 1" : "", newline_);
  }

  bool Flag(uint64_t flag, absl::string_view word) {
    if ((profile_.flags & flag) == 0) return false;
    Line(choices_.OneIn(4) ? absl::AsciiStrToUpper(word) : std::string(word));
    return true;
  }

  std::string AnyRadix(uint64_t number) {
    if (choices_.OneIn(4)) return absl::StrFormat("0x%X", number);
    return choices_.OneIn(4) ? absl::StrFormat("0%o", number) : absl::StrCat(number);
  }

  absl::string_view NameOf(uint64_t ref) const {
    for (const instr::Record& record : profile_.records) {
      if (record.name.ref() == ref) return record.name.text();
    }
    for (const instr::Name& name : profile_.vtable_names) {
      if (name.ref() == ref) return name.text();
    }
    return "** External Symbol **";
  }

  void AppendTraces() {
    Line(profile_.traces.size());
    Line(profile_.trace_stream_size);
    for (const instr::Trace& trace : profile_.traces) {
      Line(trace.weight);
      std::string names;
      for (const uint64_t ref : trace.name_refs) absl::StrAppend(&names, NameOf(ref), ",");
      if (!names.empty() && choices_.OneIn(2)) names.pop_back();
      Line(names);
    }
  }

  void AppendRecord(const instr::Record& record) {
    Line(record.name.text());
    Line(AnyRadix(record.hash));
    Line(record.counters.size());
    for (const uint64_t count : record.counters) Line(count);
    if (!record.bitmap.empty()) Line("$" + AnyRadix(record.bitmap.size()));
    for (const uint8_t byte : record.bitmap) Line(AnyRadix(byte));
    const std::vector<uint32_t> kinds = ShuffledKinds(record, choices_);
    if (!kinds.empty()) Line(kinds.size());
    for (const uint32_t kind : kinds) {
      Line(kind);
      Line(record.sites[kind].size());
      for (const instr::ValueSite& site : record.sites[kind]) {
        Line(site.size());
        for (const auto [value, count] : site) {
          Line(kind == format::kMemopSize ? absl::StrCat(value, ":", count)
                                          : absl::StrCat(NameOf(value), ":", count));
        }
      }
    }
  }

  const instr::Profile& profile_;
  Random& choices_;
  const char* newline_;
  std::string text_;
};

}  // namespace

std::string EncodeText(const instr::Profile& profile, Random& choices) {
  return TextEncoder(profile, choices).Encode();
}

}  // namespace profvet::fuzz
