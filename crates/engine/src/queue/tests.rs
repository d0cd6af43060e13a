//! Which snapshot the queue goes by. A live test cannot choose when one is read.

use std::sync::Arc;
use std::time::Duration;

use rayfit_core::model::{Job, Snapshot};
use rayfit_core::queue::{Limits, Stage};
use rayfit_formats::queue::{JobRequest, Roster};
use tempfile::{TempDir, tempdir};

use super::admission::Admission;
use super::{Access, Caller, Queue, Refusal, Settings};
use crate::connection::Endpoint;

const NIGHTLY: &[u8] = br#"{"entrypoint": "true", "submission_id": "nightly"}"#;

fn open() -> (Queue, TempDir) {
    let settings = Settings {
        endpoint: Endpoint::default(),
        limits: Limits::default(),
        grace: Duration::ZERO,
        keep: 0,
        access: Access { page_token: None, is_loopback: true },
        word_failure: |_| None,
    };
    let folder = tempdir().unwrap();
    (Queue::open(folder.path(), Roster::default(), settings).unwrap(), folder)
}

#[test]
fn a_job_is_not_let_in_on_a_snapshot_that_is_older_than_its_submission() {
    let (queue, _folder) = open();
    let stage_after_round = |admission: &mut Admission| {
        admission.decide(&queue, &Snapshot::default(), "session", &mut drop).unwrap();
        queue.state().submissions["nightly"].stage.clone()
    };

    let mut admission = Admission::default();
    assert!(!admission.prepare(&queue));
    queue.submit(&Caller::Anyone, JobRequest::read(NIGHTLY).unwrap(), |_| String::new()).unwrap();
    assert!(stage_after_round(&mut admission) == Stage::Waiting);
    assert!(admission.prepare(&queue));
    assert!(matches!(stage_after_round(&mut admission), Stage::Admitted(_)));
}

#[tokio::test]
async fn without_an_answer_from_the_gcs_an_id_in_the_last_snapshot_is_refused() {
    let (queue, _folder) = open();
    assert!(queue.receive(&Caller::Anyone, NIGHTLY).await.is_ok());

    let jobs = vec![Job { id: "nightly".to_owned(), ..Job::default() }];
    queue.state().snapshot = Some(Arc::new(Snapshot { jobs, ..Snapshot::default() }));
    assert!(matches!(queue.receive(&Caller::Anyone, NIGHTLY).await, Err(Refusal::Exists(_))));
}
