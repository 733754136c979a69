#include "collect/folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "collect/files.h"
#include "collect/receipts.h"
#include "collect/rules.h"
#include "tests/unit/collect/fixture.h"

namespace profvet::collect {
namespace {

namespace fs = std::filesystem;

class Folders : public testing::Test, public RunFolder {
 protected:
  std::string Taken(const std::string& name) const { return folder->inbox()->Taken() + "/" + name; }
};

TEST_F(Folders, LetOthersPassOnlyOnceThereIsAnInboxAndAreClosedAgainOnResuming) {
  Must(Folder::Create(space.Path("new")));
  Must(folder->Note({&kSharedPid, "1"}));
  const std::string inbox = "run/profvet-inbox-*";
  EXPECT_EQ(space.Must("stat -c %a new run run/notes/shared* " + inbox + "{,/*} | xargs"),
            "700 711 600 700 700 700\n");
  space.Must("chmod 777 run/{held,state}");
  Resume();
  EXPECT_EQ(space.Must("stat -c %a run/{held,state} | xargs"), "700 600\n");
}

TEST_F(Folders, SayWhyTheyCannotBeUsedAndWhatToDo) {
  const auto told = [](const Result<Folder>& result) {
    return result.ok() ? "ok" : result.finding().message + ". " + result.finding().remedy;
  };
  space.Write("file", "");
  EXPECT_EQ(told(Folder::Create(space.Path("file"))), "cannot open: Not a directory. ");
  EXPECT_EQ(told(Folder::Create(space.Path("no/run"))),
            "cannot create: No such file or directory. ");
  EXPECT_EQ(told(Folder::Resume(space.Path("no"))),
            "there is no run to resume. Leave out --resume to start one.");
  const auto resume = [&] { return Folder::Resume(space.Path("run")); };
  EXPECT_EQ(told(resume()), "another `profvet collect` is using this folder. ");
  EXPECT_EQ(told(Refusing(SYS_flock, ENOLCK, resume)), "cannot lock: No locks available. ");
}

TEST_F(Folders, KeepTheirInboxAndItsFilesWhenTheyAreMoved) {
  Append(Taken("50-a"), "x");
  EXPECT_FALSE(folder->resumed());
  fs::rename(space.Path("run"), space.Path("moved"));
  Resume("moved");
  EXPECT_TRUE(folder->resumed());
  EXPECT_EQ(Losses(), "");
  EXPECT_EQ(folder->left_waiting(), std::vector<std::string>{"50-a"});
}

TEST_F(Folders, NeverReuseTheNumberOfAFile) {
  Must(folder->Commit({.parts = {Must(folder->WriteSum(""))}}));
  const uint64_t committed = LeadingNumber(*folder->state().parts.begin());
  Resume();
  EXPECT_GT(LeadingNumber(folder->NewName("a")), committed);
  for (const std::string name : {"held/50-a", "damaged/70-a"}) {
    space.Write("run/" + name, "x");
    Resume();
    EXPECT_GT(LeadingNumber(folder->NewName("a")), LeadingNumber(name.substr(name.size() - 4)));
  }
}

TEST_F(Folders, AFileThatWasCopiedOutOfTheInboxWaitsOnlyOnce) {
  for (const char* name : {"1-a", "2-b", "3-c"}) Append(Taken(name), "x");
  const auto hold = [&] { return folder->Hold("1-a", "copy"); };
  EXPECT_EQ(Complaint(Refusing(fuzz::kRenameCall, EIO, hold)),
            Taken("1-a") + ": cannot move: Input/output error [io-error]");
  Must(Refusing(fuzz::kRenameCall, EXDEV, hold));
  EXPECT_FALSE(fs::exists(Taken("1-a")));
  EXPECT_EQ(space.Read("run/held/1-a"), "copy");
  // As after kills between the copy and the deletion.
  for (const char* name : {"held/2-b", "damaged/3-c", "damaged/.profvet-1"}) {
    space.Write(absl::StrCat("run/", name), "x");
  }
  Resume();
  EXPECT_EQ(folder->left_waiting(), (std::vector<std::string>{"1-a", "2-b"}));
  EXPECT_EQ(Must(NamesIn(folder->Damaged())), std::vector<std::string>{"3-c"});
}

TEST_F(Folders, CopyTheDamagedFilesToAnotherFileSystemAndLeaveWhatIsNotTheirs) {
  space.Write("run/damaged/1-a", "torn");
  space.Write("run/theirs/file", "");
  const auto remove = [&] { return folder->Remove(space.Path("kept"), true); };
  const mode_t mask = umask(0026);
  EXPECT_EQ(Must(Refusing(fuzz::kRenameCall, EXDEV, remove)), space.Path("kept"));
  EXPECT_EQ(umask(mask), 0026U);
  EXPECT_EQ(space.Must("ls -A run; stat -c %a kept; cat kept/1-a"), "theirs\n751\ntorn");
}

TEST_F(Folders, WhoseRemovalFailedAreKnownToBeFinished) {
  space.Write("run/damaged/1-a", "torn");
  EXPECT_EQ(Complaint(folder->Remove(space.Path("no/kept"), true)),
            space.Path("no/kept") + ": cannot write: No such file or directory [io-error]");
  Resume();
  EXPECT_TRUE(folder->state().finished);
  EXPECT_EQ(Losses(), "");
}

TEST_F(Folders, LeaveNoInboxThatTheyCannotLinkTo) {
  Must(folder->CloseInbox(true));
  EXPECT_FALSE(folder->inbox());
  space.Write("run/notes/inbox", "");
  EXPECT_EQ(Complaint(folder->OpenInbox(space.Path(""))),
            folder->Notes("inbox") + ": cannot create: File exists [io-error]");
  EXPECT_EQ(Must(NamesIn(space.Path(""))), std::vector<std::string>{"run"});
}

TEST_F(Folders, TakeNothingForTheirInboxThatIsNotOne) {
  const std::string drop = folder->inbox()->drop(), root = folder->inbox()->Root();
  EXPECT_TRUE(Inbox::Find(drop));
  fs::create_directory(drop + "0");
  EXPECT_FALSE(Inbox::Find(drop + "0"));
  fs::copy(root, root + "0", fs::copy_options::recursive);
  EXPECT_FALSE(Inbox::Find(root + "0" + drop.substr(root.size())));
  // This call cannot fail, so its caller takes the error for the ID of another user.
  EXPECT_FALSE(Refusing(SYS_geteuid, EIO, [&] { return Inbox::Find(drop); }));
  fs::remove(drop);
  fs::create_symlink(drop + "0", drop);
  Resume();
  EXPECT_FALSE(folder->inbox());
  EXPECT_EQ(Losses(), "inbox-disturbed all;");
  Must(folder->OpenInbox(folder->path()));
}

TEST_F(Folders, AnInboxIsNotOpenToWorkersWithoutItsAclOrItsModes) {
  space.Must("chmod 755 . ..");
  const auto open = [&] { return folder->inbox()->OpenToWorkers(); };
  EXPECT_FALSE(Refusing(SYS_setxattr, EOPNOTSUPP, open));
  const bool is_protected = space.Must("cat /proc/sys/fs/protected_regular || true") != "0\n";
  EXPECT_EQ(space.Must("stat -c %a " + InDrop("")), is_protected ? "733\n" : "1733\n");
  const bool at_first = open();
  EXPECT_EQ(open(), at_first) << "as after resuming";
  for (const char* mode : {"701", "710"}) {
    space.Must(absl::StrCat("chmod ", mode, " ."));
    EXPECT_FALSE(open()) << mode;
  }
}

TEST_F(Folders, KeepReceiptsOnlyOnceAskedAndSurviveACutOne) {
  Must(AddReceipt(*folder, "1-a", 1));
  EXPECT_EQ(Must(ReadReceipts(*folder)), std::nullopt);
  Must(StartReceipts(*folder));
  Must(AddReceipt(*folder, "2-a", 2));
  for (const char* cut : {"\n7", "\n3-b/", "\n4-\\q/1"}) Append(folder->Notes("receipts"), cut);
  Must(AddReceipt(*folder, "2-a", 0.25));
  Must(AddReceipt(*folder, "5-a", 8));
  EXPECT_EQ(Must(ReadReceipts(*folder)), CountsByName({{"a", 8.25}}));
  const auto add = [&] { return AddReceipt(*folder, "6-a", 1); };
  EXPECT_THAT(Complaint(Refusing(SYS_openat, EIO, add)), testing::HasSubstr("cannot open: Input"));
  space.Write("run/notes/receipts", "profvet-receipts 2\n1-a/1");
  EXPECT_EQ(Must(ReadReceipts(*folder)), std::nullopt);
  space.Must("ln -sf /dev/full run/notes/receipts");
  EXPECT_THAT(Complaint(add()), testing::HasSubstr("cannot write: No space"));
}

TEST(RemoveTree, GoesAHundredFoldersDeepAndThroughNoLink) {
  const Workspace space;
  space.Write("kept/file", "");
  std::string deep;
  for (int i = 0; i < 99; ++i) deep += "/d";
  space.Write("within" + deep + "/file", "");
  space.Write("beyond" + deep + "/d/file", "");
  fs::create_symlink("../kept", space.Path("within/link"));
  EXPECT_TRUE(RemoveTree(space.Path("within")));
  EXPECT_TRUE(RemoveTree(space.Path("within")));
  EXPECT_FALSE(RemoveTree(space.Path("beyond")));
  EXPECT_EQ(Must(NamesIn(space.Path(""))), (std::vector<std::string>{"beyond", "kept"}));
  EXPECT_TRUE(space.Exists("kept/file"));
}

TEST(RemoveTree, NeedsNoDescriptorForAnEmptyFolder) {
  const Workspace space;
  EXPECT_TRUE(Refusing(SYS_openat, EMFILE, [&] { return RemoveTree(space.Path("")); }));
}

TEST(Files, FailWithThePathAndTheReason) {
  const Workspace space;
  const std::string path = space.Path("");
  errno = 0;
  EXPECT_EQ(Complaint(StatusOf(std::make_error_code(std::errc::io_error), "a", "move")),
            "a: cannot move: Input/output error [io-error]");
  EXPECT_EQ(Complaint(Delete(path)), path + ": cannot delete: Is a directory [io-error]");
  EXPECT_EQ(Complaint(Refusing(SYS_getdents64, EIO, [&] { return NamesIn(path); })),
            path + ": cannot list: Input/output error [io-error]");
  EXPECT_EQ(Complaint(MakePrivateFolder(path + "a/b")),
            path + "a/b: cannot create: No such file or directory [io-error]");
}

}  // namespace
}  // namespace profvet::collect
