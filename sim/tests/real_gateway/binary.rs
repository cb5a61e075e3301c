//! Finds an up-to-date `pinfall-gateway`, which Cargo builds only for its own package's tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// `PINFALL_TEST_GATEWAY` names another build instead, such as an earlier release.
pub static GATEWAY: LazyLock<PathBuf> = LazyLock::new(|| {
    if let Some(program) = std::env::var_os("PINFALL_TEST_GATEWAY") {
        return program.into();
    }
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    // Asking for one of the gateway's tests builds the program with the features that
    // `cargo test` chose, so nothing is compiled twice.
    cargo
        .args([
            "build",
            "--offline",
            "--workspace",
            "--test",
            "configuration",
        ])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .args([
            "--message-format",
            "json-render-diagnostics",
            "--target-dir",
        ])
        .arg(target);
    // Some build scripts rerun when the variables that Cargo set for this test change.
    let per_package = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if per_package.iter().any(|prefix| text.starts_with(prefix)) {
            cargo.env_remove(&name);
        }
    }
    let output = cargo.output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .map(Result::unwrap)
        .filter(|message| message["target"]["name"] == "pinfall-gateway")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .expect("Cargo names the program")
});
