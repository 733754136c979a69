#include "coverage/sources.h"

#include <cerrno>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "coverage/rules.h"
#include "os/descriptor.h"
#include "os/input_file.h"
#include "os/output_file.h"

namespace profvet::coverage {

const TextLines* SourceTexts::LinesOf(uint32_t file) {
  const auto [known, is_new] = sources_.try_emplace(file);
  Source& source = known->second;
  if (is_new) Read(report_.LocalPathOf(file), source);
  return source.lines ? &*source.lines : nullptr;
}

void SourceTexts::Read(const std::string& path, Source& source) {
  // A program can name any path, and a pipe or a device might never end.
  std::error_code error;
  const bool odd = std::filesystem::is_other(path, error) || path == "-";
  Result<std::string> text = odd ? Finding(kIoError, "is no regular file") : ReadFile(path);
  if (text.ok()) {
    source.text = *std::move(text);
    source.lines = SourceLines(source.text);
  } else if (text.finding().rule == &kOutOfResources) {
    shortage_ = text.status();
  } else {
    findings_.Add(FileFinding(kMissingSource, path, text.finding().message));
  }
}

void SourceTexts::CheckLength(const Listing& listing) {
  const TextLines* lines = LinesOf(listing.file);
  const uint32_t needed = listing.segments.empty() ? 0 : listing.segments.back().start.line;
  if (lines == nullptr || needed <= lines->size() + 1) return;
  Finding finding = FileFinding(
      kMissingSource, report_.LocalPathOf(listing.file),
      absl::StrCat("has ", Plural(lines->size(), "line"), ", but had ", needed, " or more"));
  finding.cause = "The file has changed since the program was built.";
  finding.remedy = "Use the source that the program was built from.";
  findings_.Add(std::move(finding));
}

Status WritePage(const std::string& path, absl::FunctionRef<Status(TextBuffer&)> write) {
  const std::string folder = std::filesystem::path(path).parent_path();
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  errno = error.value();
  if (error) return ErrnoFinding(folder, "make the folder");
  ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  TextBuffer out([&](Bytes piece) { return file.Write(piece); });
  RETURN_IF_ERROR(write(out));
  RETURN_IF_ERROR(out.Flush());
  return file.Commit();
}

Status WritePage(const std::string& path, Bytes text) {
  return WritePage(path, [&](TextBuffer& out) {
    out.Put(text);
    return Status();
  });
}

}  // namespace profvet::coverage
