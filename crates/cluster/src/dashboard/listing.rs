//! One table of the state API, which has no paging and cuts long tables short.

use std::collections::BTreeMap;

use rayfit_core::model::{Gap, Table};
use rayfit_formats::redact;
use rayfit_formats::state::rows;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::client::{Client, Envelope};
use crate::Error;

/// The most that the state API returns, and that it takes from the GCS.
pub const MAX_ROWS: u64 = 10_000;

/// One table of the dashboard's state API.
pub struct Listing<Row> {
    table: Table,
    path: &'static str,
    /// Those that matter, in the order of a life, so that a row which moves on between two reads is not missed.
    states: &'static [&'static str],
    id: fn(&Row) -> &str,
}

pub const NODES: Listing<rows::Node> =
    Listing { table: Table::Nodes, path: "api/v0/nodes", states: &["ALIVE"], id: |row| &row.node_id };
pub const GROUPS: Listing<rows::Group> = Listing {
    table: Table::Groups,
    path: "api/v0/placement_groups",
    states: &["PENDING", "RESCHEDULING", "PREPARED", "CREATED"],
    id: |row| &row.placement_group_id,
};
pub const ACTORS: Listing<rows::Actor> = Listing {
    table: Table::Actors,
    path: "api/v0/actors",
    states: &["DEPENDENCIES_UNREADY", "PENDING_CREATION", "RESTARTING", "ALIVE"],
    id: |row| &row.actor_id,
};
pub const TASKS: Listing<rows::Task> = Listing {
    table: Table::Tasks,
    path: "api/v0/tasks",
    states: &["PENDING_NODE_ASSIGNMENT", "SUBMITTED_TO_WORKER", "RUNNING"],
    id: |row| &row.task_id,
};

#[derive(Deserialize)]
struct Reply<Row> {
    result: Page<Row>,
}

#[derive(Deserialize)]
struct Page<Row> {
    result: Vec<Row>,
    total: u64,
    num_after_truncation: u64,
    num_filtered: u64,
    warnings: Option<Vec<String>>,
}

/// A comparison of one column of a table with a value.
#[derive(Clone, Copy)]
pub struct Filter<'a> {
    pub key: &'a str,
    pub test: &'a str,
    pub value: &'a str,
}

impl<Row> Page<Row> {
    /// Returns how many rows were cut, at their source or after filtering, and how many the GCS no longer has.
    fn cut_and_dropped(&self, table: Table) -> (u64, u64) {
        let at_source = self.total.saturating_sub(self.num_after_truncation);
        let after_filtering = self.num_filtered.saturating_sub(self.result.len() as u64);
        // The total of tasks counts every record that was ever dropped.
        match table == Table::Tasks && self.num_after_truncation < MAX_ROWS {
            true => (after_filtering, at_source),
            false => (after_filtering.saturating_add(at_source), 0),
        }
    }
}

impl<Row: DeserializeOwned> Listing<Row> {
    /// Reads the rows in any state but the `unwanted`. If there are too many, asks again for each state that matters.
    pub async fn read(&self, client: &Client, unwanted: &[&str]) -> Result<(Vec<Row>, Option<Gap>), Error> {
        let page = self.page(client, "!=", unwanted).await?;
        let (cut, count) = page.cut_and_dropped(self.table);
        if cut == 0 {
            return Ok((page.result, (count > 0).then_some(Gap::DroppedTasks { count })));
        }
        let (mut rows, mut cut, mut count) = (BTreeMap::new(), 0, 0);
        for state in self.states {
            let page = match self.page(client, "=", &[state]).await {
                // Old Ray refuses a state that it does not have.
                Err(Error::Failed { .. }) if *state == "PREPARED" => continue,
                page => page?,
            };
            let lost = page.cut_and_dropped(self.table);
            (cut, count) = (cut.max(lost.0), count.max(lost.1));
            rows.extend(page.result.into_iter().map(|row| ((self.id)(&row).to_owned(), row)));
        }
        let read = rows.len() as u64;
        let gap = (cut > 0).then_some(Gap::RowCap { table: self.table, read, total: read.saturating_add(cut) });
        Ok((rows.into_values().collect(), gap.or((count > 0).then_some(Gap::DroppedTasks { count }))))
    }

    /// Reads every row that there has been, if Ray can give them all.
    pub async fn read_whole(&self, client: &Client) -> Option<Vec<Row>> {
        let page = self.page(client, "=", &[]).await.ok()?;
        (page.cut_and_dropped(self.table) == (0, 0)).then_some(page.result)
    }

    /// Reads at most `limit` of the rows that pass the filters.
    pub async fn read_some(&self, client: &Client, filters: &[Filter<'_>], limit: u64) -> Result<Vec<Row>, Error> {
        Ok(self.filtered(client, filters, limit).await?.result)
    }

    /// Reads the row with this id, which the table has under `key`.
    pub async fn find(&self, client: &Client, key: &str, id: &str) -> Result<Option<Row>, Error> {
        let page = self.filtered(client, &[Filter { key, test: "=", value: id }], MAX_ROWS).await?;
        Ok(page.result.into_iter().find(|row| (self.id)(row) == id))
    }

    async fn page(&self, client: &Client, test: &str, states: &[&str]) -> Result<Page<Row>, Error> {
        let filters: Vec<Filter> = states.iter().map(|&value| Filter { key: "state", test, value }).collect();
        self.filtered(client, &filters, MAX_ROWS).await
    }

    async fn filtered(&self, client: &Client, filters: &[Filter<'_>], limit: u64) -> Result<Page<Row>, Error> {
        // Unless told, the dashboard gives up on the GCS within 30 s.
        let (limit, timeout) = (limit.to_string(), client.deadline.as_secs().clamp(30, 86_400).to_string());
        let filters = filters
            .iter()
            .flat_map(|it| [("filter_keys", it.key), ("filter_predicates", it.test), ("filter_values", it.value)]);
        let query: Vec<_> =
            [("detail", "1"), ("limit", &limit), ("timeout", &timeout)].into_iter().chain(filters).collect();
        let page = client.get::<Envelope<Reply<Row>>>(self.path, &query).await?.data.result;
        // A failure of the GCS comes as an empty table with a warning.
        match page.warnings.iter().flatten().next().filter(|_| page.total == 0) {
            Some(reason) => Err(Error::Failed {
                address: client.address.clone(),
                call: format!("GET /{}", self.path),
                reason: redact::command_line(reason),
            }),
            None => Ok(page),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::time::Duration;

    use serde_json::{Value, json};

    use futures_util::FutureExt;

    use super::*;

    /// A dashboard that answers by the request's first line.
    fn dashboard(page: fn(&str) -> Value) -> Client {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = crate::address::plain_url(&listener.local_addr().unwrap().to_string()).unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                let body = json!({"data": {"result": page(&head[0])}});
                write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}").unwrap();
            }
        });
        let deadlines = crate::Deadlines { connect: Duration::from_secs(60), call: Duration::from_secs(60) };
        Client::new(&url, &crate::access::Access::direct(deadlines)).now_or_never().unwrap().unwrap()
    }

    fn page(rows: &[Value], total: u64, from_source: u64) -> Value {
        json!({"result": rows, "total": total, "num_after_truncation": from_source, "num_filtered": rows.len(), "warnings": null})
    }

    #[tokio::test]
    async fn dropped_task_records_are_not_a_row_cap() {
        let client = dashboard(|_| page(&[json!({"task_id": "a", "state": "PENDING_ARGS_AVAIL"})], 501, 1));
        let (rows, gap) = TASKS.read(&client, &["FINISHED"]).await.unwrap();
        assert_eq!((rows.len(), gap), (1, Some(Gap::DroppedTasks { count: 500 })));
        assert!(TASKS.read_whole(&client).await.is_none());

        let client = dashboard(|_| page(&[json!({"task_id": "a"})], MAX_ROWS + 7, MAX_ROWS));
        let gap = TASKS.read(&client, &[]).await.unwrap().1;
        assert_eq!(gap, Some(Gap::RowCap { table: Table::Tasks, read: 1, total: 8 }));
    }

    #[tokio::test]
    async fn an_actor_that_starts_between_two_reads_counts_once() {
        let client = dashboard(|request| {
            match ["PENDING_CREATION", "ALIVE"].into_iter().find(|state| request.contains(state)) {
                Some(state) => page(&[json!({"actor_id": "a", "state": state})], 20_000, 20_000),
                None => page(&[], 20_000, if request.contains("filter_values") { 20_000 } else { MAX_ROWS }),
            }
        });
        let (rows, gap) = ACTORS.read(&client, &[]).await.unwrap();
        let rows: Vec<rayfit_formats::state::tables::ActorRow> = rows.into_iter().map(Into::into).collect();
        assert!(matches!(&rows[..], [row] if row.progress == rayfit_formats::state::tables::Progress::Running));
        assert_eq!(gap, None);
    }

    #[tokio::test]
    async fn a_failure_in_the_body_is_not_an_empty_table() {
        let client = dashboard(
            |_| json!({"result": [], "total": 0, "num_after_truncation": 0, "num_filtered": 0, "warnings": ["no luck"]}),
        );
        assert!(TASKS.read(&client, &[]).await.err().unwrap().to_string().contains("no luck"));
    }
}
