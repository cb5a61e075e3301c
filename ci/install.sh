#!/usr/bin/env bash
# Installs both programs outside the checkout, as users do, and runs them from an empty folder.
#
# Usage: ci/install.sh [git] [crates]     (default: both; each is a release build of the last commit)
#
#   git      `cargo install --git file://…`
#   crates   from the crates that `cargo package --workspace` builds
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
(($# > 0)) || set -- git crates

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Out of reach of the checkout's .cargo/config.toml. The installs share their dependencies' builds.
cd "$scratch"
export CARGO_TARGET_DIR=$scratch/target
git clone --quiet "$checkout" repository

from_git() {
    local commit
    commit=$(git -C repository rev-parse HEAD)
    cargo install --locked --root git --git "file://$scratch/repository" --rev "$commit" \
        pinfall pinfall-gateway
}

from_crates() {
    cargo package --locked --package 'pinfall*' --no-verify --manifest-path repository/Cargo.toml
    local crate name seam patch=()
    for crate in target/package/*.crate; do
        name=$(basename "${crate%-[0-9]*}")
        mkdir "$name"
        tar -xzf "$crate" -C "$name" --strip-components 1
        test -s "$name/LICENSE-MIT" -a -s "$name/LICENSE-APACHE" -a -s "$name/README.md"
        [[ $name == pinfall ]] || patch+=(--config "patch.crates-io.$name.path='$scratch/$name'")
    done
    # The patches stand in for the registry, and change only those entries of the packaged lock files.
    seam=(--config "patch.crates-io.pinfall-seam.path='$scratch/pinfall-seam'")
    cargo fetch --manifest-path pinfall-gateway/Cargo.toml "${seam[@]}"
    cargo install --locked --root crates --path pinfall-gateway "${seam[@]}"
    cargo fetch --manifest-path pinfall/Cargo.toml "${patch[@]}"
    cargo install --locked --root crates --path pinfall "${patch[@]}"
}

# A program that lost some built-in scenarios would still pass the rest.
try() {
    local bin=$scratch/$1/bin expected
    expected=$(git -C repository ls-files 'scenarios/*.toml' | wc -l)
    mkdir "$1/empty"
    (
        cd "$1/empty"
        "$bin/pinfall-gateway" --version
        test "$("$bin/pinfall" list scenarios | wc -l)" -eq "$expected"
        "$bin/pinfall" | tail -n 1
    )
}

for source; do
    case $source in
    git) from_git ;;
    crates) from_crates ;;
    *) echo "usage: $0 [git] [crates]" >&2 && exit 2 ;;
    esac
    try "$source"
    echo "installed from $source, after $SECONDS s"
done
