# A toolchain file: builds for aarch64 Linux with clang and lld, against the libraries that
# scripts/aarch64-sysroot has unpacked.
#
#   cmake -B build/aarch64 --toolchain cmake/aarch64.cmake -DPROFVET_DEVELOPER_TARGETS=OFF

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
get_filename_component(CMAKE_SYSROOT ${CMAKE_CURRENT_LIST_DIR}/../build/aarch64-sysroot/root ABSOLUTE)
if(NOT EXISTS ${CMAKE_SYSROOT}/usr/include/stdio.h)
  message(FATAL_ERROR "There is no sysroot in ${CMAKE_SYSROOT}. Run scripts/aarch64-sysroot first.")
endif()

# The newest clang that has an lld of its own release.
foreach(suffix -22 -21 -20 -19 -18 -17 -16 "")
  find_program(profvet_clang${suffix} clang${suffix} NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
  find_program(profvet_lld${suffix} ld.lld${suffix} NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
  if(profvet_clang${suffix} AND profvet_lld${suffix})
    set(CMAKE_C_COMPILER clang${suffix})
    set(CMAKE_CXX_COMPILER clang++${suffix})
    break()
  endif()
endforeach()
if(NOT CMAKE_C_COMPILER)
  message(FATAL_ERROR "Building for aarch64 needs clang and lld. Run scripts/setup aarch64 first.")
endif()
set(CMAKE_C_COMPILER_TARGET aarch64-linux-gnu)
set(CMAKE_CXX_COMPILER_TARGET aarch64-linux-gnu)
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT -fuse-ld=lld)
endforeach()
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${CMAKE_SYSROOT})

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR}
  ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)
unset(ENV{PKG_CONFIG_PATH})
