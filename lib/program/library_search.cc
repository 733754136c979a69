// A name with a slash is a path. Any other is looked for in the RPATH folders, unless the file that
// needs it has a RUNPATH; then in LD_LIBRARY_PATH, RUNPATH, /etc/ld.so.cache and the system's
// folders. A name is loaded once, and a file for another processor is passed over.

#include "program/library_search.h"

#include <sys/auxv.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/cursor.h"
#include "base/rules.h"

namespace profvet::program {
namespace {

// An empty folder name stands for the current folder.
void AppendPaths(const std::vector<std::string>& folders, const std::string& name,
                 std::vector<std::string>& paths) {
  for (const std::string& folder : folders) paths.push_back(std::filesystem::path(folder) / name);
}

// After its magic, the cache has a count of entries and 24 more bytes of header. Each entry holds
// flags, the offsets of a name and of a path, an unused word, and the processor features it needs.
std::vector<std::string> CachedPaths(Bytes cache, Bytes name) {
  constexpr Bytes kMagic = "glibc-ld.so.cache1.1";
  const size_t start = cache.find(kMagic);  // A cache in an older format may come first.
  if (start == Bytes::npos) return {};
  cache.remove_prefix(start);
  const auto text_at = [&](uint32_t offset) {
    Cursor text(cache);
    text.Skip(offset);
    return text.CString();
  };
  Cursor cursor(cache, std::endian::native);
  cursor.Skip(kMagic.size());
  const uint32_t count = cursor.U32();
  cursor.Skip(24);
  std::vector<std::string> paths;
  for (uint32_t i = 0; i < count && cursor.ok(); ++i) {
    cursor.U32();
    const uint32_t name_offset = cursor.U32();
    const uint32_t path_offset = cursor.U32();
    cursor.U32();
    if (cursor.U64() == 0 && text_at(name_offset) == name) paths.emplace_back(text_at(path_offset));
  }
  return paths;
}

bool HasCounters(const std::unique_ptr<ObjectFile>& file) {
  return file != nullptr && file->FindSection(format::kCountersSection) != nullptr;
}

}  // namespace

Result<LibrarySearch> LibrarySearch::Start(const ObjectFile& program) {
  LibrarySearch search;
  search.processor_ = program.processor();
  search.pointer_size_ = program.pointer_size();
  search.order_ = program.order();
  // The kernel resolves the links in the program's path. Nobody does that for a library's.
  const std::string origin = program.RealFolder();
  if (const char* path = getenv("LD_LIBRARY_PATH"); path != nullptr && *path != '\0') {
    const Paths folders = absl::StrSplit(path, absl::ByAnyChar(":;"));
    search.environment_path_ = search.Expand(folders, origin);
  }
  RETURN_IF_ERROR(search.AddRequests(program, origin, {}));
  return search;
}

Result<std::unique_ptr<ObjectFile>> LibrarySearch::Next() {
  while (!pending_.empty()) {
    const Request request = std::move(pending_.front());
    pending_.pop_front();
    if (loaded_names_.contains(request.name)) continue;
    ASSIGN_OR_RETURN(std::unique_ptr<ObjectFile> library, Find(request));
    if (library == nullptr) continue;
    loaded_names_.insert(request.name);
    const std::string folder = std::filesystem::path(library->path()).parent_path();
    RETURN_IF_ERROR(AddRequests(*library, folder.empty() ? "." : folder, request.requester->rpath));
    return library;
  }
  return nullptr;
}

Status LibrarySearch::AddRequests(const ObjectFile& file, std::string origin,
                                  const Paths& inherited_rpath) {
  ASSIGN_OR_RETURN(const Linkage linkage, file.ReadLinkage());
  if (!linkage.own_name.empty()) loaded_names_.insert(linkage.own_name);
  auto requester = std::make_shared<Requester>();
  Paths folders = Expand(linkage.search_path, origin);
  if (linkage.is_runpath) {
    requester->runpath = std::move(folders);
  } else {
    requester->rpath = std::move(folders);
  }
  requester->rpath.insert(requester->rpath.end(), inherited_rpath.begin(), inherited_rpath.end());
  requester->origin = std::move(origin);
  for (const std::string& name : linkage.needed) pending_.push_back({name, requester});
  return {};
}

Result<std::unique_ptr<ObjectFile>> LibrarySearch::Find(const Request& request) {
  const Requester& requester = *request.requester;
  Paths paths;
  if (absl::StrContains(request.name, '/')) {
    paths = Expand({request.name}, requester.origin);
  } else {
    if (!requester.runpath) AppendPaths(requester.rpath, request.name, paths);
    AppendPaths(environment_path_, request.name, paths);
    if (requester.runpath) AppendPaths(*requester.runpath, request.name, paths);
  }
  ASSIGN_OR_RETURN(std::unique_ptr<ObjectFile> found, FirstThatFits(paths));
  if (found != nullptr) return found;
  if (!absl::StrContains(request.name, '/')) {
    ASSIGN_OR_RETURN(paths, SystemPaths(request.name));
    ASSIGN_OR_RETURN(found, FirstThatFits(paths));
    if (HasCounters(found)) return found;
  }

  // The program may have run in another folder, or with another LD_LIBRARY_PATH than ours.
  paths.clear();
  AppendPaths({requester.origin, "", "/usr/local/lib"}, request.name, paths);
  ASSIGN_OR_RETURN(std::unique_ptr<ObjectFile> guess, FirstThatFits(paths));
  return found == nullptr || HasCounters(guess) ? std::move(guess) : std::move(found);
}

Result<std::unique_ptr<ObjectFile>> LibrarySearch::FirstThatFits(const Paths& paths) const {
  for (const std::string& path : paths) {
    // The short form is easier to read, but a ".." after a link leads somewhere else.
    const std::string shortened = std::filesystem::path(path).lexically_normal();
    std::error_code error;
    const bool same = std::filesystem::equivalent(path, shortened, error);
    ASSIGN_OR_RETURN(std::unique_ptr<ObjectFile> file, OpenIfObject(same ? shortened : path));
    if (file != nullptr && file->processor() == processor_ &&
        file->pointer_size() == pointer_size_ && file->order() == order_) {
      return file;
    }
  }
  return nullptr;
}

Result<LibrarySearch::Paths> LibrarySearch::SystemPaths(const std::string& name) {
  if (!linker_cache_) {
    Result<std::string> cache = ReadFile("/etc/ld.so.cache");
    if (!cache.ok() && cache.finding().rule == &kOutOfResources) return cache.status();
    linker_cache_ = cache.ok() ? *std::move(cache) : std::string();
  }
  Paths paths = CachedPaths(*linker_cache_, name);
  AppendPaths(Expand({"/$LIB", "/usr/$LIB"}, ""), name, paths);
  return paths;
}

LibrarySearch::Paths LibrarySearch::Expand(const Paths& paths, const std::string& origin) const {
  const absl::string_view platform =
      absl::NullSafeStringView(reinterpret_cast<const char*>(getauxval(AT_PLATFORM)));
  Paths expanded;
  for (const std::string& path : paths) {
    // Each distribution gives $LIB a value of its own, so all of them are tried.
    for (const std::string& lib :
         {"lib/" + Multiarch(), std::string("lib64"), std::string("lib")}) {
      std::string one = absl::StrReplaceAll(path, {{"$ORIGIN", origin},
                                                   {"${ORIGIN}", origin},
                                                   {"$LIB", lib},
                                                   {"${LIB}", lib},
                                                   {"$PLATFORM", platform},
                                                   {"${PLATFORM}", platform}});
      if (expanded.empty() || expanded.back() != one) expanded.push_back(std::move(one));
    }
  }
  return expanded;
}

// Debian's name for the folder of this processor's libraries.
std::string LibrarySearch::Multiarch() const {
  if (processor_ == Processor::kOther) return "";
  return absl::StrCat(processor_ == Processor::kX86_64 ? "x86_64" : "aarch64", "-linux-gnu");
}

}  // namespace profvet::program
