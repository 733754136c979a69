#include "runtime/event_log.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "runtime/continuous.h"
#include "runtime/core/file_writes.h"
#include "runtime/core/name_hash.h"
#include "runtime/core/sandbox.h"
#include "runtime/delivery.h"
#include "runtime/self.h"

namespace profvet::runtime {
namespace {

using format::EventKind;
using format::WriteEffect;
using format::WriteOutcome;

char module_path[PATH_MAX];

// Once, since the child of a fork must not take the loader's lock.
void FindModulePath() {
  if (module_path[0] != '\0') return;
  const char* name = "/proc/self/exe";
  const auto find = [](dl_phdr_info* module, size_t, void* found) {
    for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (AddressOf(module_path) - module->dlpi_addr - segment.p_vaddr >= segment.p_memsz) continue;
      *static_cast<const char**>(found) = module->dlpi_name;
      return 1;
    }
    return 0;
  };
  if (!ThisModule().is_executable) dl_iterate_phdr(find, static_cast<void*>(&name));
  if (InSandbox() || realpath(name, module_path) == nullptr) Text(module_path) << name;
}

auto ReaderOf(char* counters) {
  return [counters](uint64_t index) { return CountAt(ThisModule().module, {counters}, index); };
}

uint64_t LoggedSize() { return IsLogging() ? ThisModule().module.counters.size() : 0; }

WriteOutcome OutcomeOf(Update update, bool opened) {
  if (update.ok()) return WriteOutcome::kWritten;
  if (!opened) return WriteOutcome::kOpenFailed;
  return update.refusal != nullptr ? WriteOutcome::kRefused : WriteOutcome::kFailed;
}

void AddStoredBuildId(LogLine& line, int fd, const Placement& placement) {
  char id[8 + 64];
  const uint64_t offset = placement.start + placement.image.binary_ids;
  if (placement.image.header.binary_ids_size == 0 || ReadAt(fd, offset, id) < 8) return;
  if (const auto size = Load<uint64_t>(id); size <= 64) line.Hex("build_id", View(id + 8, size));
}

// Calls `visit(name, index)` for each record that PROFVET_LOG_FUNCTIONS names.
template <typename Visit>
void ForEachSelected(const Module& module, const Visit& visit) {
  const char* list = getenv(format::kEventLogFunctionsVariable);
  while (list != nullptr && *(list += strspn(list, ", ")) != '\0') {
    const View word(list, strcspn(list, ", "));
    list += word.size();
    const char* end = word.data();
    const uint64_t number = ReadNumber(end);
    const bool is_hash = end == list;
    const uint64_t name_hash = HashName(word);
    for (uint64_t index = 0; index < module.num_records(); ++index) {
      const char* record = module.record(index);
      if (is_hash ? Module::FunctionHash(record) == number
                  : Module::NameHash(record) == name_hash) {
        visit(word, index);
      }
    }
  }
}

}  // namespace

void LogLoad(EventKind kind) {
  if (!IsLogging()) return;
  FindModulePath();
  const Self& self = ThisModule();
  LogLine line(kind);
  line.Number("parent", InSandbox() ? 0 : getppid()).String("path", module_path);
  line.Number("counters", self.module.num_counters()).Number("flags", self.module.version >> 32);
  line.Hex("build_id", self.build_id);
  if (kind == EventKind::kInherit) line.Counters("memory", [](uint64_t) { return uint64_t{0}; });
}

void LogDump() {
  if (IsLogging()) const LogLine line(EventKind::kDump);
}

void LogReset(const Tally& tally) {
  if (!IsLogging()) return;
  LogLine(EventKind::kReset).Counters("memory", [&](uint64_t index) {
    return tally.NewCount(index);
  });
}

void LogUnload(const Tally& tally, bool last_write_failed) {
  if (!IsLogging()) return;
  if (MappedCounters() != nullptr) {
    const bool removed =
        !InSandbox() && *MappedFile() != '\0' && access(MappedFile(), F_OK) != 0 && errno == ENOENT;
    LogLine(EventKind::kMappedCounts)
        .Counters("after", ReaderOf(MappedCounters()))
        .Flag("removed", removed);
  }
  LogLine(EventKind::kUnload).Counters("memory", [&](uint64_t index) {
    return tally.NewCount(index) + (last_write_failed ? tally.PendingCount(index) : 0);
  });
}

LoggedWrite::LoggedWrite(const char* path, const Counts& counts)
    : path_(path),
      memory_(LoggedSize()),
      before_(LoggedSize()),
      logging_(IsLogging() && memory_.ok() && before_.ok()) {
  if (!logging_) return;
  const Module& module = ThisModule().module;
  for (uint64_t chunk = 0; chunk < NumChunks(module); ++chunk) {
    const View bytes = ChunkOf(module, counts.counters, chunk);
    Copy(memory_.data() + chunk * kChunkSize,
         counts.Uses(chunk) ? bytes : UnreachedChunk(module).first(bytes.size()));
  }
  LogLine(EventKind::kOpen).Path("path", path_).Counters("memory", ReaderOf(memory_.data()));
}

void LoggedWrite::Finish(Update update, int fd) {
  if (!logging_) return;
  logging_ = false;
  const Module& module = ThisModule().module;
  const uint64_t offset = placement.start + placement.image.counters;
  Scratch after(module.counters.size());
  if (!after.ok()) return;
  // What went to a stream cannot be read back.
  if (fd < 0) Copy(after.data(), memory_.region());
  const bool known = update.ok() && (fd < 0 || ReadAt(fd, offset, after.region()) ==
                                                   static_cast<ssize_t>(module.counters.size()));
  if (!merged) memset(before_.data(), module.unreached(), module.counters.size());
  {
    const WriteEffect effect = mapped ? WriteEffect::kMapped : WriteEffect::kCleared;
    LogLine line(EventKind::kWrite);
    line.Path("path", path_).String("outcome", NameOf(OutcomeOf(update, opened)));
    line.String("effect", NameOf(update.ok() ? effect : WriteEffect::kKept));
    if (update.error != 0) line.Number("errno", update.error);
    if (static struct stat status; fstat(fd, &status) == 0) line.Number("size", status.st_size);
    if (!known) return;
    line.Flag("appended", fd < 0).Number("index", placement.start).Number("offset", offset);
    if (merged) AddStoredBuildId(line, fd, placement);
    line.Counters("before", ReaderOf(before_.data())).Counters("after", ReaderOf(after.data()));
  }
  LogCounters({after.data()});
}

void LoggedWrite::LogCounters(const Counts& after) {
  const Module& module = ThisModule().module;
  const uint64_t size = module.counter_size();
  ForEachSelected(module, [&](View name, uint64_t index) {
    const char* record = module.record(index);
    const uint64_t first = module.CounterOffset(record, index, module.counters_delta()) / size;
    const uint64_t timestamp = format::TimestampCounters(module.version);
    for (uint64_t own = timestamp; own < module.NumCounters(record); ++own) {
      const uint64_t counter = first + own;
      if (counter >= module.num_counters()) break;
      LogLine line(EventKind::kCounter);
      line.String("function", name).Number("hash", Module::FunctionHash(record));
      line.Number("index", own - timestamp)
          .Number("address", AddressOf(&module.counters[counter * size]));
      line.Number("value", ReaderOf(memory_.data())(counter)).Path("path", path_);
      line.Number("offset", placement.start + placement.image.counters + counter * size);
      line.Number("value_before", ReaderOf(before_.data())(counter));
      line.Number("value_after", CountAt(module, after, counter));
    }
  });
}

}  // namespace profvet::runtime
