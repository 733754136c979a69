// Property: any bytes give pseudo-probes or a finding, and one function's probes do not depend on
// which others are decoded. Generated trees, in the encoding of clang 14 or of clang 16 and later,
// decode to the probes that they were made from. A known damage draws its finding.

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "base/cursor.h"
#include "base/md5.h"
#include "fuzz/harness/packed.h"
#include "fuzz/harness/signed_leb.h"
#include "fuzz/harness/target.h"
#include "fuzz/objects/elf_writer.h"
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
  std::multimap<uint64_t, std::pair<uint32_t, bool>>
      by_address;  // The index; whether it is a call.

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
    const uint64_t address =
        random_.OneIn(8) ? random_.Interesting() : 0x800 * random_.Below(6) + random_.Below(2);
    const bool absolute = chained_ && (!address_ || random_.OneIn(8));
    out.Uleb(index);
    out.U8(type | (discriminator != 0 ? 0x40 : 0) | (absolute ? 0 : 0x80));
    absolute ? out.U64(address) : WriteSignedLeb(out, address - *address_);
    if (discriminator != 0) out.Uleb(discriminator);
    address_ = address;
    by_address.insert({address, {index, type != 0}});
    absl::StrAppend(&expected, index, " ", type, " ", address, " ", discriminator, "\n");
  }

  Random& random_;
  bool chained_;
  std::optional<uint64_t> address_;
};

void CheckGenerated(Random random) {
  TreeWriter writer(random);
  ElfImage image, stripped;
  image.Add({".text", "code", 0x800, SHF_EXECINSTR});
  std::vector<ElfSymbol> symbols;
  for (const program::Symbol& it : kSymbols)
    symbols.push_back({std::string(it.name), 1, it.address});
  image.AddSymbols(symbols);
  image.Add({".pseudo_probe", writer.out.Take()});
  stripped.Add({random.Pick({".pseudo_probe", ".pseudo_probe_desc"}), "x"});
  for (const char* name : {"\1a", "\1b"}) {
    image.Add({".pseudo_probe_desc", Packed(uint64_t{7}, uint64_t{8}) + name});
  }
  const auto file = image.Opened();
  const auto probes =
      RequireOk(random.OneIn(4) ? program::PseudoProbes::Read(*stripped.Opened(), file.get())
                                : program::PseudoProbes::Read(*file),
                "generated trees are accepted");
  const program::ProbeTrees trees = probes->DecodeAll();
  RequireSame(DescribeTrees(trees), writer.expected, "generated trees decode");
  const program::ProbeDescriptor* descriptor = probes->DescriptorOf(7);
  Require(descriptor != nullptr && descriptor->name == "a" && descriptor->checksum == 8 &&
              probes->DescriptorOf(8) == nullptr,
          "a function has its first descriptor");
  const uint64_t at = 0x800 * random.Below(6);
  const auto [first, last] = writer.by_address.equal_range(at);
  const auto call = std::find_if(first, last, [](const auto& it) { return it.second.second; });
  const program::Probe* found = trees.CallAt(at);
  Require(std::ssize(trees.In(at, at + 1)) == std::distance(first, last) &&
              (call == last ? found == nullptr
                            : found != nullptr && found->index == call->second.first),
          "an address has its probes, and its first call");
}

void CheckLimits(Random random) {
  const std::string guid(8, '?');
  const std::string one_probe = guid + Packed(uint16_t{1});
  const auto bad = [](int at, const char* why) {
    return absl::StrCat(".pseudo_probe, at its byte ", at, ": ", why, " +cause +remedy");
  };
  auto [bytes, complaint] = random.Pick<std::pair<std::string, std::string>>(
      {{one_probe + "\1\x82\1", ""},
       {one_probe + "\1\x83\1", bad(13, "a probe is of an unknown type")},
       {one_probe + "\1\x80", bad(10, "ends at byte 12, inside a probe tree")},
       {one_probe + "\xff\xff\xff\xff\x0f\x80\1", ""},
       {one_probe + "\x80\x80\x80\x80\x10", bad(15, "a number does not fit in 32 bits")},
       {one_probe + "\1" + std::string(10, '\x80') + "\1", ""},
       {one_probe + "\1" + std::string(11, '\x80'),
        bad(22, "a signed number does not fit in 64 bits")}});
  if (random.OneIn(50)) {
    const int depth = random.Pick({1000, 1001});
    bytes.clear();
    for (int i = 0; i < depth; ++i) bytes += guid + Packed('\0', '\1', '\1');
    bytes += guid + Packed(uint16_t{0});
    complaint =
        depth == 1000 ? "" : "its pseudo-probes are inlined more than 1000 deep [limit-exceeded]";
  }
  const auto probes = program::PseudoProbes::Parse("", bytes, kSymbols);
  RequireSame(ComplaintOf(probes.status(), ""), complaint, "a known damage draws its finding");
  Require(!probes.ok() || (*probes)->DecodeAll().In(0, UINT64_MAX).empty(),
          "a function without a symbol has no probes");
}

// The first byte is the size of the descriptors, and the trees follow those.
void Check(Bytes input) {
  CheckGenerated(Random(Md5Hash(input)));
  CheckLimits(Random(Md5Hash(input)));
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
