// Property: on generated files, folders and commands, lib/os does what its headers promise.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/names.h"
#include "base/rules.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/harness/target.h"
#include "os/cpu_quota.h"
#include "os/input_file.h"
#include "os/input_list.h"
#include "os/input_stream.h"
#include "os/output_file.h"
#include "os/parallel.h"
#include "os/read_buffer.h"
#include "os/write_all.h"

namespace profvet::fuzz::os_models {
namespace {

namespace fs = std::filesystem;

std::string Get(const std::string& path) { return RequireOk(ReadFile(path), "a file is read"); }
std::string NameOf(const Descriptor& fd) { return absl::StrCat("/dev/fd/", fd.get()); }

void CheckListing(Random& random, const std::string& root) {
  constexpr int kFile = -1;
  constexpr int kOddity = -2;
  // What each folder's entries are: one of the above, or a folder or a link to one, by its index.
  std::vector<std::map<std::string, int>> entries(1);
  std::vector<std::string> folders = {root};
  for (uint64_t n = random.Below(11); n > 0; --n) {
    const size_t parent = random.Below(folders.size());
    const std::string name = absl::StrCat("/", n + 5);
    const std::string path = folders[parent] + name;
    const int fresh = folders.size();
    const int what =
        random.Pick<int>({kFile, kFile, kOddity, fresh, fresh, int(random.Below(fresh))});
    entries[parent][name] = what;
    if (what == fresh) {
      fs::create_directory(folders.emplace_back(path));
      entries.emplace_back();
    } else if (what != kOddity) {
      what == kFile ? MustPutFile(path, "") : fs::create_symlink(folders[what], path);
    } else if (!random.OneIn(2) || mkfifo(path.c_str(), 0600) != 0) {
      fs::create_symlink(random.Pick({path, root + "/none", std::string("/dev/null/x")}), path);
    }
  }
  std::vector<std::string> files;
  size_t ways = 0;
  size_t oddities = 0;
  bool cycle = false;
  const auto walk = [&](const auto& self, int folder, const std::string& path, int open) -> void {
    ++ways;
    for (const auto& [name, what] : entries[folder]) {
      if (what == kFile) files.push_back(path + name);
      oddities += what == kOddity;
      cycle |= what >= 0 && (open >> what & 1) != 0;
      if (what >= 0 && !cycle) self(self, what, path + name, open | 1 << what);
    }
  };
  walk(walk, 0, root, 1);
  Findings warnings;
  const auto listed =
      RequireOk(ListFiles(root + random.Pick({"", "/"}), &warnings), "it is listed");
  if (cycle) {
    size_t all = 0;
    std::set<fs::path> distinct;
    for (const auto& folder : entries) all += folder.size();
    for (const std::string& file : listed) distinct.insert(fs::canonical(file));
    all -= warnings.Count(kSkippedEntry) + folders.size() - 1;
    Require(distinct.size() == all && listed.size() == all, "in a cycle, each file is listed once");
    return;
  }
  std::ranges::sort(files);
  Require(listed == files, "each way to a file is listed");
  Require(warnings.Count(kSkippedEntry) == oddities &&
              warnings.Count(kRepeatedFolder) == ways - folders.size(),
          "what is skipped or repeated is reported");
  const auto list = RequireOk(ParseInputList(" 2 , " + root + "\n\t" + root), "a list is read");
  const auto inputs = RequireOk(ExpandFolders(list), "a listed folder is expanded");
  std::ranges::sort(files, [](auto& a, auto& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  std::vector<WeightedInput> expected;
  for (const std::string& file : files) expected.insert(expected.end(), {{file, 1}, {file, 2}});
  Require(inputs == expected, "a list gives its files by name, and then by weight");
}

// Makes one system call fail for the rest of this thread, if its third argument has all of `bits`.
void Refuse(uint32_t call, int error, uint32_t bits = 0) {
  sock_filter program[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 4),
                           BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
                           BPF_STMT(BPF_ALU | BPF_AND | BPF_K, bits),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, bits, 0, 1),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
                           BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(program), program};
  Require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0,
          "the harness can make a system call fail");
}

void CheckOutput(Random& random, const std::string& root) {
  const std::string target = root + "/out";
  const std::string old = random.String(random.Below(40), "ab");
  const std::string content = random.String(random.Below(40), "cd");
  const bool exists = !random.OneIn(4);
  if (exists) MustPutFile(target, old), fs::create_hard_link(target, root + "/twin");
  const fs::perms mode = fs::status(target).permissions();
  fs::create_symlink("out", root + "/link");
  const int flags =
      exists && random.OneIn(2) ? random.Pick({O_RDWR, O_WRONLY, O_RDWR | O_APPEND}) : -1;
  const Descriptor inherited(flags < 0 ? -1 : open(target.c_str(), flags));
  lseek(inherited.get(), 0, SEEK_END);
  const bool is_log = inherited.valid() && flags != O_RDWR;
  const bool appends = flags == (O_RDWR | O_APPEND) && inherited.get() < 64;
  const bool by_name = flags < 0 || (appends && random.OneIn(2));
  const std::string path = by_name ? root + random.Pick({"/out", "/link"}) : NameOf(inherited);
  const bool commits = !random.OneIn(4);
  const bool pinned = exists && random.OneIn(3);  // As a file that is mounted in its place is.
  const rlim_t room = !is_log && random.OneIn(4) ? random.Below(40) : RLIM_INFINITY;

  Status status;
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit lowered{std::min(room, usual.rlim_cur), usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  std::jthread([&] {
    if (random.OneIn(3)) Refuse(SYS_openat, EOPNOTSUPP, O_TMPFILE);
    if (random.OneIn(3)) Refuse(SYS_linkat, ENOENT);
#ifdef SYS_rename
    if (pinned) Refuse(SYS_rename, random.Pick({EBUSY, EACCES, EPERM, EROFS, EXDEV}));
#endif
    setrlimit(RLIMIT_FSIZE, &lowered);
    status = [&]() -> Status {
      ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
      RETURN_IF_ERROR(file.Write(content.substr(0, content.size() / 2)));
      RETURN_IF_ERROR(file.Write(content.substr(content.size() / 2)));
      return commits ? file.Commit() : Status();
    }();
    setrlimit(RLIMIT_FSIZE, &usual);
  }).join();
  std::signal(SIGXFSZ, handler);

  const bool done = commits && content.size() <= room;
  Require(!commits || status.ok() == done, "an output fails only for lack of room");
  Require(status.ok() || status.finding().file == path, "a failure names the output");
  Require(std::distance(fs::directory_iterator(root), {}) == 1 + exists + (exists || done) &&
              fs::is_symlink(root + "/link"),
          "an output leaves links alone, and no other file");
  if (!exists && !done) return;
  const std::string expected = is_log ? old + content : done ? content : old;
  RequireSame(Get(target), expected, "an output is whole or as it was");
  if (!exists) return;
  Require(fs::status(target).permissions() == mode, "an output keeps its permissions");
  Require(pinned || flags >= 0 || Get(root + "/twin") == old, "a file is replaced, not changed");
  Require(WriteAll(RequireOk(OpenStreamingOutput(target), "it opens").get(), "e"), "it is written");
  Require(is_log || Get(target) == "e", "a streaming output starts empty");
}

void CheckInput(Random& random, const std::string& root) {
  const std::string file = root + "/in";
  ReadBuffer buffer;
  for (int round = 0; round < 2; ++round) {
    const std::string content = Random(random.U64()).String(random.Pick({0, 1, 3855, 4096}));
    MustPutFile(file, content);
    const Descriptor opened(open(file.c_str(), O_RDONLY | O_CLOEXEC));
    int ends[2];
    Require(pipe(ends) == 0, "the harness can make a pipe");
    const Descriptor piped(ends[0]);
    RequireOk(WriteFile(absl::StrCat("/proc/self/fd/", ends[1]), content), "a pipe is written");
    close(ends[1]);
    const std::string path = random.Pick({file, NameOf(opened), NameOf(piped)});
    std::optional<KeepPipedInputs> keep(std::in_place);
    Require(RequireOk(buffer.Read(path), "an input opens") == content, "an input is read whole");
    const InputFile input = RequireOk(InputFile::Open(path), "an input opens again");
    const size_t from = random.Below(content.size() + 1);
    std::string rest(content.size() - from, '\0');
    Require(input.ReadAt(from, rest.data(), rest.size()).ok() && rest == content.substr(from),
            "an input can be read again, from any place");

    keep.reset();
    Require(Get(NameOf(piped)) == (path == NameOf(piped) ? "" : content), "a pipe is let go");
    char first = 0;
    RequireOk(RequireOk(InputStream::Open(file), "a stream opens").Read(&first, 1), "it is read");
    Require(first == content.c_str()[0], "a stream gives the file");
    const std::string bad = root + random.Pick({"", "/none/x"});
    Require(!ReadFile(bad).ok() && !WriteFile(bad, "").ok() && !WriteFile(NameOf(opened), "").ok(),
            "what is no file or no output is refused");
  }
}

void CheckQuota(Random& random, const std::string& root) {
  const bool version1 = random.OneIn(2);
  const std::string controllers = version1 ? random.Pick({"cpu", "cpu,cpuacct"}) : "";
  const std::string mount = version1 ? "/" + controllers : "";
  std::string folder = root + (random.OneIn(2) ? mount : version1 ? "/cpu" : "/unified");
  std::string group = random.Pick({"", "/not/mounted"});
  std::optional<uint64_t> lowest;
  for (uint64_t below = random.Below(3);; --below, folder += "/g", group += "/g") {
    const uint64_t period = random.Between(1, 4);
    const uint64_t quota = random.Below(3) * random.Below(9);
    const std::string limit = quota > 0 ? std::to_string(quota) : version1 ? "-1" : "max";
    MustPutFile(folder + "/cpu.max", absl::StrCat(version1 ? "1" : limit, " ", period, "\n"));
    MustPutFile(folder + "/cpu.cfs_quota_us", version1 ? limit + "\n" : "1");
    MustPutFile(folder + "/cpu.cfs_period_us", absl::StrCat(period, "\n"));
    if (quota > 0) lowest = std::min(lowest.value_or(quota), (quota + period - 1) / period);
    if (below == 0) break;
  }
  const std::string own = absl::StrCat("1:", controllers, ":", group.empty() ? "/" : group, "\n");
  const std::string others = version1 ? "3:cpuset:/a\n0::/\n" : "3:cpuset:/a\n";
  Require(CpuQuota(random.OneIn(2) ? own + others : others + own, root) == lowest,
          "the quota is the lowest on the way up");
}

void CheckParallel(Random& random, const std::string& /*root*/) {
  std::vector<std::atomic<int>> calls(random.Below(20));
  std::vector<std::atomic<bool>> busy(random.Between(1, 3));
  ParallelFor(calls.size(), busy.size(), [&](size_t item, unsigned worker) {
    Require(!busy.at(worker).exchange(true), "a worker does one item at a time");
    ++calls.at(item);
    busy[worker] = false;
  });
  for (const std::atomic<int>& count : calls) Require(count == 1, "each item is done once");
}

// The shell also judges ShellQuote.
void CheckChild(Random& random, const std::string& root) {
  const std::string word = random.String(random.Below(6), "a =$'\\\n\xff");
  const int kind = random.Pick({0, 0, 0, 1, 2, 3});
  const int code = kind == 0 ? random.Below(4) : kind == 1 ? SIGKILL : 0;
  const StopFlag stop = kind == 3;
  const std::string ends[] = {absl::StrCat("exit ", code), "kill -9 $$", "sleep 600", "sleep 600"};
  const std::string script =
      "cat; printf %s " + ShellQuote(word) + "; echo $(ulimit -c) $(ulimit -v) >&2; " + ends[kind];
  const RunLimits limits{std::chrono::milliseconds(kind == 2 ? 2 : 600000), 1 << 30, &stop};
  Require(!RunProgram({root + "/none"}).ok(), "a program that cannot start is a failure");
  const Ending ending = RequireOk(RunProgram({"bash", "-c", script}, limits), "bash runs");
  Require(static_cast<int>(ending.kind) == kind && ending.code == code, "a child's end is told");
  Require(kind >= 2 || (ending.out == word && ending.err.ends_with("0 1048576\n")),
          "a child has its limits, and its output is kept");
}

void Check(Bytes choices) {
  Random random = Random::Replaying(choices);
  const Scratch scratch = MustMakeScratch();
  random.Pick({CheckOutput, CheckOutput, CheckOutput, CheckListing, CheckListing, CheckInput,
               CheckQuota, CheckParallel, CheckChild})(random, scratch.folder());
}

const Registration kTarget({
    .name = "os_models",
    .covers = "lib/os/",
    .run = Check,
    .largest_input = 256,
});

}  // namespace
}  // namespace profvet::fuzz::os_models
