#include "collect/intake.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "collect/backlog.h"
#include "collect/files.h"
#include "os/child.h"
#include "os/input_file.h"
#include "tests/unit/collect/fixture.h"

namespace profvet::collect {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::IsEmpty;

// Its intake cannot start a thread, so it sees nothing until the test lets it.
struct SlowRun : RunFolder {
  void Watch(bool pools = false, int no_events = 0) {
    Refusing(SYS_clone3, EAGAIN, [&] {
      fuzz::Refuse(SYS_clone, EAGAIN);
      fuzz::Refuse(SYS_inotify_init1, no_events);
      intake.emplace(*folder, pools);
    });
  }

  // s: a process starts. t: it starts, and truncates. w: it appends a profile.
  // m: it merges into the file. r: somebody reads the file. d: somebody deletes it. .: a step.
  void Play(const std::string& name, absl::string_view script) {
    for (const char step : script) {
      if (step == '.') Must(intake->Take());
      if (step == 'd') Must(Delete(InDrop(name)));
      if (step == '.' || step == 'd') continue;
      const int flags = step == 'r' ? O_RDONLY : O_RDWR | O_CREAT | O_APPEND;
      const Descriptor file(open(InDrop(name).c_str(), flags | (step == 't' ? O_TRUNC : 0), 0600));
      char byte = 'x';
      EXPECT_TRUE((step != 'm' && step != 'r') || read(file.get(), &byte, 1) == 1);
      EXPECT_TRUE((step != 'm' && step != 'w') || write(file.get(), &byte, 1) == 1);
    }
  }

  // The losses, and a "killed;" for each process that never wrote, if each file has `profiles`.
  std::string Finish(std::optional<uint64_t> profiles) {
    Must(intake->TakeAll());
    for (const std::string& name : Must(folder->Waiting())) Must(intake->Reconcile(name, profiles));
    Must(intake->ReconcileStarts());
    std::string text = Losses();
    for (const std::string& name : Must(NamesIn(folder->Damaged()))) {
      text += space.Read("run/damaged/" + name) + "killed;";
    }
    return text;
  }

  std::optional<Intake> intake;
};

// A process whose ID is too high to look like one of a new PID namespace.
class LiveProcess {
 public:
  LiveProcess() {
    while (std::async(std::launch::async, gettid).get() < 300) continue;
    pid_ = Must(Child::Start({"sleep", "600"}, {})).pid();
  }
  ~LiveProcess() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }
  std::string Name(uint64_t plus = 0) const { return absl::StrCat(pid_ + plus, ".profraw"); }

 private:
  pid_t pid_;
};

TEST(Intake, SetsTheStartsAndWritesUnderASharedIdAgainstTheProfiles) {
  constexpr std::optional<uint64_t> kDamaged;
  const std::string emptied = "shared-pid 7;";
  struct Case {
    const char* script;
    std::optional<uint64_t> profiles;
    std::string told;
  };
  const Case cases[] = {{"sw", 1, ""},
                        {"sw", kDamaged, ""},
                        {"sww", 2, ""},
                        {"sww", 1, emptied},
                        {"sww", kDamaged, emptied},
                        {"swtw", 1, emptied},
                        {"swt.w", 1, emptied},
                        {"swm", 1, ""},
                        {"swmw", 1, emptied},
                        {"sws", 1, ""},
                        {"ssw", 1, "killed;"},
                        {"ssw", kDamaged, "killed;"},
                        {"sssw", 1, "killed;killed;"},
                        {"sssww", 2, "killed;"},
                        {"st.w", 1, "killed;"},
                        {"s.t.t.w", 1, "killed;killed;"},
                        {"s", kDamaged, ""},
                        {"sw.sw.sw", 1, ""},
                        {"sw.sww", 1, emptied},
                        {"sw.ssw", 1, "killed;"},
                        {"swd", 1, "inbox-disturbed 7;killed;"}};
  for (const Case& it : cases) {
    SlowRun run;
    run.Watch();
    run.Play("7", it.script);
    EXPECT_EQ(run.Finish(it.profiles), it.told) << it.script;
  }
}

TEST(Intake, ExpectsManyStartsAndWritesInAPool) {
  SlowRun run;
  run.Watch(true);
  run.Play("7", "ssww");
  EXPECT_EQ(run.Finish(1), "");
}

TEST(Intake, TakesLowIdsForSharedAndAllOnceANamespaceIsSeen) {
  for (const bool seen : {false, true}) {
    SlowRun run;
    run.Watch();
    if (seen) run.intake->ExpectSharedPids();
    for (const char* name : {"0", "1", "299", "300", "none"}) run.Play(name, "ssww");
    EXPECT_EQ(run.Finish(1),
              seen ? "shared-pid 1;shared-pid 299;shared-pid 300;killed;killed;killed;"
                   : "shared-pid 1;shared-pid 299;killed;killed;");
  }
}

TEST(Intake, LeavesAFileUntilItsProcessHasGone) {
  for (const int no_events : {0, EMFILE}) {
    SlowRun run;
    run.Watch(false, no_events);
    std::optional<LiveProcess> process(std::in_place);
    const std::string name = process->Name(), no_id = process->Name(uint64_t{1} << 32);
    for (const std::string& it : {name, no_id}) run.Play(it, "sw");
    Append(run.folder->Incoming() + "/" + name, "x");
    EXPECT_THAT(Must(run.intake->Take()), ElementsAre(EndsWith(no_id)));
    process.reset();
    EXPECT_THAT(Must(run.intake->Take()), ElementsAre(EndsWith(name), EndsWith(name)));
    EXPECT_THAT(Must(run.intake->Take()), IsEmpty());
  }
}

TEST(Intake, TakesASharedFileAtOnceOnlyIfItHasSeenAllOfIt) {
  const LiveProcess process;
  SlowRun run;
  const std::string old = process.Name(), fresh = old + "-new";
  for (const std::string& name : {old, std::string("1")}) run.Play(name, "sw");
  run.Watch();
  run.intake->ExpectSharedPids();
  run.Play(fresh, "sw");
  EXPECT_THAT(Must(run.intake->Take()), ElementsAre(EndsWith(fresh)));
  EXPECT_EQ(run.Finish(1), "shared-pid 1;");
  EXPECT_EQ(Must(run.folder->Waiting()).size(), 3U);
}

TEST(Intake, DoesNotVouchForASharedFileOnceEventsAreLost) {
  const int room = std::stoi(Must(ReadFile("/proc/sys/fs/inotify/max_queued_events")));
  if (room > 100000) GTEST_SKIP() << "the queue is too long to fill";
  SlowRun run;
  run.Watch();
  run.Play("1", "sw");
  run.Play("noise", std::string(room / 2, 's'));
  EXPECT_EQ(run.Finish(1), "shared-pid 1;");
}

TEST(Intake, ADeletedFileIsALossIfItHadContent) {
  const LiveProcess process;
  for (const auto& [before, after] : {std::pair("", "swd"), {"sw", ".d"}, {"s", "wrd"}}) {
    SlowRun run;
    run.Play(process.Name(), before);
    run.Play("5000000", "s");
    run.Watch();
    run.Play(process.Name(), after);
    run.Play("5000000", "dsds.d");
    EXPECT_EQ(run.Finish(1), "inbox-disturbed " + process.Name() + ";") << after;
  }
}

TEST(Intake, TakesAHardLinkOnlyToAFileThatAllMayRead) {
  SlowRun run;
  run.Watch();
  run.space.Must("for m in 604 773; do echo x >m$m; chmod $m m$m; done; ln m* " + run.InDrop(""));
  EXPECT_THAT(Must(run.intake->Take()), ElementsAre(EndsWith("m604")));
  EXPECT_EQ(run.Losses(), "inbox-disturbed m773;");
}

TEST(Intake, ADropThatIsMadeAnewIsALoss) {
  SlowRun run;
  run.Watch();
  std::filesystem::remove(run.InDrop(""));
  std::filesystem::create_directory(run.InDrop(""));
  EXPECT_EQ(run.Finish(1), "inbox-disturbed all;");
}

TEST(Intake, SaysWhyAFileCannotBeTakenUnlessItIsGone) {
  SlowRun run;
  run.Watch();
  run.Play("none", "w");
  const auto take = [&] { return run.intake->Take(); };
  EXPECT_THAT(Must(Refusing(fuzz::kRenameCall, ENOENT, take)), IsEmpty());
  EXPECT_EQ(Complaint(Refusing(fuzz::kRenameCall, EIO, take)),
            run.InDrop("none") + ": cannot move: Input/output error [io-error]");
  EXPECT_THAT(Must(take()), ElementsAre(EndsWith("-none")));
}

TEST(Intake, ScansLessOftenAmongManyFilesButStillScans) {
  for (const bool in_drop : {false, true}) {
    SlowRun run;
    run.Watch();
    const std::string place = in_drop ? run.InDrop("") : run.folder->Incoming() + "/";
    for (int i = 0; i < (in_drop ? 16 : 128); ++i) Append(absl::StrCat(place, "empty", i), "");
    Must(run.intake->Take());
    Append(run.folder->Incoming() + "/late", "x");
    int steps = 1;
    while (steps < 10 && Must(run.intake->Take()).empty()) ++steps;
    EXPECT_TRUE(steps > 1 && steps < 10) << steps;
  }
}

class Waiting : public testing::Test, public RunFolder {
 protected:
  void SetUp() override {
    if (ProbeLeases(space.Path("probe")) == LeasesSee::kNothing) GTEST_SKIP() << "no leases";
    Append(folder->Held("1-a"), "x");
  }

  Backlog NewBacklog(bool expect_mappings) {
    Backlog backlog(*folder, processes_, expect_mappings);
    backlog.Add({"1-a"});
    return backlog;
  }

  Processes processes_{false};
};

TEST_F(Waiting, AnOpenFileIsTriedEverLessOftenUpToALimit) {
  for (const int open_for : {1, 2, 8, 512, 1024}) {
    Backlog backlog = NewBacklog(false);
    std::optional<Descriptor> writer(open(folder->Held("1-a").c_str(), O_WRONLY));
    for (int step = 0; step < open_for; ++step) ASSERT_THAT(backlog.PopComplete(), IsEmpty());
    writer.reset();
    int skipped = 0;
    while (skipped < 1000 && backlog.PopComplete().empty()) ++skipped;
    EXPECT_LE(skipped, std::min(open_for - 1, 256)) << open_for;
    EXPECT_EQ(skipped > 0, open_for > 1) << open_for;
    EXPECT_THAT(backlog.PopComplete(), IsEmpty());
  }
}

TEST_F(Waiting, NothingIsCompleteWhereLeasesCannotBeTried) {
  Backlog backlog = NewBacklog(false);
  EXPECT_THAT(
      Refusing(SYS_openat, EACCES, [&] { return backlog.PopComplete(); }, 2, O_CREAT), IsEmpty());
}

// The probe cannot map its file, so leases seem to miss mappings, and /proc cannot be listed.
TEST_F(Waiting, HiddenMappingsHoldAFileBackOnlyIfCountersAreMapped) {
  for (const bool expect_mappings : {false, true}) {
    Backlog backlog = NewBacklog(expect_mappings);
    const auto pop = [&] {
      fuzz::Refuse(SYS_getdents64, EACCES);
      return backlog.PopComplete();
    };
    EXPECT_EQ(Refusing(SYS_mmap, ENODEV, pop, 3, MAP_SHARED).empty(), expect_mappings);
  }
}

}  // namespace
}  // namespace profvet::collect
