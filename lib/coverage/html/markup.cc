#include "coverage/html/markup.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/names.h"
#include "coverage/html/assets.h"

namespace profvet::coverage::html {
namespace {

constexpr std::array<bool, 256> kStandsForItself = [] {
  std::array<bool, 256> table{};
  for (int c = ' '; c <= '~'; ++c) table[c] = c != '<' && c != '>' && c != '&' && c != '"';
  table['\t'] = true;
  return table;
}();

absl::string_view EntityFor(char c) {
  return c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '&' ? "&amp;" : c == '"' ? "&quot;" : "";
}

constexpr absl::string_view kJumpControls =
    R"(<span class="jumps needs-script">)"
    R"(<button id="previous" aria-keyshortcuts="p" aria-label="Previous uncovered line">)"
    R"(Previous <kbd>p</kbd></button>)"
    R"(<button id="next" aria-keyshortcuts="n">Next uncovered <kbd>n</kbd></button>)"
    R"(<output id="place"></output></span>)";

}  // namespace

void PutText(absl::string_view text, TextBuffer& out) {
  const auto is_plain = [](uint8_t c) { return kStandsForItself[c]; };
  const auto take_until = [&](auto ends) {
    const absl::string_view run = text.substr(0, std::ranges::find_if(text, ends) - text.begin());
    text.remove_prefix(run.size());
    return run;
  };
  for (;;) {
    out.Put(take_until([&](char c) { return !is_plain(c); }));
    if (text.empty()) return;
    if (const absl::string_view entity = EntityFor(text[0]); !entity.empty()) {
      out.Put(entity);
      text.remove_prefix(1);
    } else {
      out.Put(Printable(take_until([](char c) { return absl::ascii_isprint(c) || c == '\t'; })));
    }
  }
}

std::string UrlOf(absl::string_view path) {
  std::string url;
  for (const char c : path) {
    if (absl::ascii_isalnum(c) || absl::StrContains("/._-", c)) {
      url.push_back(c);
    } else {
      absl::StrAppendFormat(&url, "%%%02X", static_cast<uint8_t>(c));
    }
  }
  return url;
}

std::vector<Measure> MeasuresOf(const Style& style) {
  std::vector<Measure> measures = {{"Lines", &Summary::lines}, {"Functions", &Summary::functions}};
  if (style.instantiation_summary) measures.push_back({"Instantiations", &Summary::instantiations});
  if (style.region_summary) measures.push_back({"Regions", &Summary::regions});
  if (style.branch_summary) measures.push_back({"Branches", &Summary::branches});
  if (style.mcdc_summary) measures.push_back({"MC/DC", &Summary::conditions});
  return measures;
}

void PutTally(const Tally& tally, const Style& style, TextBuffer& out) {
  if (tally.total == 0) {
    out.Put(R"(<span class="tally none"><b>&ndash;</b></span>)");
    return;
  }
  const double percent = tally.Percent();
  const char* level = percent >= style.high_watermark  ? "good"
                      : percent >= style.low_watermark ? "fair"
                                                       : "poor";
  // Rounded down, so that 100% means that nothing was missed.
  const uint64_t tenths = tally.covered * 1000 / tally.total;
  out.Put(R"(<span class="tally )", level, R"("><b>)", tenths / 10);
  if (tally.missed() > 0) out.Put('.', tenths % 10);
  out.Put("%</b> <small>", tally.covered, '/', tally.total,
          R"(</small><progress aria-hidden="true" value=")", tally.covered, R"(" max=")",
          tally.total, R"("></progress></span>)");
}

void PutSummary(const Summary& summary, const Style& style, TextBuffer& out) {
  out.Put(R"(<dl class="summary">)");
  for (const Measure& measure : MeasuresOf(style)) {
    out.Put("<div><dt>", measure.title, "</dt><dd>");
    PutTally(summary.*measure.tally, style, out);
    out.Put("</dd></div>");
  }
  out.Put("</dl>\n");
}

void PutFinding(const Finding& finding, TextBuffer& out, bool with_advice) {
  out.Put(R"(<div class="finding" role="note"><strong>)", finding.rule->name, "</strong> ");
  for (const std::string& subject : {finding.file, Demangle(finding.function)}) {
    if (subject.empty()) continue;
    out.Put("<code>");
    PutText(subject, out);
    out.Put("</code>: ");
  }
  PutText(finding.message, out);
  out.Put("<p>");
  if (with_advice) PutText(absl::StrCat(finding.Cause(), " ", finding.Remedy()), out);
  out.Put("</p></div>\n");
}

void BeginPage(const Frame& frame, const Style& style, TextBuffer& out) {
  const absl::string_view title =
      style.title.empty() ? absl::string_view("Coverage") : absl::string_view(style.title);
  out.Put(R"(<!doctype html><html lang="en" style="tab-size:)", style.tab_size,
          R"("><head><meta charset="utf-8">)"
          R"(<meta name="viewport" content="width=device-width,initial-scale=1">)"
          R"(<link rel="icon" href="data:,"><title>)");
  PutText(frame.name, out);
  out.Put(frame.name.empty() ? "" : " &middot; ");
  PutText(title, out);
  out.Put("</title>\n");
  if (frame.stands_alone) {
    out.Put("<style>", static_cast<const char*>(kStyleSheet), "</style><script>",
            static_cast<const char*>(kScript), "</script>");
  } else {
    out.Put(R"(<link rel="stylesheet" href=")", frame.root, R"(style.css"><script src=")",
            frame.root, R"(control.js"></script>)");
  }
  out.Put("</head>\n", R"(<body><header><nav><a href=")", frame.root,
          frame.stands_alone ? "#" : "index.html", R"(">)");
  PutText(title, out);
  out.Put("</a>", frame.name.empty() ? "" : " / ");
  PutText(frame.name, out);
  out.Put("</nav>", frame.has_source ? kJumpControls : "",
          R"(<button id="theme" class="needs-script">Theme</button></header>)", "\n<main>");
}

void EndPage(const Frame& frame, const Style& style, TextBuffer& out) {
  out.Put("</main><footer>");
  if (frame.has_source) {
    out.Put(R"(<span class="key missed">never ran</span> <span class="key partial">ran in part)"
            R"(</span> <span class="key suspect">count is suspect</span> )");
  }
  out.Put("<span>Made by profvet", style.created.empty() ? "" : " from a profile of ");
  PutText(style.created, out);
  out.Put("</span></footer></body></html>\n");
}

}  // namespace profvet::coverage::html
