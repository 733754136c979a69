#include "coverage/html/index.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/names.h"

namespace profvet::coverage::html {
namespace {

using Entries = absl::Span<const IndexEntry>;

Summary SumOf(Entries entries) {
  Summary sum;
  for (const IndexEntry& entry : entries) sum += entry.summary;
  return sum;
}

// The rows come in the order of a walk through the tree, and control.js rebuilds the tree from
// their depths.
class IndexTable {
 public:
  IndexTable(const Report& report, TextBuffer& out)
      : report_(report), measures_(MeasuresOf(report.style)), out_(out) {}

  void Put(Entries entries, size_t shared_size) {
    out_.Put(R"(<div class="scrolls"><table id="files"><thead><tr>)");
    PutHeading("Name");
    for (const Measure& measure : measures_) {
      PutHeading(measure.title);
      if (measure.tally == &Summary::lines) PutHeading("Missed lines");
    }
    out_.Put("</tr></thead><tbody>\n");
    PutContent(entries, shared_size, 0);
    out_.Put("</tbody></table></div>\n");
  }

 private:
  // Files below this are listed with their paths, which bounds the recursion.
  static constexpr uint32_t kDeepestFolder = 32;

  absl::string_view PathOf(const IndexEntry& entry) const {
    return report_.coverage.files[entry.file].path;
  }

  void PutHeading(absl::string_view title) {
    out_.Put(R"(<th scope="col"><button>)", title, "</button></th>");
  }

  // All of `entries` lie in the folder that the first `start` bytes of their paths name.
  void PutContent(Entries entries, size_t start, uint32_t depth) {
    std::vector<const IndexEntry*> files;
    while (!entries.empty()) {
      const absl::string_view path = PathOf(entries.front());
      const size_t slash = path.find('/', start);
      if (slash == absl::string_view::npos || depth == kDeepestFolder) {
        files.push_back(&entries.front());
        entries.remove_prefix(1);
        continue;
      }
      const auto* end = std::ranges::partition_point(entries, [&](const IndexEntry& it) {
        return absl::StartsWith(PathOf(it), path.substr(0, slash + 1));
      });
      PutFolder(entries.first(end - entries.begin()), start, depth);
      entries.remove_prefix(end - entries.begin());
    }
    for (const IndexEntry* file : files) PutFile(*file, start, depth);
  }

  // A folder that holds only one other shares its row.
  void PutFolder(Entries entries, size_t start, uint32_t depth) {
    const size_t end = SharedFolderSize(report_.coverage, entries);
    BeginRow("folder", depth);
    out_.Put(R"(<button aria-expanded="true">)");
    PutText(PathOf(entries.front()).substr(start, end - start), out_);
    out_.Put("</button>");
    EndRow(SumOf(entries));
    PutContent(entries, end, depth + 1);
  }

  void PutFile(const IndexEntry& entry, size_t start, uint32_t depth) {
    BeginRow("file", depth);
    out_.Put(R"(<a href=")", entry.url, R"(">)");
    PutText(PathOf(entry).substr(start), out_);
    out_.Put("</a>");
    if (entry.has_suspect_lines) out_.Put(R"( <span class="badge suspect">suspect counts</span>)");
    if (entry.lacks_source) out_.Put(R"( <span class="badge suspect">no source</span>)");
    EndRow(entry.summary);
  }

  void BeginRow(absl::string_view kind, uint32_t depth) {
    out_.Put(R"(<tr class=")", kind, R"(" style="--depth:)", depth, R"("><th scope="row">)");
  }

  void EndRow(const Summary& summary) {
    out_.Put("</th>");
    for (const Measure& measure : measures_) {
      out_.Put("<td>");
      PutTally(summary.*measure.tally, report_.style, out_);
      out_.Put("</td>");
      if (measure.tally != &Summary::lines) continue;
      out_.Put(R"(<td class="number">)", summary.lines.missed(), "</td>");
    }
    out_.Put("</tr>\n");
  }

  const Report& report_;
  const std::vector<Measure> measures_;
  TextBuffer& out_;
};

void PutWarnings(const Findings& findings, TextBuffer& out) {
  if (findings.empty()) return;
  uint64_t count = 0;
  for (const Finding& finding : findings.list()) count += finding.count;
  out.Put(R"(<details class="warnings"><summary>)", Plural(count, "finding"),
          " about this report</summary>\n");
  for (const Finding& finding : findings.list()) PutFinding(finding, out);
  out.Put("</details>\n");
}

}  // namespace

size_t SharedFolderSize(const Coverage& coverage, Entries entries) {
  if (entries.empty()) return 0;
  const absl::string_view first = coverage.files[entries.front().file].path;
  const absl::string_view last = coverage.files[entries.back().file].path;
  return first.substr(0, std::ranges::mismatch(first, last).in1 - first.begin()).rfind('/') + 1;
}

void PutIndex(const Report& report, Entries entries, const Findings& findings, TextBuffer& out) {
  const size_t shared_size = SharedFolderSize(report.coverage, entries);
  out.Put("<h1>", Plural(entries.size(), "file"));
  if (shared_size > 1) {
    out.Put(R"( <span class="path">in )");
    PutText(report.coverage.files[entries.front().file].path.substr(0, shared_size), out);
    out.Put("</span>");
  }
  out.Put("</h1>\n");
  PutSummary(SumOf(entries), report.style, out);
  PutWarnings(findings, out);
  out.Put(R"(<div class="tools needs-script">)"
          R"html(<input id="filter" type="search" placeholder="Filter by path (press /)" )html"
          R"(aria-label="Filter by path" aria-keyshortcuts="/">)"
          R"(<label><input id="incomplete" type="checkbox"> Only with missed lines</label>)"
          R"(<label><input id="flat" type="checkbox"> Flat list</label>)"
          R"(<output id="shown"></output></div>)");
  IndexTable(report, out).Put(entries, shared_size);
}

}  // namespace profvet::coverage::html
