//! Waits whose cause lies in whole jobs, and the healthy states that look like them.

use rayfit_core::diagnose::{diagnose, diagnose_job};
use rayfit_core::finding::{Cause, Fix, Resize, Setting};
use rayfit_core::framework;
use rayfit_core::jobs::{Owner, standings};
use rayfit_core::model::Kind::{Actor, Task};
use rayfit_core::model::*;
use rayfit_core::place::DEFAULT_STEPS;
use rayfit_core::reclaim::{Consent, Refusal, Status, survey};

use crate::build::{Cluster, NOW, resources};

const MINUTE: Millis = 60_000;

impl Cluster {
    /// Adds a submission whose one driver has the same id, and which has done nothing for a minute.
    pub fn job(mut self, id: &str) -> Self {
        let started_at = Some(NOW - 10 * MINUTE + self.0.jobs.len() as Millis);
        let job = Job::of_driver(Driver { id: id.to_owned(), ..Driver::default() });
        self.0.jobs.push(Job { kind: JobKind::Submission, started_at, last_active_at: Some(NOW - MINUTE), ..job });
        self
    }

    fn last_job(&self) -> Option<Id> {
        Some(self.0.jobs.last().unwrap().id.clone())
    }

    /// Gives the last job an actor that has been idle for a minute.
    fn holding(self, name: &str, need: &str) -> Self {
        let job = self.last_job();
        self.running(Actor, 0, need).whose(|work| {
            (work.name, work.job, work.mid_task) = (name.to_owned(), job, false);
            (work.since, work.idle_since) = (Some(NOW - MINUTE), Some(NOW - MINUTE));
        })
    }

    fn entrypoint(self, need: &str) -> Self {
        let name = format!("_ray_internal_job_actor_{}", self.last_job().unwrap());
        self.holding(&name, need).whose(|work| (work.is_detached, work.idle_since) = (true, None))
    }

    pub fn asking(self, kind: Kind, name: &str, need: &str) -> Self {
        let job = self.last_job();
        self.wants(kind, need).that(|demand| (demand.waiters[0].name, demand.waiters[0].job) = (name.to_owned(), job))
    }

    fn reading(self, need: &str) -> Self {
        self.asking(Task, "ReadParquet", need).that(|demand| demand.waiters[0].class = "_map_task".to_owned())
    }

    /// Gives the last job an idle group on one node.
    fn keeping(mut self, name: &str, node: usize, bundles: &[&str]) -> Self {
        let job = self.last_job();
        self = self.reserved(&bundles.iter().map(|&need| (node, need)).collect::<Vec<_>>(), 5 * MINUTE);
        let group = self.0.groups.last_mut().unwrap();
        (group.name, group.job) = (name.to_owned(), job);
        self
    }

    fn asking_group(mut self, name: &str, bundles: &[&str], strategy: Strategy) -> Self {
        let (id, job) = (format!("g{}", self.0.groups.len()), self.last_job());
        self = self.wants_group(bundles, strategy).that(|demand| {
            (demand.waiters[0].id, demand.waiters[0].job) = (Some(id.clone()), job.clone());
        });
        let asked = self.0.demands.last().unwrap().request.bundles.iter().cloned();
        let bundles = asked.map(|bundle| Reservation { bundle, ..Reservation::default() }).collect();
        let requested_at = Some(NOW - 5 * MINUTE);
        self.0.groups.push(Group {
            id,
            name: name.to_owned(),
            job,
            strategy,
            bundles,
            requested_at,
            ..Group::default()
        });
        self
    }

    fn started_with(mut self, command: &str) -> Self {
        let job = self.0.jobs.last_mut().unwrap();
        (job.entrypoint, job.framework) = (command.to_owned(), framework::of_command(command));
        self
    }

    fn resizes(&self) -> Vec<Resize> {
        let fixes = self.findings().into_iter().flat_map(|finding| finding.fixes);
        fixes.filter_map(|fix| if let Fix::Resize { resize, .. } = fix { Some(resize) } else { None }).collect()
    }

    fn command_line(&self) -> String {
        let [Resize::CommandLine { settings, .. }] = &self.resizes()[..] else { panic!("{:?}", self.findings()) };
        settings.join(" ")
    }

    fn failing(mut self, kind: Kind, name: &str, reason: FailureReason, seconds_ago: &[u64]) -> Self {
        self.0.failures.push(Failure {
            kind,
            name: name.to_owned(),
            job: self.last_job(),
            count: seconds_ago.len() as u64,
            times: seconds_ago.iter().map(|seconds| NOW - seconds * 1_000).collect(),
            actor: None,
            error: LastError { reason, ..LastError::default() },
        });
        self
    }
}

fn stopped(fixes: &[Fix]) -> Vec<usize> {
    fixes.iter().flat_map(|fix| if let Fix::StopJobs { jobs } = fix { jobs.clone() } else { Vec::new() }).collect()
}

fn halves() -> Cluster {
    let first = Cluster::new(&["GPU 8"]).job("a").holding("A", "GPU 5").asking(Actor, "A", "GPU 2");
    first.job("b").holding("B", "GPU 3").asking(Actor, "B", "GPU 1")
}

#[test]
fn an_entrypoint_in_the_way_is_certain_only_if_nothing_else_could_give_way() {
    let job = || Cluster::new(&["GPU 4"]).job("a").entrypoint("GPU 1");
    let alone = job().asking(Actor, "W", "GPU 4");
    assert_eq!(alone.verdict(), "error deadlock");
    assert_eq!(alone.resizes(), [Resize::EntrypointWithout(vec!["GPU".to_owned()])]);

    let last_worker = job().holding("W", "GPU 3").asking(Actor, "W", "GPU 1");
    assert_eq!(last_worker.verdict(), "warning deadlock");
    assert_eq!(last_worker.whose(|work| (work.mid_task, work.idle_since) = (true, None)).verdict(), "warning busy");
    // Without the entrypoint's GPU this would still wait.
    assert_eq!(job().holding("W", "GPU 3").asking(Actor, "W", "GPU 2").verdict(), "warning busy");
    assert_eq!(job().job("b").asking(Actor, "W", "GPU 4").verdict(), "note busy");
}

#[test]
fn a_cycle_is_one_finding_that_stops_its_smallest_job_and_never_the_asker() {
    let findings = halves().findings();
    assert_eq!(halves().verdict(), "warning deadlock");
    assert_eq!(findings[0].cause, Cause::JobDeadlock { waits: vec![(0, 1), (1, 0)] });
    assert_eq!(stopped(&findings[0].fixes), [1]);
    let (_, of_smaller) = diagnose_job(halves().0, 1, DEFAULT_STEPS);
    assert_eq!(stopped(&of_smaller[0].fixes), [0]);

    // A detached actor would outlive its job.
    assert_eq!(stopped(&halves().whose(|work| work.is_detached = true).findings()[0].fixes), [0]);
}

#[test]
fn a_job_that_only_queues_behind_a_cycle_is_no_part_of_it() {
    let cluster = halves().job("c").asking(Actor, "C", "GPU 4");
    assert_eq!(cluster.verdict(), "warning deadlock, warning busy");
    let findings = cluster.findings();
    let causes = standings(&cluster.0, &findings).into_values().map(|standing| standing.finding.unwrap());
    assert_eq!(causes.collect::<Vec<_>>(), [0, 0, 1]);
}

#[test]
fn any_sign_of_life_or_any_doubt_rules_a_cycle_out() {
    let changes: [fn(&mut Snapshot); 6] = [
        |snapshot| (snapshot.work[1].mid_task, snapshot.work[1].idle_since) = (true, None),
        |snapshot| snapshot.work[1].idle_since = Some(NOW - 1_000),
        |snapshot| snapshot.work[1].idle_since = None,
        |snapshot| snapshot.jobs[1].last_active_at = Some(NOW - 1_000),
        |snapshot| snapshot.jobs[1].last_active_at = None,
        |snapshot| snapshot.demands[1].waiters[0].since = Some(NOW - 1_000),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut cluster = halves();
        change(&mut cluster.0);
        assert!(!cluster.verdict().contains("deadlock"), "{index}");
    }
    // The work that asked may go on working.
    let asked_by_task = halves().whose(|work| (work.mid_task, work.idle_since) = (true, None)).child_of("w1");
    assert!(asked_by_task.findings().iter().all(|finding| stopped(&finding.fixes).is_empty()));
    // A third job's end would let one of them finish.
    let third = Cluster::new(&["GPU 9"]).job("c").holding("C", "GPU 1");
    let two = third.job("a").holding("A", "GPU 5").asking(Actor, "A", "GPU 2").job("b").holding("B", "GPU 3");
    assert!(!two.asking(Actor, "B", "GPU 1").verdict().contains("deadlock"));
}

#[test]
fn a_turn_behind_a_submitted_job_is_a_note_while_that_job_works() {
    let behind = |change: fn(&mut Work)| {
        Cluster::new(&["GPU 2"]).job("a").holding("A", "GPU 2").whose(change).job("b").asking(Actor, "B", "GPU 1")
    };
    let working = behind(|work| (work.mid_task, work.idle_since) = (true, None));
    assert_eq!(working.verdict(), "note busy");
    assert!(matches!(working.findings()[0].fixes[0], Fix::EndWork { .. }));
    assert_eq!(behind(|_| ()).verdict(), "warning busy");
    assert_eq!(behind(|work| (work.idle_since, work.is_detached) = (None, true)).verdict(), "warning busy");
    let too_long = working.clone().that(|demand| demand.waiters[0].since = Some(NOW - 10 * MINUTE));
    assert_eq!(too_long.verdict(), "warning busy");
    let mut notebook = working;
    notebook.0.jobs[0].kind = JobKind::Driver;
    assert_eq!(notebook.verdict(), "warning busy");

    let queue =
        (0..40).fold(Cluster::new(&["GPU 1"]).job("a").entrypoint("GPU 1"), |cluster, at| cluster.job(&at.to_string()));
    let waiter =
        |at: u64| Waiter { since: Some(NOW - MINUTE), count: 1, job: Some(at.to_string()), ..Waiter::default() };
    let queue =
        queue.wants(Actor, "GPU 1").that(|demand| (demand.count, demand.waiters) = (40, (0..40).map(waiter).collect()));
    assert_eq!(queue.verdict(), "note busy");
}

#[test]
fn a_pool_that_starves_its_read_differs_from_one_that_is_too_large() {
    const POOL: &str = "MapWorker(MapBatches(Embed))";
    let full = || Cluster::new(&["CPU 4"]).job("a").holding(POOL, "CPU 2").holding(POOL, "CPU 2");
    assert_eq!(full().reading("CPU 1").verdict(), "error deadlock");
    assert_eq!(
        full().reading("CPU 1").resizes(),
        [Resize::Set { setting: Setting::PoolSize, value: 1, pool: Some(0) }]
    );

    let working = full().whose(|work| (work.mid_task, work.idle_since) = (true, None));
    assert_eq!(working.asking(Actor, POOL, "CPU 2").verdict(), "note busy");
    let unfed = || Cluster::new(&["CPU 3, GPU 1"]).job("b").holding("B", "CPU 2").job("a");
    let read_behind_other = unfed().holding(POOL, "CPU 1, GPU 1").asking(Actor, POOL, "CPU 1, GPU 1").reading("CPU 1");
    assert!(!read_behind_other.verdict().contains("deadlock"));
    let old_ray = Cluster::new(&["CPU 3"]).job("a").holding("_MapWorker", "CPU 2").asking(Actor, "_MapWorker", "CPU 2");
    assert_eq!(old_ray.verdict(), "error deadlock");
    // Its consumer has paused, after the pool had done some work.
    let paused = full().whose(|work| work.since = Some(NOW - 5 * MINUTE));
    assert_eq!(paused.asking(Actor, POOL, "CPU 2").verdict(), "note busy");

    let one_actor = Cluster::new(&["CPU 4"]).job("a").holding(POOL, "CPU 4").reading("CPU 1");
    assert_eq!(one_actor.resizes(), [Resize::Set { setting: Setting::Cpus, value: 3, pool: Some(0) }]);
    let beside_other = Cluster::new(&["CPU 4"]).job("b").holding("B", "CPU 2").job("a").holding(POOL, "CPU 2");
    assert_eq!(beside_other.reading("CPU 1").verdict(), "warning busy");
}

#[test]
fn trials_that_all_wait_for_their_data_get_a_limit() {
    let trial = |cluster: Cluster, id: &str, reads: bool| {
        let job = cluster.last_job();
        let cluster = cluster.keeping("", 0, &["CPU 2"]).occupant(Actor, 0, "CPU 2");
        let cluster = cluster.whose(|work| (work.is_trial, work.job) = (true, job));
        if reads { cluster.reading("CPU 1").child_of(id) } else { cluster }
    };
    let first = || trial(Cluster::new(&["CPU 4"]).job("a"), "w0", true);
    let both = trial(first(), "w1", true);
    assert_eq!(both.verdict(), "error deadlock");
    assert_eq!(both.resizes(), [Resize::Set { setting: Setting::ConcurrentTrials, value: 1, pool: None }]);
    assert_eq!(trial(first(), "w1", false).verdict(), "note busy");
}

#[test]
fn a_request_is_starved_only_if_smaller_work_passes_it_for_long() {
    let behind = |queued: u64, started_ago: Millis, need: &str| {
        let sender = Cluster::new(&["GPU 2"]).job("sender");
        let task = |work: &mut Work| (work.job, work.since) = (Some("sender".to_owned()), Some(NOW - started_ago));
        let running = sender.running(Task, 0, "GPU 1").whose(task).running(Task, 0, "GPU 1").whose(task);
        let queue = running.asking(Task, "step", "GPU 1").that(|demand| {
            (demand.count, demand.waiters[0].count, demand.waiters[0].ended_lately) = (queued, queued, Some(10));
        });
        queue.job("large").asking(Actor, "W", need)
    };
    let starved = behind(2_000, 1_000, "GPU 2");
    assert_eq!(starved.verdict(), "warning starved, note busy");
    assert_eq!(starved.findings()[0].cause, Cause::Starved { senders: vec![0], backlog: Some(2_000_000) });
    assert_eq!(behind(90, 1_000, "GPU 2").verdict(), "note busy");
    assert_eq!(behind(2_000, 2 * MINUTE, "GPU 2").verdict(), "note busy");
    assert_eq!(behind(2_000, 1_000, "GPU 1").verdict(), "note busy");
    let mut mostly_held = behind(2_000, 1_000, "GPU 2").job("long");
    (mostly_held.0.work[0].job, mostly_held.0.work[0].since) = (mostly_held.last_job(), Some(NOW - 5 * MINUTE));
    assert_eq!(mostly_held.verdict(), "note busy");
    let long_passed = behind(1, 1_000, "GPU 2").that(|demand| demand.waiters[0].since = Some(NOW - 6 * MINUTE));
    assert_eq!(long_passed.verdict(), "warning starved, note busy");
}

#[test]
fn a_frameworks_idle_groups_are_no_leak() {
    let bundles = ["CPU 3, GPU 1"; 8];
    let verl = Cluster::new(&["CPU 64, GPU 8"]).job("a").keeping("global_poolverl_group_8_8:0", 0, &bundles);
    let waits = verl.clone().asking_group("global_poolverl_group_8_8:1", &bundles, Strategy::StrictPack);
    assert_eq!(waits.verdict(), "error exceeds-cluster");
    assert_eq!(waits.command_line(), "trainer.n_gpus_per_node=8 trainer.nnodes=1");
    let janitor = Consent { idle_for: Some(1), ..Consent::default() };
    for case in survey(&waits.0, &waits.findings()) {
        assert_eq!(
            (case.status, case.verdict(&waits.0, janitor)),
            (Status::NeededByFramework, Err(Refusal::NeedsForce))
        );
    }

    let mut shared = waits.job("b").asking_group("", &bundles, Strategy::StrictPack);
    let equal = shared.0.demands.pop().unwrap();
    shared = shared.that(|demand| demand.waiters.extend(equal.waiters));
    assert_eq!(survey(&shared.0, &shared.findings())[0].status, Status::Queueing);

    let mut other_job = verl.job("b").asking(Actor, "W", "GPU 1");
    assert_eq!(other_job.verdict(), "note busy");
    other_job.0.groups[0].creator_gone = true;
    assert_eq!(other_job.verdict(), "error idle-reservation");
}

#[test]
fn each_framework_is_resized_in_its_own_settings() {
    let nodes = |size: &str, count| Cluster::new(&vec![size; count]).job("a");
    let (verl, plain) = (["CPU 3, GPU 1"; 8], ["CPU 1, GPU 1"; 8]);

    let small_nodes =
        nodes("CPU 32, GPU 4", 4).asking_group("global_poolverl_group_8_8:0", &verl, Strategy::StrictPack);
    let small_nodes = small_nodes.asking_group("global_poolverl_group_8_8:1", &verl, Strategy::StrictPack);
    assert_eq!(small_nodes.command_line(), "trainer.n_gpus_per_node=4 trainer.nnodes=4");

    let two_pools = nodes("CPU 64, GPU 8", 1).keeping("global_poolverl_group_8:0", 0, &verl);
    assert_eq!(
        two_pools.asking_group("reward_poolverl_group_4:0", &verl[..4], Strategy::StrictPack).command_line(),
        "trainer.n_gpus_per_node=4 trainer.nnodes=1 reward.reward_model.n_gpus_per_node=4 reward.reward_model.nnodes=1"
    );

    let second_group = |command: &str| {
        let first = nodes("CPU 64, GPU 8", 1).started_with(command).keeping("", 0, &plain);
        first.asking_group("", &plain, Strategy::Pack)
    };
    let openrlhf = "python3 -m openrlhf.cli.train_ppo_ray";
    assert!(second_group(openrlhf).command_line().starts_with("--train.colocate_all --actor.num_nodes 1 "));
    let older = second_group(&format!("{openrlhf} --actor_num_nodes 1"));
    assert!(older.command_line().starts_with("--colocate_all_models --actor_num_nodes 1 "));
    assert_eq!(second_group(&format!("{openrlhf} --train.async_enable")).resizes(), []);
    assert_eq!(second_group("python train.py").verdict(), "error idle-reservation");

    let one_group = |command: &str, bundles: &[&str]| {
        nodes("CPU 64, GPU 4", 2).started_with(command).asking_group("", &[bundles, bundles].concat(), Strategy::Pack)
    };
    assert_eq!(one_group("vllm serve m -tp 8 -pp 2", &["GPU 1"; 8]).command_line(), "-tp 4 -pp 2");
    assert_eq!(
        one_group("python3 train.py --rollout-num-gpus 8", &plain).command_line(),
        "--colocate --actor-num-nodes 2 --actor-num-gpus-per-node 4 --rollout-num-gpus 8"
    );

    let nemo = nodes("CPU 64, GPU 8", 1).keeping("grpo_policy_cluster-node0", 0, &["CPU 2, GPU 1"; 8]);
    let nemo = nemo.asking_group("grpo_policy_cluster-node1", &["CPU 2, GPU 1"; 8], Strategy::Pack);
    assert!(nemo.command_line().starts_with("cluster.gpus_per_node=8 cluster.num_nodes=1"));
}

#[test]
fn a_mention_of_a_framework_is_not_its_command() {
    for command in ["pip install vllm && python a.py", "python a.py --config verl.yaml", "python my-vllm serve"] {
        assert_eq!(framework::of_command(command), None, "{command}");
    }
    assert_eq!(framework::of_command("/env/bin/vllm  serve m"), Some(Framework::Vllm));
}

#[test]
fn failures_are_reported_while_they_go_on() {
    use FailureReason::{Crash, OutOfMemory, WorkerStart};
    let alive = || Cluster::new(&["CPU 1"]).job("a").holding("W", "");
    assert_eq!(alive().failing(Actor, "W", Crash, &[20, 12, 4]).verdict(), "warning crash-loop");
    assert_eq!(alive().failing(Actor, "W", Crash, &[12, 4]).verdict(), "");
    assert_eq!(alive().failing(Actor, "W", Crash, &[120, 112, 104]).verdict(), "");
    assert_eq!(alive().failing(Actor, "Gone", Crash, &[20, 12, 4]).verdict(), "");
    assert_eq!(alive().failing(Task, "load", OutOfMemory, &[4]).verdict(), "note out-of-memory");
    assert_eq!(alive().failing(Task, "load", OutOfMemory, &[30, 4]).verdict(), "warning out-of-memory");

    let mut unbuilt = alive().failing(Task, "load", WorkerStart, &[30]);
    assert_eq!(unbuilt.verdict(), "warning worker-start-failure");
    unbuilt.0.jobs[0].status = JobStatus::Failed;
    assert_eq!(unbuilt.verdict(), "");
    assert!(matches!(diagnose_job(unbuilt.0, 0, DEFAULT_STEPS).1[0].cause, Cause::JobFailed { .. }));
}

#[test]
fn a_pending_job_blames_the_agent_only_when_nothing_else_explains_it() {
    let pending = |cluster: Cluster| {
        let mut snapshot = cluster.0;
        snapshot.jobs[0].status = JobStatus::Pending;
        Cluster(snapshot)
    };
    let job = || Cluster::new(&["GPU 1"]).job("a");
    assert_eq!(pending(job()).verdict(), "error job-not-started");
    assert_eq!(pending(job().entrypoint("")).verdict(), "error job-not-started");
    assert_eq!(
        pending(job().entrypoint("").whose(|work| work.phase = Phase::StartingWorker)).verdict(),
        "note slow-start"
    );
    assert_eq!(pending(job().asking(Actor, "_ray_internal_job_actor_a", "GPU 2")).verdict(), "error exceeds-node");
}

#[test]
fn a_submission_is_charged_for_its_entrypoint_and_all_its_drivers() {
    let mut cluster = Cluster::new(&["GPU 8"]).job("a").entrypoint("GPU 1").holding("W", "GPU 2");
    cluster = cluster.holding("W", "GPU 4").whose(|work| work.job = Some("second".to_owned()));
    cluster.0.jobs[0].drivers.push(Driver { id: "second".to_owned(), ..Driver::default() });
    cluster = cluster.holding("SERVE_REPLICA::chat#Model#1", "GPU 1");
    let standings = standings(&cluster.0, &diagnose(&cluster.0, DEFAULT_STEPS));
    assert_eq!(standings[&Owner::Job(0)].holds[&Some(0)], resources("GPU 7"));
    assert_eq!(standings[&Owner::Application("chat")].holds[&Some(0)], resources("GPU 1"));
}

#[test]
fn an_idle_actor_is_listed_after_long_and_goes_only_by_its_id() {
    let case = |cluster: &Cluster| survey(&cluster.0, &[]).remove(0);
    let (named, janitor) =
        (Consent { is_named: true, ..Consent::default() }, Consent { idle_for: Some(1), ..Consent::default() });
    let briefly = Cluster::new(&["GPU 1"]).job("a").holding("cache", "GPU 1");
    assert!(!case(&briefly).looks_abandoned(None) && case(&briefly).looks_abandoned(Some(1_000)));
    assert_eq!(case(&briefly).verdict(&briefly.0, named), Err(Refusal::NeedsForce));

    let long = briefly.clone().whose(|work| work.idle_since = Some(NOW - 5 * MINUTE));
    assert!(case(&long).looks_abandoned(None));
    assert_eq!(case(&long).verdict(&long.0, named), Ok(()));
    assert_eq!(case(&long).verdict(&long.0, janitor), Err(Refusal::NeedsNaming));

    let mut left = briefly.clone();
    left.0.jobs[0].status = JobStatus::Succeeded;
    assert_eq!(case(&left).status, Status::LeftByJob);
    assert_eq!(case(&briefly.whose(|work| work.idle_since = None)).status, Status::InUse);
}
