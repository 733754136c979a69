#include <tuple>

#include "absl/strings/match.h"
#include "coverage/load.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/object_files.h"
#include "program/module.h"

namespace profvet::fuzz {

void CheckObjects(Bytes input) {
  const auto objects = program::OpenObjects(program::ObjectSource::FromBytes(std::string(input)));
  if (!objects.ok()) return;
  for (const auto& file : *objects) {
    for (const program::Section& section : file->sections()) {
      const Result<std::string> bytes = file->Read(&section);
      if (!bytes.ok() || section.compressed) continue;
      Require(bytes->size() == (section.stored ? section.size : 0), "a section has its size");
      Require(absl::StrContains(input, *bytes), "a section comes from the file");
    }
    if (const auto symbols = file->Symbols(); symbols.ok()) {
      for (const program::Symbol& symbol : *symbols) {
        Require(!symbol.name.empty() && absl::StrContains(input, symbol.name),
                "a symbol's name comes from the file");
      }
    }
    std::ignore = coverage::LoadMap(*file);
    const auto module = program::Module::Read(*file);
    if (module.ok() && *module) std::ignore = (*module)->Functions();
  }
}

std::string RequireSections(std::string file, size_t objects, const MadeSections& sections) {
  const program::Objects opened = RequireOk(
      program::OpenObjects(program::ObjectSource::FromBytes(file)), "a generated file opens");
  Require(opened.size() == objects, "a generated file has its objects");
  for (const auto& object : opened) {
    RequireOk(object->Symbols(), "a generated file's symbols can be read");
    for (const auto& [name, content] : sections) {
      const program::Section* section = object->FindSection(name);
      Require(section != nullptr, "a generated file has its sections");
      RequireSame(RequireOk(object->Read(section), "a generated section can be read"), content,
                  "a generated section has its content");
    }
  }
  return file;
}

}  // namespace profvet::fuzz
