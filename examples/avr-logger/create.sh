#!/bin/sh
# Makes the logger's git repository in a new folder: release 1.0, then each patch in history/ as a commit.
set -eu
[ $# = 1 ] || { echo "Usage: create.sh NEW_FOLDER" >&2; exit 2; }
here=$(cd "$(dirname "$0")" && pwd)
mkdir "$1"
cp -R "$here/project/." "$1"
cd "$1"

# Whatever identity, signing and hooks you have set up, or have not.
own_git() {
  git -c user.name="ampdiff example" -c user.email=example@example.invalid \
    -c commit.gpgSign=false -c tag.gpgSign=false -c core.hooksPath=/dev/null "$@"
}

own_git init --quiet --initial-branch=main
own_git add .
own_git commit --quiet --message "Release 1.0"
own_git tag v1.0
for patch in "$here"/history/*.patch; do
  own_git apply "$patch"
  own_git commit --quiet --all --message "$(head -n 1 "$patch")"
  tag=$(sed -n 's/^Tag: //p' "$patch")
  [ -z "$tag" ] || own_git tag "$tag"
done
own_git log --oneline --decorate
