# The public library. Its users see include/profvet/profvet.h, and none of what it links.
add_library(profvet_api STATIC api.cc)
add_library(profvet::library ALIAS profvet_api)
set_target_properties(profvet_api PROPERTIES EXPORT_NAME library)
target_compile_features(profvet_api INTERFACE cxx_std_17)
target_include_directories(profvet_api PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:include>)
target_link_libraries(profvet_api PRIVATE profvet_ops)
