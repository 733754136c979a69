// How the merger takes its inputs: known layouts, early inputs, and inputs that fail.

#include <gmock/gmock.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "base/threshold.h"
#include "fuzz/generate/model.h"
#include "fuzz/generate/workload.h"
#include "instr/io/raw_writer.h"
#include "instr/io/read.h"
#include "instr/merge/layout.h"
#include "tests/support/results.h"

namespace profvet::merge {
namespace {

using ::testing::ElementsAre;

const instr::RawFormat kDialects[] = {{7}, {7, 4, std::endian::big}, {8}, {10, 4}, {11}};

// A run of a module that has all that the version can hold, but for uniform counters.
std::string RunOfModule(const instr::RawFormat& raw, uint64_t count, uint64_t hash = 1) {
  instr::Profile run{.records = {{instr::Name("f"), 1, {count, 2}}, {instr::Name("g"), hash, {3}}},
                     .binary_ids = {"12345678"}};
  run.records[0].sites[format::kCallTarget] = {{{instr::Name("g").ref(), count}}};
  if (format::RawHasBitmaps(raw.version)) run.records[1].bitmap = {static_cast<uint8_t>(count)};
  if (format::RawHasVtables(raw.version)) run.vtable_names = {instr::Name("v")};
  return Must(instr::WriteRaw(run, raw));
}

TEST(Layouts, RunsOfOneModuleShareOneWhereverItWasLoaded) {
  for (const instr::RawFormat& raw : kDialects) {
    instr::RawFormat moved = raw;
    moved.load_address = 0xfffedcb8;
    LayoutCache<Layout> cache;
    const auto layout_of = [&](Bytes file) {
      return cache.LayoutOf(Must(instr::RawSegment::Open(file)));
    };
    const auto first = layout_of(RunOfModule(raw, 1));
    const auto rebuilt = layout_of(RunOfModule(raw, 1, 2));
    const auto rebuilt_again = layout_of(RunOfModule(raw, 1, 3));
    EXPECT_TRUE(first != rebuilt && rebuilt != rebuilt_again) << raw.version;
    EXPECT_EQ(layout_of(RunOfModule(moved, 5)), first) << raw.version;
    EXPECT_EQ(layout_of(RunOfModule(moved, 5, 2)), rebuilt) << raw.version;
    EXPECT_EQ(layout_of(RunOfModule(moved, 5, 3)), rebuilt_again) << raw.version;
  }
}

TEST(Layouts, HoldTheirOwnProfileUpToItsRecordsEvenIfItIsCut) {
  const std::string run = RunOfModule({}, 1);
  const size_t end = Must(instr::RawSegment::Open(run)).sections().records.end();
  const std::string file = run + run.substr(0, end + 8);
  const instr::RawSegment cut = Must(instr::RawSegment::Open(file, run.size()));
  LayoutCache<Layout> cache;
  const auto layout = cache.LayoutOf(cut);
  ASSERT_NE(layout, nullptr);
  EXPECT_EQ(layout->front().file(), run.substr(0, end));
  EXPECT_NE(cache.LayoutOf(cut), layout);
}

TEST(Layouts, IncludeADeltaOnlyIfRecordsPointIntoItsSection) {
  using Header = format::RawHeader;
  const auto includes = [](uint64_t Header::* delta, const Header& header) {
    return IsLayoutField({"", 4, delta}, header);
  };
  EXPECT_TRUE(includes(&Header::counters_delta, {.version = 8, .num_records = 1}));
  EXPECT_FALSE(includes(&Header::counters_delta, {.version = 8}));
  EXPECT_TRUE(includes(&Header::bitmap_delta, {.num_records = 1, .num_bitmap_bytes = 1}));
  EXPECT_FALSE(includes(&Header::bitmap_delta, {.num_records = 1}));
  EXPECT_FALSE(includes(&Header::bitmap_delta, {.num_bitmap_bytes = 1}));
  EXPECT_TRUE(includes(&Header::uniform_delta, {.num_records = 1, .num_uniform_counters = 1}));
  EXPECT_FALSE(includes(&Header::uniform_delta, {.num_records = 1}));
}

TEST(Kernels, EndWithThoseThatEveryProcessorRuns) {
  EXPECT_EQ(std::string(AvailableKernels().back().name), "baseline");
}

TEST(Layouts, AFileThatDiffersFromAKnownOneInAnyByteIsReadForWhatItIs) {
  for (const instr::RawFormat& raw : kDialects) {
    const std::string known = RunOfModule(raw, 1);
    for (size_t at = 0; at < known.size(); ++at) {
      fuzz::Workload workload = {{known}, {known}};
      workload[1].file[at] ^= 8;
      const Merged merged = Merge(fuzz::InputsOf(workload), {.keep_huge_counters = true});
      if (!instr::ReadProfile(workload[1].file).ok()) workload.pop_back();
      ASSERT_TRUE(instr::SameContent(merged.profile, fuzz::PlainMerge(fuzz::Decode(workload))))
          << raw.version << " " << at;
    }
  }
}

TEST(Layouts, AFileMayHoldMoreThanTheMergerRemembers) {
  const absl::Cleanup restore = [] { threshold_cap = SIZE_MAX; };
  for (threshold_cap = 1; threshold_cap <= 3; ++threshold_cap) {
    fuzz::Workload workload = {{RunOfModule({}, 9)}, {""}, {RunOfModule({}, 4, 2)}};
    for (uint64_t hash = 0; hash < 9; ++hash) {
      workload[1].file += RunOfModule({}, 1, hash);
      EXPECT_EQ(fuzz::Dump(Merge(fuzz::InputsOf(workload)).profile),
                fuzz::Dump(fuzz::PlainMerge(fuzz::Decode(workload))));
    }
  }
}

TEST(EarlyInputs, CountOnceEachWhetherOrNotTheirLayoutWasProved) {
  const std::string a = RunOfModule({}, 1);
  const std::string b = RunOfModule({}, 2, 7);
  const Layout of_a(Must(instr::RawSegment::Open(a)));
  const Layout of_b(Must(instr::RawSegment::Open(b)));
  const std::string cut = b.substr(0, 200);
  fuzz::Workload workload = {{a}, {a, 2}, {b}, {a}, {a}, {cut}, {b}, {a}};
  const Layout* proved[] = {&of_a, &of_a, &of_b, nullptr, &of_a, &of_b, &of_b};
  const std::vector<Input> inputs = fuzz::InputsOf(workload);
  const Options options;
  Summation summation(inputs.size(), options);
  for (size_t i = 0; i < std::size(proved); ++i) {
    summation.AddEarly(i, inputs[i], 0, proved[i]);
    EXPECT_TRUE(summation.Has(i) && !summation.Has(i + 1));
  }
  Merged merged = std::move(summation).Finish(inputs);
  merged.profile.records = instr::Unflatten(merged.flat);
  workload.erase(workload.begin() + 5);
  EXPECT_EQ(fuzz::Dump(merged.profile), fuzz::Dump(fuzz::PlainMerge(fuzz::Decode(workload))));
}

TEST(Shortage, StopsTheMergeAndBlamesNoInput) {
  int calls = 0;
  const Input failing{.path = "b", .decode = [&]() -> Result<SharedProfiles> {
                        return Finding(kOutOfResources, absl::StrCat("call ", ++calls));
                      }};
  const Merged merged = Merge({{.content = "f\n1\n1\n1\n"}, failing, failing});
  EXPECT_EQ(Complaint(merged.status), "call 1 [out-of-resources]");
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(merged.profile.records.empty() && merged.inputs.empty() && merged.findings.empty());
}

TEST(Overflow, AnInputThatIsInvalidOrHasChangedSinceIsNotAmongTheShares) {
  const std::string huge = "f\n1\n1\n18446744073709551000\n";
  const Input decoded = InputOf("a", Must(instr::ReadProfile(huge)));
  const auto working_on_call = [&](int good) {
    return Input{.path = "b", .decode = [&, good, calls = 0]() mutable -> Result<SharedProfiles> {
                   if (++calls == good) return decoded.decode();
                   return Finding(kIoError, "gone");
                 }};
  };
  const Merged merged = Merge({working_on_call(1), working_on_call(2), decoded});
  EXPECT_THAT(merged.findings.list(),
              ElementsAre(testing::Field(
                  &Finding::message,
                  "counter 0 overflows; the largest shares are 18446744073709551000 from a")));
}

}  // namespace
}  // namespace profvet::merge
