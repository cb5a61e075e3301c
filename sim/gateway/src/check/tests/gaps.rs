//! What each window's gap looks like from outside: its first effect without its second.

use pinfall_gateway::env::{Op, Window};

use super::*;
use crate::ledger::{Entry, Retry};

/// The world at the instant that `boot` was killed.
pub struct Crash<'a> {
    pub facts: &'a Facts,
    pub earlier: &'a [Entry],
    pub boot: Boot,
}

impl Crash<'_> {
    pub fn left_open(&self, window: Window) -> bool {
        use Window::*;
        let (facts, shared) = (self.facts, &self.facts.authority);
        let local = facts.local(self.boot.node);
        let pin = |receipt: &Receipt| receipt.state == DeliveryState::Pinned;
        match window {
            BusElectedNotServing => facts.leader().is_some_and(|leader| {
                let idle = |op| {
                    self.last(self.boot, op)
                        .is_none_or(|(at, _)| at < leader.began.at)
                };
                leader.boot == self.boot && idle(Op::GetUpdates) && idle(Op::RecordRegistration)
            }),
            BusRegisteredNotAcked => shared.nodes.values().any(|record| {
                let boot = facts
                    .node(&record.node)
                    .and_then(|node| facts.machines.running(node));
                let asking = boot.and_then(|boot| self.last(boot, Op::Register));
                record.registration > 0
                    && asking.is_some_and(|(at, answered)| at < record.at && !answered)
            }),
            BusJournaledNotConfirmed => facts
                .chat
                .updates
                .values()
                .any(|q| q.sequence.is_some() && !q.deleted),
            BusConfirmedNotForwarded => self.unsettled(|entry, queued| {
                let polled = self
                    .last(self.boot, Op::GetUpdates)
                    .is_some_and(|(at, _)| at > entry.born.at);
                let untouched = |session| {
                    facts
                        .clients
                        .history(session, &facts.delivery_of(entry.sequence))
                        .receipt
                        .is_none()
                };
                (queued.deleted || polled) && entry.session.as_ref().is_some_and(untouched)
            }),
            BusIssuedNotSent => self.call(CallState::Issued, |_, send| {
                send.flights.last().is_some_and(|f| f.call.is_none())
            }),
            BusSentNotRecorded => self.call(CallState::Issued, |_, send| !send.effects.is_empty()),
            BusRecordedNotReplied => self.call(CallState::Succeeded, |request, _| {
                self.caller_waits(request)
            }),
            BusGatedNotRebound => self.gated(RebindState::Open, true),
            BusReboundNotApplied => self.gated(RebindState::Committed, false),
            BusAppliedNotReleased => self.gated(RebindState::Committed, true),

            MailboxPinnedNotAdmitted | MailboxRejectedNotRecorded => {
                self.receipt(|r, admitted| pin(r) && admitted.is_empty())
            }
            MailboxAdmittedNotLinked => self.receipt(|r, admitted| pin(r) && admitted.len() == 1),
            MailboxLinkedNotAcked => {
                self.receipt(|r, _| !r.admissions.is_empty() && !self.acknowledged(r))
            }
            MailboxTicketPinnedNotAdmitted => {
                self.receipt(|r, admitted| pin(r) && r.ticket.is_some() && admitted.is_empty())
            }
            MailboxRefusedNotAnswered => {
                self.receipt(|r, _| r.state == DeliveryState::Refused && !self.acknowledged(r))
            }
            MailboxStartedNotFinished => local.admissions.values().any(|admission| {
                admission.state == Progress::Started
                    && facts
                        .clients
                        .turns_of(admission)
                        .any(|turn| turn.began.at > admission.at)
            }),
            MailboxFinishedNotPublished => self.receipt(|r, admitted| {
                !is_final(r.state)
                    && admitted
                        .last()
                        .is_some_and(|last| last.state == Progress::Terminal)
            }),
            MailboxRetryMarkedNotAdmitted => {
                self.receipt(|r, admitted| r.retry == Some(Retry::Marked) && admitted.len() == 1)
            }
            MailboxRetryAdmittedNotLinked => {
                self.receipt(|r, admitted| admitted.len() == 2 && r.admissions.len() < 2)
            }
            MailboxPublishedNotEnqueued => self.receipt(|r, _| {
                is_final(r.state)
                    && sequence_in(&r.id).is_some()
                    && local.outbox.values().all(|entry| entry.delivery != r.id)
            }),
            MailboxRetiredNotRemoved => {
                self.receipt(|r, _| facts.is_retired(self.boot.node, &r.session, &r.id))
            }
            MailboxStopMarkedNotAcked => {
                self.unsettled(|entry, _| entry.lane == Some(Lane::Control))
                    && local
                        .admissions
                        .values()
                        .any(|it| facts.is_stopped(self.boot.node, it))
            }
            MailboxStoppedNotRecorded => {
                self.earlier
                    .iter()
                    .any(|it| matches!(it.event, Event::AgentGone(_)))
                    && local
                        .admissions
                        .values()
                        .any(|it| it.state == Progress::Started)
            }
            BusFetchedNotStored => {
                shared.attachments.is_empty()
                    && self
                        .last(self.boot, Op::DownloadFile)
                        .is_some_and(|(_, done)| done)
            }
            BusStoredNotOffered => {
                self.unsettled(|entry, _| shared.attachments.contains_key(&entry.sequence))
            }
            BusProgressEndedNotRecorded => {
                shared.notices.values().any(|it| it.progress == Some(true))
                    && facts
                        .chat
                        .messages
                        .values()
                        .any(|it| it.message.text.contains("has ended"))
            }
            DecisionClearedNotShown => {
                self.uncleared_keyboard(false)
                    && facts
                        .chat
                        .messages
                        .values()
                        .all(|it| !it.message.text.contains('✓'))
            }
            DecisionWithdrawnNotRecorded => {
                self.parked(|it| it.is_some_and(|it| !facts.is_pending(&it.decision)))
            }
            OutboxClaimedNotSent => self.sending(None),
            OutboxSentNotRecorded => self.sending(Some(CallState::Succeeded)),

            RegistryClaimedNotCreated => shared.claims.values().any(|claim| {
                claim.state == ClaimState::Open && self.ledger(&claim_request(claim)).is_none()
            }),
            RegistryCreatedNotRecorded => facts
                .chat
                .topics
                .iter()
                .any(|(place, topic)| topic.by_bot && facts.records_at(*place).next().is_none()),
            RegistryRecordedNotAcked => self.unsettled(|_, queued| {
                let recorded = queued
                    .update
                    .place
                    .and_then(|place| facts.route_from(place))
                    .is_some();
                recorded && matches!(queued.update.content, Content::Service { .. })
            }),
            RegistryRecordedNotHeaded => self.header(Header::Owed, |copy| copy.is_none()),
            RegistryHeaderNotRecorded => self.header(Header::Owed, |copy| copy.is_some()),
            RegistryHeaderNotPinned => {
                self.header(Header::Sent, |copy| copy.is_some_and(|copy| !copy.pinned))
            }
            RegistryPinnedNotRecorded => {
                self.header(Header::Sent, |copy| copy.is_some_and(|copy| copy.pinned))
            }
            RegistryRenamedNotRecorded => self.topic(|record, shown| {
                matches!(shown.last_rename, Some((Actor::Bot { .. }, ..)))
                    && record.title.as_ref() != Some(&shown.name)
            }),
            RegistryUserNameNotReasserted => self.topic(|record, _| {
                record.title_owner == Maker::User && record.reassert > record.reasserted
            }),
            RegistryFencedNotClosed => self.topic(|record, shown| {
                record.lifecycle == Lifecycle::ArchivePending && !shown.closed
            }),
            RegistryClosedNotSettled => self.topic(|record, shown| {
                record.lifecycle == Lifecycle::ArchivePending && shown.closed
            }),

            DecisionParkedNotCreated => self.parked(|stored| stored.is_none()),
            // That the owner has not learnt of it shows only in what it has not yet done.
            DecisionCreatedNotAcked => self.parked(|stored| {
                stored.is_some_and(|stored| {
                    self.last(self.boot, Op::Nudge)
                        .is_none_or(|(at, _)| at < stored.born.at)
                })
            }),
            DecisionQueuedNotNotified => {
                self.parked(|stored| stored.is_some_and(|stored| stored.queued))
            }
            DecisionIntentNotSent => self.intended_part(None),
            DecisionSentNotRecorded => self.intended_part(Some(CallState::Succeeded)),
            DecisionBetweenParts => shared.decisions.values().any(|decision| {
                let parts: Vec<_> = shared
                    .parts
                    .values()
                    .filter(|part| part.decision == decision.decision)
                    .collect();
                (1..decision.parts().len()).contains(&parts.len())
                    && parts.iter().all(|part| part.state == PartState::Sent)
            }),
            DecisionPromptNotBound => shared.notes.values().any(|note| {
                let send = facts.sends.get(&note_request(
                    &shared.decisions[&note.decision].session,
                    note,
                ));
                note.message.is_none() && send.is_some_and(|send| !send.effects.is_empty())
            }),
            DecisionJournaledNotResolved => {
                self.unsettled(|_, queued| facts.chat.is_answer(&queued.update))
                    && shared.decisions.keys().any(|id| facts.is_pending(id))
            }
            DecisionResolvedNotConsumed => self.unsettled(|entry, _| {
                shared
                    .resolutions
                    .values()
                    .any(|r| r.sequence == Some(entry.sequence))
            }),
            DecisionResolvedNotHanded => self.resolved(|decision| !self.has_outcome(decision)),
            DecisionHandedNotAcked => {
                self.resolved(|decision| self.has_outcome(decision) && !decision.handed)
            }
            DecisionResolvedNotSettled => self.uncleared_keyboard(true),
            DecisionSettledNotRecorded => self.uncleared_keyboard(false),

            RelocationOpenedNotSealed => self.moving(Phase::Open, |m| {
                m.source.is_some_and(|s| s.fence == Fence::Open)
            }),
            RelocationSealedNotStaged => {
                self.moving(Phase::Open, |m| m.sealed() && !m.snapshot_staged)
            }
            RelocationHeldNotAcked => local.hold.values().any(|entry| {
                facts
                    .clients
                    .history(&entry.session, &entry.delivery)
                    .acknowledged
                    .is_none()
            }),
            RelocationCutoverNotReceived => self.moving(Phase::Open, |m| {
                m.source.is_some_and(|s| s.cutover) && !m.hold_staged
            }),
            RelocationStagedNotCommitted => {
                self.moving(Phase::Open, |m| m.snapshot_staged && m.hold_staged)
            }
            RelocationCommittedNotInstalled => self.moving(Phase::Committed, |m| !m.has_rows),
            RelocationRowsNotReceipts => {
                self.moving(Phase::Committed, |m| m.has_rows && !m.has_receipts)
            }
            RelocationInstalledNotActivated => self.moving(Phase::Committed, |m| {
                m.has_rows && m.has_receipts && !m.activated
            }),
            RelocationCommittedNotRerouted => self.moving(Phase::Committed, |_| {
                self.unsettled(|entry, _| entry.session.is_some())
            }),
            RelocationActivatedNotPurged => self.moving(Phase::Committed, |m| {
                m.activated && (m.sealed() || m.snapshot_staged)
            }),
            RelocationAbortedNotUnsealed => self.moving(Phase::Aborted, |m| m.sealed()),
        }
    }

    /// Where `boot` last stood at an operation, and whether that was after it.
    fn last(&self, of: Boot, op: Op) -> Option<(Index, bool)> {
        self.earlier
            .iter()
            .enumerate()
            .rev()
            .find_map(|(index, entry)| match entry.event {
                Event::Operation { boot, name, after }
                    if boot == of && name == <&str>::from(op) =>
                {
                    Some((index, after))
                }
                _ => None,
            })
    }

    fn unsettled(&self, test: impl Fn(&Stored<JournalEntry>, &Queued) -> bool) -> bool {
        self.facts.authority.journal.values().any(|entry| {
            let queued = self.facts.chat.journaled(entry.sequence).unwrap();
            entry.state != JournalState::Settled && test(entry, queued)
        })
    }

    fn ledger(&self, request: &str) -> Option<CallState> {
        self.facts
            .authority
            .calls
            .get(request)
            .map(|call| call.state)
    }

    fn call(&self, state: CallState, test: impl Fn(&str, &Send) -> bool) -> bool {
        let mut sends = self.facts.sends.by_request.iter();
        sends.any(|(request, send)| self.ledger(request) == Some(state) && test(request, send))
    }

    fn caller_waits(&self, request: &str) -> bool {
        let facts = self.facts;
        let entries = facts.nodes().flat_map(|it| facts.local(it).outbox.values());
        let sending = entries.filter(|entry| entry.state == EntryState::Sending);
        let headless = (facts.authority.topics.values()).filter(|it| it.header == Header::Owed);
        (sending.map(|entry| entry_request(entry)))
            .chain(headless.map(|record| header_request(record)))
            .any(|awaited| awaited == request)
    }

    fn gated(&self, state: RebindState, bindings_agree: bool) -> bool {
        self.facts
            .local(self.boot.node)
            .mailboxes
            .values()
            .any(|mailbox| {
                let rebind = mailbox
                    .gate
                    .as_ref()
                    .map(|gate| &self.facts.authority.rebinds[gate]);
                let agree =
                    self.facts.authority.sessions[&mailbox.session].binding == mailbox.binding;
                rebind.is_some_and(|rebind| rebind.state == state) && agree == bindings_agree
            })
    }

    /// Whether some durable receipt on the crashed node, with its admissions, passes `test`.
    fn receipt(&self, test: impl Fn(&Receipt, &[&Stored<Admission>]) -> bool) -> bool {
        let (facts, node) = (self.facts, self.boot.node);
        let files = facts
            .authority
            .sessions
            .keys()
            .flat_map(|session| facts.files(node, session));
        let mut receipts = files.filter_map(|(_, file)| file.durable_receipt());
        receipts.any(|r| {
            test(
                r,
                &facts
                    .admissions(node, &r.session, &r.id)
                    .collect::<Vec<_>>(),
            )
        })
    }

    fn acknowledged(&self, receipt: &Receipt) -> bool {
        match sequence_in(&receipt.id) {
            Some(sequence) => {
                self.facts.authority.journal[&sequence].state == JournalState::Settled
            }
            None => self
                .facts
                .clients
                .history(&receipt.session, &receipt.id)
                .acknowledged
                .is_some(),
        }
    }

    fn sending(&self, recorded: Option<CallState>) -> bool {
        let mut entries = self.facts.local(self.boot.node).outbox.values();
        entries.any(|entry| {
            entry.state == EntryState::Sending && self.ledger(&entry_request(entry)) == recorded
        })
    }

    fn topic(&self, test: impl Fn(&Topic, &ShownTopic) -> bool) -> bool {
        let mut records = self.facts.authority.topics.values();
        records.any(|record| test(record, &self.facts.chat.topics[&record.place()]))
    }

    fn header(&self, state: Header, test: impl Fn(Option<&Shown>) -> bool) -> bool {
        self.topic(|record, _| {
            let copy = self
                .facts
                .sends
                .get(&header_request(record))
                .and_then(|send| send.effects.last());
            record.header == state
                && test(
                    copy.map(|copy| &self.facts.chat.messages[&(record.chat, MessageId(copy.id))]),
                )
        })
    }

    fn parked(&self, test: impl Fn(Option<&Stored<Decision>>) -> bool) -> bool {
        let admissions = self.facts.local(self.boot.node).admissions.values();
        let mut parked = admissions
            .filter(|a| a.state == Progress::Parked)
            .filter_map(|a| a.decision.as_ref());
        parked.any(|decision| test(self.facts.authority.decisions.get(decision)))
    }

    fn intended_part(&self, recorded: Option<CallState>) -> bool {
        self.facts.authority.parts.values().any(|part| {
            let session = &self.facts.authority.decisions[&part.decision].session;
            part.state == PartState::Intent && self.ledger(&part_request(session, part)) == recorded
        })
    }

    fn resolved(&self, test: impl Fn(&Decision) -> bool) -> bool {
        let shared = &self.facts.authority;
        shared
            .resolutions
            .keys()
            .any(|decision| test(&shared.decisions[decision]))
    }

    fn has_outcome(&self, decision: &Decision) -> bool {
        let owner = self.facts.owner(&decision.session).unwrap();
        self.facts
            .local(owner)
            .outcomes
            .contains_key(&(decision.session.clone(), decision.decision.clone()))
    }

    fn uncleared_keyboard(&self, showing: bool) -> bool {
        self.facts.authority.keyboards.values().any(|keyboard| {
            let buttons = &self.facts.chat.messages[&(keyboard.chat, keyboard.message)]
                .message
                .buttons;
            !self.facts.is_pending(&keyboard.decision)
                && !keyboard.cleared
                && buttons.is_empty() != showing
        })
    }

    /// Whether the latest move is in `phase`, and passes `test`.
    fn moving(&self, phase: Phase, test: impl Fn(&Moving) -> bool) -> bool {
        let facts = self.facts;
        let step = facts
            .authority
            .moves
            .values()
            .max_by_key(|step| step.born.at)
            .unwrap();
        let [source, target] = [&step.source, &step.target].map(|name| facts.node(name).unwrap());
        let staged = |hold| {
            facts
                .local(target)
                .staging
                .get(&(step.id.clone(), hold))
                .is_some_and(|s| s.verified)
        };
        let copied = |id| {
            facts
                .file(target, &step.session, id)
                .is_some_and(|file| file.durable.is_some())
        };
        let moving = Moving {
            source: facts
                .mailbox(source, &step.session)
                .map(|mailbox| &**mailbox),
            snapshot_staged: staged(false),
            hold_staged: staged(true),
            has_rows: facts.current_mailbox(target, &step.session).is_some(),
            has_receipts: facts.files(source, &step.session).all(|(id, _)| copied(id)),
            activated: step.activated,
        };
        step.phase == phase && test(&moving)
    }
}

/// How far a move has come.
struct Moving<'a> {
    source: Option<&'a Mailbox>,
    snapshot_staged: bool,
    hold_staged: bool,
    has_rows: bool,
    has_receipts: bool,
    activated: bool,
}

impl Moving<'_> {
    fn sealed(&self) -> bool {
        self.source
            .is_some_and(|source| source.fence == Fence::Sealed)
    }
}
