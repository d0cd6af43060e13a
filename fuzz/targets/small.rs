//! The small parsers, each on every input.
#![no_main]

use rayfit_core::check;
use rayfit_core::model::{Amount, ClusterSpec, EngineSettings, Request, Resources};
use rayfit_formats::app::{self, History};
use rayfit_formats::config::{self, File, Files};
use rayfit_formats::job_submit::JobSubmit;
use rayfit_formats::{entrypoint, group_names, model_config, prices, redact, state, time};

thread_local! {
    static SPEC: ClusterSpec = {
        let file = File::read("cluster", &include_bytes!("../../deploy/raycluster.yaml")[..]).expect("a file");
        config::read(&mut Files(vec![file])).expect("a manifest").clusters.remove(0).spec
    };
}

rayfit_fuzz::target!(run);

fn run(bytes: &[u8]) -> Option<()> {
    if let Ok(mut history) = History::read(bytes) {
        if let Some((name, revisions)) = history.applications.clone().pop_first() {
            history.before(&name, &revisions.first()?.config);
            history.record(&name, Default::default());
        }
        History::read(&history.bytes()).expect("what rayfit saves, it opens");
    }
    if let Ok(objects) = config::read_objects(bytes) {
        SPEC.with(|spec| fit(spec, &objects.works));
    }
    let file = File::read("file", bytes).ok()?;
    let _ = (prices::read(&file.text), config::typed_bundles(&file.text));
    let _ = app::document(&file).map(|document| app::applications_in(&document));
    let stored_bytes = model_config::total_size(&file.text);
    if let Ok(model) = model_config::read(&file.text, stored_bytes) {
        let request =
            Request::single(Resources::from_iter([("GPU", Amount::ONE), ("accelerator_type:T4", Amount::ONE)]).into());
        let settings = EngineSettings { tensor_parallel: 2, ..EngineSettings::vllm("model") };
        SPEC.with(|spec| check::check_memory(spec, &request, &model, &settings));
    }
    for region in [None, Some("us-east-1")] {
        let _ = prices::read_table(&file.text, prices::Choice { region, is_spot: region.is_some(), is_arm: false });
    }
    let _ = time::moment(&file.text, &jiff::Timestamp::UNIX_EPOCH.to_zoned(jiff::tz::TimeZone::UTC));
    JobSubmit::find(&file.text.split(' ').collect::<Vec<_>>());
    entrypoint::without_arguments(&file.text);
    state::errors::read(&file.text, &str::to_owned);
    redact::command_line(&file.text);
    group_names::split(file.text.split(' ').map(|name| (name, 1.0)));
    Some(())
}

fn fit(spec: &ClusterSpec, works: &[config::Work]) {
    rayfit_fuzz::fit(spec, &works.iter().map(|work| work.workload.clone()).collect::<Vec<_>>());
    for (workload, coded) in works.iter().filter_map(|work| Some((&work.workload, work.origin.coded.as_ref()?))) {
        coded.completed(&workload.request, &coded.as_written(&workload.request));
        check::bundle_overflow(&workload.request, &coded.processes, 1_000);
        let at_once = check::at_once(spec, workload, &[], 1_000);
        check::training_at_once(spec, workload, at_once.unwrap_or(1), &coded.starts, &[], 1_000);
    }
}
