//! Ranges such as `k:i32?1..8`, and formulas such as `16-k<<16`. Each is another way to write one of
//! the core's generic predicates.

use crate::spec::{Predicate, Spec};

fn number(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}

/// The bounds in `LOW..HIGH`, which includes both.
pub fn range(text: &str) -> Option<(i64, i64)> {
    let (low, high) = text.split_once("..")?;
    number(low).zip(number(high))
}

/// The predicate and its subject that `[BASE+|BASE-]NAME<<SHIFT` or `NUMBER<<SHIFT` stands for.
fn formula(text: &str) -> Option<(String, &str)> {
    let (term, shift) = text.split_once("<<")?;
    let scale = 1 << number(shift).filter(|shift| (0..32).contains(shift))?;
    if let Some(number) = number(term) {
        return Some((format!("always::<{}>", number * scale), "self"));
    }
    let (base, sign, name) = match term.rfind(['+', '-']) {
        Some(at) => {
            let sign = if term[at..].starts_with('-') { -1 } else { 1 };
            (number(&term[..at])?, sign, &term[at + 1..])
        }
        None => (0, 1, term),
    };
    Some((format!("linear::<{},{}>", base * scale, sign * scale), name))
}

fn declare(spec: &mut Spec<'_>, name: &str, opcode: Option<&str>) {
    if spec.predicate(name).is_err() {
        spec.predicates.push(Predicate {
            name: name.into(),
            opcode: opcode.map(String::from),
            is_wide: false,
        });
    }
}

/// `text` with a predicate in place of each range and each formula. Declares those predicates.
pub fn replace(text: &str, spec: &mut Spec<'_>) -> String {
    let mut replace = |word: &str| {
        let (body, end) = word.split_at(word.len() - usize::from(word.ends_with(';')));
        if let Some((head, tail)) = body.split_once('?')
            && let Some((low, high)) = range(tail)
        {
            let name = format!("within::<{low},{high}>");
            declare(spec, &name, Some("Const"));
            format!("{head}?{name}{end}")
        } else if let Some((name, subject)) = formula(body) {
            declare(spec, &name, None);
            format!("{name}({subject}){end}")
        } else {
            word.into()
        }
    };
    let words: Vec<_> = text.split_whitespace().map(&mut replace).collect();
    words.join(" ")
}
