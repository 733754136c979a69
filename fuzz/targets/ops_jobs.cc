// Property: a whole merge of files, with any options and some bad inputs, takes, refuses and writes
// what docs/merge.md says, in the version that it says. The C interface gives the same.

#include <algorithm>
#include <bit>
#include <memory>
#include <set>

#include "absl/strings/match.h"
#include "format/releases.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/generate/encode.h"
#include "fuzz/generate/losses.h"
#include "fuzz/harness/target.h"
#include "fuzz/reference/plain_merge.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/read.h"
#include "instr/merge/rules.h"
#include "ops/comparison.h"
#include "ops/instrumentation.h"
#include "ops/merge.h"
#include "os/input_file.h"
#include "profvet/c.h"

namespace profvet::fuzz::ops_jobs {
namespace {

using instr::Encoding;
using instr::Profile;
using State = merge::InputOutcome::State;

constexpr uint64_t kMaskedHash = 0x0fc0'0000'0000'0001;  // From MD5, as clang 22 leaves it.
constexpr uint64_t kShortHash = 0x0801'0410'4104'1060;   // Ten statements, in any release.
constexpr char kSamples[] = "main:1:1\n 1: 1\n";

std::string GenerateFile(Random& random) {
  if (random.OneIn(8)) return random.Pick({"", kSamples, "\177ELF"});
  const auto dialect = random.OneIn(2) ? GenerateDialect(random) : GenerateDialectFor(random, 22);
  Profile profile = GenerateProfile(random, dialect);
  for (instr::Record& record : profile.records) record.hash %= uint64_t{1} << 48;
  if (profile.records.empty() || random.OneIn(2)) {
    const uint64_t hash = random.Pick({kMaskedHash, kMaskedHash, ~kMaskedHash, kShortHash});
    profile.records.push_back({instr::Name(random.Pick({"large", "large", "_Rust"})), hash, {1}});
  }
  const std::string file = Encode(profile, dialect, random.Below(256));
  const bool cut = dialect.encoding == Encoding::kRaw && random.OneIn(6);
  return file.substr(0, file.size() - (cut ? random.Below(file.size()) : 0));
}

// Bit N is set if a release that may have made the input writes indexed version N.
uint32_t VersionsOf(const Profile& input) {
  const auto [encoding, version, declared] = input.origin;
  const auto has = [&](uint64_t hash, bool with_rust) {
    return (input.flags & format::kIrLevel) == 0 &&
           std::ranges::any_of(input.records, [&](const auto& it) {
             return it.hash == hash && (with_rust || it.name.text() != "_Rust");
           });
  };
  const bool masked = has(kMaskedHash, false);
  const bool unmasked = has(~kMaskedHash, true);
  if (encoding == Encoding::kIndexed) {
    return 1 << std::max(version, 5U) | (version == 12 && !masked && !unmasked ? 1 << 13 : 0);
  }
  uint32_t versions = 0;
  for (const auto [llvm, raw, indexed] : format::kReleases) {
    const bool is_text = encoding == Encoding::kText;
    if (is_text ? llvm < 12 : raw != version) continue;
    if ((is_text || raw == 10) && (llvm < 22 ? masked : unmasked && !is_text)) continue;
    versions |= 1 << indexed;
  }
  return versions;
}

void CheckVersion(const std::vector<WeightedProfile>& inputs, const ops::MergeResult& result,
                  std::optional<uint32_t> asked, uint32_t written) {
  uint32_t shared = inputs.empty() ? 1 << 7 : ~0U;
  uint32_t any = 0;
  uint32_t readable = 14;  // The newest version that the last release behind each input reads.
  bool bitmaps[2] = {};    // Those of clang 18, and later ones.
  bool old_hashes = false;
  for (const auto& [input, weight] : inputs) {
    const uint32_t versions = VersionsOf(input);
    shared &= versions;
    any |= versions;
    readable = std::min<uint32_t>(readable, std::bit_width(versions) - 1);
    for (const auto& record : input.records) bitmaps[versions >> 12 != 0] |= !record.bitmap.empty();
    old_hashes |= input.origin.encoding == Encoding::kIndexed && input.origin.version < 5 &&
                  (input.flags & format::kIrLevel) == 0;
  }
  // If no version suits all, the oldest is taken. From LLVM 19 on, it is the newest that all read.
  const uint32_t compromise = readable >= 12 ? readable : std::countr_zero(any);
  const uint32_t oldest = shared != 0 ? std::countr_zero(shared) : compromise;
  const uint32_t needed =
      std::max({oldest, instr::OldestIndexedVersionFor(result.profile), bitmaps[1] ? 12U : 0});
  Require(written == asked.value_or(needed), "the output has the version that is needed");
  const uint64_t notes = asked ? 0 : (shared == 0 || needed > readable) + old_hashes;
  Require(result.findings.Count(merge::kVersionSkew) == notes + bitmaps[written < 12],
          "a version that does not suit every input is reported");
}

void CheckOutput(const ops::MergeRequest& request, const std::vector<WeightedProfile>& inputs,
                 const ops::MergeResult& result) {
  const ops::OutputShape& shape = request.output;
  Profile sum = PlainMerge(inputs);
  if (shape.sparse) PlainSparse(sum);
  std::erase_if(sum.records, [&](const instr::Record& record) {
    const Bytes name = record.name.text();

    return (shape.wanted && name.find_first_of("ae") == name.npos) ||
           (shape.unwanted && absl::StartsWith(name, "ba"));
  });
  if (!shape.keep_vtable_names) sum.vtable_names.clear();
  const std::optional<uint32_t> asked = shape.format.indexed_version;
  const bool too_old = !shape.format.text && asked && *asked < instr::OldestIndexedVersionFor(sum);
  Require(result.file.has_value() != too_old, "a merge writes unless its version is too old");
  if (too_old) return;
  const std::string file = result.file->empty() ? "\n" : *result.file;
  const Profile written = RequireOk(instr::ReadProfile(file), "the output is read");
  const uint32_t version = written.origin.version;
  RequireSameContent(written,
                     shape.format.text ? AsTextKeepsIt(sum) : AsIndexedKeepsIt(sum, version),
                     "the output is the filtered sum of the inputs that were taken");
  Require(sum.binary_ids.empty() || version >= 9 || result.findings.Count(merge::kLeftOut) > 0,
          "build IDs are not left out in silence");
  if (!shape.format.text) CheckVersion(inputs, result, asked, version);
}

void CheckResult(const ops::MergeRequest& request, const std::vector<std::string>& files,
                 const ops::MergeResult& result) {
  const ops::MergePolicy& policy = request.policy;
  std::vector<WeightedProfile> taken;
  std::array<uint64_t, 3> tally{};  // By state.
  bool salvaged = false;
  size_t lost = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    const ops::InputResult& input = result.inputs.at(i);
    const Result<Profile> read = instr::ReadProfile(files[i]);
    const bool valid =
        read.ok() && (policy.failure_mode == FailureMode::kWarn || !PlainRefuses(*read));
    const State plain = valid ? State::kMerged : files[i].empty() ? State::kEmpty : State::kInvalid;
    const auto errors = std::ranges::count(input.findings, Severity::kError, &Finding::severity);
    Require(
        input.path == request.inputs[i].path && (errors > 0) == (input.state == State::kInvalid),
        "just the invalid inputs have errors");
    Require(input.state == plain || policy.salvage || (policy.strict && errors > 0),
            "just the valid inputs are merged");
    ++tally[input.state];
    bool whole = input.state == State::kMerged;
    if (policy.examines()) {
      using enum SalvagedFile::State;
      const SalvagedFile& file = result.examined.files.at(i);
      // For an intact, a repaired, a partial and a lost file.
      const bool fits[] = {plain != State::kInvalid && errors == 0, file.lost == 0,
                           file.recovered > 0, file.recovered == 0};
      Require(fits[static_cast<int>(file.state)], "a file's state fits what was kept of it");
      Require(!whole || file.state != kIntact || file.recovered == read->records.size(),
              "an intact file keeps all its functions");
      salvaged |= whole && file.state != kIntact;
      whole &= file.state == kIntact;
      lost += file.state == kLost;
    }
    if (whole) taken.push_back({*read, input.weight});
  }
  const auto [merged, empty, invalid] = result.tally;
  Require(tally == std::array{merged, empty, invalid}, "the tally counts the inputs");
  Require(result.examined.findings.Count(Severity::kError) == 0, "handled damage is no error");
  const bool refused = policy.failure_mode == FailureMode::kAny
                           ? invalid > 0
                           : policy.failure_mode == FailureMode::kAll && invalid == files.size();
  const bool lossy =
      policy.salvage && (lost == files.size() ||
                         !result.loss.Within(policy.most_loss, policy.guess_unknown_loss).ok());
  if (refused || lossy || PlainConflict(taken)) {
    Require(!result.file && result.failure.ok() == refused, "a merge that fails writes nothing");
  } else if (!salvaged) {
    CheckOutput(request, taken, result);
  }
}

// Draws the options, for a request and a job alike.
void SetOptions(Random& random, ops::MergeRequest& request, profvet_job* job) {
  const auto set = [&](const char* option, const std::string& value = "true", int one_in = 4) {
    return random.OneIn(one_in) && profvet_job_set(job, option, value.c_str()) == 1;
  };
  request.options.threads = random.Between(1, 2);
  set("num-threads", std::to_string(request.options.threads), 1);
  const uint64_t mode = std::min<uint64_t>(random.Below(4), 2);
  set("failure-mode", std::array{"any", "all", "warn"}[mode], 1);
  request.options.keep_huge_counters = mode == 2;
  request.policy = {static_cast<FailureMode>(mode), set("salvage"), set("strict", "true", 6)};
  if (request.policy.salvage && set("max-loss", "20%", 2)) request.policy.most_loss = 20;
  request.policy.guess_unknown_loss = set("unknown-loss", "estimate", 2);
  if (random.OneIn(2)) request.most_kept_bytes = 0;
  request.output = {.format = {set("text", "true", 6)},
                    .sparse = set("sparse"),
                    .keep_vtable_names = set("keep-vtable-symbols")};
  if (set("function", "a|e")) request.output.wanted = *Pattern::Compile("a|e");
  if (set("no-function", "^ba")) request.output.unwanted = *Pattern::Compile("^ba");
  const format::Release& release = random.Pick(format::kReleases);
  auto& version = request.output.format.indexed_version;
  if (set("llvm-version", std::to_string(release.llvm))) version = release.indexed;
}

void CheckInterface(const profvet_job* job, const ops::MergeResult& result,
                    const std::string& output) {
  const std::shared_ptr<profvet_result> ran(profvet_merge(job), profvet_result_free);
  const Result<std::string> written = ReadFile(output);
  Require(profvet_result_ok(ran.get()) == result.file.has_value() &&
              (written.ok() ? result.file == *written : !result.file),
          "the C interface writes the same file");
  std::vector<Finding> findings = result.AllFindings();
  if (!result.failure.ok()) findings.push_back(result.failure.finding());
  for (size_t i = 0; const Finding& it : findings) {
    const profvet_finding* got = profvet_result_finding(ran.get(), i++);
    Require(got != nullptr && got->rule == it.rule->name && got->message == it.message &&
                got->file == it.file && got->cause == it.Cause() && got->remedy == it.Remedy() &&
                got->severity == static_cast<int>(it.severity) &&
                uint64_t(got->offset) == it.offset.value_or(-1) &&
                uint64_t(got->line) == it.line.value_or(-1) && got->count == it.count,
            "the C interface gives the same findings");
  }
  const bool counted =
      !result.examined.files.empty() || result.tally.merged == result.inputs.size();
  const bool known = counted && result.loss.unknown_in.empty();
  Require(profvet_result_loss(ran.get()) == (known ? result.loss.Percent() : -1), "the same loss");
}

void CheckFamilies(const std::vector<std::string>& files, const std::string& folder) {
  const auto sorted = RequireOk(ops::SortByFamily({folder, folder + "/0"}), "files are sorted");
  const size_t samples = std::ranges::count(files, kSamples);
  const size_t foreign = std::ranges::count(files, "") + std::ranges::count(files, "\177ELF");
  Require(sorted.unclaimed.size() == foreign &&
              ops::OnlyGroup(sorted).ok() == (sorted.groups.size() == 1),
          "foreign and mixed files are noticed");
  for (const auto& [family, paths] : sorted.groups) {
    Require(
        paths.size() == (family == &ops::kInstrFamily ? files.size() - samples - foreign : samples),
        "each file goes to its family, once");
  }
}

void CheckStaleLimit(Random& random) {
  ops::Comparison comparison;
  std::string fits;  // Discarded, unknown, matching or other: a letter for each unit of weight.
  for (uint64_t left = random.Below(5); left > 0; --left) {
    const uint64_t fit = random.Below(8);
    const uint64_t weight = random.Between(1, 3);
    comparison.Add({static_cast<ops::Fit>(fit), weight});
    fits.append(weight, "mdoddoou"[fit]);
  }
  const auto share = [&](char fit) {
    return 100.0 * std::ranges::count(fits, fit) / std::max<size_t>(fits.size(), 1);
  };
  const double stale = share('m') + share('u') == 0 && share('d') > 0 ? 100 : share('d');
  const double most = 25 * random.Below(5);
  const bool within =
      std::min(stale + share('u'), 100.0) <= most && !fits.empty() && share('u') < 100;
  Findings findings;
  Require(comparison.StalePercent() == stale &&
              ops::ApplyStaleLimit({comparison}, most, findings).empty() != within &&
              findings.empty() == within,
          "the stale and the unknown weight are held to the limit");
}

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  CheckStaleLimit(random);
  const Scratch scratch = MustMakeScratch();
  const std::shared_ptr<profvet_job> job(profvet_job_new(), profvet_job_free);
  ops::MergeRequest request;
  SetOptions(random, request, job.get());
  std::vector<std::string> files(random.Between(1, 3));
  for (size_t i = 0; i < files.size(); ++i) {
    files[i] = i > 0 && random.OneIn(5) ? files[0] : GenerateFile(random);
    request.inputs.push_back({scratch.Path(std::to_string(i)), random.Between(1, 2)});
    RequireOk(scratch.Write(std::to_string(i), files[i]), "the harness can write a file");
    profvet_job_add_path(job.get(), request.inputs[i].path.c_str(), request.inputs[i].weight);
  }
  CheckFamilies(files, scratch.folder());
  const ops::MergeResult result = ops::Merge(request);
  CheckResult(request, files, result);
  profvet_job_set(job.get(), "output", scratch.Path("out").c_str());
  CheckInterface(job.get(), result, scratch.Path("out"));
}

const Registration kTarget({
    .name = "ops_jobs",
    .covers = "lib/(ops/(comparison|merge|family)|instr/merge/(output_version|encode)|api/)",
    .run = Check,
    .generate = [](Random& random) { return random.String(random.Between(3000, 4096)); },
    .largest_input = 4096,
});

}  // namespace
}  // namespace profvet::fuzz::ops_jobs
