// A donor is an intact layout, from a sibling file or from a binary, against which other profiles
// of the same module are checked and from which they are repaired. Where layouts of one build
// disagree, each profile is one vote for its own, and a binary outvotes them all.

#ifndef PROFVET_INSTR_CHECK_DONORS_H_
#define PROFVET_INSTR_CHECK_DONORS_H_

#include <memory>
#include <mutex>
#include <set>

#include "absl/container/inlined_vector.h"
#include "instr/check/raw_parts.h"

namespace profvet::check {

struct Donor {
  std::shared_ptr<const ExaminedLayout> layout;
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
  void AddProfile(const std::shared_ptr<const ExaminedLayout>& layout, const std::string& path);
  void AddBinary(const std::shared_ptr<const ExaminedLayout>& layout, const std::string& path);

  // In order of first appearance.
  const std::vector<Donor>& list() const { return donors_; }

  // A different layout of what seems to be the same program, with at least as many votes.
  std::optional<DonorMatch> RivalOf(const ExaminedLayout& layout) const;
  // For a damaged part, whose bytes are `bytes`; for a whole one, its rival.
  std::optional<DonorMatch> Match(const RawPart& part, Bytes bytes) const;

  // Adds those of `wanted` that `names` lacks and some donor has. Returns a donor that gave any.
  const Donor* LendNames(const std::vector<uint64_t>& wanted, NameMap& names) const;

 private:
  // Indexes into donors_: the few with the most votes among those that share a key.
  using Shortlist = absl::InlinedVector<uint32_t, 2>;

  size_t Enrol(const std::shared_ptr<const ExaminedLayout>& layout, const std::string& path);
  void Promote(size_t index);
  void LookUp(uint64_t key, std::set<size_t>& found) const;
  void LookUpBuildId(Bytes bytes, uint64_t shape, std::set<size_t>& found) const;
  void LookUpRecords(Bytes bytes, uint64_t shape, std::set<size_t>& found) const;
  const absl::flat_hash_map<uint64_t, size_t>& FirstWithEachName() const;

  std::vector<Donor> donors_;
  absl::flat_hash_map<const ExaminedLayout*, size_t> index_;

  // Trying every donor for every file would be quadratic in the number of modules. So each donor is
  // listed under a few keys: its build ID, some of its records, and its names.
  std::vector<std::vector<uint64_t>> keys_;  // For each donor.
  absl::flat_hash_map<uint64_t, Shortlist> shortlists_;
  // Where the donors keep their build IDs (offset, size), and the records that they are listed
  // under.
  std::set<std::pair<uint64_t, uint64_t>> id_places_;
  std::set<uint64_t> record_places_;

  // The first donor that has each name. Few runs need this, so it is filled on demand.
  struct NameIndex {
    std::mutex mutex;
    size_t donors_seen = 0;
    absl::flat_hash_map<uint64_t, size_t> first_with;
  };
  std::unique_ptr<NameIndex> names_ = std::make_unique<NameIndex>();
};

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_DONORS_H_
