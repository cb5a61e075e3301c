//! How a user's program, and their check of its files, are started.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::unix::{fs::PermissionsExt, process::ExitStatusExt},
    path::Path,
    process::{Command, ExitStatus},
    time::Duration,
};

use pinfall_core::report::quoted_path;

use crate::{
    folder::{ROOT, Snapshot, TEMPORARY, WORK},
    real_now,
    trace::{Access, Capture, Family, Sandbox, Tracer},
};

const SCRIPTS: [&str; 11] = [
    "py", "js", "mjs", "cjs", "ts", "sh", "rb", "pl", "php", "lua", "jar",
];
/// Of what a program or a check prints.
pub const MOST_OUTPUT_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Default)]
pub struct Launch {
    /// Its two folders at the start.
    pub files: Snapshot,
    words: Vec<OsString>,
    pub check: Option<String>,
}

impl Launch {
    /// `work` is what the working folder starts with.
    pub fn new(work: Snapshot, words: &[OsString], check: Option<&str>) -> Self {
        // A script is never data, so one that stayed behind can be named where it is.
        let left_behind = |word: &OsStr| {
            let path = Path::new(word);
            let is_script = path
                .extension()
                .is_some_and(|it| SCRIPTS.iter().any(|script| it == *script));
            let first = path
                .components()
                .find(|part| *part != std::path::Component::CurDir)?
                .as_os_str()
                .to_str()?;
            let found = path
                .metadata()
                .ok()
                .filter(|it| it.is_file() && !work.0.contains_key(first))?;
            let is_program = word.as_encoded_bytes().contains(&b'/')
                && found.permissions().mode() & 0o111 != 0
                && path.extension().is_none();
            (is_script || is_program).then(|| std::path::absolute(path).ok())?
        };
        let words = words
            .iter()
            .map(|word| left_behind(word).map_or(word.clone(), OsString::from))
            .collect();
        let check = check.map(|check| {
            // Only before the first quote is a word sure to be one.
            let plain = check
                .find(['\'', '"', '\\', '`'])
                .map_or(check.len(), |quote| check[..quote].rfind(' ').unwrap_or(0));
            let words = check[..plain].split(' ').map(|word| {
                left_behind(word.as_ref())
                    .map_or(word.into(), |path| quoted_path(&path.to_string_lossy()))
            });
            Vec::from_iter(words).join(" ") + &check[plain..]
        });
        Self {
            files: work.into_work(),
            words,
            check,
        }
    }

    pub fn without_check(&self) -> Self {
        Self {
            check: None,
            ..self.clone()
        }
    }

    pub fn command(&self) -> Command {
        let mut command = inside(&self.words[0]);
        command.args(&self.words[1..]);
        command
    }
}

fn inside(program: impl AsRef<OsStr>) -> Command {
    let (mut command, work) = (Command::new(program), format!("{ROOT}/{WORK}"));
    command
        .current_dir(&work)
        .env("PWD", work)
        .env("TMPDIR", format!("{ROOT}/{TEMPORARY}"));
    // No proxy can be reached.
    for proxy in ["http_proxy", "https_proxy", "all_proxy"] {
        command.env_remove(proxy).env_remove(proxy.to_uppercase());
    }
    command
}

/// How a program ended, what it said, and what the sandbox may have had to do with it.
pub fn last_words(status: &str, tracer: &Tracer) -> String {
    let mut words = format!("{status}{}", indented(&tracer.errors.ending()));
    for hint in hints(tracer) {
        words += &format!("\n  note: {hint}");
    }
    words
}

pub fn hints(tracer: &Tracer) -> impl Iterator<Item = String> {
    let outside = tracer.outside().map(|path| {
        format!("it tried to change {path:?}. Only its working folder and $TMPDIR can be written")
    });
    outside.into_iter().chain(
        tracer.wanted_io_uring.then(|| {
            "it asked for io_uring or AIO, and was told that the kernel has neither".into()
        }),
    )
}

pub fn status_words(status: ExitStatus) -> String {
    match status.signal() {
        Some(libc::SIGSYS) => "it is not a 64-bit program".into(),
        _ => status.to_string(),
    }
}

/// Each line on one of its own, behind a bar.
pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("\n    | {line}")).collect()
}

/// Runs a check, one folder at a time.
pub struct Checker<'a> {
    pub sandbox: Sandbox,
    check: &'a str,
    patience: Duration,
    pub variables: Vec<(&'static str, String)>,
    pub spent: Duration,
}

/// How a check failed.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Complaint {
    pub status: String,
    pub hung: bool,
    pub output: String,
}

impl std::fmt::Display for Complaint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.status, indented(&self.output))
    }
}

impl<'a> Checker<'a> {
    pub fn new(check: &'a str, patience: Duration) -> io::Result<Self> {
        Ok(Self {
            sandbox: Sandbox::new(Access::Usual, &[])?,
            check,
            patience,
            variables: Vec::new(),
            spent: Duration::ZERO,
        })
    }

    /// `printed` is what the program has printed so far.
    pub fn check(&mut self, files: &Snapshot, printed: &[u8]) -> io::Result<Option<Complaint>> {
        self.sandbox.fill(files)?;
        let (mut command, output) = (inside("/bin/sh"), Capture::holding(b"")?);
        command
            .args(["-c", self.check])
            .envs(self.variables.clone());
        command
            .stdin(Capture::holding(printed)?.stream()?)
            .stdout(output.stream()?)
            .stderr(output.stream()?);
        let began = real_now();
        let status = Family::run(&self.sandbox, command, || {
            real_now() - began > self.patience || output.size() > MOST_OUTPUT_BYTES
        })?;
        self.spent += real_now() - began;
        let words = match status {
            Some(status) if status.success() => return Ok(None),
            Some(status) => status.to_string(),
            None if output.size() > MOST_OUTPUT_BYTES => format!(
                "it was stopped after printing {} MiB",
                MOST_OUTPUT_BYTES >> 20
            ),
            None => format!(
                "it hangs, and was stopped after {}",
                humantime::format_duration(self.patience)
            ),
        };
        Ok(Some(Complaint {
            status: words,
            hung: status.is_none(),
            output: output.ending(),
        }))
    }
}
