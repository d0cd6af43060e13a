//! HTML. The templates escape every value; only HTML from here is passed on as `safe`.

mod cluster;
mod drawing;
mod entrypoints;
mod findings;
pub mod history;
mod listings;
pub mod queue;
mod table;
mod timeline;

use std::time::{Duration, UNIX_EPOCH};

use askama::Template;
use rayfit_report::escape::printable;
use rayfit_report::phrases;

pub use cluster::Cluster;
pub use findings::of_paste;
pub use table::Params;

use crate::site::{Shown, Site};

fn render(template: &impl Template) -> String {
    template.render().unwrap_or_default()
}

/// Renders a template that holds users' text, without its control characters.
fn render_printable(template: &impl Template) -> String {
    render(template).lines().map(|line| printable(line) + "\n").collect()
}

/// Returns a relative address with these parameters, less the empty ones. Every page is at the root, for a proxy's sake.
fn link(path: &str, parameters: &[(&str, &str)]) -> String {
    let given = parameters.iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

fn job_link(id: &str) -> String {
    link("job", &[("id", id)])
}

/// What every page has around its own part.
#[derive(Template, Default)]
#[template(path = "page.html")]
pub struct Page<'a> {
    pub title: &'a str,
    /// The part that refreshes, and the seconds between two refreshes.
    pub live: Option<(String, u8)>,
    /// The answer under the paste box, on a page that has the box.
    pub answer: Option<&'a str>,
    pub has_history: bool,
    pub has_queue: bool,
}

impl Page<'_> {
    /// Starts a page of a site.
    pub fn of(site: &Site) -> Self {
        Self { has_history: site.history.is_some(), has_queue: site.queue.is_some(), ..Self::default() }
    }

    pub fn html(&self) -> String {
        render(&Page { title: &printable(self.title), live: self.live.clone(), ..*self })
    }
}

/// Puts the notice of how current the cluster's view is above some HTML.
pub fn live(shown: &Shown, body: &str) -> String {
    #[derive(Template)]
    #[template(path = "live.html")]
    struct Live<'a> {
        notice: String,
        is_stale: bool,
        body: &'a str,
    }
    let age = shown.age().map(|age| phrases::age(age.as_millis() as u64));
    let mut notice = match (&shown.trouble, age) {
        (Some(trouble), Some(age)) => {
            format!("The cluster cannot be reached, so what follows is {age} old: {trouble}.")
        }
        (Some(trouble), None) => format!("There is no cluster to show: {trouble}. The paste box works without one."),
        (None, Some(age)) => format!("Live, as of {age} ago."),
        (None, None) => {
            let taken_at = shown.view.as_ref().and_then(|view| view.snapshot.taken_at).filter(|&at| at < 1 << 47);
            let time = taken_at.map(|at| humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(at)));
            format!("A saved snapshot{}.", time.map(|time| format!(", from {time}")).unwrap_or_default())
        }
    };
    shown.unrecorded.iter().for_each(|reason| notice += &format!(" {reason}"));
    render(&Live { notice: printable(&notice), is_stale: shown.trouble.is_some() || shown.unrecorded.is_some(), body })
}

/// Renders text as a terminal would show it.
pub fn transcript(text: &str) -> String {
    #[derive(Template)]
    #[template(
        source = r#"<div class="command"><pre>{{ text }}</pre><button type="button" class="copy">Copy</button></div>"#,
        ext = "html"
    )]
    struct Transcript<'a> {
        text: &'a str,
    }
    render_printable(&Transcript { text })
}

/// Renders one sentence.
pub fn message(text: &str) -> String {
    #[derive(Template)]
    #[template(source = "<p>{{ text }}</p>", ext = "html")]
    struct Message<'a> {
        text: &'a str,
    }
    render_printable(&Message { text })
}
