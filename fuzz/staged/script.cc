#include "fuzz/staged/script.h"

#include <sched.h>
#include <sys/syscall.h>

#include <csignal>

namespace profvet::fuzz::staged {
namespace {

// Each is `mov $NUMBER, %REGISTER`, which eight bytes follow.
constexpr uint16_t kSetRax = 0xb848, kSetRcx = 0xb948, kSetRsi = 0xbe48, kSetRdi = 0xbf48;
constexpr uint16_t kSetArgument[] = {kSetRdi, kSetRsi, 0xba48, 0xba49, 0xb849, 0xb949};

}  // namespace

std::string WithFixedLayout(ElfImage image) {
  image.sections.resize(16, {".unused"});
  return image.Write();
}

std::string EmptyFunctions(size_t count) {
  std::string code(count * kFunctionSize, '\xc3');                                    // ret
  for (size_t i = 0; i < count; ++i) code.replace(i * kFunctionSize, 2, "\x55\x5d");  // push, pop
  return code;
}

std::string Words(std::initializer_list<uint64_t> words) {
  ByteWriter out;
  PutWords(out, 8, words);
  return out.Take();
}

uint64_t Script::Constant(Bytes bytes) {
  code_.U8(0xe9);  // jmp
  code_.U32(bytes.size() + 1);
  const uint64_t address = Here();
  code_.Append(bytes);
  code_.U8(0);
  return address;
}

uint64_t Script::ValueOf(const Argument& argument) {
  return argument.bytes ? Constant(*argument.bytes) : argument.number;
}

void Script::Set(uint16_t instruction, uint64_t value) {
  code_.U16(instruction);
  code_.U64(value);
}

void Script::System(uint64_t number, std::initializer_list<Argument> arguments,
                    std::optional<int64_t> result) {
  for (size_t i = 0; i < std::size(kSetArgument); ++i) {
    Set(kSetArgument[i], i < arguments.size() ? ValueOf(arguments.begin()[i]) : 0);
  }
  Set(kSetRax, number);
  code_.Append("\x0f\x05");  // syscall
  if (!result) return;
  Set(kSetRcx, *result);
  code_.Append("\x48\x39\xc8\x74\x02\x0f\x0b");  // cmp %rcx, %rax; je .+4; ud2
}

void Script::Call(uint64_t function, const Argument& argument) {
  Set(kSetRdi, ValueOf(argument));
  Set(kSetRax, function);
  code_.Append("\xff\xd0");  // call *%rax
}

void Script::Store(uint64_t address, Bytes bytes) {
  Set(kSetRsi, Constant(bytes));
  Set(kSetRdi, address);
  Set(kSetRcx, bytes.size());
  code_.Append("\xf3\xa4");  // rep movsb
}

void Script::Raise(int signal) {
  System(SYS_getpid, {}, std::nullopt);
  code_.Append("\x48\x89\xc7");  // mov %rax, %rdi
  Set(kSetRsi, signal);
  Set(kSetRax, SYS_kill);
  code_.Append("\x0f\x05");
}

void Script::InClone(uint64_t flags, absl::FunctionRef<void()> body) {
  System(SYS_clone, {flags}, std::nullopt);
  code_.Append("\x48\x85\xc0\x0f\x85");  // test %rax, %rax; jnz
  code_.U32(0);
  const size_t start = code_.size();
  body();
  code_.Patch<uint32_t>(start - 4, code_.size() - start);
}

void Script::InProcess(absl::FunctionRef<void()> body) {
  InClone(SIGCHLD, body);
  System(SYS_wait4, {UINT64_MAX}, std::nullopt);
}

void Script::InThread(absl::FunctionRef<void()> body) {
  InClone(CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_VFORK, [&] {
    body();
    System(SYS_exit, {});
  });
}

std::string Script::ProgramStartingAt(uint64_t entry) const {
  ElfImage image{.type = ET_EXEC};
  const uint16_t text =
      image.Add({".text", std::string(code_.bytes()), kLoaderHook, SHF_EXECINSTR});
  image.AddSymbols({{"_dl_debug_state", text, kLoaderHook},
                    {"exit", text, kExit},
                    {"fclose", text, kClose},
                    {"_r_debug", text, kLoaderState, 0, STT_OBJECT}});
  return WithFixedLayout(image).replace(offsetof(Elf64_Ehdr, e_entry), 8, Words({entry}));
}

}  // namespace profvet::fuzz::staged
