// How the AFL++ mutator plug-in and `profvet-fuzz mutate` talk: each message is its size, then its
// bytes.

#ifndef PROFVET_FUZZ_ENGINES_FRAMES_H_
#define PROFVET_FUZZ_ENGINES_FRAMES_H_

#include <sys/socket.h>

#include <cstdint>
#include <string>

namespace profvet::fuzz {

inline bool SendFrame(int socket, const void* data, uint32_t size) {
  std::string frame(reinterpret_cast<const char*>(&size), sizeof size);
  frame.append(static_cast<const char*>(data), size);
  return send(socket, frame.data(), frame.size(), MSG_NOSIGNAL) == std::ssize(frame);
}

inline bool ReceiveFrame(int socket, std::string& frame) {
  uint32_t size = 0;
  if (recv(socket, &size, sizeof size, MSG_WAITALL) != sizeof size) return false;
  frame.resize(size);
  return size == 0 || recv(socket, frame.data(), size, MSG_WAITALL) == std::ssize(frame);
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_ENGINES_FRAMES_H_
