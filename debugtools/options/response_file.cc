#include "debugtools/options/response_file.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "base/lines.h"
#include "base/rules.h"

namespace profvet {
namespace {

struct Expansion {
  FileReader read;
  std::vector<std::string> words;
  int files = 0;
  bool after_dashes = false;

  Status Add(const std::vector<std::string>& more, int depth) {
    for (const std::string& word : more) {
      after_dashes |= word == "--";
      if (after_dashes || word.size() < 2 || word[0] != '@') {
        words.push_back(word);
      } else {
        RETURN_IF_ERROR(AddFile(word.substr(1), depth + 1).In(word.substr(1)));
      }
    }
    return {};
  }

  Status AddFile(const std::string& path, int depth) {
    if (depth > kDeepestResponseFile || ++files > kMostResponseFiles) {
      Finding finding(kLimitExceeded,
                      absl::StrCat("response files nest more than ", kDeepestResponseFile,
                                   " deep, or number more than ", kMostResponseFiles));
      finding.cause = "A response file names itself.";
      return finding;
    }
    ASSIGN_OR_RETURN(const std::string file, read(path));
    ASSIGN_OR_RETURN(const std::vector<std::string> more, SplitResponseFile(file));
    return Add(more, depth);
  }
};

}  // namespace

Result<std::vector<std::string>> SplitResponseFile(Bytes file) {
  ASSIGN_OR_RETURN(const Bytes text, TextContent(file));
  std::vector<std::string> words;
  bool in_word = false;
  std::optional<size_t> open_quote;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!open_quote && absl::ascii_isspace(text[i])) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (text[i] == '\\' && i + 1 < text.size()) {
      words.back().push_back(text[++i]);
    } else if (open_quote && text[i] == text[*open_quote]) {
      open_quote.reset();
    } else if (!open_quote && (text[i] == '"' || text[i] == '\'')) {
      open_quote = i;
    } else {
      words.back().push_back(text[i]);
    }
  }
  if (!open_quote) return words;
  Finding finding(kBadText, "a quote is never closed", file.size() - text.size() + *open_quote);
  finding.line = 1 + std::ranges::count(text.substr(0, *open_quote), '\n');
  return finding;
}

Result<std::vector<std::string>> ExpandResponseFiles(const std::vector<std::string>& words,
                                                     FileReader read) {
  Expansion expansion{read};
  RETURN_IF_ERROR(expansion.Add(words, 0));
  return std::move(expansion.words);
}

}  // namespace profvet
