//! Strips what terminals, loggers and forums wrap around Ray's own words.

use std::borrow::Cow;

pub fn line(raw: &str) -> String {
    let plain = if raw.contains('[') {
        regex!(r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|\u{fffd}|␛)\[[0-9;?]*[A-Za-z]").replace_all(raw, "")
    } else {
        Cow::Borrowed(raw)
    };
    let straight = |c: char| match c {
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        '`' | '\u{200b}' | '\u{feff}' => None,
        c if c.is_whitespace() => Some(' '),
        c if c.is_control() => None,
        c => Some(c),
    };
    let text: String = plain.chars().filter_map(straight).collect();
    regex!(r"^(?: *[>|])+").replace(&text, "").into_owned()
}
