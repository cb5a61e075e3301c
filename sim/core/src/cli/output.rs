//! Where a command's words go: the terminal, report files, and a progress bar.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{Error, args};
use crate::report::{CoverageTables, Markdown, Report, Verdict};

type Render = fn(&Report) -> String;

pub(super) struct Output {
    files: Vec<(PathBuf, Render)>,
    coverage: bool,
}

impl Output {
    /// Finds out now, rather than after a long campaign, whether the reports can be written.
    pub fn open(args: args::Output) -> Result<Self, Error> {
        let wanted: [(_, Render); 3] = [
            (args.json, |report| {
                serde_json::to_string_pretty(report).expect("a report has a JSON form") + "\n"
            }),
            (args.junit, Report::to_junit),
            (args.summary, |report| Markdown(report).to_string()),
        ];
        let mut files: Vec<(PathBuf, Render)> = Vec::new();
        for (path, render) in wanted {
            let Some(path) = path else { continue };
            if files.iter().any(|(taken, _)| *taken == path) {
                let path = path.display();
                return Err(Error::Usage(format!(
                    "two reports cannot both go to {path}"
                )));
            }
            if !is_stdout(&path) {
                check_writable(&path)?;
            }
            files.push((path, render));
        }
        Ok(Self {
            files,
            coverage: args.coverage,
        })
    }

    /// Words for people. They make way when a report has standard output.
    pub fn text(&self, text: impl Display) -> Result<(), Error> {
        if self.files.iter().any(|(path, _)| is_stdout(path)) {
            write(io::stderr().lock(), text)
        } else {
            print(text)
        }
    }

    /// Tries every destination, so that one that fails loses nothing else.
    pub fn report(&self, report: &Report) -> Result<Verdict, Error> {
        let mut result = Ok(());
        if self.coverage {
            result = self.text(CoverageTables(report.coverage()));
        }
        result = result.and(self.text(report));
        for (path, render) in &self.files {
            result = result.and(match is_stdout(path) {
                true => print(render(report)),
                false => save(path, &render(report)),
            });
        }
        result.map(|()| report.verdict())
    }
}

/// Creates the file if it is missing, and leaves its contents alone.
pub fn check_writable(path: &Path) -> Result<(), Error> {
    let file = File::options().create(true).append(true).open(path);
    file.map(drop).map_err(Error::writing(path))
}

pub fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn print(text: impl Display) -> Result<(), Error> {
    write(io::stdout().lock(), text)
}

/// The program as it was typed, so that a printed command works when pasted.
pub(super) fn program() -> String {
    let typed = std::env::args_os().next().unwrap_or_default();
    shlex::try_quote(&typed.to_string_lossy()).map_or("pinfall".into(), String::from)
}

pub fn save(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text).map_err(Error::writing(path))
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn write(stream: impl Write, text: impl Display) -> Result<(), Error> {
    let mut stream = BufWriter::new(stream);
    match write!(stream, "{text}").and_then(|()| stream.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::writing("the output")(cause))
        }
        _ => Ok(()),
    }
}

/// For work in stages, each of which sets the prefix.
pub(super) fn stage_bar() -> ProgressBar {
    styled("{spinner} {prefix}: {human_pos}, {elapsed}")
}

/// Draws on standard error, and only if that is a terminal.
pub(super) fn progress_bar(unit: &str, known_length: bool) -> ProgressBar {
    let template = match known_length {
        true => format!(
            "{{bar:32}} {{human_pos}}/{{human_len}} {unit}, {{elapsed}}, about {{eta}} left"
        ),
        false => format!("{{spinner}} {{human_pos}} {unit}, {{elapsed}} {{msg}}"),
    };
    styled(&template)
}

fn styled(template: &str) -> ProgressBar {
    ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(template).expect("the template is ours"))
}
