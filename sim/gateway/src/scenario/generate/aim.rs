//! Where chaos can aim: what traffic makes the gateway do, and the points that this passes through.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use strum::VariantArray;

use crate::{
    scenario::{Op, SessionName, Window},
    telegram::Method,
};

/// The gateway is expected to begin an activity shortly after a time.
#[derive(Clone, Debug)]
pub(super) struct Aim {
    pub activity: Activity,
    pub at: Duration,
    pub session: Option<SessionName>,
}

/// A piece of the gateway's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    Election,
    Update,
    Turn,
    Reply,
    Edit,
    Notice,
    Retry,
    Ticket,
    Rejection,
    Settle,
    Creation,
    Retitle,
    Rename,
    Archive,
    Rebind,
    Question,
    Parts,
    Prompt,
    Answer,
    Move,
    Hold,
    Abort,
    File,
    Progress,
    Stop,
    Withdrawal,
}

impl Activity {
    /// The activity that passes through `window`.
    pub fn reaching(window: Window) -> Self {
        use Window::*;
        match window {
            BusElectedNotServing | BusRegisteredNotAcked => Self::Election,
            BusJournaledNotConfirmed | BusConfirmedNotForwarded => Self::Update,
            MailboxPinnedNotAdmitted
            | MailboxAdmittedNotLinked
            | MailboxLinkedNotAcked
            | MailboxStartedNotFinished
            | MailboxFinishedNotPublished
            | MailboxRetiredNotRemoved => Self::Turn,
            MailboxPublishedNotEnqueued
            | OutboxClaimedNotSent
            | OutboxSentNotRecorded
            | BusIssuedNotSent
            | BusSentNotRecorded
            | BusRecordedNotReplied => Self::Reply,
            MailboxRetryMarkedNotAdmitted | MailboxRetryAdmittedNotLinked => Self::Retry,
            MailboxTicketPinnedNotAdmitted => Self::Ticket,
            MailboxRejectedNotRecorded => Self::Rejection,
            BusFetchedNotStored | BusStoredNotOffered => Self::File,
            BusProgressEndedNotRecorded => Self::Progress,
            MailboxStopMarkedNotAcked | MailboxStoppedNotRecorded => Self::Stop,
            DecisionWithdrawnNotRecorded => Self::Withdrawal,
            MailboxRefusedNotAnswered => Self::Settle,
            RegistryClaimedNotCreated
            | RegistryCreatedNotRecorded
            | RegistryRecordedNotAcked
            | RegistryRecordedNotHeaded
            | RegistryHeaderNotRecorded
            | RegistryHeaderNotPinned
            | RegistryPinnedNotRecorded => Self::Creation,
            RegistryRenamedNotRecorded => Self::Retitle,
            RegistryUserNameNotReasserted => Self::Rename,
            RegistryFencedNotClosed | RegistryClosedNotSettled => Self::Archive,
            BusGatedNotRebound | BusReboundNotApplied | BusAppliedNotReleased => Self::Rebind,
            DecisionParkedNotCreated
            | DecisionCreatedNotAcked
            | DecisionQueuedNotNotified
            | DecisionIntentNotSent
            | DecisionSentNotRecorded => Self::Question,
            DecisionBetweenParts => Self::Parts,
            DecisionPromptNotBound => Self::Prompt,
            DecisionJournaledNotResolved
            | DecisionResolvedNotConsumed
            | DecisionResolvedNotHanded
            | DecisionHandedNotAcked
            | DecisionResolvedNotSettled
            | DecisionClearedNotShown
            | DecisionSettledNotRecorded => Self::Answer,
            RelocationOpenedNotSealed
            | RelocationSealedNotStaged
            | RelocationCutoverNotReceived
            | RelocationStagedNotCommitted
            | RelocationCommittedNotInstalled
            | RelocationRowsNotReceipts
            | RelocationInstalledNotActivated
            | RelocationCommittedNotRerouted
            | RelocationActivatedNotPurged => Self::Move,
            RelocationHeldNotAcked => Self::Hold,
            RelocationAbortedNotUnsealed => Self::Abort,
        }
    }

    /// Durable writes that the activity makes.
    pub fn writes(self) -> &'static [Op] {
        use Op::*;
        match self {
            Self::Election => &[AcquireLease, RecordRegistration],
            Self::Update => &[Journal, Route, SettleUpdate],
            Self::Turn | Self::Retry | Self::Ticket => &[
                Admit, Admit, StartTurn, EndTurn, WriteFile, SyncFile, RenameFile, SyncDir, Retire,
            ],
            Self::Edit => &[ApplyEdit, SettleUpdate],
            Self::File => &[StoreFile, StoreFile, ClosePaste, SettleUpdate],
            Self::Progress => &[RecordProgress, RecordNotice],
            Self::Stop => &[ApplyCommand, EndTurn, SettleUpdate],
            Self::Withdrawal => &[ApplyCommand, Resolve, EndTurn],
            Self::Notice => &[IssueCall, RecordCall, RecordNotice],
            Self::Rejection => &[RemoveFile, SyncDir],
            Self::Settle => &[RenameFile, SyncDir],
            Self::Reply => &[Enqueue, ClaimEntry, IssueCall, RecordCall, RecordEntry],
            Self::Creation => &[
                OpenSession,
                Claim,
                IssueCall,
                RecordCall,
                RecordTopic,
                RecordHeader,
            ],
            Self::Retitle | Self::Rename => &[RecordTitle, ApplyServiceMessage],
            Self::Archive => &[Archive, RecordArchive],
            Self::Rebind => &[
                OpenRebind,
                Gate,
                CommitRebind,
                ApplyBinding,
                ReleaseGate,
                FinishRebind,
            ],
            Self::Question | Self::Parts => &[CreateDecision, PlanDecision, IntendPart, RecordPart],
            Self::Prompt => &[RecordNote],
            Self::Answer => &[Resolve, StoreOutcome, RecordHandoff, RecordClear],
            Self::Move => &[
                OpenMove,
                Seal,
                Stage,
                Cutover,
                CommitMove,
                CommitMove,
                Install,
                ActivateMove,
                Purge,
            ],
            Self::Hold => &[Hold, Cutover, CommitMove, ReleaseHold],
            Self::Abort => &[AbortMove, Unseal, ReleaseHold, DropStaging],
        }
    }

    /// Bot API methods that the activity calls.
    pub fn methods(self) -> &'static [Method] {
        use Method::*;
        match self {
            Self::Update => &[GetUpdates],
            Self::Reply => &[
                SendMessage,
                SendMessage,
                SendMessage,
                SendMessage,
                SendDocument,
            ],
            Self::Notice | Self::Question | Self::Parts | Self::Prompt => &[SendMessage],
            Self::Creation => &[
                CreateForumTopic,
                CreateForumTopic,
                SendMessage,
                PinChatMessage,
            ],
            Self::Retitle | Self::Rename => &[EditForumTopic],
            Self::Archive => &[CloseForumTopic],
            Self::Answer => &[EditMessageReplyMarkup, EditMessageText, AnswerCallbackQuery],
            Self::File => &[GetFile, DownloadFile],
            Self::Progress => &[EditMessageText, SendChatAction],
            _ => &[],
        }
    }
}

/// How strongly chaos is drawn to each window. Rarely reached windows weigh more.
pub(super) static WEIGHTS: LazyLock<Vec<(u32, Window)>> = LazyLock::new(|| {
    const NEW_WINDOW: u32 = 20;
    let weights: BTreeMap<String, u32> =
        toml::from_str(include_str!("weights.toml")).expect("the weights are a table of numbers");
    let weight = |window: Window| {
        weights
            .get(<&str>::from(window))
            .copied()
            .unwrap_or(NEW_WINDOW)
    };
    Window::VARIANTS
        .iter()
        .map(|&window| (weight(window), window))
        .collect()
});
