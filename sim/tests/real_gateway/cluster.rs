//! Nodes as an operator would have them: set up in one directory, and driven by the command line.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use pinfall::telegram::{CHAT, ChatId, TOKEN, TopicId, USER};
use rusqlite::types::FromSql;
use serde_json::Value;
use tempfile::TempDir;

use crate::binary::GATEWAY;
use crate::telegram::Telegram;

/// Short, so that nothing waits out a production timer. A lease that lapses is merely retaken.
const TIMERS: &str = r#"
[gateway]
lease-check = "100ms"
lease-renewal = "300ms"
lease-lifetime = "4s"
heartbeat-interval = "200ms"
election-delay = "300ms"
sweep-interval = "100ms"
scan-interval = "300ms"
node-lease-heartbeat = "200ms"
backoff-limit = "1s"
"#;

pub struct Cluster {
    pub telegram: Telegram,
    dir: TempDir,
}

pub struct Node<'a> {
    cluster: &'a Cluster,
    name: &'static str,
}

/// A running node, killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

/// How a command ended, and all that it printed.
#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Cluster {
    pub fn new() -> Self {
        let cluster = Self {
            telegram: Telegram::start(),
            dir: TempDir::new().unwrap(),
        };
        cluster.write("token", format!("{TOKEN}\n"));
        cluster
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: impl AsRef<Path>, text: impl AsRef<[u8]>) {
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(0o600);
        let mut file = options.open(self.path(name)).unwrap();
        file.write_all(text.as_ref()).unwrap();
    }

    /// Every file and directory, at any depth.
    pub fn entries(&self) -> Vec<PathBuf> {
        entries_below(self.dir.path())
    }

    pub fn authority(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path("authority.db")).unwrap()
    }

    /// The first value that a query of the authority gives.
    pub fn select<T: FromSql>(&self, query: &str) -> rusqlite::Result<T> {
        self.authority().query_row(query, [], |row| row.get(0))
    }

    /// Every row of a database, by table.
    pub fn rows(&self, database: &str) -> BTreeMap<String, Vec<String>> {
        let sql = rusqlite::Connection::open(self.path(database)).unwrap();
        let select = |query: &str| -> Vec<Vec<rusqlite::types::Value>> {
            let mut statement = sql.prepare(query).unwrap();
            let width = statement.column_count();
            let rows = statement.query_map([], |row| (0..width).map(|i| row.get(i)).collect());
            rows.unwrap().map(Result::unwrap).collect()
        };
        let tables = select("SELECT name FROM sqlite_schema WHERE type = 'table'").concat();
        let dump = |table| {
            let rusqlite::types::Value::Text(table) = table else {
                unreachable!()
            };
            let rows = select(&format!("SELECT * FROM \"{table}\""));
            (table, rows.iter().map(|row| format!("{row:?}")).collect())
        };
        tables.into_iter().map(dump).collect()
    }

    pub fn setup(&self, name: &'static str, url: &str) -> Ended {
        Ended::of(&mut self.setup_command(name, url, CHAT))
    }

    pub fn setup_command(&self, name: &'static str, url: &str, chat: ChatId) -> Command {
        let (chat, user) = (chat.to_string(), USER.to_string());
        let mut command = Node {
            cluster: self,
            name,
        }
        .command();
        command.args(["setup", "--token-file", "token", "--node", name]);
        command.args(["--chat", &chat, "--user", &user, "--api-url", url]);
        command
    }

    /// Runs `setup` with no ids, and has `send` deal with each line that it asks to be sent.
    pub fn pair(&self, name: &'static str, more: &[&str], mut send: impl FnMut(&str)) -> Node<'_> {
        let (node, url) = (
            Node {
                cluster: self,
                name,
            },
            self.telegram.url(),
        );
        let mut command = node.command();
        command
            .args([
                "setup",
                "--token-file",
                "token",
                "--node",
                name,
                "--api-url",
                &url,
            ])
            .args(more);
        let mut setup = command.stdout(Stdio::piped()).spawn().unwrap();
        for line in BufReader::new(setup.stdout.take().unwrap()).lines() {
            (line
                .unwrap()
                .strip_prefix("Send this in the group: ")
                .into_iter())
            .for_each(&mut send);
        }
        assert!(setup.wait().unwrap().success());
        node.configure(|text| text + TIMERS);
        node
    }

    /// Sets up a node. The first has the echo agent.
    pub fn node(&self, name: &'static str) -> Node<'_> {
        self.setup(name, &self.telegram.url()).succeeded();
        let node = Node {
            cluster: self,
            name,
        };
        node.configure(|text| match text.contains("[gateway]") {
            true => text,
            false => text + TIMERS,
        });
        node
    }

    /// The invocations that scripted agents have received, in order.
    pub fn invocations(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.path("invocations")).unwrap_or_default();
        log.lines()
            .map_while(|line| serde_json::from_str(line).ok())
            .collect()
    }

    pub fn inputs(&self) -> Vec<String> {
        let text = |invocation: &Value| invocation["input"]["text"].as_str().unwrap().into();
        self.invocations().iter().map(text).collect()
    }
}

/// A script for [`Node::with_agent`].
pub const REPLY_OK: &str = r#"echo '{"reply": {"text": "all done"}}'"#;

impl Node<'_> {
    pub fn configure(&self, edit: impl FnOnce(String) -> String) {
        let file = format!("{}.toml", self.name);
        self.cluster.write(&file, edit(self.cluster.read(&file)));
    }

    /// The agent is a shell script, which finds its invocation in `$turn`.
    pub fn with_agent(self, script: &str) -> Self {
        let script = format!("read -r turn; printf '%s\\n' \"$turn\" >>invocations\n{script}");
        let command = toml::Value::from(vec!["sh", "-c", &script]);
        self.configure(|text| match text.split_once("\n[agent]\n") {
            Some((before, rest)) => {
                let (_, after) = rest.split_once("\n[").unwrap();
                format!("{before}\n[agent]\ncommand = {command}\n[{after}")
            }
            None => format!("{text}\n[agent]\ncommand = {command}\n"),
        });
        self
    }

    /// For a test that sends more than Telegram's limit allows. The tests' model has none.
    pub fn unpaced(self) -> Self {
        let pace = "[gateway]\ngroup-sends-per-minute = 1000000";
        self.configure(|text| text.replace("[gateway]", pace));
        self
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&*GATEWAY);
        command
            .current_dir(self.cluster.dir.path())
            .args(["--config", &format!("{}.toml", self.name)])
            .env("RUST_LOG", "trace")
            .stdin(Stdio::null());
        command
    }

    /// Runs a command whose arguments hold no spaces.
    pub fn cli(&self, line: &str) -> Ended {
        Ended::of(self.command().args(line.split(' ')))
    }

    /// Repeats a command through transient refusals, and returns what it printed.
    #[track_caller]
    pub fn insist(&self, line: &str) -> String {
        eventually(line, || {
            let ended = self.cli(line);
            eprint!("{}", ended.err);
            (ended.code == Some(0)).then_some(ended.out)
        })
    }

    pub fn status(&self) -> Value {
        serde_json::from_str::<Value>(&self.insist("status --json")).unwrap()["status"].take()
    }

    #[track_caller]
    pub fn await_status(&self, text: &str) {
        eventually(text, || self.cli("status").out.contains(text).then_some(()));
    }

    #[track_caller]
    pub fn await_role(&self, role: &str) {
        eventually(role, || (self.status()["role"] == role).then_some(()));
    }

    /// Opens a session, and waits for its topic.
    pub fn open(&self, session: &str) -> TopicId {
        self.insist(&format!("open {session}"));
        let id = format!("{session}.1");
        eventually("a topic", || {
            let sessions = self.status()["sessions"].take();
            let ours = sessions
                .as_array()?
                .iter()
                .find(|it| it["session"] == *id)?;
            ours["topic"].as_i64().map(TopicId)
        })
    }

    pub fn spawn(&self, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Process {
        let mut numbered = (1..).map(|run| self.cluster.path(format!("{}.{run}.log", self.name)));
        let log = numbered.find(|log| !log.exists()).unwrap();
        self.cluster.write(&log, "");
        let file = File::options().append(true).open(&log).unwrap();
        let mut command = self.command();
        command
            .arg("run")
            .stdout(file.try_clone().unwrap())
            .stderr(file);
        Process {
            child: prepare(&mut command).spawn().unwrap(),
            log,
        }
    }

    /// Starts the node, and waits until it serves.
    pub fn start(&self) -> Process {
        let process = self.spawn(|command| command);
        self.await_status("serving");
        process
    }

    /// Starts a node that should refuse to run, and returns its reason.
    #[track_caller]
    pub fn refusal_to_start(&self) -> String {
        let mut process = self.spawn(|command| command);
        assert_eq!(process.exit_code(), Some(1));
        let log = fs::read_to_string(&process.log).unwrap();
        log.lines().last().unwrap().into()
    }
}

impl Process {
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        Ended::of(Command::new("sh").args(["-c", &kill])).succeeded();
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the node's exit", || self.child.try_wait().unwrap()).code()
    }

    #[track_caller]
    pub fn stop(mut self) {
        self.signal("TERM");
        assert_eq!(self.exit_code(), Some(0));
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
        if std::thread::panicking() {
            let log = fs::read_to_string(&self.log).unwrap_or_default();
            eprintln!("--- {}\n{log}", self.log.display());
        }
    }
}

impl Ended {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output.status.code(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.out
    }

    #[track_caller]
    pub fn failed_with(self, cause: &str) -> Self {
        assert!(self.code == Some(1) && self.err.contains(cause), "{self:?}");
        self
    }
}

/// The limit is generous because it only decides how soon a broken test gives up.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(
            started.elapsed().as_secs() < 45,
            "gave up waiting for: {what}"
        );
        std::thread::sleep(Duration::from_millis(40));
    }
}

/// A well-formed delivery id.
pub fn id(number: u8) -> String {
    format!("{number:032x}")
}

pub fn entries_below(root: &Path) -> Vec<PathBuf> {
    let (mut found, mut unvisited) = (Vec::new(), vec![root.to_owned()]);
    while let Some(dir) = unvisited.pop() {
        let entries = fs::read_dir(dir)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        for entry in entries {
            unvisited.extend(entry.is_dir().then(|| entry.clone()));
            found.push(entry);
        }
    }
    found
}
