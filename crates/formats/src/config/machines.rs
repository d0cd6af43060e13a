//! The common machines of AWS, GCP and Azure. `docs/reference/configs.md` gives the sources.

use rayfit_core::model::resource::GPU;

/// What a cloud's instance type has. An amount is `None` where the table does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Machine {
    pub cpus: Option<u64>,
    /// The number of GPUs or Neuron cores, which is 0 for a machine that is known to have none.
    pub devices: Option<u64>,
    /// The GPU's model, as Ray names it.
    pub model: Option<&'static str>,
    pub is_neuron: bool,
}

/// In place of a model, this marks a family with Neuron cores.
const NEURON: &str = "Neuron";

/// Each family's name with `*` for the size, its model, and the number of devices in each size.
const FAMILIES: &[(&str, &str, &str)] = &[
    ("g4dn.*", "T4", "xlarge=1 2xlarge=1 4xlarge=1 8xlarge=1 12xlarge=4 16xlarge=1 metal=8"),
    ("g5.*", "A10G", AWS_G),
    ("g5g.*", "T4G", "xlarge=1 2xlarge=1 4xlarge=1 8xlarge=1 16xlarge=2 metal=2"),
    ("g6.*", "L4", AWS_G),
    ("g6e.*", "L40S", AWS_G),
    ("gr6.*", "L4", "4xlarge=1 8xlarge=1"),
    ("p2.*", "K80", ""),
    ("p3.*", "V100", "2xlarge=1 8xlarge=4 16xlarge=8"),
    ("p3dn.*", "V100", "24xlarge=8"),
    ("p4d.*", "A100", "24xlarge=8"),
    ("p4de.*", "A100", "24xlarge=8"),
    ("p5.*", "H100", "4xlarge=1 48xlarge=8"),
    ("p5e.*", "H200", "48xlarge=8"),
    ("p5en.*", "H200", "48xlarge=8"),
    ("p6-b200.*", "B200", "48xlarge=8"),
    ("p6-b300.*", "B300", "48xlarge=8"),
    ("inf1.*", NEURON, ""),
    ("inf2.*", NEURON, "xlarge=2 8xlarge=2 24xlarge=12 48xlarge=24"),
    ("trn1.*", NEURON, "2xlarge=2 32xlarge=32"),
    ("trn1n.*", NEURON, "32xlarge=32"),
    ("trn2.*", NEURON, ""),
    ("g2-standard-*", "L4", "4=1 8=1 12=1 16=1 24=2 32=1 48=4 96=8"),
    ("a2-highgpu-*", "A100", GCP_A),
    ("a2-ultragpu-*", "A100", GCP_A),
    ("a2-megagpu-*", "A100", "16g=16"),
    ("a3-highgpu-*", "H100", GCP_A),
    ("a3-megagpu-*", "H100", "8g=8"),
    ("a3-ultragpu-*", "H200", "8g=8"),
    ("a4-highgpu-*", "B200", "8g=8"),
    ("Standard_NC*as_T4_v3", "T4", "4=1 8=1 16=1 64=4"),
    ("Standard_NC*s_v3", "V100", "6=1 12=2 24=4 24r=4"),
    ("Standard_NC*ads_A100_v4", "A100", "24=1 48=2 96=4"),
    ("Standard_NC*s_H100_v5", "H100", "40ad=1 80adi=2"),
    ("Standard_ND*rs_v2", "V100", "40=8"),
    ("Standard_ND*asr_v4", "A100", "96=8"),
    ("Standard_ND*amsr_A100_v4", "A100", "96=8"),
    ("Standard_ND*isr_H100_v5", "H100", "96=8"),
    ("Standard_ND*isr_H200_v5", "H200", "96=8"),
    ("Standard_NV*s_A10_v5", "A10", "36ad=1 36adm=1 72ad=2"),
];
const AWS_G: &str = "xlarge=1 2xlarge=1 4xlarge=1 8xlarge=1 12xlarge=4 16xlarge=1 24xlarge=4 48xlarge=8";
const GCP_A: &str = "1g=1 2g=2 4g=4 8g=8";

impl Machine {
    /// Looks up an instance type, such as `g5.2xlarge`, `n2-standard-8` or `Standard_NC4as_T4_v3`.
    pub fn named(name: &str) -> Self {
        let cpus = aws_cpus(name).or_else(|| gcp_cpus(name)).or_else(|| azure_cpus(name));
        let in_family = |&(pattern, model, sizes): &(&str, &'static str, &str)| {
            let (start, end) = pattern.split_once('*')?;
            let size = name.strip_prefix(start)?.strip_suffix(end)?;
            let devices = sizes.split(' ').find_map(|pair| pair.strip_prefix(size)?.strip_prefix('=')?.parse().ok());
            let is_neuron = model == NEURON;
            Some(Self { cpus, devices, model: (!is_neuron).then_some(model), is_neuron })
        };
        FAMILIES.iter().find_map(in_family).unwrap_or(Self {
            cpus,
            devices: lacks_gpus(name).then_some(0),
            ..Self::default()
        })
    }

    /// Returns the resource that Ray counts the machine's devices as.
    pub fn device(&self) -> &'static str {
        if self.is_neuron { "neuron_cores" } else { GPU }
    }
}

/// Returns true for the clouds' general, compute, memory and storage families. GCP's N1 is left out, because GPUs can
/// be attached to it.
fn lacks_gpus(name: &str) -> bool {
    let is_aws = name.contains('.')
        && matches!(name.as_bytes(), [b't' | b'm' | b'c' | b'r' | b'x' | b'z' | b'i' | b'd', b'0'..=b'9', ..]);
    let is_gcp = gcp_cpus(name).is_some()
        && name.starts_with(['e', 'n', 'c', 't', 'm'])
        && !name.starts_with("n1")
        && !name.starts_with("ct");
    let is_azure = name.strip_prefix("Standard_").is_some_and(|size| size.starts_with(['B', 'D', 'E', 'F']));
    is_aws || is_gcp || is_azure
}

/// An `xlarge` has 4 vCPUs, and the other sizes are multiples of it, but for a few old or special families.
fn aws_cpus(name: &str) -> Option<u64> {
    let (family, size) = name.split_once('.')?;
    match size {
        _ if family.starts_with("hpc") || ["m2", "c1", "c4", "d2"].contains(&family) => None,
        "large" => Some(2),
        "xlarge" => Some(4),
        "nano" | "micro" | "small" | "medium" if ["t3", "t3a", "t4g"].contains(&family) => Some(2),
        _ => Some(4 * u64::from(size.strip_suffix("xlarge")?.parse::<u16>().ok()?)),
    }
}

/// The number in a name such as `n2-standard-8` counts vCPUs.
fn gcp_cpus(name: &str) -> Option<u64> {
    let [_, "standard" | "highmem" | "highcpu" | "custom", cpus, ..] = name.split('-').collect::<Vec<_>>()[..] else {
        return None;
    };
    cpus.parse::<u16>().ok().map(u64::from)
}

/// From the third version of a series on, the number in a name such as `Standard_D8s_v3` counts vCPUs. After a hyphen
/// comes a smaller number for a constrained size.
fn azure_cpus(name: &str) -> Option<u64> {
    let (size, version) = name.strip_prefix("Standard_")?.rsplit_once("_v")?;
    let cpus = size.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty())?;
    cpus.parse::<u16>()
        .ok()
        .map(u64::from)
        .filter(|_| version.parse::<u8>().is_ok_and(|version| version >= 3) && !size.contains('-'))
}

/// Returns the number of hosts in a TPU slice such as `v4-16`, and the chips in each.
pub fn tpu_slice(name: &str) -> Option<(u64, u64)> {
    let (generation, size) = name.split_once('-')?;
    let size = u64::from(size.parse::<u16>().ok()?);
    // The size counts cores, of which a chip has two, except in the generations whose chips have one.
    match generation {
        "v5litepod" | "v6e" if size <= 8 => Some((1, size)),
        "v5litepod" | "v6e" => Some((size / 4, 4)),
        "v2" | "v3" | "v4" | "v5p" => Some((size.div_ceil(8).max(1), 4)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_gives_the_cpus_the_devices_and_their_model() {
        for (name, cpus, devices, model) in [
            ("g5.12xlarge", Some(48), Some(4), Some("A10G")),
            ("g5.16xlarge", Some(64), Some(1), Some("A10G")),
            ("m5.large", Some(2), Some(0), None),
            ("c4.8xlarge", None, Some(0), None),
            ("inf2.24xlarge", Some(96), Some(12), None),
            ("dl1.24xlarge", Some(96), None, None),
            ("g2-standard-24", Some(24), Some(2), Some("L4")),
            ("a3-ultragpu-8g", None, Some(8), Some("H200")),
            ("n1-standard-8", Some(8), None, None),
            ("n2-highmem-16", Some(16), Some(0), None),
            ("Standard_NC64as_T4_v3", Some(64), Some(4), Some("T4")),
            ("Standard_NC80adis_H100_v5", Some(80), Some(2), Some("H100")),
            ("Standard_DS3_v2", None, Some(0), None),
            ("8CPU-32GB", None, None, None),
        ] {
            let machine = Machine::named(name);
            assert_eq!((machine.cpus, machine.devices, machine.model), (cpus, devices, model), "{name}");
        }
    }

    #[test]
    fn a_tpu_slice_has_hosts_of_four_or_eight_chips() {
        let slices = ["v4-8", "v4-32", "v5litepod-8", "v6e-16", "v9-8"].map(tpu_slice);
        assert_eq!(slices, [Some((1, 4)), Some((4, 4)), Some((1, 8)), Some((4, 4)), None]);
    }
}
