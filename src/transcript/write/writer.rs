//! The transcript's thread: masks each batch, and writes it.

use std::borrow::Cow;
use std::time::SystemTime;

use super::batch::{Batch, Unmasked};
use super::queue::{BATCH_BYTES, IDLE_BYTES, Queue};
use super::rotation::RotatingFile;
use crate::redact::{Redactor, Rules};
use crate::transcript::format::{Gap, end_line};
use crate::wire::{quote, text_of};

pub fn run(queue: &Queue, redactor: &Redactor, mut file: RotatingFile) {
    let (mut batch, mut masked) = (Batch::default(), Vec::new());
    // The header alone, so that the path we report exists from the start.
    file.append(b"", false);
    let mut is_open = true;
    while is_open {
        is_open = queue.take(&mut batch);
        let is_idle = batch.len() == 0;
        if !is_idle {
            let lines = mask(&batch, &redactor.rules(), &mut masked);
            file.append(lines, batch.len() >= BATCH_BYTES);
        }
        if let Some(line) = batch.gap.as_ref().map(Gap::line) {
            file.append(line.as_bytes(), false);
        }
        let usual = if is_idle { IDLE_BYTES } else { 2 * BATCH_BYTES };
        batch.reset(usual);
        masked.clear();
        masked.shrink_to(usual);
        if is_idle {
            file.flush();
            queue.wait_for_record();
        }
    }
    file.append(end_line(SystemTime::now()).as_bytes(), false);
    drop(file);
    queue.mark_written();
}

/// The batch's own lines if they can stay as they are, else a copy in `out`.
fn mask<'a>(batch: &'a Batch, rules: &Rules, out: &'a mut Vec<u8>) -> &'a [u8] {
    let (lines, mut copied) = (batch.lines(), 0);
    for (part, kind) in batch.unmasked() {
        let bytes = &lines[part.clone()];
        if kind != Unmasked::Json || !rules.is_clean(bytes) {
            out.extend_from_slice(&lines[copied..part.start]);
            out.extend_from_slice(replacement(&text_of(bytes), kind, rules).as_bytes());
            copied = part.end;
        }
    }
    if copied == 0 {
        return lines;
    }
    out.extend_from_slice(&lines[copied..]);
    out
}

#[inline(never)]
fn replacement<'a>(text: &'a str, kind: Unmasked, rules: &Rules) -> Cow<'a, str> {
    match kind {
        Unmasked::Json => rules.json(text),
        Unmasked::Fields => {
            let object = rules.json(text);
            object[1..object.len() - 1].to_owned().into()
        }
        Unmasked::JsonHead(kept) => quote(&rules.json_head(text, kept as usize)).into(),
        Unmasked::TextHead(kept) => quote(&rules.text_head(text, kept as usize)).into(),
    }
}
