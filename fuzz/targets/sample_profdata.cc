// Property: for sample profiles and any options, `show`, `overlap` and `merge` give what
// llvm-profdata 22 gives. What llvm-profdata 13 writes in its own layout is read.

#include <cmath>
#include <deque>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "fuzz/harness/llvm_tool.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/sample/generator.h"
#include "fuzz/sample/plain.h"
#include "ops/sample_profiles.h"
#include "sample/check/overlap.h"
#include "sample/contexts/transforms.h"
#include "sample/io/selection.h"
#include "sample/io/show.h"
#include "sample/merge/merger.h"

namespace profvet::fuzz::sample_profdata {
namespace {

using sample::Encoding;
using Words = std::vector<std::string>;

std::string Llvm(Words words, const char* program = "llvm-profdata-22") {
  const MemoryFile output;
  words.insert(words.begin() + 1, {"--sample", "--output=" + output.path()});
  words.insert(words.begin(), program);
  const Ending ending = RunLlvmTool(words);
  return ending.succeeded() ? output.Read() : "refused: " + ending.err;
}

sample::ParsedFile Parsed(const MemoryFile& file) {
  Findings ignored;
  return RequireOk(sample::ReadPath(file.path(), ignored), "a generated profile is read");
}

// LLVM lists ties in the order of a hash table, and its sums may round the other way. Rows are
// ordered by their first cell, and have their names from column `names` on.
void RequireSameTable(const std::string& ours, const std::string& theirs, size_t names) {
  std::string texts[] = {ours, theirs};
  for (std::string& text : texts) {
    Words rows = absl::StrSplit(std::exchange(text, ""), '\n');
    for (const std::string& row : rows) text += row.substr(0, row.find(' ', 1)) + " ";
    std::ranges::stable_sort(
        rows, {}, [&](const std::string& row) { return row.substr(std::min(names, row.size())); });
    for (const std::string& row : rows) text += row + " \n";
  }
  const auto close = [](absl::string_view a, absl::string_view b) {
    double shares[2] = {};
    return a == b || (absl::ConsumeSuffix(&a, "%") && absl::ConsumeSuffix(&b, "%") &&
                      absl::SimpleAtod(a, shares) && absl::SimpleAtod(b, shares + 1) &&
                      std::fabs(shares[0] - shares[1]) < 0.011);
  };
  if (std::ranges::equal(Words(absl::StrSplit(texts[0], ' ')), Words(absl::StrSplit(texts[1], ' ')),
                         close))
    return;
  RequireSame(texts[0], texts[1], "a table is LLVM's");
}

void CheckShow(const MemoryFile& input, Random& random) {
  const sample::ParsedFile file = Parsed(input);
  sample::Profile profile = file.profile;
  Words words = {"show", input.path()};
  std::set<uint64_t> totals;
  for (const sample::Record& record : profile.records) totals.insert(record.samples.total);
  const uint64_t most = totals.size() == profile.records.size() ? random.Below(4) : 0;
  words.insert(words.end(),
               {"--detailed-summary", "--hot-func-list", absl::StrCat("--topn=", most)});
  if (!profile.symbol_list.empty()) words.emplace_back("--show-prof-sym-list");
  if (!profile.traits.contexts && !file.md5 && random.OneIn(2)) {
    const std::string name = profile.names.Spell(random.Pick(profile.records).function());
    words.push_back("--function=" + name);
    profile = sample::SelectFunction(profile, name);
  }
  const std::string ours = sample::ShowFunctions(profile) + sample::ShowSymbolList(file.profile) +
                           sample::ShowSummary(file.summary());
  const std::string theirs = Llvm(words);
  RequireSame(ours, theirs.substr(0, ours.size()), "the functions and the summary are LLVM's");
  RequireSameTable(sample::ShowHotFunctions(file.profile, file.summary(), most),
                   theirs.substr(ours.size()), 58);
}

void CheckOverlap(const MemoryFile& base, const MemoryFile& test, Random& random) {
  const sample::ParsedFile files[] = {Parsed(base), Parsed(test)};
  const uint64_t cutoff = random.Pick({0, 333331, 700001});
  const uint64_t hot = random.Between(1, 40);
  const sample::OverlapDetails details{random.Pick({"", "f1", "_"}),
                                       random.Pick<uint64_t>({UINT64_MAX, 3, 39}), cutoff / 1e6};
  const std::string ours =
      RequireOk(sample::ShowOverlap({base.path(), files[0].profile, hot},
                                    {test.path(), files[1].profile, hot}, details),
                "profiles of one kind are compared");
  const std::string theirs =
      Llvm({"overlap", base.path(), test.path(), "--function=" + details.name_contains,
            absl::StrCat("--value-cutoff=", details.count_at_least),
            absl::StrCat("--similarity-cutoff=", cutoff),
            absl::StrCat("--profile-summary-hot-count=", hot)});
  // If nothing is hot, LLVM divides 0 by 0. The sign of that depends on the processor.
  RequireSameTable(
      ours,
      absl::StrReplaceAll(theirs,
                          {{"overlap: -nan%\n    overlap hot", "overlap: 0.000%\n    overlap hot"},
                           {"overlap: nan%\n    overlap hot", "overlap: 0.000%\n    overlap hot"}}),
      111);
}

void CheckMerge(const std::deque<MemoryFile>& files, const SampleShape& shape, Random& random) {
  Words words = {"merge", "--drop-profile-symbol-list"};
  const auto sometimes = [&](bool applies, const std::string& word) {
    return applies && random.OneIn(3) && !words.emplace_back(word).empty();
  };
  std::vector<WeightedInput> inputs;
  for (const MemoryFile& file : files) {
    inputs.push_back({file.path(), random.Between(1, 3)});
    words.push_back(absl::StrCat("--weighted-input=", inputs.back().weight, ",", file.path()));
  }
  sample::MergeOptions options;
  const MemoryFile map(
      absl::StrCat(NamesInGuidOrder()[1], " new\n", NamesInGuidOrder()[2], " new\n"));
  const bool plain = !shape.contexts && !shape.probes;
  if (sometimes(plain && !shape.vtables, "--remapping-file=" + map.path())) {
    options.remapping = RequireOk(sample::Remapping::Parse(map.Read()), "a remapping is read");
  }
  sample::Profile profile = sample::Merge(inputs, options).profile;
  sample::Conflicts conflicts;
  if (sometimes(shape.contexts && !shape.vtables, "--convert-sample-profile-layout=nest")) {
    sample::Nest(profile, sometimes(true, "--generate-merged-base-profiles"), conflicts);
  }
  if (sometimes(true, "--no-function=f[1-3].*_[0-9]$")) {
    const auto pattern =
        RequireOk(sample::ContextPattern::Compile("f[1-3].*_[0-9]$"), "a pattern compiles");
    std::erase_if(profile.records,
                  [&](const auto& it) { return pattern.FoundIn(it.context, profile.names); });
  }
  // LLVM writes metadata in the order of a hash table, and in text some vtables twice.
  if (shape.vtables && shape.probes && !shape.contexts) return;
  const bool binary = plain && (shape.vtables || !random.OneIn(3));
  const bool raw = sometimes(binary, "--binary");
  words.emplace_back(raw ? "-j=1" : binary ? "--extbinary" : "--text");
  const bool ext = binary && !raw;
  profile.traits.partial = sometimes(ext, "--gen-partial-profile");
  profile.symbol_list.clear();
  const sample::WriteOptions how{.encoding = raw   ? Encoding::kRawBinary
                                             : ext ? Encoding::kExtBinary
                                                   : Encoding::kText,
                                 .split_layout = sometimes(ext, "--split-layout"),
                                 .vtables = sometimes(ext, "--extbinary-write-vtable-type-prof")};
  const uint64_t limit = random.Between(100, 2000);
  const bool limited = sometimes(!binary, absl::StrCat("--output-size-limit=", limit));
  Findings ignored;
  const Result<std::string> ours =
      sample::WriteWithin(limited ? limit : UINT64_MAX, profile, how, ignored);
  const std::string theirs = Llvm(words);
  // Under a limit, LLVM also refuses a profile that the filter has left empty.
  const bool nothing_fits = !ours.ok() || (limited && profile.records.empty());
  if (nothing_fits && absl::StrContains(theirs, "Too much profile data")) return;
  RequireSame(RequireOk(ours, "only what LLVM finds too large is refused"), theirs,
              "the merged file is LLVM's");
}

void CheckLlvm13(Random& random) {
  const sample::Profile profile = GenerateSampleProfile(random, {.contexts = random.OneIn(2)});
  const MemoryFile text(MustWriteSamples(profile, {Encoding::kText}));
  const MemoryFile old(Llvm({"merge", "--extbinary", text.path()}, "llvm-profdata-13"));
  RequireSame(SampleFacts(Parsed(old).profile.records), SampleFacts(profile.records),
              "LLVM 13's layout is read");
  RequireLines(RequireOk(ops::kSampleFamily.readers(old.path()), "it has readers"),
               {profile.traits.contexts ? "13 only" : "13 and later"}, "they are known");
}

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  // `sample_llvm` has libLLVM judge much of `show` and `merge`, but only the program has `overlap`.
  enum Command { kOverlap, kShow, kMerge };
  const Command command = random.Pick({kOverlap, kOverlap, kShow, kMerge});
  Random choices(random.U64());
  if (choices.OneIn(24)) return CheckLlvm13(random);
  const SampleShape shape{.contexts = random.OneIn(3),
                          .probes = random.OneIn(3),
                          .vtables = random.OneIn(3),
                          .most_records = 24};
  std::deque<MemoryFile> files;
  sample::Profile profile;
  for (int i = 0; i < 2; ++i) {
    sample::WriteOptions options = GenerateWriteOptions(choices, {shape.contexts, shape.probes});
    options.md5 &= command == kShow && options.encoding == Encoding::kExtBinary;
    if (i == 0 || choices.OneIn(2)) {
      profile = GenerateSampleProfile(random, shape);
    } else {
      // Two runs of one program have most of their lines in common.
      profile.records.resize(choices.Between(1, profile.records.size()));
      EditSamples(profile.records, [&](sample::Samples& it) {
        for (sample::Line& line : it.lines) line.count += choices.Pick({0, 0, 1, 30});
        if (choices.OneIn(4)) it.inlinees.clear();
      });
    }
    if (choices.OneIn(2)) profile.symbol_list = {"a", "b"};
    files.emplace_back(MustWriteSamples(profile, options));
  }
  if (command == kShow) CheckShow(files[0], choices);
  if (command == kMerge) CheckMerge(files, shape, choices);
  if (command == kOverlap) {
    const bool swapped = choices.OneIn(2);
    CheckOverlap(files[swapped], files[choices.OneIn(12) ? swapped : !swapped], choices);
  }
}

const Registration kTarget({.name = "sample_profdata",
                            .covers = "lib/sample/.*/(show|overlap|selection|writer)",
                            .run = Check,
                            .generate = ManyChoices,
                            .largest_input = kMostChoices});

}  // namespace
}  // namespace profvet::fuzz::sample_profdata
