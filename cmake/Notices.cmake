# The notices of the libraries whose code is copied into what is installed. They come from the
# packages that were built against, so they fit the versions. docs/third-party.md lists them.

function(profvet_notice name path)
  set(file ${CMAKE_SYSROOT}/usr/share/${path})
  # The texts of licences are the same for every processor, and a sysroot has none.
  if(path MATCHES "^common-licenses/")
    set(file /usr/share/${path})
  endif()
  if(EXISTS ${file})
    file(REAL_PATH ${file} file)
  elseif(NOT ARGN)
    if(PROJECT_IS_TOP_LEVEL)
      message(WARNING "There is no ${file}. Add the notice of ${name} to any package that you ship.")
    endif()
    return()
  endif()
  install(FILES ${file} RENAME ${name} DESTINATION share/doc/profvet/third-party ${ARGN})
endfunction()

profvet_notice(abseil doc/libabsl-dev/copyright)
profvet_notice(libiberty doc/libiberty-dev/copyright)
profvet_notice(libstdc++ doc/libstdc++6/copyright)
profvet_notice(nlohmann-json doc/nlohmann-json3-dev/copyright)

# The licences that those notices refer to.
foreach(licence Apache-2.0 GPL-2 GPL-3 LGPL-2.1)
  profvet_notice(${licence} common-licenses/${licence})
endforeach()

# The static program is made to be shipped, so its install fails if one of these is missing.
if(TARGET profvet_static)
  set(static COMPONENT static EXCLUDE_FROM_ALL)
  profvet_notice(bzip2 doc/libbz2-dev/copyright ${static})
  profvet_notice(elfutils doc/libelf-dev/copyright ${static})
  profvet_notice(glibc doc/libc6-dev/copyright ${static})
  profvet_notice(libdeflate doc/libdeflate-dev/copyright ${static})
  profvet_notice(libmd doc/libmd-dev/copyright ${static})
  profvet_notice(mimalloc doc/libmimalloc-dev/copyright ${static})
  profvet_notice(xz doc/liblzma-dev/copyright ${static})
  profvet_notice(zlib doc/zlib1g-dev/copyright ${static})
  profvet_notice(zstd doc/libzstd-dev/copyright ${static})
  profvet_notice(zycore doc/libzycore-dev/copyright ${static})
  profvet_notice(zydis doc/libzydis-dev/copyright ${static})
  profvet_notice(LGPL-3 common-licenses/LGPL-3 ${static})
endif()
