# Turns a copy of seed/ into a repository with two commits, two branches, an edit and an untracked file.
set -eu
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_DATE=2026-01-05T09:00:00Z GIT_COMMITTER_DATE=2026-01-05T09:00:00Z
# Set inside a git hook, these would point the commands below at the caller's own repository.
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE

git init --quiet --initial-branch main
git config user.name Example
git config user.email example@example.com
git config commit.gpgsign false
git add README.md && git commit --quiet --message "Describe the planner"
git branch draft
git add crops.csv && git commit --quiet --message "List the first crops"
echo "kale,June" >>crops.csv
