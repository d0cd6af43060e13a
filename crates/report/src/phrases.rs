//! Amounts, shapes, names and ages as they read in a report.

use std::collections::BTreeSet;

use rayfit_core::finding::{Change, Outlook};
use rayfit_core::model::{
    Amount, Bounds, Bundle, Constraint, Framework, Job, JobKind, Kind, Millis, NODE_ID_LABEL, Node, Replica, Request,
    Resources, SERVE_CONTROLLER, Selector, Snapshot, Source, TRAIN_CONTROLLER, Workload, resource, started_by,
    supervised_job,
};

/// Writes a count with its noun, as in `2 nodes`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Writes a count of groups, actors or tasks.
pub fn work(kind: Kind, count: u64) -> String {
    match (kind, count) {
        (Kind::Group, _) => counted(count, "placement group"),
        (Kind::Actor, _) => counted(count, "actor"),
        (Kind::Task, _) => counted(count, "task"),
        (Kind::TaskOrActor, 1) => "1 task or actor".to_owned(),
        (Kind::TaskOrActor, _) => format!("{count} tasks or actors"),
    }
}

fn list(items: impl IntoIterator<Item = impl ToString>, last_joint: &str) -> String {
    const MOST: usize = 6;
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST {
        let others = items.split_off(MOST - 1).len();
        items.push(format!("{others} more"));
    }
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => {
            format!("{} {last_joint} {last}", rest.join(", "))
        }
        _ => items.concat(),
    }
}

/// Joins items as in `a, b and c`. A long list ends in a count of the rest.
pub fn and(items: impl IntoIterator<Item = impl ToString>) -> String {
    list(items, "and")
}

/// Joins items as in `a, b or c`. A long list ends in a count of the rest.
pub fn or(items: impl IntoIterator<Item = impl ToString>) -> String {
    list(items, "or")
}

/// Puts a name in double quotes.
pub fn quoted(text: impl AsRef<str>) -> String {
    format!("\"{}\"", text.as_ref())
}

/// Names a task or an actor. A replica goes by its deployment, and one of Ray's own actors by what it is for.
pub fn name(name: &str) -> String {
    match (Replica::named(name), role(name)) {
        (Some(replica), _) => {
            format!("deployment {} of application {}", quoted(replica.deployment), quoted(replica.application))
        }
        (None, Some(role)) => role,
        (None, None) => quoted(name),
    }
}

/// Says what one of Ray's own actors is for. Its name means nothing to a user.
pub fn role(name: &str) -> Option<String> {
    Some(match started_by(name)? {
        Framework::Jobs => {
            supervised_job(name).map_or("a job's entrypoint".to_owned(), |id| format!("the entrypoint of job {id}"))
        }
        library if [TRAIN_CONTROLLER, SERVE_CONTROLLER].contains(&name) => {
            format!("{}'s controller", library.name())
        }
        Framework::Serve => "Serve's proxy".to_owned(),
        library => format!("{}'s helper", library.name()),
    })
}

/// Returns the name of a task or an actor for a field of JSON or a cell, with Ray's own actors under their roles.
pub fn bare_name(name: &str) -> String {
    role(name).unwrap_or_else(|| name.to_owned())
}

/// Names a process in the list of Ray's memory monitor.
pub fn process(name: &str) -> String {
    match name.split('.').next().unwrap_or(name) {
        "DashboardAgent" | "RuntimeEnvAgent" => "Ray's agent".to_owned(),
        "IDLE" => "an idle worker".to_owned(),
        class => role(class).unwrap_or_else(|| quoted(name)),
    }
}

/// Returns the id by which a user knows the job of some work. The dashboard's own jobs, which it does not list, have none.
pub fn job<'a>(snapshot: &'a Snapshot, id: &'a str) -> Option<&'a str> {
    match snapshot.job(id) {
        Some(job) => (job.kind != JobKind::Internal).then_some(&job.id),
        None => (snapshot.source != Source::Dashboard).then_some(id),
    }
}

/// Writes a job's id with its name, user and team, as in `train-7 (ana, team vision, ended)`.
pub fn job_label(job: &Job, has_ended: bool) -> String {
    let team = job.team.as_ref().map(|team| format!("team {team}"));
    let facts = [job.name.as_ref().map(quoted), job.user.clone(), team, has_ended.then(|| "ended".to_owned())];
    match facts.into_iter().flatten().collect::<Vec<_>>().join(", ") {
        facts if facts.is_empty() => job.queue_id().to_owned(),
        facts => format!("{} ({facts})", job.queue_id()),
    }
}

/// Starts a text with a capital letter.
pub fn capital(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Leaves out the folders of a command's program and script. An argument's folder may be all that tells two jobs apart.
pub fn command(entrypoint: &str) -> String {
    let is_program = |at: usize, word: &str| at == 0 || (at == 1 && !word.starts_with('-'));
    let shown = |(at, word)| if is_program(at, word) { word.rsplit('/').next().unwrap_or(word) } else { word };
    entrypoint.split_whitespace().enumerate().map(shown).collect::<Vec<_>>().join(" ")
}

/// Returns at most this many characters of a text, and marks a cut with dots.
pub fn cut(text: &str, longest: usize) -> String {
    let kept: String = text.chars().take(longest).collect();
    if kept.len() < text.len() { kept + "..." } else { kept }
}

/// Says what came of solving again with a fix applied.
pub fn outlook(outlook: Outlook) -> &'static str {
    match outlook {
        Outlook::PlacedNow => "checked: Ray would place it now",
        Outlook::PlacedOnceFree | Outlook::Cured => "checked: it fits the cluster, once room is free",
        Outlook::MayFit => "checked: that fixes this finding, but the files do not show whether it then fits",
        Outlook::Unchecked => "not checked: the input does not show enough",
        Outlook::StillBlocked => "that alone is not enough to place it",
    }
}

/// Writes an amount of the named resource, with a binary unit if it is memory.
pub fn amount(name: &str, amount: Amount) -> String {
    let bytes = amount.to_f64();
    let unit =
        ["TiB", "GiB", "MiB", "KiB"].into_iter().zip([40, 30, 20, 10]).find(|(_, power)| bytes >= 2f64.powi(*power));
    match unit.filter(|_| resource::is_bytes(name)) {
        Some((unit, power)) => {
            format!("{} {unit}", Amount::from_f64((bytes / 2f64.powi(power) * 100.0).round() / 100.0))
        }
        None => amount.to_string(),
    }
}

/// Writes an amount, or the range in which it is known to lie.
pub fn bounds(name: &str, bounds: Bounds) -> String {
    let (low, high) = (bounds.at_least, bounds.at_most);
    // Bytes in a paste were rounded, and the range that this leaves is not worth showing.
    if low == high || (resource::is_bytes(name) && (high - low).times(50) <= high && bounds.is_bounded()) {
        return amount(name, (low + high).divided_by(2));
    }
    match (low.is_zero(), bounds.is_bounded()) {
        (true, false) => "unknown".to_owned(),
        (false, false) => format!("at least {}", amount(name, low)),
        (true, true) => format!("at most {}", amount(name, high)),
        (false, true) => format!("{} to {}", amount(name, low), amount(name, high)),
    }
}

/// `4 GPU`, or `2 GiB of memory`
pub fn quantity(name: &str, value: Amount) -> String {
    let of = if resource::is_bytes(name) { " of" } else { "" };
    format!("{}{of} {name}", amount(name, value))
}

/// `{CPU 8, GPU 1}`
pub fn shape(resources: &Resources) -> String {
    let parts: Vec<_> = resources
        .iter()
        .filter(|(name, _)| !resource::is_implicit(name))
        .map(|(name, value)| format!("{name} {}", amount(name, value)))
        .collect();
    format!("{{{}}}", parts.join(", "))
}

/// Writes a label selector, as in `zone=a and pool=b`.
pub fn selector(selector: &Selector) -> String {
    let constraint = |constraint: &Constraint| {
        let nodes = || or(constraint.values.iter().map(|id| node_id(id)));
        match (constraint.key == NODE_ID_LABEL, constraint.negated) {
            (true, false) => format!("node {}", nodes()),
            (true, true) => format!("any node but {}", nodes()),
            (false, _) => format!("{}={}", constraint.key, constraint.expression()),
        }
    };
    and(selector.0.iter().map(constraint))
}

/// Writes a bundle's shape, with its selectors.
pub fn bundle(bundle: &Bundle) -> String {
    match &bundle.selectors[..] {
        [] => shape(&bundle.resources),
        selectors => {
            format!("{} on {}", shape(&bundle.resources), or(selectors.iter().map(selector)))
        }
    }
}

/// `1 x {CPU 1} + 4 x {CPU 8, GPU 1}`
pub fn bundles(request: &Request) -> String {
    runs(request.runs())
}

/// Does the same for bundles that are counted already.
pub fn runs<'a>(mut runs: impl Iterator<Item = (&'a Bundle, usize)>) -> String {
    const MAX_RUNS: usize = 8;
    let mut shown: Vec<_> =
        runs.by_ref().take(MAX_RUNS).map(|(each, count)| format!("{count} x {}", bundle(each))).collect();
    let others: usize = runs.map(|(_, count)| count).sum();
    shown.extend((others > 0).then(|| format!("{others} more")));
    shown.join(" + ")
}

/// Rounds an age down to seconds.
pub fn seconds(age: Option<Millis>) -> Option<u64> {
    age.map(|millis| millis / 1_000)
}

/// Writes an age in one unit, as in `90s` or `3h`.
pub fn age(millis: Millis) -> String {
    match millis / 1_000 {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7_200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3_600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Gives a time to the minute, as in `3h 59m`, for when someone plans by it.
pub fn span(seconds: u64) -> String {
    match (seconds / 3_600, seconds / 60 % 60) {
        (hours @ 1.., 0) => format!("{hours}h"),
        (hours @ 1.., minutes) => format!("{hours}h {minutes}m"),
        _ => age(seconds * 1_000),
    }
}

/// Enough of a group's or an actor's id to be unique.
pub fn short_id(id: &str) -> &str {
    id.get(..12).unwrap_or(id)
}

/// As opposed to a name made up for something that a text does not identify.
pub fn is_rays_id(id: &str) -> bool {
    id.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Shortens a node's id to what is enough to tell it apart.
pub fn node_id(id: &str) -> &str {
    id.get(..8).filter(|_| is_rays_id(id)).unwrap_or(id)
}

/// `node 3ae827aa (10.0.0.2, gpu-group)`
pub fn node(node: &Node) -> String {
    let address = node.address.as_deref().filter(|_| node.address != node.id);
    let mut names = [node.id.as_deref().map(node_id), address, node.node_type.as_deref()].into_iter().flatten();
    match (names.next(), names.collect::<Vec<_>>().join(", ")) {
        (None, _) => "a node".to_owned(),
        (Some(first), rest) if rest.is_empty() => format!("node {first}"),
        (Some(first), rest) => format!("node {first} ({rest})"),
    }
}

/// Says what one replica of a workload asks for.
pub fn each_replica(workload: &Workload) -> String {
    let request = &workload.request;
    match workload.kind {
        Kind::Group => format!("{} {}", bundles(request), request.strategy.name()),
        _ if request.total().is_empty() => "what its code asks for".to_owned(),
        _ => and(request.bundles.iter().map(bundle)),
    }
}

/// `1 to 8 replicas, each {CPU 1}`
pub fn replicas(workload: &Workload, min: u64, max: u64) -> String {
    let each = each_replica(workload);
    match (min, max) {
        (1, 1) => each,
        _ if min >= max => format!("{}, each {each}", counted(min, "replica")),
        _ => format!("{min} to {max} replicas, each {each}"),
    }
}

/// Says which values the nodes have for a label.
pub fn label_values(key: &str, values: BTreeSet<&String>) -> String {
    if values.is_empty() {
        format!("no node has the label {key}")
    } else {
        format!("the nodes have {key}={}", or(values))
    }
}

/// Continues a sentence whose subject is work that Ray's placer misses.
pub fn placer_miss(sometimes: bool) -> &'static str {
    match sometimes {
        true => "fits, but Ray's placer finds the arrangement only by luck",
        false => "fits, but Ray's placer never finds the arrangement",
    }
}

/// Advises a limit on Tune's concurrent trials.
pub fn fewer_trials(count: u64) -> String {
    format!("run at most {} at once", counted(count, "trial"))
}

/// Says which resource names no node has, and what was meant.
pub fn misspelled(names: &[(String, String)]) -> String {
    let asked = or(names.iter().map(|(asked, _)| quoted(asked)));
    if names.iter().all(|(asked, meant)| asked.eq_ignore_ascii_case(meant)) {
        format!("no node has {asked}; names are case-sensitive")
    } else if names.iter().any(|(asked, _)| asked.starts_with("extra_")) {
        format!(
            "no node has {asked}; in old Tune that reserved room for a trial's workers, which now takes more bundles"
        )
    } else {
        format!("no node has {asked}; did you mean {}?", and(names.iter().map(|(_, meant)| quoted(meant))))
    }
}

/// Advises a rewrite whose result is `request`.
pub fn rewrite(change: Change, request: &Request) -> String {
    match change {
        Change::Respell => "ask for this instead".to_owned(),
        Change::SwitchAccelerator => {
            let total = request.total();
            format!(
                "if the work can run on {}, ask for that",
                and(total.names().filter_map(resource::accelerator_model))
            )
        }
        Change::DropResource => "if the work does not need it, leave it out".to_owned(),
        Change::DropSelector => "if other nodes will do, relax the selector".to_owned(),
        Change::Shrink => "if the work can do with less, ask for what one node has".to_owned(),
        Change::FewerBundles => {
            format!("if fewer workers will do, ask for {}", counted(request.bundles.len() as u64, "bundle"))
        }
        Change::LoosenStrategy => format!("use {}", request.strategy.name()),
        Change::PinBundles => "create the group with each bundle pinned to a node".to_owned(),
        Change::ReorderBundles => {
            "create the group with its bundles in this order, and adjust any bundle indexes".to_owned()
        }
        Change::GrowGroup => {
            "give the group bundles for all its work; in Tune, pass them to PlacementGroupFactory".to_owned()
        }
    }
}
