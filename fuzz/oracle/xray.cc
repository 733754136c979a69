#include "fuzz/oracle/xray.h"

#include "fuzz/oracle/llvm_errors.h"
#include "llvm/XRay/Trace.h"

namespace profvet::fuzz {

Result<std::vector<xray::Event>> LlvmXrayEvents(Bytes log) {
  const llvm::DataExtractor bytes(llvm::StringRef(log.data(), log.size()), true, 8);
  llvm::Expected<llvm::xray::Trace> trace = llvm::xray::loadTrace(bytes);
  if (!trace) return FromLlvm(trace.takeError());
  std::vector<xray::Event> events;
  for (const llvm::xray::XRayRecord& record : *trace) {
    const auto kind = static_cast<xray::Kind>(record.Type);
    // LLVM leaves the function id and event type of earlier records in those that have none.
    uint32_t id = IsFunction(kind) ? record.FuncId : 0;
    if (kind == xray::Kind::kTypedEvent) id = record.RecordType;
    events.push_back(
        {kind, id, record.CPU, record.PId, record.TId, record.TSC, record.CallArgs, record.Data});
  }
  return events;
}

}  // namespace profvet::fuzz
