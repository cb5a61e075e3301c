//! Topic records.

use super::ownership::Session;
use crate::bus::call_log::Place;
use crate::env::Tx;
use crate::ids::{
    BindingNumber, ChatId, Generation, MessageId, Nonce, RecordId, SessionId, TopicId,
};
use crate::runtime::TxResult;
use crate::sql::{row, words};

const FORMAT_VERSION: i64 = 1;

words! {
    pub(crate) enum Lifecycle { Active, Grace, ArchivePending, ArchiveExhausted, Inactive, Quarantined }
}

impl Lifecycle {
    pub fn is_live(self) -> bool {
        matches!(self, Self::Active | Self::Grace)
    }

    pub(super) fn live_for(session: &Session) -> Self {
        if session.client.is_some() {
            Self::Active
        } else {
            Self::Grace
        }
    }
}

words! {
    /// Who made a topic, or who owns its title.
    pub(crate) enum Party { Gateway, User }
}

words! {
    pub(crate) enum Header { Owed, Sent, Pinned }
}

row! {
    pub(crate) struct Record {
        id: RecordId,
        session: SessionId,
        version: Option<i64>,
        chat: ChatId,
        topic: TopicId,
        binding: BindingNumber,
        origin: Party,
        nonce: Option<Nonce>,
        created_at: i64,
        epoch: i64,
        lifecycle: Lifecycle,
        retired: bool,
        missing: bool,
        title: Option<String>,
        title_owner: Party,
        reassert: i64,
        reasserted: i64,
        rename_marker: MessageId,
        header: Header,
        header_resend: u32,
        header_message: Option<MessageId>,
        problem: Option<String>,
        cursor_generation: Generation,
        cursor_sequence: i64,
    }
}

impl Record {
    /// A live record of a user's topic, with its header owed.
    pub(super) fn new(
        tx: &Tx,
        id: RecordId,
        session: &Session,
        chat: ChatId,
        topic: TopicId,
    ) -> Self {
        Self {
            id,
            session: session.id.clone(),
            version: Some(FORMAT_VERSION),
            chat,
            topic,
            binding: session.binding,
            origin: Party::User,
            nonce: None,
            created_at: tx.now.0,
            epoch: session.fence,
            lifecycle: Lifecycle::live_for(session),
            retired: false,
            missing: false,
            title: None,
            title_owner: Party::User,
            reassert: 0,
            reasserted: 0,
            rename_marker: MessageId(0),
            header: Header::Owed,
            header_resend: 0,
            header_message: None,
            problem: None,
            cursor_generation: Generation(0),
            cursor_sequence: 0,
        }
    }

    pub(super) fn current(tx: &Tx, session: &SessionId) -> TxResult<Option<Self>> {
        Ok(tx.first(
            "SELECT * FROM topics WHERE session = ? AND retired = 0",
            [session],
        )?)
    }

    pub(super) fn load(tx: &Tx, id: &RecordId) -> TxResult<Self> {
        Ok(tx.one("SELECT * FROM topics WHERE record = ?", [id])?)
    }

    /// Every record, history included, that holds this topic.
    pub(super) fn holding(tx: &Tx, chat: ChatId, topic: TopicId) -> TxResult<Vec<Self>> {
        Ok(tx.all(
            "SELECT * FROM topics WHERE chat = ? AND topic = ?",
            (chat, topic),
        )?)
    }

    pub fn place(&self) -> Place {
        Place {
            chat: self.chat,
            topic: Some(self.topic),
        }
    }

    pub(super) fn is_sound(&self) -> bool {
        self.version.is_some() && self.topic.0 > 0 && self.chat.0 != 0
    }

    pub(super) fn mend(&mut self) {
        self.version = Some(FORMAT_VERSION);
    }

    /// Inserts the record, or updates what may change.
    pub(super) fn store(&self, tx: &Tx) -> TxResult<()> {
        tx.run(
            "INSERT INTO topics VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14,
                 ?15, ?16, ?17, ?18, ?19, ?20, ?21, ?22, ?23, ?24)
             ON CONFLICT DO UPDATE SET version = ?3, topic = ?5, epoch = ?10, lifecycle = ?11,
                 retired = ?12, missing = ?13, title = ?14, title_owner = ?15, reassert = ?16,
                 reasserted = ?17, rename_marker = ?18, header = ?19, header_resend = ?20,
                 header_message = ?21, problem = ?22, cursor_generation = ?23, cursor_sequence = ?24",
            rusqlite::params![
                self.id, self.session, self.version, self.chat, self.topic, self.binding,
                self.origin, self.nonce, self.created_at, self.epoch, self.lifecycle, self.retired,
                self.missing, self.title, self.title_owner, self.reassert, self.reasserted,
                self.rename_marker, self.header, self.header_resend, self.header_message,
                self.problem, self.cursor_generation, self.cursor_sequence,
            ],
        )?;
        Ok(())
    }
}
