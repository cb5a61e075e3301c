#!/usr/bin/env bash
# Follows docs/tutorial.md in a fresh crate outside the checkout, which depends on a copy of it by a git URL.
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
tutorial=$checkout/docs/tutorial.md

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
git init --quiet "$scratch/pinfall"
copy=(git --git-dir "$scratch/pinfall/.git" --work-tree "$checkout" -c user.name=ci -c user.email=ci@localhost)
"${copy[@]}" add --all
"${copy[@]}" commit --quiet --no-gpg-sign --message 'The checkout as it stands'
cargo new --quiet --lib --vcs none "$scratch/shop"
cd "$scratch/shop"
unset CARGO_TARGET_DIR

# A line such as "`src/lib.rs`:" names the file that the next block holds.
mkdir -p sim scenarios/sweeps
awk -v url="file://$scratch/pinfall" '
    /^`[^ ]+`:$/ { file = substr($0, 2, length($0) - 3) }
    /^```/ { if (inside) file = ""; inside = !inside; next }
    inside && file { gsub("PINFALL_URL", url); print > file }
' "$tutorial"
for part in src sim scenarios; do
    diff -r "$part" "$checkout/examples/tutorial/$part"
done
# The versions that the checkout has been tested with.
cp "$checkout/Cargo.lock" .

fails_with() {
    local words=$1
    shift
    if "$@" >output 2>&1 || ! grep -q -- "$words" output; then
        cat output
        echo "expected $* to fail with: $words" >&2
        exit 1
    fi
}

fails_with 'shrunk: *2 steps' cargo test
cp pinfall-failures/charged-once-*.toml scenarios/twice.toml
fails_with 'was charged 2 times' env RUST_LOG=info cargo test --test shop twice

wrong=$(sed -n 's/^-\(  *save(.*\)/\1/p' "$tutorial")
right=$(sed -n 's/^+\(  *save(.*\)/\1/p' "$tutorial")
source=$(<src/lib.rs)
printf '%s\n' "${source/"$wrong"/"$right"}" >src/lib.rs
cargo test --quiet
cargo run --quiet --example sim -- sweep

if cargo tree --edges all | grep -iE 'sqlite|gateway|telegram'; then
    echo "the tutorial's crate depends on the gateway" >&2
    exit 1
fi
if grep -rilE 'gateway|telegram' "$checkout/sim/core" "$checkout/seam"; then
    echo "the core names the gateway or Telegram" >&2
    exit 1
fi
echo "the tutorial finds, replays, shrinks and fixes its bug, after $SECONDS s"
