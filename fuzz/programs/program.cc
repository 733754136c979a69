#include "fuzz/programs/program.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace profvet::fuzz::programs {

std::string Program::FilePattern() const {
  return absl::StrCat(pattern, continuous ? "%c" : "", ".profraw");
}

std::string Program::Text() const {
  const std::string folder = check == Check::kRecover ? "stock" : kKeptFolder;
  std::string text = in_namespaces ? "namespaces\n" : "";
  if (check == Check::kFdr) {
    // The ring has room for every call that a program can make.
    absl::StrAppend(&text, "keeper xray-", continuous ? "rings" : "logs",
                    "\nset XRAY_OPTIONS=xray_mode=profvet-fdr patch_premain=true "
                    "xray_logfile_base=",
                    folder,
                    "/\nset XRAY_FDR_OPTIONS=func_duration_threshold_us=0 buffer_size=4096 "
                    "buffer_max=200 file_backed=",
                    continuous ? "true\n" : "false\n");
  } else {
    const char* files = continuous ? "mapped-files" : "files";
    absl::StrAppend(&text, "keeper ", check == Check::kRecover ? "audit" : files, "\n");
    if (check != Check::kCollect) {
      absl::StrAppend(&text, "set LLVM_PROFILE_FILE=", folder, "/", FilePattern(), "\n");
    }
  }
  int names = 0;
  for (const Step& step : steps) {
    absl::StrAppend(&text, std::string(2 * step.depth, ' '), step.action);
    const std::pair<const char*, int> fields[] = {
        {"module", step.module}, {"function", step.function}, {"calls", step.calls},
        {"signal", step.signal}, {"delay", step.delay},       {"small_stack", step.small_stack}};
    for (const auto& [key, value] : fields) {
      if (value != 0) absl::StrAppend(&text, " ", key, "=", value);
    }
    // Each name is new, since a runtime may empty the file that it is given.
    if (step.action == "rename") {
      absl::StrAppend(&text, " name=", folder, "/", ++names, "-", FilePattern());
    }
    text += "\n";
  }
  return text;
}

Program ShrinkProgram(Program program, absl::FunctionRef<bool(const Program&)> still_fails) {
  std::string before;
  const auto keeps = [&](absl::FunctionRef<void(Program&)> edit) {
    Program candidate = program;
    edit(candidate);
    if (candidate.Text() == program.Text() || !still_fails(candidate)) return false;
    program = std::move(candidate);
    return true;
  };
  while (before != program.Text()) {
    before = program.Text();
    keeps([](Program& it) { it.in_namespaces = false; });
    keeps([](Program& it) { it.continuous = false; });
    for (size_t at = 0; at < program.steps.size();) {
      size_t end = at + 1;
      while (end < program.steps.size() && program.steps[end].depth > program.steps[at].depth)
        ++end;
      const auto remove = [&](Program& it) {
        it.steps.erase(it.steps.begin() + at, it.steps.begin() + end);
      };
      const auto keep_only_body = [&](Program& it) {
        for (size_t inner = at + 1; inner < end; ++inner) --it.steps[inner].depth;
        it.steps.erase(it.steps.begin() + at);
      };
      if (!keeps(remove) && (end == at + 1 || !keeps(keep_only_body))) ++at;
    }
    for (size_t at = 0; at < program.steps.size(); ++at) {
      keeps([&](Program& it) { it.steps[at].calls = it.steps[at].calls != 0 ? 1 : 0; });
      keeps([&](Program& it) { it.steps[at].delay = 0; });
      keeps([&](Program& it) { it.steps[at].small_stack = false; });
    }
  }
  return program;
}

}  // namespace profvet::fuzz::programs
