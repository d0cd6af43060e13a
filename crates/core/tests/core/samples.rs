//! What the history keeps of a snapshot.

use rayfit_core::ledger::Sample;
use rayfit_core::model::Kind::Task;

use crate::build::Cluster;

#[test]
fn the_history_gives_a_wait_no_cause_while_there_is_room_for_it() {
    let has_cause = |need: &str| {
        let cluster = Cluster::new(&["CPU 4"]).job("a").asking(Task, "step", need);
        let sample = Sample::new(&cluster.0, &cluster.findings(), &Default::default(), &Default::default());
        let job = sample.jobs.values().next().unwrap();
        (sample.findings[0].1.code.clone(), job.finding.is_some())
    };
    assert_eq!(has_cause("CPU 1"), ("fits".to_owned(), false));
    assert_eq!(has_cause("CPU 5"), ("exceeds-node".to_owned(), true));
}
