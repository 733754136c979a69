// Cuts a script, as it arrives, into pieces that can be parsed apart.

#ifndef PROFVET_SAMPLE_PROFGEN_SCRIPT_PIECES_H_
#define PROFVET_SAMPLE_PROFGEN_SCRIPT_PIECES_H_

#include <cstddef>
#include <functional>
#include <string>

#include "base/bytes.h"
#include "base/status.h"

namespace profvet::sample::profgen {

// A piece fits in a processor's own cache. No line can be longer.
inline constexpr size_t kScriptPieceSize = 256 << 10;

// Fills some of `into`, and says how much: 0 at the end.
using ByteSource = std::function<Result<size_t>(char* into, size_t size)>;

// Where the cuts fall depends only on the bytes, not on how the source hands them out.
class ScriptPieces {
 public:
  explicit ScriptPieces(ByteSource source, size_t piece_size = kScriptPieceSize)
      : source_(std::move(source)), piece_size_(piece_size) {}

  // The next piece, fit for ParseScript, or nothing at the end. It lies in `buffer`. Of a line that
  // is too long, only a start that cannot be parsed is kept.
  Result<Bytes> Next(std::string& buffer);

 private:
  Result<size_t> Fill(char* buffer, size_t filled);
  Result<Bytes> CutLongLine(std::string& buffer);

  ByteSource source_;
  size_t piece_size_;
  std::string left_over_;
  bool started_ = false;
  bool ended_ = false;
};

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_SCRIPT_PIECES_H_
