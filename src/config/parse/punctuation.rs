//! The look-alike punctuation that word processors, chat programs and Chinese input methods swap in.

const CURLY_QUOTES: [char; 5] = ['“', '”', '‘', '’', '„'];

pub fn is_curly_quote(letter: char) -> bool {
    CURLY_QUOTES.contains(&letter)
}

/// The ASCII sign that a look-alike stands for.
pub fn plain_sign(letter: char) -> Option<char> {
    Some(match letter {
        '，' | '、' | '；' => ',',
        '：' => ':',
        '＝' => '=',
        '｛' => '{',
        '｝' => '}',
        '［' | '【' => '[',
        '］' | '】' => ']',
        _ if letter == '＂' || is_curly_quote(letter) => '"',
        _ => return None,
    })
}

/// What is wrong with a look-alike, and a hint.
pub fn describe_sign(letter: char) -> Option<(String, String)> {
    let plain = plain_sign(letter)?;
    Some(match is_curly_quote(letter) {
        true => (
            format!("{letter} is a curly quote"),
            "replace every curly quote with a straight one (\"), and turn off the editor's smart quotes".into(),
        ),
        false => (
            format!("{letter} is full-width punctuation"),
            format!("replace it with {plain} (switch the input method to English)"),
        ),
    })
}
