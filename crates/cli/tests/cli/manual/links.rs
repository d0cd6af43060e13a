use pulldown_cmark::{Event, Tag, TagEnd};

use super::pages::{self, Page};

/// As GitHub makes them from headings.
fn anchors(page: &Page) -> Vec<String> {
    let (mut headings, mut is_inside) = (Vec::<String>::new(), false);
    for event in page.events() {
        match event {
            Event::Start(Tag::Heading { .. }) => {
                headings.push(String::new());
                is_inside = true;
            }
            Event::End(TagEnd::Heading(_)) => is_inside = false,
            Event::Text(text) | Event::Code(text) if is_inside => headings.last_mut().unwrap().push_str(&text),
            _ => {}
        }
    }
    let is_dropped = |c: char| !c.is_alphanumeric() && !"-_".contains(c);
    headings.iter().map(|heading| heading.to_lowercase().replace(' ', "-").replace(is_dropped, "")).collect()
}

fn resolves(from: &Page, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let path = if file.is_empty() { from.path.clone() } else { from.path.with_file_name(file) };
    match std::fs::read_to_string(&path) {
        Ok(text) if !anchor.is_empty() => anchors(&Page { path, text }).iter().any(|each| each == anchor),
        _ => path.exists() && anchor.is_empty(),
    }
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut broken = Vec::new();
    for page in pages::all() {
        for event in page.events() {
            if let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
                && !dest_url.contains("://")
                && !resolves(&page, &dest_url)
            {
                broken.push(format!("{}: {dest_url}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
