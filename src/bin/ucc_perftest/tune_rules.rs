//! From the times of a race to the rules that they justify.

use std::fmt;

/// The times at one size.
pub struct Cell {
    /// The message size that rules speak of.
    pub bytes: usize,
    /// In each turn, the default's time and then each algorithm's.
    pub turns: Vec<Vec<f64>>,
}

impl Cell {
    /// The speed, relative to the default's, that an algorithm reached in three turns of four.
    fn speed(&self, algorithm: usize) -> f64 {
        let mut speeds: Vec<_> =
            self.turns.iter().map(|turn| turn[0] / turn[1 + algorithm]).collect();
        speeds.sort_by(f64::total_cmp);
        speeds[speeds.len() / 4]
    }
}

#[derive(Debug, PartialEq)]
pub struct Rule {
    pub algorithm: &'static str,
    /// The first and last message size.
    pub bytes: (usize, usize),
    /// The least over those sizes, relative to the default's.
    pub speed: f64,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { algorithm, bytes: (first, last), speed } = self;
        write!(f, "{algorithm} is {speed:.2} times as fast")?;
        if *last > 0 { write!(f, " from {first} to {last} bytes") } else { Ok(()) }
    }
}

/// Rules for the sizes at which the fastest algorithm has at least the speed `threshold`.
///
/// `cells` ascend. Each speaks for the sizes up to half way, on a logarithmic scale, to its
/// neighbours, and none for sizes beyond those measured. Cells that rules cannot tell apart count
/// as the worst of them.
pub fn rules(algorithms: &[&'static str], cells: &[Cell], threshold: f64) -> Vec<Rule> {
    let sizes: Vec<_> = cells.chunk_by(|a, b| a.bytes == b.bytes).collect();
    let mut rules: Vec<Rule> = Vec::new();
    let mut first = cells.first().map_or(0, |cell| cell.bytes);
    for (at, alike) in sizes.iter().enumerate() {
        let next = sizes.get(at + 1).unwrap_or(alike);
        let last = (alike[0].bytes as u128 * next[0].bytes as u128).isqrt() as usize;
        let least =
            |number| alike.iter().map(|cell| cell.speed(number)).fold(f64::INFINITY, f64::min);
        let speeds = algorithms.iter().enumerate().map(|(number, &name)| (name, least(number)));
        let winner = speeds.filter(|it| it.1 >= threshold).max_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((algorithm, speed)) = winner {
            match rules.last_mut() {
                Some(rule) if rule.algorithm == algorithm && rule.bytes.1 + 1 == first => {
                    (rule.bytes.1, rule.speed) = (last, rule.speed.min(speed));
                }
                _ => rules.push(Rule { algorithm, bytes: (first, last), speed }),
            }
        }
        first = last + 1;
    }
    rules
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steady(bytes: usize, times: [f64; 3]) -> Cell {
        Cell { bytes, turns: vec![times.into(); 8] }
    }

    fn found(cells: &[Cell]) -> Vec<(&'static str, (usize, usize), f64)> {
        let rules = rules(&["ring", "tree"], cells, 1.1);
        rules.into_iter().map(|rule| (rule.algorithm, rule.bytes, rule.speed)).collect()
    }

    #[test]
    fn neighbours_merge_but_not_across_a_gap() {
        let cells = [
            steady(8, [6.0, 2.0, 3.0]),
            steady(32, [6.0, 3.0, 4.0]),
            steady(128, [6.0, 5.9, 6.0]),
            steady(512, [6.0, 4.0, 9.0]),
            steady(2048, [6.0, 4.0, 1.0]),
        ];
        let expected =
            [("ring", (8, 64), 2.0), ("ring", (257, 1024), 1.5), ("tree", (1025, 2048), 6.0)];
        assert_eq!(found(&cells), expected);
    }

    #[test]
    fn a_win_takes_three_turns_of_four() {
        let winning = |wins| {
            let turn = |at| vec![2.0, if at < wins { 1.0 } else { 2.0 }, 2.0];
            found(&[Cell { bytes: 8, turns: (0..8).map(turn).collect() }])
        };
        assert_eq!(winning(5), []);
        assert_eq!(winning(6), [("ring", (8, 8), 2.0)]);
    }

    #[test]
    fn drift_cancels() {
        let turns = (1..9).map(f64::from).map(|pace| vec![2.0 * pace, 2.0 * pace, pace]).collect();
        assert_eq!(found(&[Cell { bytes: 8, turns }]), [("tree", (8, 8), 2.0)]);
    }

    #[test]
    fn a_rule_without_sizes_must_win_at_all_of_them() {
        let cells = [steady(0, [6.0, 1.0, 4.0]), steady(0, [6.0, 7.0, 3.0])];
        assert_eq!(found(&cells), [("tree", (0, 0), 1.5)]);
    }
}
