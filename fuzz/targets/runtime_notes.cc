// Property: from any note segment, the runtime takes the build IDs that a checked reader finds.
// Its own MD5 of those bytes, with which it finds functions by name, is the library's.

#include "base/cursor.h"
#include "base/md5.h"
#include "fuzz/harness/mutators.h"
#include "fuzz/harness/packed.h"
#include "fuzz/harness/target.h"
#include "runtime/core/name_hash.h"
#include "runtime/core/notes.h"

namespace profvet::fuzz::runtime_notes {
namespace {

constexpr Bytes kGnu("GNU\0", 4);

void AppendPadded(std::string& out, Bytes bytes, size_t unit) {
  out.append(bytes.data(), bytes.size());
  out.resize((out.size() + unit - 1) / unit * unit);
}

std::string PlainBuildIds(Bytes segment, size_t unit, size_t room) {
  std::string ids;
  for (Cursor cursor(segment, std::endian::native); cursor.ok();) {
    const auto align = [&] { cursor.Skip((unit - cursor.offset() % unit) % unit); };
    const uint32_t owner_size = cursor.U32();
    const uint32_t size = cursor.U32();
    const uint32_t type = cursor.U32();
    const Bytes owner = cursor.Take(owner_size);
    align();
    const Bytes content = cursor.Take(size);
    if (cursor.ok() && owner == kGnu && type == 3 && size != 0) {
      std::string entry = Packed(uint64_t{size});
      AppendPadded(entry, content, 8);
      if (ids.size() + entry.size() <= room) ids += entry;
    }
    align();
  }
  return ids;
}

void Check(Bytes input) {
  const std::vector<char> segment(input.begin(), input.end());
  Require(runtime::HashName(segment) == Md5Hash(input), "a name's hash is the library's");
  for (const uint64_t alignment : {1, 4, 8}) {
    for (const size_t room : {0, 40, 256}) {
      std::vector<char> out(room, 'x');
      const size_t size = runtime::CopyBuildIds(segment, alignment, out);
      RequireSame(Bytes(out.data(), size), PlainBuildIds(input, alignment == 8 ? 8 : 4, room),
                  "the build IDs are the plain reader's");
    }
  }
}

std::string GenerateNotes(Random& random) {
  const size_t unit = random.Pick({4, 8});
  std::string segment;
  for (uint64_t left = random.Between(1, 5); left > 0; --left) {
    const std::string owner = random.OneIn(3) ? random.String(random.Below(10)) : std::string(kGnu);
    const std::string content = random.String(random.Below(24));
    segment += Packed(static_cast<uint32_t>(owner.size()), static_cast<uint32_t>(content.size()),
                      random.Pick<uint32_t>({3, 3, 1, 5}));
    AppendPadded(segment, owner, unit);
    AppendPadded(segment, content, left == 1 && random.OneIn(2) ? 1 : unit);
  }
  return segment;
}

const Registration kTarget({
    .name = "runtime_notes",
    .covers = "lib/runtime/core/(notes|name_hash)",
    .run = Check,
    .generate = GenerateNotes,
    .mutate = MutateFields,
    .dictionary = {std::string(kGnu)},
    .largest_input = 512,
});

}  // namespace
}  // namespace profvet::fuzz::runtime_notes
