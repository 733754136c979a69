// Property: whatever is accepted can be written in every encoding and version, and reads back the
// same but for that encoding's documented losses; or the writer refuses with `cannot-hold`, and
// names just what a plain model says that it has no room for.

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/md5.h"
#include "format/indexed.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/generate/losses.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/target.h"
#include "instr/io/indexed_reader.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "instr/io/rules.h"
#include "instr/io/text_writer.h"

namespace profvet::fuzz::instr_round_trip {
namespace {

using instr::Profile;
using instr::Record;

// All that a format lacks room for. A writer may name any one of these.
struct Obstacles {
  void Add(bool present, const std::string& message, const Record* record = nullptr) {
    const std::string function(record != nullptr ? record->name.text() : "");
    if (present) list.push_back(Expected(instr::kCannotHold, message, {.function = function}));
  }

  void AddSeparator(const instr::Name& name) {
    Add(name.text().find('\1') != Bytes::npos,
        "the name " + Quoted(name.text()) + " holds the separator byte");
  }

  void AddFullSites(const Record& record) {
    for (const auto& sites : record.sites) {
      for (const instr::ValueSite& site : sites) {
        if (site.size() < 256) continue;
        Add(true, absl::StrCat("a site has ", site.size(), " values; 255 fit"), &record);
      }
    }
  }

  void RequireNamed(const Status& status) const {
    const auto named = std::ranges::find_if(list, [&](const Finding& it) {
      return !status.ok() && it.message == status.finding().message &&
             it.function == status.finding().function;
    });
    RequireSameFindings(FindingsOf(status), named != list.end() ? std::vector{*named} : list,
                        "a writer refuses just what it has no room for");
  }

  std::vector<Finding> list;
};

Obstacles InRaw(const Profile& profile, uint32_t version) {
  Obstacles all;
  const auto lacks = [&](bool present, const char* what, const Record* record = nullptr) {
    if (present)
      all.Add(true, absl::StrCat("raw version ", version, " cannot hold ", what), record);
  };
  lacks(version < 4 || version == 6 || version > 11, "anything: it does not exist");
  lacks(version < 8 && (profile.flags & ~(uint64_t{7} << 56)) != 0, "these flags");
  lacks(version < 7 && !profile.binary_ids.empty(), "binary IDs");
  lacks(version < 10 && !profile.vtable_names.empty(), "vtables");
  std::multiset<uint64_t> functions, vtables;
  for (const Record& record : profile.records) functions.insert(record.name.ref());
  for (const instr::Name& name : profile.vtable_names) {
    vtables.insert(name.ref());
    all.AddSeparator(name);
  }
  const uint64_t runs = (profile.flags & format::kTemporal) != 0 && !profile.traces.empty();
  lacks(profile.traces.size() != runs || profile.trace_stream_size != runs,
        "any trace but that of one run");
  for (const auto& [weight, refs] : profile.traces) {
    lacks(weight != 1 || refs.empty(), "any trace but that of one run");
    std::multiset<uint64_t> left = functions;
    for (const uint64_t ref : refs) {
      lacks(left.extract(ref).empty(), "a traced call without a record of its own");
    }
  }
  for (const Record& it : profile.records) {
    lacks(version < 9 && !it.bitmap.empty(), "MC/DC bitmaps", &it);
    lacks(!it.uniformity.empty(), "uniformity bits", &it);
    lacks(!it.uniform_counters.empty() &&
              (version < 11 || it.uniform_counters.size() != it.counters.size()),
          "these uniform counters", &it);
    lacks((profile.flags & format::kOneByteCounters) != 0 && std::ranges::max(it.counters) >= 2,
          "counts above 1 in one-byte counters", &it);
    lacks(version < 10 && !it.sites[format::kVtableTarget].empty(), "these value sites", &it);
    for (const uint32_t kind : {format::kCallTarget, format::kVtableTarget}) {
      const auto& known = kind == format::kCallTarget ? functions : vtables;
      for (const instr::ValueSite& site : it.sites[kind]) {
        for (const auto [value, count] : site) {
          lacks(value != 0 && !known.contains(value), "a target that is not in the profile", &it);
        }
      }
    }
    all.AddFullSites(it);
    all.AddSeparator(it.name);
  }
  return all;
}

// Of the things that need a newer version, the one named is the first that needs the newest.
Obstacles InIndexed(const Profile& profile, uint32_t version) {
  Obstacles all, newest;
  uint32_t oldest = 5;
  const auto needs = [&](bool present, const char* what, uint32_t since, int llvm,
                         const Record* record = nullptr) {
    if (!present || since <= oldest) return;
    oldest = since;
    newest = {};
    newest.Add(version < since,
               absl::StrCat("indexed version ", version, " cannot hold ", what,
                            "; that takes version ", since, " (LLVM ", llvm, ")"),
               record);
  };
  needs((profile.flags & format::kTemporal) != 0, "temporal traces", 10, 17);
  needs(!profile.vtable_names.empty(), "vtable names", 12, 19);
  for (const Record& it : profile.records) {
    needs(!it.bitmap.empty(), "MC/DC bitmaps", 11, 18, &it);
    needs(!it.sites[format::kVtableTarget].empty(), "vtable profiles", 12, 19, &it);
    needs(it.uniformity.size() + it.uniform_counters.size() > 0, "uniformity bits", 14, 23, &it);
    all.AddFullSites(it);
  }
  Require(instr::OldestIndexedVersionFor(profile) == oldest,
          "the oldest version has just the room");
  for (const instr::Name& name : profile.vtable_names) all.AddSeparator(name);
  all.Add(version < 5 || version > 14,
          absl::StrCat("profvet does not write indexed version ", version));
  all.list.insert(all.list.end(), newest.list.begin(), newest.list.end());
  return all;
}

// Each name comes with the places where text cannot hold it: as the first function, as a later one,
// in a trace, and as a vtable.
void CheckOddName(Random& random) {
  const auto [name, unfit] = random.Pick<std::pair<std::string, std::string>>(
      {{"", "fltv"},         {"12", "lt"},
       {" 12", "lt"},        {"$3", "lt"},
       {"$ 0x3", "lt"},      {"$s", ""},
       {"a3", ""},           {"# x", "fltv"},
       {" #", "fltv"},       {"a#", ""},
       {":ir", "f"},         {"a:", ""},
       {"a,b", "t"},         {"a ", "fltv"},
       {" a", "t"},          {"a\nb", "fltv"},
       {"\2a", "f"},         {"a\2", ""},
       {"\xff", "f"},        {"\x81r", "f"},
       {"a\xfe", ""},        {"\xef\xbb\xbf", "f"},
       {{"a\0", 2}, "fltv"}, {"** External Symbol **", "fltv"}});
  const char place = "fltv"[random.Below(4)];
  const instr::Name odd(name);
  Profile profile{.records = {{odd, 0, {1}}}};
  if (place == 'v') {
    profile = {.vtable_names = {odd}};
  } else if (place != 'f') {
    // Names are sorted, so the second record of one name is a later function whatever that is.
    profile.records.push_back({odd, 1, {1}});
  }
  if (place == 't') {
    profile.flags = format::kTemporal;
    profile.traces = {{1, {odd.ref()}}};
  }
  const bool refused = unfit.find(place) != Bytes::npos ||
                       (!profile.records.empty() && unfit.find('f') != Bytes::npos);
  std::vector<Finding> expected;
  if (refused) {
    expected = {Expected(instr::kCannotHold, "text cannot hold the name " + Quoted(name),
                         {.remedy = "indexed"})};
  }
  RequireSameFindings(FindingsOf(instr::WriteText(profile).status()), expected,
                      "text refuses just the names that it would misread");
}

// Brings the profile to the edge of what some format holds, or just over it.
void MoveToAnEdge(Profile& profile, Random& random) {
  Record& record = random.Pick(profile.records);
  const uint64_t edit = random.Below(8);
  if (edit == 0) {
    profile.flags |= format::kOneByteCounters;
    for (Record& it : profile.records) std::ranges::fill(it.counters, random.Below(2));
    record.counters.back() = random.Below(3);
  } else if (edit == 1) {
    record.uniform_counters.clear();
    for (uint64_t& count : record.counters) {
      count = 10 * random.Below(3);
      record.uniform_counters.push_back(count / 10 * 9 - random.Below(2));
    }
    if (random.OneIn(4)) record.uniform_counters.pop_back();
  } else if (edit == 2) {
    random.Pick(record.sites)
        .emplace_back(random.Pick({1, 255, 256}), instr::ValueCount{random.Below(2), 1});
  } else if (edit == 3) {
    profile.flags |= format::kTemporal;
    profile.traces.assign(random.Pick({1, 1, 2}), {random.Pick({1U, 1U, 2U})});
    profile.traces[0].name_refs.assign(random.Below(3), record.name.ref());
    profile.trace_stream_size = random.Pick({1, 1, 2});
  } else if (edit == 4) {
    profile.vtable_names.emplace_back(random.Pick({"v", "v\1"}));
  } else if (edit == 5) {
    profile.binary_ids.emplace_back("id");
  } else {
    (edit == 6 ? record.bitmap : record.uniformity).push_back(random.Below(256));
  }
}

// LLVM's table is at most three quarters full, and has one bucket for up to two names.
void CheckBuckets(Bytes file) {
  const auto directory = *instr::IndexedFile::Open(file)->ReadDirectory();
  uint64_t buckets = 1;
  while (directory.num_names > 2 && 3 * buckets <= 4 * directory.num_names) buckets *= 2;
  Require(directory.bucket_offsets.size() == 8 * buckets, "the table has the size of LLVM's");
}

void RequireTrip(const Result<std::string>& written, const instr::Profile& expected,
                 const std::string& encoding) {
  if (!written.ok()) {
    Require(written.finding().rule == &instr::kCannotHold, "a writer refuses with cannot-hold");
    return;
  }
  const instr::Profile read =
      RequireOk(instr::ReadProfile(*written), "our " + encoding + " output is accepted");
  RequireSameContent(read, expected, "our " + encoding + " output reads back the same");
  Require(instr::SameContent(read, expected), "SameContent agrees with the dumps");
}

void Check(Bytes file) {
  Result<instr::Profile> profile = instr::ReadProfile(file);
  RequireSoundOutcome(file, profile);
  if (!profile.ok()) return;
  // Each input takes only two versions of each encoding, so that runs stay quick.
  Random random(Md5Hash(file));
  CheckOddName(random);
  if (!profile->records.empty() && random.OneIn(2)) {
    const Profile before = *profile;
    MoveToAnEdge(*profile, random);
    Require(instr::SameContent(before, *profile) == (Dump(before) == Dump(*profile)),
            "SameContent agrees with the dumps");
  }
  const instr::Origin origin = profile->origin;
  for (const uint32_t version : {origin.version, static_cast<uint32_t>(random.Between(3, 12))}) {
    const instr::RawFormat raw{version, random.OneIn(2) ? 4U : 8U,
                               random.OneIn(2) ? std::endian::big : std::endian::little,
                               random.OneIn(8), static_cast<uint32_t>(random.U64())};
    const Result<std::string> written = instr::WriteRaw(*profile, raw);
    InRaw(*profile, version).RequireNamed(written.status());
    RequireTrip(written, *profile, "raw");
  }
  const uint32_t oldest = instr::OldestIndexedVersionFor(*profile);
  for (const uint32_t version : {oldest, static_cast<uint32_t>(random.Between(4, 15))}) {
    const Result<std::string> written = instr::WriteIndexed(*profile, version);
    InIndexed(*profile, version).RequireNamed(written.status());
    if (written.ok()) CheckBuckets(*written);
    RequireTrip(written, AsIndexedKeepsIt(*profile, version), "indexed");
  }
  // With no records and no flags the text is empty, as LLVM's is.
  const Result<std::string> text = instr::WriteText(*profile);
  RequireTrip(text.ok() && text->empty() ? "\n" : text, AsTextKeepsIt(*profile), "text");
}

const Registration kTarget({
    .name = "instr_round_trip",
    .covers = "lib/instr/io/.*writer",
    .run = Check,
    .generate = GenerateProfileFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
});

}  // namespace
}  // namespace profvet::fuzz::instr_round_trip
