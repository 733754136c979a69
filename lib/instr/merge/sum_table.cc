#include "instr/merge/sum_table.h"

#include "absl/hash/hash.h"
#include "base/md5_lanes.h"
#include "base/prefetch.h"
#include "base/threshold.h"
#include "instr/io/flat_records.h"

namespace profvet::merge {
namespace {

bool IsLong(Bytes name) { return name.size() > Threshold(1024); }

uint64_t IndexKey(uint64_t name_ref, uint64_t hash, const Shape& shape) {
  const uint64_t sizes = shape.counters ^ shape.bitmap << 16 ^ uint64_t { shape.sites[0] } << 28 ^
                         uint64_t { shape.sites[1] } << 40 ^ uint64_t { shape.sites[2] } << 52;
  return absl::HashOf(name_ref, hash, shape.real ? sizes : ~sizes);
}

// As sum.shape() == shape. That would first copy the fields, and stall on reading them back.
bool HasShape(const Sum& sum, const Shape& shape) {
  static const SumExtras kNone;
  const SumExtras& extras = sum.extras != nullptr ? *sum.extras : kNone;
  return sum.counters.size() == shape.counters && extras.real == shape.real &&
         extras.bitmap.size() == shape.bitmap && extras.sites[0] == shape.sites[0] &&
         extras.sites[1] == shape.sites[1] && extras.sites[2] == shape.sites[2];
}

}  // namespace

Sum& SumTable::Find(uint64_t name_ref, Bytes name, uint64_t hash, const Shape& shape,
                    KeptNames& kept) {
  if (!IsLong(name)) return FindOrInsert(name_ref, name, hash, shape);
  Bytes& own = kept.try_emplace({name.data(), name.size()}, name).first->second;
  Sum& sum = FindOrInsert(name_ref, own, hash, shape);
  own = sum.name;
  return sum;
}

Sum& SumTable::FindOrInsert(uint64_t name_ref, Bytes name, uint64_t hash, const Shape& shape) {
  const auto fits = [&](const Node* node) {
    return node != nullptr && node->sum.name_ref == name_ref && node->sum.hash == hash &&
           HasShape(node->sum, shape) && instr::IsSameName(node->sum.name, name);
  };
  Node* node = previous_ != nullptr ? previous_->successor : nullptr;
  if (!fits(node)) {
    Node* const expected = node;
    if (expected != nullptr && fits(expected->successor)) {
      node = expected->successor;
    } else if (all_new_) {
      node = Insert(name_ref, name, hash, shape);
    } else {
      if (indexed_ < nodes_.size()) IndexNewSums();
      Node*& known = index_[IndexKey(name_ref, hash, shape)];
      if (!fits(known)) {
        known = Insert(name_ref, name, hash, shape);
        known->successor = expected;
        ++indexed_;
      }
      node = known;
    }
    if (previous_ != nullptr) previous_->successor = node;
  }
  previous_ = node;
  // Sums are mostly asked for in the order of their making.
#pragma GCC unroll 6
  for (size_t ahead = 1536; ahead < 1536 + 6 * 64; ahead += 64) {
    profvet::Prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(node) + ahead));
  }
  return node->sum;
}

// In one go, the table stays in the cache, from which a file that is being parsed would push it.
void SumTable::IndexNewSums() {
  index_.reserve(nodes_.size() + nodes_.size() / 4);
  for (; indexed_ < nodes_.size(); ++indexed_) {
    if (indexed_ + 16 < nodes_.size()) Prefetch(indexed_ + 16);
    const Sum& sum = nodes_[indexed_]->sum;
    index_[IndexKey(sum.name_ref, sum.hash, sum.shape())] = nodes_[indexed_];
  }
}

SumTable::Node* SumTable::Insert(uint64_t name_ref, Bytes name, uint64_t hash, const Shape& shape) {
  const size_t number = nodes_.size();
  Node* node = nodes_.emplace_back(arena_.New(Node{.sum = {name_ref, hash}}));
  node->sum.counters = arena_.New<uint64_t>(shape.counters);
  if (!HasShape(node->sum, shape)) node->sum.extras = NewExtras(shape);
  if (IsLong(name)) {
    size_t& owner = long_names_.try_emplace(name_ref, number).first->second;
    if (instr::IsSameName(nodes_[owner]->sum.name, name)) {
      node->sum.name = nodes_[owner]->sum.name;
      namesakes_.emplace_back(number, owner);
      return node;
    }
    owner = number;
  }
  node->sum.name = arena_.Copy(name);
  return node;
}

SumExtras* SumTable::NewExtras(const Shape& shape) {
  void* room = arena_.New<uint64_t>(sizeof(SumExtras) / 8).data();
  SumExtras* extras = extras_.emplace_back(new (room) SumExtras).get();
  extras->real = shape.real;
  extras->sites = shape.sites;
  extras->bitmap.resize(shape.bitmap);
  return extras;
}

void SumTable::Add(const Sum& more, KeptNames& kept) {
  const Shape shape = more.shape();
  Sum& sum = Find(more.name_ref, more.name, more.hash, shape, kept);
  AddCounters(more.counters, sum.counters, shape.real);
  sum.sources.Add(more.sources);
  if (more.extras == nullptr) return;
  if (sum.extras == nullptr) sum.extras = NewExtras(shape);
  sum.extras->Add(*more.extras);
}

std::vector<uint64_t> SumTable::NameRefs() const {
  std::vector<Bytes> names(nodes_.size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (i + 16 < names.size()) profvet::Prefetch(&nodes_[i + 16]->sum.name);
    names[i] = nodes_[i]->sum.name;
  }
  for (const auto& [sum, owner] : namesakes_) names[sum] = "";
  std::vector<uint64_t> refs = Md5Hashes(names);
  for (const auto& [sum, owner] : namesakes_) refs[sum] = refs[owner];
  return refs;
}

void SumTable::Prefetch(size_t index) const {
  profvet::Prefetch(nodes_[index]);
  profvet::Prefetch(&nodes_[index]->sum.sources);
}

}  // namespace profvet::merge
