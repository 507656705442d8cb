//! Makes a stream valid UTF-8, as the standard for server-sent events requires of a client.

use bytes::Bytes;

/// Replaces each bad sequence with U+FFFD.
#[derive(Default)]
pub struct LossyUtf8 {
    /// The start of a character that the next chunk may complete.
    partial: Bytes,
}

impl LossyUtf8 {
    pub fn push(&mut self, mut chunk: Bytes) -> Bytes {
        if !self.partial.is_empty() {
            chunk = [std::mem::take(&mut self.partial), chunk].concat().into();
        }
        if simdutf8::basic::from_utf8(&chunk).is_ok() {
            return chunk;
        }
        let tail = chunk
            .utf8_chunks()
            .last()
            .map_or(&[][..], |last| last.invalid());
        if str::from_utf8(tail).is_err_and(|error| error.error_len().is_none()) {
            self.partial = chunk.split_off(chunk.len() - tail.len());
        }
        String::from_utf8_lossy(&chunk).into_owned().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_text_does_not_depend_on_where_the_chunks_end() {
        let bytes = [
            "a你😀".as_bytes(),
            b"\xff\xe4\xbd \xf0\x9f\xe4\xbd\xa0\x80\n",
        ]
        .concat();
        for size in 1..=bytes.len() {
            let mut decoder = LossyUtf8::default();
            let chunks = bytes.chunks(size).map(Bytes::copy_from_slice);
            let text = Vec::from_iter(chunks.flat_map(|chunk| decoder.push(chunk)));
            assert_eq!(text, String::from_utf8_lossy(&bytes).as_bytes(), "{size}");
        }
    }
}
