name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  package:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    steps:
      # The upgrade matters: Debian keeps the source of only the current version of a library.
      - name: Install what the checkout needs
        run: |
          apt-get update && apt-get upgrade -y
          apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - name: Build the release
        shell: bash
        run: |
          git config --global --add safe.directory "$PWD"
          source scripts/common.sh
          [[ $GITHUB_REF_NAME == "v$(project_version)" ]] || die "the tag is not CMakeLists.txt's version"
          scripts/package
      - name: Try what was built
        run: PROFVET_PACKAGES=build/packages scripts/test-install deb archive aarch64
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: build/packages

  publish:
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - name: Publish
        run: |
          sha256sum --check SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
