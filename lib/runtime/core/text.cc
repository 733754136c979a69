#include "runtime/core/text.h"

namespace profvet::runtime {

Text& Text::operator<<(View text) {
  const size_t room = buffer_.size() - 1 - size_;
  if (text.size() > room) {
    overflowed_ = true;
    text = text.first(room);
  }
  Copy(&buffer_[size_], text);
  size_ += text.size();
  buffer_[size_] = '\0';
  return *this;
}

Text& Text::operator<<(uint64_t number) {
  char digits[20];
  size_t first = sizeof digits;
  do {
    digits[--first] = static_cast<char>('0' + number % 10);
    number /= 10;
  } while (number != 0);
  return *this << View(digits).subspan(first);
}

Text& Text::Hex(View bytes) {
  const View digits = "0123456789abcdef";
  for (const unsigned char byte : bytes) {
    *this << digits.subspan(byte >> 4, 1) << digits.subspan(byte & 15, 1);
  }
  return *this;
}

uint64_t ReadNumber(const char*& place) {
  const bool hexadecimal = place[0] == '0' && (place[1] | ' ') == 'x';
  if (hexadecimal) place += 2;
  for (uint64_t number = 0;; ++place) {
    const int letter = *place | ' ';
    const bool is_letter = hexadecimal && letter >= 'a' && letter <= 'f';
    if (!is_letter && (*place < '0' || *place > '9')) return number;
    number = number * (hexadecimal ? 16 : 10) + (is_letter ? letter - 'a' + 10 : *place - '0');
  }
}

}  // namespace profvet::runtime
