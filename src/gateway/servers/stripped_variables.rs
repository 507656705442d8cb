//! Explains an unset variable under a host that does not pass all of its own on.

use crate::diagnose::Diagnosis;
use crate::known_hosts::{Forwarding, Host, Inheritance};

pub fn with_stripped_variables(mut why: Diagnosis, host: Option<&Host>) -> Diagnosis {
    let Some(host) = host.filter(|_| why.code == "unset-variable") else {
        return why;
    };
    let habit = match host.client.inheritance {
        Inheritance::All => return why,
        Inheritance::Basics => "passes on only a few variables",
        Inheritance::NoSecrets => "removes variables that look like secrets",
    };
    let (title, name) = (host.title, host.name);
    why.cause += &format!(" here: {title} {habit}, even if you have set more");
    let in_file = "put NAME=value in a file and name that as \"envFile\"";
    why.hint = match host.format.forwarding {
        Forwarding::None => in_file.to_owned(),
        _ => format!(
            "run `trunkline install {name}` again, which has it forward what the config needs, and restart it; or {in_file}"
        ),
    };
    why
}
