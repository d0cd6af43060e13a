//! The thread that reads the cluster and carries out removals.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rayfit_cluster::Depth;
use rayfit_core::model::{Id, Snapshot};
use rayfit_core::reclaim::Case;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::state::View;
use crate::args::{Live, Top};
use crate::commands::live;
use crate::commands::stop::Stop;
use crate::failure::Failure;
use crate::reclaim::{Choice, Session};
use crate::report::Report;
use crate::report::reclaim::{Action, Reclaim};
use crate::report::usage::Usage;

pub enum Order {
    Plan(Id),
    /// Carry out the plan that was last sent, if it is for this group.
    Remove(Id),
}

pub enum News {
    View(Box<View>),
    Lost(String),
    Plan(Box<Reclaim>),
    /// What came of an order.
    Said(String),
}

pub struct Feed {
    orders: UnboundedSender<Order>,
    news: mpsc::Receiver<News>,
    /// Held during a removal, which must not be cut short.
    removing: Arc<Mutex<()>>,
}

struct Reader {
    live: Live,
    news: mpsc::Sender<News>,
    stop: Stop,
    session: Option<Session>,
    /// It goes with the session that it was made in.
    planned: Option<(Snapshot, Case)>,
}

impl Feed {
    pub fn start(args: &Top, stop: &Stop) -> Result<(Self, View), Failure> {
        let runtime = live::runtime()?;
        let ((orders, mut ordered), (sender, news)) = (unbounded_channel(), mpsc::channel());
        let mut reader =
            Reader { live: args.live.clone(), news: sender.clone(), stop: stop.clone(), session: None, planned: None };
        let view = match runtime.block_on(stop.cuts_off(reader.view())) {
            Ok(view) => view,
            Err(failure) => {
                // A name look-up that outlived its deadline must not hold up the exit.
                runtime.shutdown_background();
                return Err(failure);
            }
        };
        // The first view may have been overdue.
        news.try_iter().for_each(drop);
        let (removing, interval) = (Arc::new(Mutex::new(())), args.interval);
        let lock = removing.clone();
        std::thread::spawn(move || {
            loop {
                let order = runtime.block_on(next(&mut ordered, interval));
                let _held = matches!(order, Some(Order::Remove(_))).then(|| lock.lock());
                if sender.send(runtime.block_on(reader.serve(order))).is_err() {
                    break;
                }
            }
        });
        Ok((Self { orders, news, removing }, view))
    }

    pub fn ask(&self, order: Order) {
        // The thread ends only after this side has.
        let _ = self.orders.send(order);
    }

    pub fn news(&self) -> impl Iterator<Item = News> {
        self.news.try_iter()
    }

    pub fn finish(self) {
        drop(self.removing.lock());
    }
}

async fn next(orders: &mut UnboundedReceiver<Order>, interval: Duration) -> Option<Order> {
    tokio::time::timeout(interval, orders.recv()).await.ok().flatten()
}

impl Reader {
    async fn serve(&mut self, order: Option<Order>) -> News {
        match order {
            None => self
                .view()
                .await
                .map_or_else(|failure| News::Lost(failure.to_string()), |view| News::View(Box::new(view))),
            Some(Order::Plan(id)) => self.plan(&id).await.unwrap_or_else(|failure| News::Said(failure.to_string())),
            Some(Order::Remove(id)) => News::Said(self.remove(&id).await),
        }
    }

    /// A failure drops the session.
    async fn view(&mut self) -> Result<View, Failure> {
        let planned = self.planned.take();
        let look = async {
            let mut session = Session::resume(&mut self.session, &self.live).await?;
            session.look(Depth::Causes).await.map(|snapshot| (session, snapshot))
        };
        let (mut session, snapshot) = live::or_overdue(look, |why| drop(self.news.send(News::Lost(why)))).await?;
        let usage = Usage::new(&snapshot, session.cluster.measure(&snapshot).await);
        (self.session, self.planned) = (Some(session), planned);
        Ok(View { report: Report::new(&snapshot, &self.live.flags()), usage })
    }

    async fn plan(&mut self, id: &str) -> Result<News, Failure> {
        let Some(session) = &mut self.session else {
            return Ok(News::Said("The cluster cannot be reached.".to_owned()));
        };
        let plan = session.plan(&Choice::only(id)).await?;
        let report = Reclaim::new(&plan, &self.live.flags());
        let case = plan.removals().next().map(|item| item.case.clone());
        self.planned = case.map(|case| (plan.snapshot, case));
        Ok(News::Plan(Box::new(report)))
    }

    async fn remove(&mut self, id: &str) -> String {
        let (Some(session), Some((snapshot, case))) =
            (&mut self.session, self.planned.take().filter(|(_, case)| case.id == id))
        else {
            return "That plan no longer stands, so nothing was removed.".to_owned();
        };
        session.let_reports_catch_up().await;
        Action::new(&snapshot, &case, &session.remove(&case, &Choice::only(&case.id), &self.stop).await).summary
    }
}
