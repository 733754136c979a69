# The public libraries. Their users see include/profvet, and none of what they link.
set(public_headers $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)

add_library(profvet_api STATIC api.cc job.cc profile.cc run.cc)
add_library(profvet::library ALIAS profvet_api)
set_target_properties(profvet_api PROPERTIES EXPORT_NAME library POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden)
target_compile_features(profvet_api INTERFACE cxx_std_17)
target_compile_definitions(profvet_api PRIVATE PROFVET_VERSION="${PROJECT_VERSION}")
target_include_directories(profvet_api PUBLIC ${public_headers})
target_link_libraries(profvet_api PRIVATE profvet_ops)
set_property(GLOBAL APPEND PROPERTY PROFVET_LIBRARIES profvet_api)

# Objects that are built for sanitizers or fuzzers call into a runtime that only a program has.
if(NOT PROFVET_SHARED_LIBRARY OR PROFVET_SANITIZERS OR PROFVET_FUZZ MATCHES "ENGINES|COVERAGE")
  return()
endif()

add_library(profvet_shared SHARED abseil_shims.cc)
add_library(profvet::c ALIAS profvet_shared)
set_target_properties(profvet_shared PROPERTIES EXPORT_NAME c OUTPUT_NAME profvet
  VERSION ${PROJECT_VERSION} SOVERSION 0 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  CXX_VISIBILITY_PRESET hidden LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(profvet_shared INTERFACE ${public_headers})
target_link_libraries(profvet_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,profvet_api>
  profvet_abseil)
target_link_options(profvet_shared PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--wrap=stderr,--gc-sections,--as-needed,-z,defs)
if(ABSEIL_absl_strings_VERSION MATCHES "^20220623")
  # Abseil's archives reach libstdc++'s data as a program would, so that has to be inside too. It
  # also keeps the library apart from its host's C++ runtime and operator new.
  target_link_options(profvet_shared PRIVATE -static-libstdc++ LINKER:--exclude-libs=libstdc++.a)
else()
  # The shims fit only that release. Another's archives cannot go into a shared library.
  set_target_properties(profvet_shared PROPERTIES PROFVET_SHARED_ABSEIL ON)
endif()
