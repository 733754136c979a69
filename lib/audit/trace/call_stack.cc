#include "audit/trace/call_stack.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "audit/trace/processor.h"

namespace profvet::audit {

bool IsCrash(int signal) {
  return signal == SIGABRT || signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
         signal == SIGFPE || signal == SIGTRAP || signal == SIGSYS;
}

Stack Unwinder::StackOf(Tid tid, const AddressSpace& space) {
  // A Rust panic passes about fifteen frames of the standard library on its way to abort.
  constexpr int kMostFrames = 24;
  constexpr size_t kMostTablesKept = 64;
  const std::vector<std::shared_ptr<LoadedImage>> modules = space.Audited();
  const std::optional<Registers> registers = modules.empty() ? std::nullopt : ReadRegisters(tid);
  if (!registers) return {};
  if (tables_.size() > kMostTablesKept) tables_.clear();
  const std::vector<CodeMapping> mappings = CodeMappings(ReadProcFile(tid, "maps"));
  const auto read = [&](uint64_t address) {
    uint64_t word = 0;
    const bool ok = space.Read(tid, address, reinterpret_cast<char*>(&word), sizeof word);
    return ok ? std::optional(word) : std::nullopt;
  };

  Stack stack;
  std::optional<program::FrameRegisters> frame = {
      {registers->instruction, registers->stack, registers->frame, registers->link}};
  for (int depth = 0; frame && depth < kMostFrames; ++depth) {
    // A return address is past its call, and may belong to the next line or function.
    const uint64_t address = frame->instruction - (depth > 0 ? 1 : 0);
    const auto mapping = std::ranges::find_if(
        mappings, [&](const CodeMapping& it) { return it.start <= address && address < it.end; });
    const std::optional<FoundFile> file =
        mapping != mappings.end() ? finder_.Find(tid, *mapping) : std::nullopt;
    if (!file) break;
    auto tables = tables_.find(file->version());
    if (tables == tables_.end()) {
      tables =
          tables_.try_emplace(file->version(), OpenToInspect(file->path, O_RDONLY).get()).first;
    }
    const std::optional<uint64_t> linked =
        tables->second.AddressOf(address - mapping->start + mapping->offset);
    if (!linked) break;
    for (const auto& module : modules) {
      if (module->bias + *linked == address && module->file == mapping->file) {
        stack.push_back({module->id(), *linked});
      }
    }
    frame = tables->second.CallerOf(*linked, *frame, read);
  }
  return stack;
}

}  // namespace profvet::audit
