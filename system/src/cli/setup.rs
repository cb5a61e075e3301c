//! `setup`: verifies a token, finds its forum, and writes a configuration and the keys that it names.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};
use std::time::Duration;

use pinfall_gateway::Inquiry;
use pinfall_gateway::env::real::{BotApi, create_private_dir, private_file};
use pinfall_gateway::ids::{ChatId, UserId};
use pinfall_gateway::settings::{
    FORMAT_VERSION, Settings, TELEGRAM_URL, read_private, read_secret,
};

use super::{Error, print, random_hex};

const VERIFY_TIMEOUT: Duration = Duration::from_secs(30);
const CODE_LIFETIME: Duration = Duration::from_mins(15);
const CODE_DIGITS: usize = 10;
/// What the nodes of one cluster must agree on, beyond what `setup` is told.
const SHARED_KEYS: [&str; 6] = [
    "allowed-chats",
    "deployment-version",
    "agent",
    "audiences",
    "producers",
    "gateway",
];

#[derive(clap::Args)]
pub struct Setup {
    /// A file, readable only by you, that holds the token from BotFather
    #[arg(long, value_name = "FILE")]
    token_file: PathBuf,
    /// The forum where sessions get their topics [default: where you send a one-time code]
    #[arg(
        long,
        value_name = "ID",
        allow_negative_numbers = true,
        requires = "users"
    )]
    chat: Option<i64>,
    /// Someone who may write to the bot (repeatable), beside whoever sends the code
    #[arg(long = "user", value_name = "ID")]
    users: Vec<i64>,
    /// An agent that speaks the Agent Client Protocol, and its arguments. This takes the rest of the line
    #[arg(long, value_name = "WORD", num_args = 1.., allow_hyphen_values = true)]
    acp: Vec<String>,
    /// Nodes set up in one directory, under different names, form a cluster
    #[arg(long, value_name = "NAME", default_value = "main")]
    node: String,
    /// The Bot API server
    #[arg(long, value_name = "URL", default_value = TELEGRAM_URL)]
    api_url: String,
    /// PEM certificates to trust for that server, instead of the public authorities
    #[arg(long, value_name = "FILE")]
    api_ca_file: Option<PathBuf>,
    /// Replace the configuration file if it exists
    #[arg(long)]
    force: bool,
}

impl Setup {
    pub async fn execute(mut self, file: &Path) -> Result<(), Error> {
        if file.exists() && !self.force {
            let cause = format!("{} exists: --force replaces it", file.display());
            return Err(Error::Input(cause));
        }

        let unwritable =
            |error| Error::Failed(format!("cannot set up {}: {error}", file.display()));
        let file = path::absolute(file).map_err(unwritable)?;
        if self.chat.is_none() && directory(&file).join("authority.db").exists() {
            let cause = "a gateway has run here, and waiting for a code would take its messages: \
                         give --chat and --user, as its configuration has them";
            return Err(Error::Input(cause.into()));
        }
        let (bot, chat) = self.find_forum().await?;
        let (model, shared) = shared_settings(&file, chat.0).unzip();
        let mut shared = shared.unwrap_or_default();
        if !self.acp.is_empty() {
            let command = self.acp.clone();
            shared.insert(
                "agent".into(),
                toml::toml! { protocol = "acp" command = command }.into(),
            );
        }
        let text = self
            .prepare(directory(&file), chat, shared)
            .map_err(unwritable)?;
        Settings::parse(&file, &text).map_err(Error::Input)?;
        publish(&file, &text, |from, to| fs::rename(from, to)).map_err(unwritable)?;
        let taken = model.map(|it| format!("Its shared settings are those of {}.\n", it.display()));
        let (file, taken) = (file.display(), taken.unwrap_or_default());
        print::emit(&format!("Wrote {file} for bot {bot}.\n{taken}"))
    }

    /// Returns the bot, and a chat that it can run. Whoever sent the code joins `users`.
    async fn find_forum(&mut self) -> Result<(UserId, ChatId), Error> {
        if !self.token_file.exists() {
            // Not quoted, since it may be the token itself.
            return Err(Error::Input("--token-file: no such file".into()));
        }
        let token = read_secret(&self.token_file).map_err(Error::Input)?;
        let mut api = BotApi::parse(&self.api_url)
            .map_err(|cause| Error::Input(format!("--api-url: {cause}")))?;
        if let Some(file) = &self.api_ca_file {
            api.trust(file)
                .map_err(|cause| Error::Input(format!("--api-ca-file: {cause}")))?;
        }
        let (connect, host) = (async || api.connect().await, api.authority());
        let telegram = Inquiry {
            connect,
            host,
            token: &token,
        };
        if let Some(chat) = self.chat.map(ChatId) {
            return Ok((
                promptly(host, telegram.verify(chat))
                    .await
                    .map_err(Error::Failed)?,
                chat,
            ));
        }
        let bot = promptly(host, telegram.username())
            .await
            .map_err(Error::Failed)?;
        print::emit(&format!(
            "Make a group, switch its topics on, and add @{bot} as an administrator who may manage\n\
             topics and pin messages.\n"
        ))?;
        loop {
            // A code that others have seen in the chat must be worth nothing.
            let code = &random_hex()[..CODE_DIGITS];
            print::emit(&format!("Send this in the group: /start@{bot} {code}\n"))?;
            let sent = tokio::time::timeout(CODE_LIFETIME, telegram.await_code(code)).await;
            let sent = sent.unwrap_or_else(|_| Err("the code did not arrive in 15 minutes".into()));
            let problem = match sent.map_err(Error::Failed)? {
                (_, None) => "it was sent anonymously: switch off Remain Anonymous in your administrator rights".into(),
                (chat, Some(user)) => match promptly(host, telegram.verify(chat)).await {
                    Ok(bot) => {
                        self.users.retain(|it| *it != user.0);
                        self.users.push(user.0);
                        print::emit(&format!("The code came from user {user}, in chat {chat}.\n"))?;
                        return Ok((bot, chat));
                    }
                    Err(problem) => problem,
                },
            };
            print::emit(&format!(
                "That will not do, since {}.\n",
                print::inert(&problem)
            ))?;
        }
    }

    /// Creates the keys that `dir` lacks, and returns the configuration's text.
    fn prepare(&self, dir: &Path, chat: ChatId, shared: toml::Table) -> io::Result<String> {
        create_private_dir(dir)?;
        let [cluster_key, producer_key] = ["cluster.key", "local.key"].map(|name| dir.join(name));
        for key in [&cluster_key, &producer_key] {
            // A link never replaces a key that other nodes may be using.
            match publish(key, &random_hex(), |from, to| fs::hard_link(from, to)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                result => result?,
            }
        }
        let quote =
            |path: &Path| toml::Value::try_from(path::absolute(path)?).map_err(io::Error::other);
        let mut lines = vec![
            format!("version = {FORMAT_VERSION}"),
            format!("node = {}", toml::Value::from(&*self.node)),
            format!("token-file = {}", quote(&self.token_file)?),
            format!("cluster-key-file = {}", quote(&cluster_key)?),
            format!("authority = {}", quote(&dir.join("authority.db"))?),
            format!("data-dir = {}", quote(&dir.join("nodes").join(&self.node))?),
            format!("chat = {chat}"),
            format!("allowed-users = {:?}", self.users),
            format!("api-url = {}", toml::Value::from(&*self.api_url)),
        ];
        if let Some(file) = &self.api_ca_file {
            lines.push(format!("api-ca-file = {}", quote(file)?));
        }
        if !shared.is_empty() {
            lines.push(shared.to_string());
        }
        if !shared.contains_key("producers") {
            lines.push("\n[producers.local]".into());
            lines.push(format!("key-file = {}", quote(&producer_key)?));
            lines.push("may-create = true\n".into());
        }
        Ok(lines.join("\n"))
    }
}

async fn promptly<T>(
    host: &str,
    asking: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    let answer = tokio::time::timeout(VERIFY_TIMEOUT, asking).await;
    answer.unwrap_or_else(|_| Err(format!("cannot verify the token at {host}: no answer")))
}

/// Takes them from a configuration of the same cluster: one with an agent before any without, and
/// `file` itself before its neighbours.
fn shared_settings(file: &Path, chat: i64) -> Option<(PathBuf, toml::Table)> {
    let authority = directory(file).join("authority.db");
    let neighbours = fs::read_dir(directory(file))
        .ok()?
        .flatten()
        .map(|it| it.path());
    let models = neighbours.filter_map(|path| {
        let may_be = path == file || path.extension().is_some_and(|it| it == "toml");
        let table: toml::Table = may_be.then(|| read_private(&path))?.ok()?.parse().ok()?;
        (Path::new(table.get("authority")?.as_str()?) == authority).then_some((path, table))
    });
    let (path, mut table) =
        models.min_by_key(|(path, it)| (!it.contains_key("agent"), path != file, path.clone()))?;
    if table.get("chat") != Some(&chat.into()) {
        table.remove("allowed-chats");
    }
    table.retain(|key, _| SHARED_KEYS.contains(&key));
    Some((path, table))
}

fn directory(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// Writes a private temporary file, which `place` gives its name, so `file` is never seen in part.
fn publish(file: &Path, text: &str, place: fn(&Path, &Path) -> io::Result<()>) -> io::Result<()> {
    let temporary = file.with_added_extension(format!("{}.tmp", random_hex()));
    let mut draft = private_file().create_new(true).open(&temporary)?;
    let placed = draft
        .write_all(text.as_bytes())
        .and_then(|()| draft.sync_all())
        .and_then(|()| place(&temporary, file));
    drop(fs::remove_file(&temporary));
    placed?;
    File::open(directory(file))?.sync_all()
}
