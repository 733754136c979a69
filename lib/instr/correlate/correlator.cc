#include "instr/correlate/correlator.h"

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "instr/correlate/restore.h"
#include "instr/io/sections.h"

namespace profvet::correlate {

Status Correlator::AddModules(const std::vector<program::Module>& modules) {
  for (const program::Module& module : modules) {
    if (!module.linked || !module.record_bytes.empty()) continue;
    Result<Program> program = Program::FromEither(module.path);
    if (program.ok()) {
      named_.push_back(*std::move(program));
    } else if (program.finding().rule == &kOutOfResources) {
      return program.status();
    }
  }
  return {};
}

Result<const Program*> Correlator::WriterOf(const instr::RawSegment& segment) const {
  Result<const Program*> named = WriterAmong(named_, segment);
  Cursor section = segment.CursorOver(segment.sections().binary_ids);
  const std::vector<std::string> ids = instr::ReadRawBinaryIds(section, segment.version());
  if (named.ok() || folders_.empty() || !section.ok()) return named;

  Finding finding = named.finding();
  finding.cause = "--debug-file-directory finds a program by the build ID in its profile.";
  finding.remedy = "Link with --build-id, or name the program with --binary-file or --debug-info.";
  for (const std::string& id : ids) {
    const std::string hex = absl::BytesToHexString(id);
    for (const std::string& folder : folders_) {
      const std::string path =
          absl::StrCat(folder, "/.build-id/", hex.substr(0, 2), "/", hex.substr(2), ".debug");
      finding.remedy = absl::StrCat("Put the unstripped program, or a link to it, at ", path, ".");
      std::error_code error;
      if (!std::filesystem::exists(path, error)) continue;
      const std::scoped_lock lock(mutex_);
      if (!found_.contains(path)) found_.emplace(path, read_(path));
      const Result<Program>& program = found_.at(path);
      if (program.ok()) return WriterAmong({&*program, 1}, segment);
      // The finding will be placed in the profile, so its message must name the program.
      finding = program.finding();
      finding.message = absl::StrCat("its program ", path, ": ", finding.message);
      finding.file.clear();
      finding.offset.reset();
      return finding;
    }
  }
  return finding;
}

Result<std::string> Correlator::Restore(Bytes file) const {
  return RestoreFile(file, [this](const instr::RawSegment& segment) { return WriterOf(segment); });
}

Result<std::string> Correlator::RestoreSegment(const instr::RawSegment& segment) const {
  ASSIGN_OR_RETURN(const Program* program, WriterOf(segment));
  return correlate::RestoreSegment(segment, *program);
}

}  // namespace profvet::correlate
