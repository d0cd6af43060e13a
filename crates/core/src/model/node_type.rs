//! The kinds of node that a cluster has or can add, whether a file, an autoscaler or a running node describes them.

use std::collections::{BTreeMap, BTreeSet};

use super::resource::{self, ACCELERATOR_PREFIX, GPU, HEAD_PIN, NODE_PREFIX, OBJECT_STORE};
use super::{Amount, Constraint, Labels, Millis, NODE_ID_LABEL, Node, ResourceUsage, Resources, Unlisted};

/// The label in which Ray puts the accelerator model that it detects.
pub const ACCELERATOR_LABEL: &str = "ray.io/accelerator-type";
/// The label in which Ray puts the name of a node's type.
pub const GROUP_LABEL: &str = "ray.io/node-group";
/// KubeRay's name for the head's group.
pub const HEAD_GROUP: &str = "headgroup";

/// The nodes that a cluster has or can add, with nothing running on them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterSpec {
    pub node_types: Vec<NodeType>,
    pub autoscales: bool,
    /// The limit on all workers together. `None` for no limit.
    pub max_workers: Option<u64>,
    /// An autoscaler may have types besides `node_types`.
    pub has_unlisted_types: bool,
}

/// A kind of node, and how many of it there can be. All counts are in nodes, not in replicas.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeType {
    pub name: String,
    pub is_head: bool,
    /// An amount is `None` where Ray will measure it when the node starts.
    pub amounts: BTreeMap<String, Option<Amount>>,
    pub labels: Labels,
    /// Its nodes get more labels from somewhere that the source does not show.
    pub has_unlisted_labels: bool,
    pub accelerator: Accelerator,
    /// The kind of TPU slice that each replica is, such as `v6e-16`, going by its node selector.
    pub tpu_pod_type: Option<String>,
    pub visibility: Visibility,
    /// The resources that the autoscaler expects of such a node; `None` if it knows them all.
    pub advertised: Option<BTreeSet<String>>,
    /// The labels that the autoscaler expects of such a node; `None` if they do not stop it from adding one.
    pub advertised_labels: Option<Labels>,
    pub min: u64,
    pub at_start: u64,
    /// `None` for no limit.
    pub max: Option<u64>,
    /// The number of nodes in one replica, where the source says. Read it through [`Self::replica_size`].
    pub hosts: u64,
    /// Among types of one size, the autoscaler adds the one with the highest priority first.
    pub priority: i64,
    /// How many of its nodes may be on their way for each one that runs. `None` for no limit.
    pub upscaling_speed: Option<Amount>,
    /// The autoscaler removes a node that has been idle for this long.
    pub idle_timeout: Millis,
}

/// How much of a node the source shows, which decides what it means that a resource or a label is not listed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Visibility {
    /// A file lists everything except what Ray adds when the node starts.
    #[default]
    Declared,
    /// The node has its own start command, so it may have anything.
    Hidden,
    /// An autoscaler or an earlier node shows all that a new node will have. Nothing can be pinned to a new node.
    Published,
    /// The node runs, and Ray lists all that it has.
    Running,
}

/// The model that Ray will find at start, and add as `accelerator_type:MODEL`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Accelerator {
    #[default]
    None,
    Unknown,
    /// Probably one of these, going by a node selector or a label.
    Hinted(Vec<String>),
    /// Probably one of these, going by the node's own resources. Ray adds what it detects beside those.
    Declared(Vec<String>),
}

/// A fact about a node type, with how well the source supports it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty<T> {
    Known(T),
    /// The source suggests it, as an instance type suggests an accelerator model.
    Hinted(T),
    Unknown,
}

impl<T> Certainty<T> {
    fn map<U>(self, change: impl FnOnce(T) -> U) -> Certainty<U> {
        match self {
            Self::Known(value) => Certainty::Known(change(value)),
            Self::Hinted(value) => Certainty::Hinted(change(value)),
            Self::Unknown => Certainty::Unknown,
        }
    }
}

impl NodeType {
    /// Describes a type that has exactly these resources, unknown labels and no limits.
    pub fn published(name: &str, resources: &Resources) -> Self {
        Self {
            name: name.to_owned(),
            amounts: resources.iter().map(|(name, amount)| (name.to_owned(), Some(amount))).collect(),
            has_unlisted_labels: true,
            visibility: Visibility::Published,
            ..Self::default()
        }
    }

    /// Describes further nodes like a running one, without the id and the pins that are that node's alone.
    pub fn like(node: &Node) -> Self {
        let size = |usage: &ResourceUsage| usage.total.is_bounded().then_some(usage.total.at_most);
        let listed = node.inventory.resources.iter().filter(|(name, _)| !name.starts_with(NODE_PREFIX));
        let mut labels = node.labels.clone().unwrap_or_default();
        labels.remove(NODE_ID_LABEL);
        let (visibility, accelerator) = match node.inventory.unlisted {
            Unlisted::Absent | Unlisted::HidesPins => (Visibility::Published, Accelerator::None),
            Unlisted::HidesMarkers => (Visibility::Declared, Accelerator::Unknown),
            Unlisted::Unknown => (Visibility::Hidden, Accelerator::Unknown),
        };
        Self {
            name: node.node_type.clone().or(node.address.clone()).unwrap_or_default(),
            amounts: listed.map(|(name, usage)| (name.clone(), size(usage))).collect(),
            labels,
            has_unlisted_labels: node.labels.is_none(),
            accelerator,
            visibility,
            ..Self::default()
        }
    }

    /// Fills in what this type leaves open from `seen`, which describes a node of the type.
    ///
    /// What the type states is kept, because it may have been edited since that node started.
    pub fn filled_in_from(&self, seen: Self) -> Self {
        let mut amounts = seen.amounts;
        amounts.retain(|name, _| !matches!(self.amount(name), Certainty::Known(_)));
        amounts.extend(self.amounts.clone().into_iter().filter(|(_, amount)| amount.is_some()));
        let mut labels = seen.labels;
        labels.extend(self.labels.clone());
        Self {
            amounts,
            labels,
            has_unlisted_labels: seen.has_unlisted_labels,
            visibility: seen.visibility,
            accelerator: seen.accelerator,
            ..self.clone()
        }
    }

    /// Adds the accelerator that the node selector, the instance type or a label hints at, as if it were stated.
    pub fn with_hints(&self) -> Self {
        let mut hinted = self.clone();
        let (Accelerator::Hinted(models) | Accelerator::Declared(models)) = &self.accelerator else { return hinted };
        let [model] = &models[..] else { return hinted };
        if let Some(gpus @ None) = hinted.amounts.get_mut(GPU) {
            *gpus = Some(Amount::ONE);
        }
        let marker = format!("{ACCELERATOR_PREFIX}{model}");
        if hinted.may_have(GPU) && matches!(self.accelerator, Accelerator::Hinted(_)) {
            hinted.amounts.insert(marker.clone(), Some(Amount::ONE));
        }
        if hinted.known_resources().has(&marker) {
            hinted.labels.entry(ACCELERATOR_LABEL.to_owned()).or_insert_with(|| model.clone());
        }
        hinted
    }

    /// Returns how many nodes are added and removed together.
    pub fn replica_size(&self) -> u64 {
        self.hosts.max(1)
    }

    /// Returns `count`, or the type's maximum if that is lower.
    pub fn cap(&self, count: u64) -> u64 {
        self.max.map_or(count, |max| max.min(count))
    }

    /// Returns the maximum as a number for saturating sums and for the JSON reports, where no limit is the largest one.
    pub fn max_or_unlimited(&self) -> u64 {
        self.cap(u64::MAX)
    }

    /// Lowers the maximum to what a limit on all workers allows: the `current` nodes and `spare` more.
    pub fn limit_to_spare(&mut self, current: u64, spare: Option<u64>) {
        if let Some(spare) = spare {
            self.max = Some(self.cap(current.saturating_add(spare)));
        }
    }

    /// Returns how much of a resource one node has.
    pub fn amount(&self, name: &str) -> Certainty<Amount> {
        if let Some(amount) = self.amounts.get(name) {
            return amount.map_or(Certainty::Unknown, Certainty::Known);
        }
        match self.visibility {
            _ if resource::is_implicit(name) => Certainty::Known(Amount::ONE),
            _ if name == HEAD_PIN => Certainty::Known(Amount::ONE.when(self.is_head)),
            Visibility::Published if name == OBJECT_STORE => Certainty::Unknown,
            Visibility::Published | Visibility::Running => Certainty::Known(Amount::ZERO),
            Visibility::Hidden => Certainty::Unknown,
            _ if resource::is_node_pin(name) || name == OBJECT_STORE => Certainty::Unknown,
            _ if self.is_of_tpu_slice(name) => Certainty::Unknown,
            _ => match name.strip_prefix(ACCELERATOR_PREFIX) {
                Some(model) => self.has_model(model).map(|has| Amount::ONE.when(has)),
                None => Certainty::Known(Amount::ZERO),
            },
        }
    }

    /// Returns true if the resource is listed, with an amount that is unknown or above zero.
    pub fn may_have(&self, name: &str) -> bool {
        self.amounts.get(name).is_some_and(|amount| *amount != Some(Amount::ZERO))
    }

    /// Returns true for a name such as `TPU-v4-16-head`, which Ray and its autoscaler each work out for a TPU node.
    fn is_of_tpu_slice(&self, name: &str) -> bool {
        name.starts_with("TPU-") && self.may_have("TPU")
    }

    /// Returns the listed resources whose amounts are known.
    pub fn known_resources(&self) -> Resources {
        self.amounts.iter().filter_map(|(name, amount)| Some((name, (*amount)?))).collect()
    }

    /// Returns true if the autoscaler expects a new node to have this resource.
    pub fn is_advertised(&self, name: &str) -> bool {
        resource::is_implicit(name)
            || self.is_of_tpu_slice(name)
            || self.advertised.as_ref().is_none_or(|names| names.contains(name))
    }

    /// Returns true if the autoscaler expects a new node to meet this constraint.
    pub fn is_advertised_for(&self, constraint: &Constraint) -> bool {
        self.advertised_labels.as_ref().is_none_or(|labels| constraint.matches(labels))
    }

    /// Returns true if a node may have labels of any name besides those listed.
    pub fn hides_labels(&self) -> bool {
        self.has_unlisted_labels || self.visibility == Visibility::Hidden
    }

    /// Returns whether a node's labels meet a constraint.
    pub fn meets(&self, constraint: &Constraint) -> Certainty<bool> {
        let key = constraint.key.as_str();
        match self.visibility {
            _ if self.labels.contains_key(key) => Certainty::Known(constraint.matches(&self.labels)),
            Visibility::Published if key == NODE_ID_LABEL => Certainty::Known(constraint.negated),
            _ if self.hides_labels() => Certainty::Unknown,
            Visibility::Declared if key == ACCELERATOR_LABEL => {
                self.has_any_model(&constraint.values).map(|has| has != constraint.negated)
            }
            // Ray fills in its other labels from the cloud and the pod.
            Visibility::Declared if key.starts_with("ray.io/") => Certainty::Unknown,
            _ => Certainty::Known(constraint.negated),
        }
    }

    fn has_any_model(&self, models: &BTreeSet<String>) -> Certainty<bool> {
        use Certainty::{Hinted, Known, Unknown};
        let answers: Vec<Certainty<bool>> = models.iter().map(|model| self.has_model(model)).collect();
        let most_hopeful_first = [Known(true), Hinted(true), Unknown, Hinted(false)];
        most_hopeful_first.into_iter().find(|answer| answers.contains(answer)).unwrap_or(Known(false))
    }

    fn has_model(&self, model: &str) -> Certainty<bool> {
        let is_among = |models: &[String]| models.iter().any(|listed| listed == model);
        match &self.accelerator {
            _ if is_never_detected(model) => Certainty::Known(false),
            Accelerator::None => Certainty::Known(false),
            Accelerator::Hinted(models) | Accelerator::Declared(models) if models.len() > 1 && is_among(models) => {
                Certainty::Unknown
            }
            Accelerator::Hinted(models) | Accelerator::Declared(models) => Certainty::Hinted(is_among(models)),
            Accelerator::Unknown => Certainty::Unknown,
        }
    }
}

/// Returns true for a model name that Ray cannot detect. Drivers name models in capitals, without the maker or the
/// size of the memory.
pub fn is_never_detected(model: &str) -> bool {
    let is_lower_case = !model.contains(char::is_uppercase) && model.contains(char::is_numeric);
    let has_memory_size = model.split_once('-').is_some_and(|(name, suffix)| {
        let size = suffix.strip_suffix("GB").or(suffix.strip_suffix('G'));
        name.ends_with(char::is_numeric) && size.is_some_and(|size| size.parse::<u32>().is_ok())
    });
    is_lower_case || has_memory_size || model.starts_with("A100-") || model.to_lowercase().starts_with("nvidia")
}
