#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "instr/check/map_writer.h"
#include "instr/check/text_examine.h"
#include "instr/check/vocabulary.h"
#include "instr/io/text_reader.h"

namespace profvet::check {

Findings ExplainText(Bytes file, MapWriter& map) {
  Findings findings = ExamineText(file).findings;
  map.Begin(findings, file.size());
  for (const Extent& paragraph : SplitParagraphs(file)) {
    const Result<instr::Profile> read =
        instr::ReadText(file.substr(paragraph.offset, paragraph.size));
    const std::vector<instr::Record> none;
    std::vector<std::string> names;
    std::vector<std::string> contents;
    bool wanted = !map.function();
    for (const instr::Record& record : read.ok() ? read->records : none) {
      wanted = wanted || map.function()->MatchesName(record.name.text()) ||
               map.function()->MatchesHash(record.hash);
      names.push_back(ShownName(record.name.text()));
      contents.push_back(absl::StrFormat("hash 0x%x, counters %s", record.hash,
                                         absl::StrJoin(record.counters, " ")));
    }
    if (!wanted) continue;
    if (read.ok() && read->flags != 0) {
      contents.insert(contents.begin(), DescribeFlags(read->flags));
    }
    map.Add({paragraph, 0, names.empty() ? "lines" : "function", absl::StrJoin(names, "; "),
             absl::StrJoin(contents, "; "), !read.ok() && HasError(findings)});
  }
  return findings;
}

}  // namespace profvet::check
