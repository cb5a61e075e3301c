//! Why a scenario was refused: the file, the line, the cause and the nearest valid name.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use std::{fmt, ops::Range};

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
    pub fn of_file(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self {
            rendered: format!("{file}: {cause}"),
        }
    }
}

/// A problem at a place in a file's text.
#[derive(Debug)]
pub struct Problem {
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
        let (above, rest) = text.split_at(text.floor_char_boundary(self.span.start));
        let left = above.rsplit('\n').next().unwrap_or_default();
        let right = rest.split('\n').next().unwrap_or_default();
        let (line, column) = (above.matches('\n').count() + 1, left.chars().count() + 1);
        let quote = format!("{left}{right}");
        let marked = left.len()..left.len() + right.floor_char_boundary(self.span.len());
        let excerpt = Snippet::source(&quote)
            .line_start(line)
            .annotation(AnnotationKind::Primary.span(marked));
        let mut report = Group::with_level(Level::ERROR).element(excerpt);
        if let Some(help) = self.help.or_else(|| lookalike(&quote)) {
            report = report.element(Level::HELP.message(help));
        }
        let excerpt = Renderer::plain().render(&[report]);
        ScenarioError {
            rendered: format!("{file}:{line}:{column}: {}\n{excerpt}", self.cause),
        }
    }
}

/// Text pasted from a page or a word processor can look right and not be.
fn lookalike(line: &str) -> Option<String> {
    let odd = |c: &char| (c.is_whitespace() && !" \t".contains(*c)) || "\u{200b}“”‘’".contains(*c);
    let code = u32::from(line.chars().find(odd)?);
    Some(format!(
        "this line holds U+{code:04X}, which is not a plain space, quote or line end"
    ))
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
        let message = message.replace("missing field", "missing key");
        let numbers = [", expected u32", ", expected u64", ", expected usize"];
        Self::new(
            span,
            numbers.iter().fold(message, |message, rust| {
                message.replace(rust, ", expected a whole number, without quotes")
            }),
        )
    }
}

/// Advice for someone who wrote `name`: the nearest valid name or, if none is near, all of a few.
pub fn suggest<'a>(name: &str, valid: impl IntoIterator<Item = &'a str>) -> Option<String> {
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
