//! Files: what people attach, what the bot uploads, and how the bot gets at either.

use bytes::Bytes;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::chat::Body;
use super::model::Request;
use super::response::{Failure, Outcome, Success};
use super::{
    BOT, Condition, MessageId, Model, Params, Place, Posted, Serial, Unavailable, UserId, keyboard,
    markup, messages,
};

/// The most that a bot may download.
pub(super) const DOWNLOAD_LIMIT_BYTES: usize = 20 << 20;
const CAPTION_LIMIT: usize = 1024;
const FOLDER: &str = "files/";

/// What a person attaches to one message.
#[derive(Clone, Debug)]
pub struct Attachment {
    pub media: Media,
    pub data: Bytes,
    /// Messages that share one show as an album.
    pub album: Option<u64>,
}

/// What kind of file it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Media {
    Photo,
    Video,
    /// With its name.
    Document(String),
    /// A document that claims to be past the limit for downloads.
    Huge,
}

pub(super) struct Stored {
    data: Bytes,
    size: usize,
}

/// A file's `file_unique_id`, which here follows from its content.
pub fn fingerprint(data: &[u8]) -> String {
    format!("{:016x}", xxh3_64(data))
}

/// The file that a `sendDocument` brings along, and its name.
pub(super) fn upload(params: &Params) -> Option<&(String, Bytes)> {
    let attached = params
        .text("document")
        .and_then(|it| it.strip_prefix("attach://"));
    params.file(attached.unwrap_or("document"))
}

impl Model {
    /// Returns `details`, with the fields that every file has.
    fn keep(&mut self, data: Bytes, size: usize, mut details: Value) -> Value {
        let id = format!("file-{}", self.files.len());
        details["file_unique_id"] = fingerprint(&data).into();
        (details["file_id"], details["file_size"]) = (id.clone().into(), size.into());
        self.files.insert(id, Stored { data, size });
        details
    }

    /// A person sends a file. The caption may be empty.
    pub fn attach(
        &mut self,
        from: UserId,
        place: Place,
        caption: &str,
        Attachment { media, data, album }: Attachment,
        reply_to: Option<MessageId>,
    ) -> Result<Serial, Unavailable> {
        let posted = Posted {
            reply_to,
            ..self.visit(place)?.draft(place.topic, from, caption)
        };
        let size = data.len();
        let mut fields = match media {
            Media::Photo => {
                let preview = self.keep(
                    data.slice(..size / 2),
                    size / 2,
                    json!({"width": 90, "height": 90}),
                );
                json!({"photo": [preview, self.keep(data, size, json!({"width": 800, "height": 800}))]})
            }
            Media::Video => {
                json!({"video": self.keep(data, size, json!({"width": 90, "height": 90, "duration": 3}))})
            }
            Media::Document(name) => {
                json!({"document": self.keep(data, size, json!({"file_name": name}))})
            }
            Media::Huge => {
                json!({"document": self.keep(data, DOWNLOAD_LIMIT_BYTES + 1, json!({}))})
            }
        };
        if !caption.is_empty() {
            fields["caption"] = caption.into();
        }
        if let Some(album) = album {
            fields["media_group_id"] = album.to_string().into();
        }
        Ok(self.write(posted, Body::Other(fields)))
    }

    /// What a person gets who opens a message's document.
    pub fn document(&self, message: &Posted) -> Option<Bytes> {
        let Body::Other(fields) = &self.message(message.place.chat, message.id)?.body else {
            return None;
        };
        Some(
            self.files
                .get(fields["document"]["file_id"].as_str()?)?
                .data
                .clone(),
        )
    }

    pub(super) fn send_document(&mut self, request: &Request) -> Outcome {
        let params = &request.params;
        let chat = self.reach(request)?;
        let known = || {
            Some((
                "file".to_owned(),
                self.files.get(params.text("document")?)?.data.clone(),
            ))
        };
        let (name, data) = upload(params).cloned().or_else(known).ok_or_else(|| {
            match params.text("document") {
                Some(_) => Failure::bad("wrong file identifier/HTTP URL specified"),
                None => Failure::bad("there is no document in the request"),
            }
        })?;
        if data.is_empty() {
            return Err(Failure::bad("file must be non-empty"));
        }
        let caption = params
            .text("caption")
            .map(|_| markup::of(params, "caption", "message caption is too long"));
        let caption = caption.transpose()?.unwrap_or_default();
        if caption.text.chars().count() > CAPTION_LIMIT {
            return Err(Failure::bad("message caption is too long"));
        }
        let keyboard = keyboard::parse(params.text("reply_markup"))?;
        if self.holds(Condition::Muted) {
            self.require_rights(chat, "send documents to the chat")?;
        }
        let posted = Posted {
            buttons: keyboard.buttons,
            reply_to: messages::reply_target(chat, params)?,
            ..chat.draft(
                self.destination(chat, request.call.topic)?,
                BOT,
                &caption.text,
            )
        };
        let size = data.len();
        let mut fields = json!({"document": self.keep(data, size, json!({"file_name": name}))});
        if !caption.text.is_empty() {
            fields["caption"] = caption.text.into();
        }
        if !caption.entities.is_empty() {
            fields["caption_entities"] = caption.entities.into();
        }
        let message = self.post(request.actor(), posted, Body::Other(fields));
        self.show_keyboard(message.place.chat, message.id, keyboard.rows)
    }

    pub(super) fn get_file(&self, params: &Params) -> Outcome {
        let id = params
            .text("file_id")
            .ok_or_else(|| Failure::bad("file_id not specified"))?;
        match self.files.get(id) {
            None => Err(Failure::bad("invalid file_id")),
            Some(file) if file.size > DOWNLOAD_LIMIT_BYTES => Err(Failure::bad("file is too big")),
            Some(Stored { data, size }) => Success::of(json!({
                "file_id": id,
                "file_unique_id": fingerprint(data),
                "file_size": size,
                "file_path": format!("{FOLDER}{id}"),
            })),
        }
    }

    pub(super) fn download(&self, params: &Params) -> Outcome {
        let id = params
            .text("file_path")
            .and_then(|it| it.strip_prefix(FOLDER));
        let file = id
            .and_then(|id| self.files.get(id))
            .filter(|it| it.size <= DOWNLOAD_LIMIT_BYTES);
        Success::file(
            file.ok_or_else(|| Failure::new(404, "Not Found"))?
                .data
                .clone(),
        )
    }
}
