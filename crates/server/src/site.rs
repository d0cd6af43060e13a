//! What requests are answered from.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use rayfit_core::model::Snapshot;
use rayfit_engine::observer::Health;
use rayfit_engine::queue::Queue;
use rayfit_report::health;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::figures::{Figures, Totals};
use crate::pages::Cluster;

/// All that the routes share.
#[derive(Clone)]
pub struct Site {
    pub views: Views,
    /// The folder of the history, if one is kept.
    pub history: Option<PathBuf>,
    pub queue: Option<Arc<Queue>>,
    /// Makes the process that answers one paste. It must print the result of [`crate::answer_paste`] and exit with
    /// status 0, or else print why the text cannot be read and exit with status 2.
    pub paste_command: fn() -> io::Result<Command>,
}

/// One observation, rendered.
pub struct View {
    pub snapshot: Snapshot,
    pub cluster: Cluster,
    pub json: Bytes,
    pub figures: Figures,
    /// `None` for a saved snapshot.
    pub seen_at: Option<Instant>,
}

/// What the page shows now.
#[derive(Clone, Default)]
pub struct Shown {
    pub view: Option<Arc<View>>,
    /// Why the view is out of date, if it is.
    pub trouble: Option<String>,
    /// A live view that is older than this is out of date.
    pub max_age: Duration,
    /// Why the history is not being recorded, if it is not.
    pub unrecorded: Option<String>,
    pub totals: Totals,
}

/// Gives each request the latest [`Shown`].
pub type Views = watch::Receiver<Shown>;

impl Site {
    pub(crate) fn shown(&self) -> Shown {
        let mut shown = self.views.borrow().clone();
        if shown.trouble.is_none() && shown.age() > Some(shown.max_age) {
            shown.trouble = health::problem(&Health::Slow);
        }
        shown
    }
}

impl Shown {
    /// Returns the time since the cluster last answered.
    pub fn age(&self) -> Option<Duration> {
        Some(self.view.as_ref()?.seen_at?.elapsed())
    }

    /// Returns the view, unless it is out of date.
    pub fn current(&self) -> Option<&View> {
        self.view.as_deref().filter(|_| self.trouble.is_none())
    }
}
