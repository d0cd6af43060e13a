//! Messages that show trouble and give no figures.

use rayfit_core::model::Sign;

use crate::text::Facts;
use crate::text::passage::Passage;

pub fn read(passage: &Passage, facts: &mut Facts) {
    let signs = [
        (Sign::AffinityFailed, regex!(r"NodeAffinitySchedulingStrategydoesn'?texistanymore")),
        (Sign::NoTrialResources, regex!(r"Notrialresourcesareavailable")),
        (Sign::JobNotStarted, regex!(r"Jobsupervisoractor(?:failedtostart|couldnotbescheduled)")),
        (Sign::DataStarved, regex!(r"arenoteng?oughtorunanytaskfrom([!-~]{1,200}?)\.Thejob|torunanytaskfrom")),
        (Sign::NoDeviceAtDriver, regex!(r"Raydoesnotallocateany[A-Z]+sonthedrivernode")),
        (Sign::TooFewGpus, regex!(r"requiredGPUsexceedsthetotalnumberofavailable")),
        (Sign::Infeasible, regex!(r"taskswithinfeasibleresourcerequests")),
        (Sign::Pending, regex!(r"actorortaskwithID")),
        (
            Sign::TrainingNotStarted,
            regex!(
                r"Traininghasnotstarted|Notrialisrunning|Placementgroupcreationtimedout|workergroupstartuptimedout|resourcestolaunchtrainingworkers"
            ),
        ),
    ];
    for (sign, pattern) in signs {
        // Once training runs, its earlier delays are history.
        for (found, at) in passage
            .all(pattern)
            .filter(|_| sign != Sign::TrainingNotStarted || !facts.training_runs)
            .collect::<Vec<_>>()
        {
            facts.symptom(sign, found.get(1).map(|subject| subject.as_str().to_owned()), at);
        }
    }
}
