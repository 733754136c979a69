// .pseudo_probe_desc is a list of {u64 GUID, u64 checksum, ULEB length, name}. .pseudo_probe is a
// list of trees:
//
//   node   u64 GUID, ULEB probe count, ULEB inlinee count, probes, {ULEB call site, node}...
//   probe  ULEB index, flags, address, and a ULEB discriminator if flagged
//
// An address is usually the distance from the probe before it in the file. Up to clang 14 that
// chain starts with an absolute address and runs on through the following trees. From clang 16 each
// tree starts at the symbol whose name has its GUID, and a sentinel moves to another symbol. No
// version is stored, so the first absolute address is what shows the older form.

#include "program/pseudo_probes.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "base/md5.h"
#include "base/rules.h"
#include "program/code_symbols.h"
#include "program/rules.h"
#include "program/signed_leb.h"

namespace profvet::program {
namespace {

constexpr absl::string_view kProbeSection = ".pseudo_probe";
constexpr absl::string_view kProbeDescriptorSection = ".pseudo_probe_desc";

constexpr uint8_t kProbeTypeMask = 0x0f;
constexpr uint8_t kSentinelFlag = 0x20;
constexpr uint8_t kDiscriminatorFlag = 0x40;
constexpr uint8_t kDistanceFlag = 0x80;

Status ProbeSectionStatus(absl::string_view section, const Cursor& cursor) {
  if (cursor.ok()) return {};
  const Finding& damage = cursor.status().finding();
  if (damage.rule == &kLimitExceeded) return Finding(kLimitExceeded, damage.message);
  Finding finding(kBadBinary,
                  absl::StrCat(section, ", at its byte ", cursor.offset(), ": ", damage.message));
  finding.cause = "The section is damaged, or comes from a clang that is newer than 22.";
  finding.remedy = "Build the program again, or use its debug lines with --use-dwarf-correlation.";
  return finding;
}

// An unlinked object may have a section of this name for each function.
Result<std::string> ReadAllNamed(const ObjectFile& file, absl::string_view name) {
  std::string all;
  for (const Section& section : file.sections()) {
    if (section.name != name) continue;
    ASSIGN_OR_RETURN(const std::string content, file.Read(&section));
    all += content;
  }
  return all;
}

}  // namespace

// Reads one tree after another. Without a place to put the nodes, it only checks and skips them.
class PseudoProbes::TreeReader {
 public:
  TreeReader(const PseudoProbes& probes, std::deque<ProbeNode>* nodes)
      : probes_(probes), nodes_(nodes), cursor_(probes.probe_bytes_) {
    cursor_.In("a probe tree");
  }

  const Cursor& cursor() const { return cursor_; }

  TreeStart NextStart() const {
    const uint64_t guid = Cursor(cursor_.rest()).U64();
    return {guid, cursor_.offset(), chained_ ? address_ : AddressOfSymbol(guid)};
  }

  void Read(const TreeStart& start) {
    cursor_.Seek(start.offset);
    address_ = start.address;
    ReadNode(nullptr, 0, 0);
  }

 private:
  std::optional<uint64_t> AddressOfSymbol(uint64_t guid) const {
    const auto found = probes_.symbol_addresses_.find(guid);
    if (found == probes_.symbol_addresses_.end()) return std::nullopt;
    return found->second;
  }

  uint32_t Uleb32() {
    const uint64_t value = cursor_.Uleb();
    if (value > UINT32_MAX) Fail(kMalformed, "a number does not fit in 32 bits");
    return value;
  }

  void Fail(const Rule& rule, std::string message) {
    cursor_.Fail(rule, cursor_.offset(), std::move(message));
  }

  void ReadNode(ProbeNode* parent, uint32_t site, int depth) {
    if (depth > kDeepestProbeTree) {
      Fail(kLimitExceeded,
           absl::StrCat("its pseudo-probes are inlined more than ", kDeepestProbeTree, " deep"));
    }
    const uint64_t guid = cursor_.U64();
    const uint32_t probe_count = Uleb32();
    const uint32_t inlinee_count = Uleb32();
    constexpr uint64_t kShortestProbe = 3;
    if (!cursor_.Holds(probe_count, kShortestProbe)) return;
    ProbeNode* node = nullptr;
    if (nodes_ != nullptr) {
      node = &nodes_->emplace_back(ProbeNode{guid, parent, site});
      node->probes.reserve(probe_count);
      if (parent != nullptr) parent->children.push_back(node);
    }
    for (uint32_t i = 0; i < probe_count && cursor_.ok(); ++i) ReadProbe(node);
    for (uint32_t i = 0; i < inlinee_count && cursor_.ok(); ++i) {
      ReadNode(node, Uleb32(), depth + 1);
    }
  }

  void ReadProbe(ProbeNode* node) {
    const uint32_t index = Uleb32();
    const uint8_t flags = cursor_.U8();
    const bool sentinel = (flags & kSentinelFlag) != 0;
    if ((flags & kDistanceFlag) != 0) {
      const uint64_t distance = ReadSignedLeb(cursor_);
      if (address_) *address_ += distance;
    } else if (sentinel) {
      address_ = AddressOfSymbol(cursor_.U64());
    } else {
      address_ = cursor_.U64();
      chained_ = true;
    }
    const uint32_t discriminator = (flags & kDiscriminatorFlag) != 0 ? Uleb32() : 0;
    const auto type = static_cast<ProbeType>(flags & kProbeTypeMask);
    if (type > ProbeType::kDirectCall) Fail(kMalformed, "a probe is of an unknown type");
    if (node != nullptr && !sentinel && address_) {
      node->probes.push_back({*address_, node, index, discriminator, type});
    }
  }

  const PseudoProbes& probes_;
  std::deque<ProbeNode>* nodes_;
  Cursor cursor_;
  std::optional<uint64_t> address_;  // Of the last probe. None in code that the linker dropped.
  bool chained_ = false;
};

absl::Span<const Probe* const> ProbeTrees::In(uint64_t start, uint64_t end) const {
  const auto first = std::ranges::lower_bound(by_address_, start, {}, &Probe::address);
  const auto last = std::ranges::lower_bound(first, by_address_.end(), end, {}, &Probe::address);
  return absl::MakeConstSpan(by_address_).subspan(first - by_address_.begin(), last - first);
}

const Probe* ProbeTrees::CallAt(uint64_t address) const {
  for (const Probe* probe : In(address, address + 1)) {
    if (probe->is_call()) return probe;
  }
  return nullptr;
}

bool PseudoProbes::ArePresentIn(const ObjectFile& file) {
  return file.FindSection(kProbeSection) != nullptr &&
         file.FindSection(kProbeDescriptorSection) != nullptr;
}

Result<std::unique_ptr<PseudoProbes>> PseudoProbes::Read(const ObjectFile& file,
                                                         const ObjectFile* debug_file) {
  const ObjectFile& source = ArePresentIn(file) || debug_file == nullptr ? file : *debug_file;
  ASSIGN_OR_RETURN(std::string descriptors, ReadAllNamed(source, kProbeDescriptorSection));
  ASSIGN_OR_RETURN(std::string probes, ReadAllNamed(source, kProbeSection));
  ASSIGN_OR_RETURN(const CodeSymbols symbols, ReadCodeSymbols(file, debug_file));
  return Parse(std::move(descriptors), std::move(probes), symbols.list).In(source.path());
}

Result<std::unique_ptr<PseudoProbes>> PseudoProbes::Parse(std::string descriptors,
                                                          std::string probes,
                                                          absl::Span<const Symbol> symbols) {
  std::unique_ptr<PseudoProbes> result(new PseudoProbes);
  result->descriptor_bytes_ = std::move(descriptors);
  result->probe_bytes_ = std::move(probes);
  result->symbol_addresses_.reserve(symbols.size());
  for (const Symbol& symbol : symbols) {
    result->symbol_addresses_[Md5Hash(symbol.name)] = symbol.address;
  }
  RETURN_IF_ERROR(result->ReadDescriptors());
  RETURN_IF_ERROR(result->FindTrees());
  return result;
}

Status PseudoProbes::ReadDescriptors() {
  Cursor cursor(descriptor_bytes_);
  cursor.In("a descriptor");
  while (!cursor.AtEnd()) {
    const uint64_t guid = cursor.U64();
    const uint64_t checksum = cursor.U64();
    descriptors_.try_emplace(guid, ProbeDescriptor{cursor.Take(cursor.Uleb()), checksum});
  }
  return ProbeSectionStatus(kProbeDescriptorSection, cursor);
}

Status PseudoProbes::FindTrees() {
  TreeReader reader(*this, nullptr);
  while (!reader.cursor().AtEnd()) reader.Read(trees_.emplace_back(reader.NextStart()));
  return ProbeSectionStatus(kProbeSection, reader.cursor());
}

const ProbeDescriptor* PseudoProbes::DescriptorOf(uint64_t guid) const {
  const auto found = descriptors_.find(guid);
  return found == descriptors_.end() ? nullptr : &found->second;
}

ProbeTrees PseudoProbes::Decode(absl::Span<const uint64_t> guids) const {
  const absl::flat_hash_set<uint64_t> wanted(guids.begin(), guids.end());
  std::vector<TreeStart> starts;
  for (const TreeStart& start : trees_) {
    if (wanted.contains(start.guid)) starts.push_back(start);
  }
  return DecodeTrees(starts);
}

ProbeTrees PseudoProbes::DecodeAll() const { return DecodeTrees(trees_); }

// FindTrees has checked every tree, so this cannot fail.
ProbeTrees PseudoProbes::DecodeTrees(absl::Span<const TreeStart> starts) const {
  ProbeTrees trees;
  TreeReader reader(*this, &trees.nodes_);
  for (const TreeStart& start : starts) reader.Read(start);
  for (const ProbeNode& node : trees.nodes_) {
    for (const Probe& probe : node.probes) trees.by_address_.push_back(&probe);
  }
  std::ranges::stable_sort(trees.by_address_, {}, &Probe::address);
  return trees;
}

}  // namespace profvet::program
