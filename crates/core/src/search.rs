/// The least number in `1..=most` for which `holds` is true, given that it then is for all larger ones.
pub fn least(most: u64, holds: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut below, mut least) = (0, most);
    if most == 0 || !holds(most) {
        return None;
    }
    while least - below > 1 {
        let middle = below + (least - below) / 2;
        if holds(middle) { least = middle } else { below = middle }
    }
    Some(least)
}

/// The same, where the answer is usually small and large numbers are dear to try.
pub fn least_near_one(most: u64, holds: impl Fn(u64) -> bool) -> Option<u64> {
    let mut below = 0;
    while below < most {
        let above = below.saturating_mul(2).clamp(1, most);
        if holds(above) {
            return least(above - below, |more| below + more == above || holds(below + more)).map(|more| below + more);
        }
        below = above;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_searches_find_the_least() {
        for (most, answer) in (0..20).flat_map(|most| (1..22).map(move |answer| (most, answer))) {
            let expected = (answer <= most).then_some(answer);
            assert_eq!((least(most, |n| n >= answer), least_near_one(most, |n| n >= answer)), (expected, expected));
        }
    }
}
