// The test plays the runtime, and tells a watch of each system call.

#include "audit/trace/write_watch.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <filesystem>

#include "instr/io/raw_writer.h"
#include "tests/support/results.h"
#include "tests/unit/audit/own_module.h"

namespace profvet::audit {
namespace {

class WriteWatchTest : public OwnModuleTest {
 protected:
  static std::string Raw(uint64_t count) {
    return Must(instr::WriteRaw({.records = {{instr::Name("f"), 1, {count, 0}}}}));
  }

  // The module has earned 3, and is about to open a file that has `content`.
  void Begin(const std::string& content = Raw(10), int flags = O_RDWR) {
    watch_ = nullptr;
    *module_ = {image_};
    counters_ = {3, 0};
    events_.clear();
    path_ = std::filesystem::canonical(workspace_.Write("pool", content));
    file_ = Descriptor(open(path_.c_str(), flags));
    watch_ = WriteWatch::Begin({tid_, path_, flags, module_, true}, space_, files_, expectation_);
  }
  bool Opened(int64_t result) { return watch_->OnExit({SYS_openat}, result); }
  SystemCall OnFile(uint64_t number, uint64_t second = 0, uint64_t third = 0) const {
    return {number, {static_cast<uint64_t>(file_.get()), second, third}};
  }
  bool Call(const SystemCall& call, int64_t result = 0) {
    return watch_->OnEntry(call) && watch_->OnExit(call, result);
  }
  bool Lock() { return Call(OnFile(SYS_fcntl, F_SETLKW)); }
  bool Map(uint64_t protection = PROT_READ, int64_t result = 4096) {
    return Call({SYS_mmap, {0, 1, protection, MAP_SHARED, static_cast<uint64_t>(file_.get())}},
                result);
  }
  bool Write(const std::string& bytes) {
    const SystemCall call =
        OnFile(SYS_write, reinterpret_cast<uint64_t>(bytes.data()), bytes.size());
    return watch_->OnEntry(call) &&
           watch_->OnExit(call, write(file_.get(), bytes.data(), bytes.size()));
  }
  // The descriptor and the name now lead to other files.
  void Hide() {
    std::filesystem::rename(path_, path_ + ".hidden");
    dup2(Descriptor(open("/dev/null", O_RDWR)).get(), file_.get());
  }
  void BeginMerge() {
    Begin();
    ASSERT_TRUE(Opened(file_.get()) && Lock() && Map());
  }
  Counts Earned() { return *space_->LookAt(tid_, *module_).memory; }

  ProfileFiles files_{sink_};
  const Expectation expectation_{};
  std::string path_;
  Descriptor file_;
  std::unique_ptr<WriteWatch> watch_;
};

TEST_F(WriteWatchTest, AnOpenFailsUnlessTheKernelWillRestartIt) {
  for (const uint64_t error : {1, 511, 512, 516, 517}) {
    Begin();
    const bool restarts = error == 512 || error == 516;
    EXPECT_EQ(Opened(-error), restarts) << error;
    const events::Write failed{.path = path_, .outcome = WriteOutcome::kOpenFailed, .error = error};
    EXPECT_EQ(Take<events::Write>(), std::vector(restarts ? 0 : 1, failed)) << error;
  }
}

TEST_F(WriteWatchTest, AThreadMayEndBeforeItsOpenReturns) {
  Begin();
  watch_->OnDeath(0);
  EXPECT_THAT(Take<events::Write>(),
              testing::ElementsAre(events::Write{
                  .path = path_, .outcome = WriteOutcome::kOpenFailed, .error = EINTR}));
  Begin();
  watch_->OnDeath(SIGKILL);
  EXPECT_THAT(Take<events::Write>(),
              testing::ElementsAre(events::Write{
                  .path = path_, .outcome = WriteOutcome::kInterrupted, .signal = SIGKILL}));
}

TEST_F(WriteWatchTest, TheProfileMayGetDescriptorZero) {
  const Descriptor input(dup(0));
  close(0);
  Begin("");
  EXPECT_TRUE(Opened(0) && watch_->opened() && Write(Raw(3)) && !Call(OnFile(SYS_close)));
  EXPECT_EQ(Take<events::Write>().at(0).after, (Counts{{0, 3}}));
  file_ = Descriptor();
  dup2(input.get(), 0);
}

TEST_F(WriteWatchTest, GivesUpOnAnOpenThatNeverReturnsButNotOnAWriterThatHasItsFile) {
  for (const bool has_file : {false, true}) {
    Begin();
    if (has_file) Opened(file_.get());
    int calls = 0;
    while (calls < 1000 && Call({SYS_getpid})) ++calls;
    EXPECT_EQ(calls, has_file ? 1000 : 64);
  }
}

TEST_F(WriteWatchTest, HasATurnWhileItMergesOrChangesTheFile) {
  Begin();
  Opened(file_.get());
  EXPECT_EQ(watch_->FileAwaited(), "");
  EXPECT_TRUE(Map() && Lock() && Map(PROT_READ, -ENOMEM));  // Neither of these is a merge.
  EXPECT_EQ(watch_->FileAwaited(), path_);
  EXPECT_EQ(watch_->FileHeld(), "");
  EXPECT_TRUE(Map() && watch_->merging());
  EXPECT_EQ(watch_->FileHeld(), path_);
  counters_[0] += 10;
  EXPECT_EQ(Earned(), (Counts{{0, 3}}));

  const std::string sum = Raw(13);
  for (const SystemCall& call :
       {OnFile(SYS_ftruncate, sum.size()), OnFile(SYS_lseek),
        OnFile(SYS_write, reinterpret_cast<uint64_t>(sum.data()), sum.size())}) {
    EXPECT_TRUE(watch_->OnEntry(call) && !watch_->merging());
    EXPECT_EQ(watch_->FileHeld(), call.number == SYS_lseek ? "" : path_);
    watch_->OnExit(call, 0);
    EXPECT_EQ(watch_->FileHeld(), "");
  }
  Write(sum);
  Call(OnFile(SYS_close));
  EXPECT_EQ(Take<events::Write>().at(0).effect, WriteEffect::kMerged);
  EXPECT_EQ(Earned(), (Counts{{0, 13}}));
  EXPECT_EQ(Gaps(), "");

  Begin("", O_RDWR | O_TRUNC);
  EXPECT_EQ(watch_->FileHeld(), path_);
}

TEST_F(WriteWatchTest, ALookIntoAMergeThatWasInterruptedIsInDoubt) {
  for (const bool by_signal : {false, true}) {
    BeginMerge();
    by_signal ? watch_->OnSignal(SIGUSR1) : static_cast<void>(Call({SYS_getpid}));
    EXPECT_FALSE(watch_->merging());
    EXPECT_EQ(Earned(), (Counts{{0, 3}}));
    EXPECT_EQ(Gaps(), kDoubt);
    // Once the runtime has gone on, the counters show what the merge did.
    counters_[0] += 10;
    Call({SYS_munmap});
    EXPECT_EQ(Earned(), (Counts{{0, 3}}));
    EXPECT_EQ(Gaps(), "");
  }
}

TEST_F(WriteWatchTest, SaysSoAtWhicheverStepTheFileCannotBeRead) {
  const auto expect_lost = [&](bool goes_on, bool is_opaque) {
    EXPECT_FALSE(goes_on);
    EXPECT_EQ(Gaps(), "cannot read back " + path_ + "\n");
    EXPECT_EQ(module_->is_opaque, is_opaque) << "a merge may have added to the counters";
    EXPECT_THAT(Take<events::Write>(), testing::IsEmpty());
  };
  Begin();
  Hide();
  expect_lost(Opened(file_.get()), true);
  for (const bool locks : {false, true}) {
    Begin();
    Opened(file_.get());
    Hide();
    expect_lost(locks ? Lock() : Map(PROT_WRITE), true);
  }
  for (const bool maps : {false, true}) {
    Begin("no profile");
    Opened(file_.get());
    expect_lost(maps ? Map(PROT_WRITE) : Write("no profile either"), true);
  }
  for (const int flags : {O_RDWR, O_WRONLY | O_APPEND}) {
    Begin("", flags);
    EXPECT_TRUE(Opened(file_.get()) && Write(Raw(3)));
    Hide();
    expect_lost(Call(OnFile(SYS_close)), flags == O_RDWR);
  }
}

TEST_F(WriteWatchTest, AFileMayGainOnlyWhatTheWriterHasEarnedByTheEnd) {
  for (const uint64_t written : {4, 5}) {
    Begin("");
    EXPECT_TRUE(Opened(file_.get()) && Write(Raw(written)));
    counters_[0] = 4;
    Call(OnFile(SYS_close));
    EXPECT_EQ(Take<events::Snapshot>().at(0).look.memory, (Counts{{0, 4}}));
    EXPECT_EQ(Take<events::Write>().at(0).after.has_value(), written == 4);
    EXPECT_EQ(Gaps(), written == 4 ? "" : path_ + " gained counts that the writer did not have\n");
  }
}

}  // namespace
}  // namespace profvet::audit
