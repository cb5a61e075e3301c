//! Questions that several checkers ask, and that span stores.

use crate::check::prelude::*;
use crate::ledger::Reply;
use crate::telegram::{Answer, ApiFault, Event as Said};

impl Facts {
    pub fn name(&self, node: Node) -> &NodeId {
        &self.names[usize::from(node.0)]
    }

    pub fn node(&self, name: &NodeId) -> Option<Node> {
        self.nodes().find(|node| self.name(*node) == name)
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node> + use<> {
        (0..self.names.len() as u8).map(Node)
    }

    pub fn local(&self, node: Node) -> &Tables {
        &self.local[usize::from(node.0)]
    }

    pub fn file(&self, node: Node, session: &SessionId, delivery: &DeliveryId) -> Option<&File> {
        self.files[usize::from(node.0)]
            .0
            .get(session)?
            .get(delivery)
    }

    /// Whether a row has taken the place of the delivery's receipt.
    pub fn is_retired(&self, node: Node, session: &SessionId, delivery: &DeliveryId) -> bool {
        (self.local(node).retired).contains_key(&(session.clone(), delivery.clone()))
    }

    /// A session's visible receipt files on a node.
    pub fn files(
        &self,
        node: Node,
        session: &SessionId,
    ) -> impl Iterator<Item = (&DeliveryId, &File)> {
        let directory = self.files[usize::from(node.0)].0.get(session);
        directory
            .into_iter()
            .flatten()
            .filter(|(_, file)| file.visible.is_some())
    }

    /// Whether the gateway may have read the file, and decided on this change, just before its damage.
    pub fn raced_damage(&self, file: &FileDelta) -> bool {
        let damage = file.old.visible.as_ref();
        let running = self.machines.running(file.node);
        damage.zip(running).is_some_and(|(damage, boot)| {
            let soon = damage.when.time..=damage.when.time + self.slack;
            soon.contains(&self.now) || self.machines.hit(boot, &[Path::Disk], soon).is_some()
        })
    }

    /// Whether what a removal took was a pin, be it one that was damaged on its way out.
    pub fn is_withdrawal(&self, file: &FileDelta) -> bool {
        let history = self.clients.history(&file.key.0, &file.key.1);
        let damaged_pin =
            file.old.is_unreadable() && history.damaged.is_some() && history.receipt.is_none();
        file.old.is_pin() || damaged_pin && self.raced_damage(file)
    }

    /// Who holds the lease, dead or alive.
    pub fn leader(&self) -> Option<&Tenure> {
        self.tenures.last().filter(|tenure| tenure.ended.is_none())
    }

    /// The poll that `event` answers, if the leader made it in its present tenure, and the answer.
    pub fn leaders_poll<'a>(&self, event: &'a Event) -> Option<(&'a Call, &'a Answer)> {
        let Event::Telegram(Said::CallAnswered { call, answer, .. }) = event else {
            return None;
        };
        let leader = self
            .leader()
            .filter(|_| call.method == Method::GetUpdates)?;
        let is_its = self.machines.caller(call.caller) == Some(leader.boot)
            && self.chat.calls.get(&call.id)?.written >= leader.began.time;
        is_its.then_some((call, answer))
    }

    pub fn session(&self, session: &SessionId) -> Option<&Stored<Session>> {
        self.authority.sessions.get(session)
    }

    /// The newest incarnation under a name.
    pub fn session_named(&self, name: &str) -> Option<&Stored<Session>> {
        let named = self
            .authority
            .sessions
            .values()
            .filter(|s| &*s.name == name);
        named.max_by_key(|session| session.incarnation)
    }

    pub fn is_closed(&self, session: &SessionId) -> bool {
        self.session(session).is_some_and(|session| session.closed)
    }

    pub fn owner(&self, session: &SessionId) -> Option<Node> {
        self.node(&self.session(session)?.owner)
    }

    /// Whether the session is closed, and its owner has begun again on an empty disk since then.
    pub fn went_with_disk(&self, session: &SessionId, since: Index) -> bool {
        let emptied = self.owner(session).and_then(|it| self.emptied.get(&it));
        self.is_closed(session) && emptied > Some(&since)
    }

    pub fn mailbox(&self, node: Node, session: &SessionId) -> Option<&Stored<Mailbox>> {
        self.local(node).mailboxes.get(session)
    }

    /// The session's mailbox on `node`, if that is its true copy rather than one left by a move.
    pub fn current_mailbox(&self, node: Node, session: &SessionId) -> Option<&Stored<Mailbox>> {
        let (record, mailbox) = (self.session(session)?, self.mailbox(node, session)?);
        let current = record.owner == *self.name(node)
            && record.generation == mailbox.generation
            && mailbox.fence != Fence::Gone;
        current.then_some(mailbox)
    }

    /// Every session with its owner.
    pub fn homes(&self) -> impl Iterator<Item = (&Stored<Session>, Node)> {
        let sessions = self.authority.sessions.values();
        sessions.filter_map(|session| Some((session, self.node(&session.owner)?)))
    }

    /// A delivery's admissions on a node, oldest first.
    pub fn admissions<'a>(
        &'a self,
        node: Node,
        session: &SessionId,
        delivery: &'a DeliveryId,
    ) -> impl DoubleEndedIterator<Item = &'a Stored<Admission>> + use<'a> {
        let all = of_session(&self.local(node).admissions, session);
        all.filter(move |admission| admission.delivery == *delivery)
    }

    /// Whether the record routes: active, well formed, and level with its session's fence.
    pub fn is_live(&self, record: &Topic) -> bool {
        let level = self
            .session(&record.session)
            .is_some_and(|s| s.fence == record.epoch);
        record.is_active() && record.version.is_some() && record.topic.0 > 0 && level
    }

    pub fn live_records(&self) -> impl Iterator<Item = &Stored<Topic>> {
        let records = self.authority.topics.values();
        records.filter(|record| self.is_live(record))
    }

    pub fn live_record(&self, session: &SessionId) -> Option<&Stored<Topic>> {
        self.records_of(session).find(|record| self.is_live(record))
    }

    pub fn records_of(&self, session: &SessionId) -> impl Iterator<Item = &Stored<Topic>> {
        let session = session.clone();
        self.authority
            .topics
            .values()
            .filter(move |record| record.session == session)
    }

    /// The records that name a topic, history included.
    pub fn records_at(&self, place: Place) -> impl Iterator<Item = &Stored<Topic>> {
        self.authority
            .topics
            .values()
            .filter(move |record| record.place() == place)
    }

    /// The record to which a message in `place` must be routed, if there is one.
    pub fn route_from(&self, place: Place) -> Option<&Stored<Topic>> {
        let mut records = self.records_at(place);
        let first = records.next()?;
        (records.next().is_none() && self.is_live(first)).then_some(first)
    }

    /// Whether the harness has damaged any of the session's topic records.
    pub fn was_damaged(&self, session: &SessionId) -> bool {
        self.records_of(session)
            .any(|record| self.damaged_records.contains_key(&record.record))
    }

    /// Whether both the update's sender and its chat are allowed. Unknown for a raw payload.
    pub fn is_authorised(&self, update: &Update) -> Option<bool> {
        let (user, place) = (update.from?, update.place?);
        Some(
            self.setup.allowed_users.contains(&user)
                && self.setup.allowed_chats.contains(&place.chat),
        )
    }

    /// The id under which a journal row is delivered.
    pub fn delivery_of(&self, sequence: i64) -> DeliveryId {
        let identity = self.authority.identity.values().next();
        let random = identity.map_or("", |identity| &identity.random);
        format!("{}{random:.16}{sequence:016x}", DeliveryId::BUS_PREFIX).into()
    }

    /// The update behind a delivery, if it came from Telegram.
    pub fn update_behind(&self, delivery: &DeliveryId) -> Option<&Queued> {
        self.chat.journaled(sequence_in(delivery)?)
    }

    /// The client's request that `event` answers, and the answer.
    pub fn request_answered<'a>(&'a self, event: &'a Event) -> Option<(&'a Asked, &'a Reply)> {
        let Event::Answered { id, answer } = event else {
            return None;
        };
        Some((self.clients.requests.get(id)?, answer.as_ref()?))
    }

    /// Whether anything since `since` can have used up attempts at these retry-safe calls.
    pub fn hindered(&self, method: Method, about: impl Fn(&Call) -> bool, since: Duration) -> bool {
        let deposed = self
            .tenures
            .iter()
            .any(|tenure| tenure.ended.is_some_and(|ended| ended.time >= since));
        self.chat.any_call_failed(method, about) || self.machines.troubled_since(since) || deposed
    }

    /// Until when some question was rightly waiting for its deadline. One that was set by a clock
    /// running ahead falls later than the script says.
    pub fn last_deadline(&self) -> Duration {
        let waited_until = |decision: &Stored<Decision>| {
            let due = u64::try_from(decision.deadline? - self.started_wall_ms).ok()?;
            let resolved = self.authority.resolutions.get(&decision.decision);
            Some(
                resolved
                    .map_or(Duration::MAX, |it| it.time)
                    .min(Duration::from_millis(due)),
            )
        };
        let decisions = self.authority.decisions.values();
        decisions.filter_map(waited_until).max().unwrap_or_default()
    }

    /// Whether a `/stop` has marked the admission on that node. The people's judge says if it should have.
    pub fn is_stopped(&self, node: Node, turn: &Admission) -> bool {
        let mark = (
            turn.session.clone(),
            format!("stop:{}", turn.delivery).into(),
        );
        self.local(node).commands.contains_key(&mark)
    }

    /// Whether the agent that asked a live question has gone, with its process or in a move.
    pub fn has_lost_its_agent(&self, turn: &Admission) -> bool {
        let asker = self.clients.turns_of(turn).next_back();
        let moved = |since: Index| {
            self.authority
                .moves
                .values()
                .any(|it| it.session == turn.session && it.at > since)
        };
        turn.has_live_question()
            && asker.is_some_and(|it| self.machines.death(it.boot).is_some() || moved(it.began.at))
    }

    pub fn is_pending(&self, decision: &DecisionId) -> bool {
        !self.authority.resolutions.contains_key(decision)
    }

    /// A request's last transmission, if that reached Telegram.
    pub fn last_arrival(&self, request: &str) -> Option<&Arrived> {
        let flight = self.sends.get(request)?.flights.last()?;
        self.chat.calls.get(&flight.call?)
    }

    /// The fault that explains why nobody knows how a request's last transmission ended.
    ///
    /// It must have hit that very call, or its boot between `issued` and the moment by which a
    /// healthy leader would have recorded the answer.
    pub fn doubt_about(&self, request: &str) -> Option<Index> {
        let flight = self.sends.get(request)?.flights.last()?;
        let arrived = self.last_arrival(request);
        if let Some(arrived) = arrived
            && arrived.call.fault.is_some_and(hides_the_outcome)
        {
            return Some(arrived.at);
        }
        let answered = arrived.and_then(|arrived| Some(arrived.answer.as_ref()?.1.time));
        let landing = answered.unwrap_or(flight.issued.time) + self.slack;
        let in_flight = flight.issued.time..=landing;
        let (boot, machines) = (flight.boot, &self.machines);

        let tenure = self
            .tenures
            .iter()
            .rfind(|t| t.boot == boot && t.began.at < flight.issued.at);
        let stops = [machines.death(boot), tenure.and_then(|tenure| tenure.ended)];
        let stopped = stops.into_iter().flatten().min_by_key(|stop| stop.at);
        let locked_out = || {
            let gave_up = stopped
                .map(|stop| stop.at)
                .or_else(|| machines.hit(boot, &[Path::Authority], flight.issued.time..=self.now));
            gave_up.and(machines.hit(boot, &[Path::AuthorityLock], in_flight.clone()))
        };
        let stopped_in_flight = stopped.filter(|stop| stop.time <= landing);
        stopped_in_flight
            .map(|stop| stop.at)
            .or_else(|| machines.hit(boot, &[Path::Telegram, Path::Authority], in_flight.clone()))
            .or_else(locked_out)
    }
}

fn hides_the_outcome(fault: ApiFault) -> bool {
    use ApiFault::*;
    matches!(
        fault,
        Hang | LostResponse | Truncated | LateEffect | ServerError | ServerErrorAfterEffect
    )
}
