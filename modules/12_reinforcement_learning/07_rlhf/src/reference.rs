//! The two losses on the CPU, in `f64`. Logits have a row for each word of each sequence, and the head as their last column.

use reinforcement::reference::{log_chances, standardized, surrogate};

use crate::batch::{CLIP, LAMBDA, VALUE_WEIGHT};

/// The sequences, their length, and the columns of the logits.
pub type Shape = [usize; 3];

pub fn scores([_, length, columns]: Shape, logits: &[f64]) -> Vec<f64> {
    logits
        .chunks(length * columns)
        .map(|own| own.chunks(columns).map(|row| row[columns - 1]).sum::<f64>() / length as f64)
        .collect()
}

/// The mean loss of the pairs, and its gradient.
pub fn preference_loss(shape @ [sequences, length, columns]: Shape, logits: &[f64], wins: &[f64]) -> (f64, Vec<f64>) {
    let (scores, pairs) = (scores(shape, logits), (sequences / 2) as f64);
    let (mut loss, mut gradient) = (0.0, vec![0.0; logits.len()]);
    for (sequence, rows) in gradient.chunks_mut(length * columns).enumerate() {
        let log_chance = log_chances(&[scores[sequence], scores[sequence ^ 1]])[0];
        loss -= wins[sequence] * log_chance / pairs;
        rows.chunks_mut(columns)
            .for_each(|row| row[columns - 1] = (log_chance.exp() - wins[sequence]) / pairs / length as f64);
    }
    (loss, gradient)
}

/// PPO's mean loss, and its gradient. The logits are the policy's and the first model's. Each word's chance is `ratios` times
/// what it was when the word was drawn.
pub fn policy_loss(
    [_, length, columns]: Shape,
    [logits, first]: [&[f64]; 2],
    words: &[usize],
    scores: &[f64],
    ratios: &[f64],
    penalty: f64,
) -> (f64, Vec<f64>) {
    let [lambda, clip, value_weight] = [LAMBDA, CLIP, VALUE_WEIGHT].map(f64::from);
    let logs = |logits: &[f64], row: usize| log_chances(&logits[row * columns..][..columns - 1]);
    let value = |row: usize| logits[(row + 1) * columns - 1];
    let surprises = Vec::from_iter(words.iter().enumerate().map(|(row, &word)| {
        let ahead = if (row + 1) % length == 0 { scores[row / length] } else { value(row + 1) };
        ahead - value(row) - penalty * (logs(logits, row)[word] - logs(first, row)[word])
    }));
    let advantage = |row: usize| {
        (0..)
            .zip(&surprises[row..(row / length + 1) * length])
            .map(|(later, surprise)| lambda.powi(later) * surprise)
            .sum()
    };
    let advantages = Vec::from_iter((0..words.len()).map(advantage));

    let (mut loss, mut gradient, share) = (0.0, Vec::new(), 1.0 / words.len() as f64);
    for (row, standard) in standardized(&advantages).into_iter().enumerate() {
        let (own, slope) = surrogate(ratios[row], standard, clip);
        loss += share * (own + value_weight * advantages[row].powi(2) / 2.0);
        gradient.extend(
            logs(logits, row)
                .iter()
                .enumerate()
                .map(|(word, log)| share * slope * (f64::from(word == words[row]) - log.exp())),
        );
        gradient.push(-share * value_weight * advantages[row]);
    }
    (loss, gradient)
}

#[test]
fn they_agree_with_pytorch() {
    let case = reference_checks::fixtures(include_str!("../tests/fixtures.json"), "losses").remove(0);
    let [logits, first, wins, words, scores, ratios] =
        ["logits", "first", "wins", "words", "scores", "ratios"].map(|name| case.values(name));
    let (shape, words) = (case.shape("logits"), Vec::from_iter(words.iter().map(|&word| word as usize)));
    let results =
        [preference_loss(shape, &logits, &wins), policy_loss(shape, [&logits, &first], &words, &scores, &ratios, 0.25)];
    for (name, (loss, gradient)) in ["preference", "policy"].into_iter().zip(results) {
        case.assert_matches(&format!("{name}_loss"), &[loss]);
        case.assert_matches(&format!("{name}_gradient"), &gradient);
    }
}
