// Output that is formatted in place and handed on in large pieces.

#ifndef PROFVET_COVERAGE_TEXT_BUFFER_H_
#define PROFVET_COVERAGE_TEXT_BUFFER_H_

#include <charconv>
#include <concepts>
#include <cstring>
#include <functional>
#include <memory>

#include "base/bytes.h"
#include "base/status.h"

namespace profvet::coverage {

class TextBuffer {
 public:
  using Sink = std::function<Status(Bytes)>;

  // Keeps all of its text.
  TextBuffer() = default;
  // Stays small. After the sink's first failure, the rest of the text is dropped.
  explicit TextBuffer(Sink sink) : sink_(std::move(sink)) {}

  // Takes strings, characters and unsigned numbers.
  template <typename... Pieces>
  void Put(const Pieces&... pieces) {
    (PutOne(pieces), ...);
  }
  void Repeat(char character, size_t times) {
    if (times > 0) std::memset(Take(times), character, times);
  }

  // What has not been handed on.
  Bytes text() const { return {bytes_.get(), size_}; }
  void Clear() { size_ = 0; }
  // Hands on the rest, and tells whether the sink took everything.
  Status Flush();

 private:
  char* Take(size_t size) {
    if (capacity_ - size_ < size) MakeRoom(size);
    size_ += size;
    return bytes_.get() + size_ - size;
  }
  void MakeRoom(size_t size);

  void PutOne(char character) { *Take(1) = character; }
  void PutOne(absl::string_view text) {
    if (!text.empty()) std::memcpy(Take(text.size()), text.data(), text.size());
  }
  template <std::unsigned_integral Number>
    requires(sizeof(Number) > 1)
  void PutOne(Number number) {
    constexpr size_t kMostDigits = 20;
    if (number < 10) return PutOne(static_cast<char>('0' + number));
    char* start = Take(kMostDigits);
    size_ = std::to_chars(start, start + kMostDigits, number).ptr - bytes_.get();
  }

  Sink sink_;
  Status status_;
  std::unique_ptr<char[]> bytes_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_TEXT_BUFFER_H_
