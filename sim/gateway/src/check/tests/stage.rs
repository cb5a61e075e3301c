//! Writes ledgers by hand: SQL against the real schemas, and Telegram's side of each call.

use pinfall_gateway::agent::{Continuation, Input, Invocation, TurnEnd};
use pinfall_gateway::protocol::Caller;
use rusqlite::Connection;
use serde_json::{Value, json};

use super::*;
use crate::check::{Judge, Setup};
use crate::ledger::{Commit, FileChange, InvocationId, Ledger, Reply, RequestId, rows};
use crate::scenario::{Cluster, Plan};
use crate::telegram::{
    Answer, BOT, CHAT, Event as Said, Posted, TOKEN, TopicId, USER, UpdateId, UserId,
};

pub const A: Boot = Boot {
    number: 0,
    node: Node(0),
};
pub const B: Boot = Boot {
    number: 1,
    node: Node(1),
};
pub const SESSION: &str = "alpha.1";
pub const TOPIC: TopicId = TopicId(100);
pub const PLACE: Place = Place {
    chat: CHAT,
    topic: Some(TOPIC),
};

/// A message as a mailbox sees it.
pub struct Mail {
    pub id: &'static str,
    pub input: Value,
}

pub struct Stage {
    pub ledger: Ledger,
    pub plan: Plan,
    pub setup: Setup,
    pub now: Duration,
    pub only_people: bool,
    /// Each database, and its rows as last reported.
    stores: BTreeMap<Store, (Connection, Vec<Row>)>,
    pub updates: Vec<Arc<Update>>,
    /// Numbers calls, requests and invocations.
    pub counter: u32,
}

impl Stage {
    pub fn new() -> Self {
        let open = |store| (store, (rows::empty_database(store), Vec::new()));
        let cluster = Cluster {
            nodes: vec!["a".into(), "b".into()],
            sessions: BTreeMap::new(),
            leader: None,
        };
        Self {
            ledger: Ledger::new(vec!["a".into(), "b".into()]),
            plan: Plan {
                duration: Duration::ZERO,
                network: Default::default(),
                setup: crate::scenario::Setup {
                    cluster,
                    gateway: Default::default(),
                    rate_limit: true,
                    expect: Default::default(),
                },
                steps: Vec::new(),
            },
            setup: Setup {
                bot_token: TOKEN.into(),
                bot: BOT,
                chat: CHAT,
                allowed_users: vec![USER],
                allowed_chats: vec![CHAT],
                allowed_principals: vec!["ci".into()],
                scripted_waits: Duration::ZERO,
                asked_once: Default::default(),
            },
            now: Duration::ZERO,
            only_people: false,
            stores: [Store::Shared, Store::Local(A.node), Store::Local(B.node)]
                .map(open)
                .into(),
            updates: Vec::new(),
            counter: 0,
        }
    }

    pub fn judge(&self) -> Judge {
        let mut judge = Judge::new(self.setup.clone(), &self.plan);
        if self.only_people {
            judge.judge_only_people();
        }
        judge
    }

    pub fn finish(&self) -> Judgement {
        self.judge().finish(&self.ledger, self.now)
    }

    pub fn wait(&mut self, seconds: u64) {
        self.now += Duration::from_secs(seconds);
    }

    pub fn event(&mut self, event: Event) {
        self.now += Duration::from_millis(1);
        self.ledger.record(self.now, event);
    }

    pub fn telegram(&mut self, event: Said) {
        self.event(Event::Telegram(event));
    }

    fn next(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    pub fn authority(&mut self, by: Boot, sql: &str) {
        self.commit(Some(by), Store::Shared, sql);
    }

    /// Writes the session's ownership or topic record, and raises its revision.
    pub fn revise(&mut self, by: Boot, sql: &str) {
        self.authority(
            by,
            &format!("{sql}; UPDATE sessions SET revision = revision + 1"),
        );
    }

    pub fn local(&mut self, by: Boot, sql: &str) {
        self.commit(Some(by), Store::Local(by.node), sql);
    }

    /// In `sql`, `$chat` stands for the forum and `$session` for the session.
    pub fn commit(&mut self, by: Option<Boot>, store: Store, sql: &str) {
        let (database, before) = self.stores.get_mut(&store).unwrap();
        let sql = sql
            .replace("$chat", &CHAT.to_string())
            .replace("$session", &format!("'{SESSION}'"));
        database.execute_batch(&sql).unwrap();
        let mut after = Vec::new();
        for table in rows::tables(store) {
            let select = format!(
                "SELECT \"{}\" FROM {}",
                table.columns.join("\", \""),
                table.name
            );
            let mut select = database.prepare(&select).unwrap();
            let mut found = select.query([]).unwrap();
            while let Some(row) = found.next().unwrap() {
                let values: Vec<_> = (0..table.columns.len())
                    .map(|n| row.get_ref_unwrap(n))
                    .collect();
                after.push((table.decode)(&values).unwrap());
            }
        }
        let has = |rows: &[Row], row: &Row| rows.iter().any(|other| other.same_key(row));
        let change = |kind, row: &Row| Change {
            kind,
            row: row.clone(),
        };
        let gone = before.iter().filter(|row| !has(&after, row));
        let mut changes: Vec<_> = gone.map(|row| change(ChangeKind::Delete, row)).collect();
        for row in after.iter().filter(|row| !before.contains(row)) {
            changes.push(change(
                if has(before, row) {
                    ChangeKind::Update
                } else {
                    ChangeKind::Insert
                },
                row,
            ));
        }
        *before = after;
        let wall_ms = self.now.as_millis() as i64;
        self.event(Event::Commit(Commit {
            store,
            by,
            wall_ms,
            changes,
        }));
    }

    pub fn file(&mut self, by: Boot, mail: &Mail, change: FileChange) {
        self.event(Event::File {
            node: by.node,
            by: Some(by),
            path: Receipt::path(&SESSION.into(), &mail.id.into()).into(),
            change,
        });
    }

    /// Writes a receipt without syncing it.
    pub fn write_receipt(&mut self, by: Boot, mail: &Mail, state: &str, fields: Value) {
        let mut receipt = json!({
            "id": mail.id, "session": SESSION, "digest": "digest", "input": mail.input,
            "state": state, "admissions": [],
        });
        receipt
            .as_object_mut()
            .unwrap()
            .extend(fields.as_object().cloned().unwrap_or_default());
        self.file(by, mail, FileChange::Written(receipt.to_string().into()));
    }

    pub fn receipt(&mut self, by: Boot, mail: &Mail, state: &str, fields: Value) {
        self.write_receipt(by, mail, state, fields);
        self.file(by, mail, FileChange::Durable);
    }

    pub fn admit(&mut self, by: Boot, mail: &Mail, sequence: i64, key_suffix: &str) {
        let Mail { id, input } = mail;
        self.local(by, &format!(
            "INSERT INTO admissions (session, sequence, key, delivery, digest, input, state)
             VALUES ($session, {sequence}, 'deliver:{id}{key_suffix}', '{id}', 'digest', '{input}', 'queued')"
        ));
    }

    pub fn invoke(
        &mut self,
        boot: Boot,
        generation: i64,
        mail: &Mail,
        continuation: Option<Continuation>,
    ) {
        let turn = Arc::new(Invocation {
            session: SESSION.into(),
            generation: pinfall_gateway::ids::Generation(generation),
            delivery: mail.id.into(),
            key: format!("deliver:{}", mail.id).into(),
            input: serde_json::from_value::<Input>(mail.input.clone()).unwrap(),
            continuation,
            files: Vec::new(),
            dir: None,
            conversation: None,
        });
        let id = InvocationId(self.next());
        self.event(Event::Invoked { id, boot, turn });
    }

    /// Ends the invocation that was the last thing numbered.
    pub fn agent_returns(&mut self, end: TurnEnd) {
        let (id, result) = (InvocationId(self.counter), Arc::new(end));
        self.event(Event::InvocationEnded { id, result });
    }

    pub fn request(&mut self, to: Boot, request: Request) -> RequestId {
        let caller = match request {
            Request::Operator(_) => Caller::Operator,
            _ => Caller::Producer("ci".into()),
        };
        let (id, request) = (RequestId(self.next()), Arc::new(request));
        self.event(Event::Requested {
            id,
            step: None,
            node: to.node,
            caller,
            request,
        });
        id
    }

    pub fn answer(&mut self, id: RequestId, answer: Reply) {
        let answer = Some(Arc::new(answer));
        self.event(Event::Answered { id, answer });
    }

    /// Queues an update in the session's topic. They are numbered from 1, as their journal rows will be.
    pub fn update(&mut self, from: UserId, content: Content) {
        let number = self.updates.len() as u64 + 1;
        let update = Arc::new(Update {
            serial: Serial(number),
            id: UpdateId(500 + number as i64),
            from: Some(from),
            place: Some(PLACE),
            content,
            json: format!("payload {number}").into(),
        });
        self.updates.push(update.clone());
        self.telegram(Said::UpdateQueued(update));
    }

    pub fn hand_over(&mut self, number: usize) {
        self.telegram(Said::UpdatesDelivered {
            call: CallId(0),
            caller: telegram::Caller::Client(A.number),
            updates: vec![Serial(number as u64)],
            repeated: 0,
        });
    }

    pub fn journal(&mut self, by: Boot, number: usize) {
        self.hand_over(number);
        let Update { id, json, .. } = &*self.updates[number - 1].clone();
        self.authority(by, &format!(
            "UPDATE journal SET payload = '' WHERE state = 'settled' AND NOT awaited AND payload != '';
            INSERT INTO journal (update_id, digest, payload, state) VALUES ({id}, 'digest', '{json}', 'pending')"
        ));
    }

    pub fn confirm(&mut self, number: u64) {
        let offset = 501 + number as i64;
        let poll = self.call(A, Method::GetUpdates, |call| call.offset = Some(offset));
        let why = telegram::Deletion::Offset {
            call: poll.id,
            caller: poll.caller,
            offset,
        };
        self.telegram(Said::UpdatesDeleted {
            updates: vec![Serial(number)],
            why,
        });
    }

    pub fn settle(&mut self, number: u64, reason: &str) {
        self.authority(A, &format!("UPDATE journal SET state = 'settled', reason = '{reason}' WHERE sequence = {number}"));
    }

    /// A call arrives. Unless it is a poll, it is about the session's topic.
    pub fn call(&mut self, by: Boot, method: Method, fill: impl FnOnce(&mut Call)) -> Arc<Call> {
        let in_chat = method != Method::GetUpdates;
        let mut call = Call {
            id: CallId(self.next().into()),
            caller: telegram::Caller::Client(by.number),
            method,
            chat: in_chat.then_some(CHAT),
            topic: (in_chat && method != Method::CreateForumTopic).then_some(TOPIC),
            message: None,
            text: None,
            markup: None,
            reply_to: None,
            offset: None,
            upload: None,
            names_updates: true,
            fault: None,
        };
        fill(&mut call);
        let call = Arc::new(call);
        self.telegram(Said::CallStarted(call.clone()));
        call
    }

    pub fn answer_call(&mut self, call: Arc<Call>, answer: Answer) {
        let applied = answer == Answer::Ok;
        self.telegram(Said::CallAnswered {
            call,
            applied,
            answer,
        });
    }

    /// `key` is an intent key and its resend number.
    pub fn issue(&mut self, key: &str) {
        let topic = if key.starts_with("claim") {
            "NULL".into()
        } else {
            TOPIC.to_string()
        };
        let insert = format!(
            "INSERT INTO calls (request, session, digest, chat, topic, state, attempt, epoch, issuer)
             VALUES ('{SESSION}/{key}', $session, 'digest', $chat, {topic}, 'issued', 1, 1, 0)"
        );
        let advance = "UPDATE topics SET cursor_sequence = cursor_sequence + 1,
            cursor_generation = (SELECT max(generation) FROM sessions)";
        match key.starts_with("out:") {
            true => self.revise(A, &format!("{insert}; {advance}")),
            false => self.authority(A, &insert),
        }
    }

    pub fn record(&mut self, key: &str, changes: &str) {
        self.authority(
            A,
            &format!("UPDATE calls SET {changes} WHERE request = '{SESSION}/{key}'"),
        );
    }

    /// The leader sends a message, and Telegram posts it.
    pub fn transmit(&mut self, message: Posted) {
        let call = self.call(A, Method::SendMessage, |call| {
            (call.text, call.topic) = (Some(message.text.clone()), message.place.topic);
            call.reply_to = message.reply_to;
            call.markup = (!message.buttons.is_empty()).then(|| "inline_keyboard".into());
        });
        let (by, message) = (bot(&call), Arc::new(message));
        self.telegram(Said::MessagePosted { by, message });
        self.answer_call(call, Answer::Ok);
    }

    /// One whole, successful trip through the call ledger.
    pub fn send(&mut self, key: &str, message: Posted) {
        let id = message.id;
        self.issue(key);
        self.transmit(message);
        self.record(key, &format!("state = 'succeeded', result = {id}"));
    }
}

pub fn conflict(description: &str) -> Answer {
    Answer::Error {
        status: 409,
        description: description.into(),
        retry_after: None,
    }
}

pub fn bot(call: &Call) -> Actor {
    Actor::Bot {
        call: call.id,
        caller: call.caller,
    }
}

pub fn message(id: i64, text: &str) -> Posted {
    Posted {
        place: PLACE,
        id: MessageId(id),
        from: BOT,
        text: text.into(),
        buttons: Vec::new(),
        force_reply: false,
        reply_to: None,
    }
}
