#include "fuzz/scenes/scene.h"

#include <numeric>

#include "fuzz/scenes/stage.h"

namespace profvet::fuzz {

double SumOfCounts(const instr::Record& record) {
  return std::accumulate(record.counters.begin(), record.counters.end(), 0.0);
}

Scene GenerateScene(Random& random, uint64_t damage) {
  for (int attempt = 1;; ++attempt) {
    const uint64_t choice = attempt < 16 ? damage : 0;
    const uint64_t kind = choice % 12;
    std::optional<Scene> scene = kind < 5    ? DamagedRawFile(random, choice / 12)
                                 : kind < 9  ? DamagedRawRecord(random, choice / 12)
                                 : kind < 11 ? DamagedIndexedFile(random, choice / 12)
                                             : DamagedTextFile(random, choice / 12);
    if (scene) return *std::move(scene);
  }
}

}  // namespace profvet::fuzz
