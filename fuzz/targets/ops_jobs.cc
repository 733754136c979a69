// Property: a whole merge of files, with any options and some bad inputs, takes, refuses and writes
// what docs/merge.md says, in the version that it says. The C interface gives the same.

#include <algorithm>
#include <bit>
#include <memory>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/md5.h"
#include "base/rules.h"
#include "format/releases.h"
#include "fuzz/generate/encode.h"
#include "fuzz/generate/losses.h"
#include "fuzz/generate/outcome.h"
#include "fuzz/harness/target.h"
#include "fuzz/reference/plain_merge.h"
#include "instr/check/rules.h"
#include "instr/io/indexed_writer.h"
#include "instr/io/raw_segment.h"
#include "instr/io/read.h"
#include "instr/merge/rules.h"
#include "instr/salvage/survey.h"
#include "ops/merge.h"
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
  return Encode(profile, dialect, random.Below(256));
}

// A cut, some junk at the end, or a changed hash, which only intact siblings can give away.
void Damage(std::string& file, Random& random) {
  const Result<instr::RawSegment> raw = instr::RawSegment::Open(file);
  if (!raw.ok() || !raw->CheckComplete().ok() || raw->header().num_records == 0) {
    if (file.starts_with("\xfflprofi")) file.resize(random.Below(file.size()));
  } else if (random.OneIn(2)) {
    file.resize(random.Between(random.OneIn(2) ? 0 : raw->sections().counters.end(), file.size()));
  } else if (random.OneIn(2) && raw->RecordAt(0).hash >> 48 == 0) {
    file[raw->RecordOffset(0) + 11] ^= 4;
  } else {
    file += "Segmentation fault";
  }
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
                 Profile sum, const ops::MergeResult& result) {
  const ops::OutputShape& shape = request.output;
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
  RequireSameContent(result.profile, sum, "the result holds what its file encodes");
  const bool has_uniformity = std::ranges::any_of(sum.records, [](const instr::Record& it) {
    return !it.uniformity.empty() || !it.uniform_counters.empty();
  });
  const uint64_t not_in_text = has_uniformity + ((sum.flags & format::kFunctionEntryOnly) != 0);
  Require(result.findings.Count(merge::kLeftOut) ==
              (!sum.binary_ids.empty() && version < 9) + (shape.format.text ? not_in_text : 0),
          "there is a note for each thing that the format leaves out");
  if (!shape.format.text) CheckVersion(inputs, result, asked, version);
}

// What the documents say becomes of each input, given what `check` finds in it.
class Model {
 public:
  explicit Model(const ops::MergeRequest& request)
      : request_(request), policy_(request.policy), loss_(request.known_loss) {
    if (policy_.examines()) survey_ = RequireOk(salvage::Survey::Run(request.inputs, {}), "checks");
    for (const merge::Input& trusted : request.trusted.inputs) {
      Take(trusted, (**trusted.decode())[0]);
    }
  }

  void Compare(const std::vector<std::string>& files, const ops::MergeResult& result) {
    const size_t first = request_.trusted.inputs.size();
    std::array<uint64_t, 3> tally{first};  // By state.
    Require(result.inputs.size() == first + files.size() &&
                result.examined.files.size() == (survey_ ? result.inputs.size() : 0),
            "each input is listed");
    for (size_t i = 0; i < files.size(); ++i) {
      const ops::InputResult& input = result.inputs[first + i];
      Require(input.path == request_.inputs[i].path && input.weight == request_.inputs[i].weight,
              "the inputs keep their order");
      CompareInput(i, files[i], input, survey_ ? &result.examined.files[first + i] : nullptr);
      ++tally[input.state];
    }
    const auto [merged, empty, invalid] = result.tally;
    Require(tally == std::array{merged, empty, invalid}, "the tally counts the inputs");
    RequireSameFindings(result.examined.findings.list(), handled_.list(), "handled damage is told");
    Require(result.loss.kept == loss_.kept && result.loss.lost == loss_.lost &&
                result.loss.unknown_in == loss_.unknown_in &&
                result.examined.summary == loss_.Describe() && result.examined.unit == "function",
            "the loss is that of the inputs, by their weights");
    const FailureMode mode = policy_.failure_mode;
    const bool refused = (mode == FailureMode::kAny && invalid > 0) ||
                         (mode == FailureMode::kAll && invalid == result.inputs.size());
    CompareSum(refused, result);
  }

 private:
  void Take(const merge::Input& input, const Profile& profile) {
    taken_.push_back({profile, input.weight});
    paths_.push_back(input.path);
  }

  void CompareInput(size_t index, Bytes bytes, const ops::InputResult& input,
                    const SalvagedFile* listed) {
    const check::Examination unexamined;
    const check::Examination& file = survey_ ? survey_->files()[index] : unexamined;
    const bool mendable = policy_.salvage && file.needs_salvage;
    const bool refused = policy_.strict && (file.findings.Count(check::kMixedKinds) > 0 ||
                                            (!mendable && check::HasError(file.findings)));
    const Result<Profile> read = instr::ReadProfile(bytes);
    State state = bytes.empty() ? State::kEmpty : State::kInvalid;
    std::vector<Finding> said;
    if (refused) {
      state = State::kInvalid;
    } else if (mendable) {
      const merge::SharedProfiles parts = RequireOk(survey_->Salvaged(index), "salvage repeats");
      state = parts->empty() ? State::kEmpty : State::kMerged;
      for (const Profile& part : *parts) Take(request_.inputs[index], part);
    } else {
      if (read.ok() && (policy_.failure_mode == FailureMode::kWarn || !PlainRefuses(*read))) {
        state = State::kMerged;
        Take(request_.inputs[index], *read);
      }
      if (!survey_ || state == State::kInvalid) {
        const merge::Options options{.keep_huge_counters = request_.options.keep_huge_counters};
        said = merge::Merge({request_.inputs[index]}, options).inputs[0].findings;
      }
    }
    Require(input.state == state, "just the valid inputs are merged, and what salvage proves");
    for (Finding finding : file.findings.list()) {
      finding.file = input.path;
      if (refused && finding.severity == Severity::kError) {
        said.push_back(finding);
      } else if (finding.severity != Severity::kNote) {
        handled_.Add(policy_.salvage ? WithoutAdviceToSalvage(finding) : finding);
      }
    }
    RequireSameFindings(input.findings, said, "an input has the findings that decide its fate");
    if (listed == nullptr) return;
    CompareRetention(file, mendable, input, *listed);
    Require(state != State::kMerged || mendable || listed->recovered == read->records.size(),
            "an intact file keeps all its functions");
  }

  static Finding WithoutAdviceToSalvage(Finding finding) {
    finding.severity = Severity::kWarning;
    const bool of_a_reader = finding.rule == &kTruncated || finding.rule == &kMalformed;
    if (absl::StrContains(finding.rule->remedy, "profvet salvage") &&
        (of_a_reader || finding.remedy.empty())) {
      finding.remedy = "`profvet explain` shows";
    }
    return finding;
  }

  void CompareRetention(const check::Examination& file, bool mendable,
                        const ops::InputResult& input, const SalvagedFile& listed) {
    using enum SalvagedFile::State;
    check::Retention kept = file.retention;
    const uint64_t records = kept.records_kept + kept.records_lost;
    const double counts = kept.counts_kept + kept.counts_lost;
    SalvagedFile::State state = kept.records_kept > 0 ? kPartial : kLost;
    if (input.state == State::kInvalid) {
      kept.records_kept = kept.counts_kept = 0;
      kept.records_lost = records;
      kept.counts_lost = counts;
      kept.details = {"invalid"};
      state = kLost;
    } else if (input.state == State::kMerged && !mendable) {
      kept = {.records_kept = records, .counts_kept = counts};
      state = kIntact;
    } else if (kept.records_lost == 0 && !kept.records_unknown && !kept.counts_unknown &&
               !kept.extras_lost) {
      state = kRepaired;
    }
    Require(listed.path == input.path && listed.state == state &&
                listed.recovered == kept.records_kept &&
                listed.lost.value_or(-1) == (kept.records_unknown ? -1 : kept.records_lost) &&
                listed.detail == absl::StrJoin(kept.details, "; "),
            "a file's line tells what was kept of it");
    loss_.Add(input.path, kept, input.weight);
    lost_files_ += state == kLost;
  }

  void CompareSum(bool refused, const ops::MergeResult& result) const {
    auto [sum, findings, failure] = PlainMergeInFull(taken_, paths_);
    std::vector<Finding> expected = findings.list();
    std::erase_if(expected, [&](const Finding& it) {
      return it.rule == &merge::kMixedInstrumentation && handled_.Count(check::kMixedKinds) > 0;
    });
    std::vector<Finding> ours = result.findings.list();
    std::erase_if(ours, [](const Finding& it) {
      return it.rule == &merge::kLeftOut || it.rule == &merge::kVersionSkew;
    });
    RequireSameFindings(ours, expected, "the findings of the sum are passed on");
    const Status within = loss_.Within(policy_.most_loss, policy_.guess_unknown_loss);
    if (policy_.salvage && !within.ok()) {
      failure = FindingsOf(within);
    } else if (policy_.salvage && lost_files_ == result.inputs.size()) {
      failure = {Expected(check::kTooMuchLoss, "nothing could be recovered", {.remedy = "intact"})};
    }
    if (!refused && failure.empty()) return CheckOutput(request_, taken_, std::move(sum), result);
    if (refused) failure.clear();
    Require(!result.file, "a merge that fails writes nothing");
    RequireSameFindings(FindingsOf(result.failure), failure, "a merge says why it fails");
  }

  const ops::MergeRequest& request_;
  const ops::MergePolicy& policy_;
  std::optional<salvage::Survey> survey_;
  std::vector<WeightedProfile> taken_;
  std::vector<std::string> paths_;
  Findings handled_;
  salvage::Loss loss_;
  size_t lost_files_ = 0;
};

// What only the program asks for: a streamed output, an adjustment, and warnings about folders.
void CheckVariant(ops::MergeRequest request, const ops::MergeResult& usual, Random& random) {
  request.streamed = random.OneIn(2);
  const bool unreadable = random.OneIn(2);
  request.folder_warnings = {
      Expected(unreadable ? kUnreadableFolder : kSkippedEntry, "odd", {.file = "folder"})};
  if (random.OneIn(2)) {
    request.adjust = [](Profile& sum, Findings& findings) {
      std::ranges::reverse(sum.records);
      findings.Add({merge::kNotSupplemented, "adjusted"});
    };
  }
  const ops::MergeResult result = ops::Merge(request);
  Require(result.examined.findings.list().at(0).file == "folder" &&
              std::ranges::count(result.loss.unknown_in, "folder") == unreadable,
          "a folder that cannot be listed is a loss of unknown size");
  if (!usual.file) return;
  if (unreadable && request.policy.most_loss < 100) {
    return RequireSameFindings(
        FindingsOf(result.failure),
        {Expected(check::kTooMuchLoss, "a folder cannot be listed, so any amount may be lost",
                  {.remedy = std::string(kUnreadableFolder.remedy)})},
        "a loss of unknown size fails any limit");
  }
  Require((result.writer != nullptr) == (request.streamed && !request.output.format.text) &&
              (result.writer ? *result.writer->ToString() : result.file) == usual.file &&
              result.findings.Count(merge::kNotSupplemented) == (request.adjust != nullptr),
          "streaming, and an adjustment that changes nothing, give the same file");
}

// Draws the options, for a request and a job alike.
void SetOptions(Random& random, ops::MergeRequest& request, profvet_job* job) {
  const auto set = [&](const char* option, const std::string& value = "true", int one_in = 4) {
    return random.OneIn(one_in) && profvet_job_set(job, option, value.c_str()) == 1;
  };
  request.options.threads = random.OneIn(8) ? 2 : 1;
  set("num-threads", std::to_string(request.options.threads), 1);
  const uint64_t mode = std::min<uint64_t>(random.Below(4), 2);
  set("failure-mode", std::array{"any", "all", "warn"}[mode], 1);
  request.options.keep_huge_counters = mode == 2;
  request.policy = {static_cast<FailureMode>(mode), set("salvage", "true", 2), set("strict")};
  if (const int most = random.Pick({0, 20, 100});
      request.policy.salvage && set("max-loss", absl::StrCat(most, "%"), 2)) {
    request.policy.most_loss = most;
  }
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

void CheckInterface(const profvet_job* job, const ops::MergeResult& result) {
  const std::shared_ptr<profvet_result> ran(profvet_merge(job), profvet_result_free);
  size_t size = 0;
  const auto* bytes = static_cast<const char*>(profvet_result_bytes(ran.get(), &size));
  Require(profvet_result_ok(ran.get()) == result.file.has_value() &&
              Bytes(bytes, size) == result.file.value_or(""),
          "the C interface makes the same file");
  std::vector<Finding> findings = result.AllFindings();
  if (!result.failure.ok()) findings.push_back(result.failure.finding());
  for (size_t i = 0; const Finding& it : findings) {
    const profvet_finding* got = profvet_result_finding(ran.get(), i++);
    Require(got != nullptr && got->rule == it.rule->name && got->message == it.message &&
                got->file == it.file && got->function == it.function && got->cause == it.Cause() &&
                got->remedy == it.Remedy() && got->severity == static_cast<int>(it.severity) &&
                uint64_t(got->offset) == it.offset.value_or(-1) &&
                uint64_t(got->line) == it.line.value_or(-1) && got->count == it.count,
            "the C interface gives the same findings");
  }
  const bool counted =
      !result.examined.files.empty() || result.tally.merged == result.inputs.size();
  const bool known = counted && result.loss.unknown_in.empty();
  Require(profvet_result_loss(ran.get()) == (known ? result.loss.Percent() : -1), "the same loss");
}

void AddTrustedInput(Random& random, ops::MergeRequest& request, profvet_job* job) {
  const std::string file = GenerateFile(random);
  const Result<Profile> profile = instr::ReadProfile(file);
  if (!profile.ok() || profile->origin.encoding == Encoding::kText) return;
  request.trusted.inputs = {merge::InputOf("trusted", *profile)};
  request.trusted.inputs[0].weight = 3;
  const std::shared_ptr<profvet_job> reading(profvet_job_new(), profvet_job_free);
  profvet_job_add_bytes(reading.get(), "", file.data(), file.size(), 1);
  const std::shared_ptr<profvet_result> read(profvet_read(reading.get()), profvet_result_free);
  profvet_job_add_profile(job, "trusted", profvet_result_profile(read.get()), 3);
}

void Check(Bytes choices) {
  // A run takes thousands of choices, of which an engine would change only a few at a time.
  Random random(Md5Hash(choices));
  const std::shared_ptr<profvet_job> job(profvet_job_new(), profvet_job_free);
  ops::MergeRequest request;
  SetOptions(random, request, job.get());
  if (random.OneIn(5)) AddTrustedInput(random, request, job.get());
  std::vector<std::string> files(random.Between(1, 3));
  const bool siblings = random.OneIn(3);
  for (std::string& file : files)
    file = siblings && !files[0].empty() ? files[0] : GenerateFile(random);
  for (size_t i = 0; i < files.size(); ++i) {
    if (random.OneIn(4)) Damage(files[i], random);
    const merge::Input& input = request.inputs.emplace_back(
        merge::Input{std::to_string(i), random.Between(1, 2), files[i]});
    profvet_job_add_bytes(job.get(), input.path.c_str(), files[i].data(), files[i].size(),
                          input.weight);
  }
  const ops::MergeResult result = ops::Merge(request);
  Model(request).Compare(files, result);
  random.OneIn(2) ? CheckInterface(job.get(), result) : CheckVariant(request, result, random);
}

const Registration kTarget({
    .name = "ops_jobs",
    .covers = "lib/(ops/merge|instr/merge/(output_version|encode)|api/)",
    .run = Check,
    .largest_input = 64,
});

}  // namespace
}  // namespace profvet::fuzz::ops_jobs
