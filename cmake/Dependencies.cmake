# The libraries that profvet is built with. The least releases are Debian 12's, since no older one
# has been tried.

set(remedy "Run scripts/setup. If this system has nothing better, use a release archive, which \
needs no library: see docs/install.md.")

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)

# Sets PkgConfig::<name> and pkg-config's variables, or stops and says what is missing or too old.
macro(profvet_find_modules name least)
  foreach(module ${ARGN})
    execute_process(COMMAND ${PKG_CONFIG_EXECUTABLE} --modversion ${module}
      OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    if(found AND found VERSION_LESS ${least})
      message(FATAL_ERROR "${module} ${found} is too old: profvet needs ${least}. ${remedy}")
    endif()
  endforeach()
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${ARGN})
  if(NOT ${name}_FOUND)
    message(FATAL_ERROR "pkg-config does not find the development files of ${ARGN}. ${remedy}")
  endif()
endmacro()

# Appends the path of lib<library>.a to `list`. The other arguments are folders to look in first.
function(profvet_find_archive list library purpose)
  find_library(archive NAMES lib${library}.a HINTS ${ARGN} NO_CACHE)
  if(NOT archive)
    message(FATAL_ERROR "This system has ${library} only as a shared library, or not at all, and "
      "${purpose} needs lib${library}.a. ${remedy}")
  endif()
  set(${list} ${${list}} ${archive} PARENT_SCOPE)
endfunction()

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "profvet runs only on Linux, where it also reads other systems' profiles.")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
  message(FATAL_ERROR "g++ ${CMAKE_CXX_COMPILER_VERSION} is too old: profvet needs 12. ${remedy}")
endif()

find_package(nlohmann_json 3.11 REQUIRED)
profvet_find_modules(DEFLATE 1.14 libdeflate)
profvet_find_modules(Z 1.2 zlib)
profvet_find_modules(MD 1.0 libmd)
profvet_find_modules(ELF 0.188 libelf libdw libzstd)
find_library(IBERTY_LIBRARY iberty REQUIRED)

# Only its headers: lib/program/zydis.cc loads the library when there is x86 code to decode.
find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h REQUIRED)
file(STRINGS ${ZYDIS_INCLUDE_DIR}/Zydis/Zydis.h definition REGEX "define ZYDIS_VERSION .*0x")
string(REGEX REPLACE ".*0x000(.)000(.).*" "\\1.\\2" ZYDIS_RELEASE "${definition}")
if(ZYDIS_RELEASE VERSION_LESS 4)
  message(FATAL_ERROR "Zydis ${ZYDIS_RELEASE} is too old: profvet needs 4.0. ${remedy}")
endif()

# Abseil's many shared objects would add about 4 ms to every start, so link its archives.
profvet_find_modules(ABSEIL 20220623 absl_flat_hash_map absl_flat_hash_set absl_btree absl_strings
  absl_str_format absl_span absl_function_ref absl_cleanup)
list(FILTER ABSEIL_STATIC_LIBRARIES INCLUDE REGEX "^absl_")
set(abseil_archives)
foreach(library IN LISTS ABSEIL_STATIC_LIBRARIES)
  profvet_find_archive(abseil_archives ${library} profvet ${ABSEIL_LIBRARY_DIRS})
endforeach()
# By name, since an installed profvet::library is linked on another machine.
list(TRANSFORM abseil_archives REPLACE ".*/" "-l:")
list(JOIN abseil_archives "," abseil_archives)
add_library(profvet_abseil INTERFACE)
if(CMAKE_SYSROOT)
  # Its folders mean nothing on the machine where this is installed.
  list(TRANSFORM ABSEIL_INCLUDE_DIRS REPLACE "(.+)" "$<BUILD_INTERFACE:\\1>")
  list(TRANSFORM ABSEIL_LIBRARY_DIRS REPLACE "(.+)" "$<BUILD_INTERFACE:\\1>")
endif()
target_include_directories(profvet_abseil SYSTEM INTERFACE ${ABSEIL_INCLUDE_DIRS})
target_link_directories(profvet_abseil INTERFACE ${ABSEIL_LIBRARY_DIRS})
# A target with this property gets the shared objects after all: see lib/api/CMakeLists.txt.
set(shared "$<BOOL:$<TARGET_PROPERTY:PROFVET_SHARED_ABSEIL>>")
target_link_libraries(profvet_abseil INTERFACE "$<BUILD_INTERFACE:$<${shared}:${ABSEIL_LIBRARIES}>>"
  "$<$<NOT:${shared}>:-Wl,--start-group,${abseil_archives},--end-group>")
