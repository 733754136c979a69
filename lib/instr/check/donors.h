// Intact layouts, from sibling files and from binaries, and the vote among them.

#ifndef PROFVET_INSTR_CHECK_DONORS_H_
#define PROFVET_INSTR_CHECK_DONORS_H_

#include <map>

#include "instr/check/raw_parts.h"

namespace profvet::check {

struct Donor {
  std::shared_ptr<const RawLayout> layout;
  std::string source;  // The first file that has it, or the binary.
  uint64_t votes = 0;  // How many profiles have it.
  bool from_binary = false;

  // "a.profraw and 3 other files"
  std::string Witnesses() const;
};

// A donor that a profile should equal.
struct DonorMatch {
  const Donor* donor = nullptr;
  bool same_build = false;  // By build ID. If not, a difference may be no damage.
  bool decisive = true;     // False if the profile's own layout has as many votes.
};

class Donors {
 public:
  void AddProfile(const std::shared_ptr<const RawLayout>& layout, const std::string& path);
  void AddBinary(const std::shared_ptr<const RawLayout>& layout, const std::string& path);

  // In order of first appearance.
  const std::vector<Donor>& list() const { return donors_; }

  // A different layout of what seems to be the same program, with at least as many votes.
  std::optional<DonorMatch> RivalOf(const RawLayout& layout) const;
  // For a damaged part, whose bytes are `bytes`; for a whole one, its rival.
  std::optional<DonorMatch> Match(const RawPart& part, Bytes bytes) const;

  // Adds those of `wanted` that `names` lacks and some donor has. Returns a donor that gave any.
  const Donor* LendNames(const std::vector<uint64_t>& wanted, NameMap& names) const;

 private:
  using Shape = std::array<uint64_t, 3>;

  Donor& DonorFor(const std::shared_ptr<const RawLayout>& layout, const std::string& path);

  std::vector<Donor> donors_;
  absl::flat_hash_map<const RawLayout*, size_t> index_;
  std::map<Shape, std::vector<size_t>> by_shape_;
};

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_DONORS_H_
