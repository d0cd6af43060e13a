//! Keeps secrets in a job's command line, or a provider's message, out of reports and snapshots.

use std::sync::LazyLock;

use regex_lite::Regex;

pub const MASK: &str = "***";

/// Each pattern's first group is kept, and the rest of its match is masked.
static SECRETS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let value = r#"(?:"[^"]*"|'[^']*'|[^ \t\n]+)"#;
    let name = r"[A-Za-z0-9_.\-]*(?i:token|secret|passw(?:or)?d|key|credentials?|auth)";
    let patterns = [
        // Environment values.
        format!(r#"((?:^|[ \t\n;&"'=])[A-Z_][A-Z0-9_]*=){value}"#),
        format!(r#"((?:^|[;&] *|export +|env +)(?:[A-Za-z0-9_]+=\*\*\* +)*[a-z_][A-Za-z0-9_]*=){value}"#),
        r#"(env_vars\\?["']? *[:=] *)\{[^}]*\}"#.to_owned(),
        // Flags and fields named like a secret.
        format!(r#"((?:^|[ \t\n])--?{name}[ =]+){value}"#),
        format!(r#"({name}\\?["']? *[=:] *(?:Bearer +)?){value}"#),
        r"(Bearer +)[A-Za-z0-9_.~+/=\-]+".to_owned(),
        r"(://)[^/@ ]+@".to_owned(),
        // Tokens that announce themselves.
        r"((?:^|[^A-Za-z0-9])(?:hf_|sk-|ghp_|AKIA))[A-Za-z0-9_\-]{16,}".to_owned(),
    ];
    patterns.iter().map(|pattern| Regex::new(pattern).expect("a fixed pattern")).collect()
});

pub fn command_line(text: &str) -> String {
    let mask = |text: String, secret: &Regex| secret.replace_all(&text, format!("${{1}}{MASK}")).into_owned();
    SECRETS.iter().fold(text.to_owned(), mask)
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
        ] {
            assert!(!command_line(line).contains("hunter2"), "{}", command_line(line));
        }
    }

    #[test]
    fn ordinary_arguments_stay() {
        let line = "python train.py --epochs=3 --max-tokens 512 --tokenizer gpt2 trainer.lr=0.1";
        assert_eq!(command_line(line), line);
    }
}
