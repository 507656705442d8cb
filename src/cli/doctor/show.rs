//! Probes and findings, for people.

use super::findings::{Checked, Findings, State};
use crate::cli::output::{self, BAD, BOLD, DIM, GOOD, PLAIN, Text, WARNING};
use crate::config::Config;
use crate::diagnose::Diagnosis;
use crate::probe::{Step, counted};

const INDENT: &str = "  ";

/// On stderr.
pub fn show_step(done: &Step) {
    step(&mut Text::default(), done).note();
}

fn step<'a>(text: &'a mut Text, step: &Step) -> &'a mut Text {
    let (style, mark) = if step.ok {
        (GOOD, "ok")
    } else {
        (WARNING, "!!")
    };
    text.push(PLAIN, INDENT).push(style, mark);
    text.push(PLAIN, format!(" {:<14}", step.name));
    text.push(DIM, format!("{:>6} ms", step.ms));
    if !step.detail.is_empty() {
        let detail = output::redacted(&step.detail).replace('\n', " ");
        text.push(PLAIN, format!("  {detail}"));
    }
    text
}

pub fn files(config: &Config) {
    for file in &config.files {
        let absent = if config.absent.contains(file) {
            " (missing or empty)"
        } else {
            ""
        };
        output::data(format!("Config: {}{absent}", file.display()));
    }
}

pub fn general(problems: &[Diagnosis], warnings: &[Diagnosis]) {
    for (style, label, all) in [(BAD, "error", problems), (WARNING, "warning", warnings)] {
        for found in all {
            Text::default().finding("", style, label, found).data();
        }
    }
}

pub fn server(checked: &Checked, with_steps: bool) {
    let report = &checked.report;
    let (style, state) = match checked.state {
        State::Ok => (GOOD, "ok".into()),
        State::Warning => {
            let warnings = counted(report.warnings.len(), "warning");
            (WARNING, format!("ok with {warnings}"))
        }
        State::Failed => (BAD, "failed".into()),
        State::Disabled => (DIM, "disabled".into()),
    };
    let mut text = Text::new(BOLD, format!("{}: ", checked.id));
    text.push(style, state);
    if with_steps {
        for done in &report.steps {
            step(text.push(PLAIN, "\n"), done);
        }
    } else if let Some((lists, ms)) = report.summary() {
        text.push(PLAIN, format!(", {lists}"))
            .push(DIM, format!(" ({ms} ms)"));
    }
    if let Some(failure) = &report.failure {
        text.push(PLAIN, "\n")
            .finding(INDENT, BAD, "error", failure);
    }
    for warning in &report.warnings {
        text.push(PLAIN, "\n")
            .finding(INDENT, WARNING, "warning", warning);
    }
    text.data();
}

pub fn summary(findings: &Findings) {
    let states = [
        (State::Ok, "ok"),
        (State::Warning, "ok with warnings"),
        (State::Failed, "failed"),
        (State::Disabled, "disabled"),
    ];
    let mut parts: Vec<_> = (states.into_iter())
        .map(|(state, words)| (findings.count(state), words))
        .filter(|(count, _)| *count > 0)
        .map(|(count, words)| format!("{count} {words}"))
        .collect();
    let (servers, others) = (findings.servers.len(), findings.problems.len());
    if others > 0 {
        parts.push(format!("and {}", counted(others, "other error")));
    }
    if servers > 1 {
        output::data(format!("\n{servers} servers: {}", parts.join(", ")));
        findings.cost.iter().for_each(output::data);
    }
}
