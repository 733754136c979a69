#include "instr/io/profile.h"

#include <algorithm>
#include <tuple>

#include "base/md5.h"

namespace profvet::instr {
namespace {

template <typename T>
void SortWithoutRepeats(std::vector<T>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

}  // namespace

Name::Name(absl::string_view text) : size_(text.size()), ref_(Md5Hash(text)) {
  const auto storage = std::make_shared<char[]>(text.size());
  std::ranges::copy(text, storage.get());
  text_ = std::shared_ptr<const char>(storage, storage.get());
}

void SortByCount(ValueSite& site) {
  std::ranges::sort(site, [](const ValueCount& a, const ValueCount& b) {
    return std::tie(b.count, a.value) < std::tie(a.count, b.value);
  });
}

void Canonicalize(Profile& profile) {
  for (Record& record : profile.records) {
    for (auto& sites : record.sites) std::ranges::for_each(sites, SortByCount);
  }
  std::sort(profile.records.begin(), profile.records.end());
  std::sort(profile.traces.begin(), profile.traces.end());
  SortWithoutRepeats(profile.binary_ids);
  SortWithoutRepeats(profile.vtable_names);
}

bool SameContent(Profile a, Profile b) {
  Canonicalize(a);
  Canonicalize(b);
  const auto content = [](const Profile& p) {
    return std::tie(p.flags, p.records, p.binary_ids, p.vtable_names, p.traces,
                    p.trace_stream_size);
  };
  return content(a) == content(b);
}

std::vector<uint8_t> UniformityBits(const Record& record) {
  std::vector<uint8_t> bits = record.uniformity;
  const size_t known = std::min(record.uniform_counters.size(), record.counters.size());
  bits.resize(std::max(bits.size(), (known + 7) / 8), 0xff);
  for (size_t i = 0; i < known; ++i) {
    if (__uint128_t{record.uniform_counters[i]} * 10 < __uint128_t{record.counters[i]} * 9) {
      bits[i / 8] &= ~(1U << i % 8);
    }
  }
  return bits;
}

}  // namespace profvet::instr
