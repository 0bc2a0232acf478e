//! What an alert or a cloud's console calls a Node: an IP address, or a provider ID.

use std::net::{IpAddr, SocketAddr};

use crate::view::{Addresses, Machine};

/// Whether the Machine's Node has this name, this address or this provider ID. `typed` is in lower case.
pub fn is_node_of(machine: &Machine, typed: &str) -> bool {
    let is_at = |it: &Addresses| match ip(typed) {
        Some(wanted) => it.ips.contains(&wanted),
        // Azure and vSphere spell one ID in several letter cases.
        None => it.provider_id.eq_ignore_ascii_case(typed),
    };
    machine.node.as_deref() == Some(typed) || machine.addresses.as_deref().is_some_and(is_at)
}

/// Whether it can only be meant as an address or a provider ID.
pub fn is_address(typed: &str) -> bool {
    typed.contains(':') || ip(typed).is_some()
}

/// Also with the port that Prometheus has in the label `instance`.
fn ip(typed: &str) -> Option<IpAddr> {
    let with_port = || typed.parse().ok().map(|socket: SocketAddr| socket.ip());
    Some(typed.trim_matches(['[', ']']).parse().ok().or_else(with_port)?.to_canonical())
}
