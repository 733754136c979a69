// Property: the web pages are well formed, each link leads somewhere, and what a reader sees is
// what a plain model makes of the listings and summaries. The other targets hold those against
// LLVM.

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "coverage/html/html.h"
#include "coverage/summary.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/coverage_models/html_model.h"
#include "fuzz/coverage_models/html_outline.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz::coverage_html {
namespace {

using namespace coverage;
using absl::StrCat;
using std::string;

// The path that a link on the page at `from` leads to.
string Follow(const string& from, const string& url) {
  Require(url.find_first_of(" ?#\\") == string::npos, "a link is escaped");
  string path;
  for (size_t i = 0; i < url.size(); i += url[i] == '%' ? 3 : 1) {
    path += url[i] == '%' ? absl::HexStringToBytes(url.substr(i + 1, 2)) : url.substr(i, 1);
  }
  return (std::filesystem::path(from).parent_path() / path).lexically_normal();
}

// `name` is that of the page's source, if it has just one. `main` is all but its head and foot.
void CheckPage(const Page& page, const string& path, const Style& style, const string& name,
               const string& main) {
  const string title = style.title.empty() ? "Coverage" : style.title;
  const bool has_source = path.empty() || !name.empty();
  RequireSame(
      page[0].outline,
      StrCat(If(!name.empty(), name + " * "), title, "@", title, If(!name.empty(), " / " + name),
             main,
             If(has_source,
                "[key missed:never ran] [key partial:ran in part] "
                "[key suspect:count is suspect] "),
             "Made by profvet", If(!style.created.empty(), " from a profile of "), style.created),
      "a page shows what the model does");
  std::multiset<string> ids, tags;
  for (const Element& it : page) ids.insert(it["id"]), tags.insert(it.tag);
  Require(ids.contains("next") == has_source && ids.contains("filter") == ids.contains("files") &&
              tags.contains("script"),
          "a page has its controls");
  for (const Element& it : page) {
    const string url = it["href"] + it["src"];
    if (url.empty() || url == "data:," || (url == "#" && path.empty())) continue;
    Require(url[0] == '#' ? ids.count(url.substr(1)) == 1 &&
                                (url.ends_with("top") || url.ends_with("L" + it.outline))
                          : !path.empty() && std::filesystem::is_regular_file(Follow(path, url)),
            "each link leads to its place");
  }
}

void Check(Bytes input) {
  CoverageCase made(
      input, {.names = {"main", "_Z1fIiEvv", "<b>&\"\033\xff", "a.c:f", "/src/a.c:f"},
              .paths = {"/src/a.c", "src/a.c", "/src/a.c.html/x/b.h", "/src/y/z/c.h", "../c.h",
                        "<i> é\n%41#?.h", string(250 + input.size() % 2, 'n')},
              .unsound = input.size() % 3 == 0});
  Report& report = made.report;
  report.style.created = made.random.Pick({"", "<noon>"});
  if (made.random.OneIn(4)) {
    for (report.chosen.emplace(); report.chosen->size() < made.joined.functions.size();) {
      report.chosen->push_back(!made.random.OneIn(3));
    }
  }
  std::deque<MemoryFile> sources;
  std::vector<uint32_t> files;
  for (const uint32_t file : report.files) {
    const string& path = sources.emplace_back(made.sources[file].text).path();
    report.local_paths.push_back(path + If(!made.sources[file].exists, "/absent"));
    const Summary summary = SummarizeFiles(made.joined, {file}, 1, report.Chosen())[0];
    if (!report.chosen || summary.functions.total > 0) files.push_back(file);
  }
  made.random.Shuffle(report.files);
  const std::vector<Finding> earlier = made.findings.list();
  std::vector<uint32_t> linked;
  if (made.random.OneIn(2)) {
    TextBuffer out;
    RequireOk(WriteHtmlPage(report, out, made.findings), "the page is written");
    string main = If(files.size() != 1 || !earlier.empty(),
                     IndexOutline(made, earlier, files, earlier, false, linked));
    for (int i = 0; const uint32_t file : files)
      main += SectionOutline(made, earlier, file, StrCat("F", ++i));
    return CheckPage(Parse(out.text()), "", report.style, "", main);
  }
  const Scratch scratch = MustMakeScratch();
  RequireOk(WriteHtmlFolder(report, scratch.folder(), made.findings), "the pages are written");
  const auto read = [](const string& path) {
    return Parse(RequireOk(ReadFile(path), "it is read"));
  };
  const string index_path = scratch.Path("index.html");
  const Page index = read(index_path);
  CheckPage(index, index_path, report.style, "",
            IndexOutline(made, earlier, files, made.findings.list(), true, linked));
  for (size_t row = 0, i = 0; i < index.size(); ++i) {
    if (index[i]["class"] != "file") continue;
    const uint32_t file = linked[row++];
    const string& source = made.joined.files[file].path;
    const string path = Follow(index_path, index[i + 2]["href"]);
    const string usual = PagePath(source, ".html");
    const bool displaced =
        usual.size() - usual.rfind('/') > 256 || std::ranges::any_of(files, [&](auto other) {
          const string rival = PagePath(made.joined.files[other].path, ".html");
          return rival.starts_with(usual + "/") || (rival == usual && other < file);
        });
    Require(path.starts_with(scratch.Path(displaced ? "other/" : usual)), "a page is in its place");
    CheckPage(read(path), path, report.style, Text(source.substr(SharedFolder(made, files).size())),
              SectionOutline(made, earlier, file, ""));
  }
}

const Registration kTarget({
    .name = "coverage_html",
    .covers = "lib/coverage/html/",
    .run = Check,
    .generate = GenerateCaseInput,
    .largest_input = 3072,
});

}  // namespace
}  // namespace profvet::fuzz::coverage_html
