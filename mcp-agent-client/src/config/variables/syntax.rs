//! Identifies the arguments that are scripts, in which `$` and `%` belong to the interpreter.

/// How a value is interpreted after its placeholders are expanded.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::config) enum Syntax {
    Literal,
    /// Arguments of `cmd /c`, which expands `%NAME%` itself.
    Cmd,
    /// The script of a shell or of another interpreter.
    Script,
}

const SHELLS: &[&str] = &["sh", "ash", "bash", "dash", "fish", "ksh", "zsh"];

impl Syntax {
    /// Returns the syntax of each of `words`, which are a program and its arguments. The interpreter
    /// may be any of the words, as in `docker run IMAGE sh -c SCRIPT`.
    pub(crate) fn classify_words<'a>(words: impl Iterator<Item = &'a str>) -> Vec<Self> {
        let mut interpreter = String::new();
        let (mut next_syntax, mut remaining_syntax) = (None, Self::Literal);
        let classify_word = |word: &str| {
            // Options may occur between `-c` and the script.
            let syntax = next_syntax
                .take_if(|_| !word.starts_with('-'))
                .unwrap_or(remaining_syntax);
            let word = word.to_ascii_lowercase();
            match (interpreter.as_str(), word.as_str()) {
                ("cmd", "/c" | "/k") => remaining_syntax = Self::Cmd,
                ("powershell" | "pwsh", "-c" | "-command") => remaining_syntax = Self::Script,
                ("python", "-c")
                | ("node" | "bun" | "perl" | "ruby", "-e" | "-p" | "--eval")
                | ("deno", "eval") => next_syntax = Some(Self::Script),
                (shell, flags) if SHELLS.contains(&shell) && is_command_flag(flags) => {
                    next_syntax = Some(Self::Script);
                }
                _ => match get_program_name(&word) {
                    // Both pass their arguments to a shell.
                    "ssh" | "wsl" => remaining_syntax = Self::Script,
                    name if is_interpreter(name) => interpreter = name.to_owned(),
                    _ => {}
                },
            }
            syntax
        };
        words.map(classify_word).collect()
    }

    /// Returns the syntax of `command`, which may include arguments.
    pub(crate) fn classify_command(command: &str) -> Self {
        let mut syntaxes = Self::classify_words(command.split_whitespace()).into_iter();
        let last_script = syntaxes.rfind(|&syntax| syntax != Self::Literal);
        last_script.unwrap_or(Self::Literal)
    }
}

fn is_interpreter(name: &str) -> bool {
    SHELLS.contains(&name)
        || matches!(
            name,
            "cmd" | "powershell" | "pwsh" | "python" | "node" | "bun" | "deno" | "perl" | "ruby"
        )
}

/// Whether `word` is `-c`, alone or combined with other short flags as in `-lc`.
fn is_command_flag(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|flags| {
        flags.contains('c') && flags.bytes().all(|byte| byte.is_ascii_alphabetic())
    })
}

/// Returns the file name without `.exe` or a version: `python` for `/usr/bin/python3.14`.
fn get_program_name(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    name.trim_end_matches(".exe")
        .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}
