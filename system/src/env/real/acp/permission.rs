//! A request for permission as a question with buttons, and the question's outcome as its answer.

use agent_client_protocol::v1::schema::{
    ContentBlock, PermissionOption, RequestPermissionOutcome, RequestPermissionRequest,
    SelectedPermissionOutcome, ToolCallContent,
};
use serde_json::Value;

use crate::agent::{Block, Choice, Outcome, Question};
use crate::text::{excerpt, is_blank, prefix, units};

const TITLE_UNITS: usize = 200;
const LABEL_UNITS: usize = 60;
/// Three messages' worth.
const DETAIL_UNITS: usize = 12_000;

pub(super) fn question(request: &RequestPermissionRequest) -> Question {
    let call = &request.tool_call.fields;
    let mut details: Vec<String> = match &call.raw_input {
        Some(Value::Object(fields)) => fields.iter().map(field).collect(),
        other => other.iter().map(Value::to_string).collect(),
    };
    if details.is_empty() {
        details.extend(call.title.clone().filter(|it| units(it) > TITLE_UNITS));
        details.extend(call.content.iter().flatten().filter_map(content));
        details.extend(
            call.locations
                .iter()
                .flatten()
                .map(|it| it.path.display().to_string()),
        );
    }
    let details = legible(&details.join("\n"));
    let shown = prefix(&details, DETAIL_UNITS);
    let mut blocks = Vec::from_iter((!is_blank(shown)).then(|| Block::Preformatted(shown.into())));
    if shown.len() < details.len() {
        let hidden = details[shown.len()..].chars().count();
        blocks.push(Block::Paragraph(format!(
            "{hidden} more characters are not shown."
        )));
    }
    let title = excerpt(
        &legible(call.title.as_deref().unwrap_or_default()),
        TITLE_UNITS,
    );
    let mut choices: Vec<Choice> = Vec::new();
    for (position, option) in request.options.iter().enumerate() {
        let mut label = excerpt(&legible(&option.name), LABEL_UNITS);
        if label.is_empty() || choices.iter().any(|it| it.label == label) {
            label += &format!(" ({})", position + 1);
        }
        choices.push(Choice {
            id: (position + 1).to_string().into(),
            label,
            input: None,
        });
    }
    Question {
        title: "The agent asks for permission".into(),
        summary: if title.is_empty() {
            "It wants to use a tool.".into()
        } else {
            title
        },
        blocks,
        choices,
        ..Question::default()
    }
}

fn field((name, value): (&String, &Value)) -> String {
    format!(
        "{name}: {}",
        value.as_str().map_or_else(|| value.to_string(), Into::into)
    )
}

fn content(content: &ToolCallContent) -> Option<String> {
    match content {
        ToolCallContent::Diff(diff) => Some(format!(
            "{} becomes:\n{}",
            diff.path.display(),
            diff.new_text
        )),
        ToolCallContent::Content(it) => match &it.content {
            ContentBlock::Text(words) => Some(words.text.clone()),
            _ => None,
        },
        _ => None,
    }
}

/// Spells out what would hide or reorder part of a command.
fn legible(text: &str) -> String {
    let hides = |it: char| {
        it.is_control() && !matches!(it, '\n' | '\t')
            || matches!(it, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let spelt = |it: char| {
        if hides(it) {
            it.escape_default().to_string()
        } else {
            it.to_string()
        }
    };
    text.chars().map(spelt).collect()
}

/// Only a press or an operator's answer grants anything.
pub(super) fn outcome(outcome: &Outcome, options: &[PermissionOption]) -> RequestPermissionOutcome {
    let chosen = || {
        let Outcome::Answered { pick, .. } = outcome else {
            return None;
        };
        options.get(pick.choice.as_str().parse::<usize>().ok()?.checked_sub(1)?)
    };
    chosen().map_or(RequestPermissionOutcome::Cancelled, |it| {
        RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(it.option_id.clone()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_question_hides_nothing_without_saying_so_and_tells_its_choices_apart() {
        let option = |id| json!({"optionId": id, "name": "Allow", "kind": "allow_once"});
        let command = format!("rm x\r\u{202e}ls{}", "!".repeat(DETAIL_UNITS));
        let request = json!({
            "sessionId": "s",
            "toolCall": {"toolCallId": "t", "title": "a\nb", "rawInput": {"command": command}},
            "options": [option("first"), option("second")],
        });
        let question = question(&serde_json::from_value(request).unwrap());
        let [Block::Preformatted(shown), Block::Paragraph(rest)] = &question.blocks[..] else {
            panic!("{question:?}")
        };
        assert!(shown.starts_with(r"command: rm x\r\u{202e}ls!"));
        assert_eq!(
            (&**rest, &*question.summary),
            ("25 more characters are not shown.", "a b")
        );
        assert_eq!(
            Vec::from_iter(question.choices.iter().map(|it| &it.label)),
            ["Allow", "Allow (2)"]
        );
    }
}
