# Copy this to .github/workflows/ in a repository that keeps its queues and jobs in manifests/.
# Set the repository variable ACCELSCHED_URL to the Git URL of accelsched, with @COMMIT at its end.
name: Review queues and jobs

on:
  pull_request:
    paths: ["manifests/**"]

permissions:
  contents: read
  pull-requests: write

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # The merge commit, and the base as its first parent.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install accelsched
        env:
          URL: ${{ vars.ACCELSCHED_URL }}
        run: pip install "accelsched[cli] @ git+$URL"

      - name: Lint
        id: lint
        run: accelsched lint manifests -o github

      - name: Compare with the base
        if: ${{ !cancelled() && steps.lint.outcome != 'skipped' }}
        run: |
          git worktree add --quiet --detach "$RUNNER_TEMP/base" HEAD^1
          test -d "$RUNNER_TEMP/base/manifests" || exit 0 # The first pull request has nothing to compare with.
          status=0
          accelsched compare -f "$RUNNER_TEMP/base/manifests" --to manifests -o markdown \
            > "$RUNNER_TEMP/review.md" || status=$?
          cat "$RUNNER_TEMP/review.md" >> "$GITHUB_STEP_SUMMARY"
          test "$status" = 0 || test "$status" = 3 # 3 means that the files do not settle some answer.

      - name: Comment
        # A pull request from a fork has no right to comment. It still gets the summary.
        if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          if [ -s "$RUNNER_TEMP/review.md" ]; then
            gh pr comment "$NUMBER" --edit-last --create-if-none --body-file "$RUNNER_TEMP/review.md"
          fi
