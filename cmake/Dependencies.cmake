find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)
pkg_check_modules(MD REQUIRED IMPORTED_TARGET libmd)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf libdw libzstd)
find_library(IBERTY_LIBRARY iberty REQUIRED)
# Only its headers: lib/program/instruction.cc loads the library when it has x86 code to decode.
find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h REQUIRED)

# Abseil's many shared objects would add about 4 ms to every start, so link its archives.
pkg_check_modules(ABSEIL REQUIRED absl_flat_hash_map absl_flat_hash_set absl_btree absl_strings
  absl_str_format absl_span absl_function_ref absl_cleanup)
list(FILTER ABSEIL_STATIC_LIBRARIES INCLUDE REGEX "^absl_")
list(TRANSFORM ABSEIL_STATIC_LIBRARIES REPLACE "(.+)" "-l:lib\\1.a")
add_library(profvet_abseil INTERFACE)
target_include_directories(profvet_abseil SYSTEM INTERFACE ${ABSEIL_INCLUDE_DIRS})
target_link_directories(profvet_abseil INTERFACE ${ABSEIL_LIBRARY_DIRS})
list(JOIN ABSEIL_STATIC_LIBRARIES "," abseil_archives)
target_link_libraries(profvet_abseil INTERFACE "-Wl,--start-group,${abseil_archives},--end-group")
