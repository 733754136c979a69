profvet_library(base profvet_abseil nlohmann_json::nlohmann_json PkgConfig::DEFLATE PkgConfig::MD
  ${IBERTY_LIBRARY})
