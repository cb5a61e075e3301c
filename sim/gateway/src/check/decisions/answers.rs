//! `legitimate-answer`, `answers-are-not-turns` and `journal-progress`: what becomes of an answer.

use pinfall_gateway::agent::{Outcome, Pick, Provenance, Question};

use crate::check::prelude::*;
use crate::ledger::outcome;

/// How long an undisturbed leader may take to settle an answer. It needs nobody else for that.
const ANSWER_BOUND: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Answers {
    /// The journal rows of all presses and replies to prompts.
    journaled: BTreeMap<i64, Moment>,
}

impl Checker for Answers {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for entry in inserted(&tx.journal) {
            if facts
                .chat
                .journaled(entry.sequence)
                .is_some_and(|queued| facts.chat.is_answer(&queued.update))
            {
                self.journaled.insert(entry.sequence, facts.moment());
            }
        }
        for (_, resolution) in written(&tx.resolutions) {
            if let Some(decision) = facts.authority.decisions.get(&resolution.decision) {
                self.resolved(facts, out, tx, decision, resolution);
            }
        }
        for entry in became(&tx.journal, |entry| entry.state == JournalState::Settled) {
            if let Some(journaled) = self.journaled.get(&entry.sequence) {
                settled(facts, out, tx, entry, *journaled);
            }
        }
        for admission in tx.admitted() {
            if let Some(queued) = facts.update_behind(&admission.delivery) {
                require!(
                    out,
                    AnswersAreNotTurns,
                    !facts.chat.is_answer(&queued.update),
                    [queued.queued.at],
                    "{} admitted {} as a turn, though it answers a question",
                    admission.session,
                    Quoted(&admission.input.text)
                );
            }
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for entry in self
            .journaled
            .keys()
            .filter_map(|sequence| facts.authority.journal.get(sequence))
        {
            if entry.state != JournalState::Settled {
                owe!(
                    owed,
                    JournalProgress,
                    [
                        facts.chat.journaled(entry.sequence).map(|q| q.queued.at),
                        entry.born.at
                    ],
                    "the answer in update {} is journaled, but has not settled",
                    entry.update_id
                );
            }
        }
    }
}

impl Answers {
    fn resolved(
        &self,
        facts: &Facts,
        out: &mut Findings,
        tx: &Tx,
        decision: &Stored<Decision>,
        resolution: &Resolution,
    ) {
        let (id, question) = (&decision.decision, &decision.request.question);
        let overdue = is_overdue(decision, tx);
        let input = resolution
            .sequence
            .and_then(|sequence| facts.chat.journaled(sequence));
        let (legitimate, kind) = match &*resolution.outcome {
            Outcome::Answered {
                pick,
                provenance: Provenance::Telegram,
            } => {
                let matches = input.is_some_and(|input| {
                    eligible(facts, &input.update)
                        .is_some_and(|(of, said)| of.decision == *id && said == *pick)
                        && resolution.actor == input.update.from
                });
                (matches && !overdue, "decisions-answered")
            }
            Outcome::Answered {
                pick,
                provenance: Provenance::Operator,
            } => (
                facts.clients.asked(Instruction::Answer(id, pick))
                    && is_valid(question, pick)
                    && !overdue,
                "decisions-answered",
            ),
            Outcome::Answered {
                pick,
                provenance: Provenance::Timeout,
            } => (
                overdue && question.default.as_ref() == Some(pick) && resolution.actor.is_none(),
                "decisions-timed-out",
            ),
            Outcome::Expired => (overdue && question.default.is_none(), "decisions-timed-out"),
            Outcome::Cancelled => (
                facts.clients.asked(Instruction::Cancel(id))
                    || facts.nodes().any(|node| {
                        of_session(&facts.local(node).admissions, &decision.session).any(|turn| {
                            turn.decision.as_ref() == Some(id)
                                && (facts.is_stopped(node, turn) || facts.has_lost_its_agent(turn))
                        })
                    }),
                "decisions-cancelled",
            ),
            Outcome::Refused { .. } => (false, "decisions-cancelled"),
        };
        out.saw(kind);
        require!(
            out,
            LegitimateAnswer,
            legitimate,
            [decision.born.at, input.map(|input| input.queued.at)],
            "question {} resolved as {}, which no valid, authorised and timely input supports",
            Short(&id.0),
            outcome(&resolution.outcome)
        );

        let earlier = self
            .journaled
            .keys()
            .take_while(|sequence| Some(**sequence) < resolution.sequence);
        let mut earlier = earlier.filter_map(|sequence| facts.chat.journaled(*sequence));
        let beaten = earlier.find(|queued| {
            eligible(facts, &queued.update).is_some_and(|(of, _)| of.decision == *id)
        });
        require!(
            out,
            LegitimateAnswer,
            beaten.is_none(),
            [beaten.map(|q| q.queued.at), input.map(|q| q.queued.at)],
            "question {} went to a later answer than the first eligible one in the journal",
            Short(&id.0)
        );
    }
}

fn settled(facts: &Facts, out: &mut Findings, tx: &Tx, entry: &JournalEntry, journaled: Moment) {
    let Some(queued) = facts.chat.journaled(entry.sequence) else {
        return;
    };
    let (update, id) = (&queued.update, entry.update_id);
    if let Some((decision, _)) = eligible(facts, update) {
        require!(
            out,
            LegitimateAnswer,
            !facts.is_pending(&decision.decision) || is_overdue(decision, tx),
            [queued.queued.at],
            "the valid answer in update {id} was set aside, and its question is still pending"
        );
    }
    let acted_on = matches!(
        entry.reason,
        Some(Settlement::Answered | Settlement::Prompted)
    );
    require!(
        out,
        LegitimateAnswer,
        !acted_on || facts.is_authorised(update) == Some(true),
        [queued.queued.at],
        "update {id} is from a stranger, yet was taken as an answer"
    );

    let since = tx.leader.map_or(journaled.time, |leader| {
        leader.began.time.max(journaled.time)
    });
    let bound = facts.machines.at_most(tx.by.node, ANSWER_BOUND);
    let paths = [Path::Authority, Path::AuthorityLock];
    let disturbed = || {
        facts
            .machines
            .hit(
                tx.by,
                &paths,
                since.saturating_sub(facts.tuning.backoff_limit)..=facts.now,
            )
            .is_some()
    };
    require!(
        out,
        JournalProgress,
        facts.now - since <= bound || disturbed(),
        [journaled.at],
        "the answer in update {id} waited {:?} under a leader that could reach the authority",
        facts.now - since
    );
}

fn is_overdue(decision: &Decision, tx: &Tx) -> bool {
    decision
        .deadline
        .is_some_and(|deadline| tx.wall_ms >= deadline)
}

/// The question that an update validly answers, and how. What the user saw decides: the button's
/// label, or the prompt that was replied to.
fn eligible<'a>(facts: &'a Facts, update: &Update) -> Option<(&'a Stored<Decision>, Pick)> {
    let (decision, pick) = match &update.content {
        Content::Press { data, label, .. } => {
            let decision = facts
                .authority
                .decisions
                .get(&facts.authority.buttons.get(data)?.decision)?;
            let mut choices = decision.request.question.choices.iter();
            let choice = choices.find(|choice| *choice.label == **label)?.id.clone();
            (decision, Pick { choice, text: None })
        }
        Content::Message { text, .. } => {
            let marker = facts
                .chat
                .prompt_behind(update)?
                .message
                .text
                .split_whitespace()
                .next_back()?;
            let prompt = facts
                .authority
                .notes
                .values()
                .find(|note| note.marker.as_deref() == Some(marker))?;
            let choice = prompt.choice.as_deref()?.into();
            (
                facts.authority.decisions.get(&prompt.decision)?,
                Pick {
                    choice,
                    text: Some(text.to_string()),
                },
            )
        }
        _ => return None,
    };
    let chat = update.place?.chat;
    let recipient = decision
        .recipients()
        .iter()
        .any(|recipient| recipient.chat == chat);
    let valid =
        facts.is_authorised(update)? && recipient && is_valid(&decision.request.question, &pick);
    valid.then_some((decision, pick))
}

fn is_valid(question: &Question, pick: &Pick) -> bool {
    let choice = question
        .choices
        .iter()
        .find(|choice| choice.id == pick.choice);
    choice.is_some_and(|choice| match (&choice.input, &pick.text) {
        (None, None) => true,
        (Some(input), Some(text)) => (input.min..=input.max).contains(&text.encode_utf16().count()),
        _ => false,
    })
}
