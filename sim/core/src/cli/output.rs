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

/// A report that people and programs can read.
pub trait Rendered: Display + serde::Serialize {
    fn verdict(&self) -> Verdict;

    fn to_junit(&self) -> String;

    fn to_markdown(&self) -> String {
        self.to_string()
    }
}

impl Rendered for Report {
    fn verdict(&self) -> Verdict {
        self.verdict()
    }

    fn to_junit(&self) -> String {
        self.to_junit()
    }

    fn to_markdown(&self) -> String {
        Markdown(self).to_string()
    }
}

#[derive(Clone, Copy)]
enum Form {
    Json,
    Junit,
    Markdown,
}

/// Where a report goes.
pub struct Output {
    files: Vec<(PathBuf, Form)>,
    coverage: bool,
}

impl Output {
    pub(super) fn open(args: args::Output) -> Result<Self, Error> {
        Ok(Self {
            coverage: args.coverage,
            ..Self::to(args.json, args.junit, args.summary)?
        })
    }

    /// Finds out now, rather than after a long campaign, whether the reports can be written.
    pub fn to(
        json: Option<PathBuf>,
        junit: Option<PathBuf>,
        markdown: Option<PathBuf>,
    ) -> Result<Self, Error> {
        let mut files: Vec<(PathBuf, Form)> = Vec::new();
        for (path, form) in [
            (json, Form::Json),
            (junit, Form::Junit),
            (markdown, Form::Markdown),
        ] {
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
            files.push((path, form));
        }
        Ok(Self {
            files,
            coverage: false,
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

    pub(super) fn report(&self, report: &Report) -> Result<Verdict, Error> {
        let shown = if self.coverage {
            self.text(CoverageTables(report.coverage()))
        } else {
            Ok(())
        };
        shown.and(self.write(report))
    }

    /// Tries every destination, so that one that fails loses nothing else.
    pub fn write(&self, report: &impl Rendered) -> Result<Verdict, Error> {
        let mut result = self.text(report);
        for (path, form) in &self.files {
            let text = match form {
                Form::Json => {
                    serde_json::to_string_pretty(report).expect("a report has a JSON form") + "\n"
                }
                Form::Junit => report.to_junit(),
                Form::Markdown => report.to_markdown(),
            };
            result = result.and(if is_stdout(path) {
                print(text)
            } else {
                save(path, &text)
            });
        }
        result.map(|()| report.verdict())
    }
}

/// Creates the file if it is missing, and leaves its contents alone.
fn check_writable(path: &Path) -> Result<(), Error> {
    let file = File::options().create(true).append(true).open(path);
    file.map(drop).map_err(Error::writing(path))
}

fn is_stdout(path: &Path) -> bool {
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

pub(super) fn save(path: &Path, text: &str) -> Result<(), Error> {
    fs::write(path, text).map_err(Error::writing(path))
}

/// A reader that has seen enough, such as `head`, is no error.
fn write(stream: impl Write, text: impl Display) -> Result<(), Error> {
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
pub fn progress_bar(unit: &str, known_length: bool) -> ProgressBar {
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
