//! Why a change is refused, and the flag that allows it.

use rayfit_engine::apps::{Change, Manager, Refusal, Verb};

use crate::phrases::and;
use crate::shell::shell_word;

/// One sentence for each refusal, with the flag that lifts it.
pub fn refused(refusals: &[Refusal], replaces_replicas: bool) -> String {
    let reason = |refusal: &Refusal| {
        match refusal {
        Refusal::Placement if replaces_replicas => {
            "it may not run, and it replaces replicas that serve. --force goes ahead anyway.".to_owned()
        }
        Refusal::Placement => "it may not run. --force goes ahead anyway.".to_owned(),
        Refusal::LocalHistory => "through the dashboard alone, a write from another machine at the same moment is lost, and the old config is saved only on this one. Give the GCS as --address HOST:6379, or use --service. --local-history goes ahead anyway.".to_owned(),
        Refusal::Managed(manager) => {
            format!("the change would not last. Make it with --service {}. --force makes it here anyway.", shell_word(&manager.service))
        }
        Refusal::Options(options) => format!(
            "only applications are applied, and the file also changes Serve's own {}. Change that with `serve deploy` or in the RayService, or take it out of the file. --force applies the applications alone.",
            and(options)
        ),
    }
    };
    format!("Refused: {}", refusals.iter().map(reason).collect::<Vec<_>>().join(" Also, "))
}

/// The command that would last follows on a line of its own.
pub fn managed(manager: &Manager, changes: &[Change], verb: Verb) -> Option<String> {
    let subject = if verb == Verb::Apply { "FILE".to_owned() } else { shell_word(&changes.first()?.name) };
    let lead = if manager.is_certain {
        "a RayService manages this cluster, and its operator will"
    } else {
        "if a RayService manages this cluster, as its pod's name suggests, the operator will"
    };
    let rest = if verb == Verb::Set { " ..." } else { "" };
    Some(format!(
        "{lead} undo this change sooner or later. To make it last:\nrayfit app {verb} {subject}{rest} --service {}",
        shell_word(&manager.service)
    ))
}
