//! Free loopback ports, also when several beds start at once.

use std::fmt;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the ephemeral range, so that no outgoing connection takes a port while its server restarts.
const RANGE: Range<u16> = 15000..30000;

/// A TCP port kept for a child process. Beds claim one by binding its UDP twin, a lock that
/// needs no file and that the kernel releases.
pub struct Port {
    pub number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub fn free() -> Result<Self> {
        let claim = |number| {
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _claim: claim })
        };
        let start = fastrand::u16(RANGE);
        (start..RANGE.end).chain(RANGE.start..start).find_map(claim).context("no free port on 127.0.0.1")
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{self}")
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(f)
    }
}
