// Says what an address is in the terms of a profile: functions, call sites and lines.

#ifndef PROFVET_SAMPLE_PROFGEN_SYMBOLIZER_H_
#define PROFVET_SAMPLE_PROFGEN_SYMBOLIZER_H_

#include <cstdint>
#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sample/io/profile.h"
#include "sample/profgen/profiled_program.h"

namespace profvet::sample::profgen {

// The part of a DWARF discriminator that tells blocks of one line apart.
uint32_t BaseDiscriminator(uint32_t discriminator);
// How many times the source runs for each time that the instruction does, as after unrolling.
uint32_t DuplicationFactor(uint32_t discriminator);

// Only one thread may use it at a time. It remembers its answers, and its first failure.
class Symbolizer {
 public:
  // A function as it stands alone, or one copy of it that was inlined. Number 0 stands for none.
  using ScopeId = uint32_t;
  struct Scope {
    ScopeId caller = 0;
    Location site;  // In the caller, with the whole discriminator.
    Guid function = 0;
  };
  struct Origin {
    ScopeId scope = 0;
    Location at;  // With the whole discriminator.
  };

  // The program must be loaded before the first question.
  explicit Symbolizer(const ProfiledProgram& program) : program_(program), scopes_(1) {}

  const ProfiledProgram& program() const { return program_; }
  Names& names() { return names_; }
  Status status() const { return status_.In(program_.path()); }

  Origin OriginOf(uint64_t address);
  const Scope& scope(ScopeId id) const { return scopes_[id]; }
  // A location as a profile has it.
  Location Base(Location at) const;
  uint64_t Duplicated(uint64_t count, Location at) const;
  // Appends the frames of a scope, outermost first. The last one gets the site `at`.
  void AppendFrames(Origin origin, Context& frames) const;

  // The function that a branch to `address` enters, if it does.
  std::optional<Guid> EnteredAt(uint64_t address);
  // `name` must live as long as the program.
  Guid GuidOfName(absl::string_view name);

 private:
  Origin Find(uint64_t address);

  const ProfiledProgram& program_;
  Names names_;
  Status status_;
  std::vector<Scope> scopes_;
  absl::flat_hash_map<std::tuple<ScopeId, uint64_t, Guid>, ScopeId> scope_ids_;
  absl::flat_hash_map<uint64_t, Origin> origins_;
  absl::flat_hash_map<absl::string_view, Guid> guids_;
  std::vector<program::InlineFrame> frames_;
  // Of the address before, which most often has the same scopes.
  std::vector<std::pair<absl::string_view, ScopeId>> last_scopes_;
};

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_SYMBOLIZER_H_
