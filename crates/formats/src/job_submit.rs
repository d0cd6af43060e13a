//! Reads the command line of `ray job submit`.

use std::collections::BTreeMap;

use rayfit_core::model::resource::{CPU, GPU, MEMORY};
use rayfit_core::model::{Amount, Resources};

/// The options that say which job a `ray job submit` makes, and where.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct JobSubmit {
    /// The position of the first word after `submit`, where further options may go.
    pub options_at: usize,
    pub submission_id: Option<String>,
    pub address: Option<String>,
    /// What the entrypoint itself holds, as far as the options state numbers.
    pub entrypoint: Resources,
    /// The runtime environment, as JSON.
    pub runtime_env: Option<String>,
}

impl JobSubmit {
    /// Finds `ray job submit` in a command, which may start with a wrapper such as `uv run`.
    pub fn find(words: &[impl AsRef<str>]) -> Option<Self> {
        let words: Vec<&str> = words.iter().map(AsRef::as_ref).collect();
        let is_submit = |three: &[&str]| is_ray(three[0]) && three[1..] == ["job", "submit"];
        let options_at = words.windows(3).position(is_submit)? + 3;
        let options: Vec<&str> = words[options_at..].iter().copied().take_while(|word| *word != "--").collect();
        let value = |flag: &str| {
            let mut given = options.iter().enumerate().filter_map(|(at, word)| match word.strip_prefix(flag)? {
                "" => options.get(at + 1).copied(),
                rest => rest.strip_prefix('='),
            });
            given.next_back().map(str::to_owned)
        };
        let built_in =
            [(CPU, "--entrypoint-num-cpus"), (GPU, "--entrypoint-num-gpus"), (MEMORY, "--entrypoint-memory")];
        let built_in =
            built_in.into_iter().filter_map(|(name, flag)| Some((name.to_owned(), value(flag)?.parse().ok()?)));
        let custom = value("--entrypoint-resources").and_then(|json| serde_json::from_str(&json).ok());
        let custom: BTreeMap<String, f64> = custom.unwrap_or_default();
        Some(Self {
            options_at,
            submission_id: value("--submission-id").or_else(|| value("--job-id")),
            address: value("--address"),
            entrypoint: built_in.chain(custom).map(|(name, amount)| (name, Amount::from_f64(amount))).collect(),
            runtime_env: value("--runtime-env-json"),
        })
    }
}

fn is_ray(word: &str) -> bool {
    matches!(word.rsplit(['/', '\\']).next(), Some("ray" | "ray.exe"))
}

/// Returns true if a command, or the one that it wraps, is one of `ray job`.
pub fn has_job_command(words: &[impl AsRef<str>]) -> bool {
    words.windows(2).any(|two| is_ray(two[0].as_ref()) && two[1].as_ref() == "job")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(command: &str) -> Option<JobSubmit> {
        JobSubmit::find(&command.split(' ').collect::<Vec<_>>())
    }

    #[test]
    fn options_end_where_the_entrypoint_begins() {
        let found = find("uv run /env/bin/ray job submit --address=http://head:8265 -- python a.py --submission-id x");
        let address = Some("http://head:8265".to_owned());
        assert_eq!(found, Some(JobSubmit { options_at: 5, address, ..JobSubmit::default() }));
        assert_eq!(find("ray job submit --submission-id a -- true").unwrap().submission_id.unwrap(), "a");
        assert_eq!(find("ray job submit --job-id=b true").unwrap().submission_id.unwrap(), "b");
        assert_eq!(find("ray job logs submit"), None);
    }

    #[test]
    fn every_resource_of_the_entrypoint_is_read() {
        let flags =
            r#"--entrypoint-num-cpus 1 --entrypoint-num-gpus=2 --entrypoint-memory 3 --entrypoint-resources {"a":4}"#;
        let held = find(&format!("ray job submit {flags} -- true")).unwrap().entrypoint;
        assert_eq!([CPU, GPU, MEMORY, "a"].map(|name| held.get(name)), [1, 2, 3, 4].map(Amount::whole));
        for nonsense in ["$GPUS", "-1", "nan", "0"] {
            assert!(find(&format!("ray job submit --entrypoint-num-gpus {nonsense}")).unwrap().entrypoint.is_empty());
        }
    }
}
