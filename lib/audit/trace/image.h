// What the tracer needs to know about a program or library, read once for all processes.

#ifndef PROFVET_AUDIT_TRACE_IMAGE_H_
#define PROFVET_AUDIT_TRACE_IMAGE_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "audit/ledger/counter_map.h"
#include "audit/ledger/event.h"
#include "audit/trace/breakpoint.h"
#include "audit/trace/code_mapping.h"
#include "program/object_file.h"

namespace profvet::audit {

// Addresses are as linked.
struct Image {
  std::vector<program::Segment> segments;
  std::vector<Hook> hooks;
  uint64_t loader_state = 0;  // The address of _r_debug, in the dynamic linker.

  // The rest is set only if the file is instrumented.
  std::shared_ptr<CounterMap> counter_map;
  std::string obstacle;  // Why it cannot be audited, if so.
  bool stripped = false;
  uint64_t compiled_pattern = 0;  // The address of __llvm_profile_filename.
};

class ImageCache {
 public:
  // Null if the file cannot be found or read, and so may or may not be instrumented.
  std::shared_ptr<const Image> Find(Tid tid, const CodeMapping& mapping);

  // Lifts the breakpoint at `address`, if the code there is a hook of any image. This needs no
  // knowledge of the process, and no memory.
  bool LiftAny(Tid tid, uint64_t address) const;

  // For the ledger: the counter map of the module that a `load` names, if that build can still be
  // read.
  std::shared_ptr<const CounterMap> CounterMapOf(const events::Load& load);

 private:
  std::string UniqueName(const std::string& name, const CounterMap& map) const;

  MappedFileFinder finder_;
  std::map<std::pair<std::string, FoundFile::Version>, std::shared_ptr<const Image>> images_;
  // The instrumented ones, by the path that events give them.
  std::multimap<std::string, std::shared_ptr<const CounterMap>> named_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_IMAGE_H_
