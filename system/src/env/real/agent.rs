//! The built-in echo, and a command that speaks the gateway's own protocol.

use std::future::pending;

use std::pin::pin;

use std::time::Duration;

use futures_util::future::{Either, join, select};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout};
use tokio::time::{sleep, timeout};

use super::processes::{Group, Program, end_marked};
use crate::agent::{Failure, Invocation, TurnEnd};
use crate::env::{Agent, LocalBoxFuture, Reports};
use crate::ids::{AdmissionKey, SessionId, json};
use crate::text::truncated;

const PROTOCOL_VERSION: &str = "1";
const ANSWER_LIMIT_BYTES: u64 = 1 << 20;
/// How long a command may take to exit once it has answered.
const EXIT_GRACE: Duration = Duration::from_secs(5);
/// How long the output of a command that crashed is still read. Its children may hold it open.
const CRASH_GRACE: Duration = Duration::from_secs(1);
/// How many stray lines of one turn reach the log, and how much of each.
const STRAY_LINES: usize = 100;
const STRAY_CHARACTERS: usize = 500;

/// Replies with the text it was given, and the names of its files.
pub struct Echo;

impl Agent for Echo {
    fn invoke<'a>(
        &'a self,
        invocation: Invocation,
        _: &'a dyn Reports,
    ) -> LocalBoxFuture<'a, TurnEnd> {
        let names = invocation
            .files
            .iter()
            .map(|file| format!("\n[{}]", file.name));
        let text = invocation.input.text + &String::from_iter(names);
        Box::pin(async { TurnEnd::Reply { text } })
    }

    fn stop<'a>(&'a self, _: &'a SessionId, _: &'a AdmissionKey) -> LocalBoxFuture<'a, ()> {
        Box::pin(async {})
    }
}

/// Starts one process for each invocation, writes it one JSON line and reads one back.
pub(crate) struct AgentCommand(pub Program);

impl Agent for AgentCommand {
    fn invoke<'a>(
        &'a self,
        invocation: Invocation,
        _: &'a dyn Reports,
    ) -> LocalBoxFuture<'a, TurnEnd> {
        // Neither kind is retried: the command may have acted, or will fail the same way again.
        let fail = |kind, cause| TurnEnd::Fail {
            kind,
            error: format!("the agent {cause}"),
        };
        Box::pin(async move {
            let mark = self.0.mark(&invocation.session, &invocation.key);
            let started = self
                .0
                .command(invocation.dir.as_ref())
                .and_then(|mut command| {
                    Group::start(
                        command.env("PINFALL_AGENT_PROTOCOL", PROTOCOL_VERSION),
                        mark.as_str(),
                    )
                });
            let (group, mut child) = match started {
                Ok(started) => started,
                Err(error) => {
                    return fail(Failure::Configuration, format!("cannot start: {error}"));
                }
            };
            // Open until the command exits, which may still write after its answer.
            let mut output = BufReader::new(child.stdout.take().expect("it was piped"));
            let answer = timeout(
                self.0.timeout,
                self.converse(&mut child, &mut output, &invocation),
            )
            .await
            .unwrap_or_else(|_| Err(format!("did not answer within {:?}", self.0.timeout)));
            if answer.is_ok() && timeout(EXIT_GRACE, child.wait()).await.is_ok() {
                group.release().await;
            } else {
                drop(group);
                drop(child.kill().await);
                end_marked(mark.as_str()).await;
            }
            answer.unwrap_or_else(|cause| fail(Failure::Unclassified, cause))
        })
    }

    fn stop<'a>(&'a self, session: &'a SessionId, key: &'a AdmissionKey) -> LocalBoxFuture<'a, ()> {
        Box::pin(async move { end_marked(self.0.mark(session, key).as_str()).await })
    }
}

impl AgentCommand {
    async fn converse(
        &self,
        child: &mut Child,
        output: &mut BufReader<ChildStdout>,
        turn: &Invocation,
    ) -> Result<TurnEnd, String> {
        let mut input = child.stdin.take().expect("it was piped");
        let write = async move {
            // A command may answer without reading, so a failed write is not a failed turn.
            drop(input.write_all((json(turn) + "\n").as_bytes()).await);
        };
        let crash = async {
            match child.wait().await {
                Ok(status) if !status.success() => sleep(CRASH_GRACE).await,
                _ => pending().await,
            }
        };
        let answer = self.read_answer(output, &turn.session);
        if let Either::Left((answer, _)) = select(pin!(answer), pin!(join(write, crash))).await
            && let Some(answer) = answer?
        {
            return Ok(answer);
        }
        Err(match timeout(EXIT_GRACE, child.wait()).await {
            Ok(Ok(status)) => format!("ended without an answer ({status})"),
            _ => "closed its output without an answer".into(),
        })
    }

    /// The first line that is an answer. If there is none, the last other line is taken for a bad one.
    async fn read_answer(
        &self,
        output: &mut BufReader<ChildStdout>,
        session: &SessionId,
    ) -> Result<Option<TurnEnd>, String> {
        let (mut line, mut strays, mut otherwise) = (Vec::new(), 0, Ok(None));
        loop {
            line.clear();
            let mut limited = (&mut *output).take(ANSWER_LIMIT_BYTES);
            let read = limited.read_until(b'\n', &mut line).await;
            match read.map_err(|error| format!("gave an unreadable answer: {error}"))? as u64 {
                0 => return otherwise,
                ANSWER_LIMIT_BYTES => {
                    return Err(format!("answered with over {ANSWER_LIMIT_BYTES} bytes"));
                }
                _ if line.trim_ascii().is_empty() => continue,
                _ => {}
            }
            match serde_json::from_slice(&line) {
                Ok(answer) => return Ok(Some(answer)),
                Err(error) => otherwise = Err(format!("gave a bad answer: {error}")),
            }
            strays += 1;
            if strays <= STRAY_LINES {
                let text = self
                    .0
                    .without_secrets(&String::from_utf8_lossy(line.trim_ascii()));
                let line = truncated(&text, STRAY_CHARACTERS);
                tracing::warn!(%session, ?line, "the agent wrote a line that is no answer");
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::{Input, Origin};
    use crate::ids::Generation;

    async fn run(program: &str, script: &str, text: &str) -> TurnEnd {
        let agent = AgentCommand(Program {
            name: program.into(),
            arguments: vec!["-c".into(), script.into()],
            timeout: Duration::from_secs(if script.contains("exec sleep") { 0 } else { 60 }),
            secrets: Vec::new(),
            data_dir: format!("{} {script}", std::process::id()).into(),
        });
        let origin = Origin::Api {
            principal: "ci".into(),
            author: None,
        };
        let invocation = Invocation {
            session: "alpha.1".into(),
            generation: Generation::FIRST,
            delivery: "0".into(),
            key: "deliver:0".into(),
            input: Input::new(origin, text.into(), "result".into()),
            continuation: None,
            files: Vec::new(),
            dir: None,
            conversation: None,
        };
        agent.invoke(invocation, &crate::env::Unheard).await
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
            ("sh", r"printf '\377\n'", "bad answer"),
            (
                "sh",
                "sleep 600 & exit 4",
                "without an answer (exit status: 4)",
            ),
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
