// What the tracer needs to know about a program or library, read once for all processes.

#ifndef PROFVET_AUDIT_TRACE_IMAGE_H_
#define PROFVET_AUDIT_TRACE_IMAGE_H_

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "audit/ledger/event.h"
#include "audit/ledger/layout.h"
#include "program/elf_file.h"

namespace profvet::audit {

// A function at whose first instruction the tracer stops.
struct Hook {
  enum class Kind : uint8_t {
    kLoader,  // The dynamic linker is about to change the list of libraries, or has done so.
    kExit,
    kClose,  // fclose. Armed only while a write is skipped over.
    kWrite,
    kDump,
    kSetDumped,
    kReset,
    kSetName,
    kOwnOutput,  // The program takes the writing into its own hands.
  };

  Kind kind;
  uint64_t address;
  uint8_t original;  // The byte that the breakpoint replaces.
};

struct LinkedRange {
  uint64_t address = 0;
  uint64_t size = 0;
};

// Addresses are as linked.
struct Image {
  std::vector<program::Segment> segments;
  std::vector<Hook> hooks;
  uint64_t loader_state = 0;  // The address of _r_debug, in the dynamic linker.

  // The rest is set only if the file is instrumented.
  std::shared_ptr<const Layout> layout;
  std::string obstacle;  // Why it cannot be audited, if so.
  bool stripped = false;
  LinkedRange counters, records, names, bitmaps, value_nodes;
  std::string record_bytes;
  uint64_t compiled_pattern = 0;  // The address of __llvm_profile_filename.
};

class ImageCache {
 public:
  // Reads the file at `source`, which the process knows as `path`. Null if it cannot be read.
  std::shared_ptr<const Image> Find(const std::string& source, const std::string& path);

  // For the ledger: the layout of the module that a `load` names, if that build can still be read.
  std::shared_ptr<const Layout> LayoutOf(const Event& load);

 private:
  // Path, inode, size and time of change.
  std::map<std::tuple<std::string, uint64_t, uint64_t, int64_t, int64_t>,
           std::shared_ptr<const Image>>
      images_;
};

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_TRACE_IMAGE_H_
