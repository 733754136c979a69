#include "debugtools/output_guards.h"

#include <elf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/rules.h"
#include "os/descriptor.h"
#include "os/input_file.h"

namespace profvet {
namespace {

// Equal for all names of one file, be they symbolic links, hard links or mounts.
struct FileIdentity {
  dev_t device = 0;
  ino_t inode = 0;
  mode_t type = 0;
  // If the file does not exist yet, the above is its nearest folder, and this the path from there.
  std::string missing;

  bool operator==(const FileIdentity&) const = default;
  bool IsRegularFile() const { return S_ISREG(type) && missing.empty(); }
};

// "-" stands for the descriptor `dash`.
std::optional<FileIdentity> ExistingFile(const std::string& path, int dash = STDIN_FILENO) {
  struct stat info{};
  if ((path == "-" ? fstat(dash, &info) : stat(path.c_str(), &info)) != 0) return std::nullopt;
  return FileIdentity{info.st_dev, info.st_ino, info.st_mode & S_IFMT};
}

std::optional<FileIdentity> FileToWrite(const std::string& path) {
  std::optional<FileIdentity> file = ExistingFile(path, STDOUT_FILENO);
  if (file || path == "-") return file;
  const std::filesystem::path target = ResolvedPath(path);
  for (std::filesystem::path folder = target; !file && folder.has_relative_path();) {
    folder = folder.parent_path();
    file = ExistingFile(folder);
    if (file) file->missing = target.lexically_relative(folder);
  }
  return file;
}

struct GuardedOutput {
  Option option;
  std::string path;
  FileIdentity file;

  std::optional<int> NamedDescriptor() const {
    return path == "-" ? STDOUT_FILENO : DescriptorNamedBy(path);
  }

  // Whether what is written is added to what others wrote, and replaces nothing.
  bool IsStream() const {
    return path == "-" || S_ISFIFO(file.type) || S_ISSOCK(file.type) ||
           absl::StartsWith(path, "/dev/std") || absl::StartsWith(path, "/dev/fd/") ||
           absl::StartsWith(path, "/proc/self/fd/");
  }
};

// An output that cannot be looked at is left out: it cannot be written either, which will be said.
std::vector<GuardedOutput> OutputsAmong(const std::vector<GivenOption>& given) {
  std::vector<GuardedOutput> outputs;
  for (const GivenOption& later : given) {
    if (later.option.path == PathUse::kNone || later.option.path == PathUse::kRead) continue;
    std::erase_if(outputs, [&](const auto& it) { return it.option.name == later.option.name; });
    if (std::optional<FileIdentity> file = FileToWrite(later.value)) {
      outputs.push_back({later.option, later.value, *std::move(file)});
    }
  }
  return outputs;
}

Status Collision(const GuardedOutput& output, absl::string_view problem, absl::string_view other) {
  Finding finding(kUsage, absl::StrCat(problem, ": ", Dashed(output.option.name), " and ", other,
                                       " need different files"));
  finding.remedy = "Write to another file.";
  return Status(finding).In(output.path == "-" ? "standard output" : output.path);
}

bool LiesWithin(const std::string& path, const FileIdentity& folder) {
  for (std::filesystem::path above = ResolvedPath(path); above.has_relative_path();) {
    above = above.parent_path();
    if (FileToWrite(above) == folder) return true;
  }
  return false;
}

Status KeepApart(const GuardedOutput& output, const GuardedOutput& other) {
  if (other.option.path == PathUse::kFilled && output.path != "-" &&
      LiesWithin(output.path, other.file)) {
    return Finding(kUsage, absl::StrCat(Dashed(output.option.name), " must lie outside ",
                                        Dashed(other.option.name)));
  }
  if (output.file != other.file || S_ISCHR(output.file.type)) return {};
  // With `2>&1` the caller has asked for the mixture, and gets the messages in it anyway.
  if (std::set{output.NamedDescriptor(), other.NamedDescriptor()} ==
      std::set<std::optional<int>>{STDOUT_FILENO, STDERR_FILENO}) {
    return {};
  }
  // Reports and logs may share a stream, but a result with something else in it cannot be read.
  const bool has_result =
      output.option.name == kOutputOption.name || other.option.name == kOutputOption.name;
  if (output.IsStream() && other.IsStream() && !has_result) return {};
  return Collision(output, "two outputs are the same", Dashed(other.option.name));
}

// A report that is kept among the profiles is found there by the next run. No profile starts as
// profvet's JSON does.
bool ReplacesEarlierReport(const GuardedOutput& output) {
  if (output.option.name != "report") return false;
  const Result<InputFile> file = InputFile::Open(output.path);
  std::string start(2, '\0');
  return file.ok() && file->ReadAt(0, start.data(), start.size()).ok() &&
         (start == "{\n" || start == "{\"");
}

// `role` says what names the inputs: "--binary". A folder stands for the files below it.
Status SpareInputs(const std::vector<GuardedOutput>& outputs, const std::vector<std::string>& paths,
                   absl::string_view role) {
  if (outputs.empty()) return {};
  for (const std::string& path : paths) {
    Findings left_out;
    const Result<std::vector<std::string>> inputs = ListFiles(path, &left_out);
    if (!inputs.ok() && inputs.finding().rule == &kOutOfResources) return inputs.status();
    if (!inputs.ok()) continue;  // The command reports that in its own way.
    for (const std::string& input : *inputs) {
      const std::optional<FileIdentity> file = ExistingFile(input);
      const auto output = std::ranges::find_if(outputs, [&](auto& it) { return it.file == file; });
      if (output == outputs.end() || (input != path && ReplacesEarlierReport(*output))) continue;
      return Collision(*output, "the output is one of the inputs", absl::StrCat(role, " ", input));
    }
  }
  return {};
}

// Only these can destroy anything. Mostly there is none, and then no input is looked at.
std::vector<GuardedOutput> ExistingFilesAmong(std::vector<GuardedOutput> outputs) {
  std::erase_if(outputs, [](const GuardedOutput& it) { return !it.file.IsRegularFile(); });
  return outputs;
}

Status SpareProfiles(std::vector<GuardedOutput> outputs, const std::vector<std::string>& paths) {
  std::erase_if(outputs, [](const auto& it) { return it.option.path == PathUse::kUpdated; });
  return SpareInputs(outputs, paths, "the input");
}

// The files that the words of a command name: the program, also where a wrapper such as `env` finds
// it on PATH, and scripts and data. A bare word such as "log" in `git log` counts only if it is
// executable, since it is more likely to be no path at all.
std::vector<std::string> FilesOfCommand(const std::vector<std::string>& words) {
  const std::vector<std::string> folders =
      absl::StrSplit(absl::NullSafeStringView(getenv("PATH")), ':', absl::SkipEmpty());
  std::vector<std::string> files;
  const auto add = [&](const std::string& path, bool any_mode) {
    const std::optional<FileIdentity> file = path == "-" ? std::nullopt : ExistingFile(path);
    if (file && file->IsRegularFile() && (any_mode || access(path.c_str(), X_OK) == 0)) {
      files.push_back(path);
    }
  };
  for (const std::string& word : words) {
    add(word, word.find_first_of("./") != std::string::npos);
    if (absl::StrContains(word, '/')) continue;
    for (const std::string& folder : folders) add(absl::StrCat(folder, "/", word), false);
  }
  return files;
}

// A program loads libraries and starts others that no command line names.
Status SpareObjectFiles(const std::vector<GuardedOutput>& outputs) {
  for (const GuardedOutput& output : outputs) {
    if (output.IsStream()) continue;
    const Result<InputFile> file = InputFile::Open(output.path);
    if (!file.ok() && file.finding().rule == &kOutOfResources) return file.status();
    std::string magic(SELFMAG, '\0');
    if (file.ok() && file->ReadAt(0, magic.data(), magic.size()).ok() && magic == ELFMAG) {
      return Collision(output, "the output is a program or a library", "the program");
    }
  }
  return {};
}

}  // namespace

std::filesystem::path ResolvedPath(const std::string& given) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  std::filesystem::path path = std::filesystem::absolute(given, error);
  for (int i = 0; i < kMostLinks; ++i) {
    const std::filesystem::path next = std::filesystem::read_symlink(path, error);
    if (error) break;
    path = path.parent_path() / next;
  }
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(path, error);
  if (!error) path = resolved;
  return path.has_filename() ? path : path.parent_path();
}

Status GuardOutputs(const Command& command, const Arguments& arguments,
                    const std::vector<std::string>& response_files) {
  std::vector<GivenOption> given;
  if (command.default_outputs != nullptr) given = command.default_outputs(arguments);
  for (const Option& option : command.options) {
    if (option.name == kOutputOption.name) given.push_back({option, "-"});
  }
  given.insert(given.end(), arguments.given().begin(), arguments.given().end());
  const std::vector<GuardedOutput> outputs = OutputsAmong(given);
  for (const GuardedOutput& output : outputs) {
    for (const GuardedOutput& other : outputs) {
      if (&output != &other) RETURN_IF_ERROR(KeepApart(output, other));
    }
  }

  const std::vector<GuardedOutput> existing = ExistingFilesAmong(outputs);
  if (existing.empty()) return {};
  RETURN_IF_ERROR(SpareInputs(existing, response_files, "the response file"));
  bool names_program = command.operands == Operands::kCommand;
  for (const auto& [option, value] : given) {
    if (option.path != PathUse::kRead) continue;
    RETURN_IF_ERROR(SpareInputs(existing, {value}, Dashed(option.name)));
    names_program |= option.value == kBinaryOption.value;
  }
  if (command.operands == Operands::kPaths) {
    RETURN_IF_ERROR(SpareProfiles(existing, arguments.Paths()));
  } else if (command.operands != Operands::kWords) {
    RETURN_IF_ERROR(SpareProfiles(existing, arguments.positional()));
    RETURN_IF_ERROR(
        SpareInputs(existing, FilesOfCommand(arguments.after_dashes()), "the command's"));
  }
  return names_program ? SpareObjectFiles(existing) : Status();
}

Status GuardListedProfiles(const Arguments& arguments, const std::vector<std::string>& paths) {
  return SpareProfiles(ExistingFilesAmong(OutputsAmong(arguments.given())), paths);
}

Status RefuseBinaryOnTerminal(const std::string& output, absl::string_view instead) {
  if (output != "-" || isatty(STDOUT_FILENO) == 0) return {};
  return Finding(kUsage, absl::StrCat("will not write binary data to a terminal; give ", instead));
}

}  // namespace profvet
