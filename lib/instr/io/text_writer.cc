#include "instr/io/text_writer.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "instr/io/sections.h"
#include "instr/io/text_reader.h"

namespace profvet::instr {
namespace {

bool SurvivesAsLine(absl::string_view name) {
  const absl::string_view bare = absl::StripAsciiWhitespace(name);
  return !bare.empty() && bare[0] != '#' && !absl::ascii_isspace(name.back()) &&
         name.find_first_of(absl::string_view("\n\0", 2)) == absl::string_view::npos &&
         name != kUnknownTarget;
}

bool SurvivesAsRecordName(absl::string_view name, bool is_first) {
  if (!SurvivesAsLine(name)) return false;
  if (is_first) {
    // These would pass for a flag, a byte-order mark, or the start of a binary file.
    return name[0] != ':' && !absl::StartsWith(name, "\xef\xbb\xbf") &&
           !absl::ascii_iscntrl(name[0]) && !absl::StrContains("\x81\xfe\xff", name[0]);
  }
  return !ParseDecimal(absl::StripAsciiWhitespace(name)) &&
         (name[0] != '$' || !ParseAnyRadix(absl::StripAsciiWhitespace(name.substr(1))));
}

Finding UnwritableName(absl::string_view name) {
  Finding finding = CannotHold("text cannot hold the name " + Quoted(name));
  finding.remedy = "Write an indexed profile, and read it with `profvet show`.";
  return finding;
}

void AppendFlags(uint64_t flags, std::string& out) {
  if ((flags & format::kContextSensitive) != 0) {
    out += "# CSIR level Instrumentation Flag\n:csir\n";
  } else if ((flags & format::kIrLevel) != 0) {
    out += "# IR level Instrumentation Flag\n:ir\n";
  }
  if ((flags & format::kEntryFirst) != 0) {
    out += "# Always instrument the function entry block\n:entry_first\n";
  }
  if ((flags & format::kLoopEntries) != 0) {
    out += "# Always instrument the loop entry blocks\n:instrument_loop_entries\n";
  }
  if ((flags & format::kOneByteCounters) != 0) {
    out += "# Instrument block coverage\n:single_byte_coverage\n";
  }
}

Status AppendTraceList(const Profile& profile, const NameIndex& names, std::string& out) {
  absl::StrAppend(&out, ":temporal_prof_traces\n# Num Temporal Profile Traces:\n",
                  profile.traces.size(), "\n# Temporal Profile Trace Stream Size:\n",
                  profile.trace_stream_size, "\n");
  for (const Trace& trace : profile.traces) {
    absl::StrAppend(&out, "# Weight:\n", trace.weight, "\n");
    for (const uint64_t ref : trace.name_refs) {
      const absl::string_view name = names.Find(ref);
      if (absl::StrContains(name, ',') || absl::StripAsciiWhitespace(name) != name) {
        return UnwritableName(name);
      }
      absl::StrAppend(&out, name, ",");
    }
    // An empty line would be skipped on reading.
    out += trace.name_refs.empty() ? ",\n" : "\n";
  }
  out += "\n";
  return {};
}

void AppendSites(const Record& record, const NameIndex& names, std::string& out) {
  constexpr const char* kKindNames[] = {"IndirectCallTarget", "MemOPSize", "VTableTarget"};
  const auto kinds =
      std::ranges::count_if(record.sites, [](auto& sites) { return !sites.empty(); });
  if (kinds == 0) return;
  absl::StrAppend(&out, "# Num Value Kinds:\n", kinds, "\n");
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    if (record.sites[kind].empty()) continue;
    absl::StrAppend(&out, "# ValueKind = IPVK_", kKindNames[kind], ":\n", kind,
                    "\n# NumValueSites:\n", record.sites[kind].size(), "\n");
    for (const ValueSite& site : record.sites[kind]) {
      absl::StrAppend(&out, site.size(), "\n");
      for (const auto [value, count] : site) {
        if (kind == format::kMemopSize) {
          absl::StrAppend(&out, value, ":", count, "\n");
        } else {
          const absl::string_view name = names.Find(value);
          absl::StrAppend(&out, name.empty() ? kUnknownTarget : name, ":", count, "\n");
        }
      }
    }
  }
}

}  // namespace

void AppendRecordText(const Record& record, const NameIndex& names, std::string& out) {
  absl::StrAppend(&out, record.name.text(), "\n# Func Hash:\n", record.hash, "\n# Num Counters:\n",
                  record.counters.size(), "\n# Counter Values:\n");
  for (const uint64_t counter : record.counters) absl::StrAppend(&out, counter, "\n");
  if (!record.bitmap.empty()) {
    absl::StrAppend(&out, "# Num Bitmap Bytes:\n$", record.bitmap.size(),
                    "\n# Bitmap Byte Values:\n");
    for (const uint8_t byte : record.bitmap) absl::StrAppend(&out, "0x", absl::Hex(byte), "\n");
    out += "\n";
  }
  AppendSites(record, names, out);
  out += "\n";
}

Result<std::string> WriteText(const Profile& profile) {
  for (const Name& name : profile.vtable_names) {
    if (!SurvivesAsLine(name.text())) return UnwritableName(name.text());
  }
  std::vector<const Record*> sorted;
  sorted.reserve(profile.records.size());
  for (const Record& record : profile.records) sorted.push_back(&record);
  std::ranges::stable_sort(sorted, [](const Record* a, const Record* b) {
    return std::tie(a->name, a->hash) < std::tie(b->name, b->hash);
  });
  const NameIndex names(profile);
  std::string out;
  AppendFlags(profile.flags, out);
  if ((profile.flags & format::kTemporal) != 0) {
    RETURN_IF_ERROR(AppendTraceList(profile, names, out));
  }
  for (const Record* record : sorted) {
    if (!SurvivesAsRecordName(record->name.text(), record == sorted[0])) {
      return UnwritableName(record->name.text());
    }
    AppendRecordText(*record, names, out);
  }
  return out;
}

}  // namespace profvet::instr
