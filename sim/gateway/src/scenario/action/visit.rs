//! Reaches the durations, steps, nodes and sessions inside any action.

use super::*;
use crate::scenario::{Expect, Node, SessionName, node_of};

impl<D: Copy, S> Action<D, S> {
    /// The same action with each duration, and each reference to a step, converted.
    pub(crate) fn map<E, T>(
        self,
        time: &mut impl FnMut(D) -> E,
        step: &mut impl FnMut(S) -> T,
    ) -> Action<E, T> {
        use Action as A;
        match self {
            A::Say(Say {
                session,
                text,
                from,
                chars,
                form,
                agent,
            }) => A::Say(Say {
                session,
                text,
                from,
                chars,
                form,
                agent: agent.map(|agent| agent.map(time)),
            }),
            A::Deliver(Deliver {
                session,
                id,
                text,
                from,
                node,
                create,
                agent,
            }) => {
                let agent = agent.map(|agent| agent.map(time));
                A::Deliver(Deliver {
                    session,
                    id,
                    text,
                    from,
                    node,
                    create,
                    agent,
                })
            }
            A::LegacyConsumer(LegacyConsumer { session, lasts }) => {
                A::LegacyConsumer(LegacyConsumer {
                    session,
                    lasts: time(lasts),
                })
            }
            A::Press(Press {
                session,
                choice,
                text,
                from,
                question,
                stale,
                times,
            }) => {
                let question = question.map(step);
                A::Press(Press {
                    session,
                    choice,
                    text,
                    from,
                    question,
                    stale,
                    times,
                })
            }
            A::Disk(disk) => A::Disk(disk.map(time)),
            A::RivalPoller(rival) => A::RivalPoller(rival.map(time)),
            A::Webhook(webhook) => A::Webhook(webhook.map(time)),
            A::RevokeToken(token) => A::RevokeToken(token.map(time)),
            A::BotRights(rights) => A::BotRights(rights.map(time)),
            A::Api(api) => A::Api(api.map(time)),
            A::Write(same) => A::Write(same),
            A::Edit(same) => A::Edit(same),
            A::Settle(same) => A::Settle(same),
            A::Import(same) => A::Import(same),
            A::Topic(same) => A::Topic(same),
            A::RawUpdate(same) => A::RawUpdate(same),
            A::RawRequest(same) => A::RawRequest(same),
            A::Open(same) => A::Open(same),
            A::Close(same) => A::Close(same),
            A::Detach(same) => A::Detach(same),
            A::Attach(same) => A::Attach(same),
            A::Retitle(same) => A::Retitle(same),
            A::Rebind(same) => A::Rebind(same),
            A::Relocate(same) => A::Relocate(same),
            A::Drain(same) => A::Drain(same),
            A::Stop(same) => A::Stop(same),
            A::Start(same) => A::Start(same),
            A::Operator(same) => A::Operator(same),
            A::Check(same) => A::Check(same),

            A::DamageRecord(same) => A::DamageRecord(same),
            A::DuplicateUpdates(same) => A::DuplicateUpdates(same),
            A::DropUpdates(same) => A::DropUpdates(same),
            A::UpdateIds(same) => A::UpdateIds(same),
        }
    }
}

impl<D, S> Action<D, S> {
    /// Every node that the action points at.
    pub(crate) fn targets_mut(&mut self) -> Vec<&mut Node> {
        use Action as A;
        match self {
            A::Open(Open { node, .. })
            | A::RawRequest(RawRequest { node, .. })
            | A::Relocate(Relocate { to: node, .. })
            | A::Drain(Drain { node, .. })
            | A::Stop(OnNode { node })
            | A::Start(Start { node, .. }) => vec![node],
            A::Deliver(Deliver { node, .. })
            | A::Operator(Operator { node, .. })
            | A::Check(Check { leader: node, .. }) => node.iter_mut().collect(),
            A::Disk(disk) if node_of(&disk.target).is_some() => {
                Vec::from_iter(disk.target.node_mut())
            }
            _ => Vec::new(),
        }
    }

    /// Every session that the action names, apart from those in `owner:<session>`.
    pub(crate) fn sessions_mut(&mut self) -> Vec<&mut SessionName> {
        use Action as A;
        match self {
            A::Say(Say { session, .. })
            | A::Edit(Edit { session, .. })
            | A::Deliver(Deliver { session, .. })
            | A::Settle(Settle { session, .. })
            | A::Import(Import { session, .. })
            | A::LegacyConsumer(LegacyConsumer { session, .. })
            | A::Press(Press { session, .. })
            | A::Topic(Topic { session, .. })
            | A::Open(Open { session, .. })
            | A::Close(OnSession { session })
            | A::Detach(OnSession { session })
            | A::Attach(OnSession { session })
            | A::Retitle(Retitle { session, .. })
            | A::Rebind(Rebind { session, .. })
            | A::Relocate(Relocate { session, .. }) => vec![session],
            A::Operator(operator) => operator.session.iter_mut().collect(),
            A::DamageRecord(DamageRecord { session, with, .. }) => {
                std::iter::once(session).chain(with).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The session that the action brings into being, if any.
    pub(crate) fn opens(&self) -> Option<&SessionName> {
        match self {
            Self::Open(Open { session, .. })
            | Self::Deliver(Deliver {
                session,
                create: true,
                ..
            }) => Some(session),
            _ => None,
        }
    }

    /// The script for the turn that the action starts, if it can start one.
    pub(crate) fn agent_mut(&mut self) -> Option<&mut Option<Agent<D>>> {
        match self {
            Self::Say(Say { agent, .. }) | Self::Deliver(Deliver { agent, .. }) => Some(agent),
            _ => None,
        }
    }
}

impl<D> Agent<D> {
    fn map<E>(self, time: &mut impl FnMut(D) -> E) -> Agent<E> {
        let Self {
            takes,
            reply_chars,
            reply_newlines,
            markdown,
            conversation,
            fails,
            fails_times,
            asks,
        } = self;
        let takes = takes.map(&mut *time);
        let asks = asks.map(
            |Asks {
                 choices,
                 deadline,
                 default,
                 typed,
                 chars,
                 audience,
                 again,
                 live,
                 json,
             }| {
                let deadline = deadline.map(time);
                Asks {
                    choices,
                    deadline,
                    default,
                    typed,
                    chars,
                    audience,
                    again,
                    live,
                    json,
                }
            },
        );
        Agent {
            takes,
            reply_chars,
            reply_newlines,
            markdown,
            conversation,
            fails,
            fails_times,
            asks,
        }
    }
}

impl<D, S> Expect<D, S> {
    pub(crate) fn map<E, T>(
        self,
        time: &mut impl FnMut(D) -> E,
        step: &mut impl FnMut(S) -> T,
    ) -> Expect<E, T> {
        let Self {
            runs,
            replies,
            repeats,
            notices,
            outcome,
            answer,
            within,
            after,
            buttons,
        } = self;
        let (within, after) = (within.map(time), after.map(step));
        Expect {
            runs,
            replies,
            repeats,
            notices,
            outcome,
            answer,
            within,
            after,
            buttons,
        }
    }
}
