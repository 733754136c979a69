#include "instr/io/text_reader.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/lines.h"
#include "base/md5.h"

namespace profvet::instr {
namespace {

class TextReader {
 public:
  explicit TextReader(LineReader lines) : lines_(lines) {}

  Result<Profile> Read() {
    while (absl::StartsWith(lines_.Peek().value_or(""), ":")) RETURN_IF_ERROR(ReadFlag());
    // In one file, :ir outweighs :fe.
    profile_.origin.declares_front_end &= (profile_.flags & format::kIrLevel) == 0;
    while (const auto name = lines_.Next()) {
      Record& record = profile_.records.emplace_back(Record{.name = Name(*name)});
      if (const Status status = ReadRecord(record); !status.ok()) {
        Finding finding = status.finding();
        finding.function = std::string(*name);
        if (profile_.records.size() == 1 && absl::StrContains(finding.message, "hash") &&
            absl::StrContains(*name, ':')) {
          finding.remedy = "If this is a sample profile, add --sample.";
        }
        return finding;
      }
    }
    return std::move(profile_);
  }

 private:
  using Parser = std::optional<uint64_t> (*)(absl::string_view);

  Result<absl::string_view> Line(const char* what) {
    if (const auto line = lines_.Next()) return *line;
    Finding finding = lines_.Error(absl::StrCat("the file ends here, before ", what));
    finding.remedy = "Compare the stated number of items with the lines that follow it.";
    return finding;
  }

  Result<uint64_t> Parse(absl::string_view text, const char* what, Parser parse = ParseDecimal) {
    if (const auto number = parse(absl::StripAsciiWhitespace(text))) return *number;
    return lines_.Error(absl::StrCat("expected ", what, ", found ", Quoted(text)));
  }

  Result<uint64_t> Number(const char* what, Parser parse = ParseDecimal) {
    ASSIGN_OR_RETURN(const absl::string_view line, Line(what));
    return Parse(line, what, parse);
  }

  Status ReadFlag() {
    const absl::string_view line = *lines_.Next();
    const std::string flag = absl::AsciiStrToLower(line.substr(1));
    if (flag == "ir") {
      profile_.flags |= format::kIrLevel;
    } else if (flag == "csir") {
      profile_.flags |= format::kIrLevel | format::kContextSensitive;
    } else if (flag == "fe") {
      profile_.origin.declares_front_end = true;
    } else if (flag == "entry_first") {
      profile_.flags |= format::kEntryFirst;
    } else if (flag == "not_entry_first") {
      profile_.flags &= ~format::kEntryFirst;
    } else if (flag == "instrument_loop_entries") {
      profile_.flags |= format::kLoopEntries;
    } else if (flag == "single_byte_coverage") {
      profile_.flags |= format::kOneByteCounters;
    } else if (flag == "temporal_prof_traces") {
      profile_.flags |= format::kTemporal;
      return ReadTraceList();
    } else {
      return lines_.Error("unknown flag " + Quoted(line));
    }
    return {};
  }

  Status ReadTraceList() {
    ASSIGN_OR_RETURN(const uint64_t count, Number("the number of traces", ParseAnyRadix));
    ASSIGN_OR_RETURN(profile_.trace_stream_size, Number("the trace stream size", ParseAnyRadix));
    for (uint64_t i = 0; i < count; ++i) {
      Trace& trace = profile_.traces.emplace_back();
      ASSIGN_OR_RETURN(trace.weight, Number("a trace's weight", ParseAnyRadix));
      ASSIGN_OR_RETURN(const absl::string_view line, Line("a trace's functions"));
      for (const absl::string_view name : absl::StrSplit(line, ',', absl::SkipEmpty())) {
        trace.name_refs.push_back(Md5Hash(absl::StripAsciiWhitespace(name)));
      }
    }
    return {};
  }

  // No count below is trusted for an allocation: each item must bring a line of its own.
  Status ReadRecord(Record& record) {
    ASSIGN_OR_RETURN(record.hash, Number("the function hash", ParseAnyRadix));
    ASSIGN_OR_RETURN(const uint64_t count, Number("the number of counters"));
    if (count == 0) return lines_.Error("the record has no counters");
    for (uint64_t i = 0; i < count; ++i) {
      ASSIGN_OR_RETURN(record.counters.emplace_back(), Number("a counter"));
    }
    RETURN_IF_ERROR(ReadBitmap(record));
    return ReadValueKinds(record);
  }

  Status ReadBitmap(Record& record) {
    const absl::string_view next = lines_.Peek().value_or("");
    // Swift's names also start with a dollar sign.
    if (!absl::StartsWith(next, "$")) return {};
    const auto size = ParseAnyRadix(absl::StripAsciiWhitespace(next.substr(1)));
    if (!size) return {};
    lines_.Next();
    for (uint64_t i = 0; i < *size; ++i) {
      ASSIGN_OR_RETURN(const uint64_t byte, Number("a bitmap byte", ParseAnyRadix));
      if (byte > UINT8_MAX) {
        return lines_.Error(absl::StrCat("bitmap byte ", byte, " is above 255"));
      }
      record.bitmap.push_back(byte);
    }
    return {};
  }

  Status ReadValueKinds(Record& record) {
    const auto num_kinds = ParseDecimal(absl::StripAsciiWhitespace(lines_.Peek().value_or("")));
    if (!num_kinds) return {};
    lines_.Next();
    if (*num_kinds == 0 || *num_kinds > format::kValueKinds) {
      return lines_.Error(absl::StrCat("found ", *num_kinds, " after the last counter, where a ",
                                       "name or a number of value kinds (1 to 3) belongs"));
    }
    for (uint64_t i = 0; i < *num_kinds; ++i) {
      ASSIGN_OR_RETURN(const uint64_t kind, Number("a value kind"));
      if (kind >= format::kValueKinds || !record.sites[kind].empty()) {
        return lines_.Error(absl::StrCat("value kind ", kind, " is unknown or repeated"));
      }
      ASSIGN_OR_RETURN(const uint64_t num_sites, Number("the number of value sites"));
      for (uint64_t site = 0; site < num_sites; ++site) {
        RETURN_IF_ERROR(ReadSite(kind, record.sites[kind].emplace_back()));
      }
    }
    return {};
  }

  Status ReadSite(uint64_t kind, ValueSite& site) {
    ASSIGN_OR_RETURN(const uint64_t size, Number("the number of values at a site"));
    for (uint64_t i = 0; i < size; ++i) {
      ASSIGN_OR_RETURN(const absl::string_view line, Line("a VALUE:COUNT line"));
      const size_t colon = line.rfind(':');
      if (colon == 0 || colon == absl::string_view::npos) {
        return lines_.Error("expected VALUE:COUNT, found " + Quoted(line));
      }
      const absl::string_view value = line.substr(0, colon);
      ValueCount& entry = site.emplace_back();
      ASSIGN_OR_RETURN(entry.count, Parse(line.substr(colon + 1), "a count after the colon"));
      if (kind == format::kMemopSize) {
        ASSIGN_OR_RETURN(entry.value, Parse(value, "a size before the colon"));
      } else if (value != kUnknownTarget) {
        entry.value = TargetRef(kind, value);
      }
    }
    return {};
  }

  uint64_t TargetRef(uint64_t kind, absl::string_view name) {
    const auto [known, is_new] = target_refs_[kind].emplace(name, 0);
    if (is_new) {
      auto& names = kind == format::kCallTarget ? profile_.callee_names : profile_.vtable_names;
      known->second = names.emplace_back(name).ref();
    }
    return known->second;
  }

  LineReader lines_;
  Profile profile_;
  std::array<absl::flat_hash_map<absl::string_view, uint64_t>, format::kValueKinds> target_refs_;
};

}  // namespace

Result<Profile> ReadText(Bytes file) {
  ASSIGN_OR_RETURN(const LineReader lines, LineReader::Open(file));
  return TextReader(lines).Read();
}

}  // namespace profvet::instr
