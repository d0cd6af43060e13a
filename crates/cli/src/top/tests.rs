use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::crossterm::event::KeyCode;
use rayfit_core::model::*;
use rayfit_engine::reclaim::{Choice, Plan};
use rayfit_report::reclaim::Reclaim;
use rayfit_report::shell::ClusterFlags;
use rayfit_report::usage::Usage;
use rayfit_report::why::Report;

use super::keys::{Effect, press};
use super::state::{Order, State, Update, View};

const NOW: Millis = 10_000_000;
const NODE: &str = "3ae827aa3ae827aa";

fn amounts(cpus: u64, gpus: u64) -> Resources {
    [("CPU", Amount::whole(cpus)), ("GPU", Amount::whole(gpus))].into_iter().collect()
}

/// A trial with four busy workers and an idle one, a group that uses 1 of its 4 CPUs, a leak, and a group that waits.
fn cluster() -> (Snapshot, Measurements) {
    let (mut snapshot, mut processes) = (Snapshot { taken_at: Some(NOW), ..Snapshot::default() }, Vec::new());
    let groups = [
        ("aaaa", "trial", amounts(5, 0), vec![98, 97, 99, 95, 1]),
        ("bbbb", "loader\x1b[2J", amounts(4, 0), vec![90]),
        ("cccc", "failed-run", amounts(2, 2), vec![]),
    ];
    for (id, name, reserved, percents) in groups {
        let (id, job, node) = (id.repeat(9), Some("01000000".to_owned()), Some(NODE.to_owned()));
        for (index, percent) in percents.iter().enumerate() {
            let actor = format!("{index}{}", &id[..31]);
            let (cpu, memory) = (Some(Amount::from_hundredths(*percent)), Some(Amount::whole(300 << 20)));
            processes.push(Process { ids: vec![actor.clone()], cpu, memory, ..Process::default() });
            let inside = Some(Inside { group: Some(id.clone()), bundle: None });
            let work = Work {
                id: actor,
                kind: Kind::Actor,
                name: "Worker".to_owned(),
                inside,
                resources: amounts(1, 0),
                ..Work::default()
            };
            snapshot.work.push(Work { job: job.clone(), node: node.clone(), since: Some(NOW - 90_000), ..work });
        }
        let unused = reserved.minus(&amounts(percents.len() as u64, 0));
        snapshot.groups.push(Group {
            bundles: vec![Reservation { bundle: reserved.into(), node, unused: unused.clone() }],
            unused: [(NODE.to_owned(), unused)].into(),
            has_occupant: !percents.is_empty(),
            idle_since: percents.is_empty().then_some(NOW - 600_000),
            ..Group { id, name: name.to_owned(), state: GroupState::Created, job, ..Group::default() }
        });
    }
    let resource_usage = |total, reserved, idle| {
        let [total, reserved, idle] = [total, reserved, idle].map(|count| Bounds::from(Amount::whole(count)));
        ResourceUsage { total, free: total - reserved, reserved, idle }
    };
    let usages = [
        ("CPU", resource_usage(16, 11, 5)),
        ("GPU", resource_usage(2, 2, 2)),
        ("memory", resource_usage(8 << 30, 0, 0)),
    ];
    let inventory = Inventory {
        resources: usages.map(|(name, resource_usage)| (name.to_owned(), resource_usage)).into(),
        ..Inventory::default()
    };
    snapshot.nodes.push(Node {
        id: Some(NODE.to_owned()),
        address: Some("10.0.0.2".to_owned()),
        inventory,
        ..Node::default()
    });
    snapshot.demands.push(Demand {
        kind: Kind::Group,
        request: Request::single(amounts(1, 1).into()),
        count: 1,
        ..Demand::default()
    });
    snapshot.jobs.push(Job {
        id: "01000000".to_owned(),
        entrypoint: "/usr/bin/python train.py".to_owned(),
        ..Job::default()
    });
    (snapshot, [(NODE.to_owned(), NodeSample { at: NOW, gpu: Some(Amount::ZERO), processes })].into())
}

fn state_of(snapshot: &Snapshot, measurements: Result<Measurements, rayfit_cluster::Error>) -> State {
    State::new(View {
        report: Report::new(
            snapshot,
            &rayfit_core::diagnose::diagnose(snapshot, rayfit_core::place::DEFAULT_STEPS),
            &ClusterFlags::default(),
        ),
        usage: Usage::new(snapshot, measurements),
    })
}

fn state() -> State {
    let (snapshot, measurements) = cluster();
    state_of(&snapshot, Ok(measurements))
}

fn type_keys(state: &mut State, keys: &str) -> Option<Effect> {
    let code = |key| match key {
        '\n' => KeyCode::Enter,
        '\x1b' => KeyCode::Esc,
        key => KeyCode::Char(key),
    };
    keys.chars().map(|key| press(state, code(key).into())).last()?
}

fn screen(state: &mut State, width: u16, height: u16) -> String {
    let mut terminal = Terminal::new(TestBackend::new(width, height)).expect("a test terminal");
    terminal.draw(|frame| super::draw::draw(frame, state)).expect("a test terminal");
    terminal.backend().to_string()
}

fn plan_for(prefix: &str) -> Update {
    let plan = Plan::new(cluster().0, &Choice::only(prefix)).expect("a known id");
    Update::Plan(Box::new(Reclaim::new(&plan, &plan.unblocked(), &ClusterFlags::default())))
}

#[test]
fn groups_at_80_by_24() {
    insta::assert_snapshot!(screen(&mut state(), 80, 24));
}

#[test]
fn a_trials_workers_on_a_large_screen() {
    let mut state = state();
    type_keys(&mut state, "/trial\n\n");
    insta::assert_snapshot!(screen(&mut state, 160, 20));
}

#[test]
fn without_a_dashboard_use_is_unknown_and_not_zero() {
    insta::assert_snapshot!(screen(&mut state_of(&cluster().0, Err(rayfit_cluster::Error::NoDashboard)), 80, 14));
}

#[test]
fn a_removal_takes_a_plan_and_then_a_yes() {
    let mut state = state();
    assert!(matches!(type_keys(&mut state, "r"), Some(Effect::Ask(Order::Plan(id))) if id.starts_with("cccc")));
    state.apply(plan_for("cccc"));
    insta::assert_snapshot!(screen(&mut state, 80, 24));
    assert!(matches!(type_keys(&mut state, "y"), Some(Effect::Ask(Order::Remove(id))) if id.starts_with("cccc")));
    assert!(type_keys(&mut state, "y").is_none());
}

#[test]
fn a_yes_does_nothing_to_a_refused_or_a_late_plan() {
    let mut state = state();
    type_keys(&mut state, "jr");
    state.apply(plan_for("bbbb"));
    assert!(screen(&mut state, 80, 24).contains("refused"));
    assert!(type_keys(&mut state, "y").is_none());
    type_keys(&mut state, "kr2");
    state.apply(plan_for("cccc"));
    assert!(type_keys(&mut state, "y").is_none());
}

#[test]
fn the_selection_follows_its_row_through_sorting_and_drilling() {
    let mut state = state();
    type_keys(&mut state, "jjs\n\x1b");
    assert_eq!(state.selected().map(|row| row.name).as_deref(), Some("trial"));
    assert_eq!(state.rows()[0].name, "trial");
}

#[test]
fn every_view_draws_at_any_size() {
    for keys in ["1", "2\n", "3/none", "4jjjjjjj", "5jjjjjjjjjjjjjjjjjjjj", "r"] {
        for (width, height) in [(1, 0), (1, 1), (20, 3), (39, 7), (300, 90)] {
            let mut state = state();
            type_keys(&mut state, keys);
            state.apply(plan_for("cccc"));
            assert!(!screen(&mut state, width, height).contains('\x1b'));
        }
    }
}
