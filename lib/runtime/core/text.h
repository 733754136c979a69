// Builds text in a fixed buffer, without stdio and its locks.

#ifndef PROFVET_RUNTIME_CORE_TEXT_H_
#define PROFVET_RUNTIME_CORE_TEXT_H_

#include "runtime/core/memory.h"

namespace profvet::runtime {

// The buffer must not be empty. It always holds a terminating zero; what does not fit is dropped.
class Text {
 public:
  explicit Text(Region buffer) : buffer_(buffer) { buffer_[0] = '\0'; }

  Text& operator<<(View text);
  Text& operator<<(const char* text) { return *this << View(text, strlen(text)); }
  Text& operator<<(uint64_t number);
  Text& Hex(View bytes);

  bool overflowed() const { return overflowed_; }
  View view() const { return buffer_.first(size_); }

 private:
  Region buffer_;
  size_t size_ = 0;
  bool overflowed_ = false;
};

// Reads a decimal number, or a hexadecimal one after "0x", and moves past it. strtoull would tie
// the archive to the glibc that it was built with, whose headers rename that function.
uint64_t ReadNumber(const char*& place);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_TEXT_H_
