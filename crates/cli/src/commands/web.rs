//! `rayfit web`.

use std::io::{self, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::{env, slice};

use rayfit_engine::connection::Endpoint;
use rayfit_engine::preflight;
use rayfit_engine::queue::Queue;
use rayfit_formats::limits;
use rayfit_report::health;
use rayfit_server::{Access, AccessError, Guard, PasteError, Site, Views, feed};
use tokio_util::sync::CancellationToken;

use super::{Outcome, files, live};
use crate::args::web::{Page, Web};
use crate::failure::Failure;
use crate::terminal;

pub fn run(args: &Web) -> Outcome {
    if args.answer_paste {
        return answer_paste();
    }
    serve(&args.page, None, |_, _| match &args.snapshot {
        Some(path) => Ok((feed::saved(files::read(slice::from_ref(path))?.into_snapshot()?), None)),
        None => {
            Ok((feed::follow(live(&args.page, args.page.live.endpoint()?), None).map_err(Failure::Runtime)??, None))
        }
    })
}

/// Serves the page until a signal comes. `start` starts what feeds it, once the address is known to be usable.
pub fn serve(
    args: &Page,
    history: Option<PathBuf>,
    start: impl FnOnce(&Guard, &CancellationToken) -> Result<(Views, Option<Arc<Queue>>), Failure>,
) -> Outcome {
    let unusable = |reason: String| Failure::Usage(format!("cannot listen on {}: {reason}", args.listen));
    let found = args.listen.to_socket_addrs().map_err(|error| unusable(format!("{error}; give HOST:PORT")))?;
    let address = found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| unusable("it has no address".to_owned()))?;
    let guard = guard(args, address.ip())?;
    let stop = live::stop_on_signals()?;
    let listener = TcpListener::bind(address).map_err(|error| unusable(error.to_string()))?;
    let (views, queue) = start(&guard, &stop)?;
    let site = Site { views, history, queue, paste_command };
    terminal::inform(&format!("Serving http://{}/", listener.local_addr().map_err(Failure::Runtime)?));
    rayfit_server::serve(listener, site, guard, &stop).map_err(Failure::Runtime)?;
    Ok(ExitCode::SUCCESS)
}

fn guard(args: &Page, address: IpAddr) -> Result<Guard, Failure> {
    let token = match &args.token_file {
        Some(path) => Some(limits::TOKEN.read_text(path).map_err(|source| preflight::unreadable(path, source))?),
        None => env::var("RAYFIT_WEB_TOKEN").ok(),
    };
    let hosts = args.allow_host.iter().chain([&args.listen]).cloned().collect();
    Guard::new(Access { token, is_public: args.public, hosts }, address).map_err(|error| {
        Failure::Usage(match error {
            AccessError::EmptyToken => "the page's token is empty".to_owned(),
            AccessError::NeedsToken => format!(
                "{} is beyond loopback, and the page shows job names and entrypoints; set RAYFIT_WEB_TOKEN, or give \
                 --token-file or --public",
                args.listen
            ),
        })
    })
}

/// Says how the flags want a cluster to be followed.
pub fn live(args: &Page, endpoint: Endpoint) -> feed::Live {
    feed::Live {
        endpoint,
        interval: args.interval,
        flags: args.live.flags(),
        on_health: |health| terminal::inform(&health::change(health, "The page says so")),
    }
}

fn paste_command() -> io::Result<Command> {
    let mut command = Command::new(env::current_exe()?);
    command.args(["web", "--answer-paste"]);
    Ok(command)
}

fn answer_paste() -> Outcome {
    let html = rayfit_server::answer_paste(io::stdin().lock()).map_err(|error| match error {
        PasteError::Input(error) => Failure::Input(error),
        PasteError::Config(error) => Failure::Config(error),
        PasteError::Io(error) => Failure::Runtime(error),
    })?;
    let mut output = io::stdout().lock();
    output.write_all(html.as_bytes()).and_then(|()| output.flush()).map_err(Failure::Runtime)?;
    Ok(ExitCode::SUCCESS)
}
