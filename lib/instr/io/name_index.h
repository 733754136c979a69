// Finding names by their refs, as value sites and traces store them.

#ifndef PROFVET_INSTR_IO_NAME_INDEX_H_
#define PROFVET_INSTR_IO_NAME_INDEX_H_

#include "absl/container/flat_hash_map.h"
#include "instr/io/profile.h"

namespace profvet::instr {

// Views the profile's names, which must outlive it.
class NameIndex {
 public:
  // The names of the records and vtables.
  explicit NameIndex(const Profile& profile) {
    for (const Record& record : profile.records) Add(record.name);
    for (const Name& name : profile.vtable_names) Add(name);
  }

  void Add(const Name& name) { names_.emplace(name.ref(), name.text()); }

  // Empty if the ref is unknown.
  absl::string_view Find(uint64_t ref) const {
    const auto found = names_.find(ref);
    return found != names_.end() ? found->second : absl::string_view();
  }

 private:
  absl::flat_hash_map<uint64_t, absl::string_view> names_;
};

}  // namespace profvet::instr

#endif  // PROFVET_INSTR_IO_NAME_INDEX_H_
