# The notices of the libraries whose code is copied into what is installed. They come from the
# packages that were built against, so they fit the versions. docs/third-party.md lists them.

function(profvet_notice name file)
  if(EXISTS ${file})
    file(REAL_PATH ${file} file)
    install(FILES ${file} RENAME ${name} DESTINATION share/doc/profvet/third-party)
  elseif(PROJECT_IS_TOP_LEVEL)
    message(WARNING "There is no ${file}. Add the notice of ${name} to any package that you ship.")
  endif()
endfunction()

profvet_notice(abseil /usr/share/doc/libabsl-dev/copyright)
profvet_notice(libiberty /usr/share/doc/libiberty-dev/copyright)
profvet_notice(libstdc++ /usr/share/doc/libstdc++6/copyright)
profvet_notice(nlohmann-json /usr/share/doc/nlohmann-json3-dev/copyright)

# The licences that those notices refer to.
foreach(licence Apache-2.0 GPL-2 GPL-3 LGPL-2.1)
  profvet_notice(${licence} /usr/share/common-licenses/${licence})
endforeach()
