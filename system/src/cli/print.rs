//! Puts settings and a node's answers into words.

use std::collections::BTreeSet;
use std::io::{self, Write};

use pinfall_gateway::protocol::{
    Answer, DeliveryState, MoveEnding, MoveReport, RebindState, Response, Status,
};
use pinfall_gateway::settings::Settings;

use super::Error;

/// A reader that has seen enough, such as `head`, is not an error.
pub fn emit(text: &str) -> Result<(), Error> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Error::failed(error)),
        _ => Ok(()),
    }
}

/// Escapes the characters with which other people's text could steer a terminal.
pub fn inert(text: &str) -> String {
    let escape = |c: char| match c.is_control() && !matches!(c, '\n' | '\t') {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    };
    text.chars().map(escape).collect()
}

pub fn settings(Settings { config, host }: &Settings) -> String {
    fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
        let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
        items.join(", ")
    }
    [
        ("node", config.node.to_string()),
        ("listen", host.endpoint.listen.to_string()),
        ("authority", host.authority.display().to_string()),
        ("data-dir", host.data_dir.display().to_string()),
        ("api host", config.api_host.clone()),
        ("chat", config.chat.to_string()),
        ("allowed-users", list(&config.allowed_users)),
        ("allowed-chats", list(&config.allowed_chats)),
        ("producers", list(config.producers.keys())),
        ("audiences", list(config.audiences.keys())),
    ]
    .map(|(key, value)| format!("{key}: {value}\n"))
    .concat()
}

pub fn json(response: &Response) -> String {
    serde_json::to_string(response).expect("it arrived as JSON") + "\n"
}

pub fn text(response: &Response) -> String {
    let lines = match response {
        Response::Done => vec!["done".into()],
        Response::Deferred => vec!["deferred until its decision or move has ended".into()],
        Response::Located(at) => {
            let state = if at.closed { "closed" } else { "open" };
            vec![format!(
                "{} is {state} on {} at {}",
                at.session, at.owner, at.address
            )]
        }
        Response::Answer(answer) => delivery(answer),
        Response::Status(found) => status(found),
        Response::Rebind(state) => vec![format!("rebind {state}")],
        Response::Moved(report) => vec![moved(report)],
        Response::Drained(report) => {
            let ending = if report.blocked.is_some() {
                "blocked"
            } else {
                "relocated"
            };
            report
                .moves
                .iter()
                .map(moved)
                .chain([ending.into()])
                .collect()
        }
    };
    inert(&lines.join("\n")) + "\n"
}

/// Why an answer, though not a refusal, is not what was asked for.
pub fn shortfall(response: &Response, check: bool) -> Option<String> {
    match response {
        Response::Status(status) if check => {
            let kinds = status.issues.iter().map(|issue| issue.kind);
            let kinds: BTreeSet<&str> = kinds
                .filter(|it| it.needs_a_person())
                .map(Into::into)
                .collect();
            let list = Vec::from_iter(kinds).join(", ");
            (!list.is_empty()).then(|| format!("a person is needed: {list}"))
        }
        Response::Answer(Answer { state, .. }) if *state > DeliveryState::Settled => {
            Some(format!("the delivery is {state}"))
        }
        Response::Rebind(RebindState::Cancelled) => Some("the rebind was cancelled".into()),
        Response::Moved(MoveReport { ending, .. }) if *ending > MoveEnding::Committed => {
            Some(format!("the move ended as {ending}"))
        }
        Response::Drained(report) => report.blocked.map(|reason| format!("blocked: {reason}")),
        _ => None,
    }
}

fn delivery(answer: &Answer) -> Vec<String> {
    let mut heading = format!("{} {} {}", answer.session, answer.id, answer.state);
    if let Ok(serde_json::Value::String(reason)) = serde_json::to_value(answer.reason) {
        heading += &format!(" ({reason})");
    }
    let parts = [Some(heading), answer.reply.clone(), answer.error.clone()];
    parts.into_iter().flatten().collect()
}

fn moved(report: &MoveReport) -> String {
    let detail = report.detail.as_ref().map(|detail| format!(": {detail}"));
    format!(
        "{} {}{}",
        report.session,
        report.ending,
        detail.unwrap_or_default()
    )
}

fn status(status: &Status) -> Vec<String> {
    let Status {
        node,
        state,
        role,
        epoch,
        ..
    } = status;
    let safe = if status.safe_to_shutdown {
        ", safe-to-shutdown"
    } else {
        ""
    };
    let mut lines = vec![format!("node {node}: {state}, {role}{safe}")];
    lines.push(match &status.leader {
        Some(leader) => format!("leader {leader}, epoch {epoch}"),
        None => "no leader".into(),
    });
    let others = status.nodes.iter().filter(|other| other.node != *node);
    lines.extend(others.map(|other| match other.role {
        Some(role) => format!("peer {}: {}, {role}", other.node, other.state),
        None => format!("peer {}: down", other.node),
    }));
    lines.extend(status.sessions.iter().map(|it| {
        let topic = it
            .topic
            .map_or("no topic".into(), |id| format!("topic {id}"));
        let detached = if it.attached { "" } else { ", detached" };
        let (id, owner, generation) = (&it.session, &it.owner, it.generation);
        let running = it.running.as_ref().map(|id| format!(", running {id}"));
        let work = format!("{} queued{}", it.queued, running.unwrap_or_default());
        format!("session {id} on {owner}: generation {generation}, {topic}{detached}, {work}")
    }));
    lines.extend(status.issues.iter().map(|issue| {
        let session = issue.session.as_ref().map_or("-", |id| id.as_str());
        // Indented, so that no line of a question can pass for a line of status.
        let detail = issue.detail.replace('\n', "\n    ");
        format!("{} {session} {}: {detail}", issue.kind, issue.subject)
    }));
    lines
}
