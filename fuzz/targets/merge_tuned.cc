// Property: the vector, threaded merger leaves out the same inputs as the plain one, gives the same
// findings word for word, and writes a file with the same profile, on any instruction set that this
// processor has. Among the inputs are damaged copies and other builds of a program, which must not
// be taken for its known layout.

#include <algorithm>
#include <atomic>
#include <list>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/names.h"
#include "base/rules.h"
#include "base/threshold.h"
#include "fuzz/generate/encode.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/generate/losses.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/generate/workload.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"
#include "instr/merge/encode.h"
#include "instr/merge/rules.h"

namespace profvet::fuzz::merge_tuned {
namespace {

void AddAlteredCopy(Workload& workload, Random& random) {
  WeightedFile copy = random.Pick(workload);
  if (random.OneIn(3) || copy.file.empty()) {
    copy.file = random.OneIn(8) ? "" : MutateProfileFile(copy.file, random);
  } else if (const size_t name = copy.file.rfind("f0"); name != Bytes::npos && random.OneIn(2)) {
    copy.file[name] = 'g';  // The name's stored hash stays as it was.
  } else {
    char& byte = random.Pick(copy.file);
    byte ^= 1 << random.Below(8);
  }
  workload.push_back(std::move(copy));
}

// Many functions, so that a layout fills whole vectors; or few, whose shapes mostly disagree.
instr::Profile GenerateSkeleton(Random& random, bool wide, Dialect& dialect) {
  const bool is_raw = dialect.encoding == instr::Encoding::kRaw;
  const bool rich = random.OneIn(wide ? 4 : 2);
  if (rich || !is_raw) dialect.version = std::max(dialect.version, is_raw ? 10U : 12U);
  instr::Profile program{.flags = random.OneIn(4) ? 0 : format::kIrLevel};
  if (rich) {
    program.flags |= random.Pick<uint64_t>(
        {0, format::kTemporal, format::kTemporal, format::kEntryFirst, format::kFunctionEntryOnly});
  }
  for (uint64_t left = wide ? random.Between(12, 40) : random.Between(1, 3); left > 0; --left) {
    instr::Record& record = program.records.emplace_back();
    record.name = instr::Name(absl::StrCat("f", wide ? left : random.OneIn(3)));
    record.hash = random.OneIn(4);
    record.counters.resize(random.OneIn(3) ? random.Between(1, 3) : 3);
    record.bitmap.resize(rich && random.OneIn(2) ? random.Below(3) : 0);
    for (auto& sites : record.sites) sites.resize(rich && !wide ? random.Below(3) : 0);
  }
  return program;
}

Workload GenerateCrowd(Random& random) {
  const bool wide = random.OneIn(3);
  const bool heavy = random.OneIn(3);
  Workload workload;
  for (uint64_t programs = random.Between(1, wide ? 2 : 4); programs > 0; --programs) {
    Dialect dialect = GenerateDialect(random);
    instr::Profile profile = GenerateSkeleton(random, wide, dialect);
    const uint64_t layout = random.U64();
    for (uint64_t runs = random.Between(1, 3); runs > 0; --runs) {
      Rerun(profile, random, dialect);
      for (instr::Record& record : profile.records) {
        const uint64_t edge = dialect.encoding == instr::Encoding::kRaw ? uint64_t{1} << 56 : -2;
        if (heavy && random.OneIn(3)) random.Pick(record.counters) = edge + 1 - random.Below(4);
      }
      const bool declared = dialect.encoding == instr::Encoding::kText && random.OneIn(4);
      workload.push_back(
          {(declared ? ":fe\n" : "") + Encode(profile, dialect, layout, 4096 * random.Below(2)),
           heavy ? random.Pick<uint64_t>({1, 1, 2, 256, UINT64_MAX}) : 1});
    }
  }
  return workload;
}

void CheckKernels(const merge::Kernels& kernels, Random& random) {
  std::vector<uint64_t> sums(random.Below(20));
  std::vector<uint64_t> expected;
  ByteWriter counters(std::endian::native);
  uint64_t all = 0;
  for (uint64_t& sum : sums) {
    sum = random.Interesting();
    const uint64_t count = random.Interesting();
    counters.U64(count);
    all |= count;
    expected.push_back(std::min<__uint128_t>(__uint128_t{sum} + count, UINT64_MAX));
  }
  kernels.add(absl::MakeSpan(sums), counters.bytes());
  Require(sums == expected && kernels.or_all(counters.bytes()) == all, "a kernel adds and ORs");
  if (sums.empty()) return;
  const std::string mask = random.String(merge::kMaskAlignment * random.Between(1, 2), {"\0\1", 2});
  std::string other(counters.bytes());
  const size_t at = random.Below(other.size());
  other[at] ^= 1;
  Require(kernels.equal_under_mask(counters.bytes(), other, mask) == (mask[at % mask.size()] == 0),
          "a kernel sees just the differences under its mask");
}

// The word of a raw file at which a finding points, or 0.
uint64_t WordAt(Bytes file, const Finding& finding) {
  const std::endian order = file[0] == '\xff' ? std::endian::big : std::endian::little;
  const uint64_t at = finding.offset.value_or(file.size());
  return at < file.size() ? Cursor(file.substr(at), order).U64() : 0;
}

// What is said of an input that the reader accepts. `ours` tells where a huge counter is, which
// only the bytes can confirm.
std::vector<Finding> Oddities(Bytes file, const instr::Profile& profile, bool merged,
                              const std::vector<Finding>& ours) {
  const bool is_raw = profile.origin.encoding == instr::Encoding::kRaw;
  std::vector<Finding> findings;
  uint64_t unnamed = 0;
  for (const instr::Record& record : profile.records) {
    const std::string name(record.name.text());
    unnamed += is_raw && name.empty();
    const auto huge =
        std::ranges::find_if(record.counters, [](auto it) { return it > 1ULL << 56; });
    if (is_raw && findings.empty() && huge != record.counters.end()) {
      Require(!ours.empty() && WordAt(file, ours[0]) == *huge,
              "a huge counter is where its finding says");
      findings.push_back(Expected(merge::kHugeCounter,
                                  absl::StrCat("counter ", huge - record.counters.begin(), " is ",
                                               *huge, " (0x", absl::Hex(*huge), ")"),
                                  {.function = name,
                                   .remedy = merged ? "merged as it is" : "",
                                   .offset = ours[0].offset,
                                   .severity = merged ? Severity::kWarning : Severity::kError}));
    }
    const size_t first = std::ranges::find_if(profile.records, [&](const instr::Record& it) {
                           return it.name == record.name && it.hash == record.hash;
                         })->counters.size();
    if (profile.origin.encoding == instr::Encoding::kText && first != record.counters.size()) {
      findings.push_back(
          Expected(merge::kCounterMismatch,
                   absl::StrCat("kept the first record, with ", Plural(first, "counter"),
                                "; dropped a later one with ", record.counters.size()),
                   {.function = name}));
    }
  }
  if (merged && unnamed > 0) {
    findings.emplace_back(merge::kUnnamedRecords, Plural(unnamed, "record") + " without a name");
  }
  return findings;
}

// Returns whether the input is to be merged.
bool CheckOutcome(const merge::InputOutcome& outcome, const std::string& path, Bytes file,
                  const Result<instr::Profile>& read, bool keep_huge_counters) {
  using enum merge::InputOutcome::State;
  const bool valid = read.ok() && (keep_huge_counters || !PlainRefuses(*read));
  Require(outcome.state == (valid          ? kMerged
                            : file.empty() ? kEmpty
                                           : kInvalid),
          "the tuned merger leaves out the same inputs");
  // The reader does not mind a huge counter, and goes on to the damage in a later profile.
  if (!read.ok() && !keep_huge_counters && outcome.findings.at(0).rule == &merge::kHugeCounter) {
    Require(outcome.findings.size() == 1 && WordAt(file, outcome.findings[0]) > 1ULL << 56,
            "a file is refused for a huge counter only if it has one");
    return false;
  }
  std::vector<Finding> expected =
      read.ok() ? Oddities(file, *read, valid, outcome.findings) : FindingsOf(read.status());
  for (Finding& finding : expected) finding.file = path;
  RequireSameFindings(outcome.findings, expected, "all that is wrong with an input is said");
  return valid;
}

// The file is made as the program makes it, straight from the sums.
void CheckFile(merge::Merged& merged, const instr::Profile& expected, unsigned threads) {
  const Result<instr::IndexedWriter> writer = merge::PlanIndexed(merged, std::nullopt, threads);
  if (!writer.ok()) {
    Require(!instr::WriteIndexed(expected, instr::OldestIndexedVersionFor(expected)).ok(),
            "the merger chooses a version that holds the sum");
    return;
  }
  const std::string file = RequireOk(writer->ToString(), "a planned file is written");
  const instr::Profile read = RequireOk(instr::ReadProfile(file), "the output is accepted");
  instr::Profile kept = AsIndexedKeepsIt(expected, read.origin.version);
  if ((kept.flags & format::kTemporal) == 0) {
    kept.traces.clear();
    kept.trace_stream_size = 0;
  }
  RequireSameContent(read, kept, "the output holds what the plain merger gives");

  const size_t cap = std::exchange(threshold_cap, SIZE_MAX);
  const Result<std::string> whole = instr::WriteIndexed(read, read.origin.version);
  threshold_cap = cap;
  RequireSame(file, RequireOk(whole, "the output can be written again"),
              "pieces and threads do not change a byte");
}

void CheckMerge(Bytes choices, bool crowd) {
  Random random = Random::Replaying(choices);
  const bool threaded = random.OneIn(4);
  std::atomic<size_t> done = 0;
  merge::Options options{.keep_huge_counters = random.OneIn(4), .on_input_done = [&] { ++done; }};
  const uint64_t copies = random.Below(4);
  uint64_t seed = random.U64();
  // A crowd takes more choices than an input has, so the rest of the input goes into its seed.
  if (crowd) seed ^= Md5Hash(random.String(choices.size()));
  Random alterations(seed);
  Workload workload = crowd ? GenerateCrowd(alterations) : GenerateWorkload(random);
  for (uint64_t i = 0; i < copies; ++i) AddAlteredCopy(workload, alterations);
  options.threads = threaded && alterations.OneIn(2) ? 3 : 1;
  options.kernels = &alterations.Pick(merge::AvailableKernels());
  if (alterations.OneIn(2)) options.traces = {alterations.Below(5), alterations.Between(1, 3)};
  CheckKernels(*options.kernels, alterations);

  std::vector<merge::Input> inputs = InputsOf(workload);
  std::vector<Result<instr::Profile>> reads;
  std::list<MemoryFile> files;
  for (merge::Input& input : inputs) {
    const auto& read = reads.emplace_back(instr::ReadProfile(*input.content));
    if (read.ok() && read->origin.encoding != instr::Encoding::kRaw && alterations.OneIn(6)) {
      input.decode = merge::InputOf("", *read).decode;
    } else if (alterations.OneIn(12)) {
      input = {files.emplace_back(*input.content).path(), input.weight};
    }
  }
  merge::Merged merged = merge::Summation(workload.size(), options).Finish(inputs);
  Require(done == inputs.size(), "progress is told once for each input");
  std::vector<WeightedProfile> valid;
  std::vector<std::string> valid_paths;
  for (size_t i = 0; i < workload.size(); ++i) {
    if (CheckOutcome(merged.inputs[i], inputs[i].path, workload[i].file, reads[i],
                     options.keep_huge_counters)) {
      valid.push_back({*std::move(reads[i]), inputs[i].weight});
      valid_paths.push_back(inputs[i].path);
    }
  }
  auto [expected, findings, conflict] = PlainMergeInFull(
      valid, valid_paths, options.traces.most_traces, options.traces.longest_trace);
  RequireSameFindings(FindingsOf(merged.status), conflict, "the merger sees the same conflicts");
  RequireSameFindings(merged.findings.list(), findings.list(), "each loss is reported in full");
  if (alterations.OneIn(4)) {
    instr::MakeSparse(merged.flat);
    PlainSparse(expected);
  }
  instr::Profile decoded = merged.profile;
  decoded.records = instr::Unflatten(merged.flat, options.threads);
  RequireSameContent(decoded, expected, "the tuned merger equals the plain one");
  Require(decoded.records == expected.records && decoded.traces == expected.traces,
          "records, values and traces are in their documented order");
  CheckFile(merged, expected, options.threads);
}

void Check(Bytes choices) {
  for (const bool crowd : {false, true}) CheckMerge(choices, crowd);
}

const Registration kTarget({
    .name = "merge_tuned",
    .covers = "lib/instr/merge/",
    .run = Check,
    .largest_input = 2048,
});

}  // namespace
}  // namespace profvet::fuzz::merge_tuned
