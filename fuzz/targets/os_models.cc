// Property: on generated files, folders and descriptors, lib/os does what its headers promise, also
// when system calls fail.

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <set>
#include <thread>

#include "absl/strings/str_cat.h"
#include "base/md5.h"
#include "base/rules.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/harness/refusals.h"
#include "fuzz/harness/target.h"
#include "os/input_file.h"
#include "os/input_list.h"
#include "os/input_stream.h"
#include "os/output_file.h"
#include "os/read_buffer.h"
#include "os/write_all.h"

namespace profvet::fuzz::os_models {
namespace {

namespace fs = std::filesystem;

std::string Get(const std::string& path) { return RequireOk(ReadFile(path), "a file is read"); }
std::string NameOf(const Descriptor& fd) { return absl::StrCat("/dev/fd/", fd.get()); }

std::string Told(const Status& status) { return status.ok() ? "" : Describe(status.finding()); }

std::string Failure(const std::string& path, const char* action, int error) {
  if (error == 0) return "";
  const bool shortage = std::set{EMFILE, ENFILE, ENOMEM, EAGAIN}.contains(error);
  return absl::StrCat(path, ": cannot ", action, ": ", std::strerror(error),
                      shortage ? " [out-of-resources]" : " [io-error]");
}

// Runs `work` in a thread that permissions bind even if it is root's. Refusals end with the thread.
Status Unprivileged(absl::FunctionRef<Status()> work) {
  Status status;
  std::jthread([&] {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    const __user_cap_data_struct none[2] = {};
    Require(syscall(SYS_capset, &header, none) == 0, "the harness can give up its privileges");
    status = work();
  }).join();
  return status;
}

// Gives a descriptor's number to another file for a while.
class Redirection {
 public:
  Redirection(int number, const std::string& path, int flags)
      : number_(number), saved_(fcntl(number, F_DUPFD_CLOEXEC, 100)) {
    Require(dup3(Descriptor(open(path.c_str(), flags)).get(), number, flags & O_CLOEXEC) == number,
            "the harness can redirect a descriptor");
  }
  ~Redirection() { saved_.valid() ? dup2(saved_.get(), number_) : close(number_); }

 private:
  int number_;
  Descriptor saved_;
};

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

// A folder that many links lead to, beside one that cannot be read.
void CheckHardListing(Random& random, const std::string& root) {
  const int links = random.Pick({0, 1, 2, 99, 100});
  MustPutFile(root + "/real/file", "");
  for (int i = 0; i < links; ++i) fs::create_symlink("real", absl::StrCat(root, "/", 100 + i));
  const std::string locked = root + "/locked";
  mkdir(locked.c_str(), 0);
  Findings warnings(Findings::kUnlimited);
  const bool listens = random.OneIn(2);
  const Status status =
      Unprivileged([&] { return ListFiles(root, listens ? &warnings : nullptr).status(); });
  rmdir(locked.c_str());
  if (links == 100) {
    Require(!status.ok() && status.finding().rule == &kLimitExceeded &&
                status.finding().file == root + "/real" && !status.finding().cause.empty() &&
                !status.finding().remedy.empty(),
            "more than 100 ways to one folder are refused");
    return;
  }
  std::string found = Told(status);
  for (const Finding& warning : warnings.list()) found += Describe(warning);
  std::string wanted = locked + ": cannot list the folder: Permission denied" +
                       (listens ? " [unreadable-folder]" : " [io-error]");
  for (int i = 0; listens && i < links; ++i) {
    absl::StrAppend(&wanted, root, "/", 100 + i, ": is the same folder as ", root,
                    "/real [repeated-folder]");
  }
  RequireSame(found, wanted, "real folders come before links, and what cannot be read is told");
}

void CheckOutput(Random& random, const std::string& root) {
  const auto sometimes = [&](std::initializer_list<int> errors) {
    return random.OneIn(3) ? random.Pick(errors) : 0;
  };
  const std::string target = root + "/out";
  const std::string old = random.String(random.Below(6), "ab");
  const std::string content = random.String(random.Below(6), "cd");
  const bool exists = !random.OneIn(4);
  const mode_t mask = umask(0);
  const mode_t mode = exists ? random.Pick({0600, 0640, 0777}) : 0666;
  if (exists) MustPutFile(target, old), fs::create_hard_link(target, root + "/twin");
  chmod(target.c_str(), mode);
  fs::create_symlink("out", root + "/link");
  fs::create_symlink(root + "/link", root + "/far");
  const Descriptor opened(random.OneIn(4) ? open(target.c_str(), O_RDWR) : -1);
  const std::string path =
      opened.valid() ? NameOf(opened) : root + random.Pick({"/out", "/link", "/far"});
  const bool can_be_unnamed = Descriptor(open(root.c_str(), O_TMPFILE | O_RDWR, 0600)).valid();
  const int no_unnamed = can_be_unnamed ? sometimes({EOPNOTSUPP}) : EOPNOTSUPP;
  const int no_link = sometimes({ENOENT});
  const int no_rename = sometimes({EBUSY, EACCES, EPERM, EROFS, EXDEV, EIO});
  const int no_reserving = sometimes({ENOSPC, EDQUOT, EOPNOTSUPP});
  const int no_overwriting = sometimes({ENOSPC, 0});
  const bool locked = random.OneIn(5);
  const bool replaces = !opened.valid() && !locked;
  const int no_copy = replaces ? sometimes({EMFILE}) : 0;
  const int no_sync = no_copy != 0 ? sometimes({EIO}) : 0;
  const bool commits = !random.OneIn(6);
  const rlim_t room = random.OneIn(4) ? random.Below(6) : RLIM_INFINITY;

  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit lowered{std::min(room, usual.rlim_cur), usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  if (locked) chmod(root.c_str(), 0500);
  bool hidden = true;
  setrlimit(RLIMIT_FSIZE, &lowered);
  const Status status = Unprivileged([&]() -> Status {
    Refuse(SYS_openat, no_unnamed, 2, O_TMPFILE);
    Refuse(SYS_linkat, no_link);
    Refuse(kRenameCall, no_rename);
    Refuse(SYS_fallocate, no_reserving);
    Refuse(SYS_pwrite64, no_overwriting);
    Refuse(SYS_fcntl, no_copy, 1, F_DUPFD_CLOEXEC);
    Refuse(SYS_fdatasync, no_sync);
    ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
    hidden = file.IsHiddenUntilCommit();
    RETURN_IF_ERROR(file.Write(content.substr(0, content.size() / 2)));
    RETURN_IF_ERROR(file.Write(content.substr(content.size() / 2)));
    return commits ? file.Commit() : Status();
  });
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  chmod(root.c_str(), 0700);
  umask(mask);

  const bool renames = replaces && (exists || no_unnamed != 0 || no_link != 0);
  const bool in_place = !replaces || (exists && no_rename != 0 && no_rename != EIO);
  const bool overlaps = !old.empty() && !content.empty();
  int error = 0;
  for (const int cause : {locked && !exists ? EACCES : 0, content.size() > room ? EFBIG : 0,
                          no_sync, renames && !in_place ? no_rename : 0,
                          in_place && overlaps && no_reserving != EOPNOTSUPP ? no_reserving : 0,
                          in_place && !content.empty() ? no_overwriting : 0}) {
    if (error == 0) error = cause;
  }
  if (commits) {
    RequireSame(Told(status), Failure(path, "write", error), "an output fails for its first cause");
  }
  const bool done = commits && error == 0;
  Require(hidden == (!replaces || no_unnamed == 0), "an output knows whether it shows early");
  Require(!done || OutputFile::AnyCommitted(), "a commit is remembered");
  Require(std::distance(fs::directory_iterator(root), {}) == 2 + exists + (exists || done) &&
              fs::is_symlink(root + "/link") && fs::is_symlink(root + "/far"),
          "an output leaves links alone, and no other file");
  if (!exists && !done) return;
  RequireSame(Get(target), done ? content : old, "an output is whole or as it was");
  Require(fs::status(target).permissions() == fs::perms(mode), "an output keeps its permissions");
  Require(!exists || Get(root + "/twin") == (done && in_place ? content : old),
          "a file is replaced wherever it can be");
}

// A file that this process has open in some way, and that goes by any of its names.
void CheckDescriptor(Random& random, const std::string& root) {
  const std::string file = root + "/file";
  MustPutFile(file, "old");
  fs::create_hard_link(file, root + "/twin");
  const int fd = random.Pick({0, 1, 2, 40, 63, 64});
  const int access = random.Pick({O_RDONLY, O_WRONLY, O_RDWR});
  const int appends = random.Pick({0, O_APPEND});
  const int own = random.Pick({0, 0, O_CLOEXEC});
  const char* const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
  const std::string number = absl::StrCat(random.Pick({"/dev/fd/", "/proc/self/fd/"}), fd);
  const std::string name = fd < 3 && random.OneIn(2) ? standard[fd] : number;
  const std::string path = random.Pick<std::string>({file, name, fd == 1 ? "-" : name});
  const bool streams = random.OneIn(3);
  Result<std::string> read = "";
  Status written;
  {
    const Redirection redirection(fd, file, access | appends | own);
    read = ReadFile(fd == 0 && access != O_WRONLY && random.OneIn(2) ? "-" : name);
    lseek(fd, 0, SEEK_END);
    written = !streams ? WriteFile(path, "n") : [&]() -> Status {
      ASSIGN_OR_RETURN(const Descriptor out, OpenStreamingOutput(path));
      return WriteAll(out.get(), "n") ? Status() : ErrnoFinding("standard output", "write");
    }();
  }
  Require(RequireOk(read, "a descriptor is read") == "old", "a descriptor gives its file");
  const bool shared = fd == 1 || fd == 2 || appends != 0;
  const bool is_log = access != O_RDONLY && (path == file ? shared && own == 0 && fd > 0 && fd < 64
                                                          : shared || access == O_WRONLY);
  const bool refused = access == O_RDONLY && path != file && (own != 0 || path == "-");
  RequireSame(Told(written),
              Failure(path == "-" || path == standard[1] ? "standard output" : path,
                      streams && own != 0 ? "create" : "write", refused ? EBADF : 0),
              "only an input's descriptor is no output");
  const std::string now = refused ? "old" : is_log ? "oldn" : "n";
  const bool replaced = path == file && !is_log && !streams;
  RequireSame(Get(file) + Get(root + "/twin"), now + (replaced ? "old" : now),
              "a log is appended to, and a descriptor keeps its file");
}

void CheckStream(Random& random, const std::string& root) {
  const std::string content =
      random.String(random.Pick({0, 1, 9})) + std::string(random.Pick({0, 0, 1 << 16}), 'x');
  int ends[2];
  Require(
      mkfifo((root + "/fifo").c_str(), 0600) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0,
      "the harness can make a pipe and a socket");
  const Descriptor near(ends[0]), far(ends[1]);
  const bool socket = random.OneIn(2);
  const std::string path = socket ? NameOf(near) : root + "/fifo";
  const KeepPipedInputs keep;
  const std::jthread writer([&] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);  // An engine's timer must not interrupt the opening.
    RequireOk(WriteFile(socket ? NameOf(far) : path, content), "a stream is written");
    shutdown(far.get(), SHUT_WR);
  });
  {
    const KeepPipedInputs inner;
  }
  Require(RequireOk(ListFiles(path), "a stream is listed") == std::vector{path} &&
              Get(path) == content && Get(path) == content,
          "a stream gives what was written to it, and gives it again");
  char two[2];
  const Status past = RequireOk(InputFile::Open(path), "a stream opens again")
                          .ReadAt(content.size() - (content.empty() ? 0 : 1), two, 2);
  Require(
      !past.ok() && past.finding().rule == &kTruncated && past.finding().offset == content.size(),
      "a read past the end says where that is");
}

void CheckFailedInput(Random& random, const std::string& root) {
  const std::string file = root + "/in";
  MustPutFile(file, "text");
  const int error = random.Pick({EMFILE, ENFILE, ENOMEM, EIO, EACCES, ESTALE});
  const Descriptor place(open(file.c_str(), O_PATH));
  const auto read_file = [](const std::string& path) { return ReadFile(path).status(); };
  const auto read_into = [](const std::string& path) { return ReadBuffer().Read(path).status(); };
  const auto list = [](const std::string& path) { return ListFiles(path).status(); };
  const auto stream = [](const std::string& path) -> Status {
    ASSIGN_OR_RETURN(InputStream input, InputStream::Open(path));
    char byte = 0;
    return input.Read(&byte, 1).status();
  };
  struct Case {
    Status (*use)(const std::string&);
    std::string path, told;
    uint32_t refused = SYS_openat;
    int error = 0;
    uint32_t flags = 0;
  };
  const Case it = random.Pick<Case>({
      {read_file, file, Failure(file, "open", error), SYS_openat, error},
      {read_into, file, Failure(file, "read", error), SYS_pread64, error},
      {stream, file, Failure(file, "open", error), SYS_openat, error, O_NONBLOCK},
      {stream, file, Failure(file, "read", error), random.Pick<uint32_t>({SYS_read, kPollCall}),
       error},
      {list, root, Failure(root, "list the folder", error),
       random.Pick<uint32_t>({SYS_openat, SYS_getdents64}), error},
      // Another process holds a lease on the file.
      {read_file, file, "", SYS_openat, EWOULDBLOCK, O_NONBLOCK},
      {read_file, file, Failure(file, "open", EAGAIN), SYS_openat, EAGAIN},
      {read_file, NameOf(place), Failure(NameOf(place), "open", EBADF)},
      {stream, "/dev/fd/99999", Failure("/dev/fd/99999", "open", EBADF)},
      {list, file + "/x", Failure(file + "/x", "open", ENOTDIR)},
      {list, "-", ""},
      {read_file, root, root + ": is a folder, not a file [io-error]"},
      {read_file, "/dev/urandom", "/dev/urandom: is a device, not a file [io-error]"},
      {read_into, "/dev/null", ""},
  });
  RequireSame(Told(Unprivileged([&] {
                Refuse(it.refused, it.error, 2, it.flags);
                return it.use(it.path);
              })),
              it.told, "an input that fails says what failed and why");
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

int ClosedDescriptors() {
  std::vector<pollfd> all(100);
  for (int fd = 0; pollfd& it : all) it.fd = fd++;
  poll(all.data(), all.size(), 0);
  return std::ranges::count(all, POLLNVAL, &pollfd::revents);
}

void Check(Bytes input) {
  Random random(Md5Hash(input));
  const Scratch scratch = MustMakeScratch();
  RequireOk(Unprivileged([&] { return ListFiles(scratch.folder()).status(); }),
            "TMPDIR can be reached without root's privileges");
  const int closed = ClosedDescriptors();
  random.Pick({CheckOutput, CheckOutput, CheckOutput, CheckDescriptor, CheckDescriptor,
               CheckListing, CheckHardListing, CheckInput, CheckStream, CheckFailedInput})(
      random, scratch.folder());
  Require(ClosedDescriptors() == closed, "no descriptor is left open");
}

const Registration kTarget({
    .name = "os_models",
    .covers = "lib/os/",
    .run = Check,
    .largest_input = 256,
});

}  // namespace
}  // namespace profvet::fuzz::os_models
