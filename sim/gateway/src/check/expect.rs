//! Holds a finished run to what its scenario expects.

use pinfall_gateway::agent::Outcome;

use super::people::{People, Shown};
use super::prelude::*;
use super::{Property, witness};
use crate::ledger::Reply;
use crate::scenario::{Count, Expect, FinalExpect, Plan, StepId};

pub(super) struct Expectations {
    steps: Vec<(StepId, Expect)>,
    last: FinalExpect,
    fired: BTreeMap<StepId, (Moment, Text)>,
    /// The updates that each step made.
    sent: BTreeMap<StepId, Vec<Serial>>,
    operator_actions: u64,
    /// Only those that the scenario counts.
    operations: BTreeMap<&'static str, usize>,
    recoveries: BTreeMap<&'static str, usize>,
}

/// What came of one step.
struct Trace<'a> {
    deliveries: Vec<(&'a DeliveryKey, &'a History)>,
    turns: Vec<&'a Turn>,
    shown: Shown,
    /// The last answer that the step's client got.
    answer: Option<(&'a Reply, Moment)>,
}

impl Expectations {
    pub fn new(plan: &Plan) -> Self {
        let steps = plan
            .steps
            .iter()
            .filter_map(|step| Some((step.id, step.expect.clone()?)));
        Self {
            steps: steps.collect(),
            last: plan.setup.expect.clone(),
            fired: BTreeMap::new(),
            sent: BTreeMap::new(),
            operator_actions: 0,
            operations: zeroes(&plan.setup.expect.operations),
            recoveries: zeroes(&plan.setup.expect.recoveries),
        }
    }

    /// Counts the gateway's own labels, which no invariant looks at.
    pub fn tally(&mut self, event: &Event) {
        let counter = match event {
            Event::Operation {
                name, after: false, ..
            } => self.operations.get_mut(name),
            Event::Recovery { name, .. } => self.recoveries.get_mut(name),
            _ => None,
        };
        if let Some(counter) = counter {
            *counter += 1;
        }
    }

    pub fn event(&mut self, out: &mut Findings, event: &Event) {
        match event {
            Event::StepFired { step, action } => {
                let (at, time) = (out.current.unwrap_or_default(), out.now);
                self.fired
                    .insert(*step, (Moment { at, time }, action.clone()));
            }
            Event::StepSent { step, update } => {
                self.sent.entry(*step).or_default().push(*update);
            }
            Event::Checked {
                failure: Some(failure),
                ..
            } => {
                out.violate(
                    Property::Expectation,
                    &[],
                    format!("a check failed: {failure}"),
                );
            }
            Event::Operator(_) => self.operator_actions += 1,
            _ => {}
        }
    }

    /// A step that never fired makes the run inconclusive, which is not the judge's to say.
    pub fn finish(&self, facts: &Facts, people: &People, out: &mut Findings) {
        for (step, expect) in &self.steps {
            let Some((fired, action)) = self.fired.get(step) else {
                continue;
            };
            let trace = self.trace(facts, people, *step);
            if let Err(unmet) = self.step(facts, people, expect, &trace, *fired) {
                let turns = trace.turns.iter().take(3).map(|turn| Some(turn.began.at));
                let evidence: Vec<_> = turns
                    .chain([Some(fired.at), trace.answer.map(|(_, when)| when.at)])
                    .collect();
                out.violate(
                    Property::Expectation,
                    &evidence,
                    format!("after \"{action}\", expected {unmet}"),
                );
            }
        }
        if let Err(unmet) = self.at_the_end(facts) {
            out.violate(
                Property::Expectation,
                &[],
                format!("at the end, expected {unmet}"),
            );
        }
    }

    fn trace<'a>(&self, facts: &'a Facts, people: &People, step: StepId) -> Trace<'a> {
        let sent = self.sent.get(&step).map_or(&[][..], Vec::as_slice);
        let said = sent.first().and_then(|serial| people.source_of(*serial));
        let asked: Vec<_> = facts
            .clients
            .requests
            .values()
            .filter(|asked| asked.step == Some(step))
            .collect();
        let belongs = |(session, id): &DeliveryKey, history: &History| {
            let turn = history
                .turns
                .first()
                .map(|id| &facts.clients.turns[id].turn);
            let update = facts.update_behind(id).map(|queued| &queued.update.serial);
            let mut mails = asked.iter().filter_map(|asked| asked.mail());
            let imported = asked
                .iter()
                .filter_map(|asked| asked.ticket(id))
                .any(|(to, _)| to == session);
            update.is_some() && update == sent.first()
                || mails.any(|mail| mail.id == *id && mail.session.as_str() == session.name())
                || imported
                || said.is_some() && turn.map(|turn| witness::source(turn)) == said
        };
        let deliveries: Vec<_> = facts
            .clients
            .deliveries
            .iter()
            .filter(|(key, history)| belongs(key, history))
            .collect();
        let turns = deliveries
            .iter()
            .flat_map(|(_, history)| &history.turns)
            .map(|id| &facts.clients.turns[id]);
        let mut turns: Vec<_> = turns.collect();
        turns.sort_by_key(|turn| turn.began.at);
        let answers = asked
            .iter()
            .filter_map(|asked| Some((asked.answer.as_deref()?, asked.ended?)));
        let mut shown = Shown::default();
        for more in sent.iter().map(|serial| people.shown_for(*serial)) {
            shown.replies.extend(more.replies);
            shown.notices.extend(more.notices);
            shown.repeats += more.repeats;
        }
        for ((_, id), _) in &deliveries {
            shown.notices.extend(people.notices_naming(&id.0));
        }
        Trace {
            shown,
            answer: answers.max_by_key(|(_, when)| when.at),
            deliveries,
            turns,
        }
    }

    fn step(
        &self,
        facts: &Facts,
        people: &People,
        expect: &Expect,
        trace: &Trace,
        fired: Moment,
    ) -> Result<(), String> {
        let Shown {
            replies,
            notices,
            repeats,
        } = &trace.shown;
        let runs = trace
            .turns
            .iter()
            .filter(|turn| turn.turn.continuation.is_none());
        count("runs", expect.runs, runs.count())?;
        count("replies", expect.replies, replies.len())?;
        count("repeats", expect.repeats, *repeats)?;
        count("notices", expect.notices, notices.len())?;
        count("buttons", expect.buttons, trace.keyboards(facts))?;
        if let Some(wanted) = &expect.outcome {
            let received = trace
                .turns
                .iter()
                .rev()
                .find_map(|turn| turn.turn.continuation.as_ref());
            let received = received.map(|next| match &next.outcome {
                Outcome::Answered { pick, .. } => pick.choice.to_string(),
                Outcome::Expired => "expired".into(),
                Outcome::Cancelled => "cancelled".into(),
                Outcome::Refused { .. } => "refused".into(),
            });
            same("the outcome", wanted, received.as_deref())?;
        }
        if let Some(wanted) = &expect.answer {
            let names = trace.answer_names();
            let matching = names.iter().find(|name| *name == wanted);
            same(
                "the answer",
                wanted,
                matching.or(names.first()).map(String::as_str),
            )?;
        }
        if let Some(limit) = expect.within {
            let last_message = replies.iter().max().or(notices.iter().max()).copied();
            match last_message.or(trace.answer.map(|(_, when)| when.time)) {
                Some(done) if done - fired.time <= limit => {}
                Some(done) => {
                    return Err(format!(
                        "a reply within {limit:?}, but it took {:?}",
                        done - fired.time
                    ));
                }
                None => return Err(format!("a reply within {limit:?}, but none came")),
            }
        }
        if let Some(other) = expect.after {
            let theirs = self
                .trace(facts, people, other)
                .turns
                .first()
                .map(|turn| turn.began.at);
            if theirs.is_none() || trace.turns.first().map(|turn| turn.began.at) < theirs {
                return Err("its turn to start after that of the step it names".into());
            }
        }
        Ok(())
    }

    fn at_the_end(&self, facts: &Facts) -> Result<(), String> {
        let created_for = |name: &str| -> Vec<&ShownTopic> {
            let claims = || {
                facts
                    .authority
                    .claims
                    .values()
                    .filter(|claim| claim.session.name() == name)
            };
            let topics = facts.chat.topics.values().filter(|topic| topic.by_bot);
            topics
                .filter(|topic| claims().any(|claim| topic.first_name.ends_with(&*claim.nonce)))
                .collect()
        };
        for (name, wanted) in &self.last.topics {
            count(
                &format!("topics for {name}"),
                Some(*wanted),
                created_for(&name.to_string()).len(),
            )?;
        }
        for (name, wanted) in &self.last.closed_topics {
            let closed = created_for(&name.to_string())
                .into_iter()
                .filter(|topic| topic.closed_by_bot);
            count(
                &format!("closed topics for {name}"),
                Some(*wanted),
                closed.count(),
            )?;
        }
        for (name, wanted) in &self.last.owner {
            let owner = facts
                .session_named(&name.to_string())
                .map(|session| session.owner.as_str());
            same(&format!("{name}'s owner"), &wanted.to_string(), owner)?;
        }
        for (name, wanted) in &self.last.title {
            let records = facts
                .authority
                .topics
                .values()
                .filter(|record| record.session.name() == name.to_string());
            let newest = records.max_by_key(|record| (!record.retired, record.born.at));
            let title = newest
                .and_then(|record| facts.chat.topics.get(&record.place()))
                .map(|topic| &*topic.name);
            same(&format!("{name}'s title"), wanted, title)?;
        }
        for (method, wanted) in &self.last.calls {
            let calls =
                facts.chat.calls.values().filter(|a| {
                    a.call.method == *method && a.call.caller != telegram::Caller::Rival
                });
            count(&format!("{method} calls"), Some(*wanted), calls.count())?;
        }
        for (op, wanted) in &self.last.operations {
            let begun = self.operations[<&str>::from(op)];
            count(&format!("{op} operations"), Some(*wanted), begun)?;
        }
        for (branch, wanted) in &self.last.recoveries {
            let taken = self.recoveries[<&str>::from(branch)];
            count(&format!("{branch} recoveries"), Some(*wanted), taken)?;
        }
        count("elections", self.last.elections, facts.tenures.len())?;
        count(
            "operator actions",
            self.last.operator_actions,
            self.operator_actions as usize,
        )
    }
}

impl Trace<'_> {
    fn owns(&self, session: &SessionId, delivery: &DeliveryId) -> bool {
        self.deliveries
            .iter()
            .any(|((of, id), _)| (of, id) == (session, delivery))
    }

    /// The messages that still show buttons of its questions.
    fn keyboards(&self, facts: &Facts) -> usize {
        let continued = self
            .turns
            .iter()
            .filter_map(|turn| Some(&turn.turn.continuation.as_ref()?.decision));
        let admissions = facts
            .nodes()
            .flat_map(|node| facts.local(node).admissions.values());
        let parked = admissions
            .filter(|a| self.owns(&a.session, &a.delivery))
            .filter_map(|a| a.decision.as_ref());
        let questions: BTreeSet<_> = continued.chain(parked).collect();
        let shown = facts.chat.messages.values().filter(|shown| !shown.deleted);
        let buttons = shown.filter_map(|shown| {
            facts
                .authority
                .buttons
                .get(&shown.message.buttons.first()?.first()?.data)
        });
        buttons
            .filter(|button| questions.contains(&button.decision))
            .count()
    }

    /// The words that describe its final answer: the result, then any reason.
    fn answer_names(&self) -> Vec<String> {
        let with_reason = |state: DeliveryState, reason| {
            let reason = serde_json::to_value::<Option<_>>(reason).ok();
            let reason = reason.and_then(|reason| Some(reason.as_str()?.to_owned()));
            [state.to_string()].into_iter().chain(reason).collect()
        };
        match self.answer.map(|(reply, _)| reply) {
            Some(Err(refused)) => vec![refused.refusal.to_string()],
            Some(Ok(Response::Answer(answer))) => with_reason(answer.state, answer.reason),
            Some(Ok(Response::Deferred)) => vec!["deferred".into()],
            Some(Ok(Response::Rebind(state))) => vec![state.to_string()],
            Some(Ok(Response::Moved(report))) => vec![report.ending.to_string()],
            Some(Ok(Response::Drained(report))) => match report.blocked {
                Some(reason) => vec!["blocked".into(), reason.to_string()],
                None => vec!["relocated".into()],
            },
            Some(Ok(Response::Status(status))) => {
                vec![status.role.to_string(), status.state.to_string()]
            }
            Some(Ok(Response::Done | Response::Located(_))) => vec!["done".into()],
            // A Telegram user gets no answer, so the receipt stands in for one.
            None => {
                let ending = self
                    .deliveries
                    .iter()
                    .find_map(|(_, history)| history.ending.as_ref());
                ending.map_or(Vec::new(), |(receipt, _)| {
                    with_reason(receipt.state, receipt.reason)
                })
            }
        }
    }
}

fn zeroes<K: Copy + Into<&'static str>>(
    wanted: &BTreeMap<K, Count>,
) -> BTreeMap<&'static str, usize> {
    wanted.keys().map(|&key| (key.into(), 0)).collect()
}

fn count(what: &str, wanted: Option<Count>, seen: usize) -> Result<(), String> {
    match wanted {
        Some(wanted) if !wanted.contains(seen as u64) => {
            Err(format!("{what}: {wanted}, but saw {seen}"))
        }
        _ => Ok(()),
    }
}

fn same(what: &str, wanted: &str, seen: Option<&str>) -> Result<(), String> {
    match seen {
        Some(seen) if seen == wanted => Ok(()),
        Some(seen) => Err(format!("{what} to be {wanted:?}, but it is {seen:?}")),
        None => Err(format!("{what} to be {wanted:?}, but there is none")),
    }
}
