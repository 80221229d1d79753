//! Numbers as people read them.

/// Three significant digits, and no exponent: 0.0412, 15.1, 3049.
pub fn rounded(value: f64) -> String {
    let decimals = if value.is_normal() { (2.0 - value.abs().log10().floor()).clamp(0.0, 6.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

/// A count: 812, 16.4 k, 1.05 M.
pub fn count(value: u64) -> String {
    if value < 10_000 { value.to_string() } else { with_prefix(value as f64) }
}

/// From 1000 up, with an SI prefix: 4.29 G.
pub fn with_prefix(value: f64) -> String {
    let thousands = ((value.log10() / 3.0) as usize).clamp(1, 6);
    format!("{} {}", rounded(value / 1e3_f64.powi(thousands as i32)), ['k', 'M', 'G', 'T', 'P', 'E'][thousands - 1])
}
