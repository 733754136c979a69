#include "coverage/html/html.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "coverage/html/assets.h"
#include "coverage/html/source.h"
#include "coverage/sources.h"
#include "os/parallel.h"

namespace profvet::coverage {
namespace html {
namespace {

// The files of a report, whose sources threads can put out independently.
class Site {
 public:
  Site(const Report& report, const Findings& findings)
      : report_(report), suspects_(FindSuspects(report.coverage, findings)) {
    std::vector<uint32_t> files = report.files;
    std::ranges::sort(files);
    const std::vector<Summary> summaries =
        SummarizeFiles(report.coverage, files, report.threads, report.Chosen());
    for (size_t i = 0; i < files.size(); ++i) {
      if (report.chosen && summaries[i].functions.total == 0) continue;
      entries_.push_back({.file = files[i],
                          .summary = summaries[i],
                          .has_suspect_lines = !suspects_[files[i]].empty()});
    }
    findings_.resize(entries_.size(), Findings(Findings::kUnlimited));
  }

  std::vector<IndexEntry>& entries() { return entries_; }

  Status Put(size_t index, absl::string_view id_prefix, TextBuffer& out) {
    IndexEntry& entry = entries_[index];
    return PutSource(report_, entry, suspects_[entry.file], id_prefix, findings_[index], out);
  }

  // A header that is missing is reported once, however many files use its macros.
  void HandOver(Findings& findings) const {
    absl::flat_hash_set<absl::string_view> reported;
    for (const Findings& of_file : findings_) {
      for (const Finding& finding : of_file.list()) {
        if (reported.insert(finding.file).second) findings.Add(finding);
      }
    }
  }

 private:
  const Report& report_;
  const std::vector<std::vector<Suspect>> suspects_;
  std::vector<IndexEntry> entries_;
  std::vector<Findings> findings_;  // For each entry.
};

bool CanBeCreated(absl::string_view page) {
  constexpr size_t kLongestPath = 2048;
  constexpr size_t kLongestName = 255;
  const std::vector<absl::string_view> names = absl::StrSplit(page, '/');
  return names.size() > 1 && page.size() <= kLongestPath && !absl::StrContains(page, '\0') &&
         std::ranges::all_of(names, [](auto name) { return name.size() <= kLongestName; });
}

// A page goes where llvm-cov would put it, unless another page or a folder is there.
std::vector<std::string> PlacePages(const Coverage& coverage,
                                    absl::Span<const IndexEntry> entries) {
  std::vector<std::string> pages;
  for (const IndexEntry& it : entries)
    pages.push_back(PagePath(coverage.files[it.file].path, ".html"));
  const std::set<std::string> wanted(pages.begin(), pages.end());
  absl::flat_hash_set<std::string> taken;
  for (size_t i = 0; i < pages.size(); ++i) {
    const std::string as_folder = pages[i] + "/";
    const auto below = wanted.lower_bound(as_folder);
    const bool is_folder = below != wanted.end() && absl::StartsWith(*below, as_folder);
    if (is_folder || !CanBeCreated(pages[i]) || !taken.insert(pages[i]).second) {
      pages[i] = absl::StrCat("other/", entries[i].file, ".html");
    }
  }
  return pages;
}

Status FirstFailure(absl::Span<const Status> statuses) {
  const auto* failed = std::ranges::find(statuses, false, &Status::ok);
  return failed == statuses.end() ? Status() : *failed;
}

Status WriteSourcePages(const Report& report, const std::string& folder, Site& site) {
  std::vector<IndexEntry>& entries = site.entries();
  const std::vector<std::string> pages = PlacePages(report.coverage, entries);
  const size_t shared_size = SharedFolderSize(report.coverage, entries);
  // The largest come first, so that no thread is left with one at the end.
  std::vector<size_t> order(entries.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](size_t i) { return report.coverage.files[entries[i].file].views.size(); });

  std::vector<Status> statuses(entries.size());
  ParallelFor(entries.size(), report.threads, [&](size_t turn, unsigned) {
    const size_t i = order[turn];
    entries[i].url = UrlOf(pages[i]);
    const absl::string_view path = report.coverage.files[entries[i].file].path;
    Frame frame{.name = path.substr(shared_size), .has_source = true};
    for (auto left = std::ranges::count(pages[i], '/'); left > 0; --left) frame.root += "../";
    statuses[i] = WritePage(absl::StrCat(folder, "/", pages[i]), [&](TextBuffer& out) {
      BeginPage(frame, report.style, out);
      RETURN_IF_ERROR(site.Put(i, "", out));
      EndPage(frame, report.style, out);
      return Status();
    });
  });
  return FirstFailure(statuses);
}

}  // namespace
}  // namespace html

Status WriteHtmlFolder(const Report& report, const std::string& folder, Findings& findings) {
  RETURN_IF_ERROR(WritePage(folder + "/style.css", html::kStyleSheet));
  RETURN_IF_ERROR(WritePage(folder + "/control.js", html::kScript));
  html::Site site(report, findings);
  RETURN_IF_ERROR(html::WriteSourcePages(report, folder, site));
  site.HandOver(findings);
  // It comes last, so that it never links to a page that is not there.
  return WritePage(folder + "/index.html", [&](TextBuffer& out) {
    html::BeginPage({}, report.style, out);
    html::PutIndex(report, site.entries(), findings, out);
    html::EndPage({}, report.style, out);
    return Status();
  });
}

Status WriteHtmlPage(const Report& report, TextBuffer& out, Findings& findings) {
  const auto id_prefix = [](size_t index) { return absl::StrCat("F", index + 1); };
  html::Site site(report, findings);
  std::vector<html::IndexEntry>& entries = site.entries();
  for (size_t i = 0; i < entries.size(); ++i) entries[i].url = "#" + id_prefix(i) + "top";
  const html::Frame frame{.has_source = true, .stands_alone = true};
  html::BeginPage(frame, report.style, out);
  if (entries.size() != 1 || !findings.empty()) html::PutIndex(report, entries, findings, out);

  // Each round holds the text of one file for each thread.
  std::vector<TextBuffer> texts(std::max(report.threads, 1U));
  std::vector<Status> statuses(texts.size());
  for (size_t first = 0; first < entries.size(); first += texts.size()) {
    const size_t count = std::min(texts.size(), entries.size() - first);
    ParallelFor(count, report.threads, [&](size_t i, unsigned) {
      texts[i].Clear();
      statuses[i] = site.Put(first + i, id_prefix(first + i), texts[i]);
    });
    RETURN_IF_ERROR(html::FirstFailure(statuses));
    for (size_t i = 0; i < count; ++i) out.Put(texts[i].text());
  }
  html::EndPage(frame, report.style, out);
  site.HandOver(findings);
  return {};
}

}  // namespace profvet::coverage
