#include "fuzz/sample/generator.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "sample/io/record_sum.h"

namespace profvet::fuzz {
namespace {

using sample::Guid;
using sample::Location;
using sample::Samples;

class SampleGenerator {
 public:
  SampleGenerator(Random& random, const SampleShape& shape) : random_(random), shape_(shape) {}

  sample::Profile Generate() && {
    profile_.traits = {.contexts = shape_.contexts, .probes = shape_.probes};
    std::set<sample::Context> taken;
    for (uint64_t left = random_.Between(1, shape_.most_records); left > 0; --left) {
      sample::Context context = NewContext();
      if (!taken.insert(context).second) continue;
      Samples samples = NewSamples(context.back().function, 0);
      samples.head = Count();
      profile_.records.push_back({std::move(context), std::move(samples)});
    }
    for (sample::Record& record : profile_.records) sample::Normalize(record.samples);
    sample::Conflicts dropped;
    sample::Settle(profile_.records, dropped);
    for (const sample::Record& record : profile_.records) {
      sample::Walk(record.samples, [this](const Samples& samples) {
        profile_.traits.pre_inlined |= (samples.attributes & sample::kShouldBeInlined) != 0;
      });
    }
    profile_.traits.unique_suffixes = profile_.names.AnyHasUniqueSuffix();
    return std::move(profile_);
  }

 private:
  Guid Function() {
    if (shape_.oddities.nameless && random_.OneIn(2)) {
      return random_.Pick<Guid>({1000, 1033, 1066, 0, 7, uint64_t{1} << 32, UINT64_MAX});
    }
    if (shape_.oddities.names && random_.OneIn(3)) {
      return profile_.names.Add(
          random_.Pick({"123", "010", "ns::f", "-[Class method:]", "operator new", "a.c:g",
                        "f.__uniq.7", "_ZN2ns1fEi", "gr\xc3\xb6\xc3\x9f", "a@b", "\"q\\&", "0x"}));
    }
    return profile_.names.Add(random_.Pick(NamesInGuidOrder()));
  }

  uint64_t Count() {
    if (shape_.oddities.huge && random_.OneIn(4)) return random_.Interesting();
    return random_.Below(random_.Pick({4, 40, 40, 250, 60000}));
  }

  Location Site() {
    if (shape_.oddities.huge && random_.OneIn(4)) {
      return {random_.Pick<uint32_t>({0, 65535, 65536, UINT32_MAX}),
              random_.Pick<uint32_t>({0, 65536, UINT32_MAX})};
    }
    return {static_cast<uint32_t>(random_.Below(5)), random_.Pick<uint32_t>({0, 0, 0, 1})};
  }

  // Mostly continues a context that there is already, whose profile then has the call.
  sample::Context NewContext() {
    if (!shape_.contexts || profile_.records.empty() || random_.OneIn(5)) return {{Function()}};
    sample::Record& caller = random_.Pick(profile_.records);
    sample::Context context = caller.context;
    if (shape_.oddities.nameless && context.size() > 1 && random_.OneIn(4)) {
      // It has the same key in LLVM's trie, or in its map.
      context[context.size() - random_.Between(1, 2)].function -= 33;
      ++context[context.size() - 2].site.offset;
      return context;
    }
    if (random_.OneIn(4)) context.erase(context.begin(), context.end() - 1);
    for (bool first = true; first || (context.size() < 8 && random_.OneIn(5)); first = false) {
      const Guid callee = Function();
      if (!shape_.oddities.recursion &&
          std::ranges::count(context, callee, &sample::Frame::function) > 0) {
        break;
      }
      const Location site = context.back().site = Site();
      context.push_back({callee});
      if (!first || random_.OneIn(4)) continue;
      const uint64_t calls = Count();
      caller.samples.lines.push_back({site, random_.OneIn(2) ? calls : Count()});
      caller.samples.calls.push_back({site, callee, calls});
    }
    return context;
  }

  Samples NewSamples(Guid function, int depth) {
    Samples samples{.total = Count()};
    if (shape_.probes) samples.checksum = 1 + (function >> 20);
    if (shape_.probes && shape_.oddities.checksums) samples.checksum = random_.Below(3);
    if (shape_.attributes) samples.attributes = random_.Pick({0, 1, 1, 2, 3});
    for (uint64_t left = random_.Below(random_.Pick({5, 5, 30})); left > 0; --left) {
      const sample::Line line = samples.lines.emplace_back(sample::Line{Site(), Count()});
      sample::AddCount(samples, samples.total, line.count);
      for (int calls = random_.Pick({0, 0, 0, 1, 3}); calls > 0; --calls) {
        samples.calls.push_back({line.at, Function(), Count()});
      }
    }
    const bool inlines =
        depth < 3 && (!shape_.contexts || (shape_.oddities.anywhere && random_.OneIn(4)));
    for (int left = inlines ? random_.Pick({0, 0, 1, 2}) : 0; left > 0; --left) {
      const Guid callee = Function();
      samples.inlinees.push_back({Site(), callee, NewSamples(callee, depth + 1)});
      if (shape_.attributes && random_.OneIn(8)) {
        samples.inlinees.back().samples.attributes |= sample::kDuplicatedIntoBase;
      }
    }
    for (int left = shape_.vtables ? random_.Below(4) : 0; left > 0; --left) {
      const Location at = Site();
      const bool on_line = std::ranges::count(samples.lines, at, &sample::Line::at) > 0;
      const bool inlined = std::ranges::count(samples.inlinees, at, &sample::Inlinee::at) > 0;
      if (on_line != inlined || shape_.oddities.anywhere) {
        samples.vtables.push_back({at, Function(), Count()});
      }
    }
    return samples;
  }

  Random& random_;
  const SampleShape& shape_;
  sample::Profile profile_;
};

}  // namespace

std::string NameWithGuidDigit(absl::string_view prefix, uint64_t digit) {
  for (int attempt = 0;; ++attempt) {
    std::string name = absl::StrCat(prefix, "_", attempt);
    if (sample::GuidOf(name) >> 60 == digit) return name;
  }
}

const std::vector<std::string>& NamesInGuidOrder() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> found(10);
    for (size_t i = 0; i < found.size(); ++i) found[i] = NameWithGuidDigit(absl::StrCat("f", i), i);
    return found;
  }();
  return names;
}

std::string ManyChoices(Random& random) {
  return random.String(random.Between(2048, kMostChoices));
}

SampleShape PlainSampleShape(Random& random) {
  return {.contexts = !random.OneIn(2),
          .probes = random.OneIn(2),
          .attributes = random.OneIn(2),
          .vtables = random.OneIn(3)};
}

SampleShape AnySampleShape(Random& random) {
  SampleShape shape = PlainSampleShape(random);
  shape.oddities = {.names = random.OneIn(2),
                    .nameless = random.OneIn(2),
                    .huge = random.OneIn(3),
                    .checksums = random.OneIn(3),
                    .recursion = random.OneIn(2),
                    .anywhere = random.OneIn(3)};
  return shape;
}

sample::Profile GenerateSampleProfile(Random& random, const SampleShape& shape) {
  return SampleGenerator(random, shape).Generate();
}

sample::WriteOptions GenerateWriteOptions(Random& random, const sample::Traits& traits) {
  using sample::Encoding;
  return {random.Pick({Encoding::kExtBinary, Encoding::kExtBinary, Encoding::kText,
                       traits.contexts || traits.probes ? Encoding::kText : Encoding::kRawBinary}),
          random.OneIn(2), random.OneIn(4), !traits.contexts && random.OneIn(3), !random.OneIn(4)};
}

}  // namespace profvet::fuzz
