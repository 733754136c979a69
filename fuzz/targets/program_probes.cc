// Property: any bytes give pseudo-probes or a finding, and one function's probes do not depend on
// which others are decoded. Generated trees, in the encoding of clang 14 or of clang 16 and later,
// decode to the probes that they were made from.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "base/md5.h"
#include "fuzz/harness/signed_leb.h"
#include "fuzz/harness/target.h"
#include "program/pseudo_probes.h"

namespace profvet::fuzz::program_probes {
namespace {

using program::ProbeNode;

constexpr program::Symbol kSymbols[] = {{"f", 0x1000}, {"g", 0x2000}, {"g.cold", 0x800}};

// `tree` limits the description to the trees with that GUID.
std::string DescribeTrees(const program::ProbeTrees& trees, std::optional<uint64_t> tree = {}) {
  std::string text;
  uint64_t root = 0;
  for (const ProbeNode& node : trees.nodes()) {
    if (node.parent == nullptr) root = node.guid;
    if (root != tree.value_or(root)) continue;
    absl::StrAppend(&text, "node ", node.guid, " at ", node.site, " with ", node.children.size(),
                    "\n");
    for (const program::Probe& probe : node.probes) {
      Require(probe.node == &node, "a probe knows its node");
      absl::StrAppend(&text, probe.index, " ", static_cast<int>(probe.type), " ", probe.address,
                      " ", probe.discriminator, "\n");
    }
  }
  return text;
}

class TreeWriter {
 public:
  explicit TreeWriter(Random& random) : random_(random), chained_(random.OneIn(2)) {
    for (uint64_t left = random.Below(4); left > 0; --left) {
      const program::Symbol& symbol = random.Pick(kSymbols);
      if (!chained_) address_ = symbol.address;
      WriteNode(Md5Hash(symbol.name), 0, 0);
    }
  }

  ByteWriter out;
  std::string expected;

 private:
  void WriteNode(uint64_t guid, uint64_t site, int depth) {
    const uint64_t probes = random_.Below(5);
    const uint64_t inlinees = depth < 3 ? random_.Below(3) : 0;
    const bool sentinel = !chained_ && depth == 0 && random_.OneIn(3);
    out.U64(guid);
    out.Uleb(probes + (sentinel ? 1 : 0));
    out.Uleb(inlinees);
    absl::StrAppend(&expected, "node ", guid, " at ", site, " with ", inlinees, "\n");
    if (sentinel) {
      const program::Symbol& symbol = random_.Pick(kSymbols);
      out.Uleb(0);
      out.U8(0x20);
      out.U64(Md5Hash(symbol.name));
      address_ = symbol.address;
    }
    for (uint64_t i = 0; i < probes; ++i) WriteProbe();
    for (uint64_t i = 0; i < inlinees; ++i) {
      const uint32_t inlined_at = random_.Interesting();
      out.Uleb(inlined_at);
      WriteNode(random_.U64(), inlined_at, depth + 1);
    }
  }

  void WriteProbe() {
    const uint32_t index = random_.Interesting();
    const uint64_t type = random_.Below(3);
    const uint32_t discriminator = random_.OneIn(4) ? random_.Interesting() : 0;
    const uint64_t address = random_.OneIn(8) ? random_.Interesting() : random_.Below(0x3000);
    const bool absolute = chained_ && (!address_ || random_.OneIn(8));
    out.Uleb(index);
    out.U8(type | (discriminator != 0 ? 0x40 : 0) | (absolute ? 0 : 0x80));
    absolute ? out.U64(address) : WriteSignedLeb(out, address - *address_);
    if (discriminator != 0) out.Uleb(discriminator);
    address_ = address;
    absl::StrAppend(&expected, index, " ", type, " ", address, " ", discriminator, "\n");
  }

  Random& random_;
  bool chained_;
  std::optional<uint64_t> address_;
};

void CheckGenerated(Random random) {
  TreeWriter writer(random);
  const auto probes = RequireOk(program::PseudoProbes::Parse("", writer.out.Take(), kSymbols),
                                "generated trees are accepted");
  RequireSame(DescribeTrees(probes->DecodeAll()), writer.expected, "generated trees decode");
}

// The first byte is the size of the descriptors, and the trees follow those.
void Check(Bytes input) {
  CheckGenerated(Random::Replaying(input));
  Cursor cursor(input);
  const Bytes descriptors = cursor.Take(cursor.U8());
  const auto probes =
      program::PseudoProbes::Parse(std::string(descriptors), std::string(cursor.rest()), kSymbols);
  if (!probes.ok()) return;
  const program::ProbeTrees all = (*probes)->DecodeAll();
  const auto sorted = all.In(0, UINT64_MAX);
  Require(std::ranges::is_sorted(sorted, {}, &program::Probe::address), "probes are in order");
  for (const program::Probe* probe : sorted) {
    if (probe->is_call()) Require(all.CallAt(probe->address) != nullptr, "a call is found");
  }
  for (const program::Symbol& symbol : kSymbols) {
    const uint64_t guid = Md5Hash(symbol.name);
    RequireSame(DescribeTrees((*probes)->Decode({guid})), DescribeTrees(all, guid),
                "a function's probes are the same alone");
    const program::ProbeDescriptor* descriptor = (*probes)->DescriptorOf(guid);
    Require(descriptor == nullptr || descriptors.find(descriptor->name) != Bytes::npos,
            "a name is in the section");
  }
}

std::string Generate(Random& random) {
  ByteWriter out;
  out.U8(0);
  for (const program::Symbol& symbol : kSymbols) {
    out.U64(Md5Hash(symbol.name));
    out.U64(random.U64());
    out.Uleb(symbol.name.size());
    out.Append(symbol.name);
  }
  out.Patch<uint8_t>(0, out.size() - 1);
  out.Append(TreeWriter(random).out.bytes());
  return out.Take();
}

const Registration kTarget({
    .name = "program_probes",
    .covers = "lib/program/pseudo_probes",
    .run = Check,
    .generate = Generate,
});

}  // namespace
}  // namespace profvet::fuzz::program_probes
