//! What people put around a JSON file.

/// A file that was shared in a chat comes back in a Markdown fence.
pub fn unfenced(text: &[u8]) -> &[u8] {
    let Some(fenced) = text.trim_ascii().strip_prefix(b"```") else { return text };
    let fenced = fenced.strip_prefix(b"json").unwrap_or(fenced);
    fenced.strip_suffix(b"```").unwrap_or(fenced)
}

/// Where to look for what a file is. JSON allows no comment, but its parser is the one to say so.
pub fn opening(text: &[u8]) -> &[u8] {
    let mut rest = unfenced(text).trim_ascii_start();
    while rest.starts_with(b"//") {
        rest = rest[memchr::memchr(b'\n', rest).unwrap_or(rest.len())..].trim_ascii_start();
    }
    rest
}
