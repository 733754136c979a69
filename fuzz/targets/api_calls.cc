// Property: through the C interface, any file with any options gives a result that keeps the
// header's promises; and a profile that is read, built anew and merged equals the merged file.
// Each misuse fails with its own finding, and the C++ interface gives what the C one does.

#include <algorithm>
#include <functional>
#include <memory>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/generate/model.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"
#include "ops/instrumentation.h"
#include "profvet/c.h"
#include "profvet/profvet.h"

namespace profvet::fuzz::api_calls {
namespace {

using Job = std::shared_ptr<profvet_job>;
using Outcome = std::shared_ptr<profvet_result>;

Job NewJob() {
  Job job(profvet_job_new(), profvet_job_free);
  profvet_job_set(job.get(), "num-threads", "1");
  return job;
}

Job JobOn(Bytes file) {
  Job job = NewJob();
  Require(profvet_job_add_bytes(job.get(), "file", file.data(), file.size(), 1) == 1,
          "any bytes can be added");
  return job;
}

Outcome RunChecked(profvet_result* (*run)(const profvet_job*), const Job& job) {
  Outcome result(run(job.get()), profvet_result_free);
  const bool ok = profvet_result_ok(result.get()) != 0;
  Require(ok || profvet_result_finding(result.get(), 0) != nullptr, "a failure has a finding");
  for (size_t i = 0; const profvet_finding* it = profvet_result_finding(result.get(), i); ++i) {
    for (const char* text :
         {it->rule, it->message, it->cause, it->remedy, it->file, it->function}) {
      Require(text != nullptr, "no string of a finding is NULL");
    }
    Require(Bytes(it->rule) != "out-of-resources", "no input makes the library throw");
  }
  Require((profvet_result_profile(result.get()) != nullptr) == (ok && run != profvet_check),
          "a read or merge has a profile exactly if it is ok");
  Require((profvet_result_bytes(result.get(), nullptr) != nullptr) == (ok && run == profvet_merge),
          "a merge has bytes exactly if it is ok");
  Require(profvet_result_loss(result.get()) <= 100, "no more than all is lost");
  return result;
}

instr::Profile RecordsOf(const Outcome& merged) {
  size_t size = 0;
  const auto* bytes = static_cast<const char*>(profvet_result_bytes(merged.get(), &size));
  return {.records = RequireOk(instr::ReadProfile({bytes, size}), "the output is read").records};
}

// Each finding as a line, with all that both interfaces have.
std::string Said(const Outcome& result) {
  std::string text = absl::StrCat(profvet_result_ok(result.get()), "\n");
  for (size_t i = 0; const profvet_finding* it = profvet_result_finding(result.get(), i); ++i) {
    absl::StrAppend(&text, it->rule, " ", it->severity, " ", it->count, " ", it->offset, " ",
                    it->file, ":", it->function, ":", it->message, "\n");
  }
  return text;
}

std::string Said(const api::Outcome& outcome) {
  std::string text = absl::StrCat(outcome.ok, "\n");
  for (const api::Finding& it : outcome.findings) {
    absl::StrAppend(&text, it.rule, " ", static_cast<int>(it.severity), " ", it.count, " ",
                    static_cast<int64_t>(it.offset.value_or(-1)), " ", it.file, ":", it.function,
                    ":", it.message, "\n");
  }
  return text;
}

void CheckAccessors(const profvet_profile* ours, const instr::Profile& read) {
  Require(profvet_profile_flags(ours) == read.flags &&
              profvet_profile_encoding(ours) == static_cast<int>(read.origin.encoding) + 1 &&
              profvet_profile_version(ours) == read.origin.version &&
              profvet_profile_functions(ours) == read.records.size(),
          "a profile tells what the reader found");
  size_t size = 1;
  for (size_t i = 0; i < read.binary_ids.size(); ++i) {
    const auto* id = static_cast<const char*>(profvet_profile_build_id(ours, i, &size));
    Require(Bytes(id, size) == read.binary_ids[i], "a profile lends its build IDs");
  }
  const size_t end = read.records.size();
  Require(profvet_profile_build_id(ours, read.binary_ids.size(), &size) == nullptr && size == 0 &&
              profvet_function_name(ours, end, nullptr) == nullptr &&
              profvet_function_hash(ours, end) == 0 &&
              profvet_function_counters(ours, end, nullptr) == nullptr &&
              profvet_function_bitmap(ours, end, nullptr) == nullptr &&
              profvet_function_site(ours, end, 0, 0, nullptr) == nullptr &&
              profvet_function_site(ours, 0, -1, 0, nullptr) == nullptr &&
              profvet_function_site(ours, 0, 3, 0, nullptr) == nullptr,
          "an index past the end gives nothing");
}

void CheckCppInterface(Bytes file, Random& random) {
  const MemoryFile whole(file);
  const MemoryFile cut(file.substr(0, file.size() - random.Below(file.size())));
  const Job job = NewJob();
  profvet_job_add_path(job.get(), cut.path().c_str(), 1);
  if (random.OneIn(3)) {
    RequireSame(Said(api::Read(cut.path())), Said(RunChecked(profvet_read, job)),
                "C++ reads alike");
    const Result<instr::Profile> read = instr::ReadProfile(file);
    Require(!read.ok() || std::ranges::equal(api::Read(whole.path()).functions, read->records,
                                             [](const api::Function& a, const instr::Record& b) {
                                               return a.name == b.name.text() && a.hash == b.hash &&
                                                      a.counters == b.counters;
                                             }),
            "C++ reads each function");
    return;
  }
  profvet_job_add_path(job.get(), whole.path().c_str(), 1);
  const std::vector<std::string> paths = {cut.path(), whole.path()};
  if (random.OneIn(2)) {
    const api::Outcome checked = api::Check(paths);
    RequireSame(Said(checked), Said(RunChecked(profvet_check, job)), "C++ checks alike");
    Findings findings;
    RequireOk(ops::CheckProfiles(merge::InputsAt(paths), {}, findings), "files can be checked");
    Require(checked.findings.size() == findings.list().size() &&
                checked.ok == (findings.Count(Severity::kError) == 0),
            "a check is ok unless it finds an error");
    return;
  }
  const api::MergeOptions options{random.OneIn(2), random.OneIn(2), random.Pick({0.0, 99.5, 100.0}),
                                  1};
  profvet_job_set(job.get(), "sparse", options.sparse ? "true" : "false");
  if (options.salvage) {
    profvet_job_set(job.get(), "salvage", "true");
    profvet_job_set(job.get(), "max-loss", absl::StrCat(options.max_loss).c_str());
  }
  const Outcome merged = RunChecked(profvet_merge, job);
  const MemoryFile output;
  RequireSame(Said(api::Merge(paths, output.path(), options)), Said(merged), "C++ merges alike");
  size_t size = 1;
  const auto* bytes = static_cast<const char*>(profvet_result_bytes(merged.get(), &size));
  Require(output.Read() == Bytes(bytes, size), "the output is written if the merge is ok");
}

// A failure stays with its handle, and comes out when the job is run.
void CheckMisuse(Random& random) {
  const uint64_t count = 1;
  const uint64_t flags = random.OneIn(16) ? PROFVET_IR_LEVEL | 0x30 : 0;
  const std::shared_ptr<profvet_profile> built(profvet_profile_new(flags), profvet_profile_free);
  const Job owner = JobOn(":ir\n");
  profvet_profile* profile = built.get();
  profvet_job* job = owner.get();
  const auto set = [&](const char* option, const char* value) {
    return [=] { return profvet_job_set(job, option, value); };
  };
  // What fails in the profile is said to be in the input "p".
  const std::pair<std::function<int()>, const char*> misuses[] = {
      {[&] { return profvet_job_add_path(job, nullptr, 1); }, "::an input's path or name is NULL"},
      {[&] { return profvet_job_add_path(job, "a", 0); }, "a::a weight is at least 1"},
      {[&] { return profvet_job_add_bytes(job, "a", nullptr, 1, 1); }, "::an array is NULL"},
      {[&] { return profvet_job_add_profile(job, "a", nullptr, 1); }, "a::the profile is NULL"},
      {set(nullptr, ""), "::an option or its value is NULL"},
      {set("text", nullptr), "::an option or its value is NULL"},
      {set("texts", ""), "::there is no option 'texts'"},
      {set("all", "1"), "::the option all takes false or true, not '1'"},
      {set("num-threads", "1025"),
       "::the option num-threads takes a number up to 1024, not '1025'"},
      {set("llvm-version", "8"), "::--llvm-version takes a release from 9 to 23, not 8"},
      {set("max-loss", "100.5"), "::--max-loss takes a percentage from 0 to 100, not '100.5'"},
      {set("max-loss", "-.5"), "::--max-loss takes a percentage from 0 to 100, not '-.5'"},
      {[&] { return profvet_profile_add_build_id(profile, nullptr, 1); }, "p::a build ID is empty"},
      {[&] { return profvet_profile_add_build_id(profile, "", 0); }, "p::a build ID is empty"},
      {[&] { return profvet_profile_add_function(profile, "f", 1, 0, nullptr, 1); },
       "p:f:a function has at least one counter"},
      {[&] { return profvet_profile_add_function(profile, "f", 1, 0, &count, 0); },
       "p:f:a function has at least one counter"},
      {[&] { return profvet_profile_set_bitmap(profile, nullptr, 0); }, "p::add a function first"},
      {[&] { return profvet_profile_add_site(profile, 3, nullptr, 0); },
       "p::there is no kind of value site 3"}};
  const char* expected = "p::a built profile cannot have the flags 0x30";
  if (flags == 0) {
    const auto& [misuse, message] = random.Pick(misuses);
    Require(misuse() == 0, "a misuse fails");
    expected = message;
  }
  Require(profvet_job_add_profile(job, "p", profile, 1) == 0, "a failure is remembered");
  RequireSame(Said(RunChecked(random.Pick({profvet_read, profvet_merge, profvet_check}), owner)),
              absl::StrCat("0\nusage 2 1 -1 ", expected, "\n"), "a run tells of the first misuse");
}

void CheckUnfitJobs(Random& random) {
  const Job job = random.OneIn(2) ? NewJob() : JobOn(":ir\n");
  const bool empty = profvet_result_ok(RunChecked(profvet_read, job).get()) == 0;
  const auto refuses = [&](auto run, const char* message) {
    RequireSame(Said(RunChecked(run, job)), absl::StrCat("0\nusage 2 1 -1 ::", message, "\n"),
                "a job that makes no sense is refused");
  };
  profvet_job_set(job.get(), "max-loss", "99.5");
  refuses(profvet_merge, empty ? "no input files" : "max-loss needs salvage");
  if (!empty) profvet_job_add_path(job.get(), "a", 1);
  refuses(profvet_read, "a read takes exactly one input");
  const std::shared_ptr<profvet_profile> built(profvet_profile_new(0), profvet_profile_free);
  profvet_job_add_profile(job.get(), "p", built.get(), 1);
  refuses(random.Pick({profvet_read, profvet_check}),
          "only a merge takes a decoded profile as an input");
  const Outcome of_nothing(profvet_merge(nullptr), profvet_result_free);
  RequireSame(Said(of_nothing), "0\nout-of-resources 2 1 -1 ::out of memory\n",
              "a job may be NULL");
  Require(Said(nullptr) == "0\n" && profvet_result_loss(of_nothing.get()) < 0 &&
              profvet_profile_flags(nullptr) + profvet_profile_functions(nullptr) == 0 &&
              profvet_profile_encoding(nullptr) + profvet_profile_version(nullptr) == 0 &&
              profvet_job_set(nullptr, "text", "true") == 0 &&
              profvet_name_hash(nullptr, 0) == Md5Hash("") &&
              profvet_name_hash("fg", 1) == Md5Hash("f"),
          "a handle may be NULL");
}

void CopyFunction(const profvet_profile* from, size_t function, profvet_profile* into) {
  size_t name_size = 0;
  size_t size = 0;
  const char* name = profvet_function_name(from, function, &name_size);
  const uint64_t* counters = profvet_function_counters(from, function, &size);
  profvet_profile_add_function(into, name, name_size, profvet_function_hash(from, function),
                               counters, size);
  const uint8_t* bitmap = profvet_function_bitmap(from, function, &size);
  profvet_profile_set_bitmap(into, bitmap, size);
  for (const int kind : {PROFVET_CALL_TARGETS, PROFVET_MEMORY_SIZES, PROFVET_VTABLES}) {
    for (size_t site = 0;
         const profvet_value* values = profvet_function_site(from, function, kind, site, &size);
         ++site) {
      profvet_profile_add_site(into, kind, values, size);
    }
  }
}

void CheckRebuilding(const Outcome& merged) {
  const profvet_profile* sum = profvet_result_profile(merged.get());
  const std::shared_ptr<profvet_profile> built(
      profvet_profile_new(profvet_profile_flags(sum) &
                          (PROFVET_IR_LEVEL | PROFVET_CONTEXT_SENSITIVE)),
      profvet_profile_free);
  for (size_t i = 0; i < profvet_profile_functions(sum); ++i) CopyFunction(sum, i, built.get());
  Require(profvet_profile_add_build_id(built.get(), "id", 1) == 1, "a build ID can be added");
  const Job job = NewJob();
  Require(profvet_job_add_profile(job.get(), "built", built.get(), 1) == 1,
          "what was read can be built");
  const Outcome written = RunChecked(profvet_merge, job);
  Require(profvet_result_ok(written.get()) == 1, "a built profile can be written");
  size_t size = 0;
  profvet_profile_build_id(profvet_result_profile(written.get()), 0, &size);
  Require(size == 1, "a built profile keeps its build ID");
  instr::Profile expected = RecordsOf(merged);
  // The interface has no call for the uniformity of GPU code.
  for (instr::Record& record : expected.records) record.uniformity.clear();
  RequireSameContent(RecordsOf(written), expected, "a profile that is built anew is the same");
}

void SetSomeOptions(Random& random, const Job& job) {
  constexpr std::pair<const char*, const char*> kOptions[] = {
      {"salvage", "true"},    {"strict", "true"},           {"sparse", "true"},
      {"text", "true"},       {"failure-mode", "warn"},     {"failure-mode", "all"},
      {"max-loss", "10"},     {"unknown-loss", "estimate"}, {"llvm-version", "13"},
      {"llvm-version", "22"}, {"no-function", "a"},         {"all", "true"}};
  for (const auto& [option, value] : kOptions) {
    if (!random.OneIn(4)) continue;
    Require(profvet_job_set(job.get(), option, value) == 1, "a listed option is taken");
  }
  if (random.OneIn(16)) profvet_job_set(job.get(), "max-loss", random.String(3).c_str());
}

void Check(Bytes file) {
  const Job job = JobOn(file);
  const Outcome read = RunChecked(profvet_read, job);
  const Result<instr::Profile> profile = instr::ReadProfile(file);
  Require((profvet_result_ok(read.get()) != 0) == profile.ok(),
          "the interface reads what the reader does");
  if (profile.ok()) CheckAccessors(profvet_result_profile(read.get()), *profile);
  Random random(Md5Hash(file));
  random.OneIn(4) ? CheckUnfitJobs(random) : CheckMisuse(random);
  if (random.OneIn(3)) return CheckCppInterface(file, random);
  if (random.OneIn(2)) {
    const Outcome merged = RunChecked(profvet_merge, job);
    if (profvet_result_ok(merged.get()) != 0) CheckRebuilding(merged);
    return;
  }
  profvet_job_add_bytes(job.get(), "cut", file.data(), random.Below(file.size() + 1),
                        std::max<uint64_t>(random.Interesting(), 1));
  SetSomeOptions(random, job);
  RunChecked(profvet_merge, job);
  RunChecked(profvet_check, job);
}

const Registration kTarget({
    .name = "api_calls",
    .covers = "lib/api/(api|job|profile|run)|lib/ops/merge",
    .run = Check,
    .generate = GenerateProfileFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
});

}  // namespace
}  // namespace profvet::fuzz::api_calls
