// profvet generate: the manual page and the shell completion, made from the option tables.

#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/rules.h"
#include "debugtools/command.h"
#include "os/output_file.h"

namespace profvet {
namespace {

// One line of text. The leading \& keeps a dot or a quote from starting a request.
std::string RoffLine(absl::string_view text) {
  return absl::StrCat(
      "\\&",
      absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"`", "\\(ga"}, {"'", "\\(aq"}}),
      "\n");
}

std::string ManualSection(const Command& command) {
  std::string text =
      absl::StrCat(".SS\n", RoffLine("profvet " + FullName(command)),
                   RoffLine(absl::StrCat(command.summary, ".")), ".PP\n.B\n",
                   RoffLine(absl::StrCat("profvet ", FullName(command), " ", command.usage)));
  for (const Option& option : command.options) {
    if (option.support != Support::kFull || option.name == "help") continue;
    absl::StrAppend(&text, ".TP\n.B\n", RoffLine(Spelling(option)), RoffLine(option.help));
  }
  text += ".PP\n";
  for (const absl::string_view line : absl::StrSplit(command.details, '\n')) {
    if (line.empty()) {
      text += ".PP\n";
    } else {
      absl::StrAppend(&text, line[0] == ' ' ? ".nf\n" + RoffLine(line) + ".fi\n" : RoffLine(line));
    }
  }
  return text;
}

std::string ManualPage() {
  std::string text = ".TH PROFVET 1 \"\" \"profvet " PROFVET_VERSION R"(" "User Commands"
.nh
.ad l
.SH NAME
profvet \- verify, debug and merge LLVM profile data
.SH SYNOPSIS
.B profvet
.I COMMAND
[options]
.SH DESCRIPTION
profvet reads the instrumentation profiles, sample profiles and XRay logs of LLVM.
Options take one dash or two, and a value after = or as the next word.
@FILE reads more arguments from FILE.
.SH EXIT STATUS
0 means clean, 1 an error\-level finding, and 2 that the job could not be done.
merge, show, overlap and order stand in for llvm\-profdata, and give 1 for every failure.
.SH COMMANDS
)";
  for (const Command& command : Commands()) text += ManualSection(command);
  return text + ".SH SEE ALSO\n.BR llvm\\-profdata (1),\n.BR llvm\\-cov (1)\n";
}

// `context` is the command so far, such as "xray" or "merge --sample".
std::string BashCompletion() {
  std::map<std::string, std::set<std::string>> subcommands, options;
  for (const Command& command : Commands()) {
    const std::pair<std::string, std::string> words = absl::StrSplit(command.name, ' ');
    subcommands[""].insert(words.first);
    if (!words.second.empty()) subcommands[words.first].insert(words.second);
    if (!command.selector.empty()) {
      options[std::string(command.name)].insert(Dashed(command.selector));
    }
    for (const Option& option : command.options) {
      if (option.support == Support::kFull) options[FullName(command)].insert(Dashed(option.name));
    }
  }
  const auto table = [](const auto& words_by_context) {
    std::string rows;
    for (const auto& [context, words] : words_by_context) {
      absl::StrAppend(&rows, "    ['/", context, "']='", absl::StrJoin(words, " "), "'\n");
    }
    return rows;
  };
  return absl::StrCat("# shellcheck shell=bash\n_profvet() {\n  local -A subcommands=(\n",
                      table(subcommands), "  ) options=(\n", table(options), R"(  )
  local context=/ word current=${COMP_WORDS[COMP_CWORD]} choices
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == -- ]] && return
    [[ $context == / ]] || word=" $word"
    [[ ${subcommands["$context$word"]-}${options["$context$word"]-} ]] && context+=$word
  done
  choices=${subcommands[$context]-}
  [[ $current == -* ]] && choices=${options[$context]-}
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}
complete -o bashdefault -o default -F _profvet profvet
)");
}

Result<int> RunGenerate(const Arguments& arguments) {
  const std::string what = absl::StrJoin(arguments.Paths(), " ");
  if (what != "man" && what != "bash") return Finding(kUsage, "generate takes `man` or `bash`");
  RETURN_IF_ERROR(WriteFile(arguments.Value(kOutputOption).value_or("-"),
                            what == "man" ? ManualPage() : BashCompletion()));
  return kExitClean;
}

const Registration kGenerateCommand({
    .name = "generate",
    .usage = "[-o FILE] man|bash",
    .summary = "Print the manual page or the bash completion",
    .details = "Examples:\n"
               "  profvet generate man | man -l -\n"
               "  source <(profvet generate bash)\n",
    .options = {kOutputOption},
    .operands = Operands::kWords,
    .run = RunGenerate,
});

}  // namespace
}  // namespace profvet
