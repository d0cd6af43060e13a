//! The binary as a user runs it, without a cluster.
#![allow(clippy::unwrap_used)]

mod agreement;
mod bad_input;
mod colour;
mod damage;
mod failures;
mod faulty;
mod fuzzed;
mod history;
mod kubernetes;
mod labelled;
mod limits;
mod loggers;
mod manual;
mod outages;
mod paste_box;
mod pastes;
mod plans;
mod pods;
mod price_tables;
mod queue;
mod reference;
mod released_json;
mod run;
mod running;
mod scripted;
mod snapshot_files;
mod stories;
mod texts;
mod unread;
mod unwritable;
mod wrapping;
