// Property: through the C interface, any file with any options gives a result that keeps the
// header's promises; and a profile that is read, built anew and merged equals the merged file.

#include <algorithm>
#include <memory>

#include "base/md5.h"
#include "fuzz/generate/inputs.h"
#include "fuzz/generate/model.h"
#include "fuzz/harness/target.h"
#include "instr/io/read.h"
#include "profvet/c.h"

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
  const Job job = NewJob();
  Require(profvet_job_add_profile(job.get(), "built", built.get(), 1) == 1,
          "what was read can be built");
  const Outcome written = RunChecked(profvet_merge, job);
  Require(profvet_result_ok(written.get()) == 1, "a built profile can be written");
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
  Require((profvet_result_ok(read.get()) != 0) == instr::ReadProfile(file).ok(),
          "the interface reads what the reader does");
  const Outcome merged = RunChecked(profvet_merge, job);
  if (profvet_result_ok(merged.get()) != 0) CheckRebuilding(merged);

  Random random(Md5Hash(file));
  profvet_job_add_bytes(job.get(), "cut", file.data(), random.Below(file.size() + 1),
                        std::max<uint64_t>(random.Interesting(), 1));
  SetSomeOptions(random, job);
  RunChecked(profvet_merge, job);
  RunChecked(profvet_check, job);
}

const Registration kTarget({
    .name = "api_calls",
    .covers = "lib/api/(job|profile|run)|lib/ops/merge",
    .run = Check,
    .generate = GenerateProfileFile,
    .mutate = MutateProfileFile,
    .dictionary = ProfileDictionary(),
});

}  // namespace
}  // namespace profvet::fuzz::api_calls
