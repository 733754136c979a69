// A module: one instrumented program or shared library, as its file describes it. An object file
// can stand for a part of one.

#ifndef PROFVET_PROGRAM_MODULE_H_
#define PROFVET_PROGRAM_MODULE_H_

#include <optional>
#include <string>
#include <vector>

#include "format/raw_record.h"
#include "program/object_file.h"

namespace profvet::program {

// What one function's record says, with its pointers resolved to addresses.
struct FunctionRecord {
  uint64_t name_ref = 0;
  uint64_t hash = 0;
  uint64_t counters_address = 0;
  uint64_t bitmap_address = 0;
  uint32_t num_counters = 0;  // With a temporal profile's timestamp, which comes first.
  uint32_t num_bitmap_bytes = 0;
  format::SiteCounts num_sites{};
};

// A plain value: it keeps no file open, and threads may share it.
struct Module {
  // Nothing if the file is not instrumented.
  static Result<std::optional<Module>> Read(const ObjectFile& file);

  uint32_t raw_version() const { return static_cast<uint32_t>(version_word); }
  uint64_t flags() const { return version_word & format::kKnownFlags; }

  // The records, in the order of their section. Nothing unless each of them makes sense under
  // `version_word`.
  std::optional<std::vector<FunctionRecord>> Functions() const;

  std::string path;       // For people. A member of an archive is "lib.a(x.o)".
  std::string container;  // The file to open, and its place among the objects there.
  size_t member = 0;
  // A compiler's output holds only some of a program's functions, and their addresses mean nothing.
  bool linked = true;
  std::string build_id;  // Raw bytes; empty if there is none.
  std::endian order = std::endian::little;
  uint32_t pointer_size = 8;

  // The version and flags with which its raw profiles begin. Stripping removes the symbol that
  // states them. They are then worked out from the sections, and are 0 if no version fits.
  uint64_t version_word = 0;
  bool version_is_stated = false;

  // Where the profile sections are. One that is absent is all zeros.
  AddressRange counters, bitmaps, records, names, value_nodes;
  // What the constant ones hold. A module that was built for correlation has no records or names.
  std::string record_bytes, name_bytes, vtable_bytes, vtable_name_bytes;
};

// Decodes a section of `module`'s records without judging them, and takes their pointers for
// addresses. That is what they are in the section that -profile-correlate=binary leaves.
std::vector<FunctionRecord> DecodeRecords(const Module& module, Bytes section,
                                          uint32_t raw_version);

}  // namespace profvet::program

#endif  // PROFVET_PROGRAM_MODULE_H_
