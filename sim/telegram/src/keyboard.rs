//! Reads `reply_markup`.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Button;
use super::response::Failure;

const MAX_DATA_BYTES: usize = 64;
const MAX_MARKUP_BYTES: usize = 10_000;
/// What a button can do other than call the bot back.
const OTHER_ACTIONS: [&str; 9] = [
    "url",
    "web_app",
    "login_url",
    "switch_inline_query",
    "switch_inline_query_current_chat",
    "switch_inline_query_chosen_chat",
    "copy_text",
    "callback_game",
    "pay",
];

/// An inline keyboard's buttons as JSON objects, row by row.
pub(super) type Rows = Vec<Vec<Map<String, Value>>>;

#[derive(Default)]
pub(super) struct ReplyMarkup {
    pub rows: Rows,
    pub buttons: Vec<Vec<Button>>,
    pub force_reply: bool,
}

#[derive(Deserialize)]
struct Sent {
    #[serde(default)]
    inline_keyboard: Rows,
    #[serde(default)]
    force_reply: bool,
}

pub(super) fn parse(markup: Option<&str>) -> Result<ReplyMarkup, Failure> {
    let Some(markup) = markup else {
        return Ok(ReplyMarkup::default());
    };
    let sent: Sent = serde_json::from_str(markup)
        .map_err(|_| Failure::bad("can't parse reply keyboard markup JSON object"))?;
    if markup.len() > MAX_MARKUP_BYTES {
        return Err(Failure::bad("reply markup is too long"));
    }
    let mut rows = sent.inline_keyboard;
    rows.retain(|row| !row.is_empty());
    let mut buttons = Vec::new();
    for row in &mut rows {
        let pressable = row.iter_mut().filter_map(|sent| button(sent).transpose());
        let pressable: Vec<Button> = pressable.collect::<Result<_, _>>()?;
        buttons.extend((!pressable.is_empty()).then_some(pressable));
    }
    Ok(ReplyMarkup {
        force_reply: sent.force_reply && rows.is_empty(),
        rows,
        buttons,
    })
}

/// `None` for a button that does something other than call the bot back.
fn button(sent: &mut Map<String, Value>) -> Result<Option<Button>, Failure> {
    sent.retain(|_, value| !value.is_null());
    let refuse = |cause| Failure::bad(format_args!("can't parse inline keyboard button: {cause}"));
    let text = |field| sent.get(field).and_then(Value::as_str);
    let label = text("text").ok_or_else(|| refuse("Can't find field \"text\""))?;
    match text("callback_data").filter(|data| !data.is_empty()) {
        None if OTHER_ACTIONS.iter().any(|it| sent.contains_key(*it)) => Ok(None),
        None => Err(refuse("Text buttons are unallowed in the inline keyboard")),
        Some(data) if data.len() > MAX_DATA_BYTES => Err(Failure::bad("BUTTON_DATA_INVALID")),
        Some(data) => Ok(Some(Button {
            label: label.into(),
            data: data.into(),
        })),
    }
}
