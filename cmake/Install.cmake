# What `cmake --install` and the packages carry. The folders are fixed, because the program finds
# lib/profvet from its own path. The runtimes and the FDR logger install themselves.

include(CMakePackageConfigHelpers)

add_executable(profvet::profvet ALIAS profvet)
install(TARGETS profvet EXPORT profvet DESTINATION bin)
include(cmake/Static.cmake)

# Under LLVM's name, in a folder that is on nobody's PATH until they put it there.
set(stand_in ${PROJECT_BINARY_DIR}/libexec/profvet)
file(MAKE_DIRECTORY ${stand_in})
foreach(tool llvm-cov llvm-profdata llvm-profgen)
  file(CREATE_LINK ../../bin/profvet ${stand_in}/${tool} SYMBOLIC)
endforeach()
install(DIRECTORY ${stand_in} DESTINATION libexec)

# A static library brings along every library of ours that it links.
set(libraries profvet_api)
set(index 0)
while(NOT index EQUAL count)
  list(GET libraries ${index} library)
  get_target_property(linked ${library} LINK_LIBRARIES)
  list(FILTER linked INCLUDE REGEX "^profvet_")
  list(APPEND libraries ${linked})
  list(REMOVE_DUPLICATES libraries)
  list(LENGTH libraries count)
  math(EXPR index "${index} + 1")
endwhile()
install(TARGETS ${libraries} EXPORT profvet DESTINATION lib/profvet)
install(FILES include/profvet/profvet.h include/profvet/c.h DESTINATION include/profvet)
if(TARGET profvet_shared)
  install(TARGETS profvet_shared EXPORT profvet-c DESTINATION lib)
  install(EXPORT profvet-c NAMESPACE profvet:: FILE profvet-c-targets.cmake
    DESTINATION lib/cmake/profvet)
  configure_file(cmake/profvet.pc.in profvet.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/profvet.pc DESTINATION lib/pkgconfig)
endif()
install(EXPORT profvet NAMESPACE profvet:: FILE profvet-targets.cmake DESTINATION lib/cmake/profvet)
write_basic_package_version_file(profvet-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/profvet-config.cmake ${PROJECT_BINARY_DIR}/profvet-config-version.cmake
  DESTINATION lib/cmake/profvet)

# Making these two runs the program.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(OUTPUT profvet.1 profvet.bash DEPENDS profvet
    COMMAND profvet generate man -o profvet.1
    COMMAND profvet generate bash -o profvet.bash)
  add_custom_target(profvet_manual ALL DEPENDS profvet.1 profvet.bash)
  install(FILES ${PROJECT_BINARY_DIR}/profvet.1 DESTINATION share/man/man1)
  install(FILES ${PROJECT_BINARY_DIR}/profvet.bash RENAME profvet
    DESTINATION share/bash-completion/completions)
endif()

# All that is installed, without the tests.
add_custom_target(profvet_installed)
foreach(target profvet profvet_api profvet_fdr profvet_manual profvet_rt profvet_shared)
  if(TARGET ${target})
    add_dependencies(profvet_installed ${target})
  endif()
endforeach()

include(cmake/Notices.cmake)
install(FILES CONTRIBUTING.md LICENSE README.md DESTINATION share/doc/profvet)
install(DIRECTORY docs DESTINATION share/doc/profvet)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The profvet maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "Merges, checks and salvages instrumentation profiles, sample \
profiles\nand XRay logs, and finds the process that is to blame for a wrong count.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # This also has ldconfig run when the package is installed.
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  # The program loads Zydis only when it needs it, so the search above does not find it.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libzydis${ZYDIS_RELEASE})
  # Only programs that link profvet::library need these.
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "pkg-config, libabsl-dev, libdeflate-dev, libmd-dev, \
libiberty-dev, nlohmann-json3-dev, libelf-dev, libdw-dev, libzstd-dev, zlib1g-dev")
  include(CPack)
endif()
