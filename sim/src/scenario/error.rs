//! Why a scenario was refused: the file, the line, the cause and the nearest valid name.

use std::{fmt, ops::Range};

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource};

/// A scenario that could not be read. Its `Display` quotes the offending line.
#[derive(Clone, thiserror::Error)]
#[error("{rendered}")]
pub struct ScenarioError {
    rendered: String,
}

/// Shows the message itself, since that is what `unwrap` and `?` print in a test.
impl fmt::Debug for ScenarioError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}

impl ScenarioError {
    /// About a file as a whole.
    pub(crate) fn of_file(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self {
            rendered: format!("{file}: {cause}"),
        }
    }
}

/// A problem at a place in a file's text.
#[derive(Debug)]
pub(super) struct Problem {
    span: Range<usize>,
    cause: String,
    help: Option<String>,
}

impl Problem {
    pub fn new(span: Range<usize>, cause: impl Into<String>) -> Self {
        Self {
            span,
            cause: cause.into(),
            help: None,
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    pub fn at(self, span: Range<usize>) -> Self {
        Self { span, ..self }
    }

    pub fn unknown<'a>(
        span: Range<usize>,
        kind: &str,
        name: &str,
        valid: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self {
            span,
            cause: format!("unknown {kind} `{name}`"),
            help: suggest(name, valid),
        }
    }

    pub fn render(self, file: &str, text: &str) -> ScenarioError {
        /// Quoting a longer line would bury the message.
        const QUOTED_BYTES: usize = 400;

        let start = text.floor_char_boundary(self.span.start);
        let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = text[start..]
            .find(['\r', '\n'])
            .map_or(text.len(), |at| start + at);
        let line = text[..start].matches('\n').count() + 1;
        let column = text[line_start..start].chars().count() + 1;

        let mut diagnostic = miette::MietteDiagnostic::new(self.cause);
        diagnostic.help = self.help;
        if line_end - line_start <= QUOTED_BYTES {
            let end = text.floor_char_boundary(self.span.end.clamp(start, line_end));
            diagnostic = diagnostic.with_label(LabeledSpan::underline(start..end));
        }
        let report = miette::Report::new(diagnostic)
            .with_source_code(NamedSource::new(file, text.to_owned()));
        let mut body = String::new();
        GraphicalReportHandler::new_themed(GraphicalTheme::unicode_nocolor())
            .with_context_lines(0)
            .with_wrap_lines(false)
            .render_report(&mut body, report.as_ref())
            .expect("a string takes any text");
        let body = body.trim().trim_start_matches("× ");
        ScenarioError {
            rendered: format!("{file}:{line}:{column}: {body}"),
        }
    }
}

/// serde lists the valid names in its message, which is the only place to learn them.
impl From<toml::de::Error> for Problem {
    fn from(error: toml::de::Error) -> Self {
        let span = error.span().unwrap_or_default();
        let message = error.message().trim();
        for (prefix, kind) in [("unknown field `", "key"), ("unknown variant `", "value")] {
            if let Some((name, valid)) = message
                .strip_prefix(prefix)
                .and_then(|rest| rest.rsplit_once("`, expected "))
            {
                return Self::unknown(span, kind, name, valid.split('`').skip(1).step_by(2));
            }
        }
        Self::new(span, message.replace("missing field", "missing key"))
    }
}

/// Advice for someone who wrote `name`: the nearest valid name or, if none is near, all of a few.
pub(crate) fn suggest<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let valid: Vec<&str> = valid.into_iter().collect();
    let name: String = name
        .chars()
        .take(100)
        .flat_map(char::to_lowercase)
        .collect();
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase());
    let nearest = valid
        .iter()
        .min_by(|a, b| likeness(b).total_cmp(&likeness(a)))?;
    Some(if likeness(nearest) < 0.5 && valid.len() <= 16 {
        format!("expected one of `{}`", valid.join("`, `"))
    } else {
        format!("did you mean `{nearest}`?")
    })
}
