use crate::failure::Failure;

#[derive(clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct Kube {
    /// Also read this RayCluster, its pods, their events and logs
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_parser = resource, group = "resource")]
    pub cluster: Option<String>,
    /// The same for this RayService's cluster
    #[arg(long, value_name = "[NAMESPACE/]NAME", value_parser = resource, group = "resource")]
    pub service: Option<String>,
    /// Its namespace
    #[arg(short, long, value_parser = name, requires = "resource")]
    pub namespace: Option<String>,
    /// The kubeconfig context
    #[arg(long, requires = "resource")]
    pub context: Option<String>,
}

impl Kube {
    pub fn resource(&self) -> Option<&str> {
        self.cluster.as_deref().or(self.service.as_deref())
    }
}

pub fn resource(text: &str) -> Result<String, &'static str> {
    text.splitn(2, '/').try_for_each(|part| name(part).map(drop)).map(|()| text.to_owned())
}

/// The namespace and the name.
pub fn split<'a>(resource: &'a str, flag: Option<&'a str>) -> Result<(Option<&'a str>, &'a str), Failure> {
    match (resource.split_once('/'), flag) {
        (Some((own, _)), Some(other)) if own != other => {
            Err(Failure::Usage(format!("{resource} and --namespace name different namespaces")))
        }
        (Some((namespace, name)), _) => Ok((Some(namespace), name)),
        (None, _) => Ok((flag, resource)),
    }
}

pub fn name(text: &str) -> Result<String, &'static str> {
    let is_name = text.starts_with(char::is_alphanumeric)
        && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte));
    is_name.then(|| text.to_owned()).ok_or("a name in Kubernetes has lower-case letters, digits and hyphens")
}
