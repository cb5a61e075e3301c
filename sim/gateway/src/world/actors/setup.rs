//! Who is allowed what, as the gateway and the judge are each told.

use std::collections::BTreeSet;
use std::time::Duration;

use pinfall_gateway::config::{Channel, Config, Producer};
use pinfall_gateway::ids;
use pinfall_gateway::protocol::Caller;
use secrecy::SecretString;

use super::{World, agent};
use crate::check::Setup;
use crate::ledger::Node;
use crate::scenario::action::{Deliver, RawRequest};
use crate::scenario::{Action, Person, Plan};
use crate::telegram::{BOT, CHAT, ChatId, GROUP, OTHER_TOKEN, SECOND_USER, TOKEN, USER, UserId};

const USERS: [UserId; 2] = [USER, SECOND_USER];
/// The forum, and where questions with an audience also go.
pub(super) const CHATS: [ChatId; 2] = [CHAT, GROUP];
const DEFAULT_PRODUCER: &str = "producer";

pub(super) fn principal(person: Option<&Person>) -> ids::Principal {
    person.map_or(DEFAULT_PRODUCER, Person::as_str).into()
}

pub(super) fn key(caller: &Caller) -> SecretString {
    match caller {
        Caller::Producer(principal) => format!("simulated-key-of-{principal}").into(),
        Caller::Node | Caller::Operator => "simulated-cluster-key".into(),
    }
}

fn principals(plan: &Plan) -> BTreeSet<ids::Principal> {
    let named = plan.steps.iter().filter_map(|step| match step.own()? {
        Action::Deliver(Deliver { from, .. }) | Action::RawRequest(RawRequest { from, .. }) => {
            from.as_ref().filter(|from| !from.is_stranger())
        }
        _ => None,
    });
    named.map(Some).chain([None]).map(principal).collect()
}

/// What a node's next boot is started with.
pub(in crate::world) fn config(world: &World, node: Node, other_bot: bool) -> Config {
    let tuning = world.plan().setup.tuning();
    let producer = |principal: ids::Principal| {
        let key = key(&Caller::Producer(principal.clone()));
        (
            principal,
            Producer {
                key,
                may_create: true,
            },
        )
    };
    let scripts = world.plan().steps.iter().filter_map(agent::script_of);
    let audiences = scripts.filter_map(|script| script.asks.as_ref()?.audience.clone());
    let channels = vec![Channel::Topic, Channel::Chat(ids::ChatId(GROUP.0))];
    Config {
        node: world.name(node).into(),
        version: world.stores(node).version.get(),
        token: if other_bot { OTHER_TOKEN } else { TOKEN }.into(),
        api_host: "telegram.test".into(),
        cluster_key: key(&Caller::Node),
        chat: ids::ChatId(CHAT.0),
        allowed_users: USERS.map(|user| ids::UserId(user.0)).into(),
        allowed_chats: CHATS.map(|chat| ids::ChatId(chat.0)).into(),
        producers: principals(world.plan()).into_iter().map(producer).collect(),
        audiences: audiences.map(|name| (name, channels.clone())).collect(),
        echoes: false,
        authority: "authority.db".into(),
        data_dir: world.name(node).into(),
        tuning,
    }
}

pub(in crate::world) fn judge_setup(plan: &Plan) -> Setup {
    let wait = |step: &crate::scenario::Step| match step.own() {
        Some(Action::Api(api)) => api
            .retry_after
            .unwrap_or_default()
            .saturating_mul(api.count),
        // Each part of a paste or an album may run by itself, to the same script.
        Some(Action::Say(say)) => say.agent.as_ref().map_or(Duration::ZERO, |script| {
            let parts = say.parts().len().max(say.form.attachments(0).len());
            agent::longest_wait(script).saturating_mul(parts as u32)
        }),
        _ => agent::script_of(step).map_or(Duration::ZERO, agent::longest_wait),
    };
    // A session needs four sends, and few steps need more.
    let sends = 4 * (plan.setup.cluster.sessions.len() + plan.steps.len());
    let backlog =
        Duration::from_secs((60 * sends / plan.setup.tuning().group_sends_per_minute) as u64);
    let steps = plan.steps.iter();
    let raw_requests = steps.filter(|step| matches!(step.own(), Some(Action::RawRequest(_))));
    Setup {
        bot_token: TOKEN.into(),
        bot: BOT,
        chat: CHAT,
        allowed_users: USERS.into(),
        allowed_chats: CHATS.into(),
        allowed_principals: principals(plan).into_iter().map(|name| name.0).collect(),
        scripted_waits: plan
            .steps
            .iter()
            .map(wait)
            .fold(backlog, Duration::saturating_add),
        asked_once: raw_requests.map(|step| step.id).collect(),
    }
}
