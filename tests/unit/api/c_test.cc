#include "profvet/c.h"

#include <filesystem>
#include <map>
#include <memory>
#include <thread>

#include "instr/io/read.h"
#include "profvet/profvet.h"
#include "tests/unit/check/specimen.h"

namespace profvet::c_api {
namespace {

using check::Raw;
using check::Specimen;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using Options = std::vector<std::pair<std::string, std::string>>;
using Job = std::shared_ptr<profvet_job>;
using Outcome = std::shared_ptr<profvet_result>;
using Built = std::shared_ptr<profvet_profile>;

// The inputs are named "0", "1" and so on.
Job JobOf(const std::vector<std::string>& files, const Options& options = {}) {
  Job job(profvet_job_new(), profvet_job_free);
  for (size_t i = 0; i < files.size(); ++i) {
    profvet_job_add_bytes(job.get(), std::to_string(i).c_str(), files[i].data(), files[i].size(),
                          1);
  }
  for (const auto& [name, value] : options) profvet_job_set(job.get(), name.c_str(), value.c_str());
  return job;
}

Outcome Do(profvet_result* (*run)(const profvet_job*), const Job& job) {
  return {run(job.get()), profvet_result_free};
}

std::vector<std::string> RulesOf(const Outcome& result) {
  std::vector<std::string> rules;
  while (const profvet_finding* it = profvet_result_finding(result.get(), rules.size())) {
    rules.emplace_back(it->rule);
  }
  return rules;
}

std::string BytesOf(const Outcome& result) {
  size_t size = 0;
  const void* bytes = profvet_result_bytes(result.get(), &size);
  return size == 0 ? "" : std::string(static_cast<const char*>(bytes), size);
}

std::map<std::string, std::vector<uint64_t>> CountersOf(const Outcome& result) {
  const profvet_profile* profile = profvet_result_profile(result.get());
  std::map<std::string, std::vector<uint64_t>> all;
  for (size_t i = 0, size = 0; i < profvet_profile_functions(profile); ++i) {
    const char* start = profvet_function_name(profile, i, &size);
    const std::string name(start, size);
    const uint64_t* counters = profvet_function_counters(profile, i, &size);
    all[name].assign(counters, counters + size);
  }
  return all;
}

std::string CutInTheNames() {
  const std::string whole = Raw(Specimen());
  return whole.substr(0, check::SectionsOf(whole).names.offset + 1);
}

TEST(CInterfaceTest, ReadsAFileAsItIsStored) {
  const Outcome read = Do(profvet_read, JobOf({Raw(Specimen(), {.version = 9})}));
  ASSERT_TRUE(profvet_result_ok(read.get()));
  const profvet_profile* profile = profvet_result_profile(read.get());
  EXPECT_EQ(profvet_profile_encoding(profile), PROFVET_RAW);
  EXPECT_EQ(profvet_profile_version(profile), 9);
  EXPECT_EQ(profvet_function_hash(profile, 1), 0x22);
  EXPECT_THAT(CountersOf(read)["main"], ElementsAre(1, 9));
  size_t size = 0;
  const void* id = profvet_profile_build_id(profile, 0, &size);
  EXPECT_EQ(Bytes(static_cast<const char*>(id), size), "0123456789abcdefghij");
  EXPECT_EQ(BytesOf(read), "");
}

TEST(CInterfaceTest, MergesPathsMemoryAndProfilesWithTheirWeights) {
  const Workspace space;
  const std::string file = Raw(Specimen());
  const Job job = JobOf({}, {{"llvm-version", "18"}, {"output", space.Write("out", "old")}});
  EXPECT_TRUE(profvet_job_add_path(job.get(), space.Write("in", file).c_str(), 1));
  EXPECT_TRUE(profvet_job_add_bytes(job.get(), "memory", file.data(), file.size(), 10));
  EXPECT_TRUE(profvet_job_add_profile(
      job.get(), "decoded", profvet_result_profile(Do(profvet_read, JobOf({file})).get()), 100));
  const Outcome merged = Do(profvet_merge, job);
  EXPECT_THAT(CountersOf(merged)["main"], ElementsAre(111, 999));
  EXPECT_EQ(profvet_result_loss(merged.get()), 0);
  EXPECT_EQ(Must(instr::ReadProfile(BytesOf(merged))).origin.version, 11);
  EXPECT_EQ(space.Read("out"), BytesOf(merged));
}

TEST(CInterfaceTest, ABuiltProfileReadsBackWithItsSitesAndBitmap) {
  const Built built(profvet_profile_new(PROFVET_IR_LEVEL), profvet_profile_free);
  const uint64_t counters[] = {8, 3};
  const uint8_t bitmap[] = {0x81};
  const profvet_value targets[] = {{profvet_name_hash("f", 1), 5}, {0, 3}};
  profvet_profile_add_function(built.get(), "f", 1, 7, counters, 2);
  profvet_profile_set_bitmap(built.get(), bitmap, 1);
  profvet_profile_add_site(built.get(), PROFVET_CALL_TARGETS, nullptr, 0);
  profvet_profile_add_site(built.get(), PROFVET_CALL_TARGETS, targets, 2);
  const Job job = JobOf({});
  ASSERT_TRUE(profvet_job_add_profile(job.get(), "built", built.get(), 2));

  const Outcome read = Do(profvet_read, JobOf({BytesOf(Do(profvet_merge, job))}));
  const profvet_profile* profile = profvet_result_profile(read.get());
  ASSERT_EQ(profvet_profile_functions(profile), 1);
  EXPECT_EQ(profvet_profile_flags(profile), PROFVET_IR_LEVEL);
  EXPECT_THAT(CountersOf(read)["f"], ElementsAre(16, 6));
  size_t size = 9;
  EXPECT_EQ(*profvet_function_bitmap(profile, 0, &size), 0x81);
  EXPECT_NE(profvet_function_site(profile, 0, PROFVET_CALL_TARGETS, 0, &size), nullptr);
  EXPECT_EQ(size, 0);
  const profvet_value* values = profvet_function_site(profile, 0, PROFVET_CALL_TARGETS, 1, &size);
  ASSERT_EQ(size, 2);
  EXPECT_EQ(values[0].value, instr::Name("f").ref());
  EXPECT_EQ(values[0].count, 10);
  EXPECT_EQ(profvet_function_site(profile, 0, PROFVET_CALL_TARGETS, 2, &size), nullptr);
  EXPECT_EQ(profvet_function_site(profile, 0, 3, 0, &size), nullptr);
}

TEST(CInterfaceTest, AFindingIsWhole) {
  const std::string cut = CutInTheNames();
  for (const auto run : {profvet_read, profvet_merge, profvet_check}) {
    const Outcome result = Do(run, JobOf({cut}));
    EXPECT_FALSE(profvet_result_ok(result.get()));
    EXPECT_EQ(profvet_result_profile(result.get()), nullptr);
    const profvet_finding& finding = *profvet_result_finding(result.get(), 0);
    EXPECT_STREQ(finding.rule, "truncated");
    EXPECT_STREQ(finding.file, "0");
    EXPECT_THAT(finding.cause, HasSubstr("killed"));
    EXPECT_THAT(finding.remedy, HasSubstr("salvage"));
    EXPECT_EQ(finding.severity, PROFVET_ERROR);
    EXPECT_EQ(finding.offset, cut.size());
    EXPECT_EQ(finding.line, -1);
  }
  EXPECT_EQ(profvet_result_finding(Do(profvet_read, JobOf({"f\n1\nx\n"})).get(), 0)->line, 3);
}

TEST(CInterfaceTest, OptionsDecideWhatBecomesOfADamagedInput) {
  const std::vector<std::string> files = {Raw(Specimen()), CutInTheNames()};
  const Outcome skipped = Do(profvet_merge, JobOf(files, {{"failure-mode", "all"}}));
  EXPECT_THAT(CountersOf(skipped)["main"], ElementsAre(1, 9));
  EXPECT_LT(profvet_result_loss(skipped.get()), 0);

  const Options salvage = {{"salvage", "true"}, {"max-loss", "0"}};
  const Outcome salvaged = Do(profvet_merge, JobOf(files, salvage));
  EXPECT_THAT(CountersOf(salvaged)["main"], ElementsAre(2, 18));
  EXPECT_EQ(profvet_result_loss(salvaged.get()), 0);
  EXPECT_THAT(RulesOf(Do(profvet_merge, JobOf({files[0], ""}, salvage))),
              Contains("too-much-loss"));
}

TEST(CInterfaceTest, OptionsShapeTheOutput) {
  const Job job = JobOf({Raw(Specimen())}, {{"text", "true"}, {"function", "^main$"}});
  EXPECT_THAT(BytesOf(Do(profvet_merge, job)), ::testing::StartsWith("main\n"));
  const Outcome sparse = Do(profvet_merge, JobOf({Raw(Specimen(0))}, {{"sparse", "true"}}));
  EXPECT_TRUE(profvet_result_ok(sparse.get()));
  EXPECT_THAT(CountersOf(sparse), IsEmpty());
}

TEST(CInterfaceTest, FiltersAndVtableNamesFollowTheirOptions) {
  EXPECT_THAT(CountersOf(Do(profvet_merge, JobOf({Raw(Specimen())}, {{"no-function", "^[_a]"}}))),
              ElementsAre(::testing::Key("main")));
  instr::Profile profile = Specimen();
  profile.vtable_names = {instr::Name("_ZTV1A")};
  const Job job = JobOf({Raw(profile)}, {{"num-threads", "1024"}});
  EXPECT_THAT(Must(instr::ReadProfile(BytesOf(Do(profvet_merge, job)))).vtable_names, IsEmpty());
  profvet_job_set(job.get(), "keep-vtable-symbols", "true");
  EXPECT_EQ(Must(instr::ReadProfile(BytesOf(Do(profvet_merge, job)))).vtable_names.size(), 1);
}

TEST(CInterfaceTest, OnlyTheFailureModeWarnKeepsAHugeCounter) {
  instr::Profile huge = Specimen();
  huge.records[0].counters[0] = uint64_t{1} << 57;
  const auto first_counter = [&](const char* mode) {
    const Job job = JobOf({Raw(Specimen()), Raw(huge)}, {{"failure-mode", mode}});
    return CountersOf(Do(profvet_merge, job))["main"].at(0);
  };
  EXPECT_EQ(first_counter("all"), 1);
  EXPECT_EQ(first_counter("warn"), (uint64_t{1} << 57) + 1);
}

TEST(CInterfaceTest, LossIsAPercentageIfItWasMeasured) {
  const std::string whole = Raw(Specimen());
  const auto loss = [](const std::vector<std::string>& files, const Options& options) {
    return profvet_result_loss(Do(profvet_merge, JobOf(files, options)).get());
  };
  EXPECT_EQ(loss({whole, CutInTheNames()}, {{"strict", "true"}, {"failure-mode", "all"}}), 50);
  EXPECT_LT(loss({whole, ""}, {}), 0);
  EXPECT_LT(loss({whole, "", CutInTheNames()}, {{"failure-mode", "all"}}), 0);
  EXPECT_LT(loss({whole, ""}, {{"salvage", "true"}}), 0);
  EXPECT_LT(profvet_result_loss(Do(profvet_check, JobOf({whole})).get()), 0);
  for (const std::string unknown : {"fail", "estimate"}) {
    const Job job =
        JobOf({whole, ""}, {{"salvage", "true"}, {"max-loss", "50"}, {"unknown-loss", unknown}});
    EXPECT_EQ(profvet_result_ok(Do(profvet_merge, job).get()), unknown == "estimate");
  }
}

TEST(CInterfaceTest, ASiblingLendsNamesButNoCounts) {
  const Workspace space;
  const Job job = JobOf({CutInTheNames()}, {{"salvage", "true"}});
  EXPECT_THAT(CountersOf(Do(profvet_merge, job))["main"], IsEmpty());
  profvet_job_set(job.get(), "sibling", space.Write("sibling", Raw(Specimen(7))).c_str());
  EXPECT_THAT(CountersOf(Do(profvet_merge, job))["main"], ElementsAre(1, 9));
}

TEST(CInterfaceTest, AMissingBinaryOrOutputFolderFailsTheRun) {
  const Workspace space;
  const std::string absent = space.Path("absent/file");
  for (const auto& [run, option] : {std::pair(&profvet_check, "binary"),
                                    {&profvet_merge, "binary"},
                                    {&profvet_merge, "output"}}) {
    const Outcome result =
        Do(run, JobOf({Raw(Specimen())}, {{"salvage", "true"}, {option, absent}}));
    EXPECT_FALSE(profvet_result_ok(result.get()));
    EXPECT_THAT(RulesOf(result), ElementsAre("io-error")) << option;
    EXPECT_EQ(BytesOf(result), "");
  }
}

TEST(CInterfaceTest, ACheckFoldsLikeFindingsUnlessAllAreWanted) {
  const std::vector<std::string> files(13, "");
  const Outcome folded = Do(profvet_check, JobOf(files));
  ASSERT_EQ(RulesOf(folded).size(), 11);
  EXPECT_EQ(profvet_result_finding(folded.get(), 10)->count, 3);
  EXPECT_EQ(RulesOf(Do(profvet_check, JobOf(files, {{"all", "true"}}))).size(), 13);
}

TEST(CInterfaceTest, ABadOptionFailsTheRunAndLeavesTheOutput) {
  const Workspace space;
  for (const auto& bad : Options{{"colour", "true"},
                                 {"sparse", "yes"},
                                 {"max-loss", "nan"},
                                 {"max-loss", "1"},
                                 {"llvm-version", "8"},
                                 {"num-threads", "-1"},
                                 {"function", "("}}) {
    const Job job = JobOf({Raw(Specimen())}, {{"output", space.Write("out", "old")}, bad});
    EXPECT_THAT(RulesOf(Do(profvet_merge, job)), ElementsAre("usage")) << bad.first;
    EXPECT_EQ(space.Read("out"), "old");
  }
}

TEST(CInterfaceTest, AnUnknownOptionAndADecodedInputHaveTheirOwnRemedies) {
  const Outcome unknown = Do(profvet_merge, JobOf({}, {{"colour", "true"}}));
  EXPECT_THAT(profvet_result_finding(unknown.get(), 0)->remedy, HasSubstr("profvet/c.h"));
  const Job job = JobOf({});
  profvet_job_add_profile(job.get(), "built",
                          Built(profvet_profile_new(0), profvet_profile_free).get(), 1);
  const Outcome refused = Do(profvet_check, job);
  EXPECT_THAT(profvet_result_finding(refused.get(), 0)->remedy, HasSubstr("Merge the profile"));
}

TEST(CInterfaceTest, AMistakeInBuildingReachesTheResult) {
  const uint64_t one = 1;
  const std::function<int(profvet_profile*)> mistakes[] = {
      [&](auto* it) { return profvet_profile_add_function(it, "f", 1, 0, &one, 0); },
      [&](auto* it) { return profvet_profile_add_function(it, nullptr, 1, 0, &one, 1); },
      [](auto* it) { return profvet_profile_set_bitmap(it, nullptr, 0); },
      [](auto* it) { return profvet_profile_add_site(it, -1, nullptr, 0); },
      [](auto* it) { return profvet_profile_add_build_id(it, "", 0); }};
  for (const auto& mistake : mistakes) {
    const Built built(profvet_profile_new(0), profvet_profile_free);
    EXPECT_FALSE(mistake(built.get()));
    EXPECT_FALSE(profvet_profile_add_function(built.get(), "f", 1, 0, &one, 1));
    const Job job = JobOf({});
    EXPECT_FALSE(profvet_job_add_profile(job.get(), "built", built.get(), 1));
    EXPECT_THAT(RulesOf(Do(profvet_merge, job)), ElementsAre("usage"));
  }
}

TEST(CInterfaceTest, NoExceptionEscapes) {
  const Job job = JobOf({});
  // No string can be this long, so the copy throws before it reads.
  EXPECT_FALSE(profvet_job_add_bytes(job.get(), "huge", "", PTRDIFF_MAX, 1));
  const Outcome result = Do(profvet_merge, job);
  EXPECT_FALSE(profvet_result_ok(result.get()));
  EXPECT_THAT(RulesOf(result), ElementsAre("out-of-resources"));
  EXPECT_EQ(profvet_result_finding(result.get(), 0)->line, -1);

  const Built built(profvet_profile_new(0), profvet_profile_free);
  EXPECT_FALSE(profvet_profile_add_build_id(built.get(), "", PTRDIFF_MAX));
  const Job other = JobOf({});
  EXPECT_FALSE(profvet_job_add_profile(other.get(), "built", built.get(), 1));
  EXPECT_THAT(RulesOf(Do(profvet_merge, other)), ElementsAre("out-of-resources"));
}

TEST(CInterfaceTest, NullHandlesAreHarmless) {
  EXPECT_FALSE(profvet_job_add_path(nullptr, "path", 1));
  EXPECT_THAT(RulesOf(Do(profvet_check, nullptr)), ElementsAre("out-of-resources"));
  EXPECT_THAT(RulesOf(nullptr), IsEmpty());
  EXPECT_THAT(CountersOf(nullptr), IsEmpty());
  EXPECT_EQ(profvet_function_counters(nullptr, 0, nullptr), nullptr);
  profvet_result_free(nullptr);
}

TEST(CInterfaceTest, ThreadsShareAJob) {
  const Job job = JobOf({Raw(Specimen()), CutInTheNames()}, {{"salvage", "true"}});
  std::string theirs;
  std::thread other([&] { theirs = BytesOf(Do(profvet_merge, job)); });
  const std::string ours = BytesOf(Do(profvet_merge, job));
  other.join();
  EXPECT_NE(ours, "");
  EXPECT_EQ(ours, theirs);
}

TEST(CppInterfaceTest, ReadsMergesAndChecks) {
  const Workspace space;
  const std::vector<std::string> paths = {space.Write("whole", Raw(Specimen())),
                                          space.Write("cut", CutInTheNames())};
  const std::string output = space.Write("out", "old");
  const api::Outcome refused = api::Merge(paths, output);
  EXPECT_FALSE(refused.ok);
  EXPECT_EQ(refused.findings.at(0).offset, CutInTheNames().size());
  EXPECT_EQ(space.Read("out"), "old");
  EXPECT_FALSE(api::Check(paths).ok);
  EXPECT_TRUE(api::Merge(paths, output, {.salvage = true, .max_loss = 0.5}).ok);
  EXPECT_TRUE(api::Check({output}).ok);
  uint64_t total = 0;
  for (const api::Function& function : api::Read(output).functions) {
    for (const uint64_t count : function.counters) total += count;
  }
  EXPECT_EQ(total, 200);
}

TEST(CppInterfaceTest, WhatAFolderHidesIsReportedAndFailsACheck) {
  const Workspace space;
  space.Write("in/whole", Raw(Specimen()));
  std::filesystem::create_symlink("nowhere", space.Path("in/dangling"));
  const auto said = [](const api::Outcome& outcome) {
    std::string text = outcome.ok ? "ok" : "failed";
    for (const api::Finding& it : outcome.findings) {
      text += (it.severity == api::Severity::kError ? ", error " : ", warning ") + it.rule;
    }
    return text;
  };
  EXPECT_EQ(said(api::Check({space.Path("in")})), "ok, warning skipped-entry");
  // No name is this long, so not even root can tell what the link leads to.
  std::filesystem::create_symlink(std::string(300, 'x'), space.Path("in/opaque"));
  EXPECT_EQ(said(api::Check({space.Path("in")})),
            "failed, warning skipped-entry, error unreadable-folder");
  EXPECT_EQ(said(api::Merge({space.Path("in")}, space.Path("out"))),
            "ok, warning skipped-entry, warning unreadable-folder");
}

TEST(CppInterfaceTest, OptionsOutOfRangeAreClampedAndTheDefaultsKeepAll) {
  const Workspace space;
  const std::vector<std::string> idle = {space.Write("idle", Raw(Specimen(0)))};
  const std::string output = space.Path("out");
  EXPECT_TRUE(api::Merge(idle, output, {.salvage = true, .max_loss = -1, .threads = 5000}).ok);
  EXPECT_EQ(api::Read(output).functions.size(), 3);
  EXPECT_TRUE(api::Merge(idle, output, {.max_loss = 1}).ok);
  EXPECT_TRUE(api::Merge({idle[0], space.Write("empty", "")}, output, {.salvage = true}).ok);
}

}  // namespace
}  // namespace profvet::c_api
