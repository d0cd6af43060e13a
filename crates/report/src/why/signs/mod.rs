//! Findings that rest on the messages in a text, in words.

mod texts;

use rayfit_core::finding::{Cause, Class, Code, Finding, Severity};
use rayfit_core::model::{Sign, Snapshot, Symptom};

pub(super) use texts::{AUTOSCALER_LOG, RUNTIME_ENV_LOG};

use super::fix::Fix;
use crate::phrases::{self};
use crate::shell::shell_word;

/// A finding quotes at most this many messages.
const MAX_QUOTES: usize = 3;

/// Says what a sign shows.
pub fn summary(snapshot: &Snapshot, sign: Sign) -> String {
    let subjects: Vec<&String> = with_sign(snapshot, sign).flat_map(|symptom| &symptom.subject).collect();
    let value = |name: &str| match name {
        "subject" => (!subjects.is_empty()).then(|| phrases::and(subjects.iter().map(phrases::quoted))),
        _ => with_sign(snapshot, sign).next()?.values.get(name).cloned(),
    };
    fill(texts::of(sign).summary, &value)
}

/// Says what a sign means, where no text gives its values.
pub fn meaning(sign: Sign) -> String {
    fill(texts::of(sign).summary, &|_| None)
}

/// Returns the next step for a sign that Kubernetes shows. Its `kubectl` command gets this flag for the namespace.
pub fn advice_in(sign: Sign, namespace_flag: &str) -> Fix {
    let text = texts::of(sign);
    let command = text.command.map(|command| match command.split(" | ").next().unwrap_or(command) {
        everywhere if everywhere.ends_with("--all-namespaces") => everywhere.to_owned(),
        kubectl => format!("{kubectl}{namespace_flag}"),
    });
    Fix::advice(fill(text.advice, &|_| None), command.as_deref())
}

/// Returns the next step for the first of a finding's messages that has the finding's code.
pub fn advice(snapshot: &Snapshot, finding: &Finding) -> Option<Fix> {
    let sign = match finding.cause {
        Cause::Reported(sign) => sign,
        _ if finding.code().class() == Class::Unknown || finding.code() == Code::OutgrowsBundle => return None,
        _ => snapshot.symptoms.iter().map(|symptom| symptom.sign).filter(|sign| sign.code() == finding.code()).min()?,
    };
    let value = |name: &str| {
        let symptom = with_sign(snapshot, sign).next()?;
        if name == "subject" { symptom.subject.clone() } else { symptom.values.get(name).cloned() }
    };
    let text = texts::of(sign);
    // A value that starts with a dash would be taken for a flag.
    let word = |name: &str| value(name).filter(|value| !value.starts_with('-')).map(|value| shell_word(&value));
    let command = text.command.map(|command| fill(command, &word));
    Some(Fix::advice(fill(text.advice, &value), command.as_deref()))
}

/// Returns the messages that bear a finding out, the most telling first.
pub fn evidence<'a>(snapshot: &'a Snapshot, finding: &Finding) -> Vec<&'a Symptom> {
    let is_reported = matches!(finding.cause, Cause::Reported(_));
    let bears_out = |symptom: &&Symptom| match symptom.sign {
        sign if finding.cause == Cause::Reported(sign) => true,
        Sign::Silent if finding.cause == Cause::Reported(Sign::NothingWaits) => false,
        Sign::Silent => is_reported && finding.severity == Severity::Note && finding.code() == Code::NeedMoreInput,
        Sign::FewLocalGpus | Sign::TooFewDataParallelRanks => !finding.waiting.is_empty(),
        Sign::Exception | Sign::PlacementError => wraps_an_error(finding) || finding.code() == Code::UnexplainedError,
        sign if sign.code() == Code::NeedMoreInput => false,
        sign => sign.code() == finding.code() && sign.severity() >= finding.severity.min(Severity::Warning),
    };
    let mut symptoms: Vec<&Symptom> = snapshot.symptoms.iter().filter(bears_out).collect();
    symptoms.sort_by_key(|symptom| (finding.cause != Cause::Reported(symptom.sign), symptom.sign));
    symptoms.truncate(MAX_QUOTES);
    symptoms
}

/// Returns true if the finding says that something failed, and leaves it to an exception to say why.
fn wraps_an_error(finding: &Finding) -> bool {
    use Sign::*;
    matches!(
        finding.cause,
        Cause::Reported(
            RuntimeEnvFailed | WorkersCrash | ReplicaRestarts | AutoscalerCrashed | CloudRefusal | PodCrashes
        )
    )
}

/// Quotes the messages that bear a finding out.
pub fn details(snapshot: &Snapshot, finding: &Finding) -> Vec<String> {
    let (mut details, mut quoted) = (Vec::new(), Vec::<&str>::new());
    for symptom in evidence(snapshot, finding) {
        let Some(quote) = &symptom.quote else { continue };
        // Several signs can come from one message.
        if quoted.iter().any(|earlier| earlier.contains(quote) || quote.contains(earlier)) {
            continue;
        }
        quoted.push(quote);
        details.push(match symptom.sign {
            Sign::Silent => format!("the log ends with: {quote}"),
            _ => format!("the text says: {quote}"),
        });
        details.extend(symptom.values.get("last").map(|last| format!("its last error is: {last}")));
    }
    details
}

fn with_sign(snapshot: &Snapshot, sign: Sign) -> impl Iterator<Item = &Symptom> {
    snapshot.symptoms.iter().filter(move |symptom| symptom.sign == sign)
}

/// Puts values into one of the texts. Outside square brackets, a missing value is shown as its name in capitals.
fn fill(text: &str, value: &dyn Fn(&str) -> Option<String>) -> String {
    if let Some((before, after)) = text.split_once("[[")
        && let Some((plain, after)) = after.split_once("]]")
    {
        return format!("{}[{plain}]{}", fill(before, value), fill(after, value));
    }
    let mut filled = String::new();
    for (index, part) in text.split(['[', ']']).enumerate() {
        let (mut words, mut is_whole) = (String::new(), true);
        for (index, piece) in part.split(['{', '}']).enumerate() {
            if index % 2 == 0 {
                words += piece;
            } else if piece.contains(',') {
                // This is a shell's list of names.
                words += &format!("{{{piece}}}");
            } else {
                let found = value(piece);
                is_whole &= found.is_some();
                words += &found.unwrap_or_else(|| piece.replace("subject", "id").to_uppercase());
            }
        }
        if index % 2 == 0 || is_whole {
            filled += &words;
        }
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_value_takes_its_bracket_along_and_a_value_is_never_read_as_a_template() {
        let value = |name: &str| (name == "count").then(|| "[{count}]".to_owned());
        assert_eq!(fill("a[ {count}][ on {node}] at {address}", &value), "a [{count}] at ADDRESS");
        assert_eq!(fill("ray[[client]] {a.out,b.log}", &value), "ray[client] {a.out,b.log}");
    }

    #[test]
    fn every_summary_reads_whole_without_its_optional_values() {
        for &sign in Sign::ALL {
            let summary = fill(texts::of(sign).summary, &|_| None);
            assert!(!summary.contains(['[', ']', '{', '}']) && !summary.contains("  "), "{summary}");
        }
    }
}
