//! The `pinfall` program, used as people use it.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod bots;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod crashing;

mod exploring;
mod gating;
mod input;
mod page;
mod real;
mod running;
mod searching;
mod serving;
mod sharding;

use std::{fs, path::Path, process::Command};

use serde_json::Value;
use tempfile::TempDir;

/// A leader and a follower, and one message for the follower's session.
const ONE_MESSAGE: &str = r#"
duration = "4s"
cluster = { nodes = ["a", "b"], sessions = { alpha = "b" }, leader = "a" }

[[step]]
at = "3s"
say = { session = "alpha", text = "deploy" }
expect = { runs = 1, replies = 1 }
"#;

/// A node's first few operations, and no more.
const BOOT: &str = "duration = '12ms'\ncluster = { nodes = ['a'], leader = 'a' }\n";

/// An empty folder to work in.
struct Workdir(TempDir);

struct Outcome {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Workdir {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn with(name: &str, text: &str) -> Self {
        let workdir = Self::new();
        workdir.write(name, text);
        workdir
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, command: &str) -> Outcome {
        shell(self.0.path(), command)
    }

    /// As [`Self::run`], with the machine's programs at hand, and those of these tests in `$PROGRAMS`.
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    fn run_programs(&self, command: &str) -> Outcome {
        let path = shlex::try_quote(&std::env::var("PATH").unwrap())
            .unwrap()
            .into_owned();
        let programs =
            shlex::try_quote(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs")).unwrap();
        self.run(&format!(
            "export PATH=$PATH:{path} PROGRAMS={programs}\n{command}"
        ))
    }
}

/// Goes through a shell, so that printed commands are tested as they would be pasted.
fn shell(folder: &Path, command: &str) -> Outcome {
    let program = Path::new(env!("CARGO_BIN_EXE_pinfall"));
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command])
        .current_dir(folder)
        .env("PATH", program.parent().unwrap());
    let output = shell.output().unwrap();
    Outcome {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

impl Outcome {
    #[track_caller]
    fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn says(self, words: &str) -> Self {
        let said = format!("{}\n{}", self.stdout, self.stderr);
        assert!(said.contains(words), "no {words:?} in\n{said}");
        self
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Real time is the one thing in a JSON report that varies.
fn timeless(mut report: Value) -> Value {
    if let Value::Object(entries) = &mut report {
        entries.remove("wall_seconds");
        for value in entries.values_mut() {
            *value = timeless(value.take());
        }
    }
    report
}
