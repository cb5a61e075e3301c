//! The scripted agent. Everything it says is unique in the run, down to each chunk of a reply, so
//! that a message in Telegram can be traced to one invocation by its text alone.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use pinfall_gateway::agent::{
    Block, Choice, Failure, Invocation, Origin, Pick, Question, SILENCE, TextInput, TurnEnd,
};
use pinfall_gateway::env;
use pinfall_gateway::ids::{AdmissionKey, SessionId};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64;

use super::{Counter, World, producers};
use crate::ledger::{Boot, Event, InvocationId};
use crate::scenario::action::{Agent, AgentFailure, Asks, Conversation};
use crate::scenario::{Action, Step, StepId};
use crate::telegram::MessageId;

const DEFAULT_TURN_MS: RangeInclusive<u64> = 10..=500;
const CHUNK_CHARS: usize = 4096;
/// About how long each section of a reply in Markdown is.
const SECTION_CHARS: usize = 1500;
const PARAGRAPH_CHARS: usize = 1000;
const TYPED_ANSWER_CHARS: RangeInclusive<usize> = 1..=200;
/// Characters of one UTF-16 unit each, to tell apart chunks too short for a label.
const IDEOGRAPHS: RangeInclusive<char> = '\u{4e00}'..='\u{9fff}';

#[derive(Default)]
pub(super) struct Memory {
    invocations: Counter,
    short_chunks: Counter,
    /// Oldest first.
    asked: RefCell<Vec<Asked>>,
    running: RefCell<BTreeMap<InvocationId, Running>>,
}

/// An invocation that has neither returned nor been ended.
pub(in crate::world) struct Running {
    pub boot: Boot,
    pub turn: Arc<Invocation>,
    until: Duration,
}

pub(in crate::world) fn end_agents(world: &World, which: impl Fn(&Running) -> bool) {
    let mut running = world.actors().agent.running.borrow_mut();
    for (id, _) in running.extract_if(.., |_, it| which(it)) {
        world.record(Event::AgentGone(id));
    }
}

/// The agents of a dead boot work on to the end of their turns, unless the gateway ends them. A
/// real one runs until its process is seen to be gone.
pub(in crate::world) fn orphan_agents(world: &World, boot: Boot) {
    let running = world.actors().agent.running.borrow();
    for orphan in running
        .values()
        .filter(|it| it.boot == boot && world.real().is_none())
    {
        let (later, until) = (world.clone(), orphan.until);
        world.spawn(async move {
            later.sleep_until(until).await;
            end_agents(&later, |it| it.boot == boot && it.until <= until);
        });
    }
}

struct Asked {
    session: SessionId,
    step: StepId,
    invocation: InvocationId,
}

struct Scripted {
    world: World,
    boot: Boot,
}

/// The agent of one boot. It runs inside that boot's tasks, so it answers no boot that is dead.
pub(in crate::world) fn agent(world: &World, boot: Boot) -> Rc<dyn env::Agent> {
    Rc::new(Scripted {
        world: world.clone(),
        boot,
    })
}

pub(super) fn script_of(step: &Step) -> Option<&Agent> {
    match step.own()? {
        Action::Say(say) => say.agent.as_ref(),
        Action::Deliver(deliver) => deliver.agent.as_ref(),
        _ => None,
    }
}

/// How long a script can keep its delivery waiting, its retry included.
pub(super) fn longest_wait(script: &Agent) -> Duration {
    let (questions, deadline) = script
        .asks
        .as_ref()
        .map_or((0, None), |asks| (asks.again + 1, asks.deadline));
    let turns = script
        .takes
        .unwrap_or_default()
        .saturating_mul(questions + 2);
    turns.saturating_add(deadline.unwrap_or_default().saturating_mul(questions))
}

/// The words that end each question asked in the session, or by one step's turn; oldest first.
pub(super) fn question_markers(world: &World, session: &str, step: Option<StepId>) -> Vec<String> {
    let asked = world.actors().agent.asked.borrow();
    let meant = asked.iter().filter(|asked| {
        asked.session.name() == session && step.is_none_or(|step| step == asked.step)
    });
    meant.map(|asked| marker(asked.invocation)).collect()
}

/// The step whose turn asked the session's newest question.
pub(super) fn last_to_ask(world: &World, session: &str) -> Option<StepId> {
    let asked = world.actors().agent.asked.borrow();
    asked
        .iter()
        .rfind(|asked| asked.session.name() == session)
        .map(|asked| asked.step)
}

fn marker(invocation: InvocationId) -> String {
    format!("(question {})", invocation.0)
}

impl env::Agent for Scripted {
    fn invoke<'a>(
        &'a self,
        invocation: Invocation,
        reports: &'a dyn env::Reports,
    ) -> LocalBoxFuture<'a, TurnEnd> {
        Box::pin(async move {
            let (world, turn) = (&self.world, Arc::new(invocation));
            let id = InvocationId(world.actors().agent.invocations.next());
            world.record(Event::Invoked {
                id,
                boot: self.boot,
                turn: turn.clone(),
            });

            let step = self.step_behind(&turn);
            let script = step.and_then(script_of).cloned().unwrap_or_default();
            let progress = Progress::of(&turn);
            let key = step.map_or_else(|| xxh3_64(turn.input.text.as_bytes()), |step| step.id.0);
            let mut rng = world.rng(
                "agent",
                key ^ (u64::from(progress.attempt + 2 * progress.answered) << 48),
            );
            let usual = Duration::from_millis(rng.random_range(DEFAULT_TURN_MS));
            let running = Running {
                boot: self.boot,
                turn: turn.clone(),
                until: world.now() + script.takes.unwrap_or(usual),
            };
            let (all, until) = (&world.actors().agent.running, running.until);
            all.borrow_mut().insert(id, running);
            let forgets =
                script.conversation == Some(Conversation::Forgets) && turn.continuation.is_none();
            if forgets || script.conversation.is_some() && turn.conversation.is_none() {
                if turn.conversation.is_some() {
                    world.record(Event::AgentForgot(id));
                }
                reports.began(format!("conversation-{}", id.0).into()).await;
            }
            reports.doing(&format!("step {}", id.0));
            world.sleep_until(until).await;
            all.borrow_mut().remove(&id);

            let fails = script
                .fails
                .filter(|_| progress.attempt < script.fails_times.unwrap_or(1));
            let asks = script
                .asks
                .as_ref()
                .filter(|asks| progress.answered <= asks.again);
            let end = match (fails, asks.zip(step)) {
                (Some(failure), _) => fail(failure, id, &mut rng),
                (None, Some((asks, step))) => {
                    let asked = Asked {
                        session: turn.session.clone(),
                        step: step.id,
                        invocation: id,
                    };
                    world.actors().agent.asked.borrow_mut().push(asked);
                    TurnEnd::Ask {
                        question: question(asks, id),
                        state: (progress.answered + 1).to_string(),
                        live: asks.live,
                    }
                }
                (None, None) => TurnEnd::Reply {
                    text: self.reply(&turn, id, &script)
                        + &"\n".repeat(script.reply_newlines.unwrap_or(0).into()),
                },
            };
            world.record(Event::InvocationEnded {
                id,
                result: Arc::new(end.clone()),
            });
            end
        })
    }

    fn stop<'a>(&'a self, session: &'a SessionId, key: &'a AdmissionKey) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move {
            let meant = |it: &Running| (&it.turn.session, &it.turn.key) == (session, key);
            end_agents(&self.world, |it| {
                it.boot.node == self.boot.node && meant(it)
            });
        })
    }
}

/// How far a delivery has come, as the invocation itself tells.
struct Progress {
    /// 1 for the retry.
    attempt: u32,
    /// Questions that have ended.
    answered: u32,
}

impl Progress {
    fn of(turn: &Invocation) -> Self {
        let answered = turn
            .continuation
            .as_ref()
            .map(|continuation| continuation.state.parse());
        Self {
            attempt: turn.key.as_str().contains(":retry").into(),
            answered: answered.map_or(0, |count| {
                count.expect("the gateway returns the state that it was given")
            }),
        }
    }
}

impl Scripted {
    fn step_behind(&self, turn: &Invocation) -> Option<&Step> {
        let plan = self.world.plan();
        match &turn.input.origin {
            Origin::Telegram { message, .. } => plan.step(
                *self
                    .world
                    .actors()
                    .people
                    .authors
                    .borrow()
                    .get(&MessageId(message.0))?,
            ),
            Origin::Api { .. } => plan.steps.iter().find(|step| {
                matches!(step.own(), Some(Action::Deliver(deliver))
                    if deliver.text == turn.input.text
                        && *deliver.session == *turn.session.name()
                        && producers::delivery_id(&deliver.id) == turn.delivery)
            }),
        }
    }

    fn reply(&self, turn: &Invocation, id: InvocationId, script: &Agent) -> String {
        match script.reply_chars.map(|chars| chars as usize) {
            Some(0) => SILENCE.to_owned(),
            chars if script.markdown => markdown(id, chars.unwrap_or(1)),
            None => {
                let quote: String = turn.input.text.chars().take(40).collect();
                format!("reply {} to {quote:?}", id.0)
            }
            Some(chars) => {
                let lengths = (0..chars)
                    .step_by(CHUNK_CHARS)
                    .map(|start| CHUNK_CHARS.min(chars - start));
                lengths
                    .enumerate()
                    .map(|(index, length)| self.chunk(id, index, length))
                    .collect()
            }
        }
    }

    fn chunk(&self, id: InvocationId, index: usize, length: usize) -> String {
        let mut label = format!("reply-{}-chunk-{index}.", id.0);
        if label.len() > length {
            let nth = self.world.actors().agent.short_chunks.next() as usize;
            label = IDEOGRAPHS.cycle().nth(nth).into_iter().collect();
        }
        padded(label, length)
    }
}

/// Sections of prose and code, until there are at least `chars` characters.
fn markdown(InvocationId(id): InvocationId, chars: usize) -> String {
    let mut text = String::new();
    for section in (0..).take_while(|it| *it == 0 || it * SECTION_CHARS < chars) {
        let tag = format!("{id}-{section}");
        let words: String = (0..20).map(|it| format!(" word-{tag}-{it}")).collect();
        let code: String = (0..SECTION_CHARS / 28)
            .map(|it| format!("call(*{tag}, _{it:04}_ < 2);\n\n"))
            .collect();
        text += &format!(
            "## Reply {tag}\n\n**Bold**, `code`, [a link](https://example.org) and 2*3*4:{words}\n```rust\n{code}end({tag})\n```\n\n"
        );
    }
    text
}

fn padded(mut text: String, length: usize) -> String {
    text.push_str(&".".repeat(length.saturating_sub(text.chars().count())));
    text
}

fn fail(failure: AgentFailure, id: InvocationId, rng: &mut ChaCha8Rng) -> TurnEnd {
    use Failure::*;
    let kinds: &[Failure] = match failure {
        AgentFailure::Transient => &[RateLimit, ProviderError, ContextOverflow],
        AgentFailure::Permanent => &[Authentication, Quota, Configuration, Unclassified],
    };
    let kind = *kinds.choose(rng).expect("neither list is empty");
    TurnEnd::Fail {
        kind,
        error: format!("failure {}", id.0),
    }
}

fn question(asks: &Asks, id: InvocationId) -> Question {
    let typed = |choice: &String| asks.typed.as_ref() == Some(choice);
    let choice = |name: &String| Choice {
        id: name.as_str().into(),
        label: name.clone(),
        input: typed(name).then(|| TextInput {
            name: "detail".into(),
            prompt: "Say more.".into(),
            min: *TYPED_ANSWER_CHARS.start(),
            max: *TYPED_ANSWER_CHARS.end(),
        }),
    };
    let chars = asks.chars.unwrap_or(0) as usize;
    let paragraph = |start| {
        padded(
            format!("question-{}-from-{start}", id.0),
            PARAGRAPH_CHARS.min(chars - start),
        )
    };
    let paragraphs = (0..chars).step_by(PARAGRAPH_CHARS).map(paragraph);
    let mut question = Question {
        title: format!("Question {}", id.0),
        subject: format!("hidden-subject-{}", id.0),
        summary: "Which will it be?".into(),
        blocks: paragraphs.map(Block::Paragraph).collect(),
        choices: asks.choices.iter().map(choice).collect(),
        audience: asks.audience.clone(),
        revision: 1,
        deadline: asks.deadline,
        default: asks.default.as_ref().map(|choice| Pick {
            choice: choice.as_str().into(),
            text: typed(choice).then(|| "by default".into()),
        }),
    };
    if let Some(json) = &asks.json {
        question = overridden(&question, json).expect("it was checked when the scenario was read");
    }
    question.blocks.push(Block::Paragraph(marker(id)));
    question
}

fn overridden(question: &Question, json: &str) -> serde_json::Result<Question> {
    let mut fields = serde_json::to_value(question)?;
    for (name, value) in serde_json::from_str::<serde_json::Map<_, _>>(json)? {
        fields[name] = value;
    }
    serde_json::from_value(fields)
}
