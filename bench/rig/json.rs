//! Just enough JSON to find a member, whatever order and spacing a gateway writes it in.

/// The text of the value under `key` in the object `text`. Later members are not looked at.
pub fn member<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut rest = text.trim_start().strip_prefix('{')?;
    loop {
        let (name, after_name) = split_value(rest)?;
        let (value, after_value) = split_value(after_name.trim_start().strip_prefix(':')?)?;
        if name.trim_matches('"') == key {
            return Some(value);
        }
        rest = after_value.trim_start().strip_prefix(',')?;
    }
}

fn split_value(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let (mut depth, mut in_string, mut escaped) = (0, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b',' | b':' | b'}' | b']' if depth == 0 => {
                return Some((text[..at].trim_end(), &text[at..]));
            }
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => {}
        }
    }
    None
}
