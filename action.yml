name: Set up profvet
description: Installs profvet, which merges, checks and audits LLVM profiles and reports coverage.

inputs:
  version:
    description: >-
      A release of this repository, such as 0.1.0, or `source` to build the action's own code and
      cache the result. The default is the release that `uses` names, or else `source`.
  archive:
    description: The path or address of a release archive, in place of `version`.
  sha256:
    description: The archive's checksum. The default is its line in the SHA256SUMS beside it.
  stand-ins:
    description: Whether profvet also serves as llvm-profdata, llvm-cov and llvm-profgen.
    default: "false"

outputs:
  prefix:
    description: The folder that holds bin, lib and include.
    value: ${{ steps.install.outputs.prefix }}

runs:
  using: composite
  steps:
    - id: plan
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" plan'
      env:
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_ARCHIVE: ${{ inputs.archive }}
        INPUT_VERSION: ${{ inputs.version }}
    - id: cache
      if: steps.plan.outputs.cache-key
      uses: actions/cache/restore@v4
      with:
        key: ${{ steps.plan.outputs.cache-key }}
        path: ${{ steps.plan.outputs.cache-path }}
    - id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action" install'
      env:
        INPUT_ARCHIVE: ${{ steps.plan.outputs.archive }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_STAND_INS: ${{ inputs.stand-ins }}
    # Saved at once, so that a job whose tests fail need not build again.
    - if: steps.plan.outputs.cache-key && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        key: ${{ steps.plan.outputs.cache-key }}
        path: ${{ steps.plan.outputs.cache-path }}
