// Where a healthy file gets its damage, and the scene its expectations.

#ifndef PROFVET_FUZZ_SCENES_STAGE_H_
#define PROFVET_FUZZ_SCENES_STAGE_H_

#include <optional>
#include <string>
#include <utility>

#include "fuzz/scenes/scene.h"

namespace profvet::fuzz {

// What all kinds of damage start from. Each is a member that returns false if it does not apply.
class Stage {
 public:
  Stage(Random& random, Program program);

  virtual Scene Take();

  bool Nothing() { return true; }

  // Large counts that lead up to each other are believed. One that stands alone is not.
  bool StrayCount();

 protected:
  virtual std::optional<Extent> PlaceOfCounter(size_t /*counter*/) const { return std::nullopt; }

  size_t Count() const { return program_.profile.records.size(); }
  bool Has(uint64_t flag) const { return (program_.profile.flags & flag) != 0; }
  instr::Record& Victim() { return scene_.content.records[pick_]; }
  std::string VictimName() const { return std::string(scene_.content.records[pick_].name.text()); }

  Sign& Expect(const Rule& rule, std::optional<Extent> place, bool names_victim = false) {
    return scene_.signs.emplace_back(Sign{&rule, place, names_victim ? VictimName() : ""});
  }
  Sign& ExpectAt(const Rule& rule, uint64_t offset, bool names_victim = false) {
    return Expect(rule, Extent{offset, 1}, names_victim);
  }
  // Writes the file again after a change to the scene's content.
  void Rewrite();
  // Appends `junk`, or at times text. Junk that could be a profile is a loss of unknown size.
  Sign& AppendJunk(std::string junk, bool like_a_profile, absl::string_view described);

  Random& random_;
  Program program_;
  const size_t pick_;  // The function that is hit, if one is.
  Scene scene_;
  std::string lead_;  // The healthy profile of another module, with which a raw file may start.
};

template <typename Kind, size_t kCount>
std::optional<Scene> Perform(Random& random, instr::Encoding encoding,
                             bool (Kind::* const (&all)[kCount])(), uint64_t damage) {
  const Dialect dialect = GenerateDialect(random, encoding);
  Kind stage(random, Program::Generate(random, dialect, !random.OneIn(3)));
  return (stage.*all[damage % kCount])() ? std::optional(stage.Take()) : std::nullopt;
}

// `damage` chooses the kind. Each is absent if that does not suit the program that it draws.
std::optional<Scene> DamagedRawFile(Random& random, uint64_t damage);
std::optional<Scene> DamagedRawRecord(Random& random, uint64_t damage);
std::optional<Scene> DamagedIndexedFile(Random& random, uint64_t damage);
std::optional<Scene> DamagedTextFile(Random& random, uint64_t damage);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_SCENES_STAGE_H_
