// How `profvet reduce` shrinks sample profiles: by records, frames, inlinees, lines and targets.

#include <algorithm>

#include "debugtools/family.h"
#include "reduce/shrink.h"
#include "sample/reader.h"
#include "sample/writer.h"

namespace profvet {
namespace {

// Those under which the file was written.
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

void ShrinkSampleBody(sample::Samples& samples, absl::FunctionRef<bool()> fails) {
  reduce::DropItems(samples.inlinees, fails);
  reduce::DropItems(samples.vtables, fails);
  reduce::DropItems(samples.calls, fails);
  reduce::DropItems(samples.lines, [&] {
    const auto has_line = [&](const sample::Target& call) {
      return std::ranges::binary_search(samples.lines, call.at, {}, &sample::Line::at);
    };
    return std::ranges::all_of(samples.calls, has_line) && fails();
  });
  for (sample::Inlinee& inlinee : samples.inlinees) ShrinkSampleBody(inlinee.samples, fails);
}

std::string ShrinkSampleProfile(std::string file, reduce::StillFails still_fails) {
  Findings ignored;
  Result<sample::ParsedFile> parsed = sample::Read(file, ignored);
  if (!parsed.ok()) return file;
  sample::Profile& profile = parsed->profile;
  const auto fails = [&] {
    Result<std::string> candidate = sample::Write(profile, WriteOptionsOf(*parsed), ignored);
    if (!candidate.ok() || !still_fails(*candidate)) return false;
    file = *std::move(candidate);
    return true;
  };
  // If writing the file anew cures it, the fault is in its bytes and not in its content.
  if (!fails()) return file;
  std::set<std::string> symbols = std::exchange(profile.symbol_list, {});
  if (!symbols.empty() && !fails()) profile.symbol_list = std::move(symbols);
  reduce::DropItems(profile.records, fails);
  for (sample::Record& record : profile.records) {
    const sample::Frame leaf = record.context.back();
    reduce::DropItems(record.context, [&] {
      return !record.context.empty() && record.context.back() == leaf && fails();
    });
    ShrinkSampleBody(record.samples, fails);
  }
  return file;
}

const FamilyRegistration kSampleReducer({.name = "sample profiles", .reduce = ShrinkSampleProfile});

}  // namespace
}  // namespace profvet
