#include "sample/reduce/sample_profile.h"

#include <algorithm>

#include "sample/io/reader.h"
#include "sample/io/writer.h"

namespace profvet::reduce {
namespace {

// The options that give the same encoding as the file has.
sample::WriteOptions WriteOptionsOf(const sample::ParsedFile& file) {
  namespace layout = format::sample;
  sample::WriteOptions options{.encoding = file.encoding, .md5 = file.md5};
  for (const layout::SectionHeader& section : file.sections) {
    options.compress |= (section.flags & layout::kCompressed) != 0;
    options.split_layout |= (section.flags & layout::kFlat) != 0;
    options.vtables |=
        section.type == layout::kSummary && (section.flags & layout::kSummaryVtables) != 0;
  }
  return options;
}

void ShrinkSamples(sample::Samples& samples, Shrinker& shrinker) {
  shrinker.Drop(samples.inlinees);
  shrinker.Drop(samples.vtables);
  shrinker.Drop(samples.calls);
  const auto has_line = [&](const sample::Target& call) {
    return std::ranges::binary_search(samples.lines, call.at, {}, &sample::Line::at);
  };
  shrinker.Drop(samples.lines, [&] { return std::ranges::all_of(samples.calls, has_line); });
  for (sample::Inlinee& inlinee : samples.inlinees) ShrinkSamples(inlinee.samples, shrinker);
}

}  // namespace

std::string ShrinkSampleProfile(std::string file, StillFails still_fails, GiveUp give_up) {
  Findings ignored;
  Result<sample::ParsedFile> parsed = sample::Read(file, ignored);
  if (!parsed.ok()) return file;
  sample::Profile& profile = parsed->profile;
  const auto encode = [&] { return sample::Write(profile, WriteOptionsOf(*parsed), ignored); };
  Shrinker shrinker(file, encode, still_fails, give_up);
  // If writing it again cures the file, the fault is in its bytes and not in its content.
  if (!shrinker.Try()) return file;
  auto symbols = std::exchange(profile.symbol_list, {});
  if (!symbols.empty() && !shrinker.Try()) profile.symbol_list = std::move(symbols);
  shrinker.Drop(profile.records);
  for (sample::Record& record : profile.records) {
    const sample::Frame leaf = record.context.back();
    shrinker.Drop(record.context,
                  [&] { return !record.context.empty() && record.context.back() == leaf; });
    ShrinkSamples(record.samples, shrinker);
  }
  return shrinker.file();
}

}  // namespace profvet::reduce
