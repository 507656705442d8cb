//! Any text expands without a panic, a value is never expanded again, and `$${` escapes.

use crate::config::Variables;

const VALUE: &str = "<${INNER}>";

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let lookup = |name: &str| {
        assert!(
            name != "INNER" || text.contains("INNER"),
            "a value was expanded"
        );
        name.len().is_multiple_of(2).then(|| VALUE.to_owned())
    };
    let expand = |text: &str| {
        let mut variables = Variables::new(&lookup, None);
        (variables.expand(text), variables.check().is_ok())
    };
    assert!(expand(&format!("${{AB}}{text}")).0.starts_with(VALUE));
    let escaped = format!(".{}", text.replace("${", "$${"));
    assert_eq!(expand(&escaped), (format!(".{text}"), true));
}
