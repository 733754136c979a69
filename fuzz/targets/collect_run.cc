// Property: whatever files arrive, whole, growing, torn, empty or foreign, and wherever the
// collector is stopped and resumed, it gives the counts, the loss, the warnings and the folder that
// docs/collect.md describes, also together with an audit's counts.

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <filesystem>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/lines.h"
#include "base/rules.h"
#include "collect/restore.h"
#include "collect/rules.h"
#include "fuzz/campaign/target_folder.h"
#include "fuzz/harness/target.h"
#include "fuzz/runtime/made_module.h"
#include "instr/io/read.h"
#include "os/output_file.h"

namespace profvet::fuzz::collect_run {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;

// Program N has the first N of three functions, with two counters each. The third has a value site.
using Counters = std::array<uint64_t, 6>;
double Total(const Counters& counters) { return std::reduce(counters.begin(), counters.end()); }

Descriptor Append(const std::string& path, Bytes bytes, int flags = 0) {
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0600));
  Require(write(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes), "a file is written");
  return file;
}

class Run {
 public:
  Run(Random& random, const Scratch& scratch)
      : random_(random), scratch_(scratch), path_(scratch.Path("folder")) {
    options_.pattern = pools_ ? random.Pick({"%p-%4m.profraw", "%p%m"})
                              : random.Pick({"%p.profraw", "%p-m%", "%p%%m%4"});
    options_.most_held_bytes = random.OneIn(3) ? 0 : 1 << 20;
    if (random.OneIn(4)) {
      mkdir(path_.c_str(), 0700);
      MustPutFile(path_ + "/.profvet-partial", "");
      const std::string foreign =
          path_ + random.Pick({"/file", "/profvet-inbox-0123456789abcdeg", "/profvet-inbox-00"});
      MustPutFile(foreign, "");
      Require(!collect::Folder::Create(path_).ok(), "a folder with other files is refused");
      fs::remove(foreign);
      MustPutFile(path_ + "/profvet-inbox-0123456789abcdef/a/late", "");
    }
    folder_ = RequireOk(collect::Folder::Create(path_), "a folder can be made");
    if (!random.OneIn(4)) {
      RequireOk(
          folder_->OpenInbox(random.OneIn(2) ? std::optional(scratch.folder()) : std::nullopt),
          "an inbox can be made");
    }
    if (audited_) RequireOk(StartReceipts(*folder_), "receipts can be kept");
    collector_.emplace(*folder_, options_);
    place_ = folder_->inbox() ? folder_->inbox()->drop() : folder_->Incoming();
    const auto others_may = [](const fs::path& path) {
      return static_cast<int>(fs::status(path).permissions()) & 077;
    };
    Require(
        others_may(folder_->Held("")) == 0 && others_may(path_ + "/state") == 0 &&
            (others_may(path_) & 066) == 0 &&
            (!folder_->inbox() || (others_may(place_) == 033 && others_may(place_ + "/..") == 011 &&
                                   others_may(folder_->inbox()->Taken()) == 0)),
        "other users can write in the inbox, and list nothing");
    if (!folder_->inbox()) return;
    bool is_open = getxattr(place_.c_str(), "system.posix_acl_default", nullptr, 0) > 0;
    fs::path above;
    for (const fs::path& name : fs::path(place_))
      is_open &= (others_may(above /= name) & 011) == 011;
    Require(folder_->inbox()->OpenToWorkers() == is_open, "it knows whether they can get there");
  }

  void Play() {
    for (uint64_t left = random_.Below(30); left > 0; --left) {
      const uint64_t step = random_.Below(18);
      if (step < 4) DropWhole();
      if (step == 4) DropDamaged();
      if (step == 5) DropUnfinished();
      if (step == 6) AppendToOwn();
      if (step == 7 && folder_->inbox() && !pools_) StartUnderSharedId();
      if (step == 8 && folder_->inbox() && random_.OneIn(3)) Disturb();
      if (step == 9) Restart();
      if (step == 10) FinishWriting();
      if (step == 11) Obstruct(), Restart();
      if (step == 12) DropAndWithdraw();
      if (step > 12) Step();
    }
    if (random_.OneIn(4)) Obstruct();
    FinishWriting();
    if (own_ != Counters{}) CountIntact(own_name_, own_);
    empty_ += unwritten_starts_;
    const bool ended = !random_.OneIn(5);
    if (!ended) losses_.insert({&collect::kStillRunning, ""});
    CheckTotal(ended);
    // After too much loss, the user tries again.
    if (random_.OneIn(3)) Restart(), CheckTotal(ended);
    CheckRemoval(ended);
  }

 private:
  // No process has such an ID.
  std::string NewName() {
    return StrCat(5'000'000 + names_++,
                  random_.Pick<std::string>({".profraw", "-\n.sum", std::string(248, 'x')}));
  }

  std::string Profile(size_t program, Counters& counters) {
    auto& [blank, image] = blanks_[program];
    if (blank.empty()) {
      ModuleShape shape{.version = 10 | format::kIrLevel,
                        .functions = {{2}, {2}, {2, 0, {0, 1, 0}}}};
      shape.functions.resize(program);
      MadeModule made(shape, 0, 0);
      image = PlanImage(made.module(), 0);
      blank = made.Write();
    }
    image_ = image;
    std::string file = blank;
    for (size_t at = 0; at < 2 * program; ++at) {
      const uint64_t count = random_.Below(100) + (at == 0 ? 1 : 0);
      Store(&file[image.counters + 8 * at], count);
      counters[at] += count;
    }
    return file;
  }

  void CountKept(const std::string& name, const Counters& counters) {
    for (size_t at = 0; at < counters.size(); ++at) total_[at] += counters[at];
    largest_ = std::max(largest_, Total(counters));
    written_[name] = Total(counters);
  }
  void CountIntact(const std::string& name, const Counters& counters) {
    CountKept(name, counters);
    ++intact_;
  }

  void DropWhole() {
    const std::string name = NewName();
    const size_t program = random_.Below(4);
    Counters counters = {program == 0 ? 5U : 0, program == 0 ? 7U : 0};
    const std::string path = StrCat(place_, "/", name), outside = scratch_.Path("outside");
    const uint64_t way = random_.Below(4);
    Append(way < 2 ? path : outside,
           program == 0 ? ":ir\nf0\n100\n2\n5\n7\n" : Profile(program, counters));
    if (way >= 2) {
      fs::permissions(outside, static_cast<fs::perms>(0604));
      // The inbox may be on another file system.
      if (way == 2 ? rename(outside.c_str(), path.c_str()) : link(outside.c_str(), path.c_str())) {
        Append(path, RequireOk(ReadFile(outside), "a file can be read"));
      }
      fs::remove(outside);
    }
    CountIntact(name, counters);
    ++files_of_[program];
    programs_.insert(program);
    ++ready_;
  }

  void DropDamaged() {
    const std::string name = NewName();
    std::string bytes = random_.OneIn(2) ? "" : std::string(200, '\x01');
    written_[name] = 0;
    // A file that has lost its names gets them from an intact one, if there is room to keep that.
    if (const size_t program = random_.Between(1, 3);
        programs_.contains(program) && options_.most_held_bytes > 0) {
      Counters counters = {};
      bytes = Profile(program, counters);
      bytes.resize(image_.names + 1);
      CountKept(name, counters);
      ++torn_;
    }
    Append(StrCat(place_, "/", name), bytes);
    bytes.empty() ? void(++empty_) : void(damaged_.insert(bytes));
  }

  // The child of a process that has ended still has its file open, or mapped.
  void DropUnfinished() {
    const std::string name = NewName();
    Counters counters = {};
    const size_t program = random_.Between(1, 3);
    const std::string bytes = Profile(program, counters);
    ++files_of_[program];
    struct statfs system{};
    statfs(place_.c_str(), &system);
    // There, only the mappings of other processes are seen.
    const bool maps = random_.OneIn(2) && system.f_type != OVERLAYFS_SUPER_MAGIC;
    const size_t size = maps ? bytes.size() : random_.Below(bytes.size());
    auto file =
        std::make_shared<Descriptor>(Append(StrCat(place_, "/", name), bytes.substr(0, size)));
    if (maps) {
      auto* pages = static_cast<char*>(mmap(nullptr, size, PROT_WRITE, MAP_SHARED, file->get(), 0));
      unfinished_.emplace_back([pages, size, at = image_.counters, now = ++counters[0]] {
        Store(pages + at, now);
        munmap(pages, size);
      });
    } else {
      unfinished_.emplace_back([file, rest = bytes.substr(size)] {
        Require(write(file->get(), rest.data(), rest.size()) > 0, "a file is written");
      });
    }
    CountIntact(name, counters);
  }

  void FinishWriting() {
    for (const auto& finish : std::exchange(unfinished_, {})) finish();
  }

  // This process is alive, so its file may grow until the end. A low ID would count as shared.
  void AppendToOwn() {
    if (getpid() >= 300 || pools_) Append(StrCat(place_, "/", own_name_), Profile(2, own_));
  }

  // Processes in different PID namespaces start under one name. At most one writes.
  void StartUnderSharedId() {
    const std::string name = StrCat(++names_ * 9, ".profraw");
    const uint64_t starts = random_.Between(1, 3);
    const std::string path = StrCat(place_, "/", name);
    // The stock runtime truncates even an empty file.
    const int flags = random_.Pick({0, O_TRUNC});
    for (uint64_t start = 0; start < starts; ++start) {
      Append(path, "", flags);
      if (flags != 0) Step();
    }
    unwritten_starts_ += starts - 1;
    Counters counters = {};
    if (random_.OneIn(2)) {
      Append(path, Profile(1, counters));
      ++files_of_[1];
      CountIntact(name, counters);
      for (int tries = 0; fs::exists(path); usleep(100)) {
        Require(++tries < 100'000, "a file is taken at once, before a namesake can empty it");
      }
    } else {
      written_[name] = 0;
      ++empty_;
    }
    Step();
  }

  void Disturb() {
    Step();
    const std::string name = own_ != Counters{} ? own_name_ : NewName(), path = place_ + "/" + name;
    if (own_ != Counters{}) {
      fs::remove(path);
    } else {
      // A hard link to a private file, a symbolic link, a pipe or a folder.
      const uint64_t kind = random_.Below(4);
      const std::string state = path_ + "/state", secret = folder_->Notes("secret");
      Append(secret, "x");
      if (kind == 1 || (kind == 0 && link(secret.c_str(), path.c_str()) != 0))
        fs::create_symlink(state, path);
      if (kind == 2) mkfifo(path.c_str(), 0600);
      if (kind == 3) {
        MustPutFile(folder_->inbox()->Root() + "/tree/a/b", "x");
        fs::rename(folder_->inbox()->Root() + "/tree", path);
      }
    }
    own_ = {};
    losses_.insert({&collect::kInboxDisturbed, name});
    Step();
  }

  // Neither an empty file that is deleted, nor one that is read or renamed, is a loss.
  void DropAndWithdraw() {
    const std::string empty = StrCat(place_, "/", NewName()), own = StrCat(place_, "/", own_name_);
    Append(empty, "");
    if (random_.OneIn(2)) Step();
    fs::remove(empty);
    if (own_ == Counters{}) return;
    RequireOk(ReadFile(own), "the file of a live process stays");
    const std::string name = NewName();
    fs::rename(own, StrCat(place_, "/", name));
    CountIntact(name, std::exchange(own_, {}));
    ++files_of_[0];
  }

  // A step fails halfway, since a file stands in the place of one of the collector's folders.
  void Obstruct() {
    Step();
    random_.OneIn(3) ? DropDamaged() : DropWhole();
    const std::string blocked = path_ + random_.Pick({"/held", "/damaged", "/notes", "/incoming"});
    fs::rename(blocked, path_ + "/aside");
    Append(blocked, "");
    const Status status = collector_->Step();
    Require(status.ok() || status.finding().rule == &kIoError,
            "a failure says what the system said");
    fs::remove(blocked);
    fs::rename(path_ + "/aside", blocked);
  }

  void Step() {
    RequireOk(collector_->Step(), "a step succeeds");
    const collect::State& state = folder_->state();
    Require(state.files <= intact_, "a file that may still grow is left alone");
    // Programs 1 and 2 have only counters, so each collector keeps one sum for each.
    Require(options_.most_held_bytes == 0 ||
                state.parts.size() <= files_of_[0] + std::min(files_of_[1], collectors_) +
                                          std::min(files_of_[2], collectors_) + files_of_[3],
            "files of one layout are added up");
    const Descriptor probe(open((path_ + "/state").c_str(), O_RDONLY | O_CLOEXEC));
    if (fcntl(probe.get(), F_SETLEASE, F_RDLCK) != 0) return;
    Require(state.files >= ready_, "a complete file is counted at once");
    size_t held = 0;
    for (const auto& entry : fs::directory_iterator(folder_->Held(""))) held += entry.exists();
    Require(held <= state.parts.size() + intact_ - state.files, "a counted file is deleted");
  }

  // As after a kill, which may have come between a commit and its deletions.
  void Restart() {
    Require(!collect::Folder::Resume(path_).ok(), "a folder has one collector");
    collector_.reset();
    folder_.reset();
    unwritten_starts_ = 0;
    ++collectors_;
    const collect::State state =
        RequireOk(collect::DecodeState(RequireOk(ReadFile(path_ + "/state"), "there is a state")),
                  "it reads");
    std::set<std::string> remains = state.spent;
    remains.insert({StrCat(state.next_number, ".sum"), ".profvet-partial"});
    for (const std::string& name : remains) {
      Counters ignored = {};
      if (!state.parts.contains(name)) Append(StrCat(path_, "/held/", name), Profile(1, ignored));
    }
    Require(!collect::Folder::Create(path_).ok(), "old counts never get in unasked");
    folder_ = RequireOk(collect::Folder::Resume(path_), "a folder can be resumed");
    collector_.emplace(*folder_, options_);
  }

  // An audit that has seen counts of crashed processes, and others that the files have twice.
  collect::AuditedRun Audit(Counters& earned, double& outside) {
    collect::AuditedRun audit{.written = written_, .observed = !random_.OneIn(4)};
    Counters ignored = {};
    audit.earned = RequireOk(instr::ReadProfile(Profile(3, ignored)), "a profile is readable");
    for (size_t at = 0; at < earned.size(); ++at) {
      earned[at] = random_.Pick<uint64_t>({total_[at], total_[at] + 30, total_[at] / 2, 0});
      audit.earned.records[at / 2].counters[at % 2] = earned[at];
    }
    if (!written_.empty() && torn_ == 0 && random_.OneIn(3)) {
      const auto& [name, counts] = random_.Pick(written_);
      outside = counts > 0 && random_.OneIn(2) ? 1 : counts;
      outside == counts ? void(audit.written.erase(name)) : void(audit.written[name] -= outside);
    }
    audit.due = Total(total_) + random_.Below(200);
    return audit;
  }

  void CheckTotal(bool ended) {
    const ops::MergePolicy policy{.salvage = true,
                                  .most_loss = random_.Pick({100.0, 100.0, 0.0, 9.01, 37.77}),
                                  .guess_unknown_loss = random_.OneIn(2)};
    Counters earned = {}, expected = total_;
    double outside = -1;  // The counts of an outsider, if there is one.
    const collect::AuditedRun audit = audited_ ? Audit(earned, outside) : collect::AuditedRun();
    const collect::Collected got =
        RequireOk(audited_ ? FinishAudited(*collector_, *folder_, audit, policy, {}, ended)
                           : collector_->Finish(policy, {}, ended),
                  "the files can be added up");
    const bool measured = audit.observed && ended && outside < 0;
    double added = 0;
    for (size_t at = 0; at < earned.size(); ++at) {
      added += earned[at] - std::min(earned[at], total_[at]);
      expected[at] = measured && earned[at] > 0 ? earned[at] : std::max(earned[at], total_[at]);
    }
    Require(got.files == intact_ + empty_ + damaged_.size() && folder_->state().files == intact_ &&
                got.measured == measured,
            "each file is counted once");

    const double unknown = empty_ + damaged_.size() - torn_ + losses_.size(), kept = Total(total_);
    const double lost = std::max(0.0, std::min(audit.due - (kept - outside) - added, outside));
    const auto exceeds = [&](double charged, double rest) {
      return charged * 100 > policy.most_loss * (charged + rest);
    };
    const double guess = unknown * largest_;
    const bool too_much =
        policy.most_loss < 100 && !measured &&
        (losses_.size() > (ended ? 0 : 1) || (unknown > 0 && !policy.guess_unknown_loss) ||
         exceeds(guess, kept) || (lost > 0 && exceeds(lost + guess, kept + added)));
    if (intact_ == 0 && !measured && !(audited_ && policy.most_loss == 100)) {
      return Require(!got.merged.file || got.files == 0, "damaged files alone give no output");
    }
    Require(got.merged.file.has_value() != too_much, "there is an output unless too much is lost");
    if (measured) Require(got.merged.loss.Percent(true) == 0, "an audit leaves no loss");
    if (!measured) {
      const salvage::Loss& loss = got.merged.loss;
      Require(loss.unknown_weight == unknown && loss.largest_input == largest_ &&
                  (too_much || (loss.lost == lost && loss.kept == kept + (lost > 0 ? added : 0))),
              "the loss is that of the files");
      Require(too_much || got.added_percent == (added > 0 ? 100 * added / (kept + added) : 0),
              "the audit's share is told");
      CheckWarnings(got.merged.examined.findings, audit.observed ? outside : -1);
    }
    if (too_much) return;
    Counters found = {};
    const instr::Profile output = RequireOk(instr::ReadProfile(*got.merged.file), "it is readable");
    for (const instr::Record& record : output.records) {
      std::ranges::copy(record.counters, &found[2 * (record.hash - 100)]);
    }
    RequireSame(absl::StrJoin(found, " "), absl::StrJoin(expected, " "),
                "each count is there once");
  }

  void CheckWarnings(const Findings& findings, double outside) {
    std::multiset<std::string> found, expected;
    for (const auto& [rule, name] : losses_) {
      expected.insert(rule == &collect::kStillRunning
                          ? ": stopped waiting for processes that the command left running"
                          : StrCat(folder_->path(), ": ", Quoted(name.substr(0, 200)),
                                   " in the inbox was deleted, or was not a plain file"));
    }
    if (outside >= 0) {
      expected.insert(outside > 0 ? ": the files hold counts that the audit did not see earned"
                                  : ": the inbox got a file that the audit did not see written");
    }
    for (const Finding& finding : findings.list()) {
      if (std::ranges::count(collect::kCollectRules, finding.rule) > 0)
        found.insert(finding.file + ": " + finding.message);
    }
    // Past ten, they are folded.
    Require(expected.size() > 10 || found == expected,
            "each loss that leaves no file is a warning");
    Require(findings.Count(collect::kInboxDisturbed) + findings.Count(collect::kStillRunning) ==
                expected.size(),
            "folded warnings are counted too");
  }

  void CheckRemoval(bool ended) {
    const std::string wanted = scratch_.Path("damaged");
    const uint64_t taken = random_.Below(3);
    if (taken > 0) fs::create_directory(wanted);
    if (taken > 1) fs::create_directory(wanted + "-2");
    const std::string inbox = folder_->inbox() ? folder_->inbox()->Root() : "";
    const std::string kept = RequireOk(folder_->Remove(wanted, ended), "the folder can be removed");
    Require(kept == (damaged_.empty() ? ""
                     : taken > 0      ? StrCat(wanted, "-", taken + 1)
                                      : wanted) &&
                !fs::exists(path_),
            "the damaged files go to a new folder, and the private one goes");
    Require(kept.empty() || taken == 0 ||
                fs::status(kept).permissions() == fs::status(wanted).permissions(),
            "that folder is as open as any other");
    // Unless the command has ended, an empty private folder keeps the inbox's name from others.
    if (!inbox.empty() && !inbox.starts_with(folder_->path())) {
      Require(!ended && fs::status(inbox).permissions() == fs::perms::owner_all &&
                  rmdir(inbox.c_str()) == 0,
              "the name of an inbox is kept while it may be used");
    }
    std::multiset<std::string> left;
    for (const auto& entry : fs::recursive_directory_iterator(scratch_.folder())) {
      if (entry.is_directory()) continue;
      Require(entry.path().parent_path() == kept, "no other file is left");
      left.insert(RequireOk(ReadFile(entry.path()), "a file can be read"));
    }
    left.erase("");
    Require(left == damaged_, "each damaged file is kept as it was");
  }

  Random& random_;
  const Scratch& scratch_;
  const std::string path_, own_name_ = StrCat(getpid(), ".profraw");
  const bool pools_ = random_.OneIn(4), audited_ = random_.OneIn(3);
  collect::CollectorOptions options_;
  std::optional<collect::Folder> folder_;
  std::optional<collect::Collector> collector_;
  std::string place_;                                 // Where the files are dropped.
  runtime::Image image_;                              // Of the last profile that was made.
  std::pair<std::string, runtime::Image> blanks_[4];  // Each program's profile, with no counts.
  std::vector<std::function<void()>> unfinished_;
  uint64_t names_ = 0, collectors_ = 1;
  uint64_t files_of_[4] = {};  // By program.

  Counters total_ = {}, own_ = {};
  double largest_ = 0;
  collect::CountsByName written_;
  std::set<size_t> programs_;  // Those that have written a whole file.
  std::multiset<std::string> damaged_;
  std::set<std::pair<const Rule*, std::string>> losses_;
  uint64_t intact_ = 0, ready_ = 0, empty_ = 0, torn_ = 0, unwritten_starts_ = 0;
};

void Check(Bytes input) {
  Random random = Random::Replaying(input);
  const Scratch scratch = MustMakeScratch();
  Run(random, scratch).Play();
}

const Registration kTarget({
    .name = "collect_run",
    .covers = "lib/collect/",
    .run = Check,
    .largest_input = 1024,
});

}  // namespace
}  // namespace profvet::fuzz::collect_run
