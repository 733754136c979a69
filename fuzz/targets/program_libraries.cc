// Property: in any tree of files, a program's modules are the instrumented files among those that
// glibc's dynamic linker would load, in that order. A stripped program gets the symbols of its own
// debug file, and of no other.

#include <gnu/lib-names.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/md5.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/archive_members.h"
#include "fuzz/objects/elf_writer.h"
#include "program/code_symbols.h"
#include "program/libraries.h"
#include "program/library_search.h"
#include "program/xray_map.h"

namespace profvet::fuzz::program_libraries {
namespace {

using absl::StrCat;
using Names = std::vector<std::string>;

constexpr const char* kFolders[] = {"a", "b", "lib", "lib64"};
// No system has libraries of these names.
constexpr const char* kNames[] = {"made-up-1.so", "made-up-2.so", "made-up-3.so"};

struct File {
  bool instrumented = false;
  bool is_runpath = false;
  std::string own_name;
  Names needed;  // A name, or "FOLDER/NAME".
  Names folders;
};

File AddFile(const std::string& root, const std::string& path, ElfImage image, Random& random) {
  File file{!random.OneIn(4), random.OneIn(2), random.OneIn(4) ? random.Pick(kNames) : ""};
  const auto spelled = [&](const std::string& place) {
    return StrCat(random.Pick<Bytes>({root, "$ORIGIN/..", "${ORIGIN}/.."}), "/", place);
  };
  std::vector<std::pair<uint64_t, std::string>> entries = {{DT_SONAME, file.own_name}};
  for (uint64_t left = random.Between(1, 3); left > 0; --left) {
    const std::string folder = random.OneIn(6) ? StrCat(random.Pick(kFolders), "/") : "";
    file.needed.push_back(folder + random.Pick(kNames));
    entries.emplace_back(
        DT_NEEDED, folder.empty() ? file.needed.back() : StrCat(root, "/", file.needed.back()));
  }
  Names search;
  for (uint64_t left = random.Below(3); left > 0; --left) {
    const bool variable = image.machine != EM_PPC && random.OneIn(5);
    if (variable) file.folders.emplace_back("lib64");
    file.folders.emplace_back(variable ? "lib" : random.Pick(kFolders));
    search.push_back(spelled(variable ? random.Pick({"$LIB", "${LIB}"}) : file.folders.back()));
  }
  entries.emplace_back(file.is_runpath ? DT_RUNPATH : DT_RPATH, absl::StrJoin(search, ":"));
  // An RPATH counts for nothing beside a RUNPATH, and no entry does after the last.
  if (file.is_runpath)
    entries.emplace(random.OneIn(2) ? entries.begin() : entries.end(), DT_RPATH, root + "/b");
  entries.insert(entries.end(), {{DT_NULL, ""}, {DT_NEEDED, kNames[0]}});
  image.AddDynamic(entries);
  if (file.instrumented) image.Add({"__llvm_prf_cnts", "8 bytes."});
  MustPutFile(StrCat(root, "/", path), image.Write());
  return file;
}

// As ld.so(8) has it. A library that it would not find is looked for beside the file that needs it.
Names PlainModules(const std::map<std::string, File>& files, const Names& environment) {
  std::vector<std::pair<std::string, Names>> loaded = {{"a/app", {}}};  // With the RPATHs above.
  std::set<std::string> known = {files.at("a/app").own_name};
  Names modules;
  for (size_t i = 0; i < loaded.size(); ++i) {
    auto [path, rpath] = loaded[i];
    const File& file = files.at(path);
    if (file.instrumented && std::ranges::count(modules, path) == 0) modules.push_back(path);
    if (!file.is_runpath) rpath.insert(rpath.begin(), file.folders.begin(), file.folders.end());
    Names folders = file.is_runpath ? file.folders : rpath;
    folders.insert(file.is_runpath ? folders.begin() : folders.end(), environment.begin(),
                   environment.end());
    folders.push_back(path.substr(0, path.find('/')));
    for (const std::string& name : file.needed) {
      for (const std::string& folder : folders) {
        const std::string candidate =
            name.find('/') != std::string::npos ? name : StrCat(folder, "/", name);
        if (known.contains(name) || !files.contains(candidate)) continue;
        known.insert({name, files.at(candidate).own_name});
        loaded.emplace_back(candidate, rpath);
      }
    }
  }
  return modules;
}

void CheckLibraries(const std::string& root, Random& random) {
  const ElfImage shape = ElfImage::OfAnyShape(random);
  std::map<std::string, File> files = {{"a/app", AddFile(root, "a/app", shape, random)}};
  for (uint64_t left = random.Below(12); left > 0; --left) {
    const char* folder = random.Pick(kFolders);
    const std::string path = StrCat(folder, "/", random.Pick(kNames));
    const ElfImage own = random.OneIn(4) ? ElfImage::OfAnyShape(random) : shape;
    files[path] = AddFile(root, path, own, random);
    if (own.machine != shape.machine || own.width != shape.width || own.order != shape.order)
      files.erase(path);
  }
  const Names environment =
      random.OneIn(2) ? Names{random.Pick(kFolders), random.Pick(kFolders)} : Names();
  const std::string inner = environment.empty()
                                ? ""
                                : StrCat(root, "/", environment[0], random.Pick({":", ";"}),
                                         "$ORIGIN/../", environment[1]);
  // The program's own folder is that of the file to which the link leads.
  std::filesystem::create_symlink("a/app", root + "/link");
  setenv("LD_LIBRARY_PATH", inner.c_str(), 1);
  const auto modules = program::LoadModules({root + "/link", root + "/a/app"});

  const Names wanted = PlainModules(files, environment);
  Require(modules.ok() != wanted.empty(), "just the programs without counters are refused");
  if (wanted.empty()) return;
  Names found;
  const auto note = [&](const program::Module& module, const program::ObjectFile& file) {
    Require(module.path == file.path(), "a module opens as its file");
    found.push_back(module.path == root + "/link" ? "a/app" : module.path.substr(root.size() + 1));
    return Status();
  };
  RequireOk(ForEachModuleFile(*modules, note), "the modules open again");
  RequireSame(absl::StrJoin(found, " "), absl::StrJoin(wanted, " "),
              "the model finds the same modules");

  // A thin archive names its members by their paths, and may name one twice.
  std::string archive = "!<thin>\n";
  for (const std::string& path : {wanted[0], wanted.back(), wanted[0]}) {
    archive += MemberOf("//", path + "/\n") + MemberHeader("/0", 999);
  }
  MustPutFile(root + "/thin.a", archive);
  const auto members = RequireOk(OpenObjects(*program::ObjectSource::Open(root + "/thin.a")),
                                 "a thin archive opens");
  Require(members.size() == std::min<size_t>(wanted.size(), 2) &&
              members[0]->path() == StrCat(root, "/thin.a(", wanted[0], ")"),
          "a thin archive has each member once");
}

std::string ThinArchiveOf(const char* member) { return "!<thin>\n" + MemberHeader(member, 1); }

void CheckRefusals(const std::string& root, Random& random) {
  const std::string path = root + "/refused";
  ElfImage image;
  image.Add({"__llvm_prf_cnts", "8 bytes."});
  ElfImage rebuilt = image, debug = image;
  rebuilt.AddBuildId("later");
  debug.Add({"__llvm_prf_data", "x", 0, 0, SHT_NOBITS});
  const auto [bytes, complaint] = random.Pick<std::pair<std::string, const char*>>(
      {{image.Write(), ": changed while it was being read [io-error]"},
       {ElfImage().Write(),
        ": has no profile counters, and neither have its libraries +cause +remedy"},
       // The header's last 24 bytes tell where the section headers are.
       {image.Write().replace(40, 24, 24, '\0'),
        ": has no section headers, so its counters cannot be found +cause +remedy"},
       {debug.Write(),
        ": is a separate debug file, which lacks the function records +cause +remedy"},
       {ThinArchiveOf("gone/"), ": byte 8: its member gone is missing +cause +remedy"},
       {ThinArchiveOf("./"), ": byte 8: its member . is missing +cause +remedy"},
       {ThinArchiveOf("/0:8"),
        ": byte 8: one of its members holds further objects +cause +remedy"}});
  MustPutFile(path, bytes);
  const auto modules = program::LoadModules({path});
  MustPutFile(path, random.OneIn(2) ? rebuilt.Write() : "!<arch>\n");
  const auto nothing = [](const program::Module&, const program::ObjectFile&) { return Status(); };
  RequireSame(
      ComplaintOf(modules.ok() ? ForEachModuleFile(*modules, nothing) : modules.status(), path),
      complaint, "a file that will not do draws its finding");
}

// The system's own library wins over one beside the program, unless only that one is instrumented.
void CheckSystemLibrary(const std::string& root, Random& random) {
  const std::string name = LIBC_SO;
  const auto real = RequireOk(program::OpenObject("/proc/self/exe"), "this program opens");
  ElfImage image{real->pointer_size(), real->order(),
                 static_cast<uint16_t>(
                     real->processor() == program::Processor::kX86_64 ? EM_X86_64 : EM_AARCH64)};
  ElfImage beside = image;
  const bool instrumented = random.OneIn(2);
  if (instrumented) beside.Add({"__llvm_prf_cnts", "8 bytes."});
  image.AddDynamic({{DT_NEEDED, name}});
  MustPutFile(root + "/system/app", image.Write());
  MustPutFile(root + "/system/" + name, beside.Write());
  auto search =
      RequireOk(program::LibrarySearch::Start(**program::OpenObject(root + "/system/app")),
                "a search starts");
  const auto found = RequireOk(search.Next(), "a search goes on");
  Require(found != nullptr && (found->path() == root + "/system/" + name) == instrumented &&
              (instrumented || found->ReadLinkage()->own_name == name),
          "a library of the system is found");
}

uint32_t PlainCrc32(Bytes bytes) {
  uint32_t crc = UINT32_MAX;
  for (const uint8_t byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc % 2 != 0 ? 0xedb88320 : 0);
  }
  return ~crc;
}

void CheckDebugFile(const std::string& root, Random& random) {
  ElfImage stripped = ElfImage::OfAnyShape(random);
  stripped.Add({".text", "code", 0x2000, SHF_EXECINSTR});
  ElfImage own = stripped, other = stripped;
  own.AddSymbols({{"own", 1, 0x2000}, {"data", 2, 0x3000, 0, STT_OBJECT}});
  other.AddSymbols({{"other", 1, 0x2000}});
  const bool has_id = random.OneIn(2);
  for (ElfImage* image : {&stripped, &own, &other}) {
    if (has_id) image->AddBuildId(image == &other ? "another build" : "a made-up build");
  }
  const std::string name = random.Pick({"app", "dbg1", "dbg12", "dbg123"});
  ByteWriter link(stripped.order);
  link.Append(name);
  link.Zeros(4 - name.size() % 4);
  link.U32(has_id ? 0 : PlainCrc32(own.Write()));
  stripped.Add({".gnu_debuglink", link.Take()});
  bool present = false;
  for (const std::string& place : {name, ".debug/" + name}) {
    const bool is_own = random.OneIn(2);
    MustPutFile(StrCat(root, "/", place), (is_own ? own : other).Write());
    present |= is_own && place != "app";
  }
  MustPutFile(root + "/app", stripped.Write());
  const auto file = RequireOk(program::OpenObject(root + "/app"), "a stripped program opens");
  const auto symbols = RequireOk(ReadCodeSymbols(*file, nullptr), "its symbols can be looked for");
  Require(symbols.list.size() == (present ? 1 : 0) &&
              *FunctionSymbolsAt(*file, {0x2000}) == Names{present ? "own" : ""},
          "symbols come from the program's own debug file");
}

void Check(Bytes input) {
  Random random(Md5Hash(input));
  const Scratch scratch = MustMakeScratch();
  const std::string root = std::filesystem::canonical(scratch.folder());
  const char* saved = std::getenv("LD_LIBRARY_PATH");
  const std::string outer = saved != nullptr ? saved : "";
  unsetenv("LD_LIBRARY_PATH");
  random.Pick({CheckLibraries, CheckLibraries, CheckLibraries, CheckDebugFile, CheckRefusals,
               CheckSystemLibrary})(root, random);
  setenv("LD_LIBRARY_PATH", outer.c_str(), 1);
}

const Registration kTarget({
    .name = "program_libraries",
    .covers = "lib/program/(librar|debug_link|code_symbols)",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::program_libraries
