# find_package(profvet) gives profvet::profvet, the program, and profvet::library.
# The library is static, so this finds what it links too.

# The shared library, profvet::c, needs none of that: `COMPONENTS c` asks for it alone.
include(${CMAKE_CURRENT_LIST_DIR}/profvet-c-targets.cmake OPTIONAL)
if(TARGET profvet::c AND profvet_FIND_COMPONENTS STREQUAL "c")
  return()
endif()

# It also gives profvet::runtime and profvet::fdr. With COMPONENTS runtimes it gives only those,
# which need no other package.
include(${CMAKE_CURRENT_LIST_DIR}/profvet-runtime-targets.cmake)
if(profvet_FIND_COMPONENTS STREQUAL "runtimes")
  if(NOT TARGET profvet::runtime)
    set(profvet_FOUND FALSE)
    set(profvet_NOT_FOUND_MESSAGE "profvet has no runtime for this project's compiler and target.")
  endif()
  return()
endif()

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(PkgConfig)
find_dependency(nlohmann_json)
pkg_check_modules(Z QUIET IMPORTED_TARGET zlib)
pkg_check_modules(DEFLATE QUIET IMPORTED_TARGET libdeflate)
pkg_check_modules(MD QUIET IMPORTED_TARGET libmd)
pkg_check_modules(ELF QUIET IMPORTED_TARGET libelf libdw libzstd)
if(NOT Z_FOUND OR NOT DEFLATE_FOUND OR NOT MD_FOUND OR NOT ELF_FOUND)
  set(profvet_FOUND FALSE)
  set(profvet_NOT_FOUND_MESSAGE
    "profvet needs the development files of zlib, libdeflate, libmd, libelf, libdw and libzstd.")
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/profvet-targets.cmake)
