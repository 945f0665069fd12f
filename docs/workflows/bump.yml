# Moves the pin each night, as far as it verifies, and opens a pull request. If a commit breaks it, the run fails and
# names that commit, and the pull request moves the pin to its parent.
# Set RECIPE, and replace OWNER/patchkit@main with where patchkit is hosted.
# In the repository's Settings > Actions > General, turn on "Allow GitHub Actions to create and approve pull requests".
name: bump
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  actions: write
  contents: write
  pull-requests: write
env:
  RECIPE: recipes/fork-rocm.yaml
  BRANCH: patchkit-bump
jobs:
  bump:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: OWNER/patchkit@main
        with:
          cache-name: bump
          arguments: |
            bump
            ${{ env.RECIPE }}
            --fix
            --verify
            --bisect
            --install-toolchain
            --summary=${{ runner.temp }}/summary.md
      - name: Open or update the pull request
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          [ -n "$(git status --porcelain)" ] || exit 0
          git switch -c "$BRANCH"
          git add --all
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit -m 'Move the upstream pin'
          git push --force origin "$BRANCH"
          if [ -n "$(gh pr list --head "$BRANCH" --json number --jq '.[].number')" ]; then
            gh pr edit "$BRANCH" --body-file "$RUNNER_TEMP/summary.md"
          else
            gh pr create --title 'Move the upstream pin' --body-file "$RUNNER_TEMP/summary.md"
          fi
          # A pull request opened with the workflow's own token starts no other workflow.
          gh workflow run build.yml --ref "$BRANCH"
