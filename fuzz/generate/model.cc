#include "fuzz/generate/model.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "format/indexed.h"
#include "format/releases.h"
#include "fuzz/generate/losses.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz {
namespace {

using instr::Encoding;
using instr::Name;
using instr::Profile;
using instr::Record;

// Whether the dialect is one of those that have a feature. A version of 0 means none.
bool Since(const Dialect& dialect, uint32_t raw, uint32_t indexed, bool text) {
  if (dialect.encoding == Encoding::kText) return text;
  const uint32_t first = dialect.encoding == Encoding::kRaw ? raw : indexed;
  return first != 0 && dialect.version >= first;
}

Name GenerateName(Random& random) {
  if (random.OneIn(8)) {
    return Name("_Z" + random.String(random.Between(1, 200), "abN3_.:; $\xc3") + "v");
  }
  return Name(random.Pick({"main", "foo", "bar", "baz", "_Z3runv", "a.c:helper", "dir/b.c;helper",
                           "operator new", "gr\xc3\xb6\xc3\x9f"}));
}

uint64_t GenerateFlags(Random& random, const Dialect& dialect) {
  uint64_t flags = random.Pick<uint64_t>({0, format::kIrLevel, format::kIrLevel});
  const auto sometimes = [&](uint64_t flag, bool possible) {
    if (possible && random.OneIn(6)) flags |= flag;
  };
  if (flags != 0) {
    sometimes(format::kContextSensitive, Since(dialect, 4, 5, true));
    sometimes(format::kEntryFirst, true);
    sometimes(format::kLoopEntries, Since(dialect, 10, 12, true));
    sometimes(format::kTemporal, Since(dialect, 8, format::kIndexedTraces, true));
    sometimes(format::kFunctionEntryOnly | format::kOneByteCounters,
              Since(dialect, 8, 7, false) && flags == format::kIrLevel);
  }
  sometimes(format::kOneByteCounters, Since(dialect, 8, 7, true));
  return flags;
}

Record GenerateShape(Random& random, const Dialect& dialect, uint64_t flags) {
  Record record{.name = GenerateName(random), .hash = random.Below(3)};
  if (random.OneIn(8)) record.hash = random.Interesting();
  if ((flags & format::kContextSensitive) != 0 && random.OneIn(2)) {
    record.hash |= format::kContextSensitiveHash;
  }
  Random by_identity(record.name.ref() + record.hash);
  Random& shape = random.OneIn(12) ? random : by_identity;
  record.counters.resize(shape.OneIn(5) ? shape.Between(1, 70) : shape.Between(1, 5));
  const size_t bitmap = shape.OneIn(4) ? shape.Between(1, 10) : 0;
  if (Since(dialect, 9, format::kIndexedBitmaps, true)) record.bitmap.resize(bitmap);
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    const size_t sites = shape.OneIn(3) ? shape.Pick({1, 1, 2, 3, 8, 9}) : 0;
    if (kind == format::kVtableTarget ? Since(dialect, 10, format::kIndexedVtables, true)
                                      : Since(dialect, 4, format::kIndexedValueData, true)) {
      record.sites[kind].resize(sites);
    }
  }
  if (Since(dialect, 11, 0, false) && random.OneIn(6)) record.uniform_counters = record.counters;
  if (Since(dialect, 0, format::kIndexedUniformity, false) && random.OneIn(6)) {
    record.uniformity.resize((record.counters.size() + 7) / 8);
  }
  return record;
}

uint64_t GenerateValue(Random& random, const Profile& profile, uint32_t kind) {
  if (kind == format::kMemopSize) return random.Interesting();
  if (random.OneIn(6)) return 0;
  if (kind == format::kCallTarget) return random.Pick(profile.records).name.ref();
  return profile.vtable_names.empty() ? 0 : random.Pick(profile.vtable_names).ref();
}

// A runtime keeps each address once, so only unknown targets repeat.
instr::ValueSite GenerateSite(Random& random, const Profile& profile, uint32_t kind, bool large) {
  instr::ValueSite site;
  if (kind == format::kMemopSize && random.OneIn(40)) {
    Random counts(random.U64());
    const uint64_t first = random.Below(256);
    site.resize(format::kMaxValuesPerSite - random.Below(3));
    for (size_t i = 0; i < site.size(); ++i) site[i] = {first + i, counts.Below(50)};
    return site;
  }
  for (uint64_t left = random.Below(4); left > 0; --left) {
    const uint64_t value = GenerateValue(random, profile, kind);
    if ((value == 0 && kind != format::kMemopSize) ||
        std::ranges::count(site, value, &instr::ValueCount::value) == 0) {
      site.push_back({value, large ? random.Interesting() : random.Below(100)});
    }
  }
  return site;
}

void GenerateTraces(Profile& profile, Random& random, const Dialect& dialect) {
  profile.traces.clear();
  profile.trace_stream_size = 0;
  if ((profile.flags & format::kTemporal) == 0) return;
  const bool one_run = dialect.encoding == Encoding::kRaw;
  for (uint64_t left = one_run ? 1 : random.Below(4); left > 0; --left) {
    instr::Trace trace{.weight = one_run ? 1 : random.Between(1, 9)};
    for (const Record& record : profile.records) {
      if (!random.OneIn(3)) trace.name_refs.push_back(record.name.ref());
    }
    random.Shuffle(trace.name_refs);
    if (!trace.name_refs.empty()) profile.traces.push_back(std::move(trace));
  }
  profile.trace_stream_size = profile.traces.size();
}

}  // namespace

Dialect GenerateDialect(Random& random, Encoding encoding) {
  if (encoding == Encoding::kText) return {encoding, 0};
  if (encoding == Encoding::kIndexed) {
    const uint32_t age = random.Below(random.OneIn(2) ? format::kNewestIndexedVersion : 4);
    return {encoding, format::kNewestIndexedVersion - age};
  }
  return {encoding, random.Pick<uint32_t>({10, 10, 10, 11, 11, 9, 8, 7, 5, 4}),
          random.OneIn(4) ? 4U : 8U, random.OneIn(5) ? std::endian::big : std::endian::little,
          random.OneIn(2)
              ? Producer::kElf
              : random.Pick({Producer::kUnpadded, Producer::kWindows, Producer::kPaged})};
}

Dialect GenerateDialect(Random& random) {
  return GenerateDialect(
      random, random.Pick({Encoding::kRaw, Encoding::kRaw, Encoding::kIndexed, Encoding::kText}));
}

Dialect GenerateDialectFor(Random& random, uint32_t llvm) {
  const format::Release& release = *format::FindRelease(llvm);
  Dialect dialect = GenerateDialect(random);
  if (dialect.encoding == Encoding::kRaw) dialect.version = release.raw;
  if (dialect.encoding == Encoding::kIndexed) {
    dialect.version = std::min(dialect.version, release.indexed);
  }
  return dialect;
}

Profile GenerateProfile(Random& random, const Dialect& dialect) {
  Profile profile{.flags = GenerateFlags(random, dialect),
                  .origin = {dialect.encoding, dialect.version}};
  for (uint64_t left = random.OneIn(30) ? 0 : random.Between(1, 7); left > 0; --left) {
    Record record = GenerateShape(random, dialect, profile.flags);
    const bool one_hash_per_name = !Since(dialect, 4, format::kIndexedCounterCount, true);
    const bool is_repeat = std::ranges::any_of(profile.records, [&](const Record& other) {
      return other.name == record.name && (other.hash == record.hash || one_hash_per_name);
    });
    if (!is_repeat || dialect.encoding != Encoding::kIndexed) {
      profile.records.push_back(std::move(record));
    }
  }
  if (Since(dialect, 7, format::kIndexedBinaryIds, false)) {
    for (uint64_t left = random.Below(3); left > 0; --left) {
      profile.binary_ids.push_back(
          random.String(random.Pick({20, 8, 16, 1, 3}), {"\0\x05\xa0\xff", 4}));
    }
  }
  if (Since(dialect, 10, format::kIndexedVtables, true)) {
    for (const char* name : {"_ZTV4Base", "_ZTV7Derived", "c.cc;_ZTVN1_1AE"}) {
      if (random.OneIn(3)) profile.vtable_names.emplace_back(name);
    }
  }
  Rerun(profile, random, dialect);
  return profile;
}

void Rerun(Profile& profile, Random& random, const Dialect& dialect) {
  const bool one_byte =
      dialect.encoding == Encoding::kRaw && (profile.flags & format::kOneByteCounters) != 0;
  const bool large = random.OneIn(4);
  for (Record& record : profile.records) {
    const bool reached = !random.OneIn(5);
    for (uint64_t& counter : record.counters) {
      counter = !reached             ? 0
                : large && !one_byte ? random.Interesting()
                                     : random.Below(one_byte ? 2 : 200);
    }
    for (uint64_t& counter : record.uniform_counters) counter = random.Below(200);
    for (uint8_t& byte : record.bitmap) byte = reached ? random.Below(256) : 0;
    for (uint8_t& byte : record.uniformity) byte = random.Below(256);
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      for (auto& site : record.sites[kind]) site = GenerateSite(random, profile, kind, large);
    }
  }
  if (dialect.encoding == Encoding::kText) DropUnusedVtables(profile);
  GenerateTraces(profile, random, dialect);
}

void Rebuild(Profile& profile, Random& random) {
  if (profile.records.empty()) return;
  Record& record = random.Pick(profile.records);
  Record& other = random.Pick(profile.records);
  switch (random.Below(5)) {
    case 0:
      record.hash ^= uint64_t{1} << random.Below(60);
      break;
    case 1: {
      std::string name(record.name.text());
      name.back() = name.back() == 'x' ? 'y' : 'x';
      record.name = Name(name);
      break;
    }
    case 2:
      std::swap(record.name, other.name);
      break;
    case 3:
      if (record.counters.size() > 1 && record.uniform_counters.empty() &&
          other.uniform_counters.empty()) {
        record.counters.pop_back();
        other.counters.push_back(0);
      }
      break;
    default:
      for (std::string& id : profile.binary_ids) id.back() ^= 1;
      std::swap(record.bitmap, other.bitmap);
  }
}

std::string Dump(Profile profile) {
  instr::Canonicalize(profile);
  std::string text = absl::StrCat("flags ", absl::Hex(profile.flags), "\n");
  const auto list = [&text](absl::string_view label, const auto& numbers) {
    if (numbers.empty()) return;
    absl::StrAppend(&text, label);
    for (const uint64_t number : numbers) absl::StrAppend(&text, " ", number);
    text += '\n';
  };
  for (const Record& record : profile.records) {
    absl::StrAppend(&text, "'", record.name.text(), "' hash ", record.hash, "\n");
    list("  counters", record.counters);
    list("  bitmap", record.bitmap);
    list("  uniform counters", record.uniform_counters);
    list("  uniformity", record.uniformity);
    for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
      for (const instr::ValueSite& site : record.sites[kind]) {
        absl::StrAppend(&text, "  site of kind ", kind);
        for (const auto [value, count] : site) absl::StrAppend(&text, " ", value, ":", count);
        text += '\n';
      }
    }
  }
  for (const std::string& id : profile.binary_ids) {
    absl::StrAppend(&text, "binary ID ", absl::BytesToHexString(id), "\n");
  }
  for (const Name& name : profile.vtable_names) {
    absl::StrAppend(&text, "vtable ", name.text(), "\n");
  }
  for (const instr::Trace& trace : profile.traces) {
    absl::StrAppend(&text, "trace of weight ", trace.weight, "\n");
    list("  calls", trace.name_refs);
  }
  return absl::StrCat(text, "trace stream ", profile.trace_stream_size, "\n");
}

void RequireSameContent(const Profile& ours, const Profile& expected, absl::string_view property) {
  // Not instr::SameContent: that is under test too.
  RequireSame(Dump(ours), Dump(expected), property);
}

}  // namespace profvet::fuzz
