#include "audit/trace/image.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "audit/ledger/wording.h"
#include "audit/trace/correlated_map.h"
#include "audit/trace/processor.h"
#include "base/cursor.h"
#include "base/rules.h"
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
    {"lprofSetProfileDumped", Hook::Kind::kResetDone},
    {"__llvm_profile_set_filename", Hook::Kind::kSetName},
    {"__llvm_profile_set_file_object", Hook::Kind::kOwnOutput},
    {"__llvm_profile_write_buffer", Hook::Kind::kOwnOutput},
};

bool IsSystemLibrary(const std::string& path) {
  const std::string name = BaseName(path);
  return absl::StartsWith(name, "ld-") || absl::StartsWith(name, "ld.so") ||
         absl::StartsWith(name, "libc.so") || absl::StartsWith(name, "libc-");
}

// Rules out at a glance the mangled names and per-function data, which are nearly all symbols.
bool MayMatter(absl::string_view symbol) {
  return !absl::StartsWith(symbol, "_Z") && !absl::StartsWith(symbol, "_R") &&
         !absl::StartsWith(symbol, "__prof") && !absl::StartsWith(symbol, "__covrec");
}

Status ReadImageSymbols(const program::ObjectFile& file, Image& image) {
  ASSIGN_OR_RETURN(const absl::Span<const program::Symbol> symbols, file.Symbols());
  for (const program::Symbol& symbol : symbols) {
    if (!MayMatter(symbol.name)) continue;
    if (symbol.name == "_r_debug") image.loader_state = symbol.address;
    if (symbol.name == "__llvm_profile_filename") image.compiled_pattern = symbol.address;
    for (const auto& [name, kind] : kHookedFunctions) {
      if (symbol.name != name || !symbol.function) continue;
      if (std::ranges::count(image.hooks, symbol.address, &Hook::address) != 0) continue;
      ASSIGN_OR_RETURN(const std::string word, file.ReadAt(symbol.address & ~uint64_t{7}, 8));
      image.hooks.push_back({kind, symbol.address, Cursor(word).U64()});
    }
  }
  return {};
}

Result<std::shared_ptr<Image>> ReadImage(const std::string& source, const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, program::OpenObject(source));
  auto image = std::make_shared<Image>();
  image->segments = file->segments();
  const bool native = file->processor() == kTraced.kind && file->pointer_size() == 8;
  ASSIGN_OR_RETURN(std::optional<program::Module> module, program::Module::Read(*file));
  if (!module && !IsSystemLibrary(path)) return image;
  RETURN_IF_ERROR(ReadImageSymbols(*file, *image));
  if (!native) image->hooks.clear();
  if (!module || module->counters.size == 0 ||
      !file->FindSection(format::kCountersSection)->loaded) {
    return image;
  }

  ASSIGN_OR_RETURN(image->counter_map, CounterMapOf(*file, *std::move(module)));
  if (!native) image->obstacle = absl::StrCat("only ", kTraced.name, " code can be traced");
  if (file->FindSection(format::kOwnRuntimeSection) != nullptr) {
    image->obstacle =
        "it has profvet's runtime; set PROFVET_LOG and use `audit --from-log`, or keep its counts "
        "with `collect --pattern=%p-%m%c.profraw`";
    image->hooks.clear();
  }
  image->stripped = image->obstacle.empty() &&
                    std::ranges::count(image->hooks, Hook::Kind::kWrite, &Hook::kind) == 0;
  return image;
}

bool IsBuild(const CounterMap& map, const std::string& build_id, uint64_t counters) {
  return (build_id.empty() || absl::BytesToHexString(map.build_id) == build_id) &&
         map.num_counters() == counters;
}

}  // namespace

std::shared_ptr<const Image> ImageCache::Find(Tid tid, const CodeMapping& mapping) {
  const std::optional<FoundFile> found = finder_.Find(tid, mapping);
  if (!found) return nullptr;
  const auto key = std::pair(mapping.path, found->version());
  if (const auto known = images_.find(key); known != images_.end()) return known->second;

  // Reading through one descriptor means that the file cannot be replaced halfway.
  const Descriptor file = OpenToInspect(found->path, O_RDONLY);
  const std::string source = absl::StrCat("/proc/self/fd/", file.get());
  const FileId id = FileId::Of(found->status);
  char magic[SELFMAG] = {};
  if (FileId::At(source) != id || pread(file.get(), magic, SELFMAG, 0) < 0) return nullptr;
  // Code that is made at run time lives in files that are not ELF, and has no counters.
  if (Bytes(magic, SELFMAG) != ELFMAG) return std::make_shared<Image>();

  const auto image = ReadImage(source, mapping.path);
  if (!image.ok() && image.finding().rule == &kOutOfResources) {
    throw std::system_error(errno, std::generic_category());
  }
  if (!image.ok()) return images_[key] = nullptr;
  if (const std::shared_ptr<CounterMap>& map = (*image)->counter_map) {
    const std::string name = NameOfFile(tid, mapping.path, id);
    map->path = UniqueName(PrivateDevice(name).empty() ? name : mapping.path, *map);
    named_.emplace(map->path, map);
  }
  return images_[key] = *image;
}

// The ledger tells modules apart by path, build ID and number of counters. Without build IDs, two
// programs that were at one path can agree in all three.
std::string ImageCache::UniqueName(const std::string& name, const CounterMap& map) const {
  for (int number = 1;; ++number) {
    std::string candidate = number == 1 ? name : absl::StrCat(name, " (", number, ")");
    const auto [first, last] = named_.equal_range(candidate);
    const bool taken = std::any_of(first, last, [&](const auto& other) {
      return IsBuild(*other.second, absl::BytesToHexString(map.build_id), map.num_counters()) &&
             (other.second->record_bytes != map.record_bytes ||
              other.second->functions != map.functions);
    });
    if (!taken) return candidate;
  }
}

bool ImageCache::LiftAny(Tid tid, uint64_t address) const {
  for (const auto& [key, image] : images_) {
    if (image == nullptr) continue;
    for (const Hook& hook : image->hooks) {
      if ((address - hook.address) % getpagesize() == 0 && Lift(tid, address, hook)) return true;
    }
  }
  return false;
}

std::shared_ptr<const CounterMap> ImageCache::CounterMapOf(const events::Load& load) {
  // What the tracer read is the file that ran, whatever is at that path now.
  for (auto [entry, last] = named_.equal_range(load.path); entry != last; ++entry) {
    if (IsBuild(*entry->second, load.build_id, load.counters)) return entry->second;
  }
  if (!FoundFile::At(load.path)) return nullptr;
  const auto image = ReadImage(load.path, load.path);
  const auto map = image.ok() ? (*image)->counter_map : nullptr;
  return map != nullptr && IsBuild(*map, load.build_id, load.counters) ? map : nullptr;
}

}  // namespace profvet::audit
