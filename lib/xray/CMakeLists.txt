profvet_library(xray profvet_base)
