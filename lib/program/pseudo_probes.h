// The pseudo-probes that clang 13 to 22 record with -fpseudo-probe-for-profiling.
//
// Each function has a tree: its own probes at the root, and a node for each function that was
// inlined into it. Reading the sections only finds the trees. Those that are wanted are decoded.

#ifndef PROFVET_PROGRAM_PSEUDO_PROBES_H_
#define PROFVET_PROGRAM_PSEUDO_PROBES_H_

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "program/object_file.h"

namespace profvet::program {

inline constexpr uint32_t kEntryProbe = 1;
inline constexpr int kDeepestProbeTree = 1000;

enum class ProbeType : uint8_t { kBlock, kIndirectCall, kDirectCall };

struct ProbeNode;

struct Probe {
  bool is_call() const { return type != ProbeType::kBlock; }

  uint64_t address = 0;
  const ProbeNode* node = nullptr;
  uint32_t index = 0;
  uint32_t discriminator = 0;
  ProbeType type = ProbeType::kBlock;
};

struct ProbeNode {
  uint64_t guid = 0;
  const ProbeNode* parent = nullptr;  // Null at the root of a tree.
  uint32_t site = 0;          // The index of the call in the parent; 0 if the call lost its probe.
  std::vector<Probe> probes;  // In the order of the file.
  std::vector<const ProbeNode*> children;
};

struct ProbeDescriptor {
  absl::string_view name;
  uint64_t checksum = 0;
};

// Some functions' trees. Nodes live as long as this object, also when it is moved.
class ProbeTrees {
 public:
  ProbeTrees() = default;
  ProbeTrees(ProbeTrees&&) noexcept = default;
  ProbeTrees& operator=(ProbeTrees&&) = default;

  // Parents before their children.
  const std::deque<ProbeNode>& nodes() const { return nodes_; }
  // The probes at addresses in [start, end), by address and then in the order of the file.
  absl::Span<const Probe* const> In(uint64_t start, uint64_t end) const;
  // The first call probe at `address`, or null.
  const Probe* CallAt(uint64_t address) const;

 private:
  friend class PseudoProbes;

  std::deque<ProbeNode> nodes_;
  std::vector<const Probe*> by_address_;
};

// Safe to share between threads. It does not refer to the file.
class PseudoProbes {
 public:
  // Whether `file` has both sections.
  static bool ArePresentIn(const ObjectFile& file);
  // What `file` lacks of the sections and the symbols comes from `debug_file`, which may be null.
  static Result<std::unique_ptr<PseudoProbes>> Read(const ObjectFile& file,
                                                    const ObjectFile* debug_file = nullptr);
  // From the bytes of .pseudo_probe_desc and .pseudo_probe.
  static Result<std::unique_ptr<PseudoProbes>> Parse(std::string descriptors, std::string probes,
                                                     absl::Span<const Symbol> symbols);

  PseudoProbes(const PseudoProbes&) = delete;
  PseudoProbes& operator=(const PseudoProbes&) = delete;

  // Null if there is none.
  const ProbeDescriptor* DescriptorOf(uint64_t guid) const;
  // The trees of the functions with these GUIDs, which are Md5Hash() of their canonical names.
  ProbeTrees Decode(absl::Span<const uint64_t> guids) const;
  ProbeTrees DecodeAll() const;

 private:
  class TreeReader;
  struct TreeStart {
    uint64_t guid = 0;
    uint64_t offset = 0;
    std::optional<uint64_t> address;  // What the first probe's distance is measured from.
  };

  PseudoProbes() = default;

  Status ReadDescriptors();
  Status FindTrees();
  ProbeTrees DecodeTrees(absl::Span<const TreeStart> starts) const;

  std::string descriptor_bytes_;
  std::string probe_bytes_;
  absl::flat_hash_map<uint64_t, ProbeDescriptor> descriptors_;
  absl::flat_hash_map<uint64_t, uint64_t> symbol_addresses_;  // By the GUID of the symbol's name.
  std::vector<TreeStart> trees_;
};

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_PSEUDO_PROBES_H_
