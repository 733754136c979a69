name: Nightly fuzzing

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  list:
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
      - id: list
        run: |
          matrix=$(scripts/fuzz --list | jq -cRn '[
            (inputs as $target | ("libfuzzer", "afl")
              | {name: "\($target)-\(.)", arguments: "--only targets --engine \(.) \($target)"}),
            {name: "planted", arguments: "--only planted"}]')
          echo "matrix=$matrix" >>"$GITHUB_OUTPUT"

  fuzz:
    name: ${{ matrix.name }}
    needs: list
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.list.outputs.matrix) }}
    steps:
      - name: Install what the checkout needs
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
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
        if: ${{ !cancelled() && matrix.name != 'planted' }}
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
