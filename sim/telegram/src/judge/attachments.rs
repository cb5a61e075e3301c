//! What comes with a message's text: its file, the rest of its album, and the words that it quotes.

use pinfall_core::ledger::Quoted;
use pinfall_core::require;
use serde_json::Value;

use super::messages::Message;
use super::{Findings, Invariant, MessageKey, People, Run, Text};
use crate::files::DOWNLOAD_LIMIT_BYTES;

#[derive(Default)]
pub(super) struct Extras {
    /// The fingerprint of its document, or of its photo at the largest size.
    pub file: Option<Text>,
    pub too_large: bool,
    pub album: Option<Text>,
    quote: Option<Text>,
}

impl Extras {
    pub fn of(message: &Value) -> Self {
        let photo = message["photo"].as_array().and_then(|sizes| sizes.last());
        let (file, quoted) = (
            photo.unwrap_or(&message["document"]),
            &message["reply_to_message"],
        );
        Self {
            file: file["file_unique_id"].as_str().map(Into::into),
            too_large: file["file_size"].as_u64() > Some(DOWNLOAD_LIMIT_BYTES as u64),
            album: message["media_group_id"].as_str().map(Into::into),
            quote: quoted["text"]
                .as_str()
                .or(quoted["caption"].as_str())
                .map(Into::into),
        }
    }
}

impl People {
    /// The message, or all of its album.
    fn album_of<'a>(
        &'a self,
        message: &'a Message,
    ) -> impl Iterator<Item = (&'a MessageKey, &'a Message)> {
        let album = &message.extras.album;
        self.messages.iter().filter(move |(_, it)| {
            std::ptr::eq(*it, message) || album.is_some() && it.extras.album == *album
        })
    }

    /// Whether something keeps an agent from being given all of it.
    pub(super) fn cannot_be_given(&self, message: &Message) -> bool {
        let mut parts = self.album_of(message).map(|(_, it)| it);
        parts.any(|it| {
            it.unfit || it.extras.too_large || it.extras.file.is_some() && self.file_refused
        })
    }

    /// The messages whose files a run got, each with its caption, if it got just those, whole and in order.
    pub(super) fn parts_with_files(
        &self,
        first: MessageKey,
        run: &Run,
    ) -> Option<Vec<(MessageKey, Text)>> {
        let given = |it: &Message| {
            it.extras
                .file
                .as_ref()
                .is_some_and(|it| run.files.contains(it))
        };
        let parts: Vec<_> = self
            .album_of(&self.messages[&first])
            .filter(|(_, it)| given(it))
            .collect();
        let captions = parts
            .iter()
            .map(|(_, it)| &*it.first().text)
            .filter(|it| !it.is_empty());
        let exact = *parts.first()?.0 == first
            && parts
                .iter()
                .filter_map(|(_, it)| it.extras.file.as_ref())
                .eq(&run.files)
            && Vec::from_iter(captions).join("\n") == *run.text;
        exact.then(|| {
            parts
                .iter()
                .map(|(key, it)| (**key, it.first().text.clone()))
                .collect()
        })
    }

    pub(super) fn given_with_its_extras(&self, out: &mut Findings, key: MessageKey, run: &Run) {
        let message = &self.messages[&key];
        let (sent, text) = (message.first().handed, Quoted(&run.text));
        let together = |it: &Message| it.first().handed.at == sent.at;
        let torn = self
            .album_of(message)
            .any(|(_, it)| it.unfit && together(it));
        let whole = match message.extras.file {
            Some(_) => self.parts_with_files(key, run).is_some(),
            None => run.files.is_empty(),
        };
        require!(
            out,
            RunsOnce,
            whole && !torn && !message.unfit,
            [sent.at],
            "{}'s agent ran on {text} without the whole of its attachments, or for an anonymous sender",
            run.session
        );
        require!(
            out,
            RunsOnce,
            message.extras.quote.is_none() || message.extras.quote == run.quote,
            [sent.at],
            "{}'s agent ran on {text} without the words that it replies to",
            run.session
        );
    }
}
