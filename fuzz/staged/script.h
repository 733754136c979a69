// A program for x86-64 that makes the given system calls and stores, in order. It is put together
// as machine code, so a run needs no compiler and no C library.

#ifndef PROFVET_FUZZ_STAGED_SCRIPT_H_
#define PROFVET_FUZZ_STAGED_SCRIPT_H_

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "fuzz/objects/elf_writer.h"

namespace profvet::fuzz::staged {

// WithFixedLayout puts the first section at this offset.
inline constexpr uint64_t kFirstOffset = 64 + 16 * 56;
std::string WithFixedLayout(ElfImage image);

// Functions that return at once, each at a multiple of kFunctionSize.
inline constexpr uint64_t kFunctionSize = 16;
std::string EmptyFunctions(size_t count);

// A number, or bytes that are passed by their address, with a 0 after them.
struct Argument {
  Argument(std::convertible_to<uint64_t> auto value) : number(value) {}
  Argument(std::string text) : bytes(std::move(text)) {}

  uint64_t number = 0;
  std::optional<std::string> bytes;
};

std::string Words(std::initializer_list<uint64_t> words);

class Script {
 public:
  // The program stands in for the dynamic linker and the C library too.
  static constexpr uint64_t kLoaderHook = 0x400000 + kFirstOffset;
  static constexpr uint64_t kExit = kLoaderHook + kFunctionSize;
  static constexpr uint64_t kClose = kExit + kFunctionSize;
  static constexpr uint64_t kLoaderState = 0x300000;  // The script must map this page.

  Script() { code_.Append(EmptyFunctions(3)); }

  uint64_t Here() const { return kLoaderHook + code_.size(); }
  // Gives the address of a copy.
  uint64_t Constant(Bytes bytes);

  // The program dies of SIGILL if the call gives anything but `result`.
  void System(uint64_t number, std::initializer_list<Argument> arguments,
              std::optional<int64_t> result = 0);
  void Call(uint64_t function, const Argument& argument = 0);
  void Store(uint64_t address, Bytes bytes);
  void Raise(int signal);
  // Both wait for the end of `body`. That of a process must end it.
  void InProcess(absl::FunctionRef<void()> body);
  void InThread(absl::FunctionRef<void()> body);

  std::string ProgramStartingAt(uint64_t entry) const;

 private:
  uint64_t ValueOf(const Argument& argument);
  void Set(uint16_t instruction, uint64_t value);
  void InClone(uint64_t flags, absl::FunctionRef<void()> body);

  ByteWriter code_;
};

}  // namespace profvet::fuzz::staged

#endif  // PROFVET_FUZZ_STAGED_SCRIPT_H_
