use rayfit_core::capacity::Holder;
use rayfit_core::finding::{Fix, Helps, Outlook};
use rayfit_core::model::FailedApplication;
use rayfit_core::model::Kind::*;
use rayfit_core::model::Strategy::*;

use crate::build::{Cluster, request};

fn two_nodes() -> Cluster {
    Cluster::new(&["CPU 4, GPU 2, accelerator_type:T4 1 @zone=a", "CPU 3, GPU 1"])
}

#[test]
fn what_never_fits() {
    for (bundles, strategy, expected) in [
        (&["disk 1"][..], Pack, "error unknown-resource"),
        (&["gpu 1"], Pack, "error misspelled-resource"),
        (&["GPU 1, accelerator_type_a10 0.01"], Pack, "error wrong-accelerator"),
        (&["CPU 1 @zone=b"], Pack, "error label-mismatch"),
        (&["CPU 1 @ray.io/node-id=gone"], Pack, "error missing-node"),
        (&["node:10.0.0.9 0.01"], Pack, "error missing-node"),
        (&["CPU 5"], Pack, "error exceeds-node"),
        (&["CPU 3"; 2], StrictPack, "error exceeds-node"),
        (&["CPU 1"; 8], Pack, "error exceeds-cluster"),
        (&["CPU 2.2"; 3], Spread, "error exceeds-cluster"),
        (&["CPU 1"; 3], StrictSpread, "error too-few-nodes"),
        (&["GPU 0.6"; 4], Pack, "error fractional-split"),
        (&["TPU 1, CPU 9"], Pack, "error unknown-resource, error exceeds-node"),
        (&["gpu 3, CPU 3"; 3], Pack, "error misspelled-resource, error exceeds-node, error exceeds-cluster"),
    ] {
        assert_eq!(two_nodes().wants_group(bundles, strategy).verdict(), expected, "{bundles:?}");
    }
}

#[test]
fn a_model_with_two_names_gets_one_fix_under_the_name_that_fits() {
    let switches = |nodes: &[&str]| {
        let findings = Cluster::new(nodes).wants(Actor, "GPU 2, accelerator_type_a10 0.01").findings();
        let names = |fix: &Fix| match fix {
            Fix::Rewrite { request, .. } => request.total().names().last().map(str::to_owned),
            _ => None,
        };
        findings[0].fixes.iter().filter_map(names).collect::<Vec<_>>()
    };
    assert_eq!(switches(&["GPU 2, accelerator_type:T4 1, accelerator_type_t4 1"]), ["accelerator_type_t4"]);
    assert_eq!(switches(&["GPU 2, accelerator_type:T4 1", "GPU 1, accelerator_type_t4 1"]), ["accelerator_type:T4"]);
}

#[test]
fn severity_follows_the_holders() {
    let full_of = |kind| two_nodes().running(kind, 0, "CPU 4").running(kind, 1, "CPU 3").wants(Task, "CPU 1");
    assert_eq!(full_of(Task).verdict(), "note busy");
    assert_eq!(full_of(Actor).verdict(), "warning busy");
    let mut trials =
        two_nodes().reserved(&[(0, "GPU 2"), (1, "GPU 1")], 0).occupant(Actor, 0, "GPU 2").occupant(Actor, 1, "GPU 1");
    trials.0.work[0].is_trial = true;
    assert_eq!(trials.wants_group(&["GPU 1"], Pack).verdict(), "note busy");
}

#[test]
fn enough_in_total_is_not_enough() {
    let nodes = two_nodes().running(Actor, 0, "CPU 3").running(Actor, 1, "CPU 2");
    assert_eq!(nodes.clone().wants(Actor, "CPU 2").verdict(), "warning fragmented");
    assert_eq!(nodes.wants(Actor, "CPU 2 @zone=a").verdict(), "warning busy");
    let devices = two_nodes().running(Actor, 0, "GPU 0.6").running(Actor, 0, "GPU 0.6").running(Actor, 1, "GPU 0.6");
    assert_eq!(devices.wants(Actor, "GPU 0.6").verdict(), "warning fractional-split");
}

#[test]
fn a_reservation_matters_more_the_longer_it_is_idle() {
    let idle_for = |age| two_nodes().reserved(&[(0, "GPU 2"), (1, "GPU 1")], age).wants(Task, "GPU 1");
    assert_eq!(idle_for(2_000).verdict(), "note idle-reservation");
    assert_eq!(idle_for(30_000).verdict(), "warning idle-reservation");
    assert_eq!(idle_for(600_000).verdict(), "error idle-reservation");
    assert_eq!(two_nodes().reserved(&[(0, "GPU 2")], 600_000).verdict(), "");
}

#[test]
fn only_the_groups_in_the_way_are_offered_for_removal() {
    let cluster = two_nodes()
        .reserved(&[(1, "GPU 1")], 900_000)
        .reserved(&[(0, "GPU 1")], 600_000)
        .reserved(&[(0, "GPU 1")], 600_000);
    let removal = |cluster: Cluster| cluster.findings()[0].fixes.clone();
    assert_eq!(
        removal(cluster.clone().wants(Actor, "GPU 2")),
        [Fix::RemoveGroups { groups: vec![1, 2], one_at_a_time: false, helps: Helps::All }]
    );
    assert_eq!(
        removal(cluster.wants(Actor, "GPU 1")),
        [Fix::RemoveGroups { groups: vec![0], one_at_a_time: false, helps: Helps::All }]
    );
}

#[test]
fn a_group_with_a_tenant_is_never_offered_for_removal() {
    let cluster =
        two_nodes().reserved(&[(0, "GPU 2"), (1, "GPU 1")], 600_000).occupant(Actor, 0, "").wants(Task, "GPU 1");
    assert_eq!(cluster.verdict(), "warning idle-reservation");
    assert!(!cluster.findings()[0].fixes.iter().any(|fix| matches!(fix, Fix::RemoveGroups { .. })));
}

#[test]
fn an_idle_group_and_running_work_can_both_be_in_the_way() {
    let cluster = two_nodes().reserved(&[(0, "GPU 1")], 600_000).running(Actor, 0, "GPU 1").wants(Actor, "GPU 2");
    assert_eq!(cluster.verdict(), "error idle-reservation, warning busy");
    let holders: Vec<_> = cluster.findings().into_iter().map(|finding| finding.holders).collect();
    assert_eq!(holders.iter().map(|each| &each[..]).collect::<Vec<_>>(), [[Holder::Group(0)], [Holder::Work(0)]]);
}

#[test]
fn deadlock_needs_every_holder_to_be_a_blocked_parent() {
    let one = || Cluster::new(&["CPU 2, GPU 1"]);
    assert_eq!(one().running(Task, 0, "GPU 1").wants(Task, "GPU 1").child_of("w0").verdict(), "warning deadlock");
    assert_eq!(one().running(Actor, 0, "CPU 2").wants(Task, "CPU 1").child_of("w0").verdict(), "warning deadlock");
    assert_eq!(one().running(Task, 0, "CPU 2").wants(Task, "CPU 1").child_of("w0").verdict(), "note busy");
    let draining = one().running(Actor, 0, "CPU 1").running(Task, 0, "CPU 1").wants(Task, "CPU 1").child_of("w0");
    assert_eq!(draining.verdict(), "note busy");
    // The parent that holds the GPU waits only for a CPU, which a task will give back.
    let chain = one().running(Actor, 0, "GPU 1").running(Task, 0, "CPU 2").wants(Task, "CPU 1").child_of("w0");
    assert_eq!(chain.wants(Task, "GPU 1").verdict(), "warning busy, note busy");
}

#[test]
fn work_inside_a_group() {
    let group = |kind| {
        two_nodes().reserved(&[(0, "CPU 1"), (0, "CPU 1")], 0).occupant(kind, 0, "CPU 1").occupant(kind, 1, "CPU 1")
    };
    assert_eq!(group(Task).wants(Task, "CPU 1").in_group("g0").verdict(), "note busy");
    assert_eq!(group(Task).wants(Task, "CPU 2").in_group("g0").verdict(), "error outgrows-bundle");
    assert_eq!(group(Task).wants(Actor, "CPU 1").in_group("gone").verdict(), "warning stale-demand");

    let full = group(Actor).wants(Actor, "CPU 1").in_group("g0").that(|demand| demand.count = 2);
    assert_eq!(full.verdict(), "warning outgrows-bundle");
    let Fix::Rewrite { request: grown, outlook, .. } = &full.findings()[0].fixes[0] else { panic!() };
    assert_eq!((grown, *outlook), (&request(&["CPU 1"; 4], Pack), Outlook::PlacedNow));
}

#[test]
fn extra_cpu_becomes_more_bundles() {
    let findings = two_nodes().wants_group(&["CPU 1, extra_cpu 4"], Pack).findings();
    let Fix::Rewrite { request: meant, .. } = &findings[0].fixes[0] else { panic!() };
    assert_eq!(meant, &request(&["CPU 1"; 5], Pack));
}

#[test]
fn demands_with_one_cause_share_a_finding() {
    let cluster = two_nodes().reserved(&[(0, "GPU 2"), (1, "GPU 1")], 600_000);
    let findings = cluster.wants_group(&["GPU 1"; 3], Pack).wants_group(&["CPU 1, GPU 1"; 3], Pack).findings();
    assert_eq!((findings.len(), findings[0].waiting.len()), (1, 2));
    assert_eq!(findings[0].fixes, [Fix::RemoveGroups { groups: vec![0], one_at_a_time: true, helps: Helps::All }]);
}

#[test]
fn a_failed_application_is_a_finding_though_nothing_waits() {
    let mut cluster = two_nodes();
    let failed = |has_given_up| FailedApplication { has_given_up, ..FailedApplication::default() };
    cluster.0.failed_applications = vec![failed(false), failed(true)];
    assert_eq!(cluster.verdict(), "error application-failed, warning application-failed");
}
