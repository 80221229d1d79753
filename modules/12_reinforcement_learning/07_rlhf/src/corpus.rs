//! A text as words, and the rule that stands in for a person's taste.

use std::collections::{HashMap, HashSet};

use lesson::{Error, Random, Result};

pub const LIKED: &str = "good,great,lovely,superb,loved";
pub const DISLIKED: &str = "bad,awful,dull,poor,hated";
/// Word 0, after which every sequence starts.
const FULL_STOP: &str = ".";
/// Stands for each word that is not among the commonest.
const RARE: &str = "…";
const MOST_WORDS: usize = 1000;

pub struct Corpus {
    pub vocabulary: Vec<String>,
    /// It starts with a full stop.
    pub text: Vec<i32>,
    triples: HashSet<[i32; 3]>,
    /// 1 for a liked word, and −1 for a disliked one.
    taste: Vec<f64>,
}

/// Reviews of a restaurant, as many good as bad.
pub fn reviews(random: Random) -> String {
    let mut draws = 0..;
    let mut pick = |words: &'static str| {
        let words = Vec::from_iter(words.split(','));
        words[random.bits(draws.next().unwrap_or(0)) as usize % words.len()]
    };
    let (things, qualities) =
        ("food,soup,wine,room,service,view", "good,great,lovely,superb,bad,awful,dull,poor,plain,usual");
    let sentence = |_| match pick("0,1,2") {
        "0" => format!("we {} the {} . ", pick("loved,hated,tried"), pick(things)),
        "1" => format!("the {} {} {}{} . ", pick(things), pick("was,seemed"), pick(",very ,rather "), pick(qualities)),
        _ => format!("the {} was {} {} {} . ", pick(things), pick(qualities), pick("and,but"), pick(qualities)),
    };
    (0..20_000).map(sentence).collect()
}

impl Corpus {
    /// Case is dropped, and each mark is a word of its own.
    pub fn new(text: &str, [liked, disliked]: [&[String]; 2]) -> Result<Self> {
        let is_in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '\'' | '’');
        let spaced = text.to_lowercase().chars().fold(format!("{FULL_STOP} "), |mut spaced, letter| {
            if is_in_word(letter) {
                spaced.push(letter)
            } else {
                spaced.extend([' ', letter, ' '])
            }
            spaced
        });
        let mut counts = HashMap::<&str, usize>::new();
        spaced.split_whitespace().for_each(|word| *counts.entry(word).or_default() += 1);
        let [liked, disliked] =
            [liked, disliked].map(|words| Vec::from_iter(words.iter().map(|word| word.trim().to_lowercase())));
        let is_named = |word: &str| liked.iter().chain(&disliked).any(|named| named == word);
        if !liked.iter().chain(&disliked).any(|word| counts.contains_key(word.as_str())) {
            return Err(Error::input(
                "the text has none of the words of --like and --dislike, so there is nothing to prefer",
            ));
        }

        let mut ranked = Vec::from_iter(counts.into_iter().filter(|(word, _)| ![FULL_STOP, RARE].contains(word)));
        ranked.sort_by_key(|&(word, count)| (!is_named(word), std::cmp::Reverse(count), word));
        let rare = (ranked.len() > MOST_WORDS || text.contains(RARE)).then_some(RARE);
        let vocabulary = Vec::from_iter(
            [FULL_STOP]
                .into_iter()
                .chain(ranked.iter().take(MOST_WORDS).map(|(word, _)| *word))
                .chain(rare)
                .map(String::from),
        );
        let numbers = HashMap::<&str, i32>::from_iter(vocabulary.iter().map(String::as_str).zip(0..));
        let text = Vec::from_iter(
            spaced.split_whitespace().map(|word| numbers.get(word).copied().unwrap_or(numbers.len() as i32 - 1)),
        );
        let taste = vocabulary
            .iter()
            .map(|word| f64::from(liked.contains(word)) - f64::from(disliked.contains(word)))
            .collect();
        Ok(Self {
            triples: text.windows(3).map(|three| [three[0], three[1], three[2]]).collect(),
            vocabulary,
            text,
            taste,
        })
    }

    /// The rule: 1 for each liked word, −1 for each disliked one, and −1 for each three words in a row that the text never has.
    pub fn true_reward(&self, sequence: &[i32]) -> f64 {
        let strange = sequence.windows(3).filter(|three| !self.triples.contains(*three)).count();
        sequence[1..].iter().map(|&word| self.taste[word as usize]).sum::<f64>() - strange as f64
    }

    pub fn spell(&self, sequence: &[i32]) -> String {
        Vec::from_iter(sequence[1..].iter().map(|&word| self.vocabulary[word as usize].as_str()))
            .join(" ")
            .replace(" .", ".")
    }
}

#[test]
fn the_rule_counts_tastes_and_strange_triples() {
    let corpus = Corpus::new("Good soup.\r\nBad soup, good wine.", [&[" Good".into()], &["bad".into()]]).unwrap();
    let reward = |text: &str| {
        let number = |word: &str| corpus.vocabulary.iter().position(|known| known == word).unwrap() as i32;
        corpus.true_reward(&Vec::from_iter(text.split(' ').map(number)))
    };
    assert_eq!([". good soup .", ". bad soup , good", ". good good good"].map(reward), [1.0, 0.0, 1.0]);
    assert_eq!(corpus.spell(&corpus.text), "good soup. bad soup , good wine.");
    assert!(Corpus::new("Soup.", [&["good".into()], &[]]).is_err());
}
