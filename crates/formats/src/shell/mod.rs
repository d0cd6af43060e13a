//! Works out which programs a shell script starts, and with which words. Nothing is executed.
//!
//! What only a run could show, such as a command's output, is unknown, and so is all that is made from it.

mod call;
mod condition;
mod expansion;
mod folder;
mod interpreter;
mod programs;
mod variables;
mod word;

use std::thread;

pub use call::{Call, Environment, ShellError, Source};
pub use folder::Folder;
pub use word::{UNKNOWN, Word, file_name};

use interpreter::Interpreter;

/// The parser recurses up to a thousand levels deep, which is more than an ordinary stack holds.
const STACK_BYTES: usize = 256 << 20;

/// Returns the programs that a source starts, in order, each with the values of the `watched` variables.
pub fn calls(source: &Source, environment: &Environment, watched: &[&str]) -> Result<Vec<Call>, ShellError> {
    let read = || Interpreter::new(environment, watched).read(source);
    let finished = thread::scope(|scope| {
        let reader = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, read);
        reader.ok()?.join().ok()
    });
    finished.unwrap_or(Err(ShellError::Syntax { line: 1 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the arguments of each call of `run`, with `?` for what is unknown or may be left out.
    fn runs(script: &str) -> Vec<String> {
        let calls = calls(&Source::Script(script.to_owned()), &Environment::default(), &[]).unwrap();
        let shown =
            |word: &Word| format!("{}{}", word.text.replace(UNKNOWN, "?"), if word.is_optional { "?" } else { "" });
        let of_run = calls.iter().filter(|call| call.words[0].text == "run");
        of_run.map(|call| call.words[1..].iter().map(shown).collect::<Vec<_>>().join("|")).collect()
    }

    #[test]
    fn what_is_static_is_expanded() {
        for (script, expected) in [
            ("N=2; run a=$N \"b $N\" 'c $N' d\\ e \"\" $'f'", "a=2|b 2|c $N|d e||f"),
            ("N=${N:-4}; : ${M:=${N}}; run $N $M ${N:+x} ${Z:+y} \"$@\"", "4|4|x"),
            ("A=(x 'y z' # no\n w); A+=(v); run \"${A[@]}\" ${A[0]} ${#A[@]}", "x|y z|w|v|x|4"),
            ("A='-tp 2'; A+=' -pp 3'; export B=$A; run $B", "-tp|2|-pp|3"),
            ("G=8; N=2; run $((G * N)) $(( ${G} / $N - 1 )) $((G / 0))", "16|3|?"),
            ("run \\\r\n  a \\\r\n  b\r\n", "a|b"),
            ("D=gpu; case $D in npu) N=16;; cpu|gpu) N=8;; *) exit 1;; esac; run $N", "8"),
            ("N=1; if [ $N -gt 1 ]; then N=5; elif [[ $N == 1 && -n $N ]]; then N=6; fi; run $N", "6"),
            ("N=1; [ $N = 2 ] && N=3; [ $N = 2 ] || N=4; run $N", "4"),
            ("N=1; f() { local N=$1; shift; run $N \"$@\"; }; f 2 3", "2|3"),
            ("N=1; f() { local N=2; }; f; (N=3); N=4 true; run $N", "1"),
            ("N=2; srun bash -lc \"cd x && run -n $N\" | tee log", "-n|2"),
            ("C='run a'; eval $C b", "a|b"),
        ] {
            assert_eq!(runs(script), [expected], "{script}");
        }
    }

    #[test]
    fn what_only_a_run_could_show_is_unknown() {
        for (script, expected) in [
            ("run a=$(nproc) b=$UNSET c=$1 d=`nproc`x", "a=?|b=?|c=?|d=?x"),
            ("N=1; M=1; if probe; then N=2; fi; run $N $M", "?|1"),
            ("N=1; if probe; then N=2; exit 1; fi; run $N", "1"),
            ("A=(a); if probe; then A+=(b); fi; run ${A[@]}", "a|b?"),
            ("N=1; for x in a b; do N=$((N + 1)); done; run $N", "?"),
            ("N=1; M=1; read N; ((M++)); run $N $M", "?|?"),
            ("N=$(nproc); run ${N:-8}", "?"),
        ] {
            assert_eq!(runs(script), [expected], "{script}");
        }
    }

    #[test]
    fn the_longest_sum_fits_the_stack() {
        assert_eq!(runs(&format!("run $(({}1))", "1+".repeat(65_000))), ["65001"]);
    }

    #[test]
    fn a_script_that_never_ends_or_nests_too_deep_is_refused() {
        let deep = ["$(".repeat(5_000), "if a; then ".repeat(5_000), "${a:-".repeat(5_000)];
        let endless = ["f() { f; f; }; f".to_owned(), format!("A=x; {}", "A=$A$A; ".repeat(64))];
        for script in deep.into_iter().chain(endless) {
            assert!(calls(&Source::Script(script), &Environment::default(), &[]).is_err());
        }
    }
}
