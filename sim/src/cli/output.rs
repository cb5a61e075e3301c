//! Where a command's words go: the terminal, a JSON file, and a progress bar.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{Error, args};
use crate::report::{CoverageTables, Report, Verdict};

pub(super) struct Output {
    json: Option<PathBuf>,
    coverage: bool,
}

impl Output {
    /// Finds out now, rather than after a long campaign, whether the report can be written.
    pub fn open(args::Output { json, coverage }: args::Output) -> Result<Self, Error> {
        let output = Self { json, coverage };
        if let Some(path) = output.json.as_ref().filter(|_| !output.json_has_stdout()) {
            File::options()
                .create(true)
                .append(true)
                .open(path)
                .map_err(Error::writing(path))?;
        }
        Ok(output)
    }

    /// Words for people. They make way when JSON has standard output.
    pub fn text(&self, text: impl Display) -> Result<(), Error> {
        if self.json_has_stdout() {
            write(io::stderr().lock(), text)
        } else {
            print(text)
        }
    }

    pub fn report(&self, report: &Report) -> Result<Verdict, Error> {
        if self.coverage {
            self.text(CoverageTables(report.coverage()))?;
        }
        self.text(report)?;
        if let Some(path) = &self.json {
            let json =
                serde_json::to_string_pretty(report).expect("a report has a JSON form") + "\n";
            if self.json_has_stdout() {
                print(json)?
            } else {
                save(path, &json)?
            }
        }
        Ok(report.verdict())
    }

    fn json_has_stdout(&self) -> bool {
        self.json.as_deref() == Some(Path::new("-"))
    }
}

pub(super) fn print(text: impl Display) -> Result<(), Error> {
    write(io::stdout().lock(), text)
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

/// Draws on standard error, and only if that is a terminal.
pub(super) fn progress_bar(unit: &str, known_length: bool) -> ProgressBar {
    let template = match known_length {
        true => format!(
            "{{bar:32}} {{human_pos}}/{{human_len}} {unit}, {{elapsed}}, about {{eta}} left"
        ),
        false => format!("{{spinner}} {{human_pos}} {unit}, {{elapsed}} {{msg}}"),
    };
    ProgressBar::no_length()
        .with_style(ProgressStyle::with_template(&template).expect("the template is ours"))
}
