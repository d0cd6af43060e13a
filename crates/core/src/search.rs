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
