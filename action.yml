name: patchkit
description: Runs one patchkit command, with its caches kept between runs.
inputs:
  arguments:
    description: The command line, one argument on each line. No shell reads it.
    required: true
  cache-name:
    description: Names a cache that is kept, such as a job's id. Without it, nothing is kept.
    default: ""
  cache-key:
    description: A job's cache_key. A new key starts from the last cache of the same name.
    default: ""
outputs:
  matrix:
    description: What the `matrix` command printed.
    value: ${{ steps.run.outputs.matrix }}
runs:
  using: composite
  steps:
    - id: restore
      if: inputs.cache-name != ''
      uses: actions/cache/restore@v4
      with:
        path: |
          ~/.cache/patchkit/ccache
          ~/.cache/patchkit/preflight
          ~/.cache/patchkit/simulator
        key: patchkit-${{ inputs.cache-name }}--${{ inputs.cache-key }}
        restore-keys: |
          patchkit-${{ inputs.cache-name }}--${{ inputs.cache-key }}-
          patchkit-${{ inputs.cache-name }}--
          patchkit-
    - id: run
      shell: bash
      env:
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        mapfile -t arguments < <(printf '%s' "$ARGUMENTS" | grep -v '^$')
        installs='^ toolchain install | --install-toolchain '
        if [[ " ${arguments[*]} " =~ $installs && "${RUNNER_ENVIRONMENT:-}" == github-hosted ]]; then
          # Ubuntu keeps user namespaces from bubblewrap. In a container there is no sudo, and no need.
          sudo sysctl -q kernel.apparmor_restrict_unprivileged_userns=0 || true
        fi
        if [ "${arguments[0]}" = matrix ]; then
          jobs=$("$GITHUB_ACTION_PATH/scripts/start" "${arguments[@]}")
          echo "matrix=$jobs" >> "$GITHUB_OUTPUT"
        else
          "$GITHUB_ACTION_PATH/scripts/start" "${arguments[@]}"
        fi
    # GitHub never overwrites a cache, so the key names the contents: a new compiler or a half-done build changes them.
    - id: contents
      if: always() && inputs.cache-name != ''
      shell: bash
      run: |
        mkdir -p ~/.cache/patchkit/{ccache,preflight,simulator}
        cd ~/.cache/patchkit
        digest=$(find ccache preflight simulator -name tmp -prune -o -type f ! -name stats -print | sort | sha256sum)
        echo "digest=${digest:0:16}" >> "$GITHUB_OUTPUT"
    - if: >-
        always() && steps.contents.outputs.digest != '' &&
        steps.restore.outputs.cache-matched-key !=
        format('patchkit-{0}--{1}-{2}', inputs.cache-name, inputs.cache-key, steps.contents.outputs.digest)
      uses: actions/cache/save@v4
      with:
        path: |
          ~/.cache/patchkit/ccache
          ~/.cache/patchkit/preflight
          ~/.cache/patchkit/simulator
        key: patchkit-${{ inputs.cache-name }}--${{ inputs.cache-key }}-${{ steps.contents.outputs.digest }}
