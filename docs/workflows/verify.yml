# For a fork's own repository: runs a pull request's kernels on simulated AMD cards. It needs no container and no card.
# Replace OWNER/patchkit@main with where patchkit is hosted.
name: hip-verify
on: pull_request
permissions:
  contents: read
jobs:
  verify:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        target: [gfx1030, gfx1100, gfx1151, gfx1201, gfx942]
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/patchkit@main
        with:
          cache-name: verify-${{ matrix.target }}
          arguments: |
            verify
            .
            --gpu-targets=${{ matrix.target }}
            --install-toolchain
