// Tries buffers, queries, limits, pipes, locks and objects of another version.

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "fuzz/loaded/run.h"
#include "instr/io/read.h"

namespace profvet::fuzz::runtime_calls {

std::string Run::WholeBuffer() {
  std::string bytes(Call("write_profile", nullptr, uint64_t{0}), 'x');
  Require(Call("write_profile", bytes.data(), bytes.size()) == bytes.size(), "a size holds");
  return bytes;
}

void Run::CheckBuffers() {
  std::string bytes = WholeBuffer();
  RequireSame(absl::StrJoin(Parse(bytes).cells, " "), absl::StrJoin(live_, " "),
              "a buffer has all counts since the last reset");
  const instr::Profile profile = RequireOk(instr::ReadProfile(bytes), "a buffer is readable");
  Require(
      (profile.traces.empty() ? std::vector<uint64_t>() : profile.traces[0].name_refs) == trace_,
      "timestamps follow the first calls");
  Require(profile.binary_ids.size() == (layout().raw_version() >= 8 ? 1 : 0),
          "a buffer has the build ID");
  std::string plain(Call("get_size_for_buffer"), 'x');
  Require(Call<int>("write_buffer", plain.data()) == 0 && bytes.starts_with(plain),
          "a plain buffer lacks only the value data");
  const bool has_values = random_.OneIn(2), is_cut = random_.OneIn(4);
  if (!has_values) bytes = plain;
  if (is_cut) bytes.pop_back();
  const bool merges = !is_cut && !layout().temporal();
  Require(Call<int>("check_compatibility", bytes.data(), bytes.size()) == (is_cut ? 1 : 0) &&
              Call<int>("merge_from_buffer", bytes.data(), bytes.size()) == (merges ? 0 : 1),
          "just whole profiles are accepted");
  for (size_t cell = 0; merges && cell < (has_values ? kCells : kFirstValue); ++cell) {
    if (!IsFlag(cell)) unwritten_[cell] += std::exchange(live_[cell], 2 * live_[cell]);
  }
}

void Run::CheckSiteLimit() {
  const uint32_t limit = setting_.site_limit != 0 ? std::min(setting_.site_limit, 255U) : 24;
  const size_t function = setting_.places[kFirstValue].function;
  const uint32_t site = setting_.shape.functions[function].sites[0];  // The first for sizes.
  for (uint64_t size = 0; size <= limit; ++size) {
    Call("instrument_target", size, layout().record(function), site);
  }
  const instr::Profile profile = RequireOk(instr::ReadProfile(WholeBuffer()), "it is readable");
  Require(profile.records[function].sites[format::kMemopSize][0].size() == limit,
          "a site holds as many values as the environment says");
  Reset();
}

void Run::CheckQueries() {
  const runtime::Module& own = layout();
  const uint32_t raw = own.raw_version();
  std::vector<const char*> bounds;
  for (const std::string name : {"data", "counters", "bitmap", "names", "vtables", "vtabnames"}) {
    const auto* begin = Call<const char*>("begin_" + name);
    const auto* end = Call<const char*>("end_" + name);
    const runtime::Region section = module_.Object(name);
    Require(begin + section.size() == end && (section.empty() || begin == section.data()),
            "the runtime knows its sections");
    if (name != "bitmap" || raw >= 9) bounds.insert(bounds.end(), {begin, end});
  }
  bounds.resize(12);
  const auto of = [&](const char* query, runtime::View section) {
    return Call(query, section.data(), section.data() + section.size());
  };
  const auto with_bounds = [&](const char* query, auto... first) {
    const auto& b = bounds;
    return Call(query, first..., b[0], b[1], b[2], b[3], b[4], b[5], b[6], b[7], b[8], b[9], b[10],
                b[11]);
  };
  const std::pair<uint64_t, uint64_t> answers[] = {
      {Call("get_magic"), format::kRawMagic64},
      {Call("get_version"), setting_.shape.version},
      {Call<int>("is_continuous_mode_enabled"), !mapped_.empty()},
      {Call<int>("register_write_file_atexit"), 0},
      {Call<uint8_t>("get_num_padding_bytes", own.names.size()), -own.names.size() % 8},
      {Call("get_function_addr", own.record(2)), made_->AddressOf(format::kCallTarget, 2)},
      {Call<int>("write_binary_ids", nullptr), raw >= 8 ? 16 : 0},
      {Call("counter_entry_size"), own.counter_size()},
      {Call("iterate_data", own.record(2)), runtime::AddressOf(own.record(3))},
      {of("get_num_data", own.records), kFunctions},
      {of("get_data_size", own.records), raw >= 8 ? own.records.size() : kFunctions},
      {of("get_num_counters", own.counters), own.num_counters()},
      {of("get_counters_size", own.counters), own.counters.size()},
      {of("get_num_vtable", own.vtables), setting_.shape.vtables},
      {of("get_name_size", own.names), own.names.size()},
      {with_bounds("get_size_for_buffer_internal"), Call("get_size_for_buffer")}};
  for (const auto& [answer, truth] : answers) Require(answer == truth, "a query tells the truth");
  std::string bytes(Call("get_size_for_buffer"), 'x'), internal = bytes;
  Call("write_buffer", bytes.data());
  Require(static_cast<int>(with_bounds("write_buffer_internal", internal.data())) == 0 &&
              (raw >= 10 || internal == bytes),
          "the module's own ranges give its own buffer");

  // The sizes of the parts, and then a place for the padding after each.
  const size_t parts = raw >= 11 ? 7 : raw >= 10 ? 6 : raw >= 9 ? 4 : 3;
  uint64_t a[14] = {}, paddings[7];
  for (size_t part = 0; part < parts; ++part) {
    a[part] = paddings[part] = random_.Between(8, 99);
    a[parts + part] = runtime::AddressOf(&paddings[part]);
  }
  Require(Call<int>("get_padding_sizes_for_counters", a[0], a[1], a[2], a[3], a[4], a[5], a[6],
                    a[7], a[8], a[9], a[10], a[11], a[12], a[13]) == 0,
          "paddings are given");
  for (size_t part = 0; part < parts; ++part) {
    // Records need none, and LLVM 13 gives the number of its 8-byte counters.
    Require(paddings[part] == (part < (raw >= 8 ? 1 : 2) ? 0 : -a[part] % 8), "paddings align");
  }

  std::string record(own.fields.stride, '\0');
  Call("set_num_value_sites", record.data(), 1, 300);
  Require(own.NumSites(record.data(), 1) == 300 && own.NumSites(record.data()) == 300,
          "a record's number of sites can be set");
  if (!wants_mapping_) {
    Call("enable_continuous_mode");
    Require(Call<int>("is_continuous_mode_enabled") == (setting_.can_map ? 1 : 0),
            "continuous mode can be asked for");
  }
  if (!wants_mapping_ || setting_.can_map) Call("disable_continuous_mode");
  if (IsRegular(named_)) {
    const bool has_folder = fs::exists(fs::path(named_.path).parent_path());
    Require(Call<int>("orderfile_dump") == (has_folder ? 0 : -1) &&
                fs::remove(named_.path + ".order") == has_folder,
            "the order file lies beside the profile");
  }

  const unsigned mode = random_.Pick({0700, 0750, 0755});
  const std::string folder = absl::StrCat(setting_.root, "/", random_.U64(), "/below");
  Call("set_dir_mode", mode);
  Call("recursive_mkdir", (folder + "/file").c_str());
  Require(Call<unsigned>("get_dir_mode") == mode && !fs::exists(folder + "/file") &&
              fs::status(folder).permissions() == static_cast<fs::perms>(mode),
          "folders are made with the chosen mode");
}

void Run::CheckPipe() {
  const std::string path = setting_.root + "/pipe";
  mkfifo(path.c_str(), 0600);
  // After a write to a device, the runtime would not wait.
  Call("set_filename", (setting_.root + "/file").c_str());
  Call("write_file");
  Count(kFirstValue);
  Call("set_filename", path.c_str());
  std::string bytes;
  std::thread reader([&, delay = random_.Pick({0, 2000})] {
    usleep(delay);
    const Descriptor pipe(open(path.c_str(), O_RDONLY));
    char piece[512];
    for (ssize_t size; (size = read(pipe.get(), piece, sizeof piece)) > 0;)
      bytes.append(piece, size);
  });
  Require(module_.Call<int>("write_file") == 0, "a write waits for a pipe's reader");
  reader.join();
  unwritten_[0] = 0;
  Require(Parse(bytes).cells == unwritten_, "a pipe gets the new counts");
  Require(Call<int>("write_file") != 0, "no write waits for a reader that has left");
}

void Run::CheckLockedFile() {
  static struct {
    int file;
    bool was_honoured;
    int (*write)();
  } waiting;
  const std::string path = setting_.root + "/locked";
  waiting = {open(path.c_str(), O_RDWR | O_CREAT, 0600), false};
  if (!setting_.sandbox && random_.OneIn(2)) {
    waiting.write = reinterpret_cast<int (*)()>(module_.Object("write_file").data());
  }
  Call("set_filename", path.c_str());
  if (random_.OneIn(3)) Call("set_file_object", fopen(path.c_str(), "r+"), 1);
  const auto lock = [](short type) {
    struct flock whole = {.l_type = type};
    return fcntl(waiting.file, F_OFD_SETLK, &whole) == 0;
  };
  lock(F_WRLCK);
  signal(SIGALRM, [](int) {
    waiting.was_honoured = lseek(waiting.file, 0, SEEK_END) == 0;
    decltype(lock)()(F_UNLCK);
    if (waiting.write != nullptr) waiting.write();
  });
  watch_.trouble = [has_rung = false](LibcCall& /*call*/, const std::string& kind) mutable {
    if (kind != "wait" || std::exchange(has_rung, true)) return;
    raise(SIGALRM);
    Require(waiting.was_honoured, "signals get through while a write waits for a lock");
  };
  Require(module_.Call<int>("write_file") == 0 && waiting.was_honoured && lock(F_WRLCK),
          "a write waits for the file's lock, and gives it back");
  Require(Parse(RequireOk(ReadFile(path), "it is there")).cells == unwritten_,
          "a handler's write and the one that it interrupts store each count once");
}

void Run::CheckMismatch() {
  std::string bytes(1 << 16, 'x');
  Require(Call<int>("write_file") == -1 && Call<int>("dump") == -1 &&
              Call<int>("write_buffer", bytes.data()) == -1 &&
              Call<int>("set_file_object", nullptr, 0) == 1 &&
              Call<int>("check_compatibility", bytes.data(), bytes.size()) == 1 &&
              Call<int>("merge_from_buffer", bytes.data(), bytes.size()) == 1 &&
              Call("write_profile", bytes.data(), bytes.size()) == 0,
          "objects of another version are not written");
  module_.Unload([] {});
  Require(ReadDisk().empty() && messages_.Read().starts_with("profvet runtime: error: no profile"),
          "objects of another version leave an error and no file");
  _exit(0);
}

}  // namespace profvet::fuzz::runtime_calls
