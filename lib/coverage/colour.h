// The terminal colours of llvm-cov's text.

#ifndef PROFVET_COVERAGE_COLOUR_H_
#define PROFVET_COVERAGE_COLOUR_H_

#include "coverage/text_buffer.h"

namespace profvet::coverage {

// The numbers are those of the escape sequences.
enum class Colour : uint32_t {
  kNone = 0,
  kRed = 31,
  kGreen = 32,
  kYellow = 33,
  kMagenta = 35,
  kCyan = 36,
  kOnRed = 41,
  kOnCyan = 46,
};

template <typename... Pieces>
void PutColoured(bool wanted, Colour colour, TextBuffer& out, const Pieces&... pieces) {
  if (!wanted || colour == Colour::kNone) return out.Put(pieces...);
  out.Put("\033[0;", static_cast<uint32_t>(colour), 'm', pieces..., "\033[0m");
}

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_COLOUR_H_
