#include "audit/trace/image.h"

#include <elf.h>
#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/match.h"
#include "audit/ledger/wording.h"
#include "os/input_file.h"

namespace profvet::audit {
namespace {

constexpr std::pair<absl::string_view, Hook::Kind> kHookedFunctions[] = {
    {"_dl_debug_state", Hook::Kind::kLoader},
    {"exit", Hook::Kind::kExit},
    {"fclose", Hook::Kind::kClose},
    {"__llvm_profile_write_file", Hook::Kind::kWrite},
    {"__llvm_profile_dump", Hook::Kind::kDump},
    {"__llvm_profile_set_dumped", Hook::Kind::kSetDumped},
    {"__llvm_profile_reset_counters", Hook::Kind::kReset},
    {"__llvm_profile_set_filename", Hook::Kind::kSetName},
    {"__llvm_profile_set_file_object", Hook::Kind::kOwnOutput},
    {"__llvm_profile_write_buffer", Hook::Kind::kOwnOutput},
};

bool IsSystemLibrary(const std::string& path) {
  const std::string name = BaseName(path);
  return absl::StartsWith(name, "ld-") || absl::StartsWith(name, "ld.so") ||
         absl::StartsWith(name, "libc.so") || absl::StartsWith(name, "libc-");
}

// What the file holds for a linked address; 0 if it holds nothing.
template <typename T>
T LinkedValue(const InputFile& file, const Image& image, uint64_t address) {
  for (const program::Segment& segment : image.segments) {
    char bytes[sizeof(T)];
    const uint64_t within = address - segment.address;
    if (within < segment.file_size && file.ReadAt(segment.offset + within, bytes, sizeof(T)).ok()) {
      return Load<T>(bytes);
    }
  }
  return 0;
}

// Rules out at a glance the mangled names and per-function data, which are nearly all symbols.
bool MayMatter(absl::string_view symbol) {
  return !absl::StartsWith(symbol, "_Z") && !absl::StartsWith(symbol, "_R") &&
         !absl::StartsWith(symbol, "__prof") && !absl::StartsWith(symbol, "__covrec");
}

// Gives the raw version word, or 0 if it has no symbol.
Result<uint64_t> ReadImageSymbols(const program::ElfFile& elf, Image& image) {
  ASSIGN_OR_RETURN(const InputFile file, InputFile::Open(elf.path()));
  ASSIGN_OR_RETURN(const std::vector<program::Symbol> symbols, elf.Symbols());
  uint64_t version_word = 0;
  for (const program::Symbol& symbol : symbols) {
    if (!MayMatter(symbol.name)) continue;
    if (symbol.name == "_r_debug") image.loader_state = symbol.address;
    if (symbol.name == "__llvm_profile_filename") image.compiled_pattern = symbol.address;
    if (symbol.name == "__llvm_profile_raw_version") {
      version_word = LinkedValue<uint64_t>(file, image, symbol.address);
    }
    for (const auto& [name, kind] : kHookedFunctions) {
      if (symbol.name != name || !symbol.function) continue;
      if (std::ranges::count(image.hooks, symbol.address, &Hook::address) != 0) continue;
      image.hooks.push_back(
          {kind, symbol.address, LinkedValue<uint8_t>(file, image, symbol.address)});
    }
  }
  return version_word;
}

Result<std::shared_ptr<Image>> ReadImage(const std::string& source, const std::string& path) {
  ASSIGN_OR_RETURN(const program::ElfFile elf, program::ElfFile::Open(source));
  auto image = std::make_shared<Image>();
  image->segments = elf.segments();
  const bool native = elf.machine() == EM_X86_64 && elf.pointer_size() == 8;
  if (elf.FindSection("__llvm_prf_cnts") == nullptr && !IsSystemLibrary(path)) return image;
  ASSIGN_OR_RETURN(const uint64_t version_word, ReadImageSymbols(elf, *image));
  ASSIGN_OR_RETURN(const std::shared_ptr<Layout> layout, Layout::Read(elf, version_word));
  if (!native) image->hooks.clear();
  if (layout == nullptr) return image;

  layout->path = path;
  image->layout = layout;
  if (!native) image->obstacle = "only x86-64 code can be traced";
  if (elf.FindSection(format::kOwnRuntimeSection) != nullptr) {
    image->obstacle = "it has profvet's runtime; set PROFVET_LOG and use --from-log";
    image->hooks.clear();
  }
  image->stripped = image->obstacle.empty() &&
                    std::ranges::count(image->hooks, Hook::Kind::kWrite, &Hook::kind) == 0;
  for (const auto& [name, range] : {std::pair{"__llvm_prf_cnts", &image->counters},
                                    {"__llvm_prf_data", &image->records},
                                    {"__llvm_prf_names", &image->names},
                                    {"__llvm_prf_bits", &image->bitmaps},
                                    {"__llvm_prf_vnds", &image->value_nodes}}) {
    if (const program::Section* found = elf.FindSection(name)) {
      *range = {found->address, found->size};
    }
  }
  ASSIGN_OR_RETURN(const Bytes records, elf.Read("__llvm_prf_data"));
  image->record_bytes = std::string(records);
  return image;
}

}  // namespace

std::shared_ptr<const Image> ImageCache::Find(const std::string& source, const std::string& path) {
  struct stat status = {};
  if (stat(source.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const auto [entry, is_new] = images_.try_emplace(
      {path, status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec});
  if (is_new) {
    if (auto image = ReadImage(source, path); image.ok()) entry->second = *std::move(image);
  }
  return entry->second;
}

std::shared_ptr<const Layout> ImageCache::LayoutOf(const Event& load) {
  const auto fits = [&](const std::shared_ptr<const Image>& image) {
    return image != nullptr && image->layout != nullptr &&
           (load.build_id.empty() || image->layout->build_id == load.build_id) &&
           image->layout->counters == load.counters;
  };
  if (const auto image = Find(load.path, load.path); fits(image)) return image->layout;
  // The tracer may have read it before it was removed.
  for (const auto& [key, image] : images_) {
    if (std::get<0>(key) == load.path && fits(image)) return image->layout;
  }
  return nullptr;
}

}  // namespace profvet::audit
