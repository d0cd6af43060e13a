//! Strips what terminals, loggers and forums wrap around Ray's own words.

/// The lines that a raw line holds: one, unless it is a log record with line breaks in its message.
pub fn lines(raw: &str) -> Vec<String> {
    /// A container's log record can hold an application's, and a collector's can hold that.
    const MOST_RECORDS: usize = 4;
    lines_within(raw, MOST_RECORDS)
}

fn lines_within(raw: &str, records: usize) -> Vec<String> {
    let line = plain(raw);
    let line = without_prefixes(&line);
    match json_message(line) {
        Some(message) if records > 0 => message.lines().flat_map(|line| lines_within(line, records - 1)).collect(),
        _ => line.split("\\n").map(|part| without_prefixes(part).to_owned()).collect(),
    }
}

fn plain(raw: &str) -> String {
    let colours = regex!(r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|\u{fffd}|␛)\[[0-9;?]*[A-Za-z]|\[[0-9]{1,2}(?:;[0-9]+)*m");
    let straight = |c: char| match c {
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        '`' | '\u{200b}' | '\u{feff}' => None,
        '\t' => Some('\t'),
        // What is left of a no-break space or a curly quote in an unknown encoding.
        '\u{fffd}' => Some(' '),
        c if c.is_whitespace() => Some(' '),
        c if c.is_control() => None,
        c => Some(c),
    };
    colours.replace_all(raw, "").chars().filter_map(straight).collect()
}

fn without_prefixes(line: &str) -> &str {
    let prefixes = regex!(
        r"^(?:[ \t]*(?:",
        // Quoting, a CI's bars, line numbers, and Slurm's ranks.
        r"[>|│] ?|[0-9]+\t|[0-9]+(?::| +\|)(?: |$)",
        // `(Worker pid=1, ip=...)`, `(autoscaler +7s)`, `(head, rank=0, pid=1)`
        r"|\((?:[^()]*(?:pid=|rank=|ip=| \+[0-9])[^()]*|raylet|autoscaler|scheduler)\) ?",
        // Container names.
        r"|\[[A-Za-z][A-Za-z0-9_./\-]*\] |[a-z][A-Za-z0-9_.\-]* +\|(?: |$)",
        // Times and loggers' heads.
        r"|\[?[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}[0-9.,:+Z]*\]?(?: std(?:out|err) [FP])?",
        r"|(?:DEBUG|INFO|WARNING|ERROR)[ \t](?:[^{}]*? --(?: |$)|[0-9 :\-]+\[?[a-z_]+\.py:[0-9]+\])",
        r"))+",
    );
    let line = &line[prefixes.find(line).map_or(0, |found| found.end())..];
    line.rfind(" [repeated ").map_or(line, |suffix| &line[..suffix])
}

fn json_message(line: &str) -> Option<String> {
    let record: serde_json::Value =
        serde_json::from_str(Some(line.trim()).filter(|line| line.starts_with("{\""))?).ok()?;
    ["message", "log", "msg", "textPayload"].iter().find_map(|key| record[key].as_str()).map(str::to_owned)
}
