// Value data as a raw profile holds it: one block for each record that has sites.
//
//   u32 block size, u32 kinds
//   for each kind with sites: u32 kind, u32 sites, a u8 length for each site, pad8, the pairs
//
// Readers step from block to block by the size, so a block may end in slack.

#ifndef PROFVET_RUNTIME_CORE_VALUE_BLOCKS_H_
#define PROFVET_RUNTIME_CORE_VALUE_BLOCKS_H_

#include "runtime/core/module.h"

namespace profvet::runtime {

struct ValuePair {
  uint64_t value;
  uint64_t count;
};

inline uint64_t AddValueCounts(uint64_t a, uint64_t b) { return a + b < a ? UINT64_MAX : a + b; }

uint64_t EmptyBlockSize(const Module& module, const char* record);

// The size of the module's value data at the start of `bytes`. False unless every block is whole
// and has its record's sites. Only data that has passed this check may be read.
bool MeasureValueData(const Module& module, View bytes, uint64_t& size);

// Gives a block's sites in order. Without a block, every site is empty.
class BlockReader {
 public:
  explicit BlockReader(const char* block) : place_(block == nullptr ? nullptr : block + 8) {}

  // The bytes of the site's pairs.
  View NextSite() {
    if (place_ == nullptr) return {};
    if (sites_left_ == 0) {
      sites_left_ = Load<uint32_t>(place_ + 4);
      lengths_ = place_ + 8;
      place_ = lengths_ + RoundUp(sites_left_, 8);
    }
    --sites_left_;
    const View pairs(place_, static_cast<uint8_t>(*lengths_++) * sizeof(ValuePair));
    place_ += pairs.size();
    return pairs;
  }

 private:
  const char* place_;
  const char* lengths_ = nullptr;
  uint32_t sites_left_ = 0;
};

template <typename Visit>
void ForEachPair(View pairs, const Visit& visit) {
  for (size_t at = 0; at < pairs.size(); at += sizeof(ValuePair)) {
    visit(Load<ValuePair>(&pairs[at]));
  }
}

class SiteWriter {
 public:
  explicit SiteWriter(char* place) : place_(place) {}

  // Only as the first step.
  void StartWith(View pairs) {
    Copy(place_, pairs);
    length_ = pairs.size() / sizeof(ValuePair);
  }
  // Sums equal values. With `limit` values, the site keeps the most frequent.
  void Add(ValuePair pair, uint32_t limit);
  uint32_t length() const { return length_; }

 private:
  char* place_;
  uint32_t length_ = 0;
};

// Writes the record's block, of at least `least_size` bytes, and returns its end.
// `fill(kind, SiteWriter&)` is called for each site.
template <typename Fill>
char* WriteBlock(const Module& module, const char* record, char* block, uint32_t least_size,
                 const Fill& fill) {
  char* place = block + 8;
  uint32_t kinds = 0;
  for (uint32_t kind = 0; kind < format::kValueKinds; ++kind) {
    const uint32_t sites = module.NumSites(record, kind);
    if (sites == 0) continue;
    ++kinds;
    Store(place, kind);
    Store(place + 4, sites);
    char* lengths = place + 8;
    place = lengths + RoundUp(sites, 8);
    Store<uint64_t>(place - 8, 0);
    for (uint32_t site = 0; site < sites; ++site) {
      SiteWriter writer(place);
      fill(kind, writer);
      lengths[site] = static_cast<char>(writer.length());
      place += writer.length() * sizeof(ValuePair);
    }
  }
  if (place < block + least_size) {
    memset(place, 0, block + least_size - place);
    place = block + least_size;
  }
  Store<uint32_t>(block, place - block);
  Store(block + 4, kinds);
  return place;
}

// Call targets and vtables are profiled as addresses, which differ from run to run. This turns
// those of one run of a module into those of another.
class AddressMap {
 public:
  struct Tables {
    const char* records;
    const char* vtables;
  };

  AddressMap(const Module& module, Tables from, Tables to);

  bool ok() const { return memory_.ok(); }
  // Once the runs differ, an address outside the module gives 0, as it does in a reader.
  uint64_t Translate(uint32_t kind, uint64_t value) const;

 private:
  struct Entry;

  Scratch memory_;
  const Entry* entries_ = nullptr;
  size_t functions_ = 0;  // The vtables follow them.
  size_t size_ = 0;
  bool same_ = true;
};

// Writes the sum of two sets of value data, and returns its size, which is at most the two sizes
// together. `stored` may be empty. No block shrinks. `map` applies to `added`, and may be null.
uint64_t MergeValueData(const Module& module, View stored, View added, const AddressMap* map,
                        uint32_t limit, char* out);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_VALUE_BLOCKS_H_
