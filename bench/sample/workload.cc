#include "bench/sample/workload.h"

#include <random>

#include "absl/strings/str_cat.h"
#include "sample/io/record_sum.h"

namespace profvet::sample {
namespace {

struct Function {
  Guid guid;
  uint32_t probes;
  std::vector<std::pair<uint32_t, size_t>> calls;  // Probe and callee.
};

struct Path {
  Context context;
  size_t leaf;
};

std::vector<Function> MakeFunctions(size_t count, Names& names, std::mt19937_64& random) {
  std::vector<Function> functions;
  for (size_t i = 0; i < count; ++i) {
    const std::string name =
        absl::StrCat("_ZN6server7Table", 10 + i % 90, "11Visit", 100000 + i, "EPKcm");
    Function& function =
        functions.emplace_back(Function{names.Add(name), 3 + uint32_t(random() % 10)});
    for (uint32_t probe = 2; probe <= function.probes; ++probe) {
      if (random() % 3 != 0) continue;
      const int targets = random() % 8 == 0 ? 3 : 1;
      for (int target = 0; target < targets; ++target) {
        function.calls.emplace_back(probe, random() % count);
      }
    }
  }
  return functions;
}

// Grows a tree of calls from a few entry points, at random leaves.
std::vector<Path> MakePaths(const std::vector<Function>& functions, size_t count,
                            std::mt19937_64& random) {
  std::vector<Path> paths;
  std::vector<Path> frontier;
  frontier.reserve(count);
  for (size_t entry = 0; entry < 16; ++entry) {
    frontier.push_back({{{functions[entry].guid}}, entry});
  }
  while (paths.size() < count && !frontier.empty()) {
    std::swap(frontier[random() % frontier.size()], frontier.back());
    const Path& path = paths.emplace_back(std::move(frontier.back()));
    frontier.pop_back();
    for (const auto& [probe, callee] : functions[path.leaf].calls) {
      Context longer = path.context;
      longer.back().site = {probe};
      longer.push_back({functions[callee].guid});
      frontier.push_back({std::move(longer), callee});
    }
  }
  return paths;
}

}  // namespace

Profile Recording(size_t contexts, uint64_t number) {
  Profile profile{.traits = {.contexts = true, .probes = true}};
  std::mt19937_64 random(contexts);
  const std::vector<Function> functions = MakeFunctions(contexts / 10, profile.names, random);
  std::vector<Path> paths = MakePaths(functions, contexts * 3 / 2, random);
  random.seed(number);
  for (size_t i = 0; i < std::min(contexts, paths.size()); ++i) {
    std::swap(paths[i], paths[i + random() % (paths.size() - i)]);
    const Function& function = functions[paths[i].leaf];
    const uint64_t heat = 1 + (uint64_t{1} << 20) / (1 + random() % 50000);
    Samples samples{.head = 1 + random() % heat, .checksum = function.guid >> 16};
    for (uint32_t probe = 1; probe <= function.probes; ++probe) {
      if (random() % 5 == 0) continue;
      const uint64_t count = 1 + random() % heat;
      samples.lines.push_back({{probe}, count});
      samples.total += count;
      for (const auto& [site, callee] : function.calls) {
        if (site == probe) {
          samples.calls.push_back({{probe}, functions[callee].guid, 1 + random() % count});
        }
      }
    }
    Normalize(samples);
    profile.records.push_back({std::move(paths[i].context), std::move(samples)});
  }
  Conflicts none;
  Settle(profile.records, none);
  return profile;
}

}  // namespace profvet::sample
