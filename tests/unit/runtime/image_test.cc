// Which profiles the runtime takes for its own module's, and what it says of the others.

#include "runtime/core/image.h"

#include <gtest/gtest.h>

#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/packed.h"
#include "fuzz/runtime/made_module.h"
#include "runtime/core/buffer.h"
#include "runtime/core/value_blocks.h"

namespace profvet::fuzz {
namespace {

const ModuleShape kEveryPart{
    .functions = {{.bitmap_bytes = 1}, {.counters = 2, .bitmap_bytes = 2, .sites = {2, 0, 1}}},
    .vtables = 2,
    .build_id = "12345678"};

std::string Verdict(const runtime::Module& module, Bytes bytes, runtime::Leniency leniency = {}) {
  runtime::Image image;
  const char* problem =
      CheckImage(module, std::vector(bytes.begin(), bytes.end()), leniency, image);
  return problem == nullptr ? "ok" : problem;
}

TEST(OwnProfile, EveryByteThatIdentifiesTheModuleIsComparedAndNoOther) {
  const MadeModule made(kEveryPart, 0, 24);
  const runtime::Image image = PlanImage(made.module(), 0);
  const format::RawRecordFields& fields = made.module().fields;
  const uint64_t record = image.records + fields.stride;
  const uint64_t vtable = image.vtables + runtime::kVtableStride;
  const char* functions = "its functions are not this program's";
  const char* names = "its names are not this program's";
  const char* values = "its value data is damaged or missing";
  const std::tuple<uint64_t, uint64_t, const char*> parts[] = {
      {image.binary_ids, 8, "its build IDs are damaged"},
      {image.binary_ids + 8, 8, "ok"},
      {record, 16, functions},
      {record + fields.counter_ptr, 8, functions},
      {record + fields.bitmap_ptr, 8, functions},
      {record + fields.function_ptr, 16, "ok"},
      {record + fields.num_counters, 4, functions},
      {record + fields.num_value_sites, 6, functions},
      {record + fields.num_bitmap_bytes, 4, functions},
      {image.counters, image.names - image.counters, "ok"},
      {image.names, made.module().names.size(), names},
      {vtable, 8, functions},
      {vtable + 8, 8, "ok"},
      {vtable + 16, 4, functions},
      {vtable + 20, 4, "ok"},
      {image.vtable_names, made.module().vtable_names.size(), names},
      {image.values, 18, values},  // Up to the lengths of the two call sites.
      {image.values + 18, 6, "ok"},
      {image.values + 24, 9, values},
  };
  for (const auto& [start, size, verdict] : parts) {
    for (uint64_t at = start; at < start + size; ++at) {
      std::string bytes = made.Write();
      bytes[at] ^= 1;
      EXPECT_EQ(Verdict(made.module(), bytes), verdict) << at;
    }
  }
}

TEST(OwnProfile, MayEndEarlyOnlyWhereValueDataIsOptional) {
  const MadeModule made(kEveryPart, 0, 24);
  const std::string whole = made.Write();
  const uint64_t values = PlanImage(made.module(), 0).values;
  for (size_t size = 0; size < whole.size(); ++size) {
    const char* why = size < values ? "it is cut short" : "its value data is damaged or missing";
    EXPECT_EQ(Verdict(made.module(), whole.substr(0, size)), why) << size;
    EXPECT_EQ(Verdict(made.module(), whole.substr(0, size), {.values_optional = true}),
              size == values ? "ok" : why);
  }
}

TEST(OwnProfile, MayHaveAnyBuildIdsThatAreWhole) {
  const MadeModule made({.functions = {{}}}, 0, 24);
  const auto id = [](uint64_t size, size_t bytes) {
    return Packed(size) + std::string(bytes, 'x');
  };
  const std::pair<std::string, bool> cases[] = {
      {"", true},         {id(1, 8), true},           {id(8, 8) + id(20, 24), true},
      {id(0, 0), false},  {id(1, 0), false},          {id(9, 8), false},
      {id(1, 1), false},  {id(8, 9), false},          {id(8, 8) + id(0, 0), false},
      {id(9, 15), false}, {id(UINT64_MAX, 0), false}, {id(UINT64_MAX - 7, 8), false}};
  for (const auto& [ids, whole] : cases) {
    runtime::Module other = made.module();
    other.binary_ids = ids;
    std::string bytes(PlanImage(other, 0).end, '\0');
    WriteWithoutValues(other, bytes.data());
    EXPECT_EQ(Verdict(made.module(), bytes), whole ? "ok" : "its build IDs are damaged")
        << testing::PrintToString(ids);
  }
}

TEST(OwnRecords, DoNotFitIfOneNearEitherEndLeavesItsSections) {
  const ModuleShape shape{.functions = std::vector<FunctionShape>(40, {.bitmap_bytes = 1})};
  for (const uint32_t index : {0, 1, 15, 24, 38, 39}) {
    const MadeModule made(shape, 0, 24);
    const runtime::Module& module = made.module();
    for (const uint32_t field : {module.fields.num_counters, module.fields.num_bitmap_bytes}) {
      const auto fits_with = [&](uint32_t size) {
        runtime::Store(module.record(index) + field, size);
        return RecordsFitVersion(module);
      };
      EXPECT_EQ(fits_with(0), field == module.fields.num_bitmap_bytes) << index;
      EXPECT_FALSE(fits_with(41 - index)) << index;
      EXPECT_TRUE(fits_with(40 - index)) << index;
    }
  }
}

TEST(Remains, AreAWholeEmptyHeaderItsPaddingAndZeros) {
  const MadeModule made(kEveryPart, 0, 24);
  const auto are_remains = [&](const std::string& bytes, uint64_t lost = 0) {
    const MemoryFile file(bytes);
    return ClearRemains({file.descriptor(), bytes.size() + lost}, made.module(), {.refusal = ""})
        .ok();
  };
  std::string empty(runtime::kLargestHeader, '\0');
  empty.resize(runtime::EncodeHeader({.magic = format::kRawMagic64, .version = 10}, empty.data()));
  EXPECT_TRUE(are_remains(empty));
  EXPECT_FALSE(are_remains(empty.substr(0, empty.size() - 1)));
  EXPECT_FALSE(are_remains(empty, 1));
  for (const size_t zeros : {0, 1, 4095, 4096, 4097}) {
    EXPECT_TRUE(are_remains(empty + std::string(zeros, '\0'))) << zeros;
    EXPECT_FALSE(are_remains(empty + std::string(zeros, '\0') + "x")) << zeros;
  }
}

TEST(AddressMap, FollowsFunctionsAndTheInsideOfVtablesToAnotherRun) {
  const ModuleShape shape{.functions = std::vector<FunctionShape>(40), .vtables = 2};
  const MadeModule from(shape, 5, 24);
  const MadeModule to(shape, 0, 24);
  const runtime::Module& module = from.module();
  const auto call = [](const MadeModule& run, int target) { return run.AddressOf(0, target); };
  // The linker has folded functions 10 to 39 into one, and function 2 has no address.
  for (int index = 10; index < 40; ++index) {
    runtime::Store(module.record(index) + module.fields.function_ptr, call(from, 10));
  }
  runtime::Store<uint64_t>(module.record(2) + module.fields.function_ptr, 0);
  runtime::Store<uint64_t>(to.module().record(3) + module.fields.function_ptr, 0);
  const runtime::AddressMap map(module, {module.records.data(), module.vtables.data()},
                                {to.module().records.data(), to.module().vtables.data()});
  const uint64_t vtable = from.AddressOf(2, 1) - 16;  // It has 32 bytes, and is the lower one.
  const uint64_t moved = to.AddressOf(2, 1) - 16;
  const std::tuple<uint32_t, uint64_t, uint64_t> cases[] = {{0, call(from, 0), call(to, 0)},
                                                            {0, call(from, 10), call(to, 10)},
                                                            {0, call(from, 0) + 1, 0},
                                                            {0, call(from, 3), 0},
                                                            {0, 0, 0},
                                                            {0, vtable, 0},
                                                            {1, vtable, vtable},
                                                            {2, vtable - 1, 0},
                                                            {2, vtable, moved},
                                                            {2, vtable + 31, moved + 31},
                                                            {2, vtable + 32, moved - 32},
                                                            {2, vtable + 64, 0},
                                                            {2, call(from, 0), 0}};
  for (const auto& [kind, address, expected] : cases) {
    EXPECT_EQ(map.Translate(kind, address), expected) << kind << " " << address;
  }
}

TEST(ValueBlock, WithoutValuesHasAHeaderAndPaddedLengths) {
  for (const auto& [sites, size] : {std::pair<uint16_t, uint64_t>{1, 40}, {8, 40}, {9, 48}}) {
    const MadeModule made({.functions = {{}, {.sites = {sites, 0, 1}}}}, 0, 24);
    EXPECT_EQ(CountSites(made.module()).empty_size, size);
    EXPECT_EQ(CountSites(made.module()).sites, sites + 1);
    EXPECT_EQ(made.Write().size(), PlanImage(made.module(), size).end);
  }
}

TEST(ValueBlock, KeepsItsSlackAndHasZerosThereAndInItsPadding) {
  const MadeModule made({.functions = {{.sites = {0, 1, 0}}}}, 0, 24);
  const auto block = [](uint32_t size, uint64_t count) {
    std::string bytes = Packed(size, 1U, 1U, 1U, uint64_t{1}, uint64_t{7}, count);
    bytes.resize(size);
    return bytes;
  };
  std::string out(96, 'x');
  EXPECT_EQ(MergeValueData(made.module(), block(56, 2), block(40, 3), nullptr, 9, out.data()), 56);
  EXPECT_EQ(out, block(56, 5) + std::string(40, 'x'));
}

}  // namespace
}  // namespace profvet::fuzz
