# The default image has a CMake and an Abseil that are too old.
FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04
COPY . $SRC/profvet
WORKDIR $SRC/profvet
RUN apt-get update && sed 's/#.*//' scripts/packages/build | xargs apt-get install -y zip
COPY .clusterfuzzlite/build.sh $SRC/
