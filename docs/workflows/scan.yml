# For a fork's own repository: fails a pull request that breaks the HIP build. It needs no ROCm and no AMD card.
# Replace OWNER/patchkit@main with where patchkit is hosted.
name: hip-scan
on: pull_request
permissions:
  contents: read
jobs:
  scan:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        rocm: ["6.4", "7.2"]
    steps:
      # The checkout is the pull request merged into its base, so the first parent is that base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: OWNER/patchkit@main
        with:
          arguments: |
            scan
            .
            --since=HEAD^1
            --rocm=${{ matrix.rocm }}
            --gpu-targets=gfx90a,gfx1030,gfx1100,gfx1151,gfx1201
