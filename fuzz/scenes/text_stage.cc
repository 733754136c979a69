// The kinds of damage to a text profile.

#include <algorithm>

#include "base/rules.h"
#include "fuzz/scenes/stage.h"

namespace profvet::fuzz {
namespace {

class TextStage final : public Stage {
 public:
  using Stage::Stage;

  bool BadHash() {
    const size_t name = ("\n" + scene_.file).find("\n" + VictimName() + "\n");
    const size_t hash = scene_.file.find(":\n", name + VictimName().size()) + 2;
    scene_.file[hash] = '?';
    ExpectAt(kBadText, 1 + std::count(scene_.file.data(), &scene_.file[hash], '\n'), true);
    scene_.lost = {pick_};
    scene_.details = {"records that do not parse are left out"};
    scene_.counts_unknown = scene_.records_unknown = true;
    // The first function shares its paragraph with the flags or the traces.
    return !Has(format::kTemporal);
  }
};

}  // namespace

std::optional<Scene> DamagedTextFile(Random& random, uint64_t damage) {
  static constexpr bool (TextStage::* kText[])() = {&TextStage::BadHash, &TextStage::StrayCount};
  return Perform(random, instr::Encoding::kText, kText, damage);
}

}  // namespace profvet::fuzz
