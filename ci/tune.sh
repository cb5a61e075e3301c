#!/usr/bin/env bash
# Builds `pinfall` with profile-guided optimisation, and prints its path. It gives the same runs, faster.
#
# Needs gcc, and the `llvm-profdata` of rustc's LLVM: from `rustup component add llvm-tools`, or on the PATH.
# Usage: ci/tune.sh [ENGINE...]   (the engines to train; default: turmoil-net)
set -euo pipefail
cd "$(dirname "$0")/.."

engines=("${@:-turmoil-net}")
host=$(rustc --print host-tuple)
work=$PWD/target/tuned
profiles=$work/profiles
PATH=$(rustc --print sysroot)/lib/rustlib/$host/bin:$PATH
llvm=$(rustc -vV | grep -o 'LLVM version: [0-9]*' | tr -d :)
if [[ $(llvm-profdata merge --version) != *"$llvm."* ]]; then
    echo "this needs the llvm-profdata of $llvm: try \`rustup component add llvm-tools\`" >&2
    exit 2
fi

# Naming the target keeps the flags away from build scripts. `-dumpdir` is where gcc keeps SQLite's profile.
build() {
    local stage=$1 rust_flags=$2 c_flags=$3
    RUSTFLAGS="${RUSTFLAGS:-} $rust_flags" CC=gcc CFLAGS="$c_flags -dumpdir $profiles/" \
        cargo build --locked --profile dist --bin pinfall --target "$host" --target-dir "$work/$stage"
    program=$work/$stage/$host/dist/pinfall
}

build training "-Cprofile-generate=$profiles -Clink-arg=-lgcov" -fprofile-generate
rm -rf "$profiles"
# One job, as the counters are not atomic. The seeds are far from any that is measured.
for engine in "${engines[@]}"; do
    seeds=$([[ $engine == turmoil ]] && echo 2 || echo 40)
    "$program" run standard --engine "$engine" --jobs 1 --seeds "900000000..$((900000000 + seeds))" >&2
done
"$program" run everything --jobs 1 --seeds 900000000..900000012 >&2

llvm-profdata merge --output "$profiles/rust.profdata" "$profiles"/*.profraw
build final "-Cprofile-use=$profiles/rust.profdata" -fprofile-use
echo "$program"
