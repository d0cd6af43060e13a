//! Keeps secrets in a job's command line, or a provider's message, out of reports and snapshots.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::{Map, Value};

pub const MASK: &str = "***";
/// A shorter value, such as `1`, is no secret, and masking it would ruin a message.
const SHORTEST_SECRET: usize = 4;

/// Each pattern's first group is kept, and the rest of its match is masked.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let quoted = r#""(?:[^"\\]|\\.)*"|'[^']*'"#;
    // A shell joins quoted, escaped and bare parts into one word.
    let word = format!(r"(?:{quoted}|\\(?s:.)|\S)+");
    // A shell also allows a line break after a backslash.
    let space = r"(?:\s|\\\r?\n)";
    let name = r"[A-Za-z0-9_.\-]*(?i:(?:token|secret|passw(?:or)?d)(?:[_\-][a-z0-9_\-]+)?|passphrase|key|credentials?|auth|cookie|webhook(?:[_\-]url)?|(?:\b|_)(?:pass|pwd|pat|sig|signature|dsn))";
    let patterns = [
        // Environment values.
        format!(r#"((?:^|[\s;&"'=])[A-Z_][A-Z0-9_]*=){word}"#),
        format!(r#"((?:^|[;&] *|export +|env +)(?:[A-Za-z0-9_]+=\*\*\* +)*[a-z_][A-Za-z0-9_]*=){word}"#),
        format!(r#"(["'][A-Z_][A-Z0-9_]*["']: *)(?:{quoted})"#),
        // Flags and fields named like a secret, also in a list of arguments.
        format!(r#"(["']--?{name}["'], *)(?:{quoted}|\S+)"#),
        format!(r"((?:wandb|huggingface-cli|hf auth) login +(?:--?[a-z]+ +)*|(?i:api key) [a-z]+: *){word}"),
        format!(r"((?:^|\s)--?{name}(?:{space}|=)+){word}"),
        format!(r#"({name}\\?["']? *[=:] *(?:\\\r?\n\s*)?(?:Bearer +)?)(?:{quoted}|{word})"#),
        format!(r"((?:Bearer|(?i:authorization): *Basic){space}+)[A-Za-z0-9_.~+/=\-]+"),
        // A URL's password can hold any character, so the user's part ends at the last `@`.
        r"(://)(?:[^\s/]*:\S*|[^\s/]+)@".to_owned(),
        format!(r"((?:^|\s)(?:-u|--user){space}+[^\s:]+:){word}"),
        // A signed URL's query is its secret, under any name.
        r#"(://[^\s?]*\?)[^\s"']+"#.to_owned(),
        // A webhook's path is its secret.
        r#"(://[^\s/]*hook[^\s/]*/|://\S*/webhooks?/)[^\s"']+"#.to_owned(),
        // Tokens that announce themselves.
        r"((?:^|[^A-Za-z0-9])(?:hf_|sk-|gh[opsu]_|github_pat_|glpat-|xox[abpr]-|AKIA|ASIA|AIza))[A-Za-z0-9_\-]{16,}"
            .to_owned(),
    ];
    patterns.iter().map(|pattern| Regex::new(pattern).expect("a fixed pattern")).collect()
});

static ENV_VARS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(env_vars\\*["']?\]?\s*[:=]\s*)(?:\{|dict\()"#).expect("a fixed pattern"));

/// Masks what looks like a secret in a command line or a message: environment values, tokens, and URLs' credentials.
pub fn command_line(text: &str) -> String {
    let mask = |text: String, secret: &Regex| secret.replace_all(&text, format!("${{1}}{MASK}")).into_owned();
    SECRETS.iter().fold(without_env_vars(text), mask)
}

/// Does the same, and also masks the values of a runtime environment's `env_vars`.
pub(crate) fn without_values(text: &str, env_vars: Option<&Value>) -> String {
    let values = env_vars.and_then(Value::as_object).into_iter().flat_map(Map::values).filter_map(Value::as_str);
    without(text, values)
}

/// Masks these values, and what looks like a secret.
pub(crate) fn without<'a>(text: &str, values: impl Iterator<Item = &'a str>) -> String {
    let mut secrets: Vec<&str> = values.filter(|value| value.len() >= SHORTEST_SECRET).collect();
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    // A pattern could match a part of a long value, and a plain word such as `wandb` could be what a pattern looks for.
    let (words, others): (Vec<&str>, Vec<&str>) = secrets.into_iter().partition(|value| is_short_plain_word(value));
    let mask = |text: String, secret: &str| text.replace(secret, MASK);
    let by_patterns = command_line(&others.into_iter().fold(text.to_owned(), mask));
    words.into_iter().fold(by_patterns, mask)
}

/// Returns true for a value such as `debug`, `INFO` or `llama-3`. It is too short to be a token.
pub(crate) fn is_short_plain_word(value: &str) -> bool {
    const LONGEST: usize = 15;
    let is_mixed_case = value.chars().skip(1).any(|c| c.is_uppercase()) && value.chars().any(|c| c.is_lowercase());
    value.len() <= LONGEST && !is_mixed_case && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// Prepares a message to be shown: on one line, with secrets masked, and cut to 400 characters.
pub fn quote(text: &str) -> String {
    const LONGEST_QUOTE: usize = 400;
    let text = command_line(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// Masks from the start of `env_vars` to the text's last closing bracket.
///
/// A value can hold brackets and quotes at any level of escaping, so no earlier bracket is certain to end the map.
fn without_env_vars(text: &str) -> String {
    let Some(key) = ENV_VARS.captures(text).and_then(|found| found.get(1)) else { return text.to_owned() };
    let values = &text[key.end()..];
    let (open, close) = if values.starts_with('{') { ('{', '}') } else { ('(', ')') };
    let is_closed = values.matches(close).count() >= values.matches(open).count();
    let after = values.rsplit_once(close).filter(|_| is_closed).map_or("", |(_, after)| after);
    format!("{}{MASK}{after}", &text[..key.end()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked() {
        for line in [
            "HF_HOME=hunter2 python train.py",
            "A=1 region=hunter2 python train.py",
            "export DB='two hunter2' && python train.py",
            "python train.py --api-key hunter2",
            "python train.py --hf_token=hunter2",
            "python train.py wandb.password=hunter2",
            "python train.py --data s3://me:hunter2@bucket/x",
            r#"python -c "ray.init(runtime_env={'env_vars': {'A': 'hunter2'}})""#,
            "curl -H 'Authorization: Bearer hunter2'",
            "python train.py hf_hunter2hunter2hunter2",
            "python train.py --db postgres://me:a/hunter2@db:5432/x",
            "python train.py --db postgres://me:a@hunter2@db/x",
            "python train.py --db postgres://me@corp.example:hunter2/a@db/x",
            "python train.py --token \\\n  hunter2",
            "python train.py --token\t\\\r\n  hunter2",
            r#"python train.py --token a"b hunter2" --key a\ hunter2 --secret "a\" hunter2""#,
            r#"ray job submit --runtime-env-json '{"env_vars": {"A": "${X}", "B": "hunter2"}}' -- python a.py"#,
            r#"submit "{\"env_vars\":\n{\"A\": \"}\", \"B\": \"hunter2\"}}""#.replace("\\n", "\n").as_str(),
            r#"submit '{"env_vars": {"A": "${X}", "B": "hunter2"#,
            r#"python -c "ray.init(runtime_env=dict(env_vars=dict(a='hunter2')))""#,
            "python train.py --db-pass hunter2 db_pwd=hunter2",
            "python train.py --data https://host/x?sv=1&sig=hunter2",
            "python train.py --notify https://hooks.chat.example/services/T0/hunter2",
            "curl -H 'Authorization: Basic hunter2'",
            "python train.py --hf-token-value hunter2 --db_password_prod hunter2 --pat hunter2",
            "Command '['ray', 'start', '--redis-password', 'hunter2', '--head']' failed",
            "wandb login --relogin hunter2",
            "Incorrect API key provided: hunter2",
            "bad environment {'REGION': 'hunter2'}",
            "curl -u me:hunter2 https://host/x?code=hunter2",
            "python train.py github_pat_hunter2hunter2hunter2 xoxb-hunter2-1111111111111",
        ] {
            assert!(!command_line(line).contains("hunter2"), "{}", command_line(line));
        }
    }

    #[test]
    fn ordinary_arguments_stay() {
        let line = "python train.py --epochs=3 --max-tokens 512 --tokenizer gpt2 trainer.lr=0.1 --bypass cache \
                    --code git+https://host/team/repo@main";
        assert_eq!(command_line(line), line);
    }
}
