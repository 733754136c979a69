# Compiles the files into `library` as profvet_fuzz_<NAME>, which EmbeddedFiles reads, so that a
# fuzzer stays one file.
function(profvet_fuzz_embed library NAME)
  list(JOIN ARGN "\\\",\\\"" FILES)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${NAME}.c)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.c.in ${source} @ONLY)
  target_sources(${library} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES
    OBJECT_DEPENDS "${ARGN}" SKIP_UNITY_BUILD_INCLUSION ON)
  # A compiler cache would miss changes to the files.
  set_target_properties(${library} PROPERTIES C_COMPILER_LAUNCHER "")
endfunction()
