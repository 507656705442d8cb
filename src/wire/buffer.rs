//! Bytes that are appended at one end and consumed at the other.

const DEFAULT_BYTES: usize = 16 * 1024;
/// A buffer that grew past this is worth shrinking once its stream is quiet.
const SHRINK_THRESHOLD_BYTES: usize = 256 * 1024;

#[derive(Default)]
pub struct Buffer {
    bytes: Vec<u8>,
    used: usize,
    shrink_is_due: bool,
}

impl Buffer {
    /// The vector to append to, with room to spare for a read.
    #[inline]
    pub fn tail(&mut self) -> &mut Vec<u8> {
        // Moving only once half is used up keeps the copying linear.
        if self.used > 0 && self.used >= self.len() {
            self.bytes.drain(..self.used);
            self.used = 0;
        }
        if self.bytes.capacity() - self.bytes.len() < DEFAULT_BYTES / 4 {
            self.bytes.reserve(DEFAULT_BYTES);
        }
        &mut self.bytes
    }

    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.used..]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() - self.used
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Consumes the next `count` bytes and returns them.
    #[inline]
    pub fn take(&mut self, count: usize) -> &[u8] {
        self.used += count;
        &self.bytes[self.used - count..self.used]
    }

    /// True once after each growth past the usual size: the caller should then schedule a `shrink`.
    #[inline]
    pub fn needs_shrink(&mut self) -> bool {
        self.bytes.capacity() > SHRINK_THRESHOLD_BYTES
            && !std::mem::replace(&mut self.shrink_is_due, true)
    }

    /// Gives memory back, unless a large message is still in it.
    pub fn shrink(&mut self) {
        self.shrink_is_due = false;
        if self.len() < DEFAULT_BYTES {
            self.tail().shrink_to(DEFAULT_BYTES * 2);
        }
    }
}
