// What the runtime says on standard error. The rest of the project returns findings; this code has
// nobody to return them to.

#ifndef PROFVET_RUNTIME_MESSAGES_H_
#define PROFVET_RUNTIME_MESSAGES_H_

#include <limits.h>

#include "runtime/core/text.h"

namespace profvet::runtime {

// Writes all of it, and outside a sandbox never raises SIGPIPE or SIGXFSZ. Returns an errno value,
// or 0.
int WriteQuietly(int fd, View bytes);

// Where standard error is closed, a profile can get its descriptor. No message is printed then.
void SetProfileIsAtStandardError(bool is_there);

// Prints one line, with control characters replaced. `line` has room for one more character.
void PrintLine(char* line, size_t size);

template <typename... Pieces>
[[gnu::noinline, gnu::cold]] void Say(const char* severity, Pieces... pieces) {
  Scratch line(PATH_MAX);
  if (!line.ok()) return;
  Text text(line.region());
  text << "profvet runtime: " << severity << ": ";
  (text << ... << pieces);
  PrintLine(line.data(), text.view().size());
}

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_MESSAGES_H_
