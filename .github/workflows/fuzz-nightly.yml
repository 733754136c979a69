name: Nightly fuzzing

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    container: debian:12
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
    steps:
      - name: Install what the checkout needs
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - name: Build the fuzz programs
        run: |
          scripts/setup build fuzz
          cmake --preset asan -DPROFVET_FUZZ_ORACLE=ON
          cmake --build build/asan --target profvet-fuzz profvet-libfuzzer profvet-afl
          cmake --preset coverage -DPROFVET_FUZZ_ORACLE=ON
          cmake --build build/coverage --target profvet-fuzz profvet
          # An artifact keeps no file modes; an archive does.
          tar -cf programs.tar build/asan/fuzz/bin build/coverage/fuzz/bin build/coverage/bin
      - uses: actions/upload-artifact@v4
        with:
          name: programs
          path: programs.tar
          retention-days: 1
      - id: list
        run: |
          matrix=$(scripts/fuzz --list | jq -cRn '[
            (inputs | {name: ., arguments: "--only targets \(.)"}),
            {name: "planted", arguments: "--only planted"},
            {name: "programs", arguments: "--only programs"}]')
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"

  fuzz:
    name: ${{ matrix.name }}
    needs: build
    runs-on: ubuntu-latest
    container:
      image: debian:12
      # Some targets and the generated programs make namespaces, and mount in them.
      options: --privileged
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.build.outputs.matrix) }}
    steps:
      - name: Install what the checkout needs
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      # Each planted bug needs a build of its own, and the programs need one without sanitizers.
      - uses: actions/download-artifact@v4
        if: startsWith(matrix.arguments, '--only targets')
        with:
          name: programs
      - name: Unpack the fuzz programs
        if: startsWith(matrix.arguments, '--only targets')
        run: tar -xf programs.tar && echo PROFVET_PREBUILT=1 >>"$GITHUB_ENV"
      - name: Restore the last night's corpus
        uses: actions/cache/restore@v4
        with:
          path: build/fuzz/*/corpus
          key: corpus-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: corpus-${{ matrix.name }}-
      - name: Fuzz
        run: |
          git config --global --add safe.directory "$PWD"
          scripts/setup build fuzz
          scripts/fuzz-nightly ${{ matrix.arguments }}
      - name: Keep the corpus, even after a failure
        if: ${{ !cancelled() && startsWith(matrix.arguments, '--only targets') }}
        uses: actions/cache/save@v4
        with:
          path: build/fuzz/*/corpus
          key: corpus-${{ matrix.name }}-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Show the summary
        if: ${{ !cancelled() }}
        run: cat build/nightly/summary.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.name }}
          path: build/nightly
