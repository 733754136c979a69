# The target profvet_static, which writes static/profvet: a second link of the program's objects,
# with no shared library. `cmake --install --component static` installs it as bin/profvet.

set(PROFVET_STATIC_SOURCES "" CACHE PATH
  "For the static program: the folder that scripts/static-sources prints")
if(NOT PROFVET_STATIC_SOURCES)
  return()
endif()
if(PROFVET_SANITIZERS)
  message(FATAL_ERROR "The sanitizers do not work in a static program.")
endif()
set(mimalloc ${PROFVET_STATIC_SOURCES}/mimalloc)
set(zydis ${PROFVET_STATIC_SOURCES}/zydis)
if(NOT EXISTS ${mimalloc}/src/static.c OR NOT EXISTS ${zydis}/src/Decoder.c)
  message(FATAL_ERROR "${PROFVET_STATIC_SOURCES} lacks the source of mimalloc or Zydis. "
    "Run scripts/static-sources, and set PROFVET_STATIC_SOURCES to what it prints.")
endif()

# These are compiled as Debian compiles their shared libraries, whatever the build type.
add_library(profvet_mimalloc OBJECT EXCLUDE_FROM_ALL ${mimalloc}/src/static.c)
target_include_directories(profvet_mimalloc PRIVATE ${mimalloc}/include)
target_compile_options(profvet_mimalloc PRIVATE -O2 -w -DNDEBUG -DMI_MALLOC_OVERRIDE
  -fno-builtin-malloc -ftls-model=initial-exec -Denviron=profvet_heap_settings)
add_library(profvet_zydis STATIC EXCLUDE_FROM_ALL ${zydis}/src/Decoder.c ${zydis}/src/DecoderData.c
  ${zydis}/src/Register.c ${zydis}/src/SharedData.c)
target_include_directories(profvet_zydis PRIVATE ${zydis}/include ${zydis}/src)
target_compile_options(profvet_zydis PRIVATE -O2 -w -DNDEBUG -DZYDIS_STATIC_BUILD
  -DZYCORE_STATIC_BUILD)

add_executable(profvet_static EXCLUDE_FROM_ALL $<TARGET_OBJECTS:profvet>
  debugtools/static/heap_settings.cc debugtools/static/zydis.cc)
set_target_properties(profvet_mimalloc profvet_zydis profvet_static PROPERTIES UNITY_BUILD OFF
  POSITION_INDEPENDENT_CODE ON)
set_target_properties(profvet_static PROPERTIES OUTPUT_NAME profvet PROFVET_IS_STATIC ON
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static)
target_include_directories(profvet_static SYSTEM PRIVATE ${ZYDIS_INCLUDE_DIR})
# glibc warns of the functions that would need a shared library after all, such as getpwuid.
target_link_options(profvet_static PRIVATE -static-pie LINKER:--fatal-warnings)
# The program's `new` comes first and replaces mimalloc's, as it does with the shared library.
target_link_options(profvet_static PRIVATE LINKER:--allow-multiple-definition)
get_target_property(linked profvet LINK_LIBRARIES)
list(REMOVE_ITEM linked ${MIMALLOC_LIBRARY})
target_link_libraries(profvet_static PRIVATE ${linked} profvet_mimalloc profvet_zydis)

# Each of these gives its archives to the static program, and its shared libraries to the rest.
foreach(package DEFLATE ELF MD Z)
  set(archives)
  foreach(library IN LISTS ${package}_STATIC_LIBRARIES)
    profvet_find_archive(archives ${library} "the static program" ${${package}_STATIC_LIBRARY_DIRS})
  endforeach()
  get_target_property(shared PkgConfig::${package} INTERFACE_LINK_LIBRARIES)
  set_target_properties(PkgConfig::${package} PROPERTIES INTERFACE_LINK_LIBRARIES
    "$<IF:$<BOOL:$<TARGET_PROPERTY:PROFVET_IS_STATIC>>,${archives},${shared}>")
endforeach()

install(TARGETS profvet_static DESTINATION bin COMPONENT static EXCLUDE_FROM_ALL)
