#include <gmock/gmock.h>

#include <numeric>

#include "fuzz/harness/random.h"
#include "instr/io/function_order.h"

namespace profvet::instr {
namespace {

TEST(PageFaults, CountEachTraceAnewAndSkipFunctionsThatTheOrderLacks) {
  std::vector<uint64_t> order(33);
  std::iota(order.begin(), order.end(), 0);
  EXPECT_EQ(PageFaultArea(order, {{1, {0, 31, 99, 32, 0}}, {5, {99, 32}}}), 1 + 1 + 2 + 2 + 1U);
  EXPECT_EQ(PageFaultArea({}, {{1, {0}}}), 0U);
  EXPECT_THAT(OrderFunctions({}), testing::IsEmpty());
}

struct StartUp {
  size_t functions;
  size_t feature_size;  // A run uses or skips this many functions together.
  size_t runs;
  bool in_one_order;

  std::vector<Trace> Traces(uint64_t seed) const {
    fuzz::Random random(seed);
    std::vector<uint64_t> features(functions / feature_size);
    std::iota(features.begin(), features.end(), 0);
    std::vector<Trace> traces(runs);
    for (Trace& trace : traces) {
      if (!in_one_order) random.Shuffle(features);
      for (const uint64_t feature : features) {
        if (random.Below(5) <= feature % 4) continue;
        for (uint64_t i = 0; i < feature_size; ++i) {
          if (!random.OneIn(5)) trace.name_refs.push_back(feature * feature_size + i);
        }
      }
    }
    return traces;
  }
};

// The search promises no optimum, so this guards what it is known to reach. Each bound is 0.2%
// above that, for processors that round differently.
TEST(FunctionOrder, CostsNoMoreThanItIsKnownTo) {
  for (const auto& [start_up, bound] :
       std::initializer_list<std::pair<StartUp, uint64_t>>{{{70, 1, 6, false}, 548},
                                                           {{150, 5, 8, true}, 2701},
                                                           {{200, 10, 12, false}, 6426},
                                                           {{330, 1, 6, true}, 7696},
                                                           {{700, 20, 6, false}, 30225},
                                                           {{900, 7, 5, true}, 35695}}) {
    uint64_t area = 0;
    for (uint64_t seed = 0; seed < 2; ++seed) {
      const std::vector<Trace> traces = start_up.Traces(seed);
      area += PageFaultArea(OrderFunctions(traces), traces);
    }
    EXPECT_LE(area, bound) << start_up.functions;
  }
}

}  // namespace
}  // namespace profvet::instr
