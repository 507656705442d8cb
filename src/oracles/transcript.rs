//! The transcript reader takes any damage, and loses no record that lies beside it.

use std::io::Cursor;
use std::ops::ControlFlow;

use crate::report::timeline::item::Item;
use crate::report::timeline::{Detail, Timeline};
use crate::transcript::Reader;

const HEADER: &str = r#"{"time":"2026-01-01T00:00:00Z","type":"run","version":1}"#;
const LAST: &str =
    r#"{"time":"2026-01-01T00:00:01Z","type":"stderr","server":"s","text":"the last"}"#;

pub fn check(bytes: &[u8]) {
    let _ = Reader::new(Cursor::new(bytes.to_vec()));
    let file = [HEADER.as_bytes(), bytes, LAST.as_bytes(), b""].join(&b'\n');
    let mut reader = Reader::new(Cursor::new(file)).unwrap();
    let (mut timeline, mut last) = (Timeline::new(Detail::Stderr), String::new());
    let mut show = |item: Item<'_>| assert!(is_json(&item.to_json()));
    let read = reader.read(|record| {
        assert!(is_json(record.line()));
        record.system_time();
        timeline.push(record, &mut show);
        record.line().clone_into(&mut last);
        ControlFlow::Continue(())
    });
    timeline.finish(false, &mut show);
    assert!(read.is_ok());
    assert_eq!(last, LAST);
}

fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}
