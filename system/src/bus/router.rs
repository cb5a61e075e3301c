//! Routing, in journal order: service messages, then answers, then sessions. Whatever is meant for
//! the gateway and reaches no session gets a notice.

use super::commands::{self, Command};
use super::journal::{self, Lane, Route, Row, Settlement};
use super::{Job, Leader, Next, edits, notices, paste, rebind};
use crate::decisions::answers;
use crate::env::{Guard, Guards, Op, Tx};
use crate::ids::{ChatId, NodeId, RebindId, Sequence, SessionId};
use crate::notice::Notice;
use crate::registry::routing::{self, Absence};
use crate::registry::service::{self, Creation};
use crate::runtime::{Result, TxResult};
use crate::telegram::update::{Act, ActKind, Update, first_word};

const BATCH_ROWS: u32 = 64;

pub(super) async fn step(leader: &Leader) -> Result<Next> {
    let read = |tx: &Tx| {
        Ok((
            journal::oldest(tx, None, BATCH_ROWS)?,
            commands::bot_name(tx)?,
        ))
    };
    let (rows, bot) = leader.read(read).await?;
    let full = rows.len() == BATCH_ROWS as usize;
    for row in rows {
        if let Some(reason) = route(leader, &row, &bot).await? {
            leader.settle(row.sequence, reason).await?;
        }
    }
    Ok(if full { Next::Again } else { Next::Done })
}

/// Returns why the row is to be settled, unless that is done or it was given a session.
async fn route(leader: &Leader, row: &Row, bot: &str) -> Result<Option<Settlement>> {
    let Ok(update) = serde_json::from_str::<Update>(&row.payload) else {
        return Ok(Some(Settlement::Undecodable));
    };
    if let Some(message) = update
        .message
        .as_ref()
        .filter(|message| message.is_service())
    {
        return service::apply(leader, message).await.map(Some);
    }
    if let Some(settlement) = answers::consume(leader, row.sequence, &update).await? {
        return Ok(Some(settlement));
    }
    let Some(act) = update.act() else {
        return Ok(Some(Settlement::Unroutable));
    };
    let config = &leader.node.config;
    // A private chat that is not listed reaches no session, but its user is told so.
    let private = act.is_private() && config.allowed_users.contains(&act.user);
    let allowed = config.allows(act.user, act.chat) || private;
    if !(allowed || act.anonymous && config.allowed_chats.contains(&act.chat)) {
        return Ok(Some(Settlement::Unauthorised));
    }
    // A message in a topic quotes its creation, which may be the only news of it.
    let message = update.message.or(update.edited_message);
    let quoted = message.and_then(|message| message.reply_to_message);
    let creation = quoted.and_then(|quoted| Creation::shown_by(leader, &quoted));
    let routing = Routing {
        sequence: row.sequence,
        for_us: private || creation.is_some() || act.calls(bot),
        allowed,
        listed: config.allows(act.user, act.chat),
        me: config.node.clone(),
        bot: bot.to_owned(),
        forum: config.chat,
        overflows: leader.overflows.get(),
        guards: leader.env().guards(),
        act,
    };
    let opens = matches!(Command::of(&routing.act, bot), Some((Command::New, _)));
    let write = move |tx: &Tx| {
        let found = creation
            .map(|creation| creation.record(tx, routing.guards))
            .transpose()?;
        Ok((found, routing.store(tx)?))
    };
    let (found, job) = leader.write(Op::Route, write).await?;
    found.into_iter().for_each(|found| found.follow_up(leader));
    job.into_iter().for_each(|job| leader.wake(job));
    if opens {
        leader.node.heartbeat.hurry();
    }
    Ok(None)
}

/// One act, on its way to a session or a notice.
struct Routing {
    sequence: Sequence,
    act: Act,
    /// It is meant for the gateway even if no session ever had its topic.
    for_us: bool,
    /// Otherwise it is an anonymous administrator's, and can only get a notice.
    allowed: bool,
    /// Its chat is allowed too, and is not just an allowed user's private one.
    listed: bool,
    me: NodeId,
    /// The bot's username.
    bot: String,
    forum: ChatId,
    /// The journal is past its limit.
    overflows: bool,
    guards: Guards,
}

impl Routing {
    /// Returns the job that takes it from here.
    fn store(&self, tx: &Tx) -> TxResult<Option<Job>> {
        let act = &self.act;
        let unrouted =
            "SELECT 1 FROM journal WHERE sequence = ? AND session ISNULL AND state != 'settled'";
        if !tx.exists(unrouted, [self.sequence])? {
            return Ok(None);
        }
        if act.kind == ActKind::Edit && self.guards.on(Guard::EditIsNoTurn) {
            return self.edit(tx);
        }
        // An album is refused as a whole, once it is all here.
        let attachment = act
            .attachment
            .filter(|_| act.album.is_none() && self.guards.on(Guard::RefuseAttachments));
        let unfit = (!self.allowed).then_some(Notice::Anonymous);
        let unfit = unfit.or(attachment.map(Notice::Attachment));
        if let Some(notice) = unfit {
            return self.refuse(tx, notice);
        }
        let command = Command::of(act, &self.bot);
        let joins = if act.album.is_some() {
            Guard::JoinAlbum
        } else {
            Guard::JoinPaste
        };
        if self.guards.on(joins)
            && !matches!(command, Some((_, "")))
            && let Some(session) = paste::join(tx, self.sequence, act)?
        {
            return Ok(Some(Job::offers_to(&session)));
        }
        let lane = match command {
            Some((Command::Help, _)) => {
                return self.tell(tx, Settlement::Command, Notice::Help(&Command::help()));
            }
            Some((Command::New, name)) if self.listed => return self.open(tx, name),
            Some((Command::Continue | Command::Stop | Command::Status, _)) => Lane::Control,
            _ => Lane::Queue,
        };
        if let Some(topic) = act.topic {
            if let Some((Command::Restore, rest)) = command.filter(|_| act.chat == self.forum) {
                let (name, prompt) = first_word(rest);
                match rebind::restore(tx, &name.into(), act.chat, topic, self.sequence)? {
                    Err(why) => {
                        return self.tell(tx, Settlement::Rebind, Notice::NotRestored(&why));
                    }
                    // The notice follows when the rebind is decided.
                    Ok(session) if prompt.is_empty() => {
                        self.assign(tx, session, Route::Rebind, lane, None)?;
                        return self.settle(tx, Settlement::Rebind);
                    }
                    Ok(_) => {}
                }
            }
            if let Some((session, operation)) = rebind::intended_for(tx, act.chat, topic)? {
                return self.assign(tx, session, Route::Rebind, lane, Some(operation));
            }
            if let Some(session) = routing::session_at(tx, act.chat, topic, self.guards)? {
                // A paste or an album gets in, since its later parts could run without it.
                let is_plain =
                    lane == Lane::Queue && act.kind == ActKind::Message && !paste::may_go_on(act);
                if self.overflows && is_plain && journal::is_stuck(tx, &session)? {
                    return self.decline(tx, Settlement::NoRoom, Notice::NoRoom(&session));
                }
                return self.assign(tx, session, Route::Topic, lane, None);
            }
        } else if act.kind == ActKind::Gesture {
            let owner = "SELECT session FROM messages WHERE chat = ? AND message = ?";
            if let Some(session) = tx.value(owner, (act.chat, act.message))? {
                return self.assign(tx, session, Route::Message, lane, None);
            }
        }
        if self.listed && matches!(command, Some((Command::Status, _))) {
            let sessions = commands::open_sessions(tx)?;
            return self.tell(tx, Settlement::Command, Notice::OpenSessions(&sessions));
        }
        self.turn_away(tx)
    }

    fn open(&self, tx: &Tx, name: &str) -> TxResult<Option<Job>> {
        match commands::open(tx, name, &self.me)? {
            Ok(session) => self.tell(tx, Settlement::Command, Notice::Opened(&session)),
            Err(why) => self.tell(tx, Settlement::Command, Notice::NotOpened(&why)),
        }
    }

    fn absence(&self, tx: &Tx) -> TxResult<Option<(SessionId, Absence)>> {
        (self.act.topic).map_or(Ok(None), |topic| routing::absence(tx, self.act.chat, topic))
    }

    /// For a message that no session could take, if it is meant for the gateway at all.
    fn refuse(&self, tx: &Tx, notice: Notice) -> TxResult<Option<Job>> {
        let (chat, topic) = (self.act.chat, self.act.topic);
        let intended = topic.map(|topic| rebind::intended_for(tx, chat, topic));
        match self.for_us
            || self.absence(tx)?.is_some()
            || intended.transpose()?.flatten().is_some()
        {
            true => self.tell(tx, Settlement::Unroutable, notice),
            false => self.settle(tx, Settlement::Unroutable),
        }
    }

    fn turn_away(&self, tx: &Tx) -> TxResult<Option<Job>> {
        let absence = self.absence(tx)?;
        let silent = self.act.kind == ActKind::Gesture || !self.guards.on(Guard::TellUnrouted);
        let notice = match &absence {
            _ if silent => return self.settle(tx, Settlement::Unroutable),
            Some((session, Absence::Closed)) => Notice::SessionClosed(session),
            Some((session, Absence::Left)) => Notice::SessionLeft(session),
            Some((session, Absence::InDoubt)) => Notice::RecordDamaged(session),
            None if self.for_us => Notice::NoSessionHere,
            None => return self.settle(tx, Settlement::Unroutable),
        };
        self.decline(tx, Settlement::Unroutable, notice)
    }

    /// For a prompt that is fit to run, and will not.
    fn decline(&self, tx: &Tx, reason: Settlement, notice: Notice) -> TxResult<Option<Job>> {
        paste::end_before(tx, &self.act)?;
        self.tell(tx, reason, notice)
    }

    /// An edit follows its message while that may still wait for its turn.
    fn edit(&self, tx: &Tx) -> TxResult<Option<Job>> {
        let earlier = journal::versions(tx, &self.act)?;
        let before = earlier.last().map(Row::words);
        let for_us = self.for_us || before.is_some() || self.absence(tx)?.is_some();
        if !for_us || before == Some(Some(journal::words(&self.act))) {
            return self.settle(tx, Settlement::Edit);
        }
        match edits::follows(tx, &earlier, &self.bot)? {
            Some((session, lane)) => self.assign(tx, session, Route::Message, lane, None),
            None => self.tell(tx, Settlement::Edit, Notice::EditNotUsed),
        }
    }

    fn assign(
        &self,
        tx: &Tx,
        session: SessionId,
        route: Route,
        lane: Lane,
        rebind: Option<RebindId>,
    ) -> TxResult<Option<Job>> {
        if self.act.kind != ActKind::Gesture {
            journal::locate(tx, self.sequence, &self.act)?;
        }
        let awaited = self.act.kind == ActKind::Message;
        tx.run(
            "UPDATE journal SET session = ?, route = ?, lane = ?, rebind = ?, awaited = ?
             WHERE sequence = ?",
            (&session, route, lane, rebind, awaited, self.sequence),
        )?;
        Ok(Some(Job::Forward(session, lane)))
    }

    fn tell(&self, tx: &Tx, reason: Settlement, notice: Notice) -> TxResult<Option<Job>> {
        journal::locate(tx, self.sequence, &self.act)?;
        notices::add(tx, self.sequence, &notice)?;
        self.settle(tx, reason)?;
        Ok(Some(Job::Notify(self.act.chat)))
    }

    fn settle(&self, tx: &Tx, reason: Settlement) -> TxResult<Option<Job>> {
        journal::settle(tx, self.sequence, reason).map(|()| None)
    }
}
