//! `user-title-wins`: what a live topic ends up being called.

use crate::check::prelude::*;

const TITLE_CHARS: usize = 128;

#[derive(Default)]
pub(super) struct Titles {
    /// Each recorded topic's latest journaled, authorised rename.
    renames: BTreeMap<Place, Rename>,
}

struct Rename {
    service: MessageId,
    name: Text,
    at: Index,
}

impl Checker for Titles {
    fn commit(&mut self, facts: &Facts, out: &mut Findings, tx: &Tx) {
        for entry in became(&tx.journal, |entry| entry.state == JournalState::Settled) {
            if let Some(queued) = facts.chat.journaled(entry.sequence)
                && let (Some((service, name)), Some(place)) =
                    (rename_in(&queued.update), queued.update.place)
                && facts.is_authorised(&queued.update) == Some(true)
                && facts.route_from(place).is_some()
                && self
                    .renames
                    .get(&place)
                    .is_none_or(|last| last.service < service)
            {
                out.judged(Invariant::UserTitleWins);
                let (name, at) = (name.clone(), queued.queued.at);
                self.renames.insert(place, Rename { service, name, at });
            }
        }
        for (old, new) in
            updated(&tx.topics).filter(|(old, new)| old.title_owner != new.title_owner)
        {
            let by_user = facts.chat.updates.values().any(|queued| {
                let update = &queued.update;
                let renames = rename_in(update).is_some()
                    && update.place == Some(new.place())
                    && facts.is_authorised(update) == Some(true);
                queued.sequence.is_some() && (renames || update.content == Content::Raw)
            });
            require!(
                out,
                UserTitleWins,
                new.title_owner == Maker::User && by_user,
                [old.at],
                "the title of {}'s topic passed to the {} without an authorised rename",
                new.session,
                new.title_owner
            );
        }
        for (_, new) in updated(&tx.sessions).filter(|(old, new)| old.title != new.title) {
            let asked = facts
                .clients
                .requests
                .values()
                .any(|asked| match &*asked.request {
                    Request::Retitle { session, title, .. } => {
                        session.0 == new.name && normalised(title) == normalised(&new.title)
                    }
                    _ => false,
                });
            require!(
                out,
                UserTitleWins,
                asked,
                [],
                "{} wants the title {}, which nobody gave it",
                new.session,
                Quoted(&new.title)
            );
        }
    }

    fn owed(&self, facts: &Facts, owed: &mut Vec<Obligation>) {
        for record in facts.live_records() {
            let (Some(topic), Some(session)) = (
                facts.chat.usable(record.place()),
                facts.session(&record.session),
            ) else {
                continue;
            };
            let rename = self.renames.get(&record.place());
            let unseen_or_foreign = topic.last_rename.is_some_and(|(by, service, _)| {
                let stranger =
                    matches!(by, Actor::User(user) if !facts.setup.allowed_users.contains(&user));
                // The topic had no live record when this rename was journaled.
                let unrecorded = matches!(by, Actor::User(_))
                    && rename.is_none_or(|rename| rename.service < service);
                stranger || unrecorded || !facts.chat.service_is_journaled(record.chat, service)
            });
            let wanted = match rename {
                Some(rename) => rename.name.to_string(),
                None if record.title_owner == Maker::User => continue,
                None => normalised(&session.title),
            };
            if *topic.name != wanted && !unseen_or_foreign {
                owe!(
                    owed,
                    UserTitleWins,
                    [
                        rename.map_or(topic.at, |rename| rename.at),
                        topic.last_rename.map(|(_, _, at)| at)
                    ],
                    "{}'s topic is called {}, not {}",
                    record.session,
                    Quoted(&topic.name),
                    Quoted(&wanted)
                );
            }
        }
    }
}

/// A name as Telegram stores it.
fn normalised(title: &str) -> String {
    let words: Vec<&str> = title.split_whitespace().collect();
    let cut: String = words.join(" ").chars().take(TITLE_CHARS).collect();
    cut.trim_end().into()
}
