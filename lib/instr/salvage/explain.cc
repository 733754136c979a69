#include "instr/salvage/explain.h"

#include "instr/check/map_writer.h"

namespace profvet::salvage {

Findings Explain(Bytes file, const ExplainOptions& options, MapSink sink) {
  const Survey* survey = options.survey;
  check::MapOptions map_options{options.function, options.depth};
  if (survey != nullptr) map_options.modules = survey->modules();
  check::MapWriter map(file, map_options, sink);
  check::LayoutCache own_cache;
  if (file.empty()) return Examine(file, own_cache, nullptr).findings;
  const instr::Encoding encoding = LikelyEncoding(file);
  if (encoding == instr::Encoding::kIndexed) return check::ExplainIndexed(file, map);
  if (encoding == instr::Encoding::kText) return check::ExplainText(file, map);
  const check::Donors no_donors;
  const auto map_part = [&](const check::RawPart& part, const check::NameMap& names) {
    check::ExplainRawPart(part, names, map);
  };
  return ExamineRaw(file, survey != nullptr ? survey->cache() : own_cache,
                    survey != nullptr ? &survey->donors() : &no_donors, {}, map_part)
      .findings;
}

}  // namespace profvet::salvage
