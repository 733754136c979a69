# How every target of the project is compiled.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

add_compile_options(-Wall -Wextra $<$<BOOL:${PROFVET_WERROR}>:-Werror>
  # Designated initialisers leave out fields on purpose.
  -Wno-missing-field-initializers
  # libstdc++ 12's stable_sort calls a function that it deprecates, and clang 22 reports that.
  $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>
  # g++ 12 reports impossible overlaps inside std::string (GCC bug 105329).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
  # In a unity build, g++ takes each source file for a header.
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)

# Code that runs in the tools takes these options. The libraries that are linked into users'
# programs do not: they must stay free of sanitizer runtimes.
add_library(profvet_options INTERFACE)
target_include_directories(profvet_options INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/lib>)
if(PROFVET_SANITIZERS)
  target_compile_options(profvet_options INTERFACE -fsanitize=${PROFVET_SANITIZERS}
    -fno-sanitize-recover=all -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  target_link_options(profvet_options INTERFACE -fsanitize=${PROFVET_SANITIZERS})
  # Older releases count this check as part of `undefined`, and clang 22 does not. It opens a pipe, so
  # it fails sound code in the tests that run out of descriptors.
  target_compile_options(profvet_options INTERFACE -fno-sanitize=vptr)
endif()

# What the processor asks of the libraries that are linked into users' programs.
set(PROFVET_LINKED_IN_OPTIONS "")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  set(PROFVET_LINKED_IN_OPTIONS
    # Otherwise atomics are calls into a libgcc that the program's toolchain may lack.
    -mno-outline-atomics
    # One object without it would take branch protection away from the whole program.
    -mbranch-protection=standard)
endif()

# Adds each folder directly below `parent` that has a CMakeLists.txt.
function(profvet_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${parent}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()

# Builds the current folder and those below it as the static library profvet_<name>, which links the
# other arguments. The program and libprofvet.so share its objects. With every symbol hidden,
# position-independent code calls and inlines as directly as a program's own.
function(profvet_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(profvet_${name} STATIC ${sources})
  target_link_libraries(profvet_${name} PUBLIC profvet_options ${ARGN})
  set_target_properties(profvet_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden)
  set_property(GLOBAL APPEND PROPERTY PROFVET_LIBRARIES profvet_${name})
endfunction()
