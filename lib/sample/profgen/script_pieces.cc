#include "sample/profgen/script_pieces.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/lines.h"
#include "base/rules.h"
#include "sample/profgen/scan.h"
#include "sample/profgen/script.h"

namespace profvet::sample::profgen {
namespace {

// Refuses what is no script at all. Damage that starts at the first byte is still only damage.
Status CheckScriptStart(Bytes start) {
  if (absl::StartsWith(start, "PERFILE2")) {
    Finding finding(kUnknownFormat, "this is perf's own recording, not a script");
    finding.remedy = "Name it with --perfdata.";
    return finding;
  }
  const Bytes first_line = start.substr(0, start.find('\n'));
  if (absl::StartsWith(start, "\x1f\x8b") || absl::StartsWith(start, "\x28\xb5\x2f\xfd")) {
    Finding finding(kUnknownFormat, "the script is compressed");
    finding.remedy = "Decompress it into a pipe, and give --perfscript=-.";
    return finding;
  }
  const bool utf16 = absl::StartsWith(start, "\xff\xfe") || absl::StartsWith(start, "\xfe\xff");
  const bool only_returns = first_line.size() + 1 >= start.size() && absl::StrContains(start, '\r');
  return utf16 || only_returns ? LineReader::Open(first_line).status() : Status();
}

}  // namespace

Result<size_t> ScriptPieces::Fill(char* buffer, size_t filled) {
  while (!ended_ && filled < piece_size_) {
    ASSIGN_OR_RETURN(const size_t got, source_(buffer + filled, piece_size_ - filled));
    filled += got;
    ended_ = got == 0;
  }
  return filled;
}

Result<Bytes> ScriptPieces::Next(std::string& buffer) {
  buffer.resize(piece_size_ + 1 + kScanPadding);
  left_over_.copy(buffer.data(), left_over_.size());
  ASSIGN_OR_RETURN(size_t filled, Fill(buffer.data(), left_over_.size()));
  left_over_.clear();
  if (ended_ && filled > 0 && buffer[filled - 1] != '\n') buffer[filled++] = '\n';
  Bytes text(buffer.data(), filled);
  if (!std::exchange(started_, true)) {
    RETURN_IF_ERROR(CheckScriptStart(text));
    absl::ConsumePrefix(&text, "\xef\xbb\xbf");
  }
  if (ended_) return text;
  const size_t whole = WholeSamplesIn(text);
  if (whole == 0) return CutLongLine(buffer);
  left_over_.assign(text.begin() + whole, text.end());
  return text.substr(0, whole);
}

Result<Bytes> ScriptPieces::CutLongLine(std::string& buffer) {
  while (!ended_) {
    ASSIGN_OR_RETURN(const size_t filled, Fill(buffer.data(), 0));
    const Bytes text(buffer.data(), filled);
    if (const size_t end = text.find('\n'); end != Bytes::npos) {
      left_over_.assign(text.begin() + end + 1, text.end());
      break;
    }
  }
  buffer = absl::StrCat("(a line of more than ", piece_size_, " bytes)\n");
  const size_t size = buffer.size();
  buffer.resize(size + kScanPadding);
  return Bytes(buffer.data(), size);
}

}  // namespace profvet::sample::profgen
