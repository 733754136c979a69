#include "fuzz/oracle/instr.h"

#include "fuzz/harness/memory_file.h"
#include "fuzz/oracle/llvm_errors.h"
#include "llvm/ProfileData/InstrProfReader.h"
#include "llvm/ProfileData/InstrProfWriter.h"
#include "llvm/Support/MemoryBuffer.h"

namespace profvet::fuzz {
namespace {

std::unique_ptr<llvm::MemoryBuffer> InstrBuffer(Bytes file) {
  return llvm::MemoryBuffer::getMemBufferCopy({file.data(), file.size()});
}

instr::Name InstrName(llvm::StringRef text) { return instr::Name({text.data(), text.size()}); }

uint64_t InstrFlags(const llvm::InstrProfReader& reader) {
  return (reader.isIRLevelProfile() ? format::kIrLevel : 0) |
         (reader.hasCSIRLevelProfile() ? format::kContextSensitive : 0) |
         (reader.instrEntryBBEnabled() ? format::kEntryFirst : 0) |
         (reader.instrLoopEntriesEnabled() ? format::kLoopEntries : 0) |
         (reader.hasSingleByteCoverage() ? format::kOneByteCounters : 0) |
         (reader.functionEntryOnly() ? format::kFunctionEntryOnly : 0) |
         (reader.hasTemporalProfile() ? format::kTemporal : 0);
}

instr::Record InstrRecord(const llvm::NamedInstrProfRecord& theirs) {
  instr::Record record{InstrName(theirs.Name), theirs.Hash, theirs.Counts, theirs.BitmapBytes};
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    for (uint32_t i = 0; i < theirs.getNumValueSites(kind); ++i) {
      instr::ValueSite& site = record.sites[kind].emplace_back();
      for (const auto [value, count] : theirs.getValueArrayForSite(kind, i)) {
        site.push_back({value, count});
      }
    }
  }
  return record;
}

Status LoadInstrInput(const WeightedFile& input, llvm::InstrProfWriter& writer) {
  auto opened = llvm::InstrProfReader::create(InstrBuffer(input.file));
  RETURN_IF_ERROR(FromLlvm(opened.takeError()));
  llvm::InstrProfReader& reader = **opened;
  RETURN_IF_ERROR(FromLlvm(writer.mergeProfileKind(reader.getProfileKind())));
  for (llvm::NamedInstrProfRecord& record : reader) {
    writer.addRecord(std::move(record), input.weight, llvm::consumeError);
  }
  RETURN_IF_ERROR(FromLlvm(reader.getError()));
  for (const auto& name : reader.getSymtab().getVTableNames()) writer.addVTableName(name.getKey());
  if (reader.hasTemporalProfile()) {
    auto& traces = reader.getTemporalProfTraces(input.weight);
    if (!traces.empty()) {
      writer.addTemporalProfileTraces(traces, reader.getTemporalProfTraceStreamSize());
    }
  }
  std::vector<llvm::object::BuildID> ids;
  RETURN_IF_ERROR(FromLlvm(reader.readBinaryIds(ids)));
  writer.addBinaryIds(ids);
  return {};
}

}  // namespace

Result<instr::Profile> LlvmRead(Bytes file) {
  auto opened = llvm::InstrProfReader::create(InstrBuffer(file));
  RETURN_IF_ERROR(FromLlvm(opened.takeError()));
  llvm::InstrProfReader& reader = **opened;
  instr::Profile profile{.flags = InstrFlags(reader)};
  for (llvm::NamedInstrProfRecord& record : reader) {
    // Taken away, since the text reader would leave its bitmap to the next record.
    profile.records.push_back(InstrRecord(std::exchange(record, {})));
  }
  RETURN_IF_ERROR(FromLlvm(reader.getError()));
  std::vector<llvm::object::BuildID> ids;
  RETURN_IF_ERROR(FromLlvm(reader.readBinaryIds(ids)));
  for (const auto& id : ids) profile.binary_ids.emplace_back(id.begin(), id.end());
  for (const auto& name : reader.getSymtab().getVTableNames()) {
    profile.vtable_names.push_back(InstrName(name.getKey()));
  }
  RETURN_IF_ERROR(FromLlvm(reader.getError()));
  if ((profile.flags & format::kTemporal) != 0) {
    for (const llvm::TemporalProfTraceTy& trace : reader.getTemporalProfTraces()) {
      profile.traces.push_back({trace.Weight, trace.FunctionNameRefs});
    }
    profile.trace_stream_size = reader.getTemporalProfTraceStreamSize();
  }
  return profile;
}

Result<instr::Record> LlvmLookUp(Bytes indexed, const instr::Name& name, uint64_t hash) {
  auto reader = llvm::IndexedInstrProfReader::create(InstrBuffer(indexed));
  RETURN_IF_ERROR(FromLlvm(reader.takeError()));
  auto record = (*reader)->getInstrProfRecord({name.text().data(), name.text().size()}, hash);
  RETURN_IF_ERROR(FromLlvm(record.takeError()));
  return InstrRecord(*record);
}

Result<std::string> LlvmMerge(const Workload& inputs, LlvmOutput output, bool sparse) {
  constexpr uint64_t kTracesKept = 100;
  constexpr uint64_t kLongestTrace = 10000;
  llvm::InstrProfWriter writer(sparse, kTracesKept, kLongestTrace);
  for (const WeightedFile& input : inputs) RETURN_IF_ERROR(LoadInstrInput(input, writer));
  const MemoryFile file;
  llvm::raw_fd_ostream stream(file.descriptor(), /*shouldClose=*/false);
  // The writer looks for repeated values after it has written, and the tool only warns of them.
  llvm::consumeError(output == LlvmOutput::kText ? writer.writeText(stream) : writer.write(stream));
  stream.flush();
  return file.Read();
}

}  // namespace profvet::fuzz
