//! The teams file.

use std::collections::BTreeMap;

use rayfit_core::model::Amount;
use rayfit_core::queue::{Team, Teams};

use crate::yaml::{self, Field};

const TEAM_KEYS: [&str; 4] = ["gpus", "max_priority", "users", "admin"];
const SHORTEST_TOKEN: usize = 16;

/// The teams, and the tokens of their users.
#[derive(Clone, Default, PartialEq)]
pub struct Roster {
    pub teams: Teams,
    /// Each user's token. A user may be in several teams.
    pub tokens: BTreeMap<String, String>,
}

/// A mistake in the file. It never quotes a token.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct TeamsError {
    pub line: usize,
    pub reason: String,
}

/// A mistake, by the byte at which it stands.
type Flaw = (usize, String);

fn flaw<T>(field: &Field, reason: impl Into<String>) -> Result<T, Flaw> {
    Err((field.key_spot().start, reason.into()))
}

impl Roster {
    /// Reads the file's text.
    pub fn read(text: &str) -> Result<Self, TeamsError> {
        let line_at = |offset: usize| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        Self::parse(text).map_err(|(offset, reason)| TeamsError { line: line_at(offset), reason })
    }

    fn parse(text: &str) -> Result<Self, Flaw> {
        let unreadable =
            |error: yaml::SyntaxError| (error.spot.start, yaml::pasted_flaw(text, &error).unwrap_or(error.reason));
        let mut documents = yaml::documents(0, text, 0).map_err(unreadable)?;
        documents.retain(Field::is_set);
        let root = match &documents[..] {
            [root] if root.get("teams").is_map() && !root.get("teams").entries().is_empty() => root,
            [_, second, ..] => return flaw(second, "the file must be one YAML document"),
            _ => return Err((0, "the file must have the key `teams`, with each team's name under it".to_owned())),
        };
        only_keys(root, &["teams"])?;
        let mut roster = Self::default();
        for team in root.get("teams").entries() {
            let terms = roster.read_team(&team)?;
            roster.teams.0.insert(team.name().to_owned(), terms);
        }
        let users = root.get("teams").entries().into_iter().flat_map(|team| users_of(&team));
        match users.filter(|_| !roster.tokens.is_empty()).find(|(name, _)| !roster.tokens.contains_key(name)) {
            Some((_, user)) => flaw(&user, "this user has no token, while others have; write `NAME: TOKEN`"),
            None => Ok(roster),
        }
    }

    fn read_team(&mut self, team: &Field) -> Result<Team, Flaw> {
        if team.name().trim().is_empty() || (team.is_set() && !team.is_map()) {
            return flaw(team, "a team is a name with its settings under it, as in `vision: {gpus: 8}`");
        }
        only_keys(team, &TEAM_KEYS)?;
        fn setting<T>(field: &Field, read: impl Fn(&Field) -> Option<T>, wanted: &str) -> Result<Option<T>, Flaw> {
            match read(field) {
                None if field.is_written() => flaw(field, format!("{} must be {wanted}", field.name())),
                value => Ok(value),
            }
        }
        let amount = |field: &Field| field.number().filter(|gpus| *gpus >= 0.0).map(Amount::from_f64);
        let whole = |field: &Field| field.number().filter(|it| it.fract() == 0.0).map(|it| it as i64);
        let mut users = Vec::new();
        for (name, user) in users_of(team) {
            // A token that lacks the space after its colon becomes a part of the name.
            if name.trim().is_empty() || name.contains(':') {
                return flaw(&user, "write each user as `NAME: TOKEN`, with a space after the colon, or as `- NAME`");
            }
            if user.name() == name && user.is_set() && name != "users" {
                self.add_token(&name, &user)?;
            }
            users.push(name);
        }
        Ok(Team {
            gpus: setting(&team.get("gpus"), amount, "a number, 0 or more")?,
            max_priority: setting(&team.get("max_priority"), whole, "a whole number")?,
            is_admin: setting(&team.get("admin"), Field::flag, "true or false")?.unwrap_or(false),
            users,
        })
    }

    fn add_token(&mut self, name: &str, user: &Field) -> Result<(), Flaw> {
        let is_usable =
            |token: &&str| token.len() >= SHORTEST_TOKEN && token.bytes().all(|byte| byte.is_ascii_graphic());
        let Some(token) = user.text().map(str::trim).filter(is_usable) else {
            let hint = "`openssl rand -hex 16` makes one";
            return flaw(
                user,
                format!("a token needs {SHORTEST_TOKEN} or more ASCII characters, and no space; {hint}"),
            );
        };
        if let Some((other, _)) = self.tokens.iter().find(|(other, known)| *known == token && *other != name) {
            return flaw(user, format!("{name} has the same token as {other}"));
        }
        match self.tokens.insert(name.to_owned(), token.to_owned()) {
            Some(earlier) if earlier != token => flaw(user, format!("{name} has another token in another team")),
            _ => Ok(()),
        }
    }
}

/// Returns each user's name and field. The users are a map of names to tokens, or a list of names or of such pairs.
fn users_of(team: &Field) -> Vec<(String, Field)> {
    let listed = team.get("users").one_or_more();
    let named = |item: Field| match item.is_map() {
        true => item.entries().into_iter().map(|user| (user.name().to_owned(), user)).collect(),
        false => vec![(item.text().unwrap_or_default().to_owned(), item)],
    };
    listed.into_iter().flat_map(named).collect()
}

/// A user who is indented too little looks like a key, so only a key that is close to a known one is quoted.
fn only_keys(map: &Field, known: &[&str]) -> Result<(), Flaw> {
    let Some(entry) = map.entries().into_iter().find(|entry| !known.contains(&entry.name())) else { return Ok(()) };
    let name = yaml::letters(entry.name());
    match known.iter().find(|key| strsim::osa_distance(&yaml::letters(key), &name) <= 1) {
        Some(meant) => flaw(&entry, format!("there is no key {:?}; did you mean {meant}?", entry.name())),
        None => flaw(&entry, format!("this key is not known; the keys here are {}", known.join(", "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOKEN: &str = "0123456789012345";

    #[test]
    fn users_are_a_map_or_a_list() {
        for users in [format!("{{ana: {TOKEN}}}"), format!("[{{ana: '{TOKEN}'}}]")] {
            let text = format!("teams:\r\n  vision: {{gpus: '8', max_priority: 10, users: {users}}}\r\n  ops:\r\n");
            let roster = Roster::read(&text).unwrap();
            assert_eq!((roster.teams.quota("vision"), roster.teams.quota("ops")), (Some(Amount::whole(8)), None));
            assert_eq!((roster.teams.charged(None, Some("ana")), roster.tokens["ana"].as_str()), ("vision", TOKEN));
        }
        let roster = Roster::read("teams: {vision: {users: [ana, ben]}}").unwrap();
        assert!(roster.tokens.is_empty() && roster.teams.charged(Some("other"), Some("ben")) == "vision");
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_without_any_token() {
        for (text, words) in [
            ("", "line 1: the file must have the key `teams`"),
            ("teams:\n  a:\n    gpu: 8", "line 3: there is no key \"gpu\"; did you mean gpus?"),
            ("teams:\n  a:\n    max-priority: 8", "did you mean max_priority?"),
            ("teams:\n  a:\n    gpus: -1", "line 3: gpus must be a number"),
            ("teams:\n  a:\n    gpus:", "line 3: gpus must be a number"),
            ("teams:\n  a: 8", "line 2: a team is a name"),
            ("```yaml\nteams:\n  a:\n```", "line 1 is a Markdown fence"),
            ("teams:\n  a: {gpus: 1}\n  a: {gpus: 2}", "given twice"),
            ("teams:\n  a:\n    users:\n    ana: TOKEN", "line 4: this key is not known"),
            ("teams:\n  a:\n    users:\n      ana:TOKEN", "a space after the colon"),
            ("teams:\n  a:\n    users: {ana: short}", "16 or more"),
            ("teams:\n  a:\n    users: {ana: TOKEN, ben: TOKEN}", "ben has the same token as ana"),
            ("teams:\n  a:\n    users: {ana: TOKEN}\n  b:\n    users: [ben]", "line 5: this user has no token"),
            ("teams:\n  a:\n    users: {ana: 'TOKEN}", "line 3"),
        ] {
            let error = Roster::read(&text.replace("TOKEN", TOKEN)).err().unwrap().to_string();
            assert!(error.contains(words) && !error.contains(TOKEN), "{error}");
        }
    }
}
