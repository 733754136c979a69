// Holds the files, the messages, the log and the file's name against the model.

#include <sys/utsname.h>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "fuzz/loaded/run.h"
#include "instr/io/read.h"

namespace profvet::fuzz::runtime_calls {

ProfileFile Run::Parse(Bytes bytes) const {
  if (bytes.empty() || bytes[0] == 'j') return {.is_junk = !bytes.empty()};
  instr::Profile profile = RequireOk(instr::ReadProfile(bytes), "each profile is readable");
  ProfileFile file{.profiles = profile.records.size() / kFunctions};
  for (instr::Record& record : profile.records) {
    Cells found = {};
    for (size_t cell = 0; cell < kCells; ++cell) {
      const auto& [function, index, kind, target] = setting_.places[cell];
      if (function + 100 != record.hash) continue;
      if (cell < kFirstBit) {
        found[cell] = std::exchange(record.counters[index], 0);
      } else if (cell < kFirstValue) {
        found[cell] = record.bitmap.empty() ? 0 : record.bitmap[index / 8] >> index % 8 & 1;
      } else if (const instr::ValueSite& site = record.sites[kind][index]; !site.empty()) {
        const uint64_t value =
            kind == format::kMemopSize
                ? PlainBucket(target)
                : instr::Name(absl::StrCat(kind == 0 ? "f" : "_ZTV", target)).ref();
        Require(site.size() == 1 && site[0].value == value, "a site has the value counted");
        found[cell] = site[0].count;
      }
    }
    Require(record.counters == std::vector<uint64_t>(record.counters.size()),
            "a counter that was never reached is 0");
    Add(found, file.cells);
  }
  return file;
}

std::map<std::string, ProfileFile> Run::ReadDisk() const {
  static std::map<std::string, ProfileFile> parsed;
  if (parsed.size() > 32) parsed.clear();
  std::map<std::string, ProfileFile> files;
  for (const auto& entry : fs::recursive_directory_iterator(setting_.root)) {
    if (!entry.is_regular_file() || entry.path().filename() == "log") continue;
    const std::string bytes = RequireOk(ReadFile(entry.path()), "a file can be read");
    if (!parsed.contains(bytes)) parsed[bytes] = Parse(bytes);
    files[entry.path()] = parsed[bytes];
  }
  return files;
}

void Run::CheckEffects() {
  const std::map<std::string, ProfileFile> found = ReadDisk();
  for (const auto& [path, file] : found) disk_[path];
  for (auto& [path, expected] : disk_) {
    const ProfileFile file = found.contains(path) ? found.at(path) : ProfileFile{};
    // A bit that was written before may be written again.
    for (size_t bit = kFirstBit; bit < kFirstValue; ++bit) {
      expected.cells[bit] |= file.cells[bit] & (*setting_.ever_counted)[bit];
    }
    if (!expected.profiles_known) expected.profiles = file.profiles;
    const auto describe = [name = path](const ProfileFile& it) {
      return absl::StrCat(name, it.is_junk ? ": junk " : ": ", it.profiles, " profiles with ",
                          absl::StrJoin(it.cells, " "));
    };
    RequireSame(describe(file), describe(expected), "each count is in its file, once");
  }
  disk_ = found;

  const std::vector<std::string> lines = absl::StrSplit(messages_.Read(), '\n', absl::SkipEmpty());
  Require(lines.size() == said_.size(), "the runtime says what went wrong, and nothing else");
  const auto printed = [](const std::string& text) {
    return absl::StrReplaceAll(text, {{"\x1f", "?"}, {"\x7f", "?"}});
  };
  for (size_t at = 0; at < lines.size(); ++at) {
    Require(lines[at].starts_with("profvet runtime: " + printed(said_[at].first)) &&
                lines[at].ends_with(printed(said_[at].second)),
            "a message names the file and the cause");
  }
  Require(ftruncate(STDERR_FILENO, 0) == 0, "the messages can be cleared");
  said_.clear();
  if (setting_.logs) CheckLog();
  log_.clear();
}

void Run::CheckLog() {
  std::string found, expected;
  auto next = log_.begin();
  audit::Counts memory;
  const std::string path = setting_.root + "/log";
  if (!fs::exists(path) && log_.empty()) return;
  const Status read = audit::ReadEventLog(path, [&](audit::Event event) {
    const bool is_listed = event.kind() != format::EventKind::kCounter && next != log_.end();
    audit::Event wanted = is_listed ? *next++ : audit::Event{};
    std::string counters;
    if (const auto* open = std::get_if<events::Open>(&event.payload)) memory = *open->look.memory;
    if (auto* sample = std::get_if<events::MappedCounts>(&wanted.payload)) {
      if (!sample->after && event.kind() == wanted.kind()) wanted = event;
    }
    auto* write = std::get_if<events::Write>(&event.payload);
    auto* model = std::get_if<events::Write>(&wanted.payload);
    if (write != nullptr && model != nullptr) {
      std::tie(model->index, model->offset, model->size) =
          std::tie(write->index, write->offset, write->size);
      if (write->after) counters = CheckLoggedWrite(event, memory, *model);
    }
    found += audit::EncodeEvent(event);
    if (is_listed) expected += audit::EncodeEvent(Respelled(wanted)) + counters;
  });
  RequireOk(read, "the log is readable");
  for (; next != log_.end(); ++next) expected += audit::EncodeEvent(Respelled(*next));
  RequireSame(found, expected, "the log tells what happened");
  fs::remove(path);
}

audit::Event Run::Respelled(audit::Event event) const {
  std::visit(
      [&](auto& it) {
        if constexpr (requires { it.path; }) {
          absl::StrReplaceAll({{setting_.odd_text, setting_.odd_text_in_log}}, &it.path);
        }
      },
      event.payload);
  return event;
}

std::string Run::CheckLoggedWrite(audit::Event event, const audit::Counts& memory,
                                  events::Write& model) const {
  const events::Write write = std::get<events::Write>(event.payload);
  const audit::Counts before = write.before.value_or(audit::Counts());
  Require(write.after == (layout().one_byte() ? audit::Greatest : audit::Sum)(before, memory),
          "a logged write adds the counts in memory");
  if (!model.after) {
    std::tie(model.before, model.after, model.build_id) =
        std::tie(write.before, write.after, write.build_id);
  }
  const uint64_t size = layout().counter_size();
  if (const Result<std::string> file = ReadFile(model.path); file.ok() && !write.appended) {
    const uint32_t raw = layout().raw_version();
    format::RawHeader header;
    Require(write.index < write.offset && write.offset < write.size && write.size <= file->size() &&
                runtime::DecodeHeader(raw, runtime::View(*file).subspan(write.index), header) &&
                write.offset == write.index + format::RawHeaderSize(raw) + header.binary_ids_size +
                                    layout().records.size() + header.padding_before_counters,
            "the log says where a profile and its counters are");
  }
  std::string lines;
  for (uint64_t own = 0; own < setting_.shape.functions[1].counters; ++own) {
    const uint64_t index = made_->CounterIndex(1, own);
    event.payload = events::Counter{setting_.logged_function,
                                    101,
                                    own,
                                    event.module + index * size,
                                    ValueAt(memory, index),
                                    write.path,
                                    write.offset + index * size,
                                    ValueAt(before, index),
                                    ValueAt(*write.after, index)};
    lines += audit::EncodeEvent(event);
  }
  return setting_.logged_function.empty() ? "" : lines;
}

void Run::CheckName() {
  char* copy = Call<char*>("get_filename");
  const std::string name = copy;
  free(copy);
  const size_t dash = name.rfind('-') + 1;
  const std::string signature = name.substr(dash, name.rfind('_') - dash);
  // The stock runtime's number. A pool that it could not add to must have another.
  const uint32_t raw = layout().raw_version();
  const uint64_t stock = (layout().names.size() << 40) + (layout().num_counters() << 30) +
                         (kFunctions << 20) + ((1024 + 10) << 10) + RefOf(0) +
                         setting_.shape.version + (raw >= 8 ? format::kRawMagic64 : 0);
  const bool is_padded =
      wants_mapping_ && setting_.can_map && module_.Object("counter_bias").empty();
  const bool is_pool = absl::StrContains(pattern_, "-%");
  Require(!is_pool || raw == 7 || (signature == absl::StrCat(stock)) != is_padded,
          "a pool is shared with the stock runtime just if it can be");
  utsname system{};
  uname(&system);
  std::string expected =
      absl::StrReplaceAll(pattern_, {{"%p", absl::StrCat(getpid())},
                                     {"%h", system.nodename},
                                     {"%t", setting_.root + "/temporary/"},
                                     {"%b", kBuildId},
                                     {"%c", ""},
                                     {"%m", signature + "_0"},
                                     {"%3m", absl::StrCat(signature, "_", getpid() % 3)}});
  if (!setting_.sandbox && chosen_folder_ != fs::current_path()) {
    expected = chosen_folder_ / expected;
  }
  RequireSame(name, expected, "the file's name follows the pattern");
  RequireSame(Call<const char*>("get_path_prefix"), name.substr(0, name.rfind('/') + 1),
              "the prefix is the name's folder");
  named_ = {name, fs::absolute(name), is_pool};
}

}  // namespace profvet::fuzz::runtime_calls
