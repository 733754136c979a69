// Finding the shared libraries of a program as glibc's dynamic linker does.

#ifndef PROFVET_PROGRAM_LIBRARY_SEARCH_H_
#define PROFVET_PROGRAM_LIBRARY_SEARCH_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "program/object_file.h"

namespace profvet::program {

// Gives a program's libraries in the order in which they are loaded. It keeps no file open.
class LibrarySearch {
 public:
  static Result<LibrarySearch> Start(const ObjectFile& program);

  // Null after the last one. A library that cannot be found is passed over.
  Result<std::unique_ptr<ObjectFile>> Next();

 private:
  using Paths = std::vector<std::string>;

  // The folders that go with the program or library that needs another.
  struct Requester {
    std::string origin;  // Its own folder.
    Paths rpath;         // Its RPATH, followed by those of the files that led to its loading.
    std::optional<Paths> runpath;
  };
  struct Request {
    std::string name;
    std::shared_ptr<const Requester> requester;
  };

  LibrarySearch() = default;

  Status AddRequests(const ObjectFile& file, std::string origin, const Paths& inherited_rpath);
  Result<std::unique_ptr<ObjectFile>> Find(const Request& request);
  Result<std::unique_ptr<ObjectFile>> FirstThatFits(const Paths& paths) const;
  Result<Paths> SystemPaths(const std::string& name);
  Paths Expand(const Paths& paths, const std::string& origin) const;
  std::string Multiarch() const;

  Processor processor_ = Processor::kOther;
  uint32_t pointer_size_ = 8;
  std::endian order_ = std::endian::little;
  Paths environment_path_;
  std::optional<std::string> linker_cache_;
  std::deque<Request> pending_;
  absl::flat_hash_set<std::string> loaded_names_;
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_LIBRARY_SEARCH_H_
