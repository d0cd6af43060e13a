//! What the job queue reads: a submission to Ray's Jobs API, its metadata, and the teams file.

mod metadata;
mod request;
mod teams;

pub use metadata::{ID_KEY, SUBMITTED_AT_KEY, TEAM_KEY, Terms, USER_KEY, check_priority, label, queued};
pub use request::{JobRequest, is_package_name, masked_details};
pub use teams::{Roster, TeamsError};

pub use crate::shell::Folder;
