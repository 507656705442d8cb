//! Which servers the gateways share, and what each must know of the others' faults.

use std::collections::BTreeMap;
use std::sync::{Mutex, RwLock};

use crate::support::*;

/// Every third server is shared.
const STRIDE: usize = 3;
/// One of each era is never killed, so that its broker's usage can be followed.
pub const SPARED: [usize; 2] = [0, STRIDE];

pub fn is_shared(server: usize) -> bool {
    server.is_multiple_of(STRIDE)
}

pub struct Sharing {
    gateways: usize,
    kills: Mutex<BTreeMap<String, usize>>,
    /// Read while a gateway has a limit on file size, which a broker that it started would inherit.
    pub file_limit: RwLock<()>,
}

impl Sharing {
    pub fn new(gateways: usize) -> Self {
        Self {
            gateways,
            kills: Mutex::default(),
            file_limit: RwLock::default(),
        }
    }

    /// Only one gateway's driver signals a shared server, so a process id that it has just read holds.
    pub fn may_signal(&self, gateway: usize, server: usize) -> bool {
        !is_shared(server)
            || !SPARED.contains(&server) && server / STRIDE % self.gateways == gateway
    }

    /// Kills a shared server or its broker. Whoever sees the new count knows that it is dead.
    pub fn kill(&self, server: &str, pid: u32) {
        let mut kills = self.kills.lock().unwrap();
        *kills.entry(server.to_owned()).or_default() += 1;
        send_signal(pid, Signal::KILL);
        wait_for("the killed process to end", || !is_running(pid));
    }

    /// How often each shared server has been killed.
    pub fn kills(&self) -> BTreeMap<String, usize> {
        self.kills.lock().unwrap().clone()
    }
}
