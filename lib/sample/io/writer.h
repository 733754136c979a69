// Writing sample profiles.

#ifndef PROFVET_SAMPLE_IO_WRITER_H_
#define PROFVET_SAMPLE_IO_WRITER_H_

#include <string>

#include "base/status.h"
#include "sample/io/profile.h"
#include "sample/io/summary.h"

namespace profvet::sample {

struct WriteOptions {
  Encoding encoding = Encoding::kExtBinary;
  // Extbinary: a table of GUIDs, which is also written if some name is unknown. Text with contexts:
  // hex GUIDs. Either way the bytes are the same whichever names the profile knows.
  bool md5 = false;
  // The rest are for extbinary.
  bool compress = false;
  bool split_layout = false;
  bool vtables = false;  // Off by default, since releases before LLVM 22 cannot read them.
  unsigned threads = 1;
};

// What the encoding has no place for, and GUIDs that no compiler will match, are warned of.
Result<std::string> Write(const Profile& profile, const WriteOptions& options, Findings& warnings);

// Drops the coldest records until the file has at most `size_limit` bytes.
Result<std::string> WriteWithin(uint64_t size_limit, Profile profile, const WriteOptions& options,
                                Findings& warnings);

// The encoders behind Write.
class OutputOrder;
// What it takes a walk over the whole profile to learn.
struct Overview {
  bool vtables = false;
  bool attributes = false;
  bool metadata = false;  // A checksum or attributes, outside inlinees.
  bool inlinee_metadata = false;
  Summary summary;  // Not for text.
};
Result<std::string> EncodeText(const Profile& profile, const Names& names, const OutputOrder& order,
                               Radix radix);
std::string EncodeBinary(const Profile& profile, const Names& names, const OutputOrder& order,
                         const Overview& overview, const WriteOptions& options);

}  // namespace profvet::sample

#endif  // PROFVET_SAMPLE_IO_WRITER_H_
