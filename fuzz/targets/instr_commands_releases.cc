// Property: with any options, `show` and `overlap` print what llvm-profdata 22 prints, and a
// supplement from samples gives the records that it gives.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/md5.h"
#include "base/names.h"
#include "fuzz/errata/reading.h"
#include "fuzz/generate/encode.h"
#include "fuzz/harness/llvm_tool.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/reference/plain_merge.h"
#include "instr/io/overlap.h"
#include "instr/io/read.h"
#include "instr/io/report.h"
#include "ops/supplement.h"

namespace profvet::fuzz::instr_commands_releases {
namespace {

using instr::Profile;

// Draws options, and gathers them as a command line.
struct Command {
  bool Flag(const char* name, int one_in = 2) {
    const bool on = random.OneIn(one_in);
    if (on) words.push_back(absl::StrCat("--", name));
    return on;
  }
  template <typename T>
  T Value(const char* name, int one_in, std::initializer_list<T> values, T usual = {}) {
    if (!random.OneIn(one_in)) return usual;
    const T value = random.Pick(values);
    words.push_back(absl::StrCat("--", name, "=", value));
    return value;
  }
  std::string Run(const std::vector<std::string>& more) {
    words.insert(words.begin(), "llvm-profdata-22");
    words.insert(words.end(), more.begin(), more.end());
    const Ending ending = RunLlvmTool(words);
    if (!ending.succeeded()) Violated("LLVM takes the command", ending.err);
    return ending.out;
  }
  // LLVM does not escape names, and escaping twice changes nothing.
  void RequirePrints(const std::vector<std::string>& paths, Bytes ours) {
    const std::string theirs = Run(paths);
    const std::string line = "\n" + absl::StrJoin(words, " ");
    RequireSame(Printable(ours) + line, Printable(theirs) + line, "the report equals LLVM's");
  }

  Random& random;
  std::vector<std::string> words;
};

Profile Read(Bytes file) { return RequireOk(instr::ReadProfile(file), "a valid file is read"); }

// LLVM's totals wrap, and it prints counts of values as signed numbers. Tiny counts give ties, and
// totals of 0 and 1.
void KeepCountsSmall(Profile& profile, Random& random) {
  const uint64_t mask = random.Pick<uint64_t>({UINT32_MAX, 3, 1});
  const uint64_t thinning = mask == 1 ? random.Pick({1, 4}) : 1;
  const auto shrink = [&](uint64_t& count) { count &= random.OneIn(thinning) ? mask : 0; };
  for (instr::Record& record : profile.records) {
    std::ranges::for_each(record.counters, shrink);
    for (auto& sites : record.sites) {
      for (instr::ValueSite& site : sites) {
        for (instr::ValueCount& entry : site) shrink(entry.count);
      }
    }
  }
}

void CheckShow(Random& random, const Dialect& dialect, Profile profile) {
  KeepCountsSmall(profile, random);
  for (instr::Record& record : profile.records) {
    if (random.OneIn(12)) record.counters[0] = UINT64_MAX - random.Below(2);
  }
  const std::string file = Encode(profile, dialect, random.Below(256));
  if (!LlvmMergesAsRead(file)) return;
  const uint64_t some_count = std::ranges::max(random.Pick(profile.records).counters) & UINT32_MAX;
  Command show{random, {"show"}};
  instr::ReportOptions options{
      .all_functions = show.Flag("all-functions"),
      .function = show.Value<std::string>("function", 2, {"a", "b", "ma"}),
      .context_sensitive = show.Flag("showcs", profile.flags & format::kContextSensitive ? 2 : 12),
      .counts = show.Flag("counts"),
      .values = {show.Flag("ic-targets"), show.Flag("memop-sizes"), show.Flag("show-vtables")},
      .top = show.Value<uint64_t>("topn", 2, {1, 2, 9}),
      .hot_functions = show.Flag("hot-func-list"),
      .value_cutoff = show.Value<uint64_t>("value-cutoff", 3, {1, 100, some_count}),
      .list_below_cutoff = show.Flag("list-below-cutoff", 6),
      .covered = show.Flag("covered", 12),
      .text = show.Flag("text", 12),
      .detailed_summary = show.Flag("detailed-summary"),
      .binary_ids = show.Flag("binary-ids"),
      .version = (dialect.encoding != instr::Encoding::kRaw || profile.flags == 0) &&
                 show.Flag("profile-version"),
      .traces = show.Flag("temporal-profile-traces")};
  if (options.text && (options.covered || options.list_below_cutoff)) return;  // LLVM mixes them.
  // LLVM aborts if the list lacks the share at which functions count as hot.
  if (show.Flag("detailed-summary-cutoffs=333333,990000", 4)) options.cutoffs = {333333, 990000};
  show.RequirePrints({MemoryFile(file).path()}, instr::Report(Read(file), options));
}

void CheckOverlap(Random& random, const Dialect& dialect, Profile profile) {
  Command overlap{random, {"overlap"}};
  const bool sensitive = (profile.flags & format::kContextSensitive) != 0 && overlap.Flag("cs");
  const uint64_t kind = sensitive ? format::kContextSensitiveHash : 0;
  std::string files[2];
  for (std::string& file : files) {
    // LLVM mixes the two kinds of record up.
    for (instr::Record& record : profile.records) record.hash = record.hash % 4 | kind;
    KeepCountsSmall(profile, random);
    profile = PlainMerge({{profile}});
    profile.traces.clear();
    file = Encode(profile, dialect, random.Below(256));
    if (!LlvmMergesAsRead(file)) return;
    for (uint64_t left = random.Below(4); left > 0; --left) Rebuild(profile, random);
    if (random.OneIn(2)) random.Pick(profile.records).counters.push_back(0);
    Rerun(profile, random, dialect);
  }
  const MemoryFile base(files[0]);
  const MemoryFile test(files[1]);
  instr::OverlapOptions options{base.path(), test.path(), sensitive};
  options.function = overlap.Value<std::string>("function", 2, {"a", "b"});
  options.value_cutoff = overlap.Value<uint64_t>("value-cutoff", 2, {1, 3, 150}, UINT64_MAX);
  const std::string ours = instr::OverlapReport(Read(files[0]), Read(files[1]), options);
  overlap.RequirePrints({base.path(), test.path()}, ours.starts_with("Sum of edge") ? "" : ours);
}

void CheckSupplement(Random& random) {
  std::vector<const char*> symbols = {"f", "g", "h", "s", "t", "u", "none"};
  // The suffix is the MD5 of "a.c".
  if (random.OneIn(2)) {
    symbols = {"f", "s", "u.__uniq.1", "s.__uniq.189702194130118823156495581805298510048"};
  }
  std::string counts = ":ir\nhot\n1\n2\n90000\n900\n";
  for (const char* name : {"f", "g", "h", "h", "a.c;s", "a.CPP;t", "b.h;t", "b.cc;u.__uniq.1"}) {
    if (random.OneIn(4)) continue;
    const uint64_t size = random.Pick({2, 9, 10, 10, 10});
    absl::StrAppend(&counts, name, "\n", counts.size(), "\n", size, "\n");
    const uint64_t zeros = random.Pick({0, 5, 7, 8, 10});
    const uint64_t most = random.Pick({1, 1, 5, 2000});
    for (uint64_t i = 0; i < size; ++i) {
      absl::StrAppend(&counts, i < zeros ? 0 : random.Between(1, most), "\n");
    }
    absl::StrAppend(&counts, "1\n1\n1\n1\n8:", random.Below(9), "\n");
  }
  std::string samples = "hot:9000000:0\n 1: 9000000\n 2: 80000\n 3: 50\n";
  for (uint64_t left = random.Between(1, 6); left > 0; --left) {
    for (uint64_t depth = 0, deepest = random.Below(3); depth <= deepest; ++depth) {
      const std::string pad(depth, ' ');
      absl::StrAppend(&samples, pad, depth > 0 ? "3: " : "", random.Pick(symbols),
                      depth > 0 ? ":9\n" : ":9:0\n");
      const auto count = [&] { return random.Pick({0, 1, 30, 50, 5000000, 9000000}); };
      for (const char* line : {" 1: ", " 2: "}) absl::StrAppend(&samples, pad, line, count(), "\n");
    }
  }
  Findings findings;
  Command merge{random, {"merge", "--text"}};
  const ops::Supplement supplement{
      RequireOk(sample::Read(samples, findings), "the samples are read"),
      merge.Value<uint64_t>("suppl-min-size-threshold", 2, {0, 9}, 10),
      merge.Value<float>("zero-counter-threshold", 2, {0.5, 1}, 0.7),
      merge.Value<uint64_t>("instr-prof-cold-threshold", 2, {5, 1000})};
  Profile ours = Read(counts);
  ops::ApplySupplement(supplement, ours, findings);
  const MemoryFile output;
  merge.Run({"-o=" + output.path(), "--supplement-instr-with-sample=" + MemoryFile(samples).path(),
             MemoryFile(counts).path()});
  RequireSameContent(ours, Read(output.Read()), "a supplement equals LLVM's");
}

void Check(Bytes choices) {
  // Runs are too slow for an engine to steer, and most of its edits would repeat the last command.
  Random random(Md5Hash(choices));
  const uint64_t command = random.Pick({0, 0, 2, 2, 3});
  if (command == 3) return CheckSupplement(random);
  const Dialect dialect = GenerateDialectFor(random, 22);
  const Profile profile = GenerateProfile(random, dialect);
  if (!profile.records.empty()) (command == 2 ? CheckOverlap : CheckShow)(random, dialect, profile);
}

const Registration kTarget({
    .name = "instr_commands_releases",
    .covers = "lib/(instr/io/(report|overlap)|ops/supplement)",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::instr_commands_releases
