#include "fuzz/runtime/made_module.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/saturating.h"
#include "fuzz/harness/target.h"
#include "runtime/core/buffer.h"

namespace profvet::fuzz {
namespace {

constexpr uint32_t kVtableSize = 32;

std::string NamesChunk(const std::vector<instr::Name>& names) {
  if (names.empty()) return {};
  const std::string text = absl::StrJoin(
      names, "\x01",
      [](std::string* out, const instr::Name& name) { absl::StrAppend(out, name.text()); });
  ByteWriter chunk;
  chunk.Uleb(text.size());
  chunk.Uleb(0);  // Not compressed.
  chunk.Append(text);
  return std::string(chunk.bytes());
}

// The stock runtime's rule.
void AddToSite(instr::ValueSite& site, instr::ValueCount added, size_t limit) {
  const auto same = std::ranges::find(site, added.value, &instr::ValueCount::value);
  if (same != site.end()) {
    same->count = SaturatingAdd(same->count, added.count);
  } else if (site.size() < limit) {
    site.push_back(added);
  } else if (auto& rarest = *std::ranges::min_element(site, {}, &instr::ValueCount::count);
             rarest.count > added.count) {
    rarest.count -= added.count;
  } else {
    rarest = added;
  }
}

}  // namespace

ModuleShape GenerateModuleShape(Random& random) {
  const uint32_t raw = random.Pick({10, 7, 8, 9, 11});
  ModuleShape shape{.version = raw | format::kIrLevel};
  if (raw >= 8 && random.OneIn(5)) shape.version |= format::kOneByteCounters;
  if (raw >= 8) shape.build_id = random.String(random.Below(22));
  if (raw >= 10) shape.vtables = random.Below(4);
  shape.functions.resize(random.Between(1, 8));
  // The runtime's thresholds cannot be lowered, so a few modules are large enough to pass them.
  const bool is_large = random.OneIn(32);
  for (FunctionShape& function : shape.functions) {
    // Some reach over several chunks, and some have value data of several pages.
    function.counters = random.Between(1, is_large ? 16000 : random.OneIn(8) ? 1500 : 4);
    if (raw >= 9) function.bitmap_bytes = random.Below(4);
    for (uint32_t kind = 0; kind < format::RawValueKinds(raw); ++kind) {
      function.sites[kind] =
          random.OneIn(2) ? random.Below(is_large || random.OneIn(16) ? 1200 : 10) : 0;
    }
  }
  return shape;
}

MadeModule::MadeModule(const ModuleShape& shape, uint64_t load_place, uint32_t site_limit,
                       Host host)
    : load_place_(load_place),
      host_(std::move(host)),
      value_nodes_(5 * sizeof(runtime::ValueGroup) + 8) {
  module_.version = shape.version;
  module_.fields = format::RecordFieldsOf(module_.raw_version(), 8);
  model_.flags = shape.version & format::kKnownFlags;
  model_.origin = {instr::Encoding::kRaw, module_.raw_version()};
  MakeRecords(shape);

  std::string vtables(shape.vtables * runtime::kVtableStride, '\0');
  for (uint32_t index = 0; index < shape.vtables; ++index) {
    char* record = &vtables[index * runtime::kVtableStride];
    Store(record, model_.vtable_names.emplace_back(absl::StrCat("_ZTV", index)).ref());
    Store(record + 8, AddressOf(format::kVtableTarget, index) - 16);
    Store(record + 16, kVtableSize);
  }
  if (!shape.build_id.empty()) {
    model_.binary_ids = {shape.build_id};
    binary_ids_.resize(8 + runtime::RoundUp(shape.build_id.size(), 8));
    Store<uint64_t>(binary_ids_.data(), shape.build_id.size());
    std::ranges::copy(shape.build_id, &binary_ids_[8]);
  }
  module_.vtables = MakeSection("vtables", vtables);
  module_.vtable_names = MakeSection("vtabnames", NamesChunk(model_.vtable_names));
  module_.binary_ids = binary_ids_;
  store_.Provide(value_nodes_);
  store_.SetLimit(site_limit);
  tally_.Start(module_, store_);
}

runtime::Region MadeModule::MakeSection(const std::string& name, Bytes content) {
  const runtime::Region section = host_ ? host_(name) : sections_.emplace_back(content.size());
  Require(section.size() == content.size(), "a shape fits the sections that it is made for");
  std::ranges::copy(content, section.begin());
  return section;
}

void MadeModule::MakeRecords(const ModuleShape& shape) {
  const uint32_t timestamp = format::TimestampCounters(shape.version);
  size_t counters = 0;
  size_t bitmap_bytes = 0;
  for (const FunctionShape& function : shape.functions) {
    first_counter_.push_back(std::exchange(counters, counters + timestamp + function.counters));
    first_bitmap_byte_.push_back(std::exchange(bitmap_bytes, bitmap_bytes + function.bitmap_bytes));
  }
  const format::RawRecordFields& fields = module_.fields;
  module_.counters =
      MakeSection("counters", std::string(counters * module_.counter_size(), module_.unreached()));
  module_.bitmap = MakeSection("bitmap", std::string(bitmap_bytes, '\0'));
  module_.records = MakeSection("data", std::string(shape.functions.size() * fields.stride, '\0'));
  std::vector<instr::Name> names;
  for (const FunctionShape& function : shape.functions) {
    const size_t index = names.size();
    instr::Record& model = model_.records.emplace_back();
    model = {.name = names.emplace_back(absl::StrCat("f", index)),
             .hash = index + 100,
             .counters = std::vector<uint64_t>(function.counters),
             .bitmap = std::vector<uint8_t>(function.bitmap_bytes)};
    char* record = module_.record(index);
    const uint64_t base =
        format::RawHasRelativePointers(module_.raw_version()) ? runtime::AddressOf(record) : 0;
    Store(record, model.name.ref());
    Store(record + 8, model.hash);
    Store(record + fields.counter_ptr, runtime::AddressOf(module_.counters.data()) - base +
                                           first_counter_[index] * module_.counter_size());
    Store(record + fields.function_ptr, AddressOf(format::kCallTarget, index));
    Store(record + fields.num_counters, timestamp + function.counters);
    if (function.bitmap_bytes != 0) {
      Store(record + fields.bitmap_ptr,
            runtime::AddressOf(&module_.bitmap[first_bitmap_byte_[index]]) - base);
      Store(record + fields.num_bitmap_bytes, function.bitmap_bytes);
    }
    for (uint32_t kind = 0; kind < format::RawValueKinds(module_.raw_version()); ++kind) {
      Store(record + fields.num_value_sites + 2 * kind, function.sites[kind]);
      model.sites[kind].resize(function.sites[kind]);
    }
    // The others get their site pointers from the runtime.
    if (index % 2 == 0) {
      Store(record + fields.values_ptr,
            reinterpret_cast<uintptr_t>(sites_.emplace_back(module_.NumSites(record)).data()));
    }
  }
  module_.names = MakeSection("names", NamesChunk(names));
}

MadeModule::~MadeModule() {
  tally_.Release();
  store_.Release();
}

// Another load_place both moves and reorders them.
uint64_t MadeModule::AddressOf(uint32_t kind, uint64_t target) const {
  if (kind == format::kMemopSize) return target;
  return ((kind + 1) << 24) + (load_place_ << 32) + (target ^ load_place_) * kVtableSize + 16;
}

size_t MadeModule::CounterIndex(size_t function, size_t counter) const {
  return first_counter_[function] + format::TimestampCounters(module_.version) + counter;
}

void MadeModule::Count(size_t function, size_t counter, uint64_t count) {
  uint64_t& model = model_.records[function].counters[counter];
  char* place = &module_.counters[CounterIndex(function, counter) * module_.counter_size()];
  if (module_.one_byte()) {
    model = 1;
    *place = 0;
  } else {
    const uint64_t added = std::min(count, instr::kLargestCount - model);
    model += added;
    Store(place, Load<uint64_t>(place) + added);
  }
}

void MadeModule::CountValue(size_t function, uint32_t kind, size_t site, uint64_t target,
                            uint64_t count) {
  instr::Record& model = model_.records[function];
  size_t number = site;
  for (uint32_t earlier = 0; earlier < kind; ++earlier) number += model.sites[earlier].size();
  runtime::ValueGroup*& head = store_.SitesOf(module_, module_.record(function))[number];
  if (count == 1 && target % 2 == 0) {
    // Unlike Add, the hook wraps.
    const uint64_t* held = runtime::FindValue(head, AddressOf(kind, target));
    if (held != nullptr && *held == UINT64_MAX) return;
    runtime::CountValue(store_, head, AddressOf(kind, target));
  } else {
    store_.Add(head, AddressOf(kind, target), count);
  }
  uint64_t value = target;
  if (kind == format::kCallTarget) {
    value = target < model_.records.size() ? model_.records[target].name.ref() : 0;
  } else if (kind == format::kVtableTarget) {
    value = target < model_.vtable_names.size() ? model_.vtable_names[target].ref() : 0;
  }
  AddToSite(model.sites[kind][site], {value, count}, store_.limit());
}

void MadeModule::CountAtRandom(Random& random) {
  const size_t stride = random.Pick({0, 0, 0, 500, 1024});
  for (size_t function = 0; stride != 0 && function < model_.records.size(); ++function) {
    const instr::Record& record = model_.records[function];
    for (size_t at = 0; at < record.counters.size(); at += stride) Count(function, at, 1);
    for (size_t site = 0; site < record.sites[1].size(); ++site)
      CountValue(function, 1, site, 2, 2);
  }
  for (uint64_t left = random.Below(60); left > 0; --left) {
    const size_t function = random.Below(model_.records.size());
    instr::Record& record = model_.records[function];
    const uint64_t count = random.OneIn(4) ? std::max<uint64_t>(random.Interesting(), 1) : 1;
    const uint32_t kind = random.Below(6);
    if (kind < format::kValueKinds && !record.sites[kind].empty()) {
      const size_t targets[] = {model_.records.size() + 1, 12, model_.vtable_names.size() + 1};
      const size_t site = random.OneIn(2) ? random.Below(record.sites[kind].size()) : 0;
      CountValue(function, kind, site, random.Below(targets[kind]), count);
    } else if (kind == format::kValueKinds && !record.bitmap.empty()) {
      const size_t byte = random.Below(record.bitmap.size());
      record.bitmap[byte] |= 1 << random.Below(8);
      module_.bitmap[first_bitmap_byte_[function] + byte] = static_cast<char>(record.bitmap[byte]);
    } else {
      Count(function, random.Below(record.counters.size()), count);
    }
  }
}

std::string MadeModule::Write() const {
  std::string bytes(runtime::WriteWithValues(module_, store_, {}), 'x');
  runtime::WriteWithValues(module_, store_, bytes);
  return bytes;
}

runtime::Update MadeModule::StoreIn(int fd, std::optional<uint64_t>& start,
                                    const runtime::Counts& counts,
                                    runtime::MergeOptions options) const {
  const runtime::LockedFile file{fd, static_cast<uint64_t>(lseek(fd, 0, SEEK_END))};
  runtime::Placement placement{start.value_or(0),
                               PlanImage(module_, counts.values.bytes.size(), options.page)};
  const runtime::Update update =
      start ? MergeIntoProfile(file, module_, counts, options, placement)
            : AppendProfile(file, module_, counts, std::max<uint64_t>(options.page, 8), placement);
  if (update.ok()) start = placement.start;
  return update;
}

runtime::Update MadeModule::WriteTo(int fd, std::optional<uint64_t>& start,
                                    runtime::MergeOptions options) {
  runtime::Update update;
  const int error = tally_.Write([&](const runtime::Counts& counts) {
    return (update = StoreIn(fd, start, counts, options)).ok();
  });
  return error == 0 ? update : runtime::Update{error};
}

std::string DescribeCounts(instr::Profile profile) {
  const uint64_t most = (profile.flags & format::kOneByteCounters) != 0 ? 1 : UINT64_MAX;
  std::ranges::sort(profile.records);
  std::string text = absl::StrCat("flags ", profile.flags, "\n");
  for (const instr::Record& record : profile.records) {
    absl::StrAppend(&text, record.name.text(), " ", record.hash, " of ", record.counters.size());
    for (size_t i = 0; i < record.counters.size(); ++i) {
      if (record.counters[i] != 0) {
        absl::StrAppend(&text, " ", i, "=", std::min(record.counters[i], most));
      }
    }
    absl::StrAppend(&text, " bits ", absl::StrJoin(record.bitmap, ","), "\n");
    for (const std::vector<instr::ValueSite>& sites : record.sites) {
      absl::StrAppend(&text, " sites ", sites.size());
      for (size_t i = 0; i < sites.size(); ++i) {
        std::map<uint64_t, uint64_t> sums;
        for (const auto& [value, count] : sites[i]) {
          if (count != 0) sums[value] = SaturatingAdd(sums[value], count);
        }
        for (const auto& [value, sum] : sums) absl::StrAppend(&text, " ", i, ":", value, "=", sum);
      }
      text += '\n';
    }
  }
  return text;
}

}  // namespace profvet::fuzz
