//! The agents that a real node can run: the built-in echo, or a command.

use std::ffi::OsStr;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::{Either, select};
use secrecy::{ExposeSecret, SecretString};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use crate::agent::{Failure, Invocation, TurnEnd};
use crate::env::{Agent, LocalBoxFuture};
use crate::ids::json;

const PROTOCOL_VERSION: &str = "1";
const ANSWER_LIMIT_BYTES: u64 = 1 << 20;
/// How long a command may take to exit once it has answered.
const EXIT_GRACE: Duration = Duration::from_secs(5);

/// Replies with the text it was given.
pub struct Echo;

impl Agent for Echo {
    fn invoke(&self, invocation: Invocation) -> LocalBoxFuture<'_, TurnEnd> {
        let text = invocation.input.text;
        Box::pin(async { TurnEnd::Reply { text } })
    }
}

/// Starts one process for each invocation, writes it one JSON line and reads one back.
pub(crate) struct AgentCommand {
    pub program: String,
    pub arguments: Vec<String>,
    pub timeout: Duration,
    /// Variables that contain any of these are left out of the environment.
    pub secrets: Vec<SecretString>,
}

impl Agent for AgentCommand {
    fn invoke(&self, invocation: Invocation) -> LocalBoxFuture<'_, TurnEnd> {
        // Neither kind is retried: the command may have acted, or will fail the same way again.
        let fail = |kind, cause| TurnEnd::Fail {
            kind,
            error: format!("the agent {cause}"),
        };
        Box::pin(async move {
            let mut group = match self.start() {
                Ok(group) => group,
                Err(error) => {
                    return fail(Failure::Configuration, format!("cannot start: {error}"));
                }
            };
            tokio::time::timeout(self.timeout, converse(&mut group.0, &invocation))
                .await
                .unwrap_or_else(|_| Err(format!("did not answer within {:?}", self.timeout)))
                .unwrap_or_else(|cause| fail(Failure::Unclassified, cause))
        })
    }
}

impl AgentCommand {
    fn start(&self) -> io::Result<Group> {
        Command::new(&self.program)
            .args(&self.arguments)
            .env_clear()
            .envs(std::env::vars_os().filter(|(_, value)| !self.reveals_secret(value)))
            .env("PINFALL_AGENT_PROTOCOL", PROTOCOL_VERSION)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // Ctrl-C then reaches only the node, which lets running turns finish.
            .process_group(0)
            .spawn()
            .map(Group)
    }

    fn reveals_secret(&self, value: &OsStr) -> bool {
        let value = value.to_string_lossy();
        let mut secrets = self.secrets.iter();
        secrets.any(|secret| value.contains(secret.expose_secret()))
    }
}

/// A command and whatever it started. Dropping it while the command runs kills them all, so
/// that an abandoned turn cannot go on working beside the next one.
struct Group(Child);

impl Drop for Group {
    #[expect(unsafe_code, reason = "std cannot signal a process group")]
    fn drop(&mut self) {
        if let Some(leader) = self.0.id().and_then(|id| id.try_into().ok()) {
            // SAFETY: the call touches no memory. The leader is not yet reaped, so its id is ours.
            unsafe { libc::killpg(leader, libc::SIGKILL) };
        }
    }
}

async fn converse(child: &mut Child, invocation: &Invocation) -> Result<TurnEnd, String> {
    let mut input = child.stdin.take().expect("it was piped");
    let output = child.stdout.take().expect("it was piped");
    let mut output = BufReader::new(output.take(ANSWER_LIMIT_BYTES));
    let request = json(invocation) + "\n";
    let mut line = String::new();
    // A command may answer without reading, so a failed write is not a failed turn.
    let write = Box::pin(async move { input.write_all(request.as_bytes()).await });
    let read = match select(write, Box::pin(output.read_line(&mut line))).await {
        Either::Left((_, reading)) => reading.await,
        Either::Right((read, _)) => read,
    };
    if line.len() as u64 == ANSWER_LIMIT_BYTES {
        return Err(format!("answered with over {ANSWER_LIMIT_BYTES} bytes"));
    }
    read.map_err(|error| format!("gave an unreadable answer: {error}"))?;
    let exit = tokio::time::timeout(EXIT_GRACE, child.wait()).await;
    match exit {
        Ok(Ok(status)) if line.is_empty() => Err(format!("ended without an answer ({status})")),
        _ => serde_json::from_str(&line).map_err(|error| format!("gave a bad answer: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::{Input, Origin};
    use crate::ids::Generation;

    async fn run(program: &str, script: &str, text: &str) -> TurnEnd {
        let agent = AgentCommand {
            program: program.into(),
            arguments: vec!["-c".into(), script.into()],
            timeout: Duration::from_secs(if script.contains("sleep") { 0 } else { 60 }),
            secrets: Vec::new(),
        };
        let origin = Origin::Api {
            principal: "ci".into(),
            author: None,
        };
        let invocation = Invocation {
            session: "alpha.1".into(),
            generation: Generation::FIRST,
            delivery: "0".into(),
            key: "deliver:0".into(),
            input: Input {
                origin,
                text: text.into(),
                category: "result".into(),
            },
            continuation: None,
        };
        agent.invoke(invocation).await
    }

    #[tokio::test]
    async fn a_command_may_answer_without_reading_a_long_input() {
        let script = r#"printf '{"reply": {"text": "hi"}}\r\n'"#;
        let end = run("sh", script, &"x".repeat(1 << 20)).await;
        assert_eq!(end, TurnEnd::Reply { text: "hi".into() });
    }

    #[tokio::test]
    async fn a_broken_command_fails_its_turn_for_good_and_says_why() {
        for (program, script, cause) in [
            ("/no/such/agent", "", "cannot start"),
            ("sh", "exit 3", "without an answer (exit status: 3)"),
            ("sh", "echo hello", "bad answer"),
            ("sh", r"printf '\377\n'", "unreadable answer"),
            ("sh", "exec cat /dev/zero", "over 1048576 bytes"),
            ("sh", "exec sleep 60", "did not answer within"),
        ] {
            let TurnEnd::Fail { kind, error } = run(program, script, "hello").await else {
                panic!("`{script}` did not fail");
            };
            assert!(!kind.is_transient() && error.contains(cause), "{error}");
        }
    }
}
