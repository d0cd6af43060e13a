//! `kubectl describe pod`, read by its headings and not by its indentation, which pastes lose.

use rayfit_core::model::{self, Location};

use super::event::{Event, Subject};
use super::objects::{Condition, Container, ContainerState, Detail, Pod};
use super::stall;
use crate::config::File;
use crate::text::clean;
use crate::text::pod_log::Verdict;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Section {
    #[default]
    Top,
    Labels,
    Init,
    Containers,
    Conditions,
    Other,
    Events,
    After,
}

#[derive(Default)]
struct Description {
    pod: Pod,
    events: Vec<Event>,
    line: u64,
    section: Section,
    /// The last line that was a bare `name:`.
    heading: String,
    is_last_state: bool,
}

/// The pods of Ray that a text describes.
pub struct Described {
    found: Vec<(Description, String)>,
}

/// Returns true if a text may hold the output of `kubectl describe pod`.
pub fn may_describe_pods(text: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), b"Namespace:").is_some()
}

/// Finds the described Ray pods in a part of a file, which `lines_before` lines precede.
pub fn pods_in(file: &File, lines_before: u64) -> Described {
    let mut found: Vec<Description> = Vec::new();
    if may_describe_pods(&file.text) && (file.text.contains("ray.io/") || file.text.contains("wait-gcs-ready")) {
        let numbered =
            clean::numbered_lines(&file.text).map(|(number, line)| (line.trim().to_owned(), lines_before + number));
        let mut lines = numbered.filter(|(line, _)| !line.is_empty()).peekable();
        while let Some((line, number)) = lines.next() {
            let is_title = lines.peek().is_some_and(|(next, _)| next.starts_with("Namespace:"));
            match (line.strip_prefix("Name:").filter(|_| is_title), found.last_mut()) {
                (Some(name), _) => {
                    found.pop_if(|last| !last.is_of_ray());
                    let mut description = Description { line: number, ..Description::default() };
                    name.trim().clone_into(&mut description.pod.metadata.name);
                    found.push(description);
                }
                (None, Some(description)) => description.read(&line),
                (None, None) => {}
            }
        }
    }
    found.retain(Description::is_of_ray);
    Described { found: found.into_iter().map(|description| (description, file.name.clone())).collect() }
}

impl Described {
    /// Returns the number of pods.
    pub fn len(&self) -> usize {
        self.found.len()
    }

    /// Returns true if the text describes no pod of Ray's.
    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// Returns true if one of the pods has this name.
    pub(super) fn has(&self, name: &str) -> bool {
        self.found.iter().any(|(it, _)| it.pod.metadata.name == name)
    }

    /// Returns the pods that have not joined the cluster. Any log that was given is taken to be theirs.
    pub(super) fn unjoined(&self, log: Option<&Verdict>) -> impl Iterator<Item = model::Pod> {
        let waiting = self
            .found
            .iter()
            .filter(move |(it, _)| !stall::seems_joined(&it.pod, &it.events, log) && !it.pod.is_deleted());
        waiting.map(move |(it, file)| model::Pod {
            location: Some(Location { file: file.clone(), line: it.line }),
            ..stall::of(&it.pod, &it.events, log)
        })
    }

    /// Returns why a described head's autoscaler container does not run.
    pub fn stopped_autoscaler(&self) -> Option<String> {
        self.found.iter().find_map(|(it, _)| stall::of_autoscaler(&it.pod))
    }
}

impl Description {
    fn is_of_ray(&self) -> bool {
        let status = &self.pod.status;
        let has_parts = !status.container_statuses.is_empty() || !status.conditions.is_empty();
        has_parts
            && !status.phase.is_empty()
            && (self.pod.is_node() || status.init_container_statuses.iter().any(|it| it.name == "wait-gcs-ready"))
    }

    fn read(&mut self, line: &str) {
        let (key, value) = line.split_once(':').map_or((line, ""), |(key, value)| (key, value.trim()));
        let (status, section) = (&mut self.pod.status, self.section);
        self.section = match (section, key) {
            (Section::After, _) => return,
            (Section::Events, _) => return self.event(line),
            (Section::Top, "Labels") => Section::Labels,
            (Section::Labels, "Annotations" | "Status") => Section::Top,
            (_, "Init Containers") => Section::Init,
            (_, "Containers") => Section::Containers,
            (_, "Conditions") => Section::Conditions,
            (_, "Volumes" | "QoS Class") => Section::Other,
            (_, "Events") if value.is_empty() => Section::Events,
            (_, "Events") => Section::After,
            _ => section,
        };
        match (self.section, key) {
            (Section::Top, "Namespace") => self.pod.metadata.namespace = Some(value.to_owned()),
            (Section::Top, "Status") if value.starts_with("Terminating") => {
                (status.phase, self.pod.metadata.deletion_timestamp) = (value.to_owned(), Some(String::new()));
            }
            (Section::Top, "Status") => value.clone_into(&mut status.phase),
            (Section::Top, "Reason") => value.clone_into(&mut status.reason),
            (Section::Top, "Message") => value.clone_into(&mut status.message),
            (Section::Labels, _) => {
                let label = line.trim_start_matches("Labels:").trim().split_once('=');
                self.pod.metadata.labels.extend(label.map(|(key, value)| (key.to_owned(), value.to_owned())));
            }
            (Section::Init | Section::Containers, _) => self.container(key, value),
            (Section::Conditions, _) => {
                if let [kind, holds @ ("True" | "False")] = line.split_whitespace().collect::<Vec<_>>()[..] {
                    let (r#type, holds) = (kind.to_owned(), holds.to_owned());
                    let reason = status.phase.clone();
                    status.conditions.push(Condition { r#type, status: holds, reason, ..Condition::default() });
                }
            }
            _ => {}
        }
    }

    fn container(&mut self, key: &str, value: &str) {
        let status = &mut self.pod.status;
        let list = if self.section == Section::Init {
            &mut status.init_container_statuses
        } else {
            &mut status.container_statuses
        };
        let heading =
            std::mem::replace(&mut self.heading, if value.is_empty() { key.to_owned() } else { String::new() });
        if matches!(key, "Container ID" | "Image") && heading.starts_with(|c: char| c.is_ascii_lowercase()) {
            list.push(Container { name: heading, ..Container::default() });
        }
        let Some(container) = list.last_mut() else { return };
        if key.ends_with("State") {
            self.is_last_state = key == "Last State";
        }
        let state = if self.is_last_state { &mut container.last_state } else { &mut container.state };
        let only_if = |name| (value == name).then(Detail::default);
        match (key, state.waiting.as_mut().or(state.terminated.as_mut())) {
            ("State" | "Last State", _) => {
                *state = ContainerState {
                    waiting: only_if("Waiting"),
                    running: only_if("Running"),
                    terminated: only_if("Terminated"),
                };
            }
            ("Reason", Some(detail)) => value.clone_into(&mut detail.reason),
            ("Exit Code", Some(detail)) => detail.exit_code = value.parse().unwrap_or_default(),
            ("Ready", _) => container.ready = value == "True",
            _ => {}
        }
    }

    /// Reads a line such as `Warning  FailedScheduling  2m (x3 over 9m)  default-scheduler  0/3 nodes are available`.
    fn event(&mut self, line: &str) {
        let words: Vec<&str> = line.split_whitespace().collect();
        match words[..] {
            [kind @ ("Normal" | "Warning"), reason, _, ..] => {
                let is_repeated = words.get(3).is_some_and(|word| word.starts_with("(x"));
                self.events.push(Event {
                    involved_object: Subject { name: self.pod.metadata.name.clone(), ..Subject::default() },
                    r#type: kind.to_owned(),
                    reason: reason.to_owned(),
                    message: words.get(if is_repeated { 7 } else { 4 }..).unwrap_or_default().join(" "),
                    ..Event::default()
                });
            }
            ["Type" | "----", ..] => {}
            _ if line.starts_with(['$', '#', '`']) || line.starts_with("kubectl") => self.section = Section::After,
            // The line continues a wrapped message if the last one stops in mid-sentence.
            _ => {
                let is_cut = |event: &&mut Event| event.reason == "FailedScheduling" && !event.message.ends_with('.');
                self.events
                    .last_mut()
                    .filter(is_cut)
                    .into_iter()
                    .for_each(|event| event.message += &format!(" {line}"));
            }
        }
    }
}
