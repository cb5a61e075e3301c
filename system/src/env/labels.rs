//! Labels for what the gateway does, so that a harness can aim at it and count it.

use crate::sql::words;
use std::panic::Location;

words! {
    pub enum Edge { Before, After }
}

words! {
    /// A durable write or an outward call.
    pub enum Op {
        // Writes to the authority.
        Enrol, RenewNode, SetNodeState, AcquireLease, RenewLease, ReleaseLease, RecordTrouble,
        RecordRegistration, Journal, Route, SettleUpdate, DeferUpdate,
        IssueCall, RecordCall, EndWait, ReviewWaiting, RecordNotice,
        OpenSession, ChangeSession, Claim, EndClaim, RecordTopic, ApplyServiceMessage,
        RecordHeader, RecordTitle, Archive, RecordArchive, Quarantine, RepairRegistry,
        OpenRebind, CommitRebind, FinishRebind,
        CreateDecision, PlanDecision, IntendPart, RecordPart, RecordNote, ResendPart, Resolve,
        RecordHandoff, RecordClear, FinishDecision,
        OpenMove, StartMoveDeadline, CommitMove, AbortMove, ActivateMove, FinishMove,
        ClosePaste, EraseSession, NoteWrites, StoreFile, RecordProgress, RecordMenu,
        // Writes to the local database.
        AdoptSession, ChangeMailbox, Admit, StartTurn, EndTurn, MarkUnknown, CancelQueue,
        ApplyCommand, ApplyEdit, StoreOutcome, Enqueue, ClaimEntry, RecordEntry, ResendEntry,
        Gate, ApplyBinding, ReleaseGate,
        Seal, Hold, ReleaseHold, Cutover, Unseal, Stage, Install, OpenFence, DropStaging, Purge,
        Stamp, Retire, RecordConversation,
        // A write to either.
        SettleDoubt,
        // The methods of `Files` that change anything.
        CreateDir, WriteFile, SyncFile, RenameFile, RemoveFile, SyncDir,
        // Calls to Telegram.
        GetMe, GetUpdates, SendMessage, CreateForumTopic, EditForumTopic, CloseForumTopic,
        PinChatMessage, EditMessageReplyMarkup, AnswerCallbackQuery, EditMessageText, SendDocument,
        SendChatAction, SetMyCommands, GetFile, DownloadFile,
        // Calls to other nodes, and to the agent.
        Register, Heartbeat, Nudge, Offer, Inquire, AskLedger, ForwardEvidence, Forward, Transfer,
        AskStatus, AskErasure, InvokeAgent,
    }
}

/// A write, and the line that asks for it.
#[derive(Clone, Copy)]
pub struct Write {
    pub op: Op,
    pub source: &'static Location<'static>,
}

impl From<Op> for Write {
    #[track_caller]
    fn from(op: Op) -> Self {
        Self {
            op,
            source: Location::caller(),
        }
    }
}

impl Op {
    /// Whether an idle cluster does this on a timer.
    pub fn is_routine(self) -> bool {
        matches!(
            self,
            Self::RenewNode | Self::RenewLease | Self::Heartbeat | Self::Inquire | Self::AskStatus
        )
    }
}

words! {
    /// A branch that runs only to repair what a fault interrupted.
    pub enum Recovery {
        TookExpiredLease, Deposed, ReleasedOnConflict, DuplicateUpdate, OfferRetried,
        CallAnsweredFromLedger, CallUnknown, CallReissued, EvidenceForwarded, SentElsewhere,
        PinLinked, PinWithdrawn, TicketRequeued, DuplicateDelivery, TurnUnknown, RetryAdmitted,
        ReceiptDamaged, ReceiptRebuilt, EntryAskedAgain,
        TopicFoundByNonce, SurplusTopic, HeaderResent, RevisionConflict, TitleReasserted,
        ArchiveRetried, RebindCancelled,
        DecisionResubmitted, OutcomeReoffered,
        MoveAborted, MoveDiscarded, HoldMerged, InstallResumed, StagingDropped, Forwarded,
    }
}
