//! Reads `reply_markup`.

use serde::Deserialize;

use super::Button;
use super::response::Failure;

const MAX_DATA_BYTES: usize = 64;
const MAX_MARKUP_BYTES: usize = 10_000;

#[derive(Default)]
pub(super) struct ReplyMarkup {
    pub buttons: Vec<Vec<Button>>,
    pub force_reply: bool,
}

#[derive(Deserialize)]
struct Sent {
    #[serde(default)]
    inline_keyboard: Vec<Vec<SentButton>>,
    #[serde(default)]
    force_reply: bool,
}

#[derive(Deserialize)]
struct SentButton {
    text: String,
    callback_data: Option<String>,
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
    let rows = sent
        .inline_keyboard
        .into_iter()
        .filter(|row| !row.is_empty());
    let buttons: Vec<Vec<Button>> = rows
        .map(|row| row.into_iter().map(button).collect())
        .collect::<Result<_, _>>()?;
    Ok(ReplyMarkup {
        force_reply: sent.force_reply && buttons.is_empty(),
        buttons,
    })
}

fn button(sent: SentButton) -> Result<Button, Failure> {
    match sent.callback_data.filter(|data| !data.is_empty()) {
        None => Err(Failure::bad(
            "can't parse inline keyboard button: Text buttons are unallowed in the inline keyboard",
        )),
        Some(data) if data.len() > MAX_DATA_BYTES => Err(Failure::bad("BUTTON_DATA_INVALID")),
        Some(data) => Ok(Button {
            label: sent.text.into(),
            data: data.into(),
        }),
    }
}
