//! Rebuilds the crate when a built-in scenario is added, changed or removed.

fn main() {
    println!("cargo::rerun-if-changed=scenarios");
}
