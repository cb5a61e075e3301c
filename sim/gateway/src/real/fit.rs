//! How much of a plan can be carried out, and observed, on real processes.

use crate::scenario::action::Crash;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use strum::IntoEnumIterator;

use crate::invariant::Invariant;
use crate::scenario::action::{Deliver, DiskFault, Partition, Say};
use crate::scenario::{Action, FinalExpect, Network, Party, Plan, Step};
use crate::scenario::{AnyAction, FaultStep, TELEGRAM, node_of};
use crate::telegram::ApiFault;

use pinfall_core::scenario::Action::{Fault, Own};

type Options = pinfall_core::world::Options<crate::Gateway>;

const LONGEST: Duration = Duration::from_secs(15 * 60);
const UNSEEN: &str = "the stores of the --gateway program are not observed";

pub(crate) struct Fit {
    /// What is left to run. Absent if the scenario would mean something else without the rest.
    pub plan: Option<Plan>,
    /// The shipped program, if the nodes are to run that and not be hosted.
    pub gateway: Option<PathBuf>,
    /// What is left out, and why.
    pub skipped: BTreeMap<String, String>,
}

impl Fit {
    pub fn of(plan: &Plan, options: &Options) -> Self {
        let mut fit = Self {
            plan: None,
            gateway: None,
            skipped: BTreeMap::new(),
        };
        let mut plan = plan.clone();
        let mut runnable = plan.duration <= LONGEST;
        if !runnable {
            let limit = humantime::format_duration(LONGEST);
            fit.skip("`duration`", &format!("a real run lasts at most {limit}"));
        }
        plan.steps.retain(|step| {
            let why = impossible(&step.action).inspect(|why| fit.skip(named(step), why));
            runnable &= why.is_none() || step.optional;
            why.is_none()
        });
        if !runnable {
            return fit;
        }
        for step in &mut plan.steps {
            if let AnyAction::Fault(FaultStep::Crash(crash)) = &mut step.action
                && std::mem::take(&mut crash.power)
            {
                let what = format!("`power` of {}", step.label());
                fit.skip(what, "the node gets SIGKILL, and keeps what was not synced");
            }
        }
        if plan.network != Network::default() {
            fit.skip("`network.latency`", "loopback has its own");
        }
        if let Some(gateway) = &options.own.gateway {
            fit.prefer(gateway.clone(), &mut plan, options);
        }
        fit.plan = Some(plan);
        fit
    }

    fn skip(&mut self, what: impl ToString, why: &str) {
        self.skipped.insert(what.to_string(), why.to_owned());
    }

    fn prefer(&mut self, gateway: PathBuf, plan: &mut Plan, options: &Options) {
        let obstacle = match options.without {
            Some(_) => Some("--without".to_owned()),
            None => plan.steps.iter().find(|step| needs_host(step)).map(named),
        };
        if let Some(obstacle) = obstacle {
            let why = format!("{obstacle} acts inside a node, so the harness hosted the gateway");
            return self.skip("--gateway", &why);
        }
        self.gateway = Some(gateway);
        for invariant in Invariant::iter() {
            match invariant {
                Invariant::EventualDrain | Invariant::NoLeaks => {
                    self.skip(format!("part of {invariant}"), UNSEEN);
                }
                _ => self.skip(invariant, UNSEEN),
            }
        }
        for step in &mut plan.steps {
            self.drop_unseen_expectations(step);
        }
        let last = std::mem::take(&mut plan.setup.expect);
        let FinalExpect {
            topics,
            closed_topics,
            owner,
            title,
            elections,
            operator_actions,
            calls,
            operations,
            recoveries,
        } = last;
        plan.setup.expect.calls = calls;
        let unseen = [
            ("topics", !topics.is_empty()),
            ("closed-topics", !closed_topics.is_empty()),
            ("owner", !owner.is_empty()),
            ("title", !title.is_empty()),
            ("operations", !operations.is_empty()),
            ("recoveries", !recoveries.is_empty()),
            ("elections", elections.is_some()),
            ("operator-actions", operator_actions.is_some()),
        ];
        for (key, _) in unseen.iter().filter(|(_, expected)| *expected) {
            self.skip(format!("`expect.{key}`"), UNSEEN);
        }
    }

    fn drop_unseen_expectations(&mut self, step: &mut Step) {
        let label = step.label();
        let by_user = matches!(
            step.own(),
            Some(
                Action::Say(_)
                    | Action::Write(_)
                    | Action::Edit(_)
                    | Action::Press(_)
                    | Action::RawUpdate(_)
            )
        );
        let Some(expect) = &mut step.expect else {
            return;
        };
        let unseen = [
            ("buttons", expect.buttons.take().is_some()),
            ("answer", expect.answer.take_if(|_| by_user).is_some()),
        ];
        for (key, _) in unseen.iter().filter(|(_, expected)| *expected) {
            self.skip(format!("`expect.{key}` of {label}"), UNSEEN);
        }
    }
}

fn named(step: &Step) -> String {
    format!("{} ({})", step.label(), step.action.name())
}

fn impossible(action: &AnyAction) -> Option<&'static str> {
    match action {
        Own(
            Action::Say(Say {
                agent: Some(agent), ..
            })
            | Action::Deliver(Deliver {
                agent: Some(agent), ..
            }),
        ) if agent.conversation.is_some() => Some("the agent of a real run speaks no ACP"),
        Fault(FaultStep::Reseed(_)) => Some("real luck has no seed"),
        Fault(
            FaultStep::BackUp(_)
            | FaultStep::Crash(Crash {
                returns: Some(_), ..
            }),
        ) => Some("real nodes keep their machines and disks"),
        Fault(FaultStep::Clock(_)) => Some("real nodes share this machine's clock"),
        Own(Action::Disk(disk)) if disk.fault == DiskFault::CorruptReceipt => None,
        Own(Action::Disk(_)) | Fault(FaultStep::FailWrite(_)) => {
            Some("a real disk does not fail on request")
        }
        _ => None,
    }
}

/// Whether the step needs more than signals, clients and a proxy in front of Telegram.
fn needs_host(step: &Step) -> bool {
    let is_node = |party: &Party| node_of(party).is_some();
    let cuts_off_telegram = |Partition { between, .. }: &Partition| {
        let [one, other] = between;
        [(one, other), (other, one)]
            .iter()
            .any(|(nodes, far)| nodes.iter().all(is_node) && far[..] == [Party::named(TELEGRAM)])
    };
    step.trigger.watch.is_some()
        || match &step.action {
            Fault(FaultStep::Partition(partition)) => !cuts_off_telegram(partition),
            Own(Action::Api(api)) => api.fault == ApiFault::Refused,
            Fault(FaultStep::Reset(_)) | Own(Action::Disk(_)) | Own(Action::DamageRecord(_)) => {
                true
            }
            _ => false,
        }
}
