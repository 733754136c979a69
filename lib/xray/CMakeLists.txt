profvet_library(xray profvet_os)
