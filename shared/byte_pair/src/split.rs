//! Step two, the pre-tokenizer: splitting text into pieces, across which nothing merges. Models give the rule as a
//! regular expression. Here each is written out, one alternative at a time and in the expression's order.

use unicode_general_category::{GeneralCategory, get_general_category};

pub(crate) const GPT2: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
pub(crate) const LLAMA3: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*",
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
);

const CONTRACTIONS: [&str; 7] = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d"];
const LINE_ENDS: [char; 2] = ['\r', '\n'];

/// A rule for splitting text into pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// GPT-2's: runs of letters, of numbers or of other marks, each with the space before it.
    Gpt2,
    /// SmolLM2's: every digit is cut out, and what lies between is split as by GPT-2.
    Gpt2SingleDigits,
    /// Llama 3's: digits go in threes, a word takes any one mark before it, and line ends stay together.
    Llama3,
    /// Qwen2's: the same, but digits go one by one.
    Llama3SingleDigits,
}

/// All that a pattern asks about a character, but for a few that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// `\p{L}`.
    Letter,
    /// `\p{N}`.
    Number,
    /// `\s`.
    Whitespace,
    /// Punctuation, symbols, accents, control characters and all that is unassigned.
    Other,
}

impl Pattern {
    /// The class of a character.
    pub fn class_of(self, character: char) -> Class {
        use GeneralCategory::*;
        match character {
            'a'..='z' | 'A'..='Z' => Class::Letter,
            '0'..='9' => Class::Number,
            _ if character.is_whitespace() => Class::Whitespace,
            _ if character.is_ascii() => Class::Other,
            // `tokenizers` asks Rust what a digit is, and Rust's Unicode may be later than its expressions'.
            _ if self == Pattern::Gpt2SingleDigits && character.is_numeric() => Class::Number,
            _ => match get_general_category(character) {
                UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter => Class::Letter,
                DecimalNumber | LetterNumber | OtherNumber => Class::Number,
                _ => Class::Other,
            },
        }
    }

    /// The pieces of a text that has no added tokens. Together they are the whole text.
    pub fn pieces(self, mut text: &str) -> impl Iterator<Item = &str> {
        std::iter::from_fn(move || {
            let first = text.chars().next()?;
            let length = match self {
                Pattern::Gpt2 | Pattern::Gpt2SingleDigits => self.gpt2_piece(first, text),
                Pattern::Llama3 | Pattern::Llama3SingleDigits => self.llama3_piece(first, text),
            };
            let piece;
            (piece, text) = text.split_at(length);
            Some(piece)
        })
    }

    /// The length of the first piece of `text`, whose first character is `first`.
    fn gpt2_piece(self, first: char, text: &str) -> usize {
        if first == '\''
            && let Some(contraction) = CONTRACTIONS.iter().find(|&contraction| text.starts_with(contraction))
        {
            return contraction.len();
        }
        let is_cut_out = |class| self == Pattern::Gpt2SingleDigits && class == Class::Number;
        if is_cut_out(self.class_of(first)) {
            return first.len_utf8();
        }
        let space = usize::from(first == ' ');
        if let Some(class) = self.first_class(&text[space..])
            && class != Class::Whitespace
            && !is_cut_out(class)
        {
            return space + self.run(&text[space..], class);
        }
        let run = self.run(text, Class::Whitespace);
        if self.first_class(&text[run..]).is_none_or(is_cut_out) { run } else { all_but_the_last(&text[..run]) }
    }

    fn llama3_piece(self, first: char, text: &str) -> usize {
        if let Some(length) = contraction_in_any_case(text) {
            return length;
        }
        let class = self.class_of(first);
        if class == Class::Number {
            let most = if self == Pattern::Llama3 { 3 } else { 1 };
            let digits = text.chars().take(most).take_while(|&character| self.class_of(character) == Class::Number);
            return digits.map(char::len_utf8).sum();
        }
        let letters = self.run(&text[first.len_utf8()..], Class::Letter);
        if class == Class::Letter || (letters > 0 && !LINE_ENDS.contains(&first)) {
            return first.len_utf8() + letters;
        }
        let space = usize::from(first == ' ');
        let marks = self.run(&text[space..], Class::Other);
        if marks > 0 {
            return text.len() - text[space + marks..].trim_start_matches(LINE_ENDS).len();
        }
        let run = self.run(text, Class::Whitespace);
        match text[..run].rfind(LINE_ENDS) {
            Some(last_line_end) => last_line_end + 1,
            None if run == text.len() => run,
            None => all_but_the_last(&text[..run]),
        }
    }

    fn first_class(self, text: &str) -> Option<Class> {
        text.chars().next().map(|character| self.class_of(character))
    }

    /// How many bytes at the start of `text` are characters of `class`.
    fn run(self, text: &str, class: Class) -> usize {
        text.find(|character| self.class_of(character) != class).unwrap_or(text.len())
    }
}

/// `\s+(?!\S)|\s+` before a word: whitespace leaves its last character to that word, unless it has only one.
fn all_but_the_last(whitespace: &str) -> usize {
    match whitespace.char_indices().next_back() {
        Some((last, _)) if last > 0 => last,
        _ => whitespace.len(),
    }
}

fn contraction_in_any_case(text: &str) -> Option<usize> {
    // The long s is the one character outside ASCII whose case folds to a letter of these.
    if text.strip_prefix('\'')?.starts_with('ſ') {
        return Some("'ſ".len());
    }
    let starts_with =
        |contraction: &&str| text.get(..contraction.len()).is_some_and(|start| start.eq_ignore_ascii_case(contraction));
    CONTRACTIONS.into_iter().find(starts_with).map(str::len)
}
