//! Label selectors.

use prost::{Enumeration, Message};

#[derive(Message)]
pub struct LabelSelector {
    #[prost(message, repeated, tag = "1")]
    pub label_constraints: Vec<LabelSelectorConstraint>,
}

#[derive(Message)]
pub struct LabelSelectorConstraint {
    #[prost(string, tag = "1")]
    pub label_key: String,
    #[prost(enumeration = "LabelOperator", tag = "2")]
    pub operator: i32,
    #[prost(string, repeated, tag = "3")]
    pub label_values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Enumeration)]
pub enum LabelOperator {
    Unspecified = 0,
    In = 1,
    NotIn = 2,
}

#[derive(Message)]
pub struct FallbackStrategy {
    #[prost(message, repeated, tag = "1")]
    pub options: Vec<FallbackOption>,
}

#[derive(Message)]
pub struct FallbackOption {
    #[prost(message, optional, tag = "1")]
    pub label_selector: Option<LabelSelector>,
}
