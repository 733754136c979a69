#include <unistd.h>

#include <tuple>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/md5.h"
#include "coverage/load.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/object_files.h"
#include "program/module.h"

namespace profvet::fuzz {
namespace {

std::string TextOf(const ObjectTruth& it) {
  return absl::StrCat(it.member, " ", it.architecture, " ", it.pointer_size,
                      it.order == std::endian::big ? " big" : "", it.linked ? " linked " : " ",
                      absl::BytesToHexString(it.build_id), "\n", it.sections, it.segments,
                      it.symbols);
}

ObjectTruth FoundIn(const program::ObjectFile& file, size_t path_size) {
  const std::string architecture(file.architecture());
  const bool aarch64 = architecture.starts_with("arm64") && architecture != "arm64_32";
  Require((file.processor() == program::Processor::kX86_64) == architecture.starts_with("x86_64") &&
              (file.processor() == program::Processor::kAarch64) == aarch64,
          "the processor is that of the architecture");
  ObjectTruth found{architecture,  file.pointer_size(),          file.order(),
                    file.linked(), std::string(file.build_id()), file.path().substr(path_size)};
  for (const program::Section& section : file.sections()) {
    const std::string content = RequireOk(file.Read(&section), "a generated section can be read");
    if (!section.name.empty()) found.Add(section, content);
    Require(section.index == file.sections()[0].index + (&section - file.sections().data()),
            "sections are numbered in order");
    if (!section.loaded || content.empty()) continue;
    Require(*file.ReadAt(section.address + 1, content.size() - 1) == content.substr(1) &&
                file.ReadAt(section.address, 200)->empty(),
            "an address gives the bytes that are loaded there");
  }
  for (const program::Segment& segment : file.segments()) {
    found.Add(segment);
    for (const program::Section& section : file.sections()) {
      Require(!section.stored || section.address - segment.address > 64 ||
                  section.address - section.offset == segment.address - segment.offset,
              "a segment lies where its section does");
    }
  }
  for (const program::Symbol& symbol : RequireOk(file.Symbols(), "generated symbols can be read"))
    found.Add(symbol);
  return found;
}

Status ReadEverything(program::ObjectSource source) {
  ASSIGN_OR_RETURN(const program::Objects objects, OpenObjects(std::move(source)));
  for (const auto& file : objects) {
    for (const program::Section& section : file->sections()) {
      RETURN_IF_ERROR(file->Read(&section).status());
    }
    RETURN_IF_ERROR(file->Symbols().status());
  }
  return {};
}

}  // namespace

std::string ComplaintOf(const Status& status, Bytes file) {
  if (status.ok()) return "";
  const Finding& it = status.finding();
  const std::string text = Describe(it);
  Require(absl::StartsWith(text, file), "a finding names its file");
  return absl::StrCat(absl::StripSuffix(Bytes(text).substr(file.size()), " [bad-binary]"),
                      it.cause.empty() ? "" : " +cause", it.remedy.empty() ? "" : " +remedy");
}

void ObjectTruth::Add(const program::Section& it, Bytes content) {
  absl::StrAppend(&sections, "section ", it.name, " ", it.address, " ", it.size, " ", it.stored,
                  it.compressed, it.loaded, it.constants, it.executable, " ",
                  absl::BytesToHexString(it.stored ? content : ""), "\n");
}

void ObjectTruth::Add(const program::Segment& it) {
  absl::StrAppend(&segments, "segment ", it.address, " ", it.file_size, " ", it.executable, "\n");
}

void ObjectTruth::Add(const program::Symbol& it) {
  absl::StrAppend(&symbols, it.name, " ", it.address, " ", it.size, " ", it.function, it.in_code,
                  "\n");
}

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

void CheckMadeFile(MadeFile (*make)(Random&), Bytes input) {
  Random random(Md5Hash(input));
  const MadeFile made = make(random);
  const std::string path = "made";
  const auto source_of = [&](const std::string& bytes) {
    if (random.OneIn(2)) return program::ObjectSource::FromBytes(bytes, path);
    const MemoryFile file(bytes);
    return *program::ObjectSource::FromDescriptor(Descriptor(dup(file.descriptor())), path);
  };
  const program::Objects objects =
      RequireOk(OpenObjects(source_of(made.bytes)), "a generated file opens");
  std::string found, wanted;
  for (const auto& object : objects) found += TextOf(FoundIn(*object, path.size()));
  for (const ObjectTruth& truth : made.objects) wanted += TextOf(truth);
  RequireSame(found, wanted, "a generated file is read as what it was made from");
  const auto& [at, bytes, complaint] = random.Pick(made.flaws);
  std::string damaged = made.bytes;
  damaged.replace(at, bytes.empty() ? damaged.size() : bytes.size(), bytes);
  RequireSame(ComplaintOf(ReadEverything(source_of(damaged)), path), complaint,
              "a known damage draws its finding");
}

}  // namespace profvet::fuzz
