# Checks the patches and scans once, then builds each job of the recipe's matrix.
# Set RECIPE, and replace OWNER/patchkit@main with where patchkit is hosted.
name: build
on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
permissions:
  contents: read
env:
  RECIPE: recipes/fork-rocm.yaml
jobs:
  check:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.jobs.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
      - name: Check the patches, and scan
        uses: OWNER/patchkit@main
        with:
          arguments: |
            scan
            ${{ env.RECIPE }}
      - id: jobs
        uses: OWNER/patchkit@main
        with:
          arguments: |
            matrix
            ${{ env.RECIPE }}
  build:
    needs: check
    name: ${{ matrix.id }}
    runs-on: ubuntu-24.04
    container: ${{ matrix.container }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.check.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/patchkit@main
        with:
          cache-name: ${{ matrix.id }}
          cache-key: ${{ matrix.cache_key }}
          arguments: |
            apply
            --only=${{ matrix.id }}
            --until=package
            --install-toolchain
            --work-dir=work
            --junit=smoke.xml
            --
            ${{ matrix.recipe }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.id }}
          path: |
            work/dist/*.tar.gz
            work/build/*/build.log
            smoke.xml
